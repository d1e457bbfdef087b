"""Jobs of 2 to 16 plain-Python ranks: healthy ones, stragglers, hangs and deaths.

They were written without sight of how gpuwhy judges a job, and their labels are model-labelled.
`unseen_light.py CASE` is the launcher. Each case is the function of that name, which every rank runs.
"""

import contextlib
import ctypes
import fcntl
import mmap
import multiprocessing
import os
import queue
import random
import resource
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import card

CASES = {
    "u_ring_of_eight": {"ranks": 8, "gpus": 8, "culprits": [], "status": ["healthy"]},
    "u_heavy_head": {"ranks": 4, "gpus": 4, "culprits": [], "status": ["healthy", "unknown", "losing_time"]},
    "u_cpu_trio": {"ranks": 3, "gpus": 0, "culprits": [], "status": ["healthy", "unknown", "losing_time"]},
    "u_chatty_chief": {"ranks": 4, "gpus": 4, "culprits": [], "status": ["healthy"]},
    "u_train_and_validate": {"ranks": 6, "gpus": 6, "culprits": [], "status": ["healthy"], "look_s": 3},
    "u_sixteen_folds": {"ranks": 16, "gpus": 0, "culprits": [],
                        "status": ["healthy", "unknown", "losing_time"]},
    "u_shared_bucket": {"ranks": 4, "gpus": 4, "culprits": [],
                        "status": ["healthy", "unknown", "losing_time"]},
    "u_last_to_leave": {"ranks": 2, "gpus": 2, "culprits": [],
                        "status": ["healthy", "unknown", "losing_time"]},
    "u_larger_images": {"ranks": 4, "gpus": 4, "culprits": [2], "status": ["losing_time"],
                        "function": "decode_jpegs"},
    "u_two_cold_mounts": {"ranks": 8, "gpus": 8, "culprits": [1, 6], "status": ["losing_time"],
                          "function": "read_shard"},
    "u_blocked_fan": {"ranks": 4, "gpus": 4, "culprits": [3], "status": ["losing_time"]},
    "u_cache_refills": {"ranks": 6, "gpus": 6, "culprits": [0, 2, 5], "status": ["losing_time"],
                        "function": "refill_shuffle_buffer"},
    "u_stage_builds_masks": {"ranks": 4, "gpus": 4, "culprits": [1], "status": ["losing_time"],
                             "function": "build_attention_mask"},
    "u_long_snapshot": {"ranks": 5, "gpus": 5, "culprits": [0], "status": ["losing_time"],
                        "function": "write_snapshot"},
    "u_one_of_twelve": {"ranks": 12, "gpus": 0, "culprits": [7], "status": ["losing_time"],
                        "function": "reset_simulator", "look_s": 3},
    "u_low_power_limit": {"ranks": 3, "gpus": 3, "culprits": [1], "status": ["losing_time"]},
    "u_prefetcher_gone": {"ranks": 4, "gpus": 4, "culprits": [1], "status": ["hung"],
                          "function": "next_batch"},
    "u_lone_evaluation": {"ranks": 5, "gpus": 5, "culprits": [3], "status": ["hung"]},
    "u_stale_build_lock": {"ranks": 8, "gpus": 8, "culprits": [5], "status": ["hung"],
                           "function": "load_extension", "look_s": 12},
    "u_endless_sampling": {"ranks": 3, "gpus": 0, "culprits": [2], "status": ["hung"],
                           "function": "draw_negatives"},
    "u_suspended": {"ranks": 6, "gpus": 6, "culprits": [4], "status": ["hung"], "look_s": 8},
    "u_silent_tracker": {"ranks": 4, "gpus": 4, "culprits": [2], "status": ["hung"],
                         "function": "post_metrics"},
    "u_out_of_memory": {"ranks": 8, "gpus": 8, "culprits": [6], "status": ["failed"]},
    "u_nan_loss": {"ranks": 4, "gpus": 4, "culprits": [1], "status": ["failed"]},
    "u_bad_pointer": {"ranks": 5, "gpus": 0, "culprits": [3], "status": ["failed"]},
    "u_truncated_map": {"ranks": 3, "gpus": 3, "culprits": [0], "status": ["failed"]},
}

# The variables for the rank, the local rank and the number of ranks.
VARIABLES = {
    "torchrun": ["RANK", "LOCAL_RANK", "WORLD_SIZE"],
    "deepspeed": ["RANK", "LOCAL_RANK", "WORLD_SIZE"],
    "slurm": ["SLURM_PROCID", "SLURM_LOCALID", "SLURM_NTASKS"],
    "mpi": ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_SIZE"],
    None: [],
}


def take(link):
    if not link.recv(1):
        time.sleep(0.2)  # as long as it takes to abort a communicator
        raise ConnectionResetError("a peer closed its connection")


def dial(family, address):
    while True:
        link = socket.socket(family)
        if link.connect_ex(address) == 0:
            return link
        link.close()
        time.sleep(0.02)


class Rank:
    def __init__(self, name, rank, shared):
        self.rank, self.size, self.shared, self.turn = rank, CASES[name]["ranks"], shared, 0
        self.gpu, self.busy, self.random = None, contextlib.nullcontext, random.Random(rank)
        if CASES[name]["gpus"]:
            nccl = globals()[name].nccl
            self.gpu = card.attach(rank, blocking=True, nccl=nccl)
            self.busy = self.gpu.collective if nccl else self.busy
        self.connect()

    def connect(self):
        pass

    def forward_backward(self, seconds):
        self.gpu.step(seconds * self.random.uniform(0.985, 1.015))


class Star(Rank):
    """TCP, through rank 0."""

    def connect(self):
        address = "127.0.0.1", int(os.environ["PORT"])
        if self.rank:
            self.links = [dial(socket.AF_INET, address)]
        else:
            with socket.create_server(address) as server:
                self.links = [server.accept()[0] for _ in range(self.size - 1)]
        self.allreduce_grads()

    def allreduce_grads(self):
        with self.busy():
            if self.rank:
                self.links[0].send(b"g")
            for link in self.links:
                take(link)
            for link in [] if self.rank else self.links:
                link.send(b"s")


class Ring(Rank):
    """Unix sockets to both neighbours, which also serve a pipeline."""

    def connect(self):
        with socket.create_server(f"ring{self.rank}", family=socket.AF_UNIX) as server:
            self.right = dial(socket.AF_UNIX, f"ring{(self.rank + 1) % self.size}")
            self.left = server.accept()[0]
        self.exchange_chunks()

    def exchange_chunks(self):
        with self.busy():
            for _ in range(self.size - 1):
                self.right.send(b"c")
                take(self.left)

    def recv_activations(self):
        if self.rank:
            with self.busy():
                take(self.left)
                self.left.send(b"k")

    def send_activations(self):
        if self.rank < self.size - 1:
            with self.busy():
                self.right.send(b"a")
                take(self.right)


class Files(Rank):
    """A file for each rank that grows by a byte a step, polled."""

    def connect(self):
        self.marks = [os.open(f"done{rank}", os.O_RDWR | os.O_CREAT) for rank in range(self.size)]
        self.wait_for_everyone()

    def wait_for_everyone(self):
        self.turn += os.write(self.marks[self.rank], b".")
        with self.busy():
            while any(os.fstat(mark).st_size < self.turn for mark in self.marks):
                time.sleep(0.005)


class Memory(Rank):
    """Counters in shared memory, a row for each collective, polled."""

    def connect(self):
        with open("counters", "a+b") as file:
            file.truncate(4096)
            self.counts = memoryview(mmap.mmap(file.fileno(), 4096)).cast("i")
        self.average_gradients()

    def _poll(self, row):
        self.counts[row + self.rank] += 1
        with self.busy():
            while min(self.counts[row:row + self.size]) < self.counts[row + self.rank]:
                time.sleep(0.002)

    def average_gradients(self):
        self._poll(0)

    def gather_predictions(self):
        self._poll(64)


class Gate(Rank):
    """A multiprocessing.Barrier."""

    @staticmethod
    def share(context, size):
        return context.Barrier(size)

    def end_of_round(self, timeout=None):
        with self.busy():
            self.shared.wait(timeout)


class Pipes(Rank):
    """A pipe into each rank, to which all the others write."""

    @staticmethod
    def share(context, size):
        return [context.Pipe(duplex=False) for _ in range(size)]

    def swap_updates(self):
        with self.busy():
            for rank, (_, inlet) in enumerate(self.shared):
                if rank != self.rank:
                    inlet.send(self.turn)
            for _ in range(self.size - 1):
                self.shared[self.rank][0].recv()


def job(launcher, meeting, nccl=False, grace_s=0.3):
    """`grace_s` is how long the launcher leaves the other ranks alone once one has failed."""
    def note(function):
        vars(function).update(launcher=launcher, meeting=meeting, nccl=nccl, grace_s=grace_s)
        return function
    return note


def decode_jpegs(seconds):
    card.compute(seconds)


def read_shard(seconds):
    time.sleep(seconds)


def refill_shuffle_buffer():
    time.sleep(0.11)


def build_attention_mask():
    card.compute(0.08, holds_gil=True)


def write_snapshot():
    with open("snapshot", "wb", buffering=0) as file:
        for _ in range(22):
            file.write(bytes(65536))
            time.sleep(0.1)


def rollout(seconds):
    card.compute(0.002)
    time.sleep(seconds)


def reset_simulator():
    select.select([], [], [], 0.15)


def next_batch(batches):
    return batches.get()


def load_extension():
    with open("build.lock", "w") as forgotten, open("build.lock") as lock:
        fcntl.flock(forgotten, fcntl.LOCK_EX)
        fcntl.flock(lock, fcntl.LOCK_EX)


def draw_negatives(positives):
    item = 0
    while item in positives:
        item = (item * 5 + 1) % 64


def post_metrics():
    with socket.create_server(("127.0.0.1", 0)) as tracker:
        with socket.create_connection(tracker.getsockname()) as link:
            link.sendall(b"POST /metrics HTTP/1.0\r\n\r\n")
            link.recv(100)


@job("slurm", Ring, nccl=True)
def u_ring_of_eight(me):
    """Nothing: eight equal ranks in a ring."""
    for _ in range(38):
        me.forward_backward(0.13)
        me.exchange_chunks()


@job("deepspeed", Ring)
def u_heavy_head(me):
    """Nothing: the last stage of a pipeline has twice the GPU work of the others."""
    for _ in range(55):
        me.recv_activations()
        me.forward_backward([0.04, 0.045, 0.045, 0.09][me.rank])
        me.send_activations()


@job(None, Gate)
def u_cpu_trio(me):
    """Nothing: three ranks without cards fetch and decode equal amounts."""
    for _ in range(45):
        read_shard(0.09)
        decode_jpegs(0.008)
        me.end_of_round()


@job("torchrun", Star, nccl=True)
def u_chatty_chief(me):
    """Nothing: rank 0 has an idle uploader thread, and logs for 2 ms every fifth step."""
    if me.rank == 0:
        card.start_thread("uploader", next_batch, queue.Queue())
    for step in range(48):
        me.forward_backward(0.1)
        me.allreduce_grads()
        if me.rank == 0 and step % 5 == 0:
            card.compute(0.002, holds_gil=True)


@job("mpi", Memory, nccl=True)
def u_train_and_validate(me):
    """Nothing: all ranks change between training and validation together."""
    for _ in range(6):
        for _ in range(9):
            me.forward_backward(0.12)
            me.average_gradients()
        me.forward_backward(0.5)
        me.gather_predictions()


@job("slurm", Files)
def u_sixteen_folds(me):
    """Nothing: sixteen equal ranks without cards poll files."""
    for _ in range(22):
        rollout(0.2 * me.random.uniform(0.99, 1.01))
        me.wait_for_everyone()


@job("torchrun", Pipes)
def u_shared_bucket(me):
    """No rank's fault: storage is equally slow for all of them."""
    for _ in range(35):
        read_shard(0.06)
        me.forward_backward(0.08)
        me.swap_updates()


@job("mpi", Star)
def u_last_to_leave(me):
    """Nothing: rank 1 ends well 0.4 s before rank 0, which runs a last batch alone."""
    for _ in range(60):
        me.forward_backward(0.075)
        me.allreduce_grads()
    if me.rank == 0:
        me.forward_backward(0.4)


@job("torchrun", Memory, nccl=True)
def u_larger_images(me):
    """Rank 2 decodes for longer, which takes a fifth of each step."""
    for _ in range(42):
        decode_jpegs(0.026 if me.rank == 2 else 0.001)
        me.forward_backward(0.1)
        me.average_gradients()


@job("slurm", Star)
def u_two_cold_mounts(me):
    """Ranks 1 and 6 read slowly, while the others' cards idle."""
    for _ in range(32):
        read_shard(me.random.uniform(0.08, 0.1) if me.rank in (1, 6) else 0.002)
        me.forward_backward(0.07)
        me.allreduce_grads()


@job("mpi", Ring, nccl=True)
def u_blocked_fan(me):
    """Rank 3's card is throttled by heat, and every card reads 100%."""
    if me.rank == 3:
        me.gpu.set(temperature=91, sm_clock=1500, graphics_clock=1500, clock_reasons=0x20, power=190000)
    for _ in range(36):
        me.forward_backward(0.08 * (2730 / 1500 if me.rank == 3 else 1))
        me.exchange_chunks()


@job("deepspeed", Files, nccl=True)
def u_cache_refills(me):
    """Ranks 0, 2 and 5 take turns at being late."""
    for step in range(30):
        if me.rank == (2, 5, 0)[step % 3]:
            refill_shuffle_buffer()
        me.forward_backward(0.07)
        me.wait_for_everyone()


@job("torchrun", Ring, nccl=True)
def u_stage_builds_masks(me):
    """Host code holds up stage 1 of a pipeline, whose stage 3 has the most GPU work."""
    for _ in range(42):
        me.recv_activations()
        if me.rank == 1:
            build_attention_mask()
        me.forward_backward(0.06 if me.rank == 3 else 0.04)
        me.send_activations()


@job("slurm", Gate, nccl=True)
def u_long_snapshot(me):
    """Rank 0 writes a checkpoint for 2.2 s, and the job goes on."""
    for step in range(40):
        me.forward_backward(0.09)
        if me.rank == 0 and step == 17:
            write_snapshot()
        me.end_of_round()


@job(None, Pipes)
def u_one_of_twelve(me):
    """Rank 7's simulator has to be reset in every round."""
    for _ in range(40):
        if me.rank == 7:
            reset_simulator()
        rollout(0.09)
        me.swap_updates()


@job(None, Gate)
def u_low_power_limit(me):
    """Rank 1's card was left at half its power limit, and the others idle for a quarter of each step."""
    if me.rank == 1:
        me.gpu.set(power_limit=160000, power=159000, sm_clock=2050, graphics_clock=2050, clock_reasons=0x4)
    for _ in range(44):
        me.forward_backward(0.09 * (2730 / 2050 if me.rank == 1 else 1))
        me.end_of_round()


@job("slurm", Ring, nccl=True)
def u_prefetcher_gone(me):
    """Rank 1's prefetching thread ends early, and the rank waits on its queue for ever."""
    def prefetch():
        for batch in range(13 if me.rank == 1 else 1000):
            batches.put(batch)
    batches = queue.Queue(2)
    threading.Thread(target=prefetch, daemon=True).start()
    while True:
        next_batch(batches)
        me.forward_backward(0.08)
        me.exchange_chunks()


@job("deepspeed", Memory, nccl=True)
def u_lone_evaluation(me):
    """Rank 3 has fewer batches, and gathers predictions while the others still average gradients."""
    for _ in range(12 if me.rank == 3 else 13):
        me.forward_backward(0.08)
        me.average_gradients()
    me.gather_predictions()


@job("mpi", Star, nccl=True)
def u_stale_build_lock(me):
    """Rank 5 has waited on a file lock for ten seconds when it is first seen."""
    for step in range(1000):
        if me.rank == 5 and step == 8:
            load_extension()
        me.forward_backward(0.08)
        me.allreduce_grads()


@job(None, Gate)
def u_endless_sampling(me):
    """Rank 2 spins in a loop that cannot end, until the others' barrier times out."""
    for step in range(1000):
        draw_negatives(set(range(64 if (me.rank, step) == (2, 15) else 8)))
        rollout(0.07)
        me.end_of_round(timeout=5.5)


@job("torchrun", Files)
def u_suspended(me):
    """Rank 4 was stopped by SIGSTOP well before it is first seen."""
    for step in range(1000):
        me.forward_backward(0.09)
        if (me.rank, step) == (4, 11):
            os.kill(os.getpid(), signal.SIGSTOP)
        me.wait_for_everyone()


@job("mpi", Ring)
def u_silent_tracker(me):
    """Stage 2 of a pipeline waits for a server's answer, in the same system call as its neighbours."""
    for step in range(1000):
        me.recv_activations()
        me.forward_backward(0.06)
        if (me.rank, step) == (2, 14):
            post_metrics()
        me.send_activations()


@job("slurm", Ring, nccl=True, grace_s=3)
def u_out_of_memory(me):
    """Rank 6 grows and gets SIGKILL, and the others lose their connections one after another."""
    kept = []
    for step in range(1000):
        me.forward_backward(0.1)
        if me.rank == 6:
            kept.append(b"x" * 2**21)
            if step == 30:
                os.kill(os.getpid(), signal.SIGKILL)
        me.exchange_chunks()


@job("deepspeed", Memory, nccl=True, grace_s=0.05)
def u_nan_loss(me):
    """Rank 1 raises an exception, and the launcher ends the others at once."""
    for step in range(1000):
        me.forward_backward(0.08)
        if (me.rank, step) == (1, 40):
            raise FloatingPointError("the loss is NaN")
        me.average_gradients()


@job(None, Gate, grace_s=3)
def u_bad_pointer(me):
    """Rank 3 gets SIGSEGV, and the others' barrier times out 1.5 s later."""
    for step in range(1000):
        rollout(0.08)
        if (me.rank, step) == (3, 35):
            ctypes.string_at(8, 8)
        me.end_of_round(timeout=1.5)


@job("mpi", Star, grace_s=2)
def u_truncated_map(me):
    """Rank 0 gets SIGBUS from a mapped file that was cut short, and the others raise exceptions."""
    path = Path(f"tokens{me.rank}")
    path.write_bytes(bytes(8192))
    with open(path, "r+b") as file:
        tokens = mmap.mmap(file.fileno(), 0)
    for step in range(1000):
        if (me.rank, step) == (0, 38):
            os.truncate(path, 0)
        me.forward_backward(0.08 + tokens[step])
        me.allreduce_grads()


def work(name, rank, shared=None):
    case = globals()[name]
    case(case.meeting(name, rank, shared))


def launch(name):
    case, size = globals()[name], CASES[name]["ranks"]
    context = multiprocessing.get_context("spawn" if case.launcher else "fork")
    shared = case.meeting.share(context, size) if hasattr(case.meeting, "share") else None
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if case.launcher in ("torchrun", "deepspeed"):
        os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=os.environ["PORT"])
    if case.launcher == "deepspeed":
        os.environ.update(CROSS_RANK="0", CROSS_SIZE="1", LOCAL_SIZE=str(size))
    if case.launcher == "slurm":
        os.environ.update(SLURM_JOB_ID="48213", SLURM_STEP_ID="0", SLURM_NODEID="0")
    ranks = []
    for rank in range(size):
        os.environ.update(zip(VARIABLES[case.launcher], map(str, [rank, rank, size])))
        if shared:
            ranks.append(context.Process(target=work, args=[name, rank, shared]))
            ranks[-1].start()
        else:
            ranks.append(subprocess.Popen([sys.executable, __file__, name, f"--local_rank={rank}"]))
    end = time.monotonic() + CASES[name].get("look_s", 0) + 8
    living, has_failed = dict(enumerate(ranks)), False
    while living and time.monotonic() < end:
        time.sleep(0.05)
        for rank, process in list(living.items()):
            code = process.exitcode if shared else process.poll()
            if code is not None:
                del living[rank]
            if code:
                print(f"launcher: rank {rank} ended with {code}", file=sys.stderr)
                end, has_failed = min(end, time.monotonic() + case.grace_s), True
    for process in living.values():
        process.terminate()
        with contextlib.suppress(ProcessLookupError):
            os.kill(process.pid, signal.SIGCONT)
    for process in living.values():
        process.join() if shared else process.wait()
    return int(has_failed or bool(living))


if __name__ == "__main__":
    sys.exit(work(sys.argv[1], int(sys.argv[2].split("=")[1])) if sys.argv[2:] else launch(sys.argv[1]))
