"""JAX reads its coordinator from a variable, but its other arguments only from clusters that it knows."""

from __future__ import annotations

import inspect
import os
from typing import Any

from . import job


def adapt_distributed(module: Any) -> None:
    if "JAX_NUM_PROCESSES" not in os.environ:
        return

    @job.around(module, "initialize")
    def initialize(original: Any, *arguments: Any, **options: Any) -> None:
        signature = inspect.signature(original)
        given = signature.bind(*arguments, **options).arguments
        defaults = {
            "coordinator_address": os.environ.get("JAX_COORDINATOR_ADDRESS"),
            "num_processes": job.number("JAX_NUM_PROCESSES"),
            "process_id": job.number("JAX_PROCESS_ID"),
            # Its detection of Kubernetes needs a token, which learners lack.
            "cluster_detection_method": "deactivate",
        }
        if given.get("cluster_detection_method") in (None, "deactivate"):
            for name, value in defaults.items():
                if name in signature.parameters and given.get(name) is None:
                    given[name] = value
        original(**given)
