#!/bin/sh
# Usage: tarball.sh BUILD FOLDER
# Makes a tree that runs wherever it is unpacked. It brings every library but glibc.
set -eu

# shellcheck source=tools/staging.sh
. "$(dirname "$0")/staging.sh"
name=gpuwhy-$version-linux-$(uname -m)
root=$work/$name

stage_portable "$work" "/$name"
glibc=$(find "$root/bin" "$root"/lib* -type f \( -name gpuwhy -o -name '*.so*' \) -exec readelf -V {} + |
    sed -n 's/.*Name: GLIBC_\([0-9.]*\) .*/\1/p' | sort -V | tail -n 1)
tar -c -z -f "$dist/$name.tar.gz" -C "$work" --owner=0 --group=0 --sort=name "$name"
echo "It needs glibc $glibc or later." >&2
echo "$dist/$name.tar.gz"
