import json
import os
import shutil

import pytest

from support.machine import put
from support.programs import CAPTURES

IDLE = (0,) * 5


def line(run, table, number=-1):
    return run.path(table).read_text().splitlines()[number].split(",", 1)[1]


def test_system_figures(gpuwhy, procfs):
    procfs.cpus((100, 100, 100, 100), (100, 100, 100, 100))
    run = gpuwhy.stepped("sys")
    procfs.cpus((105, 100, 135, 110), (130, 115, 105, 100))
    procfs.memory(16384, 10000, swapped_mib=48)
    procfs.pressure(125_000, 500, 900_000)
    assert line(run.tick(), "sys") == ("50.0,10.0,90.0,1,6384,10000,48,25.0,0.1,100.0,,,,,,"
                                       "1800000000500000000,500.0,0.0,,,,")


def test_what_the_kernel_lacks_is_empty(gpuwhy, procfs):
    shutil.rmtree(procfs.root / "pressure")
    put(procfs.root / "meminfo", "MemTotal: 1024 kB\n")
    assert line(gpuwhy.record("sys"), "sys").startswith("," * 15)


def test_cores_that_go_offline_and_counters_that_go_back(gpuwhy, procfs):
    procfs.cpus((0, 0, 0, 50), (0, 0, 0, 0))
    procfs.pressure(9000, 0, 0)
    run = gpuwhy.stepped("sys")
    procfs.cpus((10, 0, 45, 45), None)
    procfs.pressure(10, 0, 0)
    run.tick()
    procfs.cpus((20, 0, 85, 45), (999, 0, 0, 0))
    run.tick()
    assert run.column("sys", "cpu_max_core_pct") == ["20.0", "20.0"]
    assert run.column("sys", "cpu_iowait_pct")[0] == "0.0"
    assert run.column("sys", "psi_cpu_pct") == ["", "0.0"]


def test_many_cores(gpuwhy, procfs):
    procfs.cpus(*[(0, 0, 0, 0)] * 1024)
    run = gpuwhy.stepped("sys")
    procfs.cpus(*[(0, 0, 50, 0)] * 1023, (50, 0, 0, 0))
    assert run.tick().column("sys", "cpu_max_core") == ["1023"]


def test_disk_figures(gpuwhy, procfs):
    run = gpuwhy.stepped("disk")
    assert run.rows("disk") == []
    procfs.disks(sda=(50, 20480, 7, 1280, 125))
    assert line(run.tick(), "disk") == "sda,20.00,1.25,100,14,25.0,,1800000000500000000"
    procfs.disks(sda=(50, 20480, 7, 1280, 700))
    assert run.tick().column("disk", "util_pct")[-1] == "100.0"


@pytest.mark.parametrize("selection, expected", [
    ("all", "sda sdaa nvme0n1 nvme0n10 mmcblk0 vda"), ("dm-0, sda,sda", "sda dm-0")])
def test_which_disks(gpuwhy, procfs, selection, expected):
    procfs.disks(**dict.fromkeys(
        "loop0 ram1 zram0 sr0 md127 sda sda1 sda15 sdaa nvme0n1 nvme0n1p1 nvme0n10 mmcblk0 "
        "mmcblk0p2 vda dm-0".split(), IDLE))
    run = gpuwhy.record("disk", "-D", selection, "-d", 0.5)
    assert run.column("disk", "device") == expected.split()


def test_disks_come_and_go_and_counters_wrap(gpuwhy, procfs):
    procfs.disks(sda=(0, 0, 0, 0, 2**32 - 5))
    run = gpuwhy.stepped("disk")
    for disks in [{"sdb": (900, 0, 0, 0, 0), "sda": (0, 0, 0, 0, 5)},
                  {"sdb": (901, 0, 0, 0, 0), "sda": (3, 0, 0, 0, 5)},
                  {"sda": (3, 0, 0, 0, 5)}]:
        procfs.disks(**disks)
        run.tick()
    assert [(row["device"], row["read_iops"]) for row in run.rows("disk")] == [
        ("sda", "6"), ("sdb", "2"), ("sda", "0")]
    assert [(event["type"], event["device"]) for event in run.events()[1:]] == [
        ("disk_added", "sdb"), ("counter_reset", "sda"), ("disk_removed", "sdb")]


@pytest.mark.parametrize("place", ["hwmon2", "hwmon/hwmon7", "nvme0/hwmon1"])
def test_disk_temperature(gpuwhy, procfs, sysfs, place):
    sensor = sysfs.root / f"block/sda/device/{place}/temp1_input"
    put(sensor, "42850\n")
    run = gpuwhy.stepped("disk").tick()
    put(sensor, "50000\n")
    assert run.tick(2).column("disk", "temp_c") == ["42.9", "42.9", "50.0"]


def test_a_drive_that_does_not_answer(gpuwhy, procfs, sysfs, env):
    env["STEPPED_CLOCK_PATIENCE_S"] = "1"
    (sysfs.root / "block/sda/device/hwmon0").mkdir(parents=True)
    os.mkfifo(sysfs.root / "block/sda/device/hwmon0/temp1_input")
    assert gpuwhy.record("disk", "-d", 5).column("disk", "temp_c") == [""] * 10


def test_a_missing_diskstats(gpuwhy, procfs):
    put(procfs.root / "diskstats", None)
    assert "no disks to record: cannot read" in gpuwhy.record("disk", code=1).err
    assert gpuwhy.record().header["tables"] == ["sys"]


@pytest.mark.skipif(not CAPTURES.exists(), reason="the captures of real machines are absent")
def test_real_diskstats_of_14_18_and_20_columns(gpuwhy, procfs):
    sample = CAPTURES / "proc-samples/node-exporter"
    expected = json.loads((sample / "expected.json").read_text())["disks"]
    procfs.disks(**dict.fromkeys(expected, IDLE))
    run = gpuwhy.stepped("disk", interval_ms=1000)
    put(procfs.root / "diskstats", (sample / "proc/diskstats").read_text())
    rows = run.tick().rows("disk")
    assert [row["device"] for row in rows] == "sda mmcblk0 fd0 vda nvme0n1 sdb sdc".split()
    for row in rows:
        disk = expected[row["device"]]
        assert (int(row["read_iops"]), int(row["write_iops"])) == (disk["reads"], disk["writes"])
        assert float(row["write_mb_s"]) == pytest.approx(disk["write_bytes"] / 2**20, abs=0.0051)


@pytest.mark.parametrize("spins", [0, 1])
def test_a_hard_disk_that_is_unused_may_spin_down(gpuwhy, procfs, sysfs, spins):
    put(sysfs.root / "block/sda/device/hwmon0/temp1_input", "42000\n")
    put(sysfs.root / "block/sda/queue/rotational", f"{spins}\n")
    procfs.disks(sda=(1, 1, 1, 1, 1))
    run = gpuwhy.stepped("disk", interval_ms=10_000)
    assert run.tick(9).column("disk", "temp_c")[-1] == ("" if spins else "42.0")
    procfs.disks(sda=(2, 9, 1, 1, 1))
    assert run.tick(2).column("disk", "temp_c")[-1] == "42.0"
