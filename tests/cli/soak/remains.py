"""What a recorder left: its whole lines, and whether every reader has them."""

import json
import re
import subprocess

from support.programs import GPUWHY, PATIENCE_S, Recording
from support.runs import strict_json

READERS = [["explain", "--json"], ["report", "-o", "-"], ["top", "--once"]]
ENDING = r"(-(procs|disk|sys|threads|waits|sensors))?\.csv|-(events|signals|stacks)\.ndjson|\.scope\.log"
NAME = re.compile(rf"(x|rolling-\d{{8}}-\d{{6}}(?:-\d+)?)(?:{ENDING})")


def whole_part(data):
    return data[:data.rfind(b"\n") + 1]


def whole_lines(path):
    return whole_part(path.read_bytes()).decode().splitlines() if path.exists() else []


def snapshot(folder):
    """The whole lines of each file. A rolling recording may delete one meanwhile."""
    contents = {}
    for path in folder.iterdir():
        try:
            contents[path.name] = whole_part(path.read_bytes())
        except FileNotFoundError:
            pass
    return contents


def recordings_in(folder):
    """Insists that there is nothing else."""
    assert [path.name for path in folder.iterdir() if not NAME.fullmatch(path.name)] == []
    prefixes = {NAME.fullmatch(path.name)[1] for path in folder.iterdir()}
    return [Recording(folder / prefix) for prefix in sorted(prefixes)]


def cells(recording, table, name):
    """A row that was cut and then filled out has no last cell, or an empty one."""
    header, *lines = whole_lines(recording.path(table)) or [""]
    rows = (dict(zip(header.split(","), line.split(","))) for line in lines)
    return [float(row[name]) for row in rows if row.get(name) and len(row.get("time_ns", "")) == 19]


def objects(path):
    """A line that was cut and then ended is none."""
    for line in whole_lines(path):
        try:
            yield json.loads(line)
        except ValueError:
            pass


def assert_has_in_order(found, written):
    """A trace has a value only where it changes."""
    rest = iter(found)
    changes = [value for before, value in zip([None, *written], written) if value != before]
    assert [value for value in changes if value not in rest] == []


def read(env, recording, command, *words):
    """Gives None for one that has no sample yet, and says so."""
    result = subprocess.run([GPUWHY, command, recording.prefix, *words], env=env, capture_output=True,
                            timeout=PATIENCE_S)
    if result.returncode == 1 and b"has no samples" in result.stderr:
        assert not cells(recording, "gpu", "temp_c") and not cells(recording, "sys", "mem_used_mib")
        return None
    assert result.returncode == 0, result.stderr
    return result


def assert_is_read(env, recording, damaged_lines=0, readers=READERS):
    """The trace, which has every change, shows that no whole line was passed over."""
    for reader in readers:
        read(env, recording, *reader)
    result = read(env, recording, "export", "--run", "all", "-o", "-")
    if not result:
        return
    assert sum(map(int, re.findall(rb"skipped: (\d+)", result.stderr))) <= damaged_lines, result.stderr
    events = strict_json(result.stdout)["traceEvents"]

    def counter(name):
        return [event["args"]["value"] for event in events
                if event["ph"] == "C" and event["name"].partition(" (")[0] == name]

    assert_has_in_order(counter("GPU 0 temp_c"), cells(recording, "gpu", "temp_c"))
    assert_has_in_order(counter("mem_used_mib"), cells(recording, "sys", "mem_used_mib"))
    # On a full disk, signals may fit although no row of their tick did. A neighbour then shows them.
    ticks = {time for table in ("gpu", "sys") for time in cells(recording, table, "time_ns")}
    steps = [line for line in objects(recording.path("signals")) if line["name"] == "steps"]
    ticks -= {max(ticks, default=0)}
    assert_has_in_order(counter("steps"), [
        line["stats"]["total"] for line in steps if float(line["time_ns"]) in ticks or line is steps[-1]])
    scope_log = recording.prefix.with_name(recording.prefix.name + ".scope.log")
    ends = sum(line["type"] == "scope_end" for line in objects(scope_log))
    assert sum(event["name"] == "step" for event in events) >= ends
