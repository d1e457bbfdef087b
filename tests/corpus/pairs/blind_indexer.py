"""A job that embeds documents for search, fed by a reader thread, with neither scopes nor counters."""

import json
import queue
import random
import re
import threading
import time
import zlib

import numpy

import card
import steps

CASE = {}
EDITS = {
    "dedup": {"old": "        store(index, vectors)\n",
              "new": "        store(index, drop_duplicates(vectors))\n", "culprit": "drop_duplicates"},
    "as_json": {"old": "index.write(vectors.tobytes())",
                "new": "index.write(json.dumps(vectors[:, :256].tolist()).encode())", "culprit": "store"},
    "throttled": {"old": "random.uniform(0.02, 0.04)", "new": "random.uniform(0.06, 0.08)",
                  "culprit": "fetch_page"},
    "n_grams": {"old": "    return [zlib.crc32(word.encode()) % 30000 for word in words]\n",
                "new": "    words += [' '.join(words[i:i + n]) for n in (2, 3) for i in range(len(words))]\n"
                       "    return [zlib.crc32(word.encode()) % 30000 for word in words][:len(words) // 3]\n",
                "culprit": "tokenize"},
    "prefetch": {"old": "queue.Queue(2)", "new": "queue.Queue(8)"},
}

BATCH = 128
RANDOM = numpy.random.default_rng()
WORD = re.compile(r"\w+")
WORDS = ["".join(random.choices("etaoinshrdlu", k=random.randint(2, 9))) for _ in range(5000)]
ROWS = [json.dumps({"id": number, "text": " ".join(random.choices(WORDS, k=random.randint(200, 500)))})
        for number in range(600)]
RECENT = RANDOM.random((6, 32, 768), numpy.float32)


def fetch_page():
    time.sleep(random.uniform(0.02, 0.04))
    return [json.loads(row) for row in random.sample(ROWS, BATCH)]


def read_documents(pages):
    while True:
        pages.put(fetch_page())


def tokenize(text):
    words = WORD.findall(text.lower())
    return [zlib.crc32(word.encode()) % 30000 for word in words]


def embed(gpu, batch):
    gpu.step(1.2e-6 * sum(map(len, batch)))
    return RANDOM.random((len(batch), 768), numpy.float32)


def drop_duplicates(vectors):
    return vectors[[all(numpy.abs(block - vector).sum(axis=1).min() > 1 for block in RECENT)
                    for vector in vectors]]


def store(index, vectors):
    index.seek(0)
    index.write(vectors.tobytes())
    index.flush()


def build_index(gpu, pages, index):
    for _ in steps.timed():
        vectors = embed(gpu, [tokenize(document["text"]) for document in pages.get()])
        store(index, vectors)


def main():
    gpu, pages = card.attach(), queue.Queue(2)
    threading.Thread(target=read_documents, args=[pages], daemon=True).start()
    with open("index.bin", "wb") as index:
        build_index(gpu, pages, index)


main()
