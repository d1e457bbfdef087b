#!/bin/sh
# Usage: portable_root.sh FOLDER MACHINE
# Makes FOLDER/root, which the portable build compiles against: conda-forge's glibc 2.28, and Debian 12's
# static libraries with their licences. conda-forge has no libbpf, and its ncurses misses the system's terminfo.
set -eu

folder=$1
machine=$2
tools=$(dirname "$0")
sources=$tools/../cmake/portable
# shellcheck source=tools/private_apt.sh
. "$tools/private_apt.sh"
# shellcheck source=tools/cache.sh
. "$tools/cache.sh"

case $machine in
x86_64) debian=amd64 conda=64 for_32_bit="libc6-dev libc6-dev-i386 libc6-i386 linux-libc-dev" ;;
aarch64) debian=arm64 conda=aarch64 for_32_bit= ;;
*) echo "The portable build is for x86_64 and aarch64, not $machine." >&2 && exit 1 ;;
esac
triplet=$machine-linux-gnu
libraries="libbpf-dev libdw-dev libelf-dev libevent-dev libiberty-dev libncurses-dev libsqlite3-dev zlib1g-dev
    liblzma-dev libbz2-dev"
# The kernel's are newer than the sysroot's, which lack much of eBPF.
headers="linux-libc-dev libvulkan-dev opencl-c-headers"
# Some of the -dev packages leave their licence to these.
licence_holders="base-files libtinfo6 libbz2-1.0 libevent-2.1-7"

# link_as FOLDER NAME FILE... has -lNAME stand for all of these.
link_as() {
    script=$1/lib$2.so
    shift 2
    rm -f "$script" && echo "GROUP($*)" >"$script"
}

# complete_libc FOLDER COMPILER OPTION...
complete_libc() {
    libc=$1
    shift
    "$triplet-gcc" "$@" -O2 -fPIC -fvisibility=hidden -c "$sources/old_glibc.c" -o "$work/old_glibc.o" &&
        "$triplet-ar" rcs "$libc/libold_glibc.a" "$work/old_glibc.o" &&
        sed -i 's/^GROUP *(/& libold_glibc.a/' "$libc/libc.so"
}

keep_licences() {
    mkdir "$1" && cp "$sources/NOTICE" "$1" && cp -rL "$work/debian/usr/share/common-licenses" "$1" || return 1
    for package in $libraries; do
        source=$(source_of "$package")
        cp "$work/debian/usr/share/doc/$package/copyright" "$1/${source%=*}.txt" || return 1
        grep -qxF "  $source" "$1/NOTICE" || echo "  $source" >>"$1/NOTICE"
    done
}

# shellcheck disable=SC2086 # the lists are meant to be split
fill() {
    echo "Fetching Debian 12's libraries for $debian."
    lib=$1/usr/lib64
    download $libraries $headers $licence_holders && unpack_downloads "$work/debian" &&
        cp -a "$folder/glibc/$machine-conda-linux-gnu/sysroot" "$1" &&
        cp -RL "$work/debian/usr/include/." "$work/debian/usr/include/$triplet/." "$1/usr/include" &&
        cp "$work/debian/usr/lib/$triplet"/*.a "$lib" &&
        link_as "$lib" elf libelf.a libz.a &&
        link_as "$lib" dw libdw.a libelf.a libz.a liblzma.a libbz2.a &&
        link_as "$lib" ncursesw libncursesw.a libtinfo.a &&
        complete_libc "$lib" --sysroot="$1" && keep_licences "$1/licences" && echo "$machine" >"$1/machine" ||
        return 1
    # conda-forge has no 32-bit glibc, but the Vulkan layer uses little of it. tools/wheel.sh checks that.
    [ -z "$for_32_bit" ] || { download $for_32_bit && unpack_downloads "$1/32" &&
        ln -sfn ../lib32 "$1/32/lib" && ln -s "$triplet/asm" "$1/32/usr/include/asm" &&
        complete_libc "$1/32/usr/lib32" -m32 --sysroot="$1/32"; }
}

"$tools/conda_packages.sh" "$folder/glibc" "sysroot_linux-$conda=2.28"
[ -e "$folder/glibc/complete" ] || exit 0
recipe=$(cat "$0" "$sources/old_glibc.c" "$sources/NOTICE" | cksum)
# shellcheck disable=SC2086 # the lists are meant to be split
if [ ! -e "$folder/root/complete" ] || [ "$(cat "$folder/recipe")" != "$recipe" ]; then
    rm -rf "$folder/root" "$folder/build"
    echo "$recipe" >"$folder/recipe"
    { use_suite bookworm "$debian" &&
        cached "$folder/root" "$machine $recipe $(version_of $libraries $headers $for_32_bit)" fill; } ||
        unavailable "Debian 12's libraries could not be fetched (that takes apt with Debian's archive)"
fi
