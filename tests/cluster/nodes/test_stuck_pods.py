"""Pods that can run no further attempt: a process cannot be killed, or the data does not fit."""

import pytest

from harness.local_cluster import GLIBC
from harness.scripts import on_the_learner


def with_sudo():
    """A learner that is not root, with a setuid program that makes it so: `/tools/sudo --reuid=0 COMMAND`."""
    mounts = [{"name": "tools", "mountPath": "/tools"}]
    install = {
        "name": "install-sudo",
        "image": GLIBC,
        "command": ["sh", "-ec", 'cp "$(command -v setpriv)" /tools/sudo; chmod 4750 /tools/sudo'],
        "securityContext": {"runAsUser": 0, "runAsGroup": 1000},
        "volumeMounts": mounts,
    }
    pod = {"initContainers": [install], "volumes": [{"name": "tools", "emptyDir": {}}]}
    return on_the_learner(pod, volumeMounts=mounts, securityContext={"runAsUser": 1000, "runAsGroup": 1000})


@pytest.mark.parametrize(
    "work", [pytest.param("sleep 1000", marks=pytest.mark.kubelet), "md5sum /dev/zero"], ids=["idle", "busy"]
)
def test_a_job_with_a_survivor_restarts_in_a_new_pod_and_completes(submit, host_folder, work):
    script = f"""
        ls /tmp/used 2>/dev/null && exit 9
        /tools/sudo --reuid=0 sh -c 'touch /tmp/used; exec {work}' &
        until [ -e /tmp/used ]; do sleep 0.1; done
        echo "$FFDL_ATTEMPT" >>"$CHECKPOINT_DIR/attempts"
        [ "$FFDL_ATTEMPT" = 2 ]
    """
    results = {"hostPath": {"path": str(host_folder)}}
    template = with_sudo()
    template["spec"]["nodeSelector"] = {"kubernetes.io/hostname": "node1"}  # a hostPath belongs to its node
    job = submit(image=GLIBC, script=script, results=results, podTemplate=template, backoffLimit=1)
    job.wait_for("Completed", attempt=2, restarts=1, disruptions=0, timeout=180)
    (warning,) = job.status()["warnings"]
    assert warning["reason"] == "UnkillableProcess" and f"{work.split()[0]} (pid" in warning["message"]
    assert [path.read_text() for path in host_folder.glob("*/checkpoints/attempts")] == ["1\n2\n"]
    job.wait_until_cleared()


@pytest.mark.kubelet
def test_data_over_the_pods_limit_of_disk_fails_before_it_is_copied(submit, bucket):
    bucket.put("train/a", bytes(20 << 20))
    job = submit(
        script="true", data=[{"name": "train"} | bucket.source("train")], resources={"ephemeralStorage": "16Mi"}
    )
    job.wait_for("Failed", reason="LoadFailed")
    assert "needs 20.0 MiB of disk space, and resources.ephemeralStorage is 16.0 MiB" in job.status()["message"]


@pytest.mark.real_kubelet
def test_data_that_the_kubelet_would_evict_is_not_copied(cluster, kube, submit, host_folder):
    if cluster.node_kind() != "qemu":
        pytest.skip("only a qemu node has a disk of its own to fill")
    on_node2 = {"spec": {"nodeSelector": {"kubernetes.io/hostname": "node2"}}}
    free = kube.request("GET", "/api/v1/nodes/node2/proxy/stats/summary")["node"]["fs"]["availableBytes"]
    # It fits, but would leave less than the 2 GiB below which these kubelets evict.
    with (host_folder / "huge").open("w") as sparse:
        sparse.truncate(free - (1 << 30))
    job = submit(script="true", code={"hostPath": {"path": str(host_folder)}}, podTemplate=on_node2)
    assert "of which the kubelet keeps" in job.wait_for(reason="DiskFull")["message"]
    assert not [event for event in kube.list("Event") if event["reason"] == "Evicted"]
