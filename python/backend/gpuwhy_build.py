"""Builds the wheel for pip (PEP 517). It needs a C compiler and Python's headers, and no network."""

import base64
import hashlib
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Dict, List, Mapping, Optional

ROOT = Path(__file__).resolve().parents[2]
VERSION = re.findall(r"project\(gpuwhy VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text("utf-8"))[0]
NAME = f"gpuwhy-{VERSION}"
METADATA = f"""Metadata-Version: 2.1
Name: gpuwhy
Version: {VERSION}
Summary: Scopes and probes for gpuwhy, which says why a GPU is waiting
License: MIT
Classifier: Operating System :: POSIX :: Linux
Classifier: Typing :: Typed
Requires-Python: >=3.8
Description-Content-Type: text/markdown

""".encode() + (ROOT / "docs/reference/python.md").read_bytes()

EXTENSION_FOLDERS = ["python/native", "src/scopelog"]
LIBRARY_FOLDERS = ["src/runtime", "src/sources/gpu", "src/model", "src/procfs",
                   "src/scopelog", "src/base"]
NOT_FOR_LINUX = {"darwin", "unsupported"}
HEADERS = sysconfig.get_paths()["include"]
COMPILER = shlex.split(os.environ.get("CC", "cc"))
FLAGS = ["-std=c11", "-O2", "-DNDEBUG", "-fPIC", "-pthread", "-fvisibility=hidden", "-ffunction-sections",
         "-fstack-protector-strong", "-D_GNU_SOURCE", "-D_FILE_OFFSET_BITS=64",
         f'-DGPUWHY_VERSION="{VERSION}"', f"-I{ROOT}/include", f"-I{ROOT}/src", "-isystem", HEADERS,
         *shlex.split(os.environ.get("CFLAGS", ""))]


def files_in(folders: List[str], pattern: str) -> List[Path]:
    return sorted(path for folder in folders for path in (ROOT / folder).rglob(pattern)
                  if path.is_file() and "__pycache__" not in path.parts)


def shared_object(folders: List[str], *link_flags: str) -> bytes:
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        commands = [[*COMPILER, *FLAGS, "-c", str(source), "-o", f"{scratch}/{number}.o"]
                    for number, source in enumerate(files_in(folders, "*.c"))
                    if source.parent.name not in NOT_FOR_LINUX]
        list(pool.map(subprocess.check_call, commands))
        subprocess.check_call([*COMPILER, *FLAGS, "-shared", *(command[-1] for command in commands), "-ldl",
                               "-Wl,--gc-sections,-z,nodelete", *link_flags,
                               *shlex.split(os.environ.get("LDFLAGS", "")), "-o", f"{scratch}/out"])
        return Path(scratch, "out").read_bytes()


def record(contents: Dict[str, bytes]) -> str:
    def digest(data: bytes) -> str:
        return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
    return "".join(f"{name},sha256={digest(data)},{len(data)}\n" for name, data in contents.items())


def check_machine() -> None:
    if sys.platform != "linux" or sysconfig.get_config_var("Py_GIL_DISABLED"):
        sys.exit("gpuwhy needs Linux, and a Python that is not free-threaded")
    if not shutil.which(COMPILER[0]):
        sys.exit(f"gpuwhy needs a C compiler, and there is no {COMPILER[0]}. Install gcc, or set CC.")
    if not Path(HEADERS, "Python.h").exists():
        sys.exit(f"gpuwhy needs Python's headers, which are not in {HEADERS}. Install python3-dev.")


def build_wheel(wheel_directory: str, config_settings: Optional[Mapping[str, str]] = None,
                metadata_directory: Optional[str] = None) -> str:
    check_machine()
    tag = "cp38-abi3-" + re.sub(r"\W", "_", sysconfig.get_platform())
    info = f"{NAME}.dist-info"
    contents = {f"gpuwhy/{path.name}": path.read_bytes() for path in files_in(["python/gpuwhy"], "*")}
    contents["gpuwhy/_native.abi3.so"] = shared_object(EXTENSION_FOLDERS)
    contents["gpuwhy/libgpuwhy.so.1"] = shared_object(LIBRARY_FOLDERS, "-Wl,-z,defs,-soname,libgpuwhy.so.1")
    if (config_settings or {}).get("gpufl") == "yes":
        contents["gpufl.py"] = (ROOT / "python/shim/gpufl.py").read_bytes()
    contents[f"{info}/LICENSE"] = (ROOT / "LICENSE").read_bytes()
    contents[f"{info}/METADATA"] = METADATA
    contents[f"{info}/WHEEL"] = \
        f"Wheel-Version: 1.0\nGenerator: gpuwhy\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    contents[f"{info}/RECORD"] = f"{record(contents)}{info}/RECORD,,\n".encode()

    path = Path(wheel_directory, f"{NAME}-{tag}.whl")
    with zipfile.ZipFile(path, "w") as wheel:
        for name, data in contents.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return path.name


def build_sdist(sdist_directory: str, config_settings: Optional[Mapping[str, str]] = None) -> str:
    files = [ROOT / name
             for name in ["CMakeLists.txt", "LICENSE", "docs/reference/python.md", "pyproject.toml"]]
    path = Path(sdist_directory, f"{NAME}.tar.gz")
    with tarfile.open(path, "w:gz", format=tarfile.PAX_FORMAT) as sdist:
        for file in files + files_in(["include", "python", "src"], "*"):
            sdist.add(file, f"{NAME}/{file.relative_to(ROOT)}")
        entry = tarfile.TarInfo(f"{NAME}/PKG-INFO")
        entry.size = len(METADATA)
        sdist.addfile(entry, io.BytesIO(METADATA))
    return path.name


if __name__ == "__main__":
    os.makedirs(sys.argv[1], exist_ok=True)
    print(Path(sys.argv[1], build_wheel(sys.argv[1])))
