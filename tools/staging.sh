# shellcheck shell=sh disable=SC2034 # the scripts that read this use the variables
# What deb.sh, tarball.sh and gpu_kit.sh share. They take BUILD FOLDER, and print the path of what they
# made there.
umask 022
build=$1
mkdir -p "$2"
dist=$(cd "$2" && pwd)
version=$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' "$build/CMakeCache.txt")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM

# stage DESTDIR PREFIX
stage() {
    DESTDIR=$1 STRIP=yes LINKS=no "$(dirname "$0")/install.sh" "$build" "$2" >/dev/null
    rm -r "$1$2/share/gpuwhy"
    # A build goes on without it, but others would be handed that package.
    if [ ! -e "$1$2/share/doc/gpuwhy/LICENSE.uPlot" ]; then
        echo "This build has no uPlot, so its reports have no charts. Run make where it can reach npm." >&2
        exit 1
    fi
}

# keep_licence LIBRARY FOLDER
keep_licence() {
    file=$(basename "$1")
    if package=$(dpkg-query --search "*/$(uname -m)-linux-gnu/$file" 2>/dev/null); then
        cp "/usr/share/doc/${package%%:*}/copyright" "$2/$file.txt" && return
    fi
    echo "Found no licence for $file. Add it before you pass this on." >&2
}

# stage_portable DESTDIR PREFIX makes a tree that runs wherever it is put, with every library but glibc.
stage_portable() {
    stage "$1" "$2"
    bundled=lib/gpuwhy/bundled
    licences=$1$2/share/doc/gpuwhy/bundled
    mkdir -p "$1$2/$bundled" "$licences"
    # Each file has its own search path. One for the whole process would reach the GPU's driver too.
    # shellcheck disable=SC2016 # the loader expands it
    ldd "$1$2/bin/gpuwhy" | awk '$2 == "=>" && $1 !~ /^lib(c|m|dl|rt|pthread)\.so/ { print $3 }' |
        while read -r library; do
            cp -L "$library" "$1$2/$bundled"
            patchelf --set-rpath '$ORIGIN' "$1$2/$bundled/$(basename "$library")"
            keep_licence "$library" "$licences"
        done
    patchelf --set-rpath "\$ORIGIN/../$bundled" "$1$2/bin/gpuwhy"
}
