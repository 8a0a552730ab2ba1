"""Makes Hugging Face's Trainer tell what its output leaves open: which bar is training's, and a NaN at the end."""

from __future__ import annotations

import contextlib
import json
import math
import os
from typing import Any

from . import job

has_told = False


def weight_norm(model: Any) -> float:
    """Of this rank's shards, so that it waits for no other rank."""
    trained = (getattr(weight, "ds_tensor", weight) for weight in model.parameters() if weight.requires_grad)
    shards = (weight.to_local() if hasattr(weight, "to_local") else weight for weight in trained)
    # On XLA each norm would be compiled, and the Trainer hides no NaN there.
    return math.sqrt(sum(float(shard.detach().norm()) ** 2 for shard in shards if shard.device.type != "xla"))


def tell_of_nan(model: Any) -> None:
    """A later training of the same process, as in a search, takes it back."""
    global has_told
    norm = weight_norm(model)
    has_told |= math.isnan(norm)
    if has_told:
        with open(os.environ["FFDL_METRICS_FILE"], "a") as file:
            print(json.dumps({"weight_norm": norm}), file=file)


def adapt_callbacks(module: Any) -> None:
    @job.around(module.ProgressCallback, "on_train_begin")
    def name_bar(original: Any, self: Any, *arguments: Any, **options: Any) -> Any:
        result = original(self, *arguments, **options)
        with contextlib.suppress(Exception):  # no run may fail for this
            if not self.training_bar.desc:
                self.training_bar.set_description("Training")
        return result

    # In its summary, as in each report, the Trainer counts a loss that is NaN as the mean of the others.
    @job.around(module.CallbackHandler, "on_log")
    def check_weights(original: Any, self: Any, *arguments: Any, **options: Any) -> Any:
        with contextlib.suppress(Exception):
            if "train_runtime" in (options.get("logs") or arguments[3]):
                tell_of_nan(self.model)
        return original(self, *arguments, **options)
