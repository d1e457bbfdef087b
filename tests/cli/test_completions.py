"""The completions, in the real shells."""

import os
import pty
import re
import select
import shutil
import subprocess

import pytest

from support.help import listed_commands, listed_options
from support.programs import BUILD, GPUWHY, PATIENCE_S

REFERENCE = BUILD / "reference"
pytestmark = pytest.mark.unsanitized("a sanitized build writes no completions")

# Each has Tab print what it would offer, between two marks.
BASH = rf"""
source {REFERENCE}/gpuwhy.bash
offer() {{ _gpuwhy; printf '\n<%s|' offers; printf '%s\n' "${{COMPREPLY[@]}}"; printf '|%s>' end; exit; }}
complete -F offer gpuwhy
"""
ZSH = rf"""
fpath=({REFERENCE} $fpath); autoload compinit; compinit -u -D
compadd() {{
    local -a found
    (( ${{@[(I)-[OAD]*]}} )) || {{ builtin compadd -O found "$@"; offers+=($found) }}
    builtin compadd "$@"
}}
offer() {{ zle complete-word; printf '\n<%s|' offers; print -l -- $offers; printf '|%s>' end }}
zle -N offer; bindkey '^I' offer
"""


def typed(command, line, folder):
    ours, theirs = pty.openpty()
    env = {"PATH": f"{BUILD}:{os.environ['PATH']}", "HOME": str(folder.parent), "TERM": "vt100"}
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, cwd=folder, env=env,
                          start_new_session=True) as shell:
        try:
            screen, has_typed = b"", False
            while b"|end>" not in screen:
                assert select.select([ours], [], [], PATIENCE_S)[0], screen
                screen += os.read(ours, 65536)
                if b"ready>" in screen and not has_typed:
                    has_typed = os.write(ours, line.encode() + b"\t")
        finally:
            shell.kill()
            os.close(ours)
            os.close(theirs)
    return re.search(r"<offers\|(.*)\|end>", screen.decode(), re.DOTALL)[1].splitlines()


def bash(line, folder):
    (folder.parent / "rc").write_text(BASH + "PS1='ready>'\n")
    return typed(["bash", "--rcfile", folder.parent / "rc", "-i"], line, folder)


def zsh(line, folder):
    (folder.parent / ".zshrc").write_text(ZSH + "PS1='ready>'\n")
    return typed(["zsh", "--no-globalrcs", "-i"], line, folder)


def fish(line, folder):
    out = subprocess.check_output(
        ["fish", "-c", "source $argv[1]; complete -C $argv[2]", REFERENCE / "gpuwhy.fish", line], cwd=folder,
        env={"PATH": os.environ["PATH"], "HOME": str(folder.parent)}, text=True)
    return [offer.partition("\t")[0] for offer in out.splitlines()]


@pytest.fixture(params=[bash, pytest.param(zsh, marks=pytest.mark.slow),
                        pytest.param(fish, marks=pytest.mark.slow)])
def offers(request, tmp_path):
    if not shutil.which(request.param.__name__):
        pytest.skip(f"needs {request.param.__name__}")
    folder = tmp_path / "here"
    (folder / "traces").mkdir(parents=True)
    (folder / "train 1.csv").touch()
    return lambda line: {re.sub(r"^--\S+=|\\|/$", "", offer)
                         for offer in request.param(line, folder) if offer}


def test_every_command_and_option_is_offered(offers):
    assert offers("gpuwhy ") == set(listed_commands())
    for command in listed_commands():
        assert offers(f"gpuwhy {command} --") == {name for _, name, _ in listed_options(command)}


@pytest.mark.parametrize("line, expected", [
    ("re", "record|report"), ("--sysfs top re", "record|report"), ("record d", "disk"),
    ("record -b n", "nvidia|nouveau"), ("record gpu --procs c", "compute"), ("record --procs=c", "compute"),
    ("record -i ", ""), ("record -o tra", "traces|train 1.csv"), ("freeze -o tra", "traces"),
    ("explain tra", "traces|train 1.csv"), ("compare a --json tra", "traces|train 1.csv"),
    ("run -o record --cuda-graph-trace n", "node"), ("run -q -- true --listen", ""),
    ("run true --listen", ""),
])
def test_values(offers, line, expected):
    assert offers(f"gpuwhy {line}") == set(filter(None, expected.split("|")))


def test_run_offers_programs_and_freeze_processes(offers):
    assert "mktemp" in offers("gpuwhy run -i 100 -- mkte")
    assert any(str(os.getpid()) in offer for offer in offers(f"gpuwhy freeze -p {os.getpid()}"))


def test_every_choice_is_accepted(gpuwhy):
    script = (REFERENCE / "gpuwhy.bash").read_text()
    choices = dict(re.findall(r"^ +run:(--[a-z-]+).* value=\(-W '(.+)'\)", script, re.MULTILINE))
    assert len(choices) >= 6
    for name, words in choices.items():
        for word in words.split():
            gpuwhy.exactly(GPUWHY, "run", name, word, "--", "no-such-program").finish(127)
    backends = gpuwhy.exactly(GPUWHY, "record", "-b", "x").finish(2).err.partition("exist: ")[2]
    assert set(backends.replace(",", "").split()) == set(choices["--backend"].split())
