import errno
import json
import os
import shutil
import struct

import pytest

from support.machine import put, put_all
from support.programs import CAPTURES

VALUES = ("gpu_util_pct mem_util_pct vram_total_mib vram_used_mib vram_free_mib vram_used_pct "
          "temp_c power_w sm_clock_mhz mem_clock_mhz").split()


def cells(row):
    return ",".join(row[name] for name in VALUES)


def test_units_and_precision(gpuwhy, sysfs):
    sysfs.amd()
    sysfs.card("1-DP-1", "amdgpu", 9, "1002:0000")
    run = gpuwhy.record("gpu")
    assert run.path("gpu").read_text().splitlines()[1] == (
        "2027-01-15T08:00:00.000,0,Radeon Test,87,12,16368,4092,12276,25.0,61,143.25,2450,1000,"
        "1800000000000000000,ok,0,dedicated,,8000,120,,,,,")
    assert len(run.rows("gpu")) == 3


def test_each_number_names_its_source_and_each_average_its_window(gpuwhy, sysfs):
    sysfs.amd(power1_average=None, power1_input=9_000_000)
    run = gpuwhy.record("gpu")
    sources = run.header["devices"][0]["sources"]
    assert set(VALUES) <= set(sources)
    assert sources["power_w"] == {"source": "power1_input", "kind": "instant"}
    assert sources["gpu_util_pct"]["window_ms"] is None
    assert "firmware" in sources["gpu_util_pct"]["window_note"] and "firmware" in run.out


@pytest.mark.parametrize("table, mhz", [
    ("0: 96Mhz \n1: 875Mhz *", "875"), ("S: 19Mhz *\n0: 500Mhz ", "19"), ("0: 96Mhz ", ""),
    ("0: 0Mhz *\n1: 0Mhz *", "0"), ("", ""), ("0: fast *", ""),
])
def test_dpm_tables_stand_in_for_a_missing_clock(gpuwhy, sysfs, table, mhz):
    sysfs.amd(freq1_input=None, pp_dpm_sclk=table, pp_dpm_mclk="0: 1Mhz *")
    row = gpuwhy.record("gpu").rows("gpu")[0]
    assert (row["sm_clock_mhz"], row["mem_clock_mhz"]) == (mhz, "1000")


@pytest.mark.parametrize("header, length, fields, expected", [
    ((120, 1, 3), 120, {18: 9, 58: 96, 44: 192}, ("9", "96")),
    ((120, 1, 3), 120, {}, ("", "")),
    ((120, 1, 3), 119, {18: 9, 58: 96}, ("", "")),
    ((120, 2, 1), 120, {18: 9, 68: 400}, ("", "400")),
    ((128, 2, 2), 128, {68: 0, 80: 687}, ("", "687")),
    ((264, 3, 0), 264, {186: 836}, ("", "836")),
    ((120, 1, 9), 120, {18: 9, 58: 96}, ("", "")),
])
def test_gpu_metrics_fills_what_no_other_file_has(gpuwhy, sysfs, header, length, fields, expected):
    blob = bytearray(struct.pack("<HBB", *header).ljust(length, b"\xff"))
    for offset, value in fields.items():
        struct.pack_into("<H", blob, offset, value)
    sysfs.amd(mem_busy_percent=None, freq2_input=None, gpu_metrics=bytes(blob))
    row = gpuwhy.record("gpu").rows("gpu")[-1]
    assert (row["mem_util_pct"], row["mem_clock_mhz"]) == expected


@pytest.mark.parametrize("bad", [f"!errno {errno.EINVAL}", f"!errno {errno.EBUSY}",
                                 f"!errno {errno.EPERM}", "", "12abc", 2**32 - 1, 2**64 - 1, -1])
def test_a_bad_read_empties_one_cell_and_is_tried_again(gpuwhy, sysfs, bad):
    card = sysfs.amd(freq1_input=bad, gpu_busy_percent=65535)
    run = gpuwhy.stepped("gpu")
    put(card / "hwmon/hwmon4/freq1_input", "0\n")
    first, second = run.tick().rows("gpu")
    assert cells(first) == ",12,16368,4092,12276,25.0,61,143.25,,1000"
    assert second["sm_clock_mhz"] == "0"


def test_a_suspended_card_is_not_touched(gpuwhy, sysfs, env, tmp_path):
    card = sysfs.amd()
    put(card / "power/runtime_status", "suspended\n")
    env["OPENED_FILES_LOG"] = str(tmp_path / "opened")
    run = gpuwhy.stepped("gpu").tick(2)
    opened = {path for path in (tmp_path / "opened").read_text().split() if str(card) in path}
    assert opened == {f"{card}/uevent", f"{card}/power/runtime_status"}

    put(card / "power/runtime_status", "active\n")
    run.tick().stop()
    assert run.column("gpu", "gpu_status") == ["asleep"] * 3 + ["ok"]
    assert run.column("gpu", "gpu_util_pct") == ["", "", "", "87"]
    assert [e["type"] for e in run.events()[1:-1]] == ["gpu_asleep", "device", "gpu_ok"]
    assert "asleep" in run.out


@pytest.mark.parametrize("power, status", [(None, "asleep"), ("active", "lost")])
@pytest.mark.parametrize("refusal", [errno.EBUSY, errno.EPERM])
def test_a_kernel_that_refuses_to_wake_the_card_or_is_resetting_it(gpuwhy, sysfs, power, status, refusal):
    sensors = "gpu_busy_percent mem_busy_percent temp1_input power1_average freq1_input freq2_input"
    sysfs.amd(**dict.fromkeys(sensors.split(), f"!errno {refusal}"), **{"power/runtime_status": power})
    assert gpuwhy.record("gpu").column("gpu", "gpu_status") == [status] * 3


@pytest.mark.parametrize("edge_label, expected", [(None, "71"), ("edge", "")])
def test_only_a_card_without_an_edge_sensor_gives_its_junction(gpuwhy, sysfs, edge_label, expected):
    sysfs.amd(temp1_input=None, temp1_label=edge_label, temp2_input=71000, temp2_label="junction")
    assert gpuwhy.record("gpu").column("gpu", "temp_c") == [expected] * 3


def test_a_card_that_vanishes_and_returns_under_another_number(gpuwhy, sysfs):
    card = sysfs.amd(1, bus=3)
    sysfs.amd(0, bus=7, gpu_busy_percent=5)
    run = gpuwhy.stepped("gpu")
    shutil.rmtree(card.parent)
    run.tick(2)
    sysfs.amd(4, bus=3, gpu_busy_percent=44)
    run.tick()
    assert run.column("gpu", "gpu_util_pct", gpu_index=0) == ["87", "", "", "44"]
    assert run.column("gpu", "gpu_util_pct", gpu_index=1) == ["5"] * 4
    assert cells(run.rows("gpu", gpu_status="lost")[0]) == "," * 9
    assert [(e["type"], e["gpu_index"]) for e in run.events()[1:]] == [("gpu_lost", 0), ("gpu_ok", 0)]


def test_the_looks_between_ticks_follow_a_card_to_its_new_number(gpuwhy, sysfs, procfs):
    procfs.task(10, state="R")
    card = sysfs.amd(1, bus=3)
    run = gpuwhy.stepped("-f", "pid:10").tick()
    shutil.rmtree(card.parent)
    run.tick(2)
    sysfs.amd(4, bus=3, gpu_busy_percent=44)
    assert float(run.tick(2).column("gpu", "sampled_util_pct")[-1]) == 44


def test_a_card_whose_every_read_fails_is_lost(gpuwhy, sysfs):
    card = sysfs.amd()
    run = gpuwhy.stepped("gpu")
    for path in [*card.glob("*_*"), *card.glob("hwmon/*/*")]:
        put(path, f"!errno {errno.ENODEV}")
    assert run.tick().column("gpu", "gpu_status") == ["ok", "lost"]


def test_a_sensor_that_blocks_stops_nothing_else(gpuwhy, sysfs, procfs, env):
    env["STEPPED_CLOCK_PATIENCE_S"] = "2"
    card = sysfs.amd()
    run = gpuwhy.stepped()
    os.mkfifo(card / "pipe")
    os.replace(card / "pipe", card / "gpu_busy_percent")
    run.tick(4).stop()
    assert run.column("gpu", "gpu_status") == ["ok"] + ["stale"] * 4
    assert len(run.rows("sys")) == 4 and len(run.events("gpu_stale")) == 1


def test_a_card_without_a_product_name_is_still_named(gpuwhy, sysfs):
    sysfs.card(0, "radeon", 1, "1002:FFF1", {"hwmon/hwmon0/temp1_input": 27000})
    row = gpuwhy.record("gpu").rows("gpu")[0]
    assert (row["gpu_name"], cells(row)) == ("AMD GPU 1002:fff1", ",,,,,,27,,,")


@pytest.mark.skipif(not CAPTURES.exists(), reason="the captures of real machines are absent")
@pytest.mark.parametrize("machine", sorted(CAPTURES.glob("machines/amd-*")) or [None],
                         ids=lambda machine: machine and machine.name)
def test_real_machines(gpuwhy, machine):
    expected = json.loads((machine / "expected.json").read_text())
    run = gpuwhy.record("gpu", "--sysfs", machine / "sys")
    assert [device["pci_address"] for device in run.header["devices"]] == [expected["pci_slot"]]
    for row in run.rows("gpu")[0], run.rows("gpu")[-1]:
        for name in set(VALUES) & set(expected):
            right = expected[name][0] if isinstance(expected[name], list) else expected[name]
            if right is None:
                assert row[name] == "", name
            else:
                assert float(row[name]) == pytest.approx(right, abs=0.0051 if name == "power_w" else 0.5)


@pytest.mark.parametrize("vendor, expected",
                         [("0x1002", [(16, 32), (8, 16)]), ("0x8086", [(32, 32), (16, 16)])])
def test_the_link_is_the_slots_and_not_that_to_a_switch_on_the_card(gpuwhy, sysfs, vendor, expected):
    def link(folder, speed, width):
        put_all(folder, {"current_link_speed": f"{speed}.0 GT/s PCIe", "current_link_width": width,
                         "max_link_speed": "32.0 GT/s PCIe", "max_link_width": 16, "vendor": vendor}, "\n")

    card, upstream = sysfs.amd(), sysfs.root / "devices/upstream"
    link(upstream, 16, 8)
    link(upstream / "downstream", 32, 16)
    link(card, 32, 16)
    card.symlink_to(card.rename(upstream / "downstream/chip"))
    sensors = gpuwhy.record("gpu").sensors()
    assert [value for name, value in sensors.items() if name.startswith("pcie")] == expected
