"""NVTX and OpenCL in programs that know nothing of gpuwhy: NVIDIA's own headers, and PoCL."""

import os
import re
import shutil
import signal
import subprocess

import pytest

from support.cpp import INCLUDE, WORKLOADS, build, cuda_headers, needs
from support.formats import assert_fields_kept
from support.logs import Logs
from support.programs import BUILD, GPUWHY, ROOT
from support.stories import explained

FOLDER = (BUILD / "inject").resolve()
NVTX, OPENCL = (f"{FOLDER}/libgpuwhy-{name}.so" for name in ("nvtx", "opencl"))
SHOW = "sh", "-c", 'echo "$NVTX_INJECTION64_PATH|$OPENCL_LAYERS"'


@pytest.mark.parametrize("options, variables, shown, notice", [
    ([], {}, f"{NVTX}|{OPENCL}", ""), (["--inject", "off"], {}, "|", ""),
    (["--inject", "opencl"], {"OPENCL_LAYERS": "/a.so"}, f"|{OPENCL}:/a.so", ""),
    (["--inject", "opencl,nvtx"], {"OPENCL_LAYERS": OPENCL, "NVTX_INJECTION64_PATH": "/a.so"},
     f"/a.so|{OPENCL}",
     "nvtx is left to the tool")], ids=["all", "off", "beside", "taken"])
def test_the_variables(launch, env, options, variables, shown, notice):
    env.update(variables)
    run = launch(*SHOW, options=options)
    run.finish()
    assert run.run.out == shown + "\n" and notice in run.run.err


@pytest.mark.parametrize("word", ["metal", "nvtx,", "nvtxx", "off,nvtx"])
def test_a_wrong_list(gpuwhy, word):
    assert "--inject must be" in gpuwhy.exactly(GPUWHY, "run", "--inject", word, "--", *SHOW).finish(2).err


def test_the_libraries_are_found_once_installed_and_missed_without_harm(gpuwhy, tmp_path):
    subprocess.run(["cmake", "--install", BUILD, "--prefix", tmp_path / "p"], check=True, capture_output=True)
    command = tmp_path / "p/bin/gpuwhy", "run", "--listen-port", "off", "--", *SHOW
    library, = (tmp_path / "p").rglob("libgpuwhy-nvtx.so")
    assert gpuwhy.exactly(*command).finish().out.startswith(f"{library}|")
    shutil.rmtree(library.parent)
    run = gpuwhy.exactly(*command).finish()
    assert run.out == "|\n" and "libgpuwhy-opencl.so is missing" in run.err


def test_the_other_variables(launch, env):
    env.update(XDG_DATA_DIRS="/games")
    run = launch("printenv", "CUDA_INJECTION64_PATH", "GPUWHY_HIP_LIBRARY", "XDG_DATA_DIRS")
    run.finish()
    assert run.run.out.split() == [f"{FOLDER}/libgpuwhy-cuda.so", f"{FOLDER}/libgpuwhy-hip.so",
                                   f"{FOLDER}:/games"]


def test_a_run_inside_another_adds_no_folder(launch, env):
    env.update(XDG_DATA_DIRS=f"{FOLDER}:/games")
    run = launch("printenv", "XDG_DATA_DIRS")
    run.finish()
    assert run.run.out.split() == [f"{FOLDER}:/games"]


ENTRIES = {"cuda": ["InitializeInjection", "gpuwhy_copy_cuda_probe_r1"], "hip": ["gpuwhy_copy_hip_probe_r1"],
           "nvtx": ["InitializeInjectionNvtx2"], "opencl": ["clGetLayerInfo", "clInitLayer"],
           "vulkan": ["vkNegotiateLoaderLayerInterfaceVersion"]}


@pytest.mark.parametrize("name", ENTRIES)
def test_they_need_only_libc_and_export_only_their_entries(name):
    library = FOLDER / f"libgpuwhy-{name}.so"
    assert subprocess.check_output(["nm", "-jD", "--defined-only", library],
                                   text=True).split() == ENTRIES[name]
    headers = subprocess.check_output(["objdump", "-p", library], text=True).splitlines()
    assert all(line.split()[1].startswith(("libc.", "libdl.", "libpthread.", "ld-")) for line in headers
               if "NEEDED" in line)


@pytest.fixture(scope="module")
def nvtx_program(tmp_path_factory):
    if not shutil.which("nvcc"):
        pytest.skip("NVTX's headers come with nvcc, which is absent")
    return build(tmp_path_factory.mktemp("nvtx"), "g++", "-std=c++17", "-isystem", cuda_headers(),
                 ROOT / "tests/vendor/nvtx_program.cpp", "-pthread", "-ldl")


@pytest.mark.slow
def test_every_kind_of_range_becomes_a_scope(launch, nvtx_program):
    run = launch(nvtx_program, "kinds", options=["--timeline"])
    run.finish()
    assert run.run.out == "0 1 1 0 0 0 1\n"
    assert [(line["name"], line.get("tag")) for line in Logs(run.run.prefix).lines(type="scope_end")] == [
        ("é训🙂", None), ("forward", "net"), ("first", None), ("second", None), ("kept", "wide"), ("", "wide"),
        ("outer", None)]


@pytest.mark.slow
def test_ranges_past_the_depth_keep_their_levels(launch, nvtx_program):
    run = launch(nvtx_program, "deep")
    signals = run.finish()
    assert int(run.run.out) == 2 * sum(range(1000))
    assert signals.stats("scope_duration_nanoseconds", scope="level")["count"] == 256
    assert not signals.named("scopes_unfinished")


@pytest.mark.slow
def test_ranges_are_totalled_exactly_at_any_rate_and_not_logged(launch, gpuwhy, nvtx_program):
    run = launch(nvtx_program, "flood")
    signals = run.finish()
    counts = {metric["tags"]["scope"]: metric["stats"]["count"]
              for metric in signals.named("scope_duration_nanoseconds")}
    assert (counts["ncclAllReduce"], counts["started"], counts["checkpoint"]) == (4_000_000, 2_000_000, 1)
    assert len(counts) == 257 and sum(counts.values()) == 6_000_001 + 1000 and not signals["errors"]
    assert "checkpoint" in {event["name"] for event in run.run.events("scope_time")}
    assert_fields_kept(run.run.events(), "scope_time")
    assert not Logs(run.run.prefix).path("scope").exists()


@pytest.mark.slow
def test_ranges_leave_room_for_locked_memory_and_a_limit(launch, nvtx_program):
    def growth_kib(*options):
        run = launch("sh", "-c", 'ulimit -v 524288; exec "$0" memory', nvtx_program, options=options)
        assert run.finish().named("scope_duration_nanoseconds") or options
        return int(run.run.out)
    assert growth_kib() - growth_kib("--inject", "off") < 4.5 * 1024


def longest_episode(gpuwhy, run):
    return max(explained(gpuwhy, run.run.prefix)["episodes"], key=lambda episode: episode["idle_s"])


@pytest.mark.slow
def test_a_pause_among_ranges_is_found(launch, gpuwhy, nvtx_program):
    run = launch(nvtx_program, "steps")
    assert run.finish().stats("scope_duration_nanoseconds", scope="step")["count"] == 599
    episode = longest_episode(gpuwhy, run)
    assert (episode["root_cause"], episode["scope"]) == ("sleeping", "checkpoint")


@pytest.fixture(scope="module")
def opencl_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("opencl")
    build(folder, "gcc", WORKLOADS / "opencl_program.c", "-lOpenCL")
    return folder


@pytest.fixture
def pocl(env, opencl_folder):
    env.update(OCL_ICD_VENDORS="/etc/OpenCL/vendors/pocl.icd", POCL_CACHE_DIR=str(opencl_folder))
    return opencl_folder / "a.out"


def samples(signals, name):
    return {frame["name"]: frame["samples"] for frame in signals.stats(name)["frames"]}


@pytest.mark.slow
def test_opencl_kernels_transfers_and_waits_are_exact(launch, pocl):
    run = launch(pocl, "kinds")
    signals = run.finish()
    result, twice_ns = map(int, run.run.out.split())
    assert result == 200 and samples(signals, "opencl_kernels_nanoseconds") == {"add": 100, "twice": 1}
    assert {"name": "twice", "value": twice_ns,
            "samples": 1} in signals.stats("opencl_kernels_nanoseconds")["frames"]
    assert samples(signals, "opencl_transfers_nanoseconds") == {
        "host_to_device": 2, "device_to_host": 2, "device_to_device": 1, "fill": 1, "map": 1, "unmap": 1}
    assert {metric["tags"]["kind"]: metric["stats"]["total"]
            for metric in signals.named("opencl_transfer_bytes")} == {
        "host_to_device": 1000 + 128, "device_to_host": 32 + 1024, "device_to_device": 512, "fill": 64,
                "map": 16}
    assert samples(signals, "opencl_sync_nanoseconds") == {"queue": 1, "event": 1}
    assert signals.stats("opencl_start_delay_nanoseconds")["count"] == 101
    assert not signals.named("opencl_untimed_commands")


@pytest.mark.slow
def test_launches_are_shown_as_jobs(launch, pocl):
    run = launch(pocl, "gated", options=["--jobs"])
    stats = run.finish().stats
    assert stats("opencl_latency_nanoseconds")["sum"] == sum(
        stats(f"opencl_{stage}_nanoseconds")["sum"] for stage in ("submit_delay", "start_delay", "run_time"))
    row = re.search(r"^.*, opencl +1 .* - +- +(\d+)% +(\d+)% +(\d+)%$", run.run.err, re.MULTILINE)
    assert int(row[1]) == round(100 * stats("opencl_submit_delay_nanoseconds")["sum"]
                                / stats("opencl_latency_nanoseconds")["sum"])


@pytest.mark.slow
def test_a_kernel_that_is_held_up_and_one_that_never_runs(launch, pocl):
    signals = launch(pocl, "gated").finish()
    assert signals.stats("opencl_submit_delay_nanoseconds")["min"] >= 49_000_000
    assert signals.totals("opencl_untimed_commands") == [1]


@pytest.mark.slow
def test_a_pause_among_kernels_is_found(launch, gpuwhy, pocl):
    run = launch(pocl, "steps")
    assert samples(run.finish(), "opencl_kernels_nanoseconds") == {"add": 600}
    assert longest_episode(gpuwhy, run)["root_cause"] == "sleeping"


@pytest.mark.slow
@needs("clpeak")
def test_clpeak(launch, pocl):
    """It launches twice to warm up, and then 20,000 times."""
    assert list(samples(launch("clpeak", "--kernel-latency").finish(),
                        "opencl_kernels_nanoseconds").values()) == [20_002]


@pytest.mark.slow
@needs("clpeak")
def test_a_pause_in_clpeak_is_found(launch, gpuwhy, pocl):
    run = launch("clpeak", "--global-bandwidth")

    def pass_seconds(seconds, kernels):
        def count(signals):
            """A device's time is divided up only once a whole batch of kernels has ended."""
            return sum(frame["samples"] for metric in signals.named("opencl_device_time_nanoseconds")
                       for frame in metric["stats"]["frames"] if frame["name"] == "work")
        start = run.signals(count)
        return run.signals(lambda now: now["payload_ns"] > start["payload_ns"] + seconds * 10**9 and
                           count(now) >= count(start) + kernels)
    pid = int(pass_seconds(2, 5).named("opencl_kernels_nanoseconds")[0]["tags"]["process.pid"])
    os.kill(pid, signal.SIGSTOP)
    pass_seconds(3, 0)
    os.kill(pid, signal.SIGCONT)
    pass_seconds(1, 5)
    run.process.terminate()
    run.finish(-signal.SIGTERM)
    assert longest_episode(gpuwhy, run)["root_cause"] == "stopped"


@pytest.mark.slow
def test_an_opencl_devices_time_adds_up_and_is_on_the_recordings_clock(launch, pocl):
    run = launch(pocl, "kinds", options=["--timeline"])
    signals = run.finish()

    def total(name, *frames):
        return sum(frame["value"] for frame in signals.stats(f"opencl_{name}_nanoseconds")["frames"]
                   if frame["name"] in frames or not frames)
    busy = signals.stats("opencl_busy_nanoseconds")["total"]
    assert busy == total("device_time", "work", "transfer") == total("device_time") - total("gaps")
    assert 0 < busy <= total("kernels") + total("transfers")
    kernels = Logs(run.run.prefix).lines("kernel", type="kernel")
    assert sum(kernel["duration_ns"] for kernel in kernels) == total("kernels") and len(kernels) == 101
    assert all(signals["start_ns"] < kernel["ts_start_ns"] < signals["payload_ns"] for kernel in kernels)


@pytest.mark.slow
def test_a_kernel_that_the_program_also_times_counts_once(launch, gpuwhy, pocl, tmp_path):
    program = build(tmp_path, "g++", "-std=c++17", *INCLUDE, WORKLOADS / "opencl_cases.cpp", "-lOpenCL")
    run = launch(program, "launches")
    signals = run.finish()
    assert samples(signals, "launched_kernels_nanoseconds")["churn"] == 3
    gpuwhy.exactly(GPUWHY, "report", run.run.prefix, "-o", tmp_path / "report.html").finish()
    assert samples(signals, "opencl_kernels_nanoseconds")["churn"] == 1
    assert re.search("<td>churn</td><td .*?%</td><td>1</td>", (tmp_path / "report.html").read_text())
