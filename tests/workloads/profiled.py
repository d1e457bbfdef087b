"""Trains under torch.profiler, with a slow dataset and a slow log. Usage: profiled.py TRACE"""

import sys
import time

import torch
from torch.profiler import profile, record_function, schedule


class Slow(torch.utils.data.Dataset):
    def __len__(self):
        return 7

    def __getitem__(self, index):
        time.sleep(0.04)
        return torch.ones(8)


def log():
    with record_function('say "hi"'):
        time.sleep(0.02)


with profile(schedule=schedule(wait=0, warmup=1, active=6, repeat=1), with_stack=True, record_shapes=True,
             on_trace_ready=lambda done: done.export_chrome_trace(sys.argv[1])) as profiler:
    for batch in torch.utils.data.DataLoader(Slow()):
        torch.mm(batch, torch.ones(8, 8))
        log()
        profiler.step()
