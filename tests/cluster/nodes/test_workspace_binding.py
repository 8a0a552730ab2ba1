"""A workspace whose class waits for the first pod is bound where the learner can go."""

import pytest

from harness import wait_for


def on_node(name):
    return {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [name]}]}


@pytest.fixture
def late_class(admin, kube, host_folder):
    """A storage class with one volume on each node."""
    name = kube.namespace
    body = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": name}}
    admin.create(body | {"provisioner": "kubernetes.io/no-provisioner", "volumeBindingMode": "WaitForFirstConsumer"})
    for node in ("node1", "node2"):
        (host_folder / node).mkdir()
        (host_folder / node).chmod(0o777)
        spec = {"storageClassName": name, "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"]}
        spec |= {"hostPath": {"path": str(host_folder / node)}}
        spec |= {"nodeAffinity": {"required": {"nodeSelectorTerms": [on_node(node)]}}}
        metadata = {"name": f"{name}-{node}"}
        admin.create({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": spec})
    yield name
    for node in ("node1", "node2"):
        admin.delete("PersistentVolume", f"{name}-{node}")
    admin.delete("StorageClass", name)


@pytest.fixture
def gpus_of_node2(admin, kube):
    """The name of a stand-in for a GPU that only node2 offers."""
    name = f"{kube.namespace}.example.com/gpu"

    def offer(count):
        patch = f'{{"status": {{"capacity": {{"{name}": {count}}}, "allocatable": {{"{name}": {count}}}}}}}'
        admin.kubectl("patch", "node", "node2", "--subresource=status", "--type=merge", f"--patch={patch}")

    offer('"1"')
    yield name
    offer("null")


@pytest.fixture(params=["new", pytest.param("named", marks=pytest.mark.slow)])
def workspace(request, kube, late_class):
    if request.param == "new":
        return {"size": "1Gi", "storageClassName": late_class}
    spec = {"storageClassName": late_class, "accessModes": ["ReadWriteOnce"]}
    spec |= {"resources": {"requests": {"storage": "1Gi"}}}
    kube.create({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "own"}, "spec": spec})
    return {"claimName": "own"}


def test_it_binds_beside_the_gpus_which_the_load_does_not_hold(submit, workspace, gpus_of_node2, bucket):
    # Left to this, a pod with no GPU goes to node1.
    liking = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": on_node("node1")}]}
    job = submit(
        script='cat "$DATA_DIR/input"',
        resources={"gpus": 1, "gpuResource": gpus_of_node2},
        workspace=workspace,
        data=[{"name": "late"} | bucket.source(secretName="late-keys")],
        podTemplate={"spec": {"affinity": {"nodeAffinity": liking}}},
    )

    def placed():
        return [
            (pod["metadata"]["labels"]["ffdl.dev/helper"], pod["spec"].get("nodeName")) for pod in job.pods("helper")
        ]

    # The missing Secret holds the load back.
    wait_for("the load pod alone, on node2", placed, lambda pods: pods == [("load", "node2")], timeout=40)
    assert gpus_of_node2 not in str(job.pods("helper")[0]["spec"]["containers"][0]["resources"])
    bucket.put("input", b"data")
    keys = job.kube.get("Secret", "s3-keys")["data"]
    job.kube.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "late-keys"}, "data": keys})
    job.wait_for("Completed")
    job.wait_until_cleared()
