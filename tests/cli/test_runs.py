"""Where `run` puts its files, and how runs, ranks and parts are found again."""

import gzip
import json
import os
import re
import shutil
import stat
import subprocess

import pytest

from support.machine import put, put_all
from support.programs import GPUWHY, Recording, wait_for
from support.runs import NOBODY, needs_root
from support.stories import MAIN, Story, explained, frozen_game, thread

READERS = [["explain"], ["report", "-o", "-"], ["export", "-o", "-"], ["top", "--once"]]


def start(gpuwhy, output, *command, options=(), variables=(), **popen):
    return gpuwhy.exactly("env", *variables, GPUWHY, "run", "-i", 100, "--listen-port", "off", "-o", output,
                          *options, "--", *command, cwd=gpuwhy.folder, **popen)


def ask(gpuwhy, *words, code=0):
    return gpuwhy.exactly(GPUWHY, *words, cwd=gpuwhy.folder).finish(code)


def runs_in(folder):
    found = [Recording(str(path).removesuffix("-events.ndjson")) for path in folder.glob("*-events.ndjson")]
    return sorted(found, key=lambda run: run.header["time_ns"])


def test_the_programs_own_files_of_that_name_are_left_alone(gpuwhy, nvml, tmp_path):
    nvml.card()
    (tmp_path / "train").mkdir()
    start(gpuwhy, "train", "sh", "-c", "echo epoch,loss >train.csv; echo 1,0.5 >>train.csv").finish()
    assert (tmp_path / "train.csv").read_text() == "epoch,loss\n1,0.5\n"
    assert not os.listdir(tmp_path / "train")
    run, = runs_in(tmp_path / "train.gpuwhy")
    assert run.rows("gpu") and stat.S_IMODE((tmp_path / "train.gpuwhy").stat().st_mode) == 0o700
    for name in "train", "train/", "train.gpuwhy":
        assert json.loads(ask(gpuwhy, "explain", "--json", name).out) == explained(gpuwhy, run.prefix)


@pytest.mark.parametrize("how", ["rewritten", "appended to", "replaced"])
def test_a_file_that_another_program_takes_is_no_longer_written(gpuwhy, nvml, how):
    nvml.card()
    run = gpuwhy.stepped("gpu").tick()
    if how == "replaced":
        put(run.path("gpu"), "epoch,loss\n")
    else:
        with run.path("gpu").open(how[0].replace("r", "w")) as file:
            file.write("epoch,loss\n")
    run.tick(3)
    assert run.path("gpu").read_text().endswith("epoch,loss\n") and "another program has changed" in run.err


def test_each_run_has_its_own_files_and_the_latest_is_taken(gpuwhy, tmp_path):
    for _ in range(3):
        start(gpuwhy, "train", "true").finish()
    starts = [int(run.rows("sys")[0]["time_ns"]) for run in runs_in(tmp_path / "train.gpuwhy")]
    for words, expected in ([], 2), (["--run", 1], 0), (["--run", -2], 1):
        answer = ask(gpuwhy, "explain", "--json", "train", *words)
        assert json.loads(answer.out)["start_ns"] == starts[expected]
        assert ("the latest of 3 runs" in answer.err) == (not words)
    assert "has no run 4; it has 3" in ask(gpuwhy, "explain", "train", "--run", 4, code=2).err


def test_a_users_own_dated_name_may_have_later_runs(gpuwhy, tmp_path):
    (tmp_path / "logs").mkdir()
    dated = Story(gpuwhy, "logs/night-20270104-120000").play(5, 90)
    between = Story(gpuwhy, "logs/other")
    between.now_ns += 3600 * 10**9
    dated.now_ns += 7200 * 10**9
    dated.begin_run().play(5, 90)
    dated.lines["events"] = [line.replace('": ', '":') for line in dated.lines["events"]]
    dated.save()
    between.lines.clear()
    between.begin_run().play(5, 90).save()
    assert "night-20270104" in ask(gpuwhy, "explain", "logs").err


def test_all_runs_together_have_failed_if_one_has(gpuwhy):
    story = Story(gpuwhy).play(10, 95, thread(cpu=95)).exit(1)
    story.now_ns += 10**10
    story.begin_run().play(10, 95, thread(cpu=95)).exit().save()
    assert json.loads(ask(gpuwhy, "explain", "--json", "x", "--run", "all").out)["status"] == "failed"


def test_appended_runs_are_not_pooled(gpuwhy):
    def play(name, *rates):
        story = Story(gpuwhy, name)
        for number, rate in enumerate(rates):
            (story.begin_run() if number else story).play(20, 95, thread(cpu=95), progress=rate)
        return story.save().prefix

    before, after = play("before", 100), play("after", *[100] * 9, 57)
    words = "compare", "--threshold", 10, "--progress", "steps", before, after
    assert "has 10 runs, and this is the latest" in ask(gpuwhy, *words, code=3).err
    ask(gpuwhy, *words, "--run", "1,9")


@pytest.mark.parametrize("rank, count", [("RANK", "WORLD_SIZE"), ("SLURM_PROCID", "SLURM_NTASKS"),
                                         ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE")])
@pytest.mark.parametrize("output", ["train", "train.csv"])
def test_ranks_that_share_a_name_each_get_their_files(gpuwhy, tmp_path, rank, count, output):
    for launch in range(2):
        ranks = [start(gpuwhy, output, "sh", "-c", "echo started; cat", stdin=subprocess.PIPE,
                       options=["--signals", "last.json"], variables=[f"{rank}={number}", f"{count}=3"])
                 for number in range(3)]
        wait_for(lambda: all(run.out or run.process.poll() is not None for run in ranks))
        for run in ranks:
            run.process.communicate()
            assert run.finish().out == "started\n"
    assert sorted(path.name for path in tmp_path.glob("last*")) == [
        "last-rank1.json", "last-rank2.json", "last.json"]
    assert len(json.loads(ask(gpuwhy, "explain", "--json", "train").out)["ranks"]) == 3
    assert "has 3 ranks, and this is only the first" in ask(gpuwhy, "stacks", "train", "nobody", code=1).err


def start_ranks(gpuwhy, output, count, *command):
    for number in range(count):
        variables = [f"RANK={number}", f"WORLD_SIZE={count}"]
        start(gpuwhy, output, *command, variables=variables).process.wait()


@pytest.mark.parametrize("counts", [(4, 2), (3, 1), (1, 3)])
def test_the_ranks_of_another_launch_are_left_out(gpuwhy, counts):
    for count, command in zip(counts, ["false", "true"]):
        start_ranks(gpuwhy, "w.csv", count, command)
    answer = json.loads(ask(gpuwhy, "explain", "--json", "w").out)
    assert answer["status"] != "failed" and len(answer.get("ranks") or [0]) == counts[1]


def test_a_rank_that_did_not_start_again_is_left_out_too(gpuwhy):
    start_ranks(gpuwhy, "w.csv", 2, "false")
    start(gpuwhy, "w.csv", "true", variables=["RANK=0", "WORLD_SIZE=2"]).finish()
    assert json.loads(ask(gpuwhy, "explain", "--json", "w").out)["status"] != "failed"


@pytest.mark.parametrize("output", ["w", "w.csv"])
def test_hosts_of_one_job_may_be_in_different_steps_and_restarts(gpuwhy, output):
    for number, command in enumerate(["false", "true"]):
        variables = [f"{name}={number}" for name in ("RANK", "SLURM_STEP_ID", "TORCHELASTIC_RESTART_COUNT")]
        start(gpuwhy, output, command, variables=[*variables, "WORLD_SIZE=2"]).finish(command == "false")
    assert json.loads(ask(gpuwhy, "explain", "--json", output).out)["status"] == "failed"


def test_a_rank_that_starts_first_is_not_taken_for_one_that_an_earlier_launch_lacked(gpuwhy, tmp_path):
    for number, start_s in (0, 0), (1, 1000), (0, 1001):
        story = Story(gpuwhy, f"run-rank{number}-20270104-{100000 + start_s}")
        story.now_ns += start_s * 10**9
        story.lines.clear()
        header = json.loads(story.begin_run().lines["events"][0])
        story.lines["events"][0] = json.dumps(header | dict(rank=number, launch="l"))
        story.play(20, 95, thread(cpu=95)).exit(number).save()
        for path in tmp_path.glob(f"{story.prefix.name}*"):
            os.utime(path, ns=(story.now_ns, story.now_ns))
    assert explained(gpuwhy, tmp_path)["status"] == "failed"


@pytest.mark.parametrize("output, options", [("w.csv", []), ("w", ["--max-size", "1M"])])
def test_an_earlier_run_is_refused_where_its_ranks_cannot_be_paired(gpuwhy, output, options):
    for count in 1, 2, 2:
        for number in range(count):
            variables = [f"RANK={number}", f"WORLD_SIZE={count}"]
            start(gpuwhy, output, "true", options=options, variables=variables).finish()
    assert "cannot be counted" in ask(gpuwhy, "explain", "w", "--run", -2, code=2).err
    ask(gpuwhy, "explain", "w")


def test_compare_does_not_pass_on_one_rank_of_several(gpuwhy):
    for name, count in ("a", 2), ("b", 1):
        for number in range(count):
            story = Story(gpuwhy, f"{name}-rank{number}")
            story.event("rank", pid=MAIN, launcher="torch", job="j", rank=number, world_size=2)
            header = json.loads(story.lines["events"][0])
            story.lines["events"][0] = json.dumps(header | dict(host=f"box{number}", rank=number, launch="l"))
            story.play(20, 95, thread(cpu=95), progress=100, procs={MAIN: ("app", 2000)}).exit().save()
    ask(gpuwhy, "compare", "--threshold", 5, "a", "a")
    ask(gpuwhy, "compare", "--threshold", 5, "a", "b", code=1)
    assert "Ranks of its job that are not in the recording: 1." in explained(gpuwhy, story.prefix)["verdict"]


def test_the_script_of_sbatch_is_no_rank(gpuwhy, tmp_path):
    batch = ["ENVIRONMENT=BATCH", "SLURM_JOB_ID=5", "SLURM_PROCID=0", "SLURM_NTASKS=4"]
    start(gpuwhy, "a", "true", options=["--signals", "seed1.json"], variables=batch).finish()
    assert [path.name for path in tmp_path.glob("seed*")] == ["seed1.json"]
    batch.append("SLURM_STEP_ID=0")
    start(gpuwhy, "a", "true", options=["--signals", "seed1.json"], variables=batch).finish()
    assert (tmp_path / "seed1-rank0.json").exists()


def test_tasks_that_share_a_name_and_are_no_ranks_all_start(gpuwhy, tmp_path):
    tasks = [start(gpuwhy, "array.csv", "sh", "-c", "echo started; cat", stdin=subprocess.PIPE)
             for _ in range(3)]
    wait_for(lambda: all(task.out or task.process.poll() is not None for task in tasks))
    for task in tasks:
        task.process.communicate()
        assert task.finish().out == "started\n"
    assert sum("so this run is in ./array-2" in task.err for task in tasks) == 2
    assert len(runs_in(tmp_path)) == 3


@pytest.mark.parametrize("script, code", [(None, 127), ("#!/no/such/shell", 127), ("", 126)])
def test_a_command_that_cannot_start_is_a_run_that_failed(gpuwhy, tmp_path, script, code):
    options = "-q", "--signals", "last.json"
    start(gpuwhy, "train", "true", options=options).finish()
    if script is not None:
        put(tmp_path / "job", script)
        (tmp_path / "job").chmod(0o755 if script else 0o644)
    assert start(gpuwhy, "train", "./job", options=options).finish(code).err.count("\n") == 1
    assert json.loads((tmp_path / "last.json").read_text())["explanation"]["status"] == "failed"
    assert f"failed, with status {code}" in " ".join(ask(gpuwhy, "explain", "train").out.split())


@needs_root
@pytest.mark.parametrize("options", [[], ["--max-size", "1M"]])
def test_files_in_another_users_run_folder_are_private(gpuwhy, open_folder, options):
    (open_folder / "train.gpuwhy").mkdir()
    os.chmod(open_folder / "train.gpuwhy", 0o777)
    os.chown(open_folder / "train.gpuwhy", 4001, 4001)
    run = gpuwhy.exactly(shutil.copy(GPUWHY, open_folder), "run", "-q", "--listen-port", "off", "-o", "train",
                         "--sysfs", open_folder, *options, "sh", "-c", "umask", cwd=open_folder, user=NOBODY,
                         umask=0o22)
    assert run.finish().out == "0022\n"
    assert {stat.S_IMODE(path.stat().st_mode) for path in open_folder.glob("train.gpuwhy/*")} == {0o600}


def test_a_recording_counts_once_however_many_of_its_files_are_named(gpuwhy, tmp_path):
    for name in "rank0", "rank1":
        frozen_game(Story(gpuwhy, name)).save()
    assert len(json.loads(ask(gpuwhy, "explain", "--json", *tmp_path.glob("rank*")).out)["ranks"]) == 2


def test_a_rolling_folder_is_one_recording(gpuwhy, nvml, tmp_path):
    nvml.card()
    gpuwhy.record("-q", "-o", tmp_path / "rolling", "--max-size", "1M", "-d", 600)
    parts = runs_in(tmp_path / "rolling")
    answer = explained(gpuwhy, tmp_path / "rolling")
    assert len(parts) > 2 and answer["incomplete"] is None
    assert answer["duration_s"] == pytest.approx(sum(len(part.rows("gpu")) for part in parts) / 2, abs=2)


@pytest.mark.parametrize("is_told", [True, False], ids=["told", "as first released"])
def test_runs_in_a_rolling_folder_are_not_pooled_even_if_their_clocks_agree(gpuwhy, tmp_path, is_told):
    for command in "false", "true":
        start(gpuwhy, "job", command, options=["--max-size", "1M"]).finish(command == "false")
    for path in tmp_path.glob("job.gpuwhy/*-events.ndjson"):
        text = re.sub(r'"anchor_ns":\d+', '"anchor_ns":1', path.read_text())
        path.write_text(text if is_told else text.replace(',"continued":false', ""))
    assert json.loads(ask(gpuwhy, "explain", "--json", "job", "--run", -2).out)["status"] == "failed"


def test_a_rolling_recording_says_that_its_start_is_gone(gpuwhy, nvml, tmp_path):
    nvml.card(utilization="95 7")
    gpuwhy.record("-q", "-o", tmp_path / "machine", "--max-size", "64K", "-d", 600)
    answer = ask(gpuwhy, "explain", "--json", "machine")
    assert "the start of its run was deleted" in answer.err and json.loads(answer.out)["incomplete"] is None

    run = gpuwhy.stepped_exactly(GPUWHY, "run", "-q", "--listen-port", "off", "-o", tmp_path / "job",
                                 "--max-size", "64K", "-i", 500, "--", "sh", "-c", "cat",
                                 stdin=subprocess.PIPE)
    run.tick(600)
    assert explained(gpuwhy, tmp_path / "job")["incomplete"] == "hit_limit"
    ask(gpuwhy, "explain", "job", "--fail-on", "failed", code=1)


def pack(story):
    for path in story.prefix.parent.glob("x[.-]*"):
        path.with_name(path.name + ".gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()


def test_gzipped_files_read_as_plain_ones(gpuwhy, tmp_path):
    story = frozen_game(Story(gpuwhy))
    plain = story.explain()
    pack(story)
    assert explained(gpuwhy, story.prefix) == explained(gpuwhy, tmp_path / "x.csv.gz") == plain
    subprocess.run(["gunzip", "-k", tmp_path / "x-events.ndjson.gz"], check=True)
    assert explained(gpuwhy, story.prefix) == plain


def test_a_packed_run_and_a_later_one_of_its_name_stay_apart(gpuwhy, tmp_path):
    packed = frozen_game(Story(gpuwhy)).save()
    earlier = explained(gpuwhy, packed.prefix)
    pack(packed)
    later = Story(gpuwhy).play(20, 95).explain()
    assert explained(gpuwhy, tmp_path / "x.csv.gz") == earlier and later["status"] != earlier["status"]


def test_a_gzipped_file_that_is_cut_is_not_taken_for_whole(gpuwhy, tmp_path):
    story = Story(gpuwhy).play(600, 95, thread(cpu=95)).save()
    pack(story)
    os.truncate(tmp_path / "x.csv.gz", (tmp_path / "x.csv.gz").stat().st_size // 2)
    assert explained(gpuwhy, story.prefix)["incomplete"] == "cut_short"


def test_a_recording_that_was_cut_short_says_so_everywhere(gpuwhy, nvml, tmp_path):
    nvml.card(utilization="95 7")
    gpuwhy.record("-o", tmp_path / "whole.csv", "-d", 10)
    killed = gpuwhy.stepped().tick(20)
    assert explained(gpuwhy, killed.prefix)["incomplete"] == "growing"
    assert "had not ended" in ask(gpuwhy, "report", "-o", "-", killed.prefix).out
    killed.process.kill()
    killed.process.wait()
    assert explained(gpuwhy, tmp_path / "whole")["incomplete"] is None
    answer = explained(gpuwhy, killed.prefix)
    assert answer["incomplete"] == "cut_short" and answer["verdict"].startswith("The recording was cut short")
    for words in READERS:
        assert "cut short" in ask(gpuwhy, *words, killed.prefix).err
    assert "cut short" in ask(gpuwhy, "compare", "--threshold", 50, "whole", "x", code=1).err


def test_series_past_the_limit_do_not_pass_for_the_same(gpuwhy):
    def play(name, last):
        story = Story(gpuwhy, name).play(3, 95, thread(cpu=95))
        for number in range(66_000):
            story.signal(f"time_{number}_nanoseconds", "counter", total=last if number > 65_900 else 100)
        return story.play(1, 95, thread(cpu=95)).save().prefix
    before, after = play("a", 100), play("b", 400)
    assert "hit a limit" in ask(gpuwhy, "compare", "--threshold", 10, before, after, code=1).err


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can plant another user's link")
@pytest.mark.parametrize("link, words", [
    ("x-sys.csv", ["record", "-d", 1, "-o", "x.csv"]), ("x-events.ndjson", ["record", "-d", 1, "-o", "x"]),
    ("folder", ["record", "-d", 1, "-o", "folder/x"]),
    ("folder", ["serve", "--listen-port", 0, "-d", 1, "-o", "folder/in/x"]),
    ("train.gpuwhy", ["run", "-o", "train", "--listen-port", "off", "true"]),
    ("folder", ["run", "-o", "/dev/null", "--signals", "folder/s.json", "--listen-port", "off", "true"]),
    ("folder", ["report", "-o", "folder/file", "story"]),
    ("folder", ["export", "-o", "folder/t.json", "story"])])
def test_nothing_is_written_through_another_users_link(gpuwhy, tmp_path, link, words):
    frozen_game(Story(gpuwhy, "story")).save()
    victim = tmp_path / "victim"
    put(victim / "file", "")
    (tmp_path / link).symlink_to(victim if link in ("folder", "train.gpuwhy") else victim / "file")
    os.lchown(tmp_path / link, NOBODY, NOBODY)
    assert "another user's symbolic link" in ask(gpuwhy, *words, code=1).err
    assert [(path.name, path.stat().st_size) for path in victim.iterdir()] == [("file", 0)]


@pytest.mark.parametrize("table", ["gpu", "threads", "events"])
def test_a_report_replaces_no_file_of_any_recording(gpuwhy, table):
    story, other = (frozen_game(Story(gpuwhy, name)).save() for name in "xy")
    before = other.path(table).read_bytes()
    assert "is part of a recording" in story.run("report", "-o", other.path(table), code=2).err
    assert other.path(table).read_bytes() == before


def test_a_report_replaces_an_empty_file_and_a_link_but_not_what_that_leads_to(gpuwhy, tmp_path):
    story = frozen_game(Story(gpuwhy)).save()
    put(tmp_path / "empty", "")
    (tmp_path / "link").symlink_to(tmp_path / "empty")
    story.run("report", "-o", tmp_path / "link")
    assert (tmp_path / "empty").read_text() == ""
    story.run("report", "-o", tmp_path / "empty")
    assert (tmp_path / "empty").read_text() == (tmp_path / "link").read_text() != ""


@pytest.mark.parametrize("command", ["report", "export"])
def test_nor_a_log_or_a_file_that_only_has_the_default_name(gpuwhy, tmp_path, command):
    log = "index, utilization.gpu [%]\n" + "0, 90 %\n" * 9
    beside = tmp_path / ("smi-report.html" if command == "report" else "smi-trace.json")
    put_all(tmp_path, {"smi.csv": log, beside.name: "mine"})
    assert "is a trace or a log" in ask(gpuwhy, command, "smi.csv", "-o", "smi.csv", code=2).err
    assert "another program's file" in ask(gpuwhy, command, "smi.csv", code=2).err
    assert ((tmp_path / "smi.csv").read_text(), beside.read_text()) == (log, "mine")
    beside.chmod(0o600)
    ask(gpuwhy, command, "smi.csv", "-o", beside)
    ask(gpuwhy, command, "smi.csv")
    assert beside.stat().st_size > 100 and beside.stat().st_mode & 0o777 == 0o600


def test_a_run_that_was_appended_last_is_the_latest(gpuwhy):
    for output, status in ("n.csv", 1), ("n", 2), ("n.csv", 3):
        ask(gpuwhy, "run", "--listen-port", "off", "-o", output, "sh", "-c", f"exit {status}", code=status)
    assert json.loads(ask(gpuwhy, "explain", "n", "--json").out)["exit_status"] == 3


def test_a_run_that_could_write_nothing_is_not_replaced_by_the_one_before(gpuwhy, tmp_path):
    ask(gpuwhy, "run", "--listen-port", "off", "-o", "n", "true")
    empty = tmp_path / "n.gpuwhy/run-20990101-000000-events.ndjson"
    empty.touch()
    os.utime(empty, (2**32, 2**32))
    assert "run-20990101-000000" in ask(gpuwhy, "explain", "n", code=1).err
    ask(gpuwhy, "explain", "n", "--run", -2)
