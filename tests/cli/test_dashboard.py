"""The dashboard of `gpuwhy serve`, in Chromium."""

import subprocess

import pytest
from selenium.webdriver.common.keys import Keys

from support.machine import needs_hosts_pids, put
from support.pages import LAPTOP, PHONE, Page
from support.programs import GPUWHY, wait_for
from support.runs import PROBE_CASES, Serve, strict_json
from test_nvidia_depth import EXTRAS
from test_serve import add_task, set_card

NAMES = "#processes td:nth-child(2)"


def visit(browser, server, size=LAPTOP):
    page = Page(browser, f"http://127.0.0.1:{server.port}/", size)
    wait_for(lambda: page.texts("h1"))
    return page


def refresh(page, server, ticks=1):
    server.run.tick(ticks)
    latest = strict_json(server.request("/board").body)["timestamp"]
    wait_for(lambda: page("board.timestamp") == latest)


@pytest.fixture
def after_a_stall(serve, nvml, procfs):
    """A minute ago, the second of two cards stalled for 5 s."""
    cards = [nvml.card(**{**EXTRAS, "ecc_1_0": 0, "clock_reasons": 0},
                       compute=nvml.processes({700 + index: 900}))
             for index in range(2)]
    for index, card in enumerate(cards):
        set_card(card, procfs, 700 + index, 0, True)
    server = serve()
    server.run.tick(30)
    put(cards[1] / "utilization", "0 0")
    add_task(procfs, 701, "job701", state="D", wchan="folio_wait_bit_common")
    server.run.tick(10)
    set_card(cards[1], procfs, 701, 1, True)
    server.run.tick(120)
    return server


def test_readouts_processes_and_charts(serve, browser, nvml, procfs):
    hostile = "<img src=x>"
    add_task(procfs, 700)
    add_task(procfs, 701, hostile)
    first = nvml.card(**EXTRAS, utilization="100 9", compute=nvml.processes({700: 900, 701: 5}))
    nvml.card(name=hostile, utilization="93 9")
    server = serve()
    server.run.tick(5)
    page = visit(browser, server)
    page.shows("GPU 0 · NVIDIA GeForce Test", "52/89 C", "nvmlDeviceGetTemperature", "sw_power_cap",
               "pressure")
    assert page.texts(NAMES) == ["train", hostile]
    page.click("[data-column=used_vram_mib]")
    assert page.texts(NAMES) == [hostile, "train"]
    page.click("#filter")
    page.press("TRA")
    assert page.texts(NAMES) == ["train"]
    page.click("#processes [aria-expanded]")
    page.shows("waiting on a lock or a queue", within="#processes .thread")

    put(first / "utilization", "0 0")
    add_task(procfs, 700, hostile, state="T")
    server.run.tick(6)
    page.shows(f"GPU 0: Hung for 3.0 s: {hostile} (pid 700)")
    assert page("plots[0].data[1].slice(-7)") == [100] + [0] * 6 and len(page("liveStage.episodes")) == 1
    page.click(".tile:nth-child(2)")
    page.shows(f"GPU 1 · {hostile}")
    assert page("plots[0].data[1].at(-1)") == 93 and page("document.images.length") == 0
    assert page("performance.getEntriesByType('resource').every(({name}) => name.endsWith('/board'))")
    assert page.errors() == []


@pytest.mark.parametrize("size", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_it_opens_on_the_account_and_on_the_card_that_stalled(after_a_stall, browser, size):
    page = visit(browser, after_a_stall, size)
    page.shows("GPU 1: Working again. Stalled 60 s ago, for 5.0 s: job701 (pid 701)", within="h1")
    assert all(page.is_on_screen(part) for part in ("h1", ".account", ".loss summary"))
    page.shows("5.0 s", "disk_io", within=".loss")
    page.shows("GPU 1", "had a stall", within=".tile.caution[aria-current=true]")
    page.shows("08:00:15, for 5.0 s", "disk_io", within=".stalls")
    page.check_looks()
    page.click(".tile")
    page.shows("GPU 0: Busy 98% of the time, with no stall", within="#card")


def test_a_refresh_keeps_the_focus_the_selection_and_what_is_open(after_a_stall, browser):
    page = visit(browser, after_a_stall)
    page.press(Keys.TAB, Keys.TAB, Keys.ENTER, Keys.TAB)
    page("getSelection().selectAllChildren(document.querySelector('#processes td'))")
    page("document.querySelector('.tile').focus()")
    for _ in range(3):
        refresh(page, after_a_stall, 5)
    assert page("[document.activeElement.hash, document.querySelector('.loss').open]") == ["#0", True]
    page("getSelection().selectAllChildren(document.querySelector('#processes td'))")
    refresh(page, after_a_stall, 5)
    assert page("getSelection().toString()") == "700"


def test_back_and_reloading_keep_the_card_and_the_theme(after_a_stall, browser):
    page = visit(browser, after_a_stall)
    page.click("#theme")
    page.click(".tile")
    browser.refresh()
    page.shows("GPU 0 ·", within="#card")
    assert page("document.documentElement.dataset.theme") == "dark"
    browser.back()
    page.shows("GPU 1 ·", within="#card")
    page("localStorage.clear()")


def test_scrolling_from_a_tile_picks_no_card(after_a_stall, browser):
    page = visit(browser, after_a_stall, PHONE)
    box = page.box(".tile")
    x, y = box["left"] + 30, box["top"] + 20
    page.touch(((x, y), (x, y - 200)))
    wait_for(lambda: page("scrollY") > 100)
    assert page("location.hash") == ""


def test_old_figures_are_marked_wherever_the_page_is_scrolled_to(after_a_stall, browser):
    page = visit(browser, after_a_stall)
    page("scrollTo(0, 9999)")
    page.shows("has stopped sampling", within="#old")
    refresh(page, after_a_stall)
    wait_for(lambda: not page.is_on_screen("#old"))
    after_a_stall.run.stop()
    page.shows("does not answer", within="#old")
    assert page("scrollY") > 0 and page.is_on_screen("#old")
    assert page("""[...document.querySelectorAll('h1, .value, td')].every((node) => (
        getComputedStyle(node).textDecorationLine === 'line-through'))""")
    page.check_looks()


def test_a_refused_token_is_called_that(gpuwhy, browser, env):
    env["GPUWHY_LISTEN_TOKEN"] = "right"
    server = Serve(gpuwhy.exactly(GPUWHY, "serve", "--listen-port", 0, "-i", 100))
    port = server.port
    page = Page(browser, f"http://me:right@127.0.0.1:{port}/")
    wait_for(lambda: page.texts("h1"))
    server.run.stop()
    env["GPUWHY_LISTEN_TOKEN"] = "another"
    gpuwhy.exactly(GPUWHY, "serve", "--listen-port", port)
    page.shows("refused the token", within="#old")


def test_a_process_has_the_headlines_name_its_script_and_its_wait_in_words(serve, browser, nvml, procfs,
                                                                           tmp_path):
    put(tmp_path / "train.py", "")
    card = nvml.card(utilization="99 9", compute=nvml.processes({700: 900}))
    procfs.task(700, name="pt_main_thread", state="R", wchan="0", files={"environ": "RANK=3\0WORLD_SIZE=4\0"})
    procfs.command(700, "python3", "-u", str(tmp_path / "train.py"))
    server = serve()
    server.run.tick(20)
    put(card / "utilization", "0 0")
    procfs.task(700, name="pt_main_thread", state="D", wchan="folio_wait_bit_common")
    server.run.tick(12)
    page = visit(browser, server)
    page.shows("pt_main_thread (pid 700), train.py, rank 3", within="h1")
    row = dict(zip(page.texts("#processes th"), page.texts("#processes td")))
    assert [row[title] for title in ("NAME", "SCRIPT", "RANK", "DOING")] == [
        "pt_main_thread", "train.py", "3", "waiting for the disk"]


def test_it_sorts_by_a_text_that_some_processes_lack(serve, browser, nvml, procfs):
    containers = {700: "bb", 701: None, 702: "cc", 703: None, 704: "aa"}
    for pid, digits in containers.items():
        add_task(procfs, pid)
        put(procfs.root / f"{pid}/cgroup", f"0::/docker-{digits * 32}.scope\n" if digits else "0::/\n")
    nvml.card(compute=nvml.processes(dict.fromkeys(containers, 5)))
    server = serve()
    server.run.tick(4)
    page = visit(browser, server)
    for order in "cba––", "––abc":
        page.click("[data-column=container]")
        assert [text[0] for text in page.texts("#processes td:last-child")] == list(order)


@needs_hosts_pids
def test_it_has_a_programs_probes(gpuwhy, browser, nvml):
    program = gpuwhy.exactly(PROBE_CASES, "obey", stdin=subprocess.PIPE).process
    nvml.card(compute=nvml.processes({program.pid: 900}))
    program.stdin.write(b"p kernels_nanoseconds 3000000 gemm\n")
    program.stdin.flush()
    server = Serve(gpuwhy.exactly(GPUWHY, "serve", "--listen-port", 0, "-i", 100))
    visit(browser, server).shows("gemm", within="#probes")
