"""Jobs of real PyTorch ranks on gloo, started by torchrun or by torch.multiprocessing.spawn.

`python on_gloo.py CASE` is the launcher. The cases are healthy jobs, stragglers, hangs and deaths. They were
written without sight of the rules that they measure, and their labels are model-labelled. The models are
tiny: a step's time is that of a pretend card, or of a pause where there is none.

    ranks, gpus  how many there are; rank r has card r
    culprits     exactly the ranks that a right answer blames
    status       the statuses that are right; a straggler without cards loses no GPU time, so may be unknown
    function     where a culprit spends the time
    look_s       when a look from outside begins; such a job runs until it is killed, or for a minute
"""

import contextlib
import ctypes
import datetime
import os
import queue
import random
import resource
import signal
import socket
import subprocess
import sys
import time

import card
import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, Dataset, DistributedSampler

CASES = {
    "ddp_in_step": {"ranks": 2, "gpus": 2, "culprits": [], "status": ["healthy"]},
    "ddp_with_loaders_and_log": {"ranks": 4, "gpus": 4, "culprits": [], "status": ["healthy"], "look_s": 14},
    "ddp_validates_together": {"ranks": 4, "gpus": 4, "culprits": [], "status": ["healthy"]},
    "pipeline_with_bubble": {"ranks": 2, "gpus": 2, "culprits": [],
                             "status": ["healthy", "unknown", "losing_time"]},
    "spawned_with_jitter": {"ranks": 4, "gpus": 0, "culprits": [],
                            "status": ["healthy", "unknown", "losing_time"]},
    "ddp_starved_loader": {"ranks": 4, "gpus": 4, "culprits": [2], "status": ["losing_time"]},
    "ddp_mild_augmentation": {"ranks": 2, "gpus": 2, "culprits": [1], "status": ["losing_time"],
                              "function": "augment"},
    "ddp_clock_left_locked": {"ranks": 4, "gpus": 4, "culprits": [3], "status": ["losing_time"]},
    "ddp_slow_checkpoint": {"ranks": 2, "gpus": 2, "culprits": [0], "status": ["losing_time"],
                            "function": "save_checkpoint"},
    "async_two_miss_the_cache": {"ranks": 4, "gpus": 0, "culprits": [1, 3], "look_s": 14,
                                 "status": ["losing_time", "unknown"], "function": "fetch_batch"},
    "spawned_slow_rewards": {"ranks": 2, "gpus": 2, "culprits": [0], "status": ["losing_time"],
                             "function": "compute_rewards"},
    "barrier_on_first_rank_only": {"ranks": 4, "gpus": 4, "culprits": [0], "status": ["hung"]},
    "ddp_loader_stuck_long_ago": {"ranks": 4, "gpus": 4, "culprits": [1], "status": ["hung"], "look_s": 18},
    "ddp_silent_tracker": {"ranks": 2, "gpus": 0, "culprits": [0], "status": ["hung"],
                           "function": "post_metrics"},
    "stage_lost_its_feeder": {"ranks": 4, "gpus": 4, "culprits": [2], "status": ["hung"],
                              "function": "next_mask"},
    "ddp_label_out_of_range": {"ranks": 4, "gpus": 4, "culprits": [3], "status": ["failed"]},
    "ddp_killed_rank": {"ranks": 4, "gpus": 0, "culprits": [1], "status": ["failed"]},
    "spawned_segfault": {"ranks": 2, "gpus": 2, "culprits": [1], "status": ["failed"]},
}

PR_SET_PDEATHSIG = 1
LIFE_S, TIMEOUT_S, ENDLESS = 60, 5.5, 10000
WIDTH, CLASSES, BATCH = 32, 10, 4


def job(spawned=False, nccl=False, ddp=True):
    """With `nccl` a waiting rank's card reads 100%; without, it is idle."""
    def mark(function):
        vars(function).update(spawned=spawned, nccl=nccl, ddp=ddp)
        return function
    return mark


def end_with_parent(_worker=None):
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


class Samples(Dataset):
    def __init__(self, count, read):
        self.count, self.read = count, read

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        self.read(index)
        return torch.randn(WIDTH), index % CLASSES


class Trainer:
    def __init__(self, work, rank):
        case = CASES[work.__name__]
        self.rank, self.size, self.nccl = rank, case["ranks"], work.nccl
        dist.init_process_group("gloo", f"file://{os.environ['SCRATCH']}/store", rank=rank,
                                world_size=self.size)
        self.model = torch.nn.Linear(WIDTH, CLASSES)
        if work.ddp:
            self.model = DistributedDataParallel(self.model)
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.01)
        dist.barrier()
        if "look_s" not in case:
            dist.group.WORLD.set_timeout(datetime.timedelta(seconds=TIMEOUT_S))
        self.gpu = card.attach(rank, vram_mib=9000, blocking=True, nccl=work.nccl) if case["gpus"] else None

    def loader(self, steps, read=lambda index: None):
        samples = Samples(steps * BATCH * self.size, read)
        return DataLoader(samples, BATCH, sampler=DistributedSampler(samples, shuffle=False), num_workers=1,
                          worker_init_fn=end_with_parent, multiprocessing_context="fork")

    def waiting(self):
        return self.gpu.collective() if self.nccl else contextlib.nullcontext()

    def compute(self, seconds):
        if self.gpu:
            self.gpu.step(seconds)
        else:
            card.compute(seconds * 0.4 / self.size)
            time.sleep(seconds * (1 - 0.4 / self.size))

    def step(self, seconds, batch=None):
        """With DistributedDataParallel, the backward pass waits for the other ranks."""
        inputs, labels = batch or (torch.randn(BATCH, WIDTH), torch.randint(CLASSES, [BATCH]))
        loss = torch.nn.functional.cross_entropy(self.model(inputs), labels)
        self.compute(seconds)
        self.optimizer.zero_grad()
        with self.waiting():
            loss.backward()
        self.optimizer.step()
        return loss.detach()

    def average_gradients(self):
        pending = [dist.all_reduce(weights.grad, async_op=True) for weights in self.model.parameters()]
        with self.waiting():
            for reduction in pending:
                reduction.wait()

    def pass_on(self, seconds, direction, group=None):
        """One microbatch through this stage of a pipeline: forward is 1, and backward -1."""
        activations = torch.zeros(BATCH, WIDTH)
        if 0 <= self.rank - direction < self.size:
            with self.waiting():
                dist.recv(activations, self.rank - direction, group)
        self.compute(seconds)
        if 0 <= self.rank + direction < self.size:
            with self.waiting():
                dist.send(activations, self.rank + direction, group)


def write_log(seconds):
    card.compute(seconds, holds_gil=True)


def augment(seconds):
    card.compute(seconds)


def compute_rewards(seconds):
    card.compute(seconds, holds_gil=True)


def fetch_batch(seconds):
    time.sleep(seconds)


def save_checkpoint(model, shards):
    for shard in range(shards):
        torch.save(model.state_dict(), os.path.join(os.environ["SCRATCH"], f"shard-{shard}.pt"))
        time.sleep(0.25)


def post_metrics(loss):
    with socket.create_server(("127.0.0.1", 0)) as tracker:
        with socket.create_connection(tracker.getsockname()) as connection:
            connection.sendall(f"loss {loss}\n".encode())
            connection.recv(1)


def next_mask(masks):
    return masks.get()


@job()
def ddp_in_step(me):
    """Healthy: two ranks do the same work."""
    for _ in range(24):
        me.step(0.3)


@job(nccl=True)
def ddp_with_loaders_and_log(me):
    """Healthy: the loaders keep up, and rank 0 logs the mean loss for under 2% of the time."""
    for step, batch in enumerate(me.loader(ENDLESS, lambda index: augment(0.002))):
        loss = me.step(0.3, batch)
        if step % 3 == 0:
            with me.waiting():
                dist.all_reduce(loss)
            if me.rank == 0:
                write_log(0.015)


@job(nccl=True)
def ddp_validates_together(me):
    """Healthy: after each epoch all ranks validate for about as long, and gather their scores."""
    for _ in range(2):
        for _ in range(8):
            me.step(0.3)
        for _ in range(6):
            me.compute(0.2 * random.uniform(0.97, 1.03))
        with me.waiting():
            dist.all_gather_object([None] * me.size, {"accuracy": random.random()})


@job(ddp=False)
def pipeline_with_bubble(me):
    """Healthy: two stages of a GPipe schedule wait for each other equally, and the last has the loss."""
    for _ in range(6):
        for _ in range(6):
            me.pass_on(0.05, 1)
        if me.rank == 1:
            me.step(0.01)
        for _ in range(6):
            me.pass_on(0.1, -1)


@job(spawned=True, ddp=False)
def spawned_with_jitter(me):
    """Healthy: steps vary by up to 8%, and the gradients are reduced asynchronously."""
    for _ in range(40):
        me.step(0.15 * random.uniform(0.92, 1.08))
        me.average_gradients()


@job(nccl=True)
def ddp_starved_loader(me):
    """Rank 2's loader takes twice a step's time for each batch."""
    for batch in me.loader(20, lambda index: fetch_batch(0.08 if me.rank == 2 else 0.004)):
        me.step(0.15, batch)


@job(nccl=True)
def ddp_mild_augmentation(me):
    """Rank 1's larger images make its steps 22% longer."""
    for _ in range(28):
        augment(0.047 if me.rank == 1 else 0.002)
        me.step(0.2)


@job()
def ddp_clock_left_locked(me):
    """Card 3 was left at an application clock of 60%, and the other cards idle while it catches up."""
    if me.rank == 3:
        me.gpu.set(sm_clock=1635, graphics_clock=1635, clock_reasons=0x2, power=150000)
    for _ in range(22):
        me.step(0.3 if me.rank == 3 else 0.18)


@job()
def ddp_slow_checkpoint(me):
    """Rank 0 saves to slow storage for 2.5 s while rank 1 is at a barrier, and then both go on."""
    for step in range(22):
        me.step(0.2)
        if step == 11:
            if me.rank == 0:
                save_checkpoint(me.model, 10)
            dist.barrier()


@job(ddp=False)
def async_two_miss_the_cache(me):
    """Ranks 1 and 3 fetch every batch from afar, while the others wait for asynchronous all-reduces."""
    for _ in range(ENDLESS):
        fetch_batch(random.uniform(0.17, 0.2) if me.rank % 2 else 0.003)
        me.step(0.1)
        me.average_gradients()


@job(spawned=True)
def spawned_slow_rewards(me):
    """Rank 0 scores the rollouts of both ranks on the CPU, and broadcasts the rewards."""
    for _ in range(20):
        if me.rank == 0:
            compute_rewards(0.18)
        dist.broadcast(torch.zeros(BATCH), 0)
        me.step(0.15)


@job(nccl=True, ddp=False)
def barrier_on_first_rank_only(me):
    """A barrier is inside `if rank == 0`, while the others go on to an all-reduce and time out."""
    savers = dist.new_group(timeout=datetime.timedelta(seconds=LIFE_S))
    for step in range(ENDLESS):
        loss = me.step(0.2)
        with me.waiting():
            if (me.rank, step) == (0, 9):
                dist.barrier(savers)
            dist.all_reduce(loss)


@job()
def ddp_loader_stuck_long_ago(me):
    """A read in rank 1's loader has not returned since long before the look."""
    for batch in me.loader(ENDLESS, lambda index: fetch_batch(LIFE_S if index == 129 else 0.002)):
        me.step(0.2, batch)


@job()
def ddp_silent_tracker(me):
    """Rank 0 waits for a tracker that never answers, and rank 1 times out in its backward pass."""
    for step in range(ENDLESS):
        loss = me.step(0.15)
        if (me.rank, step) == (0, 12):
            post_metrics(loss)


@job(nccl=True, ddp=False)
def stage_lost_its_feeder(me):
    """Stage 2 waits on a queue that nothing fills any more, and the others time out in send and recv."""
    masks, stages = queue.Queue(), dist.new_group(timeout=datetime.timedelta(seconds=TIMEOUT_S))
    for mask in range(14 if me.rank == 2 else 100):
        masks.put(mask)
    while True:
        for _ in range(4):
            next_mask(masks)
            me.pass_on(0.025, 1, stages)
        for _ in range(4):
            me.pass_on(0.05, -1, stages)


@job(nccl=True)
def ddp_label_out_of_range(me):
    """Rank 3 raises on a bad label, and the others lose their connections or are ended by torchrun."""
    for step, (inputs, labels) in enumerate(me.loader(100)):
        me.step(0.2, (inputs, labels + CLASSES * ((me.rank, step) == (3, 18))))


@job()
def ddp_killed_rank(me):
    """Rank 1 gets SIGKILL, as from the kernel when memory runs out."""
    for step in range(ENDLESS):
        me.step(0.15)
        if (me.rank, step) == (1, 25):
            signal.raise_signal(signal.SIGKILL)


@job(spawned=True)
def spawned_segfault(me):
    """Rank 1 has a segmentation fault in native code."""
    for step in range(ENDLESS):
        me.step(0.2)
        if (me.rank, step) == (1, 18):
            ctypes.string_at(0)


def run_rank(rank, name):
    end_with_parent()
    signal.alarm(LIFE_S)
    work = globals()[name]
    work(Trainer(work, rank))
    dist.barrier()
    dist.destroy_process_group()


def main():
    name = sys.argv[1]
    if "TORCHELASTIC_RUN_ID" in os.environ:
        return run_rank(int(os.environ["RANK"]), name)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.environ.update(GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS="1", TORCH_DISABLE_SHARE_RDZV_TCP_STORE="1")
    size = CASES[name]["ranks"]
    if globals()[name].spawned:
        torch.multiprocessing.spawn(run_rank, [name], size)
        return 0
    return subprocess.call(
        [sys.executable, "-m", "torch.distributed.run", "--nnodes", "1", "--nproc-per-node", str(size),
         "--local-addr", "127.0.0.1", "--rdzv-backend", "c10d", "--rdzv-id", "t", "--rdzv-endpoint",
         f"{os.environ['SCRATCH']}/rdzv", "--rdzv-conf", "store_type=file", __file__, name],
        preexec_fn=end_with_parent)


if __name__ == "__main__":
    sys.exit(main())
