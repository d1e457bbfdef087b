"""Jobs of many ranks: whether the right ranks are named, and what a look and a large job cost."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Dict, List

from explaining import cost_of
from harness import GPUWHY, fetched, report
from lines import CORPUS, record

RANKS, RANKS_A_HOST, MINUTES = 1024, 8, 10


def answer_of(folder: Path, program: Path, name: str, case: Dict[str, Any]) -> Any:
    scratch = folder / name
    if not scratch.exists():
        scratch.mkdir(parents=True)
        record.perform(program, name, case, scratch, False,
                       fetched("torch") if "gloo" in program.name + name else sys.executable)
    return json.loads(subprocess.check_output([GPUWHY, "explain", "--json", scratch / "out/x.csv"]))


def functions_of(answer: Any) -> List[str]:
    """Those that it names first, of the culprits."""
    groups = [group for job in answer["jobs"][:1] for group in job["groups"] if group["is_culprit"]]
    losses = [loss for loss in answer["losses"] if loss["waited"]]
    return [told["code"]["function"] for told in groups[:1] + losses[:1] if told["code"]]


def score(folder: Path, program: Path) -> None:
    right: Dict[str, List[bool]] = {"planted": [], "healthy": [], "status": [], "function": []}
    for name, case in record.cases_of(program).items():
        answer = answer_of(folder, program, name, case)
        marks = {"planted" if case["culprits"] else "healthy": answer["culprit_ranks"] == case["culprits"],
                 "status": answer["status"] in case["status"]}
        if "function" in case:
            marks["function"] = case["function"] in functions_of(answer)
        for what, is_right in marks.items():
            right[what].append(is_right)
        if not all(marks.values()):
            wrong = ", ".join(what for what, is_right in marks.items() if not is_right)
            print(f"  wrong ({wrong}): {name}, planted in {case['culprits']}: {answer['verdict']}")
    for what, title, least in (("planted", "exactly the right ranks", 0.95), ("healthy", "none in a healthy job", 1),
                               ("status", "the right status", 0), ("function", "the right function", 0)):
        count = len(right[what])
        report(title, f"{sum(right[what])} of {count}", f"{least:.0%}" if least else "",
               sum(right[what]) >= least * count if least else None)


def culprits(folder: Path, samples: int) -> None:
    """With GPUWHY_KEEP, recordings stay in that folder and are only scored again."""
    for program in sorted((CORPUS / "jobs").glob(os.environ.get("GPUWHY_JOBS", "*") + ".py")):
        print(f"Planted jobs: {program.name}")
        score(Path(os.environ.get("GPUWHY_KEEP", folder)), program)


BENCHMARKS = [culprits]
