"""What the adapters share. They read the launcher's variables, so that the job's `env` wins here too."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

LOOPBACK = "127.0.0.1"
USED = Path(__file__).parents[2] / "launcher-used"  # LAUNCHER_USED_NAME, for the helper
LAUNCHED = "_FFDL_LAUNCHED"  # for every process that a launcher starts


def number(name: str) -> int:
    """0 if the variable is not set, or is something like torchrun's "auto" or "2:4"."""
    value = os.environ.get(name, "")
    return int(value) if value.isdecimal() else 0


def learners() -> int:
    """0 unless the job has the variables of the launcher Torch."""
    return number("PET_NNODES")


def learner_rank() -> int:
    return number("PET_NODE_RANK")


def train_alone() -> None:
    """A flag has asked for one machine. What the launcher starts must then not look for the other learners."""
    os.environ.update(PET_NNODES="1", PET_NODE_RANK="0", PET_MASTER_ADDR=LOOPBACK, PL_TRAINER_NUM_NODES="1")
    os.environ.update(WORLD_SIZE="1", RANK="0", NODE_RANK="0", MASTER_ADDR=LOOPBACK)


def launch_mark() -> Path:
    return USED.with_name(f"launched-{number('FFDL_ATTEMPT')}")


def note_launch() -> None:
    """The job's own words have asked for all learners."""
    if learners() > 1 and LAUNCHED not in os.environ:
        os.environ[LAUNCHED] = "1"
        with contextlib.suppress(OSError):
            launch_mark().touch()


def follows_launch() -> bool:
    """A script that has asked for all learners means one where it does not, as for an evaluation on the first."""
    return LAUNCHED not in os.environ and launch_mark().exists()


def is_stopping() -> bool:
    return USED.with_name(f"stopping-{number('FFDL_ATTEMPT')}").exists()  # STOP_MARK_NAME


def name_as_launcher() -> None:
    """The agent knows torchrun by this name, and on a stop signals its workers in its place."""
    with contextlib.suppress(OSError):
        Path("/proc/self/comm").write_text("pt_elastic")


def around(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Puts the decorated function in the place of owner.name. It gets the original as its first argument."""
    original = getattr(owner, name)

    def decorate(replacement: Callable[..., Any]) -> None:
        is_first_call = True

        @functools.wraps(original)
        def call(*arguments: Any, **options: Any) -> Any:
            nonlocal is_first_call
            if is_first_call:
                is_first_call = False
                with contextlib.suppress(OSError):
                    USED.touch()
            return replacement(original, *arguments, **options)

        setattr(owner, name, call)

    return decorate
