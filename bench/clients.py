"""What it costs to keep track of DRM clients among very many descriptors."""

import os
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from typing import List

from harness import BUILD, GPUWHY, cpu_ms, make_card, report, running

PROCESSES, DESCRIPTORS, CLIENTS = 1000, 100, 20
FDINFO = "drm-driver:\tamdgpu\ndrm-client-id:\t{}\ndrm-pdev:\t0000:03:00.0\ndrm-engine-gfx:\t5 ns\n"


def add_client(procfs: Path, pid: int) -> None:
    (procfs / f"{pid}/fdinfo").mkdir()
    (procfs / f"{pid}/fdinfo/999").write_text(FDINFO.format(pid))
    (procfs / f"{pid}/fd/999").symlink_to("/dev/dri/renderD128")


def measure(what: str, folder: Path, procfs: str, samples: int) -> None:
    full_ms = min(float(subprocess.check_output([BUILD / "bench/full_sweep", procfs])) for _ in range(3))
    command = [GPUWHY, "record", "proc", "-q", "--sysfs", f"{folder}/sys", "--procfs", procfs, "-o",
               f"{folder}/x"]
    with running(command) as recorder:
        time.sleep(2.5)
        before = cpu_ms(recorder.pid)
        time.sleep(samples)
        tick_ms = (cpu_ms(recorder.pid) - before) / (2 * samples)
        report(what, f"{tick_ms:.1f} / {full_ms:.0f} ms = 1/{full_ms / tick_ms:.0f}", "1/20",
               20 * tick_ms <= full_ms)
        if procfs != "/proc":
            start = time.monotonic()
            add_client(Path(procfs), 1000 + PROCESSES - 1)
            while f",{1000 + PROCESSES - 1}," not in (folder / "x-procs.csv").read_text():
                time.sleep(0.02)
            report("a new client shows after", f"{time.monotonic() - start:.1f} s", "2 s",
                   time.monotonic() - start <= 2)


def clients(folder: Path, samples: int) -> None:
    print(f"{PROCESSES:,} processes and {PROCESSES * DESCRIPTORS:,} descriptors: a tick / a full sweep")
    make_card(folder)
    for pid in range(1000, 1000 + PROCESSES):
        (folder / f"proc/{pid}/fd").mkdir(parents=True)
        for fd in range(DESCRIPTORS):
            os.symlink("/dev/null", f"{folder}/proc/{pid}/fd/{fd}")
        if pid < 1000 + CLIENTS:
            add_client(folder / "proc", pid)
    measure(f"a plain folder, with {CLIENTS} clients", folder, f"{folder}/proc", samples)

    with ExitStack() as cleanup:
        held: List[int] = [cleanup.enter_context(open(os.devnull)).fileno() for _ in range(DESCRIPTORS - 3)]
        for _ in range(PROCESSES):
            sleeper = subprocess.Popen(["sleep", "600"], pass_fds=held)
            cleanup.callback(sleeper.wait)
            cleanup.callback(sleeper.kill)
        measure("the kernel's /proc, with none", folder, "/proc", samples)


BENCHMARKS = [clients]
