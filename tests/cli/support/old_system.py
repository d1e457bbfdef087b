"""A system that has glibc 2.28, a shell and terminfo, and none of the libraries that gpuwhy builds with."""

import shlex
import shutil
import subprocess

import pytest

from .machine import put

UNSHARE = "unshare", "--map-root-user", "--mount"

# The root is a tmpfs in a namespace of its own, and the command keeps the process, so signals reach it.
ENTER = """#!/bin/sh -eu
root={root}
mount -t tmpfs none "$root"
show() {{
    if [ -d "$1" ]; then mkdir -p "$root$2"; else mkdir -p "$root${{2%/*}}" && touch "$root$2"; fi
    mount --rbind "$1" "$root$2"
}}
mkdir "$root/tmp"
show {glibc}/lib64 /lib64
show {glibc}/usr/lib64 /usr/lib64
show {glibc}/usr/lib64/locale /usr/lib/locale
show {busybox} /bin/sh
show {terminfo} /usr/share/terminfo
for folder in /dev /proc /sys "$PWD" {shared}; do show "$folder" "$folder"; done
exec unshare --root "$root" --wd "$PWD" "$@"
"""


class OldSystem:
    """Of this machine it sees the current folder, `folder` and `shared`, at the same paths."""

    def __init__(self, glibc, folder, *shared):
        if not shutil.which("busybox") or subprocess.run([*UNSHARE, "true"]).returncode:
            pytest.skip("needs busybox, and user namespaces")
        self.folder = folder / "old-system"
        (self.folder / "root").mkdir(parents=True)
        (self.folder / "terminfo").mkdir()
        subprocess.run(["tic", "-o", self.folder / "terminfo", "-"], check=True,
                       input=subprocess.check_output(["infocmp", "screen"]))
        paths = {"root": self.folder / "root", "terminfo": self.folder / "terminfo", "glibc": glibc,
                 "busybox": shutil.which("busybox")}
        put(self.folder / "enter", ENTER.format(
            shared=shlex.join(map(str, [folder, *shared])),
            **{name: shlex.quote(str(path)) for name, path in paths.items()}))
        (self.folder / "enter").chmod(0o755)
        self.enter = *UNSHARE, self.folder / "enter"

    def program(self, path):
        """Gives a program of this machine that runs that one in there."""
        stand_in = self.folder / path.name
        put(stand_in, f'#!/bin/sh\nexec {shlex.join(map(str, [*self.enter, path]))} "$@"\n')
        stand_in.chmod(0o755)
        return stand_in
