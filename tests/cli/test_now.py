"""`gpuwhy now`, and what it says where stacks are kept from it."""

import json
import os
import re
import shutil
import subprocess
import sys

import jsonschema
import pytest

from support.guest import run_in_guest, sections_of
from support.machine import put
from support.programs import GPUWHY, ROOT, wait_for
from support.runs import NOBODY, Server, ask_as, needs_root
from support.stacks import marked_lines
from support.stories import SCHEMA, check_books, explained

WORKLOAD = ROOT / "tests/workloads/stacks.py"
AT = marked_lines(WORKLOAD)
LINE = f"nest (stacks.py:{AT['read']})"


@pytest.fixture
def program(gpuwhy, nvml):
    """One that holds a card, and waits for its input."""
    run = gpuwhy.exactly(sys.executable, WORKLOAD, "family", stdin=subprocess.PIPE)
    wait_for(lambda: "pipe" in open(f"/proc/{run.process.pid}/wchan").read()
             and len(os.listdir(f"/proc/{run.process.pid}/task")) == 3)
    # A program whose workers are still starting is not hung.
    children = open(f"/proc/{run.process.pid}/task/{run.process.pid}/children").read().split()
    wait_for(lambda: all(re.search("pipe|nanosleep", open(f"/proc/{pid}/wchan").read()) for pid in children))
    run.card = nvml.card(utilization="0 0", compute=nvml.processes({run.process.pid: 900}))
    yield run
    run.process.stdin.close()
    run.process.stdin = None
    run.finish()


def now(gpuwhy, *words, code=0, **popen):
    return gpuwhy.exactly(GPUWHY, "now", *words, cwd=gpuwhy.folder, **popen).finish(code)


def flat(text):
    return " ".join(text.split())


def files_in(folder):
    return {path for path in folder.rglob("*") if path.suffix != ".txt" and path.name != "calls"}


@pytest.mark.parametrize("is_named", [False, True])
def test_it_names_the_line_and_leaves_no_file(gpuwhy, program, is_named):
    before = files_in(gpuwhy.folder)
    answer = json.loads(now(gpuwhy, "--json", *[program.process.pid] * is_named).out)
    jsonschema.validate(answer, SCHEMA)
    check_books(answer)
    assert answer["duration_s"] == pytest.approx(3, abs=1) and answer["stacks"]["reads"] > 0
    assert answer["losses"][0]["code"] == {"function": "nest", "file": str(WORKLOAD), "line": AT["read"]}
    assert files_in(gpuwhy.folder) == before


def test_what_it_keeps_explains_the_same(gpuwhy, program):
    text = flat(now(gpuwhy, program.process.pid, "-o", "look").out)
    assert "Hung for the last" in text and LINE in text and "gpuwhy explain look.gpuwhy/" in text
    assert explained(gpuwhy, gpuwhy.folder / "look")["hang"]["code"]["line"] == AT["read"]


def test_without_a_gpu_it_still_says_where_the_threads_are(gpuwhy, program, env):
    put(gpuwhy.folder / "nvml/fails", 9)
    assert f"work (stacks.py:{AT['work']})" in now(gpuwhy, program.process.pid, "-d", 2).out


@pytest.mark.parametrize("words, code, message", [
    (["4194303"], 1, "there is no process 4194303"), (["python"], 2, "python"), ([1, 2], 2, "one process")])
def test_a_process_that_is_none_is_refused(gpuwhy, words, code, message):
    assert message in now(gpuwhy, *words, code=code).err


def test_a_process_that_has_ended_is_refused(gpuwhy):
    with subprocess.Popen(["true"]) as zombie:
        os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
        assert "has ended" in now(gpuwhy, zombie.pid, code=1).err


def test_a_thread_that_stands_still_keeps_its_time(gpuwhy, program):
    now(gpuwhy, program.process.pid, "-o", "look")
    rows = gpuwhy.exactly(GPUWHY, "stacks", gpuwhy.folder / "look", "plain", "--folded").finish().out
    assert sum(int(row.split()[-1]) for row in rows.splitlines()) > 1500


@needs_root
@pytest.mark.unsanitized
def test_a_container_that_cannot_see_the_gpus_processes_is_told_what_to_do(gpuwhy, nvml):
    nvml.card(compute=nvml.processes({4194303: 900}))
    container = "unshare", "--pid", "--fork", "--mount-proc"
    assert "--pid=host" in gpuwhy.exactly(*container, GPUWHY, "now", "-d", 0.5).finish().err


def test_top_shows_a_processs_line(program, screen):
    screen("top", "-i", 100).shows("LINE", LINE)


@needs_root
def test_only_who_may_see_files_is_served_the_code(gpuwhy, program):
    server = Server(gpuwhy.exactly(GPUWHY, "serve", "-i", 100, "--listen-port", 0))
    wait_for(lambda: b"stacks.py" in server.request("/explain").body)
    wait_for(lambda: re.search(rb'"account":"[^\n]*stacks.py:', server.request("/board").body))
    public = "".join(ask_as(NOBODY, server, path)[1] for path in ("/board", "/metrics", "/explain"))
    assert "peer_wait" in public and '"is_public":true' in public and "stacks.py" not in public


@needs_root
@pytest.mark.unsanitized
def test_another_users_process_gets_the_rest_and_the_remedy(gpuwhy, program, open_folder, env):
    env.update(GPUWHY_SYSFS=str(open_folder))
    run = gpuwhy.exactly(shutil.copy(GPUWHY, open_folder), "now", program.process.pid, "-d", 1,
                         user=65534, group=65534, extra_groups=[]).finish()
    assert "it belongs to another user. Run gpuwhy as that user, or with sudo." in flat(run.out)


@needs_root
def test_root_without_the_right_to_trace_is_told_of_the_container(gpuwhy, program):
    run = gpuwhy.exactly("setpriv", "--bounding-set=-sys_ptrace", GPUWHY, "now", program.process.pid, "-d", 1,
                         "--json").finish()
    withheld, = json.loads(run.out)["stacks"]["withheld"]
    assert withheld["reason"] == "container" and "--cap-add SYS_PTRACE" in withheld["summary"]


YAMA = """
mkdir -p /etc && echo 'user:x:1000:1000::/tmp:/bin/sh' >/etc/passwd && chmod 1777 /tmp
cp /bin/loop /tmp/loop
su user -c 'sleep 1000 | exec /tmp/loop' &
while ! pid=$(pidof loop); do sleep 0.1; done
# An emulated machine takes few samples, so look until they have fallen in both functions.
look() {
    for try in $(seq 30); do
        "$@" | tee -a /tmp/said
        grep -q Yama /tmp/said && break
        grep -q poll_input /tmp/said && grep -qE 'crunch|perf_event_paranoid' /tmp/said && break
    done
    rm /tmp/said
}
for scope in 0 1 2 3; do
    echo $scope >/proc/sys/kernel/yama/ptrace_scope
    echo "=== user $scope" && look su user -c "gpuwhy now $pid -d 2"
    echo "=== root $scope" && look gpuwhy now $pid -d 2
    [ $scope = 1 ] || continue
    echo "=== run"
    for try in $(seq 120); do grep -qrs poll_input /tmp/x.gpuwhy && break; sleep 1; done |
        su user -c 'gpuwhy run -q --listen-port off -o /tmp/x -- /tmp/loop && gpuwhy stacks /tmp/x'
done
"""


@pytest.mark.slow
def test_each_of_yamas_scopes_has_its_remedy(tmp_path):
    subprocess.run(["cc", "-g", "-O2", ROOT / "tests/workloads/native_loop.c", "-o", tmp_path / "loop"],
                   check=True)
    said = {title: flat(text) for title, text in sections_of(
        run_in_guest("6.12", tmp_path, [GPUWHY, tmp_path / "loop"], YAMA, icount_shift=None)).items()}
    for title in "user 0", "root 0", "root 1", "root 2", "run":
        assert "poll_input (native_loop.c:" in said[title] and "Yama" not in said[title], title
    assert "perf_event_paranoid=2" in said["user 0"] and "crunch (native_loop.c:" in said["root 0"]
    assert "Use sudo, start the program with gpuwhy run" in said["user 1"]
    assert "sudo sysctl kernel.yama.ptrace_scope=0" in said["user 1"] and "only root" in said["user 2"]
    assert "until the next boot" in said["user 3"] and "until the next boot" in said["root 3"]


@pytest.mark.parametrize("when, code", [("unknown", 3), ("hung", 0)])
def test_the_status_can_be_the_exit_status(gpuwhy, program, when, code):
    assert ("--fail-on" in now(gpuwhy, "-d", 0.5, "--fail-on", when, code=code).err) == bool(code)
