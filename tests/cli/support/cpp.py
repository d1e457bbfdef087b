"""Builds C++ programs as their authors would, and runs those made with tests/workloads/cases.hpp."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from .logs import Logs
from .programs import BUILD, ROOT, SANITIZERS, wait_for

WORKLOADS = ROOT / "tests/workloads"
INCLUDE = ["-I", ROOT / "include/gpuwhy/compat", "-I", ROOT / "include", "-I", BUILD / "include"]
WARNINGS = "-Wall -Wextra -Wshadow -Wconversion -Wcast-qual -Werror".split()
STRICT = ["-std=c++17", *WARNINGS, "-Wpedantic", "-Wundef"]

SANITIZE = [f"-fsanitize={name}" for name in SANITIZERS.split(",") if name]
SANITIZE += ["-fno-sanitize-recover=all"] if SANITIZE else []

once = pytest.mark.unsanitized("builds its own program, so the plain run covers it")


def needs(command):
    return pytest.mark.skipif(not shutil.which(command), reason=f"{command} is absent")


def build(folder, *command, output="a.out"):
    result = subprocess.run([*map(str, command), "-o", output], cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return folder / output


def cuda_headers():
    plan = subprocess.run(["nvcc", "--dryrun", "-c", "x.cu"], capture_output=True, text=True).stderr
    found = re.search(r'INCLUDES="-I([^"]+)"', plan)
    return Path(found[1] if found else "/usr/include")


def gpufl_examples():
    """The C++ of gpufl's own manual, where that lies beside the repository: the whole programs,
    and then the fragments."""
    manuals = list(ROOT.parent.glob("shared/seeds/001_*"))
    if not manuals:
        pytest.skip("gpufl's manual is not in ../shared")
    text = manuals[0].read_text()
    programs = re.findall(r"^(?:__global__\n.*?)?^int main\(\) \{.*?^\}", text, re.M | re.S)
    usage = text[text.index(programs[0]) + len(programs[0]):]
    fragments = re.findall(r"^(?:GFL_SCOPE|gpufl::monitor|\{\n +gpufl).*?^\}(?:\);)?|^GFL_LAUNCH\(.*?;",
                           usage, re.M | re.S)
    assert len(programs) == 2 and len(fragments) == 4
    return programs, fragments


class Case(Logs):
    """One case of a workload. It writes its logs itself, unless `env` names a library."""

    def __init__(self, gpuwhy, program, name, inits=True):
        super().__init__(gpuwhy.folder / "logs/x")
        gpuwhy.env.setdefault("GPUWHY_LIBRARY", "")
        self.run = gpuwhy.exactly(program, name, *[self.base] * inits, stdin=subprocess.PIPE,
                                  cwd=gpuwhy.folder)

    def until(self, condition):
        def holds():
            has_ended = self.run.process.poll() is not None
            is_true = condition()
            assert is_true or not has_ended, self.run.err
            return is_true
        wait_for(holds)
        return self

    def resume(self):
        self.run.process.stdin.write(b"\n")
        self.run.process.stdin.flush()
        return self

    def finish(self):
        self.run.finish()
        return self

    def scope(self, name):
        line, = self.lines(type="scope_end", name=name)
        return line

    def kernels(self, *keys):
        lines = self.lines("kernel", type="kernel")
        return [tuple(line.get(key) for key in keys) for line in lines] if keys else lines


def is_within(inner, outer):
    return outer["ts_start_ns"] <= inner["ts_start_ns"] <= inner["ts_end_ns"] <= outer["ts_end_ns"]
