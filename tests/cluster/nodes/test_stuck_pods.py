"""A pod whose command has left a process that cannot be killed."""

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


@pytest.mark.parametrize("work", ["sleep 1000", "md5sum /dev/zero"], ids=["idle", "busy"])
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
