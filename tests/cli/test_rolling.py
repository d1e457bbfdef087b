"""--max-size"""

import resource

import pytest

from support.machine import put
from support.programs import GPUWHY, Recording, preload, wait_for
from support.runs import Server
from support.stories import explained

LIMIT = 64 << 10


def size_of(folder):
    return sum(path.stat().st_size for path in folder.glob("rolling-2*"))


def parts_of(folder):
    return [Recording(str(path).removesuffix("-events.ndjson"))
            for path in sorted(folder.glob("rolling-2*-events.ndjson"))]


@pytest.mark.parametrize("command", [["record"], ["serve", "--listen-port", 0]], ids=lambda words: words[0])
def test_it_keeps_to_its_size_and_loses_no_tick_between_parts(gpuwhy, sysfs, procfs, tmp_path, command):
    sysfs.amd(power1_cap=255000000)
    folder = tmp_path / "kept"
    others = [folder / name for name in ("notes.txt", "rolling-old-events.ndjson", "x-20200101-000000.csv")]
    for path in others:
        put(path, "mine")
    for _ in range(2):
        run = gpuwhy.stepped_exactly(GPUWHY, *command, "-o", folder, "--max-size", "64K")
        for _ in range(500):
            assert size_of(folder) <= LIMIT
            run.tick()
        run.stop()
    assert LIMIT * 3 / 4 < size_of(folder) <= LIMIT and all(path.read_text() == "mine" for path in others)
    times = [int(ns) for part in parts_of(folder) for ns in part.column("gpu", "time_ns")]
    assert {b - a for a, b in zip(times, times[1:])} == {500_000_000} and len(times) < 500
    for part in parts_of(folder):
        assert part.sensors()["power_limit"] == 255 and explained(gpuwhy, part.prefix)["gpu_util_pct"] == 87


def test_one_folder_has_one_writer(gpuwhy, tmp_path):
    words = "record", "-o", tmp_path / "kept", "--max-size", "1M"
    gpuwhy.stepped_exactly(GPUWHY, *words)
    assert "another gpuwhy keeps a rolling recording" in gpuwhy.exactly(GPUWHY, *words).finish(1).err


def test_serve_outlasts_a_disk_that_refuses_and_records_again(gpuwhy, sysfs, tmp_path):
    sysfs.amd()
    run = gpuwhy.stepped_exactly(GPUWHY, "serve", "--listen-port", 0,
                                 "-o", tmp_path / "kept", "--max-size", "9M")
    server = Server(run)
    resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE, (3000, -1))
    run.tick(50)
    assert "File too large" in run.err and b"gpuwhy_ticks_total 51" in server.request("/metrics").body
    resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE, (-1, -1))
    run.tick(70).stop()
    first, second = parts_of(tmp_path / "kept")
    assert first.rows("gpu") and second.rows("gpu")


@pytest.mark.parametrize("words, complaint", [
    (["--max-size", "1M"], "--output"), (["-o", "x", "--max-size", "1K"], "64K"),
    (["-o", "x", "--max-size", "lots"], "lots"),
    (["-o", "x", "--max-size", "99999999999999999999G"], "9999")])
def test_bad_sizes(gpuwhy, tmp_path, words, complaint):
    assert complaint in gpuwhy.exactly(GPUWHY, "record", *words, cwd=tmp_path).finish(2).err
    assert not (tmp_path / "x").exists()


def test_serve_goes_on_when_the_disk_hangs_as_a_part_is_due(gpuwhy, sysfs, procfs, tmp_path):
    sysfs.amd()
    folder = tmp_path / "kept"
    gpuwhy.stepped_env["LD_PRELOAD"] += " " + preload("hung_disk")
    gpuwhy.stepped_env.update(HUNG_DISK=str(folder), STEPPED_CLOCK_PATIENCE_S="2")
    run = gpuwhy.stepped_exactly(GPUWHY, "serve", "--listen-port", 0, "-o", folder, "--max-size", "64K")

    def newest():
        return parts_of(folder)[-1].prefix

    def tick_until_the_next_part():
        part, start = newest(), run.slot
        wait_for(lambda: run.tick() and newest() != part)
        return run.slot - start

    lengths = [tick_until_the_next_part() for _ in range(12)]
    run.tick(min(lengths[-4:]) - 1)
    last = newest()
    put(tmp_path / "kept.hangs", "")
    run.tick(100)
    assert newest() == last and "the disk does not answer" in run.err
    put(tmp_path / "kept.hangs", None)
    tick_until_the_next_part()
    run.stop()
    assert size_of(folder) <= LIMIT
