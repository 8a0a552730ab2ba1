"""FSDP shards a small network over the ranks. Each saves its own shard, and rank 0 deletes old checkpoints."""

import argparse
import shutil
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch import nn
from torch.distributed.checkpoint.state_dict import (
    StateDictOptions,
    get_model_state_dict,
    get_state_dict,
    set_state_dict,
)
from torch.distributed.checkpoint.stateful import Stateful
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from tqdm import tqdm

FEATURES, WIDTH, BATCH = 32, 1400, 8
KEPT = 2


class AppState(Stateful):
    def __init__(self, model: nn.Module, optimizer: torch.optim.Optimizer) -> None:
        self.model, self.optimizer, self.step = model, optimizer, 0
        # Of values that are not sharded, only one rank's is saved under each key.
        self.rng_key = f"rng-{dist.get_rank()}"

    def state_dict(self) -> dict[str, Any]:
        model, optimizer = get_state_dict(self.model, self.optimizer)
        return {"model": model, "optimizer": optimizer, "step": self.step, self.rng_key: torch.get_rng_state()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        set_state_dict(self.model, self.optimizer, model_state_dict=state["model"], optim_state_dict=state["optimizer"])
        torch.set_rng_state(state[self.rng_key])
        self.step = state["step"]


def finished_checkpoints(folder: Path) -> list[Path]:
    """Oldest first. A save writes .metadata last."""
    found = [metadata.parent for metadata in folder.glob("step-*/.metadata")]
    return sorted(found, key=lambda path: int(path.name.removeprefix("step-")))


def rotate(folder: Path) -> None:
    if dist.get_rank() == 0:
        for old in finished_checkpoints(folder)[:-KEPT]:
            shutil.rmtree(old)


def train(state: AppState, options: argparse.Namespace) -> None:
    # A save in the background must not share a process group with training.
    savers = dist.new_group(backend="gloo")
    saving = None
    steps = range(state.step + 1, options.steps + 1)
    for step in tqdm(steps, initial=state.step, total=options.steps, disable=dist.get_rank() != 0):
        inputs = torch.randn(BATCH, FEATURES)
        loss = nn.functional.mse_loss(state.model(inputs), inputs.sin().sum(1, keepdim=True))
        state.optimizer.zero_grad()
        loss.backward()
        state.optimizer.step()
        state.step = step
        if step % options.save_steps:
            continue
        folder = options.checkpoints / f"step-{step}"
        if options.async_save:
            if saving:
                saving.result()
            rotate(options.checkpoints)
            saving = dcp.async_save({"app": state}, checkpoint_id=folder, process_group=savers)
        else:
            dcp.save({"app": state}, checkpoint_id=folder)
            rotate(options.checkpoints)
    if saving:
        saving.result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoints", type=Path, required=True)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--save-steps", type=int, default=100)
    parser.add_argument("--async-save", action="store_true")
    options = parser.parse_args()

    dist.init_process_group("gloo")
    torch.manual_seed(0)
    hidden = [nn.Linear(FEATURES, WIDTH), nn.ReLU(), nn.Dropout(0.1), nn.Linear(WIDTH, WIDTH), nn.ReLU()]
    model = nn.Sequential(*hidden, nn.Linear(WIDTH, 1))
    fully_shard(model, mesh=init_device_mesh("cpu", (dist.get_world_size(),)))
    state = AppState(model, torch.optim.AdamW(model.parameters(), lr=1e-4))
    torch.manual_seed(1 + dist.get_rank())  # each rank has its own data and dropout

    if checkpoints := finished_checkpoints(options.checkpoints):
        dcp.load({"app": state}, checkpoint_id=checkpoints[-1])
    print(f"starting at step {state.step}", flush=True)
    train(state, options)

    weights = get_model_state_dict(model, options=StateDictOptions(full_state_dict=True, cpu_offload=True))
    if dist.get_rank() == 0:
        torch.save(weights, options.output / "model.pt")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
