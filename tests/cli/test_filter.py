import pytest

from support.machine import put

COMMANDS = {
    159: ["/usr/bin/steam"],
    1598: ["/usr/lib/xorg/Xorg", "vt2"],
    2000: ["/home/u/.steam/steamwebhelper", "--lang=en"],
    3000: ["/opt/google/chrome/chrome --type=gpu-process --dir=/a/b,c --rack-uuid=3190708988"],
    4000: ["python3", "train.py"],
    5000: ["./1234"],
    6000: ["/opt/My Games/dota two", "-vulkan"],
    6500: ["/games/Sekiro - Shadows/sekiro", "5"],
    7000: ["Z:\\games\\Quake.exe"],
}


@pytest.fixture(autouse=True)
def desktop(nvml, procfs):
    for pid, command in COMMANDS.items():
        procfs.command(pid, *command, comm="chrome" if pid == 3000 else None)
    put(nvml.root / "process_8000", "/usr/bin/elsewhere")
    nvml.card(graphics=nvml.processes({pid: pid // 10 for pid in [*COMMANDS, 8000, 9000]}))


def test_names_are_executables(gpuwhy):
    assert gpuwhy.record("proc").column("procs", "process_name")[:11] == [
        "steam", "Xorg", "steamwebhelper", "chrome", "python3", "1234", "dota two", "sekiro",
        "Quake.exe", "elsewhere", ""]


@pytest.mark.parametrize("filters, pids", [
    (["chrome"], [3000]), (["CHROME,xorg"], [1598, 3000]), (["steam"], [159, 2000]),
    (["159"], [159]), (["pid:1598"], [1598]), (["dota, 4000 ,", "xorg"], [1598, 4000, 6000]),
    (["/opt/google/chrome/chrome"], [3000]), (["Python3 train.py"], [4000]),
    (["...rack-uuid=3190708988"], [3000]), (["--type=gpu-pro..."], [3000]), (["gpu"], []),
    (["train.py"], []), (["name:1234"], [5000]), (["1234"], []), (["name:pid:159"], []),
])
def test_grammar(gpuwhy, filters, pids):
    run = gpuwhy.record("proc", *[word for text in filters for word in ("-f", text)])
    assert sorted(set(map(int, run.column("procs", "pid")))) == pids
    assert ("matched the filter" in run.err) == (not pids)


def test_a_pid_covers_its_descendants(gpuwhy, procfs):
    procfs.task(10, files={"children": "4000"})
    procfs.task(4000, ppid=10)
    assert set(gpuwhy.stepped("-f", "pid:10").tick(3).stop().column("procs", "pid")) == {"4000"}


def test_no_match_lists_what_was_there_even_when_quiet(gpuwhy):
    run = gpuwhy.record("proc", "-q", "-f", "blender")
    assert '"blender"' in run.err and "Xorg                     pid 1598" in run.err
    assert run.out == ""


def test_a_name_follows_exec_and_a_reused_id(gpuwhy, procfs, nvml):
    run = gpuwhy.stepped("proc", "-f", 4000)
    procfs.command(4000, "/bin/trainer")
    run.tick()
    put(nvml.root / "0/graphics", "")
    run.tick()
    procfs.command(4000, "/bin/other", comm="trainer")
    put(nvml.root / "0/graphics", nvml.processes({4000: 1}))
    assert run.tick().column("procs", "process_name") == ["python3", "trainer", "other"]
