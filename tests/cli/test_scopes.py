"""<gpuwhy/scope.h> and its three logs, with libgpuwhy and with the generated writer."""

import collections
import fcntl
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import time

import pytest

from support.cpp import once
from support.logs import LIBRARY, VALIDATOR, Logs, parse_log
from support.machine import put
from support.programs import BUILD, ROOT, wait_for
from support.runs import NOBODY, needs_root
from test_probes import STRICT

CASES = BUILD / "tests/scope_cases"
PLUGIN = BUILD / "tests/libscope_plugin.so"
INCLUDES = "-I", ROOT / "include", "-I", BUILD / "include"
forks = pytest.mark.unsanitized("a sanitizer's own locks may be held at a fork")


class Program:
    def __init__(self, gpuwhy, *orders, **popen):
        self.run = gpuwhy.exactly(CASES, *orders, stdin=subprocess.PIPE, cwd=gpuwhy.folder, **popen)
        self.process, self.told = self.run.process, 0

    def tell(self, *orders):
        self.process.stdin.write("".join(order + "\n" for order in orders).encode())
        self.process.stdin.flush()
        self.told += len(orders)
        wait_for(lambda: self.run.out.count("done") == self.told)
        return self

    def finish(self, code=0):
        self.process.stdin.close()
        self.process.stdin = None
        return self.run.finish(code)


@pytest.fixture(params=["library", "header"])
def program(request, gpuwhy, env):
    env["GPUWHY_LIBRARY"] = str(LIBRARY) if request.param == "library" else ""
    return lambda *orders, **popen: Program(gpuwhy, *orders, **popen)


@pytest.fixture
def logs(tmp_path):
    return Logs(tmp_path / "log")


def test_the_three_logs(program, logs):
    before = time.time_ns()
    run = program("begin=early", "app=demo", "init=log", "end", "begin=outer", "begin=inner#train",
                  "kernel=add", "end", "end", "shutdown", "begin=late", "end").finish()
    init, outer, inner, inner_end, outer_end, shutdown = lines = logs.lines()
    assert all((line["pid"], line["app"]) == (run.process.pid, "demo") for line in lines)
    assert list(init) == list(shutdown) == ["type", "pid", "app", "ts_ns"]
    assert list(inner)[:7] == ["type", "pid", "app", "name", "tag", "ts_ns", "devices"] and "tag" not in outer
    for begin, end, name, depth in (outer, outer_end, "outer", 0), (inner, inner_end, "inner", 1):
        assert (begin["type"], end["type"]) == ("scope_begin", "scope_end")
        assert (end["name"], end["depth"]) == (name, depth)
        assert (end["ts_start_ns"], end["scope_id"]) == (begin["ts_ns"], begin["scope_id"])
        assert end["duration_ns"] == end["ts_end_ns"] - end["ts_start_ns"] > 0
    times = [before - 10**7, init["ts_ns"], outer["ts_ns"], inner_end["ts_end_ns"], outer_end["ts_end_ns"],
             shutdown["ts_ns"], time.time_ns() + 10**7]
    assert times == sorted(times) and inner_end["tag"] == "train"
    assert logs.lines("system") == [init, shutdown] == logs.lines("kernel")[::2]
    kernel = logs.lines("kernel")[1]
    assert {"name": "add", "duration_ns": 3333, "grid": "(128,1,1)", "block": None, "num_regs": 32,
            "local_bytes": None, "cuda_error": "cudaSuccess",
            "devices": [{"id": 1, "name": "Card", "uuid": None, "pci_bus": 5, "total_mib": None}]
            }.items() <= kernel.items()


def test_defaults_folders_exit_and_a_second_init(program, tmp_path):
    program("init", "begin=a", "end", "init=new/deep/log", "cd=/", "leave").finish()
    assert Logs(tmp_path / "gpufl").gist() == ["init", "scope_begin a", "scope_end a", "shutdown"]
    assert [line.get("name") for line in Logs(tmp_path / "new/deep/log").lines()] == [
        None, "broken", "broken", "returned", "returned", None]


def test_a_second_init_repeats_no_scope_id(program, logs):
    program("init=log", "begin=a", "end", "init=log", "begin=b", "end").finish()
    assert len({line["scope_id"] for line in logs.lines(type="scope_end")}) == 2


def test_without_init_nothing_is_written(program, tmp_path):
    program("begin=a", "kernel=k", "end", "shutdown").finish()
    assert list(tmp_path.glob("*.log")) == []


@pytest.mark.parametrize("path, reason", [("file/log", "Not a directory"), ("/proc/log", "No such file"),
                                          ("full", "No space left"), ("x" * 5000, "too long")], ids=range(4))
def test_an_unwritable_path_gives_a_reason_and_the_program_runs_on(program, tmp_path, logs, path, reason):
    put(tmp_path / "file", "")
    (tmp_path / "full.scope.log").symlink_to("/dev/full")
    run = program(f"init={path}", "begin=a", "end", "init=log", "begin=b", "end").finish()
    assert re.fullmatch(f"init failed: .*{reason}.*\n", run.out)
    assert logs.gist() == ["init", "scope_begin b", "scope_end b", "shutdown"]


def test_threads_and_scopes_that_do_not_nest(program, logs):
    program("init=log", "begin=first", "begin=second", "end_elsewhere", "repeat=8,500,work", "begin=third",
            "end", "end").finish()
    assert logs.lines(type="scope_end", name="third")[0]["depth"] == 1
    assert logs.gist()[2:4] == ["scope_begin second", "scope_end first"]
    ends = logs.lines(type="scope_end", name="work", depth=0)
    assert list(collections.Counter(line["tid"] for line in ends).values()) == [500] * 8
    assert len({line["scope_id"] for line in ends}) == 4000


def test_any_name_in_a_locale_with_a_decimal_comma(program, logs, env, tmp_path):
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de_DE"], check=True)
    env["LOCPATH"] = str(tmp_path)
    names = [b'"\\\n\t\x01\x7f', b"\xff\xc0\x80\xed\xa0\x80\xf4\x90\x80\x80\xe2\x82", "训练🙂".encode(), b"",
             *(b"n" * length for length in (38, 39, 40, 41, 95, 96, 97, 1024))]
    orders = [order for name in names for order in (os.fsdecode(b"begin=%s#%s" % (name, name[:3])), "end")]
    program("locale=de_DE", "app=a\"\n", "init=log", *orders,
            "begin=x" + "é" * 600 + "#" + "t" * 300).finish()
    *ends, cut = logs.lines(type="scope_begin", app='a"\n')
    assert [line["name"] for line in ends] == [names[0].decode(), "\ufffd" * 12,
                                               *(name.decode() for name in names[2:])]
    assert (ends[2]["tag"], cut["name"], cut["tag"]) == ("训", "x" + "é" * 511, "t" * 255)


def test_samples_of_open_scopes_and_of_the_system(program, logs):
    running = program("interval=5", "init=log", "begin=outer", "begin=inner")
    wait_for(lambda: logs.has('sample","pid":%d,"app":"gpufl","name":"inner"' % running.process.pid))
    running.tell("end", "end").finish()
    end, = logs.lines(type="scope_end", name="inner")
    samples = logs.lines(type="scope_sample", scope_id=end["scope_id"])
    assert samples and all(end["ts_start_ns"] <= line["ts_ns"] <= end["ts_end_ns"] for line in samples)
    assert logs.lines(type="scope_sample", name="outer") and logs.lines("system", name="system")


def test_devices_are_the_recorders_and_never_read_by_the_caller(gpuwhy, env, logs, nvml, sysfs):
    env["GPUWHY_LIBRARY"] = str(LIBRARY)
    card = nvml.card(temperature=None)
    sysfs.amd()
    running = Program(gpuwhy, "interval=5", "init=log")
    wait_for(lambda: logs.has("Radeon", "system"))
    running.tell("begin=a", "end")
    wait_for(lambda: logs.has("scope_end"))
    put(card / "nvmlDeviceGetPowerUsage.hangs", "")
    wait_for(lambda: logs.has('"pci_bus":16,"used_mib":null', "system"))
    running.tell("begin=hung", "end")
    wait_for(lambda: logs.has('"name":"hung","ts_start_ns"'))
    put(card / "nvmlDeviceGetPowerUsage.hangs", None)
    running.finish()
    nvidia, amd = logs.lines(type="scope_end")[0]["devices"]
    assert nvidia == {"id": 0, "name": "NVIDIA GeForce Test", "uuid": "GPU-0", "pci_bus": 16, "used_mib": 794,
                      "free_mib": 3102, "total_mib": 4096, "util_gpu": 30, "util_mem": 7, "temp_c": None,
                      "power_mw": 24005, "clk_gfx": 1800, "clk_sm": 1800, "clk_mem": 6000}
    assert (amd["id"], amd["util_gpu"], amd["power_mw"], amd["uuid"]) == (1, 87, 143250, None)
    assert not any("Processes" in call or "Pcie" in call for call in nvml.calls(0))


def test_only_the_jobs_devices(gpuwhy, env, logs, nvml):
    nvml.card(), nvml.card()
    env.update(GPUWHY_LIBRARY=str(LIBRARY), CUDA_VISIBLE_DEVICES="GPU-1")
    running = Program(gpuwhy, "interval=5", "init=log")
    wait_for(lambda: logs.has("GPU-1", "system"))
    running.finish()
    assert not logs.has("GPU-0", "system")


def test_a_kill_leaves_what_was_written_without_being_asked(program, logs):
    running = program("init=log", "repeat=1,100,work", "begin=last")
    wait_for(lambda: logs.has("last"))
    running.process.kill()
    running.finish(-signal.SIGKILL)
    assert len(logs.lines(type="scope_end")) == 100
    with logs.path().open("ab") as file:
        file.write(b'{"type":"sco')
    program("init=log", "begin=open").finish()
    after_the_cut = logs.path().read_bytes().split(b'{"type":"sco\n')[1]
    assert [line["type"] for line in parse_log(after_the_cut)] == [
        "init", "scope_begin", "scope_unfinished", "shutdown"]


def test_processes_share_a_path_and_rotate_it(program, tmp_path):
    runs = [program("rotate=100000", "init=log", f"repeat=2,1000,{'n' * 50}") for _ in range(4)]
    pids = [running.finish().process.pid for running in runs]
    parts = list(tmp_path.glob("log.scope.*log"))
    numbered = {f"log.scope.{n}.log" for n in range(1, len(parts))}
    assert {path.name for path in parts} == {"log.scope.log", *numbered}
    assert len(parts) > 20 and max(path.stat().st_size for path in parts) <= 115_000
    counts = collections.Counter((line["pid"], line["type"]) for path in parts
                                 for line in parse_log(path.read_bytes()))
    assert counts == {(pid, kind): count for pid in pids for kind, count in
                      {"init": 1, "scope_begin": 2000, "scope_end": 2000, "shutdown": 1}.items()}


def test_a_lock_that_is_never_let_go_only_delays(program, logs):
    with logs.path().open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        program("init=log", "begin=a", "end").finish()
    assert len(logs.lines()) == 4


def with_file_limit(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, -1))


def test_every_event_is_logged_or_counted(program, logs):
    # The limit makes the ring as small as it gets.
    running = program("init=log", preexec_fn=with_file_limit(1 << 18)).tell("begin=outer")
    resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, (-1, -1))
    running.tell(f"repeat=4,5000,{'n' * 60}", "end").finish()
    lines = logs.lines()
    lost = sum(line.get("lost_events", 0) for line in lines)
    assert lost > 0 and lost + sum(line["type"] in ("scope_begin", "scope_end") for line in lines) == 40_002
    assert {line.get("name") for line in lines} <= {None, "outer", "n" * 60}


@pytest.mark.not_under_tsan("TSan has a thread of its own, which never ends")
def test_the_writer_ends_with_the_programs_last_thread(program, logs, nvml):
    nvml.card()
    running = program("interval=1", "init=log", "end_main")
    wait_for(lambda: logs.path("system").exists() and logs.path("system").read_text().count("\n") > 100)
    assert running.finish().out == "outlived\n"
    assert logs.gist()[-2:] == ["scope_end last", "shutdown"]


@needs_root
@pytest.mark.parametrize("owner", [NOBODY, 0])
def test_no_log_is_written_through_another_users_link(program, logs, tmp_path, owner):
    put(tmp_path / "kept", "")
    logs.path().symlink_to(tmp_path / "kept")
    os.lchown(logs.path(), owner, owner)
    assert ("Permission denied" in program("init=log").finish().out) == bool(owner)
    assert bool((tmp_path / "kept").read_text()) != bool(owner)


@needs_root
def test_nor_through_their_link_to_a_folder(program, tmp_path):
    (tmp_path / "kept").mkdir()
    (tmp_path / "logs").symlink_to(tmp_path / "kept")
    os.lchown(tmp_path / "logs", NOBODY, NOBODY)
    assert "Permission denied" in program("init=logs/app").finish().out
    assert not list((tmp_path / "kept").iterdir())


def test_the_folders_of_logs_are_private(program, tmp_path):
    program("init=new/log").finish()
    assert (tmp_path / "new").stat().st_mode & 0o777 == 0o700


def test_a_full_disk_is_counted_and_kills_nothing(program, logs):
    running = program("init=log").tell("kernel=first")
    wait_for(lambda: logs.has("first", "kernel"))
    limit = logs.path("kernel").stat().st_size + 50
    resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, (limit, -1))
    running.tell("kernel=lost", "kernel=lost", "begin=marker")
    wait_for(lambda: logs.has("marker"))
    running.tell("begin=later")
    wait_for(lambda: logs.has("later"))
    resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, (-1, -1))
    running.tell("kernel=last").finish()
    assert logs.gist("kernel") == ["init", "kernel first", "kernel last", "overflow", "shutdown"]
    assert logs.lines("kernel")[3]["lost_events"] == 2


@pytest.mark.parametrize("interval", [0, 1])
def test_a_record_that_is_never_finished_is_waited_for_but_blocks_nothing(program, logs, interval):
    running = program(f"interval={interval}", "init=log", "hole", "begin=after")
    wait_for(lambda: logs.has("after"))
    running.finish()
    overflow, = logs.lines(type="overflow")
    assert overflow["lost_events"] == 1 and overflow["ts_ns"] - logs.lines()[0]["ts_ns"] >= 200 * 10**6


@pytest.mark.not_under_tsan("writing to a closed descriptor is a race to TSan")
def test_what_is_printed_to_a_closed_output_is_not_logged(program, logs):
    # While it waits for the lock, the writer has the file open.
    running = program("init=log").tell("end_elsewhere")
    with logs.path().open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        running.process.stdin.write(b"begin=a\nprint=200\n")
        running.finish()
    assert logs.gist() == ["init", "scope_begin a", "scope_unfinished a", "shutdown"]


def test_a_signal_handler_may_exit_during_shutdown(program):
    program("init=log", "exit_in_shutdown").finish(signal.SIGINT)


def test_a_thread_is_cancelled_only_after_init(program, logs):
    program("init=first", "cancelled_init=log", "begin=a", "end").finish()
    assert logs.gist() == ["init", "scope_begin a", "scope_end a", "shutdown"]


@forks
def test_a_forked_child_logs_under_its_own_id(program, logs):
    parent = program("init=log", "begin=parent", "fork=child", "end").finish().process.pid
    assert [line["type"] for line in logs.lines(pid=parent)] == [
        "init", "scope_begin", "scope_end", "shutdown"]
    child, = logs.lines(type="scope_end", name="child", depth=0)
    assert child["tid"] == child["pid"] != parent and len(logs.lines(pid=child["pid"])) == 4


def test_libraries_share_the_logs_and_may_be_closed(program, logs, tmp_path):
    program(f"plugin={PLUGIN},own", "init=log", f"plugin={PLUGIN},", "begin=after").finish()
    assert Logs(tmp_path / "own").gist() == ["init", "scope_begin plugin", "scope_end plugin", "shutdown"]
    assert logs.gist()[1:4] == ["scope_begin plugin", "scope_end plugin", "scope_begin after"]


@once
@pytest.mark.parametrize("compiler", [
    "gcc -std=c11", "clang -std=c11", "g++ -x c++ -std=c++17", "clang++ -x c++ -std=c++17",
    "musl-gcc -std=c11 -static", "gcc -std=gnu17 -flto -fPIC -D_FORTIFY_SOURCE=2"])
def test_any_compiler_with_only_include_paths(gpuwhy, tmp_path, compiler):
    head = "#include <stdio.h>\n#include <gpuwhy/scope.h>\n#include <time.h>\nvoid other(void);\n"
    put(tmp_path / "a.c",
        head + 'int main(void) { gpuwhy_init(NULL); GPUWHY_SCOPE("a") other(); return 0; }\n')
    put(tmp_path / "b.c", head + 'void other(void) { GPUWHY_SCOPE("b") { GPUWHY_SCOPE("c") {} } }\n')
    subprocess.run([*compiler.split(), *STRICT, *INCLUDES, "a.c", "b.c"], cwd=tmp_path, check=True)
    gpuwhy.exactly(tmp_path / "a.out", cwd=tmp_path).finish()
    assert [line["depth"] for line in Logs(tmp_path / "gpufl").lines(type="scope_end")] == [2, 1, 0]


@once
def test_the_headers_and_the_library_keep_to_their_names(tmp_path):
    put(tmp_path / "a.c", "#include <gpuwhy/scope.h>\n")
    subprocess.run(["gcc", "-c", "-fkeep-inline-functions", *INCLUDES, "a.c"], cwd=tmp_path, check=True)
    names = subprocess.check_output(["nm", "-j", "--defined-only", tmp_path / "a.o"], text=True).split()
    assert "gpuwhy_impl_scopelog_start" in names
    assert [name for name in names if not name.startswith(("gpuwhy_", "_")) and "." not in name] == []
    assert subprocess.check_output(["nm", "-jD", "--defined-only", LIBRARY]) == b"gpuwhy_start_writer_v1\n"


@once
def test_without_any_writer_init_says_so(gpuwhy, env, tmp_path):
    subprocess.run(["gcc", "-DGPUWHY_NO_WRITER", "-I", ROOT / "include", ROOT / "examples/scopes.c"],
                   cwd=tmp_path, check=True)
    assert "libgpuwhy cannot be loaded" in gpuwhy.exactly(tmp_path / "a.out", cwd=tmp_path).finish().err
    env["LD_LIBRARY_PATH"] = str(shutil.copy(LIBRARY, tmp_path).rpartition("/")[0])
    gpuwhy.exactly(tmp_path / "a.out", cwd=tmp_path).finish()
    assert len(Logs(tmp_path / "logs/train").lines(type="scope_end")) == 21


def test_the_schema_refuses_what_is_wrong():
    good = {"type": "scope_begin", "pid": 1, "app": "a", "name": "n", "ts_ns": 1, "devices": []}
    assert VALIDATOR.is_valid(good)
    for change in {"type": "scope_end"}, {"type": "other"}, {"ts_ns": 1.5}, {"devices": [{"id": 0}]}:
        assert not VALIDATOR.is_valid({**good, **change})


@pytest.mark.parametrize("path", list(ROOT.parent.glob("shared/*/001_*.txt")), ids=lambda path: "gpufl")
def test_the_schema_accepts_gpufls_own_examples(path):
    text = path.read_text()
    examples = [json.JSONDecoder().raw_decode(text, found.start())[0]
                for found in re.finditer(r'\{\s*"type"', text)]
    assert len({example["type"] for example in examples}) == 7
    for example in examples:
        VALIDATOR.validate(example)
