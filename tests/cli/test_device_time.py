"""What is made of kernels' profiles and of a device's time, in recordings that are written to order."""

import html
import json
import re

import pytest

from support.programs import GPUWHY
from support.stories import MAIN, Story, gist, lost, thread

FEEDING = thread(cpu=97, waits="sleep", wakes=1)
WELL_FED = dict(work=95, launch_gap=5)


class Traced(Story):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.totals = {}

    def divide(self, seconds, util, *threads, gpu=(), **shares):
        """`shares` of the device's time are in percent."""
        for _ in range(round(seconds * 1000 / self.interval_ms)):
            self.play(self.interval_ms / 1000, util, *threads or [FEEDING], gpu=gpu)
            for name, share in shares.items():
                frame = self.totals.setdefault(name, {"name": name, "value": 0, "samples": 0})
                frame.update(value=frame["value"] + share * self.interval_ms * 10**4,
                             samples=frame["samples"] + 100)
            if shares:
                self.signal("cuda_device_time_nanoseconds", "profile", {"device": "0"},
                            frames=[self.totals[name] for name in shares])
        return self


@pytest.fixture(params=[500, 100])
def story(request, gpuwhy):
    return Traced(gpuwhy, interval_ms=request.param)


CAUSES = [("launch_gap", "launch_bound"), ("sync_gap", "sync_bound"), ("transfer", "transfer_bound"),
          ("host_gap", "cpu_bound")]


@pytest.mark.parametrize("use, cause", CAUSES)
def test_an_episode_is_blamed_on_what_grew(story, use, cause):
    story.divide(5, 95, **WELL_FED).divide(3, 20, **{"work": 20, "launch_gap": 5, use: 75})
    answer = story.divide(5, 95, **WELL_FED).explain()
    assert [gist(episode) for episode in answer["episodes"]] == [(cause, cause, MAIN)]
    assert answer["steady"] is None


@pytest.mark.parametrize("util", [30, 99, None], ids=["idle", "seemingly-busy", "no-gpu"])
@pytest.mark.parametrize("use, cause", CAUSES[:3])
def test_steady_gaps_are_found_whatever_the_driver_calls_busy(story, use, cause, util):
    answer = story.divide(20, util, work=30, host_gap=5, **{use: 65}).explain()
    assert gist(answer["steady"]) == (cause, cause, MAIN)
    assert lost(answer, cause=cause) == pytest.approx(13, abs=0.3)


@pytest.mark.parametrize("work, conduct, cause", [
    (35, dict(cpu=3, waits="sleep"), "sleeping"), (35, dict(cpu=99), "cpu_bound"),
    (85, dict(cpu=99), "cpu_bound"), (95, dict(cpu=99), None)])
def test_without_a_drivers_figure_the_kernels_are_the_load(story, work, conduct, cause):
    answer = story.divide(20, None, thread(wakes=100, **conduct), work=work, host_gap=100 - work).explain()
    assert (answer["steady"] and answer["steady"]["cause"]) == cause
    assert answer["idle_s"] == pytest.approx(20 - work / 5, abs=0.6)


@pytest.mark.parametrize("options", [[], ["--progress", "steps"]])
def test_explain_lists_the_hottest_kernels_of_all_processes(gpuwhy, options):
    story = Story(gpuwhy).play(3, 95, FEEDING, progress=20)
    for pid in "1", "2":
        story.signal("cuda_kernels_nanoseconds", "profile", {"process.pid": pid}, frames=[
            {"name": "add\x1b", "value": 10**8, "samples": 50},
            {"name": "gemm", "value": 3 * 10**8, "samples": 2}])
    assert story.play(1, 95, FEEDING, progress=20).explain(*options)["kernels"] == [
        {"name": "gemm", "seconds": 0.6, "share": 0.75, "count": 4},
        {"name": "add\x1b", "seconds": 0.2, "share": 0.25, "count": 100}]
    assert re.search(r"gemm +75.0% +600 ms  n 4\n  add\? +25.0%", story.run("explain", *options).out)


@pytest.mark.parametrize("waits, causes", [("stopped", ["stopped"]), ("gpu", [])])
def test_a_kernel_that_outlasts_a_stop_did_no_work_meanwhile(story, waits, causes):
    story.divide(5, None, **WELL_FED).divide(3, None, thread(waits=waits))
    story.totals["work"]["value"] += 3 * 10**9
    episodes = story.divide(5, None, **WELL_FED).explain()["episodes"]
    assert [episode["root_cause"] for episode in episodes] == causes


def test_devices_that_report_in_different_ticks_add_up(story):
    for tick in range(2, 122):
        story.play(story.interval_ms / 1000, None, FEEDING)
        story.signal("cuda_device_time_nanoseconds", "profile", {"device": str(tick % 2)}, frames=[
            {"name": name, "value": share * tick * story.interval_ms * 10**4, "samples": tick}
            for name, share in [("work", 30), ("sync_gap", 70)]])
    answer = story.explain()
    assert lost(answer, cause="sync_bound") == pytest.approx(0.7 * answer["duration_s"], rel=0.05)


def test_many_small_kernels_are_the_stall_and_not_the_pace(story):
    kernels = 0
    for seconds, rate, shares in (6, 400, WELL_FED), (3, 10000, dict(work=5, launch_gap=95)), (5, 400,
                                                                                               WELL_FED):
        for _ in range(2 * seconds):
            kernels += rate // 2
            story.divide(0.5, None, **shares).signal("cuda_kernels_nanoseconds", "profile",
                                                     frames=[{"name": "k", "value": 1, "samples": kernels}])
    episode, = story.explain()["episodes"]
    assert episode["root_cause"] == "launch_bound" and episode["idle_s"] == pytest.approx(3, abs=0.3)


def test_a_long_kernel_is_no_stall(story):
    story.divide(4, None, **WELL_FED).divide(5, None)
    story.totals["work"]["value"] += 5 * 10**9
    assert story.divide(4, None, **WELL_FED).explain()["episodes"] == []


def test_kernels_that_fill_the_time_do_not_hide_a_slow_clock(story):
    story.divide(5, 95, **WELL_FED).divide(3, 95, gpu={"sm_clock_mhz": 600}, **WELL_FED)
    assert story.divide(5, 95, **WELL_FED).explain()["episodes"][0]["root_cause"] == "gpu_throttled"


def test_collectives_are_communicating_whatever_the_load(story):
    answer = story.divide(20, 100, work=60, collective=40).explain()
    assert lost(answer, use="communicating", cause="communication_bound") == pytest.approx(8, abs=0.3)


def test_a_well_fed_device_has_no_finding(story):
    answer = story.divide(20, 95, **WELL_FED).explain()
    assert (answer["steady"], answer["episodes"]) == (None, [])


def test_a_pause_is_not_blamed_on_the_gaps_at_its_edge(story):
    story.divide(5, 95, **WELL_FED).divide(0.5, 1, thread(waits="network"), work=1, launch_gap=9)
    answer = story.divide(3, 0, thread(waits="network")).divide(5, 95, **WELL_FED).explain()
    assert [episode["root_cause"] for episode in answer["episodes"]] == ["network_wait"]


def doubling_symbol(levels):
    """Of f(p<p<...>, p<...>>): each level names the one below twice."""
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    return "_Z1f1pIiiE" + "".join(f"S_IS{digits[i]}_S{digits[i]}_E" for i in range(levels))


@pytest.mark.parametrize("symbol, shown", [
    ("_ZN2at6native4tileILi4EEEvPf", "at::native::tile<4>(float*)"), ("_Zbroken", "_Zbroken<"),
    ("plain_c", "plain_c<"), ("_Z3<b>v", "<b>()"), (doubling_symbol(36), "f(p<int, int>, p<p<"),
    ("_Z1f" + "P" * 2000 + "i", "_Z1fPPPP")], ids=["template", "broken", "c", "markup", "doubling", "deep"])
def test_kernels_are_shown_by_their_names_in_the_source(gpuwhy, tmp_path, symbol, shown):
    story = Story(gpuwhy).play(2, 90, FEEDING)
    story.signal("cuda_kernels_nanoseconds", "profile", frames=[{"name": symbol, "value": 500, "samples": 2}])
    story.play(2, 90, FEEDING).save().run("report", "-o", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert f"<td>{shown}" in html.unescape(page) and "<td><b>" not in page and len(page) < 10**6


def test_compare_has_frames_and_kernels(gpuwhy):
    for name, ms in ("a", 10), ("b", 20):
        story = Story(gpuwhy, name).play(2, 90, FEEDING)
        story.signal("cuda_kernels_nanoseconds", "profile",
                     frames=[{"name": "_Z1kv", "value": ms * 10**6, "samples": 2}])
        story.signal("vulkan_frame_nanoseconds", "histogram", count=100, sum=ms * 10**8, min=ms * 10**6,
                     max=25 * 10**6,
                     p99=25 * 10**6)
        story.play(2, 90, FEEDING).save()
    text = gpuwhy.exactly(GPUWHY, "compare", gpuwhy.folder / "a", gpuwhy.folder / "b").finish().out
    for row in ("frames +per_s +100 +50 .*worse", "frames +low_1pct +40 +40 .*same",
                r"k\(\) +mean +5.00 ms +10.0 ms .*worse"):
        assert re.search(row, text), text


def compared(before, after):
    groups = json.loads(before.save().run("compare", after.save().prefix, "--json").out)
    return {(row["name"], row["measure"]): row for name in ("overall", "kernels", "probes")
            for row in groups[name]}


def test_shares_of_a_device_leave_out_what_it_did_before_the_recording(gpuwhy):
    stories = Traced(gpuwhy, "a"), Traced(gpuwhy, "b")
    stories[1].totals = {name: {"name": name, "value": 45 * 10**9, "samples": 9}
                         for name in ("work", "host_gap")}
    rows = compared(*(story.divide(10, 80, work=80, host_gap=20) for story in stories))
    assert [rows["cuda 0: work", "time_pct"][side] for side in "ab"] == [80, 80]


def test_a_kernel_is_the_same_in_any_unit(gpuwhy):
    rows = compared(*(
        Story(gpuwhy, name).play(2, 90, FEEDING)
        .signal(name, "profile", frames=[{"name": "gemm", "value": value, "samples": 2}]).play(2, 90, FEEDING)
        for name, value in (("my_kernels_us", 5000), ("cuda_kernels_nanoseconds", 5 * 10**6))))
    assert rows["gemm", "mean"]["a"] == rows["gemm", "mean"]["b"]


def test_unfinished_scopes_are_no_progress(gpuwhy):
    rows = compared(*(Story(gpuwhy, str(total)).play(2, 90, FEEDING)
                      .signal("scopes_unfinished", "counter", total=total).play(2, 90, FEEDING)
                      for total in (1, 5)))
    assert rows["scopes_unfinished", "per_s"]["outcome"] == "changed"


def test_a_run_is_not_judged_by_what_the_one_before_counted(story):
    story.play(4, None, FEEDING, progress=50).signal("frames", "counter", total=1).play(1, None, FEEDING)
    story.now_ns += 10**9
    story.begin_run().divide(5, None, **WELL_FED).play(3, None, thread(waits="stopped"))
    episode, = story.divide(5, None, **WELL_FED).explain()["episodes"]
    assert episode["cause"] == "stopped"


def test_top_also_sees_gaps_that_the_driver_calls_busy(story):
    story.divide(20, 99, work=30, host_gap=5, launch_gap=65).save()
    why = json.loads(story.run("top", "--json").out)["gpus"][0]["why"]
    assert (why["state"], why["root_cause"]) == ("underused", "launch_bound"), why
