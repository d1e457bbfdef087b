import os
import subprocess
from pathlib import Path

import pytest

from support.cpp import INCLUDE, build
from support.cpp import once
from support.machine import put
from support.programs import BUILD, IS_THREAD_SANITIZED, ROOT, preload, wait_for
from support.runs import PROBE_CASES, strict_json

either_build = pytest.mark.parametrize("program", [PROBE_CASES, f"{PROBE_CASES}_pic"], ids=["exe", "pic"])
STRICT = "-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wcast-qual -Wundef -Werror -O2".split()

USE_EVERYTHING = """
static graphsignal_probe_entry *make(const char *name, graphsignal_instrument_type type) {
    const char *keys[] = {"stage"};
    const char *values[] = {"decode"};
    return graphsignal_probe_register(name, type, keys, values, 1);
}
void elsewhere(graphsignal_probe_entry *counter);
int main(void) {
    graphsignal_probe_entry *ops = make("ops", GRAPHSIGNAL_PROFILE);
    graphsignal_profile_frame *frame = graphsignal_profile_frame_get(ops, "norm");
    uint64_t start = graphsignal_now_ns();
    elsewhere(make("bytes", GRAPHSIGNAL_COUNTER));
    graphsignal_add(make("bytes", GRAPHSIGNAL_COUNTER), 8000);
    graphsignal_set(make("depth", GRAPHSIGNAL_GAUGE), 3);
    graphsignal_record(make("step", GRAPHSIGNAL_HISTOGRAM), 100);
    graphsignal_profile_add(frame, 40);
    graphsignal_profile_add_by_name(ops, "mlp", 900);
    return graphsignal_now_ns() < start || start == 0;
}
"""


@once
@pytest.mark.parametrize("compiler", [
    "gcc -std=c11", "clang -std=c11", "g++ -x c++ -std=c++17", "clang++ -x c++ -std=c++17",
    "gcc -std=c11 -static -s", "musl-gcc -std=c11 -static -s", "gcc -std=gnu17 -flto -fPIC"])
@pytest.mark.parametrize("first", ["", "#include <stdio.h>\n#include <time.h>\n"])
def test_any_compiler_and_include_order(launch, tmp_path, compiler, first):
    include = first + "#include <graphsignal/probe.h>\n#include <time.h>\n#include <signal.h>\n"
    put(tmp_path / "a.c", include + USE_EVERYTHING)
    put(tmp_path / "b.c", include + "void elsewhere(gpuwhy_probe_entry *c) { gpuwhy_add(c, 192); }\n")
    subprocess.run([*compiler.split(), *STRICT, "-I", ROOT / "include/gpuwhy/compat", "a.c", "b.c"],
                   cwd=tmp_path, check=True)
    signals = launch(tmp_path / "a.out").finish()
    assert signals.stats("bytes", stage="decode") == {"total": 8192}
    assert signals.stats("depth") == {"value": 3}
    assert signals.stats("step") == {"count": 1, "sum": 100, "min": 100, "max": 100, "mean": 100,
                                     "p50": 100, "p95": 100, "p99": 100, "bins": [101], "counts": [1]}
    assert signals.stats("ops") == {"frames": [{"name": "mlp", "value": 900, "samples": 1},
                                               {"name": "norm", "value": 40, "samples": 1}]}


def test_identity_null_and_wrong_types(launch):
    run = launch(PROBE_CASES, "identity")
    signals = run.finish()
    tagged, = signals.named("same", a="1", b="2", **{"exported.process.pid": "forged"})
    assert tagged["stats"] == {"total": 10} and tagged["tags"]["process.pid"].isdigit()
    assert signals.totals("same") == [0, 10] and signals.totals("gpuwhy_probe_refused_instruments") == [2]
    assert signals.stats("unused_gauge") == {"value": None} and not signals.named("unused_histogram")
    assert "a second type" in signals["errors"][0]["message"] and "a second type" in run.run.err


@pytest.mark.parametrize("threads, records, rounds", [(4, 20_000, 1), (16, 3, 625), (250, 500, 2)],
                         ids=["racing", "ten thousand brief threads", "more threads than shards"])
@either_build
def test_threads_lose_nothing(launch, program, threads, records, rounds):
    rounds = min(rounds, 60) if IS_THREAD_SANITIZED else rounds  # there a thread takes 3 ms to start
    run = launch(program, "threads", threads, records, rounds)
    signals = run.finish()
    total = threads * rounds * records
    sizes = signals.stats("sizes")
    assert signals.totals("count") == [total] and signals.stats("level") == {"value": 7}
    assert [sizes["count"], sum(sizes["counts"]), sizes["min"], sizes["max"]] == [total, total, 1, records**2]
    assert sizes["sum"] == threads * rounds * sum(i * i for i in range(records + 1))
    frames = signals.stats("frames")["frames"]
    assert len(frames) == min(records, 500) and sum(frame["value"] for frame in frames) == 3 * total
    assert int(run.run.out) < 4 * 2**20 and signals["errors"] == []


@pytest.mark.parametrize("histograms, loses", [(100, False), (1000, True)])
def test_past_the_memory_cap_threads_share_cells_and_then_drops_are_counted(launch, histograms, loses):
    """A file size limit of 2 MiB leaves the threads 0.7 MiB of their own, and the common cells 0.9."""
    signals = launch("prlimit", "--fsize=2097152", PROBE_CASES, "wide", 8, histograms, 20).finish()
    counted = sum(m["stats"]["count"] for m in signals["metrics"] if m["type"] == "histogram")
    dropped = sum(signals.totals("gpuwhy_probe_dropped_values"))
    assert counted + dropped == 8 * histograms * 20 and bool(dropped) == loses


def test_limits(launch):
    run = launch(PROBE_CASES, "limits")
    signals = run.finish()
    assert sum(m["name"][0] == "n" and m["stats"] == {"total": 1} for m in signals["metrics"]) == 4095
    assert len(signals.stats("profile")["frames"]) == 4096
    assert signals.totals("gpuwhy_probe_dropped_instruments") == [5 + 2]
    assert signals.totals("gpuwhy_probe_dropped_frames") == [4 + 1]
    assert "dropped frames" in run.run.err and len(run.run.events("warning")) == 2


@pytest.mark.parametrize("how", ["fork", pytest.param("raw", marks=once), pytest.param(
    "old-kernel", marks=pytest.mark.unsanitized("the sanitizers need madvise themselves"))])
@either_build
def test_forked_children_count_from_zero_and_never_hang(launch, program, how):
    signals = launch(program, "forks", 40, how).finish()
    assert signals.totals("count") == [1] * 40 + [2000]
    assert signals.totals("only_in_children") == [1] * 40
    assert sorted(m["stats"]["frames"][0]["value"] for m in signals.named("frames")) == [1] * 40 + [1000]


def test_brief_and_killed_grandchildren_are_all_recorded(launch):
    run = launch(PROBE_CASES, "brief", 200)
    assert run.finish().totals("last_words") == list(range(1, 201))
    last = {line["tags"]["process.pid"]: line["stats"]["total"] for line in run.run.signal_lines()}
    assert sorted(last.values()) == list(range(1, 201))


def test_a_library_that_is_opened_locally_and_closed_again(launch):
    signals = launch(PROBE_CASES, "plugin", BUILD / "tests/libprobe_plugin.so", 100).finish()
    assert signals.totals("from_plugin") == [5, 1199]


@once
@pytest.mark.parametrize("compiler", ["clang", "musl-gcc"])
def test_a_library_with_hidden_symbols(launch, tmp_path, compiler):
    put(tmp_path / "exports", "{ global: plugin_count; local: *; };")
    build = [compiler, "-O2", "-D_GNU_SOURCE", "-I", ROOT / "include", "-idirafter", "/usr/include",
             "-idirafter", next(Path("/usr/include").glob("*/asm")).parent]
    subprocess.run([*build, "-shared", "-fPIC", "-Wl,--version-script=exports", "-o", "plugin.so",
                    ROOT / "tests/workloads/probe_plugin.c"], cwd=tmp_path, check=True)
    subprocess.run([*build, ROOT / "tests/workloads/probe_cases.c"], cwd=tmp_path, check=True)
    signals = launch(tmp_path / "a.out", "plugin", tmp_path / "plugin.so", 3).finish()
    assert signals.totals("from_plugin") == [5, 1005]


def test_a_process_with_several_regions(launch):
    assert launch(PROBE_CASES, "then_exec", PROBE_CASES, "threads", 1, 5, 1).finish().totals("count") == [105]


def test_the_memfd_never_becomes_standard_output(launch):
    assert launch(PROBE_CASES, "closed_output").finish().totals("count") == [1]


@pytest.mark.parametrize("command", [[PROBE_CASES, "no_memfd"],
                                     ["prlimit", "--fsize=9", PROBE_CASES, "identity"]])
def test_without_shared_memory_the_program_runs_and_we_say_so(launch, command):
    signals = launch(*command).finish()
    assert "could not create shared memory" in signals["errors"][0]["message"]


@once
@either_build
def test_recording_needs_no_lock_allocation_or_system_call(launch, program):
    signals = launch("env", f"LD_PRELOAD={preload('fatal_malloc')}", program, "undisturbed").finish()
    assert signals.totals("e5") == [2500] and signals.stats("e6")["count"] == 2500
    assert len(signals.stats("e7")["frames"]) == 23 * 19


@pytest.fixture
def obeying(gpuwhy):
    run = gpuwhy.exactly(PROBE_CASES, "obey", stdin=subprocess.PIPE)

    def tell(*lines):
        expected = run.out.count("\n") + len(lines)
        run.process.stdin.write("".join(line + "\n" for line in lines).encode())
        run.process.stdin.flush()
        wait_for(lambda: run.out.count("\n") == expected)

    run.tell = tell
    return run


@once
def test_inert_when_nobody_reads(obeying):
    def resident_kib():
        return int((folder / "smaps_rollup").read_text().split("Rss:")[1].split()[0])

    folder = Path(f"/proc/{obeying.process.pid}")
    in_shm = os.listdir("/dev/shm")
    obeying.tell("c first 1")
    before = resident_kib()
    obeying.tell(*[f"c n{i} 1" for i in range(100)])
    assert resident_kib() - before < 128 and before < 4096
    assert len(os.listdir(folder / "task")) == 1 and os.listdir("/dev/shm") == in_shm
    assert sorted(os.readlink(fd) for fd in (folder / "fd").iterdir() if int(fd.name) > 2) == [
        "/memfd:gpuwhy-probes-r1 (deleted)"]


def test_record_reads_a_running_program_and_writes_only_changes(gpuwhy, obeying):
    obeying.tell("c still 1", "c moving 1", "h sizes 5", "p ops 2 a", "p ops 3 b")
    run = gpuwhy.stepped("sys", "-f", obeying.process.pid)
    assert len(run.signal_lines()) == 4
    obeying.tell("c moving 1", "h sizes 1000", "p ops 2 a")
    run.tick(2)
    obeying.tell("c moving 40")
    obeying.process.kill()
    obeying.process.wait()
    run.tick(2).stop()
    changes = [(line["name"], line["stats"]) for line in run.signal_lines()[4:]]
    assert [name for name, _ in changes] == ["moving", "sizes", "ops", "moving"]
    assert (changes[1][1]["bins"], changes[1][1]["counts"]) == ([5, 1007], [1, 1])
    assert changes[2][1] == {"frames": [{"name": "a", "value": 4, "samples": 2}]}
    assert changes[3][1] == {"total": 42} and "moving" in run.out
    assert {str(line["time_ns"]) for line in run.signal_lines()[4:]} <= set(run.column("sys", "time_ns"))


def test_record_finds_probes_that_are_registered_later(gpuwhy, obeying):
    run = gpuwhy.stepped("sys", "-f", obeying.process.pid).tick(100)
    obeying.tell("g late nan")
    assert [line["stats"] for line in run.tick(3).signal_lines()] == [{"value": None}]


def test_a_cut_signals_file_is_mended_and_a_foreign_one_refused(gpuwhy, obeying):
    obeying.tell("c count 1")
    path = gpuwhy.record("sys", "-f", obeying.process.pid).path("signals")
    put(path, path.read_bytes()[:20])
    gpuwhy.record("sys", "-f", obeying.process.pid)
    assert strict_json(path.read_bytes().splitlines()[1])["name"] == "count"
    put(path, "something else\n")
    assert "not a recording" in gpuwhy.record("sys", "-f", obeying.process.pid, code=1).err


def test_rank_tags(launch, env):
    env.update(SLURM_PROCID="9", RANK="3", OMPI_COMM_WORLD_SIZE="8", SLURM_JOB_ID="77", MASTER_ADDR="")
    tags = launch(PROBE_CASES, "brief", 1).finish().named("last_words")[0]["tags"]
    del tags["process.pid"]
    assert tags == {"process.rank": "3", "process.world_size": "8", "slurm.job_id": "77"}


def test_a_stranger_without_the_secret_is_ignored(launch):
    assert not launch("sh", "-c", 'GPUWHY_SOCKET=${GPUWHY_SOCKET%:*}:guess exec "$0" brief 3',
                      PROBE_CASES, options=["-i", 60_000]).finish().named("last_words")


def test_graphsignals_own_layout(launch, env):
    env["RANK"] = "2"
    run = launch(BUILD / "tests/graphsignal_layout")
    run.tell("")
    signals = run.signals(lambda signals: signals.totals("old_bytes") == [8193])
    assert signals.named("old_bytes", **{"stage": "decode", "process.rank": "2"})
    assert signals.stats("old_depth") == {"value": 2.5}
    assert signals.stats("old_step_nanoseconds") == {
        "count": 3, "sum": 405, "min": 100, "max": 200, "mean": 135, "p50": 103, "p95": 200, "p99": 200,
        "bins": [111, 223], "counts": [2, 1]}
    assert signals.stats("old_ops") == {"frames": [{"name": "mlp", "value": 900, "samples": 3}]}
    assert signals.totals("graphsignal_probe_dropped_instruments") == [6]
    assert run.finish().totals("old_bytes") == [8193]


@once
def test_series_past_the_limit_are_counted_once_each(launch):
    run = launch(PROBE_CASES, "crowd", 17, options=["-S", "off", "-D", "off"])
    wait_for(lambda: run.run.out.count("done") == 17)
    # Once the children end, their series are forgotten, and those count as dropped too.
    signals = run.signals(lambda signals: signals.totals("gpuwhy_dropped_series") >= [17 * 4000 - 65536])
    run.finish()
    recorded = {(line["name"], line["tags"]["process.pid"]) for line in run.run.signal_lines()}
    assert len(recorded) == 65536 and "further ones are dropped" in signals["errors"][0]["message"]
    assert len(recorded) + signals.totals("gpuwhy_dropped_series")[0] == 17 * 4000


def test_too_many_regions_are_reported(launch):
    signals = launch(*[PROBE_CASES, "then_exec"] * 66, "/bin/true").finish()
    assert signals.totals("count") == [6400] and "64 times" in signals["errors"][0]["message"]


@once
@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to lock memory")
def test_a_program_that_locks_its_memory_pays_only_for_what_it_touches(launch):
    run = launch(PROBE_CASES, "locked")
    run.tell("c count 1")
    seen = run.signals(lambda signals: signals.named("count"))["payload_ns"]
    signals = run.signals(lambda signals: signals["payload_ns"] > seen)
    assert signals.stats("process_memory_usage_bytes")["value"] < 8 * 2**20
    run.finish()


FLOOD = """
#include <gpuwhy/scope.h>
int main(void) {
    gpuwhy_probe_entry *sizes = gpuwhy_probe_register("sizes", GPUWHY_HISTOGRAM, NULL, NULL, 0);
    for (uint64_t count; scanf("%lu", &count) == 1; puts("done"), fflush(stdout))
        for (uint64_t i = 0; i < count; i++) {
            gpuwhy_record(sizes, i);
            if (i % 100 == 0)
                GPUWHY_SCOPE ("step") {}
        }
    return !gpuwhy_is_recording();
}
"""


@once
@pytest.mark.slow
def test_a_billion_records_that_nobody_reads_take_no_more_memory(gpuwhy, env, tmp_path):
    def resident_kib_after(count):
        lines = run.out.count("done")
        os.write(run.process.stdin.fileno(), b"%d\n" % count)
        wait_for(lambda: run.out.count("done") > lines)
        return int(Path(f"/proc/{run.process.pid}/smaps_rollup").read_text().split("Rss:")[1].split()[0])
    put(tmp_path / "flood.c", FLOOD)
    env["GPUWHY_SOCKET"] = ""  # scopes are recorded, as if for a gpuwhy that has died
    run = gpuwhy.exactly(build(tmp_path, "cc", "-O2", *INCLUDE, "flood.c", "-ldl", "-pthread"),
                         stdin=subprocess.PIPE)
    with_a_full_ring = resident_kib_after(20_000_000)
    assert 16 << 10 < with_a_full_ring < 24 << 10 and resident_kib_after(10**9) < with_a_full_ring + 64
