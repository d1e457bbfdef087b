"""One of three PyTorch ranks on gloo, of which rank 1 goes wrong. Each dumps its flight recorder.

    flight.py FOLDER RANK FAULT

The dumps in FOLDER/waiting are written while the ranks wait, and those in FOLDER/after once they give up.
"""

import contextlib
import datetime
import os
import sys
import threading
import time
from pathlib import Path

import torch
import torch.distributed as dist

FOLDER, RANK, FAULT = Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
RECORDER = torch._C._distributed_c10d


def dump(when):
    for form, contents in ("pickled", RECORDER._dump_fr_trace()), ("json", RECORDER._dump_fr_trace_json()):
        (FOLDER / when / form).mkdir(parents=True, exist_ok=True)
        (FOLDER / when / form / f"trace_{RANK}").write_bytes(contents)


def await_all(name):
    (FOLDER / f"{name}-{RANK}").touch()
    while len(list(FOLDER.glob(f"{name}-*"))) < 3:
        time.sleep(0.01)


def step():
    with contextlib.suppress(RuntimeError):
        if RANK != 1 or FAULT == "none":
            dist.all_reduce(gradient)  # at: reduce
        elif FAULT == "other_group":
            dist.barrier(other)
        elif FAULT == "other_collective":
            dist.broadcast(gradient, 0)


dist.init_process_group("gloo", f"file://{FOLDER}/store", rank=RANK, world_size=3)
pair, other, gradient = dist.new_group([0, 1]), dist.new_group(), torch.ones(4)
for _ in range(20):
    dist.all_reduce(gradient)
    if RANK < 2:
        dist.all_reduce(gradient, group=pair)
await_all("ready")
for group in dist.group.WORLD, other:
    group.set_timeout(datetime.timedelta(seconds=4))
entries = RECORDER._dump_fr_trace_json().count(b"record_id")
stepping = threading.Thread(target=step)
stepping.start()
while stepping.is_alive() and (FAULT == "none" or
                               RECORDER._dump_fr_trace_json().count(b"record_id") == entries):
    time.sleep(0.01)
dump("waiting")
stepping.join()
dump("after")
await_all("done")
os._exit(0)
