"""What is made of X-jobs.csv, in recordings that are written to order; and --jobs without a driver."""

import json
import os
import subprocess

import pytest

from support.freezes import needs_ebpf
from support.programs import GPUWHY, ROOT, VENDOR
from support.runs import strict_json
from support.stories import MAIN, Story, thread

COLUMNS = ("timestamp,time_ns,pid,tid,process_name,device,ring,state,count,ended_ms_ago,whole_ms,"
           "driver_prep_ms,fence_wait_ms,queue_wait_ms,ring_wait_ms,on_chip_ms,idle_prep_ms,idle_fence_ms,"
           "idle_queue_ms,holder_pid,holder_name,holder_device,holder_ring")
WAITING = thread(cpu=3, waits="gpu", wakes=20)
RIVAL = 777
has_driver = any(os.path.exists(f"/sys/module/{name}") for name in ("gpu_sched", "i915", "nvidia"))
needs_no_driver = pytest.mark.skipif(has_driver, reason="this machine has a GPU driver")


class Timed(Story):
    def header_of(self, table):
        return COLUMNS if table == "jobs" else super().header_of(table)

    def job(self, pid=MAIN, ring="gfx", state="done", count=1, ago=0, holder=None, prep=0, fence=0, queue=0,
            chip=0, idle=1):
        """Times are in milliseconds; `idle` is the share of the waits with no own job ahead."""
        names = {MAIN: "app", RIVAL: "<rival>"}
        held = dict(zip(("holder_pid", "holder_name", "holder_device", "holder_ring"),
                        (RIVAL, names[RIVAL], "0000:03:00.0", holder) if holder else ()))
        self.row("jobs", pid=pid, tid=pid, process_name=names[pid], device="0000:03:00.0", ring=ring,
                 state=state, count=count, ended_ms_ago=ago, whole_ms=prep + fence + queue + chip,
                 driver_prep_ms=prep, fence_wait_ms=fence, queue_wait_ms=queue, ring_wait_ms=0,
                 on_chip_ms=chip,
                 idle_prep_ms=prep * idle, idle_fence_ms=fence * idle, idle_queue_ms=queue * idle, **held)
        return self

    def work(self, seconds, util, feeder=WAITING, progress=None, holder=None, pid=MAIN, idle=1, **shares):
        for _ in range(round(seconds * 1000 / self.interval_ms)):
            self.play(self.interval_ms / 1000, util, feeder, progress=progress)
            if shares:
                self.job(pid, count=10, holder=holder, idle=idle,
                         **{stage: share * self.interval_ms / 100 for stage, share in shares.items()})
        return self

    def save(self):
        super().save().path("jobs").write_text("".join(line + "\n"
                                                       for line in [COLUMNS, *self.lines["jobs"]]))
        return self


@pytest.fixture(params=[500, 100])
def story(request, gpuwhy):
    return Timed(gpuwhy, interval_ms=request.param)


def only_episode(story, *words):
    episode, = story.explain(*words)["episodes"]
    return episode["root_cause"], (episode["culprit"] or {}).get("pid")


@pytest.mark.parametrize("stage, holder, cause", [
    ("prep", None, "driver_prep"), ("fence", "sdma0", "fence_wait"), ("fence", None, "fence_wait"),
    ("queue", "gfx", "queue_wait")])
def test_a_stall_is_blamed_on_the_stage_that_grew(story, stage, holder, cause):
    story.work(5, 95, prep=3, chip=95).work(3, 15, holder=holder, chip=15, **{stage: 80})
    assert only_episode(story.work(5, 95, prep=3, chip=95)) == (cause, holder and RIVAL)


def test_a_holder_is_named_where_nothing_was_ever_healthy(story):
    steady = story.work(5, 20, holder="sdma0", chip=20, fence=80).explain()["steady"]
    assert (steady["cause"], steady["culprit"]["pid"]) == ("fence_wait", RIVAL)


def test_a_long_preparation_is_known_only_at_its_end(story):
    story.work(5, 95, chip=95).work(3, 0).work(story.interval_ms / 1000, 95).job(prep=3000, chip=5)
    assert only_episode(story.work(5, 95, chip=95)) == ("driver_prep", None)


@pytest.mark.parametrize("waits", [dict(pid=RIVAL), dict(idle=0)], ids=["another-process", "behind-its-own"])
def test_waits_that_cost_the_program_nothing_are_no_cause(story, waits):
    story.work(5, 95, chip=95).work(3, 10, thread(cpu=99), fence=300, chip=10, **waits)
    assert only_episode(story.work(5, 95, chip=95)) == ("cpu_bound", MAIN)


def test_steady_waits_are_a_cause_unless_they_are_vsync(gpuwhy):
    def steady(name, rate):
        story = Timed(gpuwhy, name).work(20, 30, thread(cpu=3, waits="gpu", wakes=2 * rate), fence=68,
                                         chip=30)
        return story.explain()["steady"]["root_cause"]
    assert (steady("slow", 17), steady("vsync", 60)) == ("fence_wait", "paced")


def test_wakes_at_a_frame_rate_are_not_frames_if_progress_is_slower(gpuwhy):
    """A step of a story counts 8."""
    steady = thread(cpu=3, waits="gpu", wakes=600)
    story = Story(gpuwhy).play(5, None, steady, progress=25)
    story.play(3, None, thread(cpu=1, waits="gpu", wakes=60), progress=2.5).play(5, None, steady, progress=25)
    assert only_episode(story, "--progress", "steps")[0] == "unknown"


def held_up(gpuwhy):
    story = Timed(gpuwhy).work(2, 95, prep=5, chip=95).work(0.5, 20)
    return story.job(RIVAL, "sdma0", ago=110, chip=300).job(ago=100, holder="sdma0", prep=5, fence=295,
                                                            chip=10)


def test_the_export_has_slices_and_flows(gpuwhy, tmp_path):
    held_up(gpuwhy).save().run("export", "-o", tmp_path / "trace.json")
    events = [event for event in strict_json((tmp_path / "trace.json").read_bytes())["traceEvents"]
              if event["cat"] == "job"]

    def slice_at(end):
        found, = (event for event in events if event["ph"] == "X" and event["tid"] == end["tid"]
                  and event["ts"] <= end["ts"] <= event["ts"] + event["dur"])
        return found["name"]
    ends = {(event["id"], event["ph"]): event for event in events if "id" in event}
    assert [(start["name"], slice_at(start), slice_at(ends[id, "f"])) for (id, phase), start in ends.items()
            if phase == "s"] == [("submitted", "driver_prep", "<rival>"), ("submitted", "driver_prep", "app"),
                                 ("held up", "<rival>", "app")]
    assert [(start["name"], ends[id, "e"]["ts"] - start["ts"]) for (id, phase), start in ends.items()
            if phase == "b"] == [("fence_wait", 295_000)]
    threads = json.loads(subprocess.check_output(
        ["node", ROOT / "tests/cli/support/read_trace.mjs", tmp_path / "trace.json"],
        cwd=VENDOR.with_name("npm-test")))
    assert threads["gfx 0000:03:00.0"] == [["app", 2_390_000, 10_000]]


def test_a_holders_exact_name_is_replayed(gpuwhy):
    story = Timed(gpuwhy).event("name", table="jobs", column="holder_name", pid=MAIN, tid=MAIN,
                                cell="<rival>", name="a,b")
    story.work(2, 20, holder="sdma0", fence=80).save()
    assert "held up by a,b" in " ".join(story.run("top", "--once").out.split())


def test_top_has_a_panel(gpuwhy, screen):
    story = held_up(gpuwhy).job(RIVAL, "comp", "open", fence=2500).save()
    wanted = "app, gfx 2/s × 310 ms, 95% fence_wait, held up by <rival>", "2.50 s so far, in fence_wait"
    text = " ".join(story.run("top", "--once").out.split())
    assert all(words in text for words in wanted)
    assert [(line["ring"], line["count"], line["open_ms"])
            for line in json.loads(story.run("top", "--json").out)["jobs"]] == [
        ("comp", 0, 2500), ("gfx", 1, 0), ("sdma0", 1, 0)]
    screen("top", story.prefix).press("End").shows("Jobs in the driver", *wanted)


def test_the_report_stacks_the_stages(gpuwhy, browser, tmp_path):
    held_up(gpuwhy).save().run("report", "-o", tmp_path / "report.html")
    browser.get((tmp_path / "report.html").as_uri())
    stack = browser.execute_script("""
        const plot = plots.find(({series}) => series.some(({label}) => label === "on_chip"));
        const last = plot.data[0].length - 1;
        return plot.series.slice(1).map(({label, value}, i) => {
          const top = plot.data[i + 1][last];
          return [label, top, Number(value(plot, top, i + 1, last))];
        });""")
    assert stack == [["driver_prep", 310, 5], ["fence_wait", 305, 295], ["queue_wait", 10, 0],
                     ["ring_wait", 10, 0], ["on_chip", 10, 10]]


@needs_ebpf
@needs_no_driver
@pytest.mark.parametrize("words", [["jobs"], ["jobs", "-p"], ["record", "--jobs"], ["serve", "--jobs"],
                                   ["top", "--jobs", "--once"]], ids=lambda words: words[0])
def test_without_a_scheduler_it_says_so(gpuwhy, puppet, words):
    words = words + [puppet.pid] * ("-p" in words)
    assert "there is no GPU scheduler" in gpuwhy.exactly(GPUWHY, *words).finish(1).err


@needs_ebpf
@pytest.mark.parametrize("words", [["jobs", "-d", 1], ["jobs", "-p"], ["record", "--jobs"]],
                         ids=["all", "one", "record"])
def test_without_the_privilege_it_says_so(gpuwhy, puppet, words):
    words = words + [puppet.pid] * ("-p" in words)
    run = gpuwhy.exactly("setpriv", "--bounding-set=-all", GPUWHY, *words).finish(1)
    assert "CAP_BPF and CAP_PERFMON" in run.err


@needs_no_driver
def test_a_command_runs_whether_or_not_its_jobs_can_be_timed(launch):
    run = launch("sh", "-c", "exit 3", options=["--jobs"])
    run.finish(3)
    assert "the driver is not timed: " in run.run.err
