"""Inference: an engine with vLLM's metrics, whose clients are outside, and local generation."""

import contextlib
import dataclasses
import http.client
import queue
import signal
import threading
import time

import card
import parts

CASES = {
    "guided_decoding": {"status": ["losing_time"], "root_causes": ["cpu_bound"], "outside": True,
                        "options": ["--metrics-port", "PORT"]},
    "kernel_never_ends": {"status": ["hung"], "root_causes": ["unknown"], "outside": True,
                          "options": ["--metrics-port", "PORT"]},
    "second_tenant": {"status": ["losing_time"], "root_causes": ["gpu_shared"], "outside": True,
                      "options": ["--metrics-port", "PORT"]},
    "new_shape_recompiles": {"status": ["losing_time"], "root_causes": ["cpu_bound"]},
    "waiting_for_requests": {"status": ["healthy"], "outside": True, "attach_s": 1, "watch_s": 11,
                             "options": ["--metrics-port", "PORT"]},
    "one_core_spins": {"status": ["healthy"], "attach_s": 2, "watch_s": 6, "window_ms": 1000},
    "asleep_on_long_kernels": {"status": ["healthy"]},
}
BATCH = 4
TOKEN_S = 0.025


@dataclasses.dataclass
class Request:
    tokens_left: int
    done: threading.Event = dataclasses.field(default_factory=threading.Event)


class Engine:
    """Answers /metrics, and /N with N tokens."""

    def __init__(self, blocking=False):
        self.gpu = card.attach(vram_mib=12000, blocking=blocking)
        self.waiting, self.running, self.tokens = queue.Queue(), [], 0
        card.start_thread("http", parts.serve_http, self.respond)

    def respond(self, path):
        if path[1:].isdigit():
            request = Request(int(path[1:]))
            self.waiting.put(request)
            request.done.wait()
            return "done"
        metrics = [("generation_tokens_total", "counter", self.tokens),
                   ("num_requests_running", "gauge", len(self.running)),
                   ("num_requests_waiting", "gauge", self.waiting.qsize())]
        return "".join(f'# TYPE vllm:{name} {kind}\nvllm:{name}{{model_name="m"}} {value:.1f}\n'
                       for name, kind, value in metrics)

    def run(self, seconds, after_step=lambda: None):
        for passed in parts.during(seconds):
            with contextlib.suppress(queue.Empty):
                while len(self.running) < BATCH:
                    self.running.append(self.waiting.get(block=not self.running, timeout=seconds - passed))
            if self.running:
                self.gpu.step(TOKEN_S)
                after_step()
                self.emit()

    def emit(self):
        self.tokens += len(self.running)
        for request in self.running:
            request.tokens_left -= 1
            if not request.tokens_left:
                request.done.set()
        self.running = [request for request in self.running if request.tokens_left]


def ask(tokens):
    """Tries again for as long as the engine is not up."""
    while True:
        with contextlib.suppress(OSError, http.client.HTTPException):
            return parts.fetch(f"/{tokens}")
        time.sleep(0.1)


def start_clients():
    def keep_asking(tokens):
        while True:
            ask(tokens)
    for number in range(2 * BATCH):
        card.start_thread("client", keep_asking, 40 + 7 * number)


def keep_engine_full():
    start_clients()
    signal.pause()


guided_decoding_outside = kernel_never_ends_outside = keep_engine_full


def guided_decoding():
    """With requests always waiting, the engine builds a token mask on the CPU after every step.
    https://github.com/vllm-project/vllm/issues/9032"""
    card.culprit()
    Engine().run(11, lambda: card.compute(0.04, holds_gil=True))


def kernel_never_ends():
    """The engine spins on a kernel that never ends: the card reads 100%, and requests run without tokens.
    Nothing outside shows why. https://github.com/vllm-project/vllm/issues/42897"""
    signal.alarm(13)
    engine = Engine()
    engine.run(5)
    engine.gpu.step(card.FOR_EVER_S)


def second_tenant():
    """Another program joins the card and takes two thirds of it. The load stays full, and the tokens fall.
    https://github.com/microsoft/onnxruntime/issues/9766"""
    Engine(blocking=True).run(12)


def second_tenant_outside():
    start_clients()
    time.sleep(5)
    gpu = card.attach(vram_mib=3000)
    while True:
        gpu.launch(0.05)
        time.sleep(0.075)


def new_shape_recompiles():
    """An image of a new size makes the generator wait 3.5 s for a compiler process, and then it goes on.
    https://github.com/pytorch/pytorch/issues/104913"""
    def build():
        card.name_thread("ptxas")
        card.culprit()
        card.compute(3.5)

    def denoise(step_s):
        for _ in parts.during(4.5):
            gpu.step(step_s)
    gpu = card.attach(vram_mib=7000)
    denoise(0.05)
    parts.fork(build).join()
    denoise(0.11)


def waiting_for_requests():
    """Healthy: a resident model answers two requests at full speed, and is idle between and after them.
    https://github.com/ollama/ollama/issues/13929"""
    Engine().run(14)


def waiting_for_requests_outside():
    for _ in range(2):
        time.sleep(2.5)
        ask(60)


def one_core_spins():
    """Healthy: the generating thread reads 100% of a core only because it spins while the card works.
    https://github.com/ggml-org/llama.cpp/issues/8684"""
    card.name_thread("llama-cli")
    gpu = card.attach(vram_mib=15500)
    for _ in range(3):
        card.start_thread("llama-cli", threading.Event().wait)
    for _ in parts.during(10):
        gpu.step(0.035)


def asleep_on_long_kernels():
    """Healthy: with blocking synchronization the program uses almost no CPU, and sleeps in one place through
    each long batch of its prompt. https://github.com/ggml-org/llama.cpp/pull/26487"""
    gpu = card.attach(vram_mib=13000, blocking=True)
    for _ in range(8):
        gpu.step(1.4)


if __name__ == "__main__":
    parts.main(globals())
