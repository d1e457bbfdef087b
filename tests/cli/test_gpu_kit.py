"""The kit for machines with a GPU, from a copy, on the fake NVML and CUPTI."""

import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tarfile

import pytest

from support.cpp import INCLUDE, build, needs
from support.cupti import NEWEST_VERSION, VERSIONS, build_fakes, toolkit
from support.machine import MIB, put
from support.programs import BUILD, ROOT, VENDOR, wait_for

TORCH = VENDOR.with_name("torch")
SOURCES = ROOT / "tools/gpu_kit"
NVIDIA_SMI = """#!/bin/sh
case $1 in
*apps*) echo 7, 1 ;;
*ecc*) echo "0, 90.00, N/A" ;;
*driver_version) echo "0, NVIDIA GeForce Test, 590.48.01" ;;
*) echo "0, NVIDIA GeForce Test, 30, 7, 4096, {used_mib}, 3102, 52, [N/A], 1800, 6000" ;;
esac
"""


class Kit:
    def __init__(self, gpuwhy, nvml, folder):
        self.gpuwhy, self.folder, self.results = gpuwhy, folder, gpuwhy.folder / "my results"
        nvml.card(compute=f"7 {MIB} 0\n", power=None, power_limit=90000)
        gpuwhy.env["PATH"] = f"{gpuwhy.folder / 'bin'}:{gpuwhy.env['PATH']}"
        self.nvidia_smi(NVIDIA_SMI.format(used_mib=794))

    def nvidia_smi(self, script):
        put(self.gpuwhy.folder / "bin/nvidia-smi", script)
        (self.gpuwhy.folder / "bin/nvidia-smi").chmod(0o755)

    def start(self, *names, before=()):
        return self.gpuwhy.exactly(*before, self.folder / "check", "--seconds", 0.6, self.results, *names)

    def archived(self):
        path, = self.results.iterdir()
        with tarfile.open(path) as archive:
            return {member.name.partition("/")[2]: archive.extractfile(member).read()
                    for member in archive if member.isfile()}


@pytest.fixture
def kit(gpuwhy, nvml, tmp_path):
    """Its checks, around the build under test."""
    folder = tmp_path / "kit"
    shutil.copytree(SOURCES, folder / "checks")
    shutil.copy(SOURCES / "check", folder)
    (folder / "bin").symlink_to(BUILD)
    return Kit(gpuwhy, nvml, folder)


@pytest.mark.parametrize("used_mib, code", [(794, 0), (994, 1)])
def test_the_hardware_check_can_pass_and_fail(kit, used_mib, code):
    kit.nvidia_smi(NVIDIA_SMI.format(used_mib=used_mib))
    run = kit.start("idle").finish(code)
    assert bool(re.search("DIFFERS +GPU0 vram_used_mib", run.out)) == bool(code)
    assert b"NVIDIA GeForce Test" in kit.archived()["idle/x.csv"]


@pytest.mark.parametrize("file, value, reason", [("count", 0, "lists none"), ("fails", 9, "error 9")])
def test_without_a_gpu_it_says_so_at_once(kit, nvml, file, value, reason):
    put(nvml.root / file, value)
    run = kit.start().finish(1)
    assert "There is no NVIDIA GPU" in run.err and reason in run.err
    assert run.out == "" and not kit.results.exists()


def test_wrong_arguments_are_named_before_anything_runs(kit):
    assert "no check named idel" in kit.start("idel").finish(2).err
    put(kit.results, "a file")
    run = kit.start().finish(1)
    assert "cannot be written to" in run.err and run.out == ""


def test_nothing_checked_is_no_success(kit):
    assert "0 agree, 0 differ, 0 failed, and 1 could not" in kit.start("launches").finish(1).out


def test_a_check_that_fails_stops_no_other(kit):
    kit.nvidia_smi(NVIDIA_SMI.format(used_mib=794).replace("version) echo", "version) exit 3;"))
    out = kit.start("machine", "idle").finish(1).out
    assert re.search(r"FAILED +machine: .*nvidia-smi.* status 3", out) and "0 differ, 1 failed" in out
    assert re.search("ok +GPU0 temp_c", out) and "machine/traceback.txt" in kit.archived()


def hang(kit):
    """Gives a function that gives the id of the process that hangs."""
    note = kit.gpuwhy.folder / "pid"
    kit.nvidia_smi(f"#!/bin/sh\necho $$ > {note}.draft; mv {note}.draft {note}; exec sleep 600\n")
    return lambda: wait_for(lambda: note.exists() and int(note.read_text()))


def has_ended(pid):
    try:
        with open(f"/proc/{pid}/stat") as stat:
            return ") Z " in stat.read()
    except OSError:
        return True


def test_a_check_that_hangs_is_ended_with_what_it_started(kit, kit_module, tmp_path, monkeypatch):
    runner = kit_module("runner")
    pid = hang(kit)
    monkeypatch.setenv("PATH", kit.gpuwhy.env["PATH"])
    # The time is up as soon as it hangs.
    monkeypatch.setattr("multiprocessing.process.BaseProcess.join", lambda process, limit_s: pid())
    check = runner.Check(kit.folder, tmp_path, tmp_path, 1)
    runner.perform_within(20, lambda check: check.call("log", "nvidia-smi"), check)
    assert check.findings.read_text().split() == "FAILED it did not end within 20 s".split()
    assert wait_for(lambda: has_ended(pid()))


def test_an_interrupted_run_leaves_its_archive(kit):
    pid = hang(kit)
    run = kit.start("machine", "idle")
    pid()
    run.process.send_signal(signal.SIGTERM)
    run.finish(1)
    assert b"interrupted" in kit.archived()["summary.txt"] and wait_for(lambda: has_ended(pid()))


def test_the_archive_keeps_its_limit_by_shortening_the_largest_files(kit_module, tmp_path):
    noise = random.Random(1).randbytes
    files = {"a/small.txt": noise(3000), "a/large.log": noise(400_000), "b/larger.log": noise(900_000)}
    for name, data in files.items():
        put(tmp_path / "kept" / name, data)
    paths = [kit_module("archive").write_archive(tmp_path / "kept", tmp_path, 300_000) for _ in range(2)]
    assert paths[0] != paths[1] and 150_000 < paths[0].stat().st_size <= 300_000
    with tarfile.open(paths[0]) as archive:
        kept = {name: archive.extractfile(f"kept/{name}").read() for name in [*files, "shortened.txt"]}
    assert all(kept[name] and data.startswith(kept[name]) for name, data in files.items())
    assert kept["a/small.txt"] == files["a/small.txt"] and b"b/larger.log was cut" in kept["shortened.txt"]


WAITER = """
import os, select, threading
def wait(poller):
    poller.register(os.eventfd(0), select.POLLIN)
    poller.register(os.pipe()[0])
    poller.poll()
for poller in select.poll(), select.epoll():
    threading.Thread(target=wait, args=[poller]).start()
"""


@pytest.mark.skipif(os.geteuid() != 0 and os.path.exists("/proc/sys/kernel/yama"), reason="Yama forbids it")
def test_threads_are_noted_with_what_they_poll(gpuwhy, kit_module):
    shell = gpuwhy.exactly("timeout", 60, sys.executable, "-c", WAITER).process

    def has_both():
        notes = kit_module("thread_notes").note_threads(shell.pid, 1, 0)
        return all(re.search(rf"python3\t{call} in \S+, 1 x anon_inode:\[eventfd\], 1 x pipe\t1\n", notes)
                   for call in (r"p?poll( timeout=-1)?", "epoll_p?wait"))
    assert wait_for(has_both)
    shell.terminate()


@pytest.mark.slow
@needs("nvcc")
def test_its_cuda_program_builds_and_fails_plainly_without_a_gpu(tmp_path):
    if shutil.which("nvidia-smi"):
        pytest.skip("there is a GPU")
    for source in SOURCES / "programs/timed_kernels.cu", *(ROOT / "examples").glob("*.cu"):
        build(tmp_path, "nvcc", "-std=c++17", *INCLUDE, source, "-ldl", output=source.stem)
    result = subprocess.run(tmp_path / "timed_kernels", capture_output=True, text=True)
    assert result.returncode == 1 and result.stderr.startswith("cudaError")


@pytest.mark.slow
@pytest.mark.skipif(not (TORCH / "complete").exists() or not toolkit(VENDOR, NEWEST_VERSION),
                    reason="PyTorch or CUPTI is absent; make test-slow fetches them")
@pytest.mark.skipif(subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode != 0,
                    reason="needs a network namespace")
@pytest.mark.serial
def test_a_copy_runs_to_its_end_without_a_network(gpuwhy, nvml, env, tmp_path):
    subprocess.run([ROOT / "tools/gpu_kit.sh", BUILD, tmp_path / "made"], check=True)
    kit = Kit(gpuwhy, nvml, shutil.copytree(tmp_path / "made/gpu-kit", tmp_path / "a copy"))
    shutil.rmtree(tmp_path / "made")
    assert sum(path.stat().st_size for path in kit.folder.rglob("*")) < 40 * MIB
    fakes = build_fakes(tmp_path, VENDOR, VERSIONS[-1]).parent
    env["PATH"] = f"{TORCH}/bin:{env['PATH']}"
    env["LD_LIBRARY_PATH"] += f":{fakes}:{fakes}/lib"
    run = kit.start(before=["unshare", "--net"])
    assert run.process.wait(480) == 0, run.out + run.err

    files = kit.archived()
    said = {name.partition("/")[0]: text.decode() for name, text in files.items() if "findings" in name}
    assert "ok        CUDA loads gpuwhy's library" in said.pop("injection")
    assert "ok" in said.pop("idle") and "GeForce Test" in said.pop("machine")
    # None of the rest has a GPU to run on, and none may claim otherwise.
    assert len(said) >= 10 and all(text.splitlines()[-1].startswith("not done") for text in said.values())
    assert not any(line.startswith("ok") for text in said.values() for line in text.splitlines())
    for name in "healthy", "loader_bound", "launch_bound", "profiler":
        assert re.search(r"planted: .*\n.*verdict: .*\n.*slowdown: [-+]\d", said[f"torch_{name}"])
        assert f"torch_{name}/traced-threads.csv" in files
    assert b"pt_data_worker" in files["torch_loader_bound/alone-threads.tsv"]
