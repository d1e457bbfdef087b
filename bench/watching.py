"""`gpuwhy top` against nvtop, side by side on terminals of one size and on one fake NVML."""

import fcntl
import math
import os
import shutil
import struct
import subprocess
import sys
import termios
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Dict, List, Tuple

from harness import BUILD, GPUWHY, cpu_ms, report
from serving import Machine, put, stirring

ROWS, COLUMNS = 50, 160
SCOPES = """
import time, gpuwhy
for step in range(3000):
    for layer in range(100):
        with gpuwhy.scope(f"layer{layer}"):
            pass
    time.sleep(0.005)
"""


def start_on_terminal(cleanup: ExitStack, command: List[str], variables: Dict[str, str]) -> Tuple[int, int]:
    """Gives its id, and the descriptor at which to type."""
    def drain() -> None:
        with suppress(OSError):
            while os.read(ours, 1 << 16):
                continue

    ours, theirs = os.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
    process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs,
                               env={"TERM": "xterm-256color", "LANG": "C.UTF-8", **variables})
    os.close(theirs)
    threading.Thread(target=drain, daemon=True).start()
    cleanup.callback(process.wait)
    cleanup.callback(process.kill)
    return process.pid, ours


def compare(folder: Path, nvtop: str, gpus: int, interval_ms: int, seconds: int) -> None:
    machine = Machine(folder)
    machine.add_nvidia_cards(gpus)
    variables = {**machine.variables, "HOME": str(folder)}
    with ExitStack() as cleanup:
        for gpu in range(gpus):
            job = subprocess.Popen([BUILD / "tests/puppet"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
            cleanup.callback(job.communicate)
            put(folder / f"nvml/{gpu}", {"compute": f"{job.pid} {1 << 30} {2**32 - 1}"})
        cleanup.enter_context(stirring(machine))
        pids = [start_on_terminal(cleanup, command, variables)[0] for command in (
            [GPUWHY, "top", "--sysfs", f"{folder}/sys", "-i", str(interval_ms)],
            [nvtop, "--delay", str(interval_ms // 100)])]
        time.sleep(3)
        before = [cpu_ms(pid) for pid in pids]
        time.sleep(seconds)
        ours, theirs = ((cpu_ms(pid) - start) / seconds for pid, start in zip(pids, before))
    report(f"{gpus} × GPU, every {interval_ms} ms", f"{ours:.1f} and {theirs:.1f} ms: {ours / theirs:.2f}",
           "under 1", ours < theirs)


def top(folder: Path, samples: int) -> None:
    print("CPU in a second, of gpuwhy top and of nvtop")
    nvtop = shutil.which("nvtop")
    if not nvtop:
        print("  left out: there is no nvtop on PATH")
        return
    for gpus in 1, 8:
        for interval_ms in 1000, 500, 100:
            compare(folder / f"{gpus}-{interval_ms}", nvtop, gpus, interval_ms, samples)


def settled_cpu_ms(pid: int) -> float:
    before = -math.inf
    while (now := cpu_ms(pid)) > before + 2:
        before = now
        time.sleep(0.5)
    return now


def seeking(folder: Path, samples: int) -> None:
    print("CPU for a seek in a replay")
    subprocess.run([GPUWHY, "run", "-q", "--listen-port", "off", "-o", f"{folder}/x.csv", "--",
                    sys.executable,
                    "-c", SCOPES], env={**os.environ, "PYTHONPATH": f"{BUILD}/python"}, check=True)
    with ExitStack() as cleanup:
        pid, keyboard = start_on_terminal(cleanup, [GPUWHY, "top", f"{folder}/x.csv"], {})
        os.write(keyboard, b" ")
        for name, key in ("to the end", b"\x1bOF"), ("back by 5 s", b"\x1bOD"), ("on by 5 s", b"\x1bOC"):
            before = settled_cpu_ms(pid)
            os.write(keyboard, key)
            cost_ms = settled_cpu_ms(pid) - before
            report(f"{name}, among 300,000 scopes", f"{cost_ms:.0f} ms", "under 100", cost_ms < 100)


BENCHMARKS = [top, seeking]
