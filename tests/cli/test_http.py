import re
import socket
from contextlib import ExitStack

import pytest

from support.machine import put
from support.programs import GPUWHY, PATIENCE_S, wait_for
from support.runs import PROBE_CASES, needs_promtool, promtool_complaints


@pytest.fixture
def server(launch):
    run = launch(PROBE_CASES, "obey")
    yield run
    run.finish()


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=PATIENCE_S)


def exchange(server, request, shut=False):
    with connect(server) as client:
        client.sendall(request)
        if shut:
            client.shutdown(socket.SHUT_WR)
        return client.makefile("rb").read()


def test_routes(server):
    assert server.request("/health").body == b'{"status":"ok"}'
    assert server.request("/signals?t=1").getheader("Content-Type") == "application/json"
    assert "version=0.0.4" in server.request("/metrics").getheader("Content-Type")
    assert server.request("/../etc/passwd").body == b'{"error":"not found"}'
    assert exchange(server, b"HEAD /signals HTTP/1.1\r\nHost: localhost\r\n\r\n").endswith(b"\r\n\r\n")
    assert exchange(server, b"GET /signals HTTP/1.0\n\n", shut=True).endswith(b"}\n")


@pytest.mark.parametrize("request_, status", [
    (b"POST /signals HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999\r\n\r\n" + b"x" * 99999, 405),
    (b"DELETE /signals HTTP/1.1\r\nHost: localhost\r\n\r\n", 405),
    (b"GET /signals HTTP/1.1\r\nhost: example.test\r\n\r\n", 403),
    (b"GET /signals HTTP/1.1\r\nHost: localhost\r\nHost: example.test\r\n\r\n", 400),
    (b"GET /signals HTTP/1.1\r\nCookie: " + b"x" * 100_000 + b"\r\n\r\n", 431),
    (b"\r\n\r\n", 400), (b"hello\r\n\r\n", 400), (b"GET /nothing HTTP/1.1\r\n\r\n", 404),
], ids=lambda value: str(value)[:24])
def test_refusals(server, request_, status):
    assert exchange(server, request_).startswith(b"HTTP/1.1 %d " % status)


@pytest.mark.parametrize("source", ["file", "variable"])
def test_bearer_token(launch, env, tmp_path, source):
    put(tmp_path / "token", "s3cret\n")
    env["GRAPHSIGNAL_LISTEN_TOKEN"] = "s3cret" if source == "variable" else "other"
    run = launch("cat", options=["--listen-token-file", tmp_path / "token"] * (source == "file"))
    for path in "/signals", "/metrics":
        assert [run.request(path, Authorization=f"Bearer {guess}").status
                for guess in ("s3cret", "s3cre", "s3creT", "other")] == [200, 401, 401, 401]
        assert run.request(path).status == 401
    assert run.request("/health").status == 200
    run.finish()


def test_stalled_clients_are_bounded_and_lock_nobody_out(server):
    with ExitStack() as stack:
        clients = [stack.enter_context(connect(server)) for _ in range(300)]
        assert server.request("/health").status == 200
        assert clients[0].recv(1) == b""
        # One that keeps sending is dropped all the same.
        clients[-1].settimeout(0.2)

        def is_dropped():
            try:
                clients[-1].send(b"G")
                return clients[-1].recv(1) == b""
            except socket.timeout:
                return False
            except ConnectionError:
                return True
        wait_for(is_dropped)


def test_a_taken_port(gpuwhy, env):
    # No other test listens on this address.
    env["GPUWHY_LISTEN_HOST"] = "127.0.0.4"
    with socket.create_server(("127.0.0.4", 18259)):
        run = gpuwhy.exactly(GPUWHY, "run", "-q", "echo", "ran").finish()
        assert run.out == "ran\n" and re.search(r"18259 is taken; serving http://127.0.0.4:\d+/", run.err)
        env["GRAPHSIGNAL_LISTEN_PORT"] = "18259"
        run = gpuwhy.exactly(GPUWHY, "run", "-q", "echo", "ran").finish(1)
        assert run.out == "" and "cannot listen on 127.0.0.4 port 18259" in run.err


@pytest.mark.parametrize("options, expected",
                         [([], "127.0.0.2"), (["--listen-host", "127.0.0.3"], "127.0.0.3")])
def test_the_address(launch, env, options, expected):
    env["GRAPHSIGNAL_LISTEN_HOST"] = "127.0.0.2"
    run = launch("cat", options=options)
    socket.create_connection((expected, run.port)).close()
    run.finish()


def test_metrics_in_seconds(server):
    server.tell("c in_bytes 18446744073709551615", "g depth nan", "p ops_nanoseconds 1500000000 a",
                *[f"h step_nanoseconds {ns}" for ns in (1000, 1100, 2000)], "c last 1")
    pid = server.signals(lambda signals: signals.totals("last")
                         == [1]).named("last")[0]["tags"]["process.pid"]
    page = wait_for(lambda: b'_count{process_pid="%b"} 3' % pid.encode()
                    in (body := server.request("/metrics").body) and body)
    lines = page.decode().replace(f'process_pid="{pid}"', "P").splitlines()
    assert [line for line in lines if line.startswith(("in_", "depth", "ops_", "step_"))] == [
        "depth{P} NaN", "in_bytes_total{P} 18446744073709551615",
        'ops_seconds_samples_total{P,frame="a"} 1', 'ops_seconds_total{P,frame="a"} 1.5',
        *[f'step_seconds_bucket{{P,le="{limit}e-06"}} {count}' for limit, count in
          [(1.023, 1), (1.279, 2), (1.535, 2), (1.791, 2), (2.047, 3)]],
        'step_seconds_bucket{P,le="+Inf"} 3', "step_seconds_sum{P} 4.1e-06", "step_seconds_count{P} 3",
        "step_seconds_max{P} 2e-06", "step_seconds_min{P} 1e-06"]


@needs_promtool
def test_odd_names_give_valid_json_and_pass_promtool(launch, nvml):
    nvml.card()
    run = launch("sh", "-c", '"$0" odd_names; echo ended; read x; exit 0', PROBE_CASES)
    wait_for(lambda: run.run.out)
    seen = run.signals()["payload_ns"]
    signals = run.signals(lambda signals: signals["payload_ns"] > seen + 200_000_000)
    assert signals.stats('a"b\\c\nd') == signals.stats("bad\ufffd") == {"value": None}
    assert signals.named("bad\ufffd")[0]["name_hex"] == "626164ff"
    assert signals.stats("_h_9lives")["max"] == 2**64 - 4

    page = run.request("/metrics").body
    assert promtool_complaints(page) == "" and promtool_complaints(page + b"step_ms 1\n") != ""
    samples = [line.rpartition(b" ")[0] for line in page.splitlines() if not line.startswith(b"#")]
    assert len(set(samples)) == len(samples) and b"gpuwhy_clashing_series" in samples
    run.finish()
    assert all(character == "\n" or character.isprintable() for character in run.run.err)
