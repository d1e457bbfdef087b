"""A pretend NVIDIA card that behaves as CUDA does, for programs that record.py starts.

    gpu = card.attach(0)      # joins the card's process list, and starts libcuda's threads
    gpu.launch(0.02)          # queues a kernel of 20 ms, and returns at once
    gpu.synchronize()         # spins until the queue is empty; with blocking=True, it sleeps on a futex
    gpu.step(0.02)            # both
    gpu.backward(0.04)        # the same from pt_autograd_0, while the caller waits for that thread
    with gpu.collective():    # the card reads 100% for as long as the rank waits here
        ...
    gpu.set(sm_clock=700)     # changes what NVML answers; record.py's CARD has the names
"""

import contextlib
import ctypes
import fcntl
import hashlib
import mmap
import os
import queue
import struct
import threading
import time
from pathlib import Path

MIB = 1 << 20
QUEUE_DEPTH_S = 0.5
FOR_EVER_S = 10**4
BLOCK = bytes(16384)


def put(folder, **files):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        draft = Path(folder, f"{name}.{os.getpid()}")
        draft.write_text(str(text))
        draft.replace(Path(folder, name))


def name_thread(name):
    ctypes.CDLL(None).prctl(15, name.encode())


def start_thread(name, function, *arguments):
    def run():
        name_thread(name)
        function(*arguments)
    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread


def compute(seconds, holds_gil=False):
    """Uses that much CPU time, however long it takes to get it."""
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(500)) if holds_gil else hashlib.sha256(BLOCK)


def spin_until(is_done):
    while not is_done():
        hashlib.sha256(BLOCK)


def culprit(tid=None):
    """Notes the calling thread, or that one, as one that a right answer may blame."""
    with open(Path(os.environ["SCRATCH"], "culprits"), "a") as file:
        print(tid or threading.get_native_id(), file=file)


class Queue:
    """Shared with the firmware: all the work that was ever queued, and when the last of it ends."""

    def __init__(self, path):
        with open(path, "r+b") as file:
            self.memory = mmap.mmap(file.fileno(), 16)

    def read(self):
        return struct.unpack("dd", self.memory[:])

    def add(self, seconds):
        total, until = self.read()
        self.memory[:] = struct.pack("dd", total + seconds, max(until, time.monotonic()) + seconds)

    def left_s(self):
        return max(self.read()[1] - time.monotonic(), 0)

    def done_s(self):
        total, until = self.read()
        return total - max(until - time.monotonic(), 0)


class Card:
    def __init__(self, index, blocking=False):
        self.folder = Path(os.environ["FAKE_NVML"], str(index))
        self.queue = Queue(self.folder / "queue")
        self.index, self.blocking, self.graphs = index, blocking, None

    def set(self, **readings):
        put(self.folder, **readings)

    def hold(self, mib, kind="compute"):
        """Sets this process's VRAM, and so the card's. `kind` may be graphics."""
        with open(self.folder / "queue") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            lines = [line for line in (self.folder / kind).read_text().splitlines()
                     if int(line.split()[0]) != os.getpid()]
            self.set(**{kind: "\n".join([*lines, f"{os.getpid()} {mib * MIB} {2**32 - 1}\n"])})

    def launch(self, seconds):
        compute(0.0002)
        spin_until(lambda: self.queue.left_s() < QUEUE_DEPTH_S)
        self.queue.add(seconds)

    def synchronize(self):
        while self.blocking and self.queue.left_s() > 0:
            threading.Event().wait(self.queue.left_s())
        spin_until(lambda: self.queue.left_s() <= 0)

    def step(self, seconds):
        self.launch(seconds)
        self.synchronize()

    def backward(self, seconds):
        def serve():
            while True:
                self.step(self.graphs.get())
                self.graphs.task_done()
        if not self.graphs:
            self.graphs = queue.Queue()
            start_thread(f"pt_autograd_{self.index}", serve)
        self.graphs.put(seconds)
        self.graphs.join()

    @contextlib.contextmanager
    def collective(self):
        self.synchronize()
        self.queue.add(FOR_EVER_S)
        try:
            yield
        finally:
            self.queue.add(-self.queue.left_s())


def attach(index=0, vram_mib=2048, blocking=False, kind="compute", nccl=False):
    card = Card(index, blocking)
    card.hold(vram_mib, kind)
    ctypes.CDLL(os.environ["CUDA_THREADS"]).start_cuda_threads(nccl)
    return card
