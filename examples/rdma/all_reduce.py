"""Sums a tensor over all ranks, and prints the rate, which shows whether the fast network is in use."""

import os
import time

import torch
import torch.distributed as dist

ROUNDS = 20


def main() -> None:
    on_gpus = torch.cuda.is_available()
    if on_gpus:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl" if on_gpus else "gloo")
    ranks = dist.get_world_size()
    values = torch.ones(1 << 28, device="cuda") if on_gpus else torch.ones(1 << 16)
    dist.all_reduce(values)  # the first one also connects the ranks
    assert values[0].item() == ranks

    start = time.monotonic()
    for _ in range(ROUNDS):
        dist.all_reduce(values, dist.ReduceOp.MAX)
    values[0].item()  # waits for the GPU
    rate = ROUNDS * values.nbytes * 2 * (ranks - 1) / ranks / (time.monotonic() - start)
    if dist.get_rank() == 0:
        print(f"{ranks} ranks, bus bandwidth {rate / 1e9:.2f} GB/s")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
