"""Five real seconds beside pidstat, iostat and sar, under a steady load."""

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


def test_agreement(gpuwhy, puppet, tmp_path):
    heavy, light, writer = (puppet.thread(name) for name in ("heavy", "light", "writer"))
    puppet.tell(heavy, "duty", 50)
    puppet.tell(light, "duty", 10)
    peers = {name: subprocess.Popen(command.split() + ["5", "1"], stdout=subprocess.PIPE, text=True,
                                    env={"LC_ALL": "C", "PATH": os.environ["PATH"]})
             for name, command in {"pidstat": f"pidstat -t -u -w -p {puppet.pid}",
                                   "iostat": "iostat -d -m -y", "sar": "sar -u -r"}.items()}
    run = gpuwhy.start("-d", 5, "-f", f"pid:{puppet.pid}")
    wait_for(lambda: run.line_count("sys") > 2)
    puppet.order(writer, "write", 32 * 1024, tmp_path / "file")
    run.finish()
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
    for disk in table(said["iostat"], "Device"):
        if disk["Device"] in run.header["disks"]:
            assert mean(run, "disk", "write_mb_s", device=disk["Device"]) == pytest.approx(
                float(disk["MB_wrtn/s"]), abs=1, rel=0.3)
