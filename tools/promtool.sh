#!/bin/sh
# Usage: promtool.sh FOLDER
# Puts links to prometheus and promtool in FOLDER. Debian's package is unpacked rather than installed,
# because installing it would start a Prometheus server that listens on every interface.
set -eu

# shellcheck source=tools/cache.sh
. "$(dirname "$0")/cache.sh"
folder=$1

# Newer releases have promtool in a package of its own.
versions() {
    apt-cache show --no-all-versions prometheus promtool 2>/dev/null |
        awk '$1 == "Package:" { name = $2 } $1 == "Version:" { print name "=" $2 }'
}

unpack() {
    echo "Unpacking the prometheus package."
    # shellcheck disable=SC2046 # the list is meant to be split
    mkdir "$1" && (cd "$1" && apt-get -o APT::Sandbox::User="$(id -un)" download -qq $(versions)) || return 1
    for archive in "$1"/*.deb; do
        dpkg-deb --extract "$archive" "$1" && rm "$archive" || return 1
    done
}

fetch() { cached "$folder/prometheus-package" "$(versions)" unpack; }

for program in promtool prometheus; do
    [ ! -x "$folder/$program" ] || continue
    if installed=$(command -v "$program"); then
        ln -sf "$installed" "$folder/$program"
    elif fetch || { [ "$(id -u)" = 0 ] && apt-get update -qq && fetch; }; then
        ln -sf "prometheus-package/usr/bin/$program" "$folder/$program"
    else
        unavailable "$program could not be fetched"
    fi
done
