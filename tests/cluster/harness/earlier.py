"""The released version, whose jobs and results must keep working."""

import subprocess

from .process import CHECKOUT

RELEASED_COMMIT = "5b41e4b"  # moving it forward drops that promise for the versions between


def check_out_earlier(folder):
    subprocess.run(["git", "clone", "--quiet", CHECKOUT, folder], check=True)
    subprocess.run(["git", "-C", folder, "checkout", "--quiet", RELEASED_COMMIT], check=True)
    return folder
