"""What a job's Python processes get from the agent's hooks. No framework is needed here."""

import sys

import pytest

from pod import peer

PYTHON = sys.executable
TWO = {"launcher": "Torch", "learners": 2}

# Stand-ins for the two stages of DeepSpeed's launcher, with the same arguments between them.
RUNNER = """
import argparse, base64, subprocess, sys
TORCH_DISTRIBUTED_DEFAULT_PORT = 29500
def parse_args(args=None):
    parser = argparse.ArgumentParser()
    for name, default in {"hostfile": "none", "num_nodes": -1, "master_addr": "", "master_port": 29500}.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    return parser.parse_args(args)
def main():
    world = base64.urlsafe_b64encode(b'{"localhost": [0, 1]}').decode()
    subprocess.run([sys.executable, "-m", "deepspeed.launcher.launch", world, str(parse_args().master_port)])
"""
LAUNCH = """
import argparse, base64, json, sys
def parse_args():
    return argparse.Namespace(world_info=sys.argv[1], master_port=sys.argv[2], master_addr="127.0.0.1", node_rank=0)
def main():
    args = parse_args()
    gpus = list(json.loads(base64.urlsafe_b64decode(args.world_info)).values())
    print(args.node_rank, gpus, f"{args.master_addr}:{args.master_port}")
"""


def output(pod, files=None, peers=None):
    for name, text in (files or {}).items():
        (pod.model_dir / name).parent.mkdir(parents=True, exist_ok=True)
        (pod.model_dir / name).write_text(text)
    ending = pod.run(peers=peers)["ending"]
    assert "exitCode" not in ending, ending
    return ending.get("logTail", "").splitlines()


def test_a_lone_learner_with_no_gpu_has_a_local_rank_only_in_python(new_pod):
    script = f"""echo ${{LOCAL_RANK-none}}; {PYTHON} -c 'import os; print(os.environ["LOCAL_RANK"])'"""
    assert output(new_pod(script, setup={"launcher": "Torch"})) == ["none", "0"]


def test_the_jobs_own_sitecustomize_still_runs(new_pod):
    script = f"{PYTHON} -c 'import sys, sitecustomize; print(sitecustomize.mine, \"ffdl_launchers\" in sys.modules)'"
    assert output(new_pod(script, setup={"launcher": "Torch"}), {"sitecustomize.py": "mine = 7"}) == ["7 True"]


def test_a_script_that_sets_its_own_pythonpath_keeps_the_hooks(new_pod):
    show = f"{PYTHON} -c 'import sys, mine; print(\"ffdl_launchers\" in sys.modules)'"
    script = f'PYTHONPATH=src {show} | cat; env PYTHONPATH="$PWD/src" {show}; export PYTHONPATH=src; {show}'
    pod = new_pod(f"{script}; echo PYTHONPATH=text", setup={"launcher": "Torch"})
    assert output(pod, {"src/mine.py": ""}) == ["True"] * 3 + ["PYTHONPATH=text"]


def test_a_script_that_takes_its_pythonpath_for_one_folder_gets_it_as_it_is(new_pod):
    pod = new_pod(f"export PYTHONPATH=src; {PYTHON} $PYTHONPATH/train.py", setup={"launcher": "Torch"})
    assert output(pod, {"src/train.py": "print(7)"}) == ["7"]


def test_the_launcher_none_has_no_hooks(new_pod):
    script = "echo $PYTHONPATH ${RANK-none}; PYTHONPATH=own; echo $PYTHONPATH"
    pod = new_pod(script, setup={"launcher": "None", "learners": 2})
    assert output(pod, peers=[peer()] * 2) == [f"{pod.model_dir} none", "own"]


def test_a_version_that_cannot_be_adapted_is_named_and_imported(new_pod):
    pod = new_pod(f"{PYTHON} -c 'import accelerate.state as state; print(state.version)'", setup={"launcher": "Torch"})
    said, version = output(pod, {"accelerate/__init__.py": "", "accelerate/state.py": "version = 99"})
    assert said.startswith("ffdl: cannot give this version of accelerate.state") and version == "99"


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("deepspeed", "1 [[0, 1], [0, 1]] 127.0.0.7:1234"),
        ("sh -c 'PYTHONPATH=. deepspeed --num_nodes 2'", "1 [[0, 1], [0, 1]] 127.0.0.7:1234"),
        ("deepspeed --master_addr 127.0.0.9 --master_port 7", "1 [[0, 1], [0, 1]] 127.0.0.9:7"),
        ("deepspeed --num_nodes 1", "0 [[0, 1]] 127.0.0.1:29500"),
        ("touch hosts; deepspeed --hostfile hosts", "0 [[0, 1]] 127.0.0.1:29500"),
    ],
)
def test_a_stand_in_for_deepspeed_gets_the_learners_unless_flags_say_otherwise(new_pod, scratch, script, expected):
    program = scratch / "deepspeed"
    program.write_text(f"#!/bin/sh\nexec {PYTHON} -m deepspeed.launcher.runner $*")
    program.chmod(0o755)
    pod = new_pod(script, setup=TWO, ordinal=1, env={"PATH": f"{scratch}:/usr/bin:/bin", "MASTER_PORT": "1234"})
    files = {"deepspeed/launcher/runner.py": RUNNER, "deepspeed/launcher/launch.py": LAUNCH}
    assert output(pod, files, [peer("127.0.0.7"), peer()]) == [expected]


# Stand-ins with the parts that the hooks take hold of.
LIGHTNING_AND_TORCHRUN = {
    "torch/distributed/elastic/multiprocessing/api.py": "class SubprocessContext: _poll = print",
    "torch/distributed/run.py": """
import argparse, subprocess, sys
import torch.distributed.elastic.multiprocessing.api
def run(args):
    subprocess.run([sys.executable, "nodes.py"])
def main():
    run(argparse.Namespace(standalone="--standalone" in sys.argv, nnodes="2", nproc_per_node="1"))
""",
    "lightning/pytorch/trainer/trainer.py": """
import os
class Trainer:
    def __init__(self, *, num_nodes=1):
        print(os.environ.get("PL_TRAINER_NUM_NODES", num_nodes))
""",
    "nodes.py": "from lightning.pytorch.trainer.trainer import Trainer; Trainer()",
}


def test_after_a_launcher_a_plain_python_is_not_made_to_wait_for_the_other_learners(new_pod):
    plain, launched = f"{PYTHON} nodes.py", f"{PYTHON} -m torch.distributed.run"
    pod = new_pod(f"{launched} --standalone; {plain}; {launched}; {plain}; {launched}", setup=TWO)
    assert output(pod, LIGHTNING_AND_TORCHRUN, [peer()] * 2) == ["1", "2", "2", "1", "2"]
    assert pod.run(2, [peer()] * 2)["ending"]["logTail"].split() == ["1", "2", "2", "1", "2"]


def test_an_image_with_no_deepspeed_seems_to_have_none(new_pod):
    assert output(new_pod("command -v deepspeed || echo none", setup={"launcher": "Torch"})) == ["none"]
