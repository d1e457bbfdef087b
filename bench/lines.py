"""How often the verdict names the function and the line that were planted in a program, beside py-spy."""

import importlib
import json
import os
import re
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path
from typing import Any, Dict, List, Set

from harness import GPUWHY, fetched, report

CORPUS = Path(__file__).resolve().parents[1] / "tests/corpus"
sys.path.insert(0, str(CORPUS))
record: Any = importlib.import_module("record")

RUN_S = 20


def spy_on(scratch: Path, py_spy: str) -> None:
    """From the moment at which the program takes the card."""
    holders = scratch / "nvml/0/compute"
    while not (holders.exists() and (words := holders.read_text().split())):
        time.sleep(0.05)
    subprocess.run([py_spy, "record", "--nonblocking", "--subprocesses", "-p", words[0], "-d", str(RUN_S - 2),
                    "-f", "raw", "-o", scratch / "py-spy.txt"], capture_output=True)


def spied_function(scratch: Path, program: Path) -> str:
    """The program's own innermost function with the most samples. Waits for the card are left out for it."""
    counts: "Counter[str]" = Counter()
    for line in (scratch / "py-spy.txt").read_text().splitlines():
        own = re.findall(rf";([^<;][^;]*) \({re.escape(program.name)}:", line)
        if own and "(card.py:" not in line:
            counts[own[-1]] += int(line.rpartition(" ")[2])
    return max(counts, key=counts.__getitem__, default="")


def largest_loss(scratch: Path) -> Dict[str, Any]:
    answer = json.loads(subprocess.check_output([GPUWHY, "explain", "--json", scratch / "out/x.csv"]))
    return next((loss for loss in answer["losses"] if loss["phase"] == "running"),
                {"code": None, "summary": answer["verdict"]})


def planted_lines(program: Path, name: str) -> Set[int]:
    return {number for number, line in enumerate(program.read_text().splitlines(), 1)
            if name in re.findall(r"\w+", line.partition("# planted:")[2])}


def score(folder: Path, program: Path, py_spy: str) -> None:
    cases = record.cases_of(program)
    right: Dict[str, List[str]] = {"function": [], "line": [], "py-spy": []}
    for name, case in cases.items():
        scratch = folder / name
        if not scratch.exists():
            scratch.mkdir(parents=True)
            spy = threading.Thread(target=spy_on, args=[scratch, py_spy], daemon=True)
            spy.start()
            record.perform(program, name, case, scratch, False, sys.executable, RUN_S=str(RUN_S))
            spy.join()
        loss = largest_loss(scratch)
        code = loss["code"] or {}
        right["function"] += [name] * (code.get("function") == case["function"])
        right["line"] += [name] * (code.get("line") in planted_lines(program, name))
        right["py-spy"] += [name] * (spied_function(scratch, program) == case["function"])
        if name not in right["function"] or name not in right["line"]:
            print(f"  wrong: {name}, planted in {case['function']}: {loss['summary']}")
    for what in "function", "line":
        report(f"the right {what}", f"{len(right[what])} of {len(cases)}", "95%",
               len(right[what]) >= 0.95 * len(cases))
    report("py-spy's top function", f"{len(right['py-spy'])} of {len(cases)}")
    for title, names in (("with overlapping work", {name for name in cases if cases[name]["overlaps"]}),
                         ("with a loss under 15%", {name for name in cases if cases[name]["loss"] < 0.15})):
        report(f"the function, {title}", f"{len(names & set(right['function']))} of {len(names)}; "
                                         f"py-spy {len(names & set(right['py-spy']))}")


def lines(folder: Path, samples: int) -> None:
    """With GPUWHY_KEEP, recordings stay in that folder and are only scored again."""
    print("Programs with planted lines")
    score(Path(os.environ.get("GPUWHY_KEEP", folder)), CORPUS / "lines/planted.py", fetched("py-spy"))


def gains(folder: Path, samples: int) -> None:
    print("PyTorch programs, before and after the advice is followed")
    program, python = CORPUS / "lines/pytorch.py", fetched("torch")
    for name, case in record.cases_of(program).items():
        step_s: List[float] = []
        for variables in {}, {"FIXED": "1"}:
            scratch = Path(os.environ.get("GPUWHY_KEEP", folder)) / f"{name}-{len(step_s)}"
            if not scratch.exists():
                scratch.mkdir(parents=True)
                record.perform(program, name, case, scratch, False, python, **variables)
            step_s.append(float((scratch / "step_s").read_text()))
        loss = largest_loss(scratch.with_name(f"{name}-0"))
        told = {**(loss["code"] or {}), "routine": loss.get("routine")}
        is_named = all(told.get(key) == case[key] for key in ("function", "routine") if key in case)
        is_right = is_named and case["advice"] in loss["advice"]
        gain, speedup = step_s[0] / step_s[1], loss.get("speedup") or 1
        print(f"  {loss['summary']}")
        report(name, f"{gain:.2f}x, of up to {speedup:.2f}x", "within", is_right and 1 < gain <= speedup)


BENCHMARKS = [lines, gains]
