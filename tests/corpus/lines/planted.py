"""Loops in which one function leaves the GPU idle. The cases are model-labelled.

Besides what record.py describes, each case has:

    function   the innermost function of this file in which the largest share of the idle time is spent
    loss       the fraction of the run that this function is meant to cost
    overlaps   whether another function does more host work, but while a kernel runs and so at no cost

A trailing comment names the case on each line where the time goes. RUN_S sets the length of a run.
"""

import concurrent.futures
import copy
import csv
import difflib
import gc
import hashlib
import heapq
import http.client
import io
import json
import logging
import multiprocessing
import os
import pickle
import queue
import random
import re
import sqlite3
import subprocess
import sys
import threading
import time
import zlib
from time import perf_counter as now

import card

CASES = {
    "json_annotations": {
        "status": ["losing_time"], "function": "parse_annotations", "loss": 0.33, "overlaps": False},
    "regex_cleanup": {
        "status": ["losing_time"], "function": "scrub_text", "loss": 0.12, "overlaps": False},
    "synced_checkpoint": {
        "status": ["losing_time"], "function": "write_checkpoint", "loss": 0.2, "overlaps": False,
        "window_ms": 500},
    "compressed_embeddings": {
        "status": ["losing_time"], "function": "pack_embeddings", "loss": 0.2, "overlaps": True},
    "sqlite_metrics": {
        "status": ["losing_time"], "function": "store_metrics", "loss": 0.13, "overlaps": False,
        "window_ms": 1000},
    "remote_samples": {
        "status": ["losing_time"], "function": "fetch_object", "loss": 0.3, "overlaps": False},
    "slow_reader_thread": {
        "status": ["losing_time"], "function": "read_from_share", "loss": 0.3, "overlaps": False},
    "forked_decoder": {
        "status": ["losing_time"], "function": "decode_images", "loss": 0.4, "overlaps": False},
    "spawned_tokenizer": {
        "status": ["losing_time"], "function": "tokenize_documents", "loss": 0.25, "overlaps": False,
        "window_ms": 500},
    "reporter_holds_gil": {
        "status": ["losing_time"], "function": "build_histograms", "loss": 0.18, "overlaps": False},
    "unsynchronized_collate": {
        "status": ["losing_time"], "function": "pad_and_collate", "loss": 0.35, "overlaps": False},
    "unsynchronized_reshuffle": {
        "status": ["losing_time"], "function": "reshuffle_index", "loss": 0.2, "overlaps": True},
    "matching_between_waits": {
        "status": ["losing_time"], "function": "match_boxes", "loss": 0.13, "overlaps": True},
    "clipping_after_backward": {
        "status": ["losing_time"], "function": "clip_gradients", "loss": 0.22, "overlaps": False},
    "csv_generator": {
        "status": ["losing_time"], "function": "csv_batches", "loss": 0.45, "overlaps": False,
        "window_ms": 1000},
    "logging_callback": {
        "status": ["losing_time"], "function": "log_layer_statistics", "loss": 0.12, "overlaps": False},
    "forced_collection": {
        "status": ["losing_time"], "function": "release_memory", "loss": 0.17, "overlaps": False},
    "probe_subprocess": {
        "status": ["losing_time"], "function": "probe_video", "loss": 0.26, "overlaps": False,
        "window_ms": 500},
    "deep_pickle": {
        "status": ["losing_time"], "function": "snapshot_state", "loss": 0.18, "overlaps": False},
    "sorted_candidates": {
        "status": ["losing_time"], "function": "rank_candidates", "loss": 0.3, "overlaps": False},
    "throttle_beside_hasher": {
        "status": ["losing_time"], "function": "respect_rate_limit", "loss": 0.14, "overlaps": True},
    "between_two_overlaps": {
        "status": ["losing_time"], "function": "update_average", "loss": 0.11, "overlaps": True,
        "window_ms": 500},
    "token_sampling": {
        "status": ["losing_time"], "function": "sample_token", "loss": 0.25, "overlaps": False},
    "long_step_copy": {
        "status": ["losing_time"], "function": "remember_best", "loss": 0.12, "overlaps": True,
        "window_ms": 1000},
    "periodic_scoring": {
        "status": ["losing_time"], "function": "score_transcripts", "loss": 0.13, "overlaps": True},
    "late_prefetch": {
        "status": ["losing_time"], "function": "compute_spectrogram", "loss": 0.33, "overlaps": False},
    "worker_keeps_up": {
        "status": ["losing_time"], "function": "copy_to_staging", "loss": 0.14, "overlaps": True},
    "coarse_polling": {
        "status": ["losing_time"], "function": "poll_for_result", "loss": 0.35, "overlaps": False},
    "shard_boundary": {
        "status": ["losing_time"], "function": "open_shard", "loss": 0.2, "overlaps": True},
    "dataset_item": {
        "status": ["losing_time"], "function": "__getitem__", "loss": 0.16, "overlaps": True},
}

RUN_S = float(os.environ.get("RUN_S", 20))
RANDOM = random.Random(7)
WORDS = ["".join(RANDOM.choices("etaoinshrdlu", k=RANDOM.randint(2, 9))) for _ in range(2000)]
TEXT = " ".join(WORDS)
SCORES = [RANDOM.random() for _ in range(4000)]
RECORDS = [{"id": index, "label": WORDS[index], "box": SCORES[index:index + 4]} for index in range(200)]

OBJECT_STORE = """
import http.server, time

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(0.028)
        self.send_response(200)
        self.send_header("Content-Length", "8192")
        self.end_headers()
        self.wfile.write(bytes(8192))

    def log_message(self, *arguments):
        pass

server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
"""


def steps():
    """Counts from 1 until the run is over."""
    end, step = now() + RUN_S, 0
    while now() < end:
        step += 1
        yield step


def parse_annotations(document):
    boxes, end = [], now() + 0.015
    while now() < end:
        boxes = json.loads(document)  # planted: json_annotations
    return boxes


def json_annotations():
    gpu, document = card.attach(), json.dumps(RECORDS)
    for _ in steps():
        parse_annotations(document)
        gpu.step(0.03)


def scrub_text(text):
    clean, end = text, now() + 0.011
    while now() < end:
        clean = re.sub(r"\b(\w+)\s+\1\b|<[^>]+>|https?://\S+", " ", text)  # planted: regex_cleanup
    return clean


def regex_cleanup():
    gpu = card.attach(blocking=True)
    for _ in steps():
        scrub_text(TEXT[:5000])
        gpu.step(0.082)


def write_checkpoint(weights):
    end = now() + 0.4
    with open("model.ckpt", "wb", buffering=0) as file:
        while now() < end:
            os.pwrite(file.fileno(), weights, 0)  # planted: synced_checkpoint
            os.fsync(file.fileno())  # planted: synced_checkpoint


def next_crops():
    card.compute(0.002)


def synced_checkpoint():
    gpu, weights = card.attach(), os.urandom(1 << 17)
    for step in steps():
        next_crops()
        gpu.step(0.062)
        if step % 25 == 0:
            write_checkpoint(weights)


def prepare_passages():
    words, end = [], now() + 0.055
    while now() < end:
        words = TEXT.lower().split()
    return words


def pack_embeddings(vectors):
    packed, end = b"", now() + 0.02
    while now() < end:
        packed = zlib.compress(vectors, 9)  # planted: compressed_embeddings
    return packed


def compressed_embeddings():
    gpu, vectors = card.attach(), pickle.dumps(SCORES[:2000])
    for _ in steps():
        gpu.launch(0.08)
        prepare_passages()
        gpu.synchronize()
        pack_embeddings(vectors)


def store_metrics(database, step):
    rows, end = list(zip(WORDS[:100], [step] * 100, SCORES)), now() + 0.008
    while now() < end:
        database.executemany("REPLACE INTO latest VALUES (?, ?, ?)", rows)  # planted: sqlite_metrics
        database.commit()  # planted: sqlite_metrics


def sqlite_metrics():
    gpu, database = card.attach(), sqlite3.connect("metrics.db")
    database.execute("PRAGMA synchronous = OFF")
    database.execute("CREATE TABLE IF NOT EXISTS latest (name TEXT PRIMARY KEY, step INTEGER, value REAL)")
    for step in steps():
        gpu.launch(0.02)
        gpu.backward(0.037)
        store_metrics(database, step)
    database.close()


def fetch_object(port, key):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=10)
    connection.request("GET", f"/train/{key}")  # planted: remote_samples
    body = connection.getresponse().read()  # planted: remote_samples
    connection.close()
    return body


def normalize_pixels():
    card.compute(0.005)


def remote_samples():
    with subprocess.Popen([sys.executable, "-c", OBJECT_STORE], stdout=subprocess.PIPE) as server:
        try:
            port, gpu = int(server.stdout.readline()), card.attach()
            for step in steps():
                fetch_object(port, step)
                normalize_pixels()
                gpu.step(0.065)
        finally:
            server.terminate()


def read_from_share():
    time.sleep(0.048)  # planted: slow_reader_thread
    return bytes(4096)


def fill_batches(batches):
    while True:
        batches.put(zlib.decompress(zlib.compress(read_from_share())))


def slow_reader_thread():
    gpu, batches = card.attach(), queue.Queue(4)
    threading.Thread(target=fill_batches, args=[batches], daemon=True).start()
    for _ in steps():
        batches.get()
        gpu.step(0.034)


def decode_images(encoded):
    pixels, end = b"", now() + 0.07
    while now() < end:
        pixels = zlib.decompress(encoded)  # planted: forked_decoder
    return pixels[:4096]


def flip_images(pixels):
    card.compute(0.004)
    return pixels[::-1]


def image_worker(batches):
    encoded = zlib.compress(repr(SCORES).encode())
    while True:
        batches.put(flip_images(decode_images(encoded)))


def forked_decoder():
    context = multiprocessing.get_context("fork")
    batches = context.Queue(2)
    context.Process(target=image_worker, args=[batches], daemon=True).start()
    gpu = card.attach(blocking=True)
    for _ in steps():
        batches.get()
        gpu.launch(0.014)
        gpu.backward(0.028)


def tokenize_documents(text):
    tokens, end = [], now() + 0.12
    while now() < end:
        tokens = re.findall(r"\w{1,4}|[^\w\s]", text)  # planted: spawned_tokenizer
    return tokens[:256]


def text_worker(pipe):
    while True:
        pipe.send(tokenize_documents(TEXT))


def spawned_tokenizer():
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    context.Process(target=text_worker, args=[sender], daemon=True).start()
    gpu = card.attach(blocking=True)
    for _ in steps():
        receiver.recv()
        gpu.step(0.09)


def build_histograms(values):
    counts, end = [0] * 64, now() + 0.3
    while now() < end:
        for value in values:  # planted: reporter_holds_gil
            counts[int(value * 64)] += 1  # planted: reporter_holds_gil
    return counts


def report_forever(reports):
    while True:
        time.sleep(0.7)
        reports.append(build_histograms(SCORES))


def reporter_holds_gil():
    gpu = card.attach(blocking=True)
    threading.Thread(target=report_forever, args=[[]], daemon=True).start()
    for _ in steps():
        gpu.step(0.012)


def pad_and_collate(sequences):
    batch, end = [], now() + 0.028
    while now() < end:
        batch = []  # planted: unsynchronized_collate
        for sequence in sequences:  # planted: unsynchronized_collate
            batch.append(sequence + [0] * (256 - len(sequence)))  # planted: unsynchronized_collate
    return batch


def unsynchronized_collate():
    gpu, sequences = card.attach(), [list(range(length)) for length in range(64, 256)]
    for _ in steps():
        pad_and_collate(sequences)
        gpu.launch(0.006)
        gpu.launch(0.0125)


def mask_tokens():
    card.compute(0.025, holds_gil=True)


def reshuffle_index(index):
    end = now() + 1.1
    while now() < end:
        RANDOM.shuffle(index)  # planted: unsynchronized_reshuffle


def unsynchronized_reshuffle():
    """The queued kernels hide only the first half second of each pause."""
    gpu, index = card.attach(), list(range(5000))
    for step in steps():
        mask_tokens()
        gpu.launch(0.04)
        if step % 56 == 0:
            reshuffle_index(index)


def build_mosaics():
    card.compute(0.036)


def match_boxes(predicted, wanted):
    best, end = 1.0, now() + 0.016
    while now() < end:
        for left in predicted:  # planted: matching_between_waits
            for right in wanted:  # planted: matching_between_waits
                best = min(best, abs(left - right))  # planted: matching_between_waits
    return best


def matching_between_waits():
    gpu = card.attach()
    for _ in steps():
        gpu.step(0.04)
        match_boxes(SCORES[:10], SCORES[10:110])
        gpu.launch(0.068)
        build_mosaics()
        gpu.synchronize()


class Optimizer:
    def __init__(self, gpu):
        self.gpu = gpu

    def zero_gradients(self):
        card.compute(0.009, holds_gil=True)

    def clip_gradients(self):
        card.compute(0.026, holds_gil=True)  # planted: clipping_after_backward

    def update(self):
        self.clip_gradients()
        self.gpu.step(0.008)
        self.zero_gradients()


def clipping_after_backward():
    gpu = card.attach()
    optimizer = Optimizer(gpu)
    for _ in steps():
        gpu.launch(0.025)
        gpu.backward(0.05)
        optimizer.update()


def csv_batches(table):
    while True:
        rows, end = [], now() + 0.036
        while now() < end:
            rows = list(csv.DictReader(io.StringIO(table)))  # planted: csv_generator
        yield rows


def without_empty(batches):
    for batch in batches:
        if batch:
            yield batch


def csv_generator():
    gpu = card.attach(blocking=True)
    table = "user,item,rating\n" + "".join(f"{row},{WORDS[row]},{SCORES[row]}\n" for row in range(300))
    for _ in zip(steps(), without_empty(csv_batches(table))):
        gpu.step(0.044)


def log_layer_statistics(step):
    logger, end = logging.getLogger("train"), now() + 0.006
    while now() < end:
        logger.debug("step %d, means %s", step, SCORES[:16])  # planted: logging_callback


def advance_schedule(step):
    card.compute(0.0015, holds_gil=True)


def fit(gpu, callbacks):
    for step in steps():
        gpu.step(0.042)
        for callback in callbacks:
            callback(step)


def logging_callback():
    logging.basicConfig(filename="train.log", level=logging.DEBUG, format="%(asctime)s %(name)s %(message)s")
    fit(card.attach(), [advance_schedule, log_layer_statistics])


def release_memory():
    end = now() + 0.095
    while now() < end:
        gc.collect()  # planted: forced_collection


def forced_collection():
    gpu, samples = card.attach(), [{"id": index, "tags": [index]} for index in range(30000)]
    for step in steps():
        samples[step % len(samples)]["seen"] = True
        gpu.step(0.049)
        if step % 10 == 0:
            release_memory()


def probe_video():
    command = ["sh", "-c", "sleep 0.055; echo 240"]
    return int(subprocess.check_output(command))  # planted: probe_subprocess


def choose_frames(count):
    card.compute(0.014)
    return range(0, count, 8)


def probe_subprocess():
    gpu = card.attach(blocking=True)
    for _ in steps():
        choose_frames(probe_video())
        gpu.step(0.15)


class ReplayBuffer:
    def __init__(self):
        self.latest = b""

    def snapshot_state(self, state):
        end = now() + 0.009
        while now() < end:
            self.latest = pickle.dumps(pickle.loads(state))  # planted: deep_pickle

    def add_transition(self, state):
        self.snapshot_state(state)


class Agent:
    def __init__(self, gpu):
        self.gpu, self.buffer, self.state = gpu, ReplayBuffer(), pickle.dumps(RECORDS)

    def observe(self):
        self.buffer.add_transition(self.state)

    def act(self):
        self.gpu.step(0.011)
        self.observe()

    def learn(self):
        self.gpu.backward(0.029)

    def play_round(self):
        self.act()
        self.learn()


def deep_pickle():
    agent = Agent(card.attach())
    for _ in steps():
        agent.play_round()


def rank_candidates(scores):
    best, end = [], now() + 0.0055
    while now() < end:
        best = sorted(scores, reverse=True)[:10]  # planted: sorted_candidates
    return best


def render_response(rankings):
    card.compute(0.012, holds_gil=True)
    return json.dumps(rankings)


def sorted_candidates():
    gpu, queries = card.attach(), [SCORES[start:start + 2000] for start in range(0, 2000, 250)]
    for _ in steps():
        gpu.step(0.092)
        render_response([rank_candidates(scores) for scores in queries])


def verify_archives():
    archive = bytes(8 << 20)
    while True:
        hashlib.sha256(archive).digest()


def respect_rate_limit():
    time.sleep(0.01)  # planted: throttle_beside_hasher


def throttle_beside_hasher():
    gpu = card.attach(blocking=True)
    threading.Thread(target=verify_archives, daemon=True).start()
    for _ in steps():
        respect_rate_limit()
        gpu.step(0.062)


def augment_next_batch():
    card.compute(0.04)


def update_average():
    card.compute(0.017)  # planted: between_two_overlaps


def draw_previews():
    card.compute(0.045)


def between_two_overlaps():
    gpu = card.attach()
    for _ in steps():
        gpu.launch(0.065)
        augment_next_batch()
        gpu.synchronize()
        update_average()
        gpu.launch(0.072)
        draw_previews()
        gpu.synchronize()


def sample_token(logits):
    likeliest, end = logits, now() + 0.0025
    while now() < end:
        likeliest = heapq.nlargest(20, logits)  # planted: token_sampling
    return WORDS[int(RANDOM.choice(likeliest) * len(WORDS))]


def token_sampling():
    gpu, answer = card.attach(), io.StringIO()
    for _ in steps():
        gpu.step(0.0076)
        answer.write(sample_token(SCORES[:1000]))


def serialize_next_volume():
    volume, end = "", now() + 0.19
    while now() < end:
        volume = json.dumps(SCORES)
    return volume


def remember_best(state):
    best, end = None, now() + 0.035
    while now() < end:
        best = copy.deepcopy(state)  # planted: long_step_copy
    return best


def print_progress(file, step):
    card.compute(0.008, holds_gil=True)
    print("step", step, file=file, flush=True)


def long_step_copy():
    gpu = card.attach(blocking=True)
    with open("progress.txt", "w") as file:
        for step in steps():
            gpu.launch(0.25)
            serialize_next_volume()
            gpu.synchronize()
            print_progress(file, step)
            remember_best(RECORDS)


def resample_audio():
    card.compute(0.03)


def score_transcripts(heard, said):
    ratio, end = 0, now() + 0.27
    while now() < end:
        ratio = difflib.SequenceMatcher(None, heard, said).ratio()  # planted: periodic_scoring
    return ratio


def validate(gpu):
    gpu.step(0.05)
    return score_transcripts(TEXT[:180], TEXT[40:220])


def periodic_scoring():
    gpu = card.attach()
    for step in steps():
        gpu.launch(0.05)
        resample_audio()
        gpu.synchronize()
        if step % 35 == 0:
            validate(gpu)


def compute_spectrogram(clip):
    card.compute(0.09)  # planted: late_prefetch
    return clip


def late_prefetch():
    gpu = card.attach(blocking=True)
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        pending = pool.submit(compute_spectrogram, 0)
        for step in steps():
            pending.result()
            pending = pool.submit(compute_spectrogram, step)
            gpu.step(0.06)


def warp_patches():
    card.compute(0.045)
    return bytes(2048)


def patch_worker(batches):
    while True:
        batches.put(warp_patches())


def copy_to_staging(staging, pixels):
    end = now() + 0.0125
    while now() < end:
        staging[:] = pixels  # planted: worker_keeps_up


def worker_keeps_up():
    context = multiprocessing.get_context("fork")
    batches = context.Queue(4)
    context.Process(target=patch_worker, args=[batches], daemon=True).start()
    gpu, staging, pixels = card.attach(blocking=True), bytearray(2 << 20), bytearray(2 << 20)
    for _ in steps():
        pixels[:2048] = batches.get()
        copy_to_staging(staging, pixels)
        gpu.step(0.078)


def poll_for_result(gpu):
    while gpu.queue.left_s() > 0:
        time.sleep(0.1)  # planted: coarse_polling


def read_request():
    card.compute(0.004, holds_gil=True)


def coarse_polling():
    gpu = card.attach()
    for _ in steps():
        read_request()
        gpu.launch(0.063)
        poll_for_result(gpu)


class ShardReader:
    def open_shard(self):
        time.sleep(0.52)  # planted: shard_boundary

    def unpack_batch(self):
        card.compute(0.024)
        return bytes(1024)

    def stream(self, batches):
        while True:
            for _ in range(40):
                batches.put(self.unpack_batch())
            self.open_shard()


def shard_boundary():
    """The batches in the queue hide only the start of each pause."""
    gpu, batches = card.attach(blocking=True), queue.Queue(2)
    threading.Thread(target=ShardReader().stream, args=[batches], daemon=True).start()
    for _ in steps():
        batches.get()
        gpu.step(0.042)


class Captions:
    def __init__(self):
        self.stored = zlib.compress(json.dumps(RECORDS[:50]).encode())

    def __getitem__(self, index):
        records, end = RECORDS, now() + 0.001
        while now() < end:
            records = json.loads(zlib.decompress(self.stored))  # planted: dataset_item
        return records[index % 50]


def export_previous(results):
    end = now() + 0.05
    while now() < end:
        csv.writer(io.StringIO()).writerows(results)


def dataset_item():
    gpu, dataset, results = card.attach(), Captions(), list(zip(WORDS, SCORES[:300]))
    for step in steps():
        batch = [dataset[16 * step + offset] for offset in range(16)]
        gpu.launch(0.002 * len(batch))
        gpu.launch(0.058)
        export_previous(results)
        gpu.synchronize()


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in CASES:
        sys.exit(f"usage: {sys.argv[0]} {'|'.join(CASES)}")
    globals()[sys.argv[1]]()
