"""deploy/ and docs/reference/fleet.md, against the built program, a real Prometheus and DuckDB."""

import collections
import json
import math
import os
import re
import shutil
import socket
import subprocess
import sys
import urllib.error
import urllib.parse
import urllib.request

import pytest
import yaml

from support.machine import Nvml, Procfs, Sysfs, needs_hosts_pids, put, put_all
from support.programs import (BUILD, GPUWHY, PATIENCE_S, ROOT, VENDOR, Recording, SteppedRun,
                              wait_for)
from support.runs import PROMTOOL, Server, needs_promtool
from test_drm_clients import fdinfo
from test_intel import LAYOUTS
from test_nvidia import LOST
from test_nvidia_depth import EXTRAS

DEPLOY = ROOT / "deploy"
MANUAL = (ROOT / "docs/reference/fleet.md").read_text()
PROMETHEUS = VENDOR.with_name("prometheus")
DUCKDB = VENDOR.with_name("duckdb") / "bin/duckdb"
needs_prometheus = pytest.mark.skipif(not PROMETHEUS.exists(), reason="it is absent; see tools/promtool.sh")
needs_duckdb = pytest.mark.skipif(not DUCKDB.exists(), reason="DuckDB is absent; make test fetches it")

POD = "0a1b2c3d-0000-4000-8000-123456789abc"
HEAT = 0x20


def load(name):
    return list(yaml.safe_load_all((DEPLOY / name).read_text()))[-1]


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", MANUAL, re.M | re.S)


def fetch(url):
    """Never through a proxy that the environment names."""
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=PATIENCE_S) as answer:
        return answer.read().decode()


ALERTS = {rule["alert"]: rule["expr"] for group in load("alerts.yml")["groups"] for rule in group["rules"]
          if "alert" in rule}
DASHBOARD = json.loads((DEPLOY / "dashboard.json").read_text())


class Node:
    """A machine of its own, whose `serve` takes a tick of one second when it is told to."""

    def __init__(self, gpuwhy, name):
        self.gpuwhy, self.name, self.folder = gpuwhy, name, gpuwhy.folder / name
        self.folder.mkdir()
        self.sysfs, self.procfs = Sysfs(self.folder / "sys"), Procfs(self.folder / "proc")
        self.env = {**gpuwhy.env, **gpuwhy.stepped_env, "GPUWHY_SYSFS": str(self.sysfs.root),
                    "GPUWHY_PROCFS": str(self.procfs.root)}

    def nvml(self):
        self.env.update(FAKE_NVML=str(self.folder / "nvml"),
                        LD_LIBRARY_PATH=str(BUILD / "tests/nvml_current"))
        return Nvml(self.folder / "nvml")

    def process(self, pid, name, cgroup="/user.slice"):
        self.procfs.task(pid, name=name, wchan="hrtimer_nanosleep")
        self.procfs.command(pid, name)
        put(self.procfs.root / f"{pid}/cgroup", f"0::{cgroup}\n")

    def start(self, *words, interval_ms=1000):
        self.run = SteppedRun(self.folder, [GPUWHY, *words, "-i", interval_ms], self.env, interval_ms)
        self.gpuwhy.started.append(self.run)
        return self.run

    def serve(self):
        self.port = Server(self.start("serve", "--listen-port", 0)).port
        return self


class Prometheus:
    def __init__(self, gpuwhy, nodes):
        config = load("prometheus.yml")
        config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
        config["rule_files"] = [str(DEPLOY / name) for name in config["rule_files"]]
        job, = config["scrape_configs"]
        job["static_configs"] = [{"targets": [f"127.0.0.1:{node.port}"], "labels": {"instance": node.name}}
                                 for node in nodes]
        # With only the series that the manual says are enough.
        job.update(yaml.safe_load(*blocks("yaml")))
        put(gpuwhy.folder / "prometheus.yml", json.dumps(config))
        # Another program may take the port between our letting go of it and its being bound again.
        for _ in range(5):
            with socket.create_server(("127.0.0.1", 0)) as listener:
                self.address = "127.0.0.1:%d" % listener.getsockname()[1]
            run = gpuwhy.exactly(PROMETHEUS, f"--config.file={gpuwhy.folder}/prometheus.yml",
                                 f"--storage.tsdb.path={gpuwhy.folder}/tsdb",
                                 f"--web.listen-address={self.address}")
            wait_for(lambda: "Server is ready" in run.err or run.process.poll() is not None)
            if run.process.poll() is None:
                return
        pytest.fail(run.err)

    def ask(self, path, **parameters):
        try:
            answer = fetch(f"http://{self.address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}")
        except urllib.error.HTTPError as error:
            pytest.fail(f"{parameters}: {error.read()}")
        return json.loads(answer)["data"]

    def values(self, query, *labels):
        return {" ".join(series["metric"].get(label, "") for label in labels): float(series["value"][1])
                for series in self.ask("query", query=query)["result"]}

    def panels(self, instance, *labels):
        """Each panel's values, by these labels."""
        variables = {"$instance": instance, "$__rate_interval": "10m", "$__range": "1h"}
        return {f"{panel['title']} {target['refId']}".removesuffix(" A"):
                self.values(re.sub(r"\$\w+", lambda name: variables[name[0]], target["expr"]), *labels)
                for panel in DASHBOARD["panels"] for target in panel.get("targets", [])}

    def alerts(self):
        """What would fire if it lasted."""
        return {name: sorted(map(str.strip, self.values(query, "instance", "device_index")))
                for name, query in ALERTS.items()}


def eventually(look, wanted):
    """Any scrape may time out on a busy machine, so nothing is looked at only once."""
    try:
        wait_for(lambda: look() == wanted)
    except AssertionError:
        assert look() == wanted


@needs_prometheus
def test_prometheus_over_three_machines(gpuwhy):
    nvidia, amd, intel = nodes = [Node(gpuwhy, name) for name in ("nvidia", "amd", "intel")]
    nvml = nvidia.nvml()
    cards = []
    for pid in range(100, 105):
        nvidia.process(pid, "train", f"/kubepods/pod{POD}/{'c' * 64}" if pid < 104 else "/other")
        cards.append(nvml.card(**{**EXTRAS, "clock_reasons": 0}, utilization="99 40",
                               memory=nvml.memory(80000, 70000), compute=nvml.processes({pid: 69000}),
                               process_samples=""))
    amd.sysfs.amd(gpu_busy_percent=0)
    amd.process(200, "notebook")
    amd.procfs.client(200, fdinfo(1, resident_vram="4000 MiB", engine_gfx="0 ns"), name="notebook")
    xe = LAYOUTS["xe"]
    arc = intel.sysfs.card(0, "xe", 3, "8086:E20B", {xe["clock"]: 2000, xe["asleep"]: 0, xe["energy"]: 0})

    def pass_seconds(count):
        for _ in range(count):
            second = intel.run.slot + 1
            put_all(arc, {xe["asleep"]: 200 * second, xe["energy"]: 40 * 10**6 * second})
            for node in nodes:
                node.run.tick()

    def await_scrapes():
        eventually(lambda: prometheus.values("gpuwhy_ticks_total", "instance"),
                   {node.name: node.run.slot + 1 for node in nodes})

    for node in nodes:
        node.serve()
    prometheus = Prometheus(gpuwhy, nodes)
    pass_seconds(12)
    await_scrapes()
    # Whether these two hold yet depends on how many scrapes there have been.
    eventually(lambda: [name for name, found in prometheus.alerts().items()
                        if found and name not in ("GpuwhyStuck", "GpuHeldButIdle")], [])

    # One rank of four runs hot, and one falls behind. The card of another job falls off the bus.
    put_all(cards[0], {"clock_reasons": HEAT, "sm_clock": 600})
    put(cards[1] / "ecc_1_0", 3)
    put(cards[3] / "utilization", "40 10")
    put_all(cards[4], {"xids": "79\n", "fails": LOST})
    pass_seconds(60)
    await_scrapes()

    def summary(instance):
        panels = {title: values.get("", -1) for title, values in prometheus.panels(instance).items()}
        return panels["GPUs"], round(panels["Busy"], 1), panels["Energy"] > 0

    eventually(lambda: summary("amd"), (1, 0, True))
    eventually(lambda: summary("intel"), (1, 0.8, True))
    eventually(lambda: summary("(amd|nvidia)")[0], 6)

    intel.run.stop()
    wanted = {"GpuwhyDown": ["intel"], "GpuwhyStuck": [], "GpuLost": ["nvidia 4"], "GpuMissing": [],
              "GpuXid": ["nvidia 4"], "GpuMemoryErrors": ["nvidia 1"], "GpuThrottled": ["nvidia 0"],
              "GpuHeldButIdle": ["amd 0"], "GpuRankLagging": ["nvidia 3"], "GpuHung": [],
              "GpuLinkDegraded": []}
    eventually(prometheus.alerts, wanted)

    def look():
        panels = prometheus.panels(".*", "instance", "device_index", "pod_uid")
        return {"without data": [title for title, values in panels.items()
                                 if not values or not all(map(math.isfinite, values.values()))],
                **{title: {key.strip(): value for key, value in panels[title].items()} for title in shown}}

    shown = {"Nodes up": {"": 2}, "Nodes down": {"": 1}, "GPUs": {"": 6}, "GPUs lost": {"": 1},
             "Nodes that are down": {"intel": 1}, "GPUs that are lost": {"nvidia 4": 1},
             "Pods by memory": {f"nvidia  {POD}": 4 * 69000 * 2**20}}
    eventually(look, {"without data": [], **shown})

    selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)",
                                   DASHBOARD["templating"]["list"][1]["query"]).groups()
    assert prometheus.ask(f"label/{label}/values", **{"match[]": selector}) == ["amd", "intel", "nvidia"]
    eventually(lambda: {rule["health"] for group in prometheus.ask("rules")["groups"]
                        for rule in group["rules"]}, {"ok"})
    nvidia.run.stop()
    amd.run.stop()


@needs_promtool
@pytest.mark.parametrize("words", ["check rules alerts.yml", "test rules alerts_test.yml",
                                   "check config prometheus.yml"])
def test_promtool(words):
    result = subprocess.run([PROMTOOL, *words.split()], cwd=DEPLOY, capture_output=True, text=True)
    assert result.returncode == 0 and "FAILED" not in result.stderr, result.stdout + result.stderr


def test_each_alert_is_in_the_manual_and_has_a_case_that_fires_and_one_that_does_not():
    outcomes = collections.defaultdict(set)
    for test in load("alerts_test.yml")["tests"]:
        for case in test["alert_rule_test"]:
            outcomes[case["alertname"]].add(bool(case["exp_alerts"]))
    assert outcomes == {name: {True, False} for name in ALERTS}
    assert set(re.findall(r"`(Gpu\w+)`", MANUAL)) == set(ALERTS)


def unit_setting(key):
    return " ".join(re.findall(rf"^{key}=(.*)", (DEPLOY / "gpuwhy.service").read_text(), re.M)).split()


def container():
    return load("daemonset.yaml")["spec"]["template"]["spec"]["containers"][0]


def kept_local(words, folder, sysfs):
    """The same options, but for their paths and their address."""
    changes = {"/var/lib/gpuwhy": folder, "/host/sys": sysfs, "0.0.0.0": "127.0.0.1"}
    for old, new in changes.items():
        words = [word.replace(old, str(new)) for word in words]
    return [*words, "--listen-host=127.0.0.1", "--listen-port=0"]


@pytest.mark.parametrize("words", [
    pytest.param(unit_setting("ExecStart")[1:], id="unit"), pytest.param(container()["args"], id="daemonset"),
    pytest.param(json.loads((DEPLOY / "Dockerfile").read_text().rpartition("\nCMD ")[2]), id="image")])
def test_the_deployed_options_serve_and_record(gpuwhy, sysfs, env, tmp_path, words):
    sysfs.amd()
    run = gpuwhy.exactly(GPUWHY, *kept_local(words, tmp_path / "state", sysfs.root))
    assert "\ngpu_up{" in fetch(f"http://127.0.0.1:{Server(run).port}/metrics")
    for probe in "startupProbe", "readinessProbe", "livenessProbe":
        assert "ok" in fetch(f"http://127.0.0.1:{Server(run).port}{container()[probe]['httpGet']['path']}")
    run.stop(15)
    assert bool(list(tmp_path.glob("state/rolling-*.csv"))) == ("/var/lib/gpuwhy" in " ".join(words))


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd-analyze is absent")
def test_systemd_knows_every_setting(tmp_path):
    unit = tmp_path / "gpuwhy.service"
    put(unit, (DEPLOY / unit.name).read_text().replace(unit_setting("ExecStart")[0], str(GPUWHY)))
    result = subprocess.run(["systemd-analyze", "verify", "--man=no", unit], capture_output=True, text=True)
    assert unit.name not in result.stderr


def as_the_daemonset_does():
    names = container()["securityContext"]["capabilities"]["add"]
    return ["setpriv", "--no-new-privs", "--bounding-set=-all" + "".join(f",+{n.lower()}" for n in names),
            *container()["command"][:-1]]


def as_the_unit_does(without=None):
    names = "".join(f",+{name[4:].lower()}" for name in unit_setting("AmbientCapabilities")
                    if name != without)
    return ["setpriv", "--no-new-privs", "--reuid=18259", "--regid=18259", "--clear-groups",
            *(f"--{which}=-all{names}" for which in ("bounding-set", "inh-caps", "ambient-caps"))]


@pytest.mark.parametrize("prefix, is_enough", [
    pytest.param(as_the_unit_does(), True, id="unit"),
    pytest.param(as_the_daemonset_does(), True, id="daemonset"),
    *(pytest.param(as_the_unit_does(name), False, id=f"without {name}")
      for name in unit_setting("AmbientCapabilities") if name != "CAP_SYSLOG")])
@needs_hosts_pids
def test_the_capabilities_are_enough_and_each_is_needed(gpuwhy, env, open_folder, prefix, is_enough):
    if not shutil.which("setpriv") or subprocess.run([*as_the_unit_does(), "true"]).returncode:
        pytest.skip("it takes root, with those capabilities")
    # Only its system call, its memory and its descriptors together tell what this one waits for.
    waiter = "import select, sys; print(flush=True); select.select([sys.stdin], [], [])"
    job = gpuwhy.exactly("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", sys.executable, "-c",
                         waiter, stdin=subprocess.PIPE)
    wait_for(lambda: job.out)
    nvml = Nvml(open_folder / "nvml")
    nvml.card(compute=nvml.processes({job.process.pid: 2000}), utilization="0 0", xids="")
    shutil.copytree(BUILD / "tests/nvml_current", open_folder / "library")
    # The leak check traces its own process, which it may not once that has changed its user.
    env["ASAN_OPTIONS"] += ":detect_leaks=0"
    env.update(FAKE_NVML=str(nvml.root), LD_LIBRARY_PATH=str(open_folder / "library"),
               GPUWHY_SYSFS=str(Sysfs(open_folder / "sys").root))
    run = gpuwhy.exactly(*prefix, shutil.copy(GPUWHY, open_folder), "serve", "--listen-port", 0, "-i", 100,
                         "-o", open_folder / "x")
    recording = Recording(open_folder / "x")
    Server(run).port
    wait_for(lambda: recording.line_count("waits") > 8)
    with open(f"/proc/{run.process.pid}/status") as status:
        has_syslog = "+syslog" in " ".join(prefix)
        assert not is_enough or f"CapPrm:\t{1 << 2 | 1 << 19 | has_syslog << 34:016x}\n" in status.read()
    if has_syslog and subprocess.run(["sh", "-c", ": < /dev/kmsg"], capture_output=True).returncode == 0:
        wait_for(lambda: "/dev/kmsg" in subprocess.getoutput(f"ls -l /proc/{run.process.pid}/fd"))
    run.stop()
    assert (f"pipe:{os.getpid()}" in " ".join(recording.column("waits", "waits"))) == is_enough


def ask_duckdb(folder, query):
    result = subprocess.run([DUCKDB, "-bail", "-init", DEPLOY / "recordings.sql", "-c",
                             f"COPY ({query.strip().rstrip(';')}) TO 'answer.json'"],
                            cwd=folder, env={"HOME": str(folder)}, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return [tuple(json.loads(line).values()) for line in (folder / "answer.json").read_text().splitlines()]


@needs_duckdb
def test_the_manuals_queries(gpuwhy, tmp_path):
    fleet = tmp_path / "fleet"
    fleet.mkdir()

    # A rolling recording: busy for 60 s, then hot for 30 s, and then idle for 30 s.
    node = Node(gpuwhy, "rolls")
    nvml = node.nvml()
    node.process(100, "train")
    card = nvml.card(utilization="90 7", power=300000, clock_reasons=0, xids="",
                     compute=nvml.processes({100: 3000}))
    run = node.start("record", "-o", fleet / "rolls", "--max-size", "200K").tick(60)
    put_all(card, {"clock_reasons": HEAT, "temperature": 91, "sm_clock": 900, "xids": "31\n31\n"})
    run.tick(30)
    put_all(card, {"clock_reasons": 0, "utilization": "0 0"})
    run.tick(30).stop()
    parts = len(list(fleet.glob("rolls/*-events.ndjson")))
    assert parts > 1

    # Two cards at another interval, one of which is lost. The recorder was killed in a line.
    node = Node(gpuwhy, "plain")
    nvml = node.nvml()
    cards = [nvml.card(utilization="50 7", power=100000) for _ in range(2)]
    run = node.start("record", "-o", fleet / "plain/monday/x", interval_ms=250).tick(40)
    put(cards[1] / "fails", LOST)
    run.tick(40).stop()
    for name, cut in ("x.csv", "2027-01-15T08:00:2"), ("x-events.ndjson", '{"type":"gpu_x'):
        with open(fleet / "plain/monday" / name, "a") as file:
            file.write(cut)

    # An earlier version's, with fewer columns; and monitor's, which has no time_ns and no events.
    shutil.copytree(ROOT / "tests/recordings", fleet / "older", ignore=lambda _, names: [
        name for name in names if not name.startswith("healthy")])
    put(fleet / "monitor/x.csv",
        "timestamp,gpu_index,gpu_name,gpu_util_pct,mem_util_pct,vram_total_mib,vram_used_mib,vram_free_mib,"
        "vram_used_pct,temp_c,power_w,sm_clock_mhz,mem_clock_mhz\n"
        + "".join(f"2026-01-01T00:00:0{second}.000,0,Old,20,,,,,,,,,\n" for second in range(10)))
    older = [(int(row["time_ns"]) / 1e9, float(row["gpu_util_pct"]))
             for row in Recording(fleet / "older/healthy").rows("gpu")]
    older_s = older[-1][0] - older[0][0]
    older_pct = sum((now - before) * pct for (before, _), (now, pct) in zip(older, older[1:])) / older_s

    answers = {query.splitlines()[0][3:]: ask_duckdb(fleet, query) for query in blocks("sql")}
    assert answers.pop("Use and energy by host") == [pytest.approx(row, rel=0.001) for row in [
        ("monitor", 1, 9 / 3600, 20, None), ("older", 1, older_s / 3600, older_pct, None),
        ("plain", 2, 40 / 3600, 50, 100 * 30 / 3.6e6), ("rolls", 1, 120 / 3600, 67.5, 300 * 120 / 3.6e6)]]
    assert answers.pop("Who held an idle GPU") == [("rolls", "train", 30, 3000)]
    assert answers.pop("Cards that heat holds back") == [("rolls", 0, 30, 91, 900)]
    assert answers.pop("The longest stretches without work")[0] == ("rolls", 0, "2027-01-15 08:01:31", 30)
    assert [row[:5] for row in answers.pop("Faults")] == [("rolls", 0, "gpu_xid", 31, 2),
                                                          ("plain", 1, "gpu_lost", None, 1)]
    assert answers == {}

    # With no file that has the newer columns, and none of processes or events.
    for name in "rolls", "plain", "older":
        shutil.rmtree(fleet / name)
    assert [len(ask_duckdb(fleet, query)) for query in blocks("sql")] == [1, 0, 0, 0, 0]
