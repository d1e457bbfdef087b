"""What planted.c is, in Python: for the GIL and multiprocessing. Usage: planted.py ROUTE SLOW WAIT"""

import hashlib
import mmap
import multiprocessing
import os
import struct
import sys
import threading
import time
from typing import Callable, Optional

BUSY, UNTIL, IS_STALLING, CULPRITS, CULPRIT_COUNT = 0, 8, 16, 24, 24 + 8 * 256
STAGE_SIZE = CULPRIT_COUNT + 8


class Stage:
    """See struct stage in planted.h."""

    def __init__(self, path: str = "stage") -> None:
        with open(path, "r+b") as file:
            self.memory = mmap.mmap(file.fileno(), STAGE_SIZE)

    def get(self, offset: int) -> int:
        return int(struct.unpack_from("q", self.memory, offset)[0])

    def set(self, offset: int, number: int) -> None:
        struct.pack_into("q", self.memory, offset, number)

    def name_culprit(self, tid: Optional[int] = None) -> None:
        self.set(CULPRITS + 8 * (self.get(CULPRIT_COUNT) % 256), tid or threading.get_native_id())
        self.set(CULPRIT_COUNT, self.get(CULPRIT_COUNT) + 1)

    def gpu_work(self, seconds: float, spins: bool) -> None:
        end = time.monotonic_ns() + int(seconds * 1e9)
        self.set(UNTIL, end)
        self.set(BUSY, self.get(BUSY) + int(seconds * 1e9))
        if not spins:
            time.sleep(seconds)
        # Hashing lets go of the GIL, as a wait for the GPU does.
        while time.monotonic_ns() < end:
            hashlib.md5(bytes(1 << 18))


def work_slowly(how: str, seconds: float) -> None:
    end = time.thread_time() + seconds
    if how == "sleep":
        time.sleep(seconds)
    while how == "cpu" and time.thread_time() < end:
        sum(range(2000))


def hog_gil(stage: Stage) -> None:
    stage.name_culprit()
    while True:
        work_slowly("cpu" if stage.get(IS_STALLING) else "sleep", 0.05)


def produce(stage: Stage, slow: str, batches: "multiprocessing.Queue[bytes]") -> None:
    stage.name_culprit()
    while True:
        work_slowly(slow, 0.1 if stage.get(IS_STALLING) else 0.002)
        batches.put(bytes(1000))


def source_of(route: str, slow: str, stage: Stage) -> Callable[[], object]:
    if route == "gil":
        threading.Thread(target=hog_gil, args=(stage,), daemon=True).start()
        return lambda: [hashlib.md5(bytes(4096)) for _ in range(8)]
    if route == "torch":
        from planted_torch import training_step
        return training_step(stage, slow)
    batches: "multiprocessing.Queue[bytes]" = multiprocessing.Queue(2)
    for _ in range(2):
        multiprocessing.Process(target=produce, args=(stage, slow, batches), daemon=True).start()
        time.sleep(0.05)
    return lambda: batches.get(timeout=5)


def main() -> None:
    route, slow, wait = sys.argv[1:]
    stage = Stage()
    take_batch = source_of(route, slow, stage)
    while not os.path.exists("done"):
        take_batch()
        if route != "torch":
            stage.gpu_work(0.02, wait == "spin")
    time.sleep(1)


if __name__ == "__main__":
    main()
