"""Ways in which data reaches the card: thread pools, mapped files, streams and simulators."""

import collections
import concurrent.futures
import contextlib
import itertools
import mmap
import os
import queue
import random
import resource
import signal
import socket
import sys
import threading
import time

import card
import parts

CASES = {
    "readers_share_library_lock": {"status": ["losing_time"], "root_causes": ["cpu_bound"]},
    "experts_paged_from_disk": {"status": ["losing_time"], "root_causes": ["disk_io", "memory_pressure"],
                                "attach_s": 3, "watch_s": 7},
    "queue_polled_with_sleeps": {"status": ["losing_time"], "root_causes": ["sleeping"]},
    "simulator_on_local_socket": {"status": ["losing_time"], "root_causes": ["peer_wait"], "outside": True},
    "stream_stalls_mid_shard": {"status": ["hung"], "root_causes": ["network_wait"], "outside": True},
    "worker_out_of_shared_memory": {"status": ["failed"], "root_causes": ["peer_died"]},
    "weights_downloaded_first": {"status": ["healthy"], "outside": True},
}
CHUNK = bytes(32768)


def readers_share_library_lock():
    """Four reader threads take turns at the file library's one lock, whose holder decompresses.
    https://github.com/h5py/h5py/issues/591"""
    library = threading.Lock()

    def read():
        with library:
            card.compute(0.13)
    gpu = card.attach(vram_mib=4000, blocking=True)
    with concurrent.futures.ThreadPoolExecutor(4, initializer=card.culprit) as pool:
        ahead = collections.deque(pool.submit(read) for _ in range(4))
        for _ in parts.during(10.5):
            ahead.popleft().result()
            ahead.append(pool.submit(read))
            parts.train_step(gpu, 0.075)
        pool.shutdown(cancel_futures=True)


def experts_paged_from_disk():
    """The mapped weights never stay in memory, so every token faults its experts in from the disk again.
    https://github.com/nibor1896/Crow/issues/38"""
    card.name_thread("llama-cli")
    with open("weights", "w+b", buffering=0) as file:
        file.writelines(itertools.repeat(os.urandom(card.MIB), 96))
        os.fsync(file.fileno())
        weights = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        weights.madvise(mmap.MADV_RANDOM)
        gpu = card.attach(vram_mib=11500)
        card.culprit()
        for _ in parts.during(12):
            weights.madvise(mmap.MADV_DONTNEED)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            sum(weights[random.randrange(len(weights))] for _ in parts.during(0.15))
            gpu.step(0.04)


def queue_polled_with_sleeps():
    """Batches are cheap, but whenever their short queue is empty the trainer sleeps for a quarter of a second
    before it looks again. https://github.com/keras-team/keras/issues/8673"""
    batches = queue.Queue()

    def refill():
        while True:
            batches.join()
            card.compute(0.005)
            for number in range(random.randint(4, 9)):
                batches.put(number)
    gpu = card.attach(vram_mib=3000)
    card.start_thread("enqueuer", refill)
    card.culprit()
    for _ in parts.during(11):
        while batches.empty():
            time.sleep(0.25)
        batches.get()
        parts.train_step(gpu, 0.06)
        batches.task_done()


def simulator_on_local_socket():
    """The agent waits at every action for a simulator that was started separately.
    https://github.com/Unity-Technologies/ml-agents/issues/346"""
    gpu = card.attach(vram_mib=900)
    card.culprit()
    with socket.socket(socket.AF_UNIX) as simulator:
        simulator.connect("simulator")
        for _ in parts.during(10):
            for _ in range(16):
                gpu.step(0.004)
                simulator.sendall(b"a")
                simulator.recv(len(CHUNK), socket.MSG_WAITALL)
            parts.train_step(gpu, 0.18)


def simulator_on_local_socket_outside():
    card.name_thread("Unity")
    card.culprit()
    agent, _ = socket.create_server("simulator", family=socket.AF_UNIX).accept()
    while agent.recv(1):
        card.compute(0.03)
        agent.sendall(CHUNK)


def send_chunks(seconds, gap_s):
    """Gives the connection, still open, after feeding it for that long."""
    client, _ = socket.create_server(parts.ADDRESS).accept()
    for _ in parts.during(seconds):
        client.sendall(CHUNK)
        time.sleep(gap_s)
    return client


def wait_for_batch(batches, worker, patience_s):
    """Looks whether the worker is alive each time that its patience runs out."""
    while True:
        with contextlib.suppress(queue.Empty):
            return batches.get(timeout=patience_s)
        if not worker.is_alive():
            sys.exit("the worker has died")


def train_with_worker(items, patience_s):
    """Trains on what the generator `items` yields in a second process."""
    def work():
        card.name_thread("pt_data_worker")
        for item in items:
            batches.put(item)
    batches = parts.FORKING.Queue(2)
    worker = parts.fork(work)
    parts.train(card.attach(vram_mib=7000), card.FOR_EVER_S,
                lambda: wait_for_batch(batches, worker, patience_s))


def stream_stalls_mid_shard():
    """The store goes silent without closing the connection. The worker reads with no time limit, and the
    trainer wakes every second to see that it lives.
    https://github.com/huggingface/huggingface_hub/issues/4178"""
    def stream():
        card.culprit()
        with socket.create_connection(parts.ADDRESS) as store:
            while store.recv(len(CHUNK), socket.MSG_WAITALL):
                card.compute(0.01)
                yield bytes(256)
    signal.alarm(12)
    train_with_worker(stream(), patience_s=1)


def stream_stalls_mid_shard_outside():
    with send_chunks(4, gap_s=0.08):
        signal.pause()


def worker_out_of_shared_memory():
    """The worker touches shared memory that has no backing and dies of a bus error. The trainer notices 1.5 s
    later, and gives up. https://github.com/pytorch/pytorch/issues/5040"""
    def collate():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        segment = os.memfd_create("batches")
        os.ftruncate(segment, 100 * mmap.PAGESIZE)
        shared = mmap.mmap(segment, 0)
        os.ftruncate(segment, 85 * mmap.PAGESIZE)
        for offset in itertools.count(0, mmap.PAGESIZE):
            card.compute(0.03)
            shared[offset] = 1
            yield offset
    train_with_worker(collate(), patience_s=1.5)


def weights_downloaded_first():
    """Healthy: the first run holds the card idle for 4.5 s while it downloads its model, and then works
    flat out. https://github.com/vrgamegirl19/VRGDG-SeedVR2-TensorRT-Studio/issues/21"""
    gpu = card.attach(vram_mib=300)
    with socket.create_connection(parts.ADDRESS) as hub, open("model", "wb") as model:
        while received := hub.recv(len(CHUNK)):
            model.write(received)
    gpu.hold(10500)
    for _ in parts.during(7.5):
        gpu.step(0.3)


def weights_downloaded_first_outside():
    send_chunks(4.5, gap_s=0.02).close()


if __name__ == "__main__":
    parts.main(globals())
