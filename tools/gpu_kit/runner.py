"""Holds gpuwhy against a real NVIDIA GPU, and keeps all that it recorded in one archive."""

import argparse
import collections
import contextlib
import ctypes
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path
from typing import Callable, Dict, List, Tuple

import cuda_checks
import reading_checks
import torch_checks
from archive import write_archive
from checking import DIFFERS, FAILED, LABEL_WIDTH, NOT_DONE, OK, Check, NotPossible

KIT = Path(__file__).resolve().parents[1]
# This leaves time for the archive within eight minutes.
TOTAL_LIMIT_S = 450

Procedure = Callable[[Check], None]

# Each with its limit in seconds.
CHECKS: Dict[str, Tuple[Procedure, int]] = {
    "machine": (reading_checks.describe_machine, 30),
    "idle": (reading_checks.check_idle, 20),
    "loaded": (reading_checks.check_loaded, 40),
    "serving": (reading_checks.check_serving, 40),
    "injection": (cuda_checks.check_injection, 20),
    "launches": (cuda_checks.check_launches, 60),
    "tracing": (cuda_checks.check_tracing, 60),
    "allowed": (cuda_checks.check_allowed, 60),
    "device_probes": (cuda_checks.check_probes, 60),
    **{f"torch_{name}": (case.check, 90) for name, case in torch_checks.CASES.items()},
}


def why_no_gpu() -> str:
    """Asks NVML itself, so that a gpuwhy which misses a card is found out by the checks."""
    try:
        nvml = ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return "NVIDIA's driver is not installed (libnvidia-ml.so.1 is missing)"
    count = ctypes.c_uint()
    if error := nvml.nvmlInit_v2() or nvml.nvmlDeviceGetCount_v2(ctypes.byref(count)):
        return f"NVML fails with error {error}"
    nvml.nvmlShutdown()
    return "" if count.value else "NVML lists none"


def perform(procedure: Procedure, check: Check) -> None:
    # So that all it starts can be ended with it.
    os.setsid()
    try:
        procedure(check)
    except NotPossible as reason:
        check.say(NOT_DONE, str(reason))
    except Exception as error:
        (check.folder / "traceback.txt").write_text(traceback.format_exc())
        check.say(FAILED, f"{type(error).__name__}: {error}")


def perform_within(limit_s: float, procedure: Procedure, check: Check) -> None:
    if limit_s < 1:
        return check.say(FAILED, "the checks before this one used up the time")
    process = multiprocessing.get_context("fork").Process(target=perform, args=(procedure, check))
    process.start()
    try:
        process.join(limit_s)
        if process.exitcode is None:
            check.say(FAILED, f"it did not end within {limit_s:.0f} s")
        elif process.exitcode:
            check.say(FAILED, f"it died with status {process.exitcode}")
    finally:
        assert process.pid
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def summarise(checks: List[Check]) -> Tuple[str, bool]:
    """The closing lines, and whether something agreed and nothing was wrong."""
    found = [(line[:LABEL_WIDTH].strip(), check.folder.name, line[LABEL_WIDTH:])
             for check in checks if check.findings.exists()
             for line in check.text_of(check.findings.name).splitlines()]
    counts = collections.Counter(label for label, _, _ in found)
    lines = [f"{label:{LABEL_WIDTH}}{name}: {text}" for wanted in (NOT_DONE, DIFFERS, FAILED)
             for label, name, text in found if label == wanted]
    lines.append(f"{counts[OK]} agree, {counts[DIFFERS]} differ, {counts[FAILED]} failed, and "
                 f"{counts[NOT_DONE]} could not be done here.")
    return "\n".join(lines) + "\n", counts[OK] > 0 and not counts[DIFFERS] + counts[FAILED]


def check_all(names: List[str], seconds: float, results: Path, work: Path) -> bool:
    deadline = time.monotonic() + TOTAL_LIMIT_S
    kept = work / time.strftime("gpu-kit-%Y%m%d-%H%M%S")
    checks: List[Check] = []
    try:
        for name in names:
            procedure, limit_s = CHECKS[name]
            checks.append(Check(KIT, kept / name, work / name, seconds))
            checks[-1].folder.mkdir(parents=True)
            checks[-1].scratch.mkdir()
            print(f"\n{name} (at {TOTAL_LIMIT_S + time.monotonic() - deadline:.0f} s)")
            perform_within(min(limit_s, deadline - time.monotonic()), procedure, checks[-1])
    except KeyboardInterrupt:
        checks[-1].say(FAILED, "it was interrupted, and the checks after it were not run")
    summary, is_right = summarise(checks)
    (kept / "summary.txt").write_text(summary, encoding="utf-8")
    print(f"\n{summary}The recordings and logs are in {write_archive(kept, results)}.")
    return is_right


def main() -> int:
    parser = argparse.ArgumentParser("check", description=__doc__, epilog="Checks: " + ", ".join(CHECKS))
    parser.add_argument("--seconds", type=float, default=6, help="how long each load lasts (6)")
    parser.add_argument("results", metavar="RESULTS", type=Path, help="the folder for the archive")
    parser.add_argument("names", metavar="CHECK", nargs="*", default=[], help="only these checks")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in CHECKS]:
        parser.error(f"there is no check named {unknown[0]}; there are {', '.join(CHECKS)}")
    if reason := why_no_gpu():
        sys.exit(f"There is no NVIDIA GPU to check: {reason}.")
    start = subprocess.run([KIT / "bin/gpuwhy", "--version"], capture_output=True, text=True)
    if start.returncode:
        sys.exit(f"This gpuwhy does not start here. Build the kit on an older system.\n{start.stderr}")
    try:
        options.results.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=options.results).close()
    except OSError as error:
        sys.exit(f"The archive cannot be written to {options.results}: {error.strerror}.")
    # A batch system's time limit or a lost connection should still leave the archive.
    for number in signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.default_int_handler)
    os.environ["LANGUAGE"] = "en"
    with tempfile.TemporaryDirectory() as work:
        names = list(dict.fromkeys(options.names or CHECKS))
        return 0 if check_all(names, options.seconds, options.results, Path(work)) else 1


if __name__ == "__main__":
    sys.exit(main())
