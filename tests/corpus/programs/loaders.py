"""Training that waits for its data, and one loader that keeps up."""

import itertools
import mmap
import os
import random
import time

import card
import parts

CASES = {
    "heavy_augmentation": {"status": ["losing_time"], "root_causes": ["cpu_bound"]},
    "uncached_reads": {"status": ["losing_time"], "root_causes": ["disk_io"], "window_ms": 500},
    "workers_restart_each_epoch": {"status": ["losing_time"], "root_causes": ["cpu_bound"]},
    "object_store_shards": {"status": ["losing_time"], "root_causes": ["network_wait"], "outside": True,
                            "attach_s": 3, "watch_s": 7},
    "rate_limit_backoff": {"status": ["losing_time"], "root_causes": ["sleeping"]},
    "busy_loader_keeps_up": {"status": ["healthy"]},
}
DATASET_MIB = 128


def write_dataset():
    block = os.urandom(card.MIB)
    with open("dataset", "wb", buffering=0) as file:
        for _ in range(DATASET_MIB):
            file.write(block)
        os.fsync(file.fileno())


def heavy_augmentation():
    """The only worker computes for twice as long on a batch as the card does.
    https://github.com/Lightning-AI/pytorch-lightning/issues/1216"""
    loader = parts.Loader(lambda: card.compute(0.18))
    parts.train(card.attach(), 11, loader.next)


def uncached_reads():
    """The worker gathers each batch from scattered reads that all go to the disk.
    https://github.com/IntelLabs/distiller/issues/202"""
    write_dataset()
    dataset, buffer = os.open("dataset", os.O_RDONLY | os.O_DIRECT), mmap.mmap(-1, 4 * card.MIB)

    def read_batch():
        for _ in parts.during(0.25):
            os.preadv(dataset, [buffer], random.randrange(0, DATASET_MIB * card.MIB, len(buffer)))
    loader = parts.Loader(read_batch)
    parts.train(card.attach(), 11, loader.next)


def workers_restart_each_epoch():
    """Every short epoch begins with a new worker, which computes for 0.8 s before its first batch.
    https://github.com/pytorch/pytorch/issues/15849"""
    def work(batches):
        card.name_thread("pt_data_worker")
        card.culprit()
        card.compute(0.8, holds_gil=True)
        for batch in range(steps):
            card.compute(0.01)
            batches.put(batch)
    gpu, steps = card.attach(), 15
    for _ in range(5):
        batches = parts.FORKING.Queue(2)
        worker = parts.fork(work, batches)
        for _ in range(steps):
            batches.get()
            parts.train_step(gpu)
        worker.join()


def object_store_shards():
    """Two workers fetch every batch from a distant store, and decode it quickly.
    https://github.com/tensorflow/tensorflow/issues/14572"""
    def download():
        parts.fetch("/shard")
        card.compute(0.015)
    loader = parts.Loader(download, workers=2)
    parts.train(card.attach(), 12, loader.next)


def object_store_shards_outside():
    parts.serve_slowly(0.4)


def rate_limit_backoff():
    """Every twentieth batch of a stream is refused, and the worker sleeps for longer before each retry.
    https://github.com/huggingface/datasets/issues/7506"""
    numbers = itertools.count(1)

    def stream():
        card.compute(0.015)
        if next(numbers) % 20 == 0:
            for delay_s in 0.25, 0.5, 1:
                time.sleep(delay_s)
    loader = parts.Loader(stream)
    parts.train(card.attach(), 12, loader.next)


def busy_loader_keeps_up():
    """Healthy: the workers use over half a core, but the next batch is always ready.
    https://github.com/open-edge-platform/geti/pull/5958"""
    loader = parts.Loader(lambda: card.compute(0.09), workers=2, start_worker=parts.innocent)
    gpu = card.attach(vram_mib=9000)
    for _ in parts.during(11):
        loader.next()
        gpu.launch(0.15)
    gpu.synchronize()


if __name__ == "__main__":
    parts.main(globals())
