import json

import pytest

from support.machine import MIB, put, put_all
from support.programs import CAPTURES

LAYOUTS = {
    "i915": dict(clock="../gt/gt0/rps_act_freq_mhz", asleep="../gt/gt0/rc6_residency_ms",
                 status="../gt/gt0/throttle_reason_status",
                 reason="../gt/gt0/throttle_reason_", energy="hwmon/hwmon3/energy1_input"),
    "xe": dict(clock="tile0/gt0/freq0/act_freq", asleep="tile0/gt0/gtidle/idle_residency_ms",
               status="tile0/gt0/freq0/throttle/status",
               reason="tile0/gt0/freq0/throttle/reason_", energy="hwmon/hwmon3/energy2_input")}


def machines():
    folders = sorted(CAPTURES.glob("machines/intel-*"))
    return [pytest.param(folder, id=folder.name) for folder
            in folders] or [pytest.param(None, marks=pytest.mark.skip(reason="the captures are absent"))]


@pytest.mark.parametrize("machine", machines())
def test_real_machines(gpuwhy, procfs, machine):
    expected = json.loads((machine / "expected.json").read_text())
    root = next(machine.rglob("class/drm")).parents[1]
    row = gpuwhy.record("gpu", "--sysfs", root).rows("gpu")[0]
    for name in "gpu_util_pct mem_util_pct vram_total_mib vram_used_mib temp_c power_w sm_clock_mhz".split():
        preferred = expected[name][0] if isinstance(expected[name], list) else expected[name]
        assert (float(row[name]) if row[name] else None) == preferred, name


@pytest.mark.parametrize("driver", LAYOUTS)
def test_rates_come_from_counters_and_never_from_one_that_went_back(gpuwhy, sysfs, procfs, driver):
    files = LAYOUTS[driver]
    card = sysfs.card(0, driver, 3, "8086:56A5", {"hwmon/hwmon3/energy1_input": 0, files["clock"]: 0,
                                                  files["asleep"]: 1000, files["energy"]: 10**9})
    run = gpuwhy.stepped("gpu")
    for asleep_ms, joules in (1100, 1020), (1600, 1021), (5, 3):
        put_all(card, {files["asleep"]: asleep_ms, files["energy"]: joules * 10**6})
        run.tick()
    assert [(row["gpu_util_pct"], row["power_w"]) for row
            in run.stop().rows("gpu")] == [("", ""), ("80", "40.00"), ("0", "2.00"), ("", "")]
    assert run.events("device")[-1]["sources"]["gpu_util_pct"]["kind"] == "proxy"


def test_clients_give_a_truer_load_than_being_awake(gpuwhy, sysfs, procfs):
    files = LAYOUTS["xe"]
    sysfs.card(0, "xe", 3, "8086:E20B", {files["clock"]: 2000, files["asleep"]: 0})

    def advance(cycles, total):
        procfs.client(50, "drm-driver:\txe\ndrm-client-id:\t1\ndrm-pdev:\t0000:03:00.0\n"
                          "drm-resident-vram0:\t300 MiB\n"
                          f"drm-cycles-rcs:\t{cycles}\ndrm-total-cycles-rcs:\t{total}\n")
    advance(0, 1000)
    run = gpuwhy.stepped("gpu")
    advance(300, 2000)
    row = run.tick().stop().rows("gpu")[1]
    assert (row["gpu_util_pct"], row["vram_used_mib"]) == ("30", "300") and "an estimate" in run.out


@pytest.mark.parametrize("driver", LAYOUTS)
@pytest.mark.parametrize("clock, reasons, bits",
                         [(900, ["pl2", "thermal"], "3"), (900, [], "0"), (0, ["pl1"], ""),
                          (900, ["soc_thermal"], "2"), (900, ["iccmax"], "1")])
def test_throttle_reasons_are_not_asked_of_a_sleeping_gt(gpuwhy, sysfs, procfs, driver, clock, reasons, bits):
    files = LAYOUTS[driver]
    sysfs.card(0, driver, 3, "8086:56A5", {files["clock"]: clock, files["status"]: int(bool(reasons)),
                                           **{files["reason"] + name: 1 for name in reasons}})
    assert set(gpuwhy.record("gpu").column("gpu", "throttle_bits")) == {bits}


def test_temperature_by_label_memory_and_markers(gpuwhy, sysfs, procfs):
    card = sysfs.card(0, "i915", 3, "8086:56A5", {
        "../gt_act_freq_mhz": 2**32 - 1, "../gt_cur_freq_mhz": 350, "../lmem_total_bytes": 6000 * MIB,
        "../lmem_avail_bytes": 4500 * MIB})
    put_all(card / "hwmon/hwmon0",
            {"temp2_label": "vram", "temp2_input": 70000, "temp3_label": "pkg", "temp3_input": 54000}, "\n")
    row = gpuwhy.record("gpu").rows("gpu")[0]
    assert [row[name] for name
            in ("temp_c", "sm_clock_mhz", "vram_used_mib", "vram_used_pct")] == ["54", "350", "1500", "25.0"]


def test_cards_of_all_other_vendors_go_by_address(gpuwhy, sysfs, procfs):
    sysfs.amd()
    put(sysfs.card(0, "i915", 0, "8086:9A49") / "../gt_act_freq_mhz", 300)
    assert [device["backend"] for device in gpuwhy.record("gpu").header["devices"]] == ["intel", "amd"]


@pytest.mark.parametrize("driver", LAYOUTS)
@pytest.mark.parametrize("node, expected", [
    (f"{6000 * MIB} {1500 * MIB}", ["6000", "1500", "4500"]), (f"{6000 * MIB} 0", ["6000", "", ""]),
    ("0 0", [""] * 3), (f"{2**64 - 1} 5", [""] * 3), ("", [""] * 3), ("denied", [""] * 3)])
def test_vram_comes_from_a_query_and_none_used_is_not_believed(gpuwhy, sysfs, procfs, dri, driver, node,
                                                               expected):
    sysfs.card(0, driver, 3, "8086:56A5", {LAYOUTS[driver]["clock"]: 300, "drm/renderD128/dev": "226:128"})
    put(dri / "renderD128", node)
    row = gpuwhy.record("gpu").rows("gpu")[-1]
    assert [row[f"vram_{name}_mib"] for name in ("total", "used", "free")] == expected


def test_vram_comes_back_after_a_query_that_failed(gpuwhy, sysfs, procfs, dri):
    sysfs.card(0, "xe", 3, "8086:56A5", {LAYOUTS["xe"]["clock"]: 300, "drm/renderD128/dev": "226:128"})
    put(dri / "renderD128", f"{6000 * MIB} {1500 * MIB}")
    run = gpuwhy.stepped("gpu")
    (dri / "renderD128").write_text("")
    assert run.tick(3).column("gpu", "vram_used_mib")[-1] == ""
    put(dri / "renderD128", f"{6000 * MIB} {1000 * MIB}")
    assert run.tick(3).column("gpu", "vram_used_mib")[-1] == "1000"


def test_all_sensors_by_label_and_in_order(gpuwhy, sysfs, procfs):
    put_all(sysfs.card(0, "xe", 3, "8086:E20B") / "hwmon/hwmon0", {
        "temp10_label": "vram_ch_4", "temp10_input": 70000, "temp2_label": "pkg", "temp2_input": 54000,
        "energy1_input": 0, "energy2_input": 5_500_000, "energy2_label": "pkg", "power2_max": 190 * 10**6})
    assert list(gpuwhy.record("gpu").sensors().items()) == [
        ("temperature pkg", 54), ("temperature vram_ch_4", 70), ("part_energy pkg", 5.5),
        ("power_limit", 190)]
