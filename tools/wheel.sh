#!/bin/sh
# Usage: wheel.sh PORTABLE BUILDER FOLDER JOBS
# Makes the manylinux wheel in FOLDER, against PORTABLE/root and with the programs of BUILDER. It leaves
# PORTABLE/build, from which the tarball and the GPU kit are made too.
set -eu

fail() {
    echo "$1" >&2
    exit 1
}

if [ ! -e "$1/root/complete" ] || [ ! -e "$2/complete" ]; then
    fail "The portable build needs Debian, and micromamba to fetch from conda-forge.
For this machine alone, pip install . and make install need neither."
fi
GPUWHY_CROSS=$(cd "$1" && pwd)
PATH=$(cd "$2" && pwd)/bin:$PATH
machine=$(cat "$1/root/machine")
glibc=2.28
tag=manylinux_2_28_$machine
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM

# quietly COMMAND... shows its output only if it fails.
quietly() { "$@" >"$work/log" 2>&1 || fail "$(cat "$work/log")"; }

echo "Building for glibc $glibc on $machine."
export GPUWHY_CROSS
quietly env -u CFLAGS -u CPPFLAGS -u LDFLAGS MAKEFLAGS= GPUWHY_REQUIRE_COMMAND=1 CMAKE_BUILD_PARALLEL_LEVEL="$4" \
    _PYTHON_HOST_PLATFORM="linux-$machine" python -I -m build --wheel --no-isolation --outdir "$work" \
    -Cbuild-dir="$GPUWHY_CROSS/build" -Ccmake.define.CMAKE_TOOLCHAIN_FILE="$PWD/cmake/portable/toolchain.cmake"

# A build goes on without it, but others would be handed that package.
[ -e "$1/build/npm-build/installed.json" ] || fail "npm could not fetch uPlot, so reports would have no charts."
# auditwheel passes over the 32-bit layer.
newest=$(readelf -V "$1"/build/inject/*.so | sed -n 's/.*Name: GLIBC_\([0-9.]*\) .*/\1/p' | sort -V | tail -n 1)
[ "$(printf '%s\n' "$glibc" "$newest" | sort -V | tail -n 1)" = "$glibc" ] ||
    fail "An injected library needs glibc $newest. See cmake/portable/old_glibc.c."
# It finds the tag that is true. Its option to demand one works only for this machine's architecture.
quietly auditwheel repair --wheel-dir "$work/checked" "$work"/*.whl
wheel=$(find "$work/checked" -name "*-$tag.whl")
[ -n "$wheel" ] || fail "The wheel is not $tag: $(cat "$work/log")"
mkdir -p "$3"
mv "$wheel" "$3"
echo "$3/$(basename "$wheel")"
