"""The output in the guides is what gpuwhy prints. After a change to a program, see tests/guides/renew.py."""

import re
import shlex
from itertools import takewhile

import pytest

from support.guides import GUIDES, Command, Edit, Stage, steps_of
from support.programs import GPUWHY, ROOT

each_guide = pytest.mark.parametrize("guide", GUIDES, ids=lambda guide: guide.name)

# These quote the recordings of the first guide.
QUOTING = ROOT / "README.md", ROOT / "docs/inicio-rapido.md"


def replayed(gpuwhy, command, folder):
    """What it prints. For one that records, that is built from what `explain` says of its recording."""
    if not command.recording:
        words = [GPUWHY if word == "gpuwhy" else word for word in shlex.split(command.text)]
        return gpuwhy.exactly("env", *words, cwd=folder).finish().out
    events, = folder.glob(f"{command.recording}.gpuwhy/*-events.ndjson")
    name = str(events.relative_to(folder)).removesuffix("-events.ndjson")
    answer = gpuwhy.exactly(GPUWHY, "explain", name, cwd=folder).finish().out
    verdict = answer.split("\n\n")[0] + "\n"
    if command.text.startswith("gpuwhy run"):
        return f"\nverdict (in full: gpuwhy explain {name}):\n{verdict}"
    stack = re.search(r"^  stack .*\n(   .*\n)*", answer, re.M)[0]
    return f"{verdict}{stack}\nin full: gpuwhy explain {name}\n"


def assert_output_is_real(gpuwhy, guide, page):
    folder = gpuwhy.folder / "project"
    folder.mkdir()
    guide.unpack(folder)
    commands = [step for step in steps_of(page) if isinstance(step, Command)]
    assert commands
    for step in steps_of(page):
        if isinstance(step, Edit):
            step.apply(folder / guide.program)
        elif "gpuwhy " not in step.text:
            assert step.shown in ("", "...\n"), "nothing checks this output"
        else:
            output = replayed(gpuwhy, step, folder)
            assert step.is_shown_in(output), f"{page.name} should have:\n$ {step.text}\n{output}"


def test_no_page_has_output_that_is_not_checked():
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
    assert {page for page in pages if list(steps_of(page))} == {*QUOTING, *(guide.page for guide in GUIDES)}
    assert set(ROOT.glob("docs/guides/*")) == {guide.page for guide in GUIDES}
    for guide in GUIDES:
        assert all(re.findall(r"^```(\w*)", guide.page.read_text(), re.M)[::2])


@pytest.mark.parametrize("shown, is_shown", [
    ("a\nb\nc\n", True), ("a\n...\n", True), ("...\nb\n  ...\n", True),
    ("a\nb\n", False), ("b\n...\n", False), ("a\n...\nb\nc\n", False), ("a\n.\nc\n", False), ("", False)])
def test_only_dots_leave_lines_out(shown, is_shown):
    assert Command("", shown).is_shown_in("a\nb\nc\n") == is_shown


@each_guide
def test_a_guide_shows_what_is_printed(gpuwhy, guide):
    assert_output_is_real(gpuwhy, guide, guide.page)


@pytest.mark.parametrize("page", QUOTING, ids=lambda page: page.name)
def test_a_page_quotes_what_is_printed(gpuwhy, page):
    assert_output_is_real(gpuwhy, GUIDES[0], page)


def frame_of(output):
    """The lines about a verdict, which a busy machine does not change."""
    return re.findall(r"^verdict.*|^in full.*|^  stack ", output, re.M)


@pytest.mark.slow
@each_guide
def test_a_guide_can_be_followed(gpuwhy, guide):
    """Briefly, so its figures differ. The function that it goes on to mend is named all the same."""
    steps, outputs = list(steps_of(guide.page)), []
    (gpuwhy.folder / "stage").mkdir()
    length = 120 if guide.program == "game.c" else 50  # Not every late frame has a sample of its culprit.
    with Stage(guide, gpuwhy.folder / "stage", length) as stage:
        for step in steps:
            if isinstance(step, Edit):
                stage.edit(step)
                continue
            status, output = stage.type(step)
            assert status == 0, output
            outputs.append(output)
            if step.recording:
                assert frame_of(output) == frame_of(replayed(gpuwhy, step, stage.folder))
    first = list(takewhile(lambda step: isinstance(step, Command), steps))
    function = re.search(r"(\w+)\s+\(" + re.escape(guide.program), "".join(step.shown for step in first))[1]
    assert re.search(rf"\b{function}\s+\(", "".join(outputs[:len(first)]))
