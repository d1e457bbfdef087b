"""A loop without a GPU, which counts tokens, and whose functions share a helper."""

import hashlib

import gpuwhy

import steps

CASE = {"gpus": 0}
EDITS = {
    "attending": {"old": "digest(20)", "new": "digest(26)", "culprit": "attend"},
    "filtering": {"old": "        sample()\n", "new": "        censor()\n        sample()\n",
                  "culprit": "censor"},
    "sampling": {"old": "digest(6)", "new": "digest(12)", "culprit": "sample"},
    "faster": {"old": "digest(20)", "new": "digest(14)"},
}

BLOCK = bytes(500_000)


def digest(times):
    for _ in range(times):
        hashlib.md5(BLOCK)


def attend():
    digest(20)


def project():
    digest(10)


def censor():
    digest(5)


def sample():
    digest(6)


def main():
    tokens = gpuwhy.Counter("generated_tokens")
    for _ in steps.timed():
        attend()
        project()
        sample()
        tokens.add(16)


main()
