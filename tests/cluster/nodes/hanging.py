"""DistributedDataParallel as PyTorch's tutorial writes it, and a trouble that it meets in its first attempt.

    hanging.py FOLDER TROUBLE

A trouble that is no hang lasts until FOLDER has the file `go`.
"""

import json
import os
import signal
import sys
import threading
import time
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn

STEPS, SAVE_STEPS, TROUBLED_STEP, STEP_SECONDS = 36, 10, 29, 0.4
TIMEOUT_SECONDS = 30
GO, TROUBLE = Path(sys.argv[1], "go"), sys.argv[2] if os.environ["FFDL_ATTEMPT"] == "1" else None
CHECKPOINT = Path(os.environ["CHECKPOINT_DIR"], "state.pt")


def chatter():
    while True:
        print("prefetching", time.time())
        time.sleep(0.2)


def load_batch(step, rank):
    if step == TROUBLED_STEP and rank == 1 and TROUBLE == "python":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        threading.Thread(target=chatter, daemon=True).start()
        while True:
            time.sleep(1)
    if step == TROUBLED_STEP and rank == 0 and TROUBLE in ("system-call", "timeout"):
        os.read(os.pipe()[0], 1)
    inputs = torch.randn(8, 16, generator=torch.Generator().manual_seed(2 * step + rank))
    return inputs, inputs.sin().sum(1, keepdim=True)


def stand_still():
    while not GO.exists():
        time.sleep(0.5)


def evaluate(model):
    for _ in range(10**6):
        with torch.no_grad():
            model(torch.ones(8, 16))
        time.sleep(0.5)
        if GO.exists():
            return


def save_slowly():
    def write():
        with open(CHECKPOINT.with_name("large.bin"), "wb", buffering=0) as file:
            while not GO.exists():
                file.write(b"weights")
                time.sleep(0.5)

    writer = threading.Thread(target=write)
    writer.start()
    writer.join()


def on_first_rank(trouble, work):
    if TROUBLE == trouble:
        print("trouble begins")
        if dist.get_rank() == 0:
            work()
        dist.barrier()


def main():
    dist.init_process_group("gloo")
    rank = dist.get_rank()
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(16, 64), nn.ReLU(), nn.Linear(64, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    done = 0
    if CHECKPOINT.exists():
        saved = torch.load(CHECKPOINT)
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        done = saved["step"]
    parallel = nn.parallel.DistributedDataParallel(model)
    print(f"starting at step {done}")

    on_first_rank("first-step", stand_still)
    for step in range(done + 1, STEPS + 1):
        if step == TROUBLED_STEP and TROUBLE == "timeout":  # no sooner, since ranks may start far apart
            dist.distributed_c10d._set_pg_timeout(timedelta(seconds=TIMEOUT_SECONDS))
        inputs, targets = load_batch(step, rank)
        loss = nn.functional.mse_loss(parallel(inputs), targets)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        time.sleep(STEP_SECONDS)
        if rank == 0 and TROUBLE != "no-steps":
            with open(os.environ["FFDL_METRICS_FILE"], "a") as file:
                print(json.dumps({"step": step, "totalSteps": STEPS, "loss": loss.item()}), file=file)
        if rank == 0 and step % SAVE_STEPS == 0:
            torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict(), "step": step}, CHECKPOINT)
        if step == TROUBLED_STEP:
            on_first_rank("evaluation", lambda: evaluate(model))
            on_first_rank("save", save_slowly)
            on_first_rank("no-steps", stand_still)
    on_first_rank("export", stand_still)
    if rank == 0:
        weights = b"".join(bytes(value.flatten().view(torch.uint8)) for value in model.state_dict().values())
        Path(os.environ["RESULT_DIR"], "weights.bin").write_bytes(weights)
    dist.destroy_process_group()


main()
