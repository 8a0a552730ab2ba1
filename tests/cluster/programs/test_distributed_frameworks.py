"""Stock scripts under the real launchers make one training. Pods have no GPU, so `gpus` only counts processes."""

import os
import re

import pytest

from harness import free_port
from pod import RUN, STOP, peer
from test_agent_launchers import path_with

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

# Each rank's gradient is its RANK + 1, read as WebDataset reads it. So one step of 1 leaves minus their mean.
COMMON = """
import os, sys, torch
model = torch.nn.Linear(1, 1, bias=False)
torch.nn.init.zeros_(model.weight)
def sample():
    return torch.tensor([[int(os.environ["RANK"]) + 1.0]])
def conclude(rank):
    place = f"{rank}={os.environ['RANK']}/{os.environ['WORLD_SIZE']}"
    os.write(1, f"\\ntrained {place} {-model.weight.item():.1f}\\n".encode())
"""
SCRIPTS = {
    "accelerate_train.py": """
from accelerate import Accelerator
accelerator = Accelerator()
prepared, optimizer = accelerator.prepare(model, torch.optim.SGD(model.parameters(), 1))
accelerator.backward(prepared(sample()).sum())
optimizer.step()
conclude(accelerator.process_index)
accelerator.end_training()
""",
    "trainer_train.py": """
from transformers import Trainer, TrainingArguments
class Summing(Trainer):
    def compute_loss(self, model, inputs, **options):
        return model(sample()).sum()
arguments = TrainingArguments("out", max_steps=1, optim="sgd", learning_rate=1, max_grad_norm=0, save_strategy="no")
Summing(model, arguments, train_dataset=[{"input": [0]}] * 64).train()
conclude(arguments.process_index)
""",
    "lightning_train.py": """
first_rank = os.environ["RANK"]
import lightning
class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.model = model
    def training_step(self, batch):
        return self.model(sample()).sum()
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 1)
    def on_train_end(self):
        globals()["model"] = self.model
        conclude(self.global_rank)
if __name__ == "__main__":
    options = {"max_steps": 1, "barebones": True}
    trainer = lightning.Trainer(**options, **eval(f"dict({sys.argv[1]})"))
    trainer.fit(Module(), torch.utils.data.DataLoader(range(8)))
    assert trainer.local_rank == 0 or first_rank == str(trainer.global_rank)
    if "num_nodes" in sys.argv[1]:
        assert lightning.Trainer(**options).world_size == 1
""",
    "fabric_train.py": """
import lightning
fabric = lightning.Fabric(devices=2)
fabric.launch()
prepared, optimizer = fabric.setup(model, torch.optim.SGD(model.parameters(), 1))
fabric.backward(prepared(sample()).sum())
optimizer.step()
conclude(fabric.global_rank)
""",
    "torch_train.py": """
torch.distributed.init_process_group("gloo")
assert int(os.environ["LOCAL_RANK"]) >= 0
prepared = torch.nn.parallel.DistributedDataParallel(model)
prepared(sample()).sum().backward()
torch.optim.SGD(model.parameters(), 1).step()
conclude(torch.distributed.get_rank())
torch.distributed.destroy_process_group()
""",
    "deepspeed_train.py": """
import deepspeed
optimizer = torch.optim.SGD(model.parameters(), 1)
config = {"train_micro_batch_size_per_gpu": 1, "gradient_clipping": 0}
engine, *_ = deepspeed.initialize(model=model, optimizer=optimizer, config=config, dist_init_required=True)
engine.backward(engine(sample()).sum())
engine.step()
conclude(engine.global_rank)
""",
}
FILES = {name: COMMON + text for name, text in SCRIPTS.items()} | {
    "two-machines.yaml": "{distributed_type: MULTI_GPU, num_machines: 2, num_processes: 4, machine_rank: 0}",
    "one-machine.yaml": "{distributed_type: MULTI_GPU, num_machines: 1, num_processes: 2, machine_rank: 0}",
    "save.py": """
import os, signal, time
signal.signal(signal.SIGTERM, lambda *_: (time.sleep(35), print("saved"), os._exit(0)))
print("ready")
time.sleep(600)
""",
}
DEEPSPEED = os.environ.get("FFDL_DEEPSPEED_BIN")
needs_deepspeed = pytest.mark.skipif(not DEEPSPEED, reason="conda-forge has no DeepSpeed for CPUs")


def begin(new_pod, script, learners=2, group="trainers", env=None, files=FILES, **setup):
    port = str(free_port())
    variables = {"MASTER_PORT": port, "PET_MASTER_PORT": port, "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    variables |= {"PATH": f"{DEEPSPEED}:" * ("deepspeed" in script) + path_with(group), "HF_HUB_OFFLINE": "1"}
    setup = {"launcher": "Torch", "learners": learners, "graceSeconds": 120} | setup
    pods = [new_pod(script, ordinal=n, setup=setup, env=variables | (env or {}), grace=120) for n in range(learners)]
    for pod in pods:
        for name, text in files.items():
            (pod.model_dir / name).write_text(text)
        pod.prepare(peers=[peer()] * learners)
    for pod in pods:
        pod.until("started", {"attempt": 1, "step": RUN})
    return pods


def outputs(pods):
    for pod in pods:
        assert "exitCode" not in pod.until("stored", timeout=800)["ending"]
    return "".join(pod.agent.output() for pod in pods)


def trained(pods):
    output = outputs(pods)
    assert "ffdl: cannot" not in output
    return sorted(re.findall(r"^trained (.*)", output, re.MULTILINE))


def together(size):
    return [f"{rank}={rank}/{size} {(size + 1) / 2:.1f}" for rank in range(size)]


NO_FRAMEWORK = {"launcher": "None", "hasNoFramework": True}


@pytest.mark.parametrize(
    ("script", "setup", "size"),
    [
        ("torchrun torch_train.py", {"gpus": 2}, 4),
        ("torchrun torch_train.py", NO_FRAMEWORK, 2),
        ("torchrun torch_train.py", {"hasClaims": True}, 2),
        ("python torch_train.py", {"learners": 1}, 1),
        ("accelerate launch accelerate_train.py", {}, 2),
        ("accelerate launch accelerate_train.py", NO_FRAMEWORK | {"gpus": 2}, 4),
        ("accelerate launch --multi_gpu --num_processes 2 accelerate_train.py", {"gpus": 2}, 4),
        ("accelerate launch --num_processes 1 accelerate_train.py", {"gpus": 2}, 2),
        ("accelerate launch --config_file one-machine.yaml accelerate_train.py", {"gpus": 2}, 4),
        ("python -m accelerate.commands.launch --config_file two-machines.yaml accelerate_train.py", {"gpus": 2}, 4),
        ("python accelerate_train.py", {}, 2),
        ("python trainer_train.py", {}, 2),
        ("python -m trainer_train", {"gpus": 2}, 4),
        ("python lightning_train.py ''", NO_FRAMEWORK, 2),
        ("PYTHONPATH=. python lightning_train.py ''", {}, 2),
        ("python lightning_train.py devices=2", {"learners": 1}, 2),
        ("python lightning_train.py devices=2", {"gpus": 2}, 4),
        ("python lightning_train.py devices=2,num_nodes=2", {}, 4),
        ("python lightning_train.py \"devices=2,strategy='ddp_spawn'\"", {}, 4),
        ("torchrun lightning_train.py devices=2", {"gpus": 2}, 4),
        ("python fabric_train.py", {"gpus": 2}, 4),
        pytest.param("deepspeed deepspeed_train.py", NO_FRAMEWORK, 2, marks=needs_deepspeed),
        pytest.param("deepspeed --num_nodes 2 --num_gpus 2 deepspeed_train.py", {}, 4, marks=needs_deepspeed),
        pytest.param(
            "python -m accelerate.commands.launch --use_deepspeed torch_train.py", {}, 2, marks=needs_deepspeed
        ),
        pytest.param("PYTHONPATH=. deepspeed torch_train.py", {}, 2, marks=needs_deepspeed),
    ],
)
def test_the_ranks_train_one_model(new_pod, script, setup, size):
    assert trained(begin(new_pod, script, **setup)) == together(size)


@pytest.mark.parametrize(
    "launcher",
    [
        "torchrun --standalone",
        "python -m torch.distributed.run --nnodes 1 --master-port $((MASTER_PORT + FFDL_RANK))",
        "accelerate launch --num_machines 1",
    ],
)
def test_a_flag_for_one_machine_wins(new_pod, launcher):
    assert trained(begin(new_pod, f"{launcher} lightning_train.py ''")) == together(1) * 2


@pytest.mark.parametrize(
    ("training", "evaluation"),
    [
        ("torchrun torch_train.py", "import accelerate; size = accelerate.Accelerator().num_processes"),
        ("accelerate launch accelerate_train.py", "import lightning; size = lightning.Trainer().world_size"),
        ("python lightning_train.py devices=2,num_nodes=2", "import lightning; size = lightning.Fabric().world_size"),
    ],
)
def test_one_learner_evaluates_alone_after_a_training_that_asked_for_all(new_pod, training, evaluation):
    script = f"{training}\n[ $RANK != 0 ] || python -c '{evaluation}; print(\"evaluated by\", size)'"
    pods = begin(new_pod, script, gpus=2)
    assert trained(pods) == together(4) and "evaluated by 1" in pods[0].agent.output()


def test_a_bare_initialize_joins_jax(new_pod):
    script = """
import jax, jax.experimental.multihost_utils as hosts
jax.distributed.initialize()
print("gathered", hosts.process_allgather(jax.process_index()))
"""
    address = f"127.0.0.1:{free_port()}"
    env = {"JAX_COORDINATOR_ADDRESS": address, "JAX_COORDINATOR_BIND_ADDRESS": address, "JAX_PLATFORMS": "cpu"}
    env |= {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "TPU_SKIP_MDS_QUERY": "1"}
    files = {"train.py": script, "kubernetes.py": "raise SystemExit('a stand-in for a client that finds no token')"}
    pods = begin(new_pod, "python train.py", group="frameworks", env=env, files=files, launcher="JAX")
    assert outputs(pods).count("gathered [0 1]") == 2


@pytest.mark.parametrize(
    ("launcher", "group"),
    [
        ("torchrun", "horovod"),  # PyTorch 2.1, whose limit of 30 s is fixed
        ("python -m torch.distributed.run", "horovod"),
        ("accelerate launch --multi_gpu --num_processes 2", "trainers"),
        pytest.param("deepspeed", "trainers", marks=needs_deepspeed),
    ],
)
def test_a_launchers_workers_get_the_whole_grace_period(new_pod, launcher, group):
    env = {"TORCH_ELASTIC_SHUTDOWN_TIMEOUT": "30"}
    (pod,) = begin(new_pod, f"{launcher} save.py", learners=1, group=group, env=env)
    workers = 2 if "accelerate" in launcher else 1
    pod.agent.wait_until("its workers", lambda: pod.agent.output().count("ready") == workers, timeout=400)
    ending = pod.until("stored", {"attempt": 1, "step": STOP}, timeout=150)["ending"]
    assert pod.agent.output().count("saved") == workers and "processKilled" not in ending
