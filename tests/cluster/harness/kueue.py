"""The real Kueue controller as a process. docs/contributing.md says where it and its CRDs come from."""

import base64
import contextlib
import os
import subprocess
from pathlib import Path

import pytest
import yaml

from .jobs import Job, training_job
from .kube import UNAVAILABLE
from .process import Process, free_port
from .waiting import wait_for

GROUP = "kueue.x-k8s.io"
HOME = "kueue-system"
WEBHOOKS = "kueue-under-test"
# Kueue's own webhook judges every write of a Workload and of its status.
WORKLOAD_HOOKS = {
    "/validate-kueue-x-k8s-io-v1beta2-workload": (
        f"{GROUP}/v1beta2",
        ["workloads", "workloads/status"],
        ["CREATE", "UPDATE"],
    )
}
POD_HOOKS = {
    "/mutate--v1-pod": ("v1", ["pods"], ["CREATE"]),
    "/mutate-apps-v1-statefulset": ("apps/v1", ["statefulsets"], ["CREATE", "UPDATE"]),
}


def kueue_object(kind, name, **fields):
    return {"apiVersion": f"{GROUP}/v1beta2", "kind": kind, "metadata": {"name": name}} | fields


def submit_to_kueue(kube, name="job", labels=None, **spec):
    """To the LocalQueue `team`. `labels` are Kueue's, without their prefix."""
    body = training_job(name, **spec)
    body["metadata"]["labels"] = {
        f"{GROUP}/{key}": value for key, value in ({"queue-name": "team"} | (labels or {})).items()
    }
    return Job(kube, kube.create(body))


def create_queue(kube, flavor, quotas, **more):
    """A flavor and a ClusterQueue named as the namespace, and the LocalQueue `team`."""
    name = kube.namespace
    quotas = {"cpu": 100, "memory": "1Ti"} | quotas
    resources = [{"name": resource, "nominalQuota": amount} for resource, amount in quotas.items()]
    spec = {"namespaceSelector": {}, "preemption": {"withinClusterQueue": "LowerPriority"}} | more
    spec["resourceGroups"] = [{"coveredResources": list(quotas), "flavors": [{"name": name, "resources": resources}]}]
    kube.create(kueue_object("ResourceFlavor", name, spec=flavor))
    kube.create(kueue_object("ClusterQueue", name, spec=spec))
    kube.create(kueue_object("LocalQueue", "team", spec={"clusterQueue": name}))


def workload_conditions(job):
    """Such as {"Admitted": "True/Admitted"}."""
    conditions = [
        each for workload in job.children("Workload") for each in workload.get("status", {}).get("conditions", [])
    ]
    return {each["type"]: f"{each['status']}/{each['reason']}" for each in conditions}


def _install_crds(kube, folder, webhook):
    crds = [yaml.load(path.read_text(), yaml.CSafeLoader) for path in sorted(folder.glob(f"{GROUP}_*.yaml"))]
    assert crds, f"{folder} has none of Kueue's CRDs"
    for crd in crds:
        # Kueue does not start until it has put its authority here. Nothing is converted, since one version is used.
        crd["spec"]["versions"] = [version for version in crd["spec"]["versions"] if version["storage"]]
        conversion = {"clientConfig": {"url": f"{webhook}/convert"}, "conversionReviewVersions": ["v1"]}
        crd["spec"]["conversion"] = {"strategy": "Webhook", "webhook": conversion}
        kube.apply(crd)
    for crd in crds:
        kind = crd["spec"]["names"]["kind"]
        wait_for(f"the kind {kind}", lambda kind=kind: kube.list(kind) is not None, tolerate=UNAVAILABLE)
    return crds


def _register(kube, kind, url, certificate, hooks):
    """Each hook is a path, and the version, resources and operations that it is for."""
    webhooks = []
    for number, (path, (version, resources, operations)) in enumerate(hooks.items()):
        group, _, version = version.rpartition("/")
        rule = {"apiGroups": [group], "apiVersions": [version], "resources": resources, "operations": operations}
        client = {"url": url + path, "caBundle": base64.b64encode(certificate).decode()}
        hook = {"name": f"{number}.ffdl.dev", "clientConfig": client, "rules": [rule]}
        webhooks.append(hook | {"sideEffects": "None", "admissionReviewVersions": ["v1"]})
    kube.apply(
        {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": kind,
            "metadata": {"name": WEBHOOKS},
            "webhooks": webhooks,
        }
    )


def _uninstall(kube, crds):
    kube.delete("ValidatingWebhookConfiguration", WEBHOOKS)
    kube.delete("MutatingWebhookConfiguration", WEBHOOKS)
    everywhere = kube.within(None)
    for crd in crds:
        kind = crd["spec"]["names"]["kind"]
        for metadata in (each["metadata"] for each in everywhere.list(kind)):
            with contextlib.suppress(*UNAVAILABLE):
                kube.within(metadata.get("namespace")).patch(kind, metadata["name"], {"metadata": {"finalizers": None}})
        kube.delete("CustomResourceDefinition", crd["metadata"]["name"])
    for crd in crds:
        kube.wait_until_gone("CustomResourceDefinition", crd["metadata"]["name"])


@contextlib.contextmanager
def running_kueue(admin, folder, sees_pods=False, **settings):
    """With `sees_pods`, every pod and StatefulSet of the cluster goes through Kueue, as in its usual install."""
    if not (os.environ.get("FFDL_KUEUE") and os.environ.get("FFDL_FOREIGN_CRDS")):
        pytest.skip("FFDL_KUEUE and FFDL_FOREIGN_CRDS are not both set")
    port, health = free_port(), free_port()
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=kueue -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        ["openssl", *request.split(), "-keyout", "tls.key", "-out", "tls.crt"],
        cwd=folder,
        check=True,
        capture_output=True,
    )
    frameworks = ["pod", "statefulset"] if sees_pods else ["batch/job"]
    config = {
        "apiVersion": f"config.{GROUP}/v1beta2",
        "kind": "Configuration",
        "namespace": HOME,
        "health": {"healthProbeBindAddress": f"127.0.0.1:{health}"},
        "metrics": {"bindAddress": "0"},
        "webhook": {"host": "127.0.0.1", "port": port, "certDir": str(folder)},
        "leaderElection": {"leaderElect": False},
        "featureGates": {"VisibilityOnDemand": False},
        "integrations": {"frameworks": frameworks, "externalFrameworks": ["TrainingJob.v1.ffdl.dev"]},
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(config | settings))
    admin.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": HOME}})
    admin.within(HOME).apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "kueue-webhook-server-cert"}})
    crds = _install_crds(admin, Path(os.environ["FFDL_FOREIGN_CRDS"]), f"https://127.0.0.1:{port}")
    command = [os.environ["FFDL_KUEUE"], "--config", folder / "config.yaml", "--kubeconfig", admin.kubeconfig]
    kueue = Process(command, folder / "kueue.log").start()
    try:
        kueue.wait_until("Kueue", lambda: "Serving webhook server" in kueue.output(), timeout=180)
        server = (f"https://127.0.0.1:{port}", (folder / "tls.crt").read_bytes())
        _register(admin, "ValidatingWebhookConfiguration", *server, WORKLOAD_HOOKS)
        _register(admin, "MutatingWebhookConfiguration", *server, POD_HOOKS if sees_pods else {})
        yield kueue
    finally:
        kueue.kill()
        _uninstall(admin, crds)
