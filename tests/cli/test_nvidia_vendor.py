"""Holds the fake NVML, and our declarations, against NVIDIA's own header and Python binding."""

import json
import subprocess
import sys

import pytest

from support.machine import put, put_all
from support.programs import CAPTURES, ROOT, VENDOR

needs_vendor = pytest.mark.skipif(not (VENDOR / "complete").exists(),
                                  reason="NVIDIA's files are absent; see tools/vendor_files.sh")

READ_WITH_PYNVML = """
import json
from pynvml import *

def maybe(call, *arguments):
    try:
        return call(*arguments)
    except NVMLError_NotSupported:
        return None

nvmlInit()
card = nvmlDeviceGetHandleByIndex(0)
rates = maybe(nvmlDeviceGetUtilizationRates, card)
memory = nvmlDeviceGetMemoryInfo(card, nvmlMemory_v2)
power = maybe(nvmlDeviceGetPowerUsage, card)
lists = {"C": nvmlDeviceGetComputeRunningProcesses, "G": nvmlDeviceGetGraphicsRunningProcesses}
assert nvmlDeviceGetPciInfo(card).busId == "00000000:10:00.0"
print(json.dumps({
    "name": nvmlDeviceGetName(card), "gpu_util_pct": rates and rates.gpu,
    "mem_util_pct": rates and rates.memory, "vram_total_mib": memory.total >> 20,
    "vram_used_mib": memory.used >> 20, "vram_reserved_mib": memory.reserved >> 20,
    "temp_c": maybe(nvmlDeviceGetTemperature, card, NVML_TEMPERATURE_GPU),
    "power_w": power and power / 1000,
    "sm_clock_mhz": maybe(nvmlDeviceGetClockInfo, card, NVML_CLOCK_SM),
    "mem_clock_mhz": maybe(nvmlDeviceGetClockInfo, card, NVML_CLOCK_MEM),
    "processes": sorted([p.pid, kind, p.usedGpuMemory >> 20]
                        for kind, call in lists.items() for p in call(card))}))
"""

OWN_CARD = {
    "name": "NVIDIA Example", "gpu_util_pct": 64, "mem_util_pct": 9, "vram_total_mib": 8192,
    "vram_used_mib": 1500, "vram_reserved_mib": 300, "temp_c": 70, "power_w": 115.25,
    "sm_clock_mhz": 1905, "mem_clock_mhz": 7001,
    "processes": [{"pid": 40, "type": "C+G", "used_vram_mib": 1400},
                  {"pid": 41, "type": "G", "used_vram_mib": 90}]}
NUMBERS = [name for name in OWN_CARD if name not in ("name", "processes")]


def real_cards():
    for path in sorted(CAPTURES.glob("nvidia-smi/xml/*.json")):
        for card in json.loads(path.read_text())["gpus"]:
            yield pytest.param(card, id=path.stem)
    for path in sorted(CAPTURES.glob("nvidia-smi/text/*/expected.json")):
        capture = json.loads(path.read_text())
        for state in "idle", "load":
            listed = [{**process, "type": "C"} for process in capture[state]["compute_apps"]]
            yield pytest.param({**capture[state], "name": capture["name"], "processes": listed},
                               id=f"{path.parent.name}-{state}")
    if not CAPTURES.exists():
        yield pytest.param(None, marks=pytest.mark.skip(reason="the captures of real cards are absent"))


@pytest.fixture(params=[pytest.param(OWN_CARD, id="own"), *real_cards()])
def card(request, nvml):
    card = {name: value[0] if isinstance(value, list) and name in NUMBERS else value
            for name, value in request.param.items()}
    folder = nvml.card(
        name=card["name"], temperature=card["temp_c"], sm_clock=card["sm_clock_mhz"],
        memory_clock=card["mem_clock_mhz"], power=card["power_w"] and round(card["power_w"] * 1000),
        utilization=f"{card['gpu_util_pct']} {card['mem_util_pct']}",
        memory=nvml.memory(card["vram_total_mib"], card["vram_used_mib"],
                           card["vram_reserved_mib"] or 0))
    if card["gpu_util_pct"] is None:
        put_all(folder, {"utilization": None, "mig": 1})
    for kind, entry in ("C", "compute"), ("G", "graphics"):
        put(folder / entry, nvml.processes(
            {p["pid"]: p["used_vram_mib"] for p in card["processes"] if kind in p["type"]}))
    return {**card, "vram_reserved_mib": card["vram_reserved_mib"] or 0}


def test_gpuwhy_reads_the_cards_figures(gpuwhy, card):
    run = gpuwhy.record()
    row = run.rows("gpu")[0]
    assert row["gpu_name"] == card["name"]
    assert {name: float(row[name]) if row[name] else None for name in NUMBERS} == \
        {name: card[name] for name in NUMBERS}
    assert sorted((int(p["pid"]), p["type"], int(p["used_vram_mib"]))
                  for p in run.rows("procs", time_ns=row["time_ns"])) == \
        sorted((p["pid"], p["type"], p["used_vram_mib"]) for p in card["processes"])


@needs_vendor
def test_nvidias_binding_reads_the_same(env, card):
    binding = next(VENDOR.rglob("pynvml.py")).parent
    seen = json.loads(subprocess.check_output([sys.executable, "-B", "-c", READ_WITH_PYNVML],
                                              env={**env, "PYTHONPATH": str(binding)}))
    assert seen.pop("processes") == sorted([p["pid"], kind, p["used_vram_mib"]]
                                           for p in card["processes"] for kind in p["type"].split("+"))
    assert seen == {name: card[name] for name in ["name", *NUMBERS]}


@needs_vendor
@pytest.mark.parametrize("source", ["vendor/nvml_layout.c", "doubles/fake_nvml.c",
                                    "doubles/fake_nvml_sensors.c"])
def test_declarations_agree_with_nvml_h(source):
    subprocess.run(["cc", "-std=c11", "-D_GNU_SOURCE", "-DVENDOR_HEADER", "-fsyntax-only",
                    "-Werror=missing-prototypes", "-isystem", next(VENDOR.rglob("nvml.h")).parent,
                    "-I", ROOT / "src", ROOT / "tests" / source], check=True)


@needs_vendor
def test_nvidias_stub_library_is_a_driver_that_is_not_loaded(gpuwhy, env, tmp_path):
    (tmp_path / "libnvidia-ml.so.1").symlink_to(next(VENDOR.rglob("libnvidia-ml.so")))
    env["LD_LIBRARY_PATH"] = str(tmp_path)
    assert "driver is not loaded" in gpuwhy.record("gpu", code=1).err


@pytest.mark.skipif(not CAPTURES.exists(), reason="the captures of real machines are absent")
def test_a_real_card_has_nothing_in_sysfs_and_the_missing_library_is_named(gpuwhy):
    run = gpuwhy.record("gpu", "--sysfs", CAPTURES / "machines/nvidia-rtx4080/sys", code=1)
    assert "libnvidia-ml" in run.err or "NVML" in run.err
