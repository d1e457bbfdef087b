"""What must hold of every account: seeded properties, the statuses, and the card against its limits."""

import random

import pytest

from support.programs import GPUWHY
from support.stories import MAIN, Story, child, explained, largest_loss, lost, thread

HOLDS = {MAIN: ("app", 2000)}
SPINNING = thread(cpu=97, waits="sleep", wakes=20)
SILENT = thread(cpu=100)
WAITS = {"network": "network_wait", "disk": "disk_io", "terminal": "terminal_wait", "stopped": "stopped"}
SEEDS = range(8)


@pytest.fixture(params=[500, 100])
def story(request, gpuwhy):
    return Story(gpuwhy, interval_ms=request.param)


def uses(answer):
    return answer["account"]["uses"]


def play_ranks(story, seed, order, pause=lambda: None):
    """Three ranks, each on its GPU and with troubles of its own. `order` numbers the GPUs."""
    plot = random.Random(seed)
    procs = {201 + rank: ("rank", 2000, index) for rank, index in enumerate(order)}
    for _ in range(10):
        loads, waits = [plot.choice([0, 40, 80, 95, 95]) for _ in order], plot.choices(list(WAITS), k=3)
        by_index = [loads[order.index(index)] for index in range(3)]
        story.play(plot.choice([1, 3, 8]), lambda: by_index, thread(waits="child"),
                   *(child(201 + rank, cpu=loads[rank], waits=waits[rank], wakes=loads[rank])
                     for rank in range(3)), procs=procs)
        pause()
    return story


def rows(answer):
    return sorted((loss["root_cause"], loss["culprit"] and loss["culprit"]["tid"] or 0, loss["seconds"])
                  for loss in answer["losses"])


@pytest.mark.parametrize("seed", SEEDS)
def test_the_uses_add_up_to_the_gpus_times_the_time(story, seed):
    started_ns = story.now_ns

    def maybe_gap():
        story.now_ns += 20 * 10**9 * (story.random.random() < 0.2)
    answer = play_ranks(story, seed, [0, 1, 2], maybe_gap).play(1, [0] * 3).explain()
    assert answer["account"]["seconds"] == pytest.approx(3 * (story.now_ns - started_ns) / 1e9, abs=0.01)


@pytest.mark.parametrize("seed", SEEDS)
def test_renumbering_the_gpus_changes_nothing(gpuwhy, seed):
    first, second = (play_ranks(Story(gpuwhy, name), seed, order).explain()
                     for name, order in [("a", [0, 1, 2]), ("b", [2, 0, 1])])
    assert rows(first) == rows(second) and first["status"] == second["status"]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_gpu_has_the_same_account_alone_as_beside_others(gpuwhy, seed):
    story = play_ranks(Story(gpuwhy), seed, [0, 1, 2])
    together = story.explain()["account"]["gpus"]
    assert [story.explain("-g", index)["account"]["gpus"][0] for index in range(3)] == together


@pytest.mark.parametrize("seed", SEEDS)
def test_splitting_a_recording_into_parts_changes_nothing(gpuwhy, seed):
    story, cuts = Story(gpuwhy), []
    whole = play_ranks(story, seed, [0, 1, 2], lambda: cuts.append(story.now_ns)).explain()
    parts = explained(gpuwhy, story.split(cuts[2::3]))
    assert (parts["account"], rows(parts)) == (whole["account"], rows(whole))


def test_one_point_of_load_moves_the_account_by_about_one_point(gpuwhy):
    def lost_points(load):
        story = Story(gpuwhy, str(load))
        story.play(20, lambda: load, thread(cpu=load, waits="network", wakes=20), procs=HOLDS)
        answer = story.explain()
        return 5 * uses(answer)["idle"], 5 * lost(answer, cause="network_wait")
    points = {load: lost_points(load) for load in range(5, 100)}
    assert all(idle == pytest.approx(100 - load, abs=0.1) for load, (idle, _) in points.items())
    assert all(abs(points[load][1] - points[load + 1][1]) < 3 for load in range(5, 99))
    assert all(named > 0.85 * idle for load, (idle, named) in points.items() if load <= 90)


@pytest.mark.parametrize("seed", SEEDS)
def test_two_causes_that_take_turns_get_their_own_shares(story, seed):
    plot, planted = random.Random(seed), dict.fromkeys(["disk", "network"], 0)
    for _ in range(12):
        waits, seconds = plot.choice(list(planted)), plot.choice([1, 2, 7])
        planted[waits] += seconds
        story.play(plot.choice([3, 6]), 98, SPINNING, procs=HOLDS)
        story.play(seconds, 0, thread(waits=waits), procs=HOLDS)
    answer = story.play(3, 98, SPINNING, procs=HOLDS).explain()
    for waits, seconds in planted.items():
        assert lost(answer, cause=WAITS[waits]) == pytest.approx(seconds, abs=0.02 * answer["duration_s"])


@pytest.mark.parametrize("disk, network", [(10, 20), (30, 10), (25, 25), (10, 60)])
def test_two_causes_in_every_step_get_their_own_shares(story, disk, network):
    busy = 100 - disk - network
    waits = " ".join(["disk"] * disk + ["network"] * network)
    answer = story.play(200, busy, thread(cpu=busy, waits=waits, wakes=40), procs=HOLDS).explain()
    assert lost(answer, cause="disk_io") / 2 == pytest.approx(disk, abs=5)
    assert lost(answer, cause="network_wait") / 2 == pytest.approx(network, abs=5)


def test_one_stop_with_two_causes_has_a_row_for_each(story):
    story.play(5, 98, SPINNING).play(31, 0, thread(waits="disk")).play(29, 0, thread(waits="network"))
    answer = story.play(5, 98, SPINNING).explain()
    seconds = [lost(answer, cause=cause) for cause in ("disk_io", "network_wait")]
    assert seconds == pytest.approx([31, 29], abs=2)


def test_like_episodes_are_one_line_with_what_it_could_gain(story):
    for _ in range(4):
        story.play(4, 100, SPINNING).play(1, lambda: 0, thread(waits="disk"))
    answer = story.play(5, 100, SPINNING).explain()
    assert answer["losses"][0]["summary"].endswith("every 5.0 s, for 1.0 s, 4 times")
    assert answer["losses"][0]["speedup"] == pytest.approx(25 / 21, abs=0.01)


ENDINGS = {
    "still waiting": (6, None, "hung"), "killed": (6, (137, 9), "hung"), "timed out": (6, (1, None), "hung"),
    "a clean exit after a long wait": (20, (0, None), "losing_time"),
    "a short shut-down": (2, (0, None), "healthy"), "a crash": (1, (1, None), "failed")}


@pytest.mark.parametrize("name", ENDINGS)
def test_a_tail_is_judged_by_how_the_program_ended(story, name):
    seconds, ending, status = ENDINGS[name]
    story.start().play(10, 97, SPINNING, procs=HOLDS).play(seconds, 0, thread(waits="network"), procs=HOLDS)
    answer = (story.exit(*ending) if ending else story).explain()
    phase = "shut_down" if status == "healthy" else "running"
    assert answer["status"] == status
    assert lost(answer, cause="network_wait", phase=phase) == pytest.approx(seconds, abs=0.2)


@pytest.mark.parametrize("load, conduct", [(0, dict(cpu=100)), (14, dict(cpu=15, waits="network", wakes=5))],
                         ids=["computing", "slow"])
def test_a_program_that_still_moves_is_not_hung(story, load, conduct):
    assert story.play(4, 97, SPINNING).play(11, load, thread(**conduct)).explain()["status"] == "losing_time"


def test_a_wait_like_the_earlier_ones_is_not_a_hang(story):
    for _ in range(3):
        story.play(5, 97, SPINNING).play(6, 0, thread(waits="network"))
    assert story.explain()["status"] == "losing_time"
    assert story.play(7, 0, thread(waits="network")).explain()["status"] == "hung"


@pytest.mark.parametrize("load, use", [(0, "idle"), (100, "stuck")])
@pytest.mark.parametrize("seconds", [4, 7200])
def test_a_gpu_that_was_stuck_before_stays_stuck(gpuwhy, load, use, seconds):
    answer = Story(gpuwhy).play(seconds, lambda: load, thread(), procs=HOLDS).explain()
    assert answer["status"] == "hung" and uses(answer)[use] == pytest.approx(seconds, abs=0.6)


def test_a_rank_that_spins_in_a_collective_until_it_is_killed_is_stuck(story):
    story.play(6, 96, SPINNING, procs=HOLDS).play(8, lambda: 100, SILENT, procs=HOLDS)
    story.play(0.5, lambda: 100, SPINNING, procs=HOLDS).play(1, lambda: 100, procs=HOLDS)
    answer = story.exit(134, 6).explain()
    assert answer["status"] == "hung" and uses(answer)["stuck"] == pytest.approx(9.5, abs=0.6)
    assert largest_loss(answer)["culprit"] is None


def test_a_long_silence_at_full_load_that_ends_well_was_work(story):
    story.play(6, 96, SPINNING).play(60, lambda: 100, SILENT).play(6, 96, SPINNING)
    answer = story.play(60, lambda: 100, SILENT).exit().explain()
    assert (answer["status"], uses(answer)["stuck"]) == ("healthy", 0)


def test_a_stop_after_a_long_silence_is_still_a_loss(gpuwhy):
    story = Story(gpuwhy).play(30, 96, SPINNING).play(600, lambda: 100, SILENT)
    story.play(60, 0, thread(waits="disk"))
    assert lost(story.play(30, 96, SPINNING).exit().explain(), cause="disk_io") == pytest.approx(60, abs=2)


def test_a_load_that_never_leaves_99_is_as_full_as_100(story):
    assert story.play(30, 94, SPINNING).play(20, lambda: 99, SILENT).explain()["status"] == "hung"


def test_steps_that_stop_for_good_under_a_polling_thread_are_not_healthy(gpuwhy):
    story = Story(gpuwhy).play(60, 95, SPINNING, progress=5).play(8, lambda: 100, SPINNING)
    assert story.explain()["status"] == "healthy"
    answer = story.play(8, lambda: 100, SPINNING).explain()
    assert answer["status"] == "unknown" and "count of progress stands still" in answer["verdict"]
    # Once it has come back from such a phase, a second one is believed.
    story.play(30, lambda: 100, SPINNING).play(20, 95, SPINNING, progress=5).play(60, lambda: 100, SPINNING)
    assert story.explain()["status"] == "healthy"


@pytest.mark.parametrize("ending, status", [
    (dict(), "healthy"), (dict(status=130, signal=2), "unknown"), (dict(asked_ms_ago=100), "unknown"),
    (dict(asked_ms_ago=600_000), "healthy")])
def test_a_last_phase_without_steps_is_work_only_if_it_ended_by_itself(story, ending, status):
    story.play(60, 95, SPINNING, progress=5).play(5, lambda: 100, SPINNING)
    assert story.exit(**ending).explain()["status"] == status


@pytest.mark.parametrize("load, status", [(0, "losing_time"), (100, "unknown")])
def test_a_clean_exit_on_a_signal_is_no_hang_and_no_proof_of_health(story, load, status):
    story.play(30, 96, SPINNING).play(20, lambda: load, thread(waits="lock"))
    answer = story.exit(asked_ms_ago=100).explain()
    assert answer["status"] == status and "was interrupted" in answer["verdict"]


@pytest.mark.parametrize("traffic, status", [(0, "unknown"), (30, "healthy"), (None, "healthy")])
def test_polling_beside_a_full_load_that_touches_no_memory_is_no_progress(story, traffic, status):
    assert story.play(20, lambda: 100, SPINNING, gpu=dict(mem_util_pct=traffic)).explain()["status"] == status


@pytest.mark.parametrize("step_s", [9, 31, 120])
@pytest.mark.parametrize("is_counted", [False, True])
def test_slow_steps_at_full_load_are_work(gpuwhy, step_s, is_counted):
    story = Story(gpuwhy)
    for _ in range(12):
        story.play(step_s - 1, lambda: 100, thread(waits="gpu")).play(1, 97, SPINNING, progress=is_counted)
    answer = story.explain()
    assert answer["status"] in ["healthy"] + ["unknown"] * (not is_counted) and uses(answer)["stuck"] == 0


@pytest.mark.parametrize("load", [0, 100])
def test_a_gap_does_not_end_a_hang(gpuwhy, load):
    story = Story(gpuwhy).play(20, 95, SPINNING).play(100, lambda: load, thread(waits="network"))
    story.now_ns += 3 * 10**9
    answer = story.play(60, lambda: load, thread(waits="network")).explain()
    assert answer["status"] == "hung" and lost(answer, cause="network_wait") == pytest.approx(160, abs=2)


def test_a_hung_rank_is_no_bystander_where_no_process_is_listed(gpuwhy):
    story = Story(gpuwhy).play(20, [95, 95], SPINNING).play(100, [100, 0], thread(waits="disk", wakes=3))
    assert story.explain()["hang"]["gpu_index"] == 1


@pytest.mark.parametrize("mib, status", [(300, "healthy"), (6000, "losing_time")])
def test_a_card_that_a_working_program_only_holds_is_not_hung(story, mib, status):
    story.start().play(4, [0, 0], thread(waits="network"))
    for _ in range(120):
        story.play(story.interval_ms / 1000, [0, 95], thread(cpu=2, waits="gpu", wakes=20),
                   procs={MAIN: ("app", 2000, 1)})
        story.row("procs", gpu_index=0, pid=MAIN, type="C", process_name="app", used_vram_mib=mib)
    assert story.explain()["status"] == status


def work_as_child(story, pid, seconds, loads, index=0):
    return story.start(pid, "rank").play(seconds, loads, thread(), child(pid, cpu=97, wakes=20),
                                         procs={pid: ("rank", 2000, index)})


@pytest.mark.parametrize("cpu, wakes, status", [(5, 60, "unknown"), (0, 0, "hung")])
def test_without_a_load_or_progress_a_lively_loop_is_not_hung(gpuwhy, cpu, wakes, status):
    story = Story(gpuwhy).play(10, None, thread(cpu=cpu, wakes=wakes, waits="pipe"))
    assert story.explain()["status"] == status


def test_a_wait_that_a_later_process_outlived_is_no_hang(gpuwhy):
    story = work_as_child(Story(gpuwhy), 201, 20, [95, 0])
    story.play(4, [0, 0], thread(), child(201, waits="network"), procs={201: ("rank", 2000)})
    story.event("process_exit", pid=201, ppid=MAIN, role="descendant")
    assert work_as_child(story, 202, 60, [0, 95], 1).explain()["status"] != "hung"


@pytest.mark.parametrize("is_restarted, status", [(False, "hung"), (True, "losing_time")])
def test_the_death_of_the_process_on_the_gpu_is_told(story, is_restarted, status):
    work_as_child(story, 201, 10, 96)
    story.event("process_exit", pid=201, ppid=MAIN, name="rank", role="descendant", exit_status=137, signal=9)
    story.play(20, 0, thread())
    answer = (work_as_child(story, 202, 10, 96) if is_restarted else story).explain()
    assert answer["status"] == status
    assert "died, of signal 9: worker (pid 201)" in " ".join(story.run("explain").out.split())


def ends(story, pid, status, **more):
    return story.event("process_exit", pid=pid, ppid=MAIN, name="rank", role="descendant", exit_status=status,
                       signal=status - 128 if status > 128 else None, **more)


@pytest.mark.parametrize("code, more, status", [
    (1, {}, "failed"), (139, {}, "failed"), (137, {"oom": "kernel"}, "failed"), (137, {}, "unknown"),
    (143, {}, "healthy")])
def test_so_is_one_that_a_script_hides_by_ending_well_at_once(gpuwhy, code, more, status):
    before = ends(work_as_child(Story(gpuwhy, "before"), 201, 10, 96), 201, 0).exit().save()
    story = ends(work_as_child(Story(gpuwhy), 201, 10, 96), 201, code, **more).exit()
    answer = story.explain()
    assert answer["status"] == status and bool(answer["warnings"]) == (status != "healthy")
    assert (f"gave status 0, but its process on the GPU failed with {code}" in answer["verdict"]) == (
        status == "failed")
    gpuwhy.exactly(GPUWHY, "compare", "--threshold", 5, before.prefix, story.prefix).finish(
        3 * (status != "healthy"))


@pytest.mark.parametrize("after_s, status", [(0, "healthy"), (1, "healthy"), (4, "losing_time")])
def test_a_helper_may_be_killed_only_as_the_program_ends(gpuwhy, after_s, status):
    story = Story(gpuwhy).start().start(201, "helper")
    story.play(10, 96, SPINNING, child(201), procs={**HOLDS, 201: ("helper", 500)})
    ends(story, 201, 137).play(after_s, 96, SPINNING, procs=HOLDS)
    assert story.exit().explain()["status"] == status


@pytest.mark.parametrize("has_left, after_s, status",
                         [(0, 0, "failed"), (0, 1, "failed"), (3, 9, "losing_time")])
def test_but_a_crash_beside_its_parent_is_told(gpuwhy, has_left, after_s, status):
    story = Story(gpuwhy).start().start(201, "worker")
    story.play(10, 96, SPINNING, child(201), procs={**HOLDS, 201: ("worker", 500)})
    story.play(has_left, 96, SPINNING, child(201), procs=HOLDS)
    assert ends(story, 201, 1).play(after_s, 96, SPINNING, procs=HOLDS).exit().explain()["status"] == status


def test_a_server_that_is_killed_a_moment_before_the_end_lost_no_time(gpuwhy):
    story = ends(work_as_child(Story(gpuwhy), 201, 20, 96), 201, 137).play(1, 0, thread())
    assert story.exit().explain()["status"] == "unknown"


def test_an_xid_is_told_even_if_it_cost_no_time(story):
    answer = story.play(5, 96, SPINNING).event("gpu_xid", gpu_index=0, xid=48).play(5, 96, SPINNING).explain()
    assert "Xid error 48" in answer["warnings"][0]["text"]


def test_a_card_that_no_longer_gives_a_load_is_not_healthy(story):
    story.play(20, 96, SPINNING).play(5, 0, thread(waits="disk"), gpu={"gpu_util_pct": None})
    assert story.explain()["status"] == "unknown"


def test_thousands_of_culprits_are_one_line(gpuwhy):
    story = Story(gpuwhy)
    for pid in range(1000, 1400):
        procs = {pid: ("rank", 2000)}
        work_as_child(story, pid, 3, 96).play(2, 0, thread(), child(pid, waits="disk"), procs=procs)
        story.play(2, 96, thread(), child(pid, cpu=97, wakes=20), procs=procs)
    assert "various threads waiting for the disk" in story.explain()["verdict"]


@pytest.mark.parametrize("feeder, ending, status", [
    (SILENT, None, "unknown"), (SILENT, 0, "healthy"), (SPINNING, None, "healthy")])
def test_a_full_load_alone_is_no_evidence_of_work(story, feeder, ending, status):
    story.play(10, lambda: 100, feeder, procs=HOLDS)
    assert (story if ending is None else story.exit(ending)).explain()["status"] == status


def serve(story, seconds, load, requests, tokens_s, feeder):
    for _ in range(2 * seconds):
        story.tokens = getattr(story, "tokens", 0) + tokens_s // 2
        story.play(0.5, lambda: load, feeder, procs=HOLDS)
        story.signal("vllm:generation_tokens_total", "counter", total=story.tokens)
        story.signal("vllm:num_requests_running", "gauge", value=requests)
    return story


@pytest.mark.parametrize("load, requests, status, use", [
    (100, 3, "hung", "stuck"), (0, 3, "hung", "idle"),
    (0, 0, "healthy", "idle"), (100, 0, "healthy", "idle")])
def test_an_engine_is_judged_by_its_requests_and_tokens(gpuwhy, load, requests, status, use):
    story = serve(serve(Story(gpuwhy), 8, 97, 3, 200, SPINNING), 12, load, requests, 0, SPINNING)
    answer = story.explain()
    assert (answer["status"], answer["losses"][0]["use"]) == (status, use)
    assert answer["losses"][0]["by_design"] == (requests == 0)


def test_a_server_that_listens_is_idle_by_design(story):
    story.start().play(3, 0, thread(cpu=100), procs=HOLDS).play(20, 0, thread(waits="listen"), procs=HOLDS)
    answer = story.explain()
    assert (answer["status"], answer["losses"][0]["root_cause"]) == ("healthy", "no_requests")
    assert lost(answer, phase="start_up") == pytest.approx(3, abs=1)


def test_a_program_that_never_used_its_gpu_is_told_so(story):
    story.start().play(10, lambda: 0, SILENT, progress=5, gpu={"vram_used_pct": 0.0})
    answer = story.exit().explain()
    assert answer["status"] == "unknown" and "never used its GPU" in answer["verdict"]


CLOCKS = {
    "no reason": (700, 0, {}, "to 700 of 3000 MHz"), "heat": (1500, 2, {}, "by heat"),
    "a lowered limit": (1500, 1, dict(power_limit=100, default_power_limit=300), "by its power limit"),
    "the stock limit": (1900, 1, dict(power_limit=300, default_power_limit=300), None),
    "under its boost": (2500, 0, {}, None)}


@pytest.mark.parametrize("name", CLOCKS)
def test_a_clock_is_held_against_the_cards_limits_from_the_first_tick(story, name):
    mhz, reasons, sensors, words = CLOCKS[name]
    story.sense(max_sm_clock=3000, **sensors)
    story.play(10, lambda: 99, SPINNING, gpu={"sm_clock_mhz": mhz, "throttle_bits": reasons})
    answer = story.explain()
    assert uses(answer)["slowed"] == pytest.approx(9.9 * (1 - mhz / 2700) if words else 0, abs=0.05)
    assert answer["status"] == ("losing_time" if words else "healthy") and (words or "") in answer["verdict"]


def test_a_clock_with_levels_is_held_against_its_own_best(story):
    story.sense(label="sclk", dpm_current=(500, 2600)).play(10, 97, SPINNING, gpu={"sm_clock_mhz": 500})
    answer = story.explain()
    assert (answer["status"], answer["warnings"][0]["cause"]) == ("unknown", "gpu_throttled")
    story.play(5, 97, SPINNING, gpu={"sm_clock_mhz": 2500}).play(10, 97, SPINNING, gpu={"sm_clock_mhz": 500})
    assert lost(story.explain(), cause="gpu_throttled") == pytest.approx(0.8 * 9.7, abs=0.2)


@pytest.mark.parametrize("load, mb_s, cause, warnings", [
    (40, 6500, "pcie_degraded", 0), (97, 50, "unknown", 1), (0, 0, "no_requests", 0)])
def test_a_slow_link_costs_time_only_if_it_is_full(story, load, mb_s, cause, warnings):
    story.sense(pcie_generation=(2, 5), pcie_width=(16, 16), pcie_rx=1000 * mb_s)
    answer = story.play(10, lambda: load, SPINNING if load else thread(waits="listen"), procs=HOLDS).explain()
    assert (answer["losses"][0]["root_cause"], len(answer["warnings"])) == (cause, warnings)


def test_a_video_engine_is_work(story):
    story.sense(label="encoder", activity=96)
    assert uses(story.play(10, lambda: 0, SPINNING, procs=HOLDS).explain())["working"] == pytest.approx(9.6)


def test_mig_instances_are_work_in_proportion_to_their_size(story):
    story.sense(label="1", mig_busy=100, mig_memory=(1, 30)).sense(label="2", mig_busy=0, mig_memory=(1, 10))
    story.play(10, 0, SPINNING, procs=HOLDS, gpu={"gpu_util_pct": None})
    assert uses(story.explain())["working"] == pytest.approx(7.5)
    story.instances[MAIN] = 1
    story.play(10, 0, SPINNING, procs=HOLDS, gpu={"gpu_util_pct": None})
    assert uses(story.explain())["working"] == pytest.approx(17.5)


def test_a_program_that_finds_no_room_is_told_who_has_it(story):
    crowded = dict(gpu={"vram_used_pct": 97.0}, procs={MAIN: ("app", 400), 7: ("hog", 7500)})
    answer = story.start().play(3, lambda: 0, SILENT, **crowded).exit(1).explain()
    loss = largest_loss(answer)
    assert (answer["status"], loss["root_cause"], loss["culprit"]["pid"]) == ("failed", "vram_full", 7)


def test_a_dead_worker_is_named_with_its_signal(story):
    story.start(201, "worker").play(5, 97, SPINNING, child(201, cpu=20, waits="pipe:100", wakes=20))
    story.event("process_exit", pid=201, ppid=MAIN, name="worker", role="descendant",
                exit_status=137, signal=9)
    loss = largest_loss(story.play(6, 0, thread(), thread(102, "idle")).explain())
    assert (loss["root_cause"], loss["culprit"]["pid"], loss["evidence"]["signal"]) == ("peer_died", 201, 9)


def test_nobody_is_blamed_for_standing_by(story):
    procs = {201: ("rank", 2000, 0), 202: ("other", 2000, 1)}
    helper = thread(203, "cuda-EvtHandlr", pid=201, ppid=MAIN, waits="poll", wakes=10, cpu=1)
    story.play(8, [0, 95], thread(waits="child"), child(201), helper, child(202, cpu=99), procs=procs)
    loss = largest_loss(story.explain())
    assert (loss["gpus"], [link["tid"] for link in loss["chain"]]) == ([0], [201])


@pytest.mark.parametrize("conduct, words", [
    (dict(cpu=99), "num_workers"), (dict(cpu=25, queued=74, affinity="3"), "More workers cannot help")])
def test_the_advice_fits_the_workers(story, conduct, words):
    story.event("header", format_version=1, host="box", cpus=8, interval_ms=story.interval_ms, targets=[MAIN])
    workers = [child(pid, "pt_data_worker", write_calls=10, **conduct) for pid in range(201, 205)]
    story.play(10, 40, thread(cpu=41, waits="pipe:201+202+203+204", wakes=20), *workers)
    assert words in largest_loss(story.explain())["advice"]


def test_the_account_of_several_recordings_covers_them_all(gpuwhy):
    ranks = [Story(gpuwhy, name).play(10, *conduct).save().prefix
             for name, conduct in [("a", (97, SPINNING)), ("b", (0, thread(waits="disk")))]]
    answer = explained(gpuwhy, *ranks)
    assert (answer["status"], answer["account"]["seconds"], answer["culprit_ranks"]) == ("hung", 20, [1])


@pytest.mark.parametrize("load, wait, status",
                         [(97, "gpu", "healthy"), (60, "disk", "losing_time"), (0, "futex", "hung")])
def test_a_run_that_is_stopped_with_ctrl_c_is_judged_as_far_as_it_went(gpuwhy, load, wait, status):
    story = Story(gpuwhy).start().play(10, 97, thread(cpu=20, waits="gpu", wakes=40), procs=HOLDS)
    story.play(40, lambda: load, thread(cpu=20 * bool(load), waits=wait, wakes=40 * bool(load)), procs=HOLDS)
    answer = story.exit(130, 2).explain()
    assert answer["status"] == status and "was interrupted" in answer["verdict"]


STALE = dict(gpu_status="stale", gpu_util_pct=None, vram_total_mib=None)


@pytest.mark.parametrize("late_s", [0.5, 2.5])
def test_a_driver_that_is_late_now_and_then_has_lost_no_card(story, late_s):
    for _ in range(3):
        story.play(30, 98, SPINNING, procs=HOLDS).play(late_s, 98, SPINNING, gpu=STALE)
    answer = story.play(30, 98, SPINNING, procs=HOLDS).explain()
    assert (answer["status"], answer["warnings"], answer["episodes"]) == ("healthy", [], [])
    assert uses(answer)["unmeasured"] == pytest.approx(3 * late_s, abs=0.6)


@pytest.mark.parametrize("back_s, status", [(30, "losing_time"), (0, "hung")])
def test_a_card_that_stays_silent_is_lost_from_its_first_late_reading(story, back_s, status):
    story.play(30, 98, SPINNING, procs=HOLDS).play(4, 98, SPINNING, gpu=STALE)
    answer = story.play(back_s, 98, SPINNING, procs=HOLDS).explain()
    outage, = answer["episodes"]
    assert (answer["status"], outage["root_cause"]) == (status, "gpu_lost")
    assert (outage["end_ns"] - outage["start_ns"]) / 1e9 == pytest.approx(4, abs=0.1)


def test_a_driver_that_is_late_most_of_the_time_is_not_healthy(story):
    for _ in range(20):
        story.play(0.5, 98, SPINNING, procs=HOLDS).play(2, 98, SPINNING, gpu=STALE)
    assert story.explain()["status"] != "healthy"


@pytest.mark.parametrize("seed", range(4))
def test_a_late_reading_hides_no_stall(gpuwhy, seed):
    story = Story(gpuwhy, seed=seed).play(20, 98, SPINNING, procs=HOLDS)
    asleep = thread(waits="sleep")
    story.play(1 + seed, 0, asleep, procs=HOLDS).play(0.5, 0, asleep, gpu=STALE)
    answer = story.play(5 - seed, 0, asleep, procs=HOLDS).play(20, 98, SPINNING, procs=HOLDS).explain()
    assert answer["status"] == "losing_time"
    assert lost(answer, root_cause="sleeping") == pytest.approx(6, abs=0.7)
