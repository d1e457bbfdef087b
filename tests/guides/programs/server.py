"""A small engine with vLLM's names for its metrics, beside a simulated card. Its queue is always full."""

import functools
import os
import re
import time

import card
import parts

SECONDS = int(os.environ.get("STEPS", 300)) / 15
METRICS = {"generation_tokens_total": 0, "num_requests_running": 8, "num_requests_waiting": 24}


@functools.cache
def vocabulary():
    return [f"token{number}" for number in range(100_000)]


def allowed_tokens(pattern):
    return list(filter(re.compile(pattern).match, vocabulary()))


def decode_step(gpu):
    allowed_tokens(r"\w+7$")
    gpu.step(0.03)
    METRICS["generation_tokens_total"] += METRICS["num_requests_running"]


def page(path):
    return "".join(f"# TYPE vllm:{name} {'counter' if 'total' in name else 'gauge'}\nvllm:{name} {value}\n"
                   for name, value in METRICS.items())


def serve(gpu):
    card.start_thread("http", parts.serve_http, page)
    end = time.monotonic() + SECONDS
    while time.monotonic() < end:
        decode_step(gpu)


if __name__ == "__main__":
    serve(card.attach(vram_mib=12000, blocking=True))
