"""Programs whose truth is in the card's own readings."""

import os
import sys
import threading
import time

import card
import parts

CASES = {
    "overheating": {"status": ["losing_time"], "root_causes": ["gpu_throttled"]},
    "offload_over_slow_link": {"status": ["losing_time"], "root_causes": ["pcie_degraded"]},
    "losses_fill_vram": {"status": ["failed"], "root_causes": ["vram_full"]},
    "stock_power_cap": {"status": ["healthy"]},
    "slow_start_on_resting_card": {"status": ["healthy"]},
    "capped_frames": {"status": ["healthy"]},
    "hardware_transcode": {"status": ["healthy"]},
}
FULL_MHZ = 2730


def overheating():
    """The card reads 100% throughout, but grows hot and sinks to less than half of its clock.
    https://github.com/tensorflow/tensorflow/issues/40042"""
    gpu = card.attach(vram_mib=6000)
    for passed in parts.during(12):
        mhz = round(max(FULL_MHZ - 600 * max(passed - 2.5, 0), 1200))
        parts.set_clock(gpu, mhz, temperature=min(round(78 + 4 * passed), 89), power=mhz * 100,
                        clock_reasons=0x20 if mhz < FULL_MHZ else 0)
        parts.train_step(gpu, 0.09 * FULL_MHZ / mhz)


def offload_over_slow_link():
    """Weights cross a saturated link that trained at generation 2 of 4, and the kernels wait for each copy.
    https://github.com/Tiiny-AI/PowerInfer/issues/237"""
    gpu = card.attach(vram_mib=14000)
    gpu.set(pcie_generation=2, pcie_traffic_1=6400000, power=150000)
    for _ in parts.during(11):
        gpu.launch(0.025)
        copied_at = time.monotonic() + 0.06
        card.spin_until(lambda: time.monotonic() > copied_at)


def losses_fill_vram():
    """Every step's graph is kept with its loss, until an allocation fails on the full card.
    https://github.com/microsoft/SpareNet/issues/12"""
    gpu = card.attach(vram_mib=12000)
    for mib in range(12000, 16384, 40):
        gpu.hold(mib)
        parts.train_step(gpu)
    card.compute(0.4, holds_gil=True)
    sys.exit("CUDA out of memory")


def stock_power_cap():
    """Healthy: a full card sits at its default power limit, which takes a little off its boost clock.
    https://github.com/Azure/azurehpc/pull/595"""
    gpu = card.attach(vram_mib=15800)
    for number, _ in enumerate(parts.during(10)):
        parts.set_clock(gpu, 2610 + 15 * (number % 4), clock_reasons=0x4, power=318000 + 900 * (number % 3),
                        temperature=76)
        parts.train_step(gpu, 0.21)


def slow_start_on_resting_card():
    """Healthy: through 4.5 s of compiling at start-up the card rests, with low clocks and a link at
    generation 1. Then it runs flat out. https://github.com/Syllo/nvtop/issues/6"""
    gpu = card.attach(vram_mib=600)
    parts.set_clock(gpu, 210, pstate=8, clock_reasons=0x1, pcie_generation=1, power=18000)
    card.compute(2, holds_gil=True)
    parts.fork(card.compute, 2.5).join()
    parts.set_clock(gpu, FULL_MHZ, pstate=0, clock_reasons=0, pcie_generation=4, power=280000)
    gpu.hold(9000)
    parts.train(gpu, 8, step_s=0.15)


def capped_frames():
    """Healthy: a renderer needs a third of each frame at 60 a second, and sleeps until the next is due.
    https://github.com/hoffstadt/DearPyGui/issues/1714"""
    gpu = card.attach(vram_mib=1500, kind="graphics")
    gpu.set(power=95000)
    start = time.monotonic()
    for frame in range(1, 601):
        card.compute(0.001)
        gpu.step(0.005)
        time.sleep(max(start + frame / 60 - time.monotonic(), 0))


def hardware_transcode():
    """Healthy: the load reads a few percent, because the work is in the encoder, which is saturated.
    https://github.com/Syllo/nvtop/issues/62"""
    card.name_thread("ffmpeg")
    gpu = card.attach(vram_mib=450)
    gpu.set(encoder=99, decoder=38, power=70000)
    with open("video", "wb", buffering=0) as video:
        for _ in parts.during(10):
            gpu.launch(0.0004)
            threading.Event().wait(0.008)
            video.write(os.urandom(8000))


if __name__ == "__main__":
    parts.main(globals())
