"""The stacks that are read from real programs: CPython of every version, and native code."""

import collections
import os
import shutil
import subprocess
import sys

import pytest

from support.formats import assert_fields_kept
from support.programs import BUILD, GPUWHY, ROOT, wait_for
from support.stacks import await_samples, lines_in, marked_lines, samples_of, stack_lines

WORKLOAD = ROOT / "tests/workloads/stacks.py"
AT = marked_lines(WORKLOAD)
VERSIONS = "3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t"
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def prefix_of(version):
    if not (BUILD / "pythons" / version / "complete").exists():
        pytest.skip("needs make fetch-pythons")
    return (BUILD / "pythons" / version).resolve()


@pytest.fixture(params=["system", *(pytest.param(version, marks=pytest.mark.slow) for version in VERSIONS)])
def python(request):
    return sys.executable if request.param == "system" else prefix_of(request.param) / "bin/python3"


def build_against(version, source, target, *options):
    prefix = prefix_of(version)
    headers = prefix / "include" / f"python{version}"
    subprocess.run(["cc", "-w", f"-I{ROOT / 'src'}", f"-I{headers}", f"-I{headers}/internal",
                    f"-I{headers}/internal/mimalloc", source, "-o", target, f"-L{prefix}/lib",
                    f"-lpython{version}", f"-Wl,-rpath,{prefix}/lib", *options], check=True)
    return target


def await_main(run):
    """The main thread of `family`, once it stands still."""
    return await_samples(run, lambda sample: sample.pid == sample.tid and sample.wait == "pipe"
                         and ("family", AT["family"]) in lines_in(sample, WORKLOAD))[0]


def await_loader(run):
    return await_samples(run, lambda sample: ("größe", AT["generator"]) in lines_in(sample, WORKLOAD))


@pytest.mark.slow
@pytest.mark.parametrize("version", VERSIONS)
def test_every_offset_is_that_of_the_headers(tmp_path, version):
    program = build_against(version, ROOT / "tests/vendor/python_layout.c", tmp_path / "layout")
    *differences, last = subprocess.run([program], capture_output=True, text=True).stdout.splitlines()
    assert differences == [] and int(last.removeprefix("compared ")) >= 34


def test_threads_and_workers_have_their_lines_and_names(launch, python):
    run = launch(python, WORKLOAD, "family")
    main = await_main(run.run)
    assert [function for function, _ in lines_in(main, WORKLOAD)] == ["nest"] * 4 + ["family", "<module>"]
    assert lines_in(main, WORKLOAD)[1:4] == [("nest", AT["recursion"])] * 3
    assert next(frame.line for frame in main.frames if not frame.is_native) == AT["read"]
    assert lines_in(await_loader(run.run)[-1], WORKLOAD) == [("größe", AT["generator"]), ("run", AT["run"])]
    await_samples(run.run, lambda sample: sample.name == "Lädt-1")

    def working():
        found = {sample.tid: sample for sample in samples_of(run.run)
                 if lines_in(sample, WORKLOAD) == [("work", AT["work"])] and sample.wait == "sleep"}
        return len(found) == 3 and found.values()
    assert sorted(sample.name == "plain" and sample.pid == main.pid for sample in wait_for(working)) == [
        False, False, True]
    run.finish()
    assert b"hunter2" not in run.run.path("stacks").read_bytes()


def test_frames_that_have_ended_are_not_told_under_another_caller(launch, python):
    run = launch(python, WORKLOAD, "churn")

    def leaf_ms():
        """By whether the caller is the right one."""
        found = collections.Counter()
        for sample in samples_of(run.run):
            leaf, caller, *_ = [function for function, _ in lines_in(sample, WORKLOAD)] + ["", ""]
            found[leaf == caller + "_leaf"] += sample.ms * leaf.endswith("_leaf")
        return found
    wait_for(lambda: sum(leaf_ms().values()) >= 1000)
    run.finish()
    # A frame that is replaced by its like in the very moment of the copy cannot be told.
    assert leaf_ms()[False] <= leaf_ms()[True] / 10


def test_code_at_a_reused_address_has_its_own_name(launch, python):
    run = launch(python, WORKLOAD, "reuse")

    def calls():
        return {(sample.frames[0].function, sample.frames[1].function) for sample in samples_of(run.run)
                if sample.wait == "sleep" and sample.frames and sample.frames[0].function[:5] == "made_"}
    wait_for(lambda: len(calls()) >= 10)
    run.finish()
    assert calls() == {(f"made_{number}", f"called_{number % 2}") for number in range(10)}


def test_the_collector_and_a_built_in_that_may_wait_get_frames(launch, python):
    run = launch(python, WORKLOAD, "unframed")
    for function, file in ("tolist", "[built-in]"), ("collect", "[garbage collector]"):
        await_samples(run.run, lambda sample: any(frame[:2] == (function, file) for frame in sample.frames)
                      and lines_in(sample, WORKLOAD)[:1] == [("unframed", AT[function])])
    run.finish()
    assert all(lines_in(sample, WORKLOAD)[0][1] == AT["tolist"] for sample in samples_of(run.run)
               if any(frame.file == "[built-in]" for frame in sample.frames))


def test_a_deep_stack_keeps_both_its_ends(launch, env):
    env["DEPTH"] = "500"
    run = launch(sys.executable, WORKLOAD, "family")
    frames = await_main(run.run).frames
    run.finish()
    assert len(frames) == 128 and [frame.function for frame in frames].count("...") == 1
    assert (frames[0].line, frames[-1].function) == (AT["read"], "<module>")


@pytest.mark.slow
@pytest.mark.parametrize("version", ["3.9", "3.12", "3.14t"])
def test_a_stripped_program_with_a_shared_python(launch, tmp_path, env, version):
    (tmp_path / "main.c").write_text(
        "#include <Python.h>\nint main(int count, char **words) { return Py_BytesMain(count, words); }")
    program = build_against(version, tmp_path / "main.c", tmp_path / "embedder", "-s")
    library, = prefix_of(version).glob(f"lib/libpython{version}.so.1.0")
    subprocess.run(["strip", "-o", tmp_path / library.name, library], check=True)
    env.update(LD_LIBRARY_PATH=str(tmp_path), PYTHONHOME=str(prefix_of(version)))
    run = launch(program, WORKLOAD, "family")
    assert await_main(run.run) and await_loader(run.run)
    run.finish()


def test_a_launcher_that_becomes_the_python_of_a_virtual_environment(launch, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    run = launch("sh", "-c", f"read line; exec {tmp_path}/venv/bin/python {WORKLOAD} family")
    await_samples(run.run, lambda sample: sample.name == "sh")
    run.tell("go")
    assert await_main(run.run)
    run.finish()


@needs_root
@pytest.mark.parametrize("version", [None, pytest.param("3.9", marks=pytest.mark.slow)])
def test_a_container_with_its_own_ids_and_files(launch, tmp_path, env, version):
    real = prefix_of(version) / "bin/python3" if version else sys.executable
    env.update({"PYTHONHOME": str(prefix_of(version))} if version else {})
    (tmp_path / "inside").mkdir()
    run = launch("unshare", "--mount-proc", "--pid", "--fork", "sh", "-c",
                 f"mount -t tmpfs none {tmp_path}/inside; cp {real} {tmp_path}/inside/python3; "
                 f"exec {tmp_path}/inside/python3 {WORKLOAD} family")
    assert await_main(run.run) and await_loader(run.run)
    assert list((tmp_path / "inside").iterdir()) == []
    run.finish()


def test_a_version_that_is_not_known_is_said(launch, tmp_path):
    (tmp_path / "main.c").write_text("""#include <unistd.h>
        const unsigned long Py_Version = 0x030f02f0;
        long _PyRuntime[1000] = {1};
        void Py_GetVersion(void) {}
        void PyFrame_GetCode(void) {}
        int main(void) { char byte; return read(0, &byte, 1); }""")
    subprocess.run(["cc", "-rdynamic", tmp_path / "main.c", "-o", tmp_path / "python3.15"], check=True)
    run = launch(tmp_path / "python3.15")
    event, = wait_for(lambda: run.run.line_count("events") and run.run.events("no_stacks"))
    run.finish()
    assert_fields_kept([event], "no_stacks")
    assert (event["reason"], event["version"]) == ("python_version", "3.15.2")
    assert "its Python is 3.15.2, and gpuwhy reads" in " ".join(run.run.err.split())


def test_no_stacks_are_read_when_none_are_wanted(launch):
    run = launch(sys.executable, WORKLOAD, "family", options=["--no-stacks"])
    wait_for(lambda: run.run.line_count("waits") > 10)
    run.finish()
    assert stack_lines(run.run) == [] and not run.run.path("stacks").exists()


NATIVE = ROOT / "tests/workloads/native_loop.c"


@pytest.mark.parametrize("options", ["-O2 -fomit-frame-pointer", "-O2 -fno-omit-frame-pointer", "-O0"])
def test_native_threads_have_their_lines_whether_blocked_or_running(launch, tmp_path, options):
    subprocess.run(["cc", "-g", *options.split(), shutil.copy(NATIVE, tmp_path), "-o", tmp_path / "loop"],
                   check=True)
    at, run = marked_lines(NATIVE), launch(tmp_path / "loop")
    blocked = await_samples(run.run, lambda sample: sample.wait == "pipe" and lines_in(sample, NATIVE))[0]
    assert lines_in(blocked, NATIVE)[:3] == [
        ("poll_input", at["poll"]), ("await_input", at["await"]), ("take_turn", at["turn"])]
    assert lines_in(blocked, NATIVE)[3][0] == "main"
    wait_for(lambda: run.run.events("no_stacks") or [
        sample for sample in samples_of(run.run) if sample.wait == "run"
        and lines_in(sample, NATIVE)[:1] == [("crunch", at["crunch"])]
        and len(lines_in(sample, NATIVE)) == 3])
    run.finish()
    assert os.geteuid() != 0 or run.run.events("no_stacks") == []


def test_a_deep_native_stack_keeps_its_innermost_frames(gpuwhy, launch, tmp_path):
    (source := tmp_path / "deep.c").write_text("""#include <stdio.h>
        int down(int depth) { return depth ? down(depth - 1) + 1 : getchar(); }
        int main(void) { return down(300) < 0; }""")
    subprocess.run(["cc", "-g", source, "-o", tmp_path / "deep"], check=True)
    run = launch(tmp_path / "deep")
    assert len(await_samples(run.run, lambda sample: len(lines_in(sample, source)) > 100)[0].frames) == 128
    run.finish()
    assert "down (deep.c:2)" in gpuwhy.exactly(GPUWHY, "stacks", run.run.prefix).finish().out
