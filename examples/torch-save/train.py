"""Plain PyTorch fits a small network to made-up data, and saves over one file, outputs/checkpoint.pt."""

import argparse
from pathlib import Path

import torch
from torch import nn

FEATURES, WIDTH, BATCH = 32, 1400, 8
CHECKPOINT = Path("outputs/checkpoint.pt")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--save-steps", type=int, default=100)
    options = parser.parse_args()

    torch.manual_seed(0)
    hidden = [nn.Linear(FEATURES, WIDTH), nn.ReLU(), nn.Dropout(0.1), nn.Linear(WIDTH, WIDTH), nn.ReLU()]
    model = nn.Sequential(*hidden, nn.Linear(WIDTH, 1))
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)

    done = 0
    CHECKPOINT.parent.mkdir(exist_ok=True)
    if CHECKPOINT.exists():
        saved = torch.load(CHECKPOINT)
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        torch.set_rng_state(saved["rng"])
        done = saved["step"]
    print(f"starting at step {done}", flush=True)

    for step in range(done + 1, options.steps + 1):
        inputs = torch.randn(BATCH, FEATURES)
        loss = nn.functional.mse_loss(model(inputs), inputs.sin().sum(1, keepdim=True))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % options.save_steps == 0:
            state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
            torch.save(state | {"rng": torch.get_rng_state(), "step": step}, CHECKPOINT)
            print(f"saved at step {step}, with a loss of {loss.item():.3f}", flush=True)
    torch.save(model.state_dict(), options.output / "model.pt")


if __name__ == "__main__":
    main()
