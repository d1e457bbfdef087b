"""Recordings of jobs of many ranks that are written to order."""

import json

from .stories import MAIN, Story, child, explained, thread

C10D = "/env/lib/python3.12/site-packages/torch/distributed/distributed_c10d.py"
CUDA = "/env/lib/python3.12/site-packages/torch/cuda/__init__.py"
ON_GPU = f"synchronize {CUDA} 9, train train.py 50"
ALL_REDUCE = f"all_reduce {C10D} 7, train train.py 54"
BARRIER = f"barrier {C10D} 8, evaluate train.py 70, train train.py 58"
RECV = f"recv {C10D} 9, train train.py 40"
PREPARE = "prepare data.py 20, train train.py 48"
FETCH = "fetch_batch data.py 36, train train.py 47"


def conduct(load, *places, wakes=20, **counters):
    """A rank's load, and its places: each a share of its time, a wait and frames."""
    places = [place for place in places if place[0] > 0]
    blocked = [wait for share, wait, _ in places if wait != "run" for _ in range(max(round(20 * share), 1))]
    return load, dict(cpu=100 * sum(share for share, wait, _ in places if wait == "run"), at=places,
                      waits=" ".join(blocked or ["futex"]), wakes=wakes, **counters)


def stepping(own=0.0, waiting=0.02, reads_busy=True, at=ALL_REDUCE):
    """It spends those shares in code of its own and waiting for the others, and the rest on its GPU."""
    work = 1 - own - waiting
    return conduct(round(100 * (work + waiting * reads_busy)),
                   (own, "run", PREPARE), (work, "gpu", ON_GPU), (waiting, "futex", at))


def standing(at, wait="futex", load=0, **counters):
    return conduct(load, (1, wait, at), wakes=0, **counters)


def late(*slow, lag=0.4, **how):
    return lambda rank: stepping(lag, **how) if rank in slow else stepping(0, lag + 0.02, **how)


class Host(Story):
    """One recording, of the ranks that are on one host."""

    def __init__(self, gpuwhy, numbers, size=None, name="x", host="box", skew_s=0, launcher="torch",
                 has_gpus=True, has_stacks=True, job="j"):
        super().__init__(gpuwhy, name, seed=name)
        self.prefix.parent.mkdir(exist_ok=True)
        self.now_ns += skew_s * 10**9
        header = json.loads(self.lines["events"].pop())
        self.lines["events"].append(json.dumps({**header, "host": host, "time_ns": self.now_ns}))
        self.has_gpus, self.has_stacks, self.pids, self.gpus = has_gpus, has_stacks, {}, {}
        self.event("process_start", pid=MAIN, ppid=1, name="launcher", role="target", age_ms=10**6)
        self.launch(numbers, size or len(numbers), launcher, job)

    def launch(self, numbers, size, launcher="torch", job="j", first_gpu=0, key=lambda number: number):
        for local, number in enumerate(numbers):
            pid = self.pids[key(number)] = 200 + len(self.lines["events"])
            self.gpus[key(number)] = first_gpu + local
            self.event("process_start", pid=pid, ppid=MAIN, name="python", role="descendant", age_ms=10**6)
            if launcher:
                self.event("rank", pid=pid, launcher=launcher, job=job, rank=number, world_size=size,
                           local_rank=local, local_size=len(numbers))
        return self

    def go(self, seconds, conduct_of, is_listed=True, **more):
        loads, threads = [0] * (max(self.gpus.values()) + 1), [thread(name="launcher", waits="child")]
        for rank, pid in self.pids.items():
            loads[self.gpus[rank]], how = conduct_of(rank)
            threads.append(child(pid, "python", **{**how, "at": how["at"] * self.has_stacks}))
        procs = {pid: ("python", 4000, self.gpus[rank]) for rank, pid in self.pids.items()}
        return self.play(seconds, (lambda: loads) if self.has_gpus else None, *threads,
                         procs=procs if self.has_gpus and is_listed else {}, **more)

    def end(self, rank, status=None, ago_ms=None, **fields):
        told = {"exit_status": status, "signal": status and status > 128 and status - 128 or None,
                "ended_us_ago": ago_ms and 1000 * ago_ms, **fields}
        return self.event("process_exit", pid=self.pids.pop(rank), ppid=MAIN, name="python",
                          role="descendant",
                          **{name: value for name, value in told.items() if value is not None})


def cluster(gpuwhy, hosts, each, skews_s=(0,), **how):
    return [Host(gpuwhy, range(i * each, (i + 1) * each), hosts * each, f"job/node{i}", f"node{i}",
                 skews_s[i % len(skews_s)], **how) for i in range(hosts)]


def explain_all(hosts):
    for host in hosts:
        host.save()
    return explained(hosts[0].gpuwhy, hosts[0].prefix.parent)
