"""Trains on compressed pictures, beside a simulated card."""

import os
import zlib

import numpy
import torch
from torch.utils.data import DataLoader, Dataset

import card

STEPS, BATCH = int(os.environ.get("STEPS", 300)), 8


def decode(data):
    pixels = numpy.frombuffer(zlib.decompress(data), numpy.uint8)
    return torch.tensor(pixels[:64], dtype=torch.float32)


class Pictures(Dataset):
    def __init__(self):
        self.file = zlib.compress(numpy.random.default_rng(1).integers(0, 40, 600_000, numpy.uint8))

    def __len__(self):
        return STEPS * BATCH

    def __getitem__(self, index):
        return decode(self.file)


def train(model, gpu):
    loader = DataLoader(Pictures(), batch_size=BATCH)
    for batch in loader:
        model.zero_grad()
        model(batch).square().mean().backward()
        gpu.step(0.05)


if __name__ == "__main__":
    train(torch.nn.Linear(64, 1), card.attach(blocking=True))
