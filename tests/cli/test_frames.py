"""The Vulkan layer under the real loader and lavapipe, and what is made of late frames."""

import json
import os
import re
import signal
import subprocess

import pytest

from support.cpp import WORKLOADS, build
from support.display import software_display
from support.programs import BUILD, GPUWHY, Recording, preload, wait_for
from support.stories import MAIN, Story, explained, gist, thread

CUBE = "vkcube", "--width", 64, "--height", 64
MS = 10**6


@pytest.fixture(scope="module")
def display():
    with software_display() as variables:
        yield variables


@pytest.fixture
def lavapipe(env, display):
    env.update(display)


@pytest.mark.slow
def test_vkcubes_frames_are_counted_exactly(launch, gpuwhy, lavapipe, tmp_path):
    run = launch(*CUBE, "--c", 300, options=["--timeline", "--summary"])
    signals = run.finish()
    times = signals.stats("vulkan_frame_nanoseconds")
    assert signals.totals("vulkan_presents") == [300] and times["count"] == 299
    frames = explained(gpuwhy, run.run.prefix)["frames"]
    assert [frames["count"], frames["per_s"], frames["low_1_pct_per_s"]] == pytest.approx(
        [299, 1e9 / times["mean"], 1e9 / times["p99"]], abs=0.1)
    assert "1% low" in run.run.err
    gpuwhy.exactly(GPUWHY, "export", run.run.prefix, "-o", tmp_path / "trace.json").finish()
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert sum(event["name"] == "frame" for event in events) == 299


@pytest.mark.slow
@pytest.mark.parametrize("options, variables",
                         [(["--inject", "opencl"], {}), ([], {"GPUWHY_NO_VULKAN": "1"})])
def test_the_layer_is_left_out_on_request(launch, env, lavapipe, options, variables):
    env.update(variables)
    assert not launch(*CUBE, "--c", 5, options=options).finish().named("vulkan_presents")


@pytest.mark.slow
def test_the_installed_layer_is_found(gpuwhy, lavapipe, tmp_path):
    subprocess.run(["cmake", "--install", BUILD, "--prefix", tmp_path / "p"], check=True, capture_output=True)
    run = gpuwhy.exactly(tmp_path / "p/bin/gpuwhy", "run", "--summary", "--listen-port", "off", "--",
                         *CUBE, "--c", 20)
    assert re.search(r"vulkan_presents +20\n", run.finish().err)


def planted(launch, gpuwhy, *hitches):
    """The episode in which each fell."""
    run = launch("env", f"LD_PRELOAD={preload('hitches')}", *CUBE)
    run.signals(lambda signals: sum(signals.totals("vulkan_presents")) > 500)
    run.tell(*hitches)
    run.finish()
    episodes = explained(gpuwhy, run.run.prefix)["episodes"]
    middles = [int(ns) + int(hitch.split()[1]) * MS // 2
               for ns, hitch in zip(re.findall(r"hitch (\d+)", run.run.out), hitches, strict=True)]
    return [next((episode for episode in episodes if episode["start_ns"] < ns < episode["end_ns"]), None)
            for ns in middles]


@pytest.mark.slow
@pytest.mark.parametrize("hitch, causes, culprit", [
    ("sleep", ("sleeping", "sleeping"), "vkcube"), ("compute", ("cpu_bound", "cpu_bound"), "vkcube"),
    ("lock", ("lock_wait", "cpu_bound"), "AssetLoader")])
def test_hitches_of_30_ms_are_explained(launch, gpuwhy, lavapipe, hitch, causes, culprit):
    """On a busy machine the recorder is too late for some, and others really lack a CPU."""
    episodes = planted(launch, gpuwhy, *[f"{hitch} 30"] * 20)
    assert all(episodes)
    named = [(*gist(episode)[:2], episode["culprit"]["name"]) for episode in episodes
             if episode["root_cause"] not in ("unknown", "cpu_starved")]
    assert max(named, key=named.count) == (*causes, culprit)


@pytest.mark.slow
def test_a_pause_among_frames_is_found_once(launch, gpuwhy, lavapipe):
    episode, _ = planted(launch, gpuwhy, "sleep 2000", "sleep 0")
    assert episode["root_cause"] == "sleeping" and episode["idle_s"] > 1.7


@pytest.mark.slow
def test_a_stopped_game_is_not_blamed_on_the_call_that_it_was_in(launch, lavapipe):
    run = launch("env", f"LD_PRELOAD={preload('hitches')}", *CUBE)
    run.signals(lambda signals: sum(signals.totals("vulkan_presents")) > 500)
    pid, = run.run.header["targets"]
    os.kill(pid, signal.SIGSTOP)
    ticks = run.run.line_count("sys")
    wait_for(lambda: run.run.line_count("sys") > ticks + 10)
    os.kill(pid, signal.SIGCONT)
    run.tell("sleep 0")
    run.finish()
    assert any(event["tid"] == pid and event["waits"].endswith("stopped")
               for event in run.run.events("late_frame_thread"))


@pytest.mark.parametrize("name, flags", [
    ("vulkan", []), ("vulkan32", ["-m32", "-idirafter", "/usr/include/x86_64-linux-gnu"])])
def test_each_window_has_frames_of_its_own_at_either_width(launch, tmp_path, name, flags):
    layer = BUILD / f"inject/libgpuwhy-{name}.so"
    if not layer.exists():
        pytest.skip("this compiler builds no 32-bit libraries")
    run = launch(build(tmp_path, "cc", *flags, WORKLOADS / "vulkan_loader.c", "-ldl"), layer, 100)
    signals = run.finish()
    assert run.run.out == "200 2\n" and signals.totals("vulkan_presents") == [200]
    assert signals.stats("vulkan_frame_nanoseconds")["count"] == 198
    longest = max(Recording(run.run.prefix).events("late_frame"), key=lambda event: event["duration_ns"])
    assert longest["duration_ns"] >= 500 * MS


PLAYING = thread(cpu=40, waits="gpu", wakes=60)


def late_frame(story, ms, *looks):
    """It ended with the last tick. Each of `looks` is a thread's id, name and waits."""
    story.event("late_frame", pid=MAIN, tid=MAIN, start_ns=story.now_ns - ms * MS,
                duration_ns=ms * MS, usual_ns=16 * MS)
    for tid, name, waits in looks:
        story.event("late_frame_thread", pid=MAIN, tid=tid, name=name, waits=waits)
    return story


@pytest.mark.parametrize("looks, expected", [
    ([(MAIN, "app", "disk disk")], ("disk_io", "disk_io", MAIN)),
    ([(MAIN, "app", "run run run")], ("cpu_bound", "cpu_bound", MAIN)),
    ([(MAIN, "app", "queued queued")], ("cpu_starved", "cpu_starved", MAIN)),
    ([(MAIN, "app", "lock:102 lock"), (103, "audio", "run run"), (102, "b", "network network")],
     ("lock_wait", "network_wait", 102)),
    ([], ("unknown", "unknown", None))], ids=["disk", "computing", "queued", "lock", "unseen"])
def test_a_late_frame_is_an_episode_though_no_tick_shows_it(gpuwhy, looks, expected):
    story = late_frame(Story(gpuwhy).play(4, 90, PLAYING), 46, *looks)
    episode, = story.play(4, 90, PLAYING).explain()["episodes"]
    assert (episode["symptom"], gist(episode)) == ("late_frame", expected)
    assert (episode["end_ns"] - episode["start_ns"], episode["idle_s"]) == (46 * MS, 0.03)


def test_the_report_has_the_frame_rate_and_a_chart_of_frames(gpuwhy, tmp_path):
    story = Story(gpuwhy)
    for tick in range(1, 9):
        story.play(0.5, 90, PLAYING).signal("vulkan_frame_nanoseconds", "histogram", count=25 * tick,
                                            sum=500 * MS * tick, min=19 * MS, max=25 * MS, p99=25 * MS)
    story.save().run("report", "-o", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "50 frames a second, with a 1% low of 40" in page and "frame time" in page


@pytest.mark.parametrize("ms", [40, 2000])
def test_a_late_frame_that_is_told_as_the_game_exits_is_no_shut_down(gpuwhy, ms):
    story = Story(gpuwhy).start().play(4, 90, PLAYING).play(ms // 1000, 0, thread(waits="sleep"))
    answer = late_frame(story.play(0.5, 0), ms, (MAIN, "app", "sleep")).exit().explain()
    assert answer["status"] == "losing_time"
    assert [episode["root_cause"] for episode in answer["episodes"]] == ["sleeping"]


@pytest.mark.parametrize("load", [90, None])
def test_nor_is_one_that_is_told_a_moment_before(gpuwhy, load):
    story = Story(gpuwhy, interval_ms=100).start()
    for tick in range(1, 41):
        story.play(0.1, load, PLAYING).signal("frames", "counter", total=100 * tick)
    late_frame(story.play(2.1, load and 0, thread(waits="sleep")), 2000, (MAIN, "app", "sleep"))
    story.play(0.1, load and 0, PLAYING).signal("frames", "counter", total=4010)
    answer = story.play(0.1, load and 0).exit().explain()
    assert [episode["root_cause"] for episode in answer["episodes"]] == ["sleeping"]


def test_a_stall_that_is_also_a_late_frame_counts_once(gpuwhy):
    story = Story(gpuwhy).play(4, 90, PLAYING).play(3, 0, thread(waits="network"))
    answer = late_frame(story, 3000, (MAIN, "app", "network")).play(4, 90, PLAYING).explain()
    assert [episode["root_cause"] for episode in answer["episodes"]] == ["network_wait"]
    assert answer["idle_s"] == pytest.approx(3 + 0.8, abs=0.1)


@pytest.mark.parametrize("fields", [
    {"duration_ns": -5}, {"duration_ns": 2**63 - 1}, {"start_ns": 2**63 - 1}, {"usual_ns": 10**12},
    {"usual_ns": -2**63}, {"start_ns": "soon"}])
def test_a_late_frame_that_cannot_have_been_is_passed_over(gpuwhy, fields):
    story = Story(gpuwhy).play(4, 90, PLAYING)
    story.event("late_frame", **{"pid": MAIN, "tid": MAIN, "start_ns": story.now_ns - 46 * MS,
                                 "duration_ns": 46 * MS, "usual_ns": 16 * MS, **fields})
    assert story.play(4, 90, PLAYING).explain()["episodes"] == []
