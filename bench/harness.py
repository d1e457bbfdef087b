"""What the benchmarks share: programs, CPU time from outside, and the table of results."""

import os
import resource
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Dict, Iterator, List, Optional, Sequence, Tuple

BUILD = Path(os.environ.get("GPUWHY_BUILD", "build")).resolve()
GPUWHY = str(BUILD / "gpuwhy")

missed: List[str] = []


def report(what: str, figure: str, target: str = "", is_met: Optional[bool] = None) -> None:
    verdict = {None: "", True: "met", False: "MISSED"}[is_met]
    print(f"  {what:<44} {figure:<34} {target:<12} {verdict}".rstrip(), flush=True)
    if is_met is False:
        missed.append(what)


def fetched(name: str) -> str:
    """Has make install a package of conda-forge, and gives the path of its program."""
    subprocess.run(["make", "-sC", Path(__file__).parents[1], f"BUILD={BUILD}", f"fetch-{name}"], check=True)
    return f"{BUILD}/{name}/bin/{'python' if name == 'torch' else name}"


def make_card(folder: Path) -> Path:
    """Gives a sysfs with one AMD card, whose load anyone may write."""
    card = folder / "sys/class/drm/card0/device"
    card.mkdir(parents=True, exist_ok=True)
    (card / "uevent").write_text("DRIVER=amdgpu\nPCI_ID=1002:73BF\nPCI_SLOT_NAME=0000:03:00.0\n")
    (card / "gpu_busy_percent").write_text("0\n")
    (card / "gpu_busy_percent").chmod(0o666)
    return folder / "sys"


def limit_descriptors() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))


@contextmanager
def running(command: Sequence[str], **variables: str) -> Iterator["subprocess.Popen[bytes]"]:
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, preexec_fn=limit_descriptors,
                               env={**os.environ, **variables})
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


def cpu_ms(pid: int) -> float:
    """Of a process and its children, such as the sadc that sar starts."""
    total = 0.0
    for task in Path(f"/proc/{pid}/task").iterdir():
        total += int((task / "schedstat").read_text().split()[0]) / 1e6
        total += sum(cpu_ms(int(child)) for child in (task / "children").read_text().split())
    return total


def steady_cost(pids: Dict[str, int], samples: int) -> Dict[str, Tuple[float, float]]:
    """For programs that sample once a second: CPU until then, and for each later sample."""
    time.sleep(2.5)
    before = {name: cpu_ms(pid) for name, pid in pids.items()}
    time.sleep(samples)
    return {name: (before[name], (cpu_ms(pid) - before[name]) / samples)
            for name, pid in pids.items()}
