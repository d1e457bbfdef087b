#!/bin/sh
# Usage: packages.sh [--list] GROUP...
# Names the packages that these groups lack. Installs them on Debian and Ubuntu; elsewhere it stops.
# On macOS it names Homebrew's formulae. With --list it only prints the names.
set -eu

python=${PYTHON:-/usr/bin/python3}
missing=
only_lists=
[ "${1:-}" != --list ] || { only_lists=yes && shift; }

has_command() { command -v "$1" >/dev/null; }
has_module() { "$python" -c "import importlib.util as u, sys; sys.exit(not u.find_spec('$1'))" 2>/dev/null; }
has_header() { echo "#include <$1>" | "${CC:-cc}" -x c -M - >/dev/null 2>&1; }

has_python_headers() { test -e "$("$python" -c "import sysconfig as s; print(s.get_path('include'))" 2>/dev/null)/Python.h"; }
# For parts of a tool, which other systems divide otherwise.
has_package() { ! has_command dpkg || dpkg -s "$1" >/dev/null 2>&1; }
has_lavapipe() { ls /usr/share/vulkan/icd.d/lvp_icd* >/dev/null 2>&1; }
has_wine64() { has_command wine64 || test -e /usr/lib/wine/wine64; }
has_sanitizers() { ls "$(clang -print-runtime-dir 2>/dev/null)"/libclang_rt.fuzzer* >/dev/null 2>&1; }

# need PACKAGE CHECK...
need() {
    package=$1
    shift
    case "$missing " in
    *" $package "*) ;;
    *) "$@" || missing="$missing $package" ;;
    esac
}

has_formula() { test -d "$homebrew/opt/$1"; }

check_macos() {
    if [ "$*" != build ]; then
        echo "The tests and the linters need Linux." >&2
        exit 1
    fi
    if ! has_header stdio.h; then
        echo "There is no compiler. Run: xcode-select --install" >&2
        exit 1
    fi
    if ! homebrew=$(brew --prefix 2>/dev/null); then
        echo "The build takes its libraries from Homebrew. Install that, and try again." >&2
        exit 1
    fi
    need cmake has_command cmake
    need gettext has_command msgfmt
    need node has_command npm
    for formula in libevent ncurses; do
        need "$formula" has_formula "$formula"
    done
    [ -n "$missing" ] || exit 0
    echo "Packages are missing. Run: brew install$missing" >&2
    exit 1
}

[ "$(uname -s)" != Darwin ] || check_macos "$@"

for group; do
    case $group in
    build)
        need gcc has_command "${CC:-cc}"
        need libc6-dev has_header stdio.h
        need libevent-dev has_header event2/event.h
        need libsqlite3-dev has_header sqlite3.h
        need zlib1g-dev has_header zlib.h
        need libncurses-dev has_header curses.h
        need libbpf-dev has_header bpf/libbpf.h
        need libdw-dev has_header elfutils/libdwfl.h
        need clang has_command clang
        need opencl-c-headers has_header CL/cl_layer.h
        need libvulkan-dev has_header vulkan/vk_layer.h
        need libiberty-dev has_package libiberty-dev
        # For the 32-bit Vulkan layer. The package without a version pushes cross compilers out.
        if [ "$(uname -m)" = x86_64 ] && has_command gcc; then
            multilib=gcc-$(gcc -dumpversion | cut -d . -f 1)-multilib
            need "$multilib" has_package "$multilib"
        fi
        need cmake has_command cmake
        need gettext has_command msgfmt
        need npm has_command npm
        ;;
    test)
        need libcmocka-dev has_header cmocka.h
        need libjson-c-dev has_header json-c/json.h
        need python3-pytest has_module pytest
        need python3-pytest-xdist has_module xdist
        need python3-dev has_python_headers
        need sysstat has_command pidstat
        need g++ has_command g++
        need linux-perf has_command perf
        need libclang-rt-dev has_sanitizers
        need musl-tools has_command musl-gcc
        need procps has_command pgrep
        need curl has_command curl
        need mawk has_command mawk
        need time test -x /usr/bin/time
        need strace has_command strace
        need gawk has_command gawk
        need tmux has_command tmux
        need python3-jsonschema has_module jsonschema
        need python3-yaml has_module yaml
        need python3-selenium has_module selenium
        need libdrm-dev has_header libdrm/amdgpu_drm.h
        need mesa-vulkan-drivers has_lavapipe
        need locales test -e /usr/share/i18n/locales/de_DE
        need tzdata test -e /usr/share/zoneinfo/UTC
        ;;
    slow)
        need chromium has_command chromium
        need chromium-driver has_command chromedriver
        need python3-venv has_module ensurepip
        need gcc-mingw-w64-x86-64-posix has_command x86_64-w64-mingw32-gcc-posix
        need g++-mingw-w64-x86-64-posix has_command x86_64-w64-mingw32-g++-posix
        need wine has_command wine
        need wine64 has_wine64
        need hipcc has_command hipcc
        need libamdhip64-dev has_package libamdhip64-dev
        need rocm-device-libs has_package rocm-device-libs
        need ocl-icd-opencl-dev has_package ocl-icd-opencl-dev
        need vulkan-tools has_command vkcube
        need xvfb has_command Xvfb
        need clpeak has_command clpeak
        need pocl-opencl-icd test -e /etc/OpenCL/vendors/pocl.icd
        need python3-pyopencl has_module pyopencl
        need qemu-system-x86 has_command qemu-system-x86_64
        need busybox-static has_command busybox
        need xz-utils has_command xz
        need git has_command git
        need pkgconf has_command pkg-config
        need zsh has_command zsh
        need fish has_command fish
        ;;
    deb)
        need dpkg-dev has_command dpkg-shlibdeps
        ;;
    arm64)
        need gcc-aarch64-linux-gnu has_command aarch64-linux-gnu-gcc
        need qemu-user has_command qemu-aarch64
        ;;
    fresh)
        need debootstrap has_command debootstrap
        ;;
    lint)
        need clang-format has_command clang-format
        need clang-tidy has_command clang-tidy
        need shellcheck has_command shellcheck
        need mandoc has_command mandoc
        need python3-flake8 has_module flake8
        need python3-mypy has_module mypy
        ;;
    *)
        echo "packages.sh: unknown group $group" >&2
        exit 2
        ;;
    esac
done

[ -n "$missing" ] || exit 0
[ -z "$only_lists" ] || { echo "${missing# }" && exit; }
echo "Missing packages:$missing"
if ! has_command apt-get; then
    echo "These are Debian's names. Install your system's equivalents, and try again." >&2
    exit 1
fi

had_gcc=$(command -v gcc || true)
if [ "$(id -u)" = 0 ]; then
    set -- env
elif has_command sudo; then
    set -- sudo env
else
    echo "There is no sudo here. As root, run: apt-get install$missing" >&2
    exit 1
fi
# One unreachable repository must not stop an install that does not need it.
"$@" apt-get update -qq || true
# shellcheck disable=SC2086 # the list is meant to be split
"$@" DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
# What goes with gcc can be named only once its version is known.
[ -n "$had_gcc" ] || ! has_command gcc || exec "$0" build
