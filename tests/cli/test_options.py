import os
import pwd
import re

import pytest

from support.help import help_of, listed_commands, listed_options
from support.programs import GPUWHY, ROOT, Recording


def written(folder):
    return sorted(path.name for path in folder.glob("x*"))


@pytest.mark.parametrize("words, named", [
    ("-i 99", "-i/--interval"), ("--interval abc", "--interval"), ("-i 0.5", "use 500"),
    ("-i -5", "-i"), ("-i 99999999999999999999", "-i"), ("-i 1e3", "-i"),
    ("-d -1", "-d/--duration"), ("-d 1,5", "'1,5'"), ("-d nan", "-d"), ("-d 5.", "-d"),
    ("-g x", "-g/--gpu"), ("-g 0,", "-g"), ("-g 64", "-g"), ("-g 1", "no GPU 1"),
    ("-b voodoo", "nvidia, nouveau, amd"), ("-p some", "-p/--procs"), ("-S none", "-S/--sys"),
    ("-t -1", "-t/--top"), ("-f pid:x", "-f/--filter"), ("-f name:", "-f"), ("-f ,", "-f"),
    ("-f ...", "-f"), ("-f 0", "-f"), ("-f pid:4194305", "-f"), ("-D ,", "-D"),
    ("-D sdz", "no disk 'sdz'"), ("-D sda1", "partition"), ("-x", "-x"), ("-P", "-f pid:N"),
    ("-qx", "-x"),
    ("--bogus=1", "--bogus"), ("--inter 500", "--inter"), ("--quiet=yes", "--quiet"),
    ("-i", "-i/--interval needs a value"), ("--output=", "--output"), ("bogus", "bogus"),
    ("-q gpu", "'gpu' must come before"), ("disk -D off", "--disk off"),
    ("proc -p off", "--procs off"), ("sys -S off", "--sys off"), ("gpu -f x", "--filter"),
    ("--sysfs /no/such", "--sysfs"), ("--procfs /no/such", "--procfs"), ("-o .", "--output"),
    ("-o /dev/stdout", "--output"), ("-t \x1b[2J\n", "?[2J?"),
    ("-p 4242", "use --pid 4242"), ("--pid game", "--pid"), ("--quite", "did you mean --quiet?"),
    ("--dur=1", "did you mean --duration?"), ("--disks all", "did you mean --disk?"),
])
def test_a_bad_option_gets_one_line_that_names_it(gpuwhy, procfs, sysfs, tmp_path, words, named):
    sysfs.amd()
    procfs.disks(sda=(0,) * 5, sda1=(0,) * 5)
    run = gpuwhy.exactly(GPUWHY, "record", *words.split(" ")).finish(2)
    assert named in run.err and run.err.count("\n") == 1 and run.out == ""
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize("name", ["MONITOR_THREADS_MIN_PCT", "MONITOR_THREADS_HOLD_S",
                                  "GPUWHY_THREADS_MIN_PCT", "GPUWHY_THREADS_HOLD_S"])
def test_a_bad_variable_is_named(gpuwhy, env, name):
    env[name] = "lots"
    assert name in gpuwhy.record("sys", code=2).err


@pytest.mark.parametrize("words, tables", [
    ("", "gpu procs disk sys"), ("all -f 7", "gpu procs disk sys threads waits"), ("gpu", "gpu"),
    ("disk", "disk"), ("proc", "procs"), ("sys", "sys"), ("sys -f pid:7", "sys threads waits"),
    ("sys --pid 7", "sys threads waits"),
    ("sys -f chrome", "sys"), ("-p off -D off", "gpu sys"), ("--sys off", "gpu procs disk"),
])
def test_each_subcommand_writes_its_files(gpuwhy, procfs, nvml, tmp_path, words, tables):
    nvml.card()
    run = gpuwhy.record(*words.split())
    tables += " sensors" * ("gpu" in tables)
    assert written(tmp_path) == sorted(run.path(t).name for t in tables.split() + ["events"])
    assert run.header["tables"] == tables.split()
    assert bool(nvml.calls()) == ("gpu" in tables or "procs" in tables)


def test_long_forms(gpuwhy, procfs, nvml, tmp_path):
    nvml.card()
    nvml.card(compute=nvml.processes({7: 1, 8: 2}))
    run = gpuwhy.exactly(
        GPUWHY, "record", "--interval", 250, "--duration=.5", "--output", tmp_path / "x", "--gpu", 1,
        "--backend", "nvidia", "--procs", "compute", "--filter", 8, "--disk", "/dev/sda",
        "--sys", "off", "--top", 0, "--quiet", fast=True).finish()
    assert run.column("gpu", "gpu_index") == ["1"] * 3
    assert run.column("procs", "pid") == ["8"] * 3
    assert run.out == run.err == ""


def test_roots_by_option_beat_the_variables(gpuwhy, sysfs, procfs, env, tmp_path):
    sysfs.amd()
    env["GPUWHY_SYSFS"] = str(tmp_path / "no-sys")
    env["MONITOR_PROC_ROOT"] = env.pop("GPUWHY_PROCFS")
    run = gpuwhy.exactly(GPUWHY, "--sysfs", sysfs.root, "record", "-d", 1, "-o", tmp_path / "x",
                         fast=True).finish()
    assert run.column("gpu", "gpu_name")[0] == "Radeon Test"
    assert run.column("sys", "mem_used_mib")[0] == "4096"


def test_help_version_and_unknown_commands(gpuwhy):
    assert re.fullmatch(r"gpuwhy \d+\.\d+\.\d+\n", gpuwhy.exactly(GPUWHY, "-V").finish().out)
    assert gpuwhy.exactly(GPUWHY, "record", "--version").finish().out.startswith("gpuwhy ")
    assert "record" in gpuwhy.exactly(GPUWHY, "--help").finish().out
    assert "'bogus'" in gpuwhy.exactly(GPUWHY, "bogus").finish(2).err
    assert "Commands:" in gpuwhy.exactly(GPUWHY, "help").finish().out
    assert gpuwhy.exactly(GPUWHY, "help", "jobs").finish().out.startswith("Usage: gpuwhy jobs ")
    assert "'bogus'" in gpuwhy.exactly(GPUWHY, "help", "bogus").finish(2).err


def test_a_long_option_takes_the_same_in_every_command():
    meanings = {(name, "PATH" if value in ("FILE", "DIR") else value)
                for command in listed_commands() for _, name, value in listed_options(command)}
    names = [name for name, _ in meanings]
    assert len(names) > 30 and [name for name in names if names.count(name) > 1] == []


@pytest.mark.parametrize("command", listed_commands())
def test_every_command_refuses_in_the_same_way(gpuwhy, command):
    assert gpuwhy.exactly(GPUWHY, command, "-V").finish().out.startswith("gpuwhy ")
    cases = {"--bogus": "unknown option --bogus; see --help", "--help=1": "--help takes no value"}
    for _, name, value in listed_options(command):
        if value:
            cases[name] = f"{name} needs a value"
        if value in ("MS", "SEC", "N", "PCT", "PID", "IDX", "SIZE"):
            cases[f"{name}=many"] = f"{name} must be "
    for word, message in cases.items():
        run = gpuwhy.exactly(GPUWHY, command, word).finish(2)
        assert run.err.startswith(f"gpuwhy: {message}") and run.err.count("\n") == 1 and run.out == ""


@pytest.mark.parametrize("command", listed_commands())
def test_help_has_at_most_five_common_options_first_and_then_each_other_once(command):
    sections = re.findall(r"^(\w[\w ]+):\n((?:  .*\n)+)", help_of(command), re.M)
    groups = {title: names for title, text in sections
              if (names := re.findall(r"^  (?:-\w,|   ) (--[a-z-]+)", text, re.M))}
    (first, common), *_, (last, _) = groups.items()
    assert (first, last) == ("Common options", "Other options") and 2 <= len(common) <= 5
    assert len(common) == 5 or sum(map(len, groups.values())) < 10
    assert max(map(len, groups.values())) <= 12
    assert len(set(sum(groups.values(), []))) == sum(map(len, groups.values()))


@pytest.mark.parametrize("command, own_page", [
    ("record", "record"), ("run", "run"), ("explain", "explain"), ("report", "sharing"),
    ("compare", "compare"), ("export", "sharing"), ("doctor", "doctor"), ("top", "top"), ("serve", "serve"),
    ("freeze", "freeze"), ("stacks", "stacks"), ("jobs", "jobs"), ("now", "now")])
def test_the_manuals_have_every_option_and_variable(gpuwhy, command, own_page):
    text = gpuwhy.exactly(GPUWHY, command, "-h").finish().out
    names = set(re.findall(r"--[a-z-]+|GPUWHY_\w+", text))
    assert "--sysfs" in names
    for pages in ["gpuwhy.1"], ["reference/record.md", f"reference/{own_page}.md"]:
        manual = "".join((ROOT / "docs" / page).read_text() for page in pages).replace("Fl -", "--")
        assert [name for name in names if name not in manual] == []


@pytest.mark.parametrize("name, variables, folder", [
    ("gpuwhy", {}, "home/.local/state/gpuwhy"),
    ("gpuwhy", {"XDG_STATE_HOME": "state"}, "state/gpuwhy"),
    ("gpuwhy", {"XDG_STATE_HOME": "state", "MONITOR_LOG_DIR": "a/b"}, "a/b"),
    ("monitor", {"XDG_STATE_HOME": "state"}, "home/.monitor/log"),
    ("monitor", {"MONITOR_LOG_DIR": "logs"}, "logs"),
])
def test_default_places_are_never_shared(gpuwhy, env, tmp_path, name, variables, folder):
    env.update({key: str(tmp_path / value) for key, value in variables.items()})
    (tmp_path / name).symlink_to(GPUWHY)
    command = [tmp_path / name, *(["record"] if name == "gpuwhy" else []), "sys", "-d", 1]
    for run in [gpuwhy.exactly(*command, fast=True) for _ in range(3)]:
        run.finish()
    for ending in "", "-2", "-3":
        assert len(Recording(tmp_path / folder / f"{name}-20270115-080000{ending}").rows("sys")) == 2


def test_the_monitor_link_speaks_under_its_own_name(gpuwhy, tmp_path):
    (tmp_path / "monitor").symlink_to(GPUWHY)
    assert "Usage: monitor [all" in gpuwhy.exactly(tmp_path / "monitor", "-h").finish().out
    assert gpuwhy.exactly(tmp_path / "monitor", "-x").finish(2).err.startswith("monitor: ")


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_under_sudo_the_files_are_the_invoking_users(gpuwhy, env, open_folder):
    user = pwd.getpwnam("nobody")
    env.update(SUDO_UID=str(user.pw_uid), XDG_STATE_HOME=str(open_folder))
    gpuwhy.exactly(GPUWHY, "record", "sys", "-d", 1, fast=True).finish()
    owners = [(path.stat().st_uid, path.stat().st_gid) for path in open_folder.rglob("*")]
    assert owners == [(user.pw_uid, user.pw_gid)] * 3


def test_dev_null_keeps_nothing(gpuwhy, sysfs):
    sysfs.amd()
    assert "util  87%" in gpuwhy.record("-o", "/dev/null").out
    assert not os.path.exists("/dev/null-events.ndjson")


@pytest.mark.parametrize("words, hint", [
    ("explian", "did you mean explain?"), ("recor -d 1", "did you mean record?"),
    ("serv3", "did you mean serve?"), ("python3 train.py", "use gpuwhy run"), ("./game", "use gpuwhy run"),
    ("xyz -q", "see --help")])
def test_an_unknown_command_gets_a_hint(gpuwhy, words, hint):
    assert hint in gpuwhy.exactly(GPUWHY, *words.split()).finish(2).err


@pytest.mark.parametrize("ours, theirs, word", [("pt", "en", "Opções"), ("", "pt", "Opções"),
                                                ("en", "pt", "Common options")])
def test_our_name_for_a_variable_beats_another_tools(gpuwhy, env, ours, theirs, word):
    env.update(GPUWHY_LANG=ours, MONITOR_LANG=theirs)
    assert word in gpuwhy.exactly(GPUWHY, "record", "--help").finish().out


def test_a_filter_by_name_says_that_it_has_no_threads(gpuwhy, nvml):
    nvml.card()
    assert "only for a PID" in gpuwhy.record("-f", "game").err
    assert "only for a PID" not in gpuwhy.record("-f", "game,7").err


def test_a_run_that_is_appended_says_so(gpuwhy):
    assert ["is added to it" in gpuwhy.record("sys", *options).err
            for options in ([], [], ["-q"])] == [False, True, False]


def test_freeze_does_not_wait_for_a_process_in_a_procfs_that_is_not_there(gpuwhy):
    assert "--procfs" in gpuwhy.exactly(GPUWHY, "freeze", "-n", "x", "--procfs", "/nowhere").finish(2).err
