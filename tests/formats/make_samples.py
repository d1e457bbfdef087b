"""Adds a sample of each format whose present version has none, with the program in build/.

Only a guest can have a driver's jobs, so this needs what `make test-slow` fetches.
"""

import re
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli"))
from support.formats import STRUCTS, build_sample, layout_of, todays_folder  # noqa: E402
from support.guest import run_in_guest, sections_of  # noqa: E402
from support.machine import Nvml, put  # noqa: E402
from support.programs import BUILD, GPUWHY, ROOT  # noqa: E402

SCRIPT = """
hostname box
modprobe fake_gpu
echo '8 0 sda 1 1 1 2 1 3 1 4 0 1 5' >diskstats
mount --bind diskstats /proc/diskstats
export FAKE_NVML=/tmp/nvml LD_LIBRARY_PATH=/bin RANK=3
cat >/bin/game <<'END'
#!/bin/sh
echo "$$ 104857600 4294967295" >nvml/0/compute
job_planter fence >/dev/null
exec sample memory.hex
END
chmod +x /bin/game
gpuwhy run -q --jobs --freeze --listen-port off --signals signals.json -o x.csv -- game
for file in x* signals.json memory.hex; do
    echo "=== $file"
    cat "$file"
done
"""


def files_of_a_run(folder):
    Nvml(folder / "nvml").card(utilization="95 7", power_limit=300000, energy=5000)
    card = "".join(f"printf '{path.read_text()}' >{path.relative_to(folder)}\n"
                   for path in (folder / "nvml").rglob("*") if path.is_file())
    programs = [GPUWHY, BUILD / "tests/job_planter", BUILD / "tests/nvml_current/libnvidia-ml.so.1",
                build_sample(folder)]
    return sections_of(run_in_guest("6.1", folder, programs, "mkdir -p nvml/0\n" + card + SCRIPT,
                                    modules=["fake_gpu"]))


def entries_of(kind):
    """The functions that today's headers look for in gpuwhy's libraries."""
    headers = "".join(path.read_text() for path in (ROOT / "include").rglob("*.h"))
    pattern = {"registry": r'"(gpuwhy_\w+_r\d+)"', "writer": r'"(gpuwhy_\w+_v\d+)"'}[kind]
    return "".join(f"{name}\n" for name in sorted(re.findall(pattern, headers)))


def main():
    with tempfile.TemporaryDirectory() as folder:
        files = files_of_a_run(Path(folder))
    samples = {"memory": {"memory.hex": files.pop("memory.hex")}, "recording": files}
    for kind in STRUCTS:
        samples[kind] = {"layout.txt": layout_of(kind), "entries.txt": entries_of(kind)}
    for kind, texts in samples.items():
        folder = todays_folder(kind)
        if not folder.exists():
            print(folder)
            for name, text in texts.items():
                put(folder / name, text)


if __name__ == "__main__":
    main()
