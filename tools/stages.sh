#!/bin/sh
# Usage: stages.sh TARGET...
# Makes each in turn, and ends with how long they took, also when one fails.
set -eu

table=
row() { printf '%-16s %3d min %02d s  %s\n' "$1" $(($2 / 60)) $(($2 % 60)) "${3:-}"; }
first=$(date +%s)
show() { printf '\n%s' "$table" && row total $(($(date +%s) - first)); }
trap show EXIT

for target; do
    printf '\n== make %s\n' "$target"
    start=$(date +%s)
    outcome=
    make "$target" || outcome=FAILED
    table="$table$(row "$target" $(($(date +%s) - start)) "$outcome")
"
    [ -z "$outcome" ] || exit 1
done
