"""`gpuwhy compare` and `gpuwhy export`."""

import json
import resource
import signal
import subprocess

import pytest

from support.formats import assert_fields_kept
from support.programs import GPUWHY, ROOT, VENDOR, wait_for
from support.runs import strict_json
from support.stories import Story, explained, frozen_game, thread


def measured(gpuwhy, name, seconds=10, gemm_ns=1000, step_ns=5000, frames_s=60, util=95):
    story = Story(gpuwhy, name).play(seconds, util, thread(cpu=util, waits="network", wakes=20))
    for pid in "1", "2":
        tags = {"process.pid": name + pid}
        story.signal("cuda_kernels_nanoseconds", "profile", tags, frames=[
            {"name": "gemm", "value": gemm_ns * seconds, "samples": seconds},
            {"name": name, "value": 5, "samples": 1}])
        story.signal("step_nanoseconds", "histogram", tags, count=seconds, sum=step_ns * seconds,
                     p95=2 * step_ns)
        story.signal("frames", "counter", tags, total=frames_s * seconds // 2)
    return story.save()


def test_runs_of_different_lengths_are_compared_by_their_rates(gpuwhy):
    before, after = measured(gpuwhy, "a"), measured(gpuwhy, "b", 30, gemm_ns=1500, step_ns=4000, util=40)
    document = json.loads(before.run("compare", after.prefix, "--json").out)
    rows = {(group, row["name"], row["measure"]): (row["outcome"], row.get("change_pct"))
            for group in ("causes", "kernels", "probes") for row in document[group]}
    assert rows == {
        ("causes", "unknown", "lost_pct"): ("same", None),
        ("causes", "network_wait", "lost_pct"): ("worse", None), ("kernels", "gemm", "mean"): ("worse", 50),
        ("kernels", "a", "mean"): ("gone", None), ("kernels", "b", "mean"): ("new", None),
        ("probes", "step_nanoseconds", "mean"): ("better", -20),
        ("probes", "step_nanoseconds", "p95"): ("better", -20),
        ("probes", "step_nanoseconds", "per_s"): ("same", 0), ("probes", "frames", "per_s"): ("same", 0)}
    assert document["causes"][0]["change_points"] == pytest.approx(57, abs=2)
    assert ["gemm", "mean", "1.00", "us", "1.50", "us", "+50.0%", "worse"] in \
        map(str.split, before.run("compare", after.prefix).out.splitlines())


@pytest.mark.parametrize("script, code, status, words", [
    ("exit 0", 0, 0, None), ("exit 3", 3, 3, "failed, with status 3."),
    ("kill -9 $$", -9, 137, "was ended by signal 9.")])
def test_a_recording_keeps_how_its_command_ended(launch, gpuwhy, script, code, status, words):
    run = launch("sh", "-c", script)
    run.finish(code)
    answer = explained(gpuwhy, run.run.prefix)
    assert (answer["verdict"].partition("The command ")[2] or None, answer["exit_status"]) == (words, status)
    assert (run.run.err.partition("The command ")[2].strip() or None) == words
    if code < 0:
        assert_fields_kept(run.run.events(), "command_exit")


@pytest.mark.parametrize("statuses, code", [((0, 1), 3), ((1, 0), 0), ((130, 130), 0), ((None, 1), 0)])
def test_a_command_that_began_to_fail_fails_the_job(gpuwhy, statuses, code):
    before, after = measured(gpuwhy, "a"), measured(gpuwhy, "b")
    for story, status in zip((before, after), statuses):
        if status is not None:
            story.event("command_exit", pid=100, exit_status=status).save()
    run = before.run("compare", after.prefix, "--threshold", "5%", code=code)
    assert ("! command" in run.out) == bool(code)


def test_a_run_that_hardly_began_is_no_all_clear(gpuwhy):
    crashed = Story(gpuwhy, "b", interval_ms=100).play(0.2, 0, thread(cpu=100))
    assert crashed.explain()["verdict"].endswith("Too short to judge.")
    traced = Story(gpuwhy, "a")
    for frames in range(10):
        traced.play(0.5, None, thread(cpu=50)).signal("frames", "counter", total=30 * frames)
    assert "in common" in traced.save().run("compare", crashed.prefix, code=1).err


def test_runs_that_followed_each_other_are_no_ranks(gpuwhy):
    first, second, later = (Story(gpuwhy, name) for name in "abc")
    later.now_ns += 60 * 10**9
    for story in first, second, later:
        story.play(5, 90, thread(cpu=90)).save()
    assert first.run("explain", second.prefix).err == ""
    assert "did you mean compare?" in first.run("explain", later.prefix).err


def test_which_recording_of_a_folder_is_read_is_said(gpuwhy, tmp_path):
    story = measured(gpuwhy, "a")
    run = gpuwhy.exactly(GPUWHY, "explain", tmp_path).finish()
    assert f"the newest recording is {story.prefix}" in run.err


@pytest.mark.parametrize("change, name, passing, failing", [
    (dict(gemm_ns=1100), "gemm", 10.5, 9.5), (dict(step_ns=5050), "step_*", 2, 0.5),
    (dict(frames_s=45), "frames", 34, 24), (dict(util=40), "network_wait", 62, 53)])
def test_a_row_that_is_named_fails_a_job_only_for_the_worse(gpuwhy, change, name, passing, failing):
    before, after = measured(gpuwhy, "a"), measured(gpuwhy, "b", **change)
    assert "Passed" in before.run("compare", after.prefix, "--gate", name, "--threshold", passing).out
    assert "\n! " in before.run("compare", after.prefix, "--gate", name, "--threshold", failing, "--top", 0,
                                code=3).out
    after.run("compare", before.prefix, "--gate", name, "--threshold", 0)


def test_what_was_counted_before_the_recording_is_left_out(gpuwhy):
    def attached(story, frames, mean_ns):
        for tick in range(20):
            story.play(0.5, 95).signal("frames", "counter", total=frames + 50 * tick)
            story.signal("step_ns", "histogram", count=1000 + tick, sum=1000 * mean_ns + 700 * tick)
        return story

    before = attached(Story(gpuwhy, "a"), 10, 9000).save()
    after = attached(Story(gpuwhy, "b"), 10**6, 20)
    after.now_ns += 10**9
    attached(after.begin_run(), 5, 20).save()
    rows = json.loads(before.run("compare", after.prefix, "--json").out)["probes"]
    assert [(row["a"], row["b"]) for row in rows] == [pytest.approx((100, 100), rel=0.06), (700, 700),
                                                      (1.9, 1.9)]


def test_an_interrupted_export_leaves_no_draft(gpuwhy, tmp_path):
    story = Story(gpuwhy).play(6000, [50] * 8).save()
    for _ in range(20):
        run = gpuwhy.exactly(GPUWHY, "export", story.prefix)
        wait_for(lambda: run.process.poll() is not None or list(tmp_path.glob("*.part")))
        run.process.send_signal(signal.SIGTERM)
        if run.process.wait() == -signal.SIGTERM:
            break
    assert run.process.returncode == -signal.SIGTERM and not list(tmp_path.glob("*.part"))


def test_a_job_that_compares_nothing_does_not_pass(gpuwhy):
    bare = Story(gpuwhy).play(3, None).save()
    assert "in common" in bare.run("compare", bare.prefix, "--threshold", 5, code=1).err
    assert "two recordings" in bare.run("compare", code=2).err
    assert "--threshold" in bare.run("compare", bare.prefix, "--threshold", "5x", code=2).err


def test_the_trace_is_read_by_chromes_own_engine(gpuwhy, tmp_path):
    frozen_game(Story(gpuwhy)).save().run("export", "-o", tmp_path / "trace.json")
    threads = json.loads(subprocess.check_output(
        ["node", ROOT / "tests/cli/support/read_trace.mjs", tmp_path / "trace.json"],
        cwd=VENDOR.with_name("npm-test")))
    assert threads["Stalls"] == [["lock_wait", 5_000_000, 3_000_000]]
    assert ["lock", 5_000_000, 3_000_000] in threads["app"]
    assert ["running", 5_000_000, 3_000_000] in threads["AssetLoader"]


def test_the_traces_counters_are_the_recordings(gpuwhy):
    story = frozen_game(Story(gpuwhy)).signal("depth", "gauge", value=7).save()
    trace = strict_json(story.run("export", "-o", "-").out.encode())
    counters = {(event["name"], event["ts"]): event["args"]["value"] for event in trace["traceEvents"]
                if event["ph"] == "C"}
    value = None
    for row in story.rows("gpu"):
        value = counters.get(("GPU 0 gpu_util_pct",
                              (int(row["time_ns"]) - trace["otherData"]["start_ns"]) // 1000), value)
        assert value == int(row["gpu_util_pct"])
    assert counters["depth", 12_500_000] == 7


@pytest.mark.parametrize("command, ending", [("export", "-trace.json"), ("report", "-report.html")])
def test_an_output_appears_whole_or_not_at_all(gpuwhy, tmp_path, command, ending):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    story = frozen_game(Story(gpuwhy)).save()
    assert ending in story.run(command).err
    whole = (tmp_path / f"x{ending}").read_bytes()
    assert "too large" in gpuwhy.exactly(GPUWHY, command, story.prefix, preexec_fn=limit).finish(1).err
    assert (tmp_path / f"x{ending}").read_bytes() == whole and not list(tmp_path.glob("*.part"))
    assert "part of a recording" in story.run(command, "-o", story.path("gpu"), code=2).err


def test_a_threshold_is_read_to_its_end(gpuwhy):
    story = Story(gpuwhy).play(3, 90).save()
    assert "--threshold" in story.run("compare", story.prefix, "--threshold", "0" * 40 + "x", code=2).err


def test_a_time_below_zero_has_a_fitting_unit(gpuwhy):
    story = Story(gpuwhy).play(1, 90).signal("offset_ms", "gauge", value=-5).play(1, 90).save()
    assert "-5.00 ms" in story.run("top", "--once").out
