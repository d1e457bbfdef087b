"""A rank of a job on gloo, beside a simulated card. One of rank 1's records is damaged."""

import json
import os
import queue
import threading
import time

import torch
import torch.distributed as dist

import card

STEPS, RANK = int(os.environ.get("STEPS", 300)), int(os.environ["RANK"])


def read_shard(batches):
    for number in range(STEPS + 1):
        line = "[1.0, 2." if (RANK, number) == (1, 10) else "[1.0, 2.0]"
        batches.put(json.loads(line))


def next_batch(batches):
    return torch.tensor(batches.get())


def upload_samples():
    time.sleep(0.04)


def train(gpu):
    batches = queue.Queue(4)
    threading.Thread(target=read_shard, args=[batches], daemon=True).start()
    for step in range(STEPS):
        gradient = next_batch(batches)
        gpu.step(0.06)
        if RANK == 0:
            upload_samples()
        with gpu.collective():
            dist.all_reduce(gradient)


if __name__ == "__main__":
    dist.init_process_group("gloo", f"file://{os.environ['PET_RDZV_ENDPOINT']}.ranks", rank=RANK,
                            world_size=int(os.environ["WORLD_SIZE"]))
    train(card.attach(RANK, blocking=True))
    dist.destroy_process_group()
