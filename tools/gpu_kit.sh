#!/bin/sh
# Usage: gpu_kit.sh BUILD FOLDER
# Makes FOLDER/gpu-kit: gpuwhy, and the checks that hold it against a real GPU. A copy of it needs only Python.
set -eu

tools=$(dirname "$0")
# shellcheck source=tools/staging.sh
. "$tools/staging.sh"
kit=$work/gpu-kit

stage "$work" /gpu-kit
mkdir -p "$kit/checks/programs"
cp "$tools"/gpu_kit/check "$kit"
cp "$tools"/gpu_kit/*.py "$kit/checks"
cp "$tools"/gpu_kit/programs/*.py "$tools"/gpu_kit/programs/*.cu "$tools"/../examples/*.cu "$kit/checks/programs"
rm -rf "$dist/gpu-kit"
mv "$kit" "$dist"
echo "$dist/gpu-kit"
