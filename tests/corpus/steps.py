"""The loop of a program in pairs/, which times itself so that the true change is known."""

import os
import time
from pathlib import Path


def timed(warm_up=3):
    """Yields the steps' numbers for RUN_S seconds, and then writes their mean time to step_s."""
    starts = []
    while len(starts) < warm_up + 2 or starts[-1] - starts[0] < float(os.environ.get("RUN_S", 20)):
        if starts:
            yield len(starts) - 1
        starts.append(time.monotonic())
    Path("step_s").write_text(str((starts[-1] - starts[warm_up]) / (len(starts) - 1 - warm_up)))
