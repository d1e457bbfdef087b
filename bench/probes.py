"""What probes cost the program that has them, and the gpuwhy that reads them."""

import subprocess
from pathlib import Path

from harness import BUILD, report

# The most that a call may take, as a share of the same with shared relaxed atomics.
TARGETS = {("histogram", "1"): 0.6, ("counter", "1"): 0.7, ("by_name", "1"): 0.05,
           ("histogram", "2"): 0.1, ("counter", "2"): 0.25, ("by_name", "2"): 0.05}
LIBRARY_TARGETS = {**TARGETS, ("counter", "1"): 0.9}


def probe_writing(folder: Path, samples: int) -> None:
    for place, library, targets in [("an executable", "", TARGETS),
                                    ("a library", f"{BUILD}/bench/libprobe_loops.so", LIBRARY_TARGETS)]:
        print(f"One call in {place}: gpuwhy / shared atomics")
        command = [f"{BUILD}/bench/probe_writing"] + [library] * bool(library)
        output = subprocess.check_output(command, text=True)
        for name, threads, ours, theirs in map(str.split, output.splitlines()):
            ratio, target = float(ours) / float(theirs), targets[name, threads]
            report(f"{name}, threads: {threads}", f"{float(ours):.2f} / {float(theirs):.2f} ns = {ratio:.3f}",
                   f"at most {target}", ratio <= target)


def probe_reading(folder: Path, samples: int) -> None:
    print("Reading 4,096 instruments that have all changed")
    for kind in "mixed", "histograms":
        output = subprocess.check_output([BUILD / "bench/probe_reading", kind])
        first, later, json = map(float, output.split())
        report(kind, f"{later:.2f} ms; first {first:.0f}, JSON {json:.0f}", "under 5", later < 5)


BENCHMARKS = [probe_writing, probe_reading]
