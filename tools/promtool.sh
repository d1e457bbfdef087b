#!/bin/sh
# Usage: promtool.sh PATH
# Puts promtool at PATH. Debian's package is unpacked rather than installed, because installing it
# would start a Prometheus server that listens on every interface.
set -eu

[ ! -x "$1" ] || exit 0
if installed=$(command -v promtool); then
    cp "$installed" "$1"
    exit 0
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
chmod 777 "$scratch"

unpack() {
    # Newer releases have it in a package of its own.
    for package in promtool prometheus; do
        (cd "$scratch" && apt-get download -qq "$package" 2>/dev/null) || continue
        dpkg-deb --fsys-tarfile "$scratch/${package}_"*.deb | tar -x -C "$scratch" ./usr/bin/promtool &&
            mv "$scratch/usr/bin/promtool" "$1" && return 0
    done
    return 1
}

echo "Unpacking promtool from the prometheus package."
unpack "$1" || { [ "$(id -u)" = 0 ] && apt-get update -qq && unpack "$1"; } || {
    echo "That failed, so the checks that need promtool will be skipped."
    [ -z "${CI:-}" ]
}
