"""Real seconds beside pidstat, iostat and sar."""

import os
import re
import subprocess

import pytest

from support.programs import wait_for


def table(text, first_column):
    """The last table that has this column, as rows by column name."""
    blocks = [block.splitlines() for block in re.split(r"\n\n+", text.strip())]
    header, *lines = [block for block in blocks if first_column in block[0].split()][-1]
    return [dict(zip(header.split(), line.split())) for line in lines]


def mean(run, name, column, **wanted):
    intervals = {row["time_ns"]: float(row["interval_ms"]) for row in run.rows("sys")}
    return sum(float(row[column]) * intervals[row["time_ns"]]
               for row in run.rows(name, **wanted)) / sum(intervals.values())


def test_threads_and_the_system_agree_with_pidstat_and_sar(gpuwhy, puppet):
    heavy, light = puppet.thread("heavy"), puppet.thread("light")
    puppet.tell(heavy, "duty", 50)
    puppet.tell(light, "duty", 10)
    peers = {name: subprocess.Popen(command.split() + ["5", "1"], stdout=subprocess.PIPE, text=True,
                                    env={"LC_ALL": "C", "PATH": os.environ["PATH"]})
             for name, command in {"pidstat": f"pidstat -t -u -w -p {puppet.pid}",
                                   "sar": "sar -u -r"}.items()}
    run = gpuwhy.start("-d", 5, "-f", f"pid:{puppet.pid}").finish()
    said = {name: peer.communicate()[0] for name, peer in peers.items()}

    # The windows are a little apart, and the margins allow for other work in that gap.
    cpu = {row["TID"]: float(row["%CPU"]) for row in table(said["pidstat"], "%CPU")}
    switches = {row["TID"]: float(row["cswch/s"]) for row in table(said["pidstat"], "cswch/s")}
    assert mean(run, "sys", "proc_cpu_pct") == pytest.approx(cpu["-"], abs=5)
    for tid in heavy, light:
        assert mean(run, "threads", "cpu_pct", tid=tid) == pytest.approx(cpu[str(tid)], abs=3)
        assert run.total("threads", "voluntary_switches", tid=tid) / 5 == pytest.approx(
            switches[str(tid)], abs=1.5)

    sar = table(said["sar"], "%idle")[0]
    assert mean(run, "sys", "cpu_util_pct") == pytest.approx(
        100 - float(sar["%idle"]) - float(sar["%iowait"]), abs=6)
    assert float(run.column("sys", "mem_avail_mib")[-1]) == pytest.approx(
        float(table(said["sar"], "kbavail")[0]["kbavail"]) / 1024, rel=0.05)


def test_disks_agree_with_iostat(gpuwhy, puppet, tmp_path):
    """Others write in bursts, so our total is held between those of a shorter and a longer time."""
    def written_mib():
        text = subprocess.check_output(["iostat", "-dk"], text=True, env={"PATH": os.environ["PATH"]})
        return {disk["Device"]: float(disk["kB_wrtn"]) / 1024 for disk in table(text, "Device")}

    def await_ticks():
        count = run.line_count("sys")
        wait_for(lambda: run.line_count("sys") > count + 2)

    before, run = written_mib(), gpuwhy.start("-i", 100)
    await_ticks()
    begun = written_mib()
    puppet.tell(puppet.thread("writer"), "write", 32 * 1024, tmp_path / "file")
    ending = written_mib()
    await_ticks()
    run.stop()
    after = written_mib()
    seconds = {row["time_ns"]: float(row["interval_ms"]) / 1000 for row in run.rows("sys")}
    assert set(run.header["disks"]) & set(before)
    for disk in set(run.header["disks"]) & set(before):
        rows = run.rows("disk", device=disk)
        ours = sum(float(row["write_mb_s"]) * seconds[row["time_ns"]] for row in rows)
        assert 0.9 * (ending[disk] - begun[disk]) - 1 <= ours <= 1.1 * (after[disk] - before[disk]) + 1
