"""Programs that are kept from a CPU or a lock, or from running at all."""

import fcntl
import os
import signal
import time
from pathlib import Path

import card
import parts

CASES = {
    "workers_pinned_to_one_core": {"status": ["losing_time"], "root_causes": ["cpu_starved"]},
    "neighbour_takes_the_cpus": {"status": ["losing_time"], "root_causes": ["cpu_starved"], "outside": True},
    "shared_cache_lock": {"status": ["losing_time"], "root_causes": ["lock_wait"], "outside": True},
    "paused_and_resumed": {"status": ["losing_time"], "root_causes": ["stopped"], "outside": True},
}


def workers_pinned_to_one_core():
    """Four workers that need a core and a half inherit a mask of one core, and the other stays idle.
    https://github.com/pytorch/pytorch/issues/101850"""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    loader = parts.Loader(lambda: card.compute(0.09), workers=4)
    parts.train(card.attach(blocking=True), 11, loader.next, step_s=0.06)


def neighbour_takes_the_cpus():
    """The trainer prepares a batch while the card runs the last, until another job crowds it off the CPUs.
    https://github.com/xingyizhou/CenterNet/issues/604"""
    gpu = card.attach(blocking=True)
    for _ in parts.during(12):
        gpu.launch(0.06)
        card.compute(0.04)
        gpu.synchronize()


def neighbour_takes_the_cpus_outside():
    def crowd():
        os.setsid()  # Otherwise the scheduler's autogroup would give all of them one share.
        card.compute(parts.OUTSIDE_LIFE_S)
    time.sleep(4)
    for _ in range(4 * len(os.sched_getaffinity(0))):
        parts.fork(crowd)
    signal.pause()


def with_cache_locked(seconds):
    with open("cache.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        time.sleep(seconds)


def shared_cache_lock():
    """Each batch needs the lock of a file cache, which another job holds half of the time.
    https://github.com/rwth-i6/returnn/issues/1548"""
    parts.train(card.attach(), 11, lambda: with_cache_locked(0))


def shared_cache_lock_outside():
    while True:
        with_cache_locked(0.7)
        time.sleep(0.6)


def paused_and_resumed():
    """Its owner stops the trainer with a signal for 3.5 s. It then goes on, and ends cleanly.
    https://github.com/apple/turicreate/issues/1169"""
    def run():
        card.culprit()
        parts.train(card.attach(), 12)
    trainer = parts.fork(run)
    card.put(".", trainer=trainer.pid)
    trainer.join()


def paused_and_resumed_outside():
    time.sleep(5)
    trainer = int(Path("trainer").read_text())
    os.kill(trainer, signal.SIGSTOP)
    time.sleep(3.5)
    os.kill(trainer, signal.SIGCONT)


if __name__ == "__main__":
    parts.main(globals())
