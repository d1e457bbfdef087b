"""What the injected libraries cost the programs that they are loaded into."""

import importlib
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from types import ModuleType
from typing import Callable, List, Tuple

from harness import BUILD, GPUWHY, report

WORKLOADS = Path(__file__).resolve().parents[1] / "tests/workloads"


def test_support(name: str) -> ModuleType:
    sys.path.append(str(WORKLOADS.with_name("cli")))
    return importlib.import_module(f"support.{name}")


def under_run(folder: Path) -> List[str]:
    return [GPUWHY, "run", "-q", "--listen-port", "off", "-o", f"{folder}/x.csv", "--"]


def in_turn(folder: Path, command: List[str], figure: Callable[[str], float],
            rounds: int) -> Tuple[float, float]:
    """The medians without `run`, and with it."""
    commands = command, under_run(folder) + command
    pairs = [[figure(subprocess.check_output(words, text=True)) for words in commands] for _ in range(rounds)]
    return statistics.median(pair[0] for pair in pairs), statistics.median(pair[1] for pair in pairs)


def mean_gflops(output: str) -> float:
    return statistics.geometric_mean(map(float, re.findall(r"float\d* +: ([\d.]+)", output)))


def opencl(folder: Path, samples: int) -> None:
    print("OpenCL on this machine's first platform: alone, and under run")
    if not shutil.which("clpeak"):
        print("  left out: there is no clpeak; tools/packages.sh slow installs it")
        return
    subprocess.run(["cc", "-O2", WORKLOADS / "opencl_program.c", "-lOpenCL", "-o", folder / "launches"],
                   check=True)
    alone, traced = in_turn(folder, [f"{folder}/launches", "100000"], float, 5)
    report("the caller's CPU for a launch", f"{alone:.0f} and {traced:.0f} ns: {traced - alone:+.0f}")
    alone, traced = in_turn(folder, ["clpeak", "--compute-sp"], mean_gflops, 9)
    report("clpeak's single precision", f"{alone:.2f} and {traced:.2f} GFLOPS: {traced / alone:.3f}",
           "over 0.98", traced / alone > 0.98)


def vulkan(folder: Path, samples: int) -> None:
    print("vkcube on lavapipe: alone, and under run")
    if not (shutil.which("vkcube") and shutil.which("Xvfb")):
        print("  left out: there is no vkcube or Xvfb; tools/packages.sh slow installs them")
        return
    frames = 1500
    command = ["bash", "-c",
               f"start=$(date +%s%N); vkcube --c {frames} 2>/dev/null; echo $(($(date +%s%N) - start))"]
    with test_support("display").software_display() as variables:
        alone, traced = in_turn(folder, ["env", *map("=".join, variables.items()), *command],
                                lambda output: int(output.split()[-1]) / frames / 1e6, 101)
    report("a frame", f"{alone:.3f} and {traced:.3f} ms: {traced / alone:.3f}", "under 1.02",
           traced / alone < 1.02)


def cupti_records(folder: Path, samples: int) -> None:
    print("CUPTI records from a fake driver: only walked, and taken by the CUDA library")
    cupti, vendor = test_support("cupti"), os.environ.get("GPUWHY_VENDOR", BUILD / "vendor")
    if not cupti.toolkit(vendor, "13.1"):
        print("  left out: NVIDIA's files are absent; make test-needs fetches them")
        return
    program = cupti.build_fakes(folder, vendor, "13.1")

    def flood(prefix: List[str], count: int, names: int, length: int) -> List[float]:
        """CPU nanoseconds for each, and peak KiB."""
        output = subprocess.check_output([*prefix, program, folder / "lib/libcupti.so.13"], text=True,
                                         input=f"flood {count} {names} {length}\n")
        return [float(word) for word in output.split()]

    for names, length in (20, 40), (2000, 1000):
        own = statistics.median(flood(under_run(folder), 10**7, names, length)[0] - flood([], 10**7, names,
                                                                                          length)[0]
                                for _ in range(5))
        report(f"a record, with {names} names of {length} bytes", f"{own:.0f} ns", "under 100", own < 100)
    few, many = (flood(under_run(folder), count, 2000, 1000)[1] / 1024 for count in (10**7, 10**8))
    report("peak memory after 10 and 100 million", f"{few:.1f} and {many:.1f} MiB", "flat", many < few + 1)


def own_cpu_s(pid: int) -> float:
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def many_kernels(folder: Path, samples: int) -> None:
    print("The recorder's share of a core, under 8 processes of 2,000 kernels that all run in every tick")
    cupti, vendor = test_support("cupti"), os.environ.get("GPUWHY_VENDOR", BUILD / "vendor")
    programs = {"in a profile of the program's own": ("kernels 2000", f"{BUILD}/tests/toiler")}
    if cupti.toolkit(vendor, "13.1"):
        program = cupti.build_fakes(folder, vendor, "13.1")
        programs["traced by CUPTI"] = "flood 20000 2000 100", f"{program} {folder}/lib/libcupti.so.13"
    for what, (order, command) in programs.items():
        pipes = [os.pipe() for _ in range(8)]
        script = "".join(f"{command} </dev/fd/{theirs} & " for theirs, _ in pipes) + "wait"
        with subprocess.Popen([*under_run(folder), "sh", "-c", script], stdout=subprocess.DEVNULL,
                              pass_fds=[theirs for theirs, _ in pipes]) as recorder:
            for seconds in 10, samples:
                before = own_cpu_s(recorder.pid)
                for _ in range(4 * seconds):
                    for _, ours in pipes:
                        os.write(ours, f"{order}\n".encode())
                    time.sleep(0.25)
            percent = 100 * (own_cpu_s(recorder.pid) - before) / samples
            for theirs, ours in pipes:
                os.close(theirs)
                os.close(ours)
        report(what, f"{percent:.1f}%", "at most 2%", percent <= 2)


BENCHMARKS = [opencl, vulkan, cupti_records, many_kernels]
