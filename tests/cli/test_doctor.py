import json
import os
import shutil

import pytest

from support.machine import MIB, put, put_all
from support.programs import CAPTURES, GPUWHY
from test_drm_clients import fdinfo
from test_nvidia import LOST, NO_PERMISSION


def doctor(gpuwhy, *words, code=0):
    return gpuwhy.exactly(GPUWHY, "doctor", *words, fast=True).finish(code)


def sources(gpuwhy, group):
    return {source["name"]: source for source in json.loads(doctor(gpuwhy, "--json").out)["sources"]
            if source["group"] == group}


def test_a_machine_without_a_gpu_still_has_its_host(gpuwhy, procfs):
    put(procfs.root / "pressure/cpu", None)
    host = sources(gpuwhy, "host")
    assert host["cpu"]["status"] == "ok" and "cpu_util_pct" in host["cpu"]["gives"]
    assert host["pressure"]["status"] == "unsupported" and "psi=1" in host["pressure"]["fix"]
    assert all(source["reason"] and source["tried"] for source in sources(gpuwhy, "backend").values())
    assert "GPUs found: 0" in doctor(gpuwhy).out


@pytest.mark.parametrize("result, status, reason, fix", [
    (9, "unsupported", "not loaded", "modprobe nvidia"), (18, "unsupported", "differ in version", "reboot"),
    (NO_PERMISSION, "denied", "/dev/nvidiactl", "usermod"),
    (None, "unsupported", "cannot be loaded", "install")])
def test_why_there_is_no_nvidia_gpu(gpuwhy, nvml, sysfs, env, result, status, reason, fix):
    sysfs.card(0, "nvidia", 16, "10DE:2704")
    put(nvml.root / "fails", result)
    if result is None and os.path.exists("/proc/driver/nvidia"):
        pytest.skip("this machine has the real library")
    env["LD_LIBRARY_PATH"] *= bool(result)
    nvidia = sources(gpuwhy, "backend")["nvidia"]
    assert nvidia["status"] == status and reason in nvidia["reason"] and fix in nvidia["fix"]
    assert f"try: {nvidia['fix']}" in doctor(gpuwhy).out


def test_a_card_without_a_driver_or_with_another(gpuwhy, sysfs):
    for bus, driver, kind in (3, "", "0x030000"), (4, "DRIVER=vfio-pci\n", "0x030200"), (5, "", "0x040300"):
        put_all(sysfs.root / f"bus/pci/devices/0000:0{bus}:00.0",
                {"class": kind, "uevent": f"{driver}PCI_ID=1002:73BF"}, "\n")
    found = sources(gpuwhy, "backend")
    assert found["0000:03:00.0"]["fix"] == "sudo modprobe amdgpu" and "0000:05:00.0" not in found
    assert "vfio-pci" in found["0000:04:00.0"]["reason"]


def test_each_field_says_what_it_gives_and_costs_or_why_not(gpuwhy, nvml):
    put_all(nvml.card(mig=1), {"nvmlDeviceGetComputeRunningProcesses.takes_ms": 5,
                               "nvmlDeviceGetPowerUsage.fails": NO_PERMISSION})
    answer = json.loads(doctor(gpuwhy, "--json").out)
    fields = sources(gpuwhy, "gpu")
    assert (fields["processes"]["cost_ms"], fields["processes"]["period_ms"]) == (5, 2000)
    assert fields["clocks"]["gives"] == ["sm_clock_mhz", "mem_clock_mhz"]
    assert (fields["power"]["status"], answer["gpus"][0]["absent"]["power_w"]) == ("denied", "denied")
    assert "MIG" in fields["load"]["reason"] and "Hopper" in fields["sm_activity"]["reason"]
    assert all(field["reason"] for field in fields.values() if field["status"] != "ok")


def test_a_card_that_is_stuck_lost_or_asleep(gpuwhy, nvml, sysfs, env, tmp_path):
    env.update(STEPPED_CLOCK_PATIENCE_S="1", OPENED_FILES_LOG=str(tmp_path / "opened"))
    put(nvml.card() / "nvmlDeviceGetPowerUsage.hangs", "")
    put(nvml.card() / "nvmlDeviceGetPowerUsage.fails", LOST)
    card = sysfs.amd(**{"power/runtime_status": "suspended"})
    assert [(source["gpu_index"], source["name"], source["status"])
            for source in json.loads(doctor(gpuwhy, "--json").out)["sources"] if source["group"] == "gpu"] \
        == [(0, "power", "stale"), (1, "card", "lost"), (2, "card", "asleep")]
    assert {path for path in (tmp_path / "opened").read_text().split() if str(card) in path} == \
        {f"{card}/uevent", f"{card}/power/runtime_status"}


def recorded(gpuwhy, name, *roots):
    run = gpuwhy.record("-o", gpuwhy.folder / name, *roots)
    run.prefix = gpuwhy.folder / name
    return {table: run.rows(table) for table in ("gpu", "procs", "sensors", "sys", "disk")
            if run.path(table).exists()}


def replayed(gpuwhy, *roots):
    folder = gpuwhy.folder / "new/capture"
    assert "--sysfs" in doctor(gpuwhy, "--capture", folder, *roots).err
    return recorded(gpuwhy, "copy", "--sysfs", folder / "sys", "--procfs", folder / "proc")


@pytest.mark.parametrize("machine", [pytest.param(path, id=path.name) for path
                                     in sorted(CAPTURES.glob("machines/[ai]*"))] or [None])
def test_a_capture_replays_as_the_machine(gpuwhy, sysfs, procfs, machine):
    sysfs.amd(fan1_input=900)
    procfs.client(50, fdinfo(1, memory_vram="90 MiB", engine_gfx="5 ns"))
    put_all(sysfs.root / "class/kfd/kfd", {"topology/nodes/1/properties": "location_id 768\ndomain 0",
                                           "topology/nodes/1/gpu_id": 7, "proc/60/vram_7": 5 * MIB}, "\n")
    put(sysfs.root / "block/sda/device/hwmon/hwmon2/temp1_input", "35000\n")
    roots = ["--sysfs", machine / "sys"] if machine else []
    original = recorded(gpuwhy, "original", *roots)
    assert replayed(gpuwhy, *roots) == original and (machine or len(original["procs"]) == 6)


def test_a_capture_has_no_serials_names_or_arguments(gpuwhy, sysfs, procfs, nvml, env):
    env.update(USER="zelda", LOGNAME="john-doe")
    nvml.card(uuid="GPU-5ecre7")
    sysfs.amd(unique_id="5ecre7", serial_number="5ecre7")
    procfs.client(50, fdinfo(1, memory_vram="90 MiB", client_name="zelda's"))
    procfs.command(50, "/home/quincy/bin/quincy-game", "--token=5ecre7")
    procfs.client(52, fdinfo(2))
    procfs.command(52, "python train.py --token 5ecre7", comm="python train.py")
    put(procfs.root / "52/cgroup", "0::/jupyter-john\\x2ddoe.service\n")
    procfs.command(51, "/usr/bin/bystander")
    put_all(procfs.root / "50", {"cgroup": "0::/slurm/zelda/job_quincy\n",
                                 "status": "Name:\tquincy-game\nNSpid:\t50\t1\n"})
    assert "python train.py" in gpuwhy.record("proc").column("procs", "process_name")
    row = replayed(gpuwhy)["procs"][0]
    assert [row[name] for name in ("process_name", "cgroup", "inner_pid", "used_vram_mib")] == \
        ["user-game", "/slurm/user/job_user", "1", "90"]
    everything = b"".join(path.read_bytes() for path in (gpuwhy.folder / "new").rglob("*") if path.is_file())
    assert b"Radeon Test" in everything
    assert [word for word in (b"5ecre7", b"zelda", b"quincy", b"john", b"bystander")
            if word in everything] == []


def test_a_capture_never_overwrites(gpuwhy, tmp_path):
    put(tmp_path / "old/notes", "mine")
    assert "not empty" in doctor(gpuwhy, "--capture", tmp_path / "old", code=1).err
    assert "cannot write" in doctor(gpuwhy, "--capture", tmp_path / "old/notes", code=1).err
    assert "unexpected argument" in doctor(gpuwhy, "now", code=2).err
    assert os.listdir(tmp_path / "old") == ["notes"]


def test_it_says_whether_stacks_and_jobs_can_work(gpuwhy, env, tmp_path):
    env["PATH"] = str(tmp_path)
    host = sources(gpuwhy, "host")
    assert (host["stacks"]["status"], host["stacks"]["fix"]) == ("unsupported", "sudo apt install linux-perf")
    jobs = gpuwhy.exactly(GPUWHY, "jobs", "-d", 0.1)
    works = jobs.process.wait() == 0
    assert (host["jobs"]["status"] == "ok") == works
    assert works or host["jobs"]["status"] == "denied" or host["jobs"]["reason"] in jobs.err


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to become another user")
def test_a_fix_with_sudo_has_the_full_path_but_a_capture_does_not(gpuwhy, env, open_folder):
    program = shutil.copy(GPUWHY, open_folder / "my gpuwhy")
    env["GPUWHY_SYSFS"] = str(open_folder)
    run = gpuwhy.exactly(program, "doctor", "--capture", open_folder / "report", user="nobody").finish()
    assert f"try: sudo '{program}' jobs -d 5" in run.out
    assert '"sudo gpuwhy jobs -d 5"' in (open_folder / "report/doctor.json").read_text()


@pytest.mark.parametrize("version", ["4.4.0 #1 SMP Sun Jan 10 15:06:54 PST 2016", "4.19.0-gvisor #1 SMP"])
def test_under_gvisor_no_remedy_is_offered(gpuwhy, procfs, version):
    put_all(procfs.root, {"version": f"Linux version {version}\n", "pressure/cpu": None, "self/stat": "1"})
    host = sources(gpuwhy, "host")
    for name in "pressure", "waits", "run_queue":
        assert "gVisor" in host[name]["reason"] and not host[name]["fix"]


@pytest.mark.parametrize("capabilities, scope, is_hindered", [
    ("00000000a80425fb", 1, True), ("00000000a80c25fb", 1, False), ("000001ffffffffff", 3, True)])
def test_it_takes_a_capability_to_be_free_of_yama(gpuwhy, procfs, capabilities, scope, is_hindered):
    put_all(procfs.root, {"self/syscall": "running", "self/status": f"CapEff:\t{capabilities}",
                          "sys/kernel/yama/ptrace_scope": scope}, "\n")
    assert ("Yama" in (sources(gpuwhy, "host")["waits"]["reason"] or "")) == is_hindered


def test_what_gvisor_always_gives_as_zero_is_empty(gpuwhy, procfs):
    put(procfs.root / "version", "Linux version 4.19.0-gvisor #1 SMP\n")
    procfs.task(40)
    run = gpuwhy.stepped("sys", "-f", 40).tick()
    procfs.task(40, user=40)
    row = run.tick().rows("threads")[-1]
    assert row["cpu_pct"] and row["last_cpu"] == row["major_faults"] == row["involuntary_switches"] == ""


def test_nor_is_it_among_the_signals(launch, env, tmp_path):
    """This /proc has the kernel's own files for the command, under gVisor's name."""
    put(tmp_path / "gvisor/version", "Linux version 4.19.0-gvisor #1 SMP\n")
    for name in "stat", "meminfo", "loadavg":
        (tmp_path / "gvisor" / name).symlink_to(f"/proc/{name}")
    run = launch("sh", "-c", f"ln -s /proc/$$ {tmp_path}/gvisor; read end; true",
                 options=["--procfs", tmp_path / "gvisor"])
    signals = run.signals(lambda signals: signals.named("process_context_switches"))
    assert [series["tags"]["kind"] for series in signals.named("process_context_switches")] == ["voluntary"]
    assert not signals.named("process_page_faults") and not signals.named("process_threads_wait_nanoseconds")
    run.finish()
