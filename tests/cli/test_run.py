import json
import os
import pty
import resource
import select
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.machine import put, put_all
from support.programs import BUILD, GPUWHY, PATIENCE_S, preload, wait_for
from support.runs import PROBE_CASES, needs_root, strict_json
from support.stories import explained

# Prints each signal that it gets, and ends on SIGUSR2.
LISTENER = [sys.executable, "-uc", """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
print("ready")
while (number := signal.sigwait(signal.valid_signals())) != signal.SIGUSR2:
    print(signal.Signals(number).name)
"""]


def test_the_example_with_curl(launch):
    run = launch("sh", "-c", '"$0" 20; read x; exit 0', BUILD / "examples/probes", options=["--summary"])
    run.signals(lambda signals: signals.totals("demo_tokens") == [160])
    page = subprocess.check_output(["curl", "-s", "--noproxy", "*", f"http://127.0.0.1:{run.port}/signals"])
    assert b'"name":"demo_tokens","type":"counter"' in page and b'{"total":160}' in page
    signals = run.finish()
    frames = signals.stats("demo_layers_nanoseconds")["frames"]
    assert sum(frame["value"] for frame in frames) == signals.stats("demo_step_nanoseconds")["sum"]
    assert run.run.out == "" and "demo_step_nanoseconds stage=decode     n 20  p50 " in run.run.err


def test_the_account_is_served_in_english_while_the_command_runs(launch, env):
    env["LANG"] = "pt_BR"
    run = launch("cat")
    wait_for(lambda: json.loads(run.request("/explain").body)["duration_s"])
    answer = json.loads(run.request("/explain").body)
    assert (answer["status"], answer["incomplete"]) == ("unknown", "growing") and "judge" in answer["verdict"]
    run.finish()


@pytest.mark.parametrize("script, code", [("exit 0", 0), ("exit 42", 42), ("kill -TERM $$", -15),
                                          ("kill -KILL $$", -9), ("kill -INT $$", -2)])
def test_exit_status(launch, script, code):
    run = launch("sh", "-c", script, preexec_fn=lambda: [signal.signal(signal.SIGCHLD, signal.SIG_IGN),
                                                         signal.signal(signal.SIGINT, signal.SIG_DFL)])
    run.finish(code)
    assert run.run.events("end") and "verdict" in run.run.err and "samples:" not in run.run.err


@pytest.mark.parametrize("words, code, named", [
    ([], 2, "no command"), (["--", "no-such-program"], 127, "No such file"), (["/etc/passwd"], 126, "denied"),
    (["--listen-port", "x", "touch"], 2, "--listen-port"),
    (["--metrics-port", "65536", "touch"], 2, "--metrics-port"),
    (["--listen-token-file", "/dev/null", "touch"], 2, "one token"), (["-i", "1", "touch"], 2, "--interval"),
    (["--signals", "/no/such/file", "touch"], 1, "/no/such/file"),
    (["-o", "/proc/no/x", "touch"], 1, "/proc/no"),
    (["-D", "nothing", "touch"], 2, "--disk"),
])
def test_what_keeps_the_command_from_starting(gpuwhy, tmp_path, words, code, named):
    marker = [tmp_path / "started"] if words else []
    run = gpuwhy.exactly(GPUWHY, "run", "-q", "--listen-port", "off", *words, *marker).finish(code)
    assert named in run.err and run.err.count("\n") == 1
    assert not (tmp_path / "started").exists() and not (tmp_path / "home").exists()


def test_the_command_inherits_exactly_what_it_would_have(gpuwhy, launch):
    def prepare():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        resource.setrlimit(resource.RLIMIT_NOFILE, (777, 4096))
        os.close(0)

    # The signals above 28 are left out, since libc keeps two of them for itself.
    command = ["bash", "-c", "ulimit -n; echo /proc/self/fd/*; "
                             r"exec sed -En 's/^(SigBlk|SigIgn).*(.{7})$/\1 \2/p' /proc/self/status"]
    direct = gpuwhy.exactly(*command, preexec_fn=prepare).finish().out
    run = launch(*command, preexec_fn=prepare)
    run.finish()
    assert run.run.out == direct and direct.startswith("777\n") and "SigBlk 0000200" in direct


def test_input_and_output_pass_through_and_close_on_time(launch):
    run = launch("sh", "-c", 'read x; printf "%s" "$x"; exec >&-; read y; exit 0', stdout=subprocess.PIPE)
    run.tell("no newline")
    assert run.process.stdout.read() == b"no newline"
    run.finish()


@pytest.mark.parametrize("to_group", [False, True])
def test_each_signal_arrives_once(launch, to_group):
    run = launch(*LISTENER, start_new_session=True)
    expected = ["ready"]
    send = os.killpg if to_group else os.kill
    for name in "SIGINT SIGTERM SIGHUP SIGQUIT SIGUSR1 SIGXCPU SIGWINCH".split():
        wait_for(lambda: run.run.out.split()[:len(expected)] == expected)
        send(run.process.pid, signal.Signals[name])
        expected.append(name)
    wait_for(lambda: "SIGWINCH" in run.run.out)
    # Signals are relayed in order, so a second copy of any would be there before this one.
    os.kill(run.process.pid, signal.SIGALRM)
    wait_for(lambda: "SIGALRM" in run.run.out)
    os.kill(run.process.pid, signal.SIGUSR2)
    run.finish()
    assert run.run.out.split() == expected + ["SIGALRM"]


@pytest.mark.unsanitized
@pytest.mark.parametrize("fault, number", [("!fault", signal.SIGSEGV), ("!abort", signal.SIGABRT)])
def test_a_crash_of_ours_leaves_the_job_its_signals_and_its_status(gpuwhy, launch, sysfs, env, fault, number):
    env["LD_PRELOAD"] = preload("faulty_files")
    sysfs.amd()
    run = launch("sh", "-c", 'trap "exit 42" TERM; echo ready; while :; do sleep 0.05; done',
                 preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0)))
    wait_for(lambda: "ready" in run.run.out and run.run.line_count("gpu") > 2)
    put(next(Path(env["GPUWHY_SYSFS"]).rglob("gpu_busy_percent")), fault)
    wait_for(lambda: f"crashed with signal {number:d}" in run.run.err)
    run.process.terminate()
    assert run.process.wait(PATIENCE_S) == 42
    run.process.stdin.close()
    assert "cut short" in gpuwhy.exactly(GPUWHY, "explain", run.run.prefix).finish().err


@pytest.mark.unsanitized
def test_a_watchdogs_abort_is_no_crash(launch):
    run = launch("cat", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0)))
    wait_for(lambda: run.run.line_count("sys") > 2)
    run.process.send_signal(signal.SIGABRT)
    run.run.finish(-signal.SIGABRT)
    run.process.stdin.close()


def test_the_command_keeps_its_terminal(launch):
    def read_until(text):
        seen = b""
        while text not in seen:
            assert select.select([terminal], [], [], PATIENCE_S)[0]
            seen += os.read(terminal, 100)
        return seen

    terminal, theirs = pty.openpty()
    run = launch("sh", "-c", 'test -t 0 && test -t 1 && read x </dev/tty && echo "got $x" && exec "$@"', "sh",
                 *LISTENER, stdin=theirs, stdout=theirs, start_new_session=True,
                 preexec_fn=lambda: os.close(os.open(os.ttyname(theirs), os.O_RDWR)))
    os.write(terminal, b"typed\n")
    assert b"got typed" in read_until(b"ready")
    os.write(terminal, b"\x03")
    read_until(b"SIGINT")
    run.process.send_signal(signal.SIGALRM)
    assert b"SIGINT" not in read_until(b"SIGALRM")
    run.process.send_signal(signal.SIGUSR2)
    run.finish()
    os.close(terminal)
    os.close(theirs)


def test_if_gpuwhy_dies_the_command_goes_on(launch):
    run = launch(PROBE_CASES, "obey", stdout=subprocess.PIPE)
    run.signals()
    command, witness = Path(f"/proc/{run.process.pid}/task/{run.process.pid}/children").read_text().split()
    run.process.kill()
    run.process.wait()
    run.tell("c after 1")
    assert run.process.stdout.readline() == b"done\n"

    def has_ended(pid):
        try:
            return ") Z" in Path(f"/proc/{pid}/stat").read_text()
        except OSError:
            return True
    wait_for(lambda: has_ended(witness))
    assert not has_ended(command)


def test_a_recording_that_fails_does_not_touch_the_command(launch):
    run = launch(PROBE_CASES, "obey")
    run.signals()
    resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE, (20_000, resource.RLIM_INFINITY))
    run.tell(*[f"c filler{i} 1" for i in range(300)])
    wait_for(lambda: "File too large" in run.run.err)
    resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    run.tell("c later 5")
    assert run.finish().totals("later") == [5]


def test_without_a_home_the_command_still_runs(gpuwhy, env):
    env["HOME"] = "/proc/nowhere"
    run = gpuwhy.exactly(GPUWHY, "run", "--listen-port=off", "echo", "-i", "ran").finish()
    assert run.out == "-i ran\n" and "nothing is recorded" in run.err


def test_duration_ends_the_recording_but_not_the_command_or_its_signals(launch):
    run = launch(PROBE_CASES, "obey", options=["-d", 0.3])
    wait_for(lambda: run.run.line_count("sys") > 1 and run.run.events("end"))
    rows = run.run.line_count("sys")
    run.tell("c late 7")
    assert run.finish().totals("late") == [7] and run.run.line_count("sys") == rows


def test_a_crash_after_the_duration_is_in_the_verdict_and_the_recording_says_what_it_lacks(launch, gpuwhy):
    run = launch("sh", "-c", "cat; exit 7", options=["-d", 0.3])
    wait_for(lambda: "ends here; the command goes on" in run.run.err)
    assert run.finish(7)["explanation"]["status"] == "failed"
    assert "failed, with status 7" in run.run.err and "in full" not in run.run.err
    told = gpuwhy.exactly(GPUWHY, "explain", run.run.prefix).finish().err
    assert "ends while its command was still running" in told
    answer = explained(gpuwhy, run.run.prefix)
    assert answer["incomplete"] == "ended_early" and answer["verdict"].startswith("The command ran on after")


def test_an_inherited_pipe_closes_when_the_command_closes_it(launch):
    reader, writer = os.pipe()
    run = launch("bash", "-c", f"exec {writer}>&-; read x; exit 0", pass_fds=[writer])
    os.close(writer)
    assert select.select([reader], [], [], PATIENCE_S)[0] and os.read(reader, 1) == b""
    os.close(reader)
    run.finish()


def test_the_link_quiet_and_signals_on_standard_output(gpuwhy, env, tmp_path):
    env.update(GRAPHSIGNAL_LISTEN_PORT="off", GRAPHSIGNAL_TAG_Team="a=b")
    (tmp_path / "graphsignal-run").symlink_to(GPUWHY)
    run = gpuwhy.exactly(tmp_path / "graphsignal-run", "-q", "-S", "off", "--signals=-", PROBE_CASES,
                         "brief", 1).finish()
    document = strict_json(run.out.encode())
    assert run.err == "" and document["context"]["team"] == "a=b"
    assert "last_words" in [metric["name"] for metric in document["metrics"]]


def test_the_whole_tree_is_recorded_and_credentials_are_not(launch):
    run = launch("sh", "-c", '"$0" obey --hf-token hunter2; exit 0', PROBE_CASES, "--api-key=hunter3")
    run.tell("c count 1")
    run.signals(lambda signals: any("--hf-token [redacted]" in resource["attributes"].get(
        "process.command_line", "") for resource in signals["resources"]))
    run.finish()
    assert [event["role"] for event in run.run.events("process_start")][:2] == ["target", "descendant"]
    assert "[redacted]" in run.run.header["command"]
    for path in [run.result, *run.run.prefix.parent.glob("x*")]:
        assert b"hunter" not in path.read_bytes()


@pytest.mark.parametrize("variables, words, indices", [
    ({}, [], "012"), ({"CUDA_VISIBLE_DEVICES": "2,0"}, [], "02"),
    ({"CUDA_VISIBLE_DEVICES": "1,-1,2"}, [], "1"),
    ({"CUDA_VISIBLE_DEVICES": "GPU-bbb, GPU-cccc-2"}, [], "12"),
    ({"CUDA_VISIBLE_DEVICES": "MIG-dddd"}, [], "2"),
    ({"CUDA_VISIBLE_DEVICES": "MIG-GPU-aaaa-0/1/0"}, [], "0"),
    ({"CUDA_VISIBLE_DEVICES": "GPU-none"}, [], "012"),
    ({"CUDA_VISIBLE_DEVICES": ""}, [], ""), ({"CUDA_VISIBLE_DEVICES": "0"}, ["-g", 1], "1"),
    ({"SLURM_JOB_GPUS": "0,1", "SLURM_STEP_GPUS": "1"}, [], "1"), ({"SLURM_JOB_GPUS": "4,5,6"}, [], "012"),
    ({"SLURM_JOB_GPUS": "2", "CUDA_VISIBLE_DEVICES": "0"}, [], "0"),
])
def test_the_jobs_gpus(launch, nvml, env, variables, words, indices):
    env.update(variables)
    nvml.card(uuid="GPU-aaaa-0")
    nvml.card(uuid="GPU-bbbb-1")
    put_all(nvml.card(uuid="GPU-cccc-2", mig=1) / "0", {"gpu_instance": 1, "uuid": "MIG-dddd"})
    run = launch("true", options=words)
    run.finish()
    assert "".join(str(device["gpu_index"]) for device in run.run.header["devices"]) == indices


def test_numbers_for_unlike_cards_come_with_a_warning(launch, nvml, sysfs, env):
    env["CUDA_VISIBLE_DEVICES"] = "1"
    for number, model in enumerate(["10DE:2704", "10DE:2330"]):
        nvml.card()
        sysfs.card(number, "nvidia", 16 + number, model)
    run = launch("true")
    run.finish()
    assert "CUDA_DEVICE_ORDER" in run.run.err


def test_machine_metrics_stand_beside_the_probes(launch, nvml, env):
    env["GRAPHSIGNAL_TAG_RUN"] = "7"
    card = nvml.card(bus=0x1b)
    run = launch(PROBE_CASES, "obey")
    signals = run.signals(lambda signals: signals.named("process_cpu_usage_percent"))
    assert list(signals) == ["profiler", "payload_ns", "start_ns", "context", "metrics", "errors",
                             "resources"]
    assert set(signals["context"]) == {"instance.id", "host.name", "run"}
    names = [metric["name"] for metric in signals["metrics"]]
    assert names == sorted(names) and signals["start_ns"] < signals["payload_ns"]
    assert {"process_cpu_nanoseconds", "process_page_faults", "process_context_switches",
            "process_cpu_allowed",
            "process_threads_cpu_nanoseconds", "host_memory_usage_bytes"} <= set(names)
    tags = {"device.uuid": "GPU-0", "device.bus_id": "00000000:1B:00.0"}
    assert signals.stats("gpu_memory_used_bytes", **tags) == {"value": 794 * 2**20}
    assert signals.stats("process_memory_usage_bytes")["value"] > 100_000
    assert sorted(resource["kind"] for resource in signals["resources"]) == ["device", "host", "process"]

    put(card / "utilization", "0 0")
    run.signals(lambda signals: signals.stats("gpu_utilization_percent") == {"value": 0})
    put(card / "fails", 15)
    signals = run.signals(lambda signals: signals["errors"])
    assert signals.stats("gpu_utilization_percent") == {"value": None}
    assert signals["errors"][0]["message"] == "GPU 0 is lost"
    run.finish()


@pytest.mark.parametrize("way", ["( {} & )", "setsid -f {}", "( sh -c 'env -i {}; true' & )",
                                 "env -i sh -c '{} &'", f"{PROBE_CASES} titled_daemon line"])
def test_a_process_that_detaches_is_followed_and_a_bystander_is_not(launch, gpuwhy, tmp_path, way):
    os.mkfifo(tmp_path / "line")
    line = os.open(tmp_path / "line", os.O_RDWR)
    job = shutil.copy(shutil.which("cat"), tmp_path / "job")
    run = launch("sh", "-c", f"read go; {way.format(f'{job} line')}; read end", cwd=tmp_path,
                 process_group=0)
    run.signals()
    bystander = gpuwhy.exactly("cat", stdin=subprocess.PIPE)
    # The rest of a pipeline shares the process group.
    pipeline = gpuwhy.exactly("sh", "-c", "exec 3<&0; ( cat <&3 & ); env -i cat; true", stdin=subprocess.PIPE,
                              process_group=run.process.pid)
    run.tell("go")
    try:
        wait_for(lambda: "job" in [event["name"] for event in run.run.events("process_start")] or
                 "job" in run.run.column("waits", "thread_name"))
    finally:
        os.close(line)
        pipeline.process.stdin.close()
    run.tell("end")
    run.finish()
    followed = run.run.events("process_start")
    assert not {bystander.process.pid, pipeline.process.pid} & {event["pid"] for event in followed}
    assert "cat" not in [event["name"] for event in followed]


@needs_root
@pytest.mark.unsanitized
def test_as_a_containers_first_process_it_follows_and_reaps_orphans(gpuwhy, tmp_path):
    job = shutil.copy(shutil.which("sleep"), tmp_path / "job")
    script = f"""( env -i {job} 600 & echo $! >pid ); read go; kill $(cat pid)
                 while kill -0 $(cat pid) 2>/dev/null; do sleep 0.02; done
                 trap 'exit 7' TERM; kill -TERM 1; while :; do sleep 0.02; done"""
    run = gpuwhy.exactly("unshare", "--pid", "--mount-proc", "--kill-child", GPUWHY, "run", "-o", "x.csv",
                         "--listen-port", "off", "sh", "-c", script, cwd=gpuwhy.folder, stdin=subprocess.PIPE)
    wait_for(lambda: run.line_count("waits") and "job" in run.column("waits", "thread_name"))
    run.process.stdin.write(b"go\n")
    run.process.stdin.flush()
    run.finish(7)


# As a shell does: the job has the terminal, is stopped by Ctrl+Z, and is continued. It must then answer.
SHELL = """
import os, signal, subprocess, sys, time
signal.signal(signal.SIGTTOU, signal.SIG_IGN)
keyboard, terminal = os.openpty()
os.open(os.ttyname(terminal), os.O_RDWR)
job = subprocess.Popen(sys.argv[2:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0,
                       process_group=0)
os.tcsetpgrp(terminal, job.pid)
for _ in range(200 if sys.argv[1] == "group" else 5):
    job.stdin.write(b"a")
    assert job.stdout.read(1) == b"a" and os.waitpid(job.pid, os.WUNTRACED | os.WNOHANG) == (0, 0)
    if sys.argv[1] == "group":
        os.killpg(job.pid, signal.SIGTSTP)
        assert os.WIFSTOPPED(os.waitpid(job.pid, os.WUNTRACED)[1])
        os.killpg(job.pid, signal.SIGCONT)
        continue
    # The kernel signals a group's members in turn. This is the worst order, slowed down.
    command = int(open(f"/proc/{job.pid}/task/{job.pid}/children").read().split()[0])
    os.kill(job.pid, signal.SIGTSTP)
    assert os.WIFSTOPPED(os.waitpid(job.pid, os.WUNTRACED)[1])
    for pid, number in (command, signal.SIGTSTP), (job.pid, signal.SIGCONT), (command, signal.SIGCONT):
        os.kill(pid, number)
        time.sleep(0.02)
job.stdin.close()
assert os.waitpid(job.pid, os.WUNTRACED)[1] == 0
"""


@pytest.mark.parametrize("whom", ["group", "in turn"])
def test_a_job_that_is_continued_does_not_stop_again(gpuwhy, whom):
    gpuwhy.exactly(sys.executable, "-c", SHELL, whom, GPUWHY, "run", "-q", "-o", os.devnull, "--listen-port",
                   "off", "--", "cat", start_new_session=True).finish()


@pytest.mark.parametrize("number, action, is_asked", [
    (signal.SIGTERM, signal.SIG_DFL, True), (signal.SIGHUP, signal.SIG_DFL, False),
    (signal.SIGINT, signal.SIG_IGN, False)])
def test_it_notes_that_the_command_was_told_to_end(launch, number, action, is_asked):
    run = launch(*LISTENER, preexec_fn=lambda: signal.signal(number, action))
    wait_for(lambda: run.run.out)
    run.process.send_signal(number)
    # Of two that are pending, the lower number is taken first.
    wait_for(lambda: number.name in run.run.out)
    run.process.send_signal(signal.SIGUSR2)
    run.finish()
    assert ("asked_ms_ago" in run.run.events("command_exit")[0]) == is_asked
    assert ("was interrupted" in run.run.err) == is_asked


def test_the_result_of_an_earlier_run_does_not_pass_for_this_ones(launch, tmp_path):
    launch("true").finish()
    (tmp_path / "result.json").chmod(0o660)
    run = launch("cat")
    wait_for(lambda: not (tmp_path / "result.json").exists())
    run.finish()
    assert (tmp_path / "result.json").stat().st_mode & 0o777 == 0o660


@pytest.mark.parametrize("script", ["grep -q mine result.json", ": >result.json"])
def test_another_file_of_that_name_stays_until_the_end(launch, tmp_path, script):
    put(tmp_path / "result.json", "mine")
    run = launch("sh", "-c", f"read go; {script}", cwd=tmp_path)
    run.signals()
    assert run.finish()["explanation"] and not (tmp_path / "result-2.json").exists()


def test_nor_does_the_result_replace_what_the_command_wrote(launch, tmp_path):
    run = launch("sh", "-c", f"echo mine >{tmp_path}/result.json")
    run.run.finish()
    assert (tmp_path / "result.json").read_text() == "mine\n" and "result-2.json" in run.run.err
    assert strict_json((tmp_path / "result-2.json").read_bytes())["explanation"]
