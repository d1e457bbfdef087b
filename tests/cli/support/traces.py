"""Timelines that are written as PyTorch's profiler and Nsight Systems write theirs. Times are in ns."""

import gzip
import json
import random
import sqlite3
from collections import Counter
from decimal import Decimal

import pytest

from .programs import CAPTURES

US, MS = 1000, 10**6
PID = 4000
BASE_NS = 1_800_000_000 * 10**9
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)"
PAGEABLE, PINNED, WITHIN = ("Memcpy HtoD (Pageable -> Device)", "Memcpy HtoD (Pinned -> Device)",
                            "Memcpy DtoD (Device -> Device)")
ACTIVITIES = "kernel", "gpu_memcpy", "gpu_memset"
OLD_SPELLINGS = {"kernel": "Kernel", "gpu_memcpy": "Memcpy", "gpu_memset": "Memset",
                 "cuda_runtime": "Runtime", "cpu_op": "Operator", "user_annotation": "Operator"}
USES = {"working": "compute_s", "communicating": "exposed_comm_s", "copying": "exposed_copy_s",
        "idle": "idle_s"}


def real_traces():
    """By their paths, with the figures that were worked out for them."""
    path = CAPTURES / "traces/expected.json"
    files = json.loads(path.read_text())["files"] if path.exists() else {}
    return {path.parent / name: file for name, file in files.items() if "step_count" in file}


def real_trace(name):
    if not CAPTURES.exists():
        pytest.skip("the captures are not in ../shared")
    return next(path for path in real_traces() if path.name.startswith(name))


def use_of(event):
    if event["cat"] == "gpu_memcpy" or event["name"].startswith(("__amd_rocclr_copyBuffer", "MEMORY_COPY_")):
        return "copying"
    is_collective = any(part in event["name"].lower() for part in ("nccl", "rccl", "cross_device_reduce"))
    return "communicating" if event["cat"] == "kernel" and is_collective else "working"


class Timeline:
    def __init__(self, pid=PID, device=0):
        self.events, self.pid, self.device, self.launches = [], pid, device, 0

    @classmethod
    def of_file(cls, path):
        """Only the activities, from the start of the first."""
        timeline = cls()
        if path.suffix == ".sqlite":
            with sqlite3.connect(f"file:{path}?immutable=1", uri=True) as database:
                for category, table, name in [
                        ("kernel", "KERNEL", "(SELECT value FROM StringIds WHERE id = demangledName)"),
                        ("gpu_memcpy", "MEMCPY", "''"), ("gpu_memset", "MEMSET", "''")]:
                    for start, end, device, text in database.execute(
                            f"SELECT start, end, deviceId, {name} FROM CUPTI_ACTIVITY_KIND_{table}"):
                        timeline.add(category, text, start, end - start, device=device)
        else:
            categories = {old: new for new, old in OLD_SPELLINGS.items()}
            for event in json.loads(gzip.decompress(path.read_bytes()), parse_float=Decimal)["traceEvents"]:
                category = categories.get(event.get("cat"), event.get("cat"))
                if category in ACTIVITIES:
                    timeline.add(category, event["name"], int(event["ts"] * US), int(event["dur"] * US),
                                 device=event["args"]["device"])
        first = min(event["start"] for event in timeline.events)
        for event in timeline.events:
            event["start"] -= first
        return timeline

    @classmethod
    def at_random(cls, seed, count=600, devices=(0,)):
        timeline, chance = cls(), random.Random(seed)
        kinds = [("kernel", "gemm"), ("kernel", ALL_REDUCE), ("kernel", "rcclGenericKernel"),
                 ("kernel", "vllm::cross_device_reduce_1stage"), ("kernel", "__amd_rocclr_copyBuffer"),
                 ("gpu_memcpy", PAGEABLE), ("gpu_memcpy", WITHIN), ("gpu_memset", "Memset (Device)")]
        for _ in range(count):
            category, name = chance.choice(kinds)
            start = MS + chance.randrange(count * 60 * US)
            timeline.launch(name, start - chance.randrange(900 * US), chance.randrange(1, 120 * US), start,
                            category, device=chance.choice(devices))
        chance.shuffle(timeline.events)
        return timeline

    def add(self, category, name, start, length, tid=None, **args):
        self.events.append(dict(cat=category, name=name, start=start, length=length, pid=self.pid,
                                tid=tid or self.pid, args=args))
        return self

    def launch(self, name, at, length, start=None, category="kernel", call="cudaLaunchKernel", tid=None,
               **args):
        """The call takes 5 us, and unless `start` says otherwise, the activity starts as it returns."""
        self.launches += 1
        self.add("cuda_runtime", call, at, 5 * US, tid, correlation=self.launches)
        return self.add(category, name, at + 5 * US if start is None else start, length,
                        **{"device": self.device, "correlation": self.launches, **args})

    def work(self, start, length, count=4, tid=None):
        """Kernels without a gap, each launched as the one before runs. The first is 5 us late."""
        for i in range(count):
            self.launch("gemm", start + 10 * US * i, length // count, start + 5 * US + i * (length // count),
                        tid=tid)
        return self

    def activities(self, device):
        return [event for event in self.events
                if event["cat"] in ACTIVITIES and event["args"]["device"] == device]

    def uses(self, device):
        """In ns, by counting what runs between each two edges."""
        edges = sorted((event["start"] + is_end * event["length"], 1 - 2 * is_end, use_of(event))
                       for event in self.activities(device) for is_end in (0, 1))
        running, uses = Counter(), dict.fromkeys(USES, 0)
        for (time, change, use), (following, *_) in zip(edges, edges[1:]):
            running[use] += change
            uses[next((use for use in USES if running[use] > 0), "idle")] += following - time
        return uses

    def text(self, old=False, offset=0, indent=None, **members):
        """`old` has the spellings of 2021."""
        def written(event):
            is_activity = event["cat"] in ACTIVITIES
            pid, tid = (event["args"]["device"], 7) if is_activity else (event["pid"], event["tid"])
            return dict(ph="X", cat=OLD_SPELLINGS[event["cat"]] if old else event["cat"], name=event["name"],
                        pid=pid, tid=str(tid) if old else tid,
                        ts=f"@{Decimal(event['start'] + offset) / US}@",
                        dur=f"@{Decimal(event['length']) / US}@", args=event["args"])
        document = {"schemaVersion": 1, **members, "traceEvents": list(map(written, self.events)),
                    "baseTimeNanoseconds": BASE_NS}
        return json.dumps(document, indent=indent).replace('"@', "").replace('@"', "")

    def save(self, path, **how):
        data = self.text(**how).encode()
        path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
        return path

    def export(self, path):
        """As Nsight Systems does."""
        strings = {}
        on_device, on_host = "start, end, deviceId, correlationId, globalPid", "start, end, globalTid"
        with sqlite3.connect(path) as database:
            def insert(table, columns, *values):
                database.execute(f"CREATE TABLE IF NOT EXISTS {table} ({columns})")
                database.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(values))})", values)

            for event in self.events:
                times, args, name = (event["start"],
                                     event["start"] + event["length"]), event["args"], event["name"]
                process = 1 << 48 | event["pid"] << 24
                row = *times, args.get("device"), args.get("correlation"), process
                if event["cat"] == "kernel":
                    insert("CUPTI_ACTIVITY_KIND_KERNEL", f"{on_device}, demangledName", *row,
                           strings.setdefault(name, len(strings)))
                elif event["cat"] == "gpu_memcpy":
                    insert("CUPTI_ACTIVITY_KIND_MEMCPY", f"{on_device}, bytes, copyKind, srcKind, dstKind",
                           *row,
                           args.get("bytes", 0), 8 if name == WITHIN else 1, int(name != PAGEABLE), 2)
                elif event["cat"] == "gpu_memset":
                    insert("CUPTI_ACTIVITY_KIND_MEMSET", on_device, *row)
                elif event["cat"] == "cuda_runtime":
                    insert("CUPTI_ACTIVITY_KIND_RUNTIME", f"{on_host}, correlationId, nameId", *times,
                           process | event["tid"], args.get("correlation"),
                           strings.setdefault(f"{name}_v7000", len(strings)))
                else:
                    insert("NVTX_EVENTS", f"{on_host}, text, textId", *times, process | event["tid"],
                           name + (f", op_id = {event['start']}" if event["cat"] == "cpu_op" else ""), None)
            for text, number in strings.items():
                insert("StringIds", "id INTEGER PRIMARY KEY, value", number, text)
            insert("TARGET_INFO_SESSION_START_TIME", "utcEpochNs", BASE_NS)
            insert("TARGET_INFO_SYSTEM_ENV", "name, value", "DeviceEnvironment", "API_TOKEN=hunter2")
            insert("PROCESSES", "globalPid, pid, name", 1 << 48 | PID << 24, PID, "secret_project")
        database.close()
        return path


def training(hold_up=None, steps=5, pause=30 * MS, work=40 * MS, timeline=None):
    """Each step has a pause, which `hold_up(timeline, start, length)` fills, and then keeps the GPU busy."""
    timeline = timeline or Timeline()
    for step in range(steps):
        start = MS + step * (pause + work)
        timeline.add("user_annotation", f"ProfilerStep#{step}", start, pause + work)
        if hold_up:
            hold_up(timeline, start + 10 * US, pause - 20 * US)
        timeline.add("cpu_op", "aten::mm", start + pause - US, 50 * US).work(start + pause, work)
    return timeline


def uses_in_ns(answer, device=0):
    gpu, = [gpu for gpu in answer["account"]["gpus"] if gpu["gpu_index"] == device]
    return {use: round(gpu["uses"][use] * 1e9) for use in USES}
