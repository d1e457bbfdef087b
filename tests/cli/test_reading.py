"""Whatever became of a recording on its way here, it gives the same answer or a message."""

import csv
import io
import itertools
import json
import os
import pty
import re
import shutil
import time

import pytest

from support.machine import put
from support.programs import GPUWHY, ROOT, START_NS
from support.stories import Story, explained, frozen_game, gist, thread

TABLES = ["gpu", "procs", "disk", "sys", "threads", "waits"]


@pytest.fixture
def story(gpuwhy):
    return frozen_game(Story(gpuwhy)).save()


def essence(answer):
    return (round(answer["idle_s"], 2), answer["skipped_lines"],
            [(gist(episode), round(episode["start_ns"], -7)) for episode in answer["episodes"]])


def rewrite(story, change, tables=TABLES, start="", **dialect):
    for path in filter(os.path.exists, map(story.path, tables)):
        text = io.StringIO()
        csv.writer(text,
                   **{"lineterminator": "\n", **dialect}).writerows(change(list(csv.reader(path.open()))))
        path.write_bytes((start + text.getvalue()).encode())


def cells(pattern, replacement):
    return lambda rows: [[re.sub(pattern, replacement, cell) for cell in row] for row in rows]


def both(first, second):
    return lambda rows: second(first(rows))


DECIMAL_COMMAS = cells(r"(\d)\.(\d)", r"\1,\2")
SHORT_TIME_NS = cells(r"^\d{19}$", lambda ns: f"{int(ns[0]):.5E}")
DATE = r"^(\d{4})-(\d\d)-(\d\d)T"

RESAVED = {
    "mark and CRLF": (list, dict(start="\ufeff", lineterminator="\r\n")),
    "Macintosh": (list, dict(lineterminator="\r")),
    "semicolons": (DECIMAL_COMMAS, dict(delimiter=";", start="sep=;\n")),
    "quoted commas": (DECIMAL_COMMAS, {}),
    "tabs": (list, dict(delimiter="\t")),
    "quotes": (list, dict(quoting=csv.QUOTE_ALL)),
    "reordered": (lambda rows: [["note", *row[::-1]] for row in rows], {}),
    "blank rows": (lambda rows: [line for row in rows for line in (row, [], [""] * len(row))], {}),
    "title and capitals": (lambda rows: [["My run"], [], [name.upper() for name in rows[0]], *rows[1:]], {}),
    "header again": (lambda rows: rows[:5] + [row[::-1] for row in rows[:1] + rows[5:]], {}),
    "15 digits": (cells(r"^\d{19}$", lambda ns: f"{int(ns[0]):.14E}"), {}),
    "6 digits": (SHORT_TIME_NS, {}),
    "6 digits, written out": (cells(r"^(\d{6})\d{13}$", r"\g<1>" + "0" * 13), {}),
    "thousands": (cells(r"^(\d)(\d{3})$", r"\1,\2"), {}),
    **{spelling: (both(SHORT_TIME_NS, cells(DATE, spelling)), {}) for spelling in [
        r"\1-\2-\3 ", r"\1/\2/\3 ", r"\3.\2.\1 ", r"\2/\3/\1 ", r"\3/\2/\1 ", r"\3-Jan-\1 ",
        r"January \3, \1 "]},
    "zone": (both(SHORT_TIME_NS, cells(r"T08(:.*)", r"T10\1+02:00")), {}),
    "12 hours": (both(SHORT_TIME_NS, cells(r"T08(:.*)", r" 8\1 AM")), {}),
    "minutes, with time_ns": (cells(r"(T\d\d:\d\d):.*", r"\1"), {}),
}


@pytest.mark.parametrize("name", RESAVED)
@pytest.mark.parametrize("tables", [TABLES, ["gpu"]], ids=["all", "one"])
def test_a_resaved_file_gives_the_same_answer(gpuwhy, env, story, name, tables):
    env["TZ"] = "Asia/Kolkata"
    before = essence(explained(gpuwhy, story.prefix))
    change, dialect = RESAVED[name]
    rewrite(story, change, tables, **dialect)
    assert essence(explained(gpuwhy, story.prefix)) == before and len(before[2]) == 1


REFUSED = {
    "day or the month": (both(SHORT_TIME_NS, cells(DATE, r"01/02/\1 ")), {}),
    "decimals or thousands": (cells(r"^(\d)(\d{3})$", r"\1.\2"), dict(delimiter=";")),
    "lost their milliseconds": (both(SHORT_TIME_NS, cells(r"(:\d\d)\.\d+", r"\1")), {}),
    "with seconds": (both(SHORT_TIME_NS, cells(r"(T\d\d:\d\d):.*", r"\1")), {}),
    "time order": (lambda rows: rows[:1] + rows[:0:-1], {}),
    "sort them": (lambda rows: rows + rows[1:], {}),
    "no column 'gpu_util_pct'": (lambda rows: [row[:3] + row[4:] for row in rows], {}),
    "two columns": (lambda rows: [row + row[3:4] for row in rows], {}),
    "'timestamp' column": (lambda rows: rows[1:], {}),
    "no samples": (lambda rows: rows[:1], {}),
}


@pytest.mark.parametrize("named", REFUSED)
def test_what_cannot_be_read_is_refused_with_its_cause(story, named):
    for table in *TABLES[1:], "events":
        story.path(table).unlink()
    rewrite(story, REFUSED[named][0], **REFUSED[named][1])
    run = story.run("explain", code=1)
    assert named in run.err and str(story.prefix) in run.err and run.out == ""


@pytest.mark.parametrize("table, line", [
    ("gpu", b"2027-01-15T08:00:0"), ("gpu", b"\0" * 500), ("threads", b"x" * 70_000),
    ("sys", b"\xff\xfe,1,2"),
    ("gpu", b"2031-01-15T08:00:00.000,0,Card,0,,,,,,,,,,1926230400000000000,ok,,"),
    ("gpu", b"2021-01-15T08:00:00.000,0,Card,0,,,,,,,,,,1610697600000000000,ok,,"),
    ("gpu", b"2027-01-15T08:00:03.000,0,Card,9x,,,,,,,,,,1800000003000000000,ok,,"),
    ("events", b'{"type":"peer","ti'), ("events", b"[" * 100_000), ("events", b" " * 5_000_000 + b"1")],
    ids=lambda value: repr(value)[:24])
def test_a_damaged_line_is_skipped_and_counted(gpuwhy, story, table, line):
    idle_s, _, episodes = essence(explained(gpuwhy, story.prefix))
    lines = story.path(table).read_bytes().splitlines()
    story.path(table).write_bytes(b"\n".join([*lines[:6], line, *lines[6:], b""]))
    assert essence(explained(gpuwhy, story.prefix)) == (idle_s, 1, episodes)
    assert f"line {min(len(lines), 6) + 1} is the first" in story.run("explain").err


def test_a_file_that_is_still_growing_can_end_anywhere(gpuwhy, story):
    whole = story.path("gpu").read_bytes()
    for length in [*range(0, 260, 37), *range(len(whole) - 95, len(whole), 4)]:
        story.path("gpu").write_bytes(whole[:length])
        answer = explained(gpuwhy, story.prefix)
        assert answer["skipped_lines"] == 0 and len(answer["episodes"]) == (length > 300)


def test_any_subset_of_the_files_is_explained(gpuwhy, story):
    files = {table: story.path(table).read_bytes() for table in ["gpu", "sys", "threads", "waits", "events"]}
    for kept in itertools.product([False, True], repeat=len(files)):
        has = dict(zip(files, kept))
        for table, contents in files.items():
            put(story.path(table), contents if has[table] else None)
        causes = [episode["cause"] for episode in explained(gpuwhy, story.prefix)["episodes"]]
        # Without the events, nothing says that the program had ended well.
        stall = causes if has["events"] else causes[:-1]
        assert stall == ["lock_wait" if has["waits"] or has["threads"] else "unknown"] * has["gpu"], has


@pytest.mark.parametrize("zone", ["UTC", "America/New_York"])
def test_monitors_own_files_with_a_repeated_hour_and_several_runs(gpuwhy, env, zone):
    env["TZ"] = zone
    story = Story(gpuwhy, as_monitor=True)
    story.now_ns, story.utc_offset_s = (1793512800 - 6) * 10**9, -4 * 3600  # summer time ends in six seconds
    healthy = thread(cpu=95, waits="sleep"), thread(103, "audio", cpu=100)
    stalled = thread(), thread(102, "loader", cpu=100), healthy[1]
    story.play(4, 95, *healthy).play(1.5, 0, *stalled)
    story.utc_offset_s -= 3600
    story.play(1.5, 0, *stalled).play(4, 95, *healthy).play(1, 0, thread(waits="sleep"))
    story.now_ns += 300 * 10**9
    answer = story.play(2, 0, thread(cpu=100)).play(4, 95, *healthy).explain("--run", "all")
    episode, tail = answer["episodes"]
    assert tail["cause"] == "sleeping"
    assert gist(episode) == ("lock_wait", "cpu_bound", 102) and answer["runs"] == 2
    assert episode["end_ns"] - episode["start_ns"] == pytest.approx(3 * 10**9, rel=0.1)
    assert episode["start_ns"] / 1e9 == pytest.approx(1793512798 - 4 * 3600 * (zone == "UTC"), abs=0.2)


def test_a_stall_outlasts_the_feeders_rows(gpuwhy):
    healthy = thread(cpu=95, waits="sleep"), thread(103, "audio", cpu=100)
    story = Story(gpuwhy, as_monitor=True).play(5, 95, *healthy)
    story.play(300, 0, thread(waits="sleep"), healthy[1]).play(50, 95, *healthy)
    assert [gist(episode) for episode in story.explain()["episodes"]] == [("sleeping", "sleeping", 100)]


@pytest.mark.parametrize("pause_s", [0.7, -86400])
def test_appended_runs_are_each_judged_by_their_own_pace(gpuwhy, story, pause_s):
    story.now_ns += int(pause_s * 10**9)
    answer = story.begin_run().play(8, 40, thread(cpu=41, waits="network", wakes=20)).explain("--run", "all")
    assert (answer["runs"], len(answer["episodes"]), answer["steady"]["cause"]) == (2, 1, "network_wait")


def test_a_recording_goes_by_any_of_its_names(gpuwhy, env, story, tmp_path):
    older = Story(gpuwhy, "older").play(3, 90).save()
    for path in tmp_path.glob("older*"):
        os.utime(path, (0, time.time() - 100))
    env["MONITOR_LOG_DIR"] = str(tmp_path)
    for words in [story.path("gpu")], [story.path("waits")], [story.path("events")], [tmp_path], []:
        assert explained(gpuwhy, *words)["episodes"][0]["cause"] == "lock_wait"
    older.path("gpu").rename(tmp_path / "copy.txt")
    assert explained(gpuwhy, tmp_path / "copy.txt")["duration_s"] == 2.5


@pytest.mark.parametrize("words, code, named", [
    (["nothing"], 1, "no recording"), (["."], 1, "no recording in"),
    (["../x", "--progress", "stpes"], 2, "stpes"),
    (["../x", "--thread", "nobody"], 2, "nobody"), (["../x", "-g", "3"], 2, "no GPU 3"),
    (["../x", "--jsno"], 2, "--jsno"),
    (["../utf16.csv"], 1, "UTF-16"), (["../pipe.csv"], 1, "plain file"),
    (["../later"], 1, "format version 9")])
def test_mistakes_are_named(gpuwhy, story, tmp_path, words, code, named):
    (tmp_path / "empty").mkdir()
    (tmp_path / "utf16.csv").write_text(story.path("gpu").read_text(), encoding="utf-16")
    put(tmp_path / "later-events.ndjson", f'{{"type":"header","time_ns":{START_NS},"format_version":9}}\n')
    os.mkfifo(tmp_path / "pipe.csv")
    run = gpuwhy.exactly(GPUWHY, "explain", *words, cwd=tmp_path / "empty").finish(code)
    assert named in run.err and run.err.count("\n") == 1


def test_names_stay_text_and_json_stays_english(gpuwhy, env):
    name = "a,\x1b[2J\"b"
    story = Story(gpuwhy).event("name", table="threads", pid=100, tid=102, cell="a__[2J_b", name=name)
    env["LANG"] = "pt_BR"
    episode, = frozen_game(story, "a__[2J_b").explain()["episodes"]
    assert episode["culprit"]["name"] == name and episode["summary"].startswith("main thread")
    assert 'a,?[2J"b' in story.run("explain").out and "A GPU trabalhou" in story.run("explain").out


def test_long_work_has_a_progress_bar_only_on_a_terminal(gpuwhy, env, story):
    env.update(gpuwhy.stepped_env, STEPPED_CLOCK_READ_NS="100000000")
    assert story.run("explain").err == ""
    screen, terminal = pty.openpty()
    gpuwhy.exactly(GPUWHY, "explain", story.prefix, stderr=terminal).finish()
    assert re.fullmatch(rb"(\rreading \[[#-]+\] +\d+%)+\r\x1b\[K", os.read(screen, 65536))


@pytest.mark.parametrize("name, expected", [
    ("healthy", []), ("gil", [("gil_wait", "cpu_bound", "python3")]),
    ("prefetch", [("lock_wait", "disk_io", "worker")]),
    ("hogs", [("cpu_starved", "cpu_starved", "planted")])])
def test_recordings_of_real_programs_in_format_1(gpuwhy, name, expected):
    """These are from the accuracy benchmark, and stay as they are for good. None saw its program start."""
    answer = explained(gpuwhy, ROOT / "tests/recordings" / name)
    losses = [loss for loss in answer["losses"] if loss["phase"] == "running" and loss["seconds"] > 1]
    losses.sort(key=lambda loss: not loss["episode_count"])
    assert [(*gist(loss)[:2], loss["culprit"]["name"]) for loss in losses[:1]] == expected
    assert answer["skipped_lines"] == 0


@pytest.mark.parametrize("loads, stalled", [([93] * 4, [93, 93, 0, 93]), ([3, 93], [3, 0])])
def test_monitors_gpus_each_have_their_own_time(gpuwhy, loads, stalled):
    story = Story(gpuwhy, as_monitor=True).play(5, loads, thread(cpu=95, waits="sleep"))
    answer = story.play(4, stalled, thread(waits="disk")).play(5, loads,
                                                               thread(cpu=95, waits="sleep")).explain()
    assert [(e["cause"], e["gpu_index"]) for e in answer["episodes"]] == [("disk_io", stalled.index(0))]
    assert answer["episodes"][0]["idle_s"] == pytest.approx(4, abs=0.3) and answer["skipped_lines"] == 0


def test_a_faster_loop_in_whole_seconds_adds_no_time(gpuwhy):
    Story(gpuwhy, as_monitor=True, interval_ms=1000).play(600, None).save().path("sys").unlink()
    slower = Story(gpuwhy, "y", as_monitor=True, interval_ms=1250).play(600, 90).save()
    slower.path("gpu").rename(gpuwhy.folder / "x.csv")
    assert explained(gpuwhy, gpuwhy.folder / "x")["duration_s"] == pytest.approx(600, abs=2)


def test_many_ranks_need_few_descriptors(gpuwhy, story):
    run = gpuwhy.exactly("sh", "-c", 'ulimit -n 32; exec "$@"', "sh", GPUWHY, "explain", *story.copies(40))
    assert run.finish().out.startswith("40 GPUs worked")


def test_what_a_later_version_adds_is_passed_over(gpuwhy, tmp_path):
    later = shutil.copytree(ROOT / "tests/formats/recording-1", tmp_path / "later")
    before = explained(gpuwhy, later / "x")
    for path in later.glob("x*"):
        first, *lines = path.read_text().splitlines()
        if path.suffix == ".csv":
            lines = [first + ",novel", *(line + ",7" for line in lines)]
        else:
            unknown = json.dumps({**json.loads(first), "type": "novel"})
            lines = [line[:-1] + ',"novel":{"a":[1]}}' for line in (first, unknown, *lines)]
        path.write_text("".join(line + "\n" for line in lines))
    put(later / "x-novel.csv", "timestamp,novel\n")
    assert explained(gpuwhy, later / "x") == before and before["episodes"]


@pytest.mark.parametrize("lost_digits", [1, 4, 10])
@pytest.mark.parametrize("ending", ["", "\n"], ids=["growing", "mended"])
def test_a_time_that_was_cut_costs_no_other_row(gpuwhy, lost_digits, ending):
    story = Story(gpuwhy).play(3, 90, thread(cpu=90))
    before = story.explain()
    header, first, second, *_ = story.path("disk").read_text().splitlines()
    story.path("disk").write_text(f"{header}\n{first}\n{second[:-lost_digits]}{ending}")
    answer = explained(gpuwhy, story.prefix)
    assert (answer["skipped_lines"], answer["runs"], answer["start_ns"]) == (0, 1, before["start_ns"])


def test_a_newer_table_of_something_else_is_no_recording(gpuwhy, story):
    story.save()
    (gpuwhy.folder / "loss.csv").write_text("timestamp,loss\n2027-01-15T08:00:00.500,0.5\n")
    assert explained(gpuwhy, gpuwhy.folder)["episodes"] == story.explain()["episodes"]
