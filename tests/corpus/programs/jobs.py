"""Batch jobs on a shared machine: simulations, searches and launchers."""

import contextlib
import fcntl
import hashlib
import mmap
import os
import signal
import sqlite3
import subprocess
import sys
import time

import card
import parts

CASES = {
    "runs_pinned_to_same_core": {"status": ["losing_time"], "root_causes": ["cpu_starved"], "gpus": 2,
                                 "outside": True},
    "thread_pools_oversubscribed": {"status": ["losing_time"], "root_causes": ["cpu_starved"]},
    "study_database_locked": {"status": ["losing_time"], "root_causes": ["lock_wait", "sleeping"],
                              "outside": True},
    "rank_zero_saves_alone": {"status": ["losing_time"], "root_causes": ["disk_io"], "gpus": 2},
    "metric_lock_never_released": {"status": ["hung"], "root_causes": ["lock_wait"], "outside": True},
    "simulation_blows_up": {"status": ["failed"]},
}
TIMED_OUT = 124


def submit(task):
    """Runs that function of this file as a batch script would: below a shell, which passes on its status."""
    script = '"$@"; status=$?; echo "$status" > finished; exit "$status"'
    sys.exit(subprocess.call(["sh", "-c", script, "job", sys.executable, __file__, task.__name__]))


def overlap_steps(gpu, seconds, host_s, kernel_s):
    """The host's share of a step is hidden behind the kernel's, as long as the host has a core."""
    for _ in parts.during(seconds):
        gpu.launch(kernel_s)
        card.compute(host_s)
        gpu.synchronize()


def run_pinned(index, seconds):
    card.name_thread("gmx")
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    overlap_steps(card.attach(index, vram_mib=700), seconds, host_s=0.045, kernel_s=0.05)


def runs_pinned_to_same_core():
    """Two simulations have a card each, but both pin themselves to the first core and leave the other idle.
    https://manual.gromacs.org/current/user-guide/mdrun-performance.html"""
    run_pinned(0, 11)


def runs_pinned_to_same_core_outside():
    card.culprit()
    run_pinned(1, parts.OUTSIDE_LIFE_S)


def thread_pools_oversubscribed():
    """Each of two actors sizes a pool of spinning threads for a far larger machine, which leaves the
    generator little CPU between its kernels. https://github.com/pytorch/torchtitan/issues/4038"""
    def spin():
        card.culprit()
        hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)  # Never takes the GIL again.

    def act():
        time.sleep(2.5)
        for _ in range(3 * len(os.sched_getaffinity(0))):
            card.start_thread("omp_worker", spin)
        signal.pause()
    for _ in range(2):
        parts.fork(act)
    overlap_steps(card.attach(vram_mib=12000), 11.5, host_s=0.025, kernel_s=0.05)


@contextlib.contextmanager
def study_locked():
    with contextlib.closing(sqlite3.connect("study.db", timeout=60, isolation_level=None)) as study:
        study.execute("begin exclusive")
        yield


def study_database_locked():
    """A trial reports to its study after each epoch, and retries while a dashboard has the database locked.
    https://github.com/optuna/optuna-dashboard/issues/545"""
    gpu = card.attach(vram_mib=2500)
    card.culprit()
    for _ in parts.during(10.5):
        parts.train(gpu, 0.4, step_s=0.045)
        with study_locked():
            card.compute(0.001)


def study_database_locked_outside():
    card.culprit()
    while True:
        with study_locked():
            card.compute(1.3)
        time.sleep(0.9)


def write_shards(seconds):
    shard = mmap.mmap(-1, 4 * card.MIB)
    descriptor = os.open("shard", os.O_WRONLY | os.O_CREAT | os.O_DIRECT | os.O_SYNC)
    for _ in parts.during(seconds):
        os.pwrite(descriptor, shard, 0)
    os.close(descriptor)


def run_two_ranks():
    barrier = parts.FORKING.Barrier(2)

    def run(rank):
        gpu = card.attach(rank, vram_mib=13500, nccl=True)
        for number in range(1, 41):
            parts.train_step(gpu, 0.18)
            if rank == 0 and number % 15 == 0:
                card.culprit()
                write_shards(1.8)
            with gpu.collective():
                barrier.wait()
    ranks = [parts.fork(run, rank) for rank in range(2)]
    while any(rank.is_alive() for rank in ranks):
        time.sleep(0.1)


def rank_zero_saves_alone():
    """Twice, rank 0 writes the whole checkpoint while rank 1 sleeps at a barrier with its card at 100%.
    https://github.com/instructlab/training/pull/566"""
    submit(run_two_ranks)


def lock_metric():
    fcntl.lockf(os.open("metric.lock", os.O_RDWR | os.O_CREAT), fcntl.LOCK_EX)


def metric_lock_never_released():
    """Evaluation needs the lock of a metric's cache, which an earlier run still holds. The launcher's time
    limit ends the job. https://github.com/huggingface/datasets/issues/368"""
    def fine_tune():
        gpu = card.attach(vram_mib=9000)
        parts.train(gpu, 4)
        lock_metric()
        parts.train(gpu, 4)
    job = parts.fork(fine_tune)
    job.join(11.5)
    if job.is_alive():
        sys.exit(TIMED_OUT)


def metric_lock_never_released_outside():
    card.culprit()
    lock_metric()
    signal.pause()


def integrate():
    gpu = card.attach(vram_mib=1100)
    with open("trajectory", "wb") as trajectory:
        for _ in range(18):
            for _ in range(50):
                gpu.launch(0.01)
            gpu.synchronize()
            trajectory.write(bytes(100000))
    sys.exit("a particle's position is not a number")


def simulation_blows_up():
    """The simulation keeps the card full until its numbers diverge, and its script passes on the failure.
    https://github.com/openmm/openmm/issues/1666"""
    submit(integrate)


if __name__ == "__main__":
    parts.main(globals())
