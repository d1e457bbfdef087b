"""Records the programs of the corpus beside pretend cards, each into recordings/NAME.tar.xz.

    record.py [--bare] [--into FOLDER] PROGRAM...

A program is a Python file that uses card.py, and has a dictionary CASES of literals. Each key is the name
of a case and the program's only argument, and each value has:

    status       the statuses that are right
    root_causes  those that are right for the largest loss of the running phase; left out if there is none
    gpus         how many cards there are (1)
    window_ms    over which the driver averages the load, and for which it then repeats it (250)
    options      for gpuwhy run; PORT in them is a free port, which the program has in its environment
    attach_s     if given, `record -f` attaches this long after the start, for `watch_s` (5)
    look_s       the same for `now`, which is given the program's id only where there are no cards
    outside      whether it is also started a second earlier and unrecorded, with `outside` before the name

A program that calls card.culprit() must have one of those threads blamed. With --bare nothing is
recorded, and the loads are printed.
"""

import argparse
import ast
import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
from pathlib import Path

from card import MIB, Queue, put

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("GPUWHY_BUILD", HERE.parents[1] / "build"))
VRAM_MIB = 16384
LONGEST_S = 60

# Clocks are in MHz, power in mW, and PCIe traffic (0 sent, 1 received) in kB/s. clock_reasons has
# NVML's bits, and `encoder` and `decoder` are in percent.
CARD = dict(
    name="Pretend card", device_id=0x2704, architecture=8, utilization="0 0", temperature=55, power=280000,
    power_limit=320000, default_power_limit=320000, sm_clock=2730, graphics_clock=2730, memory_clock=11200,
    highest_clock_0=3105, highest_clock_1=3105, clock_reasons=0, pstate=0, compute="", graphics="",
    pcie_generation=4, best_pcie_generation=4, pcie_width=16, best_pcie_width=16, pcie_replays=0,
    encoder=0, decoder=0,
    pcie_traffic_0=20000, pcie_traffic_1=200000, memory=f"{VRAM_MIB * MIB} 0 {VRAM_MIB * MIB} 0")


def cases_of(program):
    return next(ast.literal_eval(node.value) for node in ast.parse(program.read_text()).body
                if isinstance(node, ast.Assign) and getattr(node.targets[0], "id", "") == "CASES")


def is_alive(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


def keep_books(folder, queue):
    """A process that ends frees its VRAM, and the last one's kernels end with it."""
    used = 0
    for kind in "compute", "graphics":
        lines = (folder / kind).read_text().splitlines()
        living = [line for line in lines if is_alive(line.split()[0])]
        if living != lines:
            put(folder, **{kind: "".join(line + "\n" for line in living)})
        used += sum(int(line.split()[1]) for line in living)
    put(folder, memory=f"{VRAM_MIB * MIB} 0 {max(VRAM_MIB * MIB - used, 0)} {used}")
    if not used:
        queue.add(-queue.left_s())


def firmware(folder, window_s, ended, loads):
    queue = Queue(folder / "queue")
    then, done_then = time.monotonic(), 0
    while not ended.wait(window_s):
        now, done = time.monotonic(), queue.done_s()
        loads.append(min(max(round(100 * (done - done_then) / (now - then)), 0), 100))
        put(folder, utilization=f"{loads[-1]} {loads[-1] // 3}")
        keep_books(folder, queue)
        then, done_then = now, done


@contextlib.contextmanager
def cards(folder, case):
    """Gives each card's loads."""
    ended, loads, threads = threading.Event(), [[] for _ in range(case.get("gpus", 1))], []
    put(folder, count=len(loads), driver_version="590.48.01")
    for index, own in enumerate(loads):
        put(folder / str(index), uuid=f"GPU-{index}", bus=16 + index, queue="\0" * 16, **CARD)
        threads.append(threading.Thread(
            target=firmware, args=[folder / str(index), case.get("window_ms", 250) / 1000, ended, own]))
        threads[-1].start()
    try:
        yield loads
    finally:
        ended.set()
        for thread in threads:
            thread.join()


@contextlib.contextmanager
def started(command, scratch, env):
    process = subprocess.Popen([str(word) for word in command], cwd=scratch, env=env,
                               stdin=subprocess.DEVNULL, start_new_session=True)
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def perform(program, name, case, scratch, is_bare, python="python3", **variables):
    port = free_port()
    (scratch / "sys").mkdir()
    (scratch / "sys/fs").symlink_to("/sys/fs")
    (scratch / "site-packages").mkdir()
    (scratch / "site-packages/card.py").symlink_to(HERE / "card.py")
    (scratch / "site-packages/gpuwhy").symlink_to(BUILD / "python/gpuwhy")
    (scratch / "site-packages/steps.py").symlink_to(HERE / "steps.py")
    (scratch / program.name).write_text(program.read_text())
    env = dict(PATH=os.environ["PATH"], HOME=str(scratch), SCRATCH=str(scratch), PORT=port,
               PYTHONPATH=str(scratch / "site-packages"), PYTHONDONTWRITEBYTECODE="1", **variables,
               FAKE_NVML=str(scratch / "nvml"),
               LD_LIBRARY_PATH=str(BUILD / "tests/nvml_current"), GPUWHY_SYSFS=str(scratch / "sys"),
               GPUWHY_RESERVE="0", CUDA_THREADS=str(BUILD / "tests/libcuda_threads.so"))
    command = [python, program.name]
    output = ["-q", "-o", "out/x.csv"]
    options = [*output, *(word.replace("PORT", port) for word in case.get("options", []))]
    with cards(scratch / "nvml", case) as loads, contextlib.ExitStack() as stack:
        def start(*words):
            return stack.enter_context(started(words, scratch, env))
        if case.get("outside"):
            start(*command, "outside", name)
            time.sleep(1)
        if "attach_s" in case:
            pid = start(*command, name).pid
            time.sleep(case["attach_s"])
            last = start("sleep", case.get("watch_s", 5)) if is_bare else start(
                BUILD / "gpuwhy", "record", *output, "-f", f"pid:{pid}", "-d", case.get("watch_s", 5))
        elif "look_s" in case and not is_bare:
            pid = start(*command, name).pid
            time.sleep(case["look_s"])
            last = start(BUILD / "gpuwhy", "now", *output[1:], *[pid] * (not loads))
        else:
            last = start(*[BUILD / "gpuwhy", "run", "--listen-port", "off", *options, "--"] * (not is_bare),
                         *command, name)
        print(f"{name}: exit {last.wait(LONGEST_S)}", *(loads if is_bare else []), sep="\n  ", flush=True)


def pack(case, scratch, archive):
    noted = scratch / "culprits"
    culprits = sorted({int(word) for word in noted.read_text().split()}) if noted.exists() else []
    truth = dict(status=case["status"], root_causes=case.get("root_causes", []), culprits=culprits)
    (scratch / "out/truth.json").write_text(json.dumps(truth) + "\n")
    with tarfile.open(archive, "w:xz") as tar:
        for path in sorted((scratch / "out").iterdir()):
            tar.add(path, path.name)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--bare", action="store_true")
    parser.add_argument("--into", type=Path, default=HERE / "recordings")
    parser.add_argument("--case", action="append", help="only this one")
    parser.add_argument("programs", nargs="+", type=Path)
    arguments = parser.parse_args()
    for program in arguments.programs:
        for name, case in cases_of(program).items():
            if arguments.case and name not in arguments.case:
                continue
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                perform(program, name, case, Path(folder), arguments.bare)
                if not arguments.bare:
                    pack(case, Path(folder), arguments.into / f"{name}.tar.xz")


if __name__ == "__main__":
    sys.exit(main())
