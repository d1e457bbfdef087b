"""A PyTorch image classifier whose DataLoader has one worker, with a step counter and no scopes."""

import copy
import random

import gpuwhy
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

import card
import steps

CASE = {"torch": True}
EDITS = {
    "blur": {"old": "        return augment(image), ", "new": "        return blur(augment(image)), ",
             "culprit": "blur"},
    "validation": {"old": "        done.add()\n",
                   "new": "        done.add()\n        if step % 10 == 9:\n"
                          "            validate(gpu, model)\n", "culprit": "validate"},
    "ema": {"old": "        done.add()\n",
            "new": "        average = update_ema(average, model)\n        done.add()\n",
            "culprit": "update_ema"},
    "metrics": {"old": "    return (logits.argmax(1) == labels).float().mean().item()\n",
                "new": "    return sum(int(labels[row]) == kind and int(logits[row].argmax()) == kind\n"
                       "               for row in range(len(labels)) for kind in range(CLASSES))\n",
                "culprit": "accuracy"},
    "prefetch": {"old": "num_workers=1", "new": "num_workers=1, prefetch_factor=4"},
}

BATCH, CLASSES = 32, 320


class Photos(Dataset):
    def __init__(self):
        self.images = torch.randint(256, (256, 3, 72, 72), dtype=torch.uint8)

    def __len__(self):
        return 100000

    def __getitem__(self, index):
        image = self.images[index % len(self.images)].float() / 255
        return augment(image), index % CLASSES


def augment(image):
    top, left = random.randrange(8), random.randrange(8)
    image = image[:, top:top + 64, left:left + 64]
    image = image.flip(2) if random.random() < 0.5 else image
    return (image - image.mean()) / image.std()


def blur(image):
    padded = nn.functional.pad(image, [1] * 4, "reflect")
    return padded.unfold(1, 3, 1).unfold(2, 3, 1).flatten(3).median(3).values


def train_step(gpu, model, optimizer, images, labels):
    logits = model(images)
    optimizer.zero_grad()
    nn.functional.cross_entropy(logits, labels).backward()
    optimizer.step()
    gpu.step(random.uniform(0.04, 0.046))
    return logits.detach()


def accuracy(logits, labels):
    return (logits.argmax(1) == labels).float().mean().item()


@torch.no_grad()
def validate(gpu, model):
    for _ in range(8):
        model(torch.rand(BATCH, 3, 64, 64))
        gpu.step(0.01)


@torch.no_grad()
def update_ema(average, model):
    average = copy.deepcopy(average)
    for mean, weight in zip(average.parameters(), model.parameters()):
        for mean_row, row in zip(mean, weight):
            mean_row.copy_(0.99 * mean_row + 0.01 * row)
    return average


def main():
    torch.set_num_threads(1)
    batches = iter(DataLoader(Photos(), BATCH, shuffle=True, num_workers=1))
    model = nn.Sequential(nn.Conv2d(3, 16, 4, 4), nn.ReLU(), nn.Conv2d(16, 32, 3, 2), nn.ReLU(), nn.Flatten(),
                          nn.Linear(32 * 49, 128), nn.ReLU(), nn.Linear(128, CLASSES))
    average, optimizer = copy.deepcopy(model), torch.optim.SGD(model.parameters(), 0.01, 0.9)
    gpu, done, scores = card.attach(vram_mib=6000), gpuwhy.Counter("train_steps"), []
    for step in steps.timed():
        images, labels = next(batches)
        scores.append(accuracy(train_step(gpu, model, optimizer, images, labels), labels))
        done.add()
    torch.save(average.state_dict(), "model.pt")


main()
