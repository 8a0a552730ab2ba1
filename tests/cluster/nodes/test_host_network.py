"""Pods with hostNetwork, which share their node's address, ports and host name."""

import hashlib
import socket

import pytest
import yaml

from harness import CHECKOUT, wait_for
from harness.jobs import BUSYBOX, Job
from harness.local_cluster import GLIBC
from harness.scripts import Steering

ON_NODE1 = {"hostNetwork": True, "nodeSelector": {"kubernetes.io/hostname": "node1"}}

# Learner 1 serves its job's name where the launcher's variables say, and each learner asks for it there.
MEET = """
    if [ "$LEARNER_ID" = 1 ]; then
        mkdir site; echo "$TRAINING_ID" >site/job
        httpd -f -p "$MASTER_ADDR:$MASTER_PORT" -h site &
    fi
    until met=$(wget -qO- "http://$MASTER_ADDR:$MASTER_PORT/job"); do sleep 0.1; done
    [ "$met" = "$TRAINING_ID" ]
    echo saved >"$CHECKPOINT_DIR/shard-$LEARNER_ID"; touch "$CHECKPOINT_DIR/.complete"
"""


def steering_in(folder):
    folder.mkdir()
    folder.chmod(0o777)
    return Steering(folder)


@pytest.mark.kubelet
def test_two_jobs_of_two_pods_run_at_once_on_one_node(submit, host_folder, bucket):
    steerings = {name: steering_in(host_folder / name) for name in ("guarded", "open")}
    shared = {"framework": {"launcher": "Torch"}, "image": BUSYBOX, "podTemplate": {"spec": ON_NODE1}}
    jobs = [
        submit(name, **steering.spec(MEET, results=bucket.source(), networkIsolation=name == "guarded", **shared))
        for name, steering in steerings.items()
    ]
    for steering in steerings.values():
        steering.wait_for_attempt()
    pods = [pod["status"] for job in jobs for pod in job.pods()]
    assert [pod["podIP"] for pod in pods] == [pods[0]["hostIP"]] * 4
    # While the commands run, only rank 0's calls to the other helper can commit one.
    for job in jobs:
        wait_for("a checkpoint", job.status, lambda status: status.get("checkpoint", {}).get("bytes") == 12)

    for steering in steerings.values():
        steering.end()
    ends = [job.wait_for("Completed") for job in jobs]
    assert [status.get("warningSummary") for status in ends] == ["NotIsolated", None]
    assert [steering.starts() for steering in steerings.values()] == [[(1, 1), (1, 2)]] * 2


@pytest.mark.kubelet
def test_mpi_learners_get_a_node_each_and_host_names_give_their_addresses(submit):
    script = """
        addresses_of() { getent ahostsv4 "$1" | cut -d' ' -f1 | sort -u; }
        own=${FFDL_PEERS%,*} peer=${FFDL_PEERS#*,}
        [ "$own" != "$peer" ]
        [ "$(ssh "$peer" 'echo $LEARNER_ID')" = 2 ]
        [ "$(addresses_of "$(hostname)")" = "$own" ]
        [ "$(addresses_of "$(ssh "$peer" hostname)")" = "$peer" ]
    """
    # Left to this alone, the scheduler would put both on one node.
    term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["node1"]}]}
    liking = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": term}]}
    template = {"spec": {"hostNetwork": True, "affinity": {"nodeAffinity": liking}}}
    spec = {"image": GLIBC, "framework": {"launcher": "MPI"}, "script": script, "learners": 2, "podTemplate": template}
    for job in [submit(name, **spec) for name in ("one", "two")]:
        job.wait_for("Completed")


@pytest.mark.parametrize("taken", [0, 2], ids=["the helper's", "the launcher's"])
def test_a_port_that_is_taken_moves_the_pod_to_its_next_block(cluster, submit, host_folder, taken):
    if not cluster.has_stand_ins():
        pytest.skip("only a stand-in's address can be bound from here")
    data = [{"name": "gate", "readOnly": False, "hostPath": {"path": str(host_folder)}}]
    gate = {"name": "gate", "image": GLIBC, "command": ["sh", "-c", "until [ -e /gate/open ]; do sleep 0.1; done"]}
    gate["volumeMounts"] = [{"name": "gate", "mountPath": "/gate"}]
    pod = ON_NODE1 | {"initContainers": [gate], "volumes": [{"name": "gate", "hostPath": {"path": str(host_folder)}}]}
    script = 'echo "$MASTER_PORT" >"$DATA_DIR/port"'
    job = submit(image=GLIBC, framework={"launcher": "Torch"}, script=script, data=data, podTemplate={"spec": pod})
    (pod,) = wait_for("an address", job.pods, lambda pods: pods and pods[0]["status"].get("podIP"))

    # Running pods depend on this rule, so no release may change it.
    first = 61000 + 4 * (int(hashlib.sha256(pod["metadata"]["uid"].encode()).hexdigest()[:7], 16) % 997)
    with socket.socket() as stranger:
        stranger.bind((pod["status"]["podIP"], first + taken))
        (host_folder / "open").touch()
        job.wait_for("Completed")
    assert int((host_folder / "port").read_text()) in range(first + 6, first + 16, 4)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_torchrun_and_gloo_join_the_ranks_of_two_jobs_that_share_a_node(kube, bucket):
    """The InfiniBand example, less its hardware."""
    example = CHECKOUT / "examples/rdma"
    kube.kubectl("create", "configmap", "rdma-code", f"--from-file={example}/all_reduce.py")
    body = yaml.safe_load((example / "infiniband.yaml").read_text())
    for field in ("image", "resources"):
        del body["spec"][field]
    body["spec"] |= {"framework": {"name": "pytorch"}, "results": bucket.source()}
    body["spec"]["podTemplate"]["spec"] |= ON_NODE1
    for job in [Job(kube, kube.create(body | {"metadata": {"name": name}})) for name in ("one", "two")]:
        status = job.wait_for("Completed", timeout=400)
        results = status["resultsLocation"].removeprefix(bucket.url())
        assert b"2 ranks, bus bandwidth" in bucket.get(f"{results}/learner-1/training-log.txt")
        assert "warnings" not in status
