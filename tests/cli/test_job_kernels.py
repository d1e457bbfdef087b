"""The job timer on real kernels and their real scheduler, against the test drivers' own timestamps."""

import csv
import json
import re
import shutil

import pytest

from support.formats import assert_fields_kept
from support.guest import AWAIT, KERNELS, run_in_guest, sections_of
from support.programs import BUILD, GPUWHY
from support.runs import needs_promtool, promtool_complaints

pytestmark = pytest.mark.slow

TOLERANCE_MS = 0.1
MOMENTS = "request", "queued", "ready", "run", "start", "done"
STAGES = "driver_prep", "fence_wait", "queue_wait", "ring_wait", "on_chip"
# The milliseconds of each stage, and whether another process is to blame.
PLANTED = {
    "prep": ([5, 0, 0, 0, 1], False),
    "run": ([0, 0, 0, 0, 20], False),
    "fence": ([0, 30, 0, 0, 1], True),
    "fences": ([0, 30, 0, 0, 1], True),
    "timer_fence": ([0, 30, 0, 0, 1], False),
    "queue": ([0, 0, 40, 0, 1], True),
    "late_fence": ([0, 20, 30, 0, 1], True),
    "same_ring": ([0, 30, 0, 0, 1], True),
    "overlap": ([0, 0, 0, 40, 10], True),
}
HABITS = "in_chain", "in_array", "with_stub"
STALLS = {"prep": "driver_prep", "fence": "fence_wait", "queue": "queue_wait"}
TIMED = AWAIT + r"""
fails() { ! "$@"; }

# timed NAME COMMAND...
timed() {
    name=$1
    shift
    rm -f errors
    gpuwhy jobs --json -t 2000 >timed 2>errors &
    timer=$!
    await timing errors
    echo "=== $name truth"
    "$@"
    kill $timer
    wait $timer
    echo "=== $name"
    cat timed
}
"""
SCRIPT = TIMED + rf"""
echo "=== no driver"
fails gpuwhy jobs 2>&1
modprobe fake_gpu

echo "=== two capabilities"
fails /bin/setpriv --bounding-set=-all,+bpf,+perfmon gpuwhy jobs 2>&1
echo "=== no module types"
cp /sys/kernel/btf/vmlinux .
mount -t tmpfs none /sys/kernel/btf
mv vmlinux /sys/kernel/btf
fails /bin/setpriv --bounding-set=-all,+bpf,+perfmon gpuwhy jobs 2>&1
umount /sys/kernel/btf

timed fake_gpu job_planter {" ".join(PLANTED)}

echo "=== trace truth"
mount -t tracefs none /sys/kernel/tracing
cd /sys/kernel/tracing
echo mono >trace_clock
echo 1 | tee events/gpu_scheduler/enable >events/dma_fence/dma_fence_signaled/enable
job_planter {" ".join(PLANTED)}
echo 0 >events/enable
cd /tmp
cat /sys/kernel/tracing/trace >trace.txt
echo "=== trace"
gpuwhy jobs --json -t 100 --from trace.txt

for habit in {" ".join(HABITS)}; do
    echo 1 >/sys/module/fake_gpu/parameters/$habit
    timed $habit job_planter {" ".join(PLANTED)}
    echo 0 >/sys/module/fake_gpu/parameters/$habit
done
echo 1 >/sys/module/fake_gpu/parameters/one_name
timed one_name job_planter beside
echo 0 >/sys/module/fake_gpu/parameters/one_name

timed burst job_planter burst

echo "=== killed"
gpuwhy run --jobs -q --listen-port off -o killed.csv -- \
    sh -c 'job_planter stuck 2000 & sleep 0.7; kill -9 $!; sleep 3' 2>/dev/null
grep jobs_lost killed-events.ndjson
cat killed-jobs.csv

echo "=== stream"
gpuwhy run --jobs -q --listen-port off -o stream.csv -- job_planter stream 20000 >/dev/null
cat stream-jobs.csv
echo "=== stream events"
cat stream-events.ndjson

echo "=== flood"
gpuwhy jobs --json >timed 2>errors &
await timing errors
kill -STOP $!
job_planter stream 10000 >/dev/null
kill -CONT $!
sleep 1.5
job_planter run >/dev/null
kill $!
wait $!
cat timed

echo "=== stuck"
gpuwhy run --jobs -q --listen-port off -o stuck.csv -- job_planter stuck 2000 >/dev/null
cat stuck-jobs.csv

echo "=== namespace"
mkfifo notices
unshare -fp --mount-proc sh -c 'gpuwhy jobs --json 2>notices &
    exec 3<notices; read timing <&3; job_planter run; kill $!; wait'

echo "=== one process"
mkfifo go
sh -c 'read line <go; exec job_planter queue' >/dev/null &
rm errors
gpuwhy jobs --json -p $! 2>errors &
await timing errors
echo >go
wait $!

for kind in {" ".join(STALLS)}; do
    echo "=== stall $kind"
    gpuwhy run --jobs -q --listen-port off -o $kind -- job_planter stall $kind >/dev/null
    gpuwhy explain --json $kind
done

modprobe fake_nvidia
timed ioctls job_planter ioctls

echo "=== metrics"
ip link set lo up
gpuwhy serve --jobs --listen-port 9999 2>errors &
await http errors
job_planter run fence ioctls >/dev/null
sleep 1
wget -qO- http://127.0.0.1:9999/metrics
kill $!
wait $!

modprobe fake_i915
if [ -e /sys/kernel/btf/fake_i915 ]; then
    timed fake_i915 job_planter --driver fake_i915 {" ".join(PLANTED)}
fi
echo "=== end"
dmesg | fails grep -A 30 -E 'WARNING:|BUG:'
"""

REAL_HOOKS = {
    "amdgpu": {"amdgpu_cs_ioctl", "amdgpu_gem_va_ioctl", "amdgpu_vm_update_range", "amdgpu_bo_move",
               "kfd_ioctl"},
    "xe": {"xe_exec_ioctl", "xe_vm_bind_ioctl", "xe_bo_move", "xe_vma_rebind"},
    "nouveau": {"nouveau_bo_move"},
    "i915": {"i915_gem_execbuffer2_ioctl", "i915_request_add", "submit_notify", "__i915_request_submit",
             "i915_vma_bind"},
}


@pytest.fixture(scope="module", params=KERNELS)
def kernel(request):
    return request.param


@pytest.fixture(scope="module")
def sections(kernel, tmp_path_factory):
    return sections_of(run_in_guest(
        kernel, tmp_path_factory.mktemp("guest"),
        [GPUWHY, BUILD / "tests/job_planter", shutil.which("setpriv")],
        SCRIPT, modules=["fake_gpu", "fake_i915", "fake_nvidia"], icount_shift=0))


def truths(sections, name):
    return [json.loads(line) for line in sections[f"{name} truth"].splitlines()]


def true_stages_ms(truth):
    return [(truth[end] - truth[start]) / 1e6 for start, end in zip(MOMENTS, MOMENTS[1:])]


def assert_as_true(found, truth, first_stage=0):
    """Gives the job that was timed."""
    job = min((job for job in found["slowest"] if (job["pid"], job["ring"]) == (truth["pid"], truth["ring"])),
              key=lambda job: abs(job["done_ns"] - truth["done"]))
    assert [1000 * job["stages_s"][stage] for stage in STAGES[first_stage:]] == pytest.approx(
        true_stages_ms(truth)[first_stage:], abs=TOLERANCE_MS)
    assert job["name"] == truth["process"]
    return job


@pytest.mark.parametrize("scenario", PLANTED)
@pytest.mark.parametrize("driver", ["fake_gpu", "fake_i915"])
def test_each_stage_is_as_the_driver_has_it(kernel, sections, driver, scenario):
    if driver == "fake_i915" and kernel == "6.1":
        pytest.skip("a module that is built apart gets no BTF there")
    *others, truth = (truth for truth in truths(sections, driver) if truth["scenario"] == scenario)
    stages_ms, is_held = PLANTED[scenario]
    assert true_stages_ms(truth) == pytest.approx(stages_ms, abs=0.3)
    found = json.loads(sections[driver])
    for other in others:
        assert_as_true(found, other)
    job = assert_as_true(found, truth)
    assert 1000 * job["stages_s"]["memory"] == pytest.approx(truth["memory_ns"] / 1e6, abs=TOLERANCE_MS)
    assert (truth["memory_ns"] > 10**6, truth["holder"] is not None) == (scenario == "prep", is_held)
    # i915 does not tell whose fence a job waits for.
    is_told = driver == "fake_gpu" or stages_ms[1] < max(stages_ms[2:4])
    assert job.get("held_by", {}).get("pid") == (truth["holder"] if is_told else None)


@pytest.mark.parametrize("scenario", PLANTED)
def test_the_kernels_own_trace_gives_the_same(sections, scenario):
    *_, truth = (truth for truth in truths(sections, "trace") if truth["scenario"] == scenario)
    job = assert_as_true(json.loads(sections["trace"]), truth, first_stage=1)
    assert job.get("held_by", {}).get("pid") == truth["holder"]


@pytest.mark.parametrize("habit", HABITS)
def test_containers_and_stubs_of_fences_change_nothing(sections, habit):
    found = json.loads(sections[habit])
    for truth in {truth["scenario"]: truth for truth in truths(sections, habit)}.values():
        assert assert_as_true(found, truth).get("held_by", {}).get("pid") == truth["holder"]


def test_rings_of_one_name_are_told_apart(sections):
    found = json.loads(sections["one_name"])
    for truth in truths(sections, "one_name"):
        assert "held_by" not in assert_as_true(found, truth | {"ring": "sched"})


def test_heartbeats_of_i915_are_no_jobs(kernel, sections):
    if kernel == "6.1":
        pytest.skip("a module that is built apart gets no BTF there")
    found = json.loads(sections["fake_i915"])
    assert (found["jobs"], found["incomplete"]) == (len(truths(sections, "fake_i915")), 0)


def test_busy_time_is_the_union_and_each_stage_says_how_it_is_known(sections):
    found, all_true = json.loads(sections["fake_gpu"]), truths(sections, "fake_gpu")
    busy_ns = until_ns = 0
    for truth in sorted(all_true, key=lambda truth: truth["start"]):
        busy_ns += max(truth["done"] - max(truth["start"], until_ns), 0)
        until_ns = max(until_ns, truth["done"])
    assert found["busy_s"] == pytest.approx(busy_ns / 1e9, abs=0.0005)
    assert found["busy_s"] < found["stages"]["on_chip"]["total_s"] - 0.005
    assert (found["jobs"], found["incomplete"], found["lost_events"]) == (len(all_true), 0, 0)
    assert [found["stages"][stage]["kind"] for stage in STAGES] == ["measured", *["derived"] * 4]


def test_a_burst(sections):
    found, all_true = json.loads(sections["burst"]), truths(sections, "burst")
    assert len(all_true) == found["submitted"] == 1000
    # Recent kernels skip a hook while an earlier run of it is preempted.
    assert 1000 - found["jobs"] <= found["incomplete"] <= 2 * found["skipped_runs"] <= 100
    jobs = {job["done_ns"] // 1000: job for job in found["slowest"]}
    seen = [truth for truth in all_true if any(truth["done"] // 1000 + us in jobs for us in range(-30, 30))]
    assert len(seen) == found["jobs"]
    for truth in seen:
        assert_as_true(found, truth)


def test_a_job_that_is_thrown_away_is_incomplete(sections):
    loss, *lines = sections["killed"].splitlines()
    rows = list(csv.DictReader(lines))
    assert json.loads(loss)["incomplete"] == 1 and {row["state"] for row in rows} == {"open"}
    assert_fields_kept([json.loads(loss)], "jobs_lost")
    assert max(float(row["whole_ms"]) for row in rows) < 2000


def test_short_jobs_share_rows_and_none_is_missing(sections):
    rows = [row for row in csv.DictReader(sections["stream"].splitlines()) if row["state"] == "done"]
    losses = [json.loads(line) for line in sections["stream events"].splitlines() if "jobs_lost" in line]
    missing = 20000 - sum(int(row["count"]) for row in rows)
    assert len(rows) < 3000 and not any(loss["lost_events"] for loss in losses)
    assert 0 <= missing <= sum(loss["skipped_runs"] for loss in losses)


def test_what_a_full_buffer_loses_is_counted_and_later_jobs_are_right(sections):
    found = json.loads(sections["flood"])
    assert 4000 < found["jobs"] < 9500 and found["lost_events"] >= 2 * (10000 - found["jobs"] - 10)
    assert found["stages"]["on_chip"]["max_s"] == pytest.approx(0.020, abs=0.0001)


def test_a_job_that_is_stuck_is_shown_before_it_ends_and_counted_once(sections):
    *waiting, done = csv.DictReader(sections["stuck"].splitlines())
    assert len(waiting) >= 3 and {row["state"] for row in waiting} == {"open"} and done["state"] == "done"
    assert all(float(row["whole_ms"]) - float(row["fence_wait_ms"]) < 1 for row in waiting[:3])
    assert sum(float(row["idle_fence_ms"]) for row in [*waiting, done]) == pytest.approx(2000, abs=1)


def test_pids_are_those_of_our_own_namespace(sections):
    truth, found = map(json.loads, sections["namespace"].splitlines())
    assert truth["pid"] < 20 and assert_as_true(found, truth)


def test_one_process_is_followed_to_its_end(sections):
    job, = json.loads(sections["one process"])["slowest"]
    assert (job["name"], job["held_by"]["name"]) == ("job_planter", "holder")


@pytest.mark.parametrize("kind", STALLS)
def test_stalls_are_explained(sections, kind):
    episode, = json.loads(sections[f"stall {kind}"])["episodes"]
    assert episode["root_cause"] == STALLS[kind]
    assert (episode["culprit"] or {}).get("name") == (None if kind == "prep" else "holder")


def test_ioctls_of_drivers_that_submit_from_user_space(sections):
    calls = json.loads(sections["ioctls"])["calls"]
    assert [(call["driver"], call["call"]) for call in calls] == [
        ("kfd", "WAIT_EVENTS"), ("nvidia", "RM_ALLOC"), ("nvidia-uvm", "MIGRATE"), ("nvidia", "RM_CONTROL")]
    for call in calls:
        lengths_ms = [(truth["done"] - truth["request"]) / 1e6 for truth in truths(sections, "ioctls")
                      if truth["name"].endswith(call["call"])]
        assert call["count"] == len(lengths_ms)
        assert 1000 * call["total_s"] == pytest.approx(sum(lengths_ms), abs=TOLERANCE_MS)


@needs_promtool
def test_prometheus_histograms(sections):
    def sample(name, *labels):
        value, = (float(line.split()[-1]) for line in sections["metrics"].splitlines()
                  if line.startswith(name + "{") and all(label in line for label in labels))
        return value
    assert not promtool_complaints(sections["metrics"].encode())
    assert sample("gpu_job_seconds_count", 'ring="serial"') == 2
    assert sample("gpu_job_stage_seconds_sum", 'ring="serial"', "fence_wait") == pytest.approx(0.03, abs=3e-4)
    assert sample("gpu_job_busy_seconds_total") == pytest.approx(0.051, abs=3e-4)
    assert sample("gpu_driver_call_seconds_count", "RM_CONTROL") == 5


@pytest.mark.parametrize("section, message", [
    ("no driver", "there is no GPU scheduler"), ("two capabilities", "only with CAP_SYS_ADMIN"),
    ("no module types", "gpu_sched has no BTF.*--from")])
def test_it_says_what_is_missing(sections, section, message):
    assert re.search(message, sections[section])


def test_the_hooks_attach_to_the_real_drivers(kernel, tmp_path):
    drivers = [driver for driver in REAL_HOOKS if (driver, kernel) != ("xe", "6.1")]
    script = f"modprobe -a {' '.join(drivers)}; gpuwhy jobs --json -d 0.1 2>/dev/null"
    output = run_in_guest(kernel, tmp_path, [GPUWHY], script, drivers, icount_shift=None, memory_mib=1024)
    hooks = set(json.loads(output)["hooks"])
    assert hooks >= {hook for driver in drivers for hook in REAL_HOOKS[driver]} and "drm_ioctl" not in hooks
    assert kernel == "6.1" or hooks >= {"nouveau_exec_ioctl_exec", "nouveau_uvmm_ioctl_vm_bind"}
    assert hooks >= ({"drm_sched_job_queue", "drm_sched_job_add_dep", "drm_sched_job_run"}
                     if kernel == "newest" else {"drm_sched_job", "drm_sched_job_wait_dep", "drm_run_job"})
