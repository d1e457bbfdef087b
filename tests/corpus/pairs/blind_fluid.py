"""A fluid solver of many short OpenCL kernels a time step, with neither scopes nor counters."""

import random

import numpy
import pyopencl as cl

import steps

CASE = {"gpus": 0}
EDITS = {
    "iterations": {"old": "random.randint(100, 140)", "new": "random.randint(145, 185)", "culprit": "jacobi"},
    "backtrace": {"old": "#define SUBSTEPS 2", "new": "#define SUBSTEPS 3", "culprit": "advect"},
    "vorticity": {"old": '        self.run("project")\n',
                  "new": '        self.run("project")\n        self.run("confine_vorticity")\n',
                  "culprit": "confine_vorticity"},
    "snapshots": {"old": "        check_stability(field)\n",
                  "new": "        check_stability(field)\n        if step % 3 == 2:\n"
                         "            write_snapshot(field)\n", "culprit": "write_snapshot"},
    "fewer": {"old": "random.randint(100, 140)", "new": "random.randint(70, 100)"},
}

SIDE = 384
SOURCE = """
#define SUBSTEPS 2
#define AT(x, y) in[clamp((int)(y), 0, SIDE - 1) * SIDE + clamp((int)(x), 0, SIDE - 1)]
#define CELL int x = get_global_id(0), y = get_global_id(1), i = y * SIDE + x

kernel void advect(global const float *in, global float *out) {
    CELL;
    float u = x, v = y;
    for (int k = 0; k < SUBSTEPS; k++) {
        float speed = AT(u, v);
        u -= cos(speed) / SUBSTEPS;
        v -= sin(speed) / SUBSTEPS;
    }
    out[i] = AT(u, v);
}
kernel void jacobi(global const float *in, global float *out) {
    CELL;
    out[i] = 0.249f * (AT(x - 1, y) + AT(x + 1, y) + AT(x, y - 1) + AT(x, y + 1)) + 0.002f;
}
kernel void project(global const float *in, global float *out) {
    CELL;
    out[i] = in[i] - 0.1f * (AT(x + 1, y) - AT(x - 1, y));
}
kernel void confine_vorticity(global const float *in, global float *out) {
    CELL;
    float dx = AT(x + 1, y) - AT(x - 1, y), dy = AT(x, y + 1) - AT(x, y - 1);
    out[i] = in[i] + 0.001f * sin(atan2(dy + 0.1f, dx + 0.1f));
}
"""


class Solver:
    def __init__(self, field):
        context = cl.Context(cl.get_platforms()[0].get_devices())
        program = cl.Program(context, SOURCE).build([f"-DSIDE={SIDE}"])
        self.kernels = {kernel.function_name: kernel for kernel in program.all_kernels()}
        self.queue = cl.CommandQueue(context)
        self.buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=field) for _ in range(2)]

    def run(self, name):
        self.kernels[name](self.queue, (SIDE, SIDE), None, *self.buffers)
        self.buffers.reverse()

    def advance(self, field):
        self.run("advect")
        for _ in range(random.randint(100, 140)):
            self.run("jacobi")
        self.run("project")
        cl.enqueue_copy(self.queue, field, self.buffers[0])


def check_stability(field):
    assert numpy.isfinite(field).all() and abs(field).max() < 100


def write_snapshot(field):
    numpy.savetxt("snapshot.csv", field, "%.5f", ",")


def main():
    field = numpy.random.default_rng().random((SIDE, SIDE), numpy.float32)
    solver = Solver(field)
    for step in steps.timed():
        solver.advance(field)
        check_stability(field)


main()
