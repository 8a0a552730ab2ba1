"""One training script as a TrainingJob, and as the best that plain Kubernetes does. Both have scaled timeouts."""

import contextlib
import itertools
import math
import os
import threading
from pathlib import Path
from urllib.parse import urlsplit

import yaml
from rows_creating import indexed_job
from throttle import throttled

from harness import CHECKOUT
from harness.jobs import training_job
from harness.local_cluster import GLIBC, Bucket
from harness.process import NO_METADATA

LEARNERS = 8
STEP_SECONDS, SAVE_STEPS = 1, 10
CHECKPOINT_MIB = 23  # of the script's model and optimizer
CODE = (CHECKOUT / "examples/distributed-checkpoint/train.py", Path(__file__).with_name("struck.py"))

# At full scale, in seconds.
NCCL_TIMEOUT = 600
GRACE = 30
NODE_LOST = 60
UPLOAD = 50  # 500 GiB at 10 GiB/s
TUNED_HANG_TIMEOUT = 120

# These wait for a program's answer, which takes no less time at a smaller scale.
UNSCALED = ("api", "helperConnect", "helperAnswer", "helperSilence", "storeSilence")


def scaled(seconds, scale):
    return math.ceil(seconds / scale)


def chart_values(scale):
    defaults = yaml.safe_load((CHECKOUT / "deploy/helm/ffdl-operator/values.yaml").read_text())
    timeouts = {name: scaled(value, scale) for name, value in defaults["timeouts"].items()}
    values = {name: scaled(defaults[name], scale) for name in ("nodeLostSeconds", "placementTimeoutSeconds")}
    helper = {name: scaled(defaults["helper"][name], scale) for name in ("syncSeconds", "lastUploadSeconds")}
    return values | {
        "timeouts": {name: value for name, value in timeouts.items() if not name.startswith(UNSCALED)},
        "helper": helper | {"env": [{"name": name, "value": text} for name, text in NO_METADATA.items()]},
    }


def command(scale, checkpoints):
    words = f"/shared/struck.py /shared {STEP_SECONDS} {NCCL_TIMEOUT / scale} /shared/train.py"
    return f"python {words} --checkpoints {checkpoints} --output /tmp --steps 100000 --save-steps {SAVE_STEPS}"


def learner_pod(cluster, folder):
    """It asks for all of a node's GPUs, as a learner of a large job does."""
    tools = str(cluster.tools / "trainers")
    variables = {"PATH": f"{tools}/bin:/usr/bin:/bin", "HOME": "/tmp", "USER": "learner", "OMP_NUM_THREADS": "1"}
    env = [{"name": name, "value": value} for name, value in variables.items()]
    for name, field in ("NODE_NAME", "spec.nodeName"), ("POD_IP", "status.podIP"):
        env.append({"name": name, "valueFrom": {"fieldRef": {"fieldPath": field}}})
    mounts = [{"name": "tools", "mountPath": tools, "readOnly": True}, {"name": "shared", "mountPath": "/shared"}]
    volumes = [{"name": "tools", "hostPath": {"path": tools}}, {"name": "shared", "hostPath": {"path": str(folder)}}]
    return {"env": env, "volumeMounts": mounts, "resources": {"limits": {"nvidia.com/gpu": 4}}}, volumes


@contextlib.contextmanager
def as_training_job(cluster, kube, folder, scale, is_tuned=False):
    bucket = Bucket(folder.name.replace("_", "-") + "x").create(kube)
    store = urlsplit(os.environ["S3_ENDPOINT_URL"])
    learner, volumes = learner_pod(cluster, folder)
    spec = {"image": GLIBC, "framework": {"launcher": "Torch"}, "script": command(scale, '"$CHECKPOINT_DIR"')}
    spec |= {"learners": LEARNERS, "backoffLimit": 100, "terminationGracePeriodSeconds": scaled(GRACE, scale)}
    spec |= {"podTemplate": {"spec": {"containers": [{"name": "learner"} | learner], "volumes": volumes}}}
    if is_tuned:
        spec |= {"spares": 1, "hangTimeoutSeconds": scaled(TUNED_HANG_TIMEOUT, scale)}
    with throttled((store.hostname, store.port), CHECKPOINT_MIB * scale / UPLOAD) as endpoint:
        kube.create(training_job(results=bucket.source(endpoint=endpoint), **spec))
        try:
            yield
        finally:
            kube.clear("TrainingJob")


def peers_job(cluster, folder, scale, attempt):
    """Rank 0's address goes through the volume, since cluster DNS keeps its answers for an unscaled 30 s."""
    script = f"""
        export RANK=$JOB_COMPLETION_INDEX WORLD_SIZE={LEARNERS} MASTER_PORT=29500
        [ $RANK != 0 ] || echo $POD_IP >/shared/master-{attempt}
        trap 'kill $!; exit 143' TERM
        until [ -s /shared/master-{attempt} ]; do sleep 0.05; done
        MASTER_ADDR=$(cat /shared/master-{attempt}) {command(scale, "/shared/checkpoints")} &
        wait $!
    """
    learner, volumes = learner_pod(cluster, folder)
    job = indexed_job(
        f"job-{attempt}", LEARNERS, learner | {"image": GLIBC, "command": ["bash", "-c", script]}, volumes
    )
    toleration = {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": scaled(NODE_LOST, scale)}
    tolerations = [toleration | {"key": f"node.kubernetes.io/{state}"} for state in ("unreachable", "not-ready")]
    job["spec"]["template"]["spec"] |= {
        "terminationGracePeriodSeconds": scaled(GRACE, scale),
        "tolerations": tolerations,
    }
    return job


@contextlib.contextmanager
def as_indexed_job(cluster, kube, folder, scale):
    """The next Job is made as soon as one is known to have failed. Its pods wait for the GPUs of the old ones."""
    is_over = threading.Event()

    def has_failed(name):
        conditions = kube.get("Job", name).get("status", {}).get("conditions", [])
        return any(each["type"] == "FailureTarget" for each in conditions)

    def recreate():
        for attempt in itertools.count(1):
            name = kube.create(peers_job(cluster, folder, scale, attempt))["metadata"]["name"]
            while not has_failed(name):
                if is_over.wait(0.1):
                    return
            kube.delete("Job", name, propagationPolicy="Background")

    controller = threading.Thread(target=recreate)
    controller.start()
    try:
        yield
    finally:
        is_over.set()
        controller.join()
        kube.clear("Job")
