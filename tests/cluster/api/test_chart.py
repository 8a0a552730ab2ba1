"""The chart's objects, as a real API server sees them."""

import json
import re
import subprocess

import pytest
import yaml

from harness import CHECKOUT, ApiError, Kube, wait_for
from harness.chart import CHART, render_chart
from harness.jobs import training_job

WITHOUT_CRDS = {"crds": {"install": False}}


def only(kind, bodies):
    (body,) = [body for body in bodies if body["kind"] == kind]
    return body


def install(kube, tmp_path, **values):
    """Returns a client with the operator's rights."""
    for body in render_chart(kube.namespace, WITHOUT_CRDS | values):
        kube.apply(body)
    operator = Kube(kube.write_kubeconfig_for("ffdl-operator", tmp_path / "kubeconfig"), kube.namespace)
    wait_for("the operator's rights", lambda: operator.get("Secret", "ffdl-operator") is None, tolerate=ApiError)
    return operator


def test_the_operator_sees_every_job_and_no_users_secret(kube, new_namespace, tmp_path):
    users = new_namespace()
    users.create(training_job("theirs", script="true"))
    operator = install(kube, tmp_path, replicas=2)

    wait_for("the job", lambda: operator.within(users.namespace).get("TrainingJob", "theirs"), tolerate=ApiError)
    for namespace, name in ((users.namespace, "ffdl-operator"), (kube.namespace, "another")):
        with pytest.raises(ApiError, match="403"):
            operator.within(namespace).get("Secret", name)
    assert kube.get("PodDisruptionBudget", "ffdl-operator")


@pytest.mark.parametrize(("role", "may_write"), [("view", False), ("edit", True), ("admin", True)])
def test_the_standard_roles_cover_jobs_but_not_their_status(kube, controllers, tmp_path, role, may_write):
    def may(*words):
        user = f"--as=system:serviceaccount:{kube.namespace}:user"
        return kube.kubectl("auth", "can-i", user, *words, check=False).returncode == 0

    install(kube, tmp_path)
    kube.kubectl("create", "rolebinding", "user", f"--clusterrole={role}", f"--serviceaccount={kube.namespace}:user")
    for kind in ("trainingjobs", "trainingsweeps"):
        wait_for(f"the right to list {kind}", lambda kind=kind: may("list", kind))
        wait_for(f"the right to create {kind}", lambda kind=kind: may("create", kind) == may_write)
        assert not may("update", kind, "--subresource=status")
    assert may("patch", "trainingjobs", "--subresource=scale") == may_write


def test_watched_namespaces_need_roles_alone(kube, new_namespace, tmp_path):
    watched, other = new_namespace(), new_namespace()
    values = {"watchNamespaces": [watched.namespace]}
    assert not [body for body in render_chart(kube.namespace, values) if body["kind"].startswith("Cluster")]
    operator = install(kube, tmp_path, **values)

    wait_for("its pods", lambda: operator.within(watched.namespace).list("Pod") == [], tolerate=ApiError)
    with pytest.raises(ApiError, match="403"):
        operator.within(other.namespace).list("Pod")


def test_the_operators_pod_passes_pod_security_restricted(kube, tmp_path):
    install(kube, tmp_path)
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    kube.patch("Namespace", kube.namespace, {"metadata": {"labels": labels}})
    spec = kube.get("Deployment", "ffdl-operator")["spec"]["template"]["spec"]

    def admitted(spec):
        try:
            return kube.create(
                {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec}, dryRun="All"
            )
        except ApiError:
            return None

    wait_for("the policy to take effect", lambda: not admitted(spec | {"securityContext": {}}))
    assert admitted(spec)


def test_the_crds_are_those_in_crds_and_outlive_the_release():
    crds = [body for body in render_chart("ffdl-system", {}) if body["kind"] == "CustomResourceDefinition"]
    sources = [yaml.safe_load(path.read_text()) for path in sorted(CHECKOUT.glob("crds/*.yaml"))]
    assert [crd["spec"] for crd in crds] == [source["spec"] for source in sources]
    assert {crd["metadata"]["annotations"]["helm.sh/resource-policy"] for crd in crds} == {"keep"}
    for crd in crds + sources:
        annotations = crd["metadata"]["annotations"]
        assert annotations["argocd.argoproj.io/sync-options"].split(",") == ["Prune=false", "Delete=false"]
        assert annotations["kustomize.toolkit.fluxcd.io/prune"] == "disabled"


def test_the_operator_listens_on_both_families_and_knows_its_pod():
    own = {"name": "HTTPS_PROXY", "value": "a: b"}
    deployment = only("Deployment", render_chart("a", WITHOUT_CRDS | {"env": [own]}))
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    assert ":8080" in container["args"]
    assert container["env"] == [{"name": "POD_UID", "valueFrom": {"fieldRef": {"fieldPath": "metadata.uid"}}}, own]


def test_helm_tests_pods_go_where_the_operators_do_with_the_resources_given(kube):
    placement = {"nodeSelector": {"pool": "system"}, "tolerations": [{"key": "system", "operator": "Exists"}]}
    resources = {"cpu": "250m", "memory": "256Mi"}
    command = [
        "helm",
        "template",
        CHART,
        "--namespace",
        kube.namespace,
        "--show-only=templates/test.yaml",
        "--values=-",
    ]
    text = subprocess.check_output(command, input=json.dumps(placement | {"test": {"resources": resources}}), text=True)
    bodies = kube.apply_yaml(text)
    pod = only("Pod", bodies)["spec"]
    job = kube.create(yaml.safe_load(only("ConfigMap", bodies)["data"]["job.yaml"]))["spec"]

    assert pod["containers"][0]["resources"]["limits"] == resources and resources.items() <= job["resources"].items()
    for spec in (pod, job["podTemplate"]["spec"]):
        assert spec["nodeSelector"] == placement["nodeSelector"] and placement["tolerations"][0] in spec["tolerations"]


def test_a_changed_configuration_restarts_the_operator():
    before, after = (only("Deployment", render_chart("a", WITHOUT_CRDS | {"nodeLostSeconds": n})) for n in (60, 61))
    assert before["spec"]["template"] != after["spec"]["template"]


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"watchNamespace": ["a"]}, "watchNamespace"),
        ({"queues": {"a": {"gpu": 1}}}, "gpu"),
        ({"test": {"resources": {"cpus": 1}}}, "cpus"),
        ({"queues": {"a": {}}, "defaultQueue": "b"}, "defaultQueue"),
        ({"volcano": {"enabled": True}, "coscheduling": {"enabled": True}}, "one scheduler"),
        ({"timeouts": {"stopSecond": 1}}, "stopSecond"),
        ({"timeouts": {"stopSeconds": 0}}, "stopSeconds"),
        ({"timeouts": {"helperConnectSeconds": 6}}, "helperConnectSeconds is 6, and must be at most helperAnswer"),
        ({"timeouts": {"helperAnswerSeconds": 10}}, "helperAnswerSeconds is 10, and must be below helperSilence"),
        ({"timeouts": {"apiRequestSeconds": 9}}, "at most apiRequestSeconds, which is 9"),
        ({"timeouts": {"apiListSeconds": 9}}, "at most apiListSeconds, which is 9"),
        ({"leaderElection": {"retrySeconds": 10}}, "retrySeconds is 10, and must be below renewSeconds"),
        ({"leaderElection": {"leaseSeconds": 10}}, "renewSeconds is 10, and must be below leaseSeconds"),
        ({"frameworks": {"mine": {"launcher": "torch"}}}, "launcher"),
        ({"frameworks": {"pytorch": {"version": 2.10}}}, "version"),
    ],
)
def test_a_wrong_value_is_refused_by_name(values, named):
    with pytest.raises(ValueError, match=named):
        render_chart("a", values)


def test_values_from_a_release_that_had_no_timeouts_are_taken():
    config = only("ConfigMap", render_chart("a", WITHOUT_CRDS | {"timeouts": None}))["data"]["config.yaml"]
    assert "timeouts" not in json.loads(config)


def test_every_value_has_a_comment():
    lines = (CHART / "values.yaml").read_text().splitlines()
    keys = [number for number, line in enumerate(lines) if re.match(r"\s*\w+:", line)]
    assert keys
    assert [lines[number] for number in keys if not lines[number - 1].lstrip().startswith("#")] == []
