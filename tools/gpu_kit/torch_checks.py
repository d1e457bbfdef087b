"""Runs PyTorch alone and under `run`, and holds the verdict against what was planted."""

import json
import shutil
import sys
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Callable, List, Optional

from checking import NOT_DONE, NOTE, PROGRAMS, Check, Figures, NotPossible, Word, frames_of
from cuda_checks import judge_losses
from thread_notes import note_threads

LOOKS = 10


def train(check: Check, case: str, log: str, before: List[Word]) -> Figures:
    """What the program says of itself. Its threads are looked at in both runs, so that both pay alike."""
    process = check.start(log, *before, sys.executable, PROGRAMS / "training.py", case, str(check.seconds))
    if check.await_ready(log, process):
        notes = note_threads(process.pid, LOOKS, check.seconds / 3 / LOOKS)
        (check.folder / f"{log}-threads.tsv").write_text(notes, encoding="utf-8")
    said: Figures = json.loads(check.finish(log, process).splitlines()[-1])
    return said


def root_cause_of(answer: Figures) -> Optional[str]:
    """None for a healthy run."""
    if answer["status"] == "healthy":
        return None
    return str(answer["root_causes"][0]["cause"] if answer["root_causes"] else answer["status"])


def judge_workers(check: Check, alone: Figures, traced: Figures, answer: Figures) -> None:
    findings = [*answer["episodes"], *filter(None, [answer["steady"]])]
    largest = sorted(findings, key=itemgetter("idle_s"))[-1:]
    check.judge(any(one["culprit"] and one["culprit"]["pid"] != one["chain"][0]["pid"] for one in largest),
                f"a worker is the culprit: {[one['culprit'] for one in largest]}")


def judge_graphs(check: Check, alone: Figures, traced: Figures, answer: Figures) -> None:
    graphs = frames_of(check.metrics("traced"), "cuda_graphs_nanoseconds")
    count = sum(graph["samples"] for graph in graphs.values())
    check.judge(count == traced["steps"] + traced["warm_up_steps"],
                f"{count} launches of {list(graphs)}, for {traced['steps']} steps and "
                f"{traced['warm_up_steps']} to warm up")


def judge_ranges(check: Check, alone: Figures, traced: Figures, answer: Figures) -> None:
    counts = {metric["tags"]["scope"]: metric["stats"]["count"] for metric in check.metrics("traced")
              if metric["name"] == "scope_duration_nanoseconds"}
    for name in "forward", "backward":
        count = counts.get(name)
        check.judge(count == traced["steps"] + traced["warm_up_steps"],
                    f"{count} ranges named {name}, for {traced['steps']} steps and "
                    f"{traced['warm_up_steps']} to warm up")


def judge_profile(check: Check, alone: Figures, traced: Figures, answer: Figures) -> None:
    check.judge(traced["profiled_kernels"] == alone["profiled_kernels"] > 0,
                f"torch.profiler saw {traced['profiled_kernels']} kernels and copies under run, and "
                f"{alone['profiled_kernels']} alone")
    errors = [line for line in check.text_of("traced.err").splitlines() if "CUPTI" in line or "ERROR" in line]
    check.judge(len(errors) == 1 and "own profiler" in errors[0], f"only the trace's end is told: {errors}")


def toolkits_cupti() -> Path:
    toolkit = Path(shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc").parents[1]
    for library in toolkit.glob("**/libcupti.so"):
        return library.resolve()
    raise NotPossible("there is no CUDA toolkit with a CUPTI")


@dataclass
class Case:
    name: str
    truth: str
    root_cause: Optional[str]
    judge_more: Optional[Callable[[Check, Figures, Figures, Figures], None]] = None
    has_toolkits_cupti: bool = False

    def check(self, check: Check) -> None:
        setting = ["env", f"GPUWHY_CUPTI={toolkits_cupti()}"] if self.has_toolkits_cupti else []
        alone = train(check, self.name, "alone", [])
        traced = train(check, self.name, "traced", [*setting, *check.run_command("traced")])
        answer = json.loads(check.call("explain", check.gpuwhy, "explain", "--json", "traced.csv"))
        check.say(NOTE, f"planted: {self.truth}")
        check.say(NOTE, f"verdict: {answer['verdict']}")
        check.say(NOTE, f"slowdown: {traced['step_s'] / alone['step_s'] - 1:+.1%}; a step takes "
                        f"{1e3 * alone['step_s']:.3f} ms alone, and {1e3 * traced['step_s']:.3f} under run")
        if traced["device"] != "cuda":
            return check.say(NOT_DONE, f"PyTorch {traced['torch']} ran on the CPU, so nothing was planted "
                                       "on a GPU and the verdict is not judged")
        found = root_cause_of(answer)
        check.judge(found == self.root_cause,
                    f"the root cause is {found or 'none'}, and should be {self.root_cause or 'none'}")
        if self.judge_more is not judge_profile:
            judge_losses(check, check.metrics("traced"))
        if self.judge_more:
            self.judge_more(check, alone, traced, answer)


CASES = {case.name: case for case in [
    Case("healthy", "large kernels keep the GPU busy", None),
    Case("loader_bound", "the DataLoader's 2 workers compute, and it pins memory", "cpu_bound",
         judge_workers),
    Case("launch_bound", "kernels are shorter than their launches", "launch_bound"),
    Case("graph", "a CUDA graph keeps the GPU busy", None, judge_graphs),
    Case("nvtx", "large kernels in NVTX ranges keep the GPU busy", None, judge_ranges),
    Case("profiler", "large kernels, with torch.profiler for 3 steps in the middle", None, judge_profile),
    Case("graph_profiler", "a CUDA graph, with torch.profiler in the middle", None, judge_profile),
    Case("late_import", "CUDA starts before PyTorch is imported and profiled", None, judge_profile),
    Case("other_cupti", "the same, and gpuwhy has taken another CUPTI than PyTorch's", None, judge_profile,
         has_toolkits_cupti=True),
    Case("sync_bound", "each tiny kernel is followed by .item()", "sync_bound"),
    Case("transfer_bound", "each step copies 256 MiB to the GPU, and does little with it", "transfer_bound"),
    Case("pause", "the main thread computes for 2 s in the middle", "cpu_bound"),
]}
