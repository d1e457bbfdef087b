"""`--perf` and `gpuwhy stacks`, with the system's perf."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.freezes import FREEZER, Freezer
from support.machine import put
from support.programs import GPUWHY, wait_for
from support.stories import explained

needs_perf = pytest.mark.skipif(not shutil.which("perf") or os.geteuid() != 0, reason="needs perf, and root")


def mark(run):
    """The time of a row that is yet to be written."""
    count = run.line_count("sys")
    wait_for(lambda: run.line_count("sys") > max(count, 1) + 1)
    return run.path("sys").read_text().splitlines()[-2].split(",")[0]


def await_perf(run):
    """It writes its header a while before it samples, and polls only once it does."""
    def is_polling():
        pids = subprocess.run(["pgrep", "-P", str(run.process.pid)], capture_output=True, text=True).stdout
        return any("poll" in Path(f"/proc/{pid}/wchan").read_text() for pid in pids.split())
    mark(run)
    wait_for(is_polling)


def stacks(gpuwhy, *words, code=0):
    return gpuwhy.exactly(GPUWHY, "stacks", gpuwhy.folder / "x", *words).finish(code)


def first_row(text, title):
    return re.search(rf"{title}:\n +\d+ +[\d.]+%  (.*)", text)[1]


@needs_perf
def test_a_window_has_only_its_own_samples(gpuwhy, env):
    env.update(TZ="Asia/Kolkata")
    freezer = Freezer.start(gpuwhy)
    run = gpuwhy.start("-f", f"pid:{freezer.pid}", "-i", 100, "-P")
    await_perf(run)
    start = mark(run)
    helper = freezer.freeze("mutex", 1000).helper
    middle = mark(run)
    freezer.freeze("kernel_timer", 1000)
    end = mark(run)
    assert "x-perf.data" in run.stop().out and "perf record" in (gpuwhy.folder / "x-perf.log").read_text()

    env.update(TZ="America/Lima")
    text = stacks(gpuwhy, start[11:], middle[11:]).out
    assert [first_row(text, title) for title in ("thread", "library", "kernel")] == [
        f"AssetLoader (tid {helper})", "freezer", "decode_textures (freezer)"]
    text = stacks(gpuwhy, middle, end, "Asset").out
    assert first_row(text, "library") == "[kernel]" and re.search(r"read \(libc", first_row(text, "kernel"))
    assert "decode_textures" not in text
    assert re.search(r"^AssetLoader;.*;help;load_under_lock;decode_textures \d+$",
                     stacks(gpuwhy, start, end, helper, "--folded").out, re.M)
    assert "no samples of 'nobody'" in stacks(gpuwhy, start, end, "nobody", code=1).err
    assert "is before" in stacks(gpuwhy, end, start, code=2).err
    assert "is no time" in stacks(gpuwhy, "noon", end, code=2).err


def freeze_once(launch, env, way, *options):
    env.update(COUNTS_FRAMES="1")
    run = launch(FREEZER, options=["-P", *options])
    run.signals(lambda signals: sum(signals.totals("frames")) > 250)
    Freezer(run.run).freeze(way, 1200)
    frames = sum(run.signals().totals("frames"))
    run.signals(lambda signals: sum(signals.totals("frames")) > frames + 150)
    run.finish()
    return run


@needs_perf
def test_perfs_samples_give_a_loss_its_function(launch, gpuwhy, env):
    answer = explained(gpuwhy, freeze_once(launch, env, "mutex", "--no-stacks").run.prefix)
    assert "decode_textures" in [found["code"] and found["code"]["function"]
                                 for found in answer["losses"] + answer["episodes"]]


@needs_perf
def test_each_episode_has_a_flame_graph_and_an_appended_run_loses_nothing(launch, gpuwhy, env):
    for way in "mutex", "chatter":
        run = freeze_once(launch, env, way)
    page = gpuwhy.exactly(GPUWHY, "report", run.run.prefix, "--run", "all", "-o", "-").finish().out
    graphs = re.findall(r'<section class="flame">.*?</section>', page)
    assert all(graph.count("<div") == graph.count("</div>") for graph in graphs)
    assert sorted((">load_under_lock<" in graph, ">pester_kernel<" in graph) for graph in graphs
                  if re.search(">(load_under_lock|pester_kernel)<", graph)) == [(False, True), (True, False)]


@needs_perf
def test_perf_ends_with_a_recorder_that_is_killed(gpuwhy, puppet):
    run = gpuwhy.start("-f", f"pid:{puppet.pid}", "-i", 100, "-P")
    mark(run)
    run.process.kill()
    wait_for(lambda: "Captured" in (gpuwhy.folder / "x-perf.log").read_text())


@pytest.fixture
def fake_perf(env, tmp_path):
    def write(script):
        put(tmp_path / "bin/perf", f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin/perf").chmod(0o755)
        env.update(PATH=f"{tmp_path}/bin:{env['PATH']}")
    return write


def test_a_missing_perf(gpuwhy, env, puppet):
    env.update(PATH="/nonexistent")
    assert "apt install linux-perf" in gpuwhy.start("-f", f"pid:{puppet.pid}", "-P").finish(1).err


def test_a_paranoid_kernel_gets_the_fix_and_the_command_is_not_started(gpuwhy, env, open_folder):
    if int(open("/proc/sys/kernel/perf_event_paranoid").read()) < 2:
        pytest.skip("this kernel is not paranoid")
    put(open_folder / "perf", "#!/bin/sh\necho Access is limited >&2; exit 255\n")
    (open_folder / "perf").chmod(0o755)
    env.update(PATH=f"{open_folder}:{env['PATH']}", GPUWHY_SYSFS=str(open_folder))
    run = gpuwhy.exactly(shutil.copy(GPUWHY, open_folder), "run", "-P", "--listen-port", "off", "-o",
                         open_folder / "x.csv", "--",
                         "echo", "started", user=65534 if os.geteuid() == 0 else None).finish(1)
    assert "sudo sysctl kernel.perf_event_paranoid=1" in run.err and run.out == ""
    assert "Access is limited" in (open_folder / "x-perf.log").read_text()
    assert not (open_folder / "x-perf.data").exists()


def test_a_perf_without_compression(gpuwhy, env, fake_perf, puppet):
    fake_perf('case "$*" in *-z) exit 129;; esac; echo "$@"; echo data > "${12}"; exec sleep 60')
    env.update(MONITOR_PERF_FREQ="99")
    run = gpuwhy.start("-f", f"pid:{puppet.pid}", "-P", "-d", 0.2).finish()
    assert "gpuwhy: perf" not in run.err
    assert re.match(rf"record -F 99 -g .*-k CLOCK_MONOTONIC -p {puppet.pid} ",
                    (gpuwhy.folder / "x-perf.log").read_text())


SAMPLES = """a 1/2 b;\x1b   70/71   110.500000000:
\tffffffff81000000 [unknown] ([unknown])
\t            1f40 [unknown] (/opt/my (old) lib/libgl.so.1)
\t              10 _Z4drawi (/bin/game)
\tffffffffffffffff [unknown] ([unknown])

       flat    70/70   111.000000000:      4011 spin (/bin/game)
late 70/70 113.000000000:
\t11 late (/bin/game)
"""


def test_monitors_files_past_midnight_with_awkward_names(gpuwhy, fake_perf, tmp_path):
    (tmp_path / "samples").write_text(SAMPLES)
    header = "# reference time: x = 1800057590.000000 (TOD) = 100.000000000 (monotonic)"
    fake_perf(f'case "$*" in *header*) echo "{header}";; *) cat {tmp_path}/samples;; esac')
    for name in "x-perf.data", "x.csv":
        (tmp_path / name).touch()
    for window in ("23:59:59", "00:00:02"), ("00:00:00", "00:00:02"), ("2027-01-16 00:00:00",
                                                                       "2027-01-16T00:00:01.5"):
        assert stacks(gpuwhy, *window,
                      "--folded").out == "a 1/2 b__;...;draw(int);libgl.so.1+0x1f40;? 1\nflat;spin 1\n"
    text = stacks(gpuwhy, "00:00:00", "00:00:00").out
    assert first_row(text, "kernel") == "libgl.so.1+0x1f40" and "\x1b" not in text and "flat" not in text


def test_a_recording_without_samples(gpuwhy):
    gpuwhy.record("sys")
    assert "which --perf writes" in stacks(gpuwhy, "10:00:00", "11:00:00", code=1).err


@needs_perf
def test_perf_stops_when_detail_is_left_out(gpuwhy, puppet, tmp_path):
    run = gpuwhy.start("-f", f"pid:{puppet.pid}", "-i", 100, "-P", "--budget", "64K")
    mark(run)
    with (tmp_path / "x-perf.data").open("ab") as data:
        data.write(bytes(64 * 1024))
    wait_for(lambda: "Captured" in (tmp_path / "x-perf.log").read_text())
    assert run.process.poll() is None and "size limit" in run.err
