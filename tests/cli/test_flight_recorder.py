"""`gpuwhy explain` on the dumps of PyTorch's flight recorder."""

import gzip
import json
import os
import pickle
import shutil

import pytest

from support.programs import CAPTURES, GPUWHY, ROOT, VENDOR
from support.stacks import marked_lines
from support.stories import Story, explained

FRAMES = [{"name": "all_reduce", "filename": "/env/site-packages/torch/distributed/distributed_c10d.py",
           "line": 9},
          {"name": "train", "filename": "/home/a/train.py", "line": 54}]
GROUPS = {"0": range(4), "1": [0, 1], "2": [2, 3], "3": [0, 2], "4": [1, 3]}


def entry(sequence, operation="all_reduce", group="0", state="scheduled", size=8):
    return {"pg_id": int(group), "process_group": (group, "default_pg" * (group == "0")), "frames": FRAMES,
            "collective_seq_id": sequence, "profiling_name": f"nccl:{operation}", "state": state,
            "retired": state == "completed", "is_p2p": ">" in operation or "<" in operation,
            "input_sizes": [[size]], "input_dtypes": ["Float"], "duration_ms": 0.5, "time_created_ns": 2**61}


DONE = entry(6, state="completed")


def write(gpuwhy, entries_by_rank, encode=pickle.dumps, name="nccl_trace_rank_{}", counts=()):
    folder = gpuwhy.folder / "dumps"
    folder.mkdir(exist_ok=True)
    for rank, entries in entries_by_rank.items():
        (folder / name.format(rank)).write_bytes(encode({
            "version": "2.10", "entries": entries,
            "pg_status": {str(90 + i): {"last_enqueued_collective": count} for i, count in enumerate(counts)},
            "pg_config": {name: {"desc": "", "ranks": str(list(ranks))} for name, ranks in GROUPS.items()
                          if rank in ranks}}))
    return folder


def one_absent(gpuwhy, **how):
    return write(gpuwhy, {rank: [DONE, *[entry(7)] * (rank != 2)] for rank in range(4)}, **how)


@pytest.mark.parametrize("name, encode", [
    *((f"{protocol}_{{}}", lambda dump, protocol=protocol: pickle.dumps(dump, protocol))
      for protocol in range(2, 6)),
    ("t{}.json", lambda dump: json.dumps(dump).encode()),
    ("t{}.json", lambda dump: json.dumps(dump, indent=2).replace("\n", "\r\n").encode("utf-8-sig")),
    ("t{}.pkl.gz", lambda dump: gzip.compress(pickle.dumps(dump))),
])
def test_the_rank_that_never_came_is_named_with_the_collective(gpuwhy, name, encode):
    answer = explained(gpuwhy, one_absent(gpuwhy, name=name, encode=encode))
    absent, waiting = answer["jobs"][0]["groups"]
    assert (answer["status"], answer["culprit_ranks"], waiting["ranks"]) == ("hung", [2], [0, 1, 3])
    assert (absent["collective"], absent["process_group"], absent["sequence"]) == ("all_reduce", "0", 7)
    assert waiting["code"] == {"function": "train", "file": "/home/a/train.py", "line": 54}


@pytest.mark.parametrize("command, count", [("report", 1), ("export", 1), ("compare", 2)])
def test_other_commands_say_that_dumps_are_for_explain(gpuwhy, command, count):
    refusal = gpuwhy.exactly(GPUWHY, command, *[one_absent(gpuwhy)] * count).finish(1).err
    assert "flight-recorder dumps" in refusal and "only explain" in refusal


def test_dumps_beside_recordings_hide_no_other_error(gpuwhy):
    folder = one_absent(gpuwhy)
    for name, hours in ("a", 0), ("b", 1):
        story = Story(gpuwhy, f"{folder}/{name}")
        story.now_ns += hours * 3600 * 10**9
        story.play(2, 90).save()
    assert "has no run 3" in gpuwhy.exactly(GPUWHY, "report", folder, "--run", 3).finish(2).err


@pytest.mark.parametrize("entries, counts, culprits, trouble", [
    ({0: [entry(3, group="1")], 1: [entry(5, group="4")], 2: [entry(7)], 3: []}, (), [3], "hang"),
    ({0: [entry(1, "recv 0<-1", "3")], 1: [entry(7)], 2: [], 3: [entry(7)]}, (), [2], "hang"),
    ({0: [entry(7)], 1: [entry(7)], 3: [entry(7)]}, (), [2], "hang"),
    ({0: [entry(9)], 1: [entry(7), entry(8), entry(9)], 2: [entry(9)], 3: [entry(9)]}, (), [1], "hang"),
    ({0: [entry(7)], 1: [entry(7)], 2: [entry(3, group="2"), entry(7)], 3: [entry(7)]}, (3,), [2], "hang"),
    ({rank: [entry(7)] for rank in range(4)}, (), [], "hang"),
    ({rank: [entry(7, "broadcast" if rank == 3 else "all_reduce")] for rank in range(4)}, (), [3],
     "mismatch"),
    ({rank: [entry(7, size=9 if rank == 0 else 8)] for rank in range(4)}, (), [0], "mismatch"),
    ({rank: [entry(2, group="4") if rank == 1 else entry(7)] for rank in range(4)}, (), [1], "mismatch"),
    ({rank: [DONE] for rank in range(4)}, (), [], None),
], ids=["victims of victims", "a pipeline", "no dump", "left behind", "left behind, by counts", "all arrived",
        "another collective", "another size", "another group", "nothing pending"])
def test_the_culprits(gpuwhy, entries, counts, culprits, trouble):
    answer = explained(gpuwhy, write(gpuwhy, entries, counts=counts))
    assert (answer["culprit_ranks"], answer["jobs"][0]["trouble"]) == (culprits, trouble)
    assert answer["status"] == ("hung" if trouble else "unknown")


@pytest.mark.parametrize("kept", [0, 40, -5])
def test_a_dump_that_was_cut_short_is_told_of_and_counts_as_none(gpuwhy, kept):
    damaged = write(gpuwhy, {rank: [entry(7)] for rank in range(4)}) / "nccl_trace_rank_1"
    damaged.write_bytes(damaged.read_bytes()[:kept])
    run = gpuwhy.exactly(GPUWHY, "explain", damaged.parent).finish()
    assert "rank 1 left no dump" in run.out and f"{damaged}: it was cut short" in run.err


def test_nothing_in_a_pickle_is_run(gpuwhy):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(gpuwhy.folder / "ran"),)
    run = gpuwhy.exactly(GPUWHY, "explain", write(gpuwhy, {0: [entry(7), Payload()]})).finish(1)
    assert "more than plain data" in run.err and not (gpuwhy.folder / "ran").exists()


def nested(depth):
    return b"]" * depth + b"a" * (depth - 1)


@pytest.mark.parametrize("value, words", [
    (b"]q\x01h\x01a", "no sound pickle"), (nested(10**5), "no dump"),
    (b"(" + b"]" * 2**21 + b"t", "more than any dump"),
    (b"X\xff\xff\xff\x7f", "cut short"), (b"N" * 2**26, "more than 64 MiB"),
], ids=["itself", "deep", "many", "long text", "large"])
def test_a_pickle_past_a_limit_is_refused(gpuwhy, value, words):
    (gpuwhy.folder / "trace_0").write_bytes(b"\x80\x02}X\x09\0\0\0pg_config" + value + b"s.")
    assert words in gpuwhy.exactly(GPUWHY, "explain", gpuwhy.folder / "trace_0").finish(1).err


def test_names_in_a_dump_stay_text(gpuwhy):
    folder = write(gpuwhy, {rank: [entry(7, "all\x1b[2J")] * (rank > 0) for rank in range(4)})
    assert "never entered all?[2J" in gpuwhy.exactly(GPUWHY, "explain", folder).finish().out


@pytest.mark.parametrize("name, culprits, collective", [
    ("lock_gil_1st", [9, 14], ("all_to_all", "72", 45265)),
    ("gpu_error_1st", [12, 14], ("all_to_all", "74", 20530))])
def test_real_dumps_of_sixteen_ranks(gpuwhy, name, culprits, collective):
    if not CAPTURES.exists():
        pytest.skip("the captures are not in ../shared")
    folder = shutil.copytree(CAPTURES / "traces/flight-recorder" / name, gpuwhy.folder / name,
                             ignore=shutil.ignore_patterns("*.log"))
    group = explained(gpuwhy, folder)["jobs"][0]["groups"][0]
    assert (group["ranks"], group["collective"], group["process_group"], group["sequence"]) == (culprits,
                                                                                                *collective)
    assert explained(gpuwhy, *folder.iterdir())["culprit_ranks"] == culprits


@pytest.mark.slow
@pytest.mark.parametrize("fault, trouble", [("absent", "hang"), ("other_group", "mismatch"),
                                            ("other_collective", "mismatch"), ("none", None)])
def test_real_pytorch_on_gloo(gpuwhy, env, fault, trouble):
    program = ROOT / "tests/workloads/flight.py"
    env.update(GLOO_SOCKET_IFNAME="lo", TORCH_FR_BUFFER_SIZE="100", OMP_NUM_THREADS="1")
    for rank in [gpuwhy.exactly(VENDOR.with_name("torch") / "bin/python", program, gpuwhy.folder, rank, fault)
                 for rank in range(3)]:
        rank.finish()
    for folder in "waiting/pickled", "waiting/json", "after/pickled", "after/json":
        answer = explained(gpuwhy, gpuwhy.folder / folder)
        assert (answer["culprit_ranks"], answer["jobs"][0]["trouble"]) == ([1] * bool(trouble),
                                                                           trouble), folder
        if trouble and "pickled" in folder:
            assert answer["jobs"][0]["groups"][1]["code"]["line"] == marked_lines(program)["reduce"]
