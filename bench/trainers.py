"""Eight PyTorch trainers with four workers each, on a pretend card each. Writes their steps a second."""

import importlib
import multiprocessing
import os
import time
import warnings
from pathlib import Path
from typing import Any

torch: Any = importlib.import_module("torch")
card: Any = importlib.import_module("card")

CASES = {"trainers": {"gpus": 8}}
KERNELS_S, WARM_UP_S = 0.1, 3


class Rows:
    def __len__(self) -> int:
        return 10**7

    def __getitem__(self, index: int) -> Any:
        return torch.rand(2000).sort().values[:64]


def train(index: int, rates: "multiprocessing.Queue[float]") -> None:
    gpu = card.attach(index, blocking=True)
    model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1))
    start, ends = time.monotonic() + WARM_UP_S, []
    for batch in torch.utils.data.DataLoader(Rows(), 16, num_workers=4):
        model(batch).square().mean().backward()
        gpu.launch(KERNELS_S)
        gpu.synchronize()
        ends += [time.monotonic()] * (time.monotonic() > start)
        if ends and ends[-1] > start + float(os.environ["RUN_S"]):
            return rates.put((len(ends) - 1) / (ends[-1] - ends[0]))


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "This DataLoader will create")
    torch.set_num_threads(1)
    context = multiprocessing.get_context("fork")
    results: "multiprocessing.Queue[float]" = context.Queue()
    trainers = [context.Process(target=train, args=(i, results)) for i in range(8)]
    for trainer in trainers:
        trainer.start()
    Path("parent").write_text(str(os.getppid()))
    Path("steps_per_s").write_text(str(sum(results.get() for _ in trainers)))
