"""Real programs beside pretend cards, with the truths that were planted in them. See tests/corpus."""

import json
import tarfile

import pytest

from support.programs import ROOT
from support.stories import explained, largest_loss

RECORDINGS = sorted((ROOT / "tests/corpus/recordings").glob("*.tar.xz"))


def test_every_program_has_its_recording():
    programs = "".join(path.read_text() for path in (ROOT / "tests/corpus/programs").glob("*.py"))
    assert len(RECORDINGS) == programs.count('"status":') >= 40


@pytest.mark.parametrize("archive", RECORDINGS, ids=lambda path: path.name.split(".")[0])
def test_the_verdict_is_the_planted_truth(gpuwhy, archive):
    with tarfile.open(archive) as tar:
        tar.extractall(gpuwhy.folder)
    truth = json.loads((gpuwhy.folder / "truth.json").read_text())
    answer = explained(gpuwhy, gpuwhy.folder / "x.csv")
    assert answer["status"] in truth["status"], answer["verdict"]
    if truth["root_causes"]:
        assert largest_loss(answer)["root_cause"] in truth["root_causes"], answer["verdict"]
    if truth["culprits"]:
        assert largest_loss(answer)["culprit"]["tid"] in truth["culprits"], answer["verdict"]
