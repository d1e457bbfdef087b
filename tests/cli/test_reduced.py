"""The program that macOS gets, built for Linux; and what make tells the owner of a Mac."""

import os
import subprocess
from pathlib import Path

import pytest

from support import screens
from support.machine import Sysfs, put
from support.programs import BUILD, GPUWHY, SANITIZERS, wait_for
from support.runs import Server

ROOT = Path(__file__).parents[2]
RECORDING = ROOT / "tests/recordings/gil.csv"


@pytest.fixture(scope="module")
def reduced():
    folder = BUILD / "reduced"
    subprocess.run(["cmake", "-S", ROOT, "-B", folder, "-DGPUWHY_REDUCED=ON", "-DGPUWHY_WERROR=ON",
                    "-DCMAKE_BUILD_TYPE=Debug", f"-DGPUWHY_SANITIZE={SANITIZERS}"], check=True)
    subprocess.run(["cmake", "--build", folder, "--parallel", str(os.cpu_count())], check=True)
    return folder / "gpuwhy"


@pytest.mark.slow
@pytest.mark.parametrize("words, what", [
    ("run -- true", "run"), ("freeze -n game", "freeze"), ("stacks x 1 2", "stacks"),
    ("jobs", "jobs without --from"), ("record disk", "record disk"), ("record sys", "record sys"),
    ("record proc", "record proc"), ("record -P", "--perf"), ("record --freeze", "--freeze"),
    ("record --jobs", "--jobs"), ("top --jobs", "--jobs"), ("serve --jobs", "--jobs")])
def test_what_needs_linux_says_so(reduced, gpuwhy, words, what):
    run = gpuwhy.exactly(reduced, *words.split()).finish(1)
    assert (run.out, run.err) == ("", f"gpuwhy: {what} needs Linux\n")


@pytest.mark.slow
def test_record_goes_on_with_the_gpu_alone(reduced, gpuwhy, sysfs, tmp_path):
    sysfs.amd()
    run = gpuwhy.exactly(reduced, "record", "-d", 1, "-o", tmp_path / "x.csv", fast=True).finish()
    assert "no disks to record: that needs Linux" in run.err
    assert "no system figures to record: that needs Linux" in run.err
    assert "/proc" not in run.err
    assert run.rows("gpu") and not run.path("sys").exists()


@pytest.mark.slow
def test_it_reads_both_of_macos_drivers(reduced, gpuwhy, iokit, tmp_path):
    iokit.linuxgpu(Sysfs(tmp_path / "theirs").amd(vendor="0x1002"))
    iokit.amdgpu(number=2)
    run = gpuwhy.exactly(reduced, "record", "gpu", "-d", 1, "-o", tmp_path / "x.csv", fast=True).finish()
    assert {(row["gpu_name"], row["temp_c"]) for row in run.rows("gpu")} == {("Radeon Test", "61"),
                                                                             ("AMD gfx1201", "61")}
    assert "partial" not in gpuwhy.exactly(reduced, "top", "--once").finish().err


@pytest.mark.slow
@pytest.mark.also_sanitized
def test_it_serves_a_card_of_macos(reduced, gpuwhy, iokit):
    iokit.amdgpu()
    server = Server(gpuwhy.exactly(reduced, "serve", "--listen-port", 0, "-i", 100))
    wait_for(lambda: b"AMD gfx1201" in server.request("/board").body)
    assert b"<html" in server.request("/").body and b"gpu_temperature" in server.request("/metrics").body
    server.run.stop()


@pytest.mark.slow
def test_top_and_doctor_see_the_gpu(reduced, gpuwhy, sysfs):
    sysfs.amd()
    assert "Radeon Test" in gpuwhy.exactly(reduced, "top", "--once").finish().out
    report = gpuwhy.exactly(reduced, "doctor").finish().out
    assert "Radeon Test" in report and "that needs Linux" in report


@pytest.mark.slow
def test_top_runs_on_a_terminal(reduced, sysfs, screen, monkeypatch):
    monkeypatch.setattr(screens, "GPUWHY", reduced)
    sysfs.amd()
    top = screen("top", "-i", 100)
    top.shows("Radeon Test", "120/8000 MiB")
    top.press("q").finish()


@pytest.mark.slow
@pytest.mark.parametrize("words", [["explain"], ["top"], ["compare", RECORDING], ["export", "-o", "-"]])
def test_recordings_read_as_on_linux(reduced, gpuwhy, words):
    ours, full = (gpuwhy.exactly(program, *words, RECORDING).finish().out for program in (reduced, GPUWHY))
    assert ours and ours == full


def test_a_mac_is_told_which_formulae_it_lacks(tmp_path):
    for name, answer in {"uname": "Darwin", "brew": tmp_path}.items():
        put(tmp_path / name, f"#!/bin/sh\necho {answer}\n")
        (tmp_path / name).chmod(0o755)

    def check():
        return subprocess.run([ROOT / "tools/packages.sh", "build"], capture_output=True, text=True,
                              env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    (tmp_path / "opt").mkdir()
    run = check()
    assert run.returncode == 1 and run.stderr.endswith("brew install libevent ncurses\n")
    (tmp_path / "opt/libevent").mkdir()
    (tmp_path / "opt/ncurses").mkdir()
    assert check().returncode == 0
