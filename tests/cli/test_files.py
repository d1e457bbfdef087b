import os
import resource
import subprocess

import pytest

from support.machine import put
from support.programs import Recording, wait_for

# What monitor writes. Its columns come first in our files, in this order.
MONITOR_HEADERS = {
    "gpu": "timestamp,gpu_index,gpu_name,gpu_util_pct,mem_util_pct,vram_total_mib,vram_used_mib,"
           "vram_free_mib,vram_used_pct,temp_c,power_w,sm_clock_mhz,mem_clock_mhz",
    "procs": "timestamp,gpu_index,pid,type,process_name,used_vram_mib",
    "disk": "timestamp,device,read_mb_s,write_mb_s,read_iops,write_iops,util_pct,temp_c",
    "sys": "timestamp,cpu_util_pct,cpu_iowait_pct,cpu_max_core_pct,cpu_max_core,mem_used_mib,"
           "mem_avail_mib,swap_used_mib,psi_cpu_pct,psi_mem_pct,psi_io_pct,proc_cpu_pct,"
           "proc_threads,proc_running,proc_dstate,proc_majflt_s",
    "threads": "timestamp,pid,tid,thread_name,state,cpu_pct,wchan,user_pct,sys_pct,last_cpu,affinity",
}
DISK = MONITOR_HEADERS["disk"]
DISK_ROW = "2027-01-15T08:00:00.500,sda,0.00,0.00,0,0,0.0,"


@pytest.fixture
def files(tmp_path, procfs, nvml, env):
    env["MONITOR_THREADS_MIN_PCT"] = "0"
    procfs.task(7)
    nvml.card(compute=nvml.processes({7: 1}))
    return Recording(tmp_path / "x")


def test_monitors_columns_come_first(gpuwhy, files):
    gpuwhy.record("-f", 7)
    for table, header in MONITOR_HEADERS.items():
        assert files.path(table).read_text().startswith(header + ",time_ns")


def test_a_second_run_is_appended(gpuwhy, files):
    gpuwhy.record()
    before = files.path("gpu").read_text()
    gpuwhy.record()
    assert files.path("gpu").read_text() == before + before.split("\n", 1)[1]
    assert [event["type"] for event in files.events()] == ["header", "end"] * 2


def test_monitors_own_files_keep_their_width(gpuwhy, files):
    for table, header in MONITOR_HEADERS.items():
        put(files.path(table), header + "\n")
    gpuwhy.record("-f", 7)
    for table, header in MONITOR_HEADERS.items():
        assert list(files.rows(table)[-1]) == header.split(",")


@pytest.mark.parametrize("existing, added", [
    ("\ufeff" + DISK + "\r\n", DISK_ROW + "\r\n"),
    ('"' + DISK.replace(",", '","') + '"\n', DISK_ROW + "\n"),
    ("note,device,timestamp,temp_c,util_pct,write_iops,read_iops,write_mb_s,read_mb_s\n",
     ",sda,2027-01-15T08:00:00.500,,0.0,0,0,0.00,0.00\n"),
    (DISK + "\n2026-01-01T00:00:00,sda,1", ",,,,,\n" + DISK_ROW + "\n"),
    (DISK + "\r\n" + DISK_ROW + "\r", "\n" + DISK_ROW + "\r\n"),
])
def test_appending_follows_the_files_own_header(gpuwhy, files, existing, added):
    put(files.path("disk"), existing)
    gpuwhy.record("disk", "-d", 0.5)
    assert files.path("disk").read_bytes().decode() == existing + added


def test_a_file_cut_at_any_byte_is_mended_and_loses_nothing(gpuwhy, files):
    gpuwhy.record("disk", "-d", 0.5)
    whole = files.path("disk").read_bytes()
    header_length = whole.index(b"\n") + 1
    for length in range(len(whole)):
        put(files.path("disk"), whole[:length])
        put(files.path("events"), None)
        gpuwhy.record("disk", "-d", 0.5)
        assert files.path("disk").read_bytes().startswith(whole[:length])
        assert ",".join(files.rows("disk")[-1].values()).startswith(DISK_ROW)
        assert [event["offset"] for event in files.events("mended")] == [length] * (
            length > header_length)


@pytest.mark.parametrize("length", [1, 9, 100])
def test_a_cut_events_file_is_mended(gpuwhy, files, length):
    cut = gpuwhy.record("disk").path("events").read_bytes()[:length]
    for _ in range(2):
        put(files.path("events"), cut)
        gpuwhy.record("disk")
        after = files.path("events").read_bytes()
        assert after.startswith(cut + b'\n{"type":"header"', 0) or after.startswith(cut + b'{"type"')
        cut = after


@pytest.mark.parametrize("table, contents, reason", [
    ("sys", "name,age\nAda,36\n", "no column 'timestamp'"), ("sys", DISK + "\n", "cpu_util_pct"),
    ("disk", DISK.replace(",", ";") + "\n", "not separated by commas"),
    ("disk", DISK + "\r" + DISK_ROW + "\r", "carriage return"), ("disk", "\n", "no column"),
    ("disk", DISK + ',"a,b"\n', "comma or a quote"), ("sys", b"\x7fELF\0\0", "UTF-8"),
    ("disk", DISK.encode("utf-16"), "UTF-8"), ("sys", "x" * 100_000, "UTF-8"),
    ("events", '{"level":"info"}\n', "does not start with"),
], ids=lambda value: str(value)[:20])
def test_a_foreign_file_is_refused_and_nothing_changes(gpuwhy, files, tmp_path, table, contents,
                                                       reason):
    put(files.path("gpu"), MONITOR_HEADERS["gpu"] + "\ncut")
    put(files.path(table), contents)
    before = {path: path.read_bytes() for path in tmp_path.glob("x*")}
    run = gpuwhy.record(code=1)
    assert str(files.path(table)) in run.err and reason in run.err and run.err.count("\n") == 1
    assert {path: path.read_bytes() for path in tmp_path.glob("x*")} == before


def test_a_pipe_is_refused_at_once(gpuwhy, files):
    os.mkfifo(files.path("disk"))
    assert "not a regular file" in gpuwhy.record("disk", code=1).err


def test_a_file_in_use_is_refused_but_its_siblings_are_free(gpuwhy, files):
    first = gpuwhy.stepped("disk")
    assert "another recorder is writing" in gpuwhy.record(code=1).err
    assert not files.path("gpu").exists()
    gpuwhy.record("gpu")
    first.tick().process.kill()
    first.process.wait()
    gpuwhy.record("disk")
    assert len(files.rows("disk")) == 3


@pytest.mark.parametrize("output, reason", [("plain/x.csv", "Not a directory"),
                                            ("/proc/no/x.csv", "/proc/no"), ("a" * 300, "too long")])
def test_an_unwritable_path(gpuwhy, tmp_path, output, reason):
    put(tmp_path / "plain", "")
    assert reason in gpuwhy.record("sys", "-o", tmp_path / output, code=1).err


def test_a_full_disk(gpuwhy, files):
    files.path("sys").symlink_to("/dev/full")
    assert f"cannot write {files.path('sys')}: No space left" in gpuwhy.record(code=1).err


def test_running_out_of_room_leaves_whole_rows(gpuwhy, files):
    run = gpuwhy.record("-q", "-d", 1000, code=1, preexec_fn=lambda: resource.setrlimit(
        resource.RLIMIT_FSIZE, (5000, 5000)))
    assert "File too large" in run.err
    assert 4800 < files.path("gpu").stat().st_size < 5000
    assert len(files.rows("gpu")) > 30 and not files.events("end")


def test_every_tick_survives_a_kill(gpuwhy, files):
    run = gpuwhy.stepped("-f", 7).tick(5)
    run.process.kill()
    assert [len(files.rows(table)) for table in MONITOR_HEADERS] == [6, 6, 5, 5, 5]


def test_closed_standard_streams_do_not_end_up_in_the_files(gpuwhy, files):
    gpuwhy.record(preexec_fn=lambda: os.closerange(0, 3))
    assert len(files.rows("gpu")) == 3 and len(files.events()) == 2


def test_a_reader_that_leaves_or_stalls_does_not_stop_the_recording(gpuwhy, files):
    run = gpuwhy.exactly(*gpuwhy.command(["gpu", "-d", 2000]), fast=True, stdout=subprocess.PIPE)
    wait_for(lambda: files.line_count("gpu") == 4002)
    run.process.stdout.close()
    run.process.stdout = None
    run.finish()


def test_one_signal_is_enough_when_nobody_reads(gpuwhy, files):
    reader, writer = os.pipe2(os.O_NONBLOCK)
    os.write(writer, bytes(2**20))
    os.set_blocking(writer, True)
    run = gpuwhy.start("gpu", stdout=writer)
    wait_for(lambda: files.line_count("events"))
    assert run.stop().events("end")
    os.close(reader)
    os.close(writer)
