"""Checks the include rule of docs/architecture.md. Usage: check_includes.py SOURCE_FOLDER"""

import graphlib
import re
import sys
from pathlib import Path
from typing import Dict, Iterator, List, Optional, Set

FOUNDATION = ["base", "scopelog", "sweep", "procfs", "model"]

# What each folder may include besides itself.
ALLOWED: Dict[str, List[str]] = {
    "base": [],
    "scopelog": [],
    "sweep": [],
    "inject": ["sweep"],
    "procfs": ["base"],
    "model": ["base", "scopelog", "sweep", "procfs"],
    "sources/gpu": FOUNDATION,
    "sources": FOUNDATION + ["sources/gpu"],
    "recording": FOUNDATION,
    "analysis": FOUNDATION,
    "views": FOUNDATION + ["analysis"],
    "server": FOUNDATION + ["analysis", "views"],
    "runtime": FOUNDATION + ["sources/gpu"],
    "cli": FOUNDATION + ["sources", "sources/gpu", "recording", "analysis", "views", "server"],
}
PORTABLE = {"base", "procfs", "model", "recording", "analysis", "views", "server"}
LINUX_ONLY = re.compile(r"linux/|asm/|sys/(epoll|eventfd|fsuid|inotify|prctl|signalfd|syscall|vfs)")

# Applications will load these, and must not find them printing or exiting.
SILENT = {*FOUNDATION, "sources/gpu", "runtime", "inject"}
NOISY = re.compile(r"\b(f?printf|f?puts|perror|_?exit|abort)\(")

INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')


def layer_of(path: str) -> Optional[str]:
    return next((layer for layer in ALLOWED if path.startswith(layer + "/")), None)


def problem_in(layer: str, line: str, is_for_linux: bool) -> Optional[str]:
    if layer in SILENT and NOISY.search(line):
        return f"{layer} must not print or exit"
    match = INCLUDE.match(line)
    if not match:
        return None
    quote, header = match.groups()
    if layer in PORTABLE and not is_for_linux and LINUX_ONLY.match(header):
        return f"{layer} must not use the Linux-only {header}"
    if header.startswith("gpuwhy/") and ".." not in header:
        return None
    other = layer_of(header)
    if ".." in header or ((quote == '"' or other) and other not in [layer] + ALLOWED[layer]):
        return f"{layer} must not include {header}"
    return None


def circles(root: Path) -> Iterator[str]:
    """A module is a source file with its header."""
    uses: Dict[str, Set[str]] = {}
    for path in sorted(path for path in root.rglob("*.[ch]") if path.with_suffix(".c").exists()):
        module = path.relative_to(root).as_posix()[:-2]
        included = re.findall(r'#include "(.*)\.h"', path.read_text())
        uses.setdefault(module, set()).update(set(included) - {module})
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        yield "a circle of includes: " + " <- ".join(error.args[1])


def problems(root: Path) -> Iterator[str]:
    yield from circles(root)
    for path in sorted(root.rglob("*.[ch]")):
        layer = layer_of(path.relative_to(root).as_posix())
        if layer is None:
            yield f"{path}: its folder has no rule"
            continue
        for number, line in enumerate(path.read_text().splitlines(), 1):
            problem = problem_in(layer, line, path.parent == root / "base/linux")
            if problem:
                yield f"{path}:{number}: {problem}"


if __name__ == "__main__":
    sys.exit("\n".join(problems(Path(sys.argv[1]))) or 0)
