"""What reading stacks costs: for each sample beside py-spy, and in all for a job of many processes."""

import json
import re
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from pathlib import Path

from harness import GPUWHY, cpu_ms, fetched, report, running
from lines import record

DEEP = """
def down(depth):
    if depth > 1:
        return down(depth - 1)
    while True:
        pass
down(34)
"""


def reads_in(prefix: Path) -> int:
    whole_lines = Path(f"{prefix}-stacks.ndjson").read_text().split("\n")[:-1]
    return sum(json.loads(line).get("reads", 0) for line in whole_lines)


def stack_sample(folder: Path, samples: int) -> None:
    print("A sample of a running Python thread with 35 frames, at 100 a second")
    py_spy = fetched("py-spy")
    with running([sys.executable, "-c", DEEP]) as target:
        def recorder(name: str) -> list[str]:
            return [GPUWHY, "record", "sys", "-q", "--pid", str(target.pid), "-o", f"{folder}/{name}.csv"]
        time.sleep(0.5)
        spy = subprocess.Popen([py_spy, "record", "--nonblocking", "-p", str(target.pid), "-f", "raw", "-o",
                                folder / "spied", "-d", str(samples + 3)], stdout=subprocess.PIPE, text=True)
        with running(recorder("with")) as ours, running([*recorder("without"), "--no-stacks"]) as bare:
            time.sleep(2)
            pids = ours.pid, bare.pid, spy.pid
            before, reads = [cpu_ms(pid) for pid in pids], reads_in(folder / "with")
            time.sleep(samples)
            with_ms, without_ms, spy_ms = (cpu_ms(pid) - start for pid, start in zip(pids, before))
            reads = reads_in(folder / "with") - reads
        spied = int(re.findall(r"Samples: (\d+)", spy.communicate()[0])[0]) * samples / (samples + 3)
    ours_us, spy_us = 1000 * (with_ms - without_ms) / reads, 1000 * spy_ms / spied
    report("gpuwhy, with waking, interning and writing", f"{ours_us:.0f} µs, {reads / samples:.0f} a second")
    report("py-spy --nonblocking", f"{spy_us:.0f} µs, {spied / samples:.0f} a second")
    report("the ratio", f"1/{spy_us / ours_us:.1f}", "1/5", ours_us <= spy_us / 5)


def own_cpu_ms(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e6


def perform_job(scratch: Path, python: str, is_bare: bool, seconds: int) -> tuple[float, float]:
    """Gives the job's steps a second, and the share of a core that its parent took meanwhile."""
    program = Path(__file__).with_name("trainers.py")
    scratch.mkdir()
    with ThreadPoolExecutor() as pool:
        job = pool.submit(record.perform, program, "trainers", record.cases_of(program)["trainers"], scratch,
                          is_bare, python, RUN_S=str(seconds))
        while not (scratch / "parent").exists() and not job.done():
            time.sleep(0.1)
        time.sleep(3)
        parent = int((scratch / "parent").read_text())
        before = own_cpu_ms(parent)
        time.sleep(seconds - 1)
        share = (own_cpu_ms(parent) - before) / 1000 / (seconds - 1)
        job.result()
    return float((scratch / "steps_per_s").read_text()), share


def stack_job(folder: Path, samples: int) -> None:
    print("Eight PyTorch trainers with four workers each, alone and under run")
    python = fetched("torch")
    with redirect_stdout(None):
        runs = [perform_job(folder / str(turn), python, turn % 2 == 0, min(samples, 20)) for turn in range(6)]
    alone, watched = [rate for rate, _ in runs[::2]], [rate for rate, _ in runs[1::2]]
    share = statistics.median(share for _, share in runs[1::2])
    report("all of gpuwhy", f"{share:.2%} of one core", "2%", share <= 0.02)
    report("steps a second, alone", ", ".join(f"{rate:.2f}" for rate in alone))
    report("under run", ", ".join(f"{rate:.2f}" for rate in watched), "no fewer",
           max(watched) >= min(alone))


BENCHMARKS = [stack_sample, stack_job]
