"""What scripts and agents go by: --fail-on, each loss's next command, and the account in --signals."""

import json
import shlex
import sys

import jsonschema
import pytest

from support.programs import GPUWHY
from support.stories import SCHEMA, Story, explained, thread

DECODING = thread(cpu=100,
                  at=[(0.7, "gpu", "main train.py 9"), (0.3, "run", "decode data.py 41, main train.py 8")])
STORIES = {
    "healthy": lambda story: story.play(10, 96, thread(cpu=100)),
    "unknown": lambda story: story.play(10, None, thread(cpu=100)),
    "losing_time": lambda story: story.play(10, 70, DECODING),
    "failed": lambda story: story.play(10, 96, thread(cpu=100)).exit(1),
    "hung": lambda story: story.play(10, 96, thread(cpu=100)).play(15, 0, thread(waits="lock"))}


@pytest.mark.parametrize("status, when, code", [
    *((status, when, 3 * (rank >= least)) for rank, status in enumerate(STORIES)
      for least, when in enumerate(STORIES) if least),
    ("losing_time", "25%", 3), ("losing_time", "35", 0), ("losing_time", "hung,25%", 3), ("healthy", "2", 3),
    ("failed", "50%,failed", 3), ("unknown", "50%", 1)])
def test_the_exit_status_is_the_verdict_that_was_asked_for(gpuwhy, status, when, code):
    run = STORIES[status](Story(gpuwhy)).save().run("explain", "--json", "--fail-on", when, code=code)
    assert json.loads(run.out)["status"] == status and ("--fail-on: " in run.err) == bool(code)


@pytest.mark.parametrize("when", ["healthy", "hung,", "101", "-1", "hang"])
def test_a_condition_that_is_none_is_refused(gpuwhy, when):
    assert "--fail-on takes" in gpuwhy.exactly(GPUWHY, "explain", "--fail-on", when).finish(2).err


def test_the_next_command_runs_and_shows_more_of_that_run(gpuwhy):
    story = Story(gpuwhy, "it's $HOME").play(10, 70, DECODING)
    story.now_ns += 10**10
    story.begin_run().play(10, 96, thread(cpu=100))
    command = story.explain("--run", 1)["losses"][0]["next_command"]
    assert shlex.split(command) == ["gpuwhy", "stacks", str(story.prefix), "--run", "1", "100"]
    assert "decode (data.py:41)" in gpuwhy.exactly(GPUWHY, *shlex.split(command)[1:]).finish().out
    assert "next gpuwhy stacks" in " ".join(story.run("explain", "--run", 1).out.split())


@pytest.mark.parametrize("threads, more, command", [
    ([], {}, "gpuwhy run -- COMMAND"), ([thread(cpu=100)], {}, "gpuwhy run -- COMMAND"),
    ([thread(cpu=100)], dict(gpu=dict(sm_clock_mhz=500, throttle_bits=2)), "gpuwhy top")])
def test_where_the_recording_has_no_more_the_next_command_gets_it(gpuwhy, threads, more, command):
    story = Story(gpuwhy).play(5, 96, *threads).play(10, 96 if more else 50, *threads, **more).play(5, 96,
                                                                                                    *threads)
    assert story.explain()["losses"][0]["next_command"] == command


def test_signals_has_the_account_of_the_whole_run(gpuwhy, nvml):
    nvml.card(utilization="50 0")
    gpuwhy.exactly(GPUWHY, "run", "-q", "--listen-port", "off", "-i", 100, "-o", "x.csv", "--signals",
                   "s.json", "--",
                   sys.executable, "-c", "import time; time.sleep(0.5); exit(4)", cwd=gpuwhy.folder).finish(4)
    signals = json.loads((gpuwhy.folder / "s.json").read_text())
    jsonschema.validate(signals["explanation"], SCHEMA)
    assert (signals["explanation"]["status"], signals["explanation"]["exit_status"]) == ("failed", 4)
    assert signals["explanation"]["account"] == explained(gpuwhy, gpuwhy.folder / "x.csv")["account"]
    assert signals["metrics"]
