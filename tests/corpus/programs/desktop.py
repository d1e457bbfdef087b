"""What runs on a workstation: games, films, renderers, notebooks and background computing."""

import itertools
import os
import queue
import selectors
import signal
import socket
import threading
import time
from pathlib import Path

import card
import parts

CASES = {
    "game_beside_volunteer_computing": {"status": ["losing_time"], "root_causes": ["gpu_shared"],
                                        "outside": True},
    "limiter_stops_and_continues": {"status": ["losing_time"], "root_causes": ["stopped"], "outside": True,
                                    "attach_s": 2, "watch_s": 8},
    "film_playback": {"status": ["healthy"], "attach_s": 2, "watch_s": 7},
    "notebook_after_its_cell": {"status": ["healthy"], "outside": True, "attach_s": 1, "watch_s": 10},
    "render_on_two_cards": {"status": ["healthy"], "gpus": 2, "outside": True},
}


def frames(rate, seconds):
    """Yields when each frame is due. A late frame is not made up for."""
    due = time.monotonic()
    for _ in parts.during(seconds):
        yield
        due = max(due + 1 / rate, time.monotonic())
        threading.Event().wait(due - time.monotonic())


def game_beside_volunteer_computing():
    """A game holds 60 frames a second on half of the card, until a background task's kernels cut it to 20.
    https://github.com/BOINC/boinc/issues/2301"""
    def mix_audio():
        for _ in frames(50, card.FOR_EVER_S):
            card.compute(0.0003)
    card.name_thread("game")
    gpu = card.attach(vram_mib=5500, kind="graphics", blocking=True)
    card.start_thread("audio", mix_audio)
    for _ in frames(60, 12):
        card.compute(0.002)
        gpu.step(0.008)


def game_beside_volunteer_computing_outside():
    card.name_thread("einstein_cuda")
    time.sleep(4.5)
    gpu = card.attach(vram_mib=1800, blocking=True)
    while True:
        gpu.step(0.042)


def limiter_stops_and_continues():
    """A limiter of CPU use suspends the task for two fifths of every half second, and the card with it.
    https://github.com/BOINC/boinc/issues/1451"""
    gpu = card.attach(vram_mib=1200)
    card.culprit()
    card.put(".", task=os.getpid())
    for _ in parts.during(12):
        gpu.step(0.015)


def limiter_stops_and_continues_outside():
    card.name_thread("cpulimit")
    while not Path("task").exists():
        time.sleep(0.1)
    task = os.pidfd_open(int(Path("task").read_text()))
    for number, seconds in itertools.cycle([(signal.SIGCONT, 0.3), (signal.SIGSTOP, 0.2)]):
        signal.pidfd_send_signal(task, number)
        time.sleep(seconds)


def film_playback():
    """Healthy: a film at 24 frames a second needs little of the decoder and less of the card, whose clock is
    low for want of work. https://github.com/NVIDIA/open-gpu-kernel-modules/issues/333"""
    decoded = queue.Queue(3)

    def decode():
        while True:
            card.compute(0.001)
            decoded.put(None)

    def show():
        for _ in frames(24, 11):
            decoded.get()
            gpu.step(0.005)
    card.name_thread("mpv")
    gpu = card.attach(vram_mib=380, kind="graphics", blocking=True)
    parts.set_clock(gpu, 945, pstate=3, clock_reasons=0x1, decoder=14, power=35000, temperature=44)
    card.start_thread("demux", decode)
    card.start_thread("vo", show).join()


def notebook_after_its_cell():
    """Healthy: the kernel runs one cell at full speed, and keeps its memory while it waits for the next.
    https://github.com/jupyter/notebook/issues/5421"""
    gpu, events = card.attach(vram_mib=8500), selectors.DefaultSelector()
    shell = socket.create_server(parts.ADDRESS)
    events.register(shell, selectors.EVENT_READ)
    for passed in parts.during(13):
        for key, _ in events.select(13 - passed):
            if key.fileobj is shell:
                events.register(shell.accept()[0], selectors.EVENT_READ)
            else:
                parts.train(gpu, float(key.fileobj.recv(16)))
                key.fileobj.sendall(b"ok")


def notebook_after_its_cell_outside():
    while (kernel := socket.socket()).connect_ex(parts.ADDRESS):
        kernel.close()
        time.sleep(0.1)
    kernel.sendall(b"4.5")
    kernel.recv(16)
    signal.pause()


def render_on_two_cards():
    """Healthy: one sleeping thread for each card keeps it full of tiles, while the main thread only waits and
    the desktop draws a little on the first. https://github.com/LogicReinc/LogicReinc.BlendFarm/issues/59"""
    def trace(gpu, tile_s):
        gpu.hold(9200)
        for _ in parts.during(10.5):
            gpu.step(tile_s)
    card.name_thread("blender")
    devices = [(card.attach(blocking=True), 0.21), (card.Card(1, blocking=True), 0.3)]
    for thread in [card.start_thread("blender", trace, *device) for device in devices]:
        thread.join()


def render_on_two_cards_outside():
    card.name_thread("gnome-shell")
    gpu = card.attach(vram_mib=350, kind="graphics", blocking=True)
    for _ in frames(5, card.FOR_EVER_S):
        gpu.step(0.001)


if __name__ == "__main__":
    parts.main(globals())
