"""A game's frame loop with one frame in flight, which has scopes on most of its stages and no counter."""

import math
import pickle
import random
import zlib
from pathlib import Path

import gpuwhy
import numpy

import card
import steps

CASE = {}
EDITS = {
    "substeps": {"old": "substeps=4", "new": "substeps=60", "culprit": "simulate"},
    "autosave": {"old": "            present(gpu)\n",
                 "new": "            present(gpu)\n        if frame % 8 == 7:\n"
                        "            autosave(positions, speeds)\n", "culprit": "autosave"},
    "readback": {"old": "    gpu.launch(0.003)\n", "new": "    gpu.step(0.003)\n", "culprit": "draw_shadows"},
    "sorting": {"old": "    return visible\n",
                "new": "    return numpy.array(sorted(visible.tolist(), key=lambda point: point[2]))\n",
                "culprit": "cull"},
    "hidden": {"old": "            update_audio(frame)\n",
               "new": "            update_audio(frame)\n            plan_paths(6000)\n"},
}

PARTICLES = 20000
RANDOM = numpy.random.default_rng()


@gpuwhy.scope
def simulate(positions, speeds, substeps=4):
    for _ in range(substeps):
        speeds -= 0.004 / substeps * numpy.sin(positions)
        positions += 0.04 / substeps * speeds


@gpuwhy.scope
def cull(positions, frame):
    visible = positions[positions[:, 0] > 0.7 + 0.1 * math.sin(frame / 15)]
    return visible


def plan_paths(nodes):
    return min(math.hypot(random.random(), random.random()) for _ in range(nodes))


@gpuwhy.scope
def draw_shadows(gpu):
    gpu.launch(0.003)


@gpuwhy.scope
def record_commands(visible):
    return [("draw", index % 64, index * 48) for index in range(7 * len(visible))]


@gpuwhy.scope
def draw_scene(gpu, commands):
    gpu.launch(random.uniform(0.005, 0.007) + 4e-8 * len(commands))


@gpuwhy.scope
def update_audio(frame):
    return numpy.sin(numpy.arange(800 * frame, 800 * frame + 800) * 0.057).astype(numpy.float32)


@gpuwhy.scope
def present(gpu):
    gpu.synchronize()


def autosave(positions, speeds):
    Path("autosave.bin").write_bytes(zlib.compress(pickle.dumps((positions, speeds))))


def main():
    gpuwhy.init(app_name="game", log_path="game")
    gpu = card.attach(blocking=True, kind="graphics")
    positions, speeds = RANDOM.normal(size=(2, PARTICLES, 3)).astype(numpy.float32)
    for frame in steps.timed():
        with gpuwhy.scope("frame"):
            if frame % 10 == 0:
                positions[:], speeds[:] = RANDOM.normal(size=(2, PARTICLES, 3))
            simulate(positions, speeds)
            visible = cull(positions, frame)
            draw_shadows(gpu)
            draw_scene(gpu, record_commands(visible))
            update_audio(frame)
            present(gpu)


main()
