"""Copies of the working tree, and environments for pip that need no index."""

import os
import shutil
from pathlib import Path

import pytest

from .programs import BUILD, ROOT
from .wine import succeed

BUILDER = BUILD / "wheel-builder"
# Builds fetch through this machine's settings, but are no part of the make that runs the tests.
BUILD_ENV = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS"))}


def copy_tree(folder):
    shutil.copytree(ROOT, folder, ignore=lambda at, names: [
        name for name in names
        if name in (".git", "__pycache__") or Path(at, name) in (BUILD, ROOT / "build")])
    return folder


def publish(folder):
    """The working tree as a repository."""
    copy_tree(folder)
    for words in ["init"], ["add", "."], ["commit", "-m", "All"]:
        succeed("git", "-c", "user.name=test", "-c", "user.email=test@localhost", *words, cwd=folder,
                env={"PATH": os.environ["PATH"]})
    return folder.as_uri()


def fetched(folder):
    if not (folder / "complete").exists():
        pytest.skip(f"needs {folder}, which make slow-needs fetches")
    return folder.resolve()


def pip_from_source(venv):
    """Makes a venv that sees the build backend, and gives the command that installs into it."""
    succeed(fetched(BUILDER) / "bin/python", "-m", "venv", "--system-site-packages", "--without-pip", venv)
    return venv / "bin/python", "-m", "pip", "--isolated", "install", "--no-index", "--no-build-isolation"
