"""Runs the built program, on the real clock or a tick at a time, and reads what it wrote."""

import json
import os
import re
import signal
import socket
import struct
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("GPUWHY_BUILD", ROOT / "build"))
GPUWHY = BUILD / "gpuwhy"
VENDOR = Path(os.environ.get("GPUWHY_VENDOR", BUILD / "vendor"))
CAPTURES = ROOT.parent / "shared/captures"
SANITIZERS = re.search(r"GPUWHY_SANITIZE:STRING=(.*)", (BUILD / "CMakeCache.txt").read_text())[1]
IS_SANITIZED = bool(SANITIZERS)
IS_THREAD_SANITIZED = "thread" in SANITIZERS
PATIENCE_S = int(os.environ.get("PATIENCE_S", 60))

# The stepped clock starts here: 2027-01-15T08:00:00 UTC.
START_NS = 1_800_000_000 * 10**9


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)
    return result


def preload(*names):
    return " ".join(str(BUILD / f"tests/lib{name}.so") for name in names)


class Recording:
    def __init__(self, prefix):
        self.prefix = prefix

    def path(self, table):
        endings = {"gpu": ".csv", "events": "-events.ndjson", "signals": "-signals.ndjson",
                   "stacks": "-stacks.ndjson"}
        return Path(str(self.prefix) + endings.get(table, f"-{table}.csv"))

    def rows(self, table, **wanted):
        """Splits as awk does, and insists on UTF-8 and on whole rows of the header's width."""
        header, *lines, rest = self.path(table).read_bytes().decode().split("\n")
        assert rest == ""
        columns = header.split(",")
        assert all(line.count(",") == len(columns) - 1 for line in lines)
        rows = [dict(zip(columns, line.split(","))) for line in lines]
        return [row for row in rows if all(row[k] == str(v) for k, v in wanted.items())]

    def column(self, table, name, **wanted):
        return [row[name] for row in self.rows(table, **wanted)]

    def sensors(self, gpu_index=0):
        """The latest value of each, by "sensor" or "sensor label"; with its limit if it has one."""
        return {f"{row['sensor']} {row['label']}".strip():
                (float(row["value"]), float(row["limit"])) if row["limit"]
                else row["value"] and float(row["value"])
                for row in self.rows("sensors", gpu_index=gpu_index)}

    def total(self, table, name, **wanted):
        return sum(map(float, self.column(table, name, **wanted)))

    def line_count(self, table):
        return self.path(table).read_bytes().count(b"\n") if self.path(table).exists() else 0

    def events(self, *types):
        events = [json.loads(line) for line in self.path("events").read_bytes().splitlines()]
        return [event for event in events if not types or event["type"] in types]

    def signal_lines(self):
        return [json.loads(line) for line in self.path("signals").read_bytes().splitlines()]

    @property
    def header(self):
        return self.events("header")[-1]


class Run(Recording):
    """A recorder in the background. Its output goes to files, so that it never blocks."""

    def __init__(self, folder, command, env, **popen):
        super().__init__(folder / "x")
        self.outputs = [folder / f"{name}-{time.monotonic_ns()}.txt" for name in ("out", "err")]
        with self.outputs[0].open("wb") as out, self.outputs[1].open("wb") as err:
            self.process = subprocess.Popen(
                [str(word) for word in command], env=env,
                **{"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err, **popen})

    out = property(lambda self: self.outputs[0].read_bytes().decode())
    err = property(lambda self: self.outputs[1].read_bytes().decode())

    def finish(self, code=0):
        assert self.process.wait(PATIENCE_S) == code, self.err
        # After a crash, `run` still gives its command's status.
        assert b"crashed with signal" not in self.outputs[1].read_bytes(), self.err
        return self

    def stop(self, number=signal.SIGINT):
        self.process.send_signal(number)
        return self.finish()


class SteppedRun(Run):
    """Stands still after its first tick, and after each that is asked for."""

    def __init__(self, folder, command, env, interval_ms, **popen):
        self.line, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self.line.settimeout(PATIENCE_S)
        env = {**env, "STEPPED_CLOCK_FD": str(theirs.fileno())}
        super().__init__(folder, command, env,
                         **{**popen, "pass_fds": [theirs.fileno(), *popen.get("pass_fds", [])]})
        theirs.close()
        self.interval_ns = interval_ms * 10**6
        assert self.listen(), self.err
        self.first_ns = self.now_ns

    def listen(self):
        question = self.line.recv(16)
        if question:
            self.now_ns, self.wait_ns = struct.unpack("qq", question)
        return bool(question)

    def sleep(self, late_ns=0, suspend_ns=0, step_ns=0):
        """Lets one sleep pass. A tick with targets has two: states are sampled between them."""
        self.line.send(struct.pack("qqq", self.wait_ns + late_ns, suspend_ns, step_ns))
        return self.listen()

    @property
    def slot(self):
        return (self.now_ns - self.first_ns) // self.interval_ns

    def tick(self, count=1, **disturbance):
        goal = self.slot + count
        while self.slot < goal:
            assert self.sleep(**disturbance), self.err
            disturbance = {}
        return self

    def stop(self, number=signal.SIGINT):
        self.process.send_signal(number)
        self.wait_ns = 0
        assert not self.sleep()
        return self.finish()


class Puppet:
    """Drives tests/workloads/puppet.c."""

    def __init__(self):
        self.process = subprocess.Popen([BUILD / "tests/puppet"], stdin=subprocess.PIPE,
                                        stdout=subprocess.PIPE, text=True, bufsize=1)
        self.pid = self.process.pid
        self.tell("sleepers", 0)

    def tell(self, *words):
        print(*words, file=self.process.stdin)
        return int(self.process.stdout.readline())

    def thread(self, name):
        return self.tell("thread", (name if isinstance(name, bytes) else name.encode()).hex())

    def task_file(self, tid, name):
        return Path(f"/proc/{self.pid}/task/{tid}/{name}").read_text(errors="replace")

    def await_state(self, tid, state):
        wait_for(lambda: self.task_file(tid, "stat").rpartition(") ")[2][0] == state)

    def order(self, tid, *words):
        """Returns when the thread has obeyed, and is asleep again."""
        self.tell(tid, *words)
        self.await_state(tid, "S")
        wait_for(lambda: self.task_file(tid, "wchan") != "0")
