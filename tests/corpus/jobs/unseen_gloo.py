"""Jobs of 2 and 4 ranks of real PyTorch on gloo: healthy ones, stragglers, hangs and deaths.

They were written without sight of how gpuwhy judges a job, and their labels are model-labelled.
`unseen_gloo.py CASE` is the launcher, and needs an interpreter that has PyTorch. Each case is the function
of that name, which every rank runs.
"""

import contextlib
import ctypes
import datetime
import os
import resource
import signal
import subprocess
import sys
import threading
import time

import card

CASES = {
    "u_gloo_plain_ddp": {"ranks": 4, "gpus": 4, "culprits": [], "status": ["healthy"]},
    "u_gloo_accumulation": {"ranks": 2, "gpus": 2, "culprits": [],
                            "status": ["healthy", "unknown", "losing_time"], "look_s": 13},
    "u_gloo_deep_stage": {"ranks": 4, "gpus": 4, "culprits": [],
                          "status": ["healthy", "unknown", "losing_time"]},
    "u_gloo_cpu_pair": {"ranks": 2, "gpus": 0, "culprits": [],
                        "status": ["healthy", "unknown", "losing_time"]},
    "u_gloo_remote_samples": {"ranks": 4, "gpus": 4, "culprits": [3], "status": ["losing_time"],
                              "function": "__getitem__"},
    "u_gloo_histograms": {"ranks": 2, "gpus": 2, "culprits": [0], "status": ["losing_time"],
                          "function": "log_histograms"},
    "u_gloo_power_brake": {"ranks": 4, "gpus": 4, "culprits": [1], "status": ["losing_time"], "look_s": 14},
    "u_gloo_long_documents": {"ranks": 4, "gpus": 0, "culprits": [1, 2], "status": ["losing_time"],
                              "function": "tokenize"},
    "u_gloo_stray_barrier": {"ranks": 4, "gpus": 4, "culprits": [0], "status": ["hung"]},
    "u_gloo_stuck_upload": {"ranks": 4, "gpus": 4, "culprits": [2], "status": ["hung"],
                            "function": "flush_artifacts", "look_s": 18},
    "u_gloo_lock_twice": {"ranks": 2, "gpus": 0, "culprits": [1], "status": ["hung"],
                          "function": "update_vocabulary"},
    "u_gloo_endless_kernel": {"ranks": 4, "gpus": 4, "culprits": [3], "status": ["hung"]},
    "u_gloo_wrong_shape": {"ranks": 4, "gpus": 4, "culprits": [2], "status": ["failed"]},
    "u_gloo_abort": {"ranks": 2, "gpus": 2, "culprits": [1], "status": ["failed"]},
}
SPAWNED = {"u_gloo_cpu_pair", "u_gloo_histograms", "u_gloo_endless_kernel", "u_gloo_abort"}
LIKE_NCCL = {"u_gloo_plain_ddp", "u_gloo_histograms", "u_gloo_power_brake", "u_gloo_stray_barrier",
             "u_gloo_stuck_upload", "u_gloo_wrong_shape"}


def use_torchrun(name):
    os.environ["TORCH_DISABLE_SHARE_RDZV_TCP_STORE"] = "1"
    return subprocess.Popen([
        sys.executable, "-m", "torch.distributed.run", "--nnodes", "1", "--local-addr", "127.0.0.1",
        "--nproc-per-node", str(CASES[name]["ranks"]), "--rdzv-backend", "c10d", "--rdzv-id", "t",
        "--rdzv-endpoint", os.environ["SCRATCH"] + "/rdzv", "--rdzv-conf", "store_type=file", __file__, name])


if __name__ == "__main__" and "RANK" not in os.environ:
    os.environ.update(GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS="1")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.argv[1] not in SPAWNED:  # This launcher is spared the seconds that importing PyTorch takes.
        sys.exit(use_torchrun(sys.argv[1]).wait())

import torch  # noqa: E402
import torch.distributed as dist  # noqa: E402


class Trainer:
    def __init__(self, name, rank):
        self.rank, self.size, self.gpu, self.busy = rank, CASES[name]["ranks"], None, contextlib.nullcontext
        self.model = torch.nn.Sequential(torch.nn.Linear(32, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1))
        self.gradients, self.group = torch.zeros(4096), None
        dist.init_process_group("gloo", init_method=f"file://{os.environ['SCRATCH']}/store", rank=rank,
                                world_size=self.size)
        if CASES[name]["gpus"]:
            self.gpu = card.attach(rank, blocking=True, nccl=name in LIKE_NCCL)
            self.busy = self.gpu.collective if name in LIKE_NCCL else self.busy

    def wrap(self):
        self.model = torch.nn.parallel.DistributedDataParallel(self.model)

    def time_out_after(self, seconds):
        self.group = dist.new_group(timeout=datetime.timedelta(seconds=seconds))

    def training_step(self, seconds, batch=None):
        loss = self.model(torch.randn(8, 32) if batch is None else batch).square().mean()
        if self.gpu:
            self.gpu.step(seconds)
        else:
            time.sleep(seconds)
        with self.busy():
            loss.backward()
        self.model.zero_grad()

    def sync_gradients(self):
        with self.busy():
            dist.all_reduce(self.gradients, group=self.group)


class Samples(torch.utils.data.Dataset):
    def __init__(self, latency_s):
        self.latency_s = latency_s

    def __len__(self):
        return 8 * 32

    def __getitem__(self, index):
        time.sleep(self.latency_s)
        return torch.randn(32)


def log_histograms():
    card.compute(0.025, holds_gil=True)


def tokenize(seconds):
    card.compute(seconds)


def flush_artifacts(seconds):
    uploader = threading.Thread(target=time.sleep, args=[seconds], daemon=True)
    uploader.start()
    uploader.join()


def update_vocabulary(lock, has_new_word):
    with lock:
        if has_new_word:
            update_vocabulary(lock, False)


def u_gloo_plain_ddp(me):
    """Nothing: DistributedDataParallel on four equal ranks."""
    me.wrap()
    for _ in range(32):
        me.training_step(0.16)


def u_gloo_accumulation(me):
    """Nothing: two ranks meet only at every fourth batch."""
    me.wrap()
    for step in range(280):
        with me.model.no_sync() if step % 4 < 3 else contextlib.nullcontext():
            me.training_step(0.065)


def u_gloo_deep_stage(me):
    """Nothing: stage 1 of a pipeline has more GPU work than the others."""
    for _ in range(50):
        if me.rank:
            dist.recv(me.gradients, me.rank - 1)
        me.gpu.step([0.05, 0.095, 0.06, 0.055][me.rank])
        if me.rank < me.size - 1:
            dist.send(me.gradients, me.rank + 1)
    dist.barrier()


def u_gloo_cpu_pair(me):
    """Nothing: two spawned ranks without cards do equal work."""
    for step in range(50):
        tokenize(0.02)
        me.training_step(0.07)
        me.sync_gradients()
        if step % 10 == 9:
            dist.all_gather([torch.zeros(1), torch.zeros(1)], torch.ones(1))


def u_gloo_remote_samples(me):
    """Rank 3's data set fetches each sample slowly, and the others wait in the backward pass."""
    me.wrap()
    for batch in torch.utils.data.DataLoader(Samples(0.011 if me.rank == 3 else 0), batch_size=8):
        me.training_step(0.07, batch)


def u_gloo_histograms(me):
    """Rank 0 logs for a fifth of each step."""
    for _ in range(44):
        me.training_step(0.095)
        if me.rank == 0:
            log_histograms()
        me.sync_gradients()


def u_gloo_power_brake(me):
    """The power brake holds rank 1's card at 40% of its clock, and every card reads 100%."""
    if me.rank == 1:
        me.gpu.set(sm_clock=1092, graphics_clock=1092, clock_reasons=0x88, power=130000)
    for _ in range(95):
        me.training_step(0.2 if me.rank == 1 else 0.08)
        me.sync_gradients()


def u_gloo_long_documents(me):
    """Ranks 1 and 2 get the long documents in turn."""
    for step in range(32):
        tokenize(0.1 if me.rank == 1 + step % 2 else 0.002)
        me.training_step(0.05)
        me.sync_gradients()


def u_gloo_stray_barrier(me):
    """Rank 0 alone enters a barrier while the others reduce, until the group times out."""
    me.time_out_after(5.5)
    for step in range(100):
        me.training_step(0.08)
        if (me.rank, step) == (0, 14):
            with me.busy():
                dist.barrier(me.group)
        me.sync_gradients()


def u_gloo_stuck_upload(me):
    """Rank 2 has long been joining a thread that does not end when it is first seen."""
    me.time_out_after(23)
    for step in range(100):
        me.training_step(0.08)
        if step == 6:
            flush_artifacts(3600 if me.rank == 2 else 0)
        me.sync_gradients()


def u_gloo_lock_twice(me):
    """Rank 1 takes a lock that it holds, until rank 0's watchdog ends the job."""
    me.wrap()
    lock = threading.Lock()
    for step in range(100):
        if me.rank == 0:
            signal.alarm(6)
        update_vocabulary(lock, (me.rank, step) == (1, 15))
        me.training_step(0.07)


def u_gloo_endless_kernel(me):
    """A kernel on rank 3's card never ends, and the other cards idle until the group times out."""
    me.time_out_after(5.5)
    for step in range(100):
        me.training_step(3600 if (me.rank, step) == (3, 14) else 0.08)
        me.sync_gradients()


def u_gloo_wrong_shape(me):
    """Rank 2 gets a batch of the wrong shape, and raises an exception."""
    for step in range(100):
        me.training_step(0.09, torch.randn(8, 31 if (me.rank, step) == (2, 30) else 32))
        try:
            me.sync_gradients()
        except RuntimeError:
            time.sleep(1.5)  # Rank 2's sockets close before it ends, and a victim must not overtake it.
            raise


def u_gloo_abort(me):
    """Native code aborts rank 1, and rank 0 loses its connection."""
    me.wrap()
    for step in range(100):
        if (me.rank, step) == (1, 40):
            os.abort()
        me.training_step(0.08)


def work(rank, name):
    # torchrun gives each rank a process group of its own, which a signal to the launcher's would miss.
    ctypes.CDLL(None).prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG
    if os.getppid() == 1:
        sys.exit(1)
    globals()[name](Trainer(name, rank))
    dist.destroy_process_group()


if __name__ == "__main__":
    if "RANK" in os.environ:
        work(int(os.environ["RANK"]), sys.argv[1])
    else:
        torch.multiprocessing.spawn(work, args=(sys.argv[1],), nprocs=CASES[sys.argv[1]]["ranks"])
