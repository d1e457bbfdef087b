"""Holds recordings against nvidia-smi, while the GPUs are idle and while one has a known load."""

import contextlib
import csv
import os
import platform
import shutil
import statistics
import sys
import time
from pathlib import Path
from typing import Dict, List

from checking import NOTE, PROGRAMS, Check, NotPossible, query, require
from thread_notes import note_threads

LOAD_SHARE = 0.6
# The driver averages over up to a second, and power takes as long again to settle.
# serve lets go of a card that has been unused for 5 s.
UNUSED_S = 7
SETTLING_S = 2

Row = Dict[str, str]

# Our column: nvidia-smi's field, and how far the two may differ. Text must be equal.
FIELDS = {
    "gpu_name": ("name", 0),
    "gpu_util_pct": ("utilization.gpu", 15),
    "mem_util_pct": ("utilization.memory", 15),
    "vram_total_mib": ("memory.total", 1),
    "vram_used_mib": ("memory.used", 16),
    "vram_free_mib": ("memory.free", 16),
    "temp_c": ("temperature.gpu", 3),
    "power_w": ("power.draw", 25),
    "sm_clock_mhz": ("clocks.sm", 200),
    "mem_clock_mhz": ("clocks.mem", 200),
}

# The same for X-sensors.csv, by sensor and label.
SENSORS = {
    ("power_limit", ""): ("enforced.power.limit", 0.01),
    ("max_sm_clock", ""): ("clocks.max.sm", 0.5),
    ("max_mem_clock", ""): ("clocks.max.memory", 0.5),
    ("temperature", "mem"): ("temperature.memory", 3),
    ("fan_duty", "fan0"): ("fan.speed", 5),
    ("pcie_width", ""): ("pcie.link.width.current", 0.5),
    ("ecc_corrected", ""): ("ecc.errors.corrected.volatile.total", 0.5),
    ("ecc_uncorrected_ever", ""): ("ecc.errors.uncorrected.aggregate.total", 0.5),
}


def read_rows(path: Path) -> List[Row]:
    return list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []


def agrees(ours: str, theirs: str, margin: float) -> bool:
    if theirs.startswith("[") or theirs == "N/A":
        return ours == ""
    if margin == 0 or ours == "":
        return ours == theirs
    return abs(float(ours) - float(theirs)) <= margin


def describe_machine(check: Check) -> None:
    check.say(NOTE, f"Linux {platform.release()}, {' '.join(platform.libc_ver())}, "
                    f"Python {platform.python_version()}, nvcc: {shutil.which('nvcc') or 'none'}")
    check.call("doctor", check.gpuwhy, "doctor", "--capture", "capture")
    check.call("top", check.gpuwhy, "top", "--once")
    for row in query("--query-gpu=index,name,driver_version"):
        check.say(NOTE, "GPU{}: {}, driver {}".format(*row))
    check.call("nvidia-smi", "nvidia-smi", "-q")


def compare_readings(check: Check) -> None:
    """The two read moments apart, so the load has to be steady."""
    check.call("record", check.gpuwhy, "record", "-b", "nvidia", "-d", "2", "-o", "x.csv")
    latest = {row["gpu_index"]: row for row in read_rows(check.folder / "x.csv")}
    for index, *values in query("--query-gpu=index," + ",".join(f for f, _ in FIELDS.values())):
        for (column, (_, margin)), theirs in zip(FIELDS.items(), values):
            ours = latest.get(index, {}).get(column, "")
            check.judge(agrees(ours, theirs, margin),
                        f"GPU{index} {column}: {ours!r}; nvidia-smi says {theirs!r}")
    sensed = {(row["gpu_index"], row["sensor"], row["label"]): row["value"]
              for row in read_rows(check.folder / "x-sensors.csv")}
    for index, *values in query("--query-gpu=index," + ",".join(f for f, _ in SENSORS.values())):
        for ((sensor, label), (_, leeway)), theirs in zip(SENSORS.items(), values):
            ours = sensed.get((index, sensor, label), "")
            check.judge(agrees(ours, theirs, leeway),
                        f"GPU{index} {sensor} {label}: {ours!r}; nvidia-smi says {theirs!r}")
    held = {row["pid"]: row["used_vram_mib"] for row in read_rows(check.folder / "x-procs.csv")}
    for pid, theirs in query("--query-compute-apps=pid,used_memory"):
        check.judge(pid in held and agrees(held[pid], theirs, 16),
                    f"process {pid} holds {held.get(pid)!r} MiB; nvidia-smi says {theirs!r}")


def check_idle(check: Check) -> None:
    require("nvidia-smi")
    compare_readings(check)


def check_loaded(check: Check) -> None:
    require("nvidia-smi")
    load = check.start("load", sys.executable, PROGRAMS / "steady_load.py", "60", str(LOAD_SHARE))
    if not check.await_ready("load", load):
        check.finish("load", load)
    (check.folder / "load-threads.tsv").write_text(note_threads(load.pid, 10, 0.01), encoding="utf-8")
    time.sleep(SETTLING_S)
    compare_readings(check)
    rows = read_rows(check.folder / "x.csv")
    # CUDA's first device need not be NVML's.
    found = max(statistics.mean(float(row["gpu_util_pct"] or 0) for row in rows if row["gpu_index"] == index)
                for index in {row["gpu_index"] for row in rows})
    check.judge(abs(found - 100 * LOAD_SHARE) <= 10, f"the load is {found:.0f}%; {LOAD_SHARE:.0%} is planted")
    check.call("doctor", check.gpuwhy, "doctor")
    check.call("top", check.gpuwhy, "top", "--once")


def share_held(pid: int, seconds: float) -> float:
    """Of that time, in which the process has one of the driver's devices open."""
    looks = []
    for _ in range(int(seconds * 100)):
        with contextlib.suppress(FileNotFoundError):
            looks.append(any(os.readlink(link).startswith("/dev/nvidia")
                             for link in Path(f"/proc/{pid}/fd").iterdir()))
        time.sleep(0.01)
    return statistics.mean(looks)


def check_serving(check: Check) -> None:
    require("nvidia-smi")
    serve = check.start("serve", check.gpuwhy, "serve", "--listen-port", "0", "-o", "x.csv")
    if not share_held(serve.pid, UNUSED_S):
        raise NotPossible("serve has none of /dev/nvidia* open here, even at its start")
    share = share_held(serve.pid, 11)
    check.judge(share < 0.1, f"serve holds an unused card {share:.1%} of the time")
    before = len(read_rows(check.folder / "x.csv"))
    try:
        check.call("load", sys.executable, PROGRAMS / "steady_load.py", "4", str(LOAD_SHARE))
    finally:
        serve.terminate()
        check.finish("serve", serve)
    rows = read_rows(check.folder / "x.csv")
    loads = [row["gpu_util_pct"] for row in rows[before:] if float(row["gpu_util_pct"] or 0) > 40]
    check.judge(len(loads) >= 4, f"it then sees a load of 4 s: {loads}")
    check.judge({row["gpu_status"] for row in rows} == {"ok"}, "the card is read throughout")
