#!/bin/sh
# Usage: cross_macos.sh FOLDER UPLOT JOBS
# Compiles and links the program for macOS on arm64, with zig from conda-forge. The result cannot run:
# libevent, SQLite, zlib and ncurses are this machine's headers, and libraries that have only their names.
# Without micromamba it skips, but not when CI is set.
set -eu

mkdir -p "$1"
GPUWHY_CROSS=$(cd "$1" && pwd)
export GPUWHY_CROSS
export ZIG_GLOBAL_CACHE_DIR="$GPUWHY_CROSS/cache" ZIG_LOCAL_CACHE_DIR="$GPUWHY_CROSS/cache"
zig=$GPUWHY_CROSS/zig
bin=$GPUWHY_CROSS/bin
root=$GPUWHY_CROSS/root/usr

# tool NAME [ARGUMENTS]
tool() {
    printf '#!/bin/sh\nexec "%s" %s "$@"\n' "$zig/bin/zig" "$*" >"$bin/$1"
    chmod +x "$bin/$1"
}

# headers FOLDER HEADER... copies them, with what they include of their own library.
headers() {
    folder=$1
    shift
    mkdir -p "$root/include/$folder"
    printf '#include <%s>\n' "$@" | "${CC:-cc}" -x c -M - | tr ' ' '\n' | grep -E "/$folder/|curses|unctrl" |
        while read -r path; do cp -pu "$path" "$root/include/$folder"; done
}

# library NAME [ITS PARTS]... makes one that defines the same names as this machine's.
library() {
    archive=$root/lib/lib$1.a
    [ ! -e "$archive" ] || return 0
    for name; do
        # Some are linker scripts, which only name the library with the version.
        nm -D --defined-only "$(dirname "$("${CC:-cc}" -print-file-name="lib$name.so")")/lib$name"[.-]*so.*
    done | awk 'NF == 3 && $2 != "A" { sub(/@.*/, "", $3); if (!seen[$3]++) print ".globl _" $3 "\n_" $3 ": .quad 0" }' \
        >"$archive.s"
    "$bin/cc" -c "$archive.s" -o "$archive.o"
    "$bin/ar" rcs "$archive" "$archive.o"
}

"$(dirname "$0")/conda_packages.sh" "$zig" zig=0.15
[ -e "$zig/complete" ] || exit 0
mkdir -p "$bin" "$root/lib"
tool cc -target aarch64-macos.14.0
tool ar
tool ranlib
headers event2 event2/buffer.h event2/bufferevent.h event2/event.h event2/listener.h
# Homebrew has them in both places.
headers ncursesw curses.h
cp -pu "$root"/include/ncursesw/*.h "$root/include"
cp -pu /usr/include/zlib.h /usr/include/zconf.h /usr/include/sqlite3.h "$root/include"
library z
library event_core
library event_extra
library sqlite3
library ncursesw tinfo

cmake -S . -B "$GPUWHY_CROSS/build" -DCMAKE_TOOLCHAIN_FILE="$PWD/cmake/macos_toolchain.cmake" \
    -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF -DGPUWHY_WERROR=ON -DGPUWHY_UPLOT="$2" >/dev/null
cmake --build "$GPUWHY_CROSS/build" --parallel "$3" -- --quiet --keep-going
echo "cross-macos: $1/build/gpuwhy compiles and links"
