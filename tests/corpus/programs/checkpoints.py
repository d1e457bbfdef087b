"""Training that saves its state or reports its metrics."""

import mmap
import os

import card
import parts

CASES = {
    "blocking_checkpoints": {"status": ["losing_time"], "root_causes": ["disk_io"]},
    "checkpoint_thread_holds_gil": {"status": ["losing_time"], "root_causes": ["cpu_bound"]},
    "checkpoint_on_full_disk": {"status": ["failed"]},
    "remote_metrics_each_step": {"status": ["losing_time"], "root_causes": ["network_wait"], "outside": True},
    "checkpoint_process": {"status": ["healthy"]},
}


def save(seconds):
    """Writes through to the disk for that long, over the same 64 MiB."""
    shard = mmap.mmap(-1, 8 * card.MIB)
    shard.write(os.urandom(4096) * 2048)
    with open(os.open("checkpoint", os.O_WRONLY | os.O_CREAT | os.O_DIRECT | os.O_DSYNC), "wb") as file:
        for number, _ in enumerate(parts.during(seconds)):
            os.pwrite(file.fileno(), shard, number % 8 * len(shard))


def blocking_checkpoints():
    """The trainer itself writes three checkpoints, and the card is idle for 1.3 s at each.
    https://github.com/NVIDIA/Megatron-LM/issues/651"""
    gpu = card.attach(vram_mib=12000)
    card.culprit()
    for _ in range(3):
        parts.train(gpu, 2.2)
        save(1.3)
    parts.train(gpu, 2)


def checkpoint_thread_holds_gil():
    """A background thread pickles each checkpoint, and the trainer must win the GIL for every launch.
    https://github.com/pytorch/pytorch/pull/147039"""
    def pickle_state():
        card.culprit()
        card.compute(3, holds_gil=True)

    def train_while(should_go_on):
        while should_go_on():
            gpu.step(0.008)
    gpu = card.attach(vram_mib=12000)
    for _ in range(2):
        parts.train(gpu, 2)
        train_while(card.start_thread("python3", pickle_state).is_alive)
    parts.train(gpu, 1.5)


def checkpoint_on_full_disk():
    """Training loses no time, and then fails at once because its checkpoint finds no room.
    https://github.com/bghira/SimpleTuner/issues/2353"""
    parts.train(card.attach(vram_mib=10000), 9)
    with open("/dev/full", "wb", buffering=0) as file:
        file.write(bytes(card.MIB))


def remote_metrics_each_step():
    """After every step the trainer waits 50 ms for a tracking server.
    https://github.com/Lightning-AI/pytorch-lightning/issues/3393"""
    card.culprit()
    parts.train(card.attach(), 11, lambda: parts.fetch("/log"))


def remote_metrics_each_step_outside():
    parts.serve_slowly(0.05)


def checkpoint_process():
    """Healthy: a second process computes and waits for the disk at each checkpoint, and training goes on.
    https://github.com/InternLM/InternEvo/pull/65"""
    orders = parts.FORKING.SimpleQueue()

    def write():
        while orders.get():
            card.compute(0.5, holds_gil=True)
            save(1.5)
    writer = parts.fork(write)
    gpu = card.attach(vram_mib=12000)
    for is_due in True, True, True, False:
        parts.train(gpu, 3, step_s=0.24)
        orders.put(is_due)
    writer.join()


if __name__ == "__main__":
    parts.main(globals())
