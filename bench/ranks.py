"""Jobs of many ranks: whether the right ranks are named, and what a look and a large job cost."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Dict, List

from explaining import cost_of, judge_report
from harness import GPUWHY, fetched, report
from lines import CORPUS, record

RANKS, STRAGGLER, TICKS, TICK_NS = 1024, 117, 1200, 500_000_000
IN_STEP = CORPUS / "jobs/in_step.py"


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
    for what, title, least in (("planted", "exactly the right ranks", 0.95),
                               ("healthy", "none in a healthy job", 1),
                               ("status", "the right status", 0), ("function", "the right function", 0)):
        count = len(right[what])
        report(title, f"{sum(right[what])} of {count}", f"{least:.0%}" if least else "",
               sum(right[what]) >= least * count if least else None)


def culprits(folder: Path, samples: int) -> None:
    """With GPUWHY_KEEP, recordings stay in that folder and are only scored again."""
    for program in sorted((CORPUS / "jobs").glob(os.environ.get("GPUWHY_JOBS", "*") + ".py")):
        print(f"Planted jobs: {program.name}")
        score(Path(os.environ.get("GPUWHY_KEEP", folder)), program)


def look(folder: Path, samples: int) -> None:
    print("now, on 8 PyTorch ranks that hang")
    name = "gloo_stuck_long_ago"
    case = record.cases_of(IN_STEP)[name]
    python = fetched("torch")
    start = time.monotonic()
    record.perform(IN_STEP, name, case, folder, False, python)
    seconds = time.monotonic() - start - case["look_s"]
    answer = json.loads(subprocess.check_output([GPUWHY, "explain", "--json", folder / "out/x.csv"]))
    report("the answer", f"ranks {answer['culprit_ranks']} in {seconds:.1f} s", "within 5 s",
           seconds < 5 and answer["culprit_ranks"] == case["culprits"])


def own_lines(path: Path, pid: int, gpu: int) -> List[str]:
    """Those that the rank's own recorder would have written."""
    lines = path.read_text().splitlines()
    if path.suffix == ".csv":
        columns = lines[0].split(",")
        key, wanted = ("pid", pid) if "pid" in columns else ("gpu_index", gpu)
        return [line for line in lines
                if key not in columns or line.split(",")[columns.index(key)] in (key, str(wanted))]
    ticks = [json.loads(line) for line in lines]
    tids = {thread[0] for tick in ticks for thread in tick.get("threads", []) if thread[1] == pid}
    return [json.dumps({**tick, "samples": [its for its in tick.get("samples", []) if its[0] in tids]},
                       separators=(",", ":")) for tick in ticks]


def stretched(lines: List[str], times: List[int]) -> str:
    """The ticks at those times, over and over, after all that went before them."""
    by_time: Dict[int, List[str]] = {}
    for line in lines:
        found = re.search(r"\b\d{19}\b", line)
        by_time.setdefault(int(found[0]) if found else 0, []).append(line + "\n")
    text = [line for ns, its in by_time.items() if ns < times[0] for line in its]
    for tick in range(TICKS):
        ns = times[tick % len(times)]
        text += [line.replace(str(ns), str(times[0] + tick * TICK_NS)) for line in by_time.get(ns, [])]
    return "".join(text)


def write_job(folder: Path, source: Path, count: int) -> None:
    """A recording for each rank, made from the steady ticks of a real one's."""
    events = [json.loads(line) for line in (source / "x-events.ndjson").read_text().splitlines()]
    ranks = {event["rank"]: event for event in events if event["type"] == "rank"}
    times = [int(ns) for ns in re.findall(r"\b\d{19}\b", (source / "x-sys.csv").read_text())][-16:-4]
    paths = [*source.glob("x*.csv"), source / "x-stacks.ndjson"]
    texts = {own: {path.name[1:]: stretched(own_lines(path, ranks[own]["pid"], own), times) for path in paths}
             for own in (0, 2)}
    folder.mkdir()
    for rank in range(count):
        own = 2 if rank == STRAGGLER else 0
        for ending, text in texts[own].items():
            (folder / f"rank{rank}{ending}").write_text(text)
        start = next(event for event in events if event.get("pid") == ranks[own]["pid"])
        header = {**events[0], "host": f"node{rank}", "rank": rank, "launch": "a", "targets": [start["pid"]]}
        told = [header, {**start, "role": "target"}, {**ranks[own], "rank": rank, "world_size": count},
                {**events[-1], "time_ns": times[0] + TICKS * TICK_NS}]
        (folder / f"rank{rank}-events.ndjson").write_text("".join(json.dumps(line) + "\n" for line in told))


def large_job(folder: Path, samples: int) -> None:
    print(f"{RANKS} PyTorch ranks of ten minutes each")
    folder, name = Path(os.environ.get("GPUWHY_KEEP", folder)), "gloo_one_late_on_cards"
    answer_of(folder, IN_STEP, name, record.cases_of(IN_STEP)[name])
    job, eighth = folder / "job", folder / "eighth"
    for path, count in (job, RANKS), (eighth, RANKS // 8):
        if not path.exists():
            write_job(path, folder / name / "out", count)
    os.sync()
    mawk_s, _ = cost_of(["mawk", "-F,", "{ sum += $4 } END { print sum }", *map(str, job.iterdir())])
    job_s, memory = cost_of([str(GPUWHY), "explain", str(job)])
    json_s, json_memory = cost_of([str(GPUWHY), "explain", "--json", str(job)])
    eighth_s, _ = cost_of([str(GPUWHY), "explain", str(eighth)])
    found = json.loads(subprocess.check_output([GPUWHY, "explain", "--json", job]))["culprit_ranks"]
    report("the straggler", str(found), str([STRAGGLER]), found == [STRAGGLER])
    size = sum(path.stat().st_size for path in job.iterdir())
    report(f"explain / mawk, on {size / 1e9:.1f} GB", f"{job_s:.2f} / {mawk_s:.2f} s = {job_s / mawk_s:.2f}",
           "at most 2", job_s <= 2 * mawk_s)
    report("with --json", f"{json_s / mawk_s:.2f}", "at most 2", json_s <= 2 * mawk_s)
    report("memory", f"{memory:.0f} MiB; {json_memory:.0f} with --json", "under 256", json_memory < 256)
    report("the job / an eighth of it", f"{job_s:.2f} / {eighth_s:.2f} s = {job_s / eighth_s:.1f}", "about 8",
           job_s <= 9 * eighth_s)
    judge_report(job)


BENCHMARKS = [culprits, look, large_job]
