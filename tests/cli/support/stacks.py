"""Reads X-stacks.ndjson as docs/reference/format.md describes it, and finds the marked lines of workloads."""

import collections
import json
import re

from .programs import wait_for

Sample = collections.namedtuple("Sample", "pid tid name frames wait ms")
Frame = collections.namedtuple("Frame", "function file line is_native")


def stack_lines(recording):
    path = recording.path("stacks")
    return [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]] if path.exists() else []


def samples_of(recording):
    """Frames go from the innermost out."""
    samples = []
    for line in stack_lines(recording):
        if line.get("anew"):
            threads, frames, stacks = {}, {}, {0: ()}
        threads.update({tid: (pid, tid, name) for tid, pid, name in line.get("threads", [])})
        frames.update({number: Frame(*fields[:3], len(fields) > 3)
                       for number, *fields in line.get("frames", [])})
        for number, caller, frame in line.get("stacks", []):
            stacks[number] = frames[frame], *stacks[caller]
        samples += [Sample(*threads[tid], stacks[stack], wait, ms)
                    for tid, *rows in line.get("samples", []) for stack, wait, ms, *_ in rows]
    return samples


def await_samples(recording, condition):
    """Gives those that meet the condition, once there is one."""
    return wait_for(lambda: [sample for sample in samples_of(recording) if condition(sample)])


def marked_lines(path):
    return {found[1]: number for number, line in enumerate(path.read_text().splitlines(), 1)
            if (found := re.search(r"at: (\w+)", line))}


def lines_in(sample, path):
    """Without the frame that a comprehension has in older versions."""
    return [(frame.function, frame.line) for frame in sample.frames
            if frame.file.endswith(path.name) and frame.function != "<listcomp>"]
