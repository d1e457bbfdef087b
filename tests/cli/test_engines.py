import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.machine import put
from support.programs import CAPTURES, wait_for
from support.runs import needs_promtool, promtool_complaints

PAGE = b"""\
# HELP e:tokens_total Tokens.
# TYPE e:tokens_total counter
e:tokens_total{model="a\\"b",pid="1"} 5.7351109e+07
e:tokens_total{model="a\\"b",pid="2"} 1 1700000000000
# TYPE e:tokens_created gauge
e:tokens_created{model="m"} 1.7e9
# TYPE e:wait_seconds histogram
e:wait_seconds_sum 250.5
e:wait_seconds_bucket{le="+Inf"} 10
e:wait_seconds_bucket{le="2.5"} 7
e:wait_seconds_bucket{le="0.5"} 6
e:wait_seconds_bucket{le="1.0"} 6
e:wait_seconds_count 10
# TYPE e:size summary
e:size{quantile="0.5"} 3
e:size_count 4
e:size_sum 10
e:bands{gt="1",le="2"} 9
e:running 0\r
e:broken{a="b 1
e:nothing NaN
"""


@pytest.fixture
def engine():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.paths.append(self.path)
            server.answer(self)

        def log_message(self, *_):
            pass

    def answer(handler):
        handler.send_response(server.status)
        handler.end_headers()
        handler.wfile.write(server.page)

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.paths, server.page, server.status, server.answer = [], PAGE, 200, answer
    server.handle_error = lambda *_: None
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    yield server
    server.shutdown()
    server.server_close()


def scrape(launch, engine):
    return launch("cat", options=["--metrics-port", engine.server_port])


def test_families(launch, engine):
    run = scrape(launch, engine)
    signals = run.signals(lambda signals: signals.named("e:running"))
    assert {m["name"]: (m["tags"], m["stats"]) for m in signals["metrics"] if m["name"][:2] == "e:"} == {
        "e:running": ({}, {"value": 0}), "e:tokens": ({"model": 'a"b'}, {"total": 57351110}),
        "e:size": ({}, {"count": 4, "sum": 10, "mean": 2.5,
                        **dict.fromkeys("min max p50 p95 p99 bins counts".split())}),
        "e:wait_seconds": ({}, {"count": 10, "sum": 250.5, "min": None, "max": None, "mean": 25.05,
                                "p50": 0.5, "p95": 2.5, "p99": 2.5, "bins": [0.5, 2.5], "counts": [6, 4],
                                "beyond_last_bin": 3})}
    assert signals["errors"][0]["message"].endswith(": 1")

    engine.page = PAGE.replace(b"e:running 0", b"e:running 9")
    run.signals(lambda signals: signals.stats("e:running") == {"value": 9})
    engine.page = PAGE.replace(b"e:running 0", b"e:running NaN")
    run.signals(lambda signals: signals.stats("e:running") == {"value": None})
    run.finish()
    assert [line["name"] for line in run.run.signal_lines()][4:] == ["e:running"] * 2


@pytest.mark.parametrize("command, path, seen", [
    ("vllm serve m --disable-log-stats --port {}", "/metrics", "serve m --port {}"),
    ("python3.12 -u -m sglang.launch_server --port={}", "/metrics",
     "-u -m sglang.launch_server --port={} --enable-metrics"),
    ("sglang serve --enable-metrics --port {}", "/metrics", "serve --enable-metrics --port {}"),
    ("sglang version --port {}", "/metrics", "version --port {}"),
    ("trtllm-serve m --port {}", "/prometheus/metrics", "m --port {}"),
])
def test_engines_are_recognised(launch, engine, tmp_path, command, path, seen):
    name, *arguments = command.format(engine.server_port).split()
    put(tmp_path / name, '#!/bin/sh\necho "$@"\ncat\n')
    (tmp_path / name).chmod(0o755)
    run = launch(tmp_path / name, *arguments)
    run.signals(lambda signals: signals.named("e:running"))
    run.finish()
    assert set(engine.paths) == {path} and run.run.out.strip() == seen.format(engine.server_port)


def test_an_engine_that_fails_and_recovers(launch, engine):
    engine.page = b"e:running 1\n"
    run = scrape(launch, engine)
    run.signals(lambda signals: signals.named("e:running"))
    engine.status = 500
    signals = run.signals(lambda signals: signals.totals("engine_downtime_nanoseconds") > [0])
    assert signals.totals("engine_down_events") == [1] and "status 500" in signals["errors"][0]["message"]
    engine.status, engine.page = 200, b"e:running 2\n"
    run.signals(lambda signals: signals.stats("e:running") == {"value": 2})
    run.finish()


@pytest.mark.parametrize("fault", ["silent", "endless", "noise"])
def test_a_broken_engine_delays_nothing(launch, engine, fault):
    def answer(handler):
        handler.wfile.write({"silent": b"", "endless": b"HTTP/1.1 200 OK\r\n\r\n",
                             "noise": b"\0\xff\r\n"}[fault])
        while fault == "endless" and not released.is_set():
            handler.wfile.write(b"a 1\n" * 65536)
        released.wait()

    released = threading.Event()
    engine.answer = answer
    run = scrape(launch, engine)
    try:
        wait_for(lambda: len(engine.paths) > 1 and run.run.line_count("sys") > 5)
        assert not run.finish().named("a")
    finally:
        released.set()


@needs_promtool
@pytest.mark.skipif(not CAPTURES.exists(), reason="the captures of real engines are absent")
@pytest.mark.parametrize("capture, names", [
    ("vllm-v1", "vllm:num_requests_running vllm:prompt_tokens vllm:time_to_first_token_seconds"),
    ("sglang-overloaded", "sglang:num_running_reqs sglang:prompt_tokens sglang:time_to_first_token_seconds")])
def test_real_engines(launch, engine, capture, names):
    expected = json.loads((CAPTURES / f"engine-metrics/{capture}.json").read_text())
    engine.page = (CAPTURES / f"engine-metrics/{capture}.prom").read_bytes()
    running, tokens, first_token = names.split()
    run = scrape(launch, engine)
    signals = run.signals(lambda signals: signals.named(running))
    assert signals.stats(running)["value"] == expected["running"] and signals["errors"] == []
    assert signals.totals(tokens) == [expected["prompt_tokens_total"]]
    assert signals.stats(first_token)["mean"] == pytest.approx(expected["ttft_mean_s"])
    assert promtool_complaints(run.request("/metrics").body) == ""
    run.finish()
