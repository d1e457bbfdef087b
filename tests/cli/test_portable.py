"""The manylinux wheel and the tarball, from a clone that is deleted before they are used."""

import os
import re
import shutil
import signal
import zipfile
from types import SimpleNamespace

import pytest

from support import runs, screens
from support.cupti import VERSIONS, build_fakes, toolkit
from support.help import listed_commands
from support.logs import Logs
from support.machine import put
from support.old_system import OldSystem
from support.packaging import BUILD_ENV, BUILDER, fetched, publish
from support.programs import BUILD, ROOT, VENDOR
from support.traces import training
from support.wine import succeed
# These run here on the tarball.
from test_install import (LOADER, check_injected, files_in,  # noqa: F401
                          test_it_records_reports_and_speaks_portuguese,
                          test_manuals_and_completions_are_there_and_links_are_not,
                          test_pkg_config_leads_to_the_headers_and_the_library,
                          test_run_injects_its_own_libraries)

pytestmark = [pytest.mark.slow, pytest.mark.unsanitized("makes a build of its own")]
MACHINE = os.uname().machine
PORTABLE = BUILD / "portable" / MACHINE
PIP = "-m", "pip", "--isolated", "--disable-pip-version-check", "--no-cache-dir"
GLIBC_PARTS = re.compile(r"lib(c|m|dl|rt|pthread)\.so\.\d|ld-linux.*")
# Older than the Python that built the wheel, and the newest.
OLDEST, NEWEST = "3.9", "3.14"
SCOPE = "import gpuwhy\ngpuwhy.init(log_path='x')\nwith gpuwhy.scope('step'): pass"


def python_of(version):
    return fetched(BUILD / "pythons" / version) / "bin/python"


def old_system(folder, *shared):
    glibc = fetched(PORTABLE / "glibc") / f"{MACHINE}-conda-linux-gnu/sysroot"
    return OldSystem(glibc, folder, *(python_of(version).parents[1] for version in (OLDEST, NEWEST)), *shared)


def old_flags():
    """For the tests' own programs."""
    root = fetched(PORTABLE / "root")
    return f"--sysroot={root}", f"-B{root}/usr/lib64", f"-L{root}/usr/lib64", "-pthread", "-ldl"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """The wheel is also in a fresh venv, which the old system has made."""
    fetched(BUILDER), fetched(PORTABLE / "root")
    folder = tmp_path_factory.mktemp("portable")
    clone, venv = folder / "clone", folder / "my venv"
    publish(clone)
    succeed("make", "-C", clone, "wheel", "tarball", "gpu-kit", env=BUILD_ENV)
    assert succeed("git", "status", "--porcelain", cwd=clone) == ""
    dist = (clone / "build/dist").rename(folder / "dist")
    kit = (clone / "build/gpu-kit").rename(folder / "kit")
    shutil.rmtree(clone)
    (wheel,), (tarball,) = dist.glob("*.whl"), dist.glob("*.tar.gz")
    enter = old_system(folder).enter
    succeed(*enter, python_of(OLDEST), "-m", "venv", venv, cwd=folder)
    succeed(*enter, venv / "bin/python", *PIP, "install", "--no-index", wheel, cwd=folder)
    return SimpleNamespace(folder=folder, wheel=wheel, tarball=tarball, kit=kit, venv=venv)


@pytest.fixture
def prefix(made, tmp_path):
    succeed("tar", "-x", "-f", made.tarball, "-C", tmp_path)
    return next(tmp_path.glob("gpuwhy-*")).rename(tmp_path / "elsewhere")


@pytest.fixture
def old(made, tmp_path, monkeypatch):
    """From here on, the gpuwhy that other fixtures start is the wheel's, on the old system."""
    monkeypatch.chdir(tmp_path)
    cupti = toolkit(VENDOR, VERSIONS[-1])
    system = old_system(tmp_path, made.folder, *([cupti.parents[1]] if cupti else []))
    system.gpuwhy = system.program(made.venv / "bin/gpuwhy")
    for module in runs, screens:
        monkeypatch.setattr(module, "GPUWHY", system.gpuwhy)
    return system


def test_every_binary_keeps_to_the_tag(made, tmp_path):
    assert made.wheel.name.endswith(f"-cp38-abi3-manylinux_2_28_{MACHINE}.whl")
    zipfile.ZipFile(made.wheel).extractall(tmp_path)
    binaries = [path for path in tmp_path.rglob("*")
                if path.is_file() and path.read_bytes()[:4] == b"\x7fELF"]
    injected = "cuda", "hip", "nvtx", "opencl", "vulkan", *(["vulkan32"] if MACHINE == "x86_64" else [])
    assert {path.name for path in binaries} == {
        "gpuwhy", "libgpuwhy.so.1", "_native.abi3.so", *(f"libgpuwhy-{name}.so" for name in injected)}
    for path in binaries:
        dynamic = succeed("readelf", "--dynamic", path)
        assert all(map(GLIBC_PARTS.fullmatch, re.findall(r"NEEDED.*\[(.*)\]", dynamic))), path
        assert "PATH)" not in dynamic, path
        versions = re.findall(r"Name: (\S+) +Flags", succeed("readelf", "--version-info", path))
        assert all(re.fullmatch(r"GLIBC_2[.\d]+", version) for version in versions), path
        assert max(int(version.split(".")[1]) for version in versions) <= 28, path


def test_the_licences_come_along(made, prefix):
    in_wheel, = made.venv.glob("lib/python*/site-packages/gpuwhy-*.dist-info/licenses")
    for folder in in_wheel, prefix / "share/doc/gpuwhy":
        sources = re.findall(r"^  (\S+)=\d", (folder / "bundled/NOTICE").read_text(), re.MULTILINE)
        assert {"elfutils", "libbpf", "libevent", "libiberty", "ncurses", "sqlite3", "zlib"} < set(sources)
        assert {"LICENSE", "LICENSE.uPlot", "bundled/common-licenses/LGPL-3", "bundled/common-licenses/GPL-3",
                *(f"bundled/{name}.txt" for name in sources)} < files_in(folder)


def test_the_old_system_is_old_and_cannot_run_the_ordinary_build(old, gpuwhy, tmp_path):
    ask = "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))"
    assert gpuwhy.exactly(*old.enter, python_of(OLDEST), "-c", ask).finish().out == "glibc 2.28\n"
    ordinary = shutil.copy(BUILD / "gpuwhy", tmp_path)
    assert "cannot open shared object" in gpuwhy.exactly(*old.enter, ordinary).finish(127).err


def test_the_tarball_and_the_kit_run_there(old, made, prefix, gpuwhy):
    for tree in prefix, made.kit:
        assert gpuwhy.exactly(*old.enter, tree / "bin/gpuwhy", "--version").finish().out.startswith("gpuwhy ")


def test_it_runs_explains_and_reports_there(old, made, launch, gpuwhy, sysfs, env):
    sysfs.amd()
    run = launch(made.venv / "bin/python", "-c",
                 "import gpuwhy\ngpuwhy.Counter('items').add(7)\nwith gpuwhy.scope('step'): input()\nexit(5)")
    run.signals(lambda signals: signals.named("items") and run.run.line_count("gpu") > 3)
    run.tell("")
    assert run.finish(5).totals("items") == [7]
    assert set(run.run.column("gpu", "gpu_name")) == {"Radeon Test"}
    assert gpuwhy.exactly(old.gpuwhy, "explain", run.run.prefix).finish().out.startswith("The GPU worked")
    page = gpuwhy.exactly(old.gpuwhy, "report", run.run.prefix, "-o", "-").finish().out
    assert "var uPlot=" in page and "Radeon Test" in page
    env["MONITOR_LANG"] = "pt"
    assert gpuwhy.exactly(old.gpuwhy, "--help").finish().out.startswith("Uso: gpuwhy COMANDO")


def test_it_reads_traces_there_with_sqlite_and_zlib(old, gpuwhy, tmp_path):
    for trace in training().export(tmp_path / "t.sqlite"), training().save(tmp_path / "t.json.gz"):
        assert "The GPU worked" in gpuwhy.exactly(old.gpuwhy, "explain", trace).finish().out


def test_top_finds_the_terminfo_there(old, screen, sysfs):
    sysfs.amd()
    top = screen()
    top.shows("Radeon Test", "120/8000 MiB", "─")
    top.press("q").finish()


def test_serve_answers_there_and_a_signal_ends_it(old, gpuwhy, sysfs):
    sysfs.amd()
    server = runs.Serve(gpuwhy.exactly(old.gpuwhy, "serve", "--listen-port", 0, "-i", 100))
    assert "var uPlot=" in server.request("/").body.decode()
    assert server.values("gpu_measured_seconds_total").keys() == {"0"}
    server.run.stop(signal.SIGTERM)


def test_the_command_inherits_no_search_path_and_its_signal_is_passed_on(old, made, launch, env):
    del env["LD_LIBRARY_PATH"]
    run = launch(made.venv / "bin/python", "-c",
                 "import os; print([name for name in os.environ if name.startswith(('LD_', 'TERMINFO'))],"
                 " flush=True); os.kill(os.getpid(), 9)")
    run.finish(-signal.SIGKILL)
    assert run.run.out == "[]\n"


def test_the_vulkan_layer_counts_frames_there(old, made, launch, tmp_path):
    succeed("cc", ROOT / "tests/workloads/vulkan_loader.c", *old_flags(), "-o", "loader")
    layer = made.venv / "libexec/gpuwhy/libgpuwhy-vulkan.so"
    assert launch(tmp_path / "loader", layer, 100).finish().totals("vulkan_presents") == [200]


def test_cuda_is_traced_there(old, launch, env, tmp_path):
    """Its thread waits in another way before glibc 2.30."""
    if not toolkit(VENDOR, VERSIONS[-1]):
        pytest.skip("NVIDIA's files are absent; see tools/vendor_files.sh")
    # NVIDIA's library needs libgcc_s, which conda's Python has.
    env["LD_LIBRARY_PATH"] = f"{tmp_path}/lib:{python_of(OLDEST).parents[1]}/lib"
    run = launch(build_fakes(tmp_path, VENDOR, VERSIONS[-1], *old_flags(),
                             "-include", "sys/syscall.h", "-Dgettid()=syscall(SYS_gettid)"))
    run.tell("kernel 1000 1700 0 7 100 400 saxpy")
    name = "cuda_kernels_nanoseconds"
    kernels = run.signals(lambda signals: signals.named(name) and signals.stats(name)["frames"]).stats(name)
    assert kernels["frames"] == [{"name": "saxpy", "value": 700, "samples": 1}]
    assert run.finish()["errors"] == []


@pytest.mark.parametrize("way", ["venv", "link", "user", "target"])
def test_each_way_to_install_finds_all_parts(old, made, gpuwhy, sysfs, env, tmp_path, way):
    sysfs.amd()
    python, root = python_of(NEWEST), {"user": tmp_path / "home/.local", "target": tmp_path / "t"}.get(way)
    if root:
        gpuwhy.exactly(*old.enter, python, *PIP, "install", "--no-index", made.wheel,
                       *(["--user"] if way == "user" else ["--target", root])).finish()
        env.update({"PYTHONPATH": str(root)} if way == "target" else {})
    else:
        python, root = made.venv / "bin/python", made.venv
    command = root / "bin/gpuwhy"
    assert command.read_bytes()[:4] == b"\x7fELF"
    if way == "link":
        (command := tmp_path / "gpuwhy").symlink_to(root / "bin/gpuwhy")
    run = gpuwhy.exactly(*old.enter, command, "run", "--listen-port", "off", python, "-c", LOADER)
    check_injected(run.finish().out, root)
    gpuwhy.exactly(*old.enter, python, "-c", SCOPE).finish()
    # Only libgpuwhy knows the cards.
    assert Logs(tmp_path / "x").lines(type="scope_end")[0]["devices"][0]["name"] == "Radeon Test"
    assert {f"share/man/man1/gpuwhy-{name}.1" for name in listed_commands()} < files_in(root)


def test_uninstalling_leaves_no_file(made, tmp_path):
    env, home = {"HOME": str(tmp_path)}, tmp_path / ".local"
    put(home / "bin/other", "")
    succeed(python_of(NEWEST), *PIP, "install", "--no-index", "--user", made.wheel, env=env)
    assert "bin/gpuwhy" in files_in(home)
    succeed(python_of(NEWEST), *PIP, "uninstall", "--yes", "gpuwhy", env=env)
    assert files_in(home) == {"bin/other"}
