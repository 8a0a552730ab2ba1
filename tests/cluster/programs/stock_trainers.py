"""Runs the scripts of tests/cluster/diverging in a stand-in pod, with the real Trainer and Lightning."""

import subprocess

import pytest

from harness import CHECKOUT
from pod import open_folder


@pytest.fixture
def run_stock(new_pod, tmp_path):
    find = [CHECKOUT / "deploy/local/tools", "trainers", "--", "sh", "-c", "command -v python"]
    python = subprocess.check_output(find, text=True).strip()

    def run(script, *arguments, launcher="None", **env):
        working = env["MODEL_DIR"] = str(open_folder(tmp_path / "working"))
        command = [python, CHECKOUT / "tests/cluster/diverging" / script, *arguments]
        pod = new_pod(command=command, env=env, setup={"code": {"to": working}, "launcher": launcher})
        pod.begin()
        report = pod.until("stored", timeout=580)
        print(pod.log_file.read_text()[-3000:])
        assert "exitCode" not in report["ending"]
        return pod, report

    return run
