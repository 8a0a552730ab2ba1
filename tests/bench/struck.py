"""Runs a training script for the goodput row: `struck.py FOLDER STEP_SECONDS TIMEOUT_SECONDS train.py ARGUMENT...`.

It paces the steps, keeps rank 0's record of them in FOLDER, and meets the faults that FOLDER has for its node.
"""

import contextlib
import os
import runpy
import signal
import sys
import time
from datetime import timedelta
from pathlib import Path

from torch.distributed import distributed_c10d
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

folder, step_seconds, node = Path(sys.argv[1]), float(sys.argv[2]), os.environ["NODE_NAME"]
distributed_c10d.default_pg_timeout = timedelta(seconds=float(sys.argv[3]))
due = time.time()
start_ticks = int(Path("/proc/self/stat").read_text().rpartition(")")[2].split()[19])
began = due - time.clock_gettime(time.CLOCK_BOOTTIME) + start_ticks / os.sysconf("SC_CLK_TCK")  # before the imports
(folder / f"rank-{os.environ['RANK']}").write_text(node)


def is_real(optimizer):
    """Before it loads a distributed checkpoint, PyTorch makes a step at the rate 0 to create the optimizer's state."""
    return optimizer.param_groups[0]["lr"] > 0


def meets_once(fault):
    with contextlib.suppress(FileNotFoundError):
        (folder / f"{fault}-{node}").unlink()
        return True
    return False


def before_step(optimizer, *_):
    global due
    if not is_real(optimizer):
        return
    due = max(due + step_seconds, time.time())
    time.sleep(max(due - time.time(), 0))
    if (folder / f"hardware-{node}").exists():
        raise RuntimeError("CUDA error: uncorrectable ECC error encountered")
    if meets_once("crash"):
        os.kill(os.getpid(), signal.SIGSEGV)
    if meets_once("hang"):
        signal.pause()


def after_step(optimizer, *_):
    if is_real(optimizer) and os.environ["RANK"] == "0":
        with (folder / "steps").open("a") as record:
            print(began, int(next(iter(optimizer.state.values()))["step"]), time.time(), file=record)


register_optimizer_step_pre_hook(before_step)
register_optimizer_step_post_hook(after_step)
sys.argv = sys.argv[4:]
runpy.run_path(sys.argv[0], run_name="__main__")
