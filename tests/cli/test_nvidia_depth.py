"""NVIDIA beyond X.csv's first columns: sensors, Xids, GPM, and each process's load."""

import json
import subprocess
import sys

from support.machine import put, put_all
from support.programs import GPUWHY, VENDOR
from support.runs import needs_promtool, promtool_complaints
from test_nvidia import LOST, NO_PERMISSION
from test_nvidia_vendor import needs_vendor

EXTRAS = {
    "power_limit": 700000, "highest_clock_1": 1980, "highest_clock_2": 2619, "threshold_1": 89, "pstate": 2,
    "energy": 123456789, "fan_count": 2, "fan_0": 40, "fan_1": 41, "encoder": 5, "decoder": 6,
    "ecc_0_0": 1, "ecc_1_0": 2, "ecc_0_1": 3, "ecc_1_1": 4, "pcie_generation": 1, "best_pcie_generation": 5,
    "pcie_width": 8, "best_pcie_width": 16, "pcie_replays": 7, "pcie_traffic_0": 300, "pcie_traffic_1": 400,
    "field_82": "1 66", "field_91": "1 3", "nvlink_0": 1, "nvlink_1": 0, "nvlink_2": 1,
    "field_138_all": "3 10", "field_139_all": "3 11", "field_140_all": "3 12", "field_141_all": "3 13",
    "field_52": "3 14", "field_59": "3 15", "field_38": "3 16", "clock_reasons": 0x25, "xids": ""}
GPM = {"gpm": 1, "gpm_1": 990, "gpm_2": 125, "gpm_3": 31, "gpm_5": 1002, "gpm_10": 80, "gpm_20": 10}


def test_every_sensor(gpuwhy, nvml):
    nvml.card(**EXTRAS)
    run = gpuwhy.record("gpu")
    assert run.sensors() == {
        "power_limit": 700, "max_sm_clock": 1980, "max_mem_clock": 2619, "temperature core": (52, 89),
        "temperature mem": 66, "performance_state": 2, "energy": 123456.789, "fan_duty fan0": 40,
        "fan_duty fan1": 41, "activity enc": 5, "activity dec": 6, "ecc_corrected": 1, "ecc_uncorrected": 2,
        "ecc_corrected_ever": 3, "ecc_uncorrected_ever": 4, "pcie_generation": (1, 5), "pcie_width": (8, 16),
        "pcie_replays": 7, "pcie_tx": 300, "pcie_rx": 400, "nvlink_links": 3, "nvlink_active": 2,
        "nvlink_tx": 10, "nvlink_rx": 11, "nvlink_raw_tx": 12, "nvlink_raw_rx": 13, "nvlink_replays": 14,
        "nvlink_recoveries": 15, "nvlink_crc_errors": 16, "throttle sw_power_cap": 1,
        "throttle sw_thermal_slowdown": 1, "throttle_status": 0x25, "xid_errors": 0}
    assert run.column("gpu", "throttle_bits")[0] == "3"


def test_all_ones_in_every_sensor_is_absent(gpuwhy, nvml):
    wide = {name: f"{value[0]} {2**64 - 1}" if name.startswith("field") else 2**64 - 1
            for name, value in {**EXTRAS, **GPM}.items() if name != "xids"}
    nvml.card(**{**wide, "gpm": 1, "field_91": "1 3", "temperature": None})
    run = gpuwhy.record("gpu")
    assert run.sensors() == {"nvlink_links": 3} and set(run.column("gpu", "sm_active_pct")) == {""}


def test_unified_memory_has_no_pcie(gpuwhy, nvml, procfs):
    nvml.card(**EXTRAS, **GPM, name="NVIDIA GB10")
    assert [name for name in gpuwhy.record("gpu").sensors() if "pcie" in name] == []


def test_xids_are_events_and_counts_even_of_a_card_that_is_lost(gpuwhy, nvml):
    card = nvml.card(xids="48\n")
    run = gpuwhy.stepped("gpu")
    put(card / "xids", "48\n31\n31\n")
    run.tick(2)
    put_all(card, {"xids": "48\n31\n31\n79\n", "fails": LOST})
    assert run.tick().sensors() == {"xid_errors": 3, "xid 31": 2, "xid 79": 1, "temperature core": ""}
    put(card / "fails", None)
    run.tick().stop()
    assert [event.get("xid", event["type"]) for event in run.events()[1:-1]] == \
        [31, 31, 79, "gpu_lost", "gpu_ok"]
    assert "XID error 79 on GPU 0: the GPU has fallen off the bus" in run.out
    assert nvml.calls().count("nvmlEventSetCreate") == nvml.calls().count("nvmlEventSetFree") == 2


def test_how_much_of_the_chip_is_busy(gpuwhy, nvml):
    nvml.card(**GPM, utilization="99 7", pcie_traffic_0=5)
    run = gpuwhy.record("gpu", "-i", 100, "-d", 4)
    rows = run.rows("gpu")
    assert [[row[name] for name in ("sm_active_pct", "sm_occupancy_pct", "tensor_active_pct")]
            for row in rows[1:3]] == [["", "", ""], ["12.5", "3.1", "100.0"]]
    assert {"activity dram": 8, "pcie_tx": 1048.576}.items() <= run.sensors().items()
    assert nvml.calls(0).count("nvmlGpmSampleGet") == 21
    assert nvml.calls(0).count("nvmlDeviceGetPcieThroughput") == 2
    assert "12% of its multiprocessors had work" in " ".join(
        gpuwhy.exactly(GPUWHY, "explain", run.prefix).finish().out.split())


def test_mig_instances_have_their_memory_and_their_activity(gpuwhy, nvml):
    card = nvml.card(mig=1, gpm=1, compute=nvml.processes({7: 900}, instance=2), process_samples="")
    for slot, instance, used, tenths in (0, 2, 910, 500), (1, 2, 910, 500), (3, 5, 90, 0):
        put_all(card / str(slot), {"gpu_instance": instance, "memory": nvml.memory(20000, used),
                                   "gpm_1": 2 * tenths, "gpm_2": tenths})
    run = gpuwhy.record()
    assert {name: value for name, value in run.sensors().items() if name.startswith("mig")} == {
        "mig_memory 2": (910, 20000), "mig_memory 5": (90, 20000), "mig_busy 2": 100, "mig_busy 5": 0,
        "mig_sm_active 2": 50, "mig_sm_active 5": 0}
    assert set(run.column("gpu", "gpu_util_pct") + run.column("procs", "gpu_util_pct")) == {""}


def test_a_replay_knows_of_mig(gpuwhy, nvml):
    nvml.card(mig=1)
    prefix = gpuwhy.record().prefix
    assert "under MIG" in gpuwhy.exactly(GPUWHY, "top", prefix).finish().out


def test_each_processs_load(gpuwhy, nvml):
    many = "".join(f"{1000 + i} 5 1 0 0 0\n" for i in range(300))
    card = nvml.card(compute=nvml.processes({7: 1, 8: 1, 9: 1}),
                     process_samples=f"{many}7 10 60 9 0 0\n7 20 80 9 0 10\n9 20 {2**32 - 1} 0 0 0\n")
    run = gpuwhy.stepped("proc", interval_ms=1000)
    put(card / "nvmlDeviceGetProcessUtilization.fails", NO_PERMISSION)
    run.tick()
    put(card / "nvmlDeviceGetProcessUtilization.fails", None)
    assert [(row["gpu_util_pct"], row["engines"]) for row in run.tick().rows("procs")] == \
        [("70.0", "sm:70 dec:5"), ("0.0", ""), ("", "")] + [("", "")] * 3 + [("0.0", "")] * 3


def test_a_busy_neighbour_outside_the_filter_is_an_event(gpuwhy, nvml):
    card = nvml.card(compute=nvml.processes({7: 1, 8: 1, 9: 1}), process_samples="")
    run = gpuwhy.stepped("proc", "-f", 7, interval_ms=1000)
    put(card / "process_samples", "7 10 30 0 0 0\n8 10 66 0 0 0\n9 10 2 0 0 0\n")
    assert [(event["pid"], event["util_pct"]) for event in run.tick(2).events("gpu_rival")] == [(8, 66)]


@needs_promtool
def test_all_of_it_is_served(launch, nvml):
    card = nvml.card(**EXTRAS, **GPM, compute=nvml.processes({7: 3}), process_samples="")
    run = launch("cat")
    run.signals(lambda signals: signals.named("gpu_sm_active_percent"))
    put(card / "xids", "79\n")
    signals = run.signals(lambda signals: signals["errors"])
    assert signals["errors"][0]["message"].startswith("XID error 79")
    assert signals.stats("gpu_xid_critical_errors") == signals.stats("gpu_xid_events", sensor="79") == \
        {"total": 1}
    assert signals.stats("gpu_power_management_limit_watts") == {"value": 700}
    assert signals.stats("process_gpu_memory_used_bytes", **{"process.pid": "7"}) == {"value": 3 << 20}
    page = run.request("/metrics").body
    assert promtool_complaints(page) == "" and b"gpu_energy_joules_total{" in page
    put(card / "compute", "")
    run.signals(lambda signals: not signals.named("process_gpu_memory_used_bytes"))
    run.finish()


READ_WITH_PYNVML = """
import json, os
from pynvml import *
nvmlInit()
card = nvmlDeviceGetHandleByIndex(0)
events = nvmlEventSetCreate()
nvmlDeviceRegisterEvents(card, nvmlEventTypeXidCriticalError, events)
print(79, file=open(os.environ["FAKE_NVML"] + "/0/xids", "w"), flush=True)
request = c_nvmlGpmMetricsGet_t(version=NVML_GPM_METRICS_GET_VERSION, numMetrics=2)
request.sample1 = nvmlGpmSampleGet(card, nvmlGpmSampleAlloc())
request.sample2 = nvmlGpmSampleGet(card, nvmlGpmSampleAlloc())
request.metrics[0].metricId = NVML_GPM_METRIC_SM_UTIL
request.metrics[1].metricId = NVML_GPM_METRIC_SM_OCCUPANCY
sample, = nvmlDeviceGetProcessUtilization(card, 0)
print(json.dumps([
    nvmlEventSetWait_v2(events, 0).eventData, [m.value for m in nvmlGpmMetricsGet(request).metrics[:2]],
    [sample.pid, sample.smUtil, sample.decUtil], nvmlDeviceGetTotalEnergyConsumption(card),
    nvmlDeviceGetFieldValues(card, [(NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX, 2**32 - 1)])[0].value.ullVal,
    nvmlDeviceGetTotalEccErrors(card, NVML_MEMORY_ERROR_TYPE_UNCORRECTED, NVML_VOLATILE_ECC),
    nvmlDeviceGetPcieThroughput(card, NVML_PCIE_UTIL_RX_BYTES)]))
"""


@needs_vendor
def test_nvidias_binding_reads_the_same_from_the_fake(env, nvml):
    nvml.card(**EXTRAS, **GPM, process_samples="7 10 60 9 0 4\n")
    binding = next(VENDOR.rglob("pynvml.py")).parent
    assert json.loads(subprocess.check_output(
        [sys.executable, "-B", "-c", READ_WITH_PYNVML], env={**env, "PYTHONPATH": str(binding)})) == \
        [79, [12.5, 3.1], [7, 60, 4], 123456789, 11, 2, 400]
