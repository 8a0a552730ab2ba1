"""With no hostfile, DeepSpeed's runner picks this learner's GPUs, and starts a launcher for that one machine.

That launcher is told here that every learner is such a machine. So no ssh is needed, in any version.
"""

from __future__ import annotations

import base64
import json
import os
from typing import Any

from . import job

MASTER = "_FFDL_DEEPSPEED_MASTER"  # from the runner to its launcher


def adapt_runner(module: Any) -> None:
    @job.around(module, "parse_args")
    def parse_args(original: Any, *arguments: Any, **options: Any) -> Any:
        args = original(*arguments, **options)
        if job.learners() < 2 or os.path.isfile(args.hostfile):
            return args
        if args.num_nodes == 1:
            job.train_alone()
        elif args.num_nodes in (-1, job.learners()):
            args.num_nodes = -1
            os.environ[MASTER] = args.master_addr or os.environ["MASTER_ADDR"]
            if args.master_port == module.TORCH_DISTRIBUTED_DEFAULT_PORT:
                args.master_port = job.number("MASTER_PORT")
        job.note_launch()
        return args


def adapt_launch(module: Any) -> None:
    @job.around(module, "parse_args")
    def parse_args(original: Any) -> Any:
        job.name_as_launcher()
        args = original()
        if MASTER in os.environ:
            (gpus,) = json.loads(base64.urlsafe_b64decode(args.world_info)).values()
            machines = {f"learner-{rank + 1}": gpus for rank in range(job.learners())}
            args.world_info = base64.urlsafe_b64encode(json.dumps(machines).encode()).decode()
            args.node_rank, args.master_addr = job.learner_rank(), os.environ.pop(MASTER)
        return args
