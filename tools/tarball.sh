#!/bin/sh
# Usage: tarball.sh BUILD FOLDER
# Makes a tree that runs wherever it is unpacked, from the portable build that wheel.sh leaves.
set -eu

# shellcheck source=tools/staging.sh
. "$(dirname "$0")/staging.sh"
name=gpuwhy-$version-linux-$(cat "$build/../root/machine")

stage "$work" "/$name"
tar -c -z -f "$dist/$name.tar.gz" -C "$work" --owner=0 --group=0 --sort=name "$name"
echo "$dist/$name.tar.gz"
