"""A recorder of any kind, with a card and a program to watch."""

import os
import random
import re
import subprocess
from pathlib import Path

from support.machine import put
from support.programs import BUILD, GPUWHY, IS_SANITIZED, Recording, SteppedRun, wait_for
from support.runs import Server

from .remains import assert_is_read, recordings_in, snapshot, whole_lines

FIRST_SEED = int(os.environ.get("SOAK_SEED", 1))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("SOAK_ROUNDS", 1)))
MODES = ["record", "run", "serve"]
TOILER = BUILD / "tests/toiler"

# The account keeps a few periods of ticks, so memory grows at first.
WARM_TICKS = 300
SPARE_DESCRIPTORS = 8  # a thread's files are kept open only while it is active


def members_of(session):
    """Those that still run."""
    members = []
    for path in Path("/proc").glob("[0-9]*"):
        try:
            state, _, _, its_session = (path / "stat").read_bytes().rpartition(b") ")[2].split()[:4]
        except (OSError, ValueError):
            continue
        members += [path.name] * (int(its_session) == session and state != b"Z")
    return members


class Rig:
    def __init__(self, gpuwhy, nvml, mode, seed):
        self.gpuwhy, self.mode, self.random = gpuwhy, mode, random.Random(f"{mode} {seed}")
        self.card = nvml.card()
        self.folder = gpuwhy.folder / "kept"
        self.max_size = 1 << 20
        self.ticks = self.orders = 0
        if mode != "run":
            self.toiler = gpuwhy.exactly(TOILER, stdin=subprocess.PIPE)
            put(self.card / "compute", nvml.processes({self.toiler.process.pid: 100}))

    def command(self):
        if self.mode == "record":
            return ["record", "-f", self.toiler.process.pid, "-o", self.folder / "x"]
        if self.mode == "serve":
            return ["serve", "--listen-port", 0, "-o", self.folder, "--max-size", self.max_size]
        # The thread that gathers scopes sleeps too, and the stepped clock follows only one.
        return ["run", "--listen-port", 0, "-o", self.folder / "x.csv", "--",
                "env", "-u", "LD_PRELOAD", TOILER, *["scopes"] * (not self.is_stepped)]

    def start(self, is_stepped=False):
        """A stray file would land in the folder, and a stray process stay in the session."""
        self.is_stepped = is_stepped
        self.folder.mkdir(exist_ok=True)
        self.gpuwhy.env["TMPDIR"] = str(self.folder)
        name, *words = self.command()
        popen = dict(stdin=subprocess.PIPE, cwd=self.folder, start_new_session=True)
        if is_stepped:
            self.run = SteppedRun(self.gpuwhy.folder, [GPUWHY, name, "-i", 500, *words],
                                  {**self.gpuwhy.env, **self.gpuwhy.stepped_env}, 500, **popen)
            self.gpuwhy.started.append(self.run)
        else:
            self.run = self.gpuwhy.exactly(GPUWHY, name, "-i", 100, *words, **popen)
        self.process, self.server = self.run.process, Server(self.run)
        if self.mode == "run":
            self.toiler, self.orders = self.run, 0
        return self

    def newest(self):
        """Of a rolling recording, the part that is being written."""
        def changed_ns(path):
            try:
                return path.stat().st_mtime_ns
            except FileNotFoundError:
                return 0
        path = max(self.folder.glob("*-sys.csv"), key=changed_ns, default="")
        return Recording(str(path).removesuffix("-sys.csv") or self.folder / "x")

    def last_row(self):
        try:
            header, *rows = whole_lines(self.newest().path("gpu")) or [""]
        except FileNotFoundError:
            return {}
        return dict(zip(header.split(","), rows[-1].split(","))) if rows else {}

    def tick(self, **disturbance):
        """Each has a temperature of its own, so that a row that is lost is missed."""
        self.ticks += 1
        put(self.card / "temperature", 20 + self.ticks % 70)
        if self.is_stepped:
            self.run.tick(**disturbance)
        else:
            before = self.last_row()
            wait_for(lambda: self.last_row() not in (before, {}) or self.process.poll() is not None)
        return True

    def order(self, *words):
        self.toiler.process.stdin.write(" ".join(map(str, words)).encode() + b"\n")
        self.toiler.process.stdin.flush()
        self.orders += 1
        wait_for(lambda: self.toiler.out.count("done") == self.orders)

    def usage(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        memory = Path(f"/proc/{self.process.pid}/smaps_rollup").read_text()
        return {"descriptors": len(os.listdir(f"/proc/{self.process.pid}/fd")),
                "threads": int(re.search(r"Threads:\s*(\d+)", status)[1]),
                "kib": 0 if IS_SANITIZED else int(re.search(r"Anonymous:\s*(\d+)", memory)[1])}

    def assert_no_growth(self, abuse, spare_kib=192):
        """The first bout fills what is bounded, and the second must then take nothing more."""
        abuse()
        before, kept = self.usage(), snapshot(self.folder)
        # Two things happen once, at any moment: the thread that looks for rivals starts, and a stack needs a
        # library's debugging information. A leak grows in every bout.
        for bouts_left in 2, 1, 0:
            abuse()
            after = self.usage()
            has_grown = after["threads"] > before["threads"] or after["kib"] > before["kib"] + spare_kib
            if not has_grown or not bouts_left:
                break
            before = after
        assert after["threads"] <= before["threads"]
        assert after["descriptors"] <= before["descriptors"] + SPARE_DESCRIPTORS
        assert after["kib"] <= before["kib"] + spare_kib
        self.assert_kept(kept)

    def assert_kept(self, before):
        """Only a rolling recording that is near its size may have deleted a file."""
        now = snapshot(self.folder)
        assert [name for name in before if name in now and not now[name].startswith(before[name])] == []
        is_full = self.mode == "serve" and sum(map(len, now.values())) > self.max_size / 2
        assert is_full or [name for name in before if before[name] and name not in now] == []

    def end_command(self):
        self.process.stdin.close()
        self.process.stdin = None

    def assert_all_ended(self):
        wait_for(lambda: not members_of(self.process.pid))

    def stop(self):
        self.end_command()
        if self.mode != "run":
            self.run.stop()
        elif self.is_stepped:
            wait_for(lambda: not self.run.sleep())
        self.run.finish()
        self.assert_all_ended()

    def assert_is_read(self, damaged_lines=0):
        recordings = recordings_in(self.folder)
        assert recordings and not os.path.exists(self.gpuwhy.env["HOME"])
        for recording in recordings:
            assert_is_read(self.gpuwhy.env, recording, damaged_lines)
