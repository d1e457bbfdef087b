"""Acts out the guides that are named, prints what their commands say, and renews their recordings.

    renew.py GUIDE...

Afterwards, copy the new output into the pages, and bring the figures in their prose into line with it.
"""

import sys
import tempfile
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parents[1] / "cli")
from support.guides import GUIDES, Edit, Stage, steps_of  # noqa: E402

for name in sys.argv[1:]:
    guide, = (guide for guide in GUIDES if guide.name == name)
    with tempfile.TemporaryDirectory() as scratch, Stage(guide, Path(scratch), steps=300) as stage:
        for step in steps_of(guide.page):
            if isinstance(step, Edit):
                stage.edit(step)
            else:
                status, output = stage.type(step)
                print(f"$ {step.text}\n{output}" + f"(exit status {status})\n" * bool(status), flush=True)
        stage.pack()
