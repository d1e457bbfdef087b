"""Holds launches, traced kernels and device probes against CUDA's own timers."""

import json
import sys
from pathlib import Path

from checking import NOTE, PROGRAMS, Check, Figures, Metrics, NotPossible, frames_of, query, require, stats_of

LOSSES = "cuda_tracing_fault", "cuda_dropped_records", "cuda_untimed_records", "gpuwhy_probe_failed_copies"


def compiled(check: Check, source: str) -> Path:
    require("nvcc")
    check.call("cuda", sys.executable, PROGRAMS / "steady_load.py", "0.02", "0.1")
    program = check.scratch / Path(source).stem
    check.call("nvcc", "nvcc", "-std=c++17", "-arch=native", "-I", check.kit / "include", PROGRAMS / source,
               "-o", program, "-ldl")
    return program


def judge_losses(check: Check, metrics: Metrics) -> None:
    losses = [(metric["name"], metric["tags"], metric["stats"]) for metric in metrics
              if metric["name"] in LOSSES]
    check.judge(not losses, f"the trace lost {losses or 'nothing'}")


def judge_time(check: Check, what: str, frame: Figures, count: int, ns: float) -> None:
    samples = frame.get("samples", 0)
    mean = frame.get("value", 0) / max(samples, 1)
    check.judge(samples == count and abs(mean - ns) <= 0.03 * ns,
                f"{what}: {samples} of {mean:.0f} ns; CUDA events say {count} of {ns:.0f} ns")


def judge_trace(check: Check, said: Figures, metrics: Metrics) -> None:
    kernels = frames_of(metrics, "cuda_kernels_nanoseconds")
    launches = kernels.get("empty", {}).get("samples")
    copied = [stats["total"] for stats in stats_of(metrics, "cuda_memcpy_bytes")]
    timed = [stats["count"] for stats in stats_of(metrics, "cuda_run_time_nanoseconds")]
    if [stats["value"] for stats in stats_of(metrics, "cuda_graph_trace_mode")] == [0]:
        graph: Figures = next(iter(frames_of(metrics, "cuda_graphs_nanoseconds").values()), {})
        judge_time(check, "graphs", graph, said["graphs"], said["graph_ns"])
    else:
        nodes = said["kernels_in_graph"]
        judge_time(check, "kernels in graphs", kernels.get("in_graph", {}), nodes * said["graphs"],
                   said["graph_ns"] / nodes)
    judge_losses(check, metrics)
    judge_time(check, "kernels", kernels.get("alone", {}), said["kernels"], said["kernel_ns"])
    check.judge(launches == said["launches"], f"{launches} of {said['launches']} empty kernels")
    check.judge(copied == [said["copied_bytes"]], f"{copied} of {said['copied_bytes']} bytes copied")
    check.judge(sum(timed) >= said["launches"], f"{timed} kernels are in the histogram of run times")


def judge_probes(check: Check, metrics: Metrics) -> None:
    """Of examples/device_probes.cu."""
    indices = [[stats[key] for key in ("count", "sum", "min", "max")]
               for stats in stats_of(metrics, "example_thread_index")]
    spins = [(stats["count"], stats["min"]) for stats in stats_of(metrics, "example_spin_nanoseconds")]
    judge_losses(check, metrics)
    check.judge(indices == [[81920, 335503360, 0, 8191]], f"a device probe's totals are exact: {indices}")
    check.judge(len(spins) == 1 and spins[0][0] == 640 and 1e5 <= spins[0][1] < 2e5,
                f"640 spins of 100 us: {spins}")


def check_injection(check: Check) -> None:
    """Needs neither a toolkit nor PyTorch."""
    check.call("run", *check.run_command("x"), sys.executable, PROGRAMS / "steady_load.py", "0", "0")
    metrics = check.metrics("x")
    faults = [metric["tags"]["reason"] for metric in metrics if metric["name"] == "cuda_tracing_fault"]
    if faults == ["cupti_missing"]:
        raise NotPossible("CUDA loads gpuwhy's library, but there is no CUPTI; GPUWHY_CUPTI can name one")
    check.judge(bool(stats_of(metrics, "cuda_graph_trace_mode")), "CUDA loads gpuwhy's library")
    judge_losses(check, metrics)


def check_tracing(check: Check) -> None:
    program = compiled(check, "timed_kernels.cu")
    alone = json.loads(check.call("alone", program))
    for mode in "graph", "node":
        said = json.loads(check.call(mode, *check.run_command(mode, "--cuda-graph-trace", mode), program))
        judge_trace(check, said, check.metrics(mode))
        for key in "launch_ns", "kernel_ns", "graph_ns":
            check.say(NOTE, f"{key} in {mode} mode: {alone[key]:.0f} alone, {said[key]:.0f} traced")


def check_allowed(check: Check) -> None:
    """What only --cuda-allow turns on."""
    command = check.run_command("x", "--cuda-allow", "latency,graph-names")
    said = json.loads(check.call("run", *command, compiled(check, "timed_kernels.cu")))
    metrics = check.metrics("x")
    delays = [stats["count"] for stats in stats_of(metrics, "cuda_start_delay_nanoseconds")]
    graphs = list(frames_of(metrics, "cuda_graphs_nanoseconds"))
    check.judge(sum(delays) >= said["launches"], f"{delays} launches have their latency")
    check.judge(not any(name.startswith("graph_") for name in graphs),
                f"graphs are named by a hash: {graphs}")
    check.say(NOTE, f"launch_ns with latency: {said['launch_ns']:.0f}")


def check_probes(check: Check) -> None:
    check.call("run", *check.run_command("x"), compiled(check, "device_probes.cu"))
    judge_probes(check, check.metrics("x"))


def check_launches(check: Check) -> None:
    """Runs examples/kernels.cu, whose kernels take 5 ms each by the GPU's own timer."""
    program, library = compiled(check, "kernels.cu"), next(check.kit.glob("lib*/**/libgpuwhy.so.1"))
    check.call("kernels", "env", f"GPUWHY_LIBRARY={library}", program)
    lines = [json.loads(text) for kind in ("kernel", "scope")
             for text in check.text_of(f"logs/kernels.{kind}.log").splitlines()]
    kernels = [line for line in lines if line["type"] == "kernel"]
    scopes = {line["name"]: line for line in lines if line["type"] == "scope_end"}
    times = [line["duration_ns"] for line in kernels]
    gaps = [b["ts_start_ns"] - a["ts_end_ns"] for a, b in zip(kernels[1:], kernels[2:])]
    uuids = {device["uuid"] for line in kernels for device in line["devices"]}
    check.judge(len(times) == 11 and all(4.9e6 < ns < 6e6 for ns in times), f"11 kernels of 5 ms: {times}")
    check.judge(all(abs(ns) < 2e5 for ns in gaps), f"queued kernels follow each other: {gaps}")
    check.judge(all(line["num_regs"] for line in kernels), "registers are counted")
    check.judge(scopes["queued"]["duration_ns"] > 49e6, "a scope covers asynchronous launches")
    check.judge(scopes["plain"]["duration_ns"] > 4.9e6, "a scope covers a plain launch")
    check.judge(len(uuids) == 1 and [*uuids] in query("--query-gpu=uuid"), f"nvidia-smi knows {uuids}")
