"""Jobs of plain-Python ranks that meet over loopback sockets, pipes or a multiprocessing barrier.

`python on_sockets.py CASE` is the launcher, and gives its ranks the variables of torchrun, Slurm, Open MPI
or DeepSpeed, or forks them with none. The cases are healthy jobs, stragglers, hangs and deaths. They were
written without sight of the rules that they measure, and their labels are model-labelled.

    ranks, gpus  how many there are; rank r has card r
    culprits     exactly the ranks that a right answer blames
    status       the statuses that are right; a straggler without cards loses no GPU time, so may be unknown
    function     where a culprit spends the time
    look_s       when a look from outside begins; such a job runs until it is killed, or for a minute
"""

import contextlib
import ctypes
import json
import multiprocessing
import os
import random
import resource
import signal
import socket
import subprocess
import sys
import threading
import time

import card

CASES = {
    "sixteen_in_step": {"ranks": 16, "gpus": 16, "culprits": [], "status": ["healthy"]},
    "jittery_kernels": {"ranks": 8, "gpus": 8, "culprits": [], "status": ["healthy"]},
    "first_rank_keeps_the_log": {"ranks": 4, "gpus": 4, "culprits": [], "status": ["healthy"]},
    "stages_with_their_own_code": {"ranks": 4, "gpus": 4, "culprits": [],
                                   "status": ["healthy", "unknown", "losing_time"]},
    "parameter_server": {"ranks": 5, "gpus": 0, "culprits": [], "look_s": 3,
                         "status": ["healthy", "unknown", "losing_time"]},
    "forked_solvers": {"ranks": 3, "gpus": 0, "culprits": [],
                       "status": ["healthy", "unknown", "losing_time"]},
    "long_accumulation": {"ranks": 2, "gpus": 2, "culprits": [], "status": ["healthy"], "look_s": 3},
    "everyone_collects_garbage": {"ranks": 4, "gpus": 4, "culprits": [0, 1, 2, 3],
                                  "status": ["healthy", "unknown", "losing_time"]},
    "untokenized_shard": {"ranks": 8, "gpus": 8, "culprits": [5], "status": ["losing_time"],
                          "function": "tokenize"},
    "slightly_slow_mount": {"ranks": 4, "gpus": 4, "culprits": [2], "status": ["losing_time"],
                            "function": "read_shard"},
    "three_on_a_slow_disk": {"ranks": 12, "gpus": 12, "culprits": [3, 4, 10], "status": ["losing_time"],
                             "function": "read_shard", "look_s": 4},
    "two_take_turns": {"ranks": 6, "gpus": 6, "culprits": [1, 4], "status": ["losing_time"],
                       "function": "decode_video"},
    "overheated_card": {"ranks": 8, "gpus": 8, "culprits": [6], "status": ["losing_time"]},
    "slow_upload_that_ends": {"ranks": 4, "gpus": 4, "culprits": [0], "status": ["losing_time"],
                              "function": "upload_checkpoint"},
    "oversized_partition": {"ranks": 6, "gpus": 0, "culprits": [3], "status": ["losing_time", "unknown"],
                            "function": "solve"},
    "overloaded_stage": {"ranks": 4, "gpus": 4, "culprits": [], "status": ["losing_time"]},
    "lock_taken_twice": {"ranks": 8, "gpus": 8, "culprits": [3], "status": ["hung"],
                         "function": "flush_metrics"},
    "lone_barrier": {"ranks": 5, "gpus": 5, "culprits": [4], "status": ["hung"]},
    "stopped_long_ago": {"ranks": 16, "gpus": 0, "culprits": [11], "status": ["hung"], "look_s": 9},
    "endless_resampling": {"ranks": 3, "gpus": 3, "culprits": [1], "status": ["hung"],
                           "function": "sample_negatives", "look_s": 7},
    "kernel_never_ends": {"ranks": 4, "gpus": 4, "culprits": [2], "status": ["hung"]},
    "two_on_a_dead_mount": {"ranks": 7, "gpus": 7, "culprits": [0, 5], "status": ["hung"],
                            "function": "open_shard"},
    "killed_for_memory": {"ranks": 8, "gpus": 8, "culprits": [7], "status": ["failed"]},
    "corrupt_record": {"ranks": 6, "gpus": 0, "culprits": [2], "status": ["failed"]},
    "crash_that_nobody_notices": {"ranks": 4, "gpus": 4, "culprits": [1], "status": ["failed", "hung"]},
    "short_shard_leaves_early": {"ranks": 3, "gpus": 3, "culprits": [2], "status": ["failed"]},
}

PR_SET_PDEATHSIG = 1
LIMIT_S, LOOKED_AT_LIMIT_S, WATCHDOG_S = 9, 60, 5.5
FORKING = multiprocessing.get_context("fork")


def pytorch_variables(rank, size):
    return dict(RANK=rank, LOCAL_RANK=rank, WORLD_SIZE=size, MASTER_ADDR="127.0.0.1",
                MASTER_PORT=os.environ.get("PORT", 29500))


def torchrun(rank, size):
    return dict(pytorch_variables(rank, size), LOCAL_WORLD_SIZE=size, GROUP_RANK=0, GROUP_WORLD_SIZE=1,
                ROLE_NAME="default", ROLE_RANK=rank, ROLE_WORLD_SIZE=size, OMP_NUM_THREADS=1,
                TORCHELASTIC_RUN_ID="none", TORCHELASTIC_RESTART_COUNT=0, TORCHELASTIC_MAX_RESTARTS=0)


def deepspeed(rank, size):
    return dict(pytorch_variables(rank, size), LOCAL_SIZE=size, CROSS_RANK=0, CROSS_SIZE=1,
                CUDA_VISIBLE_DEVICES=",".join(map(str, range(size))))


def srun(rank, size):
    return dict(SLURM_PROCID=rank, SLURM_LOCALID=rank, SLURM_NTASKS=size, SLURM_NPROCS=size, SLURM_NODEID=0,
                SLURM_NNODES=1, SLURM_JOB_ID=48213, SLURM_JOBID=48213, SLURM_STEP_ID=0, SLURM_STEPID=0,
                SLURM_STEP_NUM_TASKS=size, SLURM_TASKS_PER_NODE=size)


def torchrun_under_srun(rank, size):
    """Every rank inherits the variables of Slurm's only task."""
    return srun(0, 1) | torchrun(rank, size)


def mpirun(rank, size):
    return dict(OMPI_COMM_WORLD_RANK=rank, OMPI_COMM_WORLD_LOCAL_RANK=rank, OMPI_COMM_WORLD_NODE_RANK=rank,
                OMPI_COMM_WORLD_SIZE=size, OMPI_COMM_WORLD_LOCAL_SIZE=size, OMPI_UNIVERSE_SIZE=size,
                PMIX_RANK=rank, PMIX_NAMESPACE=1739325441)


def job(launcher, wiring, nccl=False, watchdog=False):
    """`launcher` is None to fork, and `wiring` is ring or star (of TCP), pipes (a ring) or barrier.

    With `nccl` a waiting rank's card reads 100%, and no rank learns of a peer's death. With `watchdog` a
    rank aborts when it has waited for too long.
    """
    def mark(function):
        vars(function).update(launcher=launcher, wiring=wiring, nccl=nccl, watchdog=watchdog)
        return function
    return mark


class Rank:
    def __init__(self, work, rank, inputs, outputs, gate=None):
        self.work, self.case = work, CASES[work.__name__]
        self.rank, self.size = rank, self.case["ranks"]
        self.inputs, self.outputs, self.gate = inputs, outputs, gate
        self.gpu, self.waits_since, self.random = None, None, random.Random(rank)

    def run(self):
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        self.barrier()
        if self.case["gpus"]:
            self.gpu = card.attach(self.rank, vram_mib=9000, blocking=True, nccl=self.work.nccl)
        if self.work.watchdog:
            card.start_thread("pt_nccl_watchdg", self.keep_watch)
        self.work(self)

    def keep_watch(self):
        while time.monotonic() - (self.waits_since or time.monotonic()) < WATCHDOG_S:
            time.sleep(0.1)
        print(f"[Rank {self.rank}] Watchdog caught collective operation timeout", file=sys.stderr, flush=True)
        os.abort()

    def steps(self, count=100000):
        """Yields each step's number, and reduces the gradients after it."""
        for number in range(count):
            yield number
            self.all_reduce()

    def train(self, seconds):
        if self.gpu:
            self.gpu.launch(seconds / 3)
            self.gpu.backward(seconds * 2 / 3)
        else:
            card.compute(seconds * 0.4 / self.size)
            time.sleep(seconds * (1 - 0.4 / self.size))

    @contextlib.contextmanager
    def waiting(self):
        with self.gpu.collective() if self.gpu and self.work.nccl else contextlib.nullcontext():
            self.waits_since = time.monotonic()
            yield
            self.waits_since = None

    def send(self, tag):
        for output in self.outputs:
            os.write(output, tag)

    def receive(self, tag):
        """What belongs to another collective is never matched."""
        for source in self.inputs:
            while (message := os.read(source, 1)) != tag:
                if not message:
                    raise ConnectionError("connection closed by peer")

    def exchange(self, tag):
        with self.waiting():
            if self.gate:
                self.gate.wait()
            elif self.work.wiring == "star" and self.rank == 0:
                self.receive(tag)
                self.send(tag)
            else:
                for _ in range(1 if self.work.wiring == "star" else self.size - 1):
                    self.send(tag)
                    self.receive(tag)

    def all_reduce(self):
        self.exchange(b"r")

    def barrier(self):
        self.exchange(b"b")


def write_log(seconds):
    card.compute(seconds, holds_gil=True)


def tokenize(seconds):
    card.compute(seconds, holds_gil=True)


def collect_garbage(seconds):
    card.compute(seconds, holds_gil=True)


def decode_video(seconds):
    card.compute(seconds)


def solve(seconds):
    card.compute(seconds)


def read_shard(seconds):
    time.sleep(seconds)


def upload_checkpoint(parts):
    for _ in range(parts):
        card.compute(0.005)
        time.sleep(0.12)


def flush_metrics(lock):
    with lock:
        write_log(0.001)


def sample_negatives(generator, positives):
    while generator.randrange(100) in positives:
        pass


def open_shard(rank):
    os.mkfifo(path := os.path.join(os.environ["SCRATCH"], f"shard-{rank}.tar"))
    return open(path, "rb")


def embed(me, seconds):
    tokenize(0.002)
    me.gpu.step(seconds)


def attend(me, seconds):
    me.train(seconds)


def score(me, seconds):
    me.gpu.launch(seconds)
    write_log(0.004)
    me.gpu.synchronize()


def pipeline(me, seconds, batches, in_flight=6):
    """The last stage tells the first of each batch that is done."""
    stage = [embed, attend, attend, score][me.rank]
    for number in range(batches):
        if me.rank or number >= in_flight:
            with me.waiting():
                me.receive(b"p")
        stage(me, seconds[me.rank])
        me.send(b"p")
    me.barrier()


@job(srun, "ring", nccl=True)
def sixteen_in_step(me):
    """Healthy: sixteen ranks do the same work."""
    for _ in me.steps(16):
        me.train(0.4)


@job(torchrun, "ring", nccl=True)
def jittery_kernels(me):
    """Healthy: every step of every rank is up to 4% longer or shorter."""
    for _ in me.steps(25):
        me.train(0.25 * me.random.uniform(0.96, 1.04))


@job(deepspeed, "star")
def first_rank_keeps_the_log(me):
    """Healthy: rank 0 logs for 2% of the time, and writes a summary after the others have left."""
    for step in me.steps(25):
        me.train(0.25)
        if me.rank == 0 and step % 4 == 3:
            write_log(0.02)
    if me.rank == 0:
        write_log(0.15)


@job(mpirun, "pipes")
def stages_with_their_own_code(me):
    """Healthy: the stages of a pipeline run different code, for about as long."""
    pipeline(me, [0.096, 0.1, 0.099, 0.097], 60)


@job(srun, "star")
def parameter_server(me):
    """Healthy: rank 0 only serves four equal workers, so it nearly always waits."""
    for _ in me.steps():
        if me.rank:
            me.train(0.15)


@job(None, "barrier")
def forked_solvers(me):
    """Healthy: three forked ranks read and solve equal parts."""
    for _ in me.steps(50):
        read_shard(0.1)
        solve(0.02 * me.random.uniform(0.9, 1.1))


@job(torchrun, "ring", nccl=True)
def long_accumulation(me):
    """Healthy: the ranks meet only every four seconds, and wait for their own cards in between."""
    for _ in me.steps():
        for _ in range(10):
            me.train(0.4)


@job(deepspeed, "ring")
def everyone_collects_garbage(me):
    """Each rank in turn pauses for as long, so each is the straggler of some steps."""
    for step in me.steps(32):
        if step % me.size == me.rank:
            collect_garbage(0.05)
        me.train(0.15)


@job(srun, "ring", nccl=True)
def untokenized_shard(me):
    """Rank 5's shard is missing from the cache, so it tokenizes in every step."""
    for _ in me.steps(24):
        tokenize(0.12 if me.rank == 5 else 0.001)
        me.train(0.15)


@job(mpirun, "star")
def slightly_slow_mount(me):
    """Rank 2's reads make its steps 20% longer."""
    for _ in me.steps(28):
        read_shard(0.044 if me.rank == 2 else 0.003)
        me.train(0.2)


@job(deepspeed, "ring", nccl=True)
def three_on_a_slow_disk(me):
    """Three ranks of twelve read from one slow disk."""
    for _ in me.steps():
        read_shard(me.random.uniform(0.15, 0.18) if me.rank in (3, 4, 10) else 0.003)
        me.train(0.17)


@job(torchrun, "pipes", nccl=True)
def two_take_turns(me):
    """Ranks 1 and 4 get the long videos, in alternate steps."""
    for step in me.steps(22):
        decode_video(0.15 if me.rank == (1, 4)[step % 2] else 0.002)
        me.train(0.15)


@job(mpirun, "ring", nccl=True)
def overheated_card(me):
    """Heat holds card 6 at half its clock, while all cards read 100%."""
    if me.rank == 6:
        me.gpu.set(sm_clock=1365, graphics_clock=1365, clock_reasons=0x48, temperature=93, power=170000)
    for _ in me.steps(22):
        me.train(0.3 if me.rank == 6 else 0.15)


@job(torchrun, "star", nccl=True)
def slow_upload_that_ends(me):
    """Rank 0 uploads a checkpoint for 3.5 s while the others are at a barrier, and then all go on."""
    for step in me.steps(20):
        me.train(0.18)
        if step == 10:
            if me.rank == 0:
                upload_checkpoint(28)
            me.barrier()


@job(None, "barrier")
def oversized_partition(me):
    """Rank 3's part of the mesh is twenty times the others'."""
    for _ in me.steps(40):
        read_shard(0.03)
        solve(0.12 if me.rank == 3 else 0.006)


@job(deepspeed, "ring")
def overloaded_stage(me):
    """The third stage of a pipeline has too many layers, and the others idle. Stages differ by design."""
    pipeline(me, [0.05, 0.06, 0.18, 0.055], 36)


@job(torchrun_under_srun, "ring", nccl=True, watchdog=True)
def lock_taken_twice(me):
    """Rank 3 waits for a lock that it holds. The watchdog of a rank that waits for it aborts first."""
    lock = threading.Lock()
    for step in me.steps():
        me.train(0.2)
        with lock if (me.rank, step) == (3, 10) else contextlib.nullcontext():
            flush_metrics(lock)


@job(mpirun, "ring", nccl=True)
def lone_barrier(me):
    """Only rank 4 sees a new best loss, and enters a barrier while the others reduce."""
    for step in me.steps():
        me.train(0.2)
        if (me.rank, step) == (4, 10):
            me.barrier()


@job(srun, "star")
def stopped_long_ago(me):
    """Rank 11 was stopped by a signal some seconds before the look."""
    for step in me.steps():
        me.train(0.2)
        if (me.rank, step) == (11, 6):
            signal.raise_signal(signal.SIGSTOP)


@job(None, "barrier")
def endless_resampling(me):
    """Rank 1 has a user who liked every item, and has spun in search of another since before the look."""
    for step in me.steps():
        sample_negatives(me.random, range(100 if (me.rank, step) == (1, 8) else 10))
        me.train(0.15)


@job(deepspeed, "ring", nccl=True, watchdog=True)
def kernel_never_ends(me):
    """A kernel of rank 2 never ends, so it waits for its card, and all cards read 100%."""
    for step in me.steps():
        me.gpu.launch(0.07)
        me.gpu.backward(card.FOR_EVER_S if (me.rank, step) == (2, 10) else 0.13)


@job(srun, "pipes")
def two_on_a_dead_mount(me):
    """The next shards of ranks 0 and 5 never open, and all cards are idle until the time limit."""
    for step in me.steps():
        if step == 10 and me.rank in (0, 5):
            open_shard(me.rank)
        me.train(0.2)


@job(deepspeed, "ring", nccl=True)
def killed_for_memory(me):
    """Rank 7 gets SIGKILL, and the launcher ends the others."""
    for step in me.steps():
        me.train(0.2)
        if (me.rank, step) == (7, 20):
            signal.raise_signal(signal.SIGKILL)


@job(srun, "ring")
def corrupt_record(me):
    """Rank 2 raises on a truncated record, and then the others do, as their connections close."""
    for step in me.steps():
        json.loads('{"text": "ab' if (me.rank, step) == (2, 25) else '{"text": "abc"}')
        me.train(0.15)


@job(srun, "ring", nccl=True)
def crash_that_nobody_notices(me):
    """Rank 1 has a segmentation fault, and the others wait for it until the time limit."""
    for step in me.steps():
        me.train(0.2)
        if (me.rank, step) == (1, 10):
            ctypes.string_at(0)


@job(None, "pipes")
def short_shard_leaves_early(me):
    """Rank 2 runs out of batches and exits with 0, and the others fail in their next all-reduce."""
    for _ in me.steps(20 if me.rank == 2 else 30):
        me.train(0.2)


def connection():
    with socket.create_server(("127.0.0.1", 0)) as server:
        ends = socket.create_connection(server.getsockname()), server.accept()[0]
    for end in ends:
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return [end.detach() for end in ends]


def wire(wiring, size):
    """Gives the descriptors that each rank reads, and those that it writes."""
    if wiring == "barrier":
        return [([], [])] * size
    links = [os.pipe() if wiring == "pipes" else connection() for _ in range(size - (wiring == "star"))]
    if wiring == "star":
        return [([hub for hub, _ in links],) * 2, *(([spoke],) * 2 for _, spoke in links)]
    return [([links[rank - 1][0]], [links[rank][1]]) for rank in range(size)]


def launch(work):
    case = CASES[work.__name__]
    size = case["ranks"]
    links = wire(work.wiring, size)
    descriptors = {end for inputs, outputs in links for end in inputs + outputs}
    gate = FORKING.Barrier(size) if work.wiring == "barrier" else None

    def run_forked(rank):
        for end in descriptors.difference(*links[rank]):
            os.close(end)
        Rank(work, rank, *links[rank], gate).run()

    def start(rank):
        """Gives the process, and a function that gives its exit code."""
        if not work.launcher:
            process = FORKING.Process(target=run_forked, args=[rank])
            process.start()
            return process, lambda: process.exitcode
        variables = {name: str(value) for name, value in work.launcher(rank, size).items()}
        process = subprocess.Popen(
            [sys.executable, __file__, *[f"--local_rank={rank}"] * (work.launcher is deepspeed), sys.argv[1]],
            env=dict(os.environ, **variables, WIRES=json.dumps(links[rank])), pass_fds=sum(links[rank], []))
        return process, process.poll

    processes, polls = zip(*map(start, range(size)))
    for end in [] if work.nccl else descriptors:
        os.close(end)
    deadline = time.monotonic() + (LOOKED_AT_LIMIT_S if "look_s" in case else LIMIT_S)
    ends_at_failure = work.launcher not in (srun, None)
    while None in (codes := [poll() for poll in polls]):
        if time.monotonic() > deadline or ends_at_failure and any(codes):
            for process in processes:
                process.kill() if time.monotonic() > deadline + 0.5 else process.terminate()
        time.sleep(0.1)
    if any(codes):
        sys.exit(f"the ranks ended with {codes}")


def main():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    work = globals()[sys.argv[-1]]
    if "WIRES" not in os.environ:
        return launch(work)
    name = {srun: "SLURM_PROCID", mpirun: "OMPI_COMM_WORLD_RANK"}.get(work.launcher, "RANK")
    Rank(work, int(os.environ[name]), *json.loads(os.environ["WIRES"])).run()


if __name__ == "__main__":
    main()
