"""`gpuwhy top`, through tmux."""

import csv
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from support.machine import needs_hosts_pids, put, put_all
from support.programs import CAPTURES, GPUWHY, wait_for
from support.runs import PROBE_CASES, strict_json
from support.stories import MAIN, Story, explained, frozen_game, gist, thread
from test_nvidia import LOST
from test_nvidia_depth import EXTRAS

FAST = "top", "-i", 100


def with_processes(nvml, procfs, **mib_by_name):
    pids = range(700, 700 + len(mib_by_name))
    for pid, name in zip(pids, mib_by_name):
        procfs.task(pid, name=name)
        procfs.command(pid, name)
    return nvml.card(compute=nvml.processes(dict(zip(pids, mib_by_name.values()))))


def listed(text):
    return re.findall(r"^ +7\d\d .* MiB.* ([^…\s]+) ?…?$", text, re.M)


def test_one_gpu_has_every_panel_and_each_readout_its_source(screen, nvml):
    nvml.card(**EXTRAS)
    top = screen(size=(160, 50))
    top.shows("GPU 0 NVIDIA GeForce Test nvidia 590.48.01", "GPU busy 30%", "Memory bus 7%", "30% avg",
              "794/4096 MiB", "1800 MHz", "52/89 C", "24/700 W", "sw_power_cap", "Gen1 x8", "pressure")
    top.press("d").shows("30% avg nvmlDeviceGetUtilizationRates, average of 167-1000 ms", "/proc/meminfo")
    top.press("q").finish()


def test_amd_has_its_levels_and_what_is_absent_has_its_reason(screen, sysfs):
    card = sysfs.amd(pp_dpm_sclk="0: 500Mhz\n1: 2450Mhz *", mem_busy_percent=None)
    top = screen(*FAST)
    top.shows("DPM sclk 500 [2450]", "120/8000 MiB", "memory bus n/a: unsupported")
    put(card / "power/runtime_status", "suspended\n")
    top.shows("busy n/a: asleep", without=["87% avg"])


def test_without_a_gpu_it_says_why_and_shows_the_host(screen):
    screen().shows("class/drm lists none", "Host", "CPU")


def test_sixteen_gpus_have_an_overview_and_keys_to_pick_one(screen, nvml):
    cards = [nvml.card(name=f"Card{index:02}", utilization="95 9") for index in range(16)]
    top = screen(*FAST, size=(80, 24))
    top.shows(*(f"{index} Card{index:02} 95%" for index in range(16)), "Busy: 16 of 16 GPUs")
    top.press("9").shows("GPU 9 Card09")
    top.press("Tab", "Tab").shows("GPU 11 Card11")
    top.press("o", "BTab").shows("GPU 15 Card15")
    put(cards[3] / "fails", LOST)
    top.press("o").shows("Card00", "why GPU 3: No readings")


def test_processes_are_sorted_and_filtered(screen, nvml, procfs):
    with_processes(nvml, procfs, beta=300, quake=900, alpha=100)
    top = screen(*FAST)
    top.until(lambda text: listed(text) == ["quake", "beta", "alpha"])
    top.press("r").until(lambda text: listed(text) == ["alpha", "beta", "quake"])
    top.press("r", "s", "s", "s").until(lambda text: listed(text) == ["beta", "quake", "alpha"])
    top.press("/", "q", "U", "x", "BSpace", "Enter").until(lambda text: listed(text) == ["quake"])
    top.press("/", "Escape").until(lambda text: len(listed(text)) == 3)
    top.press("Escape").finish()


def test_what_moves_slowly_is_asked_for_less_often_and_still_follows(screen, nvml, procfs):
    card = with_processes(nvml, procfs, old=300)
    top = screen(*FAST)
    wait_for(lambda: nvml.calls(0).count("nvmlDeviceGetUtilizationRates") > 30)
    calls = nvml.calls(0)
    assert calls.count("nvmlDeviceGetComputeRunningProcesses") < calls.count("nvmlDeviceGetPowerUsage")
    put_all(card, {"compute": "", "temperature": 71})
    top.shows("71 C", "No process is in sight")


@needs_hosts_pids
def test_any_process_opens_to_its_threads(screen, nvml, puppet):
    reader = puppet.thread("reader")
    nvml.card(compute=nvml.processes({os.getpid(): 900, puppet.pid: 10}))
    top = screen(*FAST)
    top.shows(str(puppet.pid))
    top.press("Down", "Down", "Enter").shows(f"Threads of puppet (pid {puppet.pid})", f"{reader} reader S")
    top.press("Enter").shows("GPU busy")


@needs_hosts_pids
def test_probes_of_a_process_on_the_gpu(screen, nvml, gpuwhy):
    program = gpuwhy.exactly(PROBE_CASES, "obey", stdin=subprocess.PIPE)
    nvml.card(compute=nvml.processes({program.process.pid: 900}))
    program.process.stdin.write(b"p kernels_nanoseconds 3000000 gemm\n"
                                b"p kernels_nanoseconds 1000000 norm\ng queue 7\n")
    program.process.stdin.flush()
    screen(*FAST).press("k").shows("Probes and kernels", "gemm", "75.0% 3", "queue")


@needs_hosts_pids
def test_a_stall_is_explained_as_it_happens_and_can_be_saved(screen, nvml, gpuwhy, puppet, tmp_path):
    card = nvml.card(utilization="96 9", compute=nvml.processes({puppet.pid: 900}))
    top = screen(*FAST)
    top.shows("Busy 96% of the time")
    wait_for(lambda: nvml.calls(0).count("nvmlDeviceGetUtilizationRates") > 40)
    puppet.process.send_signal(signal.SIGSTOP)
    put(card / "utilization", "0 0")
    top.until(lambda text: re.search(rf"Stalled for [2-9]\.\d s: puppet \(pid {puppet.pid}\).*stopped", text))
    puppet.process.send_signal(signal.SIGCONT)
    put(card / "utilization", "96 9")
    top.until(lambda text: re.search(r"Stalled [2-9] s ago", text))
    top.press("w").shows("saved the last")
    saved = re.search(r"saved the last \d+ s as (\S+)", top.press("q").finish().errors)[1]
    assert saved.startswith(str(tmp_path / "home"))
    assert gist(explained(gpuwhy, saved)["episodes"][0]) == ("stopped", "stopped", puppet.pid)


def test_it_leads_with_the_account_and_a_long_verdict_is_whole(screen, gpuwhy):
    name = "prefetch_worker"
    frames = "decode_and_resize_every_image a_rather_long_file_name.py 41, run main.py 9"
    story = Story(gpuwhy).play(10, 95, thread(cpu=20, waits="gpu", wakes=50), thread(102, name))
    story.play(10, 0, thread(waits="lock:102"), thread(102, name, waits="disk", at=[(1, "disk", frames)]))
    top = screen("top", story.play(4, 95, thread(cpu=20, waits="gpu", wakes=50)).save().prefix,
                 size=(120, 36))
    top.shows("GPU busy")
    text = top.press("End").shows("% working", "% disk_io", "up to 1.8x", "try Read ahead",
                                  "[lock_wait, disk_io].")
    assert "…" not in text[:text.index("try ")]


def test_a_save_that_fails_says_so_and_top_goes_on(screen, env, tmp_path):
    put(tmp_path / "file", "")
    env["MONITOR_LOG_DIR"] = str(tmp_path / "file/logs")
    top = screen(*FAST)
    top.shows("Host")
    top.press("w").shows("nothing was saved")
    top.press("?").shows("Help")


@pytest.mark.parametrize("call", ["0/nvmlDeviceGetUtilizationRates", "nvmlInitWithFlags"])
def test_keys_answer_while_the_driver_hangs(screen, nvml, call):
    nvml.card()
    put_all(nvml.root, {f"{call}.hangs": "", "nvmlInit_v2.hangs": "" if "Init" in call else None})
    top = screen(*FAST)
    wait_for(lambda: any(name.startswith(call.split("/")[-1][:8]) for name in nvml.calls() + nvml.calls(0)))
    top.press("?").shows("this help")
    top.press("Escape").shows("why", without=["this help"])
    top.press("q").finish()


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP", "QUIT", "USR1", "ABRT", "SEGV"])
def test_the_terminal_is_restored_after_a_signal(screen, name):
    number = getattr(signal, f"SIG{name}")
    top = screen()
    top.shows("Host")
    os.kill(top.pid, number)
    top.finish(0 if name in ("INT", "TERM", "HUP") else 128 + number)


@pytest.mark.unsanitized("the sanitizers take the fault themselves")
def test_the_terminal_is_restored_after_a_driver_crashes(screen, nvml):
    card = nvml.card()
    top = screen(*FAST)
    top.shows("GPU busy 30%")
    put(card / "nvmlDeviceGetUtilizationRates.crashes", "")
    top.finish(128 + signal.SIGSEGV)


def test_an_error_at_the_start_leaves_the_terminal_whole(screen, nvml):
    nvml.card()
    assert "GPU 5" in screen("top", "-g", 5).finish(2).errors


def test_it_ends_with_its_terminal(screen):
    top = screen()
    top.shows("Host")
    pid = top.pid
    top.tmux("new-window", ";", "kill-window", "-t", 0)
    wait_for(lambda: not os.path.exists(f"/proc/{pid}/fd/1"))


def test_resizing_down_to_one_cell_and_back(screen, nvml):
    nvml.card(**EXTRAS)
    top = screen(*FAST, size=(1, 1))
    for width, height in (200, 60), (1, 1), (7, 3), (3, 50), (90, 2), (80, 24):
        top.resize(width, height)
        if width >= 80 and height >= 24:
            top.until(lambda text: re.match(rf"gpuwhy.{{{width - 14}}}\d\d:\d\d:\d\d\n", text)
                      and text.splitlines()[-1].startswith("? help"))
    top.press("q").finish()


@pytest.mark.parametrize("variables, words, has_colour, is_ascii", [
    ({}, [], True, False), ({"NO_COLOR": "1"}, [], False, False), ({}, ["--ascii"], True, True),
    ({"LANG": "C"}, [], True, True), ({"LANG": "xx_XX.UTF-8"}, [], True, False)])
def test_colour_and_ascii(screen, nvml, env, variables, words, has_colour, is_ascii):
    nvml.card(name="Placa 显卡 ação")
    env.update(variables)
    top = screen("top", *words)
    assert top.shows("Placa ?? acao" if is_ascii else "Placa 显卡 ação", "30% avg").isascii() == is_ascii
    assert bool(re.search(r"\x1b\[(\d+;)*3[0-7]m", top.text("-e"))) == has_colour


def test_wide_and_hostile_names_stay_in_their_column(screen, nvml, procfs):
    with_processes(nvml, procfs, **{"训练" * 20: 300, "a\x1b[2J\x1b]0;x\x07\u202eb": 200, "plain": 100})
    top = screen(size=(60, 24))
    text = top.until(lambda text: len(listed(text)) == 3)
    assert re.fullmatch("[训练]{8,15}", listed(text)[0]) and listed(text)[1:] == ["a?[2J?]0;x??b", "plain"]


def test_in_portuguese(screen, nvml, env):
    nvml.card()
    env["MONITOR_LANG"] = "pt"
    screen().shows("Sensores", "ajuda")


def test_a_recording_plays_pauses_and_seeks(screen, gpuwhy):
    story = frozen_game(Story(gpuwhy).play(60, 93, thread(cpu=95), procs={MAIN: ("game", 1500)})).save()
    top = screen("top", story.prefix)
    top.shows("playing 1x", "GPU 0 Card", "1500 MiB")
    top.press("Space", "Home", "Right", "Right").shows("paused 1x 10.0/72.5 s", "08:00:10")
    top.press("n", "n").shows("Episode 2 of 2, stalled for 3.0 s", "AssetLoader", "lock_wait", "1800 MiB")
    top.press("Enter").shows("102 AssetLoader R")
    top.press("Enter", "n").shows("There is no later stall")
    top.press("p").shows("Episode 1 of 2")
    top.press("Home", ">", "Left").shows("55.0/72.5 s", "Busy 9", without=["Episode"])
    top.press("Home", *"+" * 7, "-", "Space").shows("paused 64x 72.5/72.5 s")
    top.press("q").finish()


def test_the_process_that_hangs_is_listed_first(screen, gpuwhy):
    holders = {MAIN: ("app", 100), **{700 + i: (f"large{i}", 500) for i in range(12)}}
    story = Story(gpuwhy).start().play(10, 97, thread(cpu=20, waits="gpu", wakes=40), procs=holders)
    top = screen("top", story.play(90, 0, thread(), procs=holders).save().prefix, size=(100, 24))
    top.shows("playing", without=["100 MiB"])
    top.press("Space", "End").shows("stalled for 90 s", "100 MiB")
    top.press("s", "s", "s", "r").shows("711", without=["100 MiB"])


def test_seeking_in_a_long_recording_lands_on_the_right_tick(screen, gpuwhy):
    story = Story(gpuwhy)
    for minute in range(40):
        story.play(60, lambda: 60 + minute, thread(cpu=50), gpu={"gpu_name": "Card" + " " * 4000})
    top = screen("top", story.save().prefix)
    assert story.path("gpu").stat().st_size > 18 << 20  # so that there is a checkpoint
    top.shows("playing")
    top.press("Space", "End").shows("GPU busy 99%", "08:40:00")
    top.press("<", "Left").shows("GPU busy 98%", "08:38:55")
    top.press("Home", "Right", ">").shows("GPU busy 61%", "08:01:05")


@pytest.mark.parametrize("is_open", [False, True], ids=["ended meanwhile", "began meanwhile"])
def test_a_seek_past_many_scopes_knows_which_are_open(screen, gpuwhy, is_open):
    story = Story(gpuwhy)
    for second in range(60):
        if second in (0, 10, 20)[:2 + is_open]:
            story.scope("end" if second == 10 else "begin", "level" if second == 20 else "menu")
        for step in range(1000):
            story.scope("begin", "step", step / 1000).scope("end", "step", (step + 0.9) / 1000)
        story.play(1, 93, thread(cpu=95))
    story.play(4, 0, thread(cpu=99)).play(2, 93, thread(cpu=95))
    top = screen("top", story.save().prefix, size=(200, 40))
    top.shows("playing")
    top.press("Space", "Home", "Right").shows("5.0/66.0 s")
    top.press("End").shows("66.0/66.0 s", 'the GPU, in the scope "level" [cpu_bound]' if is_open
                           else "the GPU [cpu_bound]", "for 4.0 s")


@pytest.mark.parametrize("machine", sorted(CAPTURES.glob("machines/[ai]*")), ids=lambda path: path.name)
def test_real_machines_print_nothing_raw(gpuwhy, machine):
    text = gpuwhy.exactly(GPUWHY, "top", "--sysfs", machine / "sys", fast=True).finish().out
    assert "Sensors" in text and not re.search(r"\bnan\b|\binf\b|\(null\)|n/a(?!: \w)", text)


def test_once_and_a_pipe_get_the_same_table(screen, gpuwhy, nvml, procfs):
    with_processes(nvml, procfs, train=600)
    piped = gpuwhy.exactly(GPUWHY, "top").finish().out
    assert re.search(r"0 +30% +7% +794 +4096 +52 C +24 W +1800 +6000 +ok +NVIDIA GeForce Test", piped)
    assert re.search(r"0 +700 +C .* 600 .* train", piped)
    assert screen("top", "--once").finish().shows("Host").split() == piped.split()
    assert "Usage" in gpuwhy.exactly(GPUWHY).finish(2).err


def test_one_json_document(gpuwhy, nvml, procfs):
    with_processes(nvml, procfs, **{'a"\\\n': 600})
    nvml.card(temperature=None)
    document = strict_json(gpuwhy.exactly(GPUWHY, "top", "--json").finish().out.encode())
    assert [(gpu["gpu_util_pct"], gpu["temp_c"]) for gpu in document["gpus"]] == [(30, 52), (30, None)]
    assert [(row["process_name"], row["used_vram_mib"]) for row in document["processes"]] == [('a"\\\n', 600)]
    assert document["system"]["mem_avail_mib"] == 12288


def test_a_recording_into_a_pipe_gives_its_end_and_its_verdict(gpuwhy):
    story = frozen_game(Story(gpuwhy))
    verdict = story.explain()["verdict"]
    assert verdict in " ".join(story.run("top").out.split())
    assert json.loads(story.run("top", "--json").out)["time_ns"] == story.now_ns
    assert "no recording" in gpuwhy.exactly(GPUWHY, "top", gpuwhy.folder / "absent").finish(1).err


def last_of(story, *words):
    return strict_json(story.run("top", "--json", *words).out.encode())


@pytest.fixture
def in_a_shell(screen, nvml, env):
    """Only a shell with job control lets a program be stopped."""
    nvml.card()
    top = screen("--version")
    top.tmux("new-window", "env", "-i", "TERM=screen", *(f"{name}={value}" for name, value in env.items()),
             "bash", "--norc", "-b")
    top.press(f"{GPUWHY} top", "Enter").shows("30% avg")
    return top


def test_ctrl_z_is_not_lost_while_a_slow_terminal_holds_up_the_drawing(in_a_shell):
    top = in_a_shell
    shell = top.tmux("display", "-p", "#{pane_pid}").strip()
    pid = Path(f"/proc/{shell}/task/{shell}/children").read_text().strip()
    top.press("C-s")
    wait_for(lambda: Path(f"/proc/{pid}/wchan").read_text() == "wait_woken")
    top.press("C-z").shows("Stopped")


def test_ctrl_z_gives_the_terminal_back_and_a_stopped_top_can_be_killed(in_a_shell):
    top = in_a_shell
    top.press("C-z").shows("Stopped", without=["30% avg"])
    assert top.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}") == "0 1 0\n"
    top.resize(90, 30).press("fg", "Enter")
    top.until(lambda text: re.match(r"gpuwhy.{76}\d\d:\d\d:\d\d\n", text) and "30% avg" in text)
    top.press("Down", "?").shows("this help")
    assert top.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}") == "1 0 1\n"
    top.press("C-z").shows("Stopped", without=["this help"])
    top.press("kill %1", "Enter").shows("Done")


def test_a_later_run_does_not_show_the_cards_of_an_earlier_one(gpuwhy):
    story = Story(gpuwhy).play(5, lambda: [90, 70])
    story.now_ns += 3600 * 10**9
    story.begin_run().play(5, lambda: 50).save()
    assert [gpu["gpu_util_pct"] for gpu in last_of(story)["gpus"]] == [50]


@pytest.mark.parametrize("back_s, clock", [(3600, "07:00:30"), (15, "08:00:15")])
def test_runs_play_in_their_order_although_the_clock_went_back(screen, gpuwhy, back_s, clock):
    story = Story(gpuwhy).play(20, lambda: 90, thread(cpu=90))
    story.now_ns -= back_s * 10**9
    story.begin_run().play(4, lambda: 80, thread(cpu=90)).play(3, lambda: 0, thread(waits="disk"))
    story.play(3, lambda: 81, thread(cpu=90)).save()
    assert last_of(story)["time_ns"] == story.now_ns
    top = screen("top", story.prefix, "--run", "all")
    top.shows("playing")
    top.press("Space", "End").shows("GPU busy 81%", "paused 1x 30.", clock)
    top.press("p").shows("Episode 1 of 1", "GPU busy 0%")
    top.press("Home", "Right", "Right").shows("GPU busy 90%", "08:00:10")


def test_gpu_picks_the_cards_of_a_recording(gpuwhy):
    story = Story(gpuwhy).play(5, [90, 70, 50], procs={700: ("a", 1, 0), 701: ("b", 1, 1)}).save()
    document = last_of(story, "-g", "1,2")
    assert [gpu["gpu_index"] for gpu in document["gpus"]] == [1, 2]
    assert [row["pid"] for row in document["processes"]] == [701]


def test_a_busy_card_is_not_given_the_episode_of_another(screen, gpuwhy):
    story = Story(gpuwhy).play(10, [95, 95]).play(4, [95, 0]).play(10, [95, 95]).save()
    top = screen("top", story.prefix)
    top.shows("playing")
    top.press("n").shows("GPU 1: Episode 1 of 1")
    top.press("0").shows("GPU 0: Busy", without=["Episode"])


@pytest.mark.parametrize("seconds", [5, 5.5, 6, 6.5])
def test_whole_seconds_give_each_process_and_disk_once(gpuwhy, seconds):
    story = Story(gpuwhy, as_monitor=True).play(seconds, 90, procs={700: ("game", 1500)}).save()
    document = last_of(story)
    assert [row["pid"] for row in document["processes"]] == [700] and len(document["disks"]) == 1


def test_what_a_recording_lacks_is_not_zero(gpuwhy):
    assert last_of(Story(gpuwhy, "begun").save())["timestamp"] is None
    story = Story(gpuwhy).play(2, 90, system={"psi_mem_pct": None, "mem_used_mib": 900}).save()
    story.path("disk").write_text(story.path("disk").read_text().replace("1.5,", ","))
    text = story.run("top").out
    assert "mem - io 0%" in text and "r - w 0.0" in text and "900 MiB/900 MiB" not in text


def test_long_cells_are_cut_to_their_own_fields(gpuwhy, nvml, procfs):
    put_all(with_processes(nvml, procfs, train=600), EXTRAS)
    recording = Story(gpuwhy)
    gpuwhy.record()
    for table, cells in [("procs", {"user": "u" * 300, "pod": "p" * 300, "cgroup": "c" * 250}),
                         ("sensors", {"label": "l" * 300, "source": "s" * 300, "kind": "AVERAGE"})]:
        rows = list(csv.DictReader(recording.path(table).read_text().splitlines()))
        with recording.path(table).open("w") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows({**row, **cells} for row in rows)
    document = last_of(recording)
    process, sensor = document["processes"][0], document["gpus"][0]["sensors"][0]
    assert (process["user"], process["pod"], process["cgroup"]) == ("u" * 35, "p" * 39, "c" * 250)
    assert (sensor["label"], sensor["source"], sensor["kind"]) == ("l" * 31, "s" * 55, "average")
    path = recording.path("sensors")
    path.write_text(path.read_text().replace("AVERAGE", "other"))
    assert last_of(recording)["gpus"][0]["sensors"][0]["kind"] is None


@pytest.mark.parametrize("vendor", ["nvidia", "amd"])
def test_a_replay_shows_what_was_shown_live(screen, gpuwhy, nvml, sysfs, procfs, vendor):
    if vendor == "nvidia":
        put_all(with_processes(nvml, procfs, train=600), EXTRAS)
    else:
        sysfs.amd(pp_dpm_sclk="0: 500Mhz\n1: 2450Mhz *", fan1_input=900)
    recording = gpuwhy.record("-d", 3).prefix

    def readouts(text):
        return text.partition("Load and memory")[2].partition("/proc/diskstats")[0]

    def rows(*words):
        document = json.loads(gpuwhy.exactly(GPUWHY, "top", "--json", *words, fast=True).finish().out)
        return ([{**gpu, "why": None} for gpu in document["gpus"]],
                [{**process, "doing": None} for process in document["processes"]])
    live, replay = screen("top", size=(160, 60)), screen("top", recording, size=(160, 60))
    live.shows("Host")
    replay.shows("Host")
    live.press("d")
    replayed = readouts(replay.press("d", "End").shows("paused", "Sensors", "/proc/diskstats"))
    live.until(lambda text: readouts(text) == replayed)
    assert rows(recording) == rows()


def test_a_narrow_terminal_still_shows_the_name_of_what_was_saved(screen):
    top = screen(*FAST, size=(60, 24))
    top.shows("Host")
    top.press("w").until(lambda text: re.search(r"s as …/gpuwhy-\d{8}-\d{6}", text))
