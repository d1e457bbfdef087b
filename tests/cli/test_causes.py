"""Each cause, on recordings that are written to order and at both intervals."""

import itertools
import json
import re

import pytest

from support.stories import MAIN, Story, child, explained, frozen_game, gist, lost, thread

MIB = 2**20
SPINNING = thread(cpu=97, waits="sleep", wakes=1)
BLOCKING = thread(cpu=3, waits="sleep", wakes=50)
DECOYS = [thread(110, "audio", cpu=100), thread(111, "pool"),
          thread(112, "beat", cpu=2, waits="sleep", wakes=7),
          child(300, "metrics", cpu=100)]
PIPE = "pipe:201+202+300"


def workers(**conduct):
    return [child(201, **conduct), child(202, **{**conduct, "cpu": conduct.get("cpu", 0) * 0.9})]


IDLE_WORKERS = workers(cpu=4, waits="pipe:100", wakes=25, write_calls=25)
READING = dict(cpu=30, queued=30, waits="disk", wakes=9000, read_bytes=50 * MIB, write_calls=10)


@pytest.fixture(params=[500, 100])
def story(request, gpuwhy):
    return Story(gpuwhy, interval_ms=request.param)


EPISODES = {
    "lock": ([thread(102, "loader")], [thread(waits="lock:102"), thread(102, "loader", cpu=100)],
             ("lock_wait", "cpu_bound", 102)),
    "holder asleep": ([thread(102, "loader")],
                      [thread(waits="lock:102"), thread(102, "loader", waits="sleep")],
                      ("lock_wait", "sleeping", 102)),
    "condition": ([thread(102, "b")], [thread(), thread(102, "b", cpu=100)], ("lock_wait", "cpu_bound", 102)),
    "nobody changed": ([], [thread()], ("lock_wait", "lock_wait", MAIN)),
    "gil": ([thread(102, "b")], [thread(cpu=2, waits="gil", wakes=300), thread(102, "b", cpu=97, wakes=300)],
            ("gil_wait", "cpu_bound", 102)),
    "busy workers": (IDLE_WORKERS, [thread(waits=PIPE), *workers(cpu=99)], ("peer_wait", "cpu_bound", 201)),
    "reading workers": (IDLE_WORKERS, [thread(waits=PIPE), *workers(**READING)],
                        ("peer_wait", "disk_io", 201)),
    "prefetch": ([thread(102, "b", cpu=1, wakes=50), *IDLE_WORKERS],
                 [thread(), thread(102, "b", waits=PIPE), *workers(cpu=1, waits="network")],
                 ("lock_wait", "network_wait", 201)),
    "stopped worker": ([child(201, wakes=50, waits="pipe:100")],
                       [thread(waits=PIPE), child(201, waits="stopped")],
                       ("peer_wait", "stopped", 201)),
    "stranger": ([], [thread(waits="socket:900")], ("peer_wait", "peer_wait", 900)),
    "computing": ([], [thread(cpu=100)], ("cpu_bound", "cpu_bound", MAIN)),
    "checkpoint": ([], [thread(cpu=30, waits="disk", write_bytes=300 * MIB)], ("disk_io", "disk_io", MAIN)),
    "network": ([], [thread(waits="network")], ("network_wait", "network_wait", MAIN)),
    "sleeping": ([], [thread(waits="sleep")], ("sleeping", "sleeping", MAIN)),
    "hog in the tree": ([], [thread(cpu=10, queued=90), child(400, "hog", cpu=90)],
                        ("cpu_starved", "cpu_starved", 400)),
    "unreadable": ([], [thread(waits="other")], ("unknown", "unknown", None)),
}


@pytest.mark.parametrize("feeder", [SPINNING, BLOCKING], ids=["spinning", "blocking"])
@pytest.mark.parametrize("name", EPISODES)
def test_an_episode_is_followed_to_its_end_past_the_decoys(story, feeder, name):
    others, stalled, expected = EPISODES[name]
    story.play(4, 92, feeder, *others, *DECOYS)
    start_ns = story.now_ns
    answer = story.play(2, 1, *stalled, *DECOYS).play(4, 92, feeder, *others, *DECOYS).explain()
    episode, = answer["episodes"]
    assert gist(episode) == expected and answer["steady"] is None
    assert (episode["start_ns"], episode["end_ns"]) == (start_ns, start_ns + 2 * 10**9)
    assert episode["idle_s"] == pytest.approx(2, abs=0.1) and answer["duration_s"] == 10
    assert answer["idle_s"] == pytest.approx(2 + 8 * 0.08, abs=0.15) and answer["status"] == "losing_time"


STEADY = {
    "workers": ([thread(cpu=42, waits=PIPE, wakes=20), *workers(cpu=99, write_calls=10)],
                ("peer_wait", "cpu_bound", 201)),
    "blocking wait": ([thread(cpu=1, waits=f"sleep sleep {PIPE} {PIPE} {PIPE}", wakes=40),
                       *workers(**READING)],
                      ("peer_wait", "disk_io", 201)),
    "no workers": ([thread(cpu=99)], ("cpu_bound", "cpu_bound", MAIN)),
    "no workers, blocking": ([thread(cpu=60, waits="sleep", wakes=20)], ("cpu_bound", "cpu_bound", MAIN)),
    "sleep": ([thread(cpu=41, waits="sleep", wakes=20)], ("sleeping", "sleeping", MAIN)),
    "prefetch": ([thread(cpu=41, wakes=20), thread(102, "b", cpu=1, waits="network", wakes=20)],
                 ("lock_wait", "network_wait", 102)),
    "frame cap": ([thread(cpu=41, waits="sleep", wakes=60)], ("paced", "paced", MAIN)),
    "vsync": ([thread(cpu=10, waits="vsync", wakes=100)], ("paced", "paced", MAIN)),
    "engine thread": ([thread(), thread(102, "b", cpu=41, waits="network", wakes=20)],
                      ("network_wait", "network_wait", 102)),
}


@pytest.mark.parametrize("name", STEADY)
def test_steady_under_use_needs_no_healthy_stretch(story, name):
    threads, expected = STEADY[name]
    answer = story.play(20, 40, *threads, *DECOYS).explain()
    assert gist(answer["steady"]) == expected and answer["episodes"] == []
    assert answer["idle_s"] == pytest.approx(12, abs=0.3)
    assert answer["status"] == ("healthy" if expected[0] == "paced" else "losing_time")


def test_a_cap_is_known_through_freezes_and_several_wakes_in_a_frame(story):
    playing = thread(cpu=16, waits="sleep", wakes=179), thread(102, "cs", cpu=1, wakes=59.6)
    for _ in range(3):
        story.play(3, 45, *playing).play(0.5, 0, thread(), thread(102, "cs", cpu=100))
    answer = story.play(3, 45, *playing).explain()
    assert [gist(episode) for episode in answer["episodes"]] == [("lock_wait", "cpu_bound", 102)] * 3
    assert lost(answer, by_design=True) == pytest.approx(0.55 * 12, abs=0.3)


def test_a_load_that_beats_against_the_steps_has_no_episodes(gpuwhy):
    loads = itertools.cycle([97, 63, 40, 17, 10, 34, 78, 98])
    answer = Story(gpuwhy).play(40, lambda: next(loads), thread(cpu=55, waits="network", wakes=40)).explain()
    assert answer["episodes"] == [] and lost(answer, cause="network_wait") > 0.9 * answer["idle_s"]


def test_the_verdict_and_the_chain(story):
    answer = frozen_game(story).explain()
    assert re.fullmatch(r"The GPU worked 5\d% of 12.5 s, and 6\d% of the running phase. Losing time. "
                        r"24%: main thread waiting on a lock while AssetLoader \(tid 102\) used a full core, "
                        r"once, for 3.0 s.", answer["verdict"])
    assert (answer["startup_s"], answer["shutdown_s"]) == (1.5, 1)
    evidence = answer["episodes"][0]["evidence"]
    assert evidence["feeder_blocked_pct"] == 100 and evidence["healthy_gpu_util_pct"] == pytest.approx(93,
                                                                                                       abs=1)
    text = story.run("explain").out
    assert text.startswith(answer["verdict"].partition(" 24%")[0] + "\n")
    assert "main → AssetLoader (tid 102) → CPU" in text
    assert f"about {0.5 if story.interval_ms == 500 else 0.3} s" in text


def test_workers_that_restart_are_one_group(story):
    for epoch in range(16):
        pids = range(201 + 4 * epoch, 205 + 4 * epoch)
        story.play(0.5, 40, thread(cpu=41, waits="pipe:" + "+".join(map(str, pids)), wakes=20), DECOYS[-1],
                   *(child(pid, **READING) for pid in pids))
    assert story.explain()["steady"]["root_cause"] == "disk_io"
    assert "main → 4 × worker → disk" in story.run("explain").out


@pytest.mark.parametrize("feeder", [SPINNING, BLOCKING], ids=["spinning", "blocking"])
@pytest.mark.parametrize("is_instant", [False, True])
def test_a_healthy_run_has_no_stalls(story, feeder, is_instant):
    util = (lambda: 100 * (story.random.random() < 0.96)) if is_instant else 94
    story.start().play(3, 0, thread(cpu=100)).play(60, util, feeder, *DECOYS, system={"psi_io_pct": 60.0})
    answer = story.play(2, 0, thread(cpu=30, waits="disk")).exit().play(2, 0).explain()
    assert (answer["episodes"], answer["steady"], answer["status"]) == ([], None, "healthy")
    assert "Healthy" in answer["verdict"] and lost(answer, phase="shut_down") == pytest.approx(2, abs=0.6)


def test_instant_readings_of_a_steady_run_are_no_episodes(story):
    story.play(60, lambda: 100 * (story.random.random() < 0.4), thread(cpu=41, waits="network", wakes=20))
    answer = story.explain()
    assert answer["episodes"] == [] and answer["steady"]["cause"] == "network_wait"


def test_an_average_over_a_second_shows_a_short_stall_late(gpuwhy):
    story = Story(gpuwhy, interval_ms=100)
    story.event("device", gpu_index=0,
                sources={"gpu_util_pct": {"source": "nvml", "kind": "average", "window_ms": [167, 1000]}})
    busy = [95] * 10

    def averaged(load):
        return lambda: busy.append(load) or sum(busy[-10:]) // 10
    story.play(4, averaged(95), SPINNING).play(0.6, averaged(0),
                                               thread(waits="network")).play(4, averaged(95), SPINNING)
    assert [gist(episode) for episode
            in story.explain()["episodes"]] == [("network_wait", "network_wait", MAIN)]
    assert "averaged over 167 to 1000 ms" in " ".join(story.run("explain").out.split())


MACHINE = {
    "heat": (99, SPINNING, dict(gpu={"sm_clock_mhz": 600, "throttle_bits": 2}), "gpu_throttled", None),
    "clock alone": (99, BLOCKING, dict(gpu={"sm_clock_mhz": 600, "throttle_bits": None}), "gpu_throttled",
                    None),
    "idle clock": (0, thread(waits="sleep"), dict(gpu={"sm_clock_mhz": 200}), "sleeping", MAIN),
    "shared": (99, SPINNING, dict(procs={MAIN: ("app", 900), 7: ("miner", 90)}, progress=20), "gpu_shared",
               7),
    "vram": (20, SPINNING, dict(gpu={"vram_used_pct": 99.0, "gtt_used_mib": 900},
                                procs={MAIN: ("app", 900), 7: ("hog", 4000)}), "vram_full", 7),
    "lost": (0, thread(), dict(gpu={"gpu_status": "lost", "gpu_util_pct": None, "vram_total_mib": None}),
             "gpu_lost", None),
    "xid": (0, thread(), dict(events=[("gpu_xid", dict(gpu_index=0, xid=109))]), "gpu_lost", None),
    "left to sleep": (0, thread(waits="sleep"), dict(
        gpu={"gpu_status": "unused", "gpu_util_pct": None, "vram_total_mib": None}), "sleeping", MAIN),
    "thrashing": (0, thread(cpu=9, waits="disk", major_faults=900), dict(system={"psi_mem_pct": 60.0}),
                  "memory_pressure", MAIN),
    "mapped data": (0, thread(cpu=9, waits="disk", major_faults=900), {}, "disk_io", MAIN),
    "another's memory": (0, thread(waits="sleep"), dict(system={"psi_mem_pct": 60.0}), "sleeping", MAIN),
    "quota": (10, thread(cpu=10, waits="run"), dict(system={"proc_throttled_ms": 400.0}), "cpu_starved",
              MAIN),
    "rival": (10, thread(cpu=10, queued=90),
              dict(events=[("cpu_rival", dict(pid=7, name="make", cpu_pct=90))]), "cpu_starved", 7),
    "step": (0, thread(waits="sleep"), dict(events=[("clock_step", dict(step_ns=-2 * 10**9))]),
             "clock_fault", None),
    "source": (0, thread(), dict(events=[("clocksource", {"from": "tsc", "to": "hpet"})]), "clock_fault",
               None),
    "skew": (0, thread(), dict(events=[("clock_skew", dict(cpu=1, other_cpu=0, skew_ns=2 * 10**9))]),
             "clock_fault", None),
    "deadlock at 100%": (100, thread(waits="lock:102"), dict(progress=0), "lock_wait", 102),
    "hung kernel": (100, SPINNING, dict(progress=0), "unknown", None),
}


def test_a_lost_gpu_is_no_deadlock_whatever_the_threads_then_do(story):
    story.play(4, 95, SPINNING, thread(102, "other"))
    story.play(3, 0, thread(waits="lock:102"), thread(102, "other", waits=f"lock:{MAIN}"),
               gpu=dict(gpu_util_pct=None, vram_total_mib=None, gpu_status="lost"))
    text = story.save().run("explain").out
    assert "journalctl" in text and "deadlock" not in text


def test_top_also_blames_skew(story):
    story.play(4, 95, SPINNING, events=[("clock_skew", dict(cpu=1, other_cpu=0, skew_ns=2 * 10**9))])
    answer = json.loads(story.play(2, 0, thread()).save().run("top", "--json").out)
    assert answer["gpus"][0]["why"]["root_cause"] == "clock_fault"


@pytest.mark.parametrize("name", MACHINE)
def test_causes_that_the_machine_shows(story, name):
    util, feeder, changes, cause, culprit = MACHINE[name]
    usual = dict(procs={MAIN: ("app", 900), 5: ("Xorg", 50)}, progress=50 if "progress" in changes else None)
    story.play(4, 95, SPINNING, **usual).play(2, util, feeder, **{**usual, **changes}).play(4, 95, SPINNING,
                                                                                            **usual)
    episode, = story.explain(*["--progress", "steps"] * ("progress" in changes))["episodes"]
    assert gist(episode) == (cause, cause, culprit)


@pytest.mark.parametrize("is_filtered_out", [False, True])
def test_a_neighbour_is_blamed_by_its_load_and_not_for_being_new(story, is_filtered_out):
    def play(seconds, progress, loads):
        listed = {pid: load for pid, load in loads.items() if pid == MAIN or not is_filtered_out}
        for pid in set(loads) - set(listed):
            story.event("gpu_joined", gpu_index=0, pid=pid, name="other")
        story.play(seconds, 95, SPINNING, procs=dict.fromkeys(listed, ("app", 90)), loads=listed,
                   progress=progress, events=[("gpu_rival", dict(gpu_index=0, pid=pid, util_pct=load))
                                              for pid, load in loads.items() if pid not in listed and load])
    play(4, 50, {MAIN: 95, 5: 0})
    play(2, 20, {MAIN: 35, 5: 60, 7: 0})
    play(4, 50, {MAIN: 95, 5: 0, 7: 0})
    episode, = story.explain("--progress", "steps")["episodes"]
    assert gist(episode) == ("gpu_shared", "gpu_shared", 5)


def test_a_clock_step_without_a_stall_is_only_a_warning(story):
    answer = story.play(3, 95, SPINNING).event("clock_step", step_ns=10**9).play(3, 95, SPINNING).explain()
    assert answer["episodes"] == [] and [warning["kind"] for warning in answer["warnings"]] == ["clock_step"]


def test_a_deadlock_that_never_ends_is_no_shut_down(story):
    story.play(4, 95, SPINNING, thread(102, "b")).play(3, 0, thread(waits="lock:102"),
                                                       thread(102, "b", waits="lock:100"))
    episode, = story.event("process_exit", pid=MAIN, role="target").explain()["episodes"]
    assert gist(episode) == ("lock_wait", "lock_wait", 102) and "deadlock" in episode["summary"]


@pytest.mark.parametrize("rate", [0.5, 1.3, 3, 200])
def test_progress_is_enough_without_a_gpu(story, rate):
    story.play(30, None, SPINNING, progress=rate)
    assert story.explain("--progress", "steps")["episodes"] == []
    story.play(10, None, thread(waits="network"), progress=0).play(30, None, SPINNING, progress=rate)
    assert [episode["cause"] for episode
            in story.explain("--progress", "steps")["episodes"]] == ["network_wait"]


def test_without_a_load_or_progress_it_says_what_would_help(story):
    answer = story.play(10, None, SPINNING).explain()
    assert answer["status"] == "unknown" and "--progress" in answer["verdict"]
    assert answer["account"]["uses"]["unmeasured"] == 10


def test_without_threads_it_says_which_option_would_get_them(story):
    episode, = story.play(3, 95).play(2, 0, system={"psi_io_pct": 80.0}).play(3, 95).explain()["episodes"]
    assert gist(episode) == ("unknown", "unknown", None) and "--filter pid:N" in episode["advice"]


@pytest.mark.parametrize("is_start_seen, first_util, phase",
                         [(True, 0, "start_up"), (False, 0, "running"), (True, 40, "running")])
def test_a_long_first_phase_is_never_left_out(story, is_start_seen, first_util, phase):
    if is_start_seen:
        story.start()
    story.play(200, first_util, thread(cpu=first_util, waits="network"))
    answer = story.play(100, 95, SPINNING).explain()
    assert lost(answer, phase=phase, cause="network_wait") == pytest.approx(200 - 2 * first_util, abs=4)
    assert answer["startup_s"] == pytest.approx(200 * (phase == "start_up"), abs=1)


def test_one_gpu_of_several_and_its_own_process(story):
    procs = {201: ("rank", 900, 0), 202: ("rank", 900, 1), 9: ("other", 10, 2)}
    launcher = thread(waits="sleep", wakes=10)
    healthy = launcher, child(201, cpu=99), child(202, cpu=99)
    story.play(3, [95, 95, 95], *healthy, procs=procs).play(2, [95, 95, 0], *healthy, procs=procs)
    story.play(2, [99, 0, 95], *healthy[:2], child(202, waits="disk"),
               procs=procs).play(3, [95] * 3, *healthy, procs=procs)
    episode, = story.explain()["episodes"]
    assert episode["gpu_index"] == 1 and gist(episode) == ("disk_io", "disk_io", 202)
    assert story.explain("--gpu", "0")["episodes"] == []


def test_the_feeding_thread_can_be_named(story):
    story.play(10, 40, thread(cpu=41, waits="sleep", wakes=20),
               thread(102, "b", cpu=41, waits="network", wakes=20))
    assert [story.explain(*words)["steady"]["cause"] for words
            in ([], ["--thread", "b"], ["--thread=102"])] == \
        ["sleeping", "network_wait", "network_wait"]


def test_gaps_are_not_stalls(story):
    story.play(3, 95, SPINNING)
    for kind in "suspend", "missed_ticks":
        story.now_ns += 60 * 10**9
        story.event(kind).play(3, 95, SPINNING)
    answer = story.explain()
    assert answer["episodes"] == [] and answer["runs"] == 1 and 8 <= answer["duration_s"] <= 9


@pytest.mark.parametrize("waiting", [(100, SPINNING), (40, thread(cpu=41, waits="network", wakes=20))])
def test_the_straggler_is_the_rank_that_looks_idle(gpuwhy, waiting):
    slow = 40, thread(cpu=41, waits="disk", wakes=20)
    ranks = [Story(gpuwhy, f"rank{i}").play(10, *(slow if i == 1 else waiting)).save().prefix for i
             in range(3)]
    answer = explained(gpuwhy, *ranks)
    assert answer["straggler"] == {"index": 1, "recording": str(ranks[1]), "host": "box"}
    assert answer["steady"]["cause"] == "disk_io" and len(answer["ranks"]) == 3
    assert explained(gpuwhy, ranks[0], ranks[2])["straggler"] is None


def test_past_the_limit_episodes_are_still_counted(gpuwhy):
    story = Story(gpuwhy).play(3, 95)
    for number in range(10_050):
        story.play(4 if number == 9 else 0.5, 0).play(1, 95)
    answer = story.play(1, 95).explain()
    assert answer["episode_count"] == 10_050 and 7500 <= len(answer["episodes"]) <= 10_000
    assert max(episode["idle_s"] for episode in answer["episodes"]) > 3.5


def test_a_gpu_that_our_process_has_left_is_not_stalled(story):
    both = {MAIN: ("app", 9, 0), 201: ("helper", 9, 1)}
    story.play(10, [93, 93], SPINNING, child(201, cpu=99), procs=both)
    story.play(30, [93, 0], SPINNING, procs={MAIN: both[MAIN]})
    answer = story.explain()
    assert answer["status"] == "healthy" and answer["account"]["gpus"][1]["uses"]["unused"] == 30


def test_steps_of_minutes_are_no_stalls(gpuwhy):
    answer = Story(gpuwhy).play(1500, 95, SPINNING, progress=1 / 150).explain("--progress", "steps")
    assert answer["episodes"] == [] and answer["status"] == "healthy"


def test_a_slowdown_that_lasts_is_one_loss(gpuwhy):
    answer = Story(gpuwhy).play(60, 93, SPINNING).play(1200, 30, thread(cpu=31, waits="disk")).explain()
    assert len(answer["episodes"]) == 1 and answer["losses"][0]["seconds"] == pytest.approx(840, abs=25)


@pytest.mark.parametrize("name, counts", [
    ("frame_latency_ms", True), ("my.kernels", True), ("frames_dropped", False), ("framework_calls", False)])
def test_which_names_count_progress(gpuwhy, name, counts):
    story = Story(gpuwhy)
    for tick in range(30):
        story.play(0.5, None).signal(name, "counter", total=20 * (min(tick, 10) + max(tick - 18, 0)))
    assert len(story.explain()["episodes"]) == counts


@pytest.mark.parametrize("threads, expected", [
    ([thread(waits="sleep", wakes=10), child(201, cpu=99)], ("cpu_bound", "cpu_bound", 201)),
    ([thread(cpu=41, wakes=20), thread(102, "a", waits="sleep", wakes=20),
      thread(103, "b", cpu=58, wakes=20)],
     ("lock_wait", "cpu_bound", 103))], ids=["polling launcher", "timer in step"])
def test_a_thread_that_only_keeps_time_is_no_cause(story, threads, expected):
    assert gist(story.play(10, 40, *threads).explain()["steady"]) == expected


def test_a_thread_for_each_step_is_followed_through_its_join(story):
    for tid in range(1000, 1100, 5):
        story.play(story.interval_ms / 1000, 40, thread(cpu=41, waits=f"futex:{tid + 1}", wakes=20),
                   thread(tid, "job", cpu=99))
    steady = story.explain()["steady"]
    assert (steady["root_cause"], steady["culprit"]["name"]) == ("cpu_bound", "job")


def test_a_hardware_brake_is_not_called_heat(story):
    story.play(5, 99, SPINNING, gpu={"temp_c": 34})
    story.play(3, 99, SPINNING, gpu={"temp_c": 34, "sm_clock_mhz": 600, "throttle_bits": 5})
    episode, = story.play(5, 99, SPINNING, gpu={"temp_c": 34}).explain()["episodes"]
    assert episode["cause"] == "gpu_throttled"
    assert "hardware brake" in (text := story.run("explain").out) and not re.search(r"by heat +100", text)
