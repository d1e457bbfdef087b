"""Real processes as ranks: their variables, their ends, and looks at them from one host or many."""

import json
import os
import re
import signal
import subprocess
import sys
import tarfile

import pytest

from support.formats import assert_fields_kept
from support.machine import put
from support.programs import GPUWHY, ROOT, VENDOR, preload, wait_for
from support.runs import NOBODY, Server, ask_as, needs_root
from support.stories import explained, largest_loss

sys.path.insert(0, str(ROOT / "tests/corpus"))
import record  # noqa: E402

WORKLOAD, JOBS = ROOT / "tests/workloads/ranks.py", ROOT / "tests/corpus/jobs"


def start_job(gpuwhy, size, first, count, culprit, before=()):
    """Its port keeps it apart from other tests' jobs."""
    run = gpuwhy.exactly(*before, "env", f"MASTER_PORT={gpuwhy.folder}", sys.executable, WORKLOAD, size,
                         first, count,
                         culprit, stdin=subprocess.PIPE)
    run.pids = [int(word) for word in wait_for(lambda: run.out.endswith("\n") and run.out).split()]
    return run


def end(*jobs):
    for job in jobs:
        job.process.communicate()


@pytest.mark.parametrize("variables, told", [
    ("RANK=5 WORLD_SIZE=8 LOCAL_RANK=1 LOCAL_WORLD_SIZE=4 SLURM_PROCID=1 SLURM_NTASKS=2",
     ("torch", 5, 8, 1, 4)),
    ("RANK=2 WORLD_SIZE=4 LOCAL_RANK=0 LOCAL_SIZE=2 CROSS_RANK=1", ("torch", 2, 4, 0, 2)),
    ("OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_LOCAL_RANK=1 "
     "OMPI_COMM_WORLD_LOCAL_SIZE=2", ("mpi", 3, 4, 1, 2)),
    ("SLURM_PROCID=6 SLURM_NTASKS=16 SLURM_LOCALID=2 RANK=best", ("slurm", 6, 16, 2, None)),
], ids=["torchrun", "DeepSpeed", "Open MPI", "Slurm"])
def test_a_rank_is_known_by_its_variables_of_which_nothing_else_is_kept(gpuwhy, nvml, variables, told):
    rank = gpuwhy.exactly("env", *variables.split(), "SLURM_JOB_ID=hunter2", "TOKEN=hunter2", "sh", "-c",
                          "echo; cat; true", stdin=subprocess.PIPE)
    wait_for(lambda: rank.out)
    nvml.card(compute=nvml.processes({rank.process.pid: 900}))
    run = gpuwhy.start("-i", 100, "-f", f"pid:{rank.process.pid}")
    wait_for(lambda: run.line_count("procs") > 3 and run.events("rank"))
    event, = run.stop().events("rank")
    assert tuple(event.get(key)
                 for key in ("launcher", "rank", "world_size", "local_rank", "local_size")) == told
    assert {(row["rank"], row["job"]) for row in run.rows("procs")} == {(str(told[1]), event["job"])}
    assert not any(b"hunter2" in path.read_bytes() for path in gpuwhy.folder.glob("x*"))
    if told[-1]:
        assert_fields_kept([event], "rank")
    end(rank)


def test_a_look_at_one_rank_takes_in_its_job_and_no_other(gpuwhy):
    job = start_job(gpuwhy, 8, 0, 8, 5)
    stranger = gpuwhy.exactly("env", "RANK=1", "WORLD_SIZE=8", "cat", stdin=subprocess.PIPE)
    answer = json.loads(gpuwhy.exactly(GPUWHY, "now", "--json", job.pids[0]).finish().out)
    assert [rank["pid"] for found in answer["jobs"] for rank in found["ranks"]] == job.pids
    assert re.search(r"Hung .*: rank 5 waits in fetch_batch \(ranks.py:\d+\); "
                     "the other 7 wait for it in all_reduce", answer["verdict"])
    end(job, stranger)


def test_with_no_argument_now_finds_the_job_that_uses_the_gpu(gpuwhy, nvml):
    job = start_job(gpuwhy, 3, 0, 3, 2)
    nvml.card(utilization="0 0", compute=nvml.processes(dict.fromkeys(job.pids, 900)))
    answer = json.loads(gpuwhy.exactly(GPUWHY, "now", "--json").finish().out)
    assert (answer["status"], answer["culprit_ranks"], len(answer["jobs"])) == ("hung", [2], 1)
    end(job)


@needs_root
@pytest.mark.parametrize("is_under_srun", [True, False], ids=["srun", "pdsh"])
def test_hosts_in_namespaces_with_skewed_clocks_make_one_job(gpuwhy, is_under_srun):
    unshare = "unshare", "--uts", "--pid", "--mount-proc", "--kill-child", "sh", "-c"
    jobs = [start_job(gpuwhy, 6, 2 * host, 2, 3,
                      [*unshare, f'echo node{host} >/proc/sys/kernel/hostname; exec "$@"', "sh"])
            for host in range(3)]
    looks = []
    for host, (job, skew_s) in enumerate(zip(jobs, [0, 86400, -3000])):
        inside = open(f"/proc/{job.process.pid}/task/{job.process.pid}/children").read().split()[0]
        task = [f"SLURM_PROCID={host}", "SLURM_NTASKS=3", "SLURM_JOB_ID=7"] * is_under_srun
        looks.append(gpuwhy.exactly("nsenter", "--target", inside, "--uts", "--pid", "--mount", "env", *task,
                                    f"LD_PRELOAD={preload('skewed_clock')}", f"WALL_SKEW_S={skew_s}",
                                    GPUWHY, "now", "-o", gpuwhy.folder / "look"))
    assert "ranks 2-5 were not seen" in " ".join([look.finish().out for look in looks][0].split())
    answer = explained(gpuwhy, gpuwhy.folder / "look")
    assert re.search(r"rank 3 on node1 waits in fetch_batch .*; the other 5 wait for it in all_reduce",
                     answer["verdict"])
    assert len({part["start_ns"] // 10**12 for part in answer["ranks"]}) == 3
    end(*jobs)


def test_ends_within_one_tick_keep_their_order(gpuwhy):
    job = start_job(gpuwhy, 3, 0, 3, 9)
    run = gpuwhy.start("sys", "-i", 2000, "-f", f"pid:{job.process.pid}")
    wait_for(lambda: run.path("events").exists() and len(run.events("rank")) == 3)
    for pid in job.pids[1], job.pids[2], job.pids[0]:
        os.kill(pid, signal.SIGKILL)
        wait_for(lambda: ") Z " in open(f"/proc/{pid}/stat").read())
    wait_for(lambda: len(run.events("process_exit")) == 3)
    by_end = sorted(run.stop().events("process_exit"),
                    key=lambda event: event["time_ns"] - 1000 * event["ended_us_ago"])
    assert [job.pids.index(event["pid"]) for event in by_end] == [1, 2, 0]
    end(job)


@pytest.mark.parametrize("kills, hits, killer", [(1, 1, "cgroup"), (1, 0, "kernel"), (0, 0, None)])
def test_a_kill_is_the_oom_killers_if_its_cgroup_counted_one(gpuwhy, sysfs, kills, hits, killer):
    lines = [line.split(":") for line in open("/proc/self/cgroup").read().splitlines()]
    _, version_1, path = next((line for line in lines if line[1] == "memory"), lines[-1])
    folder = sysfs.root / "fs/cgroup" / version_1 / path.lstrip("/")

    def count(kills, hits):
        put(folder / ("memory.oom_control" if version_1 else "memory.events"),
            f"oom {hits}\noom_kill {kills}\n")
        put(folder / "memory.failcnt", hits)
    count(4, 7)
    job = start_job(gpuwhy, 2, 0, 2, 9)
    run = gpuwhy.start("sys", "-i", 100, "-f", f"pid:{job.process.pid}")
    wait_for(lambda: run.path("events").exists() and len(run.events("rank")) == 2)
    count(4 + kills, 7 + hits)
    os.kill(job.pids[1], signal.SIGKILL)
    assert wait_for(lambda: run.events("process_exit"))[0].get("oom") == killer
    run.stop()
    end(job)


@needs_root
def test_the_dashboard_and_prometheus_show_ranks_and_who_is_waited_for(gpuwhy, nvml):
    job = start_job(gpuwhy, 2, 0, 2, 1)
    for pid, load in zip(job.pids, [100, 0]):
        nvml.card(utilization=f"{load} 0", compute=nvml.processes({pid: 900}))
    server = Server(gpuwhy.exactly(GPUWHY, "serve", "-i", 100, "--listen-port", 0))
    page = wait_for(lambda: "rank 0 waits for it" in (text := ask_as(NOBODY, server, "/board")[1]) and text)
    assert [row["rank"] for row in json.loads(page)["processes"]] == [0, 1] and "awaits rank 1" in page
    wait_for(lambda: b"fetch_batch" in server.request("/board").body)
    assert not re.search("fetch_batch|ranks.py", page + ask_as(NOBODY, server, "/board")[1])
    metrics = server.request("/metrics").body.decode()
    assert sorted(re.findall(r'^process_gpu_memory_used_bytes{.*process_rank="(\d)"', metrics, re.M)) == ["0",
                                                                                                          "1"]
    server.run.stop()
    end(job)


CASES = {name: (program, case) for program in sorted(JOBS.glob("*.py")) for name,
         case in record.cases_of(program).items()}


def assert_is_planted(answer, case):
    assert (answer["culprit_ranks"], answer["status"] in case["status"]) == (case["culprits"],
                                                                             True), answer["verdict"]


@pytest.mark.parametrize("archive", sorted(JOBS.glob("recordings/*.tar.xz")),
                         ids=lambda path: path.name.split(".")[0])
def test_the_culprits_of_a_recorded_job_are_the_planted_ones(gpuwhy, archive):
    with tarfile.open(archive) as tar:
        tar.extractall(gpuwhy.folder)
    answer, (_, case) = explained(gpuwhy, gpuwhy.folder / "x.csv"), CASES[archive.name.split(".")[0]]
    assert_is_planted(answer, case)
    if "function" in case:
        assert largest_loss(answer)["code"]["function"] == case["function"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gloo_stuck", "gloo_killed"])
def test_real_pytorch_on_gloo(gpuwhy, name):
    program, case = CASES[name]
    (gpuwhy.folder / name).mkdir()
    record.perform(program, name, case, gpuwhy.folder / name, False, VENDOR.with_name("torch") / "bin/python")
    assert_is_planted(explained(gpuwhy, gpuwhy.folder / name / "out/x.csv"), case)
