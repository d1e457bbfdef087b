"""A loop without scopes or probes, whose host and GPU take turns, for times that vary."""

import random
import time

import card
import steps

CASE = {}
EDITS = {
    "decoding": {"old": "uniform(0.01, 0.03)", "new": "uniform(0.022, 0.042)", "culprit": "decode"},
    "sleeping": {"old": "        gpu.step(", "new": "        upload()\n        gpu.step(",
                 "culprit": "upload"},
    "saving": {"old": "        gpu.step(", "new": "        save(step)\n        gpu.step(", "culprit": "save"},
    "fixed": {"old": "uniform(0.01, 0.03)", "new": "uniform(0.001, 0.003)"},
}


def decode():
    card.compute(random.uniform(0.01, 0.03))


def upload():
    time.sleep(0.011)


def save(step):
    if step % 60 == 30:
        card.compute(0.9)


def main():
    gpu = card.attach()
    for step in steps.timed():
        decode()
        gpu.step(0.06 + step % 3 / 200)


main()
