"""A pytest plugin that, with CI set, fails a test which skips for a reason that is not listed here."""

import os
import re

import pytest

# What a skip says, and why no fault of the project's can lie behind it.
ALLOWED = {
    r"not in \.\./shared|the captures .*are absent": "those files are not part of the repository",
    r"^got empty parameter set .*test_(real_machines|real_traces|the_schema_accepts_gpufls)": "nor are those",
    r"^there is a GPU|^this machine has (a GPU|the real library)": "the test is of a machine without one",
    r"\bnvcc\b": "it comes with NVIDIA's toolkit, which nothing here downloads",
    r"^a module that is built apart gets no BTF there": "Debian's headers for Linux 6.1 cannot give it",
}


def refuse_unless_allowed(report):
    if not (os.environ.get("CI") and report.skipped) or hasattr(report, "wasxfail"):
        return
    reason = report.longrepr[2].removeprefix("Skipped: ")
    if not any(re.search(pattern, reason) for pattern in ALLOWED):
        report.outcome = "failed"
        report.longrepr = f"With CI set, a test may skip only as support/skips.py lists. This says: {reason}"


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    refuse_unless_allowed((yield).get_result())


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_make_collect_report():
    refuse_unless_allowed((yield).get_result())
