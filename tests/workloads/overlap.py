"""An OpenCL loop that computes for 40 ms while its kernel runs, waits, and computes for 18 ms more."""

import sys
import time

import numpy
import pyopencl as cl

SOURCE = """kernel void turn(global float *out, int count) {
    float x = out[0];
    for (int i = 0; i < count; i++) x = x * 0.999f + 1;
    out[0] = x;
}"""


def overlapped(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


def exposed(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


def main():
    context = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    turn, out = cl.Program(context, SOURCE).build().turn, cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)
    cl.enqueue_copy(queue, out, numpy.zeros(1, numpy.float32))
    for _ in range(2):
        trial = turn(queue, [1], None, out, numpy.int32(10**7))
        trial.wait()
    count = numpy.int32(10**7 * 0.055e9 / (trial.profile.end - trial.profile.start))
    for _ in range(int(sys.argv[1])):
        turn(queue, [1], None, out, count)
        queue.flush()
        overlapped(0.040)
        queue.finish()
        exposed(0.018)


main()
