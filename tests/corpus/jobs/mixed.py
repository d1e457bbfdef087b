"""Distributed jobs that are healthy, lag, hang or die, under several launchers and transports.

`mixed.py CASE` is the launcher, and `mixed.py CASE RANK` one of its ranks. The cases with gloo in their
names need PyTorch. All were written without sight of gpuwhy's rules or answers, and the labels in CASES
are model-labelled:

    ranks, gpus  how many ranks and pretend cards there are
    culprits     the ranks that lag, hang or die first
    status       the statuses that are right
    function     the culprits' innermost function in this file, where they are stuck or lose the time
    look_s       if given, the job is first seen this long after its start
"""

import contextlib
import ctypes
import datetime
import fcntl
import json
import mmap
import os
import queue
import random
import resource
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
import zlib
from pathlib import Path

import card

CASES = {
    "m_jitter": {"ranks": 8, "gpus": 8, "culprits": [], "status": ["healthy"]},
    "m_uneven_pipeline": {"ranks": 4, "gpus": 4, "culprits": [], "status": ["healthy"]},
    "m_chief_logs": {"ranks": 6, "gpus": 6, "culprits": [], "status": ["healthy"]},
    "m_shared_validation": {"ranks": 4, "gpus": 4, "culprits": [], "status": ["healthy"]},
    "m_idle_threads_late": {"ranks": 12, "gpus": 12, "culprits": [], "status": ["healthy"], "look_s": 3},
    "m_gloo_ddp": {"ranks": 2, "gpus": 2, "culprits": [], "status": ["healthy"]},
    "m_gloo_accumulation": {"ranks": 4, "gpus": 4, "culprits": [], "status": ["healthy"]},

    "m_slow_mount": {"ranks": 16, "gpus": 16, "culprits": [11], "status": ["losing_time"],
                     "function": "read_shard"},
    "m_hot_card": {"ranks": 8, "gpus": 8, "culprits": [6], "status": ["losing_time"]},
    "m_two_capped_cards": {"ranks": 6, "gpus": 6, "culprits": [1, 4], "status": ["losing_time"]},
    "m_large_images": {"ranks": 2, "gpus": 2, "culprits": [1], "status": ["losing_time"],
                       "function": "decode_images"},
    "m_blocking_upload": {"ranks": 4, "gpus": 4, "culprits": [0], "status": ["losing_time"],
                          "function": "upload_artifacts"},
    "m_starved_loaders": {"ranks": 8, "gpus": 8, "culprits": [2, 3, 7], "status": ["losing_time"],
                          "function": "next_batch"},
    "m_cache_misses_late": {"ranks": 5, "gpus": 5, "culprits": [3], "status": ["losing_time"],
                            "function": "lookup_embeddings", "look_s": 3},
    "m_slow_simulator": {"ranks": 4, "gpus": 0, "culprits": [2], "status": ["losing_time"],
                         "function": "reset_environment"},
    "m_gloo_long_documents": {"ranks": 4, "gpus": 4, "culprits": [1], "status": ["losing_time"],
                              "function": "tokenize"},
    "m_gloo_recompile": {"ranks": 2, "gpus": 2, "culprits": [1], "status": ["losing_time"],
                         "function": "build_kernel"},

    "m_stale_lock": {"ranks": 8, "gpus": 8, "culprits": [5], "status": ["hung"],
                     "function": "load_extension"},
    "m_lone_reduce": {"ranks": 4, "gpus": 4, "culprits": [0], "status": ["hung"]},
    "m_silent_store_late": {"ranks": 6, "gpus": 6, "culprits": [4], "status": ["hung"],
                            "function": "download_object", "look_s": 4},
    "m_endless_sampling_late": {"ranks": 3, "gpus": 3, "culprits": [1], "status": ["hung"],
                                "function": "sample_negatives", "look_s": 4},
    "m_stopped_rank": {"ranks": 8, "gpus": 8, "culprits": [3], "status": ["hung"]},
    "m_two_empty_queues": {"ranks": 12, "gpus": 12, "culprits": [8, 9], "status": ["hung", "failed"],
                           "function": "next_batch"},
    "m_stuck_stage": {"ranks": 4, "gpus": 4, "culprits": [2], "status": ["hung"],
                      "function": "offload_activations"},
    "m_gloo_skipped_batch": {"ranks": 4, "gpus": 4, "culprits": [2], "status": ["hung"]},
    "m_gloo_full_pipe": {"ranks": 2, "gpus": 2, "culprits": [0], "status": ["hung", "failed"],
                         "function": "export_samples"},

    "m_killed_for_memory": {"ranks": 8, "gpus": 8, "culprits": [6], "status": ["failed"]},
    "m_bad_record": {"ranks": 6, "gpus": 6, "culprits": [2], "status": ["failed"]},
    "m_segfault": {"ranks": 4, "gpus": 4, "culprits": [0], "status": ["failed"]},
    "m_truncated_map": {"ranks": 3, "gpus": 3, "culprits": [2], "status": ["failed"]},
    "m_gloo_shape_error": {"ranks": 4, "gpus": 4, "culprits": [3], "status": ["failed"]},
    "m_gloo_abort": {"ranks": 2, "gpus": 2, "culprits": [1], "status": ["failed"]},
}

JOBS = {}


def job(name, launcher, group, limit_s=30, spins=False, timeout_s=60):
    """`limit_s` is the launcher's, from when all ranks have met. `timeout_s` is that of a collective."""
    def register(function):
        JOBS[name] = dict(main=function, launcher=launcher, group=group, limit_s=limit_s, spins=spins,
                          timeout_s=timeout_s)
        return function
    return register


# Transports

class Group:
    def __init__(self, rank, size, gpu, timeout_s):
        self.rank, self.size, self.gpu, self.timeout_s = rank, size, gpu, timeout_s
        self.connect()

    def on_device(self):
        return self.gpu.collective() if self.gpu else contextlib.nullcontext()

    def all_reduce(self, count=1 << 20):
        with self.on_device():
            self.exchange(count)

    def barrier(self):
        with self.on_device():
            self.exchange(0)

    def close(self):
        self.barrier()


class Shared(Group):
    """Polls shared memory. Like NCCL, it notices neither a dead peer nor a mismatch."""

    def connect(self):
        with open("slots", "r+b") as file:
            self.slots = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
        self.sequence = 0

    def exchange(self, count):
        self.sequence += 1
        self.slots[self.rank] = mine = self.sequence << 32 | count
        deadline = time.monotonic() + self.timeout_s
        while not all(slot == mine or slot >> 32 > self.sequence for slot in self.slots):
            if time.monotonic() > deadline:
                raise TimeoutError(f"collective {self.sequence} timed out on rank {self.rank}")
            time.sleep(0.002)


class Ring(Group):
    """Passes messages to its neighbours over TCP."""

    def connect(self):
        with socket.create_server(("127.0.0.1", 0)) as server:
            card.put("ports", **{str(self.rank): server.getsockname()[1]})
            address = Path("ports", str((self.rank + 1) % self.size))
            while not address.exists():
                time.sleep(0.02)
            self.right = socket.create_connection(("127.0.0.1", int(address.read_text())))
            self.left = server.accept()[0]
        for peer in self.left, self.right:
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def send(self, peer, count=1):
        peer.sendall(struct.pack("q", count))

    def recv(self, peer):
        if not peer.recv(8, socket.MSG_WAITALL):
            raise ConnectionError("connection closed by peer")

    def exchange(self, count):
        for _ in range(self.size - 1):
            self.send(self.right, count)
            self.recv(self.left)


class Gloo(Group):
    def connect(self):
        global torch, dist
        import torch
        import torch.distributed as dist
        torch.set_num_threads(1)
        Path(f"imported.{self.rank}").touch()
        while len(list(Path().glob("imported.*"))) < self.size:
            time.sleep(0.02)
        dist.init_process_group("gloo", init_method=Path("store").resolve().as_uri(), rank=self.rank,
                                world_size=self.size, timeout=datetime.timedelta(seconds=self.timeout_s))

    def barrier(self):
        dist.barrier()

    def close(self):
        dist.barrier()
        dist.destroy_process_group()


# What the jobs share

def train_step(world, seconds=0.09):
    world.gpu.step(seconds / 3)
    world.gpu.step(seconds * 2 / 3)
    world.all_reduce()


def average_gradients(world):
    gradients = torch.ones(4096)
    with world.on_device():
        dist.all_reduce(gradients)


class Prefetcher:
    def __init__(self, latency_s, batches=1000):
        self.ready = queue.Queue(2)
        threading.Thread(target=self.fill, args=[latency_s, batches], daemon=True).start()

    def fill(self, latency_s, batches):
        for index in range(batches):
            time.sleep(latency_s)
            self.ready.put(index)

    def next_batch(self):
        return self.ready.get()


def run_stage(world, seconds, microbatches, after_forward=lambda: None):
    is_first, is_last = world.rank == 0, world.rank == world.size - 1
    for _ in range(microbatches):
        if not is_first:
            with world.on_device():
                world.recv(world.left)
        world.gpu.step(seconds)
        after_forward()
        if not is_last:
            world.send(world.right)
    world.all_reduce()


# Healthy jobs

@job("m_jitter", "torchrun", Shared)
def pretrain(world):
    noise = random.Random(world.rank)
    for _ in range(45):
        train_step(world, noise.uniform(0.105, 0.125) + 0.04 * (noise.random() < 0.02))


@job("m_uneven_pipeline", "deepspeed", Ring)
def train_pipeline(world):
    layers = [7, 8, 8, 9][world.rank]
    for _ in range(6):
        run_stage(world, layers * 0.004, 24)


def log_metrics(step):
    with open("metrics.jsonl", "a") as file:
        print(json.dumps(dict(step=step, loss=4 / (step + 1))), file=file)
    time.sleep(0.025)


@job("m_chief_logs", "slurm", Ring)
def finetune(world):
    for step in range(50):
        train_step(world, 0.11)
        if world.rank == 0 and step % 8 == 0:
            log_metrics(step)


def validate(world):
    for _ in range(40):
        world.gpu.step(0.045)
    world.all_reduce(2)


@job("m_shared_validation", "mpirun", Shared)
def fit(world):
    for _ in range(2):
        for _ in range(14):
            train_step(world, 0.1)
        validate(world)


def wait_for_preemption(notice):
    notice.wait()


@job("m_idle_threads_late", "slurm", Shared)
def train_preemptible(world):
    if world.rank == 0:
        threading.Thread(target=wait_for_preemption, args=[threading.Event()], daemon=True).start()
    loader = Prefetcher(0.03)
    for _ in range(54):
        loader.next_batch()
        train_step(world, 0.15)


@job("m_gloo_ddp", "torchrun", Gloo)
def train_classifier(world):
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(32, 4))
    for _ in range(36):
        loss = model(torch.randn(8, 32)).square().mean()
        world.gpu.step(0.12)
        loss.backward()
        model.zero_grad()


@job("m_gloo_accumulation", "deepspeed", Gloo)
def train_accumulating(world):
    noise = random.Random(world.rank)
    for step in range(64):
        world.gpu.step(noise.uniform(0.06, 0.08))
        if step % 8 == 7:
            average_gradients(world)


# Stragglers

def read_shard(latency_s):
    time.sleep(latency_s)


@job("m_slow_mount", "slurm", Shared)
def train_from_shards(world):
    for _ in range(26):
        read_shard(0.1 if world.rank == 11 else 0.003)
        train_step(world, 0.13)


@job("m_hot_card", "torchrun", Shared)
def train_vision(world):
    seconds = 0.09
    for step in range(42):
        if world.rank == 6 and step == 8:
            world.gpu.set(sm_clock=1350, graphics_clock=1350, temperature=91, clock_reasons=0x20)
            seconds = 0.18
        train_step(world, seconds)


@job("m_two_capped_cards", None, Ring)
def train_diffusion(world):
    is_capped = world.rank in (1, 4)
    if is_capped:
        world.gpu.set(sm_clock=1600, graphics_clock=1600, power=150000, power_limit=150000, clock_reasons=0x4)
    for _ in range(36):
        train_step(world, 0.17 if is_capped else 0.1)


def decode_images(seconds):
    image, end = zlib.compress(bytes(range(256)) * 512), time.monotonic() + seconds
    while time.monotonic() < end:
        zlib.decompress(image)


@job("m_large_images", "torchrun", Ring, spins=True)
def train_detector(world):
    for _ in range(42):
        decode_images(0.065 if world.rank else 0.004)
        train_step(world, 0.075)


def upload_artifacts():
    for _ in range(9):
        time.sleep(0.2)


@job("m_blocking_upload", "deepspeed", Shared)
def train_with_tracking(world):
    for step in range(40):
        train_step(world)
        if world.rank == 0 and step in (13, 29):
            upload_artifacts()


@job("m_starved_loaders", "mpirun", Ring)
def train_speech(world):
    loader = Prefetcher(0.19 if world.rank in (2, 3, 7) else 0.02)
    for _ in range(33):
        loader.next_batch()
        train_step(world, 0.08)


def lookup_embeddings(is_cached):
    time.sleep(0.002 if is_cached else 0.35)


@job("m_cache_misses_late", "torchrun", Shared)
def train_recommender(world):
    for step in range(48):
        lookup_embeddings(world.rank != 3 or step % 4 != 1)
        train_step(world)


def reset_environment(seconds):
    time.sleep(seconds)


def collect_rollout():
    for _ in range(8):
        time.sleep(0.01)
        card.compute(0.001)


@job("m_slow_simulator", "mpirun", Ring)
def train_policy(world):
    for _ in range(30):
        reset_environment(0.12 if world.rank == 2 else 0.002)
        collect_rollout()
        world.all_reduce()


def tokenize(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        [hash(word) for word in ("to be or not " * 200).split()]


@job("m_gloo_long_documents", "slurm", Gloo)
def train_language_model(world):
    for _ in range(28):
        tokenize(0.07 if world.rank == 1 else 0.002)
        world.gpu.step(0.1)
        average_gradients(world)


def build_kernel():
    subprocess.run(["sleep", "2.2"], check=True)


@job("m_gloo_recompile", "torchrun", Gloo)
def train_compiled(world):
    shapes = {512}
    for step in range(36):
        length = 777 if (world.rank, step) == (1, 20) else 512
        if length not in shapes:
            build_kernel()
            shapes.add(length)
        world.gpu.step(0.09)
        average_gradients(world)


# Hangs

def load_extension():
    with open("extension.lock", "w") as held, open("extension.lock") as lock:
        fcntl.flock(held, fcntl.LOCK_EX)
        fcntl.flock(lock, fcntl.LOCK_EX)


@job("m_stale_lock", "deepspeed", Shared, limit_s=8.5)
def train_fused(world):
    for step in range(1000):
        if (world.rank, step) == (5, 20):
            load_extension()
        train_step(world)


def report_loss(world):
    world.all_reduce(1)


@job("m_lone_reduce", "torchrun", Shared, limit_s=8.5)
def train_and_report(world):
    for step in range(1, 1000):
        train_step(world)
        if world.rank == 0 and step % 20 == 0:
            report_loss(world)


def download_object(address):
    with socket.create_connection(address) as connection:
        connection.sendall(b"GET /train/00417.tar HTTP/1.0\r\n\r\n")
        return connection.recv(4096)


@job("m_silent_store_late", "slurm", Ring, limit_s=9.2)
def train_streaming(world):
    for step in range(1000):
        if (world.rank, step) == (4, 10):
            with socket.create_server(("127.0.0.1", 0)) as store:
                download_object(store.getsockname())
        train_step(world)


def sample_negatives(seen, items):
    item = random.randrange(items)
    while item in seen:
        item = random.randrange(items)
    return item


@job("m_endless_sampling_late", None, Shared, limit_s=9.2)
def train_ranker(world):
    for step in range(1000):
        sample_negatives(set(range(100 if (world.rank, step) == (1, 12) else 10)), 100)
        train_step(world)


@job("m_stopped_rank", "mpirun", Ring, limit_s=8.5)
def train_encoder(world):
    for step in range(1000):
        if (world.rank, step) == (3, 20):
            os.kill(os.getpid(), signal.SIGSTOP)
        train_step(world)


@job("m_two_empty_queues", "torchrun", Shared, timeout_s=6)
def train_video(world):
    loader = Prefetcher(0.02, batches=16 if world.rank in (8, 9) else 1000)
    for _ in range(1000):
        loader.next_batch()
        train_step(world, 0.11)


def offload_activations(buffers):
    buffers.acquire()


@job("m_stuck_stage", "deepspeed", Ring, limit_s=8.5)
def train_offloading(world):
    buffers = threading.Semaphore(43 if world.rank == 2 else 10000)
    for _ in range(1000):
        run_stage(world, 0.03, 8, lambda: offload_activations(buffers))


def skip_batch():
    dist.barrier()


@job("m_gloo_skipped_batch", "torchrun", Gloo, limit_s=6.6)
def train_mixed_precision(world):
    for step in range(1000):
        world.gpu.step(0.09)
        loss = torch.tensor(float("nan") if (world.rank, step) == (2, 13) else 1.0)
        if loss.isnan():
            skip_batch()
        else:
            average_gradients(world)


def export_samples():
    encoder = subprocess.Popen(["head", "-c", "1000000", "/dev/zero"], stdout=subprocess.PIPE)
    encoder.wait()


@job("m_gloo_full_pipe", "slurm", Gloo, timeout_s=5.2)
def train_generator(world):
    for step in range(1000):
        world.gpu.step(0.09)
        average_gradients(world)
        if (world.rank, step) == (0, 13):
            export_samples()


# Deaths

@job("m_killed_for_memory", "torchrun", Shared)
def train_caching(world):
    cache = []
    for step in range(1000):
        if world.rank == 6:
            cache.append(b"x" * (2 << 20))
            if step == 52:
                os.kill(os.getpid(), signal.SIGKILL)
        train_step(world)


def parse_record(line):
    return json.loads(line)["text"]


@job("m_bad_record", "slurm", Ring)
def train_on_records(world):
    try:
        for step in range(1000):
            parse_record('{"text": "a' if (world.rank, step) == (2, 50) else '{"text": "a"}')
            train_step(world)
    except ConnectionError:
        time.sleep(0.15)
        raise


def custom_attention(address):
    return ctypes.string_at(address, 8)


@job("m_segfault", "mpirun", Shared)
def train_long_context(world):
    workspace = ctypes.create_string_buffer(8)
    for step in range(1000):
        custom_attention(16 if (world.rank, step) == (0, 55) else ctypes.addressof(workspace))
        train_step(world)


@job("m_truncated_map", None, Shared)
def train_on_tokens(world):
    with open(f"tokens.{world.rank}", "w+b") as file:
        file.truncate(1 << 22)
        tokens = mmap.mmap(file.fileno(), 0)
        for step in range(1000):
            if (world.rank, step) == (2, 52):
                file.truncate(0)
            train_step(world, 0.09 + tokens[step * 4096])


@job("m_gloo_shape_error", "torchrun", Gloo)
def train_projection(world):
    weights = torch.randn(64, 8)
    for step in range(1000):
        torch.randn(4, 63 if (world.rank, step) == (3, 38) else 64).matmul(weights)
        world.gpu.step(0.09)
        average_gradients(world)


@job("m_gloo_abort", "deepspeed", Gloo)
def train_experts(world):
    for step in range(1000):
        world.gpu.step(0.09)
        if (world.rank, step) == (1, 44):
            print("CUDA error: an illegal memory access was encountered", file=sys.stderr, flush=True)
            os.abort()
        average_gradients(world)


# Launchers

def variables_of(launcher, rank, size):
    common = dict(RANK=rank, LOCAL_RANK=rank, WORLD_SIZE=size, MASTER_ADDR="127.0.0.1",
                  MASTER_PORT=os.environ["PORT"])
    variables = {
        "torchrun": dict(common, LOCAL_WORLD_SIZE=size, GROUP_RANK=0, ROLE_RANK=rank,
                         TORCHELASTIC_RUN_ID="none", TORCHELASTIC_RESTART_COUNT=0),
        "deepspeed": dict(common, LOCAL_SIZE=size, CROSS_RANK=0, CROSS_SIZE=1),
        "slurm": dict(SLURM_JOB_ID=48213, SLURM_STEP_ID=0, SLURM_PROCID=rank, SLURM_LOCALID=rank,
                      SLURM_NTASKS=size, SLURM_NODEID=0, SLURM_NNODES=1),
        "mpirun": dict(OMPI_COMM_WORLD_RANK=rank, OMPI_COMM_WORLD_SIZE=size, PMIX_RANK=rank,
                       OMPI_COMM_WORLD_LOCAL_RANK=rank, OMPI_COMM_WORLD_LOCAL_SIZE=size),
        None: {},
    }[launcher]
    return dict(os.environ, GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS="1",
                **{name: str(value) for name, value in variables.items()})


def supervise(workers, limit_s, grace_s):
    deadline = time.monotonic() + 45
    has_started, failure = False, 0
    while time.monotonic() < deadline:
        codes = [worker.poll() for worker in workers]
        if not has_started and Path("started").exists():
            has_started, deadline = True, time.monotonic() + limit_s
        if any(codes) and not failure:
            failure, deadline = 1, time.monotonic() + grace_s
        if None not in codes:
            return failure
        time.sleep(0.05)
    return failure or 124


def launch(name):
    size, launcher = CASES[name]["ranks"], JOBS[name]["launcher"]
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    Path("slots").write_bytes(bytes(8 * size))
    order = range(size) if launcher else reversed(range(size))
    workers = [subprocess.Popen([sys.executable, __file__, name, str(rank)],
                                env=variables_of(launcher, rank, size)) for rank in order]
    try:
        return supervise(workers, JOBS[name]["limit_s"], {"slurm": 1.2, "mpirun": 1}.get(launcher, 0.1))
    finally:
        for worker in workers:
            worker.terminate()
            worker.send_signal(signal.SIGCONT)
        for worker in workers:
            worker.wait()


def work(name, rank):
    case, settings = CASES[name], JOBS[name]
    gpu = None
    if case["gpus"]:
        gpu = card.attach(rank, blocking=not settings["spins"], nccl=settings["group"] is Shared)
    world = settings["group"](rank, case["ranks"], gpu, settings["timeout_s"])
    world.barrier()
    Path("started").touch()
    settings["main"](world)
    world.close()


if __name__ == "__main__":
    sys.exit(work(sys.argv[1], int(sys.argv[2])) if sys.argv[2:] else launch(sys.argv[1]))
