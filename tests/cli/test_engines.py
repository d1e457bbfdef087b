import json
import socket
import sys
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


# Says its arguments, and then each path that it is asked for.
OWN_ENGINE = f"""#!{sys.executable} -u
import os, socket, sys, threading
print(*sys.argv[1:])
def serve(listener):
    while True:
        with listener.accept()[0] as caller:
            print(caller.recv(4096).split()[1].decode())
            caller.sendall(b"HTTP/1.0 200 OK\\r\\n\\r\\nown 1\\n")
if "HOST" in os.environ:
    listener = socket.create_server((os.environ["HOST"], int(os.environ["PORT"])), reuse_port=True)
    threading.Thread(target=serve, args=[listener], daemon=True).start()
sys.stdin.read()
"""


@pytest.fixture
def free_port():
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def start_engine(launch, folder, command, port):
    name, *arguments = command.format(port).split()
    put(folder / "config.yaml", f"model: m\nport: {port}\n")
    put(folder / "keyed.yaml", "api-key: k\n")
    put(folder / name, OWN_ENGINE)
    (folder / name).chmod(0o755)
    return launch(folder / name, *arguments, cwd=folder)


@pytest.mark.parametrize("command, host, path, seen", [
    ("vllm serve m --disable-log-stats --port {}", "127.0.0.1", "/metrics", "serve m --port {}"),
    ("vllm serve --config config.yaml", "127.0.0.1", "/metrics", "serve --config config.yaml"),
    ("vllm serve --host 127.0.0.2 --port {}", "127.0.0.2", "/metrics", "serve --host 127.0.0.2 --port {}"),
    ("python3.12 -u -m sglang.launch_server --port={}", "127.0.0.1", "/metrics",
     "-u -m sglang.launch_server --port={} --enable-metrics"),
    ("sglang serve --enable-metrics --port {}", "127.0.0.1", "/metrics", "serve --enable-metrics --port {}"),
    ("trtllm-serve m --port {}", "127.0.0.1", "/prometheus/metrics", "m --port {}"),
])
def test_engines_are_recognised(launch, env, tmp_path, free_port, command, host, path, seen):
    env.update(HOST=host, PORT=str(free_port))
    run = start_engine(launch, tmp_path, command, free_port)
    run.signals(lambda signals: signals.named("own"))
    run.finish()
    arguments, *paths = run.run.out.splitlines()
    assert set(paths) == {path} and arguments == seen.format(free_port)


@pytest.mark.parametrize("command, is_warned", [
    ("vllm serve m --port {}", True), ("vllm serve m --uds s --port {}", False),
    ("sglang serve --host 0.0.0.0 --api-key k --port {}", False),
    ("vllm serve m --disable-log-stats --api-key k --port {}", False),
    ("vllm serve m --disable-log-stats --config keyed.yaml --port {}", False),
    ("vllm bench serve --disable-log-stats --port {}", False), ("sglang version --port {}", False)])
def test_a_strangers_server_is_not_scraped(launch, engine, tmp_path, command, is_warned):
    run = start_engine(launch, tmp_path, command, engine.server_port)
    run.signals(lambda signals: any("is not the command's" in error["message"]
                                    for error in signals["errors"]) == is_warned)
    wait_for(lambda: run.run.line_count("sys") > 5)
    run.finish()
    assert engine.paths == [] and run.run.out.split() == command.format(engine.server_port).split()[1:]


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
