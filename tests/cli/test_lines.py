"""Which line a loss is charged to, in recordings that are written to order, and in a real trace."""

import json
import re
import sys

import pytest

from support.programs import GPUWHY, ROOT
from support.stories import MAIN, Story, child, explained, largest_loss, thread

TORCH = "/env/lib/python3.12/site-packages/torch"
LOOP = "train train.py {}, <module> train.py 90".format
SYNC = f"synchronize {TORCH}/cuda/__init__.py 900, {LOOP(20)}"
NEXT_BATCH = ("poll /usr/lib/python3.12/selectors.py 9, "
              f"__next__ {TORCH}/utils/data/dataloader.py 7, {LOOP(10)}")
FETCHED = f"__getitem__ data.py 20, fetch {TORCH}/utils/data/_utils/fetch.py 52"
TRAINING = thread(cpu=100, wakes=30, at=[(1, "run", SYNC)])


def spinning(*places):
    return thread(cpu=100, wakes=30, at=[(share, "run", *rest) for share, *rest in places])


def place_of(loss):
    return loss["code"] and (loss["code"]["function"], loss["code"]["line"])


def shares(answer):
    """Of the larger losses, by function."""
    return {loss["code"] and loss["code"]["function"]: loss["share"] for loss in answer["losses"]
            if loss["share"] > 0.03}


@pytest.fixture(params=[1, 2])
def story(request, gpuwhy):
    return Story(gpuwhy, seed=request.param)


def test_a_loss_has_the_users_innermost_line_and_the_whole_stack(story):
    frames = f"sub /usr/lib/python3.12/re.py 5, tokenize /home/me/train.py 17, {LOOP(12)}"
    answer = story.play(20, 70, spinning((0.3, frames), (0.7, SYNC))).explain()
    loss = largest_loss(answer)
    assert loss["code"] == {"function": "tokenize", "file": "/home/me/train.py", "line": 17}
    assert [frame["function"] for frame in loss["stack"]] == ["sub", "tokenize", "train", "<module>"]
    assert loss["share"] == pytest.approx(0.3, abs=0.03) and "in tokenize (train.py:17)" in answer["verdict"]
    assert "Profile that thread" not in loss["advice"]


def test_two_functions_share_a_loss_as_they_caused_it(story):
    answer = story.play(60, 55, spinning((0.3, f"augment train.py 5, {LOOP(11)}"),
                                         (0.15, f"tokenize train.py 9, {LOOP(12)}"), (0.55, SYNC))).explain()
    assert shares(answer) == pytest.approx({"augment": 0.3, "tokenize": 0.15}, abs=0.03)


def test_the_lines_of_one_function_are_one_loss(story):
    lines = [(share, f"tokenize train.py {line}, {LOOP(12)}")
             for share, line in [(0.15, 7), (0.1, 8), (0.05, 9)]]
    loss = largest_loss(story.play(60, 70, spinning(*lines, (0.7, SYNC))).explain())
    assert place_of(loss) == ("tokenize", 7) and loss["share"] == pytest.approx(0.3, abs=0.03)
    assert "tokenize (train.py:7, 8)" in loss["summary"]


def test_many_small_functions_are_charged_to_the_line_that_calls_them(story):
    layers = [(0.01, f"forward_{number} model.py {number}, {LOOP(14)}") for number in range(40)]
    loss = largest_loss(story.play(120, 60, spinning(*layers, (0.6, SYNC))).explain())
    assert place_of(loss) == ("train", 14) and loss["share"] > 0.3


def test_a_comprehension_is_named_after_its_function(story):
    frames = f"<listcomp> train.py 8, tokenize train.py 7, {LOOP(12)}"
    assert place_of(largest_loss(story.play(20, 70, spinning((0.3, frames), (0.7, SYNC))).explain())) == (
        "tokenize", 8)


@pytest.mark.parametrize("wait", [SYNC, f"item [built-in] 0, {LOOP(20)}", f"wait rig.py 3, {LOOP(20)}"],
                         ids=["library", "built-in", "own"])
@pytest.mark.parametrize("kind", ["run", "sleep"])
def test_work_that_overlaps_a_kernel_is_not_blamed_without_a_trace(story, wait, kind):
    feeder = thread(cpu=100 if kind == "run" else 85, waits="sleep", wakes=15, at=[
        (0.59, "run", f"overlapped train.py 3, {LOOP(19)}"), (0.15, kind, wait),
        (0.26, "run", f"exposed train.py 7, {LOOP(21)}")])
    answer = story.play(30, 74, feeder).explain()
    assert shares(answer) == pytest.approx({"exposed": 0.26}, abs=0.04)
    assert (largest_loss(answer)["root_cause"], largest_loss(answer)["basis"]) == ("cpu_bound", "inferred")


def test_a_wait_without_a_known_name_is_found_by_its_share(story):
    answer = story.play(30, 75, spinning((0.75, f"step model.py 3, {LOOP(19)}"),
                                         (0.25, f"score train.py 7, {LOOP(21)}"))).explain()
    assert shares(answer) == pytest.approx({"score": 0.25}, abs=0.04)


def test_a_trace_outweighs_the_order_of_the_lines(story):
    answer = story.play(30, 74, spinning((0.26, f"exposed train.py 3, {LOOP(19)}", 1), (0.15, SYNC, 0),
                                         (0.59, f"overlapped train.py 7, {LOOP(21)}", 0))).explain()
    assert shares(answer) == pytest.approx({"exposed": 0.26}, abs=0.03)
    assert largest_loss(answer)["basis"] == "traced"


def test_a_wait_for_the_backward_thread_is_no_lock(story):
    feeder = thread(cpu=40, waits="futex", wakes=20, at=[
        (0.6, "futex", f"backward {TORCH}/autograd/__init__.py 9, {LOOP(15)}"),
        (0.3, "run", f"clip train.py 5, {LOOP(16)}"), (0.1, "run", SYNC)])
    backward = thread(102, "pt_autograd_0", cpu=60, waits="futex", wakes=20, at=[
        (0.6, "run", f"synchronize {TORCH}/cuda/__init__.py 900"),
        (0.4, "futex", f"idle {TORCH}/queue.py 1")])
    answer = story.play(30, 70, feeder, backward).explain()
    loss = largest_loss(answer)
    assert (loss["root_cause"], place_of(loss)) == ("cpu_bound", ("clip", 5))


def test_a_loop_that_never_waits_is_charged_where_its_load_falls(story):
    for _ in range(9):
        story.play(1.5, 100, thread(cpu=100, at=[(1, "run", f"prepare train.py 3, {LOOP(11)}")]))
        pause = thread(cpu=100, at=[(1, "run", f"reshuffle train.py 7, {LOOP(14)}")])
        story.play(0.5, 100, pause).play(0.5, 0, pause)
    assert place_of(largest_loss(story.explain())) == ("reshuffle", 7)


def test_an_event_loop_that_waits_for_its_timer_waits_for_no_other_process(story):
    idle = ("select /usr/lib/python3.12/selectors.py 9, "
            "_run_once /usr/lib/python3.12/asyncio/base_events.py 9, <module> train.py 90")
    feeder = thread(cpu=50, waits="sleep", wakes=20, at=[(0.5, "socket", idle), (0.5, "run", SYNC)])
    loss = largest_loss(story.play(20, 50, feeder).explain())
    assert (loss["root_cause"], loss["routine"]) == ("sleeping", "event_loop")


def waiting_for_workers(story, *places):
    trainer = thread(cpu=60, waits="pipe:201+202", wakes=20,
                     at=[(0.6, "run", SYNC), (0.4, "pipe", NEXT_BATCH)])
    running = [(share, "run", at) for share, at in places]
    workers = [child(pid, "pt_data_worker", cpu=100, wakes=10, at=running) for pid in (201, 202)]
    return story.play(30, 60, trainer, *workers).explain()


def test_a_trainer_that_waits_for_workers_is_charged_to_their_line(story):
    answer = waiting_for_workers(story, (0.7, f"decode data.py 41, {FETCHED}"),
                                 (0.3, f"crop data.py 9, {FETCHED}"))
    loss = largest_loss(answer)
    assert (place_of(loss), loss["waiter_code"]["line"]) == (("decode", 41), 10)
    assert "waiting for its DataLoader" in loss["summary"] and "num_workers" in loss["advice"]
    # Without decoding the workers keep up, and then none of the wait is left.
    assert loss["share"] == pytest.approx(0.28, abs=0.03)
    assert loss["speedup"] == pytest.approx(1 / 0.6, abs=0.08)


def test_workers_with_only_a_packages_code_leave_the_trainers_line(story):
    loss = largest_loss(waiting_for_workers(story, (1, "load /env/site-packages/PIL/ImageFile.py 300")))
    assert (place_of(loss), loss["routine"]) == (("train", 10), "decode")
    assert "in load (ImageFile.py:300), decoding; it waited in train (train.py:10)" in loss["summary"]


@pytest.mark.parametrize("beneath, routine, advice", [
    (f"save {TORCH}/serialization.py 9", "checkpoint", "async_save"),
    ("collect [garbage~collector] 0", "garbage_collection", "gc.freeze()"),
    (f"_compile {TORCH}/_dynamo/convert_frame.py 9", "compile", "TORCH_LOGS=recompiles"),
    ("_find_and_load <frozen~importlib._bootstrap> 9", "import", "importtime"),
    ("emit /usr/lib/python3.12/logging/__init__.py 9", "logging", "QueueHandler"),
    (f"fetch {TORCH}/utils/data/_utils/fetch.py 52", "data_loader", "Give it workers"),
    ("emit /home/me/logging/mine.py 9", None, "Make that code cheaper")])
def test_the_frames_beneath_give_the_advice(gpuwhy, beneath, routine, advice):
    stall = spinning((1, f"{beneath}, pause train.py 40, {LOOP(30)}"))
    loss = largest_loss(Story(gpuwhy).play(8, 95, TRAINING).play(3, 0, stall).play(8, 95, TRAINING).explain())
    assert loss["routine"] == routine and advice in loss["advice"]
    assert place_of(loss) == (("pause", 40) if routine else ("emit", 9))


def test_stalls_in_two_functions_each_have_their_own_episodes(story):
    for _ in range(3):
        story.play(6, 95, TRAINING).play(3, 0, spinning((1, f"validate train.py 50, {LOOP(30)}")))
    story.play(6, 95, TRAINING).play(3, 0, spinning((1, f"plot train.py 60, {LOOP(31)}")))
    answer = story.play(6, 95, TRAINING).explain()
    assert [(loss["code"]["function"], loss["episode_count"]) for loss in answer["losses"][:2]] == [
        ("validate", 3), ("plot", 1)]
    assert [episode["code"]["function"] for episode in answer["episodes"]] == ["validate"] * 3 + ["plot"]


def test_a_hang_has_its_line_although_a_still_thread_has_few_rows(gpuwhy):
    waiting = thread(waits="lock:102", at=[(1, "lock", f"take train.py 70, {LOOP(30)}")])
    holder = dict(tid=102, name="uploader", waits="network")
    story = Story(gpuwhy).play(6, 95, TRAINING, thread(**holder, at=[(1, "network", "upload sync.py 8")]))
    hang = story.play(12, 0, waiting, thread(**holder)).explain()["hang"]
    assert (place_of(hang), hang["waiter_code"]["function"]) == (("upload", 8), "take")


def stalling(gpuwhy, function="validate"):
    stall = spinning((1, f"{function} train.py 50, {LOOP(30)}"))
    return Story(gpuwhy).play(8, 100, TRAINING).play(4, 0, stall).play(8, 100, TRAINING).save()


def folded(story, *words):
    lines = story.run("stacks", "--folded", *words).out.splitlines()
    return {line.rpartition(" ")[0]: int(line.rpartition(" ")[2]) for line in lines}


def test_stacks_are_folded_by_wall_time_or_by_lost_time(gpuwhy):
    story = stalling(gpuwhy)
    stall = "app;<module> (train.py:90);train (train.py:30);validate (train.py:50)"
    wait = "app;<module> (train.py:90);train (train.py:20);synchronize (__init__.py:900)"
    assert folded(story) == {wait: 16000, stall: 4000}
    assert folded(story, "--lost")[stall] == pytest.approx(4000, abs=100)
    assert folded(story, "--lost").get(wait, 0) < 200
    assert folded(story, "08:00:09", "08:00:11") == {stall: 2000}
    assert folded(story, MAIN) == folded(story, "main") == folded(story)
    assert "no stacks of that thread" in story.run("stacks", "nobody", code=1).err
    assert re.search(r"lost:\n +[34]\.\d\d s +9\d\.\d%  validate \(train.py:50\)", story.run("stacks").out)


def test_the_trace_has_each_threads_frames(gpuwhy):
    events = json.loads(stalling(gpuwhy).run("export", "-o", "-").out)["traceEvents"]
    frames = [event for event in events if event["cat"] == "stack"]
    assert [event["name"] for event in frames if event["ph"] == "B"].count("validate (train.py:50)") == 1
    assert sum({"B": 1, "E": -1}[event["ph"]] for event in frames) == 0
    stall, = [event for event in events if event["cat"] == "stall"]
    assert stall["args"]["code"]["function"] == "validate"


def test_a_functions_name_stays_text(gpuwhy):
    story = stalling(gpuwhy, "<img\x1b[2J;\"x>")
    assert largest_loss(story.explain())["code"]["function"] == "<img\x1b[2J;\"x>"
    for command in ["explain"], ["stacks"], ["stacks", "--folded"], ["report", "-o", "-"]:
        assert "\x1b" not in story.run(*command).out
    assert "<img" not in story.run("report", "-o", "-").out
    assert {name.count(";") for name in folded(story)} == {3}


@pytest.mark.parametrize("damage", [
    lambda lines: lines[1:], lambda lines: [lines[0], "{", *lines[17:]], lambda lines: [
        line.replace('"stacks": [[', '"stacks": [["x", -1, 1e99], [') for line in lines]],
    ids=["no beginning", "numbers missing", "nonsense"])
def test_damaged_stacks_cost_only_their_lines(gpuwhy, damage):
    story = stalling(gpuwhy)
    story.lines["stacks"] = damage(story.lines["stacks"])
    loss = largest_loss(story.explain())
    assert loss["root_cause"] == "cpu_bound" and place_of(loss) in (None, ("validate", 50))


def test_stacks_without_their_first_line_are_refused_with_the_cause(gpuwhy):
    story = stalling(gpuwhy)
    story.lines["stacks"] = story.lines["stacks"][1:]
    assert "its first line is damaged or missing" in story.save().run("stacks", code=1).err


def test_top_shows_the_line_of_a_replayed_process(gpuwhy, screen):
    screen("top", stalling(gpuwhy).prefix).press("Space", "End").shows("LINE", "train (train.py:20)")


def test_a_deep_native_stack_is_charged_to_its_innermost_line(story):
    deep = ", ".join(["spin a.c n3", *["down a.c n5"] * 62, "...  0", *["down a.c n5"] * 63, "main a.c n9"])
    story.play(10, 95, TRAINING).play(6, 0, spinning((1, deep))).play(10, 95, TRAINING)
    assert place_of(largest_loss(story.explain())) == ("spin", 3)


@pytest.mark.slow
@pytest.mark.serial
def test_an_opencl_loop_is_charged_only_for_what_leaves_its_device_idle(gpuwhy, env):
    pytest.importorskip("pyopencl")
    env.update(POCL_MAX_PTHREAD_COUNT="1", OCL_ICD_VENDORS="/etc/OpenCL/vendors/pocl.icd",
               POCL_CACHE_DIR=str(gpuwhy.folder / "pocl"), PYOPENCL_NO_CACHE="1")
    run = gpuwhy.exactly(GPUWHY, "run", "-q", "--listen-port", "off", "-o", gpuwhy.folder / "x.csv", "--",
                         sys.executable, ROOT / "tests/workloads/overlap.py", 150).finish()
    own = [loss for loss in explained(gpuwhy, run.prefix)["losses"]
           if loss["root_cause"] == "cpu_bound" and loss["phase"] == "running" and loss["code"]
           and loss["code"]["function"] in ("exposed", "overlapped")]
    assert (own[0]["code"]["function"], own[0]["basis"]) == ("exposed", "traced")
    by_time = run.err + gpuwhy.exactly(GPUWHY, "stacks", run.prefix).finish().out.partition("spent there")[2]
    assert by_time.index("overlapped") < by_time.index("exposed")
