import pytest

from support.formats import assert_fields_kept
from support.machine import put, put_all
from support.programs import BUILD, GPUWHY, wait_for
from support.runs import strict_json
from test_amd import cells

NOT_SUPPORTED, NO_PERMISSION, LOST = 3, 4, 15


def processes(run):
    first = run.rows("procs")[0]["time_ns"]
    return [(int(row["pid"]), row["type"], row["used_vram_mib"])
            for row in run.rows("procs", time_ns=first)]


def test_values_and_their_sources(gpuwhy, nvml):
    nvml.card()
    run = gpuwhy.record("gpu")
    row = run.rows("gpu")[0]
    assert cells(row) == "30,7,4096,794,3102,19.4,52,24.01,1800,6000"
    assert (row["gpu_name"], row["vram_reserved_mib"]) == ("NVIDIA GeForce Test", "200")
    device = run.header["devices"][0]
    assert (device["pci_address"], device["uuid"]) == ("0000:10:00.0", "GPU-0")
    assert device["sources"]["gpu_util_pct"]["window_ms"] == [167, 1000]
    assert "an average over 167 to 1000 ms" in run.out
    assert nvml.calls().count("nvmlInit_v2") == nvml.calls().count("nvmlShutdown") == 1


@pytest.mark.parametrize("architecture, device_id, window", [
    (6, 0x1e81, None), (7, 0x20b2, None), (7, 0x2206, [1000, 1000]), (9, 0x2330, [1000, 1000])])
def test_power_is_an_average_only_where_the_chip_makes_it_one(gpuwhy, nvml, architecture,
                                                              device_id, window):
    nvml.card(architecture=architecture, device_id=device_id)
    power = gpuwhy.record("gpu").header["devices"][0]["sources"]["power_w"]
    assert (power["kind"], power.get("window_ms")) == ("average" if window else "instant", window)


@pytest.mark.parametrize("entry, ones, expected", [
    ("utilization", f"{2**32 - 1} {2**32 - 1}", ",,4096,794,3102,19.4,52,24.01,1800,6000"),
    ("memory", f"{2**64 - 1} " * 4, "30,7,,,,,52,24.01,1800,6000"),
    ("temperature", 2**32 - 1, "30,7,4096,794,3102,19.4,,24.01,1800,6000"),
    ("power", 2**32 - 1, "30,7,4096,794,3102,19.4,52,,1800,6000"),
    ("sm_clock", 2**32 - 1, "30,7,4096,794,3102,19.4,52,24.01,,6000"),
    ("memory_clock", 2**32 - 1, "30,7,4096,794,3102,19.4,52,24.01,1800,"),
])
@pytest.mark.parametrize("how", ["all ones", "not supported"])
def test_what_the_driver_lacks_is_empty(gpuwhy, nvml, entry, ones, expected, how):
    nvml.card(**{entry: ones if how == "all ones" else None})
    assert cells(gpuwhy.record("gpu").rows("gpu")[0]) == expected


def test_the_newer_temperature_call_is_the_fallback(gpuwhy, nvml):
    put(nvml.card() / "nvmlDeviceGetTemperature.fails", 26)
    assert gpuwhy.record("gpu").rows("gpu")[0]["temp_c"] == "52"


def test_an_old_driver(gpuwhy, nvml, env):
    env["LD_LIBRARY_PATH"] = str(BUILD / "tests/nvml_old")
    nvml.card(compute=nvml.processes({7: 100, 8: 200, 9: 300}))
    run = gpuwhy.record()
    assert run.rows("gpu")[0]["vram_used_mib"] == "994"
    assert "reserved" in run.header["devices"][0]["sources"]["vram_used_mib"]["source"]
    assert processes(run) == [(7, "C", "100"), (8, "C", "200"), (9, "C", "300")]


@pytest.mark.parametrize("mode, expected", [
    ("all", [(7, "C", "100"), (8, "C+G", "200"), (9, "G", ""), (10, "C", "5")]),
    ("compute", [(7, "C", "100"), (8, "C+G", "200"), (10, "C", "5")]),
])
def test_process_types(gpuwhy, nvml, mode, expected):
    nvml.card(compute=nvml.processes({7: 100, 8: 200}), graphics=nvml.processes({8: 200, 9: None}),
              mps=nvml.processes({10: 5}))
    assert processes(gpuwhy.record("proc", "-p", mode)) == expected


@pytest.mark.parametrize("count", [1, 2, 64, 500])
@pytest.mark.parametrize("row_size", [16, 24, 32])
def test_any_row_size_and_number_of_processes(gpuwhy, nvml, row_size, count):
    put(nvml.root / "row_size", row_size)
    nvml.card(compute=nvml.processes({1000 + i: i for i in range(count)}))
    assert processes(gpuwhy.record("proc")) == [(1000 + i, "C", str(i)) for i in range(count)]


def test_an_implausible_process_is_left_out(gpuwhy, nvml):
    nvml.card(compute=nvml.processes({7: 1, 0: 1, 2**31: 1, 8: 2**40, 9: 2}))
    assert processes(gpuwhy.record("proc")) == [(7, "C", "1"), (9, "C", "2")]


@pytest.mark.parametrize("is_root", [True, False])
def test_mig(gpuwhy, nvml, is_root):
    first, second = nvml.processes({7: 900}, instance=2), nvml.processes({8: 80}, instance=5)
    card = nvml.card(mig=1, utilization="0 0", memory=nvml.memory(81559, 1000),
                     compute=first + second)
    for slot, instance, memory, listed in [(0, 2, (40000, 910), first), (1, 2, (40000, 910), first),
                                           (3, 5, (20000, 90), second)]:
        put_all(card / str(slot),
                {"gpu_instance": instance, "memory": nvml.memory(*memory), "compute": listed})
    for call in "MemoryInfo_v2", "ComputeRunningProcesses", "GraphicsRunningProcesses":
        put(card / f"nvmlDeviceGet{call}.fails", None if is_root else NO_PERMISSION)

    run = gpuwhy.record()
    total = "81559" if is_root else "60000"
    assert cells(run.rows("gpu")[0]).startswith(f",,{total},1000,")
    assert processes(run) == [(7, "C", "900"), (8, "C", "80")]
    assert run.column("procs", "mig_instance")[:2] == ["2", "5"]
    assert run.header["devices"][0]["mig_instances"] == 3 and "unavailable under MIG" in run.out


@pytest.mark.parametrize("name, total_mib, expected", [
    ("NVIDIA GB10", None, "16384,4096,unified"), ("NVIDIA Next", 16384, "16384,4096,unified"),
    ("NVIDIA GB100", None, ",,"), ("NVIDIA Next", 16376, "16376,16000,dedicated"),
])
def test_unified_memory(gpuwhy, nvml, procfs, name, total_mib, expected):
    nvml.card(name=name, memory=total_mib and nvml.memory(total_mib, 16000))
    row = gpuwhy.record("gpu").rows("gpu")[0]
    assert f"{row['vram_total_mib']},{row['vram_used_mib']},{row['vram_kind']}" == expected


def test_a_lost_card_is_an_event_and_empty_cells(gpuwhy, nvml):
    card = nvml.card(compute=nvml.processes({7: 1}))
    nvml.card()
    run = gpuwhy.stepped()
    put(card / "nvmlDeviceGetPowerUsage.fails", LOST)
    run.tick(2)
    put(card / "nvmlDeviceGetPowerUsage.fails", None)
    run.tick()
    assert run.column("gpu", "gpu_util_pct", gpu_index=0) == ["30", "", "", "30"]
    assert run.column("gpu", "gpu_status", gpu_index=1) == ["ok"] * 4
    assert len(run.rows("procs")) == 2
    lost, back = run.events("gpu_lost", "gpu_ok")
    assert (lost["detail"], back["type"]) == ("NVML_ERROR_GPU_IS_LOST", "gpu_ok")


def test_a_hung_call_holds_up_nothing_and_may_recover(gpuwhy, nvml, procfs, env):
    env["STEPPED_CLOCK_PATIENCE_S"] = "2"
    hang = nvml.card() / "nvmlDeviceGetPowerUsage.hangs"
    nvml.card()
    run = gpuwhy.stepped()
    put(hang, "")
    run.tick(6)
    assert run.column("gpu", "gpu_status", gpu_index=0) == ["ok"] + ["stale"] * 6
    assert run.column("gpu", "gpu_util_pct", gpu_index=1) == ["30"] * 7
    assert len(run.rows("sys")) == 6

    # What was read before the hang is too old to use when the call at last returns.
    put(nvml.root / "0/utilization", "99 0")
    put(hang, None)
    wait_for(lambda: run.tick().column("gpu", "gpu_status", gpu_index=0)[-1] == "ok")
    assert run.column("gpu", "gpu_util_pct", gpu_index=0)[-1] == "99"
    assert [event["type"] for event in run.events()[1:]] == ["gpu_stale", "gpu_ok"]
    assert_fields_kept(run.events(), "gpu_stale")


@pytest.mark.parametrize("call", ["nvmlInit_v2", "0/nvmlDeviceGetName", "0/nvmlDeviceGetPowerUsage"])
def test_ctrl_c_works_when_the_driver_hangs_from_the_start(gpuwhy, nvml, call):
    nvml.card()
    put(nvml.root / f"{call}.hangs", "")
    run = gpuwhy.start("-i", 100)
    wait_for(lambda: run.line_count("sys") > 3 and run.events("gpu_stale"))
    run.stop()
    assert set(run.column("gpu", "gpu_status")) == {"stale"}
    assert "samples:" in run.out


def test_a_driver_that_starts_late_joins_in(gpuwhy, nvml, env):
    env["STEPPED_CLOCK_PATIENCE_S"] = "1"
    nvml.card()
    put(nvml.root / "nvmlInit_v2.hangs", "")
    run = gpuwhy.stepped("gpu")
    put(nvml.root / "nvmlInit_v2.hangs", None)
    wait_for(lambda: run.tick().column("gpu", "gpu_util_pct")[-1] == "30")
    assert run.events("device")[0]["name"] == "NVIDIA GeForce Test"


def test_a_hang_while_closing_does_not_hold_the_exit(gpuwhy, nvml):
    nvml.card()
    put(nvml.root / "nvmlShutdown.hangs", "")
    assert gpuwhy.start("gpu", "-d", 0.1).finish().events("end")


def test_the_driver_is_not_started_for_a_sleeping_card(gpuwhy, nvml, sysfs):
    nvml.card()
    status = sysfs.card(0, "nvidia", 16, "10DE:2704") / "power/runtime_status"
    put(status, "suspended\n")
    run = gpuwhy.stepped().tick()
    assert nvml.calls() == nvml.calls(0) == []

    put(status, "active\n")
    run.tick()
    calls = nvml.calls(0)
    put(status, "suspended\n")
    run.tick()
    assert nvml.calls(0) == calls
    assert run.column("gpu", "gpu_status") == ["asleep", "asleep", "ok", "asleep"]


def test_an_awake_card_is_read_beside_a_sleeping_one(gpuwhy, nvml, sysfs):
    put(nvml.root / "attaches_by_address", 1)
    nvml.card()
    nvml.card()
    sysfs.card(0, "nvidia", 17, "10DE:2704")
    put(sysfs.root / "bus/pci/drivers/nvidia/0000:10:00.0/power/runtime_status", "suspended\n")
    put(sysfs.root / "bus/pci/drivers/nvidia/0000:10:00.0/uevent",
        "DRIVER=nvidia\nPCI_SLOT_NAME=0000:10:00.0\n")
    assert gpuwhy.record("gpu").column("gpu", "gpu_status")[:2] == ["asleep", "ok"]
    assert nvml.calls(0) == [] and "nvmlInit_v2" not in nvml.calls()


def test_a_card_that_falls_asleep_later_is_left_alone(gpuwhy, nvml, sysfs):
    nvml.card()
    card = sysfs.card(0, "nvidia", 16, "10DE:2704")
    run = gpuwhy.stepped("gpu")
    put(card / "power/runtime_status", "suspended\n")
    assert run.tick().column("gpu", "gpu_status") == ["ok", "asleep"]


def test_a_slow_driver_still_gives_readings_at_a_long_interval(gpuwhy, nvml):
    put(nvml.card() / "nvmlDeviceGetPowerUsage.takes_ms", 600)
    run = gpuwhy.start("gpu", "-i", 60_000)
    wait_for(lambda: run.line_count("gpu") == 2)
    assert run.column("gpu", "gpu_status") == ["ok"]


def test_a_process_list_that_fails_is_not_an_empty_one(gpuwhy, nvml):
    fault = nvml.card(graphics=nvml.processes({7: 1})) / "nvmlDeviceGetComputeRunningProcesses.fails"
    run = gpuwhy.stepped("proc")
    put(fault, NO_PERMISSION)
    run.tick(2)
    put(fault, None)
    assert [event["status"] for event in run.tick().events("process_list")] == ["denied", "ok"]


def test_a_cards_name_need_not_be_text(gpuwhy, nvml):
    name = b"Card\xf8\x95, \x1b[2J\r"
    nvml.card(name=name)
    run = gpuwhy.record("gpu")
    assert set(run.column("gpu", "gpu_name")) == {"Card___ _[2J_"}
    assert bytes.fromhex(run.events("name")[0]["name_hex"]) == name
    for words in ["top"], ["top", run.prefix], ["doctor"]:
        text = gpuwhy.exactly(GPUWHY, *words, fast=True).finish().out
        assert "Card" in text and text.replace("\n", "").isprintable()
    document = strict_json(gpuwhy.exactly(GPUWHY, "top", "--json", fast=True).finish().out.encode())
    assert document["gpus"][0]["gpu_name"] == name.decode(errors="replace")


def test_a_list_that_only_the_newest_call_answers(gpuwhy, nvml):
    nvml.card(compute=nvml.processes({7: 100}), lists_only_in_v3=1)
    assert processes(gpuwhy.record("proc")) == [(7, "C", "100")]


@pytest.mark.parametrize("samples, loads", [("90007 10 95 0 0 0\n", ["", ""]), ("", ["0.0", "0.0"]),
                                            ("7 10 95 0 0 0\n", ["95.0", "0.0"])])
def test_samples_under_the_hosts_ids_say_nothing_of_a_process(gpuwhy, nvml, samples, loads):
    nvml.card(compute=nvml.processes({7: 100, 8: 100}), process_samples=samples)
    assert gpuwhy.stepped("proc").tick().column("procs", "gpu_util_pct")[:2] == loads


def test_in_a_container_a_hosts_id_may_be_the_jobs_own(gpuwhy, nvml, procfs):
    procfs.be_a_container()
    procfs.task(40)
    procfs.command(40, "train")
    card = nvml.card()
    run = gpuwhy.stepped("-f", 40).tick()
    put(card / "compute", nvml.processes({90040: 100}))
    assert run.tick(4).events("gpu_joined") == []


def test_an_xid_counts_for_the_card_that_it_names(gpuwhy, nvml):
    cards = nvml.card(xids="", xids_of_card=1), nvml.card(xids="")
    run = gpuwhy.stepped("gpu")
    for card in cards:
        put(card / "xids", "79\n")
    assert [event["gpu_index"] for event in run.tick(3).events("gpu_xid")] == [1]
