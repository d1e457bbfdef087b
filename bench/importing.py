"""JSON by the hundred megabytes: a profiler's trace against gzip, and our own files against mawk."""

import gzip
import json
import os
import random
import re
import subprocess
from pathlib import Path
from typing import Callable, Dict, Iterator, List, Tuple

from explaining import START_S, write_recording
from harness import GPUWHY, report

# A trace of a real GPU to repeat, in place of one that is made up.
REAL_TRACE = os.environ.get("GPUWHY_TRACE")
TICKS = 3600


def cpu_of(*commands: List[str], times: int = 3) -> Tuple[float, float]:
    """The least CPU time, in seconds, and the most memory in MiB. `time` keeps our own memory out of it."""
    costs, memory = [], 0.0
    for _ in range(times):
        seconds = 0.0
        for command in commands:
            done = subprocess.run(["/usr/bin/time", "-f", "%U %S %M", *command], stdout=subprocess.DEVNULL,
                                  stderr=subprocess.PIPE, text=True, check=True)
            user_s, system_s, kib = map(float, done.stderr.split("\n")[-2].split())
            seconds += user_s + system_s
            memory = max(memory, kib / 1024)
        costs.append(seconds)
    return min(costs), memory


def made_up_events() -> Iterator[str]:
    """Half a second of training, with the layout and the mix of events that the profiler writes."""
    between = random.Random(1).randint
    names = [f"void at::native::elementwise_kernel<{i}, "
             f"{'at::native::Functor<float>, ' * between(2, 20)}>(int)"
             for i in range(200)]

    def event(category: str, name: str, tid: int, ns: int, length_ns: int, **args: object) -> str:
        return (f'  {{\n    "ph": "X", "cat": "{category}", "name": "{name}", "pid": 1102, "tid": {tid},\n'
                f'    "ts": {START_S * 10**6 + ns // 1000}.{ns % 1000:03}, "dur": {length_ns / 1000},\n'
                f'    "args": {{\n      {json.dumps(args)[1:-1]}\n    }}\n  }}')

    starts = [80_000 * i + between(0, 9000) for i in range(6000)]
    for i, ns in enumerate(starts):
        for depth in range(4):
            yield event("cpu_op", f"aten::operator_{between(0, 80)}", 1102, ns + 900 * depth,
                        between(40_000, 41_000) - 5000 * depth, **{"External id": 4 * i + depth, "Ev Idx": i})
    for i, ns in enumerate(starts):
        yield event("cuda_runtime", "cudaStreamIsCapturing", 1102, ns + 4000, between(300, 900),
                    correlation=2 * i + 1)
        yield event("cuda_runtime", "cudaLaunchKernel", 1102, ns + 6000, between(5000, 9000),
                    correlation=2 * i + 2)
        yield event("kernel", names[between(0, 199)], 7, ns + 20_000, between(20_000, 65_000), device=0,
                    stream=7,
                    correlation=2 * i + 2, grid=[between(1, 4096), 1, 1], block=[128, 1, 1])
        for phase in "sff":
            yield (f'  {{\n    "ph": "{phase}", "id": {2 * i + 2}, "pid": 0, "tid": 7, '
                   f'"ts": {START_S * 10**6 + ns // 1000}.{between(100, 999)},\n'
                   '    "cat": "ac2g", "name": "ac2g", "bp": "e"\n  }')


def write_trace(path: Path, size: float) -> int:
    """Repeats the events at later times, with new ids, and gives the bytes that it has unpacked."""
    if REAL_TRACE:
        text = gzip.decompress(Path(REAL_TRACE).read_bytes()).decode()
        start = text.index("[", text.index('"traceEvents"')) + 1
        events = text[start:start + json.JSONDecoder().raw_decode(text[start - 1:])[1] - 2].rstrip()
    else:
        events = ",\n".join(made_up_events())
    parts = re.split(r'(?:(?<="ts": )|(?<="correlation": )|(?<="id": ))(\d+)', events)
    numbers = [int(number) for number in parts[1::2]]
    are_times = [before.endswith('"ts": ') for before in parts[:-1:2]]
    starts = [int(start) for start in re.findall(r'"cat": "kernel".*?"ts": (\d+)', events, re.S)]
    step_us, written = max(starts) - min(starts) + 20_000, 0
    with path.open("wb") as file, subprocess.Popen(["gzip"], stdin=subprocess.PIPE, stdout=file) as packer:
        assert packer.stdin
        packer.stdin.write(b'{\n  "schemaVersion": 1,\n  "traceEvents": [\n')
        for turn in range(round(size / len(events))):
            parts[1::2] = [str(number + turn * (step_us if is_time else 10**6))
                           for number, is_time in zip(numbers, are_times)]
            written += packer.stdin.write((",\n" * (turn > 0) + "".join(parts)).encode())
        packer.stdin.write(b"\n  ]\n}\n")
    return written


def traces(folder: Path, samples: int) -> None:
    costs = []
    for size in 310e6, 3100e6:
        path = folder / "trace.json.gz"
        print(
            f"A trace of {write_trace(path, size) / 1e6:.0f} MB, gzipped to {path.stat().st_size / 1e6:.0f}")
        gzip_s, _ = cpu_of(["gzip", "-dc", str(path)])
        own_s, memory = cpu_of([GPUWHY, "explain", str(path)])
        report("explain / gzip -dc, in CPU time", f"{own_s:.2f} / {gzip_s:.2f} s = {own_s / gzip_s:.2f}",
               "at most 2", own_s <= 2 * gzip_s)
        report("memory", f"{memory:.0f} MiB", "under 64", memory < 64)
        costs.append(own_s)
    report("ten times the trace", f"{costs[1] / costs[0]:.1f} times the time", "about 10")


def signal_lines(ns: int, tick: int, between: Callable[[int, int], int]) -> Iterator[str]:
    for pid in range(1000, 1008):
        start = (f'{{"time_ns":{ns},"name":"%s","type":"%s","tags":{{"process.pid":"{pid}"%s}},'
                 '"stats":{%s}}\n')
        frames = ",".join(f'{{"name":"elementwise_kernel_{i}","value":{tick * (10**6 + i)},'
                          f'"samples":{tick * 9}}}'
                          for i in range(20))
        yield start % ("cuda_kernels_nanoseconds", "profile", "", f'"frames":[{frames}]')
        yield start % ("steps", "counter", "", f'"total":{10 * tick}')
        for i in range(6):
            yield start % ("queue_depth", "gauge", f',"queue":"q{i}"', f'"value":{between(0, 999) / 10}')
            yield start % ("stage_nanoseconds", "histogram", f',"stage":"s{i}"',
                           f'"count":{40 * tick},"sum":{tick * 7070707},"min":7,"max":7000000,'
                           f'"mean":176767.75,"p50":{between(600, 700)},"p95":6900000,"p99":7000000,'
                           f'"bins":[7,703,71679,7077887],'
                           f'"counts":[{tick},{tick},{tick},{37 * tick}]')


def kernel_lines(ns: int, tick: int, between: Callable[[int, int], int]) -> Iterator[str]:
    frames = ",".join(f'{{"name":"_ZN2at6native{"18elementwise_kernelILi128ELi4E" * (i % 12)}{i}",'
                      f'"value":{tick * (10**6 + i)},"samples":{tick * 9}}}' for i in range(200))
    yield (f'{{"time_ns":{ns},"name":"cuda_kernels_nanoseconds","type":"profile",'
           f'"tags":{{"process.pid":"1000"}},"stats":{{"frames":[{frames}]}}}}\n')


def scope_lines(ns: int, tick: int, between: Callable[[int, int], int]) -> Iterator[str]:
    for i in range(200):
        start_ns = ns + i * 2_400_000
        length_ns, name = between(10**6, 2 * 10**6), ("load", "forward", "backward", "step")[i % 4]
        first = f'"pid":1000,"app":"train","name":"{name}"'
        last = f'"tid":1000,"depth":0,"scope_id":{200 * tick + i + 1}'
        yield f'{{"type":"scope_begin",{first},"ts_ns":{start_ns},"devices":[],{last}}}\n'
        yield (f'{{"type":"scope_end",{first},"ts_start_ns":{start_ns},"ts_end_ns":{start_ns + length_ns},'
               f'"duration_ns":{length_ns},"devices":[],{last}}}\n')


def own_json(folder: Path, samples: int) -> None:
    between = random.Random(1).randint
    kinds = [("signals", "-signals.ndjson", signal_lines), ("kernels", "-signals.ndjson", kernel_lines),
             ("scopes", ".scope.log", scope_lines)]
    for kind, ending, lines_of in kinds:
        for path in write_recording(folder, kind, 2 * TICKS):
            if path.name != f"{kind}.csv":
                path.unlink()
        paths = [folder / f"{kind}.csv", folder / f"{kind}{ending}"]
        with paths[1].open("w") as file:
            for tick in range(1, 2 * TICKS):
                file.writelines(lines_of((2 * START_S + tick) * 5 * 10**8 + 1234567, tick, between))
        os.sync()
        print(f"An hour with {paths[1].stat().st_size / 1e6:.0f} MB of {kind}")
        mawk_s, _ = cpu_of(*(["mawk", "-F,", "{ sum += $4 } END { print sum }", str(path)] for path in paths))
        name = str(folder / kind)
        commands: Dict[str, List[str]] = {
            "explain": [name], "report": [name, "-o", "-"], "export": [name, "-o", "-"],
            "compare": [name, name], "top": [name, "--once"]}
        for command, arguments in commands.items():
            own_s = cpu_of([GPUWHY, command, *arguments])[0] / (2 if command == "compare" else 1)
            report(f"{command} / mawk", f"{own_s:.2f} / {mawk_s:.2f} s = {own_s / mawk_s:.1f}", "at most 4",
                   own_s <= 4 * mawk_s)


BENCHMARKS = [traces, own_json]
