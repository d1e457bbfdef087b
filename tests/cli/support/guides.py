"""Reads a page of docs/guides as a script, and acts it out on the programs of tests/guides.

In a `console` block, a line that starts with `$ ` is a command, and what follows is its output, in which a
line of `...` stands for lines that are left out. A `diff` block is an edit of the guide's program.
"""

import contextlib
import gzip
import io
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tarfile
import time
from typing import NamedTuple

from .display import software_display
from .programs import BUILD, GPUWHY, ROOT, VENDOR, wait_for

sys.path.append(str(ROOT / "tests/corpus"))
import record  # noqa: E402

HOME = ROOT / "tests/guides"
TORCH = VENDOR.with_name("torch")
LONGEST_S = 180


class Command(NamedTuple):
    text: str
    shown: str

    @property
    def recording(self):
        """The name of the one that it makes, if it does."""
        words = shlex.split(self.text)
        if words[:2] in (["gpuwhy", "run"], ["gpuwhy", "now"]):
            return words[words.index("-o") + 1]

    def is_shown_in(self, output):
        parts = [r"(.*\n)+?" if line.strip() == "..." else re.escape(line)
                 for line in self.shown.splitlines(keepends=True)]
        return bool(re.fullmatch("".join(parts), output))


class Edit(NamedTuple):
    text: str

    def side(self, sign):
        return "".join(line[1:] or "\n" for line in self.text.splitlines(keepends=True)
                       if line[0] in f"{sign} \n")

    def apply(self, path):
        source = path.read_text()
        assert source.count(self.side("-")) == 1, f"{path.name} does not have\n{self.side('-')}"
        path.write_text(source.replace(self.side("-"), self.side("+")))


def steps_of(page):
    for language, text in re.findall(r"^```(console|diff)\n(.*?)^```$", page.read_text(), re.M | re.S):
        if language == "diff":
            yield Edit(text)
        else:
            yield from (Command(*part.split("\n", 1)) for part in re.split(r"^\$ ", text, flags=re.M)[1:])


class Guide(NamedTuple):
    name: str
    program: str
    gpus: int = 0

    page = property(lambda self: ROOT / f"docs/guides/{self.name}.md")
    archive = property(lambda self: HOME / f"recordings/{self.name}.tar.xz")

    def unpack(self, folder):
        """Gives the folder its program and what was recorded of that."""
        shutil.copy(HOME / "programs" / self.program, folder)
        (folder / "tests").symlink_to(ROOT / "tests")
        with tarfile.open(self.archive) as tar:
            tar.extractall(folder)


GUIDES = [Guide("slow-training", "train.py", 1), Guide("hung-job", "job.py", 4),
          Guide("existing-trace", "finetune.py"), Guide("inference-server", "server.py", 1),
          Guide("stuttering-game", "game.c")]


class Stage:
    """A folder with a guide's program, in which its commands really run."""

    def __init__(self, guide, scratch, steps):
        self.guide, self.scratch, self.folder = guide, scratch, scratch / "project"
        self.stack, self.job, self.port = contextlib.ExitStack(), None, record.free_port()
        modules, tools = scratch / "site-packages", scratch / "bin"
        for folder in self.folder, modules, tools, scratch / "sys":
            folder.mkdir()
        for path in *ROOT.glob("tests/corpus/[cp]ar*.py"), HOME / "kernels.py":
            (modules / path.name).symlink_to(path)
        (tools / "gpuwhy").symlink_to(GPUWHY)
        (self.folder / "tests").symlink_to(ROOT / "tests")
        (scratch / "sys/fs").symlink_to("/sys/fs")
        for name in guide.program, "window.h":
            shutil.copy(HOME / "programs" / name, self.folder)
        self.env = dict(
            PATH=f"{tools}:{TORCH}/bin:{os.environ['PATH']}", HOME=str(scratch), TZ="UTC", STEPS=str(steps),
            PORT=self.port, PYTHONPATH=str(modules), PYTHONDONTWRITEBYTECODE="1", OMP_NUM_THREADS="1",
            GLOO_SOCKET_IFNAME="lo", FAKE_NVML=str(scratch / "nvml"),
            LD_LIBRARY_PATH=str(BUILD / "tests/nvml_current"), GPUWHY_SYSFS=str(scratch / "sys"),
            CUDA_THREADS=str(BUILD / "tests/libcuda_threads.so"), GPUWHY_RESERVE="0",
            GPUWHY_LISTEN_PORT="off")
        # The ranks meet through files, since torchrun's own store would listen on every interface.
        self.env.update(PET_RDZV_BACKEND="c10d", PET_RDZV_CONF="store_type=file", PET_LOCAL_ADDR="127.0.0.1",
                        TORCH_DISABLE_SHARE_RDZV_TCP_STORE="1")

    def __enter__(self):
        self.stack.enter_context(record.cards(self.scratch / "nvml", {"gpus": self.guide.gpus}))
        if self.guide.program == "game.c":
            self.env.update(self.stack.enter_context(software_display()))
        return self

    def __exit__(self, *_):
        self.stack.close()

    def start(self, words, name):
        def end():
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(40)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        with open(self.scratch / name, "w") as output:
            process = subprocess.Popen(words, cwd=self.folder, env=self.env, stdin=subprocess.DEVNULL,
                                       stdout=output, stderr=output, start_new_session=True)
        self.stack.callback(end)
        return process

    def edit(self, edit):
        if self.job:
            self.job.terminate()
            self.job.wait(LONGEST_S)
        edit.apply(self.folder / self.guide.program)

    def type(self, command):
        """Gives its exit status and its output. A job that is sent to the background is one that hangs."""
        words = shlex.split(command.text.replace("--metrics-port 8000", f"--metrics-port {self.port}"))
        if words[1] == "now":
            words.append(str(self.job.pid))  # Otherwise it would also find the jobs of other tests.
        if "torchrun" in words:
            self.env["PET_RDZV_ENDPOINT"] = str(self.scratch / f"rendezvous-{time.monotonic_ns()}")
        if words[-1] == "&":
            self.job = self.start(words[:-1], "job.log")
            wait_for(lambda: "JSONDecodeError" in (self.scratch / "job.log").read_text())
            queues = [record.Queue(path) for path in self.scratch.glob("nvml/*/queue")]
            wait_for(lambda: sum(queue.left_s() > LONGEST_S for queue in queues) == len(queues) - 1 and
                     self.loads() == [0] + [100] * (len(queues) - 1))
            return 0, ""
        status = self.start(words, "output").wait(LONGEST_S)
        return status, (self.scratch / "output").read_text()

    def loads(self):
        return sorted(int(path.read_text().split()[0]) for path in self.scratch.glob("nvml/*/utilization"))

    def pack(self):
        """Keeps the recordings and traces, with plain folders in place of this machine's."""
        folders = {self.folder: "/project", self.scratch: "/env", TORCH.resolve(): "/env", TORCH: "/env",
                   BUILD.resolve(): "/gpuwhy", ROOT: "/gpuwhy"}
        with tarfile.open(self.guide.archive, "w:xz") as tar:
            for path in sorted([*self.folder.glob("*.gpuwhy/*"), *self.folder.glob("*.gz")]):
                data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
                for ours, plain in folders.items():
                    data = data.replace(bytes(ours), plain.encode())
                data = gzip.compress(data, 0) if path.suffix == ".gz" else data  # xz packs it better.
                member = tarfile.TarInfo(str(path.relative_to(self.folder)))
                member.size, member.mtime = len(data), int(path.stat().st_mtime)
                tar.addfile(member, io.BytesIO(data))
