"""How often `gpuwhy explain` names the cause and the culprit that were planted in a real program."""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any, Dict, List, Tuple

from accuracy_cases import TABLE, TORCH_TABLE, Case, cases_of
from accuracy_stage import INTERVALS_MS, perform, prepare
from harness import GPUWHY, fetched, report

SLACK_NS = 10**9


def answer_of(explained: Dict[str, Any], case: Case, truth: Dict[str, Any]) -> Tuple[str, bool]:
    """The root cause of the largest loss, if it was found in the right places; and whether its culprit is."""
    losses = [loss for loss in explained["losses"] if loss["phase"] == "running"]
    if not losses or explained["status"] == "healthy" and not losses[0]["by_design"]:
        return "none", False
    is_found = case.course == "steady" or all(
        any(e["start_ns"] < end + SLACK_NS and e["end_ns"] > start for e in explained["episodes"])
        for start, end in truth["stalls"])
    culprit = losses[0]["culprit"]
    return (losses[0]["root_cause"] if is_found else "missed",
            bool(culprit) and culprit["tid"] in truth["culprits"])


def print_confusion(confusion: "Counter[Tuple[str, str]]") -> None:
    truths = list(dict.fromkeys(truth for truth, _ in confusion))
    answers = truths + sorted({answer for _, answer in confusion} - set(truths))
    print(f"\n| Planted \\ named | {' | '.join(answers)} |\n{'|---' * (len(answers) + 1)}|")
    for truth in truths:
        print(f"| {truth} | {' | '.join(str(confusion[truth, answer] or '') for answer in answers)} |")
    print()


def score(folder: Path, cases: List[Case]) -> None:
    confusion: "Counter[Tuple[str, str]]" = Counter()
    for interval in INTERVALS_MS:
        right: "Counter[str]" = Counter()
        for case in cases:
            truth = json.loads((folder / f"{case.name}-truth.json").read_text())
            explained = json.loads(subprocess.check_output([GPUWHY, "explain", "--json",
                                                            f"{folder}/{case.name}-{interval}"]))
            answer, has_culprit = answer_of(explained, case, truth)
            confusion[case.truth, answer] += 1
            right["healthy" if case.truth == "none" else "cause"] += answer == case.truth
            right["culprit"] += has_culprit and case.truth != "none"
            if answer != case.truth or has_culprit != (case.truth != "none"):
                print(f"  wrong: {case.name}-{interval}: {explained['verdict']}")
        healthy = sum(case.truth == "none" for case in cases)
        faulty = len(cases) - healthy
        for what, target in ("cause", 0.95), ("culprit", 0.9):
            report(f"{what}, at {interval} ms", f"{right[what]} of {faulty}", f"{target:.0%}",
                   right[what] >= target * faulty)
        report(f"healthy runs called so, at {interval} ms", f"{right['healthy']} of {healthy}", "all",
               right["healthy"] == healthy)
    print_confusion(confusion)


def run_cases(folder: Path, cases: List[Case], python: str) -> None:
    """With GPUWHY_KEEP, recordings stay in that folder and are only scored again."""
    folder = Path(os.environ.get("GPUWHY_KEEP", folder))
    folder.mkdir(exist_ok=True)
    if os.geteuid() != 0:
        print("  Without root, the cases that need a cgroup are left out.")
        cases = [case for case in cases if case.settings.get("outside") not in ("quota", "memory")]
    missing = [case for case in cases if not (folder / f"{case.name}-truth.json").exists()]
    if missing:
        prepare(folder)
    for number, case in enumerate(missing):
        print(f"\r  recording {number + 1} of {len(missing)}", end="\r", file=sys.stderr, flush=True)
        perform(folder, case, python)
    score(folder, cases)


def accuracy(folder: Path, samples: int) -> None:
    print("Programs with planted causes and decoys")
    run_cases(folder, cases_of(TABLE), sys.executable)


def accuracy_torch(folder: Path, samples: int) -> None:
    print("A PyTorch loop with a slow DataLoader")
    run_cases(folder, cases_of(TORCH_TABLE), fetched("torch"))


BENCHMARKS = [accuracy, accuracy_torch]
