#!/bin/sh
# Usage: guest_kernels.sh FOLDER
# Unpacks Debian's kernels for the tests to boot in QEMU. It installs nothing, and needs no root.
#   FOLDER/NAME/vmlinuz
#   FOLDER/NAME/modules/   the GPU drivers with what they need, and the modules of tests/driver
#   FOLDER/NAME/kit/       the headers and their compiler, for guest_modules.sh
set -eu

# The guests are x86-64, and run this machine's programs.
[ "$(uname -m)" = x86_64 ] || exit 0

mkdir -p "${1:?usage: guest_kernels.sh FOLDER}"
folder=$(cd "$1" && pwd)
tools=$(dirname "$0")
drivers="gpu-sched amdgpu i915 nouveau xe"
# shellcheck source=tools/private_apt.sh
. "$tools/private_apt.sh"
# shellcheck source=tools/cache.sh
. "$tools/cache.sh"

# dependencies_of PACKAGE PATTERN
dependencies_of() {
    apt-cache -c "$work/apt.conf" depends "$1" | sed -n 's/^ *Depends: //p' | grep -E "^($2)"
}

# keep_module NAME
# Modules are kept uncompressed, as an emulated CPU is slow to unpack them.
keep_module() (
    kept=$work/kernel/modules/$(echo "$1" | tr - _).ko
    file=$(find "$work/image" -name "$(echo "$1" | sed 's/[-_]/[-_]/g').ko*")
    # Old kernels lack some drivers.
    [ -n "$file" ] && [ ! -e "$kept" ] || exit 0
    xz -dcf "$file" >"$kept" || exit 1
    for needed in $(grep -azm 1 '^depends=' "$kept" | tr ',\0' '  ' | cut -d = -f 2); do
        keep_module "$needed" || exit 1
    done
)

# shellcheck disable=SC2086 # the list is meant to be split
unpack_image() {
    image=$(dependencies_of linux-image-amd64 linux-image-) || return 1
    # Recent kernels have the image and the modules in packages of their own.
    parts=$(dependencies_of "$image" 'linux-binary-|linux-modules-') || parts=$image
    download $parts && unpack_downloads "$work/image" || return 1
    cp "$(find "$work/image" -type f -name 'vmlinuz*' -size +1M | head -n 1)" "$work/kernel/vmlinuz" || return 1
    for driver in $drivers; do
        keep_module "$driver" || return 1
    done
}

# shellcheck disable=SC2086 # the list is meant to be split
unpack_kit() {
    headers=$(dependencies_of linux-headers-amd64 linux-headers-) || return 1
    # Not all that the headers depend on: some ask for the image, and with it for an init system.
    parts=$(dependencies_of "$headers" 'linux-headers-|linux-kbuild-|linux-compiler-|gcc-') || return 1
    download_with_dependencies $parts &&
        download "$headers" &&
        unpack_downloads "$work/kernel/kit" --exclude=./usr/share --exclude='lib*san.*' --exclude='*.a' \
            --exclude='*lto-dump*' --exclude=lto1 --exclude=gconv &&
        find "$work"/kernel/kit/usr/src/*/arch -mindepth 1 -maxdepth 1 -type d ! -name x86 -exec rm -r {} +
}

unpack_kernel() {
    echo "Fetching the kernel of Debian's $suite."
    rm -rf "$work/kernel" "$work/image"
    mkdir -p "$work/kernel/modules"
    unpack_image && unpack_kit && mv "$work/kernel" "$1"
}

# fetch NAME SUITE
fetch() {
    suite=$2
    if [ -e "$folder/$1/complete" ] || { use_suite "$suite" amd64 &&
        cached "$folder/$1" "$(version_of linux-image-amd64) $(cksum <"$0")" unpack_kernel; }; then
        flock "$folder/$1/complete" "$tools/guest_modules.sh" "$folder/$1"
    else
        unavailable "Kernel $1 could not be fetched (that takes apt with Debian's archive)"
    fi
}

fetch 6.1 bookworm
fetch 6.12 trixie
fetch newest trixie-backports
