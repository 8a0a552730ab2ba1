"""Stops and kills under the real PyTorch and Open MPI."""

import subprocess
import sys

import pytest

from harness import CHECKOUT, free_port
from pod import STOP
from test_agent_stopping import SAVED, TRAINER, kill_when_watched
from test_remote_shell import Pair

pytestmark = pytest.mark.slow

# Rank 1 leaves at once, and rank 0 takes $SAVE seconds.
LOADING = """
import os, signal, sys, time, torch

def train(rank):
    asked = []
    if "DEAF" not in os.environ:
        signal.signal(signal.SIGTERM, lambda *_: asked.append(True))
    for step, _ in enumerate(torch.utils.data.DataLoader(range(10**6), num_workers=1, multiprocessing_context="fork")):
        if step == 30:
            open(f"pid-{rank}", "w").write(str(os.getpid()))
            print(f"rank {rank} ready")
        time.sleep(0.1)
        if asked:
            break
    if rank == 0:
        time.sleep(float(os.environ.get("SAVE", 1)))
        torch.save(step, "last.pt")
        print(f"saved after {len(asked)}")
    sys.exit(int(os.environ.get("CODE", 0)))

if __name__ == "__main__":
    torch.multiprocessing.spawn(train, nprocs=2) if "spawn" in sys.argv else train(int(os.environ.get("RANK", 0)))
"""
TORCHRUN = "torchrun --nproc-per-node 2 --master-addr 127.0.0.1 --master-port $PORT train.py"
VIGILANT = "PET_MONITOR_INTERVAL=0.0001"  # torchrun then finds a failed worker before the agent can pause it
SPAWN = "python train.py spawn"


def path_with(group):
    return subprocess.check_output(
        [CHECKOUT / "deploy/local/tools", group, "--", "printenv", "PATH"], text=True
    ).strip()


def start(new_pod, script):
    env = {"PATH": path_with("pytorch"), "PORT": str(free_port())}
    pod = new_pod(script, env=env, grace=120, setup={"graceSeconds": 120, "launcher": "Torch"})
    (pod.model_dir / "train.py").write_text(LOADING)
    pod.begin()
    for rank in range(2 if TORCHRUN in script or SPAWN in script else 1):
        pod.agent.wait_until("training", lambda rank=rank: f"rank {rank} ready" in pod.agent.output(), timeout=200)
    return pod


def stop(pod):
    return pod.until("stored", {"attempt": 1, "step": STOP}, timeout=150)["ending"]


@pytest.mark.parametrize(
    ("script", "code"),
    [
        ("python train.py 2>&1 | tee log", 0),
        (TORCHRUN, 0),
        (f"SAVE=35 CODE=3 {TORCHRUN} | tee log", 3),
        (f"SAVE=3 CODE=3 {VIGILANT} {TORCHRUN}", 3),
        (SPAWN, 0),
    ],
)
def test_a_trainer_with_loaders_saves_on_a_stop(new_pod, script, code):
    pod = start(new_pod, script)
    ending = stop(pod)
    assert "saved after 1" in pod.agent.output() and "DataLoader worker" not in pod.agent.output()
    assert ending.get("exitCode", 0) == code and "processKilled" not in ending


@pytest.mark.parametrize("script", ["python train.py", TORCHRUN])
def test_a_trainer_with_no_handler_is_killed(new_pod, script):
    pod = start(new_pod, f"DEAF=1 {script}")
    assert stop(pod)["processKilled"] and "DataLoader worker" not in pod.agent.output()


@pytest.mark.parametrize("script", [TORCHRUN, SPAWN])
def test_a_killed_worker_is_told_though_its_launcher_exits_with_1(new_pod, script):
    pod = start(new_pod, script)
    kill_when_watched(pod, int((pod.model_dir / "pid-1").read_text()))
    ending = pod.until("ending", timeout=150)["ending"]
    assert ending["exitCode"] == 1 and ending["processKilled"]


def test_torchrun_is_told_the_grace_period(new_pod):
    script = "python -c 'from torch.distributed.launcher.api import *; print(LaunchConfig(1, 1, 1).shutdown_timeout)'"
    pod = new_pod(script, env={"PATH": path_with("pytorch")}, setup={"graceSeconds": 120})
    pod.begin()
    assert pod.until("ending", timeout=200)["ending"]["logTail"].endswith("120")


def test_the_ranks_of_both_pods_outlast_mpiruns_patience(new_pod):
    trainer = TRAINER.replace("0.3", "4")
    env = {"PATH": path_with("mpi"), "CODE": "0"}
    pair = Pair(new_pod, f"mpirun {sys.executable} $MODEL_DIR/train.py; echo not reached", env=env, grace=60)
    for pod in pair.pods:
        (pod.model_dir / "train.py").write_text(trainer)
    pair.begin()
    pair.leader.agent.wait_until("four ranks", lambda: pair.leader.agent.output().count("ready") == 4)
    pair.worker.sync({"attempt": 1, "step": STOP})
    endings = [stop(pod) for pod in pair.pods]
    assert endings[0]["logTail"].count(SAVED) == 4 and "not reached" not in endings[0]["logTail"]
    assert not any("processKilled" in ending for ending in endings)
