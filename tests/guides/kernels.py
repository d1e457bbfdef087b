"""Gives a trace of PyTorch's profiler on the CPU the kernels that a GPU would have run."""

import gzip
import json
import tempfile
import time

from torch.profiler import record_function

NAME = "simulated_kernel"
LAUNCH_US, COUNT = 5, 4


def run(seconds):
    with record_function(NAME):
        time.sleep(seconds)


def events_for(mark, first):
    """The launches, the kernels, which fill the mark, and a wait for them."""
    def event(category, name, start, length, **args):
        return dict(mark, cat=category, name=name, ts=mark["ts"] + start, dur=length, args=args)
    length = (mark["dur"] - 2 * LAUNCH_US) / COUNT
    for i in range(COUNT):
        yield event("cuda_runtime", "cudaLaunchKernel", i * LAUNCH_US, LAUNCH_US, correlation=first + i)
        yield dict(event("kernel", NAME, LAUNCH_US + i * length, length, device=0, correlation=first + i),
                   pid=0, tid=7)
    yield event("cuda_runtime", "cudaDeviceSynchronize", COUNT * LAUNCH_US, mark["dur"] - COUNT * LAUNCH_US)


def export(profiler, path):
    with tempfile.NamedTemporaryFile(suffix=".json") as plain:
        profiler.export_chrome_trace(plain.name)
        with open(plain.name) as file:
            trace = json.load(file)
    marks = [event for event in trace["traceEvents"] if event.get("name") == NAME]
    trace["traceEvents"] = [event for event in trace["traceEvents"]
                            if event not in marks and "function sleep" not in event.get("name", "")]
    for number, mark in enumerate(marks):
        trace["traceEvents"] += events_for(mark, 1 + number * COUNT)
    with gzip.open(path, "wt") as file:
        json.dump(trace, file)
