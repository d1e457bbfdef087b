"""A launcher and its ranks, which hang at once: one on a queue, and the others in their all-reduce.

    ranks.py SIZE FIRST COUNT CULPRIT

It starts COUNT ranks from the number FIRST on, and prints their ids once they all stand. They end when
its input does.
"""

import os
import queue
import subprocess
import sys


def fetch_batch():
    queue.Queue().get()


def all_reduce():
    os.read(0, 1)


def train(is_culprit):
    print(flush=True)
    if is_culprit:
        fetch_batch()
    all_reduce()


def launch(size, first, count):
    ranks = [subprocess.Popen([sys.executable, *sys.argv], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              env=dict(
        os.environ, RANK=str(first + local), LOCAL_RANK=str(local), WORLD_SIZE=str(size),
        LOCAL_WORLD_SIZE=str(count))) for local in range(count)]
    for rank in ranks:
        rank.stdout.readline()
    print(*(rank.pid for rank in ranks), flush=True)
    sys.stdin.read()
    for rank in ranks:
        rank.kill()


if "RANK" in os.environ:
    train(os.environ["RANK"] == sys.argv[4])
else:
    launch(*map(int, sys.argv[1:4]))
