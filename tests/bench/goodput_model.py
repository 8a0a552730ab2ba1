#!/usr/bin/env python3
"""The goodput of 128 learners of 8 GPUs, from the chart's defaults and the times that the other rows measure."""

import argparse
from pathlib import Path
from typing import NamedTuple

import yaml

VALUES = yaml.safe_load((Path(__file__).resolve().parents[2] / "deploy/helm/ffdl-operator/values.yaml").read_text())

# Seconds, GiB, and shares of all faults.
LEARNERS = 128
BETWEEN_FAULTS, BETWEEN_SAVES = 8 * 3600, 600
HANGS, NEEDING_A_NODE, SILENT_NODES = 0.1, 0.5, 0.2
NEW_NODE, FRAMEWORK_START = 600, 180
CHECKPOINT, STORE_RATE, POD_RATE = 500, 10, 3
NO_PROGRESS, HANG = VALUES["timeouts"]["noProgressSeconds"], VALUES["timeouts"]["hangSeconds"]
NODE_MONITOR = 50  # the default of Kubernetes


class Settings(NamedTuple):
    helper_cores: float = int(VALUES["helper"]["resources"]["cpu"].removesuffix("m")) / 1000
    restores_own: bool = False
    spares: int = 0
    hang_timeout: float = NO_PROGRESS + 1.05 * HANG  # with the last look at the stacks


CASES = {
    "defaults": Settings(),
    "helper.resources.cpu: 2": Settings(helper_cores=2),
    "restore: Own": Settings(restores_own=True),
    "both, a spare, and hangTimeoutSeconds: 120": Settings(
        helper_cores=2, restores_own=True, spares=1, hang_timeout=120
    ),
}


def losses(settings, measured):
    """The seconds that a fault costs on average, by cause."""

    def through_a_helper(gib, cpu_a_gib):
        return gib * max(1 / POD_RATE, cpu_a_gib / settings.helper_cores)

    shard = CHECKPOINT / LEARNERS
    upload = max(CHECKPOINT / STORE_RATE, through_a_helper(shard, measured.cpu_up))
    # A save is taken for lost until it is committed, though that holds only where a pod is lost.
    commit = measured.commit_delay + upload
    # With `Own`, a pod needs rank 0's files beside its own.
    # Otherwise it takes all the others' from the pod before it, and passes them on.
    restore = (
        through_a_helper(2 * shard, measured.cpu_down)
        if settings.restores_own
        else through_a_helper(CHECKPOINT - shard, measured.cpu_peer)
    )
    return {
        "noticing": HANGS * settings.hang_timeout + SILENT_NODES * max(NODE_MONITOR, NO_PROGRESS),
        "a new node": 0 if settings.spares else NEEDING_A_NODE * NEW_NODE,
        "restoring": measured.restart + restore,
        "the framework's start": FRAMEWORK_START,
        "repeated steps": BETWEEN_SAVES / 2 + NEEDING_A_NODE * commit,
        "saves": BETWEEN_FAULTS / BETWEEN_SAVES * shard / POD_RATE,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, meaning in (
        ("cpu-up", "a helper's CPU for each GiB that it stores"),
        ("cpu-down", "the same for each that it fetches"),
        ("cpu-peer", "the same for each that it takes from a peer and gives to the next"),
        ("commit-delay", "from the end of a save to its commit, less the upload"),
        ("restart", "from a known failure until all commands run again"),
    ):
        parser.add_argument(f"--{name}", type=float, required=True, metavar="SECONDS", help=meaning)
    measured = parser.parse_args()
    for name, settings in CASES.items():
        lost = losses(settings, measured)
        goodput = (1 - sum(lost.values()) / BETWEEN_FAULTS) * LEARNERS / (LEARNERS + settings.spares)
        print(f"{goodput:.1%} with {name}. Seconds a fault:", ", ".join(f"{key} {lost[key]:.0f}" for key in lost))


if __name__ == "__main__":
    main()
