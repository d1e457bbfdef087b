"""PyTorch 2.11 on a real H100, as the GPU kit recorded it. The bottlenecks are planted in its training.py."""

import pytest

from support.programs import ROOT
from support.stories import explained, largest_loss

RECORDINGS = ROOT / "tests/recordings/h100"


@pytest.mark.parametrize("case", ["healthy", "graph", "profiler"])
def test_a_busy_gpu_has_no_stalls(gpuwhy, case):
    answer = explained(gpuwhy, RECORDINGS / case)
    assert (answer["status"], answer["incomplete"]) == ("healthy", None) and answer["idle_s"] < 0.3


@pytest.mark.parametrize("case, cause, culprit", [
    ("loader_bound", "cpu_bound", "pt_data_worker"), ("pause", "cpu_bound", "python3"),
    ("launch_bound", "launch_bound", "python3"), ("sync_bound", "sync_bound", "python3"),
    ("transfer_bound", "transfer_bound", "python3")])
def test_the_planted_cause_is_found(gpuwhy, case, cause, culprit):
    answer = explained(gpuwhy, RECORDINGS / case)
    loss = largest_loss(answer)
    assert (loss["root_cause"], loss["culprit"]["name"], answer["status"]) == (cause, culprit, "losing_time")
    assert answer["root_causes"][0]["share"] > 0.7
