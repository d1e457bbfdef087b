"""The rule that keeps a skip from hiding a failure."""

import subprocess
import sys

import pytest

from support.programs import ROOT


@pytest.mark.parametrize("ci, skip, code", [
    ("", "def test_it():\n    pytest.skip('needs the kernel')", 0),
    ("true", "def test_it():\n    pytest.skip('needs the kernel')", 1),
    ("true", "@pytest.mark.skip(reason='no perf')\ndef test_it():\n    pass", 1),
    ("true", "pytest.importorskip('no_such_module')", 2),
    ("true", "def test_it():\n    pytest.skip('the captures are absent')", 0)])
def test_only_a_listed_skip_passes_in_ci(tmp_path, ci, skip, code):
    (tmp_path / "test_it.py").write_text(f"import pytest\n{skip}\n")
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "support.skips"], cwd=tmp_path, capture_output=True, text=True,
        env={"CI": ci, "PYTHONPATH": ROOT / "tests/cli", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    assert result.returncode == code, result.stdout
