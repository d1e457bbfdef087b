"""Runs the fenced examples of README.md and docs/, and follows the links of every Markdown file."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from typing import NamedTuple

import pytest

from support.cpp import INCLUDE, build, needs, once
from support.formats import FORMATS, members_of
from support.freezes import FREEZER, Freezer, needs_ebpf
from support.machine import Procfs, put
from support.programs import BUILD, GPUWHY, ROOT, Recording, wait_for
from support.runs import PROMTOOL, needs_promtool, Serve
from support.traces import training
from test_jobs import Trace
from test_logs import USUAL
from test_python import EXTENSION
from test_stacks import needs_perf

PAGES = ["README.md", *sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("docs/**/*.md"))]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)

# Whatever is not in one of these three lists is run.
PAGES_NOT_RUN = {"docs/install.md": "it changes the machine"}
LANGUAGES_NOT_RUN = {
    "": "it is output",
    "console": "test_guides.py runs its commands, and compares their output",
    "diff": "test_guides.py applies it",
    "cmake": "test_scope_cmake.py builds such projects",
    "sql": "test_fleet.py runs it, on DuckDB",
    "yaml": "test_fleet.py gives one to Prometheus, and test_compare.py runs the other"}
COMMANDS_NOT_RUN = {
    r"^make\b": "it is what runs the tests",
    r"^cmake ": "test_scope_cmake.py builds and installs the client",
    r"^pip install": "test_pip.py and test_portable.py install it",
    r"^(xcode-select|brew) ": "it needs a Mac",
    r"^(docker|kubectl|srun|pdsh) ": "it needs a cluster",
    r"sudo (make|install|cp|systemctl) ": "it changes the machine",
    r"^(scp|ssh) ": "it needs another machine; test_gpu_kit.py runs a copy of the kit",
    r"^(nsys|nvidia-smi) ": "it needs an NVIDIA GPU",
    r"%command%": "it needs Steam",
    r"^sudo \S*gpuwhy (run --)?jobs": "it needs a GPU's driver; test_job_kernels.py runs it in a guest",
    r"^(sudo )?trace-cmd ": "it needs a GPU's driver"}

# An example finds nothing else, so one that is new and would change the machine fails instead.
TOOLS = "awk", "cat", "curl", "env", "grep", "head", "ln", "mkdir", "perf", "sh"
ENDLESS = re.compile(r"gpuwhy (record|serve|freeze)\b")


class Example(NamedTuple):
    page: str
    text: str


def blocks(*languages):
    return [Example(page, text) for page in PAGES if page not in PAGES_NOT_RUN
            for language, text in FENCE.findall((ROOT / page).read_text()) if language in languages]


def each(*languages):
    return pytest.mark.parametrize("example", blocks(*languages), ids=lambda example: example.page)


def commands_of(page):
    """Whole, and without comments."""
    text = "".join(example.text for example in blocks("sh") if example.page == page)
    text = re.sub(r"\\\n|(?<=\|)\n", " ", re.sub(r"(^| +)# .*", "", text, flags=re.M))
    return [line.strip() for line in text.splitlines() if line.strip()]


def is_run(command):
    return not any(re.search(pattern, command) for pattern in COMMANDS_NOT_RUN)


def test_every_example_is_run_or_has_its_reason():
    languages = {language for page in PAGES if page not in PAGES_NOT_RUN
                 for language, _ in FENCE.findall((ROOT / page).read_text())}
    assert languages - set(LANGUAGES_NOT_RUN) == {"sh", "c", "cpp", "python", "json", "promql"}
    commands = [command for page in PAGES for command in commands_of(page)]
    assert [pattern for pattern in COMMANDS_NOT_RUN
            if not any(re.search(pattern, command) for command in commands)] == []


class Reader:
    """Types commands in a folder that has what they name, beside a game that runs."""

    def __init__(self, gpuwhy, launch, screen):
        self.gpuwhy, self.launch, self.screen, self.port = gpuwhy, launch, screen, None
        self.folder, tools = gpuwhy.folder / "reader", gpuwhy.folder / "bin"
        scripts = {tools / "sudo": '[ "${1##*/}" = gpuwhy ] && exec "$@"',
                   tools / "python3": f'exec {sys.executable} "$@"',
                   tools / "vllm": ":",
                   self.folder / "game": f"echo mutex 600 | {FREEZER}", self.folder / "benchmark": ":"}
        for path, text in scripts.items():
            put(path, f"#!/bin/sh\n{text}\n")
            path.chmod(0o755)
        for path in [GPUWHY, *filter(None, map(shutil.which, TOOLS))]:
            (tools / os.path.basename(path)).symlink_to(path)
        (self.folder / "build").symlink_to(BUILD)
        (gpuwhy.folder / "home/.local/bin").mkdir(parents=True)
        put(self.folder / "train.py", "import time\ntime.sleep(0.6)\n")
        Trace(gpuwhy).job(2, "gfx", 0, 1, 5).run()
        shutil.move(gpuwhy.folder / "trace.txt", self.folder)
        (self.folder / "traces").mkdir()
        shutil.copy(training().save(self.folder / "trace.json.gz"), self.folder / "traces")
        training().export(self.folder / "profile.sqlite")
        put(self.folder / "smi.csv", USUAL)
        for name in "run", "main", "branch", "rank0", "rank1", "rank2", "train":
            for path in ROOT.glob("tests/recordings/prefetch*"):
                shutil.copy(path, self.folder / path.name.replace("prefetch", name))

        # Its name is its own, so that no example watches a stranger.
        self.name = f"game{os.getpid()}"
        self.game = Freezer.start(gpuwhy, shutil.copy(FREEZER, gpuwhy.folder / self.name), "AssetLoader")
        self.game.freeze("sleep", 1)
        gpuwhy.env.update(PATH=str(tools), GRAPHSIGNAL_LISTEN_PORT="0")

    def fill_in(self, command):
        """Puts what is ours for what would be the reader's own."""
        command = re.sub(r"freeze -n \w+", f"freeze -n {self.name}", command)
        command = command.replace("4242", str(self.game.pid))
        if "18259" in command:
            self.port = self.port or self.launch("cat").port
            command = command.replace("18259", str(self.port))
        if "nvme0n1" in command:
            Procfs(self.folder / "proc").disks(nvme0n1=(0,) * 5)
            command = f"env GPUWHY_PROCFS=proc {command}"
        if window := re.search(r"stacks (\w+) ([\d:]+ [\d:]+)", command):
            times = Recording(self.folder / window[1]).column("gpu", "timestamp")
            command = command.replace(window[2], f"{times[0]} {times[-1]}")
        return command

    def files(self):
        folders = self.folder, self.gpuwhy.folder / "home"
        return {(os.path.join(parent, name), os.lstat(os.path.join(parent, name)).st_size)
                for folder in folders for parent, _, names in os.walk(folder) for name in names}

    def type(self, command):
        if re.fullmatch(r"\S*gpuwhy( top)?", command):
            top = self.screen(*command.split()[1:])
            top.shows("GPU 0")
            top.press("q").finish()
            return
        command, before = self.fill_in(command), self.files()
        is_endless = ENDLESS.search(command)
        run = self.gpuwhy.exactly("sh", "-c", f"exec env {command}" if is_endless else command,
                                  cwd=self.folder)
        if is_endless:
            wait_for(lambda: run.out or re.search("watching|http://", run.err) or
                     run.process.poll() is not None)
            self.game.freeze("spin", 2500 if " -P" in command else 100)
            run.process.send_signal(signal.SIGINT)
        run.finish()
        assert run.out or self.files() != before, f"{command} did nothing"


def lack_of(command):
    """What it needs that this machine has not."""
    return next((mark.kwargs["reason"] for words, mark in [("freeze", needs_ebpf), (" -P|stacks", needs_perf)]
                 if re.search(words, command) and mark.args[0]), None)


@pytest.mark.parametrize("page", [page for page in PAGES if any(map(is_run, commands_of(page)))])
@pytest.mark.slow
@pytest.mark.also_sanitized
def test_commands(gpuwhy, launch, screen, sysfs, page):
    """In their order, since one may read what another wrote."""
    sysfs.amd()
    reader, lacks = Reader(gpuwhy, launch, screen), []
    for command in filter(is_run, commands_of(page)):
        if lack := lack_of(command):
            lacks.append(lack)
        else:
            print(command)
            reader.type(command)
    if lacks:
        pytest.skip(f"the others passed, but one {lacks[0]}")


def assert_recorded(run, example):
    """Every probe and scope that the example names has arrived."""
    names = re.findall(r'(?:register|SCOPE\w*|scope|Counter|Gauge|Histogram|Profile)\(\s*"(\w+)"',
                       example.text)
    metrics = run.finish()["metrics"]
    found = {name for metric in metrics for name in (metric["name"], metric["tags"].get("scope"))}
    assert set(names) <= found


def program_of(example, stand_ins):
    """Its headers and kernels, and the rest as the body of main()."""
    outside = re.compile(r"^#include [^\n]*|^__global__.*?^}", re.M | re.S)
    if "int main" in example.text:
        return example.text
    return "\n".join([stand_ins, *outside.findall(example.text),
                      "int main(void) {", outside.sub("", example.text), "}\n"])


@once
@each("c")
def test_c(launch, tmp_path, example):
    put(tmp_path / "a.c", program_of(example, "void work(void) {}\nvoid load(void) {}\nvoid step(void) {}"))
    program = build(tmp_path, "cc", "-std=c11", "-Wall", "-Werror", *INCLUDE, "a.c", "-pthread", "-ldl")
    assert_recorded(launch(program, cwd=tmp_path), example)


CUDA_STAND_INS = """
#include <iostream>
__device__ void work() {}
__global__ void update(float *, int) {}
dim3 grid, block, blocks, threads;
cudaStream_t stream;
float *weights;
int count;
"""


@pytest.mark.slow
@needs("nvcc")
@each("cpp")
def test_cpp(launch, tmp_path, example):
    """On CUDA's own runtime, which needs no GPU to say that there is none."""
    put(tmp_path / "a.cu", program_of(example, CUDA_STAND_INS))
    program = build(tmp_path, "nvcc", "-std=c++17", "-Werror", "all-warnings", *INCLUDE, "a.cu", "-ldl")
    assert_recorded(launch(program, cwd=tmp_path, options=["--inject", "off"]), example)


@pytest.mark.skipif(not EXTENSION.exists(), reason="Python's headers are absent")
@pytest.mark.unsanitized("test_python.py runs the extension under them")
@each("python")
def test_python(launch, env, tmp_path, example):
    env["PYTHONPATH"] = str(BUILD / "python")
    assert_recorded(launch(sys.executable, "-B", "-W", "error", "-c", example.text, cwd=tmp_path), example)


@each("json")
def test_json_has_only_members_that_signals_has(example):
    real = json.loads((FORMATS / "recording-1/signals.json").read_text())
    assert members_of(json.loads(example.text)) <= members_of(real)


@needs_promtool
@each("promql")
def test_promql_parses_and_names_series_that_are_served(gpuwhy, nvml, tmp_path, example):
    rules = [{"record": "example", "expr": line} for line in example.text.splitlines()]
    put(tmp_path / "rules.yml", json.dumps({"groups": [{"name": "manual", "rules": rules}]}))
    subprocess.run([PROMTOOL, "check", "rules", tmp_path / "rules.yml"], check=True)
    nvml.card()
    server = Serve(gpuwhy.stepped_exactly(GPUWHY, "serve", "--listen-port", 0).tick(20))
    assert set(re.findall(r"\b(?:gpu|process|host)\w*_\w+", example.text)) <= {
        name for name, _, _ in server.scrape()}


def prose_of(path):
    return FENCE.sub("", path.read_text())


def anchors_of(path):
    """As GitHub makes them."""
    plain = [re.sub(r"[^\w\- ]", "", re.sub(r"\]\(.*?\)", "", heading)).lower().replace(" ", "-")
             for heading in re.findall(r"^#+ (.*)", prose_of(path), re.M)]
    return {f"{anchor}-{count}" if (count := plain[:place].count(anchor)) else anchor
            for place, anchor in enumerate(plain)}


def test_every_link_leads_somewhere():
    folders = [folder for folder in ROOT.glob("*/") if not folder.name.startswith((".", "build"))]
    pages = [*ROOT.glob("*.md"), *(page for folder in folders for page in folder.rglob("*.md"))]
    links = [(page, link) for page in pages
             for link in re.findall(r"\]\(([^)\s]+)\)", prose_of(page)) if "://" not in link]

    def resolves(page, link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        return target.exists() and (not anchor or anchor in anchors_of(target))
    broken = [f"{page.name}: {link}" for page, link in links if not resolves(page, link)]
    assert len(links) > 100 and not broken, "\n".join(broken)


def test_the_architecture_names_only_code_that_exists():
    """In a table's first cell, a bare name lies beside the path before it."""
    page, source, missing = prose_of(ROOT / "docs/architecture.md"), ROOT / "src", []
    layers = "|".join(folder.name for folder in source.iterdir())
    for line in page.splitlines():
        paths = re.findall(rf"`((?:{layers})/[\w/.]+)`", line)
        if first_cell := re.match(rf"\| `((?:{layers})/[\w/]+/)\w+`((?:, `\w+`)+) \|", line):
            paths += [first_cell[1] + name for name in re.findall(r"\w+", first_cell[2])]
        missing += [path
                    for path in paths if not (source / path).exists() and not [*source.glob(f"{path}.[ch]")]]
    assert missing == [] and "analysis/engine" in page
