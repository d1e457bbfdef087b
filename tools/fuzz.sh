#!/bin/sh
# Usage: fuzz.sh BUILD JOBS [LIBFUZZER FLAG...]
# Runs the fuzzers of that build, JOBS of them side by side.
set -eu

build=$1
jobs=$2
shift 2

# shellcheck disable=SC2016 # the inner shell expands them
printf '%s\n' "$build"/tests/*_fuzz | xargs -P "$jobs" -I {} sh -c '
    start=$(date +%s)
    setarch -R "$0" "$@" 2>"$0.log" || { tail -60 "$0.log"; exit 1; }
    echo "fuzz: ${0##*/}, $(($(date +%s) - start)) s"' {} \
    -dict=tests/fuzz/words.dict -max_len=1024 -len_control=20 -timeout=10 -artifact_prefix="$build/" "$@"
