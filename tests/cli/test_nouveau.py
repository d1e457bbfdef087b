from pathlib import Path

import pytest

from support.machine import put
from support.programs import BUILD


@pytest.fixture
def free_mib(env, tmp_path):
    env.update(LD_LIBRARY_PATH=str(BUILD / "tests/vulkan"), FAKE_VULKAN=str(tmp_path / "free"))
    put(tmp_path / "free", "3000\n")
    return tmp_path / "free"


@pytest.mark.parametrize("variables, instances", [({}, 3), ({"MONITOR_NOUVEAU_MIN_MS": "4000"}, 2)])
def test_vram_is_estimated_from_the_budget_and_not_too_often(gpuwhy, sysfs, env, free_mib, variables,
                                                             instances):
    env.update(variables)
    sysfs.card(0, "nouveau", 1, "10DE:25A2")
    run = gpuwhy.record("-d", 4.5)
    assert {(row["vram_total_mib"], row["vram_used_mib"], row["gpu_util_pct"]) for row
            in run.rows("gpu")} == {("4096", "1096", "")}
    assert free_mib.read_text().count("instance") == instances
    assert run.header["devices"][0]["sources"]["vram_used_mib"]["kind"] == "estimate"
    assert "an estimate" in run.out
    assert "never run on real hardware" in run.err and "no per-process data" in run.err


def test_a_sleeping_card_is_not_woken_for_it(gpuwhy, sysfs, free_mib):
    sysfs.card(0, "nouveau", 1, "10DE:25A2", {"power/runtime_status": "suspended"})
    assert set(gpuwhy.record().column("gpu", "gpu_status")) == {"asleep"} and free_mib.read_text() == "3000\n"


@pytest.mark.unsanitized("Mesa leaks when it is unloaded")
def test_another_vulkan_device_is_not_taken_for_the_card(gpuwhy, sysfs, env):
    env["VK_ICD_FILENAMES"] = str(next(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*")))
    env["VK_LOADER_DEBUG"] = "driver"
    sysfs.card(0, "nouveau", 0, "10DE:1380",
               {"hwmon/hwmon1/temp1_input": 48000, "hwmon/hwmon1/power1_input": 21500000})
    run = gpuwhy.record("gpu")
    assert {(row["temp_c"], row["power_w"], row["vram_total_mib"]) for row
            in run.rows("gpu")} == {("48", "21.50", "")}
    assert "lvp" in run.err
