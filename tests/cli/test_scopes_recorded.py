"""Scopes in a recording, and in what is made of one."""

import json
import os
import pwd
import signal
import subprocess
from pathlib import Path

import pytest

from support.logs import Logs
from support.machine import needs_hosts_pids, put
from support.programs import GPUWHY, ROOT, VENDOR, preload, wait_for
from support.runs import Server, needs_promtool, promtool_complaints, strict_json
from support.stories import MAIN, Story, thread
from test_scopes import CASES, Program, forks


@pytest.fixture
def recorded(tmp_path):
    return Logs(tmp_path / "x")


def slices(gpuwhy, recording):
    trace = strict_json(gpuwhy.exactly(GPUWHY, "export", recording, "-o", "-").finish().out.encode())
    return [event for event in trace["traceEvents"] if event["cat"] in ("scope", "kernel")]


def test_under_run_both_have_the_same_lines(launch, recorded, tmp_path, sysfs):
    sysfs.amd()
    # A card has half an interval to answer, which on a busy machine must be long.
    launch(CASES, "app=demo", f"init={tmp_path}/own", "begin=a#t", "kernel=k", "repeat=2,50,b", "end",
           options=["-i", 4000]).finish()

    def timeless(logs, kind):
        return [{key: value for key, value in line.items() if not key.startswith("ts_") and key != "devices"}
                for line in logs.lines(kind)]
    own = Logs(tmp_path / "own")
    for kind, count in ("scope", 204), ("kernel", 3), ("system", 2):
        assert timeless(recorded, kind) == timeless(own, kind) and len(own.lines(kind)) == count
    assert recorded.lines()[1]["devices"][0]["util_gpu"] == 87
    assert recorded.lines()[1]["ts_ns"] == pytest.approx(own.lines()[1]["ts_ns"], abs=10**8, rel=0)


def test_sigkill_loses_none_and_what_was_open_is_unfinished(launch, gpuwhy, recorded):
    run = launch(CASES, "begin=epoch", "repeat=2,5000,step", "hole", "kernel=k", "begin=last", "signal=9")
    signals = run.finish(-signal.SIGKILL)
    assert len(recorded.lines(type="scope_end", name="step", app="scope_cases")) == 10_000
    assert recorded.gist()[-2:] == ["scope_unfinished last", "scope_unfinished epoch"]
    assert signals.stats("scope_duration_nanoseconds", scope="step")["count"] == 10_000
    assert signals.stats("scopes_unfinished", scope="last") == {"total": 1}
    assert signals.stats("launched_kernels_nanoseconds")["frames"] == [
        {"name": "k", "value": 3333, "samples": 1}]
    events = slices(gpuwhy, recorded.base)
    assert [event["name"] for event in events if event["args"].get("unfinished")] == ["last", "epoch"]
    assert len(events) == 10_003 and [event["dur"] for event in events if event["cat"] == "kernel"] == [3.333]


def test_the_histogram_is_that_of_the_log(launch, recorded):
    stats = launch(CASES, "repeat=1,2000,step").finish().stats("scope_duration_nanoseconds", scope="step")
    durations = sorted(line["duration_ns"] for line in recorded.lines(type="scope_end"))
    assert (stats["min"], stats["max"], stats["sum"]) == (durations[0], durations[-1], sum(durations))
    assert stats["p50"] == pytest.approx(durations[999], rel=0.02) and sum(stats["counts"]) == 2000


@needs_promtool
def test_signals_say_which_scope_is_open_and_names_are_bounded(launch):
    run = launch(CASES, 'begin=ep"\noch', "numbered=300")
    signals = run.signals(lambda signals: signals.named("scope_duration_nanoseconds", scope="(other)"))
    assert signals.stats("scopes_open", scope='ep"\noch') == {"value": 1}
    assert promtool_complaints(run.request("/metrics").body) == ""
    assert run.finish().stats("scope_duration_nanoseconds", scope="(other)")["count"] == 45


def test_a_log_path_that_is_the_recordings_gives_no_line_twice(launch, recorded):
    launch(CASES, f"init={recorded.base}", "begin=a", "end", "shutdown", "begin=b", "end").finish()
    assert sorted(recorded.gist()) == ["init", "scope_begin a", "scope_begin b", "scope_end a", "scope_end b",
                                       "shutdown"]


@pytest.mark.parametrize("ending", [(), ("shutdown", "end")], ids=["never", "late"])
def test_there_a_scope_that_outlasts_init_or_shutdown_has_one_end(launch, recorded, ending):
    launch(CASES, "begin=early", f"init={recorded.base}", "end", "begin=open", *ending).finish()
    assert sorted(recorded.gist()) == ["init", "scope_begin early", "scope_begin open", "scope_end early",
                                       "scope_unfinished open", "shutdown"]


@forks
def test_a_child_that_lives_for_less_than_a_tick(launch, recorded):
    launch(CASES, "begin=parent", "fork=child", "end").finish()
    ends = recorded.lines(type="scope_end")
    assert sorted(line["name"] for line in ends) == ["child", "parent"] and ends[0]["pid"] != ends[1]["pid"]


def test_what_the_recorder_misses_is_counted(launch, recorded):
    run = launch("prlimit", "--fsize=262144:", CASES, "repeat=1,5000,step", options=["-i", 60000])
    lost, = run.finish().totals("gpuwhy_dropped_scope_events")
    assert lost == sum(line["lost_events"] for line in recorded.lines(type="overflow"))
    assert "shorter --interval" in run.run.err
    assert lost + len(recorded.lines(name="step")) == 10_000


@pytest.mark.slow
def test_a_ring_is_read_between_ticks(launch, recorded):
    # The limit leaves a ring of 4,096 slots, which these 6,000 events would overflow in one tick.
    run = launch("prlimit", "--fsize=4000000:", CASES, "begin=first", options=["-i", 5000])
    wait_for(lambda: recorded.has("first"))
    recorder = run.process.pid

    def turns_of_the_newest_thread():
        tid = max(os.listdir(f"/proc/{recorder}/task"), key=lambda tid: (int(tid) - recorder) % 2**22)
        status = Path(f"/proc/{recorder}/task/{tid}/status").read_text()
        return int(status.partition("\nvoluntary_ctxt_switches:")[2].split()[0])
    for burst in range(1, 4):
        run.tell("repeat=1,1000,step")
        wait_for(lambda: run.run.out.count("done") == burst)
        before = turns_of_the_newest_thread()
        wait_for(lambda: turns_of_the_newest_thread() >= before + 3)
    run.finish()
    assert len(recorded.lines(name="step")) == 6000


def test_record_joins_a_program_that_logs_without_its_past(gpuwhy, recorded):
    running = Program(gpuwhy, "app=demo", "init=own").tell("begin=epoch", "repeat=1,10,past")
    recorder = gpuwhy.start("-f", f"pid:{running.process.pid}", "-i", 100)
    wait_for(lambda: recorded.has("epoch"))
    running.tell("begin=now", "end")
    recorder.stop()
    assert recorded.gist() == ["init", "scope_begin epoch", "scope_begin now", "scope_end now",
                               "scope_unfinished epoch"]


@needs_hosts_pids
def test_serve_counts_every_scope_and_records_the_longest(gpuwhy, nvml, recorded):
    running = Program(gpuwhy, "init=own").tell("begin=epoch")
    nvml.card(compute=nvml.processes({running.process.pid: 900}))
    server = Server(gpuwhy.exactly(GPUWHY, "serve", "--listen-port", 0, "-i", 100, "-o", recorded.base))
    wait_for(lambda: recorded.has("epoch"))
    running.tell("begin=outer", "repeat=1,20000,step", "end")
    server.signals(lambda signals: [metric["stats"]["count"] for metric in
                                    signals.named("scope_duration_nanoseconds", scope="step")] == [20_000])
    server.run.stop()
    begun, ended = ([line["scope_id"] for line in recorded.lines(type=kind)]
                    for kind in ("scope_begin", "scope_end"))
    assert begun[1:] == sorted(ended) and len(ended) < 20_000 and "scope_end outer" in recorded.gist()


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_under_sudo_the_logs_are_the_invoking_users(gpuwhy, env, open_folder):
    env.update(SUDO_UID=str(pwd.getpwnam("nobody").pw_uid), XDG_STATE_HOME=str(open_folder))
    gpuwhy.exactly(GPUWHY, "run", "--listen-port", "off", "--", CASES, "begin=a").finish()
    assert [path.owner() for path in open_folder.rglob("*.log")] == ["nobody"]


def test_a_programs_own_logs_can_be_exported(gpuwhy, tmp_path):
    Program(gpuwhy, "init=own", "begin=outer", "begin=inner#t", "end", "end").finish()
    lines = Logs(tmp_path / "own").lines(type="scope_end")
    events = slices(gpuwhy, tmp_path / "own.scope.log")
    assert [(event["name"], round(1000 * event["dur"])) for event in events] \
        == [(line["name"], line["duration_ns"]) for line in lines]


def steps(story, seconds, load_share, *threads, util):
    """Ten a second."""
    for step in range(round(10 * seconds)):
        loaded = (step + load_share) / 10
        story.scope("begin", "load", step / 10).scope("end", "load", loaded)
        story.scope("begin", "step", loaded).scope("end", "step", (step + 1) / 10)
    return story.play(seconds, util, *threads)


WORKING = thread(cpu=90, waits="gpu", wakes=50), thread(101, "logger", waits="sleep")
READING = thread(waits="disk", read_bytes=10**7), thread(101, "logger", waits="sleep")


def training(gpuwhy, middle):
    story = Story(gpuwhy).scope("begin", "epoch").scope("begin", "logging", tid=101)
    steps(story, 6, 0.05, *WORKING, util=93)
    middle(story)
    return steps(story, 6, 0.05, *WORKING, util=93)


def checkpoint(story, name="checkpoint"):
    story.scope("begin", name).play(3, 0, *READING).scope("end", name)


@pytest.mark.parametrize("middle, scope", [
    (checkpoint, "checkpoint"), (lambda story: steps(story, 3, 0.8, *READING, util=18), "load"),
    (lambda story: story.play(3, 0, *READING), "epoch")])
def test_explain_names_the_scope_of_a_stall(gpuwhy, middle, scope):
    story = training(gpuwhy, middle)
    episode, = story.explain()["episodes"]
    assert (episode["root_cause"], episode["scope"]) == ("disk_io", scope)
    assert f'in the scope "{scope}"' in " ".join(story.run("explain").out.split())


def test_each_scope_has_a_loss_of_its_own(gpuwhy):
    story = training(gpuwhy, checkpoint)
    assert 'in the scope "checkpoint"' in story.explain()["verdict"]
    checkpoint(story, "evaluate")
    document = steps(story, 6, 0.05, *WORKING, util=93).explain()
    assert [episode["scope"] for episode in document["episodes"]] == ["checkpoint", "evaluate"]
    assert {loss["scope"] for loss in document["losses"][:2]} == {"checkpoint", "evaluate"}


@pytest.mark.parametrize("load_share, scope", [(0.75, "load"), (0.63, "load"), (0.52, None), (0.4, None)])
def test_a_steady_loss_has_a_scope_only_where_that_is_certain(gpuwhy, load_share, scope):
    story = steps(Story(gpuwhy), 10, load_share, thread(cpu=20, waits="disk"),
                  util=int(100 - 100 * load_share))
    assert story.explain()["steady"]["scope"] == scope


def test_a_phase_with_few_scopes_on_a_busy_gpu_is_no_stall(gpuwhy):
    def explain(name):
        story = Story(gpuwhy, name)
        for tick in range(40):
            story.play(0.5, 93, *WORKING)
            story.signal(name, "histogram", count=50 * (min(tick, 15) + max(tick - 25, 0)), sum=tick)
        return story.explain()["episodes"]
    assert explain("scope_duration_nanoseconds") == [] and len(explain("frame_nanoseconds")) == 1


def test_chromes_engine_reads_the_nesting_and_a_cut_recording(gpuwhy, tmp_path):
    story = training(gpuwhy, checkpoint).save()
    with Logs(story.prefix).path().open("a") as log:
        log.write('[]\n{"type":"later_kind","ts_ns":1800000001000000000}\n{"type":"scope_e')
    assert "damaged lines skipped" in story.run("export", "-o", tmp_path / "trace.json").err
    threads = json.loads(subprocess.check_output(
        ["node", ROOT / "tests/cli/support/read_trace.mjs", tmp_path / "trace.json"],
        cwd=VENDOR.with_name("npm-test")))
    assert ["checkpoint", 6_000_000, 3_000_000] in threads[f"Scopes of {MAIN}"]
    assert threads["Scopes of 101"] == [["logging", 0, 15_000_000]]


def test_the_report_has_a_chart_and_a_table(gpuwhy, browser, launch, tmp_path):
    def page(recording, expression):
        gpuwhy.exactly(GPUWHY, "report", recording, "-o", tmp_path / "report.html").finish()
        browser.get((tmp_path / "report.html").as_uri())
        return browser.execute_script(f"return {expression}")
    story = training(gpuwhy, lambda story: checkpoint(story, "<img src=x>")).save()
    plots = page(story.prefix, "plots.map(({series, data}) => [series.map(({label}) => label), data.at(-1)])")
    (labels, stall), = [plot for plot in plots if "load" in plot[0]]
    assert labels[-1] == "<img src=x>" and stall.count(100) == 6 and {"load", "step"} < set(labels)
    assert browser.execute_script("return document.images.length") == 0

    put(Logs(story.prefix).path(), None)
    launch(CASES, "repeat=1,7,step", "begin=last", options=["-o", tmp_path / "real"]).finish()
    rows = page(tmp_path / "real", "[...document.querySelectorAll('.tallies tr')].map((tr) => tr.innerText)")
    assert [row.split("\t")[:2] for row in rows[1:]] == [["step", "7"], ["last, unfinished", "1"]]


def test_a_clock_that_steps_back_gives_no_negative_duration(launch):
    run = launch("env", f"LD_PRELOAD={preload('stepped_clock')}", "STEPPED_CLOCK_READ_NS=-1000000", CASES,
                 "begin=step", "end")
    assert run.finish().stats("scope_duration_nanoseconds")["max"] == 0
    assert [line["duration_ns"] for line in Logs(run.run.prefix).lines(type="scope_end")] == [0]
