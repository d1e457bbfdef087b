"""What a scope costs its caller, and whether the writers keep up."""

import os
import resource
import subprocess
from pathlib import Path

from harness import BUILD, GPUWHY, make_card, report


def ends_in(folder: Path, base: str) -> int:
    """Also removes the logs, which are large."""
    count = 0
    for path in folder.glob(f"{base}.scope.*log"):
        with path.open("rb") as log:
            count += sum(line.startswith(b'{"type":"scope_end"') for line in log)
        path.unlink()
    return count


def scopes(folder: Path, samples: int) -> None:
    seconds = max(samples // 3, 7)
    command = [f"{BUILD}/bench/scope_writing", str(seconds), f"{folder}/own"]
    variables = {**os.environ, "GPUWHY_LIBRARY": f"{BUILD}/libgpuwhy.so.1",
                 "GPUWHY_SYSFS": str(make_card(folder))}
    print(f"Begin and end of a scope, 200,000 a second for {seconds} s, beside one GPU")
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    idle, init, first, first_round, clocks, cost, made = map(
        float, subprocess.check_output(command, env=variables).split())
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    report("before init", f"{idle:.2f} ns", "under 2", idle < 2)
    report("gpuwhy_init()", f"{init / 1e6:.1f} ms")
    report("the first 12,000, less two clock reads", f"{first:.1f} ns", "at most 30", first <= 30)
    report("the rest of the ring's first round", f"{first_round:.1f} ns", "at most 30", first_round <= 30)
    report("while logging, less two clock reads", f"{cost:.1f} - {clocks:.1f} = {cost - clocks:.1f} ns",
           "at most 30", cost - clocks <= 30)
    report("the whole process, with its writer",
           f"{1e9 * (sum(after[:2]) - sum(before[:2])) / made - clocks:.0f} ns")
    lost = made - ends_in(folder, "own")
    report("scopes that are not in the log", f"{lost:.0f} of {made:,.0f}", "0", lost == 0)

    subprocess.run([GPUWHY, "run", "-q", "--listen-port", "off", "-o", f"{folder}/x.csv", "--", *command],
                   env=variables, stdout=subprocess.DEVNULL, check=True)
    for what, base in ("under run: not in its own log", "own"), ("under run: not in the recording", "x"):
        lost = made - ends_in(folder, base)
        report(what, f"{lost:.0f} of {made:,.0f}", "0", lost == 0)


BENCHMARKS = [scopes]
