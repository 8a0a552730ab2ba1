"""The released version, whose jobs and results must keep working."""

import fcntl
import subprocess

import pytest

from .process import CHECKOUT

RELEASED_COMMIT = "5b41e4b"  # moving it forward drops that promise for the versions between


def check_out_earlier():
    """Returns its folder. That stays, so that it is built only once."""
    folder = CHECKOUT / "build" / f"released-{RELEASED_COMMIT}"
    archive = subprocess.run(["git", "-C", CHECKOUT, "archive", RELEASED_COMMIT], capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout's history lacks commit {RELEASED_COMMIT}; try `git fetch --unshallow`")
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "unpacked", "a") as receipt:
        fcntl.flock(receipt, fcntl.LOCK_EX)
        if not receipt.seek(0, 2):
            subprocess.run(["tar", "-xC", folder], input=archive.stdout, check=True)
            receipt.write(RELEASED_COMMIT)
    return folder
