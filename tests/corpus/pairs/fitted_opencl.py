"""Real OpenCL kernels on PoCL, in a loop that knows nothing of gpuwhy."""

import numpy
import pyopencl as cl

import card
import steps

CASE = {"gpus": 0}
EDITS = {
    "longer": {"old": '"attention": 8', "new": '"attention": 10.5', "culprit": "attention"},
    "twice": {"old": '"mlp", "norm"]', "new": '"mlp", "norm", "norm"]', "culprit": "norm"},
    "preparing": {"old": "compute(0.002)", "new": "compute(0.008)", "culprit": "prepare"},
    "faster": {"old": '"attention": 8', "new": '"attention": 2'},
}

MILLIONS = {"attention": 8, "mlp": 4, "norm": 2.5}
SOURCE = """kernel void %s(global float *out) {
    float x = out[0];
    for (int i = 0; i < %d; i++) x = x * 0.999f + 1;
    out[0] = x;
}"""


def prepare():
    card.compute(0.002)


def main():
    context = cl.Context(cl.get_platforms()[0].get_devices())
    queue, out = cl.CommandQueue(context), cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)
    text = "".join(SOURCE % (name, millions * 1.5e6) for name, millions in MILLIONS.items())
    kernels = {kernel.function_name: kernel for kernel in cl.Program(context, text).build().all_kernels()}
    for _ in steps.timed():
        prepare()
        for name in ["attention", "mlp", "norm"]:
            kernels[name](queue, (1,), None, out)
        cl.enqueue_copy(queue, numpy.empty(1, numpy.float32), out)


main()
