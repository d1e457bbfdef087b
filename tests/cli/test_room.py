"""A recording stays within its budget, leaves free space, and says what it left out."""

import os
import subprocess
from pathlib import Path

import pytest

from support.formats import assert_fields_kept
from support.logs import Logs
from support.machine import MIB
from support.programs import BUILD, GPUWHY, ROOT, Recording, wait_for
from support.stories import explained
from support.wine import MINGW, succeed


def size_of(paths):
    return sum(path.stat().st_size for path in paths)


def kept(run):
    return [event["keeps"] for event in run.events("limit")]


def test_detail_goes_first_and_the_budget_holds(gpuwhy, nvml, tmp_path):
    nvml.card()
    run = gpuwhy.record("-q", "--budget", "128K", "-d", 1000, code=1)
    assert kept(run) == ["less", "nothing"] and run.events("end") and "--budget" in run.err
    assert_fields_kept(run.events(), "limit")
    assert 96 * 1024 < size_of(tmp_path.glob("x[.-]*")) <= 128 * 1024
    assert explained(gpuwhy, run.prefix)["incomplete"] == "hit_limit"


@pytest.mark.parametrize("limit", [64 * 1024, 256 * 1024])
def test_a_rolling_folder_is_never_over_its_size(gpuwhy, nvml, tmp_path, limit):
    for _ in range(8):
        nvml.card()
    run = gpuwhy.stepped("-q", "-o", tmp_path / "rolling", "--max-size", f"{limit // 1024}K")
    sizes = [size_of((tmp_path / "rolling").iterdir()) for _ in range(250) if run.tick()]
    assert limit / 2 < max(sizes) <= limit and run.err.count("left out") <= 1


def test_nor_when_one_tick_has_more_than_that(gpuwhy, tmp_path):
    run = gpuwhy.exactly(GPUWHY, "run", "-q", "-i", 60_000, "--listen-port", "off", "--max-size", "256K",
                         "-o", tmp_path / "rolling", "--", BUILD / "tests/toiler", stdin=subprocess.PIPE)
    run.process.communicate(b"frames 1000\n")
    assert size_of(tmp_path.glob("rolling*/*")) <= 256 * 1024 and "--max-size" in run.finish().err


@pytest.fixture
def small_disk(tmp_path, started):
    """4 MiB, in a mount namespace that ends with the test."""
    (tmp_path / "disk").mkdir()
    holder = subprocess.Popen(
        ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=4M none "$0" && echo mounted && cat',
         tmp_path / "disk"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    with holder:
        if not holder.stdout.readline():
            pytest.skip("needs a mount namespace")
        yield Path(f"/proc/{holder.pid}/root{tmp_path}/disk")


def fill(disk, left):
    status = os.statvfs(disk)
    with (disk / "checkpoint").open("ab") as file:
        file.write(bytes(status.f_bavail * status.f_frsize - left))


@pytest.mark.parametrize("left, steps", [(MIB // 2, ["nothing", "all"]), (0, ["nothing", "all"]),
                                         (3 * MIB // 2, ["less", "all"])])
def test_recording_makes_way_and_resumes(gpuwhy, nvml, small_disk, left, steps):
    nvml.card(utilization="95 7")
    run = gpuwhy.stepped("-o", "x.csv", "--reserve", "1M", cwd=small_disk).tick(4)
    files = Recording(small_disk / "x")
    fill(small_disk, left)
    rows = run.tick(4) and len(files.rows("gpu"))
    assert run.tick(100) and (len(files.rows("gpu")) == rows) == ("nothing" in steps)
    (small_disk / "checkpoint").unlink()
    rows = len(files.rows("gpu"))
    assert run.tick(10) and len(files.rows("gpu")) >= rows + 7 and kept(files) == steps
    answer = explained(gpuwhy, files.prefix)
    assert (answer["incomplete"], answer["status"] == "healthy") == ("hit_limit", "less" in steps)
    for condition in "hung", "90%":
        gpuwhy.exactly(GPUWHY, "explain", files.prefix, "--fail-on", condition).finish("nothing" in steps)


def test_a_programs_own_logs_leave_the_reserve_too(gpuwhy, small_disk):
    gpuwhy.exactly(BUILD / "tests/scope_cases", f"init={small_disk}/own", "repeat=1,40000,step").finish()
    status = os.statvfs(small_disk)
    assert status.f_bavail * status.f_frsize > 0.9 * 4 * MIB / 20
    assert {"shutdown", "overflow"} <= set(Logs(small_disk / "own").gist())


@pytest.mark.slow
def test_so_do_those_of_a_windows_program(wine, small_disk, tmp_path):
    succeed(MINGW["c"], "-static", f"-I{ROOT}/include", f"-I{BUILD}/include",
            ROOT / "tests/windows/program.c", "-o", tmp_path / "program.exe")
    wine.run(tmp_path, tmp_path / "program.exe", "flood", f"Z:{small_disk}/own")
    status = os.statvfs(small_disk)
    assert status.f_bavail * status.f_frsize > 0.9 * 4 * MIB / 20
    assert {"shutdown", "overflow"} <= set(Logs(small_disk / "own").gist())


def test_the_reserve_is_a_twentieth_of_a_small_disk(gpuwhy, nvml, env, small_disk):
    del env["GPUWHY_RESERVE"]
    nvml.card()
    fill(small_disk, MIB // 2)
    gpuwhy.record("-q", "-o", "x.csv", "-d", 3000, code=1, cwd=small_disk)
    status = os.statvfs(small_disk)
    assert 0.9 < status.f_bavail * status.f_frsize / (4 * MIB / 20) < 1.2


@pytest.mark.slow
def test_eight_gpus_and_eight_processes_of_200_kernels_take_under_100_mb_an_hour(gpuwhy, nvml, tmp_path):
    for _ in range(8):
        nvml.card()
    pipes = [os.pipe() for _ in range(8)]
    script = "".join(f'"$0" </dev/fd/{theirs} & ' for theirs, _ in pipes) + "wait"
    run = gpuwhy.stepped_exactly(
        "sh", "-c",
        'exec "$0" run -q --listen-port off -o x.csv "$3" "$4" -- env -u LD_PRELOAD sh -c "$1" "$2"',
        GPUWHY, script, BUILD / "tests/toiler", cwd=tmp_path, pass_fds=[theirs for theirs, _ in pipes])
    rounds = 0

    def play(seconds):
        nonlocal rounds
        for _ in range(2 * seconds):
            rounds += 1
            for _, ours in pipes:
                os.write(ours, b"kernels 200\n")
            wait_for(lambda: run.out.count("done") == 8 * rounds)
            run.tick()
        return size_of(tmp_path.glob("x[.-]*"))

    early = play(100)
    per_hour = (play(600) - early) * 6
    print(f"{per_hour / 1e6:.1f} MB an hour")
    for pipe in pipes:
        os.close(pipe[0])
        os.close(pipe[1])
    while run.sleep():
        pass
    last = {line["tags"]["process.pid"]: line for line in run.finish().signal_lines()
            if line["name"] == "kernels_nanoseconds"}
    assert per_hour < 100e6 and len(last) == 8 and not kept(run)
    for line in last.values():
        assert [frame["samples"] for frame in line["stats"]["frames"]] == [rounds] * 200
