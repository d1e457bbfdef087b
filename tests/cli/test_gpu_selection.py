import pytest

from support.machine import put


@pytest.fixture
def mixed(sysfs, nvml):
    sysfs.amd(0, bus=0x40, product_name="Second AMD")
    sysfs.amd(1, bus=0x03, product_name="First AMD")
    nvml.card(name="First NVIDIA", compute=nvml.processes({7: 1}))
    nvml.card(name="Second NVIDIA")


def cards(run):
    return sorted({(int(row["gpu_index"]), row["gpu_name"]) for row in run.rows("gpu")})


def test_several_vendors_all_show(gpuwhy, mixed, procfs):
    run = gpuwhy.record()
    assert cards(run) == list(enumerate(["First NVIDIA", "Second NVIDIA", "First AMD", "Second AMD"]))
    assert run.out.startswith("GPU: NVIDIA (2 cards), AMD (2 cards)\n")
    assert run.err == ""
    assert run.column("procs", "pid") == ["7"] * 3


def test_unselected_cards_are_not_read(gpuwhy, mixed, nvml):
    assert cards(gpuwhy.record("-g", "1,3")) == [(1, "Second NVIDIA"), (3, "Second AMD")]
    assert nvml.calls(0) == []


def test_a_forced_backend_numbers_its_own_cards_and_loads_no_other(gpuwhy, mixed, nvml):
    assert cards(gpuwhy.record("-b", "amd", "-g", 1, "-p", "off")) == [(1, "Second AMD")]
    assert nvml.calls() == []


def test_without_a_gpu_all_says_why_and_records_the_rest(gpuwhy):
    run = gpuwhy.record()
    assert run.err.startswith("gpuwhy: no GPU to record: ") and run.err.count("\n") == 1
    assert run.header["tables"] == ["disk", "sys"] and len(run.rows("sys")) == 2
    assert run.header["notices"] == [run.err[len("gpuwhy: "):-1]]


@pytest.mark.parametrize("words", ["gpu", "proc", "all -b amd", "all -b nvidia", "all -g 0"])
def test_without_a_gpu_asking_for_one_is_refused(gpuwhy, tmp_path, words):
    assert "no GPU to record: " in gpuwhy.record(*words.split(), code=1).err
    assert not list(tmp_path.glob("x*"))


@pytest.mark.parametrize("result, reason", [
    (9, "driver is not loaded"), (18, "differ in version"), (4, "no permission"), (999, "error 999")])
def test_why_nvml_failed(gpuwhy, nvml, sysfs, result, reason):
    put(nvml.root / "nvmlInit_v2.fails", result)
    assert reason in gpuwhy.record("gpu", code=1).err
    sysfs.amd()
    run = gpuwhy.record("gpu")
    assert reason in run.err and cards(run) == [(0, "Radeon Test")]


def test_a_card_of_another_driver_is_named(gpuwhy, sysfs):
    sysfs.card(0, "some_driver", 0, "8086:9A49")
    assert "some_driver" in gpuwhy.record("gpu", code=1).err


def test_without_process_data_all_says_why_and_proc_is_refused(gpuwhy, sysfs):
    sysfs.card(0, "radeon", 3, "1002:6818")
    run = gpuwhy.record()
    assert run.err == "gpuwhy: no VRAM by process: the AMD backend has no per-process data for this card\n"
    assert run.header["tables"] == ["gpu", "disk", "sys", "sensors"]
    assert gpuwhy.record("proc", code=1).err == run.err


def test_a_driver_that_hides_its_processes(gpuwhy, nvml):
    card = nvml.card(graphics=None)
    put(card / "nvmlDeviceGetComputeRunningProcesses.fails", 4)
    assert "does not let this user" in gpuwhy.record("proc", code=1).err
