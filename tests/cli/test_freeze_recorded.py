"""Freezes in recordings: `--freeze`, and what `explain` and the report make of the events."""

import html
import json
import os
import shutil
import subprocess

import pytest

from support.freezes import FREEZER, Freezer, attached, functions, needs_ebpf
from support.programs import GPUWHY, wait_for
from support.stories import MAIN, Story, explained, gist, thread

NOBODY = 65534
S = 10**9


def under_run(launch, *command, options=()):
    run = launch(*command, options=["--freeze", "--freeze-threshold", 300, *options])
    wait_for(lambda: attached(run.process.pid))
    return run, Freezer(run.run)


def longest(events):
    return max(events, key=lambda event: event["duration_ns"])


@needs_ebpf
@pytest.mark.parametrize("way, kind, causes, is_helpers_fault", [
    ("mutex", "futex", ("lock_wait", "cpu_bound"), True),
    ("semaphore", "futex", ("lock_wait", "sleeping"), True),
    ("timeout", "futex", ("sleeping", "sleeping"), False),
    ("epoll", "epoll", ("lock_wait", "cpu_bound"), True),
    ("pipe", "syscall", ("peer_wait", "sleeping"), True),
    ("spin", "running", ("cpu_bound", "cpu_bound"), False)])
def test_with_nothing_else_to_judge_by_a_freeze_is_an_episode(launch, gpuwhy, way, kind, causes,
                                                              is_helpers_fault):
    run, freezer = under_run(launch, FREEZER)
    freezer.freeze("sleep", 100)
    truth = freezer.freeze(way, 1200)
    run.finish()
    event = longest(run.run.events("freeze"))
    assert event["kind"] == kind and event["duration_ns"] == pytest.approx(truth.ns, rel=0.05)
    # The event has the time at which its tick began, and the freeze may have ended during that tick.
    assert -S < event["time_ns"] - event["start_ns"] - event["duration_ns"] < 30 * S
    episode = max(explained(gpuwhy, run.run.prefix)["episodes"], key=lambda episode: episode["idle_s"])
    # Beside other tests, a thread that spins may well be starved.
    found = tuple("cpu_bound" if word == "cpu_starved" else word for word in gist(episode))
    assert found == (*causes, truth.helper if is_helpers_fault else event["pid"])
    assert episode["confidence"] == 1
    assert {key: event[key] for key in episode["freeze"]} == episode["freeze"]


@needs_ebpf
def test_a_stall_in_progress_is_proved_and_shown(launch, gpuwhy, env, tmp_path):
    env.update(COUNTS_FRAMES="1")
    run, freezer = under_run(launch, FREEZER)
    run.signals(lambda signals: sum(signals.totals("frames")) > 300)
    helper = freezer.freeze("mutex", 1500).helper
    frames = sum(run.signals().totals("frames"))
    run.signals(lambda signals: sum(signals.totals("frames")) > frames + 200)
    run.finish()
    episode = max(explained(gpuwhy, run.run.prefix)["episodes"], key=lambda episode: episode["idle_s"])
    assert (episode["symptom"], episode["cause"]) == ("no_progress", "lock_wait")
    assert episode["chain"][1]["tid"] == helper and episode["root_cause"] in ("cpu_bound", "cpu_starved")
    text = gpuwhy.exactly(GPUWHY, "explain", run.run.prefix).finish().out
    assert "the kernel's own record" in text and "wait_for_assets (freezer)" in text
    page = gpuwhy.exactly(GPUWHY, "report", run.run.prefix, "-o", "-").finish().out
    assert "<li>load_under_lock (freezer)</li>" in page and ">decode_textures</span>" in page


@needs_ebpf
@pytest.mark.parametrize("script", ['"$0"; exit $?', 'sleep 0.2; exec "$0"',
                                    'for _ in 1 2 3 4 5; do sleep 0.1; done; "$0"; exit $?'])
def test_a_launcher_stands_aside_for_its_program(launch, script):
    run, freezer = under_run(launch, "sh", "-c", script, FREEZER)
    wait_for(lambda: freezer.freeze("sleep", 600) and run.run.events("freeze"))
    run.finish()
    assert {event["name"] for event in run.run.events("freeze", "freeze_ongoing")} - {"sleep"} == {"freezer"}


@needs_ebpf
@pytest.mark.serial
def test_a_thread_that_was_woken_but_got_no_cpu_is_starved(launch, gpuwhy):
    core = max(os.sched_getaffinity(0))
    if len(os.sched_getaffinity(0)) < 2 or subprocess.run(["chrt", "-f", "1", "true"]).returncode:
        pytest.skip("needs two cores, and real-time priority")
    run, freezer = under_run(launch, "taskset", "-c", core, FREEZER)
    for tid in os.listdir(f"/proc/{run.process.pid}/task"):
        os.sched_setaffinity(int(tid), os.sched_getaffinity(0) - {core})
    freezer.freeze("sleep", 100)
    hog = Freezer.start(gpuwhy, "chrt", "-f", 1, "taskset", "-c", core, FREEZER)
    wait_for(lambda: hog.freeze("spin", 700) and
             any(event["wait"] == "queued" for event in run.run.events("freeze")))
    run.finish()
    assert "cpu_starved" in [episode["root_cause"]
                             for episode in explained(gpuwhy, run.run.prefix)["episodes"]]


@needs_ebpf
def test_record_tells_of_a_hang_while_it_lasts_and_at_its_end(gpuwhy):
    freezer = Freezer.start(gpuwhy, FREEZER, "Render")
    run = gpuwhy.start("-f", f"pid:{freezer.pid}", "-i", 100, "--freeze", "--thread", "Render")
    freezer.tell("deadlock")
    wait_for(lambda: "and goes on" in run.out)
    assert run.events("freeze_ongoing")
    event = longest(run.stop().events("freeze"))
    assert (event["name"], event["ended"], event["wait"], event["holder"]["wait"]) == ("Render", False,
                                                                                       "lock", "lock")
    assert "lock_the_other_way" in functions(event["holder"]["stack"])
    assert explained(gpuwhy, run.prefix)["freeze_count"] == len(run.events("freeze"))


@needs_ebpf
def test_under_sudo_the_command_and_the_files_are_the_users(gpuwhy, env, open_folder):
    env.update(SUDO_UID=str(NOBODY), SUDO_GID=str(NOBODY), COUNTS_FRAMES="1")
    script = f'grep -E "^(Uid|Gid|Groups|CapEff)" /proc/self/status; exec {shutil.copy(FREEZER, open_folder)}'
    words = [GPUWHY, "run", "--listen-port", "off", "--signals", open_folder / "new.json",
             "-o", open_folder / "new/x.csv"]
    run = gpuwhy.exactly(*words, "--freeze", "-P", "--", "sh", "-c", script).finish()
    assert set(run.out.split()) == {"Uid:", "Gid:", "Groups:", "CapEff:", str(NOBODY), "0" * 16}
    assert {path.stat().st_uid
            for path in [*open_folder.glob("new*"), *open_folder.glob("new/*")]} == {NOBODY}
    assert '"frames"' in (open_folder / "new.json").read_text()
    assert (open_folder / "new/x-perf.data").stat().st_size

    (open_folder / "new/x-sys.csv").unlink()
    (open_folder / "new/x-sys.csv").symlink_to(open_folder / "elsewhere")
    assert "is a link" in gpuwhy.exactly(*words, "--freeze", "--", "true").finish(1).err
    assert not (open_folder / "elsewhere").exists()
    assert gpuwhy.exactly(GPUWHY, "run", "-q", "--listen-port", "off", "-o", os.devnull, "--", "id",
                          "-u").finish().out == "0\n"


PLAYING = thread(cpu=40, waits="gpu", wakes=60), thread(102, "decoy"), thread(103, "quiet")


def frozen(story, seconds, kind="freeze", **fields):
    """It ended with the last tick."""
    return story.event(kind, **{
        "pid": MAIN, "tid": MAIN, "name": "app", "start_ns": story.now_ns - seconds * S,
        "duration_ns": seconds * S,
        "ended": True, "kind": "futex", "wait": "futex", "stack": ["_Z4waitv (app)", "<b>x</b> (app)"],
        "syscall": {"name": "futex", "result": 0},
        "waker": {"kind": "thread", "pid": MAIN, "tid": 103, "name": "quiet", "wait": "network"}, **fields})


def stalled(gpuwhy, **gpu):
    return Story(gpuwhy).play(4, 90, *PLAYING).play(3, 0, thread(), thread(102, "decoy", cpu=100), PLAYING[2],
                                                    gpu=gpu)


def test_proof_overrules_inference(gpuwhy):
    guess, = stalled(gpuwhy).play(4, 90, *PLAYING).explain()["episodes"]
    assert gist(guess) == ("lock_wait", "cpu_bound", 102) and guess["confidence"] < 1
    story = frozen(frozen(stalled(gpuwhy), 3, "freeze_ongoing", duration_ns=S), 3).play(4, 90, *PLAYING)
    answer = story.explain()
    assert gist(answer["episodes"][0]) == ("lock_wait", "network_wait", 103) and answer["freeze_count"] == 1
    assert (answer["losses"][0]["root_cause"], answer["losses"][0]["basis"]) == ("network_wait", "traced")
    page = story.run("report", "-o", "-").out
    assert "<li>wait() (app)</li>" in page and "<b>x" not in page and "<b>x" in html.unescape(page)
    assert any(event["name"] == "freeze" and event["args"]["waker"]["tid"] == 103
               for event in json.loads(story.run("export", "-o", "-").out)["traceEvents"])


def test_a_freezes_stacks_give_the_loss_its_function(gpuwhy):
    holder = {"pid": MAIN, "tid": 103, "name": "quiet", "wait": "network",
              "stack": ["recv (libc.so.6)", "upload (game)"]}
    story = frozen(stalled(gpuwhy), 3, stack=["futex_wait (libc.so.6)", "draw (game)"], holder=holder)
    loss = story.play(4, 90, *PLAYING).explain()["losses"][0]
    assert (loss["code"]["function"], loss["waiter_code"]["function"]) == ("upload", "draw")


def test_a_signal_is_not_what_was_waited_for(gpuwhy):
    story = frozen(stalled(gpuwhy), 3, syscall={"name": "futex", "result": -512}).play(4, 90, *PLAYING)
    assert gist(story.explain()["episodes"][0]) == ("lock_wait", "cpu_bound", 102)


def test_a_freeze_does_not_hide_a_lost_gpu(gpuwhy):
    story = frozen(stalled(gpuwhy, gpu_status="lost", gpu_util_pct=None, vram_total_mib=None),
                   3).play(4, 90, *PLAYING)
    episode, = story.explain()["episodes"]
    assert episode["root_cause"] == "gpu_lost" and "freeze" in episode


def test_a_freeze_beside_a_busy_gpu_is_no_stall_but_is_shown(gpuwhy):
    story = frozen(Story(gpuwhy).play(8, 90, *PLAYING), 3).play(4, 90, *PLAYING)
    assert story.explain()["episodes"] == [] and "no episode: 1" in story.run("explain").out
    assert "Other freezes" in story.run("report", "-o", "-").out


def test_a_thread_that_is_idle_all_along_proves_nothing(gpuwhy):
    episode, = frozen(stalled(gpuwhy).play(8, 90, *PLAYING), 15).explain()["episodes"]
    assert "freeze" not in episode


@pytest.mark.parametrize("fields", [
    {"duration_ns": -1}, {"start_ns": 2**63}, {"tid": "x"}, {"stack": [1, None, "a\nb\x1b[2J", ""]},
    {"waker": []},
    {"samples": {"until_ns": 2**63, "counts": [{"count": -1}, {"count": 3, "stack": ["f"] * 500}, 7]}},
    {"epoll_events": [{"fd": 2**40, "data": 5}] * 99, "futex_wakes": [{}] * 99}],
                         ids=lambda fields: [*fields][0])
def test_damaged_events(gpuwhy, fields):
    story = frozen(stalled(gpuwhy), 3, **fields).play(4, 90, *PLAYING)
    assert len(story.explain()["episodes"]) == 1 and "\x1b" not in story.run("explain").out
    assert story.run("report", "-o", "-").out.endswith("</html>\n")
