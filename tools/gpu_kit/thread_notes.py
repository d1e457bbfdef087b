"""Notes what each thread of a process waits in, so that the tests' fakes can wait as real runtimes do."""

import collections
import contextlib
import os
import platform
import re
import struct
import time
from pathlib import Path
from typing import Counter, Dict, List, Tuple

CALLS: Dict[int, str] = {
    "x86_64": {0: "read", 1: "write", 7: "poll", 16: "ioctl", 23: "select", 24: "sched_yield",
               35: "nanosleep", 43: "accept", 45: "recvfrom", 47: "recvmsg", 61: "wait4", 202: "futex",
               230: "clock_nanosleep", 232: "epoll_wait", 270: "pselect6", 271: "ppoll", 281: "epoll_pwait",
               288: "accept4"},
    "aarch64": {22: "epoll_pwait", 29: "ioctl", 63: "read", 64: "write", 72: "pselect6", 73: "ppoll",
                98: "futex", 101: "nanosleep", 115: "clock_nanosleep", 124: "sched_yield", 202: "accept",
                207: "recvfrom", 212: "recvmsg", 242: "accept4", 260: "wait4"},
}.get(platform.machine(), {})
ON_ONE_DESCRIPTOR = {"read", "write", "ioctl", "accept", "accept4", "recvfrom", "recvmsg"}
POLLFD = struct.Struct("ihh")
MOST_POLLED = 256


def descriptors_of(task: Path, call: str, arguments: List[int]) -> List[int]:
    if call in ("poll", "ppoll"):
        with (task / "mem").open("rb", buffering=0) as memory:
            array = os.pread(memory.fileno(), min(arguments[1], MOST_POLLED) * POLLFD.size, arguments[0])
        return [fd for fd, _, _ in POLLFD.iter_unpack(array) if fd >= 0]
    if call.startswith("epoll"):
        return [int(fd) for fd in re.findall(r"tfd: *(\d+)", (task / f"fdinfo/{arguments[0]}").read_text())]
    return arguments[:1] if call in ON_ONE_DESCRIPTOR else []


def describe_wait(task: Path) -> str:
    try:
        number, *words = (task / "syscall").read_text().split()
        if number in ("running", "-1"):
            return "running" if number == "running" else "blocked outside a system call"
        call, arguments = CALLS.get(int(number), f"call {number}"), [int(word, 16) for word in words]
        targets = collections.Counter(re.sub(r":\[\d+\]", "", os.readlink(task / f"fd/{fd}"))
                                      for fd in descriptors_of(task, call, arguments))
        detail = {"poll": f" timeout={struct.unpack('i', struct.pack('I', arguments[2] % 2**32))[0]}",
                  "futex": f" op={arguments[1]:#x}{' timed' if arguments[3] else ''}"}.get(call, "")
        polled = "".join(f", {count} x {target}" for target, count in sorted(targets.items()))
        return f"{call}{detail} in {(task / 'wchan').read_text()}{polled}"
    except OSError as error:
        return f"unreadable ({error.strerror})"


def family_of(pid: int) -> List[int]:
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            parents[int(stat.parent.name)] = int(stat.read_bytes().rpartition(b")")[2].split()[1])
    family = [pid]
    for member in family:
        family += [child for child, parent in parents.items() if parent == member]
    return family


def note_threads(pid: int, looks: int, period_s: float) -> str:
    """A table of the process and its descendants, with how often each wait was seen."""
    seen: Counter[Tuple[int, int, str, str]] = collections.Counter()
    family = family_of(pid)
    for _ in range(looks):
        for member in family:
            with contextlib.suppress(OSError):
                for task in Path(f"/proc/{member}/task").iterdir():
                    name = (task / "comm").read_text(errors="replace").strip()
                    seen[member, int(task.name), name, describe_wait(task)] += 1
        time.sleep(period_s)
    return "pid\ttid\tname\twait\tlooks\n" + "".join(
        "\t".join(map(str, [*thread, count])) + "\n" for thread, count in sorted(seen.items()))
