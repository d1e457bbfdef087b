import subprocess
import sys

import pytest

from support.machine import put
from support.programs import ROOT


@pytest.mark.parametrize("path, line, is_allowed", [
    ("views/a.c", '#include "analysis/totals/summary.h"', True),
    ("sources/host/a.c", "#include <linux/magic.h>", True),
    ("analysis/a.c", '#include "views/terminal.h"', False),
    ("sources/gpu/a.c", '#include "sources/host/threads/thread.h"', False),
    ("recording/a.c", "#include <sources/live.h>", False),
    ("model/a.h", '#include "base/../cli/command.h"', False),
    ("base/a.c", "#include <linux/magic.h>", False),
    ("sources/gpu/a.c", 'fprintf(stderr, "oh");', False),
    ("unknown/a.c", "", False),
])
def test_the_include_rule(tmp_path, path, line, is_allowed):
    put(tmp_path / path, line + "\n")
    result = subprocess.run([sys.executable, ROOT / "tools/check_includes.py", tmp_path],
                            capture_output=True, text=True)
    assert (result.returncode == 0, path in result.stderr) == (is_allowed, not is_allowed)


@pytest.mark.parametrize("uid, has_apt, code, expected", [
    (0, True, 0, "apt-get install -y -qq --no-install-recommends cmake gettext npm"),
    (1000, True, 0, "sudo env DEBIAN_FRONTEND=noninteractive apt-get install"),
    (0, False, 1, "Install your system's equivalents"),
])
def test_missing_packages(tmp_path, uid, has_apt, code, expected):
    commands = {"cc": "", "clang": "", "uname": "echo aarch64", "id": f"echo {uid}", "sudo": 'echo sudo "$@"'}
    if has_apt:
        commands["apt-get"] = 'echo apt-get "$@"'
    for name, body in commands.items():
        put(tmp_path / name, f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "env").symlink_to("/usr/bin/env")
    result = subprocess.run([ROOT / "tools/packages.sh", "build"], env={"PATH": str(tmp_path)},
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert result.stdout.startswith("Missing packages: cmake gettext npm\n")
    assert expected in result.stdout and result.returncode == code
    assert ("sudo" in result.stdout) == (uid != 0)


def test_no_modules_may_include_each_other(tmp_path):
    put(tmp_path / "analysis/b.c", "")
    put(tmp_path / "analysis/a.c", '#include "analysis/a.h"\n#include "analysis/b.h"\n')
    put(tmp_path / "analysis/b.h", '#include "analysis/a.h"\n')
    result = subprocess.run([sys.executable, ROOT / "tools/check_includes.py", tmp_path],
                            capture_output=True, text=True)
    assert result.returncode == 1 and "a circle of includes" in result.stderr
