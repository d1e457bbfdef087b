"""What earlier versions wrote is still read, and what they promised is still written. See tests/formats."""

import fcntl
import json
import os
import platform
import re
import socket
import struct
import subprocess
import sys

import pytest

from support.formats import (FORMATS, STRUCTS, VERSIONS, assert_fields_kept, build_sample, layout_of,
                             members_of, options_of, promised, todays_folder)
from support.freezes import attached, needs_ebpf
from support.logs import LIBRARY, Logs
from support.machine import needs_hosts_pids, put, put_all
from support.programs import BUILD, GPUWHY, Recording, wait_for
from support.runs import Signals, strict_json
from support.stories import explained, gist
from test_nvidia import LOST, NO_PERMISSION

TABLES = "gpu", "procs", "disk", "sys", "threads", "waits", "sensors", "jobs"
LOGS = "scope", "kernel", "system"
FIRST = FORMATS / "recording-1/x"
LONG_NAME = "a name that is too long for one slot of the ring"


def every(kind):
    return pytest.mark.parametrize("folder", sorted(FORMATS.glob(f"{kind}-*")), ids=lambda path: path.name)


@pytest.mark.parametrize("kind", VERSIONS)
def test_each_version_up_to_todays_has_a_sample(kind):
    today = int(todays_folder(kind).name.split("-")[1])
    assert {path.name for path in FORMATS.glob(f"{kind}-*")} == \
        {f"{kind}-{number}" for number in range(1, today + 1)}, "run tests/formats/make_samples.py"


def test_a_sample_is_of_the_version_that_it_is_filed_under():
    for folder in FORMATS.glob("recording-*"):
        assert folder.name == f"recording-{Recording(folder / 'x').header['format_version']}"
    for folder in FORMATS.glob("memory-*"):
        assert folder.name == f"memory-{struct.unpack_from('<I', image_of(folder)[1][0], 8)[0]}"


# Reading recordings

@every("recording")
def test_a_recording_is_read_without_a_complaint(gpuwhy, folder):
    for words in ["explain"], ["top"], ["report", "-o", "-"], ["export", "-o", "-"], ["compare", FIRST]:
        run = gpuwhy.exactly(GPUWHY, *words, folder / "x").finish()
        assert run.out and (run.err == "" or "A and B are the same run" in run.err.splitlines()[0])
    assert explained(gpuwhy, folder / "x")["skipped_lines"] == 0


def test_version_1_is_explained(gpuwhy):
    answer = explained(gpuwhy, FIRST)
    episode, = answer["episodes"]
    assert gist(episode) == ("lock_wait", "cpu_bound", 116) and episode["evidence"]["frame_ms"] == 1225.9539
    assert (answer["frames"]["count"], answer["gpu_util_pct"]) == (79, 95)
    freeze, = Recording(FIRST).events("freeze")
    assert members_of(freeze) - members_of(episode["freeze"]) == {"type", "time_ns", "timestamp"}
    for key in "start_ns", "duration_ns", "queued_ns", "kind", "wchan", "stack":
        assert episode["freeze"][key] == freeze[key]


def test_version_1_gives_every_cell_of_its_last_tick(gpuwhy):
    document = strict_json(gpuwhy.exactly(GPUWHY, "top", "--json", FIRST).finish().out.encode())
    (gpu,), (process,), (disk,) = (document[key] for key in ("gpus", "processes", "disks"))
    for table, shown in [("gpu", gpu), ("procs", process), ("disk", disk), ("sys", document["system"]),
                         ("sensors", gpu["sensors"][-1])]:
        for name, cell in Recording(FIRST).rows(table)[-1].items():
            if name not in ("timestamp", "time_ns"):
                value = cell if isinstance(shown[name], str) else float(cell) if cell else None
                assert shown[name] == value, (table, name)
    assert Recording(FIRST).header["devices"][0].items() <= {**gpu, "name": gpu["gpu_name"]}.items()
    probes = {(probe["name"], probe["frame"]): probe["value"] for probe in document["probes"]}
    assert {("sample_depth", None): -2.5, ("sample_bytes stage=decode", None): 2**40,
            ("sample_work", "norm"): 40}.items() <= probes.items()


def test_version_1_gives_its_threads_jobs_scopes_and_kernels(gpuwhy):
    events = json.loads(gpuwhy.exactly(GPUWHY, "export", FIRST, "-o", "-").finish().out)["traceEvents"]
    slices_us = {event["name"]: event["dur"] for event in events if event["ph"] == "X"}
    expected = {"holder": 30009, "job_planter": 1007, "blur": 1.5, LONG_NAME: 7.26, "load": 1200880.677,
                "quit": 16541.98, "running": 999941.922, "lock": 1500227.115}
    assert {name: slices_us[name] for name in expected} == pytest.approx(expected, abs=1)


@pytest.mark.parametrize("table", ["threads", "waits"])
def test_version_1_has_its_threads_in_either_file(gpuwhy, table):
    copy = Recording(gpuwhy.folder / "x")
    for name in "gpu", "sys", "signals", table:
        put(copy.path(name), Recording(FIRST).path(name).read_bytes())
    events = json.loads(gpuwhy.exactly(GPUWHY, "export", copy.prefix, "-o", "-").finish().out)["traceEvents"]
    assert [event["tid"] for event in events if event["name"] == "running"] == [116]


@every("recording")
def test_todays_schema_takes_the_logs(folder):
    assert all(Logs(folder / "x").lines(kind) for kind in LOGS)


# Reading shared memory

def image_of(folder):
    size, *lines = (folder / "memory.hex").read_text().splitlines()
    return int(size, 16), {int(line[:8], 16): bytes.fromhex(line[8:]) for line in lines}


@pytest.fixture
def memory(folder):
    """The image, as the sealed memfd of this process."""
    size, pieces = image_of(folder)
    fd = os.memfd_create("gpuwhy-probes-r1", os.MFD_ALLOW_SEALING)
    os.ftruncate(fd, size)
    for offset, data in pieces.items():
        os.pwrite(fd, data, offset)
    fcntl.fcntl(fd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL)
    yield fd
    os.close(fd)


little_endian = pytest.mark.skipif(sys.byteorder != "little", reason="the images are little-endian")


@little_endian
@every("memory")
def test_memory_that_is_handed_to_run(launch, memory):
    run = launch("sh", "-c", 'echo "$GPUWHY_SOCKET"; cat')
    invitation = wait_for(lambda: run.run.out.endswith("\n") and run.run.out.strip())
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as line:
        line.connect("\0" + invitation.split(":")[0])
        socket.send_fds(line, [invitation.encode()], [memory])
    wait_for(lambda: run.run.line_count("events") and "late_frame" in run.run.path("events").read_text())
    signals = run.finish()

    assert signals.stats("sample_depth") == {"value": -2.5}
    assert signals.stats("sample_bytes", stage="decode", **{"process.rank": "3"}) == {"total": 2**40}
    assert {"count": 4, "sum": 7070707, "min": 7, "max": 7000000, "counts": [1] * 4,
            "bins": [7, 703, 71679, 7077887]}.items() <= signals.stats("sample_size").items()
    assert [tuple(frame.values())[:3] for frame in signals.stats("sample_work")["frames"]] == \
        [("gemm", 1000, 2), ("norm", 40, 1)]
    assert signals.totals("gpuwhy_probe_refused_instruments") == [1]
    assert run.run.events("late_frame")[0]["duration_ns"] == \
        signals.stats("vulkan_frame_nanoseconds")["max"] > 10**9

    logs = Logs(run.run.prefix)
    assert [line for line in logs.gist() if "sample" not in line] == [
        "init", f"scope_begin {LONG_NAME}", f"scope_end {LONG_NAME}", "scope_begin load", "scope_end load",
        "scope_begin quit", "shutdown", "scope_unfinished quit"]
    load, = logs.lines(type="scope_end", name="load", tag="level", app="game")
    assert 1.2e9 < load["duration_ns"] < 1.3e9
    kernel, = logs.lines("kernel", type="kernel")
    assert {"name": "blur", "tag": "post", "cuda_error": "cudaSuccess", "duration_ns": 1500,
            "grid": "(1,2,3)", "block": "(4,5,6)", "dyn_shared_bytes": 7, "num_regs": 8,
            "static_shared_bytes": 9, "local_bytes": 10, "const_bytes": 11}.items() <= kernel.items()
    assert {"id": 0, "name": "Card", "uuid": "GPU-0", "pci_bus": 16, "total_mib": 4096}.items() <= \
        kernel["devices"][0].items()


@little_endian
@every("memory")
def test_memory_that_record_finds(gpuwhy, memory):
    holder = gpuwhy.exactly("cat", stdin=subprocess.PIPE, pass_fds=[memory]).process
    os.pwrite(memory, struct.pack("<I", holder.pid), 16)
    run = gpuwhy.start("sys", "-i", 100, "-f", holder.pid)
    wait_for(lambda: run.line_count("signals"))
    assert [line["stats"] for line in run.stop().signal_lines() if line["name"] == "sample_bytes"] == \
        [{"total": 2**40}]


# What libraries of different ages share within a process

@pytest.mark.skipif(platform.architecture()[0] != "64bit", reason="the layouts are those of 64 bits")
@pytest.mark.parametrize("kind", STRUCTS)
def test_a_layout_changes_only_with_its_version(kind):
    assert layout_of(kind) == (todays_folder(kind) / "layout.txt").read_text()


def test_the_libraries_have_every_entry_that_a_header_ever_looked_for():
    libraries = [LIBRARY, *BUILD.glob("inject/libgpuwhy-*.so")]
    exported = subprocess.check_output(["nm", "-D", "--defined-only", *libraries], text=True).split()
    entries = {entry for path in FORMATS.glob("*/entries.txt") for entry in path.read_text().split()}
    assert entries and entries <= set(exported)


# What is still written

@pytest.mark.parametrize("command", promised("options.txt"))
def test_no_option_is_lost(command):
    """One may gain a letter."""
    today = options_of(command)
    assert promised("options.txt")[command] <= {*today, *(option.split(",")[-1] for option in today)}


def columns_of(recording, table):
    return recording.path(table).read_text().split("\n")[0].split(",")


@every("recording")
def test_no_column_is_lost_or_moved(gpuwhy, nvml, procfs, folder):
    nvml.card()
    run = gpuwhy.record("-f", 7)
    # Only a driver has jobs, so theirs are taken from the table that the writer uses.
    reference = subprocess.check_output([BUILD / "column_reference"], text=True)
    jobs = re.findall(r"^\| `(\w+)`", reference.split("## `X-jobs.csv`")[1].split("\n## ")[0], re.M)
    for table in TABLES:
        before = columns_of(Recording(folder / "x"), table)
        assert (jobs if table == "jobs" else columns_of(run, table))[:len(before)] == before


def by_type(lines):
    return {(line["type"], member) for line in lines for member in members_of(line)}


def series_of(metrics):
    """But for those that this machine may not have."""
    return {(metric["name"], metric["type"], member) for metric in metrics for member in members_of(metric)
            if not re.search("_job|^host_disk|^host_pressure", metric["name"])}


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return build_sample(tmp_path_factory.mktemp("sample"))


@every("recording")
@needs_hosts_pids
def test_no_member_of_a_document_or_a_line_is_lost(launch, nvml, env, sample, folder, tmp_path):
    env.update(RANK="3", GPUWHY_LIBRARY="")
    card, before = nvml.card(power_limit=300000, energy=5000), Recording(folder / "x")
    run = launch("sh", "-c", 'echo $$; read go; exec "$0"', sample, cwd=tmp_path)
    put(card / "compute", nvml.processes({int(wait_for(lambda: run.run.out)): 100}))
    run.signals(lambda signals: signals.named("process_gpu_memory_used_bytes"))
    run.tell("go")
    signals, old = run.finish(), Signals(strict_json((folder / "signals.json").read_bytes()))
    run.run.prefix = tmp_path / "x-rank3"
    assert members_of(old) - members_of(signals) <= {"metrics.tags.ring", "metrics.tags.device"}
    assert series_of(old["metrics"]) - series_of(signals["metrics"]) == set()
    assert series_of(before.signal_lines()) - series_of(run.run.signal_lines()) == set()
    for kind in LOGS:
        assert by_type(Logs(before.prefix).lines(kind)) - by_type(Logs(run.run.prefix).lines(kind)) == set()
    assert {kind for kind, _ in by_type(before.events()) - by_type(run.run.events())} == \
        {"freeze", "freeze_ongoing"}


@needs_ebpf
@every("recording")
@pytest.mark.slow
def test_no_field_of_a_freeze_is_lost(gpuwhy, sample, folder, tmp_path):
    """A freeze that gpuwhy was too late for lacks some, so the program is run until all have been seen."""
    missing = by_type(Recording(folder / "x").events("freeze"))

    def has_seen_all():
        program = gpuwhy.exactly("sh", "-c", 'read go; exec "$0"', sample, cwd=tmp_path,
                                 stdin=subprocess.PIPE)
        run = gpuwhy.start("sys", "-i", 100, "-f", program.process.pid, "--freeze")
        wait_for(lambda: attached(run.process.pid))
        os.write(program.process.stdin.fileno(), b"\n")
        program.finish()
        missing.difference_update(by_type(run.stop().events("freeze")))
        return not missing
    assert any(has_seen_all() for _ in range(5)), missing


# These take more to bring about, so their own tests call assert_fields_kept().
HELD_ELSEWHERE = {"gpu_unused", "gpu_not_ready", "gpu_too_old", "gpu_stale", "gpu_notice", "process_denied",
                  "peer", "cpu_rival", "jobs_lost", "clock_skew", "clocksource", "command_exit", "limit",
                  "scope_time", "wait_target", "process_start", "process_exit", "no_stacks", "rank"}


def test_no_field_of_another_event_is_lost(gpuwhy, nvml, sysfs, procfs):
    procfs.task(40, name="a,b")
    procfs.command(40, "a,b")
    procfs.disks(sda=(9, 0, 0, 0, 0), sdb=(0,) * 5)
    card = nvml.card(compute=nvml.processes({40: 1}), xids="", process_samples="")
    radeon = sysfs.amd(**{"power/runtime_status": "suspended"})
    sysfs.card(2, "radeon", 4, "1002:6818")
    put(gpuwhy.folder / "x-events.ndjson", '{"type":"header"}\n{"type":"cu')
    run = gpuwhy.stepped("-f", 40, interval_ms=1000)
    procfs.disks(sda=(0,) * 5, sdc=(0,) * 5)
    put(radeon / "power/runtime_status", "active\n")
    for change in [{"compute": nvml.processes({40: 1, 41: 1}), "process_samples": "41 10 66 0 0 0\n"},
                   {"compute": nvml.processes({40: 1}), "xids": "79\n"},
                   {"nvmlDeviceGetComputeRunningProcesses.fails": NO_PERMISSION},
                   {"fails": NO_PERMISSION}, {"fails": LOST}]:
        put_all(card, change)
        run.tick(2)
    run.tick(late_ns=3 * 10**9).tick(suspend_ns=10**11).tick(step_ns=10**11)
    run.path("events").write_text(run.path("events").read_text().replace('{"type":"cu\n', ""))
    assert_fields_kept(run.events(), *promised("events.txt").keys() - HELD_ELSEWHERE)
