"""Builds the fake driver, the fake CUPTI and their program against one version of NVIDIA's files."""

import subprocess
from pathlib import Path

VERSIONS = "12.2", "12.9", "13.1"
# Without a driver this one crashes in any call, so only its headers are of use.
NEWEST_VERSION = "13.2"
SOURCES = Path(__file__).resolve().parents[2] / "vendor"


def toolkit(vendor, version):
    """Its folder, or None if it has not been fetched."""
    prefix = Path(f"{vendor}-cuda-{version}")
    return next(prefix.glob("targets/*")) if (prefix / "complete").exists() else None


def build_fakes(folder, vendor, version, *flags):
    """Gives the program. The CUPTI is in the folder `lib` beside it, where no search looks."""
    files, major = toolkit(vendor, version), version.split(".")[0]
    compiler = ["cc", "-O2", "-Wall", "-Werror", "-isystem", files / "include"]
    (folder / "lib").mkdir()
    for words in (
            [f'-DREAL_CUPTI="{files}/lib/libcupti.so.{major}"', SOURCES / "fake_cupti.c", "-shared", "-fPIC",
             f"-Wl,-soname,libcupti.so.{major}", "-o", f"lib/libcupti.so.{major}"],
            [SOURCES / "fake_graphs.c", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", "libcuda.so.1"],
            [SOURCES / "cupti_program.c", "libcuda.so.1", "-Wl,-rpath,$ORIGIN", "-o", "program"]):
        subprocess.run([*compiler, *words, *flags], cwd=folder, check=True)
    return folder / "program"
