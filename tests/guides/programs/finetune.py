"""Trains on text under torch.profiler, and writes the trace to the file that its argument names."""

import re
import sys

import torch
from torch.profiler import profile, schedule

import kernels

TEXTS = ["The quick, brown fox jumps over 13 lazy dogs! " * 8000] * 11


def tokenize(text):
    words = re.findall(r"\w+|[^\w\s]", text.lower())
    return torch.tensor([len(word) for word in words[:64]], dtype=torch.float32)


def train(model, profiler):
    batches = map(tokenize, TEXTS)
    for tokens in batches:
        model(tokens).sum().backward()
        kernels.run(0.04)
        profiler.step()


if __name__ == "__main__":
    with profile(schedule=schedule(wait=0, warmup=1, active=10, repeat=1), with_stack=True) as profiler:
        train(torch.nn.Linear(64, 1), profiler)
    kernels.export(profiler, sys.argv[1])
