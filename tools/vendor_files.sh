#!/bin/sh
# Fetches NVIDIA's headers, its CUPTI and its Python binding from conda-forge into $GPUWHY_VENDOR.
# The tests hold our declarations and our fake libraries against them; without them those tests
# skip, but not when CI is set.
set -eu

folder=${GPUWHY_VENDOR:?}
fetch=$(dirname "$0")/conda_packages.sh

"$fetch" "$folder" --no-deps cuda-nvml-dev=13.2 nvidia-ml-py=13.595
for version in 12.2 12.9 13.1 13.2; do
    "$fetch" "$folder-cuda-$version" --no-deps "cuda-cupti=$version" "cuda-cupti-dev=$version" \
        "cuda-cudart-dev_linux-64=$version" "cuda-crt-dev_linux-64=$version"
done
