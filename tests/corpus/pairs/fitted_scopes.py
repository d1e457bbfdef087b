"""A training loop with scopes of a millisecond, and no counter."""

import gpuwhy

import card
import steps

CASE = {}
EDITS = {
    "tokenizing": {"old": "        log()\n", "new": "        log()\n        tokenize()\n",
                   "culprit": "tokenize"},
    "loading": {"old": "compute(0.002)", "new": "compute(0.012)", "culprit": "load"},
    "kernels": {"old": "gpu.step(0.03)", "new": "gpu.step(0.041)", "culprit": "forward"},
    "faster": {"old": "gpu.step(0.03)", "new": "gpu.step(0.01)"},
}


@gpuwhy.scope
def load():
    card.compute(0.002)


@gpuwhy.scope
def log():
    card.compute(0.0003)


@gpuwhy.scope
def forward(gpu):
    gpu.step(0.03)


def tokenize():
    card.compute(0.009)


def main():
    gpu = card.attach()
    for _ in steps.timed():
        load()
        forward(gpu)
        gpu.backward(0.04)
        log()


main()
