"""Lightning starts a learner's other processes itself, unless it sees LOCAL_RANK, and never sets their RANK."""

from __future__ import annotations

import inspect
import os
from typing import Any

from . import FIRST_RANK, job


def adapt_environment(module: Any) -> None:
    environment = module.LightningEnvironment
    # Otherwise LOCAL_RANK comes from whatever has started this learner's processes.
    is_local_rank_ours = (
        job.number("PET_NPROC_PER_NODE") == 1
        and job.number("WORLD_SIZE") == job.learners()
        and os.environ.get("LOCAL_RANK") == "0"
    )

    @job.around(environment, "set_world_size")
    def set_world_size(original: Any, self: Any, size: int) -> None:
        os.environ["WORLD_SIZE"] = str(size)
        original(self, size)

    @job.around(environment, "set_global_rank")
    def set_global_rank(original: Any, self: Any, rank: int) -> None:
        os.environ.pop(FIRST_RANK, None)
        os.environ["RANK"] = str(rank)
        original(self, rank)

    # Lightning calls this just before it decides whether to start processes, and then sets LOCAL_RANK again.
    @job.around(environment, "validate_settings")
    def validate_settings(original: Any, self: Any, num_devices: int, num_nodes: int) -> None:
        nonlocal is_local_rank_ours
        if is_local_rank_ours and num_devices > 1:
            is_local_rank_ours = False
            os.environ.pop("LOCAL_RANK", None)
        if not self.creates_processes_externally:
            os.environ[FIRST_RANK] = str(self.node_rank() * num_devices)
        original(self, num_devices, num_nodes)


def default_to_learners(trainer: Any) -> None:
    """In the signature, which is also where LightningCLI finds its defaults."""
    if job.learners() < 2:
        return
    if job.follows_launch():
        os.environ.pop("PL_TRAINER_NUM_NODES", None)
        return
    defaults = inspect.unwrap(trainer.__init__).__kwdefaults__
    defaults["num_nodes"] = job.learners()

    @job.around(trainer, "__init__")
    def init(original: Any, self: Any, *arguments: Any, **options: Any) -> None:
        # A script that counts its nodes means one where it leaves them out, as for a test on rank 0.
        if "num_nodes" in options:
            defaults["num_nodes"] = 1
            os.environ.pop("PL_TRAINER_NUM_NODES", None)
        if options.get("num_nodes") == job.learners():
            job.note_launch()
        original(self, *arguments, **options)


def adapt_trainer(module: Any) -> None:
    default_to_learners(module.Trainer)


def adapt_fabric(module: Any) -> None:
    default_to_learners(module.Fabric)
