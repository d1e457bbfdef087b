"""`gpuwhy compare`: its answer, its noise, what it blames, and when it fails a job."""

import json
import random
import re
import shutil
import tarfile
from collections import Counter

import pytest
import yaml

from support.programs import GPUWHY, ROOT
from support.stories import MAIN, Story, child, thread

STEP = dict(load=4, gemm=60, norm=16)
KERNELS = "gemm", "norm", "softmax"
CASES = ROOT.parent / "shared/cases/recordings"


def loop(gpuwhy, name, step=STEP, has=("counter", "stacks", "kernels"), seconds=20, jitter=0.0, shift=0,
         calls=(),
         pause=None, story=None, **more):
    """`step` has the milliseconds of each part: kernels, and functions that the GPU waits for.

    `pause` is a function, its seconds, and those between its calls. `shift` moves every line.
    """
    story, chance = story or Story(gpuwhy, name, seed=name), random.Random(name)
    spent_ms, steps = Counter(), 0
    for tick in range(2 * seconds):
        if pause and (tick / 2 + 2) % pause[2] < pause[1]:
            story.play(0.5, 0, thread(cpu=100, at=[(1, "run", f"{pause[0]} train.py 90, main train.py 7")]),
                       **more)
            continue
        parts = {part: ms * (1 if part in KERNELS else chance.uniform(1 - jitter, 1 + jitter))
                 for part, ms in step.items()}
        made = 500 / sum(parts.values())
        steps += made
        spent_ms.update({part: ms * made for part, ms in parts.items()})
        busy_ms = sum(ms for part, ms in parts.items() if part in KERNELS)
        at = [(ms, "run", f"{part} train.py {10 * len(part) + shift}, main train.py {7 + shift}")
              for part, ms in parts.items()
              if part not in KERNELS] + [(busy_ms, "gpu", f"main train.py {9 + shift}")]
        busy = made * busy_ms / 5
        story.play(0.5, round(busy) if "no gpu" not in has else None,
                   thread(cpu=100 - busy, waits="gpu", wakes=12, at=at if "stacks" in has else ()), **more)
        count = int(steps)
        totals = {part: round(1e6 * ms * count / steps) for part, ms in spent_ms.items()}
        if "counter" in has:
            story.signal("train_steps", "counter", total=count)
        if "kernels" in has:
            story.signal("cuda_kernels_nanoseconds", "profile", frames=[
                dict(name=part, value=ns, samples=count * dict(calls).get(part, 1))
                for part, ns in totals.items() if part in KERNELS])
        for part, ns in totals.items() if "scopes" in has else []:
            story.signal("scope_duration_nanoseconds", "histogram", {"scope": part}, count=count, sum=ns,
                         p95=2 * ns // max(count, 1))
    return story.save()


def compare(*words, code=0):
    gpuwhy = words[0].gpuwhy
    names = [word.prefix if isinstance(word, Story) else word for word in words]
    return gpuwhy.exactly(GPUWHY, "compare", "--threshold", 5, *names).finish(code)


def answer(*words, code=0):
    return compare(*words, code=code).out.partition("\n")[0]


def document(*words, code=0):
    return json.loads(compare(*words, "--json", code=code).out)


def test_the_first_line_has_the_change_its_noise_and_its_causes(gpuwhy):
    before, after = loop(gpuwhy, "a"), loop(gpuwhy, "b", dict(STEP, tokenize=12, gemm=66), shift=3)
    assert re.fullmatch(r"2[23]% slower \(2\d to 2\d\)\. 1[456] points: new in tokenize \(train.py:83\)\. "
                        r"[78] points: kernel gemm, 60.0 to 66.0 ms\.", answer(before, after, code=3))
    assert re.match(r"Better: 1[89]% faster \(.*\)\. 1\d points: gone from tokenize", answer(after, before))
    told = document(before, after, code=3)
    assert told["change"]["low_pct"] < 22.5 < told["change"]["high_pct"]
    assert (told["answer"], told["change"]["by"], told["failures"]) == ("slower", "steps", 1)
    assert told["contributions"][0]["code"] == {"function": "tokenize", "file": "train.py", "line": 83}
    assert sum(one["points"] for one in told["contributions"]) == pytest.approx(22.5, abs=1.5)


@pytest.mark.parametrize("has, by, words", [
    (["counter"], "steps", "main thread computing"),
    (["scopes"], "scope", 'in the scope "load", 4.00 to 14.0 ms'),
    (["kernels", "stacks"], "kernel", "in load (train.py:40)"),
    (["stacks"], "share", "in load (train.py:40)"),
    ([], "share", "main thread computing"), (["counter", "stacks", "no gpu"], "steps", "in load")])
def test_whatever_was_recorded_a_slowdown_fails_and_the_same_code_passes(gpuwhy, has, by, words):
    before, again = (loop(gpuwhy, name, has=has, jitter=0.5, seconds=length)
                     for name, length in (("a", 20), ("c", 30)))
    after = loop(gpuwhy, "b", dict(STEP, load=14), has)
    told = document(loop(gpuwhy, "d", has=has), after, code=3)
    assert (told["change"]["by"], told["change"]["pct"]) == (by, pytest.approx(12.5, abs=1.5))
    assert words in told["summary"]
    assert answer(before, again).startswith("About the same")
    assert answer(again, before).startswith("About the same")


@pytest.mark.parametrize("has", [["counter"], ["scopes"], ["kernels"]])
def test_a_run_that_is_faster_does_not_fail_for_a_gpu_that_is_less_busy(gpuwhy, has):
    run = compare(loop(gpuwhy, "a", dict(STEP, load=20), has),
                  loop(gpuwhy, "b", dict(STEP, load=20, gemm=10), has))
    assert run.out.startswith("Better: 52% faster") and " pt       worse" not in run.out


@pytest.mark.parametrize("ending, code", [(0, 0), (None, 3)])
def test_without_progress_only_an_earlier_end_shows_that_it_is_faster(gpuwhy, ending, code):
    sides = [loop(gpuwhy, "a", dict(load=20, gemm=80), []), loop(gpuwhy, "b", dict(load=20, gemm=30), [], 10)]
    for story in sides * (ending is not None):
        story.exit(ending).save()
    assert re.match(r"Better: 5\d% faster" if code == 0 else r"3\d% slower", answer(*sides, code=code))


def test_a_kernel_that_is_launched_more_often_is_no_shorter_step(gpuwhy):
    after = loop(gpuwhy, "b", dict(STEP, gemm=180), ["kernels"], calls={"gemm": 3})
    assert "kernel gemm, 1 to 3 calls a step" in answer(loop(gpuwhy, "a", has=["kernels"]), after, code=3)


def counted(gpuwhy, name, step_ms, each_step, each_second=(), load=95):
    """Both have a name, a count and the milliseconds of one. A name that starts with k is a kernel's."""
    story = Story(gpuwhy, name)
    for tick in range(1, 41):
        story.play(0.5, load, thread(cpu=100))
        counts = [(part, int(times * tick * 500 / length_ms), ms)
                  for parts, length_ms in [(each_step, step_ms), (each_second, 1000)]
                  for part, times, ms in parts]
        story.signal("cuda_kernels_nanoseconds", "profile", frames=[
            dict(name=part, value=int(count * ms * 1e6), samples=count)
            for part, count, ms in counts if part[0] == "k"])
        for part, count, ms in counts:
            if part[0] != "k":
                story.signal("scope_duration_nanoseconds", "histogram", {"scope": part}, count=count,
                             sum=count * ms * 10**6)
    return story.save()


TIMERS = [("metrics_writer", 2, 1), ("poll", 2, 1), ("k_stats", 1, 1), ("k_copy", 1, 1)]
OTHERS = [("k_loss", 1, 5), ("k_adam", 1, 5)]


@pytest.mark.parametrize("before, after, percent", [
    ((100, [("train", 1, 99)], TIMERS), (130, [("train", 1, 129)], TIMERS), 30),
    ((100, [("k_gemm", 8, 8), ("k_add", 4, 4), ("k_mul", 4, 2), *OTHERS]),
     (88, [("k_gemm", 8, 8), ("k_add", 2, 4), ("k_mul", 2, 2), *OTHERS]), -12),
    ((100, [("k_gemm", 8, 8), ("k_log", 0.1, 1), ("k_sum", 0.1, 1), *OTHERS]),
     (100, [("k_gemm", 8, 8), ("k_log", 0.05, 1), ("k_sum", 0.05, 1), *OTHERS]), 0),
    ((100, [("k_gemm", 8, 8), ("k_cast", 4, 5)]), (120, [("k_gemm", 8, 8), ("k_cast", 8, 5)]), 20),
    ((100, [("TrainStep", 1, 99), ("k_a", 2, 9), ("k_b", 2, 9)]),
     (100, [("TrainStep", 1, 99), ("k_a", 1, 9), ("k_b", 1, 9)]), 0),
], ids=["timers", "fused", "logged less", "a tie", "a name"])
def test_the_step_is_what_most_keep_pace_with(gpuwhy, before, after, percent):
    told = document(counted(gpuwhy, "a", *before), counted(gpuwhy, "b", *after), code=3 * (percent > 5))
    assert told["change"]["pct"] == pytest.approx(percent, abs=1)


@pytest.mark.parametrize("spans", [[(0, 20), (19, 40)], [(0, 40), (0, 40)], [(0, 20)] * 2 + [(19, 40)] * 2],
                         ids=["in turn", "side by side", "both"])
def test_a_step_is_one_process_s_however_they_follow_each_other(gpuwhy, spans):
    def play(name, spans):
        story = Story(gpuwhy, name)
        for tick in range(1, 41):
            story.play(0.5, 95, thread(cpu=100))
            for pid, (first, last) in enumerate(spans):
                if first < tick <= last:
                    # Those that meet in a tick share its steps.
                    total = 20 * (tick - first) - 10 * (first > 0) - 10 * (tick == last < 40)
                    story.signal("steps", "counter", {"process.pid": str(pid)}, total=total)
        return story.save()
    assert document(play("a", [(0, 40)]), play("b", spans))["change"]["pct"] == pytest.approx(0, abs=1)


def test_what_was_only_renamed_is_no_news(gpuwhy):
    after = loop(gpuwhy, "b", dict(fetch=4, softmax=60, norm=16, tokenize=12))
    assert re.search(r"\)\. 1\d points: new in tokenize \(train.py:80\)\.$",
                     answer(loop(gpuwhy, "a"), after, code=3))


def test_pauses_that_both_have_hide_no_slowdown(gpuwhy):
    sides = [loop(gpuwhy, name, dict(STEP, gemm=gemm), pause=("evaluate", 2, 7))
             for name, gemm in (("a", 60), ("b", 72))]
    assert re.match(r"\d\d% slower .* kernel gemm", answer(*sides, code=3))


def test_a_long_warm_up_is_left_out(gpuwhy):
    story = Story(gpuwhy, "b")
    for tick in range(1, 61):
        story.play(0.5, 90, thread(cpu=100)).signal("train_steps", "counter",
                                                    total=tick + 7 * max(tick - 24, 0))
    assert answer(loop(gpuwhy, "a", has=["counter"]), story.save()).startswith("Better: 22% faster")


def test_steps_that_stop_half_way_are_not_the_same(gpuwhy):
    after = loop(gpuwhy, "b", has=["counter"], seconds=10).play(10, 0, thread(cpu=100)).exit(0).save()
    assert "went on for 10 s longer" in compare(loop(gpuwhy, "a", has=["counter"]), after).out


def ran(gpuwhy, name, seconds, busy=98, script="train.py"):
    story = Story(gpuwhy, name)
    story.lines["events"][0] = story.lines["events"][0][:-1] + f', "command": "python3 {name}/{script}"}}'
    return story.play(seconds, busy, thread(cpu=100)).exit(0).save()


@pytest.mark.parametrize("seconds, load, code, words",
                         [(30, 74, 3, "5. slower"), (10, 50, 0, "Better: 5. faster")])
def test_without_progress_the_same_command_is_timed_whole(gpuwhy, seconds, load, code, words):
    sides = ran(gpuwhy, "old", 20, 60), ran(gpuwhy, "new", seconds, load)
    assert re.match(words, answer(*sides, code=code).replace("%", ""))


def test_one_slow_run_of_a_does_not_hide_that_all_of_b_are_slower(gpuwhy):
    before = [ran(gpuwhy, f"a{i}", seconds) for i, seconds in enumerate([20, 20.5, 25.5])]
    after = [ran(gpuwhy, f"b{i}", seconds) for i, seconds in enumerate([26.5, 27, 27])]
    assert document(*before, "vs", *after, code=3)["change"]["by"] == "length"


@pytest.mark.parametrize("before_s, after_s, script", [(20, 40, "new.py"), (8, 9, "train.py")])
def test_the_same_share_of_a_longer_run_is_not_the_same(gpuwhy, before_s, after_s, script):
    sides = ran(gpuwhy, "a", before_s), ran(gpuwhy, "b", after_s, script=script)
    assert re.match(r"Cannot tell: B ran \d+% longer", answer(*sides))


@pytest.mark.parametrize("before, after, code", [
    ([0, 1], [1], 3), ([143], [139], 3), ([143, 143], [143], 0), ([1], [0], 0)])
def test_a_failure_passes_only_if_a_fails_as_often_and_in_that_way(gpuwhy, before, after, code):
    a, b = ([loop(gpuwhy, f"{side}{i}").exit(status).save() for i, status in enumerate(statuses)]
            for side, statuses in [("a", before), ("b", after)])
    assert ("the command failed in B" in answer(*a, "vs", *b, code=code)) == bool(code)


def test_an_interrupted_run_is_told_in_a_whole_sentence(gpuwhy):
    sides = loop(gpuwhy, "a").exit(0).save(), loop(gpuwhy, "b").exit(130, 2).save()
    assert answer(*sides, code=3).startswith("Worse: command, whose status went from 0 to 130.")


def test_steps_that_stop_under_a_spinning_thread_fail(gpuwhy):
    after = loop(gpuwhy, "b", has=["counter"], seconds=5).play(15, lambda: 100, thread(cpu=100, wakes=12))
    before = loop(gpuwhy, "a", has=["counter"])
    assert answer(before, after.save(), code=3) == "Worse: B stopped making steps."


@pytest.mark.parametrize("gemm_ms, code", [(20, 0), (60, 3)])
def test_but_not_if_it_only_finished_sooner(gpuwhy, gemm_ms, code):
    after = loop(gpuwhy, "b", dict(STEP, gemm=gemm_ms), ["counter"], 10).play(15, 0, thread(waits="lock"))
    compare(loop(gpuwhy, "a", has=["counter"]), after.exit(asked_ms_ago=100).save(), code=code)


def test_a_gate_whose_row_is_gone_does_not_pass(gpuwhy):
    without, whole = loop(gpuwhy, "a", has=["counter"]), loop(gpuwhy, "b")
    assert "B has nothing named 'gemm'" in compare(whole, without, "--gate", "gemm", code=1).out
    compare(without, whole, "--gate", "gemm")


def test_a_timers_scope_is_no_step(gpuwhy):
    def beating(name, load):
        story = Story(gpuwhy, name)
        for tick in range(1, 41):
            story.play(0.5, load, thread(cpu=100))
            story.signal("scope_duration_nanoseconds", "histogram", {"scope": "beat"}, count=5 * tick,
                         sum=10**6 * tick)
        return story.save()
    assert document(beating("a", 90), beating("b", 70), code=3)["change"]["by"] == "share"


def test_what_is_slight_fails_only_when_it_is_named(gpuwhy):
    has = ["scopes", "kernels"]
    sides = loop(gpuwhy, "a", dict(STEP, log=1, softmax=1), has), loop(gpuwhy, "b",
                                                                       dict(STEP, log=1.5, softmax=1.2), has)
    assert "!" not in compare(*sides, "--gate", "gemm", "--gate", "disk_io").out
    for name, rows in [("log", ["log mean"]), ("log:p95", ["log p95"]), ("soft*", ["softmax mean"] * 2)]:
        out = compare(*sides, "--gate", name, "--top", 0, code=3).out
        assert [" ".join(row) for row in re.findall(r"^! (?:.*=)?(\w+) +(\w+)", out, re.M)] == rows
    assert "is named 'lgo'" in compare(*sides, "--gate", "lgo", code=2).err


@pytest.mark.parametrize("short_ns, long_ns, code",
                         [(1500, 10**6, 0), (1000, 1_100_000, 3), (10**6, 10**6, 3)])
def test_probes_fail_where_they_are_all_that_there_is(gpuwhy, short_ns, long_ns, code):
    def timed(name, *lengths_ns):
        story = Story(gpuwhy, name).play(3, None, thread(cpu=100))
        for probe, ns in zip(("parse_ns", "solve_ns"), lengths_ns):
            story.signal(probe, "histogram", count=100, sum=100 * ns)
        return story.save()
    assert "all that there is" in answer(timed("a", 1000, 10**6), timed("b", short_ns, long_ns), code=code)


def test_runs_that_are_too_short_pass_and_say_how_long_they_should_be(gpuwhy):
    def noisy(name, load, seconds):
        return loop(gpuwhy, name, dict(STEP, load=load), jitter=0.9, seconds=seconds)
    sides = noisy("a", 80, 8), noisy("b", 100, 8)
    needed_s, out = document(*sides)["change"]["needed_s"], compare(*sides).out
    assert out.startswith("Cannot tell") and "Each should last about" in out and "cannot be ruled out" in out
    assert answer(noisy("c", 80, int(needed_s)), noisy("d", 100, int(needed_s)), code=3)


def test_the_interval_holds_the_truth_as_often_as_it_claims(gpuwhy):
    runs = [loop(gpuwhy, f"r{seed}", dict(STEP, load=40), ["counter"], jitter=0.6) for seed in range(120)]
    changes = [json.loads(a.run("compare", b.prefix, "--json").out)["change"]
               for a, b in zip(runs[::2], runs[1::2])]
    assert sum(change["low_pct"] <= 0 <= change["high_pct"] for change in changes) >= 54
    spread = (sum(change["pct"] ** 2 for change in changes) / 60) ** 0.5
    assert sum(change["high_pct"] - change["low_pct"] for change in changes) / 60 < 6 * spread


def test_several_runs_show_the_noise_between_them(gpuwhy):
    a1, a2, a3, b1, b2, b3 = (loop(gpuwhy, f"r{gemm}", dict(STEP, gemm=gemm))
                              for gemm in (55, 66, 60, 70, 58, 67))
    assert answer(a1, b1, code=3)
    run = compare(a1, a2, a3, "vs", b1, b2, b3)
    assert run.out.startswith("Cannot tell") and "differ too much among themselves" in run.out
    slower = [loop(gpuwhy, f"s{gemm}", dict(STEP, gemm=gemm)) for gemm in (80, 86, 91)]
    assert answer(a1, a2, a3, "vs", *slower[:2], loop(gpuwhy, "far", dict(STEP, gemm=200)), code=3)
    told = document(a1, a2, a3, "vs", *slower, code=3)
    assert [run["cost_s"] for run in told["b"]["runs"]] == pytest.approx([0.100, 0.106, 0.111], rel=0.01)


def test_all_the_runs_of_a_name_are_a_side(gpuwhy):
    def thrice(name, *gemms):
        story = Story(gpuwhy, name)
        for number, gemm in enumerate(gemms):
            story.now_ns += 10**10
            loop(gpuwhy, name, dict(STEP, gemm=gemm), story=story.begin_run() if number else story)
        return story
    told = document(thrice("a", 60, 61, 59), thrice("b", 70, 71, 72), "--run", "all", code=3)
    assert [len(told[side]["runs"]) for side in "ab"] == [3, 3]
    assert told["change"]["pct"] == pytest.approx(13.7, abs=0.5)


@pytest.mark.parametrize("has", [["counter", "stacks"], ["stacks"], []])
def test_a_stall_that_keeps_coming_is_no_noise_unless_both_have_it(gpuwhy, has):
    before, after, again = (loop(gpuwhy, name, has=has, pause=pause) for name, pause in [
        ("a", None), ("b", ("save", 1, 7)), ("c", ("save", 1, 6))])
    assert ("new in save" if has else "main thread computing") in answer(before, after, code=3)
    assert "slower" not in answer(after, again)


def test_a_hang_at_the_end_fails_though_the_steps_were_as_fast(gpuwhy):
    after = loop(gpuwhy, "b").play(15, 0, thread(waits="lock")).save()
    assert answer(loop(gpuwhy, "a"), after, code=3) == "Worse: B hung."


def test_another_program_on_the_gpu_is_no_fault_of_the_change(gpuwhy):
    own = {MAIN: ("app", 2000)}
    before = loop(gpuwhy, "a", has=["counter"], procs=own, loads={MAIN: 95})
    after = loop(gpuwhy, "b", dict(STEP, gemm=100), ["counter"], procs={**own, 7: ("miner", 900)},
                 loads={MAIN: 62, 7: 35})
    out = " ".join(compare(before, after).out.split())
    assert out.startswith("Cannot tell") and "on a machine that is quiet" in out


def at_lines(gpuwhy, name, step_ms, *threads):
    story = Story(gpuwhy, name, seed=name)
    for tick in range(1, 81):
        story.play(0.5, round(6000 / step_ms), *threads).signal("steps", "counter",
                                                                total=500 * tick // step_ms)
    return story.save()


def test_the_line_is_the_one_that_grew_although_all_have_moved(gpuwhy):
    def main(*lines):
        return thread(cpu=40, waits="gpu", at=[(60, "gpu", "main old/train.py 99"),
                                               *((ms, "run", f"main new/train.py {line}")
                                                 for line, ms in lines)])
    before = at_lines(gpuwhy, "a", 100, main((10, 10), (11, 30)))
    after = at_lines(gpuwhy, "b", 120, main((14, 10), (15, 30), (18, 20)))
    assert "in main (train.py:18)" in answer(before, after, code=3)


def test_a_helper_that_many_call_is_blamed_on_its_caller(gpuwhy):
    def main(crop_ms):
        return thread(cpu=40, waits="gpu",
                      at=[(60, "gpu", "main a.py 9"), (30, "run", "copy b.py 1, load a.py 20"),
                          (crop_ms, "run", "copy b.py 1, crop a.py 30")])
    sides = at_lines(gpuwhy, "a", 100, main(10)), at_lines(gpuwhy, "b", 120, main(30))
    assert "in crop (a.py:30), calling copy" in answer(*sides, code=3)


def test_a_longer_wait_for_a_worker_goes_to_the_workers_function(gpuwhy):
    def threads(augment_ms):
        waits = [(60, "gpu", "main train.py 9"), (augment_ms - 20, "pipe", "main train.py 8")]
        return (thread(cpu=2, waits="gpu pipe:101", wakes=20, at=waits),
                child(101, cpu=100,
                      at=[(40, "run", "read data.py 5"), (augment_ms, "run", "augment data.py 41")]),
                thread(102, "timer", cpu=1, waits="sleep", wakes=1, at=[(1, "sleep", "beat log.py 3")]))
    told = answer(at_lines(gpuwhy, "a", 100, *threads(60)), at_lines(gpuwhy, "b", 125, *threads(85)), code=3)
    assert re.search(r"\. 2\d points: in augment \(data.py:41\), [\d.]+ to [\d.]+ ms\.$", told)


def test_a_gain_that_hides_part_of_a_loss_is_told(gpuwhy):
    sides = loop(gpuwhy, "a", dict(STEP, load=14)), loop(gpuwhy, "b", dict(STEP, gemm=84))
    assert re.search(r"points: kernel gemm.* Offset by 1\d points: in load", answer(*sides, code=3))


def test_a_comment_keeps_names_as_text(gpuwhy):
    name = "a|b<img>@team#1[x](http://y)*\x1b"
    after = loop(gpuwhy, "b", {**STEP, name: 12}, ["scopes"])
    out = compare(loop(gpuwhy, "a", has=["scopes"]), after, "--markdown", code=3).out
    assert re.match(r"### gpuwhy: 15% slower \(1\d to 1\d\)\.\n\n\*\*Failed\.", out)
    assert 'new in the scope "a\\|b\\<img\\>@&#8203;team#&#8203;1\\[x\\](http:&#8203;//y)\\*?" |' in out
    for table in re.findall(r"(?:^\|.*\n)+", out, re.M):
        assert len({len(re.findall(r"(?<!\\)\|", row)) for row in table.splitlines()}) == 1


@pytest.mark.parametrize("words, message", [
    (["a", "b", "c"], "each side of vs"), (["a", "b", "vs"], "each side of vs"),
    (["a", "b", "--gate", "x"], "needs --threshold"), (["a", "b", "--json", "--markdown"], "together")])
def test_wrong_arguments(gpuwhy, words, message):
    assert message in gpuwhy.exactly(GPUWHY, "compare", *words).finish(2).err


def test_a_side_has_a_limit(gpuwhy):
    story = loop(gpuwhy, "a", seconds=2)
    assert "at most 64 runs" in compare(story, "vs", *[story] * 65, code=2).err


def test_the_job_of_the_manual_runs(gpuwhy, env):
    job = yaml.safe_load(re.search("```yaml\n(.*?)```", (ROOT / "docs/reference/ci.md").read_text(), re.S)[1])
    script = job["jobs"]["speed"]["steps"][2]["run"]
    for side in "old", "new":
        (gpuwhy.folder / side).mkdir()
        (gpuwhy.folder / side / "train.py").write_text("import time\ntime.sleep(0.6)\n"
                                                       + "exit(1)" * (side == "new"))
    script = script.replace("gpuwhy ", f"{GPUWHY} ").replace("python3",
                                                             shutil.which("python3", path="/usr/bin"))
    env.update(RUNNER_TEMP=str(gpuwhy.folder), GRAPHSIGNAL_LISTEN_PORT="off")
    gpuwhy.exactly("/bin/sh", "-c", script, cwd=gpuwhy.folder).finish(3)
    comment = (gpuwhy.folder / "comment.md").read_text()
    assert comment.startswith("### gpuwhy: Worse: the command failed") and comment.count("\n- B: ") == 3


@pytest.mark.parametrize("archive", sorted(ROOT.glob("tests/corpus/pairs/recordings/*.tar.xz")),
                         ids=lambda path: path.name)
def test_real_runs(gpuwhy, archive):
    with tarfile.open(archive) as tar:
        tar.extractall(gpuwhy.folder)
    truth = json.loads((gpuwhy.folder / "truth.json").read_text())
    for before, after in [("same0", "same1"), ("same1", "same0"), *(("same0", name) for name in truth)]:
        culprit, percent = truth.get(after, [None, 0])
        run = gpuwhy.exactly(GPUWHY, "compare", before, after, "--threshold", 5, "--json", cwd=gpuwhy.folder)
        told = json.loads(run.finish(3 if culprit else 0).out)
        assert told["change"]["pct"] == pytest.approx(percent, abs=5) and (culprit or "") in told["summary"]


@pytest.mark.skipif(not CASES.exists(), reason="the cases are not in ../shared")
@pytest.mark.parametrize("names, code", [
    ("same-a same-b", 0), ("same-b same-a", 0), ("edge-a edge-b", 0), ("edge-b edge-a", 0),
    ("mild-loader-fixed mild-loader", 3), ("mild-loader mild-loader-fixed", 0),
    ("opencl-a opencl-host-gaps", 3),
    ("opencl-a opencl-more-launches", 3), ("opencl-a opencl-b vs opencl-b", 0)])
def test_recordings_of_the_released_format(gpuwhy, names, code):
    run = gpuwhy.exactly(GPUWHY, "compare", *names.split(), "--threshold", 5, cwd=CASES).finish(code)
    assert run.out.splitlines()[-1].startswith("Failed" if code else "Passed")
