"""A speech trainer with long steps, fed by a process that makes spectrograms; it counts its steps."""

import logging
import multiprocessing
import pickle
import random
import zlib
from pathlib import Path

import gpuwhy
import numpy

import card
import steps

CASE = {}
EDITS = {
    "overlap": {"old": "(clip, 512)[::160]", "new": "(clip, 512)[::23]", "culprit": "spectrogram"},
    "checkpoint": {"old": "        done.add()\n",
                   "new": "        done.add()\n        if step % 3 == 2:\n"
                          "            save_checkpoint(weights)\n",
                   "culprit": "save_checkpoint"},
    "recompute": {"old": "gpu.backward(0.15 * length)", "new": "gpu.backward(0.2 * length)",
                  "culprit": "train_step"},
    "quantiles": {"old": "float(weights.std())",
                  "new": "sorted(weights[:300000].tolist())[::100000]",
                  "culprit": "log_metrics"},
    "fused": {"old": "gpu.launch(0.08 * length)", "new": "gpu.launch(0.055 * length)"},
}

CLIPS, RATE = 48, 16000
WINDOW = numpy.hanning(512)


def load_clip(generator):
    return generator.random(int(RATE * generator.uniform(4, 8))) - 0.5


def spectrogram(clip):
    frames = numpy.lib.stride_tricks.sliding_window_view(clip, 512)[::160]
    power = numpy.concatenate([abs(numpy.fft.rfft(frames[start:start + 32] * WINDOW))
                               for start in range(0, len(frames), 32)])
    return numpy.log1p(power[:100, :40]).astype(numpy.float16)


def produce(batches):
    generator = numpy.random.default_rng()
    while True:
        batches.put([spectrogram(load_clip(generator)) for _ in range(CLIPS)])


def train_step(gpu, batch):
    length = len(batch) / CLIPS * random.uniform(0.9, 1.1)
    gpu.launch(0.08 * length)
    gpu.backward(0.15 * length)
    gpu.step(0.015)
    return random.lognormvariate(0, 0.1)


def log_metrics(step, loss, weights):
    logging.info("step %d: loss %.4f, weights %s", step, loss, float(weights.std()))


def save_checkpoint(weights):
    state = {"model": weights, "ema": weights * 0.99, "momentum": weights * 0.01}
    Path("checkpoint.bin").write_bytes(zlib.compress(pickle.dumps(state)))


def main():
    logging.basicConfig(filename="train.log", level=logging.INFO)
    batches = multiprocessing.Queue(1)
    multiprocessing.Process(target=produce, args=[batches], daemon=True).start()
    gpu, done = card.attach(vram_mib=12000), gpuwhy.Counter("train_steps")
    weights = numpy.random.default_rng().standard_normal(400000, numpy.float32)
    for step in steps.timed():
        log_metrics(step, train_step(gpu, batches.get()), weights)
        done.add()


main()
