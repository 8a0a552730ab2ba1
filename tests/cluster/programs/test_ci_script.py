""".ci/run, in a checkout whose other scripts are stand-ins that record how they were called."""

import os
import re
import shutil
import subprocess

import pytest

from harness import CHECKOUT

DOWN = "deploy/local/cluster down"
RECORDER = """#!/bin/sh
echo "$0${1:+ $*}|${CLUSTER_NODES-unset}|$CI|$CLUSTER_DIR" >>calls
case "$0 $1" in
*demo*) echo "cluster: starting 2 nodes of the kind '$DEFAULT_KIND'" ;;
*down) rm -df "$CLUSTER_DIR" ;;
esac
[ "$0" != "$FAILING" ]
"""


def run_ci(folder, **variables):
    for name in ("deploy/local/demo", "deploy/local/cluster", "deploy/local/tools", "tests/run", ".ci/run"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(RECORDER)
        (folder / name).chmod(0o755)
    shutil.copy(CHECKOUT / ".ci/run", folder / ".ci/run")
    environment = os.environ | {"CI": "", "DEFAULT_KIND": "stand-in"} | variables
    done = subprocess.run([folder / ".ci/run"], env=environment, cwd="/", capture_output=True)
    return done.returncode, [line.split("|") for line in (folder / "calls").read_text().splitlines()]


def test_it_runs_the_readmes_first_commands_as_written_whatever_the_caller_has_set(tmp_path):
    block = re.search(r"```sh\n(.*?)```", (CHECKOUT / "README.md").read_text(), re.DOTALL)[1]
    written = [line.partition("#")[0].strip() for line in block.splitlines()]

    code, calls = run_ci(tmp_path, CLUSTER_NODES="qemu", CLUSTER_DIR=str(tmp_path / "callers"))

    assert code == 0
    assert [command for command, *_ in calls if command != DOWN and "pytest" not in command] == written
    ((nodes, ci, folder),) = {tuple(settings) for _, *settings in calls}
    assert (nodes, ci) == ("unset", "true") and folder != str(tmp_path / "callers")


@pytest.mark.parametrize(
    "fault",
    [{"FAILING": name} for name in ("deploy/local/demo", "deploy/local/tools", "tests/run")]
    + [{"DEFAULT_KIND": "host"}],
    ids=["the demo", "its check", "the tests", "another default"],
)
def test_a_failure_fails_it_and_leaves_no_cluster(tmp_path, fault):
    code, calls = run_ci(tmp_path, **fault)
    assert code == 1 and [command for command, *_ in calls[-2:]] == ["tests/run", DOWN]
