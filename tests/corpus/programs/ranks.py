"""Data-parallel training, in which a card that waits for another rank reads 100%."""

import os
import signal
import socket
import sys
import time

import card
import parts

CASES = {
    "straggling_rank": {"status": ["losing_time"], "root_causes": ["cpu_bound"], "gpus": 2},
    "power_brake_on_one_rank": {"status": ["losing_time"], "root_causes": ["gpu_throttled"], "gpus": 2},
    "rank_at_login_prompt": {"status": ["hung"], "root_causes": ["terminal_wait"], "gpus": 2,
                             "outside": True},
    "remote_rank_goes_silent": {"status": ["hung"], "root_causes": ["network_wait"], "outside": True},
    "balanced_ranks": {"status": ["healthy"], "gpus": 2},
}


def launch(step, steps):
    """Runs step(gpu, number) in two ranks, with an all-reduce after each."""
    reached = parts.FORKING.RawArray("i", 2)

    def run(rank):
        gpu = card.attach(rank, vram_mib=11000, nccl=True)
        for number in range(1, steps + 1):
            step(gpu, number)
            with gpu.collective():
                reached[rank] = number
                card.spin_until(lambda: min(reached) >= number)
    for process in [parts.fork(run, rank) for rank in range(len(reached))]:
        process.join()


def straggling_rank():
    """Rank 1 computes on the CPU in every step, while rank 0 spins in the all-reduce.
    https://github.com/traceopt-ai/traceml/issues/252"""
    def step(gpu, number):
        if gpu.index == 1:
            card.culprit()
            card.compute(0.12, holds_gil=True)
        parts.train_step(gpu, 0.15)
    launch(step, 40)


def power_brake_on_one_rank():
    """The power brake holds card 1 at a quarter of its clock. Both cards read 100%, and both are slow.
    https://github.com/mlfoundations/open_clip/issues/703"""
    def step(gpu, number):
        is_braked = gpu.index == 1
        if is_braked and number == 1:
            parts.set_clock(gpu, 682, clock_reasons=0x88, power=105000)
        parts.train_step(gpu, 0.36 if is_braked else 0.09)
    launch(step, 30)


def rank_at_login_prompt():
    """At its first report, rank 0's tracker asks for a key at the terminal, and rank 1 waits for rank 0.
    https://github.com/s-JoL/Open-Llama/issues/47"""
    def step(gpu, number):
        parts.train_step(gpu, 0.15)
        if gpu.index == 0 and number == 25:
            card.culprit()
            os.dup2(parts.open_terminal(), 0)
            os.write(0, b"Key for the tracker: ")
            os.read(0, 100)
    signal.alarm(12)
    launch(step, 100)


def rank_at_login_prompt_outside():
    parts.offer_terminal()


def remote_rank_goes_silent():
    """The other node stops answering in an all-reduce. The card reads 100% until the watchdog gives up.
    https://github.com/NVIDIA/nccl/issues/706"""
    gpu, peer = card.attach(vram_mib=11000, nccl=True), socket.create_connection(parts.ADDRESS)

    def watch():
        while time.monotonic() - reduced_at < 7:
            time.sleep(0.1)
        print("the all-reduce timed out", file=sys.stderr, flush=True)
        os._exit(1)
    reduced_at = time.monotonic()
    card.start_thread("pt_nccl_watchdg", watch)
    card.culprit()
    while True:
        parts.train_step(gpu, 0.15)
        with gpu.collective():
            peer.sendall(bytes(1024))
            peer.recv(1024, socket.MSG_WAITALL)
        reduced_at = time.monotonic()


def remote_rank_goes_silent_outside():
    peer, _ = socket.create_server(parts.ADDRESS).accept()
    for _ in parts.during(5):
        peer.sendall(peer.recv(1024, socket.MSG_WAITALL))
    signal.pause()


def balanced_ranks():
    """Healthy: both ranks spin on their cards and meet at once, while the launcher only waits for them.
    https://github.com/traceopt-ai/traceml/pull/158"""
    launch(lambda gpu, number: parts.train_step(gpu, 0.3), 36)


if __name__ == "__main__":
    parts.main(globals())
