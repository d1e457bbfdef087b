import contextlib
import importlib
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from support.iokit import Iokit
from support.machine import Nvml, Procfs, Sysfs, put
from support.programs import BUILD, GPUWHY, ROOT, Puppet, Run, SteppedRun, preload
from support.runs import Launch, Serve
from support.screens import Screen
from support.wine import Wine

# So that a failure in assert_way() shows the values.
pytest.register_assert_rewrite("support.freezes")


def pytest_configure(config):
    for name in "support.selection", "support.skips":
        config.pluginmanager.import_plugin(name)


@pytest.fixture
def env(tmp_path):
    """Keeps a test from the machine's own GPUs, language and home. Fixtures below add to it."""
    put(tmp_path / "no-nvml/fails", 9)
    (tmp_path / "no-sys").mkdir()
    has_real_library = os.path.exists("/proc/driver/nvidia") or os.path.exists("/dev/dxg")
    return {
        "PATH": os.environ["PATH"], "HOME": str(tmp_path / "home"), "TZ": "UTC",
        "GPUWHY_RESERVE": "0",
        "GPUWHY_SYSFS": str(tmp_path / "no-sys"), "FAKE_NVML": str(tmp_path / "no-nvml"),
        "LD_LIBRARY_PATH": str(BUILD / "tests/nvml_current") if has_real_library else "",
        "ASAN_OPTIONS": "verify_asan_link_order=0:exitcode=86", "UBSAN_OPTIONS": "exitcode=86",
        "TSAN_OPTIONS": "exitcode=86:atexit_sleep_ms=0",
    }


@pytest.fixture
def sysfs(tmp_path, env):
    env["GPUWHY_SYSFS"] = str(tmp_path / "sys")
    return Sysfs(tmp_path / "sys")


@pytest.fixture
def procfs(tmp_path, env):
    env["GPUWHY_PROCFS"] = str(tmp_path / "proc")
    return Procfs(tmp_path / "proc")


@pytest.fixture
def nvml(tmp_path, env):
    env.update(FAKE_NVML=str(tmp_path / "nvml"), LD_LIBRARY_PATH=str(BUILD / "tests/nvml_current"))
    return Nvml(tmp_path / "nvml")


@pytest.fixture
def iokit(tmp_path, env):
    env.update(FAKE_IOKIT=str(tmp_path / "iokit"), GPUWHY_IOKIT=preload("fake_iokit"))
    return Iokit(tmp_path / "iokit")


@pytest.fixture
def dri(tmp_path, env, gpuwhy):
    """The folder that stands for /dev/dri; see tests/doubles/fake_drm.c."""
    env.update(FAKE_DRI=str(tmp_path / "dri"), LD_PRELOAD=preload("fake_drm"))
    gpuwhy.stepped_env["LD_PRELOAD"] = preload("fake_drm", "stepped_clock", "faulty_files")
    return tmp_path / "dri"


@pytest.fixture
def started():
    """Whatever is added here is ended with the test."""
    programs = []
    yield programs
    for program in programs:
        program.process.kill()
        program.process.communicate()


@pytest.fixture
def puppet(started):
    started.append(Puppet())
    return started[-1]


class Gpuwhy:
    def __init__(self, folder, env, started):
        self.folder, self.env, self.started = folder, env, started
        self.stepped_env = {"LD_PRELOAD": preload("stepped_clock", "faulty_files")}

    def command(self, words):
        has_output = "-o" in words
        return [GPUWHY, "record", *words, *([] if has_output else ["-o", self.folder / "x.csv"])]

    def exactly(self, *command, fast=False, **popen):
        env = {**self.env, **(self.stepped_env if fast else {})}
        self.started.append(Run(self.folder, command, env, **popen))
        return self.started[-1]

    def start(self, *words, **popen):
        """On the real clock."""
        return self.exactly(*self.command(words), **popen)

    def record(self, *words, code=0, **popen):
        """To the end, on a clock that does not wait. One second, unless -d is given."""
        words = words if "-d" in words else (*words, "-d", 1)
        return self.exactly(*self.command(words), fast=True, **popen).finish(code)

    def stepped(self, *words, interval_ms=500, **popen):
        return self.stepped_exactly(*self.command(words), interval_ms=interval_ms, **popen)

    def stepped_exactly(self, *command, interval_ms=500, **popen):
        command = *command, "-i", interval_ms
        env = {**self.env, **self.stepped_env}
        self.started.append(SteppedRun(self.folder, command, env, interval_ms, **popen))
        return self.started[-1]


@pytest.fixture
def gpuwhy(tmp_path, env, started):
    return Gpuwhy(tmp_path, env, started)


@pytest.fixture
def open_folder():
    """One that another user can reach, which tmp_path is not."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        os.chmod(folder, 0o777)
        yield Path(folder)


@pytest.fixture
def launch(gpuwhy):
    return lambda *command, options=(), **popen: Launch(gpuwhy, options, command, **popen)


@pytest.fixture
def serve(gpuwhy):
    return lambda *words: Serve(gpuwhy.stepped_exactly(GPUWHY, "serve", "--listen-port", 0, *words))


@pytest.fixture
def screen(env):
    screens = []

    def show(*words, size=(120, 40)):
        screens.append(Screen(env, words, *size))
        return screens[-1]
    yield show
    for one in screens:
        one.close()


@pytest.fixture
def kit_module(monkeypatch):
    """Imports one of tools/gpu_kit."""
    monkeypatch.syspath_prepend(ROOT / "tools/gpu_kit")
    return importlib.import_module


@pytest.fixture(scope="session")
def wine(tmp_path_factory):
    with contextlib.closing(Wine(tmp_path_factory.mktemp("wine"))) as windows:
        windows.open()
        yield windows


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    for flag in ["--headless=new", "--disable-dev-shm-usage", "--window-size=1200,1600", "--no-first-run",
                 "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
                 "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as chrome:
        yield chrome
