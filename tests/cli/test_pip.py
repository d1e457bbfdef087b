"""What pip builds from the source. test_portable.py has the wheel that is made for other machines."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.logs import Logs
from support.packaging import BUILD_ENV, copy_tree, pip_from_source, publish
from support.programs import BUILD, PATIENCE_S
from support.wine import succeed
from test_install import LOADER, check_injected
from test_python import GPUFL_PROGRAM, check_gpufl_program

pytestmark = [pytest.mark.slow, pytest.mark.unsanitized("makes a build of its own")]
# Without optimisation it takes half the time.
QUICKLY = "-Ccmake.build-type=Debug", "-Ccmake.define.CMAKE_C_FLAGS_DEBUG=-O0"


@pytest.fixture
def venv(tmp_path):
    return tmp_path / "venv"


@pytest.fixture
def check_package(gpuwhy, sysfs, venv, tmp_path):
    def check(has_shim=False):
        packages, = venv.glob("lib/python3.*/site-packages")
        tag = f"\nTag: cp38-abi3-linux_{os.uname().machine}\n"
        assert tag in next(packages.glob("gpuwhy-*/WHEEL")).read_text()
        assert (packages / "gpuwhy/py.typed").exists() and (packages / "gpufl.py").exists() == has_shim
        first = "import gpufl" if has_shim else "import gpuwhy as gpufl"
        gpuwhy.exactly(venv / "bin/python", "-c", first + GPUFL_PROGRAM, cwd=tmp_path).finish()
        logs = Logs(tmp_path / "logs/app")
        check_gpufl_program(logs)
        assert logs.lines(type="scope_end")[0]["devices"][0]["name"] == "Radeon Test"
    sysfs.amd()
    return check


@pytest.fixture
def without_clang(tmp_path):
    """The variables of a machine that lacks it, and has no other gpuwhy."""
    folder = tmp_path / "programs"
    folder.mkdir()
    for program in Path("/usr/bin").iterdir():
        if not program.name.startswith(("clang", "gpuwhy")):
            (folder / program.name).symlink_to(program)
    (folder / "npm").exists() or (folder / "npm").symlink_to(shutil.which("npm"))
    return {"PATH": str(folder)}


def test_a_git_url_gives_the_command_and_the_package(gpuwhy, venv, check_package, tmp_path):
    succeed(*pip_from_source(venv), *QUICKLY, f"git+{publish(tmp_path / 'origin')}", env=BUILD_ENV)
    shutil.rmtree(tmp_path / "origin")
    check_package()
    command = venv / "bin/gpuwhy"
    run = gpuwhy.exactly(command, "run", "--listen-port", "off", "-o", tmp_path / "x.csv",
                         venv / "bin/python", "-c", LOADER)
    check_injected(run.finish().out, venv)
    assert "var uPlot=" in gpuwhy.exactly(command, "report", tmp_path / "x", "-o", "-").finish().out


def test_the_package_alone_with_the_shim_leaves_the_tree_clean(venv, check_package, tmp_path):
    tree = copy_tree(tmp_path / "tree")
    before = set(tree.rglob("*"))
    succeed(*pip_from_source(venv), *QUICKLY, "-Ccmake.define.GPUWHY_GPUFL=yes", "./python", cwd=tree)
    assert set(tree.rglob("*")) == before and not (venv / "bin/gpuwhy").exists()
    shutil.rmtree(tree)
    check_package(has_shim=True)


def test_without_a_tool_the_package_works_and_the_command_says_why_not(
        gpuwhy, env, venv, check_package, without_clang, tmp_path):
    succeed(*pip_from_source(venv), *QUICKLY, copy_tree(tmp_path / "tree"), env=without_clang)
    check_package()
    env["PATH"] = f"{venv}/bin:{without_clang['PATH']}"
    said = gpuwhy.exactly("gpuwhy", "now").finish(127).err
    assert "could not build the command" in said and "Debian's names: clang\n" in said
    # One that was installed in another way is not hidden.
    env["PATH"] += f":{BUILD}"
    assert gpuwhy.exactly("gpuwhy", "run", "--listen-port", "off", "sh", "-c", "exit 7").finish(7)


def test_the_command_can_be_required(venv, without_clang, tmp_path):
    done = subprocess.run([*pip_from_source(venv), copy_tree(tmp_path / "tree")], capture_output=True,
                          text=True, env={**without_clang, "GPUWHY_REQUIRE_COMMAND": "1"}, timeout=PATIENCE_S)
    assert done.returncode == 1 and "Debian's names: clang" in " ".join(done.stderr.split())
    assert not (venv / "bin/gpuwhy").exists()
