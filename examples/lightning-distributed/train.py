"""Softmax regression with Lightning, whose Trainer is told nothing of nodes, devices or a strategy."""

import os
from pathlib import Path

import fashion
import lightning
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Classifier(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.scores = nn.Linear(fashion.PIXELS, fashion.CLASSES)

    def train_dataloader(self) -> DataLoader:
        print(f"rank {self.global_rank} of {self.trainer.world_size}", flush=True)
        share = fashion.read("train", self.global_rank, self.trainer.world_size)
        return DataLoader(TensorDataset(*map(torch.from_numpy, share)), batch_size=64, shuffle=True)

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        images, labels = batch
        return nn.functional.cross_entropy(self.scores(images), labels.long())

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), 3e-3)


model = Classifier()
# Each rank's loader holds only its share already.
trainer = lightning.Trainer(max_epochs=1, use_distributed_sampler=False)
trainer.fit(model)
if trainer.is_global_zero:
    torch.save(model.state_dict(), Path(os.environ["RESULT_DIR"], "model.pt"))
    fashion.conclude(model.scores(torch.from_numpy(fashion.read("t10k")[0])).argmax(1).numpy())
