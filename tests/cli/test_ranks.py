"""Jobs of many ranks: who lagged, hung or died, from recordings that are written to order."""

import random
import re

import pytest

from support.jobs import (ALL_REDUCE, BARRIER, FETCH, ON_GPU, PREPARE, RECV, Host, cluster, conduct,
                          explain_all, late, standing, stepping)
from support.programs import GPUWHY
from support.stories import explained, largest_loss

WAITING = standing(ALL_REDUCE, load=100)
everywhere = pytest.mark.parametrize("hosts", [1, 2, 8], ids="{} hosts".format)


def even(rank):
    return stepping()


def stuck(*ranks, at=FETCH, **how):
    return lambda rank: standing(at, **how) if rank in ranks else WAITING


def job_of(gpuwhy, hosts, *phases, size=8, **how):
    recorded = cluster(gpuwhy, hosts, size // hosts, (0, 3600, -47), **how)
    for host in recorded:
        for seconds, conduct_of in phases:
            host.go(seconds, conduct_of)
    return explain_all(recorded)


@everywhere
@pytest.mark.parametrize("how", [{}, {"reads_busy": False}])
def test_the_waiting_is_charged_to_the_straggler_and_its_line(gpuwhy, hosts, how):
    answer = job_of(gpuwhy, hosts, (30, late(5, **how)))
    loss = largest_loss(answer)
    assert (answer["status"], answer["culprit_ranks"], loss["ranks"]) == ("losing_time", [5], [5])
    assert (loss["root_cause"], loss["code"]["function"]) == ("cpu_bound", "prepare")
    assert (loss["host"], loss["gpus"]) == (f"node{5 // (8 // hosts)}", [5 % (8 // hosts)])
    assert loss["share"] == pytest.approx(0.4, abs=0.03) and loss["waited"]["ranks"] == 7
    assert loss["speedup"] == pytest.approx(1 / 0.6, abs=0.15)
    assert answer["account"]["uses"]["working"] == pytest.approx(0.6 * 240, abs=8)


@everywhere
@pytest.mark.parametrize("how", [{}, {"has_gpus": False}, {"has_stacks": False}])
def test_a_healthy_job_has_no_culprit(gpuwhy, hosts, how):
    answer = job_of(gpuwhy, hosts, (30, lambda rank: stepping(0.04, 0.3)), **how)
    assert answer["culprit_ranks"] == [] and answer["status"] == ("healthy" if how.get("has_gpus", 1)
                                                                  else "unknown")
    assert [rank["rank"] for rank in answer["jobs"][0]["ranks"]] == list(range(8))


def test_two_slow_ranks_of_64(gpuwhy):
    answer = job_of(gpuwhy, 8, (20, late(17, 42, lag=0.2)), size=64)
    assert answer["culprit_ranks"] == [17, 42] and answer["jobs"][0]["culprit_host"] is None


@pytest.mark.parametrize("how", [{"has_gpus": False}, {"has_stacks": False}, {"launcher": None}])
def test_a_straggler_is_found_with_less_to_go_by(gpuwhy, how):
    answer = Host(gpuwhy, range(4), **how).go(20, late(2)).explain()
    assert answer["culprit_ranks"] == [2] and largest_loss(answer)["root_cause"] == "cpu_bound"


def test_one_bad_host_is_named_as_a_host(gpuwhy):
    answer = job_of(gpuwhy, 4, (20, late(4, 5, 6, 7)), size=16)
    assert answer["jobs"][0]["culprit_host"] == "node1"
    assert "the host node1, with ranks 4-7" in answer["verdict"]
    assert largest_loss(answer)["ranks"] == [4, 5, 6, 7]


@everywhere
def test_stragglers_that_take_turns_are_all_found_whatever_the_clocks_say(gpuwhy, hosts):
    answer = job_of(gpuwhy, hosts, *[(3, late(rank, lag=0.6)) for rank in [*range(8)] * 2])
    assert answer["culprit_ranks"] == list(range(8)) and "in turns" in answer["verdict"]
    assert answer["account"]["uses"]["working"] == pytest.approx(0.4 * 8 * 48, rel=0.15)


def test_a_host_whose_recording_began_later_is_still_held_against_the_others(gpuwhy):
    first, second = cluster(gpuwhy, 2, 2, (0, 500))
    first.go(20, even)
    for host in first, second:
        host.go(15, even).go(4, late(3, lag=0.95)).go(25, even)
    answer = explain_all([first, second])
    assert answer["culprit_ranks"] == [3]
    assert [rank["waited_s"] for rank in answer["jobs"][0]["ranks"][:3]] == pytest.approx([3.8] * 3, abs=0.5)


def test_a_cards_fault_is_the_stragglers_cause(gpuwhy):
    hosts = cluster(gpuwhy, 4, 1)
    for host in hosts:
        is_hot = host is hosts[2]
        host.sense(sm_clock_limit=1800).go(5, even).go(
            30, lambda rank: stepping(0, 0.02 if is_hot else 0.5),
            gpu={"sm_clock_mhz": 900, "throttle_bits": 2} if is_hot else {})
    answer = explain_all(hosts)
    assert answer["culprit_ranks"] == [2] and largest_loss(answer)["root_cause"] == "gpu_throttled"
    assert largest_loss(answer)["waited"]["seconds"] == pytest.approx(3 * 15, rel=0.15)


@pytest.mark.parametrize("mhz, cause", [(1400, "gpu_throttled"), (1780, "unknown")])
def test_a_clock_at_the_stock_power_limit_is_held_against_the_peers(gpuwhy, mhz, cause):
    hosts = cluster(gpuwhy, 4, 1)
    for host in hosts:
        is_slow = host is hosts[2]
        host.sense(sm_clock_limit=1800).go(20, lambda rank: stepping(0, 0.02 if is_slow else 0.25),
                                           gpu={"sm_clock_mhz": mhz if is_slow else 1800, "throttle_bits": 1})
    answer = explain_all(hosts)
    assert (answer["culprit_ranks"], largest_loss(answer)["root_cause"]) == ([2], cause)


def test_a_gpu_that_only_takes_longer_is_a_straggler_but_a_pipelines_stage_is_not(gpuwhy):
    def uneven(at):
        return lambda rank: stepping(0, 0.02 if rank == 2 else 0.4, reads_busy=False, at=at)
    answer = Host(gpuwhy, range(4)).go(20, uneven(ALL_REDUCE)).explain()
    assert answer["culprit_ranks"] == [2] and "its GPU took longer" in largest_loss(answer)["summary"]
    answer = Host(gpuwhy, range(4), name="stages").go(20, uneven(RECV)).explain()
    assert answer["culprit_ranks"] == [] and "Move layers" in largest_loss(answer)["advice"]


def test_a_stage_that_its_own_code_holds_up_is_at_fault(gpuwhy):
    assert Host(gpuwhy, range(4)).go(20, late(1, at=RECV)).explain()["culprit_ranks"] == [1]


def test_one_rank_with_little_to_do_makes_no_stragglers_of_the_rest(gpuwhy):
    host = Host(gpuwhy, range(4)).go(20, lambda rank: stepping(0, 0.9 if rank == 0 else 0.02))
    assert host.explain()["culprit_ranks"] == []


@pytest.mark.parametrize("launcher", ["slurm", None])
def test_the_runs_of_a_sweep_do_not_wait_for_each_other(gpuwhy, launcher):
    answer = Host(gpuwhy, range(4),
                  launcher=launcher).go(20, lambda rank: stepping(0.5 * (rank == 1), 0)).explain()
    assert answer["culprit_ranks"] == [] and answer["account"]["uses"]["communicating"] == 0


def test_a_loss_that_all_ranks_have_is_one_row(gpuwhy):
    answer = job_of(gpuwhy, 8, (20, lambda rank: stepping(0.3)), size=64)
    loss = largest_loss(answer)
    assert (loss["ranks"], loss["host"], answer["culprit_ranks"]) == (list(range(64)), None, [])
    assert loss["summary"].startswith("every rank: ") and loss["speedup"] == pytest.approx(1 / 0.7, abs=0.1)


@everywhere
@pytest.mark.parametrize("before_s", [0, 20])
def test_a_hang_names_the_rank_and_both_lines(gpuwhy, hosts, before_s):
    answer = job_of(gpuwhy, hosts, (before_s, even), (6, stuck(5)))
    where = f" on node{5 // (8 // hosts)}" * (hosts > 1)
    assert (answer["status"], answer["culprit_ranks"]) == ("hung", [5])
    assert (f"rank 5{where} waits in fetch_batch (data.py:36); "
            "the other 7 wait for it in all_reduce (train.py:54)") in answer["verdict"]
    assert answer["hang"]["code"]["function"] == largest_loss(answer)["code"]["function"] == "fetch_batch"
    assert largest_loss(answer)["seconds"] == pytest.approx(8 * 6, abs=5)


def test_a_hang_of_a_thousand_ranks_is_told_in_a_few_lines(gpuwhy):
    for host in cluster(gpuwhy, 128, 8, (0, 9, -700)):
        host.go(4, stuck(517, 900)).save()
    text = gpuwhy.exactly(GPUWHY, "explain", gpuwhy.folder / "job").finish().out
    assert "ranks 517 and 900 wait in fetch_batch (data.py:36); the other 1022 wait" in " ".join(text.split())
    assert len(text.partition("\n\n")[0].splitlines()) <= 8 and len(text.splitlines()) < 80


@pytest.mark.parametrize("victim", [standing(ON_GPU, "run", 100), standing(ALL_REDUCE, "run", 100),
                                    standing(ALL_REDUCE), standing("wait_for_peers t.py 3", "socket")],
                         ids=["on its GPU", "spinning", "idle", "unnamed"])
@pytest.mark.parametrize("culprit", [standing(FETCH), standing(FETCH, "disk"), standing(PREPARE, "run")],
                         ids=["queue", "disk", "loop"])
def test_a_hang_is_found_however_its_ranks_wait(gpuwhy, victim, culprit):
    answer = Host(gpuwhy, range(4)).go(5, lambda rank: culprit if rank == 1 else victim).explain()
    assert (answer["status"], answer["culprit_ranks"]) == ("hung", [1])


def test_ranks_in_different_collectives_are_a_mismatch(gpuwhy):
    answer = Host(gpuwhy, range(4)).go(5, stuck(3, at=BARRIER, load=100)).explain()
    assert (answer["jobs"][0]["trouble"], answer["culprit_ranks"]) == ("mismatch", [3])
    told = "rank 3 waits in barrier (train.py:70); the other 3 wait in all_reduce (train.py:54)"
    assert told in answer["verdict"]


@pytest.mark.parametrize("before_s, culprits", [(0, [0, 1]), (10, [1])])
def test_of_two_the_one_that_left_the_usual_way_is_wrong(gpuwhy, before_s, culprits):
    host = Host(gpuwhy, range(2)).go(before_s, lambda rank: stepping(0, 0.1))
    assert host.go(5, stuck(1, at=BARRIER, load=100)).explain()["culprit_ranks"] == culprits


def test_ranks_that_are_all_in_one_collective_blame_nobody(gpuwhy):
    answer = Host(gpuwhy, range(4)).go(5, stuck()).explain()
    assert (answer["status"], answer["culprit_ranks"]) == ("hung", [])
    assert "all 4 ranks wait in all_reduce" in answer["verdict"]


def test_ranks_on_hosts_that_were_not_looked_at_are_unseen_and_one_that_is_missing_here_is_gone(gpuwhy):
    answer = Host(gpuwhy, range(4), size=16).go(5, stuck()).explain()
    assert answer["culprit_ranks"] == [] and "ranks 4-15 were not seen" in answer["verdict"]
    host = Host(gpuwhy, range(4), size=16, name="gap")
    pid = host.pids.pop(2)
    host.lines["events"] = [line for line in host.lines["events"] if f'"pid": {pid},' not in line]
    answer = host.go(5, stuck()).explain()
    assert answer["culprit_ranks"] == [2]
    assert "rank 2 is gone, and how it ended cannot be had" in answer["verdict"]


SAVING = "save /env/lib/python3.12/site-packages/torch/serialization.py 9, checkpoint train.py 88"


@pytest.mark.parametrize("after_s", [0, 10], ids=["under way", "ended"])
def test_a_slow_checkpoint_is_no_hang(gpuwhy, after_s):
    saves = conduct(0, (0.5, "run", SAVING), (0.5, "disk", SAVING), write_bytes=200 << 20)
    host = Host(gpuwhy, range(4)).go(10, even).go(20, lambda rank: saves if rank == 0 else WAITING)
    answer = host.go(after_s, even).explain()
    assert (answer["status"], answer["culprit_ranks"]) == ("losing_time", [0])
    assert largest_loss(answer)["code"]["function"] == "checkpoint"


def test_workers_that_wait_for_a_servers_next_request_are_not_hung(gpuwhy):
    listening = standing("serve api.py 5", "listen")
    host = Host(gpuwhy, range(4), has_gpus=False)
    assert host.go(10, lambda rank: listening if rank == 0
                   else standing(BARRIER)).explain()["culprit_ranks"] == []


@pytest.mark.parametrize("endings, culprits, words", [
    ([(1, 300), (137, 400), (143, 100)], [1], "rank 1 ended first, of signal 9; the other 2 followed"),
    ([(1, 401), (1, 400), (1, 480)], [2], "rank 2 ended first, with status 1"),
    ([(137, 300), (137, 299), (1, 400)], [2], "rank 2 ended first, with status 1"),
    ([(1, None), (139, None), (143, None)], [1], "of signal 11"),
    ([(0, 400), (1, 100), (1, 90)], [0], "rank 0 ended first, with status 0"),
    ([(0, 400), (0, 390), (1, 90)], [2], "with status 1"),
    ([(None, 400), (None, 100), (None, 90)], [0], "in a way that could not be read"),
    ([(143, 401), (143, 400), (143, 399)], [], "all 3 ranks ended, of signal 15"),
])
def test_who_ended_first_and_of_what(gpuwhy, endings, culprits, words):
    host = Host(gpuwhy, range(3)).go(10, even)
    for rank, (status, ago_ms) in enumerate(endings):
        host.end(rank, status, ago_ms)
    answer = host.exit(1).explain()
    assert (answer["status"], answer["culprit_ranks"]) == ("failed", culprits)
    assert words in answer["jobs"][0]["summary"]


@pytest.mark.parametrize("killer, words",
                         [("cgroup", "its cgroup's memory limit"), ("kernel", "the kernel's OOM")])
def test_the_oom_killers_victim_is_the_culprit_although_it_took_longer_to_end(gpuwhy, killer, words):
    answer = Host(gpuwhy, range(2)).go(10, even).end(0, 1, 400).end(1, 137, 100, oom=killer).exit(1).explain()
    assert answer["culprit_ranks"] == [1] and words in answer["verdict"]


@pytest.mark.parametrize("is_hung", [False, True])
def test_an_xid_names_the_rank_of_its_gpu(gpuwhy, is_hung):
    host = Host(gpuwhy, range(3)).go(10, even).event("gpu_xid", gpu_index=2, xid=79).go(6 if is_hung else 1,
                                                                                        stuck())
    if not is_hung:
        host.end(0, 134, 400).end(1, 134, 300).end(2, 134, 200).exit(1)
    answer = host.explain()
    assert answer["culprit_ranks"] == [2] and "Xid error 79" in answer["jobs"][0]["summary"]


def test_a_death_on_one_host_is_told_from_its_victims_on_one_whose_clock_is_behind(gpuwhy):
    first, second = (host.go(10, even) for host in cluster(gpuwhy, 2, 2, (0, -3600)))
    first.end(0, 143, 100).end(1, 139, 300).exit(1)
    second.end(2, 1, 450).end(3, 143, 100).exit(1)
    assert "Rank 1 on node0 ended first, of signal 11" in explain_all([first, second])["verdict"]


def test_survivors_hang_for_the_dead_and_a_watchdogs_victims_are_no_culprits(gpuwhy):
    answer = Host(gpuwhy, range(4)).go(10, even).end(2, 139, 100).go(20, stuck()).explain()
    assert (answer["status"], answer["culprit_ranks"]) == ("hung", [2])
    assert largest_loss(answer)["root_cause"] == "peer_died"
    host = Host(gpuwhy, range(3), name="timeout").go(10, even).go(20, stuck(1))
    answer = host.end(0, 134, 400).end(2, 134, 300).end(1, 143, 100).exit(1).explain()
    assert (answer["status"], answer["culprit_ranks"]) == ("hung", [1])


def test_a_sibling_that_died_before_any_was_seen_to_wait_is_the_culprit(gpuwhy):
    host = Host(gpuwhy, range(4), launcher=None, has_gpus=False).go(5, lambda rank: stepping(0, 0))
    host.end(2, 137, 100).go(1.5, stuck()).end(0, 1, 300).end(1, 1, 200).end(3, 1, 100)
    answer = host.exit(1).explain()
    assert answer["culprit_ranks"] == [2], answer["verdict"]


def test_siblings_that_were_started_again_are_another_job(gpuwhy):
    host = Host(gpuwhy, range(2), launcher=None).go(10, even).end(1, 137, 300).end(0, 143, 100).go(2, even)
    assert [job["size"] for job in host.launch(range(2), 2, None).go(10, even).explain()["jobs"]] == [2, 2]


def test_a_job_that_was_started_again_has_not_failed(gpuwhy):
    host = Host(gpuwhy, range(2)).go(10, even).end(1, 137, 300).end(0, 143, 100).go(2, even)
    answer = host.launch(range(2), 2).go(10, even).explain()
    assert answer["status"] == "losing_time" and [job["trouble"] for job in answer["jobs"]] == ["death", None]


@pytest.mark.parametrize("name", ["j", "k"], ids=["the same variables", "others"])
def test_two_jobs_on_one_host_stay_apart(gpuwhy, name):
    host = Host(gpuwhy, range(2)).launch(range(2), 2, job=name, first_gpu=2, key=lambda number: 10 + number)
    answer = host.go(20, lambda rank: late(11)(rank) if rank >= 10 else stepping()).explain()
    assert [([rank["gpu_index"] for rank in job["ranks"]], job["culprit_ranks"])
            for job in answer["jobs"]] == \
        [([2, 3], [1]), ([0, 1], [])]
    assert [gpu["uses"]["communicating"] > 0 for gpu in answer["account"]["gpus"]] == [False, False, True,
                                                                                       False]


def test_in_a_container_each_rank_has_the_card_of_its_local_number(gpuwhy):
    answer = Host(gpuwhy, range(4)).go(20, late(3), is_listed=False).explain()
    loss = largest_loss(answer)
    assert (answer["culprit_ranks"], loss["gpus"], loss["code"]["function"]) == ([3], [3], "prepare")


def test_a_host_that_every_task_looked_at_counts_once(gpuwhy):
    looks = [Host(gpuwhy, range(4), name=f"look{task}").go(4, stuck(1)).save().prefix for task in range(4)]
    answer = explained(gpuwhy, *looks)
    assert len(answer["account"]["gpus"]) == 4 and answer["culprit_ranks"] == [1] and len(answer["jobs"]) == 1


def test_of_two_looks_at_hosts_whose_clocks_differ_the_later_is_taken(gpuwhy):
    for turn, culprit in enumerate([0, 3]):
        for i, skew_s in enumerate([0, 7200]):
            Host(gpuwhy, [2 * i, 2 * i + 1], 4, f"look/{i}-{turn}", f"node{i}",
                 skew_s + 60 * turn).go(4, stuck(culprit)).save()
    folder = gpuwhy.folder / "look"
    assert [explained(gpuwhy, folder, *run)["culprit_ranks"] for run in ([], ["--run", 1])] == [[3], [0]]


def test_the_report_is_of_the_whole_job_and_keeps_names_as_text(gpuwhy):
    for host in cluster(gpuwhy, 2, 2):
        host.go(5, stuck(3, at="<i>f</i> data.py 36")).save()
    page = gpuwhy.exactly(GPUWHY, "report", gpuwhy.folder / "job", "-o", "-").finish().out
    assert re.search(r'<tr class="culprit"><td>3</td><td>node1</td>.*?waits in &#60;i&#62;f', page)
    assert "<i>f</i>" not in page and "is of one recording: node1" in page


@pytest.mark.parametrize("seed", range(25))
def test_the_books_of_any_job_add_up(gpuwhy, seed):
    draw = random.Random(seed)
    hosts = cluster(gpuwhy, draw.randint(1, 3), draw.randint(1, 4), [draw.randint(-99, 99) for _ in range(3)],
                    has_gpus=draw.random() < 0.7, has_stacks=draw.random() < 0.7,
                    launcher=draw.choice(["torch", "slurm", None]))
    ways = [stepping(), stepping(0.5), stepping(0, 0.6), stepping(0.1, 0.5, False, RECV), WAITING,
            standing(FETCH),
            standing(BARRIER, "run", 100), standing(ON_GPU, "gpu", 100)]
    for host in hosts:
        for _ in range(draw.randint(1, 4)):
            drawn = {rank: draw.choice(ways) for rank in host.pids}
            host.go(draw.choice([0.5, 4, 9]), drawn.get)
            if host.pids and draw.random() < 0.3:
                host.end(draw.choice(list(host.pids)), draw.choice([None, 0, 1, 137]), draw.choice([None, 5]))
    answer = explain_all(hosts)
    assert answer["status"] != "healthy" or answer["culprit_ranks"] == []
    assert gpuwhy.exactly(GPUWHY, "explain", gpuwhy.folder / "job").finish().out


def test_a_job_that_lacks_a_hosts_recording_passes_no_gate(gpuwhy):
    for name, count in ("a", 3), ("b", 2):
        for i in range(count):
            Host(gpuwhy, [i], 3, f"{name}/node{i}", f"node{i}").go(20, lambda rank: stepping()).save()
    for after, code in ("a", 0), ("b", 1):
        gpuwhy.exactly(GPUWHY, "compare", "--threshold", 5, "a", after, cwd=gpuwhy.folder).finish(code)
