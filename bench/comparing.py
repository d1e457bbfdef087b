"""How often `compare --threshold 5` fails the same code, and how often it fails code that is slower.

A program of tests/corpus/pairs runs for RUN_S seconds as record.py describes, and writes the mean
time of its steps, after any warm-up, to the file step_s. It has two dictionaries of literals:

    CASE    as one of record.py's cases; `torch` asks for PyTorch's interpreter
    EDITS   by name: `old` is replaced by `new` in its text, and `culprit` is then the function or the
            kernel to blame. Without a culprit, the edit is meant to cost nothing, or to be faster.
"""

import ast
import itertools
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any, Dict, Iterator, List, Tuple

from harness import GPUWHY, fetched, report
from lines import CORPUS, RUN_S, record

UNEDITED_RUNS = 4
PLAINLY_SLOWER = 1.1


def literal(text: str, name: str) -> Any:
    return next(ast.literal_eval(node.value) for node in ast.parse(text).body
                if isinstance(node, ast.Assign) and getattr(node.targets[0], "id", "") == name)


def versions_of(text: str) -> Iterator[Tuple[str, str]]:
    """The unedited ones come between the others, and each has its lines somewhere else."""
    def edited(edit: Dict[str, str]) -> str:
        before, found, after = text.rpartition(edit["old"])
        assert found, edit
        return before + edit["new"] + after

    same = [(f"same{number}", "\n" * 3 * number + text) for number in range(UNEDITED_RUNS)]
    edits = [(name, edited(edit)) for name, edit in literal(text, "EDITS").items()]
    return filter(None, itertools.chain(*itertools.zip_longest(same, edits)))


def run_version(scratch: Path, name: str, text: str) -> None:
    case = literal(text, "CASE")
    source = scratch / "source" / name
    source.parent.mkdir(parents=True)
    source.write_text(text)
    record.perform(source, scratch.name, case, scratch, False,
                   fetched("torch") if case.get("torch") else sys.executable, RUN_S=str(RUN_S),
                   OCL_ICD_VENDORS="/etc/OpenCL/vendors/pocl.icd", POCL_MAX_PTHREAD_COUNT="1")


def compared(before: Path, after: Path) -> Tuple[bool, str]:
    """Whether it failed, and its answer: the first paragraph."""
    done = subprocess.run([GPUWHY, "compare", before / "out/x.csv", after / "out/x.csv", "--threshold", "5"],
                          capture_output=True, text=True)
    assert done.returncode in (0, 3), done.stderr
    return done.returncode == 3, done.stdout.partition("\n")[0]


def score(folder: Path, program: Path) -> "Counter[str]":
    text, counts = program.read_text(), Counter[str]()
    runs = {name: folder / f"{program.stem}-{name}" for name, _ in versions_of(text)}
    for name, version in versions_of(text):
        if not runs[name].exists():
            run_version(runs[name], program.name, version)
    step_s = {name: float((run / "step_s").read_text()) for name, run in runs.items()}
    edits = literal(text, "EDITS")
    for before, after in itertools.permutations(runs, 2):
        if before in edits:
            continue
        ratio, culprit = step_s[after] / step_s[before], edits.get(after, {}).get("culprit")
        kind = ("identical" if after not in edits else "slower" if culprit and ratio >= PLAINLY_SLOWER else
                "no slower" if not culprit and ratio < 1.02 else "between")
        has_failed, answer = compared(runs[before], runs[after])
        is_named = kind == "slower" and has_failed and culprit in answer
        counts.update([kind] + [f"{kind} failed"] * has_failed + ["named"] * is_named)
        if kind != "between" and not (is_named if kind == "slower" else not has_failed):
            print(f"    {runs[before].name} to {after}, truly {100 * ratio - 100:+.1f}%: {answer}")
    print(f"  {program.stem:<22}" + ", ".join(
        f"{counts[f'{kind} failed']} of {counts[kind]} {kind}"
        for kind in ("identical", "slower", "no slower"))
        + f" failed; {counts['named']} named")
    return counts


def report_share(what: str, count: int, total: int, lowest: float, highest: float) -> None:
    share = count / max(total, 1)
    report(what, f"{count} of {total}, {100 * share:.1f}%",
           f"at least {100 * lowest:.0f}%" if lowest else f"at most {100 * highest:.0f}%",
           lowest <= share <= highest)


def pairs(folder: Path, samples: int) -> None:
    """With GPUWHY_KEEP, recordings stay in that folder and are only scored again."""
    programs: List[Path] = sorted(CORPUS.glob(f"pairs/{os.environ.get('GPUWHY_PROGRAMS', '*')}.py"))
    print(f"Pairs of runs of {RUN_S} s")
    counts = sum((score(Path(os.environ.get("GPUWHY_KEEP", folder)), program) for program in programs),
                 Counter[str]())
    report_share("identical pairs that fail", counts["identical failed"], counts["identical"], 0, 0.02)
    report_share("edits that are no slower and fail", counts["no slower failed"], counts["no slower"], 0,
                 0.02)
    report_share("slowdowns of 10% or more that fail", counts["slower failed"], counts["slower"], 0.95, 1)
    report_share("of those, named in the first line", counts["named"], counts["slower failed"], 0.9, 1)


BENCHMARKS = [pairs]
