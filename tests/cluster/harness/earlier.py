"""Earlier versions whose jobs and results must keep working."""

import subprocess

from .process import CHECKOUT

OLDEST_COMMIT = "67b83ce"  # moving it forward drops that promise for the versions between
COMMIT_WITH_SWEEPS = "08d11b0"  # and with the plugin


def check_out_earlier(folder, commit):
    subprocess.run(["git", "clone", "--quiet", CHECKOUT, folder], check=True)
    subprocess.run(["git", "-C", folder, "checkout", "--quiet", commit], check=True)
    return folder
