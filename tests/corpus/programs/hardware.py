"""Limits of the card's power, clocks, link and memory, and readings that only look like them."""

import random
import signal
import sys
import threading
import time

import card
import parts

CASES = {
    "power_limit_drops": {"status": ["losing_time"], "root_causes": ["gpu_throttled"], "window_ms": 500},
    "clocks_left_locked": {"status": ["losing_time"], "root_causes": ["gpu_throttled"], "attach_s": 2,
                           "watch_s": 7},
    "experts_cross_narrow_link": {"status": ["losing_time"], "root_causes": ["pcie_degraded"]},
    "neighbour_takes_the_vram": {"status": ["failed"], "root_causes": ["vram_full"], "outside": True},
    "resident_model_on_riser": {"status": ["healthy"]},
    "memory_claimed_on_every_card": {"status": ["healthy"], "gpus": 3},
    "preallocated_and_asynchronous": {"status": ["healthy"], "attach_s": 3, "watch_s": 6, "window_ms": 1000},
}
BOOST_MHZ = 2730
APPLICATION_CLOCKS, POWER_CAP = 0x2, 0x4
CARD_MIB = 16384


def run_at(gpu, mhz, boosted_s, **readings):
    """Runs a kernel that would take `boosted_s` at the full clock."""
    parts.set_clock(gpu, mhz, **readings)
    gpu.step(boosted_s * BOOST_MHZ / mhz)


def power_limit_drops():
    """After 3 s the firmware cuts the power limit to well under half. The card stays cool and reads 100%.
    https://github.com/SimonMacer/AnWave/issues/48"""
    gpu = card.attach(vram_mib=7400, blocking=True)
    for _ in parts.during(3):
        run_at(gpu, BOOST_MHZ, 0.12, temperature=71)
    for _ in parts.during(8.5):
        run_at(gpu, random.randrange(1230, 1380, 15), 0.12, clock_reasons=POWER_CAP, temperature=58,
               power_limit=120000, power=random.randrange(118000, 121000))


def clocks_left_locked():
    """A health check fixed the clock at half its speed and never freed it, so the next job is slow from its
    start. https://github.com/IBM/CAST/issues/164"""
    card.name_thread("pmemd.cuda")
    gpu = card.attach(vram_mib=2600)
    for _ in parts.during(11):
        run_at(gpu, 1342, 0.1, clock_reasons=APPLICATION_CLOCKS, power=135000, temperature=49)


def experts_cross_narrow_link():
    """A prompt's experts are copied in for each layer, over a slot with 4 of the card's 16 lanes.
    https://github.com/ikawrakow/ik_llama.cpp/pull/520"""
    card.name_thread("llama-bench")
    gpu = card.attach(vram_mib=15000, blocking=True)
    gpu.set(pcie_width=4, power=130000)
    for _ in parts.during(11):
        gpu.set(pcie_traffic_1=random.randrange(6300000, 6900000), pcie_traffic_0=310000)
        threading.Event().wait(0.16)
        gpu.step(0.04)


def neighbour_takes_the_vram():
    """Another job claims all the free memory and leaves it unused. The trainer's next allocation fails.
    https://github.com/nanoporetech/bonito/issues/41"""
    gpu = card.attach(vram_mib=6000)
    parts.train(gpu, 9)
    free_mib = int((gpu.folder / "memory").read_text().split()[2]) // card.MIB
    if free_mib < 2000:
        card.compute(0.3, holds_gil=True)
        sys.exit(f"cannot allocate 2000 MiB for validation: {free_mib} MiB are free")


def neighbour_takes_the_vram_outside():
    time.sleep(6)
    card.attach(vram_mib=CARD_MIB - 6000 - 120)
    signal.pause()


def resident_model_on_riser():
    """Healthy: the link has one lane at generation 1, but once the model is loaded almost nothing crosses it.
    https://github.com/ggml-org/llama.cpp/issues/5402"""
    card.name_thread("llama-cli")
    gpu = card.attach(vram_mib=400)
    gpu.set(pcie_width=1, pcie_generation=1, pcie_traffic_0=9000, pcie_traffic_1=205000)
    for passed in parts.during(2):
        gpu.hold(400 + round(200 * passed))
        card.compute(0.1)
    gpu.set(pcie_traffic_0=1500, pcie_traffic_1=2500)
    for _ in parts.during(9):
        gpu.step(0.05)


def memory_claimed_on_every_card():
    """Healthy: the framework claims memory on all three cards, but was asked to use only the second.
    https://github.com/NVIDIA/DALI/issues/1474"""
    gpu = card.attach(1, vram_mib=15600, blocking=True)
    for spare in card.Card(0), card.Card(2):
        spare.hold(15400)
        parts.set_clock(spare, 210, pstate=8, clock_reasons=0x1, power=21000, pcie_generation=1)

    def execute():
        for _ in parts.during(10.5):
            gpu.step(0.16)
    card.start_thread("tf_Compute", execute).join()


def preallocated_and_asynchronous():
    """Healthy: memory reads 99% full because it is claimed at the start, and the host spends half of its time
    on the next batch while the card runs this one. https://github.com/jax-ml/jax/issues/19035"""
    gpu = card.attach(vram_mib=CARD_MIB - 160, blocking=True)
    for _ in parts.during(11):
        gpu.launch(0.24)
        card.compute(0.12, holds_gil=True)
        gpu.synchronize()


if __name__ == "__main__":
    parts.main(globals())
