"""Runs a script on another kernel, in QEMU. tools/guest_kernels.sh fetches the kernels."""

import os
import re
import shutil
import stat
import subprocess
from pathlib import Path

import pytest

from .programs import BUILD, PATIENCE_S

KERNELS = "6.1", "6.12", "newest"
QEMU = "qemu-system-x86_64"

# The script has a serial port to itself, so that the kernel's messages do not cut into its lines.
# Closing the port waits until all has been sent. Until the kernel has settled on a clock, timers may
# fire only on its 4 ms tick.
INIT = """#!/bin/busybox sh
/bin/busybox mkdir -p /proc /sys /dev /tmp
/bin/busybox mount -t proc none /proc
/bin/busybox --install -s /bin
export PATH=/bin HOME=/tmp
mount -t sysfs none /sys
mount -t devtmpfs none /dev
mkdir -p /lib/modules
ln -s /modules "/lib/modules/$(uname -r)"
while grep -q early /sys/devices/system/clocksource/*/current_clocksource; do sleep 0.1; done
sleep 0.1
cd /tmp
{ sh -eu /script; printf '\\nguest result: %d\\n' $?; } </dev/null >/dev/ttyS1 2>&1
reboot -f
"""

# For a script. Its errors go to the file `errors`.
AWAIT = r"""
# await PATTERN FILE
await() {
    for _ in $(seq 300); do
        grep -qs "$1" "$2" && return
        sleep 0.1
    done
    echo "$2 never had $1"
    cat errors
    return 1
}
"""


def sections_of(output):
    """By the lines that start with three equal signs."""
    return dict(section.split("\n", 1) for section in re.split("^=== ", output, flags=re.MULTILINE)[1:])


def libraries_of(program):
    listing = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    return re.findall(r"(/\S+) \(0x", listing)


def module_files(kernel, names):
    """The modules, those that they need, and the index by which modprobe finds them."""
    files, needs = {}, {}

    def add(name):
        """Gives the module's file and those that it needs, in an order in which they can be loaded."""
        file = name.replace("-", "_") + ".ko"
        if file not in needs:
            data = files[f"/modules/{file}"] = (BUILD / "kernels" / kernel / "modules" / file).read_bytes()
            direct = re.search(rb"\0depends=([^\0]*)", data)[1].decode().replace(",", " ").split()
            needs[file] = list(dict.fromkeys(needed for other in direct for needed in add(other)))
        return [*needs[file], file]

    for name in names:
        add(name)
    index = "".join(f"{file}: {' '.join(reversed(needed))}\n" for file, needed in needs.items())
    return {**files, "/modules/modules.dep": index.encode()}


def initramfs(files):
    """A cpio archive in the "newc" format, of executable files given as {absolute path: bytes}."""
    folders = sorted({folder for path in files for folder in Path(path).parents[:-1]})
    entries = [*((folder, stat.S_IFDIR, b"") for folder in folders),
               *((path, stat.S_IFREG, data) for path, data in files.items()), ("TRAILER!!!", 0, b"")]
    archive = bytearray()
    for inode, (path, kind, data) in enumerate(entries, 1):
        name = os.fsencode(path).lstrip(b"/") + b"\0"
        fields = inode, kind | 0o755, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name), 0
        for part in b"070701" + b"".join(b"%08x" % field for field in fields) + name, data:
            archive += part
            archive += bytes(-len(archive) % 4)
    return archive


def run_in_guest(kernel, folder, programs, script, modules=(), icount_shift=2, memory_mib=512):
    """The output of a script that must succeed. It runs under `sh -eu`, with the programs in /bin.

    No module is loaded until the script says `modprobe NAME`. The guest's clock counts instructions,
    2 ** icount_shift ns for each, so a busy host cannot disturb its timing. With None it is the
    host's, which is faster.
    """
    image, busybox = BUILD / "kernels" / kernel / "vmlinuz", shutil.which("busybox")
    if os.uname().machine != "x86_64" or not (shutil.which(QEMU) and busybox):
        pytest.skip("needs x86-64, QEMU and busybox")
    if not image.exists():
        pytest.skip(f"needs the kernel {kernel} from tools/guest_kernels.sh")
    files = {"/init": INIT.encode(), "/script": script.encode(), **module_files(kernel, modules)}
    for program in map(Path, (busybox, *programs)):
        files[f"/bin/{program.name}"] = program.read_bytes()
        files.update({library: Path(library).read_bytes() for library in libraries_of(program)})
    (folder / "initramfs").write_bytes(initramfs(files))
    clock = [] if icount_shift is None else ["-icount", f"shift={icount_shift},sleep=off"]
    qemu = subprocess.run([
        # Its share of the cores depends on the tests beside it.
        "prlimit", f"--cpu={5 * PATIENCE_S}", "timeout", str(15 * PATIENCE_S), QEMU, "-accel", "tcg", *clock,
        "-smp", "1", "-m", str(memory_mib), "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot",
        "-serial", "file:console", "-serial", "file:output", "-kernel", image, "-initrd", "initramfs",
        # A guest has too little entropy to hash the pointers in a trace.
        "-append", "console=ttyS0 quiet panic=-1 cryptomgr.notests no_hash_pointers"],
        cwd=folder, stdin=subprocess.DEVNULL)
    console, output = ((folder / name).read_text(errors="replace") for name in ("console", "output"))
    # QEMU also ends well after a panic.
    result = "\nguest result: 0\n"
    assert output.endswith(result), f"QEMU ended with {qemu.returncode}\n{output[-2000:]}\n{console}"
    return output.removesuffix(result)
