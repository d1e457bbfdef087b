"""Real PyTorch training beside a pretend card. With FIXED set, each follows gpuwhy's advice.

It writes the mean time of a step to the file step_s.
"""

import gc
import http.server
import logging.handlers
import multiprocessing
import os
import pickle
import queue
import re
import socketserver
import sys
import threading
import time
import zlib
from pathlib import Path

import numpy
import torch

import card

CASES = {
    "decoding": {"status": ["losing_time"], "function": "decode", "advice": "num_workers"},
    "collating": {"status": ["losing_time"], "function": "collate", "advice": "collate function"},
    "tokenising": {"status": ["losing_time"], "function": "tokenize", "advice": "ahead of time"},
    "checkpointing": {"status": ["losing_time"], "function": "save_checkpoint", "advice": "async_save"},
    "logging": {"status": ["losing_time"], "function": "report", "advice": "QueueHandler"},
    "collecting": {"status": ["losing_time"], "routine": "garbage_collection", "advice": "gc.freeze"},
}

CASE = sys.argv[1]
IS_FIXED = "FIXED" in os.environ
WIDTH, BATCH, KERNELS_S = 64, 16, 0.03
PICTURE = zlib.compress(numpy.random.default_rng(1).integers(0, 40, 900_000, numpy.uint8).tobytes())
TEXT = "The quick, brown fox jumps over 13 lazy dogs! " * 4000


def decode(data):
    pixels = numpy.frombuffer(zlib.decompress(data), numpy.uint8)  # planted: decoding
    return torch.tensor(pixels[:WIDTH], dtype=torch.float32)


class Pictures(torch.utils.data.Dataset):
    def __init__(self):
        self.decoded = decode(PICTURE)

    def __len__(self):
        return 10**7

    def __getitem__(self, index):
        return decode(PICTURE) if CASE == "decoding" and not IS_FIXED else self.decoded


def collate(samples):
    if CASE != "collating" or IS_FIXED:
        return torch.stack(samples)
    batch = torch.zeros(len(samples), WIDTH)
    for _ in range(40):
        for row, sample in enumerate(samples):
            for column in range(WIDTH):
                batch[row, column] = sample[column]  # planted: collating
    return batch


def tokenize(text, vocabulary):
    words = re.findall(r"\w+|[^\w\s]", text.lower())  # planted: tokenising
    return [vocabulary.setdefault(word, len(vocabulary)) for word in words]  # planted: tokenising


def save_checkpoint(state):
    with open("step.pt", "wb") as file:
        torch.save(state, file, pickle_module=pickle)  # planted: checkpointing
        os.fsync(file.fileno())  # planted: checkpointing


class Tracker(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        time.sleep(0.015)
        self.send_response(204)
        self.end_headers()

    def log_message(self, *arguments):
        pass


def open_log():
    server = socketserver.TCPServer(("127.0.0.1", 0), Tracker)
    multiprocessing.Process(target=server.serve_forever, daemon=True).start()
    handler = logging.handlers.HTTPHandler(f"127.0.0.1:{server.server_address[1]}", "/", method="POST")
    if IS_FIXED:
        records = queue.Queue()
        logging.handlers.QueueListener(records, handler).start()
        handler = logging.handlers.QueueHandler(records)
    log = logging.getLogger("train")
    log.addHandler(handler)
    return log


def report(log, step):
    log.warning("step %d", step)  # planted: logging


def make_records(count):
    return [{"id": [number]} for number in range(count)]


def train(model, loader, gpu):
    optimizer = torch.optim.SGD(model.parameters(), 1e-6)
    log = open_log() if CASE == "logging" else None
    state = {f"layer{i}": torch.rand(500_000) for i in range(100 * (CASE == "checkpointing"))}
    index = make_records(1_500_000 * (CASE == "collecting"))
    if IS_FIXED:
        gc.freeze()
    start = None
    for step, batch in enumerate(loader):
        start = start or time.monotonic()
        if CASE == "tokenising" and not (IS_FIXED and step):
            tokenize(TEXT, {})
        gpu.launch(KERNELS_S)
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
        gpu.synchronize()
        if log:
            report(log, step)
        if state and step % 40 == 39:
            saver = threading.Thread(target=save_checkpoint, args=[state], daemon=True)
            saver.start() if IS_FIXED else save_checkpoint(state)
        if index and step % 25 == 24:
            gc.collect()
        if time.monotonic() - start > float(os.environ.get("RUN_S", 20)):
            return (time.monotonic() - start) / (step + 1)


if __name__ == "__main__":
    torch.set_num_threads(1)
    has_worker = CASE in ("decoding", "collating")
    batches = torch.utils.data.DataLoader(Pictures(), BATCH, num_workers=int(has_worker), collate_fn=collate)
    network = torch.nn.Sequential(torch.nn.Linear(WIDTH, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1))
    Path("step_s").write_text(str(train(network, batches, card.attach(blocking=has_worker))))
