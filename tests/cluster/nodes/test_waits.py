"""Each cause of a wait, as the real scheduler, kubelet and admission give it."""

import pytest

from harness import holds_for, wait_for
from harness.jobs import BUSYBOX

SECRET = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "absent"}, "stringData": {"key": "value"}}
CONFIG_MAP = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "absent"}, "data": {"a": "b"}}
FROM_SECRET = [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "absent", "key": "key"}}}]


def core(kind, name, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}} | fields


def claim_named(name, **more):
    spec = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}} | more
    return core("PersistentVolumeClaim", name, spec=spec)


def expect(job, reason, *words):
    __tracebackhide__ = True
    wanted = lambda status: status.get("reason") == reason and all(w in status["message"] for w in words)  # noqa: E731
    wait_for(f"{reason} with {words}", job.status, wanted, timeout=30, interval=0.2)
    wait_for("an Event that says so", job.events, lambda events: any(event["reason"] == reason for event in events))


def expect_recovery(job, reason):
    __tracebackhide__ = True
    job.wait_for("Completed", timeout=60)
    assert [event.get("count", 1) for event in job.events() if event["reason"] == reason] == [1]


@pytest.mark.parametrize(
    ("spec", "reason", "words"),
    [
        (
            {"resources": {"gpus": 5}},
            "Unschedulable",
            "asks for 5 of nvidia.com/gpu, and the most that any node has is 4",
        ),
        ({"resources": {"cpu": 500}}, "Unschedulable", "asks for 500 CPUs"),
        ({"resources": {"memory": "9Ti"}}, "Unschedulable", "asks for 9.0 TiB"),
        ({"resources": {"gpus": 1, "gpuResource": "amd.com/gpu"}}, "NoGPUNodes", "device plugin"),
        ({"resources": {"gpus": 1, "gpuType": "H100"}}, "NoGPUNodes", "Stand-In-A, Stand-In-B"),
        ({"podTemplate": {"spec": {"nodeSelector": {"a": "b"}}}}, "Unschedulable", "node selector"),
    ],
    ids=["gpus", "cpu", "memory", "plugin", "type", "selector"],
)
def test_no_node_fits(submit, spec, reason, words):
    expect(submit(script="true", **spec), reason, words)


@pytest.mark.parametrize(
    ("spec", "reason", "remedy"),
    [
        ({"env": FROM_SECRET}, "SecretMissing", SECRET),
        ({"code": {"configMap": {"name": "absent"}}}, "ConfigMapMissing", CONFIG_MAP),
        ({"serviceAccountName": "absent"}, "ServiceAccountMissing", core("ServiceAccount", "absent")),
        ({"results": {"pvc": {"claimName": "absent"}}}, "ClaimMissing", claim_named("absent")),
    ],
    ids=["secret", "configmap", "account", "claim"],
)
def test_something_is_missing_and_then_created(kube, submit, spec, reason, remedy):
    job = submit(script="true", **spec)
    expect(job, reason, "absent")
    assert [event["message"] for event in job.events() if event["reason"] == reason] == [job.status()["message"]]
    kube.create(remedy)
    expect_recovery(job, reason)


@pytest.mark.slow
def test_a_second_refusal_shows_after_a_long_first(kube, submit):
    kube.create(core("ResourceQuota", "no-pods", spec={"hard": {"pods": 0}}))
    job = submit(script="true", serviceAccountName="absent")
    expect(job, "ServiceAccountMissing")
    # Long enough for Kubernetes to stop recording Events about one StatefulSet.
    holds_for(130, "the cause stays", job.status, lambda status: status["reason"] == "ServiceAccountMissing")
    kube.create(core("ServiceAccount", "absent"))
    expect(job, "QuotaExceeded")
    kube.delete("ResourceQuota", "no-pods")
    expect_recovery(job, "ServiceAccountMissing")


def test_a_finalizer_that_keeps_a_pod_is_named(kube, submit, steering):
    job = submit(**steering.spec())
    steering.wait_for_attempt()
    pod = job.pods()[0]["metadata"]["name"]
    kube.patch("Pod", pod, {"metadata": {"finalizers": ["example.com/kept"]}})
    kube.delete("Pod", pod)
    expect(job, "PodStuck", pod, "example.com/kept")
    kube.patch("Pod", pod, {"metadata": {"finalizers": None}})
    steering.wait_for_attempt(2)


def test_a_missing_key(kube, submit):
    kube.create(SECRET | {"stringData": {"other": "value"}})
    expect(submit(script="true", env=FROM_SECRET), "KeyMissing", "key key", "absent")


def test_a_missing_priority_class(kube, submit):
    job = submit(script="true", priorityClassName=kube.namespace)
    expect(job, "PriorityClassMissing", kube.namespace)
    kube.create({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": kube.namespace}})
    expect_recovery(job, "PriorityClassMissing")
    kube.delete("PriorityClass", kube.namespace)


def test_an_unbound_claim(kube, submit):
    kube.create(claim_named("unbound", storageClassName="nonesuch"))
    expect(submit(script="true", results={"pvc": {"claimName": "unbound"}}), "ClaimUnbound", "unbound")


@pytest.mark.kubelet
def test_a_failed_mount(submit, nfs_export):
    folder, source = nfs_export
    folder.rmdir()
    job = submit(script="true", data=[{"name": "train"} | source])
    expect(job, "MountFailed", f"nfs.local:/{folder.name} failed, reason given by server: No such file or directory")
    folder.mkdir()
    expect_recovery(job, "MountFailed")


@pytest.mark.kubelet
def test_an_absent_image_is_mended_by_an_edit(submit):
    job = submit(image="localhost/absent:1", script="true")
    expect(job, "ImagePullFailed", 'failed to resolve reference "localhost/absent:1"')
    job.edit(suspend=True)
    job.edit(image=BUSYBOX)
    job.edit(suspend=False)
    expect_recovery(job, "ImagePullFailed")


@pytest.mark.parametrize(
    ("rule", "reason", "words"),
    [
        (core("ResourceQuota", "rule", spec={"hard": {"pods": "0"}}), "QuotaExceeded", "quota: rule"),
        (core("ResourceQuota", "rule", spec={"hard": {"services": "0"}}), "QuotaExceeded", "services"),
        (
            core("LimitRange", "rule", spec={"limits": [{"type": "Container", "max": {"memory": "200Mi"}}]}),
            "LimitRangeViolated",
            "200Mi",
        ),
    ],
    ids=["pod quota", "service quota", "limit range"],
)
def test_a_rule_refuses_and_is_lifted(kube, submit, rule, reason, words):
    kube.create(rule)
    kube.wait_for(rule["kind"], "rule", lambda made: made.get("status") or rule["kind"] == "LimitRange")
    job = submit(script="true", resources={"memory": "300Mi"})
    expect(job, reason, words)
    kube.delete(rule["kind"], "rule")
    expect_recovery(job, reason)


def test_pod_security_refuses_and_is_relaxed(kube, submit):
    def enforce(level):
        kube.patch("Namespace", kube.namespace, {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": level}}})

    enforce("restricted")
    job = submit(script="true")
    expect(job, "PodSecurityViolated", "runAsNonRoot")
    enforce("baseline")
    expect_recovery(job, "PodSecurityViolated")


def test_an_admission_policy_refuses(kube, submit):
    name, api = kube.namespace, "admissionregistration.k8s.io/v1"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    here = {"matchLabels": {"kubernetes.io/metadata.name": name}}
    policy = {
        "matchConstraints": {"resourceRules": [rule], "namespaceSelector": here},
        "validations": [{"expression": "false", "message": "no pods today"}],
    }
    kinds = {
        "ValidatingAdmissionPolicy": policy,
        "ValidatingAdmissionPolicyBinding": {"policyName": name, "validationActions": ["Deny"]},
    }
    for kind, spec in kinds.items():
        kube.create({"apiVersion": api, "kind": kind, "metadata": {"name": name}, "spec": spec})
    probe = ("run", "probe", f"--image={BUSYBOX}", "--dry-run=server")
    wait_for("the policy to apply", lambda: "no pods today" in kube.kubectl(*probe, check=False).stderr)
    job = submit(script="true")
    expect(job, "CreationRefused", "no pods today")
    for kind in kinds:
        kube.delete(kind, name)
    expect_recovery(job, "CreationRefused")


@pytest.mark.disruptive
def test_a_taint(admin, submit):
    job_spec = {"script": "true", "podTemplate": {"spec": {"nodeSelector": {"kubernetes.io/hostname": "node2"}}}}
    admin.kubectl("taint", "node", "node2", "reserved=yes:NoSchedule")
    try:
        job = submit(**job_spec)
        expect(job, "Unschedulable", "taint", "toleration")
    finally:
        admin.kubectl("taint", "node", "node2", "reserved-")
    expect_recovery(job, "Unschedulable")
