"""Packs what the checks left, within a size that can be mailed or attached to a report."""

import itertools
import os
import tarfile
from pathlib import Path

SIZE_LIMIT = 16 << 20


def halve_largest(folder: Path) -> None:
    """Logs and recordings are lines, so their first half can still be read."""
    files = [path for path in folder.rglob("*") if path.is_file() and not path.is_symlink()]
    largest = max(path.stat().st_size for path in files)
    with (folder / "shortened.txt").open("a") as notes:
        for path in files:
            if (size := path.stat().st_size) > largest // 2:
                os.truncate(path, largest // 2)
                print(f"{path.relative_to(folder)} was cut from {size} to {largest // 2} bytes.", file=notes)


def write_archive(folder: Path, results: Path, size_limit: int = SIZE_LIMIT) -> Path:
    names = (f"{folder.name}{f'-{count}' if count else ''}.tar.gz" for count in itertools.count())
    path = next(results / name for name in names if not (results / name).exists())
    while True:
        with tarfile.open(path, "w:gz", compresslevel=6) as archive:
            archive.add(folder, folder.name)
        if path.stat().st_size <= size_limit:
            return path
        halve_largest(folder)
