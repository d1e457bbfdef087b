"""The CUDA library, between a fake driver and a fake CUPTI whose buffers the real CUPTI walks."""

import json
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.cpp import build
from support.cupti import NEWEST_VERSION, SOURCES, VERSIONS, build_fakes, toolkit
from support.logs import Logs
from support.programs import BUILD, GPUWHY, ROOT, VENDOR
from support.stories import explained
from support.traces import Timeline, real_traces, uses_in_ns

pytestmark = pytest.mark.skipif(not toolkit(VENDOR, NEWEST_VERSION),
                                reason="NVIDIA's files are absent; see tools/vendor_files.sh")
every_version = pytest.mark.parametrize("version", VERSIONS)
SAXPY = "_Z5saxpyifPfS_"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    return {version: build_fakes(tmp_path_factory.mktemp("cupti"), VENDOR, version) for version in VERSIONS}


@pytest.fixture
def version():
    return VERSIONS[-1]


@pytest.fixture
def program(programs, version, env):
    env.update(LD_LIBRARY_PATH=str(programs[version].with_name("lib")))
    return programs[version]


@pytest.fixture
def traced(launch, program):
    def run(*lines, options=()):
        run.last = launch(program, options=["--summary", *options])
        run.last.tell(*lines)
        return run.last.finish()
    return run


def frames(signals, name, **tags):
    return {frame["name"]: (frame["value"], frame["samples"])
            for metric in signals.named(f"cuda_{name}_nanoseconds", **tags)
            for frame in metric["stats"]["frames"]}


def division(signals, device=0):
    return {name: ns for name, (ns, _) in frames(signals, "device_time", device=str(device)).items()}


def by_kind(signals, name):
    return {metric["tags"]["kind"]: metric["stats"]["total"] for metric in signals.named(name)}


@pytest.mark.parametrize("version", [*VERSIONS, NEWEST_VERSION])
def test_our_declarations_are_nvidias(version):
    subprocess.run(["cc", "-fsyntax-only", "-Werror", "-I", ROOT / "src", "-isystem",
                    toolkit(VENDOR, version) / "include", SOURCES / "cupti_layout.c"], check=True)


@every_version
def test_every_kind_of_record(traced):
    copies = ["other", "host_to_device", "device_to_host", "host_to_array", "array_to_host", "array_to_array",
              "array_to_device", "device_to_array", "device_to_device", "host_to_host"]
    fills = ["unknown", "pageable", "pinned", "device", "array", "managed", "device_static", "managed_static"]
    signals = traced(
        f"kernel 1000 1700 0 7 100 400 {SAXPY}", f"kernel 2000 2500 1 7 1500 2100 {SAXPY}",
        "kernel 3000 3000",
        "kernel 0 0 never_ran", "kernel 9 8 backwards", "peer 10 60 777", "copy 10 11 99 5",
        *(f"copy 10 {20 + kind} {kind} {1000 + kind}" for kind in range(10)),
        *(f"fill 10 {30 + kind} {kind} {2000 + kind}" for kind in range(8)),
        *(f"sync 10 {40 + kind} {kind}" for kind in range(5)), options=["--cuda-allow", "latency"])
    assert frames(signals, "kernels") == {SAXPY: (1200, 2), "(other)": (0, 1)}
    assert frames(signals, "memcpy") == {**{name: (10 + kind, 1) for kind, name in enumerate(copies)},
                                         "other": (11, 2), "peer_to_peer": (50, 1)}
    assert by_kind(signals, "cuda_memcpy_bytes") == {
        **{name: 1000 + kind for kind, name in enumerate(copies)}, "other": 1005, "peer_to_peer": 777}
    assert frames(signals, "memset") == {name: (20 + kind, 1) for kind, name in enumerate(fills)}
    assert by_kind(signals, "cuda_memset_bytes") == {name: 2000 + kind for kind, name in enumerate(fills)}
    assert frames(signals, "sync") == {"unknown": (30, 1), "event": (31, 1), "stream_wait_event": (32, 1),
                                       "stream": (33, 1), "context": (34, 1)}
    assert [[signals.stats(f"cuda_{kind}_delay_nanoseconds")[key] for key in ("min", "max")]
            for kind in ("submit", "start")] == [[300, 600], [0, 600]]
    assert signals.totals("cuda_untimed_records") == [2] and not signals.named("cuda_dropped_records")
    assert "saxpy(int, float, float*, float*)" in traced.last.run.err


def test_launches_are_shown_as_jobs(traced):
    signals = traced(f"kernel 1000 1700 0 7 100 400 {SAXPY}", options=["--jobs"])
    assert [signals.stats(f"cuda_{stage}_nanoseconds")["sum"]
            for stage in ("submit_delay", "start_delay", "run_time", "latency")] == [300, 600, 700, 1600]
    assert re.search(r", cuda +1 .* 19% +38% +44%$", traced.last.run.err, re.MULTILINE), traced.last.run.err


def test_jobs_shows_the_launches_of_a_running_program(gpuwhy, launch, program, screen):
    run = launch(program, options=["--cuda-allow", "latency"])
    run.tell(f"kernel 1000 1700 0 7 100 400 {SAXPY}")
    signals = run.signals(lambda signals: signals.named("cuda_kernels_nanoseconds")
                          and frames(signals, "kernels"))
    pid = signals.named("cuda_kernels_nanoseconds")[0]["tags"]["process.pid"]
    answer = json.loads(gpuwhy.exactly(GPUWHY, "jobs", "-p", pid, "-d", 2, "--json").finish().out)
    assert [(group["pid"], group["runtime"]) for group in answer["launches"]] == [(int(pid), "cuda")]
    table = screen("jobs", "-p", pid)
    assert table.shows(", cuda 1 ").count(", cuda") == 1
    table.press("C-c").finish()
    run.finish()


@pytest.mark.parametrize("seed", range(3))
def test_busy_time_is_the_union_in_whatever_order_records_come(traced, seed):
    chance = random.Random(seed)
    starts = [chance.randrange(1, 200_000) for _ in range(3000)]
    spans = [(chance.choice(["kernel", "kernel", "copy"]), start, start + chance.choice([0, 9, 40, 300]),
              chance.randrange(2))
             for start in starts]
    signals = traced(*(f"kernel {start} {end} {device} k" if kind == "kernel" else f"copy {start} {end} 1"
                       for kind, start, end, device in spans))
    for device in 0, 1:
        own = [span for span in spans if (span[3] if span[0] == "kernel" else 0) == device]
        busy = {ns for _, start, end, _ in own for ns in range(start, end)}
        work = {ns for kind, start, end, _ in own if kind == "kernel" for ns in range(start, end)}
        idle = max(span[2] for span in own) - min(span[1] for span in own) - len(busy)
        assert signals.stats("cuda_busy_nanoseconds", device=str(device))["total"] == len(busy)
        assert {"transfer": 0, **division(signals, device)} == {
            "work": len(work), "transfer": len(busy - work), "launch_gap": idle}


def test_gaps_are_told_apart_and_named_by_what_ends_them(traced):
    signals = traced(
        "kernel 1000 2000 a", "kernel 7000 8000 b",
        "sync 7500 9000 3", "kernel 38000 39000 c", "kernel 41000 42000 b",
        "sync 41000 43000 2", "kernel 45000 46000 b",
        "copy 46000 47000 2 4 0 2", "kernel 547000 548000 c",
        "copy 548000 549000 2 4 1 2", "kernel 1049000 1050000 a",
        "sync 1049000 1051000 4", "copy 9050000 9050001 1")
    assert division(signals) == {"work": 7000, "transfer": 2001, "launch_gap": 5000 + 2000 + 3000,
                                 "sync_gap": 30000 + 500000, "host_gap": 500000 + 8000000}
    assert frames(signals, "gaps") == {"a": (500000, 1), "b": (10000, 3), "c": (530000, 2),
                                       "(memcpy host_to_device)": (8000000, 1)}


def graphsignal_name(signature):
    digest = 1469598103934665603
    for byte in signature.encode():
        digest = (digest ^ byte) * 1099511628211 % 2**64
    return f"{digest:016x}"


GRAPHS = ["instantiate 1 2 b #1 ka b #13 #2", "instantiate 3 4 #2 #13 b b #1 ka", "graph 100 200 2",
          "graph 300 500 3", "graph 600 607 9", "kernel 100 150 0 7 0 0 2 b", "kernel 900 901 alone"]


@pytest.mark.parametrize("version", VERSIONS[1:])
def test_like_graphs_have_one_name(traced):
    signals = traced(*GRAPHS, options=["--cuda-allow", "graph-names"])
    name = graphsignal_name("kernel[name=b,calls=2];kernel[name=ka,calls=1];memcpy[calls=1];memset[calls=1];"
                            "other[calls=1];")
    assert frames(signals, "graphs") == {name: (300, 2), "graph_9": (7, 1)}
    assert list(frames(signals,
                       "kernels")) == ["alone"] and signals.stats("cuda_graph_trace_mode")["value"] == 0


@pytest.mark.parametrize("version, options, variable", [
    ("13.1", ["--cuda-graph-trace", "node"], "graph"), ("12.9", [], "node"), ("12.2", [], "")])
def test_the_kernels_in_graphs(traced, env, options, variable):
    env.update(GRAPHSIGNAL_CUDA_GRAPH_TRACE=variable)
    signals = traced(*GRAPHS, options=options)
    assert frames(signals, "kernels") == {"b": (50, 1), "alone": (1, 1)} and not frames(signals, "graphs")
    assert signals.stats("cuda_graph_trace_mode")["value"] == 1


@pytest.mark.parametrize("number, stamps, traces_whole_graphs", [
    (22, False, False), (23, False, False), (24, False, True), (130400, False, True), (130401, True, True)])
def test_nothing_that_is_known_to_hang_or_crash_is_used(traced, env, number, stamps, traces_whole_graphs):
    env.update(FAKE_CUPTI_VERSION=str(number))
    signals = traced(f"kernel 1000 1700 0 7 100 400 {SAXPY}", *GRAPHS)
    assert bool(signals.named("cuda_start_delay_nanoseconds")) == stamps
    assert signals.stats("cuda_run_time_nanoseconds")["max"] == 700
    # To name a graph, the driver would have to be called inside a callback.
    names = {"graph_2", "graph_3", "graph_9"} if traces_whole_graphs else set()
    assert set(frames(signals, "graphs")) == names


def test_a_cupti_that_crashes_is_used_only_if_that_is_allowed(traced, env):
    env.update(FAKE_CUPTI_VERSION="130000")
    assert not frames(traced("kernel 1 2 k"), "kernels") and "CUPTI 13.0 can crash" in traced.last.run.err
    assert frames(traced("kernel 1 2 k", options=["--cuda-allow", "any-version"]), "kernels") == {"k": (1, 1)}


def has_ended(signals):
    return [metric["tags"]["reason"] for metric in signals.named("cuda_tracing_fault")]


@pytest.mark.parametrize("version, variables, lines, reason", [
    ("12.2", {"FAKE_CUPTI": "hoarding"}, ["flood 400000 1 1"], "ended_by_backlog"),
    ("13.1", {}, ["kernel 0 0 k"] * 10_000, "ended_without_times"),
    pytest.param("13.1", {}, ["flood 20000000 1 1"], "ended_at_record_limit", marks=pytest.mark.slow)],
    ids=["backlog", "no times", "record limit"])
def test_a_trace_ends_before_it_does_harm(launch, program, env, variables, lines, reason):
    env.update(variables)
    run = launch(program)
    run.tell(*lines)
    assert has_ended(run.signals(has_ended)) == [reason]
    run.finish()
    assert "has ended, and the GPU's load stands in" in run.run.err


def build_profiler(program, version, folder, *flags):
    return build(folder, "cc", "-shared", "-fPIC", "-isystem", toolkit(VENDOR, version) / "include",
                 SOURCES / "cupti_profiler.c", *program.with_name("lib").iterdir(), *flags,
                 output="libprofiler.so")


@pytest.mark.parametrize("only_buffers", [False, True], ids=["subscribing", "only buffers"])
@pytest.mark.parametrize("is_loaded_first, flags", [
    (False, []), (True, ["-Wl,-z,now,-z,relro"]), (True, ["-fno-plt"])], ids=["later", "sealed", "no plt"])
def test_the_programs_own_profiler_wins(launch, program, version, env, tmp_path, only_buffers,
                                        is_loaded_first, flags):
    profiler = build_profiler(program, version, tmp_path, *flags)
    env.update({"ONLY_BUFFERS": "1"} if only_buffers else {})
    run = launch(program, *[profiler] * is_loaded_first)
    run.tell("kernel 1 2 before", f"profile {profiler}", "kernel 5 6 after")
    assert frames(run.finish(), "kernels") == {"before": (1, 1)}
    assert run.run.out == "profiler: result 0, 2 records\n"
    assert "the program's own profiler needs CUPTI" in run.run.err


def test_a_later_import_gets_the_cupti_that_it_needs(launch, program, version, tmp_path):
    """As a wheel does, it brings a newer one of the same name, with one more function."""
    (tmp_path / "newer.c").write_text("int cuptiNewer(void) { return 0; }")
    (tmp_path / "torch.c").write_text("int cuptiNewer(void); int use(void) { return cuptiNewer(); }")
    newer = build(tmp_path, "cc", "-shared", "-Wl,-soname,libcupti.so.13", "newer.c", output="libcupti.so.13")
    torch = build(tmp_path, "cc", "-shared", "-fPIC", "torch.c", newer,
                  "-Wl,--disable-new-dtags,-rpath,$ORIGIN", output="libtorch.so")
    run = launch(program)
    run.tell(f"load {torch}", "sleep 200", "kernel 1 2 after")
    assert frames(run.finish(), "kernels") == {"after": (1, 1)}


def test_a_profiler_that_brings_another_copy_of_cupti_wins_too(launch, program, version, tmp_path):
    shutil.copytree(program.with_name("lib"), tmp_path / "lib")
    profiler = build_profiler(tmp_path / "program", version, tmp_path,
                              "-Wl,--disable-new-dtags,-rpath,$ORIGIN/lib")
    run = launch(program)
    # By the time that a later kernel is recorded, the library has been noticed.
    for count in 1, 2:
        run.tell(f"load {profiler}", "kernel 1 2 before")
        run.signals(lambda signals: frames(signals, "kernels") == {"before": (count, count)})
    run.tell(f"profile {profiler}")
    assert has_ended(run.finish()) == ["ended_for_profiler"] and run.run.out.startswith("profiler: result 0,")


@pytest.mark.parametrize("place", ["nvidia/cu13/lib/libcupti.so.13", "torch/lib/libcupti.so.13",
                                   "torch/lib/libcupti-ae79a72e.so.13", "../../libcupti.so.13"])
def test_python_gets_its_own_cupti_before_it_has_imported_any(launch, program, env, tmp_path, place):
    """With the toolkit's instead, the program's profiler would bring a second copy."""
    own = tmp_path / "lib/python3.12/site-packages" / place
    own.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(program.with_name("lib") / "libcupti.so.13", own)
    shutil.copytree(program.with_name("lib"), tmp_path / "toolkit/lib64")
    env["CUDA_HOME"] = str(tmp_path / "toolkit")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python3").symlink_to(program)
    run = launch(tmp_path / "bin/python3")
    run.tell("kernel 1 2 k")
    pid = run.signals(lambda signals: frames(signals, "kernels")).named("cuda_kernels_nanoseconds")[0]["tags"]
    assert str(own.resolve()) in Path(f"/proc/{pid['process.pid']}/maps").read_text()
    run.finish()


@pytest.mark.slow
def test_after_its_trace_has_ended_a_job_is_judged_by_its_load(launch, program, version, gpuwhy, nvml, env,
                                                               tmp_path):
    env["LD_LIBRARY_PATH"] += f":{BUILD}/tests/nvml_current:{program.with_name('lib')}"
    nvml.card(utilization="97 40")
    run = launch(program)
    run.tell("run 2000 100000 1000 k", f"profile {build_profiler(program, version, tmp_path)}", "sleep 3000")
    run.finish()
    assert explained(gpuwhy, run.run.prefix)["status"] == "healthy" and "Healthy" in run.run.err


def test_a_wrong_risk(gpuwhy):
    run = gpuwhy.exactly(GPUWHY, "run", "--cuda-allow", "latency,", "--", "true").finish(2)
    assert "--cuda-allow must be a list of" in run.err


def test_a_wrong_graph_mode(gpuwhy):
    run = gpuwhy.exactly(GPUWHY, "run", "--cuda-graph-trace", "nodes", "--", "true").finish(2)
    assert "--cuda-graph-trace must be graph or node, not 'nodes'" in run.err


def test_names_that_are_too_long_or_too_many(traced):
    long = "x" * 5000
    signals = traced(f"kernel 1 2 {long}a", f"kernel 1 3 {long}b", f"kernel 1 4 {long}a",
                     *(f"kernel 1 2 k{i}" for i in range(5000)))
    kernels = frames(signals, "kernels")
    assert sorted(figures for name, figures in kernels.items() if name[0] == "x") == [(2, 1), (4, 2)]
    assert len(kernels) == 4096 and sum(count for _, count in kernels.values()) == 5003


def test_a_name_at_the_address_of_an_earlier_one(launch, program):
    run = launch(program)
    for count, name in enumerate(["ab", "abc", "a", "ab"], 1):
        run.tell(f"reloaded 1 2 {name}")
        run.signals(lambda signals: sum(n for _, n in frames(signals, "kernels").values()) == count)
    assert frames(run.finish(), "kernels") == {"ab": (2, 2), "abc": (1, 1), "a": (1, 1)}


def test_exit_flushes_and_what_found_no_buffer_is_counted(traced, env):
    env.update(FAKE_CUPTI="hoarding")
    signals = traced("flood 400000 1 1", "fork")
    kept = sum(count for kind in ("kernels", "memcpy", "sync") for _, count in frames(signals, kind).values())
    assert kept > 250_000 and signals.totals("cuda_dropped_records") == [400_000 - kept]
    assert "dropped CUDA records" in traced.last.run.err


def test_few_records_arrive_though_the_gpu_is_never_idle(launch, program, env):
    env.update(FAKE_CUPTI="busy")
    run = launch(program)
    run.tell(*["kernel 1 2 k"] * 5)
    run.signals(lambda signals: frames(signals, "kernels") == {"k": (4, 4)})
    assert frames(run.finish(), "kernels") == {"k": (5, 5)}


def test_a_collective_counts_only_while_no_other_kernel_hides_it(traced):
    signals = traced("kernel 1000 3000 gemm", "kernel 2000 7000 ncclDevKernel_AllReduce_Sum_f32_RING_LL")
    assert division(signals) == {"work": 2000, "collective": 4000}


def test_a_poll_is_no_wait_and_a_graph_may_begin_on_the_host(traced):
    signals = traced("kernel 1000 2000 1 k", "poll 1500 2001", "host_graph 3000 4000 1")
    assert division(signals, 1) == {"work": 2000, "launch_gap": 1000} and not frames(signals, "sync")


def test_nor_is_a_query_that_finds_the_work_done(traced):
    signals = traced("kernel 1000 2000 k", "sync 2500 2600 1", "kernel 3000 4000 k", "sync 3900 4100 1",
                     "kernel 4500 5000 k")
    assert division(signals) == {"work": 2500, "launch_gap": 1000, "sync_gap": 500}


def test_a_reset_loses_nothing(traced):
    assert frames(traced(*["kernel 1 2 k", "reset"] * 50), "kernels") == {"k": (50, 50)}


@pytest.mark.parametrize("variables, message", [
    ({"FAKE_CUPTI": "taken"}, "another profiler holds CUPTI"),
    ({"FAKE_CUPTI": "failing"}, "CUPTI would not start"),
    ({"FAKE_CUPTI": "stuck"}, "CUPTI did not give them in time"),
    ({"GPUWHY_CUPTI": ""}, "there is no libcupti"),
    ({"GPUWHY_CUPTI": "libm.so.6"}, "there is no libcupti"),
    ({"FAKE_DRIVER_VERSION": "11080"}, "there is no libcupti")])
def test_the_program_runs_on_without_tracing(launch, program, env, variables, message):
    env.update(variables)
    run = launch(program)
    assert not frames(run.finish(), "kernels") and message in run.run.err


@every_version
def test_the_real_cupti_without_a_gpu_does_no_harm(launch, program, env, version):
    if shutil.which("nvidia-smi"):
        pytest.skip("there is a GPU")
    env.update(LD_LIBRARY_PATH=str(toolkit(VENDOR, version) / "lib"))
    run = launch(program)
    run.finish()
    assert "CUPTI would not start" in run.run.err


@pytest.mark.parametrize("place", ["loaded", "named", "home", "pip", "wheel"])
def test_the_processs_own_cupti_is_found(launch, program, programs, env, tmp_path, place):
    """Another major version is within easy reach."""
    env.update(LD_LIBRARY_PATH=str(programs["12.9"].with_name("lib")))
    path = tmp_path / {"home": "lib64", "pip": "cuda_cupti/lib",
                       "wheel": "site-packages/nvidia/cu13/lib"}.get(place, "") / "libcupti.so.13"
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(program.with_name("lib") / path.name, path)
    loaded = [path] if place == "loaded" else []
    env.update({"named": {"GPUWHY_CUPTI": str(path)}, "home": {"CUDA_HOME": str(tmp_path)}}.get(place, {}))
    others = {"pip": "cuda_runtime/lib/libcudart.so.13", "wheel": "site-packages/cupy/_core.so"}
    if other := others.get(place):
        loaded = [tmp_path / other]
        loaded[0].parent.mkdir(parents=True)
        subprocess.run(["cc", "-shared", "-x", "c", "/dev/null", "-o", *loaded], check=True)
    run = launch(program, *loaded)
    run.tell("kernel 1 2 k")
    assert frames(run.finish(), "kernels") == {"k": (1, 1)}


def test_a_timeline_is_on_the_recordings_clock(traced, gpuwhy, tmp_path):
    lines = "now", f"kernel 1000 51000 1 7 {SAXPY}", "kernel 2000 9000 1 13 other", "graph 60000 70000 5"
    traced(*lines, options=["--timeline"])
    run = traced.last.run
    first, _, graph = Logs(run.prefix).lines("kernel", type="kernel")
    assert abs(first["ts_start_ns"] - int(run.out) - 1000) < 10**8 and graph["name"] == "graph_5"
    assert [first[key] for key in ("name", "duration_ns", "grid", "block", "num_regs", "static_shared_bytes",
                                   "dyn_shared_bytes", "local_bytes")] == [
        SAXPY, 50000, "(80,2,1)", "(256,1,3)", 32, 1024, 512, 16]
    gpuwhy.exactly(GPUWHY, "export", run.prefix, "-o", tmp_path / "trace.json").finish()
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    tracks = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    assert {(event["name"], event["dur"], tracks[event["tid"]]) for event in events if event["cat"] ==
            "kernel"} == {
        ("saxpy(int, float, float*, float*)", 50, "Kernels of GPU 1, stream 7"),
        ("other", 7, "Kernels of GPU 1, stream 13"), ("graph_5", 10, "Kernels of GPU 0, stream 0")}
    gpuwhy.exactly(GPUWHY, "report", run.prefix, "-o", tmp_path / "report.html").finish()
    page = (tmp_path / "report.html").read_text()
    assert re.search(r"<td>saxpy\(int, float, float\*, float\*\)</td><td .*?%</td><td>1</td>", page)


def test_there_is_no_timeline_unless_it_is_asked_for(traced):
    traced("now", "kernel 1 2 k")
    assert not Logs(traced.last.run.prefix).path("kernel").exists()


@pytest.mark.slow
def test_a_pause_is_found(traced, gpuwhy):
    traced("run 2000 100000 1000 k", "sleep 2000", "run 2000 100000 1000 k")
    episodes = explained(gpuwhy, traced.last.run.prefix)["episodes"]
    assert max(episodes, key=lambda episode: episode["idle_s"])["root_cause"] == "sleeping"


@pytest.mark.slow
@pytest.mark.parametrize("filling, cause", enumerate(["launch_bound", "sync_bound", "transfer_bound"]))
def test_what_lies_between_kernels_is_named(traced, gpuwhy, filling, cause):
    traced(f"run 4000 20000 60000 {filling} k")
    answer = explained(gpuwhy, traced.last.run.prefix)
    assert answer["steady"]["root_cause"] == cause
    assert answer["steady"]["evidence"]["kernels_running_pct"] == pytest.approx(25, abs=2)


def test_gpuwhys_own_copies_are_not_the_programs(traced, env, tmp_path):
    sources = [path for pattern in ("cuda*.c", "device_*.c", "kernel_*.c", "loaded_*.c", "timeline.c")
               for path in (ROOT / "src/inject").glob(pattern)]
    env.update(CUDA_INJECTION64_PATH=str(build(tmp_path, "cc", "-D_GNU_SOURCE", "-shared", "-fPIC",
                                               "-Wl,-z,nodelete", "-I", ROOT / "src",
                                               "-I", ROOT / "include", *sources, "-pthread", "-ldl")))
    signals = traced("own 5 21", "copy 10 20 2 64 0 0 21 5", "copy 30 34 2 8 0 0 22 5",
                     "copy 34 37 2 8 0 0 21 6")
    assert frames(signals, "memcpy") == {"device_to_host": (7, 2)} and division(signals) == {"transfer": 7}


@pytest.mark.parametrize("mode", ["graph", "node"])
def test_the_check_for_real_cards_tells_right_from_wrong(traced, kit_module, tmp_path, mode):
    metrics = traced("kernel 100 600 0 7 1 2 alone", "kernel 700 701 0 7 3 4 empty", "copy 1 2 1 64",
                     "instantiate 1 2 in_graph",
                     "graph 1000 1200 2", *["kernel 1000 1100 0 7 0 0 2 in_graph"] * 2,
                     options=["--cuda-graph-trace", mode])["metrics"]
    said = dict(kernels=1, kernel_ns=505, graphs=1, kernels_in_graph=2, graph_ns=202, launches=1,
                copied_bytes=64)
    checks = kit_module("cuda_checks")

    def agrees(judge, *figures):
        check = checks.Check(tmp_path, tmp_path, tmp_path, 0)
        check.findings.unlink(missing_ok=True)
        judge(check, *figures, metrics)
        return "DIFFERS" not in check.findings.read_text()
    assert agrees(checks.judge_trace, said) and not agrees(checks.judge_probes)
    for key in said.keys() - {"kernels_in_graph"}:
        assert not agrees(checks.judge_trace, {**said, key: 2 * said[key]})


@pytest.mark.parametrize("source", [1, 2, *(path for path, file in real_traces().items() if file["devices"])],
                         ids=lambda source: getattr(source, "name", "random"))
def test_a_timeline_has_the_same_account_live_and_imported(gpuwhy, traced, source):
    timeline = Timeline.at_random(source) if isinstance(source, int) else Timeline.of_file(source)
    imported = explained(gpuwhy, timeline.save(gpuwhy.folder / "t.json") if isinstance(source, int)
                         else source)
    device = imported["account"]["gpus"][-1]["gpu_index"]
    records = {"kernel": "kernel {} {} 0 7 {name:.4000}", "gpu_memcpy": "copy {} {} {direction}",
               "gpu_memset": "fill {} {} 3"}
    live = division(traced(*(
        records[event["cat"]].format(event["start"] + 1, event["start"] + event["length"] + 1,
                                     name=event["name"],
                                     direction=8 if "DtoD" in event["name"] else 1)
        for event in timeline.activities(device))))
    assert uses_in_ns(imported, device) == {
        "working": live["work"], "communicating": live.get("collective", 0),
        "copying": live.get("transfer", 0),
        "idle": sum(ns for name, ns in live.items() if name.endswith("_gap"))}
