"""`gpuwhy run`, and the documents that it serves and leaves."""

import http.client
import json
import os
import re
import subprocess

import pytest

from .programs import BUILD, GPUWHY, PATIENCE_S, VENDOR, wait_for

PROBE_CASES = BUILD / "tests/probe_cases"
PROMTOOL = VENDOR.with_name("promtool")
needs_promtool = pytest.mark.skipif(not PROMTOOL.exists(), reason="promtool is absent; see tools/promtool.sh")


def strict_json(data):
    def refuse(constant):
        raise ValueError(constant)
    return json.loads(data.decode(), parse_constant=refuse)


class Signals(dict):
    def named(self, name, **tags):
        return [metric for metric in self["metrics"] if metric["name"] == name
                and all(metric["tags"].get(key) == value for key, value in tags.items())]

    def stats(self, name, **tags):
        metric, = self.named(name, **tags)
        return metric["stats"]

    def totals(self, name):
        return sorted(metric["stats"]["total"] for metric in self.named(name))


NOBODY = 65534
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def ask_as(user, server, path, *headers):
    """Gives the status and the body."""
    answer = subprocess.run(
        ["curl", "-q", "-s", "--noproxy", "*", "-w", "%{http_code}", *(f"-H{line}" for line in headers),
         f"http://127.0.0.1:{server.port}{path}"], user=user, capture_output=True, timeout=PATIENCE_S).stdout
    return int(answer[-3:]), answer[:-3].decode()


class Server:
    """Asks the gpuwhy in `run`, on the port that it has named."""

    def __init__(self, run):
        self.run, self.process = run, run.process

    @property
    def port(self):
        def find():
            has_ended = self.process.poll() is not None
            found = re.search(r"http://\S+:(\d+)/", self.run.err)
            assert found or not has_ended, self.run.err
            return found
        return int(wait_for(find)[1])

    def request(self, path, method="GET", **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        response.body = response.read()
        return response

    def signals(self, condition=lambda signals: signals["metrics"]):
        def fetch():
            signals = Signals(strict_json(self.request("/signals").body))
            return condition(signals) and signals
        return wait_for(fetch)


class Serve(Server):
    def scrape(self):
        lines = re.findall(r"^(\w+)(?:\{(.*)\})? (\S+)$", self.request("/metrics").body.decode(), re.M)
        return [(name, dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels)), float(value))
                for name, labels, value in lines]

    def values(self, wanted, label="device_index"):
        return {labels.get(label): value for name, labels, value in self.scrape() if name == wanted}

    def idle(self):
        return {cause: s for cause, s in self.values("gpu_idle_seconds_total", "cause").items() if s}


class Launch(Server):
    """A run that serves on a port of its own, and whose command reads from the test."""

    def __init__(self, gpuwhy, options, command, **popen):
        self.folder = gpuwhy.folder
        port = [] if any("--listen-port" in str(word) for word in options) else ["--listen-port", 0]
        super().__init__(gpuwhy.exactly(GPUWHY, "run", "-i", 100, "-o", gpuwhy.folder / "x.csv", "--signals",
                                        self.folder / "result.json", *port, *options, "--", *command,
                                        **{"stdin": subprocess.PIPE, **popen}))

    @property
    def result(self):
        """A rank adds its number."""
        return max(self.folder.glob("result*.json"), key=lambda path: path.stat().st_mtime_ns)

    def tell(self, *lines):
        self.process.stdin.write("".join(line + "\n" for line in lines).encode())
        self.process.stdin.flush()

    def finish(self, code=0):
        if self.process.stdin:
            self.process.stdin.close()
            self.process.stdin = None
        self.run.finish(code)
        assert "Sanitizer" not in self.run.err, self.run.err
        return Signals(strict_json(self.result.read_bytes()))


def promtool_complaints(page):
    result = subprocess.run([PROMTOOL, "check", "metrics"], input=page, capture_output=True)
    assert bool(result.returncode) == bool(result.stderr)
    return result.stderr.decode()
