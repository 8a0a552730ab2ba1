"""Lightning fits a small network to made-up data, and resumes from the link last.ckpt."""

import argparse
from pathlib import Path

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint, TQDMProgressBar
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

FEATURES, WIDTH, BATCH = 32, 1400, 8


class Regression(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        hidden = [nn.Linear(FEATURES, WIDTH), nn.ReLU(), nn.Dropout(0.1), nn.Linear(WIDTH, WIDTH), nn.ReLU()]
        self.network = nn.Sequential(*hidden, nn.Linear(WIDTH, 1))

    def on_train_start(self) -> None:
        print(f"\nstarting at step {self.global_step}", flush=True)

    def on_train_batch_start(self, batch: list[torch.Tensor], batch_idx: int) -> None:
        torch.manual_seed(self.global_step)  # Lightning's checkpoints hold no random state

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        inputs, targets = batch
        loss = nn.functional.mse_loss(self.network(inputs), targets)
        self.log("loss", loss, prog_bar=True)
        return loss

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), lr=1e-4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoints", type=Path, required=True)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--save-steps", type=int, default=100, help="the length of an epoch")
    options = parser.parse_args()

    lightning.seed_everything(0)
    inputs = torch.randn(options.save_steps * BATCH, FEATURES)
    loader = DataLoader(TensorDataset(inputs, inputs.sin().sum(1, keepdim=True)), batch_size=BATCH)
    model = Regression()
    callbacks = [ModelCheckpoint(dirpath=options.checkpoints, save_last="link"), TQDMProgressBar()]
    trainer = lightning.Trainer(max_epochs=options.steps // options.save_steps, callbacks=callbacks)
    trainer.fit(model, loader, ckpt_path="last")
    torch.save(model.state_dict(), options.output / "model.pt")


if __name__ == "__main__":
    main()
