"""PyTorch fine-tuning on text, whose DataLoader has no worker, with scopes and a counter of tokens."""

import json
import random
import re
import unicodedata
import zlib

import gpuwhy
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

import card
import steps

CASE = {"torch": True}
EDITS = {
    "accents": {"old": '    return unicodedata.normalize("NFKC", text).lower()\n',
                "new": '    return "".join(part.lower() for letter in text\n'
                       '                   for part in unicodedata.normalize("NFKD", letter)\n'
                       '                   if unicodedata.category(part) != "Mn")\n',
                "culprit": "clean"},
    "histograms": {"old": "            update(optimizer)\n",
                   "new": "            log_gradients(model)\n            update(optimizer)\n",
                   "culprit": "log_gradients"},
    "unfused": {"old": "    gpu.backward(0.034 * ", "new": "    gpu.backward(0.046 * ",
                "culprit": "backward"},
    "rollback": {"old": "    optimizer.step()\n",
                 "new": "    torch.save(optimizer.state_dict(), 'before.pt')\n    optimizer.step()\n"
                        "    torch.save(optimizer.state_dict(), 'after.pt')\n", "culprit": "update"},
    "hidden": {"old": "    gpu.launch(0.017 * tokens.shape[1] / LONGEST)\n",
               "new": "    gpu.launch(0.017 * tokens.shape[1] / LONGEST)\n"
                      "    json.dumps(tokens.tolist())\n"},
}

VOCABULARY, LONGEST = 12000, 512
WORD = re.compile(r"\w+")
WORDS = ["".join(random.choices("etaoinshrdlué", k=random.randint(2, 10))) for _ in range(5000)]


class Reviews(Dataset):
    def __init__(self):
        self.rows = [json.dumps({"text": " ".join(random.choices(WORDS, k=random.randint(200, LONGEST))),
                                 "stars": random.randrange(5)}) for _ in range(500)]

    def __len__(self):
        return 100000

    def __getitem__(self, index):
        row = json.loads(self.rows[index % len(self.rows)])
        return tokenize(clean(row["text"])), row["stars"]


def clean(text):
    return unicodedata.normalize("NFKC", text).lower()


def tokenize(text):
    return torch.tensor([zlib.crc32(word.encode()) % VOCABULARY for word in WORD.findall(text)])


def collate(rows):
    tokens, stars = zip(*rows)
    return nn.utils.rnn.pad_sequence(tokens, batch_first=True), torch.tensor(stars)


@gpuwhy.scope
def forward(gpu, model, tokens, stars):
    gpu.launch(0.017 * tokens.shape[1] / LONGEST)
    loss = nn.functional.cross_entropy(model(tokens), stars)
    gpu.synchronize()
    return loss


@gpuwhy.scope
def backward(gpu, loss, length):
    loss.backward()
    gpu.backward(0.034 * length / LONGEST)


@gpuwhy.scope
def update(optimizer):
    optimizer.step()
    optimizer.zero_grad()


def log_gradients(model):
    with open("gradients.jsonl", "a") as log:
        print(json.dumps({name: weight.grad[::2].abs().quantile(0.99).item()
                          for name, weight in model.named_parameters()}), file=log)


def main():
    torch.set_num_threads(1)
    gpuwhy.init(app_name="finetune", log_path="finetune")
    batches = iter(DataLoader(Reviews(), 32, shuffle=True, collate_fn=collate))
    model = nn.Sequential(nn.EmbeddingBag(VOCABULARY, 64), nn.Linear(64, 128), nn.GELU(), nn.Linear(128, 5))
    optimizer = torch.optim.AdamW(model.parameters())
    gpu, seen = card.attach(vram_mib=11000), gpuwhy.Counter("train_tokens")
    for _ in steps.timed():
        with gpuwhy.scope("step"):
            with gpuwhy.scope("load"):
                tokens, stars = next(batches)
            backward(gpu, forward(gpu, model, tokens, stars), tokens.shape[1])
            update(optimizer)
        seen.add(tokens.numel())


main()
