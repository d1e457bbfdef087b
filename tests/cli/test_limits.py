"""Input at a stated limit is taken, and input past it is turned away, in little memory."""

import json
import os
import re
import resource
import subprocess

import pytest

from support.machine import put
from support.programs import BUILD, GPUWHY, IS_SANITIZED, START_NS, wait_for
from support.stories import Story, frozen_game
from test_engines import engine, scrape  # noqa: F401
from test_http import exchange
from test_jobs import Trace

KIB, MIB = 1 << 10, 1 << 20
ENDLESS = 1 << 40  # more than could be read within a test's patience
LAST_NS = START_NS + 13 * 10**9  # after the story
READERS = [["explain"], ["report", "-o", "-"], ["export", "-o", "-"], ["top", "--once"]]


def cap(mib=192):
    """The sanitizers reserve terabytes, so under them it is only the answer that is checked."""
    if not IS_SANITIZED:
        resource.setrlimit(resource.RLIMIT_AS, (mib * MIB, mib * MIB))


@pytest.fixture
def capped(gpuwhy):
    def run(*words, code=0, **size):
        return gpuwhy.exactly(GPUWHY, *words, preexec_fn=lambda: cap(**size)).finish(code)
    return run


@pytest.fixture
def story(gpuwhy):
    return frozen_game(Story(gpuwhy)).signal("steps", "counter", total=1).save()


@pytest.fixture
def add_hole():
    paths = []

    def add(path, then=b""):
        paths.append(path)
        with path.open("ab") as file:
            file.truncate(file.tell() + ENDLESS)
            file.write(then)
    yield add
    for path in paths:
        path.unlink()


def append(path, *lines):
    with path.open("a") as file:
        file.writelines(line + "\n" for line in lines)


@pytest.mark.parametrize("words", [*READERS, ["jobs", "--from"]], ids=lambda words: words[0])
def test_what_has_no_end_is_refused(capped, add_hole, tmp_path, words):
    os.mkfifo(tmp_path / "pipe.csv")
    add_hole(tmp_path / "hole.csv")
    for path, reason in [("/dev/zero", "not a plain file"), (tmp_path / "pipe.csv", "not a plain file"),
                         (tmp_path / "hole.csv", "is not (a recording|the text of a trace)")]:
        assert re.search(f"{path}.* {reason}", capped(*words, path, code=1).err)


@pytest.mark.parametrize("ending", ["-sys.csv", "-events.ndjson", "-signals.ndjson", ".scope.log"])
@pytest.mark.parametrize("make", [os.mkfifo, lambda path: path.symlink_to("/dev/zero")], ids=["pipe", "zero"])
def test_also_as_one_file_of_a_recording(capped, story, tmp_path, ending, make):
    path = tmp_path / f"x{ending}"
    path.unlink(missing_ok=True)
    make(path)
    assert f"{path} is not a plain file" in capped("explain", story.prefix, code=1).err


@pytest.mark.parametrize("table", ["gpu", "events", "signals"])
def test_an_endless_line_is_one_damaged_line(capped, story, add_hole, table):
    before = json.loads(capped("explain", "--json", story.prefix).out)
    first, rest = story.path(table).read_bytes().split(b"\n", 1)
    story.path(table).write_bytes(first + b"\n")
    add_hole(story.path(table), then=b"\n" + rest)
    run = capped("explain", "--json", story.prefix)
    assert json.loads(run.out) == {**before, "skipped_lines": 1} and "too long" in run.err


def test_an_endless_file_is_not_appended_to(gpuwhy, add_hole, tmp_path):
    add_hole(tmp_path / "x-sys.csv")
    assert "is not a recording" in gpuwhy.start("sys", preexec_fn=cap).finish(1).err


def test_a_header_is_not_looked_for_to_the_end(capped, story):
    story.path("gpu").write_bytes(b"x" * 4 * MIB + b"\n" + story.path("gpu").read_bytes())
    assert "is not a recording" in capped("explain", story.prefix, code=1).err


def event_with(value):
    return f'{{"type":"note","time_ns":{LAST_NS},"a":{value}}}'


def list_of(item, count):
    return event_with(f"[{','.join([item] * count)}]")


@pytest.mark.parametrize("table, limit, line_of, reason", [
    ("disk", 64 * KIB, f"2027-01-15T08:00:13.000,sda,1,1,,,,,{LAST_NS}".ljust, "too long"),
    ("events", 16 * MIB, lambda size: event_with('"%s"' % ("{" * (size - len(event_with('""'))))),
     "too long"),
    ("events", 32, lambda depth: event_with("[" * (depth - 1) + "]" * (depth - 1)), "nested too deeply"),
    ("events", 262144, lambda count: list_of("{}", count - 4), "too many values"),
    ("events", 262144, lambda count: list_of("0", count - 4), "too many values"),
], ids=["CSV", "JSON", "depth", "objects", "values"])
def test_lines(capped, story, table, limit, line_of, reason):
    append(story.path(table), line_of(limit))
    assert capped("explain", story.prefix).err == ""
    append(story.path(table), line_of(limit + 1))
    assert re.search(f"skipped: 1; .*{reason}", capped("explain", story.prefix).err)


def test_a_line_of_objects_that_would_take_gigabytes(capped, story):
    append(story.path("events"), list_of("{}", 5_000_000))
    assert "too many values" in capped("explain", story.prefix).err


def test_the_longest_line_that_probes_make_is_read(gpuwhy, capped, tmp_path):
    run = gpuwhy.exactly(GPUWHY, "run", "-q", "-i", 60_000, "--listen-port", "off", "-o", tmp_path / "x.csv",
                         "--", BUILD / "tests/toiler", stdin=subprocess.PIPE)
    wait_for(lambda: run.line_count("events"))
    run.process.communicate(b"frames 4096\n")
    assert max(map(len, run.finish().path("signals").read_bytes().splitlines())) > 4 * MIB
    assert "skipped" not in capped("export", "-o", "-", run.prefix).err


@pytest.mark.parametrize("words", READERS, ids=lambda words: words[0])
def test_rows_with_one_time(capped, story, words):
    def row(tid):
        return f"2027-01-15T08:00:13.000,100,{tid},t{tid},R,50,0,,,,,{LAST_NS},1,,,,,,"

    append(story.path("threads"), *map(row, range(1000, 1000 + 65536)))
    assert capped(*words, story.prefix).err == ""
    append(story.path("threads"), row(999))
    assert "more than 65536 rows with one time" in capped(*words, story.prefix, code=1).err


def test_recordings_together(capped, story):
    answer = json.loads(capped("explain", "--json", *story.copies(1024), mib=768).out)
    assert len(answer["ranks"]) == 1024
    folder = story.prefix.with_name("many")
    for rank in range(16385):
        put(folder / f"{rank}-events.ndjson",
            json.dumps({"type": "header", "time_ns": 1, "rank": rank, "launch": "a"}) + "\n")
    assert "more than 16384 ranks" in capped("explain", folder, code=2).err


def test_more_series_than_are_kept(capped, story):
    for number in range(70_000):
        story.signal(f"steps_{number}", "counter", total=1)
    assert capped("export", "-o", "-", story.save().prefix).out.count('"name":"steps') == 65536


def test_a_trace_of_jobs_that_never_end(gpuwhy, capped, add_hole, tmp_path):
    trace = Trace(gpuwhy)
    for number in range(70_000):
        trace.job(2, "gfx", number, None, None, number=number + 1)
    append(tmp_path / "trace", *(text for _, text in trace.lines))
    add_hole(tmp_path / "trace", then=b"\n")
    run = capped("jobs", "--json", "--from", tmp_path / "trace")
    assert json.loads(run.out)["incomplete"] == 70_000 and re.search("skipped: 1; .*too long", run.err)


def test_a_request(launch):
    def status(size):
        return exchange(run, b"GET /health HTTP/1.0\r\nCookie: ".ljust(size - 4, b"x") + b"\r\n\r\n")[9:12]

    run = launch("cat")
    assert (status(8 * KIB), status(8 * KIB + 1)) == (b"200", b"431")
    run.finish()


def test_a_token_file_without_an_end(capped):
    assert "up to 1000" in capped("serve", "--listen-port", 0, "--listen-token-file", "/dev/zero", code=2).err


@pytest.mark.parametrize("limit, page_of", [
    (8192, lambda count: b"".join(b"e%d 1\n" % number for number in range(count))),
    (256, lambda count: b"# TYPE e histogram\n"
     + b"".join(b'e_bucket{le="%d"} 1\n' % n for n in range(count))),
    (16 * KIB, lambda size: b"e 1\n" + b'e0{a="'.ljust(size - 4, b"x") + b'"} 1\n'),
], ids=["series", "buckets", "line"])
def test_an_engines_page(launch, engine, limit, page_of):  # noqa: F811
    engine.page = page_of(limit)
    run = scrape(launch, engine)
    assert run.signals(lambda signals: signals.named("e") or signals.named("e0"))["errors"] == []
    engine.page = page_of(limit + 1)
    assert run.signals(lambda signals: signals["errors"])["errors"][0]["message"].endswith(": 1")
    run.finish()
