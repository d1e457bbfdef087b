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
