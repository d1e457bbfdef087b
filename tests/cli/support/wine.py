"""Builds Windows programs with mingw-w64, and runs them under wine."""

import os
import shutil
import subprocess

import pytest

from .programs import PATIENCE_S, ROOT

MINGW = {"c": "x86_64-w64-mingw32-gcc-posix", "c++": "x86_64-w64-mingw32-g++-posix"}


def succeed(*command, **options):
    """Gives what it printed."""
    done = subprocess.run([str(word) for word in command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          stdin=subprocess.DEVNULL, text=True, timeout=10 * PATIENCE_S, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout


class Wine:
    """A prefix of its own, and one server that lasts until it is closed."""

    def __init__(self, folder):
        for tool in ("wine", "wineserver", *MINGW.values()):
            if not shutil.which(tool):
                pytest.skip(f"needs {tool}")
        self.prefix = folder / "prefix"
        self.prefix.mkdir()
        self.parent = folder / "parent.exe"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder), "TMPDIR": str(folder),
                    "LC_ALL": "C.UTF-8", "TZ": "Asia/Tokyo", "WINEPREFIX": str(self.prefix),
                    "WINEDEBUG": "-all",
                    "WINEDLLOVERRIDES": "mscoree=;mshtml=;winemenubuilder.exe=;winedbg.exe="}

    def quietly(self, *command, check=True):
        """Without pipes, which wine's services would keep open."""
        subprocess.run(command, env=self.env, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                       stderr=subprocess.DEVNULL, timeout=10 * PATIENCE_S, check=check)

    def open(self):
        succeed(MINGW["c"], ROOT / "tests/windows/parent.c", "-o", self.parent)
        self.quietly("wineserver", "-p")
        self.quietly("wine", "wineboot", "--init")

    def close(self):
        self.quietly("wineserver", "-k", check=False)
        self.quietly("wineserver", "-w")
        shutil.rmtree(self.prefix, ignore_errors=True)

    def start(self, folder, *command):
        return subprocess.Popen(["wine", self.parent, "--", *map(str, command)], env=self.env, cwd=folder,
                                encoding="utf-8", stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def finish(self, process):
        """Lets it go on if it waits, and gives what else it prints."""
        out, _ = process.communicate("\n", timeout=PATIENCE_S)
        assert out.endswith("exit code 0"), out
        return out.removesuffix("exit code 0")

    def run(self, folder, *command):
        return self.finish(self.start(folder, *command))
