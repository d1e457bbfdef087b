#!/bin/sh
# Usage: cross_arm64.sh FOLDER UPLOT JOBS
# Builds for Linux on arm64 against the libraries of this release of Debian, and tries the result in QEMU.
# Without Debian's archive it skips, but not when CI is set.
set -eu

mkdir -p "$1"
GPUWHY_CROSS=$(cd "$1" && pwd)
export GPUWHY_CROSS
root=$GPUWHY_CROSS/root
build=$GPUWHY_CROSS/build
# shellcheck source=tools/private_apt.sh
. "$(dirname "$0")/private_apt.sh"
# shellcheck source=tools/cache.sh
. "$(dirname "$0")/cache.sh"
libraries="libc6-dev libevent-dev libjson-c-dev libncurses-dev libbpf-dev libdw-dev libiberty-dev libvulkan-dev
    opencl-c-headers libcmocka-dev libsqlite3-dev zlib1g-dev"

# shellcheck disable=SC2086 # the list is meant to be split
unpack_libraries() {
    echo "Fetching Debian's libraries for arm64."
    download_with_dependencies $libraries && unpack_downloads "$1" --exclude=./usr/share || return 1
    # These would lead to this machine's own files.
    find "$1" -lname '/*' | while read -r link; do
        ln -sfnr "$1$(readlink "$link")" "$link"
    done
    [ -e "$1/lib" ] || ln -s usr/lib "$1/lib"
}

# shellcheck disable=SC2086 # the list is meant to be split
if [ ! -e "$root/complete" ] && ! { use_suite "$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" arm64 &&
    cached "$root" "arm64 $(version_of $libraries)" unpack_libraries; }; then
    unavailable "The libraries for arm64 could not be fetched (that takes apt with Debian's archive)"
    exit 0
fi

cmake -S . -B "$build" -DCMAKE_TOOLCHAIN_FILE="$PWD/cmake/arm64_toolchain.cmake" -DGPUWHY_TESTS=ON \
    -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF -DGPUWHY_WERROR=ON -DGPUWHY_UPLOT="$2" >/dev/null
cmake --build "$build" --parallel "$3" -- --quiet --keep-going
(cd "$build" && ctest --output-on-failure)
echo "cross-arm64: $1/build/gpuwhy is built; cmake --install $1/build --prefix FOLDER gives a tree to copy"
