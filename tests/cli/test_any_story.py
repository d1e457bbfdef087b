"""Whatever comes together in a recording, every command that reads it has an answer."""

import os
import random

import pytest

from support import jobs
from support.programs import GPUWHY
from support.runs import strict_json
from support.stories import MAIN, child, thread
from test_account import STALE
from test_causes import MACHINE
from test_device_time import Traced
from test_frames import late_frame
from test_jobs_recorded import Timed

STORIES = int(os.environ.get("STORIES", 40))
WAITS = ["run", "gpu", "vsync", "lock:102", f"lock:{MAIN}", "lock:999", "futex", "semaphore", "gil",
         "pipe:300", "pipe:999", "socket:300+301", "child", "network", "disk", "memory", "sleep", "deadline",
         "poll", "stopped", "other"]
TORCH = "/env/lib/python3.12/site-packages/torch"
FRAMES = ["step train.py 4", "<listcomp> train.py 5", "<module> <string> 1", "...  0", "...  n0", "?  n0",
          "spin a.c n3", "poll /lib/libc.so.6 n0", "cuStreamSynchronize /usr/lib/libcuda.so.1 n0",
          "MPI_Allreduce /usr/lib/libmpi.so n0", "item [built-in] 0", "collect [garbage~collector] 0",
          "_find_and_load <frozen~importlib._bootstrap> 1", f"all_reduce {jobs.C10D} 9",
          f"backward {TORCH}/autograd/graph.py 8", f"fetch {TORCH}/utils/data/_utils/fetch.py 52"]
EVENTS = [("gpu_xid", dict(gpu_index=0, xid=79)),
          ("gpu_lost", dict(gpu_index=1)), ("gpu_ok", dict(gpu_index=1)),
          ("process_exit", dict(pid=300, ppid=MAIN, name="worker", role="descendant", signal=9)),
          ("process_start", dict(pid=301, ppid=MAIN, name="worker", role="descendant", age_ms=5)),
          ("gpu_rival", dict(gpu_index=0, pid=999, name="rival", util_pct=60)),
          ("cpu_rival", dict(pid=999, name="rival", cpu_pct=100)), ("peer", dict(pid=999, name="rival")),
          ("no_stacks", dict(pid=300, name="worker", reason="yama"))]


def some_stack(chance):
    kinds = chance.sample(FRAMES, chance.randint(1, 4))
    return ", ".join(chance.choices(kinds, k=chance.choice([1, 2, 4, 4, 128])))


def some_places(chance):
    return [(1, chance.choice(WAITS).split(":")[0], some_stack(chance)) for _ in range(chance.randint(0, 2))]


class Mixed(Timed, Traced):
    def some_threads(self):
        def conduct():
            return dict(cpu=pick([0, 3, 50, 100]), queued=pick([0, 0, 60]), wakes=pick([0, 1, 60]),
                        waits=f"{pick(WAITS)} {pick(WAITS)}" if pick([0, 1]) else pick(WAITS),
                        at=some_places(self.random))
        pick = self.random.choice
        threads = [thread(**conduct()), thread(102, "loader", **conduct()),
                   child(300, **conduct()), child(301, **conduct())]
        return [one for one in threads if self.random.random() < 0.8]

    def add_freeze(self):
        pick = self.random.choice
        other = dict(pid=MAIN, tid=pick([102, 0]), name="loader", wait=pick(["run", "disk", "other"]))
        self.event("freeze", pid=MAIN, tid=MAIN, name="app", start_ns=self.now_ns - 2 * 10**9,
                   duration_ns=2 * 10**9, ended=True, kind="futex", wait=pick(WAITS).split(":")[0],
                   holder=pick([None, other]), waker={"kind": pick(["thread", "timeout"]), **other})

    def add_phase(self):
        pick, sometimes = self.random.choice, lambda: self.random.random() < 0.3
        threads, util = self.some_threads(), pick([None, 0, 20, 60, 95, 95, [95, 10]])
        machine = dict(pick(list(MACHINE.values()))[2]) if sometimes() else {}
        if self.random.random() < 0.1:
            machine["gpu"] = STALE
        machine.setdefault("progress", pick([None, None, 0, 60]))
        if sometimes():
            machine.setdefault("procs", {pick([MAIN, 300, 999]): ("app", pick([100, 8000]))})
        job = sometimes() and {"holder": pick([None, "gfx"]), pick(["prep", "fence", "queue"]): 400}
        use = sometimes() and pick(["launch_gap", "sync_gap", "transfer", "host_gap"])
        scope = sometimes() and pick(["load", "step"])
        if scope:
            self.scope("begin", scope)
        for _ in range(pick([1, 3, 8, 20])):
            if use:
                self.divide(0.5, util, *threads, **{"work": 30, use: 70})
            else:
                self.play(0.5, util, *threads, **machine)
            if job:
                self.job(**job)
        if scope:
            self.scope("end", scope)
        if sometimes():
            looks = [(MAIN, "app", pick(WAITS)), (102, "loader", pick(WAITS))]
            late_frame(self, 46, *looks[:pick([0, 1, 2])])
        if sometimes():
            self.add_freeze()
        if sometimes():
            kind, fields = pick(EVENTS)
            self.event(kind, **fields)


@pytest.mark.parametrize("seed", range(STORIES))
def test_any_story_is_explained_and_shown(gpuwhy, tmp_path, seed):
    choose = random.Random(seed)
    story = Mixed(gpuwhy, interval_ms=choose.choice([100, 500]), seed=seed)
    for _ in range(choose.choice([1, 2, 3, 6])):
        story.add_phase()
    if choose.random() < 0.3:
        story.exit(choose.choice([0, 1]))
    answer = story.explain()
    assert answer["idle_s"] >= 0 and all(0 <= one["confidence"] <= 1 for one in answer["episodes"])
    assert story.run("explain").out.strip() and story.run("top", "--once").out.strip()
    assert "gpus" in strict_json(story.run("top", "--json").out.encode())
    if answer["gpu_util_pct"] is not None:
        assert strict_json(story.run("compare", story.prefix, "--json").out.encode())["failures"] == 0
    story.run("report", "-o", tmp_path / "report.html")
    story.run("export", "-o", tmp_path / "trace.json")
    assert strict_json((tmp_path / "trace.json").read_bytes())["traceEvents"]
    if story.lines["stacks"]:
        assert story.run("stacks").out.strip()


@pytest.mark.parametrize("seed", range(STORIES // 4))
def test_any_job_is_explained_and_shown(gpuwhy, tmp_path, seed):
    chance = random.Random(seed)
    pick = chance.choice
    hosts = jobs.cluster(gpuwhy, pick([1, 2, 3]), pick([1, 2, 4]), pick([(0,), (0, 7)]),
                         has_gpus=chance.random() < 0.8, has_stacks=chance.random() < 0.8)

    def some_conduct():
        at = pick([jobs.ALL_REDUCE, jobs.BARRIER, jobs.RECV, jobs.FETCH, some_stack(chance)])
        return pick([jobs.stepping(pick([0, 0.4]), pick([0.02, 0.5]), pick([True, False]), at),
                     jobs.standing(at, pick(["futex", "run", "network", "disk"]), pick([0, 100]))])

    for _ in range(pick([1, 2, 4])):
        seconds, usual, odd_ones = pick([1, 8, 20]), some_conduct(), {pick(range(6)): some_conduct()}
        for host in hosts:
            host.go(seconds, lambda rank: odd_ones.get(rank, usual), progress=pick([None, None, 10]))
            if host.pids and chance.random() < 0.2:
                host.end(pick(list(host.pids)), pick([None, 0, 1, 137]))
    answer = jobs.explain_all(hosts)
    assert set(answer["culprit_ranks"]) <= {rank for host in hosts for rank in host.gpus}
    job = hosts[0].prefix.parent
    assert gpuwhy.exactly(GPUWHY, "explain", job).finish().out and hosts[0].run("top", "--once").out
    gpuwhy.exactly(GPUWHY, "report", job, "-o", tmp_path / "report.html").finish()
    if hosts[0].has_gpus:
        assert gpuwhy.exactly(GPUWHY, "compare", job, job, "--threshold", 5).finish().out
