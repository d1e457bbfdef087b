"""Traces as they really come: broken, cut short, huge, or of another tool."""

import gzip
import lzma
import os
import pty
import random
import resource
import sqlite3
import subprocess

import pytest

from support.programs import GPUWHY
from support.stories import Story, explained, frozen_game
from support.traces import MS, US, Timeline, training, uses_in_ns


def annotated():
    return training(lambda timeline, start, length: timeline.add("user_annotation", "NAME", start, length))


def explain(gpuwhy, data, name="t.json"):
    (gpuwhy.folder / name).write_bytes(data)
    return explained(gpuwhy, gpuwhy.folder / name)


def error_of(gpuwhy, data, name="t", command="explain"):
    (gpuwhy.folder / name).write_bytes(data)
    return gpuwhy.exactly(GPUWHY, command, name, cwd=gpuwhy.folder).finish(1).err


layouts = pytest.mark.parametrize("indent", [None, 0, 2], ids=["one line", "a key a line", "indented"])


@layouts
@pytest.mark.parametrize("written, meant", [
    (b'a"b', 'a"b'), (b'"quoted"', '"quoted"'), (b'ends"', 'ends"'), (b'f("x", "y")', 'f("x", "y")'),
    (b'{"a": "b", "c": 1}', '{"a": "b", "c": 1}'), (b'x"}, y', 'x"}, y'), (b'a"], "b', 'a"], "b'),
    (b"C:\\src\\", "C:\\src\\"), (b"line\none\x01\x1b[2J", "line\none\x01\x1b[2J"), (b"caf\xe9", "caf\ufffd"),
    (b"\\u00e9\\ud83d\\ude00\\ud83d", "é😀\ufffd"),
])
def test_a_name_that_is_no_json_is_read_as_it_was_meant(gpuwhy, indent, written, meant):
    timeline = annotated()
    answer = explain(gpuwhy, timeline.text(indent=indent).encode().replace(b"NAME", written))
    assert (answer["losses"][0]["scope"], answer["skipped_lines"], answer["incomplete"]) == (meant, 0, None)
    assert uses_in_ns(answer) == timeline.uses(0)
    assert "\x1b" not in gpuwhy.exactly(GPUWHY, "explain", gpuwhy.folder / "t.json").finish().out


@pytest.mark.parametrize("value", ["inf", "-nan", "", "undefined", '"a"b"', '["x"y", 1,]'])
def test_an_argument_that_is_no_json_costs_nothing(gpuwhy, value):
    timeline = Timeline.at_random(1, 50)
    answer = explain(gpuwhy, timeline.text().replace('"device"', f'"odd": {value}, "device"').encode())
    assert uses_in_ns(answer) == timeline.uses(0) and answer["skipped_lines"] == 0


@layouts
@pytest.mark.parametrize("place", [0, 20, 10**6], ids=["first", "middle", "last"])
@pytest.mark.parametrize("bad", [
    '{"ph": "X", "cat": "kernel", "name": "half', '{"ph": "X", "cat": "kernel", "args": {"a": [1, {',
    "\0" * 5000,
    '{"ph": "X", "cat": "kernel", "ts": 5, "dur": -1}', '{"ph": "X", "cat": "kernel", "ts": 0, "dur": 0}',
    '{"ph": "X", "cat": "kernel", "ts": "soon", "dur": 1}',
    '{"ph": "X", "cat": "kernel", "ts": 1e40, "dur": 1}',
    '{"ph": "X", "cat": "kernel", "ts": 0, "dur": 1700000000000000}', "17", '{"ph": "X", "a": ' + "[" * 99,
    '{"ph": "X", "cat": "kernel", "name": "%s", "ts": 1, "dur": 1}' % ("x" * 5_000_000),
], ids=lambda bad: repr(bad[-30:]))
def test_one_bad_event_costs_that_event(gpuwhy, indent, place, bad):
    timeline = Timeline.at_random(2, 40)
    expected, first_ns = timeline.uses(0), min(event["start"] for event in timeline.activities(0))
    timeline.events.insert(place, dict(timeline.events[0], name="BAD", cat="cpu_op", args={}))
    text = timeline.text(indent=indent)
    middle = text.index("BAD")
    start, end = text.rindex("{", 0, middle), text.index("}", text.index("}", middle) + 1) + 1
    answer = explain(gpuwhy, (text[:start] + bad + text[end:]).encode())
    assert uses_in_ns(answer) == expected and (answer["skipped_lines"], answer["incomplete"]) == (1, None)
    assert answer["start_ns"] - first_ns == 1_800_000_000 * 10**9
    assert "damaged events skipped: 1" in gpuwhy.started[-1].err


def test_a_broken_member_before_the_events_costs_no_event(gpuwhy):
    text = annotated().text(note="X", distributedInfo={"rank": 3}).replace('"X"', '["a"b\\", {]', 1)
    assert uses_in_ns(explain(gpuwhy, b"\xef\xbb\xbf\r\n" + text.encode())) == annotated().uses(0)


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzipped"])
def test_half_a_file_is_explained_and_never_healthy(gpuwhy, pack):
    data = pack(training(pause=MS, steps=200).text().encode())
    assert explain(gpuwhy, data)["status"] == "healthy"
    for size in range(len(data) // 10, len(data) - 30, len(data) // 9):
        answer = explain(gpuwhy, data[:size])
        assert (answer["status"], answer["incomplete"], answer["skipped_lines"]) == ("unknown", "cut_short",
                                                                                     0)
        assert answer["duration_s"] == pytest.approx(8.2 * size / len(data), abs=0.9)
    run = gpuwhy.exactly(GPUWHY, "compare", *[gpuwhy.folder / "t.json"] * 2, "--threshold", 5).finish(1)
    assert "Not passed" in run.out
    assert "was cut short" in gpuwhy.exactly(GPUWHY, "stacks", gpuwhy.folder / "t.json").finish().err


def test_a_gzip_that_fails_its_check_is_refused(gpuwhy):
    data = gzip.compress(annotated().text().encode() + b" " * 10**6)
    assert "gzip cannot unpack it" in error_of(gpuwhy, data[:-8] + b"\0\0\0\0" + data[-4:])


def test_a_kernel_that_seems_to_last_a_day_costs_only_itself(gpuwhy):
    answer = explain(gpuwhy, training().launch("gemm", 50 * MS, 86400 * 10**9).text().encode())
    assert answer["skipped_lines"] == 1 and uses_in_ns(answer) == training().uses(0)


def test_devices_past_the_limit_are_counted(gpuwhy):
    answer = explain(gpuwhy, training(pause=MS).launch("gemm", MS, MS, device=64).text().encode())
    assert answer["incomplete"] == "hit_limit" and "devices 0 to 63" in gpuwhy.started[-1].err


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """More events than are sorted in memory, in no order, each with a name of its own."""
    count, order = 150_000, list(range(150_000))
    random.Random(1).shuffle(order)
    path = tmp_path_factory.mktemp("large") / "t.json"
    event = ('{"ph":"X","cat":"%s","name":"%s","pid":1,"tid":1,"ts":%d,"dur":%d,'
             '"args":{"device":0,"correlation":%d}},')
    with path.open("w") as file:
        file.write('{"traceEvents":[')
        for i in order:
            file.write(event % ("kernel", f"{'nccl' if i % 2 else 'gemm'}{i}", 1000 * i + 700, 300, i + 1) +
                       event % ("cuda_runtime", "cudaLaunchKernel", 1000 * i + 690, 10, i + 1) +
                       event % ("user_annotation", f"scope{i}", 1000 * i, 650, 0))
        file.write("{}]}")
    return path, {"working": count * 150 * US, "communicating": count * 150 * US, "copying": 0,
                  "idle": (count - 1) * 700 * US}


@pytest.mark.unsanitized
def test_a_large_trace_is_sorted_in_a_file_that_is_not_left_behind(gpuwhy, env, large):
    path, expected = large
    env["TMPDIR"] = str(gpuwhy.folder / "temporary")
    assert "TMPDIR names another" in gpuwhy.exactly(GPUWHY, "explain", path).finish(1).err
    os.mkdir(env["TMPDIR"])
    answer = explained(gpuwhy, path)
    assert uses_in_ns(answer) == expected and answer["losses"][0]["cause"] == "cpu_bound"
    gpuwhy.exactly(GPUWHY, "explain", path,
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (64 << 20, 64 << 20))).finish()
    assert os.listdir(env["TMPDIR"]) == []


def test_a_large_trace_has_a_progress_bar(gpuwhy, env, large):
    ours, theirs = pty.openpty()
    subprocess.run([GPUWHY, "explain", large[0]], stdout=subprocess.DEVNULL, stderr=theirs, check=True,
                   env={**env, **gpuwhy.stepped_env, "STEPPED_CLOCK_READ_NS": str(10**8)})
    os.close(theirs)
    shown = os.read(ours, 65536).decode()
    os.close(ours)
    assert "reading [###" in shown and shown.endswith("\r\033[K")


def database(tmp_path, script):
    with sqlite3.connect(tmp_path / "made") as made:
        made.executescript(script)
    made.close()
    return (tmp_path / "made").read_bytes()


@pytest.mark.parametrize("data, words", [
    (b"NVIDIA Tegra Profiler Report 2025@3@1@90-253135822126v0.\n\0\1", "nsys export --type=sqlite t"),
    (b"NVR\0\1\2", "Nsight Compute"), (b'{"rocprofiler-sdk-tool":[{}]}', "rocprof"),
    (b'"Kind","Agent_Id","Kernel_Name","Start_Timestamp","End_Timestamp"\n', "rocprof"),
    (b'"Index","KernelName","gpu-id","BeginNs","EndNs"\n', "rocprof"),
    (b'{"traceEvents":[{"ph":"M","name":"process_name","pid":2,"args":{"name":"CPU HIP API"}}]}', "rocprof"),
    (b"\n\xa1\xf0\x08\x12\x0e/host:metadata", "XPlane"), (b"\n\x05\x08\x01\x10\x02", "Perfetto"),
    (b'{"traceEvents":[{"ph":"M","name":"process_name","pid":1,"args":{"name":"/device:GPU:0"}}]}', "XPlane"),
    (b'[{"ph":"X","name":"paint","cat":"blink","ts":1,"dur":1}]', "none of the events of torch.profiler"),
    (b"\xef\xbb\xbfApplication,ProcessID,SwapChainAddress,Runtime\n", "PresentMon"),
    (b"# gpu    pid  type    sm   mem   command\n", "pmon"), (b"0.1% Min FPS,1% Min FPS\n1,2", "summary"),
    (b"Mon Jan 4\n+----+\n| NVIDIA-SMI 550.54 |\n", "--query-gpu"),
    (b"2026/04/25 16:06:06.780, 0 %, 2 MiB\n", "noheader"),
    (lzma.compress(b'{"traceEvents":[]}'), "unpack it first"), (b"PK\3\4" + bytes(40), "unpack it first"),
    (b'{"schemaVersion":1,"traceEvents":[]}\n' * 2, "several JSON documents"),
    (gzip.compress(b"SQLite format 3\0"), "gunzip"), (b"SQLite format 3\0" + b"\1" * 200, "export it again"),
    ("CREATE TABLE rocpd_op (a)", "rocprof"), ("CREATE TABLE StringTable (a)", "nvprof"),
    ("CREATE TABLE bookmarks (a)", "no export of Nsight Systems"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_other_formats_are_refused_by_name(gpuwhy, tmp_path, data, words):
    assert words in error_of(gpuwhy, database(tmp_path, data) if isinstance(data, str) else data)


def test_our_own_export_and_commands_that_read_no_traces(gpuwhy):
    exported = frozen_game(Story(gpuwhy)).save().run("export", "-o", "-").out
    assert "gpuwhy export" in error_of(gpuwhy, exported.encode())
    assert "only explain, report" in error_of(gpuwhy, annotated().text().encode(), command="export")


def test_a_view_in_an_export_is_never_run(gpuwhy, tmp_path):
    answer = explain(gpuwhy, database(tmp_path, """
        CREATE TABLE StringIds (id, value);
        CREATE VIEW CUPTI_ACTIVITY_KIND_KERNEL AS WITH RECURSIVE endless(start) AS
            (SELECT 1 UNION ALL SELECT start + 1 FROM endless) SELECT start, start AS end FROM endless"""))
    assert answer["trace"]["activities"] == 0


def test_graphs_that_were_timed_whole_are_work(gpuwhy, tmp_path):
    answer = explain(gpuwhy, database(tmp_path, """
        CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE (start, end, deviceId, graphId);
        INSERT INTO CUPTI_ACTIVITY_KIND_GRAPH_TRACE
            VALUES (10, 50, 1, 7), (60, 90, 1, 7), (95, NULL, 1, 7)"""))
    assert uses_in_ns(answer, 1) == dict(working=70, communicating=0, copying=0, idle=10)
    assert (answer["kernels"][0]["name"], answer["skipped_lines"]) == ("graph 7", 1)
