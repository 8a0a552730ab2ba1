"""Gives the job's layout as defaults to the launchers that take it from no variable, as each is imported.

Every Python process of a job loads this file, so it imports nothing that Python has not loaded already.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import CodeType, ModuleType
    from typing import Any

# A framework's module, and the module and function here that adapt it.
ADAPTERS = {
    "accelerate.commands.launch": "accelerate.adapt_launch",
    "accelerate.state": "accelerate.adapt_state",
    "deepspeed.launcher.launch": "deepspeed.adapt_launch",
    "deepspeed.launcher.runner": "deepspeed.adapt_runner",
    "horovod.runner.launch": "horovod.adapt_launch",
    "jax.distributed": "jax.adapt_distributed",
    "lightning.fabric.fabric": "lightning.adapt_fabric",
    "lightning.fabric.plugins.environments.lightning": "lightning.adapt_environment",
    "lightning.pytorch.trainer.trainer": "lightning.adapt_trainer",
    "lightning_fabric.fabric": "lightning.adapt_fabric",
    "lightning_fabric.plugins.environments.lightning": "lightning.adapt_environment",
    "pytorch_lightning.trainer.trainer": "lightning.adapt_trainer",
    "torch.distributed.distributed_c10d": "nccl.adapt_groups",
    "torch.distributed.run": "torchrun.adapt_run",
    "transformers.trainer_callback": "transformers.adapt_callbacks",
}
PROGRAMS = (
    "accelerate.commands.launch",
    "deepspeed.launcher.launch",
    "deepspeed.launcher.runner",
    "torch.distributed.run",
)
FIRST_RANK = "_FFDL_FIRST_RANK"  # of this learner, from Lightning's first process to those that it starts

first_folder = ""  # in which this process started


class Loader:
    def __init__(self, loader: Any) -> None:
        self.loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "loader"), name)

    def exec_module(self, module: ModuleType) -> None:
        self.loader.exec_module(module)
        adapter, function = ADAPTERS[module.__name__].split(".")
        try:
            getattr(__import__(f"{__name__}.{adapter}", fromlist=[function]), function)(module)
        except Exception as error:
            print(f"ffdl: cannot give this version of {module.__name__} the job's learners: {error!r}", file=sys.stderr)

    def get_code(self, name: str) -> CodeType:
        """`python -m` would run a copy of the module that is not adapted."""
        if name not in PROGRAMS:
            return self.loader.get_code(name)
        return compile(f"from {name} import main; main()", __file__, "exec")


class Finder:
    def find_spec(self, name: str, path: Any = None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in ADAPTERS:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec: Any = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec and hasattr(spec.loader, "exec_module"):
                spec.loader = Loader(spec.loader)
                return spec
        return None


def install() -> None:
    global first_folder
    sys.meta_path.insert(0, Finder())
    if FIRST_RANK in os.environ:
        os.environ["RANK"] = str(int(os.environ.pop(FIRST_RANK)) + int(os.environ.get("LOCAL_RANK", 0)))
    # A lone learner with no GPU is given none, but scripts for `env://` index it.
    if os.environ.get("PET_NNODES") == os.environ.get("PET_NPROC_PER_NODE") == "1":
        os.environ.setdefault("LOCAL_RANK", "0")
    try:
        first_folder = os.getcwd()
    except OSError:
        pass
