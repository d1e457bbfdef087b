"""A day's recording: the time and memory that it takes to explain, and the size of its report."""

import json
import os
import random
import subprocess
import time
from pathlib import Path
from typing import Callable, Dict, List, Tuple

from harness import GPUWHY, make_card, report

START_S = 1_800_000_000
GPUS, THREADS, WATCHED = 8, 50, 32
STALL_EVERY, STALL_TICKS = 600, 8


def headers(folder: Path) -> Dict[str, str]:
    """Those that the recorder writes, by the ending of the file."""
    subprocess.run([GPUWHY, "record", "-q", "-d", "0.1", "-f", f"pid:{os.getpid()}", "-o", f"{folder}/sample",
                    "--sysfs", str(make_card(folder))], check=True, stderr=subprocess.DEVNULL)
    paths = folder.glob("sample*.csv")
    return {path.name[len("sample"):]: path.read_text().split("\n")[0] for path in paths}


def rows_of(ending: str, is_stalled: bool, between: Callable[[int, int], int]) -> List[Dict[str, object]]:
    if ending == ".csv":
        card = dict(gpu_name="NVIDIA H100 80GB HBM3", gpu_status="ok", vram_kind="dedicated", throttle_bits=0)
        return [dict(card, gpu_index=i, gpu_util_pct=0 if is_stalled else between(90, 99),
                     sampled_util_pct="", vram_used_mib=between(60000, 61000),
                     sm_clock_mhz=between(1900, 1980)) for i in range(GPUS)]
    if ending == "-procs.csv":
        return [{"gpu_index": i, "pid": 1000, "type": "C", "process_name": "python3", "engines": "",
                 "used_vram_mib": between(59000, 60000)} for i in range(GPUS)]
    if ending in ("-disk.csv", "-sys.csv"):
        return [{"device": "nvme0n1", "psi_mem_pct": 0, "proc_throttled_ms": 0}]
    rows: List[Dict[str, object]] = []
    for i in range(WATCHED if ending == "-waits.csv" else THREADS):
        spins = i == int(is_stalled)
        rows.append({"pid": 1000, "tid": 1000 + i, "ppid": 1, "thread_name": f"worker-{i}",
                     "affinity": "0-63",
                     "cpu_pct": f"{99 if spins else between(2, 30)}.{between(0, 9)}", "runq_wait_ms": "0.4",
                     "state": "R" if spins else "S", "wchan": 0 if spins else "futex_wait_queue",
                     "waits": "run run run run" if spins else "futex run futex futex"
                     if i else "lock:1001 lock lock lock"})
    return rows


def template(header: str, rows: List[Dict[str, object]], between: Callable[[int, int], int]) -> str:
    """A tick's rows, with marks for its times. Columns that do not matter are noise."""
    cells = [dict(row, timestamp="@", time_ns="#") for row in rows]
    return "".join(",".join(str(row.get(column, between(1, 80))) for column in header.split(",")) + "\n"
                   for row in cells)


def write_recording(folder: Path, name: str, ticks: int) -> List[Path]:
    between = random.Random(1).randint
    paths = []
    for ending, header in headers(folder).items():
        templates = [[template(header, rows_of(ending, is_stalled, between), between) for _ in range(97)]
                     for is_stalled in (False, True)]
        paths.append(folder / f"{name}{ending}")
        with paths[-1].open("w") as file:
            file.write(header + "\n")
            for tick in range(ticks):
                stamp = time.strftime("%Y-%m-%dT%H:%M:%S",
                                      time.gmtime(START_S + tick // 2)) + f".{tick % 2 * 5}01"
                rows = templates[300 <= tick % STALL_EVERY < 300 + STALL_TICKS][between(0, 96)]
                file.write(rows.replace("@", stamp).replace("#",
                                                            str((2 * START_S + tick) * 5 * 10**8 + 1234567)))
    return paths


def cost_of(*commands: List[str]) -> Tuple[float, float]:
    """The best of three, in seconds, and the most memory in MiB."""
    times, memory = [], 0.0
    for _ in range(3):
        start = time.monotonic()
        for command in commands:
            _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL,
                                                         stderr=subprocess.DEVNULL).pid, 0)
            if status:
                raise subprocess.CalledProcessError(status, command)
            memory = max(memory, usage.ru_maxrss / 1024)
        times.append(time.monotonic() - start)
    return min(times), memory


def opening_s(page: Path) -> float:
    """Until Chromium has drawn it."""
    return cost_of(["chromium", "--headless", "--no-first-run", "--disable-background-networking",
                    "--log-level=3",
                    "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={page.parent}/browser",
                    *(["--no-sandbox"] if os.geteuid() == 0 else []), "--window-size=1280,800",
                    f"--screenshot={page}.png", page.as_uri()])[0]


def judge_report(recording: Path) -> None:
    page, blank = recording.with_name("report.html"), recording.with_name("blank.html")
    blank.write_text("")
    report_s, memory = cost_of([GPUWHY, "report", str(recording), "-o", str(page)])
    size = page.stat().st_size
    report("report", f"{size / 1e6:.1f} MB in {report_s:.1f} s and {memory:.0f} MiB", "under 10 MB",
           size < 10e6)
    seconds = opening_s(page) - opening_s(blank)
    report("opening it, beyond a blank page", f"{seconds:.2f} s", "under 2 s", seconds < 2)


def explaining(folder: Path, samples: int) -> None:
    print(f"24 hours at 2 Hz, with {GPUS} GPUs and {THREADS} active threads")
    ticks = 24 * 3600 * 2
    paths = write_recording(folder, "day", ticks)
    write_recording(folder, "tenth", ticks // 10)
    os.sync()
    found = json.loads(subprocess.check_output([GPUWHY, "explain", "--json", f"{folder}/day"]))["episodes"]
    planted = GPUS * (ticks // STALL_EVERY)
    right = sum(episode["root_cause"] == "cpu_bound" and episode["culprit"]["tid"] == 1001 for episode
                in found)
    report("stalls found and explained", f"{right} of {len(found)}", str(planted),
           right == len(found) == planted)

    mawk_s, _ = cost_of(*(["mawk", "-F,", "{ sum += $4 } END { print sum }", str(path)] for path in paths))
    day_s, memory = cost_of([GPUWHY, "explain", f"{folder}/day"])
    tenth_s, _ = cost_of([GPUWHY, "explain", f"{folder}/tenth"])
    size = sum(path.stat().st_size for path in paths)
    report(f"explain / mawk, on {size / 1e9:.1f} GB", f"{day_s:.2f} / {mawk_s:.2f} s = {day_s / mawk_s:.2f}",
           "under 1", day_s < mawk_s)
    report("memory", f"{memory:.0f} MiB", "under 64", memory < 64)
    report("the day / a tenth of it", f"{day_s:.2f} / {tenth_s:.3f} s = {day_s / tenth_s:.1f}", "at most 10",
           day_s <= 10 * tenth_s)
    judge_report(folder / "day")


BENCHMARKS = [explaining]
