"""Programs on one card that stop for good."""

import os
import signal
import threading
import time
from pathlib import Path

import card
import parts

CASES = {
    "lock_inherited_by_fork": {"status": ["hung"], "root_causes": ["lock_wait"]},
    "worker_killed": {"status": ["hung"], "root_causes": ["peer_died"]},
    "encoder_log_unread": {"status": ["hung"], "root_causes": ["peer_wait"]},
    "decoder_suspended": {"status": ["hung"], "root_causes": ["stopped"], "window_ms": 1000},
    "stale_build_lock": {"status": ["hung"], "root_causes": ["sleeping", "lock_wait"], "attach_s": 4},
    "terminal_not_drained": {"status": ["hung"], "root_causes": ["terminal_wait"], "outside": True},
}


def lock_inherited_by_fork():
    """The validation worker is forked while a lock is held, and waits for its own copy of it.
    https://github.com/pytorch/pytorch/issues/75147"""
    signal.alarm(12)
    gpu, lock = card.attach(), threading.Lock()
    parts.train(gpu, 5)
    with lock:
        loader = parts.Loader(lock.acquire)
    loader.next()


def worker_killed():
    """The worker is killed, as for want of memory, and stays a zombie while the trainer waits for a batch.
    https://github.com/pytorch/pytorch/issues/1355"""
    signal.alarm(12)
    start = time.monotonic()

    def decode():
        card.compute(0.02)
        if time.monotonic() - start > 5:
            signal.raise_signal(signal.SIGKILL)
    loader = parts.Loader(decode, start_worker=parts.innocent)
    parts.train(card.attach(), card.FOR_EVER_S, loader.next)


def encoder_log_unread():
    """Nobody reads the encoder's log. Once that pipe is full, so is the one that brings it frames.
    https://github.com/numz/ComfyUI-SeedVR2_VideoUpscaler/pull/418"""
    signal.alarm(12)
    (frames_out, frames_in), (_, log_in) = os.pipe(), os.pipe()
    frame = bytes(256 * 1024)

    def encode():
        card.name_thread("ffmpeg")
        card.culprit()
        with open(frames_out, "rb") as frames:
            while frames.read(len(frame)):
                card.compute(0.01)
                os.write(log_in, b"late frame".ljust(1023) + b"\n")
    parts.fork(encode)
    card.culprit()
    gpu = card.attach(vram_mib=7000)
    while True:
        gpu.step(0.07)
        os.write(frames_in, frame)


def decoder_suspended():
    """A transcriber starts a decoder for each file. The sixth is suspended, as a background job is that
    touches its terminal. https://github.com/openai/whisper/pull/178"""
    def decode(number):
        card.name_thread("ffmpeg")
        card.compute(0.01)
        if number == 5:
            card.culprit()
            signal.raise_signal(signal.SIGSTOP)
    signal.alarm(12)
    gpu = card.attach(vram_mib=5000)
    for number in range(10):
        parts.fork(decode, number).join()
        for _ in range(20):
            gpu.step(0.045)


def stale_build_lock():
    """The program polls, with sleeps, for the removal of a lock file that a killed build left behind.
    https://github.com/pytorch/pytorch/issues/189245"""
    signal.alarm(12)
    lock = Path("extension.lock")
    lock.touch()
    parts.train(card.attach(), 1.5)
    card.culprit()
    while lock.exists():
        time.sleep(0.1)


def terminal_not_drained():
    """The remote terminal's client goes away, and the trainer blocks as it draws its progress bar.
    https://github.com/tqdm/tqdm/issues/892"""
    signal.alarm(13)
    os.dup2(parts.open_terminal(), 2)
    card.culprit()
    parts.train(card.attach(), card.FOR_EVER_S, lambda: os.write(2, b"\r" + b"#" * 2000))


def terminal_not_drained_outside():
    parts.offer_terminal(drained_s=5)


if __name__ == "__main__":
    parts.main(globals())
