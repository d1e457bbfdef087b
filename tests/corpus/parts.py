"""What several programs of the corpus share."""

import ctypes
import http.client
import http.server
import multiprocessing
import os
import queue
import signal
import sys
import time

import card

ADDRESS = "127.0.0.1", int(os.environ.get("PORT", 0))
PR_SET_PDEATHSIG = 1
OUTSIDE_LIFE_S = 30
FORKING = multiprocessing.get_context("fork")


def main(functions):
    """Runs the case that the arguments name: the function NAME, or NAME_outside for `outside NAME`."""
    if sys.argv[1] == "outside":
        signal.alarm(OUTSIDE_LIFE_S)
    functions["_".join(reversed(sys.argv[1:]))]()


def during(seconds):
    """Yields the time that has passed, until it is that much."""
    start = time.monotonic()
    while (passed := time.monotonic() - start) < seconds:
        yield passed


def fork(function, *arguments):
    """Starts a process that does not outlive the calling thread."""
    def run():
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        function(*arguments)
    process = FORKING.Process(target=run, daemon=True)
    process.start()
    return process


def train_step(gpu, seconds=0.09):
    gpu.launch(seconds / 3)
    gpu.backward(seconds * 2 / 3)


def train(gpu, seconds, before_step=lambda: None, step_s=0.09):
    for _ in during(seconds):
        before_step()
        train_step(gpu, step_s)


def set_clock(gpu, mhz, **readings):
    gpu.set(sm_clock=mhz, graphics_clock=mhz, **readings)


class Loader:
    """As PyTorch's: workers fill one short queue, and a thread of the trainer pins what they send."""

    def __init__(self, make_batch, workers=1, start_worker=card.culprit):
        self.sent, self.pinned = FORKING.Queue(2), queue.Queue(2)
        self.workers = [fork(self.work, make_batch, start_worker) for _ in range(workers)]
        card.start_thread("pt_data_pin", self.pin)

    def work(self, make_batch, start_worker):
        card.name_thread("pt_data_worker")
        start_worker()
        while True:
            make_batch()
            self.sent.put(bytes(1024))

    def pin(self):
        while True:
            self.pinned.put(self.sent.get())

    def next(self):
        return self.pinned.get()


def innocent():
    """A Loader's start_worker, for workers that are not to blame."""


def serve_http(respond):
    """Answers on PORT, for ever, with the text respond(path)."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = respond(self.path).encode()
            self.send_response(200)
            self.send_header("Content-Type", "text/plain")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    class Server(http.server.ThreadingHTTPServer):
        request_queue_size = 64

    Server(ADDRESS, Handler).serve_forever()


def serve_slowly(delay_s):
    serve_http(lambda path: time.sleep(delay_s) or "done")


def fetch(path):
    connection = http.client.HTTPConnection(*ADDRESS)
    try:
        connection.request("GET", path)
        return connection.getresponse().read()
    finally:
        connection.close()


def offer_terminal(drained_s=0):
    """Makes ./terminal, whose far side reads for that long, and never types."""
    far, near = os.openpty()
    os.symlink(os.ttyname(near), "terminal")
    for _ in during(drained_s):
        os.read(far, 65536)
    signal.pause()


def open_terminal():
    return os.open("terminal", os.O_RDWR | os.O_NOCTTY)
