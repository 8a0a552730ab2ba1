"""Softmax regression with DeepSpeed. Start it with `deepspeed train.py`."""

import os
from pathlib import Path

import deepspeed
import fashion
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

BATCH_SIZE = 64

model = nn.Linear(fashion.PIXELS, fashion.CLASSES)
optimizer = torch.optim.Adam(model.parameters(), 3e-3)
engine, *_ = deepspeed.initialize(
    model=model, optimizer=optimizer, config={"train_micro_batch_size_per_gpu": BATCH_SIZE}
)
print(f"rank {engine.global_rank} of {engine.world_size}", flush=True)
share = fashion.read("train", engine.global_rank, engine.world_size)

for images, labels in DataLoader(TensorDataset(*map(torch.from_numpy, share)), batch_size=BATCH_SIZE, shuffle=True):
    engine.backward(nn.functional.cross_entropy(engine(images.to(engine.device)), labels.long().to(engine.device)))
    engine.step()

if engine.global_rank == 0:
    torch.save(model.cpu().state_dict(), Path(os.environ["RESULT_DIR"], "model.pt"))
    fashion.conclude(model(torch.from_numpy(fashion.read("t10k")[0])).argmax(1).numpy())
