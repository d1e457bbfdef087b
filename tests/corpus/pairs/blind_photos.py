"""A service that filters photos of several sizes with OpenCL kernels, with scopes and no counter."""

import random
import time
import zlib
from pathlib import Path

import gpuwhy
import numpy
import pyopencl as cl

import steps

CASE = {"gpus": 0}
EDITS = {
    "radius": {"old": "#define RADIUS 9", "new": "#define RADIUS 11", "culprit": "denoise"},
    "sharpen": {"old": '["denoise", "tone_map"]', "new": '["denoise", "sharpen", "tone_map"]',
                "culprit": "sharpen"},
    "level": {"old": "zlib.compress(pixels, 1)", "new": "zlib.compress(pixels, 6)", "culprit": "encode"},
    "settling": {"old": '    draft.replace("photo.z")\n',
                 "new": '    time.sleep(0.004)\n    draft.replace("photo.z")\n', "culprit": "publish"},
    "renamed": {"old": "    return numpy.frombuffer(zlib.decompress(upload), numpy.uint8).copy()\n",
                "new": "    raw = bytearray(zlib.decompress(upload))\n"
                       "    return numpy.frombuffer(raw, numpy.uint8)\n"},
}

WIDTH, HEIGHTS = 512, [320, 384, 448, 512]
SOURCE = """
#define RADIUS 9
#define AT(j) (float)in[clamp((int)(j), 0, (int)get_global_size(0) - 1)]

kernel void denoise(global const uchar *in, global uchar *out) {
    int i = get_global_id(0);
    float sum = 0, weights = 0;
    for (int k = -RADIUS; k <= RADIUS; k++) {
        float gap = AT(i + k) - AT(i), weight = exp(-gap * gap / 800);
        sum += weight * AT(i + k);
        weights += weight;
    }
    out[i] = sum / weights;
}
kernel void sharpen(global const uchar *in, global uchar *out) {
    int i = get_global_id(0);
    float edge = 0;
    for (int k = 1; k <= 3; k++) edge += tanh((AT(i) - AT(i + k)) / 16) / k;
    out[i] = convert_uchar_sat(AT(i) + edge);
}
kernel void tone_map(global const uchar *in, global uchar *out) {
    int i = get_global_id(0);
    out[i] = 255 * sqrt(in[i] / 255.0f);
}
"""


def make_upload(height):
    shades = 120 + 80 * numpy.sin(numpy.arange(WIDTH * height) / 97)
    return zlib.compress((shades + numpy.random.normal(0, 6, shades.size)).astype(numpy.uint8), 1)


@gpuwhy.scope
def decode(upload):
    return numpy.frombuffer(zlib.decompress(upload), numpy.uint8).copy()


@gpuwhy.scope
def apply_filters(queue, kernels, pixels):
    source, target = (cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=pixels) for _ in range(2))
    for name in ["denoise", "tone_map"]:
        kernels[name](queue, pixels.shape, (64,), source, target)
        source, target = target, source
    cl.enqueue_copy(queue, pixels, source)


@gpuwhy.scope
def encode(pixels):
    return zlib.compress(pixels, 1)


@gpuwhy.scope
def publish(data):
    draft = Path(f"photo.{time.monotonic_ns()}")
    draft.write_bytes(data)
    draft.replace("photo.z")


def main():
    gpuwhy.init(app_name="photos", log_path="photos")
    context = cl.Context(cl.get_platforms()[0].get_devices())
    kernels = {kernel.function_name: kernel for kernel in cl.Program(context, SOURCE).build().all_kernels()}
    queue, uploads = cl.CommandQueue(context), [make_upload(height) for height in HEIGHTS]
    for _ in steps.timed():
        with gpuwhy.scope("request"):
            pixels = decode(random.choice(uploads))
            apply_filters(queue, kernels, pixels)
            publish(encode(pixels))


main()
