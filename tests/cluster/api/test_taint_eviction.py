"""The operator beside Kubernetes' real taint-eviction controller. The test plays kubelets and node controller."""

from datetime import UTC, datetime

import pytest

from children import child_of
from harness import wait_for

pytest_plugins = ["stand_in_helpers"]
UNREACHABLE = {"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"}
NODE_LOST_SECONDS = 2


@pytest.fixture
def slow_evictions(control_plane, kube):
    """The controller makes a request a second, as when it has all the pods of a large node to evict."""
    managers = [
        control_plane.new_controller_manager("sets", "--controllers=statefulset,serviceaccount"),
        control_plane.new_controller_manager(
            "evictions",
            "--controllers=taint-eviction-controller,node-lifecycle-controller",  # it needs the other's index of pods
            "--node-monitor-period=1h",
            "--kube-api-qps=1",
            "--kube-api-burst=1",
        ),
    ]
    try:
        for manager in managers:
            manager.start()
        synced = '"Caches are synced" controller="taint-eviction-controller"'
        managers[1].wait_until("the controller", lambda: synced in managers[1].output(), timeout=120)
        kube.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "silent"}})
        wait_for("the service account", lambda: kube.get("ServiceAccount", "default"), timeout=120)
        yield
    finally:
        for manager in managers:
            manager.kill()
        kube.delete("Node", "silent")


def silence_node(kube, pods):
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    conditions = [
        {"type": "ContainersReady", "status": "True"},
        {"type": "Ready", "status": "False", "lastTransitionTime": now},
    ]
    kube.patch("Node", "silent", {"spec": {"taints": [UNREACHABLE]}})
    for pod in pods:
        kube.patch("Pod", pod["metadata"]["name"], {"status": {"conditions": conditions}}, "status")


def add_bystander(kube, seconds):
    spec = {
        "nodeName": "silent",
        "containers": [{"name": "main", "image": "i"}],
        "tolerations": [UNREACHABLE | {"operator": "Exists", "tolerationSeconds": seconds}],
    }
    kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "bystander"}, "spec": spec})


@pytest.mark.slow
@pytest.mark.usefixtures("slow_evictions")
@pytest.mark.chart(nodeLostSeconds=NODE_LOST_SECONDS, timeouts={"helperSilenceSeconds": 6})
def test_it_evicts_neither_a_replacement_nor_a_pod_whose_helper_answers(operator, kube, submit, run_pods):
    lost, kept = submit("lost", script="true"), submit("kept", script="true")
    pods = [child_of(job, "Pod") for job in (lost, kept)]
    helpers = [run_pods.one(pod, node="silent") for pod in pods]
    wait_for("both to start", lambda: all(helper.starts for helper in helpers))
    helpers[0].mischief = lambda handler: handler.send_error(503)
    helpers[0].update(step=1)
    lost.wait_for(reason="HelperUnreachable")
    # Its turn comes after those of the jobs' pods.
    add_bystander(kube, 5 * NODE_LOST_SECONDS + 1)

    silence_node(kube, pods)
    replacement = child_of(lost, "Pod", unlike=pods[0])
    run_pods.one(replacement, node="healthy")
    kube.wait_for("Pod", "bystander", lambda pod: pod and "deletionTimestamp" in pod["metadata"], timeout=60)

    def staying(job):
        return [pod["metadata"]["uid"] for pod in job.pods() if "deletionTimestamp" not in pod["metadata"]]

    assert staying(lost) == [replacement["metadata"]["uid"]]
    assert staying(kept) == [pods[1]["metadata"]["uid"]]
    first = lost.wait_for("Running", attempt=2, disruptions=1)["attempts"][0]
    assert (first["reason"], first["node"]) == ("NodeLost", "silent")
    kept.wait_for("Running", attempt=1, reason="NodeUnreachable")
