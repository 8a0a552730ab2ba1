"""horovodrun hands learner 1's variables to every rank. So each rank starts as this file, which puts its own back."""

from __future__ import annotations

import os
import signal
import sys
from pathlib import Path
from typing import Any

OWN = ("LEARNER_ID", "FFDL_RANK", "LOG_DIR", "FFDL_METRICS_FILE")


def given_variables() -> dict[str, str]:
    """What this pod's helper has written for the attempt, in AGENT_ENVIRONMENT_NAME."""
    entries = os.fsdecode((Path(__file__).parents[2] / "environment").read_bytes()).split("\0")
    return dict(entry.split("=", 1) for entry in entries if entry)


def adapt_launch(module: Any) -> None:
    from . import job

    @job.around(module, "parse_args")
    def parse_args(original: Any) -> Any:
        args = original()
        # Not those that the job's `env` or its script has changed.
        given = given_variables()
        names = [name for name in OWN if os.environ.get(name) == given[name]]
        if args.command:
            args.command = [sys.executable, "-I", "-S", __file__, ",".join(names) or ",", *args.command]
        return args


def become_rank(names: str, *command: str) -> None:
    os.environ.update({name: value for name, value in given_variables().items() if name in names.split(",")})
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # which Python ignores
        signal.signal(number, signal.SIG_DFL)
    os.execvp(command[0], command)


if __name__ == "__main__":
    become_rank(*sys.argv[1:])
