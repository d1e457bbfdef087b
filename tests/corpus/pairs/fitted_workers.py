"""A loop that counts its slow steps, and is fed by a worker that only just keeps up."""

import multiprocessing

import gpuwhy

import card
import steps

CASE = {}
EDITS = {
    "augmenting": {"old": "compute(0.2)", "new": "compute(0.3)", "culprit": "augment"},
    "resizing": {"old": "        augment()\n", "new": "        augment()\n        resize()\n",
                 "culprit": "resize"},
    "reporting": {"old": "        count.add(1)\n", "new": "        count.add(1)\n        report()\n",
                  "culprit": "report"},
    "hidden": {"old": "compute(0.2)", "new": "compute(0.22)"},
}


def read():
    card.compute(0.1)


def augment():
    card.compute(0.2)


def resize():
    card.compute(0.11)


def report():
    card.compute(0.045)


def work(batches):
    while True:
        read()
        augment()
        batches.put(b"x")


def main():
    batches = multiprocessing.Queue(2)
    multiprocessing.Process(target=work, args=[batches], daemon=True).start()
    gpu, count = card.attach(blocking=True), gpuwhy.Counter("train_steps")
    for _ in steps.timed():
        batches.get()
        gpu.step(0.35)
        count.add(1)


main()
