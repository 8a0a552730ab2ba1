"""What the other tests rely on the local cluster for, shown with plain pods and no operator."""

import os
import subprocess

import pytest

from harness import CHECKOUT, wait_for
from harness.jobs import BUSYBOX
from harness.local_cluster import GLIBC, GPU_TYPES, NO_SHELL


def start_pod(kube, name, container, **spec):
    spec |= {"restartPolicy": "Never", "terminationGracePeriodSeconds": 0, "containers": [{"name": "main"} | container]}
    kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})


def finished(kube, name):
    return kube.wait_for("Pod", name, lambda pod: pod["status"]["phase"] in ("Succeeded", "Failed"), timeout=90)


def test_a_pod_reaches_s3_by_name(kube):
    request = r"""
        exec 3<>/dev/tcp/minio.default/9000
        printf 'GET /minio/health/live HTTP/1.0\r\nHost: minio\r\n\r\n' >&3; head -1 <&3
    """
    start_pod(kube, "client", {"image": GLIBC, "command": ["bash", "-ec", request]})
    finished(kube, "client")
    assert "200 OK" in kube.logs("client")


@pytest.mark.real_kubelet
def test_a_service_answers_a_client_on_the_node_of_its_pod(kube):
    start_pod(kube, "server", {"image": BUSYBOX, "command": ["httpd", "-f", "-p", "8080"]}, nodeName="node1")
    kube.kubectl("label", "pod", "server", "app=server")
    kube.kubectl("expose", "pod", "server", "--port=8080")
    address = kube.get("Service", "server")["spec"]["clusterIP"]
    request = f"until timeout 5 bash -c 'exec 3<>/dev/tcp/{address}/8080'; do sleep 1; done"
    start_pod(kube, "client", {"image": GLIBC, "command": ["bash", "-c", request]}, nodeName="node1")
    assert finished(kube, "client")["status"]["phase"] == "Succeeded"


def test_both_nodes_write_to_one_claim_and_one_nfs_export(kube, claim, nfs_export):
    volumes = [{"name": "claim", "persistentVolumeClaim": claim[1]["pvc"]}, {"name": "nfs"} | nfs_export[1]]
    mounts = [{"name": name, "mountPath": f"/{name}"} for name in ("claim", "nfs")]
    for node in GPU_TYPES:
        container = {"image": NO_SHELL, "command": ["touch", f"/claim/{node}", f"/nfs/{node}"], "volumeMounts": mounts}
        start_pod(kube, node, container, nodeName=node, volumes=volumes, securityContext={"runAsUser": 1234})
    for node in GPU_TYPES:
        assert finished(kube, node)["status"]["phase"] == "Succeeded"
    for folder in (claim[0], nfs_export[0]):
        assert {path.name for path in folder.iterdir()} == set(GPU_TYPES)


def test_a_gpu_type_leads_to_its_node(kube):
    container = {"image": BUSYBOX, "command": ["true"], "resources": {"limits": {"nvidia.com/gpu": 1}}}
    start_pod(kube, "gpu", container, nodeSelector={"nvidia.com/gpu.product": GPU_TYPES["node2"]})
    pod = finished(kube, "gpu")
    assert (pod["spec"]["nodeName"], pod["status"]["phase"]) == ("node2", "Succeeded")


def test_up_does_not_pass_off_a_running_cluster_as_one_of_another_kind(cluster):
    other = "qemu" if cluster.has_stand_ins() else "stand-in"
    command = [CHECKOUT / "deploy/local/cluster", "up", "--no-operator"]
    done = subprocess.run(command, env=os.environ | {"CLUSTER_NODES": other}, capture_output=True, text=True)
    assert done.returncode == 1 and f"has nodes of the kind '{cluster.node_kind()}'" in done.stderr


@pytest.mark.slow
@pytest.mark.disruptive
@pytest.mark.parametrize(("fault", "remedy"), [("down", "up"), ("cut", "join")])
def test_a_node_is_missed_and_comes_back_with_its_gpus(kube, disrupt, fault, remedy):
    disrupt.node(fault)
    wait_for("node2 to be tainted", lambda: kube.get("Node", "node2")["spec"].get("taints"), interval=0.5)
    disrupt.node(remedy)
    test_a_gpu_type_leads_to_its_node(kube)
