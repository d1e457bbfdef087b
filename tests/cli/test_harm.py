"""Slow calls are made less often, and a GPU that nothing uses gets to sleep."""

import pytest

from support.cpp import needs
from support.formats import assert_fields_kept
from support.machine import put, put_all
from support.programs import preload
from test_drm_clients import fdinfo

LIST = "nvmlDeviceGetComputeRunningProcesses"


@pytest.mark.parametrize("call, most", [(LIST, 8), ("nvmlDeviceGetPowerUsage", 8),
                                        ("nvmlDeviceGetUtilizationRates", 37)])
def test_a_slow_call_is_made_less_often_and_the_others_are_not(gpuwhy, nvml, call, most):
    put(nvml.card(compute=nvml.processes({7: 1})) / f"{call}.takes_ms", 5)
    run = gpuwhy.record("-i", 100, "-d", 10)
    assert 5 < nvml.calls(0).count(call) <= most
    assert nvml.calls(0).count("nvmlDeviceGetTemperature") == 102
    assert len(run.rows("procs")) == 101 and set(run.column("gpu", "power_w")) == {"24.01"}
    oldest_ms = max(map(int, run.column("gpu", "reading_age_ms")))
    assert oldest_ms == 0 if call == LIST else 150 < oldest_ms < 2000


def test_each_field_has_its_own_rate(gpuwhy, nvml):
    nvml.card(energy=1, ecc_0_0=0)
    gpuwhy.record("gpu", "-i", 100, "-d", 20)
    assert [nvml.calls(0).count(f"nvmlDeviceGet{name}") for name in (
        "PowerUsage", "TotalEnergyConsumption", "TotalEccErrors", "EncoderUtilization")] == [202, 21, 12, 3]


@pytest.fixture
def laptop(sysfs, procfs):
    procfs.client(40, fdinfo(1, memory_vram="4 MiB"), name="Xorg")
    return sysfs.amd(gpu_busy_percent=0, **{"power/control": "auto"})


def statuses(run):
    return "".join(status[0] for status in run.column("gpu", "gpu_status"))


def test_an_unused_card_is_left_alone_until_it_has_slept(gpuwhy, laptop, env, tmp_path):
    env["OPENED_FILES_LOG"] = str(tmp_path / "opened")
    run = gpuwhy.stepped(interval_ms=1000).tick(5)
    put(tmp_path / "opened", "")
    run.tick(6)
    put(laptop / "power/runtime_status", "suspended\n")
    run.tick(2)
    opened = {path for path in (tmp_path / "opened").read_text().split()
              if "card1" in path or "fdinfo" in path}
    assert opened == {f"{laptop}/power/runtime_status"}
    put(laptop / "power/runtime_status", "active\n")
    assert statuses(run.tick(7).stop()) == "o" * 6 + "u" * 6 + "aa" + "o" * 6 + "u"
    assert "left alone" in run.out and len(run.events("gpu_unused")) == 2
    assert_fields_kept(run.events(), "gpu_unused")


def test_a_new_client_ends_the_rest(gpuwhy, laptop, procfs):
    run = gpuwhy.stepped("gpu", interval_ms=1000).tick(7)
    procfs.client(50, fdinfo(2, memory_vram="900 MiB"))
    assert statuses(run.tick(30)) == "o" * 6 + "uu" + "o" * 30


def test_a_card_that_stays_awake_anyway_is_read_again(gpuwhy, laptop):
    run = gpuwhy.record("gpu", "-i", 5000, "-d", 600)
    assert statuses(run).startswith("oouuu" + "o" * 26 + "uuu") and statuses(run).count("u") == 6


@pytest.mark.parametrize("files, keys", [
    ({"power/control": "on"}, {}), ({"gpu_busy_percent": 3}, {}), ({"../card1-eDP-1/enabled": "enabled"}, {}),
    ({}, {"memory_vram": "900 MiB"}), ({}, {"engine_compute": "5 ns"})])
def test_a_card_that_is_in_use_or_cannot_sleep_is_always_read(gpuwhy, laptop, procfs, files, keys):
    put_all(laptop, files, "\n")
    procfs.client(50, fdinfo(2, **keys))
    assert set(statuses(gpuwhy.record("gpu", "-d", 30))) == {"o"}


def test_memory_that_no_process_in_sight_holds_keeps_a_card_in_use(gpuwhy, laptop, procfs):
    procfs.be_a_container()
    assert set(statuses(gpuwhy.record("gpu", "-d", 30))) == {"o"}


@pytest.mark.parametrize("refusal", [None, 1, 6, 28, 999])
def test_nvml_is_closed_meanwhile_and_opened_again_for_that_card(gpuwhy, nvml, sysfs, procfs, refusal):
    can_spare = not refusal
    put_all(nvml.root, {"attaches_by_address": 1 if can_spare else None, "not_found_is": refusal})
    nvml.card(utilization="0 0", graphics=nvml.processes({40: 4}), xids="", gpm=1)
    sysfs.card(0, "nvidia", 16, "10DE:2704", {"power/control": "auto"})
    run = gpuwhy.stepped(interval_ms=1000).tick(5)
    calls = nvml.calls(0)
    assert run.tick(3) and nvml.calls(0) == calls and nvml.calls()[-1] == "nvmlShutdown"
    procfs.client(50, "", node="../nvidia0")
    assert statuses(run.tick()) == "o" * 6 + "uuuo"
    assert [call for call in nvml.calls() if "Init" in call] == [
        "nvmlInit_v2", "nvmlInitWithFlags", *["nvmlInit_v2"] * (not can_spare)]


@needs("strace")
@pytest.mark.parametrize("has_drm, least, most", [(True, 100_000, 160_000), (False, 100, 3000)])
@pytest.mark.slow
@pytest.mark.also_sanitized
def test_100_000_descriptors_are_read_once_and_without_drm_never(gpuwhy, nvml, sysfs, procfs, tmp_path,
                                                                 has_drm, least, most):
    """To read them all at each of these 21 ticks would take two million calls."""
    (tmp_path / "fd").mkdir()
    for fd in range(100):
        (tmp_path / f"fd/{fd}").symlink_to("/dev/null")
    for pid in range(1000, 2000):
        (procfs.root / str(pid)).mkdir()
        (procfs.root / f"{pid}/fd").symlink_to(tmp_path / "fd")
    procfs.client(50, fdinfo(1))
    sysfs.amd() if has_drm else nvml.card(compute=nvml.processes({50: 1}))
    # The leak check cannot trace a process that strace has.
    gpuwhy.env["ASAN_OPTIONS"] += ":detect_leaks=0"
    run = gpuwhy.exactly("strace", "-fc", "-U", "calls", "-o", tmp_path / "calls", "-E",
                         f"LD_PRELOAD={preload('stepped_clock')}", *gpuwhy.command(["proc", "-d", 10]))
    assert run.finish().column("procs", "pid") == ["50"] * 21
    assert least < int((tmp_path / "calls").read_text().split()[-2]) < most
