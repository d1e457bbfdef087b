"""What is made of the traces of PyTorch's profiler and of Nsight Systems."""

import json
import re

import pytest

from support.programs import GPUWHY, ROOT, VENDOR
from support.stories import explained
from support.traces import (ALL_REDUCE, BASE_NS, MS, PAGEABLE, PID, PINNED, US, USES, WITHIN, Timeline,
                            real_trace, real_traces, training, uses_in_ns)


@pytest.fixture
def explain(gpuwhy):
    return lambda timeline, *options, **how: explained(gpuwhy, timeline.save(gpuwhy.folder / "t.json", **how),
                                                       *options)


@pytest.fixture(params=["pytorch", "nsight"])
def explain_any(request, gpuwhy, explain):
    if request.param == "pytorch":
        return explain
    return lambda timeline: explained(gpuwhy, timeline.export(gpuwhy.folder / "t.sqlite"))


def output(gpuwhy, *words, code=0):
    return gpuwhy.exactly(GPUWHY, *words, cwd=gpuwhy.folder).finish(code)


def within(*levels):
    """Fills a pause with spans, from the outermost in, each as its category and its name."""
    def hold_up(timeline, start, length):
        for depth, (category, name) in enumerate(levels):
            timeline.add(category, name, start + depth, length - 2 * depth)
    return hold_up


def frames(*names):
    return [("python_function", name) for name in names]


@pytest.mark.parametrize("seed", range(4))
def test_every_nanosecond_has_its_use(explain_any, seed):
    timeline = Timeline.at_random(seed, devices=(2, 5))
    answer = explain_any(timeline)
    assert [gpu["gpu_index"] for gpu in answer["account"]["gpus"]] == [2, 5]
    assert [uses_in_ns(answer, device) for device in (2, 5)] == [timeline.uses(2), timeline.uses(5)]
    assert sum(loss["seconds"] for loss in answer["losses"]) == pytest.approx(
        answer["account"]["seconds"] - answer["account"]["uses"]["working"], abs=1e-7)


@pytest.mark.parametrize("how",
                         [dict(old=True), dict(indent=1), dict(offset=BASE_NS), dict(offset=1419 * 10**12)],
                         ids=["2021", "a key a line", "19 digits", "16 digits"])
def test_spellings_layouts_and_times(explain, how):
    timeline = Timeline.at_random(7)
    answer, offset = explain(timeline, **how), how.get("offset", 0)
    assert uses_in_ns(answer) == timeline.uses(0)
    assert answer["start_ns"] == (min(event["start"] for event in timeline.activities(0)) + offset +
                                  BASE_NS * (offset != BASE_NS))


@pytest.mark.parametrize("path, expected", real_traces().items(),
                         ids=lambda value: getattr(value, "name", ""))
def test_real_traces_agree_with_their_figures(gpuwhy, path, expected):
    answer = explained(gpuwhy, path)
    assert {str(gpu["gpu_index"]): {use: gpu["uses"][use] for use in USES}
            for gpu in answer["account"]["gpus"]
            } == {index: {use: device[key] for use, key in USES.items()}
                  for index, device in expected["devices"].items()}
    assert [(step["name"], step["seconds"]) for step in answer["trace"]["steps"]] == [
        (step["name"], step["s"]) for step in expected["steps"]]
    assert answer["skipped_lines"] == 0 and answer["incomplete"] is None
    if len(expected["devices"]) == 1:
        hottest = next(iter(expected["devices"].values()))["top_kernels"][0]
        assert [answer["kernels"][0][key] for key in ("name", "count")] == [hottest["name"], hottest["count"]]


@pytest.mark.parametrize("name, status, cause, words", [
    ("resnet50-v100-workers0", "losing_time", "cpu_bound", "DataLoader.*num_workers"),
    ("resnet50-v100-workers4", "losing_time", "launch_bound", "^(?!.*DataLoader)"),
    ("bert-h100", "losing_time", "launch_bound", "larger batches.*CUDA graph"),
    ("bert-mi300", "losing_time", "launch_bound", ""),
    ("collectives-a100", "losing_time", "launch_bound", ""),
    ("h100_2gpu_1s", "losing_time", "transfer_bound", "from the host"),
    ("resnet-mi300", "losing_time", "communication_bound", "all_reduce"),
    ("two-ranks-0", "losing_time", "unknown", "did not start"),
    ("healthy-v100", "healthy", "launch_bound", ""), ("qwen-h100", "healthy", "launch_bound", ""),
    ("vllm-graph-replay", "healthy", "launch_bound", "")])
def test_real_traces_lead_with_their_cause(gpuwhy, name, status, cause, words):
    answer = explained(gpuwhy, real_trace(name))
    loss = answer["losses"][0]
    assert (answer["status"], loss["cause"]) == (status, cause)
    assert re.search(words, f"{loss['summary']} {loss['advice']}")


OWN_LOADER = "user_annotation", "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"
WORKERS = "user_annotation", "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__"


@pytest.mark.parametrize("levels, cause, operator, scope, words", [
    ([OWN_LOADER, ("cpu_op", "aten::stack")], "cpu_bound", None, None, "DataLoader.*Give it workers"),
    ([WORKERS], "peer_wait", None, None, "waiting for its DataLoader.*Raise num_workers"),
    ([("user_annotation", "augment"), ("cpu_op", "aten::sort"), ("cpu_op", "aten::copy_")], "cpu_bound",
     "aten::sort", "augment", 'in aten::sort, in the scope "augment"'),
    ([("user_annotation", "tokenize")], "cpu_bound", None, "tokenize", "busy on the host"),
    ([("cpu_op", "aten::empty"), ("cuda_runtime", "cudaMalloc")], "cpu_bound", "cudaMalloc", None,
     "allocating"),
    ([("cpu_op", "aten::conv2d"), ("cuda_runtime", "cuModuleLoadData")], "cpu_bound", "cuModuleLoadData",
     None,
     "inside the GPU's runtime"),
    ([("cuda_runtime", "cudaEventSynchronize")], "sync_bound", "cudaEventSynchronize", None, "less often"),
    ([("cuda_runtime", "read")], "unknown", "read", None, "system call.*what that call waited for"),
    ([("user_annotation", "MPI_Recv")], "communication_bound", None, "MPI_Recv", "the other ranks"),
    ([], "unknown", None, None, "does not show.*with_stack"),
])
def test_a_gap_goes_to_what_the_thread_was_in(explain_any, levels, cause, operator, scope, words):
    answer = explain_any(training(within(*levels)))
    loss = answer["losses"][0]
    assert (loss["cause"], loss["operator"], loss["scope"], loss["basis"]) == (cause, operator, scope,
                                                                               "traced")
    assert loss["seconds"] == pytest.approx(4 * 0.030, rel=0.01) and loss["episode_count"] == 4
    assert loss["culprit"]["pid"] == PID and re.search(words, f"{loss['summary']} {loss['advice']}")
    assert answer["status"] == "losing_time"
    assert [step["seconds"] for step in answer["trace"]["steps"]] == [0.07] * 5


@pytest.mark.parametrize("inner, cause, routine", [
    (["json/encoder.py(183): encode"], "cpu_bound", None),
    (["<built-in function sleep>"], "sleeping", None),
    (["queue.py(154): get", "<built-in method acquire of _thread.lock object at 0x7f01>"], "lock_wait", None),
    (["torch/serialization.py(850): save"], "cpu_bound", "checkpoint"),
    (["torch/utils/data/dataloader.py(728): __next__"], "cpu_bound", "data_loader"),
])
def test_a_gap_goes_to_the_users_function(explain, inner, cause, routine):
    loss = explain(training(within(*frames("train.py(1): <module>", "lib/step.py(17): prepare",
                                           *inner))))["losses"][0]
    assert loss["code"] == {"function": "prepare", "file": "lib/step.py", "line": 17}
    assert (loss["cause"], loss["routine"]) == (cause, routine)


def test_the_call_stacks_of_2021_have_lines(explain):
    def hold_up(timeline, start, length):
        timeline.add("cpu_op", "aten::sort", start, length, **{
            "Call stack": "/env/site-packages/torch/x.py(9): sort;"
                          "/src/train.py(42): step;/src/train.py(70): main"})
    loss = explain(training(hold_up), old=True)["losses"][0]
    assert (loss["code"], loss["operator"]) == ({"function": "step", "file": "/src/train.py", "line": 42},
                                                "aten::sort")


def test_an_annotation_may_begin_in_one_frame_and_end_in_another(explain):
    def hold_up(timeline, start, length):
        timeline.add("python_function", "torch/autograd/profiler.py(770): __enter__", start, 10 * US)
        timeline.add("user_annotation", "decode", start + 5 * US, length - 10 * US)
        timeline.add("python_function", "data.py(3): decode", start + 20 * US, length - 40 * US)
    loss = explain(training(hold_up))["losses"][0]
    assert loss["scope"] == "decode"
    assert [frame["function"] for frame in loss["stack"]] == ["decode", "decode"]


def test_many_small_launches_are_one_loss_whatever_their_operators_and_threads(explain_any):
    timeline = Timeline()
    for i in range(300):
        tid = PID + (i >= 150)
        timeline.add("cpu_op", f"aten::op{i % 3}", i * 400 * US, 380 * US, tid)
        timeline.launch("tiny", i * 400 * US + 370 * US, 10 * US, tid=tid)
    answer = explain_any(timeline)
    loss, = answer["losses"]
    assert (loss["cause"], loss["culprit"]["tid"]) == ("launch_bound", PID) and "graph" in loss["advice"]
    assert {row["name"] for row in answer["trace"]["idle"][:3]} == {"aten::op0", "aten::op1", "aten::op2"}


def test_the_backward_thread_is_not_blamed_before_it_has_begun(explain_any):
    timeline = Timeline()
    for start in range(0, 100 * MS, 20 * MS):
        timeline.add("user_annotation", "loss", start + MS, 9 * MS).work(start + 10 * MS, 10 * MS,
                                                                         tid=PID + 1)
    loss = explain_any(timeline)["losses"][0]
    assert (loss["scope"], loss["culprit"]["tid"]) == ("loss", PID)


def test_the_gap_after_a_wait_goes_to_the_operator_that_waited(explain_any):
    timeline = Timeline()
    for start in range(0, 20 * MS, MS):
        timeline.launch("gemm", start, 500 * US).add("cpu_op", "aten::item", start + 20 * US, 500 * US)
        timeline.add("cuda_runtime", "cudaStreamSynchronize", start + 30 * US, 480 * US)
    loss, = explain_any(timeline)["losses"]
    assert (loss["cause"], loss["operator"], loss["seconds"]) == ("sync_bound", "aten::item", 0.0095)


def test_a_loader_is_blamed_even_right_after_a_wait(explain_any):
    timeline = Timeline()
    for start in range(0, 40 * MS, 2 * MS):
        timeline.add(*OWN_LOADER, start + 20 * US, 800 * US).launch("gemm", start + 895 * US, 1100 * US)
        timeline.add("cuda_runtime", "cudaStreamSynchronize", start + 910 * US, 1092 * US)
    assert [(loss["cause"], loss["routine"], loss["seconds"])
            for loss in explain_any(timeline)["losses"]] == [
        ("cpu_bound", "data_loader", 0.0152), ("sync_bound", None, 0.0019)]


def test_kernels_that_are_long_are_not_called_too_short(explain_any):
    timeline = Timeline()
    for start in range(0, 20 * MS, MS):
        timeline.add("user_annotation", "tokenize", start, 440 * US).launch("gemm", start + 445 * US,
                                                                            550 * US)
    loss = explain_any(timeline)["losses"][0]
    assert (loss["cause"], loss["scope"]) == ("cpu_bound", "tokenize")


def test_a_gain_is_not_that_of_all_the_losses_in_its_function(explain):
    def hold_up(timeline, start, length):
        timeline.add("python_function", "train.py(41): main", start, length)
        timeline.add("cuda_runtime", "cudaFree", start + US, length - 3 * MS)
    for loss in explain(training(hold_up))["losses"][:2]:
        assert loss["speedup"] == pytest.approx(1 / (1 - loss["share"]), abs=0.01)


def test_work_that_was_queued_is_not_the_hosts_fault(explain_any):
    timeline = Timeline().add("user_annotation", "logging", 0, 200 * MS)
    for i in range(10):
        timeline.launch("gemm", 10 * US * i, 10 * MS, MS + 20 * MS * i)
    loss, = explain_any(timeline)["losses"]
    assert (loss["cause"], loss["culprit"], loss["seconds"]) == ("unknown", None, 0.09)


def test_a_gap_without_its_launch_is_only_inferred(explain):
    timeline = training(within(("user_annotation", "tokenize")))
    timeline.events = [event for event in timeline.events
                       if event["cat"] != "cuda_runtime" or event["args"]["correlation"] % 4 != 1]
    assert [explain(timeline)["losses"][0][key] for key in ("scope", "basis")] == ["tokenize", "inferred"]


@pytest.mark.parametrize("name, words", [(PAGEABLE, "pageable.*pin_memory"), (PINNED, "from the host while"),
                                         (WITHIN, "within the GPU")])
def test_copies_are_told_by_their_direction_and_their_memory(explain_any, name, words):
    def copy(timeline, start, length):
        timeline.add("cpu_op", "aten::to", start, 20 * US)
        timeline.launch(name, start, length, category="gpu_memcpy", call="cudaMemcpyAsync", bytes=3 * 10**8)
    answer = explain_any(training(copy))
    loss, transfer = answer["losses"][0], answer["trace"]["transfers"][0]
    assert (loss["use"], loss["cause"], loss["operator"]) == ("copying", "transfer_bound", "aten::to")
    assert re.search(words, f"{loss['summary']} {loss['advice']}")
    assert loss["evidence"]["copy_gb_s"] == pytest.approx(10, rel=0.01)
    assert (transfer["count"], transfer["bytes"], transfer["exposed_s"]) == (5, 15e8, loss["seconds"])


def test_the_time_in_a_pageable_copys_call_is_the_copys(explain_any):
    def copy(timeline, start, length):
        timeline.launches += 1
        timeline.add("cuda_runtime", "cudaMemcpyAsync", start, length, correlation=timeline.launches)
        timeline.add("gpu_memcpy", PAGEABLE, start + length - MS, MS, device=0, correlation=timeline.launches)
    loss = explain_any(training(copy))["losses"][0]
    assert (loss["use"], loss["cause"]) == ("idle", "transfer_bound") and "pageable" in loss["summary"]


@pytest.mark.parametrize("timeline, status, words", [
    (training(pause=MS), "healthy", "Healthy"),
    (training(within(OWN_LOADER), steps=1).work(71 * MS, 40 * MS), "unknown", "Trace more steps"),
    (training(pause=MS).add("user_annotation", "ProfilerStep#5", 206 * MS, 9000 * MS), "unknown",
     "more steps"),
    (Timeline().add(*WORKERS, 0, 900 * MS).work(900 * MS, 400 * MS, 20), "unknown", "more steps"),
    (training(pause=MS).launch("multimem_all_reduce_kernel", 206 * MS, 90 * MS), "unknown",
     "custom all-reduce"),
    (training(pause=MS).launch("gemm_AsyncCluster", 206 * MS, 90 * MS), "healthy", ""),
    (Timeline().launch("gemm", MS, 500 * MS), "unknown", "Too short"),
    (Timeline().add("cpu_op", "aten::mm", MS, MS), "unknown", "no activity of a GPU"),
    (Timeline().work(0, 20000 * MS).work(21100 * MS, 20000 * MS), "losing_time", "Losing"),
    (training(pause=MS).launch("fill", 0, US, device=1).launch("fill", 190 * MS, US, device=1), "healthy",
     ""),
], ids=["steady", "one step", "a last step without work", "a first batch", "a custom collective", "no NCCL",
        "one kernel", "no device", "a stop", "a stray context"])
def test_health_needs_evidence(explain, timeline, status, words):
    answer = explain(timeline)
    assert answer["status"] == status and words in answer["verdict"]


def rank_of(number, late=(), steps=8, lead=0, **args):
    """The ranks in `late` load for 20 ms in each step. `late` may also be a function of the step."""
    timeline = Timeline(PID + number, number)
    for step in range(lead, steps):
        start, all_late = MS + step * 53 * MS, late(step) if callable(late) else late
        pause = 20 * MS if number in all_late else 0
        if pause:
            timeline.add(*WORKERS, start, pause)
        timeline.work(start + pause, 30 * MS + (0 if all_late else 20 * MS) + 10 * US * ((number + step) % 4))
        arrival = timeline.events[-1]["start"] + timeline.events[-1]["length"]
        timeline.launch(ALL_REDUCE, start + pause + MS, start + 53 * MS - arrival, arrival, **args)
    return timeline


def save_ranks(folder, timelines, skew_ms=0, size=None):
    folder.mkdir(exist_ok=True)
    for number, timeline in enumerate(timelines):
        timeline.save(folder / f"host{9 - number}.json.gz", offset=number * skew_ms * MS,
                      distributedInfo={"rank": number, "world_size": size or len(timelines)})
    return folder


@pytest.mark.parametrize("skew_ms, lead", [(0, 0), (-7, 0), (730, 0), (11, 2)])
def test_the_wait_for_a_late_rank_goes_to_its_cause(gpuwhy, skew_ms, lead):
    ranks = [rank_of(number, [2], lead=lead * (number == 1)) for number in range(4)]
    answer = explained(gpuwhy, save_ranks(gpuwhy.folder / "job", ranks, skew_ms))
    loss = answer["losses"][0]
    assert answer["culprit_ranks"] == loss["ranks"] == [2] and "DataLoader" in loss["summary"]
    assert loss["waited"]["ranks"] == 3
    assert loss["waited"]["uses"]["communicating"] == pytest.approx((24 - lead) * 0.020, rel=0.01)
    assert [one["last_rank"] for one in answer["trace"]["collectives"]] == [2] * 8
    assert [(gpu["rank"], gpu["gpu_index"]) for gpu in answer["account"]["gpus"]] == [(n, n)
                                                                                      for n in range(4)]
    assert [uses_in_ns(answer, number) for number in range(4)] == [ranks[n].uses(n) for n in range(4)]


@pytest.mark.parametrize("late, last", [((), None), (lambda step: [step % 4], [0, 1, 2, 3] * 2)],
                         ids=["none", "in turns"])
def test_ranks_that_are_alike_have_no_culprit(gpuwhy, late, last):
    folder = save_ranks(gpuwhy.folder / "job", [rank_of(number, late) for number in range(4)])
    answer = explained(gpuwhy, *folder.iterdir())
    assert answer["culprit_ranks"] == [] and len(answer["ranks"]) == 4
    assert answer["status"] == ("losing_time" if last else "healthy")
    assert not last or [one["last_rank"] for one in answer["trace"]["collectives"]] == last


def test_collectives_meet_only_within_their_group(gpuwhy):
    ranks = [rank_of(number, [3] * (number > 1),
                     **{"Collective name": "allreduce", "Process Group Name": number // 2,
                        "Process Group Ranks": f"[{number & 2}, {number | 1}]"})
             for number in range(4)]
    answer = explained(gpuwhy, save_ranks(gpuwhy.folder / "job", ranks, size=64))
    assert {one["ranks"] for one in answer["trace"]["collectives"]} == {2}
    assert [rank["rank"] for rank in answer["jobs"][0]["ranks"] if rank["waited_s"] > 0.01] == [2]
    assert "has 64 ranks, and the traces are of 4" in output(gpuwhy, "explain", "job").out


def test_processes_of_one_export_are_ranks_though_their_ids_collide(gpuwhy):
    timeline = rank_of(0, [1])
    timeline.events += rank_of(1, [1]).events
    answer = explained(gpuwhy, timeline.export(gpuwhy.folder / "t.sqlite"))
    assert answer["culprit_ranks"] == [1] and answer["losses"][0]["culprit"]["pid"] == PID + 1
    assert "DataLoader" in answer["losses"][0]["summary"]


@pytest.mark.parametrize("how", ["joined", "sorted", "floats"])
def test_traces_that_were_merged(gpuwhy, how):
    timeline, other = training(within(OWN_LOADER)), Timeline(PID + 1, 1)
    other.launches = 1000 * (how == "sorted")
    timeline.events += training(within(("user_annotation", "save")), timeline=other).events
    if how == "sorted":
        timeline.events.sort(key=lambda event: (event["start"], event["cat"]))
    text = re.sub(r'("(device|correlation)": \d+)', r"\1.0" if how == "floats" else r"\1", timeline.text())
    (gpuwhy.folder / "t.json").write_text(text)
    losses = explained(gpuwhy, gpuwhy.folder / "t.json")["losses"][:2]
    assert sorted((loss["gpus"], loss["routine"], loss["scope"]) for loss in losses) == [
        ([0], "data_loader", None), ([1], None, "save")]


def test_a_loss_of_one_rank_is_not_every_ranks(gpuwhy):
    ranks = [training(within(WORKERS), pause=pause, work=70 * MS - pause,
                      timeline=Timeline(PID + number, number))
             for number, pause in enumerate([100 * US, 100 * US, 30 * MS, 100 * US])]
    loss = explained(gpuwhy, save_ranks(gpuwhy.folder / "job", ranks))["losses"][0]
    assert loss["ranks"] == [2] and "4 times" in loss["summary"]


@pytest.mark.parametrize("members", [{}, {"distributedInfo": {"rank": 0}}], ids=["alone", "a rank"])
def test_of_a_profilers_folder_the_newest_run_is_taken(gpuwhy, members):
    for pid, second, pause in (9000, 0, 30 * MS), (500, 5000, 30 * MS), (500, 5002, MS):
        newest = gpuwhy.folder / f"host_{pid}.{BASE_NS + second * 10**9}.pt.trace.json"
        training(pause=pause).save(newest, offset=second * 10**9, **members)
    (gpuwhy.folder / "latest.json").symlink_to(newest)
    run = output(gpuwhy, "explain", ".")
    assert run.out.startswith("The GPU worked 98%") and "an earlier run or cycle: 2" in run.err


@pytest.mark.parametrize("name, data, words", [
    ("rank4.json", b"", "is empty"), ("config.json", b'{"schemaVersion": 2}', "has no events"),
    ("ui.json", b'[{"ph":"X","name":"paint","cat":"blink","ts":1,"dur":1}]', "none of the events"),
    ("a.nsys-rep", b"NVIDIA Tegra Profiler Report 2025\n", "nsys export")])
def test_a_folders_other_files_are_named_and_left_out(gpuwhy, name, data, words):
    (gpuwhy.folder / name).write_bytes(data)
    assert words in output(gpuwhy, "explain", ".", code=1).err
    save_ranks(gpuwhy.folder, [rank_of(number, [2]) for number in range(4)])
    run = output(gpuwhy, "explain", ".")
    assert "The straggler is rank 2" in run.out and re.search(f"{name} .*{words}", run.err)


def test_of_one_ranks_files_the_last_is_taken(gpuwhy):
    for name, pause in ("w.9.json", 30 * MS), ("w.10.json", MS):
        training(pause=pause).save(gpuwhy.folder / name, distributedInfo={"rank": 0})
    (gpuwhy.folder / "metrics.csv").write_text("loss\n1\n")
    run = output(gpuwhy, "explain", ".")
    assert "Healthy" in run.out and "an earlier run or cycle: 1" in run.err


def test_runs_that_did_not_overlap_are_called_no_ranks(gpuwhy):
    paths = [training().save(gpuwhy.folder / f"{offset}.json", offset=offset) for offset in (0, 10**12)]
    assert "did you mean compare" in output(gpuwhy, "explain", *paths).err


def test_one_gpu_can_be_chosen(gpuwhy, explain):
    timeline = Timeline.at_random(1, devices=(2, 5))
    assert [gpu["gpu_index"] for gpu in explain(timeline, "-g", 5)["account"]["gpus"]] == [5]
    assert "has no GPU 0" in output(gpuwhy, "explain", "t.json", "-g", 0, code=2).err
    assert "--thread is for recordings" in output(gpuwhy, "explain", "t.json", "--thread", "x", code=2).err


def test_compare(gpuwhy):
    training(pause=MS).save(gpuwhy.folder / "a.json.gz")
    training(within(OWN_LOADER), work=44 * MS).export(gpuwhy.folder / "b.sqlite")
    assert "Passed" in output(gpuwhy, "compare", "a.json.gz", "a.json.gz", "--threshold", 5).out
    text = output(gpuwhy, "compare", "a.json.gz", "b.sqlite", "--threshold", 5, code=3).out
    assert re.match(r"80% slower \(80 to 81\)\. 7[01] points: new: main thread loading batches", text)
    assert "+9.8  kernel gemm, 10.0 to 11.0 ms" in text
    assert "A step took 41.0 ms in A, and 74.0 ms in B" in text
    training(pause=MS, work=30 * MS, timeline=Timeline(device=2)).save(gpuwhy.folder / "c.json")
    text = output(gpuwhy, "compare", "a.json.gz", "c.json").out
    assert text.startswith("Better: 24% faster") and "gone" not in text


def test_stacks(gpuwhy):
    hold_up = within(*frames("train.py(1): <module>", "train.py(9): prepare"), ("cpu_op", "aten::sort"))
    training(hold_up).save(gpuwhy.folder / "t.json")
    lost, spent = output(gpuwhy, "stacks", "t.json").out.split("\n\n")
    assert "prepare (train.py:9)" in lost.split("\n")[1] and "prepare (train.py:9)" in spent.split("\n")[1]
    stack = r"main;<module> \(train.py:1\);prepare \(train.py:9\);aten::sort \[operator\] (\d+)\n"
    for words, steps in ([], 5), (["--lost"], 4), (["08:00:00.070", "08:00:00.200", "main"], 2):
        microseconds = re.match(stack, output(gpuwhy, "stacks", "t.json", *words, "--folded").out)[1]
        assert int(microseconds) == pytest.approx(steps * 29980, abs=5)
    assert "no stacks of that thread" in output(gpuwhy, "stacks", "t.json", "nobody", code=1).err


def test_the_report_has_charts_and_tables(gpuwhy, browser):
    ranks = [rank_of(number, [1]) for number in range(2)]
    ranks[1].add("cpu_op", "</table><b>x", 0, 500 * MS)
    save_ranks(gpuwhy.folder / "job", ranks)
    assert "wrote job-report.html" in output(gpuwhy, "report", "job/").err
    browser.get((gpuwhy.folder / "job-report.html").as_uri())
    text = browser.execute_script("return document.body.innerText")
    assert [words for words in ["The straggler is rank 1", "host8.json.gz", "</table><b>x", "gemm",
                                "came last to collectives", "ncclDevKernel_AllReduce"]
            if words not in text] == []
    busy = browser.execute_script("return plots[1].data[1]")  # after the heat map of the ranks
    assert len(busy) == 400 and sum(busy) / 400 == pytest.approx(100 * 264 / 404, abs=1)
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []


def test_an_exports_environment_and_processes_reach_no_output(gpuwhy):
    path = training(within(OWN_LOADER)).export(gpuwhy.folder / "odd ?#%41 name.sqlite")
    before = path.read_bytes()
    for words in ["explain"], ["explain", "--json"], ["report", "-o", "-"], ["stacks"], ["compare", path]:
        run = output(gpuwhy, *words, path)
        assert run.out and not re.search("hunter2|API_TOKEN|secret_project", run.out + run.err)
    assert path.read_bytes() == before and list(gpuwhy.folder.glob("*sqlite*")) == [path]


@pytest.mark.slow
def test_a_trace_that_pytorch_wrote(gpuwhy):
    """It has no GPU, so each of its matrix products is given a kernel."""
    path = gpuwhy.folder / "t.json"
    gpuwhy.exactly(VENDOR.with_name("torch") / "bin/python", ROOT / "tests/workloads/profiled.py",
                   path).finish()
    with pytest.raises(ValueError):
        json.loads(path.read_text())
    answer = explained(gpuwhy, path)
    assert (answer["status"], answer["skipped_lines"], answer["trace"]["step_count"]) == ("unknown", 0, 6)

    text, kernels = path.read_text(), []
    for number, (pid, tid, ts) in enumerate(re.findall(
            r'"name": "aten::mm",\s+"pid": (\d+),\s+"tid": (\d+),\s+"ts": ([\d.]+)', text), 1):
        kernels += [f'{{"ph": "X", "cat": "{category}", "name": "{name}", "pid": {pid}, '
                    f'"tid": {tid}, "ts": {ts}, '
                    f'"dur": 1, "args": {{"device": 0, "correlation": {number}}}}},'
                    for category, name in (("cuda_runtime", "cudaLaunchKernel"), ("kernel", "gemm"))]
    path.write_text(re.sub(r'"traceEvents":\s*\[', lambda start: start[0] + "".join(kernels), text))
    losses = explained(gpuwhy, path)["losses"]
    loader = next(loss for loss in losses if loss["routine"] == "data_loader")
    nap = next(loss for loss in losses if loss["cause"] == "sleeping")
    assert loader["code"]["function"] == "__getitem__" and loader["seconds"] >= 5 * 0.04
    assert (nap["code"]["function"], nap["scope"]) == ("log", 'say "hi"') and nap["seconds"] >= 5 * 0.02
