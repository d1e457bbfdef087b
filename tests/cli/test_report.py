"""`gpuwhy report`, in Chromium."""

import re

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from support.jobs import cluster, late
from support.pages import LAPTOP, PHONE, Page
from support.programs import GPUWHY, wait_for
from support.stories import MAIN, Story, child, frozen_game, largest_loss, thread
from test_frames import PLAYING, late_frame

RANGES = "[...new Set(plots.map((plot) => [plot.scales.x.min, plot.scales.x.max].join()))]"
ON_GPU, LOADING = "step model.py 9, train train.py 50", "decode data.py 41, train train.py 48"


@pytest.fixture
def show(gpuwhy, browser, tmp_path):
    pages = []

    def open_report(story, *words, size=LAPTOP):
        recording = story.save().prefix if isinstance(story, Story) else story
        gpuwhy.exactly(GPUWHY, "report", recording, "-o", tmp_path / "report.html", *words).finish()
        pages.append(Page(browser, (tmp_path / "report.html").as_uri(), size))
        return pages[-1]
    yield open_report
    assert [error for page in pages for error in page.errors()] == []


def plot(title):
    return f"plots.find((plot) => plot.root.parentElement.querySelector('b').textContent === {title!r})"


HEAT, LOAD = plot("lost time, by cause"), plot("GPU busy, %")


def pixel(page, chart, seconds, height):
    """`height` is from 0 at the chart's top to 1."""
    return page(f"""((plot) => [...plot.ctx.getImageData(plot.valToPos({seconds}, 'x', true),
        plot.bbox.top + {height} * plot.bbox.height, 1, 1).data])({chart})""")


def colour(page, name):
    return list(bytes.fromhex(page(f"themed('--{name}')").strip(" #")))


def is_coloured(page, name, *where):
    return pixel(page, HEAT, *where)[:3] == pytest.approx(colour(page, name), abs=25)


def shown_span(page):
    """Of all the charts, or else None."""
    span, *others = page(RANGES)
    return None if others else [float(end) for end in span.split(",")]


def slow_loader(story):
    places = (0.6, "gpu", ON_GPU), (0.4, "run", LOADING)
    return story.play(30, 60, thread(cpu=40, waits="gpu", wakes=20, at=places), procs={MAIN: ("train", 900)})


def two_stalls(story):
    """Of two GPUs, the first waits for the disk from 6 s to 12 s, and the second sleeps from 9 s to 17 s."""
    procs = {200: ("python3", 900, 0), 201: ("python3", 900, 1)}
    for seconds, *waits in (6, "gpu", "gpu"), (3, "disk", "gpu"), (3, "disk", "sleep"), (5, "gpu", "sleep"), (
            8, "gpu", "gpu"):
        story.play(seconds, [95 * (wait == "gpu") for wait in waits], thread(waits="child"), procs=procs,
                   *(child(pid, "python3", cpu=20 * (wait == "gpu"), waits=wait, wakes=20 * (wait == "gpu"))
                     for pid, wait in zip(procs, waits)))
    return story


@pytest.mark.parametrize("size", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_the_first_screen_has_the_account_and_the_largest_loss_with_its_remedy(gpuwhy, show, size):
    story = slow_loader(Story(gpuwhy))
    page, answer = show(story, size=size), story.explain()
    loss = largest_loss(answer)
    assert answer["verdict"].startswith(page.texts("h1")[0]) and "Losing time" in page.texts("h1")[0]
    assert all(page.is_on_screen(part) for part in ("h1", ".account", ".loss summary"))
    page.shows(f"{loss['share']:.0%}", f"{loss['seconds']:.1f} s", "decode (data.py:41)",
               f"up to {loss['speedup']:.1f}x", f"Try: {loss['advice']}", within=".loss summary")
    assert page.box(".account .working")["width"] / page.box(".account")["width"] == pytest.approx(0.6,
                                                                                                   abs=0.02)
    assert page("performance.getEntriesByType('resource').length") == 0
    page.check_looks()


def test_the_flame_graph_is_of_lost_time_and_not_of_all_time(gpuwhy, show):
    story = Story(gpuwhy)
    for seconds, load, wait, frames in [(10, 99, "gpu", ON_GPU), (6, 0, "run", LOADING),
                                        (10, 99, "gpu", ON_GPU),
                                        (2, 0, "disk", "save io.py 3, train train.py 60"),
                                        (9, 99, "gpu", ON_GPU)]:
        story.play(seconds, load, thread(cpu=100 * (wait == "run"), waits=wait, at=[(1, wait, frames)]))
    widths = dict(show(story)("""[...document.querySelectorAll('main > .flame span')].map((span) => [
        span.textContent.split(' ')[0], span.offsetWidth / span.closest('.flame').offsetWidth])"""))
    assert [widths.get(name, 0)
            for name in ("decode", "save", "step")] == pytest.approx([0.73, 0.24, 0], abs=0.06)


def test_each_gpu_has_a_row_that_is_coloured_by_cause(gpuwhy, show):
    page = show(two_stalls(Story(gpuwhy)))
    assert page.texts("figcaption b") == [
        "lost time, by cause", "GPU busy, %", "thread states", "VRAM by process, MiB", "GPU clock, MHz",
        "disk, MiB/s", "CPU, %", "pressure, %"]
    for name, seconds, height in [("reading", 6.3, 0.25), ("reading", 11.7, 0.25), ("panel", 12.4, 0.25),
                                  ("panel", 8.6, 0.75), ("waiting", 9.3, 0.75), ("waiting", 16.7, 0.75)]:
        assert is_coloured(page, name, seconds, height), (name, seconds, pixel(page, HEAT, seconds, height))


def test_a_job_has_one_heat_map_in_which_its_straggler_stands_out(gpuwhy, show):
    hosts = [host.go(20, late(41)).save() for host in cluster(gpuwhy, 8, 8, (0, 3600))]
    page = show(hosts[0].prefix.parent)
    rows = page("heatRows.map(({row, height}) => [row.label, height])")
    assert len(rows) == 64 and [label for label, height in rows if height > 10] == ["rank 41"]
    page.shows("cpu_bound", "communication_bound", within="figure .key")
    page.shows("rank 41", "prepare (data.py:20)", within=".loss")
    page.check_looks()


def test_one_stall_is_marked_with_its_gpu_and_thread_and_its_band_leads_back(gpuwhy, browser, show):
    page = show(two_stalls(Story(gpuwhy)))
    labels = page("data.threads.lanes.map(({label}) => label)")
    assert len(set(labels)) == 3 and any("201" in label and "GPU 1" in label for label in labels)
    assert [pixel(page, LOAD, seconds, 0.5)[3] > 0 for seconds in (3, 7, 15)] == [False, True, True]
    page.click(".finding button")
    wait_for(lambda: pixel(page, LOAD, 7, 0.5)[3] == 0)
    assert pixel(page, LOAD, 15, 0.5)[3] > 0
    assert page("reportStage.marked.flat().slice(2, 5)") == ["sleeping", 1, 201]
    assert page.is_on_screen("#marked") and page.texts("#marked")[0].endswith(page.texts(".finding .what")[0])

    page.click("[data-key='0']")
    over = browser.find_elements(By.CLASS_NAME, "u-over")[1]
    offset = page(f"{LOAD}.valToPos(7, 'x')") - over.size["width"] / 2
    webdriver.ActionChains(browser).move_to_element_with_offset(over, offset, 0).click().perform()
    page.shows("disk_io", within=".finding:target")
    assert page.is_on_screen(".finding:target summary")


def test_the_longest_frame_comes_first_and_is_drawn_where_it_was(gpuwhy, show):
    story = Story(gpuwhy).play(4, 90, PLAYING)
    for ms in [*range(50, 350), 1930, 60]:
        late_frame(story.play(2 if ms > 999 else 1, 90, PLAYING), ms,
                   (MAIN, "app", "disk" if ms > 999 else "run"))
    page = show(story.play(4, 90, PLAYING), size=PHONE)
    page.shows("1.93 s", "disk_io", within=".finding summary")
    start, end, height = max(page("data.charts.flatMap(({bars}) => bars)"), key=lambda bar: bar[2])
    assert height == 1930 and [start, end] in [episode[:2] for episode in page("data.episodes")]
    assert page("""[...document.querySelectorAll('main > .finding .when')].every((when) => (
        when.getBoundingClientRect().right <= when.closest('.finding').getBoundingClientRect().right))""")


def test_a_chosen_gpu_is_the_only_one_drawn_and_that_is_said(gpuwhy, show):
    page = show(two_stalls(Story(gpuwhy)), "-g", 0)
    page.shows("GPU 0", "judged", within=".answer .warning")
    assert page(f"{LOAD}.series.map(({{label}}) => label)") == ["t", "GPU 0"]
    assert page("data.heat.rows.map(({label}) => label)") == ["GPU 0"]


def test_the_charts_zoom_together_by_mouse_key_and_button(gpuwhy, browser, show):
    page = show(frozen_game(Story(gpuwhy)))
    whole = shown_span(page)
    chart = browser.find_elements(By.CLASS_NAME, "u-over")[1]
    drag = webdriver.ActionChains(browser).click_and_hold(chart)
    drag.move_by_offset(100, 0).move_by_offset(100, 0).release().perform()
    wait_for(lambda: shown_span(page) not in (None, whole))
    webdriver.ActionChains(browser).double_click(chart).perform()
    wait_for(lambda: shown_span(page) == whole)
    page.click(".finding button")
    wait_for(lambda: page(RANGES) == ["2,11"])
    for key, span in ("+", [4.25, 8.75]), (Keys.ARROW_RIGHT, [5.375, 9.875]), ("0", whole):
        page.press(key)
        wait_for(lambda: shown_span(page) == span)
    page.click("[data-key='+']")
    wait_for(lambda: shown_span(page)[0] > whole[0] + 2)


def test_two_fingers_zoom_and_a_button_resets(gpuwhy, show):
    page = show(frozen_game(Story(gpuwhy)), size=PHONE)
    whole = shown_span(page)
    page(f"{LOAD}.over.scrollIntoView({{block: 'center'}})")
    y = page(f"{LOAD}.over.getBoundingClientRect().top") + 40
    page.touch(((180, y), (90, y)), ((240, y), (330, y)))
    wait_for(lambda: shown_span(page)[1] - shown_span(page)[0] < (whole[1] - whole[0]) / 3)
    assert page.is_on_screen("[data-key='0']") and page("visualViewport.scale") == 1
    page.click("[data-key='0']")
    wait_for(lambda: shown_span(page) == whole)


def test_the_theme_follows_the_system_until_it_is_chosen(gpuwhy, browser, show):
    page = show(frozen_game(Story(gpuwhy)))
    background = "getComputedStyle(document.body).backgroundColor"
    light = page(background)
    page.prefer("dark")
    assert page(background) != light
    page.click("#theme")
    browser.refresh()
    assert page(background) == light
    page("localStorage.clear()")


def test_thinning_keeps_a_spike_a_dip_and_a_gap(gpuwhy, show):
    story = Story(gpuwhy).play(3001, 50).play(0.5, lambda: 100).play(2000, 50).play(0.5, lambda: 3)
    story.play(900, 50).now_ns += 600 * 10**9
    page = show(story.event("suspend").play(100, 50))
    times, loads = page(f"{LOAD}.data")
    assert len(times) < 9000 and times == sorted(times)
    assert [(round(time, -1), load) for time, load in zip(times, loads) if load is not None
            and abs(load - 50) > 2] == [(3000, 100), (5000, 3)]
    assert [round(time, -2) for time, load in zip(times, loads) if load is None and time > 1] == [6000]


def test_in_three_hours_a_fall_is_drawn_as_a_fall_at_the_time_that_its_finding_has(gpuwhy, show):
    story = Story(gpuwhy).play(9001, lambda: 95)
    for load in range(90, -1, -10):
        story.play(0.5, lambda: load)
    page = show(story.play(20, lambda: 0).play(1800, lambda: 95))
    fall = [load for time, load in zip(*page(f"{LOAD}.data")) if 8990 < time < 9015]
    assert fall == sorted(fall, reverse=True) and (fall[0], fall[-1]) == (95, 0)
    assert page.texts(".finding .when")[0].startswith(page("clock(reportStage.episodes[0][0], 0)"))


def test_in_three_hours_a_short_stall_has_its_square_shape(gpuwhy, show):
    page = show(Story(gpuwhy).play(9001, lambda: 90).play(3, lambda: 10).play(1800, lambda: 90))
    page.click(".finding button")
    wait_for(lambda: shown_span(page)[1] - shown_span(page)[0] < 10)

    def is_on_line(seconds, load):
        return max(pixel(page, LOAD, seconds, 1 - (load + off) / 100)[3] for off in (-0.5, 0, 0.5)) > 100
    assert [(is_on_line(seconds, 90), is_on_line(seconds, 10))
            for seconds in (9000.8, 9001.2, 9003.8, 9004.2)] == [
        (True, False), (False, True), (False, True), (True, False)]


def test_the_page_says_which_run_it_is_of(gpuwhy, show):
    show(frozen_game(frozen_game(Story(gpuwhy)).begin_run())).shows("x, run 2 of 2", within=".brand")


def test_two_runs_that_are_hours_apart_each_have_nearly_half_the_width(gpuwhy, show):
    story = frozen_game(Story(gpuwhy))
    story.now_ns += 5 * 3600 * 10**9
    page = show(frozen_game(story.begin_run()), "--run", "all")
    widths = page("stretches.map(({from, to}) => (placeOf(to) - placeOf(from)) / (whole[1] - whole[0]))")
    assert len(widths) == 2 and min(widths) > 0.45
    assert {page(f"clock({place}, 1)")[:5] for place in page("ticks(...whole, 2)")} == {"08:00", "13:00"}


def test_times_are_the_recordings_in_every_zone_and_stacks_takes_them(gpuwhy, env, show):
    story = Story(gpuwhy)
    story.utc_offset_s, story.lines["events"] = 19800, []
    story.begin_run().play(10, 99, thread(waits="gpu", at=[(1, "gpu", ON_GPU)]))
    story.play(4, 0, thread(cpu=100, at=[(1, "run", LOADING)]))
    story.play(10, 99, thread(waits="gpu", at=[(1, "gpu", ON_GPU)]))
    env["TZ"] = "PST8"
    page = show(story)
    page.shows("in UTC+05:30", "2027-01-15 13:30:00 UTC+05:30", "13:30:10.1")
    text = story.run("explain").out
    start = re.search(r"UTC\+05:30:\s+(13:30:10\S*)", text)[1]
    stacks = story.run("stacks", start, "13:30:14").out
    assert "decode" in stacks and "step" not in stacks


def test_kernels_have_shares_bytes_have_units_and_a_gap_has_one_name(gpuwhy, show):
    story = Story(gpuwhy)
    for tick in range(1, 9):
        story.play(0.5, None, thread(cpu=50))
        for name, frames in [("kernels", {"gemm": 150, "norm": 50}),
                             ("device_time", {"work": 200, "sync_gap": 250, "launch_gap": 50})]:
            story.signal(f"opencl_{name}_nanoseconds", "profile", frames=[
                {"name": frame, "value": tick * ms * 10**6, "samples": tick} for frame, ms in frames.items()])
    page = show(story.signal("opencl_transfer_bytes", "counter", total=3 << 20))
    rows = page("[...document.querySelectorAll('.tallies tr')].map((row) => row.innerText)")
    assert any(row.startswith("gemm") and "75.0%" in row for row in rows)
    assert any("3 MiB" in row for row in rows)
    assert any("gaps after waits" in row for row in rows) and "gaps after waits" in page.texts(".u-label")
    assert not any("sync_gap" in row for row in rows)


def test_names_stay_text(gpuwhy, show):
    name = "</script><img src=x><!--"
    story = frozen_game(Story(gpuwhy), name).play(1, 0, thread(at=[(1, "run", f"{name} {name} 1".replace(
        "img ", "img~"))]), procs={7: (name, 9)})
    story.signal("cuda_kernels_nanoseconds", "profile", frames=[{"name": name, "value": 3000, "samples": 2}])
    page = show(story.signal(name, "histogram", {name: name}, count=4, sum=10, p50=2, p95=4, p99=4))
    assert page("document.images.length") == 0 and page("plots.length") == 9
    assert name in page.texts(".loss .what")[0]
    assert page.texts(".tallies td:first-child") == [name, f"{name} {name}={name}"]


def test_text_that_is_cut_says_so(gpuwhy, tmp_path):
    story = Story(gpuwhy)
    story.lines["events"][0] = story.lines["events"][0][:-1] + f', "command": "{"x" * 2500}"}}'
    story.play(2, 90).save().run("report", "-o", tmp_path / "report.html")
    assert "x" * 2000 + "…" in (tmp_path / "report.html").read_text()


def test_a_recording_without_samples_still_has_a_page(gpuwhy, show):
    show(Story(gpuwhy)).shows("Too short")
