"""The jobs that the rules for ranks were written against. Their labels are model-labelled.

The program is its own launcher. The ranks meet through PyTorch's gloo if the case's name says so, and
otherwise over a socket of the launcher's. `waits` is how their cards read meanwhile.
"""

import contextlib
import os
import queue
import signal
import socket
import subprocess
import sys
import threading
import time

import card

CASES = {
    "even": {"ranks": 4, "gpus": 4, "culprits": [], "status": ["healthy"]},
    "even_without_cards": {"ranks": 4, "gpus": 0, "culprits": [], "status": ["unknown"]},
    "one_late": {"ranks": 4, "gpus": 4, "culprits": [2], "status": ["losing_time"], "function": "prepare"},
    "one_late_idle": {"ranks": 2, "gpus": 2, "waits": "idle", "culprits": [1], "status": ["losing_time"],
                      "function": "prepare"},
    "one_late_without_cards": {"ranks": 3, "gpus": 0, "culprits": [1], "status": ["losing_time"],
                               "function": "prepare"},
    "two_late": {"ranks": 12, "gpus": 12, "culprits": [3, 10], "status": ["losing_time"],
                 "function": "prepare"},
    "each_in_turn": {"ranks": 4, "gpus": 4, "culprits": [0, 1, 2, 3], "status": ["losing_time"],
                     "function": "prepare"},
    "long_save": {"ranks": 4, "gpus": 4, "culprits": [0], "status": ["losing_time"], "function": "save"},
    "stuck": {"ranks": 4, "gpus": 4, "culprits": [1], "status": ["hung"], "function": "fetch_batch"},
    "stuck_long_ago": {"ranks": 8, "gpus": 8, "culprits": [5], "status": ["hung"], "function": "fetch_batch",
                       "look_s": 5},
    "stuck_without_cards": {"ranks": 4, "gpus": 0, "culprits": [3], "status": ["hung"],
                            "function": "fetch_batch", "look_s": 4},
    "astray": {"ranks": 4, "gpus": 4, "culprits": [2], "status": ["hung"]},
    "killed": {"ranks": 4, "gpus": 4, "culprits": [1], "status": ["failed"]},
    "raises": {"ranks": 4, "gpus": 0, "culprits": [2], "status": ["failed"]},
    "gloo_even": {"ranks": 2, "gpus": 2, "culprits": [], "status": ["healthy", "losing_time"]},
    "gloo_one_late": {"ranks": 4, "gpus": 0, "culprits": [2], "status": ["losing_time"],
                      "function": "prepare"},
    "gloo_one_late_on_cards": {"ranks": 4, "gpus": 4, "culprits": [2], "status": ["losing_time"],
                               "function": "prepare"},
    "gloo_stuck_long_ago": {"ranks": 8, "gpus": 8, "culprits": [5], "status": ["hung"],
                            "function": "fetch_batch", "look_s": 20},
    "gloo_stuck": {"ranks": 2, "gpus": 2, "culprits": [1], "status": ["hung"], "function": "fetch_batch"},
    "gloo_astray": {"ranks": 4, "gpus": 4, "culprits": [1], "status": ["hung"]},
    "gloo_killed": {"ranks": 2, "gpus": 2, "culprits": [1], "status": ["failed"]},
}
STEPS, STEP_S, FAULTY_STEP, PATIENCE_S = 70, 0.08, 25, 5


def prepare(name, rank, culprits, step):
    if "late" in name and rank in culprits or "turn" in name and step % len(culprits) == rank:
        card.compute(0.02)
        time.sleep(0.04)


def save():
    card.compute(3.5)


def fetch_batch():
    queue.Queue().get()


def all_reduce(link):
    link.sendall(b"a")
    if not link.recv(1):
        raise ConnectionError("a rank has gone")


def barrier(link):
    link.recv(1)


def train(name, case, rank):
    gpu = card.attach(rank, blocking=True) if case["gpus"] else None
    waiting = gpu.collective if gpu and case.get("waits") != "idle" else contextlib.nullcontext
    if "gloo" in name:
        import torch
        import torch.distributed as dist
        dist.init_process_group("gloo", f"file://{os.environ['SCRATCH']}/store", rank=rank,
                                world_size=case["ranks"])
        other, gradient = dist.new_group(), torch.ones(8)
        meet, stray = lambda: dist.all_reduce(gradient), lambda: dist.barrier(other)
    else:
        link = socket.create_connection(("127.0.0.1", int(os.environ["MASTER_PORT"])))
        meet, stray = lambda: all_reduce(link), lambda: barrier(link)
    for step in range(STEPS):
        is_due = step == FAULTY_STEP and rank in case["culprits"]
        prepare(name, rank, case["culprits"], step)
        if is_due and "save" in name:
            save()
        if is_due and "stuck" in name:
            fetch_batch()
        if is_due and "killed" in name:
            os.kill(os.getpid(), signal.SIGKILL)
        if is_due and "raises" in name:
            raise ValueError("a bad batch")
        gpu.step(STEP_S) if gpu else time.sleep(STEP_S)
        with waiting():
            stray() if is_due and "astray" in name else meet()
        os.utime(os.environ["SCRATCH"])


def relay(server, count):
    links = [server.accept()[0] for _ in range(count)]
    while all([link.recv(1) for link in links]):
        for link in links:
            link.sendall(b"a")
    time.sleep(0.1)
    for link in links:
        link.close()


def launch(name, case):
    """As torchrun does, it ends the others when one fails; and all of them when none makes a step."""
    server = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=relay, args=[server, case["ranks"]], daemon=True).start()
    ranks = [subprocess.Popen([sys.executable, *sys.argv], env=dict(
        os.environ, RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(case["ranks"]),
        LOCAL_WORLD_SIZE=str(case["ranks"]), MASTER_PORT=str(server.getsockname()[1]),
        GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS="1")) for rank in range(case["ranks"])]
    began = time.time()
    while None in (codes := [rank.poll() for rank in ranks]) and not any(codes):
        stepped = os.stat(os.environ["SCRATCH"]).st_mtime
        if "look_s" not in case and stepped > began + 1 and time.time() - stepped > PATIENCE_S:
            break
        time.sleep(0.1)
    for rank in ranks:
        rank.terminate()
    sys.exit(any([rank.wait() for rank in ranks]))


if __name__ == "__main__":
    if "RANK" in os.environ:
        train(sys.argv[1], CASES[sys.argv[1]], int(os.environ["RANK"]))
    else:
        launch(sys.argv[1], CASES[sys.argv[1]])
