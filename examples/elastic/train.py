"""Trains to the same result on any number of ranks that divides the global batch.

Each step's batch follows from the step alone, and each rank takes its slice. torch.distributed.checkpoint reshards.
"""

import argparse
import shutil
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch import nn
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from tqdm import tqdm

GLOBAL_BATCH, FEATURES, WIDTH = 96, 8, 256


def state_of(model: nn.Module, optimizer: torch.optim.Optimizer, step: int) -> dict[str, Any]:
    """Nothing in it belongs to one rank."""
    weights, moments = get_state_dict(model, optimizer)
    return {"model": weights, "optimizer": moments, "step": step}


def loss_at(step: int, model: nn.Module) -> torch.Tensor:
    batch = torch.randn(GLOBAL_BATCH, FEATURES, generator=torch.Generator().manual_seed(step))
    inputs = batch.chunk(dist.get_world_size())[dist.get_rank()]
    return nn.functional.mse_loss(model(inputs), inputs.sin().sum(1, keepdim=True))


def mean_of_ranks(loss: torch.Tensor) -> float:
    total = loss.detach().clone()
    dist.all_reduce(total)
    return total.item() / dist.get_world_size()


parser = argparse.ArgumentParser(description=__doc__)
for name in ("--checkpoints", "--output"):
    parser.add_argument(name, type=Path, required=True)
parser.add_argument("--steps", type=int, default=2000)
parser.add_argument("--save-steps", type=int, default=200)
options = parser.parse_args()

dist.init_process_group("gloo")
assert GLOBAL_BATCH % dist.get_world_size() == 0, "set learnersMultipleOf so that every size divides the batch"
torch.manual_seed(0)
network = nn.Sequential(nn.Linear(FEATURES, WIDTH), nn.Tanh(), nn.Linear(WIDTH, WIDTH), nn.Tanh(), nn.Linear(WIDTH, 1))
fully_shard(network, mesh=init_device_mesh("cpu", (dist.get_world_size(),)))
adam = torch.optim.AdamW(network.parameters(), lr=1e-3)

done = 0
# A save writes .metadata last.
if saved := sorted(metadata.parent for metadata in options.checkpoints.glob("step-*/.metadata")):
    state = state_of(network, adam, done)
    dcp.load(state, checkpoint_id=saved[-1])
    set_state_dict(network, adam, model_state_dict=state["model"], optim_state_dict=state["optimizer"])
    done = state["step"]

bar = tqdm(range(done + 1, options.steps + 1), initial=done, total=options.steps, disable=dist.get_rank() != 0)
for step in bar:
    loss = loss_at(step, network)
    adam.zero_grad()
    loss.backward()
    adam.step()
    bar.set_postfix(loss=mean_of_ranks(loss), refresh=False)
    if step % options.save_steps == 0:
        dcp.save(state_of(network, adam, step), checkpoint_id=options.checkpoints / f"step-{step:08}")
        if dist.get_rank() == 0:
            for old in sorted(options.checkpoints.glob("step-*"))[:-2]:
                shutil.rmtree(old)

final = mean_of_ranks(loss_at(0, network))
if dist.get_rank() == 0:
    (options.output / "loss.txt").write_text(f"{final}\n")
dist.destroy_process_group()
