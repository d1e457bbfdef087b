#!/bin/sh
# Usage: conda_packages.sh FOLDER [--no-deps] PACKAGE=VERSION...
# Makes FOLDER a link to these packages of conda-forge; FOLDER/complete then exists.
set -eu

# shellcheck source=tools/cache.sh
. "$(dirname "$0")/cache.sh"
folder=$1
shift
packages=$*

create() {
    command -v micromamba >/dev/null || { echo "micromamba is not installed." >&2 && return 1; }
    echo "Fetching from conda-forge: $packages"
    set -f
    for _ in 1 2 3; do
        rm -rf "$1"
        # shellcheck disable=SC2086 # the list is meant to be split
        micromamba create --yes --prefix "$1" --override-channels --channel conda-forge $packages >"$1.log" 2>&1 &&
            return 0
    done
    tail -n 20 "$1.log" >&2
    return 1
}

cached "$folder" "$packages" create || unavailable "$(basename "$folder") could not be fetched"
