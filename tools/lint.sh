#!/bin/sh
# Usage: lint.sh BUILD JOBS [COMMIT]
# Lints everything; or with a commit, the files that differ from it and those that include them.
set -eu

build=$1
jobs=$2
since=${3:-}
python=${PYTHON:-/usr/bin/python3}

every_file() { find .ci/run setup.cfg src include examples python tests tools bench web po docs -type f; }

# The compiler has listed the headers of each object beside it. Sources that are generated or gone are left out.
includers_of() {
    for header; do echo "$(pwd -P)/$header"; done |
        grep -rlFf - --include='*.c.o.d' "$build"/CMakeFiles "$build"/tests "$build"/bench "$build"/python |
        xargs -r -n 1 grep -om 1 "$(pwd -P)/[^ ]*\.c\b" | sed "s|^$(pwd -P)/||" |
        grep -Fx "$(every_file)"
}

changed_files() {
    changed=$(git diff --name-only --diff-filter=d "$since" -- && git ls-files --others --exclude-standard)
    if echo "$changed" | grep -qE '^(\.clang-|setup\.cfg)'; then
        every_file
    else
        echo "$changed"
        # shellcheck disable=SC2046 # the list is meant to be split
        includers_of $(echo "$changed" | grep '\.h$') || true
    fi
}

if [ -n "$since" ]; then files=$(changed_files); else files=$(every_file); fi

# step NAME PATTERN FUNCTION gives the function the files that match, unless there are none.
step() {
    matching=$(echo "$files" | grep -E "$2" | sort -u)
    [ -n "$matching" ] || return 0
    start=$(date +%s)
    # shellcheck disable=SC2086 # the list is meant to be split
    "$3" $matching
    echo "lint: $1, $(($(date +%s) - start)) s"
}

layout() { clang-format --dry-run --Werror "$@"; }
includes() { "$python" tools/check_includes.py src; }
shell() { shellcheck -x "$@"; }
style() { "$python" -m flake8 "$@"; }
translations() { tools/translations.sh check; }
columns() { "$build/column_reference" | diff -u docs/reference/columns.md -; }
manuals() { mandoc -T lint -W warning docs/gpuwhy.1 "$build"/reference/*.1; }
tidy_cpp() { tools/tidy_cpp.sh "$jobs"; }

types() {
    "$python" -m mypy --strict --cache-dir="$build/mypy" tools bench python/gpuwhy python/shim
}

# Both look for their packages beside the files, so they are given copies.
scripts() {
    tools/npm_packages.sh test "$build/npm-test"
    cp web/*.js web/*.mjs web/tsconfig.json tests/cli/support/*.mjs "$build/npm-test"
    (cd "$build/npm-test" && node_modules/.bin/eslint ./*.js ./*.mjs && node_modules/.bin/tsc)
}

# tests/driver, tests/vendor and tests/windows are left out: they compile only against others' headers.
# So is what this build has not; make cross-macos compiles that with warnings as errors.
tidy() {
    printf '%s\n' "$@" | grep -vE '^tests/(vendor|driver|windows)/|\.bpf\.c$|/(darwin|unsupported)/' |
        xargs -r -n 1 -P "$jobs" clang-tidy -p "$build" --quiet --extra-arg=-fno-caret-diagnostics
}

# Its helpers take addresses as numbers, and BPF_PROG() declares more than is used.
tidy_bpf() {
    clang-tidy --quiet --checks=-performance-no-int-to-ptr,-misc-unused-parameters \
        src/sources/kernel/bpf/*.bpf.c bench/*.bpf.c -- \
        -target bpf -O2 -g -Isrc -idirafter "/usr/include/$(cc -print-multiarch)" -fno-caret-diagnostics
}

step clang-format '\.([ch]|[ch]pp|cu)$' layout
step "include rule" '^src/|check_includes' includes
step shellcheck '\.sh$|^\.ci/run$|^tools/gpu_kit/check$' shell
step flake8 '\.py$' style
step mypy '^(tools|bench|python)/.*\.pyi?$' types
step "eslint and tsc" '^web/|\.mjs$' scripts
step translations '^(src|po)/' translations
step "docs/reference/columns.md (make docs renews it)" '^src/|columns\.md|column_reference' columns
step "man pages" '^src/cli/|^tools/reference/|\.1$' manuals
step clang-tidy '\.c$' tidy
step "clang-tidy for eBPF" '/bpf/|\.bpf\.c$|^bench/job_stand_ins' tidy_bpf
step "clang-tidy for C++" '\.[ch]pp$|^include/' tidy_cpp
