"""Runs one program of the accuracy suite beside a played GPU, and records it at two intervals."""

import json
import os
import pwd
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Callable, Dict, List, Optional

import planted
from accuracy_cases import Case
from harness import BUILD, make_card

INTERVALS_MS = [500, 100]

# Seconds of work and of stall, in turn.
COURSES: Dict[str, List[float]] = {
    "healthy": [7], "steady": [0, 7], "episodes": [2.2, 2.2, 2.2, 1.6, 2], "brief": [2, 0.6, 2.3, 0.6, 2]}


def prepare(folder: Path) -> None:
    """Everything is copied here, where an ordinary user can reach it."""
    folder.chmod(0o777)
    for path in BUILD / "gpuwhy", BUILD / "bench/planted", *Path(__file__).parent.glob("planted*.py"):
        shutil.copy(path, folder)
    with (folder / "data").open("wb") as data:
        data.write(os.urandom(1 << 20) * 128)
        data.flush()
        os.fsync(data.fileno())
    make_card(folder)
    if not (folder / "sys/fs").exists():
        (folder / "sys/fs").symlink_to("/sys/fs")


class Cgroup:
    """A new one, of either version. It takes root."""

    def __init__(self, controller: str) -> None:
        root = Path("/sys/fs/cgroup")
        self.is_v1 = (root / controller / "tasks").exists()
        self.folder = (root / controller if self.is_v1 else root) / f"gpuwhy-bench-{os.getpid()}"
        self.folder.mkdir()

    def put(self, v1_name: str, v2_name: str, value: object) -> None:
        (self.folder / (v1_name if self.is_v1 else v2_name)).write_text(str(value))


class Performance:
    def __init__(self, folder: Path, case: Case, cleanup: ExitStack) -> None:
        self.folder, self.case, self.cleanup = folder, case, cleanup
        (folder / "done").unlink(missing_ok=True)
        (folder / "stage").write_bytes(bytes(planted.STAGE_SIZE))
        (folder / "stage").chmod(0o666)
        self.stage = planted.Stage(str(folder / "stage"))
        self.env = {"PATH": os.environ["PATH"], "PYTHONDONTWRITEBYTECODE": "1"}
        self.rivals: List[int] = []
        self.disturb: Callable[[bool], object] = lambda is_stalling: None

    def start(self, *command: object, core: Optional[int] = None, **popen: Any) -> "subprocess.Popen[bytes]":
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            popen.update(user=nobody.pw_uid, group=nobody.pw_gid, extra_groups=[])
        process = subprocess.Popen([str(word) for word in command], cwd=self.folder, env=self.env, **popen)
        if core is not None:
            os.sched_setaffinity(process.pid, {core})
        self.cleanup.callback(process.wait)
        self.cleanup.callback(process.kill)
        return process

    def cgroup(self, controller: str) -> Cgroup:
        cgroup = Cgroup(controller)
        self.cleanup.callback(cgroup.folder.rmdir)
        return cgroup

    def culprits(self) -> List[int]:
        count = min(self.stage.get(planted.CULPRIT_COUNT), 256)
        return [self.stage.get(planted.CULPRITS + 8 * i) for i in range(count)]

    def start_program(self, python: str) -> "subprocess.Popen[bytes]":
        settings = self.case.settings
        outside = settings.get("outside")
        server = self.start("./planted", "role=server", stdout=subprocess.PIPE)
        self.env["PLANTED_PORT"] = server.stdout.readline().decode() if server.stdout else ""
        if "traffic" in settings.get("decoys", ""):
            self.start("./planted", "role=traffic")
        self.start("./planted", "role=gpu", "file=sys/class/drm/card0/device/gpu_busy_percent",
                   *self.case.words.split())
        cgroup = self.cgroup("cpu" if outside == "quota" else "memory") if outside in ("quota",
                                                                                       "memory") else None
        core = max(os.sched_getaffinity(0)) if outside == "hogs" else None
        if "python" in settings:
            return self.start(python, "planted.py", settings["python"], settings["slow"], settings["wait"])
        program = self.start("./planted", *self.case.words.split(), core=core)

        if cgroup:
            cgroup.put("cgroup.procs", "cgroup.procs", program.pid)
        if cgroup and outside == "memory":
            with (self.folder / "data").open() as data:
                os.posix_fadvise(data.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            cgroup.put("memory.limit_in_bytes", "memory.max", 32 << 20)
        elif cgroup:
            limited = cgroup
            self.disturb = lambda on: limited.put("cpu.cfs_quota_us", "cpu.max", 15000 if on else 400000)
        elif outside == "stop":
            self.disturb = lambda on: os.kill(self.culprits()[0], signal.SIGSTOP if on else signal.SIGCONT)
        elif outside == "hogs":
            self.rivals = [self.start("./planted", "role=hog", core=core).pid for _ in range(8)]
        return program

    def play(self, prefix: str, python: str) -> None:
        course = COURSES[self.case.course]
        self.stage.set(planted.IS_STALLING, course[0] == 0)
        program = self.start_program(python)
        sysfs = "." if "gpu" in self.case.settings else "sys"
        recorders = [self.start("./gpuwhy", "record", "-q", "--sysfs", sysfs, "-f", f"pid:{program.pid}",
                                "-i", interval, "-o", f"{prefix}-{interval}") for interval in INTERVALS_MS]
        while not self.stage.get(planted.BUSY):
            if program.poll() is not None:
                sys.exit(f"{self.case.name} did not start")
            time.sleep(0.02)
        stalls = []
        for number, seconds in enumerate(course):
            self.stage.set(planted.IS_STALLING, number % 2 or seconds == 0)
            self.disturb(number % 2 == 1)
            stalls += [(time.time_ns(), time.time_ns() + int(seconds * 1e9))] * (number % 2)
            time.sleep(seconds)
        (self.folder / "done").touch()
        program.wait()
        time.sleep(0.6)
        for recorder in recorders:
            recorder.terminate()
            recorder.wait()
        truth = {"culprits": self.rivals or self.culprits(), "stalls": stalls}
        (self.folder / f"{prefix}-truth.json").write_text(json.dumps(truth))


def perform(folder: Path, case: Case, python: str = sys.executable) -> None:
    with ExitStack() as cleanup:
        Performance(folder, case, cleanup).play(case.name, python)
