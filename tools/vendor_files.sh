#!/bin/sh
# Fetches NVIDIA's nvml.h and its Python binding from conda-forge into $GPUWHY_VENDOR. The tests
# hold our declarations and our fake library against them; without them those tests skip, but not
# when CI is set.
set -eu

folder=${GPUWHY_VENDOR:?}
[ ! -e "$folder/complete" ] || exit 0

if ! command -v micromamba >/dev/null; then
    echo "micromamba is not installed, so the checks against NVIDIA's own files will be skipped."
    [ -z "${CI:-}" ]
    exit
fi

echo "Fetching cuda-nvml-dev and nvidia-ml-py from conda-forge."
for _ in 1 2 3; do
    rm -rf "$folder"
    if micromamba create --yes --quiet --no-deps --prefix "$folder" --channel conda-forge \
        'cuda-nvml-dev>=13' 'nvidia-ml-py>=13'; then
        touch "$folder/complete"
        exit 0
    fi
done
echo "That failed, so the checks against NVIDIA's own files will be skipped."
[ -z "${CI:-}" ]
