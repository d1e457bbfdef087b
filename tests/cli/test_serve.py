"""`gpuwhy serve`: its counters, its series for processes, and its dashboard in Chromium."""

import base64
import csv
import re
import socket
import subprocess
from contextlib import ExitStack

import pytest
from selenium.webdriver.common.by import By

from support.machine import needs_hosts_pids, put, put_all
from support.programs import GPUWHY, wait_for
from support.runs import PROBE_CASES, Server, needs_promtool, promtool_complaints, strict_json
from support.stories import explained
from test_drm_clients import fdinfo
from test_nvidia import LOST
from test_nvidia_depth import EXTRAS, GPM

POD = "0a1b2c3d-0000-4000-8000-123456789abc"


class Serve(Server):
    def scrape(self):
        lines = re.findall(r"^(\w+)(?:\{(.*)\})? (\S+)$", self.request("/metrics").body.decode(), re.M)
        return [(name, dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels)), float(value))
                for name, labels, value in lines]

    def values(self, wanted, label="device_index"):
        return {labels.get(label): value for name, labels, value in self.scrape() if name == wanted}

    def idle(self):
        return {cause: s for cause, s in self.values("gpu_idle_seconds_total", "cause").items() if s}


@pytest.fixture
def serve(gpuwhy):
    return lambda *words: Serve(gpuwhy.stepped_exactly(GPUWHY, "serve", "--listen-port", 0, *words))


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


def test_the_dashboard(serve, browser, nvml, procfs):
    hostile = "<img src=x>"
    add_task(procfs, 700)
    add_task(procfs, 701, hostile)
    first = nvml.card(**EXTRAS, utilization="100 9", compute=nvml.processes({700: 900, 701: 5}))
    nvml.card(name=hostile)
    server = serve()
    server.run.tick(5)
    browser.get(f"http://127.0.0.1:{server.port}/")

    def page(expression):
        return browser.execute_script(f"return {expression}")

    def shows(*wanted):
        wait_for(lambda: all(words in page("document.body.innerText") for words in wanted))

    def names():
        return page("[...document.querySelectorAll('#processes td:nth-child(2)')]"
                    ".map((td) => td.textContent)")

    def press(selector):
        page(f"document.querySelector('{selector}').dispatchEvent(new PointerEvent('pointerdown'))")
    shows("GPU 0 · NVIDIA GeForce Test", "52/89 C", "nvmlDeviceGetTemperature", "sw_power_cap", "pressure")
    assert names() == ["train", hostile] and page("document.images.length") == 0
    press("#processes th:nth-child(8)")
    assert names() == [hostile, "train"]
    browser.find_element(By.ID, "filter").send_keys("TRA")
    assert names() == ["train"]
    press("#processes .opens")
    shows("futex")

    put(first / "utilization", "0 0")
    add_task(procfs, 700, state="T")
    server.run.tick(6)
    shows("GPU 0: Hung for 3.0 s: train (pid 700)")
    assert page("plots[0].data[1].slice(-7)") == [100] + [0] * 6 and len(page("liveStage.episodes")) == 1
    press("#gpus button:nth-child(2)")
    shows(f"GPU 1 · {hostile}")
    assert page("plots[0].data[1].at(-1)") == 30
    assert page("performance.getEntriesByType('resource').every(({name}) => name.endsWith('/board'))")
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []
    server.run.stop()
    shows("does not answer")


def test_the_dashboard_sorts_by_a_text_that_some_processes_lack(serve, browser, nvml, procfs):
    containers = {700: "bb", 701: None, 702: "cc", 703: None, 704: "aa"}
    for pid, digits in containers.items():
        add_task(procfs, pid)
        put(procfs.root / f"{pid}/cgroup", f"0::/docker-{digits * 32}.scope\n" if digits else "0::/\n")
    nvml.card(compute=nvml.processes(dict.fromkeys(containers, 5)))
    server = serve()
    server.run.tick(4)
    browser.get(f"http://127.0.0.1:{server.port}/")
    wait_for(lambda: browser.find_elements(By.CSS_SELECTOR, "#processes td"))

    def sorted_anew():
        return browser.execute_script("""
            document.querySelector('#processes th:last-child').dispatchEvent(new PointerEvent('pointerdown'));
            return [...document.querySelectorAll('#processes td:last-child')].map((td) => td.textContent[0]);
        """)
    assert sorted_anew() == list("cba––")
    assert sorted_anew() == list("––abc")


@needs_hosts_pids
def test_the_dashboard_has_a_programs_probes(gpuwhy, browser, nvml):
    program = gpuwhy.exactly(PROBE_CASES, "obey", stdin=subprocess.PIPE).process
    nvml.card(compute=nvml.processes({program.pid: 900}))
    program.stdin.write(b"p kernels_nanoseconds 3000000 gemm\n")
    program.stdin.flush()
    server = Serve(gpuwhy.exactly(GPUWHY, "serve", "--listen-port", 0, "-i", 100))
    browser.get(f"http://127.0.0.1:{server.port}/")
    wait_for(lambda: "gemm" in browser.execute_script("return document.getElementById('probes').innerText"))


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
