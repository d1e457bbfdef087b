"""Threads on a made-up /proc, where every figure can be exact."""

import errno

import pytest

from support.formats import assert_fields_kept
from support.machine import put, put_all


def follow(gpuwhy, pid=10, **options):
    return gpuwhy.stepped("sys", "-f", f"pid:{pid}", **options)


def test_a_row(gpuwhy, procfs):
    procfs.task(10, ppid=4, user=100, system=100)
    procfs.task(10, 11, "render", user=100, system=100, faults=5)
    run = follow(gpuwhy)
    procfs.task(10, ppid=4, user=100, system=100)
    procfs.task(10, 11, "render", user=115, system=105, faults=8, queued_ms=30, files={
        "io": "read_bytes: 4096\nwrite_bytes: 512\n",
        "status": "Cpus_allowed_list:\t0-3,8\nvoluntary_ctxt_switches:\t70\n"
                  "nonvoluntary_ctxt_switches:\t2\n"})
    assert run.tick().path("threads").read_text().splitlines()[1:] == [
        "2027-01-15T08:00:00.500,10,11,render,S,40.0,futex_wait,30.0,10.0,3,0-3 8,"
        "1800000000500000000,4,30.0,70,2,4096,512,3,0"]


@pytest.mark.parametrize("schedstat", [True, False])
def test_process_figures(gpuwhy, procfs, schedstat):
    procfs.task(10, schedstat=schedstat)
    for tid, state in enumerate("RRDS", 11):
        procfs.task(10, tid, state=state, schedstat=schedstat)
    run = follow(gpuwhy)
    procfs.task(10, user=20, system=5, faults=4, schedstat=schedstat)
    row = run.tick().rows("sys")[0]
    assert [row[f"proc_{name}"] for name in "cpu_pct threads running dstate majflt_s allowed_cpus"
            .split()] == ["50.0", "5", "2", "1", "8.0", "5"]
    assert run.column("threads", "cpu_pct", tid=10) == ["50.0"]
    assert run.column("threads", "runq_wait_ms", tid=10) == ["0.0" if schedstat else ""]


@pytest.mark.parametrize("variables, burst, rows", [
    ({}, 1, 21), ({"MONITOR_THREADS_HOLD_S": "1.5"}, 1, 4), ({"MONITOR_THREADS_HOLD_S": "0"}, 1, 1),
    ({"MONITOR_THREADS_MIN_PCT": "2.5"}, 1, 0), ({"MONITOR_THREADS_MIN_PCT": "0"}, 0, 25), ({}, 0, 0),
])
def test_retention(gpuwhy, procfs, env, variables, burst, rows):
    env.update(variables)
    procfs.task(10)
    run = follow(gpuwhy)
    procfs.task(10, user=burst)
    assert len(run.tick(25).rows("threads")) == rows


def test_a_held_thread_shows_where_it_sleeps_now(gpuwhy, procfs):
    procfs.task(10)
    run = follow(gpuwhy)
    procfs.task(10, user=40, state="R")
    run.tick()
    procfs.task(10, user=40, wchan="dma_fence_wait", name="renamed")
    run.tick()
    assert [(row["thread_name"], row["state"], row["cpu_pct"], row["wchan"])
            for row in run.rows("threads")] == [
        ("app", "R", "80.0", "0"), ("renamed", "S", "0.0", "dma_fence_wait")]


def test_blocked_and_starved_threads_enter_without_cpu(gpuwhy, procfs):
    procfs.task(10)
    procfs.task(10, 11, state="D", wchan="io_schedule")
    procfs.task(10, 12, state="R")
    procfs.task(10, 13)
    run = follow(gpuwhy)
    procfs.task(10, 13, queued_ms=1004)
    assert [(row["tid"], row["state"], row["wchan"], row["runq_wait_ms"])
            for row in run.tick().rows("threads")] == [
        ("11", "D", "io_schedule", "0.0"), ("12", "R", "0", "0.0"),
        ("13", "S", "futex_wait", "1004.0")]


@pytest.mark.parametrize("runnable_tasks, found", [
    ([2, 2, 2], [1, 2, 3]), ([3, 3, 3], [4, 8, 12]), ([0, 0], [4, 8]),
    ([2, 3] * 4, [1, 5, 6, 10, 11, 15, 16, 20])], ids=["calm", "contended", "not told", "by turns"])
def test_more_sleepers_are_looked_at_while_a_runnable_task_is_unaccounted_for(
        gpuwhy, procfs, runnable_tasks, found):
    """The main thread and the recorder account for two. One of 20 neighbours is in each slot."""
    procfs.task(10, state="R")
    for tid in range(11, 461):
        procfs.task(10, tid)
    run = follow(gpuwhy).tick(3)
    for tid in range(11, 31):
        procfs.task(10, tid, state="D")
    for count in runnable_tasks:
        put(procfs.root / "loadavg", f"0.00 0.00 0.00 {count}/500 460\n")
        run.tick()
    assert run.column("sys", "proc_dstate")[3:] == list(map(str, found))


def test_states_do_not_alias_with_work_that_repeats_with_the_interval(gpuwhy, procfs, env):
    """The thread is runnable for the fifth of each interval that surrounds the tick."""
    env["MONITOR_THREADS_MIN_PCT"] = "0"
    procfs.task(10)
    run = follow(gpuwhy)
    while run.slot < 300:
        phase = (run.now_ns + run.wait_ns - run.first_ns) / run.interval_ns % 1
        procfs.task(10, user=run.slot, state="S" if 0.1 < phase < 0.9 else "R")
        run.sleep()
    assert 0.12 < run.column("threads", "state").count("R") / 300 < 0.28


@pytest.mark.parametrize("state", "RS")
def test_a_denied_wchan_is_absent(gpuwhy, procfs, state):
    denied = {"io": f"!errno {errno.EACCES}"}
    procfs.task(10, wchan="0", files=denied)
    run = follow(gpuwhy)
    procfs.task(10, wchan="0", files=denied, user=10, state=state)
    row = run.tick().rows("threads")[0]
    assert (row["wchan"], row["read_bytes"], row["voluntary_switches"]) == ("", "", "0")
    assert len(run.events("process_denied")) == 1
    assert_fields_kept(run.events(), "process_denied")


def test_descendants_are_followed_and_strangers_are_not(gpuwhy, procfs):
    procfs.task(10)
    procfs.task(20, ppid=10, user=900)
    procfs.task(30, ppid=1)
    run = follow(gpuwhy)
    procfs.task(20, ppid=10, user=905)
    procfs.task(30, ppid=1, user=50)
    procfs.task(40, ppid=20, user=10)
    procfs.task(5, ppid=40, user=15)
    assert [(row["pid"], row["ppid"], row["cpu_pct"]) for row in run.tick().rows("threads")] == [
        ("20", "10", "10.0"), ("40", "20", "20.0"), ("5", "40", "30.0")]
    assert run.column("sys", "proc_cpu_pct") == ["60.0"]

    procfs.remove(10)
    procfs.task(20, ppid=1, user=910)
    assert run.tick().column("threads", "ppid", pid=20) == ["10", "1"]


def test_a_target_that_comes_goes_and_has_its_id_reused(gpuwhy, procfs):
    run = follow(gpuwhy).tick()
    assert "no process 10" in run.err
    for task in [{"user": 5000}, {"user": 5010}, {"user": 7, "start": 999}, {"user": 30, "start": 999}]:
        procfs.task(10, **task)
        run.tick()
    assert run.column("sys", "proc_cpu_pct") == ["", "", "20.0", "", ""]
    assert [event["type"] for event in run.events()[1:]] == ["process_start", "process_exit"]
    assert "process 10 has ended" in run.out


def test_a_reused_thread_id_counts_from_zero(gpuwhy, procfs):
    procfs.task(10)
    procfs.task(10, 11, "old", user=900)
    run = follow(gpuwhy)
    procfs.task(10, 11, "new", user=5, start=999)
    assert [(row["thread_name"], row["cpu_pct"]) for row in run.tick().rows("threads")] == [
        ("new", "10.0")]


def cgroup_v1(folder, quota_us, periods, ms):
    put_all(folder, {"cpu.cfs_quota_us": quota_us or -1, "cpu.cfs_period_us": 100_000,
                     "cpu.stat": f"nr_periods 99\nnr_throttled {periods}\nthrottled_time {ms}000000\n"})


def cgroup_v2(folder, quota_us, periods, ms):
    put_all(folder, {"cpu.max": f"{quota_us or 'max'} 100000",
                     "cpu.stat": f"usage_usec 9\nnr_throttled {periods}\nthrottled_usec {ms}000\n"})


@pytest.mark.parametrize("write, membership, own, limited", [
    (cgroup_v2, "0::/pod/app", "pod/app", "pod/app"),
    (cgroup_v2, "0::/pod/app", "pod/app", "pod"),
    (cgroup_v2, "0::/", "", ""),
    (cgroup_v1, "5:cpuset:/x\n4:cpu,cpuacct:/a:b\n0::/y", "cpu,cpuacct/a:b", "cpu,cpuacct/a:b"),
    (cgroup_v1, "4:cpuacct,cpu:/docker/abc", "cpu", "cpu"),
])
def test_cgroup_throttling(gpuwhy, procfs, sysfs, write, membership, own, limited):
    mount = sysfs.root / "fs/cgroup"
    procfs.task(10, files={"cgroup": membership + "\n"})
    write(mount / own, None, 0, 0)
    write(mount / limited, 150_000, 10, 100)
    run = follow(gpuwhy)
    write(mount / limited, 150_000, 14, 350)
    row = run.tick().rows("sys")[0]
    assert (row["proc_cpu_quota"], row["proc_throttled_periods"], row["proc_throttled_ms"]) == (
        "1.50", "4", "250.0")
    assert "quota held the target back" in run.stop().out


def test_the_quota_of_a_childs_own_cgroup_is_seen(gpuwhy, procfs, sysfs):
    step = sysfs.root / "fs/cgroup/step"
    procfs.task(10, files={"cgroup": "0::/shell\n", "children": "11"})
    cgroup_v2(step, 50_000, 0, 0)
    run = follow(gpuwhy)
    for tick in range(1, 5):
        procfs.task(11, ppid=10, user=10 * tick, files={"cgroup": "0::/step\n"})
        cgroup_v2(step, 50_000, tick, 250 * tick)
        row = run.tick().rows("sys")[-1]
    assert (row["proc_cpu_quota"], row["proc_throttled_ms"]) == ("0.50", "250.0")


def test_without_a_cpu_controller_throttling_is_absent(gpuwhy, procfs, sysfs):
    procfs.task(10, files={"cgroup": "0::/app\n"})
    put(sysfs.root / "fs/cgroup/app/cpu.stat", "usage_usec 9\n")
    assert follow(gpuwhy).tick().column("sys", "proc_throttled_ms") == [""]


def test_a_block_that_is_over_by_the_tick_keeps_its_sample(gpuwhy, procfs):
    procfs.task(10)
    run = follow(gpuwhy)
    procfs.task(10, state="D", wchan="io_schedule")
    run.sleep()
    procfs.task(10)
    row, = run.tick().rows("threads")
    assert (row["state"], row["wchan"], run.column("sys", "proc_dstate")) == ("D", "io_schedule", ["1"])


@pytest.mark.parametrize("targets", ["10", "20,10"])
@pytest.mark.parametrize("is_reaped, expected", [(True, "20.0"), (False, "0.0")])
def test_a_childs_time_is_neither_doubled_nor_owed_for_ever(gpuwhy, procfs, targets, is_reaped, expected):
    procfs.task(10)
    procfs.task(20, ppid=10, user=300, state="Z")
    run = gpuwhy.stepped("sys", "-f", targets).tick(3)
    procfs.remove(20)
    procfs.task(10, reaped=310 * is_reaped)
    run.tick(2)
    procfs.task(10, reaped=310 * is_reaped + 25)
    assert run.tick().column("sys", "proc_cpu_pct")[3:] == [expected, "0.0", "50.0"]


def test_a_mistaken_target_is_reported_even_when_quiet(gpuwhy, procfs):
    err = gpuwhy.record("-q", "-f", "10,chrome").err
    assert "no process 10" in err and "threads need a PID" in err and err.count("\n") == 2
