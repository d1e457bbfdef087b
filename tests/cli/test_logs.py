"""What is made of the logs of nvidia-smi and MangoHud."""

import datetime
import gzip
import re

import pytest

from support.programs import GPUWHY, START_NS
from support.stories import explained

START = datetime.datetime(2027, 1, 15, 8)
# A second each: busy, a stall of 5 s, and busy again.
LOADS = [96, 94] * 10 + [0] * 5 + [96, 94] * 8


def stamp(seconds, form="%Y/%m/%d %H:%M:%S.%f"):
    return (START + datetime.timedelta(seconds=seconds)).strftime(form)[:23]


def query(header, row, loads=LOADS, gpus=2, repeats_header=False):
    """GPU 0 has those loads, and the others are steady."""
    lines = [] if repeats_header else [header]
    for second, load in enumerate(loads):
        lines += ["Fri Jan 15 08:00:00 UTC 2027", header] * repeats_header
        lines += [row.format(time=stamp(second + gpu / 500), gpu=gpu, load=load if gpu == 0
                             else 95 + second % 2,
                             date=stamp(second, "%Y%m%d"), clock=stamp(second, "%H:%M:%S"))
                  for gpu in range(gpus)]
    return "\n".join(lines) + "\n"


def explain(gpuwhy, text, name="gpu.log"):
    (gpuwhy.folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return explained(gpuwhy, gpuwhy.folder / name)


def text_of(gpuwhy, *words):
    return " ".join(gpuwhy.exactly(GPUWHY, *words, cwd=gpuwhy.folder).finish().out.split())


USUAL = query("timestamp, index, name, utilization.gpu [%], memory.used [MiB]",
              "{time}, {gpu}, NVIDIA H100, {load} %, 40000 MiB")


@pytest.mark.parametrize("text, has_times", [
    (USUAL, True), (gzip.compress(USUAL.encode()), True), ("\ufeff" + USUAL.replace("\n", "\r\n"), True),
    (USUAL.replace(", ", ";"), True), (USUAL.replace("\n", "\r"), True),
    (USUAL[:64].upper() + USUAL[64:], True),
    (re.sub(r"([^,\n]+)", lambda cell: f'"{cell[0].strip()}"', USUAL), True),
    (re.sub(r"([^,\n]+)", r'"\1"', USUAL), True),
    (USUAL + "2027/01/15 08:00:4", True), (re.sub(r"2027\S* 08:(\S{7})..", r"\1", USUAL), False),
    (re.sub(r"2027\S* 08:\S*,", "1/15/2027 8:00,", USUAL), False),
    (USUAL.replace("2027/01/15", "1/5/2027"), False),
    (query("utilization.gpu [%], power.draw [W], temperature.memory, index, timestamp",
           "{load}, [N/A], N/A, {gpu}, {time}"), True),
    (query("timestamp,utilization.gpu,fan.speed", "{time}, {load}, [Not Supported]"), True),
    (query("uuid, utilization.gpu [%]", "GPU-{gpu}, {load} %"), False),
    (query("utilization.gpu [%], memory.free [MiB]", "{load} %, 5 MiB", repeats_header=True), False),
    (query("# gpu    pwr  gtemp  mtemp     sm    mem \n# Idx      W      C      C      %      % ",
           "    {gpu}    164     60      -    {load}     5 "), False),
    (query("#Date       Time        gpu     fb     sm\n#YYYYMMDD   HH:MM:SS    Idx     MB      %",
           " {date}   {clock}      {gpu}   9000    {load}"), True),
    (query("#Time, gpu, sm", "{clock}, {gpu}, {load}"), False),
], ids=["usual", "gzipped", "windows", "semicolons", "Macintosh", "capitals", "quoted", "quoted with spaces",
        "killed", "Excel", "minutes", "month first", "nounits", "no index", "uuid", "loop", "dmon",
        "dmon with dates", "dmon as csv"])
def test_any_columns_and_units_give_the_same_account(gpuwhy, text, has_times):
    answer = explain(gpuwhy, text)
    assert [(gpu["gpu_index"], gpu["seconds"], round(gpu["uses"]["idle"], 1))
            for gpu in answer["account"]["gpus"]
            ] == [(0, 40, 6.8), (1, 40, 1.8)]
    episode, = answer["episodes"]
    assert (answer["status"], episode["gpu_index"], episode["cause"]) == ("losing_time", 0, "unknown")
    assert answer["skipped_lines"] == 0 and answer["format"].startswith("nvidia_smi")
    assert not has_times or answer["start_ns"] == START_NS
    assert "cannot show processes, threads or kernels" in text_of(gpuwhy, "explain", "gpu.log")


def test_a_log_without_times_says_what_was_assumed(gpuwhy):
    explain(gpuwhy, query("utilization.gpu [%]", "{load} %", gpus=1))
    text = text_of(gpuwhy, "explain", "gpu.log")
    assert "taken to be a second apart" in text and "all its rows are taken to be of one" in text


@pytest.mark.parametrize("column, active", [
    ("clocks_throttle_reasons.sw_thermal_slowdown", "Active"),
    ("clocks_event_reasons.active", "0x0000000000000020")])
def test_a_clock_that_heat_holds_down(gpuwhy, column, active):
    answer = explain(gpuwhy, query(
        f"timestamp, utilization.gpu [%], clocks.current.sm [MHz], clocks.max.sm [MHz], {column}",
        f"{{time}}, {{load}} %, 900 MHz, 2000 MHz, {active}", [100, 99] * 10, gpus=1))
    loss = answer["losses"][0]
    assert (loss["cause"], round(loss["share"], 1)) == ("gpu_throttled", 0.5) and "heat" in loss["summary"]


@pytest.mark.parametrize("header, rows, status, use", [
    ("utilization.gpu [%]", ["100 %"] * 20, "unknown", "working"),
    ("power.draw [W]", ["300.5 W"] * 20, "unknown", "unmeasured"),
    ("utilization.gpu [%], memory.used [MiB]", ["0 %, 18000 MiB"] * 20, "losing_time", "idle"),
    ("utilization.gpu [%], memory.used [MiB]", ["97 %, 900 MiB", "95 %, 900 MiB"] * 5 + ["0 %, 2 MiB"] * 60,
     "healthy", "unused"),
    ("utilization.gpu [%]", ["97 %", "95 %"] * 5 + ["[GPU is lost]"] * 60, "hung", "unmeasured"),
], ids=["flat out", "no load", "held and idle", "a job that ends", "lost"])
def test_what_a_log_can_and_cannot_show(gpuwhy, header, rows, status, use):
    answer = explain(gpuwhy, "\n".join([header, *rows, ""]))
    uses = answer["account"]["uses"]
    assert (answer["status"], max(uses, key=uses.get)) == (status, use)


def log_of(loads_of_second, seconds=range(60), has_index=True):
    """A load that is a text stands for its whole row."""
    rows = [load if isinstance(load, str)
            else f"{stamp(second + gpu / 500)}, {f'{gpu}, ' * has_index}{load}, 20000"
            for second in seconds for gpu, load in enumerate(loads_of_second(second))]
    return "\n".join([f"timestamp, {'index, ' * has_index}utilization.gpu, memory.used", *rows, ""])


LOST = "Unable to determine the device handle for GPU0000:3B:00.0: GPU is lost.  Reboot the system"


@pytest.mark.parametrize("text, status, working", [
    (log_of(lambda second: [98, 15]), "losing_time", 0.56),
    (log_of(lambda second: [98, 98 if second < 15 else LOST]), "hung", 0.6),
    (log_of(lambda second: [98, 98] if second < 15 else [LOST]), "hung", 0.22),
    (log_of(lambda second: [98, 98]).replace("1, 98, 20000", "1, [Unknown Error], [Unknown Error]")
     .replace("[Unknown Error], [Unknown Error]", "98, 20000", 15), "hung", 0.6),
    (log_of(lambda second: [98 if second < 60 else 10], [*range(60), *range(60, 1060, 10)]), "losing_time",
     0.15),
    (log_of(lambda second: [95, 40] if second != 20 else [95], has_index=False), "losing_time", 0.67),
], ids=["one is low", "one is lost", "all are lost", "one gives errors", "another interval",
        "a row is missing"])
def test_no_gpu_and_no_time_drops_out_of_a_log(gpuwhy, text, status, working):
    answer = explain(gpuwhy, text)
    uses = answer["account"]["uses"]
    assert (answer["status"], uses["working"] / sum(uses.values())) == (status,
                                                                        pytest.approx(working, abs=0.02))


@pytest.mark.parametrize("order", [lambda rows: rows[::-1], lambda rows: rows[::2] + rows[1::2]],
                         ids=["newest first", "by GPU"])
def test_rows_that_were_sorted_otherwise_are_refused(gpuwhy, order):
    header, *rows = USUAL.splitlines()
    (gpuwhy.folder / "a.csv").write_text("\n".join([header, *order(rows), ""]))
    assert "sort them" in gpuwhy.exactly(GPUWHY, "explain", gpuwhy.folder / "a.csv").finish(1).err


def test_the_logs_of_two_machines_show_no_straggler(gpuwhy):
    for name, load in ("a.csv", 98), ("b.csv", 10):
        (gpuwhy.folder / name).write_text(log_of(lambda second, load=load: [load, load]))
    text = text_of(gpuwhy, "explain", "a.csv", "b.csv")
    assert text.startswith("4 GPUs worked 54%") and "rank" not in text


def test_a_damaged_row_is_counted(gpuwhy):
    answer = explain(gpuwhy, USUAL.replace(" 0 %", " 0x%7", 1).replace("08:00:30.000", "8 o'clock"))
    assert answer["skipped_lines"] == 2 and "line 42 is the first" in gpuwhy.started[-1].err


def test_the_other_commands_read_a_log(gpuwhy):
    explain(gpuwhy, USUAL, "a.csv")
    explain(gpuwhy, USUAL.replace(" 0 %", " 95 %"), "b.csv")
    assert re.search("stalls lost_pct .* better", text_of(gpuwhy, "compare", "a.csv", "b.csv"))
    assert "NVIDIA H100" in text_of(gpuwhy, "report", "a.csv", "-o", "-")
    assert "NVIDIA H100" in text_of(gpuwhy, "top", "a.csv", "--once")
    assert "gpu_util_pct" in text_of(gpuwhy, "export", "a.csv", "-o", "-")


def mangohud(frames_ms, load=50, unit=1, every=1, versioned=False):
    lines = ["v1", "v0.8.1", "-----SYSTEM INFO-----"] * versioned + [
        "os,cpu,gpu,ram,kernel,driver,cpuscheduler", "Arch,Ryzen,Radeon RX 9070,65438132,6.17,,performance"
    ] + ["-----FRAME METRICS-----"] * versioned + ["fps,frametime,cpu_load,gpu_load,gpu_core_clock,elapsed"]
    elapsed_ms = 0
    for number, length_ms in enumerate(frames_ms):
        elapsed_ms += length_ms
        if number % every == 0:
            lines.append(
                f"{1000 / length_ms:g},{length_ms * unit:g},20,{load},{25 * load},{round(elapsed_ms * 1e6)}")
    return "\n".join(lines) + "\n"


SMOOTH = [1000 / 60] * 600


@pytest.mark.parametrize("how", [{}, dict(unit=1000), dict(versioned=True), dict(load=0)],
                         ids=["ms", "us", "versioned", "no gpu"])
def test_a_late_frame_is_an_episode(gpuwhy, how):
    answer = explain(gpuwhy, mangohud(SMOOTH + [120] + SMOOTH, **how), "game_2027-01-15_08-00-00.csv")
    episode, = answer["episodes"]
    assert (episode["symptom"], answer["frames"]["late"], answer["frames"]["count"]) == ("late_frame", 1,
                                                                                         1201)
    assert episode["start_ns"] == pytest.approx(START_NS + 10**10, abs=2e7)
    assert answer["status"] == "losing_time" and "The longest took 120 ms" in answer["verdict"]


@pytest.mark.parametrize("frames_ms, load, status, cause", [
    (SMOOTH, 50, "healthy", "paced"), ([1000 / 47] * 600, 50, "losing_time", "unknown"),
    ([1000 / 47] * 600, 98, "healthy", "unknown"), (SMOOTH + [8000] + SMOOTH, 98, "losing_time", "unknown"),
], ids=["capped", "held up by the CPU", "GPU-bound", "a freeze"])
def test_a_games_account(gpuwhy, frames_ms, load, status, cause):
    answer = explain(gpuwhy, mangohud(frames_ms, load))
    assert (answer["status"], answer["losses"][0]["cause"]) == (status, cause)
    assert answer["account"]["seconds"] == pytest.approx(sum(frames_ms) / 1000, abs=0.1)


def test_a_log_of_intervals_says_that_it_misses_frames(gpuwhy):
    answer = explain(gpuwhy, mangohud(SMOOTH * 2, every=6))
    assert answer["frames"]["per_s"] == pytest.approx(60, abs=0.1)
    assert answer["frames"]["count"] == pytest.approx(1200, abs=8)
    text = text_of(gpuwhy, "explain", "gpu.log")
    assert "log_interval=0" in text and "cannot show what the game's threads did" in text


def test_one_time_that_is_far_too_late_costs_its_row(gpuwhy):
    answer = explain(gpuwhy, mangohud(SMOOTH).replace(",100000000\n", ",1000000000000\n"))
    assert (answer["status"], answer["skipped_lines"], answer["frames"]["count"]) == ("healthy", 1, 599)


def test_a_cut_gzip_is_not_read_from_the_whole_log_beside_it(gpuwhy, tmp_path):
    (tmp_path / "smi.csv").write_text(USUAL)
    (tmp_path / "smi.csv.gz").write_bytes(gzip.compress(USUAL.encode())[:-40])
    assert explained(gpuwhy, tmp_path / "smi.csv.gz")["incomplete"] == "cut_short"
