"""`gpuwhy serve`: its counters, its series for processes, and what it gives the dashboard."""

import base64
import csv
import re
import socket
from contextlib import ExitStack

import pytest

from support.machine import put, put_all
from support.programs import GPUWHY, Recording, preload, wait_for
from support.runs import Serve, needs_promtool, promtool_complaints, strict_json
from support.stories import explained
from test_drm_clients import fdinfo
from test_nvidia import LOST
from test_nvidia_depth import EXTRAS, GPM

POD = "0a1b2c3d-0000-4000-8000-123456789abc"


def add_task(procfs, pid, name="train", **state):
    procfs.task(pid, name=name, **state)
    procfs.command(pid, name)


def test_a_stall_between_two_scrapes_is_in_the_counters(serve, nvml, procfs):
    add_task(procfs, 700, state="R", wchan="0")
    card = nvml.card(utilization="100 9", power=200000, compute=nvml.processes({700: 900}))
    server = serve()
    server.run.tick(20)
    assert server.values("gpu_busy_seconds_total") == {"0": 10} and server.idle() == {}
    put(card / "utilization", "0 0")
    add_task(procfs, 700, state="D", user=1, wchan="folio_wait_bit_common")
    server.run.tick(8)
    why = strict_json(server.request("/board").body)["why"]
    assert (why["state"], why["root_cause"]) == ("stalled", "disk_io")
    put(card / "utilization", "100 9")
    add_task(procfs, 700, state="R", user=2, wchan="0")
    server.run.tick(32)
    assert server.idle() == {"disk_io": 4}
    assert [server.values(f"gpu_{name}_total")["0"] for name in
            ("measured_seconds", "busy_seconds", "stalls", "energy_joules")] == [30, 26, 1, 6000]
    server.run.stop()


def test_the_live_account_is_that_of_the_recording_and_of_the_counters(serve, nvml, procfs, gpuwhy):
    add_task(procfs, 700, state="R", wchan="0")
    card = nvml.card(utilization="80 9", compute=nvml.processes({700: 900}))
    server = serve("-o", gpuwhy.folder / "x.csv")
    server.run.tick(20)
    put(card / "utilization", "0 0")
    add_task(procfs, 700, wchan="futex_wait")
    server.run.tick(400)
    live = strict_json(server.request("/explain").body)
    assert live["status"] == "hung" and server.values("gpu_hung") == {"0": 1}
    assert server.values("gpu_use_seconds_total", "use") == pytest.approx(live["account"]["uses"], abs=6)
    replayed = explained(gpuwhy, gpuwhy.folder / "x.csv")
    for loss in live["losses"] + replayed["losses"]:
        del loss["next_command"]
    assert (live["account"], live["losses"]) == (replayed["account"], replayed["losses"])
    server.run.stop()


def test_idle_time_without_a_process_is_no_stall(serve, nvml):
    nvml.card(utilization="0 0")
    server = serve()
    server.run.tick(10)
    assert server.idle() == {"no_process": 5} and server.values("gpu_stalls_total") == {"0": 0}


def test_counters_never_fall_when_a_card_is_lost_and_its_own_start_again(serve, nvml):
    card = nvml.card(**EXTRAS)
    server = serve()
    totals = {}
    for change in {"energy": 123457000}, {"fails": LOST}, {"fails": None, "energy": 5000}, {"energy": 9000}:
        put_all(card, change)
        server.run.tick(4)
        assert server.values("gpu_up") == {"0": change.get("fails") != LOST}
        for name, labels, value in server.scrape():
            if name.endswith(("seconds_total", "joules_total")):
                assert value >= totals.get((name, str(labels)), 0), name
                totals[name, str(labels)] = value
    assert 123461 <= server.values("gpu_energy_joules_total")["0"] < 123600


def test_a_process_has_its_pod_and_leaves_with_it(serve, sysfs, procfs):
    sysfs.amd()
    cgroup = f"/kubepods.slice/kubepods-pod{POD.replace('-', '_')}.slice/cri-containerd-{'ab' * 32}.scope"
    add_task(procfs, 700)
    procfs.client(700, fdinfo(1, resident_vram="64 MiB"), name="train")
    put(procfs.root / "700/cgroup", f"0::{cgroup}\n")
    server = serve()
    (labels, value), = [row[1:] for row in server.scrape() if row[0] == "process_gpu_memory_used_bytes"]
    assert value == 64 << 20 and labels["container_id"].startswith("abab")
    assert (labels["process_pid"], labels["pod_uid"], labels["cgroup"]) == ("700", POD, cgroup)
    procfs.remove(700)
    server.run.tick(2)
    assert b"700" not in b"".join(re.findall(rb"\{.*\}", server.request("/metrics").body))


def test_past_the_cap_the_largest_processes_keep_their_series(serve, nvml, procfs):
    nvml.card(compute=nvml.processes({pid: pid for pid in range(1000, 1400)}))
    server = serve()
    server.run.tick()
    pids = server.values("process_gpu_memory_used_bytes", "process_pid")
    assert sorted(map(int, pids)) == list(range(1144, 1400)) and server.values("gpu_processes") == {"0": 400}


def test_a_scrape_never_calls_the_driver(serve, nvml):
    nvml.card(**EXTRAS)
    server = serve()
    server.run.tick()
    calls = nvml.calls(), nvml.calls(0)
    assert [server.request(path).status for path in ("/metrics", "/signals", "/board", "/")] == [200] * 4
    assert (nvml.calls(), nvml.calls(0)) == calls


@needs_promtool
def test_every_vendor_and_odd_names_pass_promtool(serve, nvml, sysfs, procfs):
    add_task(procfs, 700, name='a"\\\n,}')
    nvml.card(**EXTRAS, **GPM, name='"\\', compute=nvml.processes({700: 5}))
    sysfs.amd(pp_dpm_sclk="0: 500Mhz\n1: 2450Mhz *", temp1_label='ed"ge')
    server = serve()
    server.run.tick(3)
    assert promtool_complaints(server.request("/metrics").body) == ""
    assert len(server.values("gpu_busy_seconds_total")) == 2


def test_a_browser_gives_the_token_as_its_password(serve, env):
    env["GRAPHSIGNAL_LISTEN_TOKEN"] = "s3:cret"
    server = serve()

    def status(path, secret):
        return server.request(path, Authorization="Basic " + base64.b64encode(secret).decode()).status
    assert "Basic" in server.request("/").getheader("WWW-Authenticate")
    for path in "/", "/board":
        guesses = b"me:s3:cret", b":s3:cret", b"s3:cret", b"me:s3:cre", b""
        assert [status(path, guess) for guess in guesses] == [200, 200, 401, 401, 401]


def test_a_taken_port_is_an_error(serve, gpuwhy):
    port = serve().port
    assert str(port) in gpuwhy.exactly(GPUWHY, "serve", "--listen-port", port).finish(1).err


def test_stalled_readers_cannot_hold_a_page_each(serve, nvml, procfs):
    nvml.card(compute=nvml.processes({pid: 1 for pid in range(1000, 1256)}))
    for pid in range(1000, 1256):
        add_task(procfs, pid)
        put(procfs.root / f"{pid}/cgroup", f"0::/{'x' * 200}\n")
    server = serve()
    server.run.tick(8)
    size = len(server.request("/signals").body)
    with ExitStack() as stack:
        clients = [stack.enter_context(socket.socket()) for _ in range((2 << 20) // size + 4)]
        for client in clients:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 500)
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
            client.connect(("127.0.0.1", server.port))
            client.sendall(b"GET /signals HTTP/1.0\r\n\r\n")
            client.recv(1)
            server.run.tick()
        assert len(clients[0].makefile("rb").read()) < size < len(clients[-1].makefile("rb").read())


def headline(server):
    why = strict_json(server.request("/board").body)["why"]
    return why["tone"], why["text"]


def set_card(card, procfs, pid, tick, is_working):
    put(card / "utilization", "98 9" if is_working else "0 0")
    add_task(procfs, pid, f"job{pid}", state="R" if is_working else "S", user=tick * 40,
             wchan="0" if is_working else "futex_wait")


@pytest.mark.parametrize("worked_ticks", [0, 20], ids=["before serve", "under serve"])
def test_a_hang_keeps_the_headline_whatever_the_other_cards_do(serve, nvml, procfs, worked_ticks):
    cards = [nvml.card(compute=nvml.processes({700 + index: 900})) for index in range(8)]
    for index, card in enumerate(cards):
        set_card(card, procfs, 700 + index, 0, index != 5 or worked_ticks)
    server = serve()
    server.run.tick(worked_ticks)
    set_card(cards[5], procfs, 705, 0, False)
    for minute in range(1, 16):
        set_card(cards[2], procfs, 702, minute, True)
        server.run.tick(112)
        set_card(cards[2], procfs, 702, minute, False)
        server.run.tick(8)
        tone, text = headline(server)
        assert tone == "bad" and text.startswith("GPU 5: Hung for") and "job705 (pid 705)" in text
    hung = strict_json(server.request("/board").body)["gpus"][5]
    assert hung["why"]["brief"] == "hung" and hung["stalls"][0]["when"].endswith("for 15 min")


def test_a_card_whose_users_are_out_of_sight_is_not_blamed_on_another_cards(serve, nvml, procfs):
    add_task(procfs, 700)
    nvml.card(utilization="93 9", compute=nvml.processes({700: 900}))
    nvml.card(utilization="30 9")
    server = serve()
    server.run.tick(30)
    assert headline(server)[1].startswith("GPU 1: Idle 70%") and "700" not in headline(server)[1]
    largest = strict_json(server.request("/explain").body)["losses"][0]
    assert (largest["gpus"], largest["culprit"]) == ([1], None)


@pytest.mark.parametrize("command, script", [
    ("python3 -u -X faulthandler jobs/train.py key.py", "train.py"),
    ("/env/bin/python /env/bin/vllm", "vllm"),
    ("python3.12 -m sglang.launch_server", "sglang.launch_server"), ("python3 -c key='a.py", None),
    ("python3 -c hunter2 a.py", None), ("python3", None), ("render /data/hunter2", None)])
def test_only_an_interpreters_file_or_module_is_its_script(serve, nvml, procfs, command, script):
    procfs.task(700)
    procfs.command(700, *command.split())
    nvml.card(compute=nvml.processes({700: 900}))
    assert strict_json(serve().request("/board").body)["processes"][0]["script"] == script


def test_a_blip_does_not_erase_a_long_stall(serve, nvml, procfs):
    card = nvml.card(compute=nvml.processes({700: 900}))
    set_card(card, procfs, 700, 0, True)
    server = serve()
    for phase, ticks in enumerate([40, 40, 60, 3, 60]):
        set_card(card, procfs, 700, phase, phase % 2 == 0)
        server.run.tick(ticks)
    assert re.search(r"Stalled 6\d s ago, for 20 s", headline(server)[1])
    stalls = strict_json(server.request("/board").body)["gpus"][0]["stalls"]
    assert [stall["when"] for stall in stalls] == ["08:01:10, for 1.5 s", "08:00:20, for 20 s"]


@pytest.mark.parametrize("change, tone, words", [
    ({"xids": "79\n"}, "bad", "Xid 79"), ({"ecc_1_0": 2}, "bad", "ECC: 2 uncorrected"),
    ({"ecc_0_0": 9}, "warning", "ECC: 9 corrected"), ({"temperature": 88}, "warning", "88 of 89 C"),
    ({"xids": "79\n13\n"}, "bad", "Xid 13, 79"), ({"pcie_width": 1}, "warning", "PCIe x1 of x16"),
    ({"nvlink_2": 0}, "warning", "NVLink: 1 of 2"), ({"temperature": None}, "warning", "sensor unreadable"),
    ({"utilization": None}, "warning", "load unreadable")])
def test_a_cards_fault_is_in_its_tile_and_in_the_headline(serve, nvml, change, tone, words):
    _, card = [nvml.card(**{**EXTRAS, "ecc_1_0": 0, "utilization": "99 9", "clock_reasons": 0}) for _ in "ab"]
    server = serve()
    assert server.run.tick(12) and headline(server)[0] == "good"
    put_all(card, change)
    assert server.run.tick(80) and headline(server)[0] == tone and words in headline(server)[1]
    tiles = [gpu["why"] for gpu in strict_json(server.request("/board").body)["gpus"]]
    assert [(tile["tone"], tile["brief"]) for tile in tiles] == [("good", "busy"), (tone, words)]
    assert server.values("gpu_hung") == {"0": 0, "1": 0}


def test_the_worst_faults_are_told_and_the_others_counted(serve, nvml):
    cards = [nvml.card(**{**EXTRAS, "ecc_1_0": 0, "utilization": "99 9", "clock_reasons": 0})
             for _ in range(6)]
    server = serve()
    for card in cards[:5]:
        put(card / "temperature", 88)
    put(cards[5] / "xids", "79\n")
    server.run.tick(12)
    assert re.search(r"no stall\. GPU 5 needs a look: Xid 79\. .*need a look: 3\.$", headline(server)[1])
    assert strict_json(server.request("/explain").body)["status"] == "unknown"


def test_what_becomes_unreadable_keeps_its_row_with_the_reason(serve, nvml):
    def readouts():
        panels = strict_json(server.request("/board").body)["gpus"][0]["panels"]
        return {readout["label"]: readout["text"] for panel in panels for readout in panel["readouts"]}
    card = nvml.card(**EXTRAS)
    server = serve()
    before = server.run.tick(4) and readouts()
    put_all(card, dict.fromkeys(["temperature", "fan_0", "pcie_generation", "pcie_width"]))
    after = server.run.tick(12) and readouts()
    assert after.keys() == before.keys()
    assert {after[label] for label in ("core", "fan0", "PCIe")} == {"n/a: it stopped answering"}


def test_the_account_is_of_the_last_minutes(serve, nvml, procfs):
    card = nvml.card(compute=nvml.processes({700: 900}))
    set_card(card, procfs, 700, 0, True)
    server = serve()
    for phase, ticks in enumerate([60, 60, 200]):
        set_card(card, procfs, 700, phase, phase != 1)
        server.run.tick(ticks)
        assert (">30 s<" in strict_json(server.request("/board").body)["account"]) == (phase > 0)
    server.run.tick(1500)
    assert ">30 s<" not in strict_json(server.request("/board").body)["account"]


def test_sampling_goes_on_while_the_disk_hangs(gpuwhy, nvml, env, tmp_path):
    env.update(LD_PRELOAD=preload("hung_disk"), HUNG_DISK=str(tmp_path / "disk"))
    card = nvml.card()
    server = Serve(gpuwhy.exactly(GPUWHY, "serve", "--listen-port", 0, "-i", 100, "-o",
                                  tmp_path / "disk/x.csv"))
    recording = Recording(tmp_path / "disk/x")
    wait_for(lambda: recording.line_count("gpu") > 2)
    put(tmp_path / "disk.hangs", "")
    wait_for(lambda: "the disk does not answer" in server.run.err)
    put(card / "utilization", "77 1")
    wait_for(lambda: server.values("gpu_utilization_percent") == {"0": 77})
    assert server.request("/health").status == 200 and server.values("gpu_up") == {"0": 1}
    assert "The recording is paused" in headline(server)[1]
    put(tmp_path / "disk.hangs", None)
    wait_for(lambda: "the disk answers again" in server.run.err and "paused" not in headline(server)[1])
    server.run.stop()
    assert recording.column("gpu", "gpu_util_pct")[-1] == "77"
    assert explained(gpuwhy, recording.prefix)["incomplete"]


def test_health_and_gpu_up_say_when_sampling_has_stopped(serve, nvml, env):
    env["STEPPED_CLOCK_READ_NS"] = str(10**6)
    nvml.card()
    server = serve()
    wait_for(lambda: server.request("/health").status == 503)
    assert server.values("gpu_up") == {"0": 0}
    server.run.tick()
    assert server.request("/health").status == 200 and server.values("gpu_up") == {"0": 1}


def test_a_suspend_is_neither_idle_time_nor_energy(serve, nvml):
    nvml.card(utilization="100 9", power=200000)
    server = serve()
    server.run.tick(10).tick(suspend_ns=3600 * 10**9).tick(20)
    assert server.idle() == {} and server.values("gpu_stalls_total") == {"0": 0}
    assert 15 <= server.values("gpu_measured_seconds_total")["0"] <= 15.5
    assert 3000 <= server.values("gpu_energy_joules_total")["0"] <= 3100


def test_ten_thousand_brief_processes_leave_no_series(serve, nvml, procfs):
    card = nvml.card()
    server = serve()
    server.run.tick(4)
    before = len(server.scrape())
    for first in range(10_000, 20_000, 250):
        put(card / "compute", nvml.processes(dict.fromkeys(range(first, first + 250), 1)))
        server.run.tick(2)
        assert sorted(map(int, server.values("process_gpu_memory_used_bytes", "process_pid"))) == \
            list(range(first, first + 250))
    put(card / "compute", "")
    server.run.tick(4)
    assert len(server.scrape()) == before


def test_each_output_has_the_same_plain_numbers(serve, gpuwhy, nvml, tmp_path):
    nvml.card()
    server = serve("-o", tmp_path / "x")
    server.run.tick(2)
    row = list(csv.DictReader(server.run.path("gpu").read_text().splitlines()))[-1]
    shown, = strict_json(gpuwhy.exactly(GPUWHY, "top", "--json", fast=True).finish().out.encode())["gpus"]
    for column, value, signal, scale in [
            ("gpu_util_pct", 30, "gpu_utilization_percent", 1), ("temp_c", 52, "gpu_temperature_celsius", 1),
            ("vram_used_mib", 794, "gpu_memory_used_bytes", 2**20),
            ("sm_clock_mhz", 1800, "gpu_clock_sm_megahertz", 1)]:
        assert float(row[column]) == shown[column] == value
        assert server.signals().stats(signal)["value"] == server.values(signal)["0"] == value * scale


def opens(nvml):
    calls = nvml.calls()
    return sum(call.startswith("nvmlInit") for call in calls) - calls.count("nvmlShutdown")


@pytest.mark.parametrize("state, up", [({"utilization": "0 0"}, 1), ({"fails": LOST}, 0)])
def test_a_card_that_is_unused_or_lost_can_be_reset(serve, nvml, procfs, state, up):
    card = nvml.card()
    server = serve()
    assert server.run.tick(30) and opens(nvml) == 1
    put_all(card, state)
    server.run.tick(12)
    before = nvml.calls().count("nvmlShutdown")
    assert [opens(nvml) for _ in range(80) if server.run.tick()] == [0] * 80
    assert 3 <= nvml.calls().count("nvmlShutdown") - before <= 5
    assert server.values("gpu_up") == {"0": up}
    put_all(card, {"utilization": "80 0", "fails": None})
    assert server.run.tick(31) and server.values("gpu_utilization_percent") == {"0": 80} and opens(nvml) == 1


def test_xids_of_a_card_that_is_closed_come_from_the_kernels_log(serve, nvml, procfs, env, tmp_path):
    def log(*records):
        with open(env["FAKE_KMSG"], "a") as file:
            file.writelines(f"{priority},1,{ms}000,-;NVRM: Xid (PCI:0000:{place}): {code}, pid=7, text\n"
                            for priority, ms, place, code in records)

    def counts():
        assert server.run.tick(41)
        return {labels["sensor"]: value for name, labels, value in server.scrape()
                if name == "gpu_xid_events_total"}

    env["FAKE_KMSG"] = str(tmp_path / "kmsg")
    log((4, 1, "10:00", 48))
    card = nvml.card(xids="")
    server = serve()
    server.run.tick(4)
    log((4, 1000, "10:00", 31))
    put(card / "xids", "31\n")
    assert counts() == {"31": 1}
    put(card / "utilization", "0 0")
    assert counts() == {"31": 1} and opens(nvml) == 0
    of_another_card, of_a_program = (4, 2000, "11:00", 74), (12, 2000, "10:00", 74)
    log(of_another_card, of_a_program, (4, 3000, "10:00 GPU-I:01 GPU-CI:00", 13), (4, 3001, "10:00", 13),
        (4, 4000, "10:00", 13), (4, 4000, "10:00", 119))
    assert counts() == {"31": 1, "13": 2, "119": 1}
    log((4, 5000, "10:00", 79))
    put(card / "fails", LOST)
    assert counts() == {"31": 1, "13": 2, "119": 1, "79": 1}


def test_a_busy_card_lets_go_once_for_the_sake_of_an_unused_one(serve, nvml, procfs):
    nvml.card()
    unused = nvml.card(utilization="0 0")
    server = serve()
    server.run.tick(30)
    assert "nvmlShutdown" in nvml.calls() and opens(nvml) <= 1
    assert server.values("gpu_utilization_percent") == {"0": 30, "1": 0}
    put(unused / "temperature", 41)
    assert server.run.tick(31) and server.values("gpu_temperature_celsius")["1"] == 41


def test_a_driver_that_was_unloaded_is_not_loaded_again(serve, nvml, procfs):
    put(procfs.root / "driver/nvidia/version", "590")
    nvml.card(utilization="0 0")
    server = serve()
    server.run.tick(14)
    put(procfs.root / "driver/nvidia/version", None)
    calls = nvml.calls()
    assert server.run.tick(60) and nvml.calls() == calls and server.values("gpu_up") == {"0": 0}
    put(procfs.root / "driver/nvidia/version", "595")
    assert server.run.tick(31) and server.values("gpu_up") == {"0": 1}


@pytest.mark.parametrize("failure", [9, 18])
def test_cards_are_found_when_the_driver_comes_late(gpuwhy, nvml, tmp_path, failure):
    nvml.card()
    put(nvml.root / "fails", failure)
    server = Serve(gpuwhy.exactly(GPUWHY, "serve", "--listen-port", 0, "-i", 100, "-o", tmp_path / "x.csv"))
    assert server.values("gpu_up") == {}
    put(nvml.root / "fails", None)
    wait_for(lambda: server.run.err.count("serving http") == 2)
    assert server.values("gpu_up") == {"0": 1} and server.run.stop().rows("gpu")
