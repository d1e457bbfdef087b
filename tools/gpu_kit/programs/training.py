"""PyTorch loops whose bottleneck is known. They know nothing of gpuwhy.

Usage: training.py CASE SECONDS. It prints "ready" once it is warm, and at the end a line of JSON.
"""

import contextlib
import ctypes
import importlib
import json
import statistics
import sys
import time
from typing import Any, Callable, Dict, NoReturn

CANNOT = 77
WARM_UP_STEPS = 5

Step = Callable[[], None]


def give_up(reason: str) -> NoReturn:
    print(reason)
    sys.exit(CANNOT)


if sys.argv[1] in ("late_import", "other_cupti"):
    with contextlib.suppress(OSError):
        ctypes.CDLL("libcuda.so.1").cuInit(0)
try:
    torch: Any = importlib.import_module("torch")
except ImportError as error:
    give_up(f"PyTorch cannot be imported: {error}")

HAS_CUDA = torch.cuda.is_available()
DEVICE = "cuda" if HAS_CUDA else "cpu"
WIDTH, BATCH = (4096, 4096) if HAS_CUDA else (256, 64)
said: Dict[str, Any] = {"torch": torch.__version__, "device": DEVICE}


def needs_cuda(what: str) -> None:
    if not HAS_CUDA:
        give_up(f"PyTorch {torch.__version__} has no CUDA here, which {what} needs")


def synchronize() -> None:
    if HAS_CUDA:
        torch.cuda.synchronize()


def compute_for(seconds: float) -> None:
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(1000))


class Model:
    """Its kernels are in single precision, and so take far longer than their launches on any card."""

    def __init__(self, batch: int = BATCH) -> None:
        layers = [layer for _ in range(4) for layer in (torch.nn.Linear(WIDTH, WIDTH), torch.nn.ReLU())]
        self.network = torch.nn.Sequential(*layers).to(DEVICE)
        self.optimizer = torch.optim.SGD(self.network.parameters(), lr=1e-4)
        self.inputs = torch.randn(batch, WIDTH, device=DEVICE)

    def forward(self) -> Any:
        return self.network(self.inputs).square().mean()

    def backward(self, loss: Any) -> None:
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()

    def step(self) -> None:
        self.backward(self.forward())


class SlowSamples:
    def __len__(self) -> int:
        return 10**6

    def __getitem__(self, index: int) -> Any:
        compute_for(0.001)
        return torch.full((WIDTH,), float(index % 7))


def healthy() -> Step:
    return Model().step


def loader_bound() -> Step:
    model = Model(batch=64)
    batches = iter(torch.utils.data.DataLoader(SlowSamples(), batch_size=64, num_workers=2,
                                               pin_memory=HAS_CUDA, multiprocessing_context="fork"))

    def step() -> None:
        model.inputs = next(batches).to(DEVICE, non_blocking=True)
        model.step()
    return step


def launch_bound() -> Step:
    values = torch.zeros(64, device=DEVICE)

    def step() -> None:
        for _ in range(1000):
            values.add_(1)
    return step


def sync_bound() -> Step:
    needs_cuda("a wait for the device")
    values = torch.zeros(64, device=DEVICE)

    def step() -> None:
        for _ in range(200):
            values.sum().item()
    return step


def transfer_bound() -> Step:
    needs_cuda("a copy to the device")
    host = torch.ones(64 << 20, pin_memory=True)

    def step() -> None:
        host.to(DEVICE, non_blocking=True).sum()
    return step


def graph() -> Step:
    needs_cuda("a CUDA graph")
    model, recorded, stream = Model(), torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        model.step()
    torch.cuda.current_stream().wait_stream(stream)
    with torch.cuda.graph(recorded):
        model.step()
    replay: Step = recorded.replay
    return replay


def nvtx() -> Step:
    needs_cuda("NVTX")
    model = Model()

    def step() -> None:
        with torch.cuda.nvtx.range("forward"):
            loss = model.forward()
        with torch.cuda.nvtx.range("backward"):
            model.backward(loss)
    return step


def profile(step: Step) -> None:
    with torch.profiler.profile() as profiler:
        for _ in range(3):
            step()
        synchronize()
    said["profiled_kernels"] = sum(event.device_type.name == "CUDA" for event in profiler.events())


# What makes the step, and what happens once, half way through.
CASES: Dict[str, Any] = {
    "healthy": (healthy, None), "loader_bound": (loader_bound, None), "launch_bound": (launch_bound, None),
    "sync_bound": (sync_bound, None), "transfer_bound": (transfer_bound, None), "graph": (graph, None),
    "nvtx": (nvtx, None), "profiler": (healthy, profile), "pause": (healthy, lambda step: compute_for(2)),
    "graph_profiler": (graph, profile), "late_import": (healthy, profile),
    "other_cupti": (healthy, profile),
}


def main(case: str, seconds: float) -> None:
    torch.set_num_threads(1)
    make_step, interlude = CASES[case]
    step = make_step()
    for _ in range(WARM_UP_STEPS):
        step()
    synchronize()
    print("ready", flush=True)
    lengths = []
    for half in range(2):
        if half and interlude:
            interlude(step)
        end = time.monotonic() + seconds / 2
        while (start := time.monotonic()) < end:
            step()
            synchronize()
            lengths.append(time.monotonic() - start)
    print(json.dumps({**said, "steps": len(lengths), "warm_up_steps": WARM_UP_STEPS,
                      "step_s": statistics.mean(lengths)}))


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]))
