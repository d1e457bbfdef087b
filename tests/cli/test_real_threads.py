"""A real program and the real /proc. Only the clock is stepped, so what happens when is exact."""

import os
import resource
import shutil
import signal
from pathlib import Path

import pytest

from support.programs import GPUWHY, Recording, wait_for


def follow(gpuwhy, puppet, **options):
    return gpuwhy.stepped("sys", "-f", f"pid:{puppet.pid}", **options)


def limit_descriptors(soft, hard=None):
    hard = hard or resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def counters(puppet, tid):
    run_ns, wait_ns, _ = map(int, puppet.task_file(tid, "schedstat").split())
    status = puppet.task_file(tid, "status") + puppet.task_file(tid, "io")
    named = dict(line.split(":", 1) for line in status.splitlines())
    return [run_ns / 1e9 / 0.5 * 100, wait_ns / 1e6, int(named["voluntary_ctxt_switches"]),
            int(named["write_bytes"])]


def test_rows_are_the_kernels_own_counters(gpuwhy, puppet, tmp_path):
    tid = puppet.thread("saver")
    core = max(os.sched_getaffinity(0))
    puppet.order(tid, "pin", core)
    run = follow(gpuwhy, puppet)
    before = counters(puppet, tid)
    for order in ("burn", 50), ("nap", 20), ("write", 256, tmp_path / "file"):
        puppet.order(tid, *order)
    expected = [now - then for now, then in zip(counters(puppet, tid), before)]

    row, = run.tick().rows("threads", tid=tid)
    assert [float(row[name]) for name in "cpu_pct runq_wait_ms voluntary_switches write_bytes"
            .split()] == pytest.approx(expected, abs=0.051)
    assert expected[0] >= 10 and expected[2] >= 20
    assert (row["thread_name"], row["state"], row["ppid"]) == ("saver", "S", str(os.getpid()))
    assert row["last_cpu"] == row["affinity"] == str(core) and "futex" in row["wchan"]


@pytest.mark.parametrize("limits", [(1024, None), (1024, 1024), (64, 64)])
def test_one_that_wakes_among_two_thousand_is_seen_at_once(gpuwhy, puppet, limits):
    puppet.tell("sleepers", 1000)
    busy, blocked, leaving = (puppet.thread(name) for name in ("busy", "blocked", "leaving"))
    puppet.tell("sleepers", 996)
    run = follow(gpuwhy, puppet, preexec_fn=limit_descriptors(*limits)).tick(6)
    assert run.column("sys", "proc_threads") == ["2000"] * 6

    # What an ended thread used must not hide the little that another uses later.
    puppet.order(leaving, "burn", 30)
    puppet.tell(leaving, "exit")
    wait_for(lambda: not Path(f"/proc/{leaving}").exists())
    run.tick(6)
    puppet.order(busy, "burn", 10)
    puppet.tell(blocked, "block")
    puppet.await_state(blocked, "D")
    now = run.tick().rows("sys")[-1]
    assert float(run.column("threads", "cpu_pct", tid=busy, time_ns=now["time_ns"])[0]) >= 2
    assert run.column("threads", "state", tid=blocked, time_ns=now["time_ns"]) == ["D"]
    assert now["proc_dstate"] == "1"


def test_an_idle_program_is_not_read_whole_every_tick(gpuwhy, puppet):
    def reads():
        return int(Path(f"/proc/{run.process.pid}/io").read_text().split("syscr:")[1].split()[0])

    puppet.tell("sleepers", 1999)
    run = follow(gpuwhy, puppet).tick(8)
    before = reads()
    run.tick(20)
    assert (reads() - before) / 20 < 200


def test_a_starved_thread_is_seen_among_two_thousand(gpuwhy, puppet):
    puppet.tell("sleepers", 1990)
    hog, victim = puppet.thread("hog"), puppet.thread("victim")
    for tid in hog, victim:
        puppet.order(tid, "pin", min(os.sched_getaffinity(0)))
    puppet.order(victim, "demote")
    run = follow(gpuwhy, puppet).tick(8)
    puppet.tell(hog, "duty", 100)
    print(victim, "duty", 100, file=puppet.process.stdin)
    puppet.await_state(victim, "R")
    assert run.tick(25).rows("threads", tid=victim, state="R", cpu_pct="0.0")


def test_each_childs_cpu_counts_once(gpuwhy, puppet):
    run = follow(gpuwhy, puppet)
    seen = puppet.tell("child", 200)
    run.tick()
    puppet.tell("reap", seen)
    run.tick()
    puppet.tell("reap", puppet.tell("child", 200))
    run.tick()
    assert [float(pct) for pct in run.column("sys", "proc_cpu_pct")] == pytest.approx(
        [40, 0, 40], abs=8)
    assert run.column("sys", "proc_threads") == ["2", "1", "1"]
    assert run.column("threads", "ppid", pid=seen) == [str(puppet.pid)]


def test_a_thread_id_names_its_process(gpuwhy, puppet):
    run = gpuwhy.record("sys", "-f", puppet.thread("worker"))
    assert run.events("process_start")[0]["pid"] == puppet.pid


def test_stopped_and_then_dead(gpuwhy, puppet):
    tid = puppet.thread("spinner")
    run = follow(gpuwhy, puppet)
    puppet.order(tid, "burn", 20)
    puppet.process.send_signal(signal.SIGSTOP)
    puppet.await_state(tid, "T")
    assert run.tick().column("threads", "state", tid=tid) == ["T"]
    puppet.process.kill()
    os.waitid(os.P_PID, puppet.pid, os.WEXITED | os.WNOWAIT)
    assert run.tick().column("sys", "proc_threads") == ["2", ""]
    assert run.events("process_exit")[0]["role"] == "target"


@pytest.mark.parametrize("name, cell", [
    (b"a) R (b", "a) R (b"), (b'a,"b"', "a__b_"), (b"two\nlines\r", "two_lines_"),
    (b"\x1b[2J\x07", "_[2J_"), (b"bad\xff\xc3", "bad__"), (b"=1+1", "'=1+1"), (b"+x", "'+x"),
    (b"-x", "'-x"), (b"@x", "'@x"), (b" =x", "' =x"), (b"\t=x", "_=x"), (b"\xc2\x9b2J", "_2J"),
    ("描画 é".encode(), "描画 é"), (b"", ""),
])
def test_odd_names(gpuwhy, puppet, name, cell):
    tid = puppet.thread(name)
    run = follow(gpuwhy, puppet)
    puppet.order(tid, "burn", 20)
    run.tick(2).stop()
    assert run.column("threads", "thread_name", tid=tid) == [cell] * 2
    assert run.column("threads", "state", tid=tid) == ["S"] * 2
    assert f"tid {tid}" in run.out and all(c == "\n" or c.isprintable() for c in run.out)

    exact = [bytes.fromhex(event["name_hex"]) if "name_hex" in event else event["name"].encode()
             for event in run.events("name") if (event["tid"], event["cell"]) == (tid, cell)]
    assert exact == ([] if cell.encode() == name else [name])


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to become another user")
def test_another_users_program(gpuwhy, puppet, env, open_folder):
    puppet.tell(puppet.thread("busy"), "duty", 30)
    env.update(GPUWHY_SYSFS="/sys", ASAN_OPTIONS="detect_leaks=0")
    gpuwhy.exactly(shutil.copy(GPUWHY, open_folder), "record", "sys", "-d", 1, "-i", 100,
                   "-f", puppet.pid, "-o", open_folder / "x", user=65534, group=65534).finish()
    recording = Recording(open_folder / "x")
    assert set(recording.column("threads", "wchan") + recording.column("threads", "read_bytes")) == {""}
    assert recording.total("threads", "cpu_pct") > 0


@pytest.fixture
def cgroup():
    for mount, limit, quota in [("/sys/fs/cgroup/cpu", "cpu.cfs_quota_us", "10000"),
                                ("/sys/fs/cgroup", "cpu.max", "10000 100000")]:
        folder = Path(f"{mount}/gpuwhy-test-{os.getpid()}")
        if Path(mount, "cgroup.procs").exists() and os.access(mount, os.W_OK):
            folder.mkdir()
            if (folder / limit).exists():
                (folder / limit).write_text(quota)
                yield folder
                wait_for(lambda: not (folder / "cgroup.procs").read_text())
                folder.rmdir()
                return
            folder.rmdir()
    pytest.skip("needs a cgroup with the cpu controller that can be written")


def test_a_real_quota(cgroup, gpuwhy, puppet, env):
    (cgroup / "cgroup.procs").write_text(str(puppet.pid))
    env["GPUWHY_SYSFS"] = "/sys"
    tid = puppet.thread("greedy")
    run = follow(gpuwhy, puppet)
    puppet.order(tid, "burn", 80)
    row = run.tick().rows("sys")[0]
    assert row["proc_cpu_quota"] == "0.10"
    assert float(row["proc_throttled_ms"]) > 0 and int(row["proc_throttled_periods"]) > 0
