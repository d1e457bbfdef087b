"""A real PyTorch loop on the CPU, whose DataLoader can be slow. Its compute stands for the GPU's."""

import importlib
import time
from typing import Any, Callable

from planted import BUSY, IS_STALLING, Stage, work_slowly

torch: Any = importlib.import_module("torch")


class Samples:
    def __init__(self, stage: Stage, slow: str) -> None:
        self.stage, self.slow = stage, slow

    def __len__(self) -> int:
        return 10**6

    def __getitem__(self, index: int) -> Any:
        if self.stage.get(IS_STALLING):
            work_slowly(self.slow, 0.003)
        return torch.randn(512), index % 10


def training_step(stage: Stage, slow: str) -> Callable[[], None]:
    torch.set_num_threads(1)
    layers = [torch.nn.Linear(512, 2048), torch.nn.ReLU(), torch.nn.Linear(2048, 2048),
              torch.nn.Linear(2048, 10)]
    model = torch.nn.Sequential(*layers)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
    batches = iter(torch.utils.data.DataLoader(Samples(stage, slow), batch_size=32, num_workers=1,
                                               worker_init_fn=lambda _: stage.name_culprit()))

    def step() -> None:
        inputs, labels = next(batches)
        start = time.monotonic_ns()
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(inputs), labels).backward()
        optimizer.step()
        stage.set(BUSY, stage.get(BUSY) + time.monotonic_ns() - start)
    return step
