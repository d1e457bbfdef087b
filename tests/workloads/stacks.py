"""Stands at known lines until its input ends. Each of those has a comment that names it."""

import array
import gc
import multiprocessing
import os
import sys
import threading
import time

ended = threading.Event()


def größe():
    yield ended.wait()  # at: generator


class Loader(threading.Thread):
    def __init__(self):
        self.secret = "hunter2"
        super().__init__(name="Lädt-1", daemon=True)

    def run(self):
        for _ in größe():  # at: run
            pass


def work():
    while True:
        time.sleep(0.05)  # at: work


def nest(depth):
    if depth:
        return nest(depth - 1)  # at: recursion
    return [
        sys.stdin.read()  # at: read
        for _ in range(1)]


def family():
    for method in "fork", "spawn":
        multiprocessing.get_context(method).Process(target=work, daemon=True).start()
    Loader().start()
    threading.Thread(target=work, name="plain", daemon=True).start()
    nest(int(os.environ.get("DEPTH", 3)))  # at: family


def left_leaf():
    return [*range(9)]


def right_leaf():
    return [*range(9)]


def left():
    left_leaf()


def right():
    right_leaf()


def churn():
    while True:
        left()
        right()


def reuse():
    """Each function is freed before the next is made, and then has its addresses."""
    for number in range(10**6):
        names = {"time": time}
        exec(f"def made_{number % 10}():\n    time.sleep(0.05)", names)
        [called_0, called_1][number % 2](names.pop(f"made_{number % 10}"))


def called_0(function):
    function()


def called_1(function):
    function()


def unframed():
    numbers = array.array("b", bytes(3_000_000))
    kept = [[] for _ in range(300_000)]
    while kept:
        numbers.tolist()  # at: tolist
        gc.collect()  # at: collect


if __name__ == "__main__":
    if sys.argv[1] != "family":
        threading.Thread(target=lambda: sys.stdin.read() or os._exit(0), daemon=True).start()
    globals()[sys.argv[1]]()
