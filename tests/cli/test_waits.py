"""What the recorder adds for `explain`, on real threads of the real kernel."""

import os
import select
import signal
import subprocess
import sys

import pytest

from support.formats import assert_fields_kept
from support.machine import put
from support.programs import BUILD, GPUWHY, preload, wait_for
from support.stories import explained

WAITERS = """
import asyncio, ctypes, fcntl, os, select, selectors, socket, sys, threading, time
libc = ctypes.CDLL(None)

def child(*kept):
    pid = os.fork()
    if not pid:
        for fd in {0, 1, *range(3, 64)} - set(kept):
            libc.close(fd)
        libc.prctl(1, 9)
        time.sleep(1000)
    return pid

def waiter(name, expected, call, *arguments):
    def wait():
        libc.prctl(15, name.encode())
        call(*arguments)
    print(name, expected)
    waiters.append(threading.Thread(target=wait, daemon=True))

def selected(kind, *files):
    selector = kind()
    for file in files:
        selector.register(file, selectors.EVENT_READ)
    selector.select()

waiters = []
bystander = child()
reading, writing = os.pipe()
near, far = socket.socketpair()
full = os.pipe()
peer = child(reading, writing, far.fileno(), full[0])
far.close()
server = socket.create_server(("127.0.0.1", 0))
remote = socket.create_connection(server.getsockname())
own_pipe = os.pipe()
mutex = ctypes.create_string_buffer(64)
libc.pthread_mutex_lock(mutex)
fcntl.flock(held := open("lock", "w"), fcntl.LOCK_EX)

waiter("read", f"pipe:{peer}", os.read, reading, 1)
waiter("poll", f"pipe:{peer}", selected, selectors.PollSelector, own_pipe[0], reading)
waiter("select", f"socket:{peer}", select.select, [near], [], [])
waiter("epoll", "network", selected, selectors.EpollSelector, own_pipe[0], remote)
waiter("recv", "network", remote.recv, 1)
waiter("stranger", f"pipe:{os.getppid()}", os.read, 0, 1)
waiter("mutex", f"lock:{os.getpid()}", libc.pthread_mutex_lock, mutex)
waiter("flock", f"lock:{os.getpid()}", fcntl.flock, open("lock"), fcntl.LOCK_EX)
waiter("event", "futex", threading.Event().wait, 1000)
waiter("sleep", "sleep", time.sleep, 1000)
waiter("asyncio", "sleep", asyncio.run, asyncio.sleep(1000))
waiter("write", f"pipe_write:{peer}", os.write, full[1], bytes(1 << 20))
waiter("accept", "listen", socket.create_server(("127.0.0.1", 0)).accept)
waiter("wait", "child", os.waitpid, bystander, 0)
for thread in waiters:
    thread.start()
sys.stdout.close()
os.close(1)
time.sleep(1000)
"""

GIL = """
import threading
def spin():
    while True:
        pass
threading.Thread(target=spin, daemon=True).start()
spin()
"""

can_trace = pytest.mark.skipif(os.geteuid() != 0 and os.path.exists("/proc/sys/kernel/yama"),
                               reason="Yama lets only root and ancestors see a system call")


def words_of(run, **wanted):
    """Of the whole rows so far."""
    header, *lines, _ = (run.path("waits").read_text() + "\n" * 2
                         if run.path("waits").exists() else "\n").split("\n")
    rows = [dict(zip(header.split(","), line.split(","))) for line in lines]
    return {word for row in rows if all(row.get(k) == str(v) for k, v in wanted.items())
            for word in row.get("waits", "").split()}


def start(gpuwhy, *command, **popen):
    return gpuwhy.exactly(*command, cwd=gpuwhy.folder, **popen).process


@can_trace
def test_each_wait_is_told_with_who_is_at_the_other_end(gpuwhy):
    program = start(gpuwhy, sys.executable, "-c", WAITERS, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                    text=True)
    expected = dict(line.split() for line in program.stdout)
    run = gpuwhy.start("sys", "-i", 100, "-f", f"pid:{program.pid}")
    assert len(expected) == 14
    for name, word in expected.items():
        wait_for(lambda: word in words_of(run, thread_name=name))
    wait_for(lambda: any(event["name"].startswith("127.0.0.1:") for event in run.events("wait_target")))
    run.stop()
    lock, = [event for event in run.events("wait_target") if event["waits"] == "lock"]
    assert lock["name"] == str(gpuwhy.folder / "lock") and lock["name"].startswith(lock["mount"])
    assert_fields_kept(run.events(), "wait_target")
    assert [event["pid"] for event in run.events("peer")] == [os.getpid()]
    assert_fields_kept(run.events(), "peer")


@can_trace
def test_how_a_child_died_is_recorded_while_it_is_a_zombie(gpuwhy):
    script = "import subprocess, time; print(subprocess.Popen(['sleep', '99']).pid); time.sleep(1000)"
    program = start(gpuwhy, sys.executable, "-uc", script, stdout=subprocess.PIPE)
    child = int(program.stdout.readline())
    run = gpuwhy.start("sys", "-i", 100, "-f", f"pid:{program.pid}")
    wait_for(lambda: words_of(run, pid=child))
    os.kill(child, signal.SIGKILL)
    death, = wait_for(lambda: run.events("process_exit"))
    assert (death["pid"], death["exit_status"], death["signal"]) == (child, 137, 9)
    assert_fields_kept(run.stop().events(), "process_start", "process_exit")


@can_trace
def test_a_wait_for_the_gil_and_a_stop(gpuwhy):
    program = start(gpuwhy, sys.executable, "-c", GIL)
    run = gpuwhy.start("sys", "-i", 100, "-f", f"pid:{program.pid}")
    wait_for(lambda: {"gil", "run"} <= words_of(run))
    program.send_signal(signal.SIGSTOP)
    wait_for(lambda: "stopped" in words_of(run))


@pytest.mark.parametrize("wchan, word", [("pipe_read", "pipe"), ("futex_wait_queue", "futex"),
                                         ("drm_wait_vblank_ioctl", "vsync"),
                                         ("dma_fence_default_wait", "gpu"), ("0", "other")])
def test_without_the_system_call_the_wait_channel_serves(gpuwhy, procfs, wchan, word):
    procfs.task(50, wchan=wchan)
    assert set(gpuwhy.record("sys", "-f", "pid:50").column("waits", "waits")) == {word}


def test_at_most_32_threads_are_watched_and_the_main_one_always(gpuwhy, puppet):
    puppet.tell("wakers", 100, 20)
    run = gpuwhy.start("sys", "-i", 100, "-f", f"pid:{puppet.pid}")
    wait_for(lambda: run.line_count("waits") > 100)
    times = run.stop().column("waits", "time_ns")
    assert max(map(times.count, times)) == 32
    assert run.column("waits", "time_ns", tid=puppet.pid) == sorted(set(times))


def test_a_rival_is_named_while_a_thread_starves(gpuwhy):
    victim, rival = (start(gpuwhy, "sh", "-c", "while :; do :; done") for _ in range(2))
    for process in victim, rival:
        os.sched_setaffinity(process.pid, {min(os.sched_getaffinity(0))})
    run = gpuwhy.start("sys", "-i", 100, "-f", f"pid:{victim.pid}")
    wait_for(lambda: run.line_count("events") and f'"pid":{rival.pid},"name":"sh"'
             in run.path("events").read_text())
    assert victim.pid not in [event["pid"] for event in run.stop().events("cpu_rival")]
    assert_fields_kept(run.events(), "cpu_rival")


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
@pytest.mark.parametrize("skew_ms", [20, -20, -3000])
def test_a_core_whose_clock_is_off_is_found(gpuwhy, env, skew_ms):
    core = max(os.sched_getaffinity(0))
    env.update(LD_PRELOAD=preload("skewed_clock"), SKEWED_CORE=str(core), SKEW_MS=str(skew_ms))
    run = gpuwhy.start("sys", "-i", 100)
    wait_for(lambda: run.line_count("events") and "clock_skew" in run.path("events").read_text())
    skew, = run.stop().events("clock_skew")
    assert_fields_kept([skew], "clock_skew")
    assert skew["cpu"] == core and 0 < skew["skew_ns"] / (skew_ms * 10**6) <= 1
    del env["LD_PRELOAD"]
    assert "clock_skew" in [warning["kind"] for warning in explained(gpuwhy, run.prefix)["warnings"]]


def test_a_change_of_clocksource_is_an_event_and_a_sound_clock_none(gpuwhy, sysfs):
    source = sysfs.root / "devices/system/clocksource/clocksource0/current_clocksource"
    put(source, "tsc\n")
    run = gpuwhy.start("sys", "-i", 100)
    wait_for(lambda: run.line_count("sys") > 3)
    put(source, "hpet\n")
    wait_for(lambda: run.line_count("events") > 1)
    assert [(e["from"], e["to"]) for e in run.stop().events("clocksource", "clock_skew")] == [("tsc", "hpet")]
    assert_fields_kept(run.events(), "clocksource")


@pytest.mark.parametrize("driver", ["current", "old"])
def test_throttle_reasons_and_processes_outside_the_filter(gpuwhy, nvml, env, driver):
    env["LD_LIBRARY_PATH"] = str(BUILD / f"tests/nvml_{driver}")
    card = nvml.card(clock_reasons=0x1, compute=nvml.processes({40: 100}))
    run = gpuwhy.stepped("-f", "pid:40", "-S", "off")
    for reasons, processes in (0x4, {40: 100, 41: 5}), (0x48, {40: 100, 41: 6}), (0x80, {40: 100}):
        put(card / "clock_reasons", reasons)
        put(card / "compute", nvml.processes(processes))
        run.tick()
    assert run.stop().column("gpu", "throttle_bits") == ["0", "1", "6", "1"]
    assert [(e["type"], e["pid"]) for e in run.events("gpu_joined", "gpu_left")] == [("gpu_joined", 41),
                                                                                     ("gpu_left", 41)]


def test_the_load_is_also_read_between_the_ticks(gpuwhy, sysfs, procfs):
    busy = sysfs.amd() / "gpu_busy_percent"
    procfs.task(50)
    run = gpuwhy.stepped("-f", "pid:50", interval_ms=100)
    # The look is not waited for, so a pipe tells when it has read the file.
    os.mkfifo(pipe := busy.with_name("pipe"))
    writer = os.open(pipe, os.O_RDWR)
    os.write(writer, b"60\n")
    os.replace(pipe, busy)
    run.sleep()
    wait_for(lambda: not select.select([writer], [], [], 0)[0])
    put(busy, 100)
    row = run.tick().stop().rows("gpu")[1]
    assert (row["gpu_util_pct"], row["sampled_util_pct"]) == ("100", "60")


def test_record_ends_with_the_verdict_that_explain_gives(gpuwhy, sysfs):
    busy = sysfs.amd() / "gpu_busy_percent"
    run = gpuwhy.stepped("gpu")
    for load in 90, 0, 90:
        put(busy, load)
        run.tick(6)
    verdict = run.stop().out.rpartition("):\n")[2]
    assert gpuwhy.exactly(GPUWHY, "explain", run.prefix).finish().out.startswith(verdict)
    assert verdict.startswith("The GPU worked 60% of 9.0 s. Losing time.\n  40%  up to 1.7x   cause unknown")


@can_trace
def test_the_bundled_example_has_a_stall_with_a_culprit(gpuwhy, launch):
    run = launch(BUILD / "examples/stall")
    run.finish()
    assert "verdict" in run.run.err
    longest = max(explained(gpuwhy, run.run.prefix)["episodes"], key=lambda episode: episode["idle_s"])
    assert [link["name"] for link in longest["chain"]] == ["stall", "AssetLoader"]
    assert longest["cause"] == "lock_wait"
