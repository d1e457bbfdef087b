"""What is in a command line stays out of files, and from other users."""

import sys

import pytest

from support.machine import put
from support.programs import GPUWHY, wait_for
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


@pytest.mark.parametrize("name", ["w --key hunter2", "key=hunter2", "a://hunter2@b", "a:hunter2@b"])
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
