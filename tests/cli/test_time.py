import signal
from pathlib import Path

import pytest

from support.programs import START_NS, wait_for

SECOND = 10**9


def seconds(run, table="gpu"):
    return [(int(time_ns) - START_NS) / SECOND for time_ns in run.column(table, "time_ns")]


@pytest.fixture(autouse=True)
def card(sysfs):
    sysfs.amd()


def test_one_tick_has_one_timestamp_in_every_file(gpuwhy, nvml, puppet, env):
    env["MONITOR_THREADS_MIN_PCT"] = "0"
    nvml.card(compute=nvml.processes({puppet.pid: 1}))
    run = gpuwhy.start("-i", 100, "-f", puppet.pid)
    wait_for(lambda: run.line_count("procs") > 5 and run.line_count("sys") > 5)
    run.stop()
    times = {table: {(row["timestamp"], row["time_ns"]) for row in run.rows(table)}
             for table in ("gpu", "procs", "sys", "threads")}
    assert times["sys"] == times["threads"] == set(sorted(times["gpu"])[1:])
    assert times["procs"] <= times["gpu"]


@pytest.mark.parametrize("duration, expected", [
    (1, [0, 0.5, 1]), (1.2, [0, 0.5, 1, 1.2]), (0.3, [0, 0.3]), (1e-10, [0])])
def test_duration(gpuwhy, duration, expected):
    assert seconds(gpuwhy.record("gpu", "-d", f"{duration:.10f}")) == expected


def test_lateness_does_not_add_up(gpuwhy):
    run = gpuwhy.stepped("gpu")
    for _ in range(50):
        run.tick(late_ns=7_000_000)
    assert seconds(run)[-1] == 25.007 and not run.events("missed_ticks")


def test_missed_ticks_are_an_event_and_rates_span_the_gap(gpuwhy, procfs):
    run = gpuwhy.stepped()
    procfs.disks(sda=(220, 0, 0, 0, 0))
    run.tick(late_ns=1_700_000_000).tick().stop()
    assert seconds(run) == [0, 2.2, 2.5]
    assert run.column("disk", "read_iops")[0] == "100"
    assert [event["count"] for event in run.events("missed_ticks")] == [3] and "missed: 3" in run.out


def test_suspend_renews_the_anchor_and_restarts_rates(gpuwhy, procfs):
    run = gpuwhy.stepped().tick()
    procfs.disks(sda=(999, 0, 0, 0, 0))
    run.tick(suspend_ns=3600 * SECOND).tick()
    assert seconds(run) == [0, 0.5, 3601, 3601.5]
    assert seconds(run, "sys") == [0.5, 3601.5] and run.column("disk", "read_iops") == ["0", "0"]
    event, = run.events()[1:]
    assert (event["type"], event["duration_ns"]) == ("suspend", 3600 * SECOND)
    assert event["anchor_ns"] == run.header["anchor_ns"] + 3600 * SECOND


@pytest.mark.parametrize("step", [-3600, 2])
def test_a_clock_step_is_an_event_and_moves_nothing(gpuwhy, step):
    run = gpuwhy.stepped("gpu").tick(step_ns=step * SECOND).tick()
    assert seconds(run) == [0, 0.5, 1]
    assert [(e["type"], e["step_ns"]) for e in run.events()[1:]] == [("clock_step", step * SECOND)]


def test_timestamps_are_local_and_the_header_has_the_zone(gpuwhy, env):
    env["TZ"] = "America/Sao_Paulo"
    run = gpuwhy.record("gpu")
    assert run.column("gpu", "timestamp")[1] == "2027-01-15T05:00:00.500"
    assert run.header["utc_offset_s"] == -3 * 3600


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_writes_a_last_sample_and_the_summary(gpuwhy, number):
    run = gpuwhy.stepped("gpu", interval_ms=60_000, preexec_fn=lambda: signal.signal(
        signal.SIGHUP, signal.SIG_DFL))
    run.process.send_signal(number)
    run.sleep(late_ns=-53 * SECOND)
    assert seconds(run.finish()) == [0, 7]
    assert "samples: 2 over 7.0 s" in run.out and run.events()[-1]["type"] == "end"


def test_nohup_is_respected(gpuwhy):
    run = gpuwhy.stepped("gpu", preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    run.process.send_signal(signal.SIGHUP)
    assert len(run.tick(3).rows("gpu")) == 4


@pytest.mark.slow
@pytest.mark.unsanitized("the sanitizers hold on to memory")
@pytest.mark.parametrize("options, most_mib", [(["--no-stacks"], 8), ([], 10)])
def test_memory_is_small_and_flat(gpuwhy, puppet, options, most_mib):
    def resident_kib():
        text = Path(f"/proc/{run.process.pid}/smaps_rollup").read_text()
        return int(text.split("Rss:")[1].split()[0])

    puppet.tell("sleepers", 2000)
    run = gpuwhy.stepped("-f", puppet.pid, *options).tick(600)  # by then the account has all its memory
    early = resident_kib()
    run.tick(3000)
    assert resident_kib() < min(early + (64 if options else 512), most_mib * 1024)
