"""Recordings that are written to order, and what `gpuwhy explain` makes of them."""

import json
import random
import shutil
import tempfile
import time
import zlib
from collections import Counter, defaultdict
from pathlib import Path

import jsonschema

from .logs import Logs
from .programs import GPUWHY, ROOT, START_NS, Recording

SCHEMA = json.loads((ROOT / "docs/explain.schema.json").read_text())
MAIN = 100
LOST = "slowed", "copying", "communicating", "stuck", "idle"

MONITOR_COLUMNS = {
    "gpu": "timestamp,gpu_index,gpu_name,gpu_util_pct,mem_util_pct,vram_total_mib,vram_used_mib,"
           "vram_free_mib,vram_used_pct,temp_c,power_w,sm_clock_mhz,mem_clock_mhz",
    "procs": "timestamp,gpu_index,pid,type,process_name,used_vram_mib",
    "disk": "timestamp,device,read_mb_s,write_mb_s,read_iops,write_iops,util_pct,temp_c",
    "sys": "timestamp,cpu_util_pct,cpu_iowait_pct,cpu_max_core_pct,cpu_max_core,mem_used_mib,mem_avail_mib,"
           "swap_used_mib,psi_cpu_pct,psi_mem_pct,psi_io_pct,proc_cpu_pct,proc_threads,proc_running,"
           "proc_dstate,proc_majflt_s",
    "threads": "timestamp,pid,tid,thread_name,state,cpu_pct,wchan,user_pct,sys_pct,last_cpu,affinity"}
OWN_COLUMNS = {
    "gpu": ",time_ns,gpu_status,gtt_used_mib,throttle_bits", "procs": ",time_ns,gpu_util_pct,mig_instance",
    "disk": ",time_ns",
    "sys": ",time_ns,proc_cpu_quota,proc_throttled_ms",
    "threads": ",time_ns,ppid,runq_wait_ms,voluntary_switches,read_bytes,write_bytes,major_faults,"
               "write_calls",
    "sensors": "timestamp,time_ns,gpu_index,sensor,label,value,limit",
    "waits": "timestamp,time_ns,pid,tid,thread_name,ppid,cpu_pct,runq_wait_ms,slices,waits"}
STATES = {
    "run": ("R", "0"), "sleep": ("S", "hrtimer_nanosleep"), "deadline": ("S", "hrtimer_nanosleep"),
    "disk": ("D", "folio_wait_bit_common"), "stopped": ("T", "do_signal_stop"), "child": ("S", "do_wait"),
    "gpu": ("S", "dma_fence_default_wait"),
    **dict.fromkeys(["lock", "futex", "gil"], ("S", "futex_wait_queue"))}


def thread(tid=MAIN, name="app", cpu=0, waits="futex", pid=MAIN, ppid=1, queued=0, wakes=0, affinity=None,
           at=(), **counters):
    """`waits` are equally likely whenever it is neither running nor queued. Counters are a second.

    `at` has its stacks, each as a share of its time, a wait, frames such as "decode data.py 41" from the
    innermost out with commas between, and for a traced device the share of that time in its gaps. A native
    frame has an n before its line.
    """
    return dict(tid=tid, name=name, cpu=cpu, waits=waits.split(), pid=pid, ppid=ppid, queued=queued,
                wakes=wakes, affinity=affinity, at=at, counters=counters)


def child(pid, name="worker", **conduct):
    return thread(pid, name, pid=pid, ppid=MAIN, **conduct)


class Story(Recording):
    def __init__(self, gpuwhy, name="x", interval_ms=500, as_monitor=False, seed=1):
        super().__init__(gpuwhy.folder / name)
        self.gpuwhy, self.interval_ms, self.as_monitor = gpuwhy, interval_ms, as_monitor
        self.random = random.Random(seed)
        self.lines = defaultdict(list)
        self.now_ns = START_NS + 123_456_789
        self.utc_offset_s = 0
        self.active_ns, self.instances = {}, {}
        self.gpu_late_ms = 0
        self.scope_starts, self.scope_lines = {}, []
        self.begin_run()

    def begin_run(self):
        self.progress, self.stack_numbers = 0, {}
        self.event("header", format_version=1, host="box", interval_ms=self.interval_ms, targets=[MAIN],
                   utc_offset_s=self.utc_offset_s, tables=list(OWN_COLUMNS))
        return self

    def event(self, kind, /, **fields):
        self.lines["events"].append(json.dumps({"type": kind, "time_ns": self.now_ns, **fields}))
        return self

    def start(self, pid=MAIN, name="app"):
        return self.event("process_start", pid=pid, ppid=1 if pid == MAIN else MAIN, name=name, age_ms=5,
                          role="target" if pid == MAIN else "descendant")

    def exit(self, status=0, signal=None, **more):
        return self.event("command_exit", pid=MAIN, exit_status=status, signal=signal, **more)

    def sense(self, index=0, label="", **sensors):
        """Each is a value, or a value and its limit. It holds until it is given again."""
        for name, given in sensors.items():
            value, limit = given if isinstance(given, tuple) else (given, None)
            self.row("sensors", gpu_index=index, sensor=name, label=label, value=value, limit=limit)
        return self

    def signal(self, name, kind, tags=(), **stats):
        self.lines["signals"].append(json.dumps(
            {"time_ns": self.now_ns, "name": name, "type": kind, "tags": dict(tags), "stats": stats},
            separators=",:"))
        return self

    def scope(self, kind, name, after_s=0, tid=MAIN, **fields):
        """A line of the scope log; `kind` is begin or end."""
        ns = self.now_ns + round(after_s * 1e9)
        if kind == "begin":
            self.scope_starts[tid, name] = ns
        start_ns = self.scope_starts[tid, name]
        times = {"ts_ns": ns} if kind == "begin" else {"ts_start_ns": start_ns, "ts_end_ns": ns}
        self.scope_lines.append((ns, json.dumps({
            "type": f"scope_{kind}", "pid": MAIN, "app": "app", "name": name, **times, "tid": tid,
            "scope_id": zlib.crc32(repr((tid, name)).encode()), **fields})))
        return self

    def row(self, table, **cells):
        # monitor's tables have a loop each, its GPUs a time each, and two tables only whole seconds.
        late_ms = self.gpu_late_ms + 4 * cells["gpu_index"] if table == "gpu" else 30
        ns = self.now_ns + late_ms * 10**6 * self.as_monitor
        local = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(ns // 10**9 + self.utc_offset_s))
        is_coarse = self.as_monitor and table in ("procs", "disk")
        cells.update(time_ns=ns, timestamp=local if is_coarse else f"{local}.{ns // 10**6 % 1000:03}")
        self.lines[table].append(",".join(
            "" if cells.get(name) is None else f"{cells[name]:.1f}" if isinstance(cells[name], float)
            else str(cells[name]) for name in self.header_of(table).split(",")))

    def header_of(self, table):
        return MONITOR_COLUMNS.get(table, "") + ("" if self.as_monitor else OWN_COLUMNS[table])

    def add_thread(self, t):
        seconds = self.interval_ms / 1000
        looks = ["run"
                 if 100 * self.random.random() < t["cpu"] + t["queued"] else self.random.choice(t["waits"])
                 for _ in range(4 if seconds > 0.3 else 1)]
        cpu = min(t["cpu"] * self.random.uniform(0.97, 1.03), 100.0)
        common = dict(pid=t["pid"], tid=t["tid"], ppid=t["ppid"], thread_name=t["name"], cpu_pct=cpu,
                      runq_wait_ms=10.0 * t["queued"] * seconds)
        wakes = int(t["wakes"] * seconds + self.random.random())
        if not self.as_monitor:
            self.row("waits", slices=wakes, waits=" ".join(looks), **common)
        if t["cpu"] >= 1:
            self.active_ns[t["tid"]] = self.now_ns
        if self.now_ns - self.active_ns.get(t["tid"], 0) <= 10 * 10**9:
            state, wchan = STATES.get(looks[0].split(":")[0], ("S", "do_sys_poll"))
            self.row("threads", state=state, wchan=wchan, voluntary_switches=wakes, sys_pct=0.0, last_cpu=1,
                     **common, affinity=t["affinity"],
                     **{name: int(rate * seconds) for name, rate in t["counters"].items()})

    def number_stack(self, line, frames):
        if frames and frames not in self.stack_numbers:
            innermost, _, callers = frames.partition(", ")
            caller = self.number_stack(line, callers)
            number = self.stack_numbers[frames] = len(self.stack_numbers) + 1
            function, file, at = innermost.rsplit(" ", 2)
            line["frames"].append([number, function, file.replace("~", " "), int(at.removeprefix("n")),
                                   *["native"] * at.startswith("n")])
            line["stacks"].append([number, caller, number])
        return self.stack_numbers.get(frames, 0)

    def add_stacks(self, threads):
        """Fifty samples a second of each thread."""
        line = dict(time_ns=self.now_ns, anew=not self.stack_numbers, reads=0, threads=[], frames=[],
                    stacks=[], samples=[])
        for t in threads:
            drawn = Counter(self.random.choices(t["at"], [place[0] for place in t["at"]],
                                                k=self.interval_ms // 20))
            line["reads"] += drawn.total()
            line["threads"].append([t["tid"], t["pid"], t["name"]])
            line["samples"].append([t["tid"], *(
                [self.number_stack(line, frames), wait, 20 * count,
                 *([20 * count, round(20 * count * gap[0])] if gap else [])]
                for (_, wait, frames, *gap), count in drawn.items())])
        self.lines["stacks"].append(json.dumps(line))

    def play(self, seconds, util, *threads, gpu=(), system=(), procs=(), loads=(), progress=None,
             events=()):
        """`util` is a percentage, a list with one for each GPU, a function that gives either, or None."""
        for _ in range(round(seconds * 1000 / self.interval_ms)):
            self.now_ns += self.interval_ms * 10**6
            self.gpu_late_ms = self.random.randrange(100)
            now = util() if callable(util) else util
            for index, load in enumerate([] if now is None else now if isinstance(now, list) else [now]):
                noise = 0 if callable(util) else self.random.randint(-2, 2)
                self.row("gpu", **{
                    "gpu_index": index, "gpu_name": "Card", "gpu_util_pct": min(max(load + noise, 0), 100),
                    "vram_total_mib": 8192, "vram_used_mib": 4096, "vram_used_pct": 50.0, "temp_c": 60,
                    "sm_clock_mhz": 1800, "gpu_status": "ok", "gtt_used_mib": 10, "throttle_bits": 0,
                    **dict(gpu)})
            for pid, (name, mib, *index) in dict(procs).items():
                self.row("procs", gpu_index=sum(index), pid=pid, type="C", process_name=name,
                         used_vram_mib=mib, gpu_util_pct=dict(loads).get(pid),
                         mig_instance=self.instances.get(pid))
            self.row("disk", device="sda", read_mb_s=1.5, write_mb_s=0.0, util_pct=3.0)
            calm = dict(cpu_util_pct=30.0, psi_cpu_pct=0.0, psi_mem_pct=0.0, psi_io_pct=0.0)
            self.row("sys", proc_threads=len(threads) or None, **{**calm, **dict(system)})
            for one in threads:
                self.add_thread(one)
            if any(one["at"] for one in threads):
                self.add_stacks([one for one in threads if one["at"]])
            for kind, fields in events:
                self.event(kind, **fields)
            before, self.progress = self.progress, self.progress + (progress or 0) * self.interval_ms / 1000
            if int(self.progress) > int(before):
                self.signal("steps", "counter", total=8 * int(self.progress))
        return self

    def save(self):
        if self.scope_lines:
            in_order = sorted(self.scope_lines, key=lambda pair: pair[0])
            Logs(self.prefix).path().write_text("".join(line + "\n" for _, line in in_order))
        for table, lines in self.lines.items():
            if table in OWN_COLUMNS:
                self.path(table).write_text("".join(line + "\n" for line in [self.header_of(table), *lines]))
            elif not self.as_monitor:
                self.path(table).write_text("".join(line + "\n" for line in lines))
        return self

    def copies(self, count):
        """The prefixes of so many recordings like this saved one."""
        folder = Path(tempfile.mkdtemp(dir=self.prefix.parent))
        for path in self.prefix.parent.glob(f"{self.prefix.name}[.-]*"):
            for number in range(count):
                shutil.copy(path, folder / f"{number}{path.name}")
        return [folder / f"{number}{self.prefix.name}" for number in range(count)]

    def split(self, cuts_ns):
        """The folder of a rolling recording with the same rows, whose parts end at those times."""
        header = json.loads(self.lines["events"][0])
        for start_ns, end_ns in zip([header["time_ns"] - 1, *cuts_ns], [*cuts_ns, self.now_ns]):
            name = time.strftime("rolling/rolling-%Y%m%d-%H%M%S", time.gmtime(start_ns / 1e9))
            part = Story(self.gpuwhy, name)
            part.prefix.parent.mkdir(exist_ok=True)
            for table in self.lines.keys() & OWN_COLUMNS.keys():
                column = self.header_of(table).split(",").index("time_ns")
                part.lines[table] = [line for line in self.lines[table]
                                     if start_ns < int(line.split(",")[column]) <= end_ns]
            first_ns = start_ns + (self.interval_ms * 10**6 if start_ns in cuts_ns else 1)
            part.lines["events"], part.now_ns = [json.dumps({**header, "time_ns": first_ns})], end_ns
            part.event("end").save()
        return part.prefix.parent

    def run(self, command, *words, code=0):
        return self.gpuwhy.exactly(GPUWHY, command, self.prefix, *words).finish(code)

    def explain(self, *words):
        return explained(self.gpuwhy, self.save().prefix, *words)


def explained(gpuwhy, *words):
    document = json.loads(gpuwhy.exactly(GPUWHY, "explain", "--json", *words).finish().out)
    jsonschema.validate(document, SCHEMA)
    seconds = [cause["seconds"] for cause in document["causes"]]
    assert seconds == sorted(seconds, reverse=True) and abs(sum(seconds) - document["idle_s"]) < 0.01
    check_books(document)
    return document


def check_books(document):
    """Every second has one use, and every lost one a row."""
    account, losses = document["account"], document["losses"]
    for part in account, *account["gpus"]:
        assert abs(sum(part["uses"].values()) - part["seconds"]) < 0.001
    for use in LOST:
        waits = [loss["waited"] or {"seconds": 0, "uses": {use: 0}} for loss in losses]
        booked = sum((loss["seconds"] - waited["seconds"]) * (loss["use"] == use) + waited["uses"][use]
                     for loss, waited in zip(losses, waits))
        assert abs(booked - account["uses"][use]) < 0.0002 * (len(losses) + 1)
    assert [loss["seconds"] for loss in losses] == sorted((loss["seconds"] for loss in losses), reverse=True)
    if "ranks" not in document and not document["trace"]:
        assert all(gpu["seconds"] > document["duration_s"] - 0.001 for gpu in account["gpus"])


def lost(document, **members):
    """The seconds of the losses that have those members. The phase is `running` unless it is given."""
    return sum(loss["seconds"] for loss in document["losses"]
               if all(loss[name] == value for name, value in {"phase": "running", **members}.items()))


def largest_loss(document):
    return next(loss for loss in document["losses"] if loss["phase"] == "running")


def gist(finding):
    return finding["cause"], finding["root_cause"], finding["culprit"] and finding["culprit"]["tid"]


def frozen_game(story, name="AssetLoader"):
    """Ten seconds of play with a freeze of three in the middle, between a start-up and a shut-down."""
    decoy = thread(103, "audio", cpu=100)
    healthy = thread(cpu=95, waits="sleep", wakes=50), thread(102, name), decoy
    small, large = {MAIN: ("game", 1500)}, {MAIN: ("game", 1800)}
    story.start().play(1.5, 0, thread(cpu=100), procs=small).play(3.5, 93, *healthy, procs=small)
    story.play(3, 0, thread(waits="lock:102"), thread(102, name, cpu=100), decoy, procs=large)
    return story.play(3.5, 93, *healthy, procs=small).play(1, 0, thread(waits="sleep"), procs=small).exit()
