"""What is in a command line stays out of files, and from other users."""

import json
import re
import subprocess
import sys

import pytest

from support.machine import needs_hosts_pids, put
from support.programs import BUILD, GPUWHY, wait_for
from support.runs import NOBODY, PROBE_CASES, Server, ask_as, needs_root

FORMS = [["login", "hunter2"], ["-u", "a:hunter2"], ["-c", 'api_key = "hunter2"'], ["-phunter2"],
         ["https://a/b?sig=hunter2"], ["--db=postgres://a:hunter2@b/c"], ["X=hunter2"],
         ["-H", "Cookie: hunter2"]]


@pytest.mark.parametrize("options, is_kept", [([], False), (["--keep-arguments"], True)])
def test_only_what_is_harmless_is_kept(launch, tmp_path, options, is_kept):
    run = launch("sh", "-c", "cat", "sh", "--epochs", 30, tmp_path, *sum(FORMS, []), options=options)
    run.signals(lambda signals: len(signals["resources"]) > 1)
    run.finish()
    assert f"--epochs 30 {tmp_path}" in run.run.header["command"]
    assert any(b"hunter" in path.read_bytes() for path in [run.result, *tmp_path.glob("x*")]) == is_kept


@pytest.mark.parametrize("title", ["worker login hunter2", "a:hunter2@b", "key=hunter2"])
def test_a_title_is_cut_before_its_arguments(gpuwhy, nvml, procfs, tmp_path, title):
    procfs.task(40, name="python3")
    procfs.command(40, title, comm="python3")
    nvml.card(compute=nvml.processes({40: 100}))
    run = gpuwhy.record()
    report = gpuwhy.exactly(GPUWHY, "report", "-o", "-", run.prefix).finish().out
    assert run.rows("procs") and "hunter" not in run.out + report
    assert not any(b"hunter" in path.read_bytes() for path in tmp_path.glob("x*"))


@needs_root
def test_another_user_gets_only_metrics_and_health_from_run(launch):
    run = launch(PROBE_CASES, "obey")
    run.signals(lambda signals: signals["resources"])
    answers = {path: ask_as(NOBODY, run, path) for path in ("/signals", "/metrics", "/health")}
    assert [status for status, _ in answers.values()] == [403, 200, 200]
    assert not any(str(PROBE_CASES) in body for _, body in answers.values())
    assert str(PROBE_CASES) in ask_as(0, run, "/signals")[1]
    run.finish()


@needs_root
def test_a_token_grants_everything(launch, tmp_path):
    put(tmp_path / "token", "sesame")
    run = launch(PROBE_CASES, "obey", options=["--listen-token-file", tmp_path / "token"])
    wait_for(lambda: str(PROBE_CASES) in ask_as(NOBODY, run, "/signals", "Authorization: Bearer sesame")[1])
    assert ask_as(NOBODY, run, "/signals")[0] == 401
    run.finish()


@needs_root
def test_serve_gives_another_user_no_path(gpuwhy, nvml, procfs):
    procfs.task(40, name="train", files={"cgroup": "0::/user.slice/job.scope\n"})
    procfs.command(40, "/home/hunter2/python", "/data/hunter2")
    nvml.card(compute=nvml.processes({40: 100}))
    server = Server(gpuwhy.exactly(GPUWHY, "serve", "--listen-port", 0, "-i", 100))
    wait_for(lambda: "/user.slice/job" in ask_as(0, server, "/board")[1])
    for path in "/", "/board", "/signals", "/metrics", "/health":
        status, body = ask_as(NOBODY, server, path)
        assert status == 200 and "hunter2" not in body


PATH_PROBES = """
import ctypes, gpuwhy, select, sys, threading
def spin():
    ctypes.CDLL(None).prctl(15, b"a/hunter2/b", 0, 0, 0)
    while True:
        sum(range(20000))
        select.select([], [], [], 0.001)
threading.Thread(target=spin, name="load /home/hunter2/x.pt", daemon=True).start()
for path in "/data/hunter2", "data/hunter2.csv", "s3://hunter2":
    gpuwhy.Counter("rows", {"file": path, "phase": "train/forward"}).add(len(path))
    gpuwhy.Profile("reads").add(f"open {path}", len(path))
gpuwhy.Histogram("size of ~/hunter2").record(7)
sys.stdin.read()
"""


@needs_root
@pytest.mark.unsanitized("Python is not built for the sanitizers")
@pytest.mark.parametrize("command", ["run", pytest.param("serve", marks=needs_hosts_pids)])
def test_nor_a_path_that_is_in_a_probe(gpuwhy, launch, nvml, env, command):
    env.update(PYTHONPATH=str(BUILD / "python"), GRAPHSIGNAL_TAG_DATA="/data/hunter2")
    program = sys.executable, "-B", "-c", PATH_PROBES
    if command == "run":
        server = launch(*program)
    else:
        pid = gpuwhy.exactly(*program, stdin=subprocess.PIPE).process.pid
        nvml.card(compute=nvml.processes({pid: 100}))
        server = Server(gpuwhy.exactly(GPUWHY, "serve", "--listen-port", 0, "-i", 100))
    server.signals(lambda signals: signals.named("size of ~/hunter2"))
    wait_for(lambda: "a/hunter2/b" in ask_as(0, server, "/metrics" if command == "run" else "/board")[1])
    assert 'file="/data/hunter2"' in ask_as(0, server, "/metrics")[1]

    def rows():
        return set(re.findall(r'rows_total\{file="(\[path \d+\])",phase="train/forward".* (\d+)',
                              ask_as(NOBODY, server, "/metrics")[1]))
    first = rows()
    assert sorted(total for _, total in first) == ["12", "13", "16"] and len(dict(first)) == 3
    pages = {path: ask_as(NOBODY, server, path)[1] for path in ("/metrics", "/signals", "/board", "/explain")}
    assert not any("hunter" in page for page in pages.values())
    assert re.search(r'reads_total\{.*frame="open \[path \d+\]"\} 16', pages["/metrics"])
    assert re.search(r"size_of_path_\d+_sum.* 7", pages["/metrics"])
    later = server.signals()["payload_ns"]
    server.signals(lambda signals: signals["payload_ns"] > later)
    assert rows() == first


@pytest.mark.parametrize("command, said", [
    ("HF_TOKEN=hunter2", "HF_TOKEN=...: to set a variable, begin the command with env"),
    ("wandb login hunter2", "whose name begins with wandb: No such file")])
def test_a_command_that_cannot_start_is_not_echoed(gpuwhy, command, said):
    error = gpuwhy.exactly(GPUWHY, "run", "--", command, "true").finish(127).err
    assert said in error and "hunter" not in error


def test_nor_is_a_secret_taken_from_a_traces_thread_names(gpuwhy, tmp_path):
    def span(category, name, start, length, pid, **args):
        return dict(ph="X", cat=category, name=name, pid=pid, tid=pid, ts=start, dur=length, args=args)
    events = [dict(ph="M", name="thread_name", pid=9, tid=9, args={"name": "thread 9 (feed key=hunter2)"})]
    for step in range(1, 30):
        events += [span("cpu_op", "aten::sort", step * 1000, 800, 9),
                   span("cuda_runtime", "cudaLaunchKernel", step * 1000 + 800, 10, 9, correlation=step),
                   span("kernel", "gemm", step * 1000 + 820, 100, 0, correlation=step, device=0, stream=7)]
    put(tmp_path / "trace.json", json.dumps({"traceEvents": events}))
    told = gpuwhy.exactly(GPUWHY, "explain", "--json", tmp_path / "trace.json").finish().out
    assert "feed key" in told and "hunter" not in told


def test_the_command_does_not_inherit_the_token(launch, env):
    env["GPUWHY_LISTEN_TOKEN"] = "hunter2"
    run = launch("env")
    run.finish()
    assert "GPUWHY_SOCKET" in run.run.out and "hunter2" not in run.run.out


NAMED = """
import ctypes, sys, threading
ctypes.CDLL(None).prctl(15, sys.stdin.buffer.readline().strip(), 0, 0, 0)
code = compile("print(flush=True); sys.stdin.read()", "https://a:#@/hunter2@b/job.py?sig=hunter2", "exec")
threading.Thread(target=exec, args=(code, globals()), name="fetch https://b/c?sig=hunter2").start()
"""


@pytest.mark.parametrize("name", ["w --key hunter2", "key=hunter2", "a://hunter2@b", "a:hunter2@b",
                                  "token: hunter2", "w login hunter2"])
def test_nor_is_it_in_the_name_of_a_thread_or_of_code(launch, tmp_path, name):
    run = launch(sys.executable, "-c", NAMED)
    run.tell(name)
    stacks = tmp_path / "x-stacks.ndjson"
    wait_for(lambda: stacks.exists() and "https://b/job.py" in stacks.read_text())
    assert b"hunter" not in run.request("/metrics").body
    run.finish()
    assert not any(b"hunter" in path.read_bytes() for path in [run.result, *tmp_path.glob("x*")])


def test_nor_in_a_capture(gpuwhy, nvml, procfs, tmp_path):
    procfs.task(40, name="w --key hunter2")
    procfs.command(40, "w --key hunter2", comm="w --key hunter2")
    nvml.card(compute=nvml.processes({40: 100}))
    gpuwhy.exactly(GPUWHY, "doctor", "--capture", tmp_path / "capture", fast=True).finish()
    comm, stat = ((tmp_path / "capture/proc/40" / name).read_text() for name in ("comm", "stat"))
    assert comm == "w\n" and stat.startswith("40 (w) S")
