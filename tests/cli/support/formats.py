"""The samples in tests/formats, and the same facts of today's build."""

import re
import subprocess

from .cpp import INCLUDE, build
from .programs import GPUWHY, ROOT

FORMATS = ROOT / "tests/formats"

# Where the number of each format stands.
VERSIONS = {
    "recording": ("src/recording/format.h", r"FORMAT_VERSION = (\d+)"),
    "memory": ("include/gpuwhy/probe.h", r"define GPUWHY_IMPL_LAYOUT_VERSION (\d+)"),
    "registry": ("include/gpuwhy/probe.h", r'define GPUWHY_IMPL_MEMFD_NAME .*"-r(\d+)"'),
    "writer": ("include/gpuwhy/detail/layout.h", r'define GPUWHY_IMPL_STARTER_NAME "\w+_v(\d+)"')}

# What a program passes by pointer to its other libraries and to injected ones; and to libgpuwhy.
STRUCTS = {
    "registry": "impl_registry impl_process impl_shard impl_seat impl_series instrument_data",
    "writer": "impl_session impl_scopes impl_writer backend device"}


def version_of(kind):
    path, pattern = VERSIONS[kind]
    return int(re.search(pattern, (ROOT / path).read_text())[1])


def todays_folder(kind):
    return FORMATS / f"{kind}-{version_of(kind)}"


def build_sample(folder):
    return build(folder, "cc", "-D_GNU_SOURCE", "-pthread", *INCLUDE, "-I", ROOT / "src",
                 FORMATS / "sample.c", ROOT / "src/inject/vulkan_frames.c", ROOT / "src/inject/timeline.c",
                 "-ldl", output="sample")


def layout_of(kind):
    """A line for each struct: the offset of each member, and its size."""
    names = [f"gpuwhy_{name}" for name in STRUCTS[kind].split()]
    source = "#include <gpuwhy/scope.h>\n#include <gpuwhy/detail/device_block.h>\n" + "".join(
        f"char size_of_{name}[sizeof(struct {name})];\n" for name in names)
    dump = subprocess.run(["clang", *INCLUDE, "-DGPUWHY_NO_WRITER", "-fsyntax-only", "-Xclang",
                           "-fdump-record-layouts", "-xc", "-"],
                          input=source, capture_output=True, text=True, check=True).stdout
    lines = []
    for name in names:
        body, size = re.search(rf"\| struct {name}\n(.*?)\[sizeof=(\d+)", dump, re.S).groups()
        members = [f"{member}@{offset}" for offset, member in re.findall(r"(\d+) \|   \S.* (\w+)\n", body)]
        lines.append(f"{name} {' '.join(members)} size={size}\n")
    return "".join(lines)


def options_of(command):
    """Such as "-i,--interval=", where the last sign says that it takes a value."""
    text = subprocess.check_output([GPUWHY, command, "--help"], env={}, text=True)
    return [f"{short}{long}{'=' if value else ''}" for short, long, value
            in re.findall(r"^  (?:(-\w,)|   ) (--[a-z-]+)( [A-Z]+\b)?", text, re.M)]


def promised(name):
    """The words of each line of a list, by its first."""
    lines = [line.split() for line in (FORMATS / name).read_text().splitlines() if not line.startswith("#")]
    return {first: set(rest) for first, *rest in lines}


def members_of(value, path=""):
    """Every key at any depth, as "a.b"."""
    if isinstance(value, list):
        return {member for item in value for member in members_of(item, path)}
    if not isinstance(value, dict):
        return set()
    return {member for key, item in value.items()
            for member in {path + key, *members_of(item, f"{path}{key}.")}}


def assert_fields_kept(events, *types):
    """There are events of these types, with every field that events.txt gives them."""
    for kind in types:
        found = members_of([event for event in events if event["type"] == kind])
        missing = ({"type", "time_ns", "timestamp"} | promised("events.txt")[kind]) - found
        assert not missing, f"{kind} lacks {missing}"
