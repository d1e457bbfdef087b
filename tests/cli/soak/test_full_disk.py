"""A real file system that fills up."""

import errno
import os
import subprocess
from pathlib import Path

import pytest

from support.programs import wait_for

from .remains import snapshot

PAGE = 4096
LATE_NS = 9 * 10**9  # so that the next try to record soon comes


@pytest.fixture
def disk(gpuwhy, tmp_path):
    """A small tmpfs, which goes with the namespace of the process that holds it."""
    (tmp_path / "disk").mkdir()
    holder = gpuwhy.exactly("unshare", "--map-root-user", "--mount", "sh", "-c",
                            'mount -t tmpfs -o size=4m none "$0" && echo mounted && exec cat',
                            tmp_path / "disk", stdin=subprocess.PIPE)
    wait_for(lambda: holder.out or holder.process.poll() is not None)
    if not holder.out:
        pytest.skip(f"a tmpfs cannot be mounted: {holder.err.strip()}")
    return Path(f"/proc/{holder.process.pid}/root{tmp_path}/disk")


def fill(disk, pages_left):
    with open(disk / "ballast", "wb", buffering=0) as ballast:
        with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
            for _ in range(100):
                ballast.write(bytes(1 << 20))
        ballast.truncate(ballast.tell() - pages_left * PAGE)


def assert_ends_in_whole_lines(folder):
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == snapshot(folder)


@pytest.mark.parametrize("mode", ["record", "run"])
def test_the_recording_pauses_with_whole_lines(rig, disk):
    rig.folder = disk / "kept"
    rig.start().tick()
    kept = snapshot(rig.folder)
    fill(disk, rig.random.randrange(2))
    wait_for(lambda: "recording is paused" in rig.run.err)
    if rig.mode == "run":
        rig.order("churn", 1)
        assert rig.server.signals(lambda signals: signals.named("child_0"))
    rig.end_command()
    if rig.mode == "record":
        rig.process.terminate()
    rig.run.finish(1 if rig.mode == "record" else 0)
    rig.assert_all_ended()
    assert_ends_in_whole_lines(rig.folder)
    rig.assert_kept(kept)
    rig.assert_is_read()


@pytest.mark.parametrize("mode", ["serve"])
def test_serve_goes_on_and_records_whenever_there_is_room(rig, disk):
    def complaints():
        # The second is that of a part that cannot even be begun.
        return rig.run.err.count("recording is paused") + rig.run.err.count("No space left")

    def fill_and_free():
        for _ in range(3):
            before = complaints()
            fill(disk, rig.random.randrange(16))
            wait_for(lambda: rig.tick(late_ns=LATE_NS) and complaints() > before)
            assert rig.server.request("/metrics").status == 200
            assert_ends_in_whole_lines(rig.folder)
            (disk / "ballast").unlink()
            last = rig.last_row()
            wait_for(lambda: rig.tick(late_ns=LATE_NS) and rig.last_row() != last)

    rig.folder = disk / "kept"
    rig.start(is_stepped=True).assert_no_growth(fill_and_free)
    rig.stop()
    rig.assert_is_read()
