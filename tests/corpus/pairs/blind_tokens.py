"""A chat server that decodes a token for each of four requests, with short scopes and a token counter."""

import json
import random
import re
import time

import gpuwhy
import numpy

import card
import steps

CASE = {}
EDITS = {
    "full_sort": {"old": "numpy.argpartition(row, -TOP_K)[-TOP_K:]",
                  "new": "numpy.argsort(row)[-TOP_K:]", "culprit": "sample"},
    "moderation": {"old": "        stream(requests, client)\n",
                   "new": "        moderate(requests)\n        stream(requests, client)\n",
                   "culprit": "moderate"},
    "unfused": {"old": "gpu.step(0.006 + ", "new": "gpu.step(0.0075 + ", "culprit": "forward"},
    "polling": {"old": "    for request in requests:\n        if len(request",
                "new": "    time.sleep(0.001)\n"
                       "    for request in requests:\n        if len(request", "culprit": "schedule"},
    "compact": {"old": "json.dumps(event)", "new": "json.dumps(event, separators=(',', ':'))"},
}

VOCABULARY, TOP_K = 7500, 40
RANDOM = numpy.random.default_rng()
WORDS = ["".join(random.choices("etaoinshrdlu", k=random.randint(2, 8))) for _ in range(VOCABULARY)]
LOGITS = RANDOM.normal(size=(64, VOCABULARY)).astype(numpy.float32)
BANNED = [re.compile(rf"\b{word}\w*ing\b", re.IGNORECASE) for word in WORDS[:60]]


def new_request():
    return {"tokens": random.choices(range(VOCABULARY), k=random.randint(60, 120)),
            "limit": random.randint(140, 220), "created": time.time()}


@gpuwhy.scope
def schedule(requests):
    for request in requests:
        if len(request["tokens"]) >= request["limit"]:
            request.update(new_request())


@gpuwhy.scope
def forward(gpu, requests):
    gpu.step(0.006 + 1.5e-6 * sum(len(request["tokens"]) for request in requests))
    return LOGITS[RANDOM.integers(len(LOGITS), size=len(requests))]


@gpuwhy.scope
def sample(row):
    best = numpy.argpartition(row, -TOP_K)[-TOP_K:]
    weights = numpy.exp(row[best].astype(float))
    return int(RANDOM.choice(best, p=weights / weights.sum()))


def moderate(requests):
    for request in requests:
        text = " ".join(WORDS[token] for token in request["tokens"])
        request["flagged"] = sum(bool(pattern.search(text)) for pattern in BANNED)


@gpuwhy.scope
def stream(requests, client):
    for index, request in enumerate(requests):
        event = {"index": index, "delta": {"content": WORDS[request["tokens"][-1]]}}
        print("data:", json.dumps(event), file=client, flush=True)


def serve(gpu, client):
    tokens, requests = gpuwhy.Counter("generated_tokens"), [new_request() for _ in range(4)]
    for _ in steps.timed():
        schedule(requests)
        for request, row in zip(requests, forward(gpu, requests)):
            request["tokens"].append(sample(row))
        stream(requests, client)
        tokens.add(len(requests))


def main():
    gpuwhy.init(app_name="chat", log_path="chat")
    with open("events.txt", "w") as client:
        serve(card.attach(vram_mib=9000), client)


main()
