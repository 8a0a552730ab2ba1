"""horovodrun hands its variables to every rank. A rank inherits those that it keeps back from its own learner."""

from __future__ import annotations

from typing import Any


def adapt_exports(module: Any) -> None:
    module.IGNORE_REGEXES.add("(LEARNER_ID|FFDL_RANK|LOG_DIR|FFDL_METRICS_FILE|HOSTNAME)$")
