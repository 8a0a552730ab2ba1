"""torchrun reads the PET_ variables. Here they give way where they contradict its flags."""

from __future__ import annotations

import os
import sys
from typing import Any

from . import job


def has_accelerator(torch: Any) -> bool:
    return getattr(torch, "accelerator", torch.cuda).is_available()


def let_workers_save(context_type: Any) -> None:
    """At a stop, torchrun would end all workers once the first has left with a code other than 0."""

    @job.around(context_type, "_poll")
    def poll(original: Any, context: Any) -> Any:
        codes = [worker.proc.poll() for worker in context.subprocess_handlers.values()]
        return None if None in codes and (not any(codes) or job.is_stopping()) else original(context)


def adapt_run(module: Any) -> None:
    @job.around(module, "run")
    def run(original: Any, args: Any) -> Any:
        job.name_as_launcher()
        if job.learners() > 1 and (args.standalone or str(args.nnodes) == "1"):
            args.nnodes, args.node_rank, args.master_addr = "1", 0, job.LOOPBACK
            job.train_alone()
        job.note_launch()
        # A claim may be for something else than GPUs, and "auto" would then count the node's cores.
        if args.nproc_per_node == os.environ.get("PET_NPROC_PER_NODE") == "auto" and not has_accelerator(module.torch):
            args.nproc_per_node = "1"
        return original(args)

    let_workers_save(sys.modules["torch.distributed.elastic.multiprocessing.api"].SubprocessContext)
