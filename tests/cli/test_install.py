"""make install and the .deb, from a clone that is deleted before they are used."""

import json
import os
import pwd
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.help import listed_commands
from support.logs import Logs
from support.machine import put
from support.packaging import publish
from support.programs import BUILD, ROOT
from support.wine import succeed

pytestmark = [pytest.mark.slow, pytest.mark.unsanitized("makes a build of its own")]
NOBODY = pwd.getpwnam("nobody")
AS_USER = {"user": NOBODY.pw_uid, "group": NOBODY.pw_gid, "extra_groups": []} if os.geteuid() == 0 else {}
LINKS = "monitor", "freeze-probe", "graphsignal-run"

# Loads what `run` names, as the runtimes would.
LOADER = """
import ctypes, os
for name in "CUDA_INJECTION64_PATH", "GPUWHY_HIP_LIBRARY", "NVTX_INJECTION64_PATH", "OPENCL_LAYERS":
    library = ctypes.CDLL(os.environ[name])
    print(os.environ[name])
print(os.environ["XDG_DATA_DIRS"].split(":")[0])
"""


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*")
            if path.is_symlink() or not path.is_dir()}


def check_injected(printed, prefix):
    """Takes what LOADER has printed."""
    paths = [Path(line) for line in printed.splitlines()]
    assert len(paths) == 5 and all(prefix in path.parents for path in paths)
    layer = paths[-1] / "vulkan/implicit_layer.d/gpuwhy-vulkan.json"
    assert (layer.parent / json.loads(layer.read_text())["layer"]["library_path"]).is_file()


@pytest.fixture(scope="module")
def made():
    """All is made by an ordinary user."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        home, clone = folder / "my home", folder / "clone"
        succeed("git", "clone", publish(folder / "origin"), clone)
        shutil.copytree(BUILD / "npm-build", clone / "build/npm-build")
        home.mkdir()
        folder.chmod(0o755)
        if AS_USER:
            succeed("chown", "-R", NOBODY.pw_uid, home, clone)
        said = succeed("make", "-C", clone, "install", "deb", "PREFIX=~/.local",
                       env={"PATH": os.environ["PATH"], "HOME": str(home)}, umask=0o077, **AS_USER)
        assert succeed("git", "-c", "safe.directory=*", "status", "--porcelain", cwd=clone) == ""
        dist = (clone / "build/dist").rename(folder / "dist")
        shutil.rmtree(clone)
        yield SimpleNamespace(prefix=home / ".local", said=said, deb=next(dist.glob("*.deb")))


@pytest.fixture(params=["installed", "deb"])
def prefix(request, made, tmp_path):
    if request.param == "deb":
        succeed("dpkg-deb", "--extract", made.deb, tmp_path / "root")
        return tmp_path / "root/usr"
    return made.prefix


def test_it_records_reports_and_speaks_portuguese(prefix, gpuwhy, sysfs, env, tmp_path):
    sysfs.amd()
    program = prefix / "bin/gpuwhy"
    run = gpuwhy.exactly(program, "record", "-d", 2, "-o", tmp_path / "x", fast=True).finish()
    assert set(run.column("gpu", "gpu_name")) == {"Radeon Test"}
    env["MONITOR_LANG"] = "pt"
    page = gpuwhy.exactly(program, "report", tmp_path / "x", "-o", "-").finish().out
    assert "var uPlot=" in page and "Radeon Test" in page
    assert gpuwhy.exactly(program, "--help").finish().out.startswith("Uso: gpuwhy COMANDO")


def test_run_injects_its_own_libraries(prefix, gpuwhy):
    run = gpuwhy.exactly(prefix / "bin/gpuwhy", "run", "--listen-port", "off", sys.executable, "-c", LOADER)
    check_injected(run.finish().out, prefix)


def test_manuals_and_completions_are_there_and_links_are_not(prefix):
    files = {name.removesuffix(".gz") for name in files_in(prefix)}
    assert {f"share/man/man1/gpuwhy-{command}.1" for command in listed_commands()} < files
    assert {"share/man/man1/gpuwhy.1", "share/bash-completion/completions/gpuwhy",
            "share/fish/vendor_completions.d/gpuwhy.fish",
            "share/doc/gpuwhy/docs/reference/explain.md"} < files
    assert list(prefix.glob("share/zsh/*/_gpuwhy")) and os.listdir(prefix / "bin") == ["gpuwhy"]
    assert [path for path in prefix.rglob("*") if not path.stat().st_mode & 0o004] == []


def test_pkg_config_leads_to_the_headers_and_the_library(prefix, gpuwhy, sysfs, tmp_path):
    sysfs.amd()
    put(tmp_path / "app.cpp", """#include <gpufl/gpufl.hpp>
        int main() { gpufl::InitOptions options; options.logPath = "x"; gpufl::init(options);
                     { GFL_SCOPE("step") {} } gpufl::shutdown(); }""")
    put(tmp_path / "Makefile", "CXXFLAGS := $(shell pkg-config --cflags gpuwhy-compat)\n"
                               "LDLIBS := $(shell pkg-config --libs gpuwhy-compat)\n")
    succeed("make", "app", cwd=tmp_path,
            env={"PATH": os.environ["PATH"], "PKG_CONFIG_PATH": str(next(prefix.glob("lib*/pkgconfig")))})
    gpuwhy.exactly(tmp_path / "app", cwd=tmp_path).finish()
    # Only libgpuwhy knows the cards.
    assert Logs(tmp_path / "x").lines(type="scope_end")[0]["devices"][0]["name"] == "Radeon Test"


def test_installing_prints_the_sudo_line(made):
    assert f"\n  sudo '{made.prefix}/bin/gpuwhy' freeze -n PROGRAM\n" in made.said
    assert f"export PATH='{made.prefix}/bin':$PATH\n" in made.said


def test_the_deb_depends_on_what_the_program_links_and_no_more(made):
    depends = set(re.findall(r"(?:^|, )([^ ,\n]+)", succeed("dpkg-deb", "--field", made.deb, "Depends")))
    needed = re.findall(r"NEEDED +(lib\S+)", succeed("objdump", "-p", made.prefix / "bin/gpuwhy"))
    owners = succeed("dpkg-query", "--search",
                     *(f"*/{os.uname().machine}-linux-gnu/{name}" for name in needed))
    assert depends == set(re.findall(r"^[^:]+", owners, re.MULTILINE)) and len(depends) > 5
    assert {line.split()[1] for line in succeed("dpkg-deb", "--contents", made.deb).splitlines()} == {
        "root/root"}


@pytest.fixture
def staged(tmp_path):
    """Runs make on the build under test, with /opt/g below a DESTDIR."""
    def make(*words):
        return subprocess.run(["make", "-C", ROOT, f"BUILD={BUILD}", f"DESTDIR={tmp_path}", "PREFIX=/opt/g/",
                               *words], env={"PATH": os.environ["PATH"]}, capture_output=True, text=True)
    return SimpleNamespace(make=make, root=tmp_path / "opt/g")


@pytest.mark.serial
def test_uninstall_takes_away_all_of_ours_and_nothing_else(staged):
    theirs = {"bin/other", "share/man/man1/other.1", "include/gpuwhy/notes"}
    for name in theirs:
        put(staged.root / name, "")
    assert "  sudo /opt/g/bin/gpuwhy freeze" in staged.make("install", "LINKS=yes").stdout
    for name in LINKS:
        assert succeed(staged.root / "bin" / name, "--help").startswith(f"Usage: {name} ")
    put(staged.root / "bin/monitor", "now theirs")
    assert staged.make("uninstall").returncode == 0
    assert files_in(staged.root) == {*theirs, "bin/monitor"}
    assert [path.name for path in staged.root.rglob("*gpu*")] == ["gpuwhy"]
    assert "not installed" in staged.make("uninstall").stderr


@pytest.mark.serial
def test_an_upgrade_keeps_the_links_and_drops_what_is_no_longer_ours(staged):
    staged.make("install", "LINKS=yes")
    before, listed = files_in(staged.root), staged.root / "share/gpuwhy/installed-files"
    put(staged.root / "lib/gpuwhy/old.so", "")
    put(listed, listed.read_text() + "lib/gpuwhy/old.so\n")
    assert staged.make("install").returncode == 0
    assert files_in(staged.root) == before == set(listed.read_text().splitlines())


@pytest.mark.serial
def test_a_link_never_replaces_another_program(staged):
    put(staged.root / "bin/monitor", "theirs")
    result = staged.make("install", "LINKS=yes")
    assert result.returncode != 0 and "bin/monitor is another program" in result.stderr
    assert files_in(staged.root) == {"bin/monitor"}
