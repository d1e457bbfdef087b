"""What the checks share: their findings, and ways to call gpuwhy and nvidia-smi."""

import json
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Dict, List, Union

PROGRAMS = Path(__file__).resolve().parent / "programs"
# A program exits with this when the machine lacks what it needs, and says what on its last line.
CANNOT = 77

OK, DIFFERS, FAILED, NOT_DONE, NOTE = "ok", "DIFFERS", "FAILED", "not done", "note"
LABEL_WIDTH = 10

Word = Union[str, Path]
Figures = Dict[str, Any]
Metrics = List[Figures]


class NotPossible(Exception):
    """The machine lacks something that the rest of a check needs."""


def stats_of(metrics: Metrics, name: str) -> List[Figures]:
    return [metric["stats"] for metric in metrics if metric["name"] == name]


def frames_of(metrics: Metrics, name: str) -> Dict[str, Figures]:
    return {frame["name"]: frame for stats in stats_of(metrics, name) for frame in stats["frames"]}


def require(program: str) -> None:
    if not shutil.which(program):
        raise NotPossible(f"there is no {program}")


def query(option: str) -> List[List[str]]:
    require("nvidia-smi")
    text = subprocess.check_output(["nvidia-smi", option, "--format=csv,noheader,nounits"], text=True)
    return [line.split(", ") for line in text.splitlines()]


@dataclass
class Check:
    """One check's place of work. What it leaves in `folder` is archived, and `scratch` is not."""

    kit: Path
    folder: Path
    scratch: Path
    seconds: float

    @property
    def gpuwhy(self) -> Path:
        return self.kit / "bin/gpuwhy"

    @property
    def findings(self) -> Path:
        return self.folder / "findings.txt"

    def say(self, label: str, text: str) -> None:
        line = label.ljust(LABEL_WIDTH) + " ".join(text.split())
        print(line, flush=True)
        with self.findings.open("a", encoding="utf-8") as file:
            print(line, file=file)

    def judge(self, is_right: bool, text: str) -> None:
        self.say(OK if is_right else DIFFERS, text)

    def start(self, log: str, *command: Word) -> "subprocess.Popen[bytes]":
        """Its output goes to LOG.out and LOG.err, so it is kept even if the check is cut short."""
        with (self.folder / f"{log}.out").open("wb") as out, (self.folder / f"{log}.err").open("wb") as err:
            return subprocess.Popen(command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=out,
                                    stderr=err)

    def text_of(self, file: str) -> str:
        return (self.folder / file).read_text(encoding="utf-8", errors="replace")

    def await_ready(self, log: str, process: "subprocess.Popen[bytes]") -> bool:
        """False if it ended without saying so."""
        while "ready" not in self.text_of(f"{log}.out").splitlines():
            if process.poll() is not None:
                return False
            time.sleep(0.02)
        return True

    def finish(self, log: str, process: "subprocess.Popen[bytes]") -> str:
        status = process.wait()
        out = self.text_of(f"{log}.out")
        if status == CANNOT:
            raise NotPossible(out.splitlines()[-1])
        if status:
            raise ChildProcessError(f"{log} ended with {status}: {self.text_of(f'{log}.err')[-300:]}")
        return out

    def call(self, log: str, *command: Word) -> str:
        return self.finish(log, self.start(log, *command))

    def run_command(self, name: str, *options: str) -> List[Word]:
        """What goes before a program to have it recorded as NAME."""
        return [self.gpuwhy, "run", "-o", f"{name}.csv", "--signals", f"{name}.json", *options, "--"]

    def metrics(self, name: str) -> Metrics:
        metrics: Metrics = json.loads(self.text_of(f"{name}.json"))["metrics"]
        return metrics
