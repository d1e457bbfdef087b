"""What `gpuwhy record` costs, beside sysstat and beside the bare reads."""

import csv
import os
import socket
import statistics
import struct
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Iterator, List, Optional

from harness import BUILD, GPUWHY, make_card, report, running, steady_cost


@contextmanager
def target(orders: List[str], active: int = 0) -> Iterator[int]:
    with subprocess.Popen([BUILD / "tests/puppet"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True, bufsize=1) as puppet:
        def tell(order: str) -> str:
            assert puppet.stdin and puppet.stdout
            print(order, file=puppet.stdin)
            return puppet.stdout.readline().strip()

        for order in orders:
            tell(order)
        for _ in range(active):
            tell(tell("thread " + b"active".hex()) + " duty 10")
        yield puppet.pid


def against_pidstat(what: str, pid: int, goal: Optional[int], folder: Path, samples: int,
                    least_pct: str = "1", has_gpu: bool = False) -> None:
    tables = ["-D", "off", "-p", "off", "--sysfs", str(make_card(folder))] if has_gpu else ["sys"]
    record = [GPUWHY, "record", *tables, "-q", "-i", "1000", "-f", f"pid:{pid}", "-o", f"{folder}/t"]
    with running(record, MONITOR_THREADS_MIN_PCT=least_pct) as ours:
        time.sleep(0.4)  # so that neither runs during the other's sample
        with running(["pidstat", "-t", "-p", str(pid), "1"]) as theirs:
            costs = steady_cost({"ours": ours.pid, "theirs": theirs.pid}, samples)
    (start, ms), (_, their_ms) = costs["ours"], costs["theirs"]
    report(what, f"{ms:.2f} / {their_ms:.0f} ms = 1/{their_ms / ms:.0f}; start {start:.0f}",
           f"1/{goal}" if goal else "", ms * goal <= their_ms if goal else None)


def whole_cpu_ms(command: List[str]) -> float:
    usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).pid,
                     0)[2]
    return 1000 * float(usage.ru_utime + usage.ru_stime)


def from_outside(pid: int, folder: Path) -> None:
    """With every default, and with what a recorder does only now and then."""
    def extra_ms(command: List[str]) -> float:
        return statistics.median(whole_cpu_ms([*command, "15"]) - whole_cpu_ms([*command, "3"])
                                 for _ in range(5))
    ours = extra_ms([GPUWHY, "record", "-i", "1000", "-f", f"pid:{pid}", "-o", f"{folder}/whole", "-d"])
    theirs = extra_ms(["pidstat", "-t", "-p", str(pid), "1"])
    report("all idle: a run of 15 s less one of 3 s", f"{ours:.1f} / {theirs:.0f} ms = 1/{theirs / ours:.0f}",
           "1/50", 50 * ours <= theirs)


def threads(folder: Path, samples: int) -> None:
    print("CPU per sample with 2,000 threads: gpuwhy / pidstat -t")
    with target(["sleepers 1999"]) as pid:
        against_pidstat("all idle", pid, 50, folder, samples)
        from_outside(pid, folder)
        against_pidstat("all idle, and a row for each", pid, 10, folder, samples, "0")
    with target(["sleepers 1991"], active=8) as pid:
        against_pidstat("8 active", pid, 50, folder, samples)
        against_pidstat("8 active, beside a GPU", pid, None, folder, samples, has_gpu=True)
    with target(["wakers 1999 700"]) as pid:
        against_pidstat("all wake, so all must be read", pid, 10, folder, samples)
        against_pidstat("all wake, and a row for each", pid, None, folder, samples, "0")


def system_and_disk(folder: Path, samples: int) -> None:
    print("CPU per sample, system and disk alone")
    (folder / "no-gpu").mkdir()
    commands = {
        "ours": [GPUWHY, "record", "-q", "-i", "1000", "-o", f"{folder}/s"],
        "sar": ["sar", "-u", "-r", "-S", "-q", "PSI", "-d", "-P", "ALL", "1"],
        "bare": [str(BUILD / "bench/bare_reads"), str(samples + 10), f"{folder}/bare"],
    }
    commands["ours"] += ["--sysfs", f"{folder}/no-gpu"]
    pids = {}
    with ExitStack() as stack:
        for name, command in commands.items():
            pids[name] = stack.enter_context(running(command)).pid
            time.sleep(0.1)
        ours, sar, bare = (ms for _, ms in steady_cost(pids, samples).values())
    report("gpuwhy / sar", f"{ours:.3f} / {sar:.3f} ms = {ours / sar:.2f}", "under 1", ours < sar)
    report("gpuwhy / bare pread loop", f"{ours:.3f} / {bare:.3f} ms = {ours / bare:.2f}",
           "at most 3", ours <= 3 * bare)


def resident_kib(pid: int) -> int:
    return int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Rss:")[1].split()[0])


def memory(folder: Path, samples: int) -> None:
    print("Resident memory with a 2,000-thread target, on a clock that does not wait")
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    variables = {**os.environ, "LD_PRELOAD": str(BUILD / "tests/libstepped_clock.so"),
                 "STEPPED_CLOCK_FD": str(theirs.fileno())}
    sizes = {}
    with target(["sleepers 1991"], active=8) as pid:
        command = [GPUWHY, "record", "-i", "100", "-d", "10001", "-f", f"pid:{pid}",
                   "--sysfs", str(folder), "-o", f"{folder}/m"]
        with subprocess.Popen(command, env=variables, pass_fds=[theirs.fileno()],
                              stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as recorder:
            theirs.close()
            first_ns = None
            while question := ours.recv(16):
                now_ns, wait_ns = struct.unpack("qq", question)
                first_ns = first_ns or now_ns
                tick = (now_ns - first_ns) // 100_000_000
                if tick in (1000, 100_000):
                    sizes[tick] = resident_kib(recorder.pid)
                ours.send(struct.pack("qqq", wait_ns, 0, 0))
    early, late = sizes[1000], sizes[100_000]
    report("after 100,000 ticks", f"{late / 1024:.2f} MiB", "at most 8", late <= 8192)
    report("growth since tick 1,000", f"{late - early} KiB", "under 128", late - early < 128)


def drift(folder: Path, samples: int) -> None:
    print("Lateness of ticks at 100 ms, on the real clock")
    subprocess.run([GPUWHY, "record", "sys", "-q", "-i", "100", "-d", str(samples),
                    "-o", f"{folder}/d"], check=True)
    times = [int(row["time_ns"]) for row in csv.DictReader((folder / "d-sys.csv").open())]
    late_ms = [(time_ns - times[0]) / 1e6 - 100 * i for i, time_ns in enumerate(times)]
    tenth = len(times) // 10
    change = sorted(late_ms[-tenth:])[tenth // 2] - sorted(late_ms[:tenth])[tenth // 2]
    report(f"last tenth less first tenth of {len(times)}", f"{change:+.2f} ms", "under 1",
           abs(change) < 1)


BENCHMARKS = [threads, system_and_disk, memory, drift]
