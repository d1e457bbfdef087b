# shellcheck shell=sh
# Functions that unpack packages of any Debian release and architecture, with no root and nothing
# installed. $work is a folder that goes at exit.
keyring=/usr/share/keyrings/debian-archive-keyring.gpg
work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT
trap 'exit 1' HUP INT TERM

# Before its first update, apt does not know whose archive a source is, so the path has to tell.
# shellcheck disable=SC2016 # apt's own placeholder
debian_uri() {
    {
        apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian'
        apt-get indextargets --format '$(REPO_URI)' --no-release-info | grep '/debian/$'
    } 2>/dev/null | head -n 1
}

# use_suite SUITE ARCHITECTURE
# The machine's proxy settings still hold, but its lists, its cache and its hooks are left alone.
use_suite() {
    uri=$(debian_uri)
    [ -n "$uri" ] || return 1
    mkdir -p "$work/lists/partial" "$work/archives/partial" "$work/none"
    : >"$work/status"
    # Backports take their compiler from the release.
    printf "deb [signed-by=$keyring target=Packages] %s %s main\n" "$uri" "${1%-backports}" "$uri" "$1" |
        uniq >"$work/sources.list"
    cat >"$work/apt.conf" <<END
#clear APT::Update;
#clear APT::Architectures;
APT::Architecture "$2";
APT::Default-Release "$1";
APT::Sandbox::User "$(id -un)";
Debug::NoLocking "true";
Acquire::Retries "3";
Dir::Cache "$work";
Dir::Cache::archives "$work/archives";
Dir::Cache::pkgcache "$work/pkgcache.bin";
Dir::Etc::SourceList "$work/sources.list";
Dir::Etc::SourceParts "$work/none";
Dir::State "$work";
Dir::State::Lists "$work/lists";
Dir::State::status "$work/status";
END
    apt-get -c "$work/apt.conf" -qq update
}

version_of() {
    apt-cache -c "$work/apt.conf" show --no-all-versions "$@" | sed -n 's/^Version: //p'
}

# source_of PACKAGE prints NAME=VERSION, as apt-get source takes it.
source_of() {
    apt-cache -c "$work/apt.conf" show --no-all-versions "$1" | tr -d '()' | awk '
        $1 == "Package:" || $1 == "Source:" { name = $2 }
        $1 == "Source:" { own = $3 }
        $1 == "Version:" { version = $2 }
        END { print name "=" (own ? own : version) }'
}

# download PACKAGE...
download() {
    (cd "$work/archives" && apt-get -c "$work/apt.conf" -qq download "$@")
}

download_with_dependencies() {
    apt-get -c "$work/apt.conf" -qq install --download-only --no-install-recommends "$@" >/dev/null
}

# unpack_downloads TARGET [TAR OPTION...]
unpack_downloads() {
    mkdir -p "$1"
    for archive in "$work/archives"/*.deb; do
        dpkg-deb --fsys-tarfile "$archive" | tar -x -C "$@" || return 1
        rm "$archive"
    done
}
