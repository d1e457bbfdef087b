"""Inference in three processes, as SGLang's: a front end, a scheduler and a detokenizer."""

import contextlib
import http.client
import os
import select
import signal
import time

import card
import parts

CASES = {
    "detokenizer_falls_behind": {"status": ["losing_time"], "root_causes": ["cpu_bound"], "outside": True,
                                 "options": ["--metrics-port", "PORT"]},
    "log_pipe_drained_slowly": {"status": ["losing_time"], "root_causes": ["peer_wait"], "outside": True,
                                "options": ["--metrics-port", "PORT"]},
    "launch_bound_decoding": {"status": ["losing_time"], "root_causes": ["cpu_bound"], "attach_s": 2,
                              "watch_s": 7, "window_ms": 167},
    "parallel_worker_dies": {"status": ["hung"], "root_causes": ["peer_died"], "gpus": 2, "outside": True,
                             "options": ["--metrics-port", "PORT"]},
    "scheduler_spins_while_idle": {"status": ["healthy"], "outside": True,
                                   "options": ["--metrics-port", "PORT"]},
    "saturated_by_long_prompts": {"status": ["healthy"], "outside": True,
                                  "options": ["--metrics-port", "PORT"]},
}
COUNTERS = ["prompt_tokens_total", "generation_tokens_total"]
GAUGES = {"sglang": ["num_running_reqs", "num_queue_reqs"],
          "vllm": ["num_requests_running", "num_requests_waiting"]}
BATCH = 6
OUTPUT_BYTES = 65536


class Service:
    """Every request has the same length, so they end in the order in which they came."""

    def __init__(self, engine="sglang", prompt=200, reply=50):
        self.engine, self.prompt, self.reply = engine, prompt, reply
        self.metrics, self.finished = parts.FORKING.RawArray("d", 4), parts.FORKING.Semaphore(0)
        self.inbox, self.submit = os.pipe()
        self.outputs, self.emit = parts.FORKING.Pipe()

    def respond(self, path):
        if path == "/generate":
            os.write(self.submit, b"r")
            self.finished.acquire()
            return "text"
        lines = []
        for name, value in zip(COUNTERS + GAUGES[self.engine], self.metrics):
            lines += [f"# TYPE {self.engine}:{name} {'counter' if name in COUNTERS else 'gauge'}",
                      f'{self.engine}:{name}{{model_name="chat"}} {value}']
        return "\n".join(lines) + "\n"

    def schedule(self, seconds, step, is_culprit, nccl):
        """Polls for requests without ever sleeping."""
        card.name_thread(f"{self.engine}::sched")
        if is_culprit:
            card.culprit()
        gpu, waiting, running = card.attach(vram_mib=14600, nccl=nccl), 0, []
        for _ in parts.during(seconds):
            if select.select([self.inbox], [], [], 0)[0]:
                waiting += len(os.read(self.inbox, 256))
            admitted = min(waiting, BATCH - len(running))
            waiting -= admitted
            running += [self.reply] * admitted
            self.metrics[2:] = len(running), waiting
            if running:
                step(gpu)
                self.metrics[0] += admitted * self.prompt
                self.metrics[1] += len(running)
                self.emit.send_bytes(bytes([running.count(1)]).ljust(OUTPUT_BYTES))
                running = [left - 1 for left in running if left > 1]

    def detokenize(self, cost_s, is_culprit):
        card.name_thread(f"{self.engine}::detok")
        if is_culprit:
            card.culprit()
        while output := self.outputs.recv_bytes():
            card.compute(cost_s, holds_gil=True)
            for _ in range(output[0]):
                self.finished.release()

    def run(self, seconds, step=lambda gpu: gpu.step(0.03), detokenize_s=0.001, blamed=None, nccl=False):
        parts.fork(self.detokenize, detokenize_s, blamed == "detokenizer")
        scheduler = parts.fork(self.schedule, seconds, step, blamed == "scheduler", nccl)
        card.start_thread("uvicorn", parts.serve_http, self.respond)
        scheduler.join()


def chat(seconds, users):
    """Each user sends the next request as soon as the last is answered."""
    def user():
        for _ in parts.during(seconds):
            with contextlib.suppress(OSError, http.client.HTTPException):
                parts.fetch("/generate")
            time.sleep(0.02)
    for thread in [card.start_thread("user", user) for _ in range(users)]:
        thread.join()


def keep_queue_long():
    chat(parts.OUTSIDE_LIFE_S, 4 * BATCH)


detokenizer_falls_behind_outside = keep_queue_long
parallel_worker_dies_outside = saturated_by_long_prompts_outside = keep_queue_long


def detokenizer_falls_behind():
    """The detokenizer needs longer for a batch than the card does, and the scheduler waits to send it more.
    https://github.com/sgl-project/sglang/issues/23393"""
    Service().run(11, detokenize_s=0.05, blamed="detokenizer")


def log_pipe_drained_slowly():
    """The scheduler logs every step verbosely, into a pipe whose collector takes it at half that rate.
    https://github.com/kyutai-labs/delayed-streams-modeling/issues/134"""
    def step(gpu):
        gpu.step(0.03)
        os.write(1, b"decoded".ljust(16383) + b"\n")
    os.dup2(os.open("log", os.O_WRONLY), 1)
    Service("vllm").run(11, step, blamed="scheduler")


def log_pipe_drained_slowly_outside():
    os.mkfifo("log")
    card.start_thread("users", keep_queue_long)
    card.culprit()
    with open("log", "rb", buffering=0) as log:
        while log.read(16384):
            time.sleep(0.06)


def launch_bound_decoding():
    """The interpreter takes longer to prepare each tiny kernel than the card takes to run it.
    https://github.com/facebookresearch/audiocraft/issues/192"""
    def decode():
        card.culprit()
        for _ in parts.during(11):
            for _ in range(48):
                card.compute(0.0005, holds_gil=True)
                gpu.launch(0.00025)
            gpu.synchronize()
    gpu = card.attach(vram_mib=6500)
    card.start_thread("AnyIO worker", decode).join()


def parallel_worker_dies():
    """The second tensor-parallel worker is killed. The first spins in an all-reduce at 100% load, while the
    front end still answers for its metrics. https://github.com/pytorch/pytorch/issues/101463"""
    begun, done = parts.FORKING.RawValue("i"), parts.FORKING.RawValue("i")

    def follow():
        gpu = card.attach(1, vram_mib=14600, nccl=True)
        while done.value < 110:
            card.spin_until(lambda: begun.value > done.value)
            gpu.step(0.04)
            done.value += 1
        signal.raise_signal(signal.SIGKILL)

    def lead(gpu):
        begun.value += 1
        gpu.launch(0.04)
        with gpu.collective():
            card.spin_until(lambda: done.value == begun.value)
    signal.alarm(12)
    parts.fork(follow)
    Service().run(card.FOR_EVER_S, lead, nccl=True)


def scheduler_spins_while_idle():
    """Healthy: after a burst of requests none comes, and the scheduler polls on a whole core beside an idle
    card. https://github.com/MiaAI-Lab/Qwen3.8-27B-SGLang-DGX-Spark/issues/4"""
    Service(reply=20).run(12, lambda gpu: gpu.step(0.07))


def scheduler_spins_while_idle_outside():
    chat(4.5, BATCH + 2)


def saturated_by_long_prompts():
    """Healthy: the queue is long and hardly a token is generated, because the card is full with prompts.
    https://github.com/llm-d/llm-d-autoscaling/issues/662"""
    Service("vllm", prompt=6000, reply=1).run(11, lambda gpu: gpu.step(0.7))


if __name__ == "__main__":
    parts.main(globals())
