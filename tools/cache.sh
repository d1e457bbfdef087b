# shellcheck shell=sh
# Keeps downloads outside the clone, where every clone shares them. The build links to what it needs.
cache=${GPUWHY_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/gpuwhy-build}

# cached LINK VERSION COMMAND...
# Makes LINK lead to this version's folder. If that is not whole yet, COMMAND is given it to fill.
cached() (
    link=$1
    entry=$cache/$(basename "$link")-$(echo "$2" | cksum | cut -d ' ' -f 1)
    shift 2
    mkdir -p "$cache" "$(dirname "$link")" && exec 9>"$entry.lock" && flock 9 || exit 1
    if [ ! -e "$entry/complete" ]; then
        rm -rf "$entry"
        "$@" "$entry" 9>&- && touch "$entry/complete" || exit 1
    fi
    [ "$(readlink "$link")" = "$entry" ] || { rm -rf "$link" && ln -s "$entry" "$link"; }
)

# unavailable WHAT... says that it could not be had, which is a failure only when CI is set.
unavailable() {
    echo "$*, so what needs it will be skipped." >&2
    [ -z "${CI:-}" ] || exit 1
}
