"""An edit that cannot take effect is refused."""

import pytest
import yaml

from harness import CHECKOUT, ApiError
from harness.jobs import training_job

CLAIM = {"pvc": {"claimName": "claim"}}
NFS = {"nfs": {"server": "files", "path": "/export"}}


def pod(**spec):
    return {"spec": spec}


def learner(**fields):
    return pod(containers=[{"name": "learner"} | fields])


# Each is a field, its value before and its value after. None leaves it out.
WHILE_RUNNING = [
    ("suspend", False, True),
    ("backoffLimit", 0, 3),
    ("fatalExitCodes", None, [2]),
    ("startDeadlineSeconds", 5, None),
    ("activeDeadlineSeconds", None, 60),
    ("stallTimeoutSeconds", 5, 6),
    ("hangTimeoutSeconds", 5, 0),
    ("failOnDivergence", None, True),
    ("holdOnFailureSeconds", 0, 60),
    ("excludeNodes", ["node1"], ["node1", "node2"]),
    ("ttlSecondsAfterFinished", None, 0),
    ("description", "a", "b"),
    ("spares", 1, 2),
    ("learnersMultipleOf", None, 1),
]
WHILE_SUSPENDED = [
    ("image", "a", "b"),
    ("script", "a", "b"),
    ("imagePullPolicy", None, "Always"),
    ("imagePullSecrets", [{"name": "a"}], None),
    ("serviceAccountName", None, "a"),
    ("queueName", "a", "b"),
    ("metrics", {"show": ["a"]}, {"progressBars": False}),
    ("priorityClassName", "a", None),
    ("framework", {"name": "a"}, {"launcher": "Torch"}),
    ("terminationGracePeriodSeconds", 30, 60),
    ("env", [{"name": "A"}, {"name": "B"}], [{"name": "B"}, {"name": "A"}]),
    ("env", [{"name": "A", "value": "a"}], [{"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "a"}}}]),
    ("envFrom", [{"secretRef": {"name": "a"}}], [{"configMapRef": {"name": "a"}}]),
    ("resources", {"cpu": 1}, {"cpu": 2}),
    ("resources", {"cpu": "1"}, {"memory": "1"}),
    ("resources", {"extended": {"a/b": 1}}, {"extended": {"a/c": 1}}),
    ("helper", None, {"resources": {"cpu": 1}}),
    ("roles", [{"name": "ps", "image": "a"}], [{"name": "ps", "script": "a"}]),
    ("roles", [{"name": "ps", "resources": {"cpu": 1}}], [{"name": "ps", "resources": {"memory": "1Gi"}}]),
    ("podTemplate", {"metadata": {}}, {"spec": {}}),
    ("podTemplate", {"metadata": {"labels": {"a": "x"}}}, {"metadata": {"labels": {"b": "x"}}}),
    ("podTemplate", pod(nodeSelector={"a": "x"}), pod(nodeSelector={"b": "x"})),
    ("podTemplate", pod(nodeSelector={"a": "x"}), pod(tolerations=[])),
    ("podTemplate", learner(workingDir="/"), learner(tty=True)),
]
NEVER = [
    ("learners", 1, 2),
    ("minLearners", None, 1),
    ("spares", None, 1),
    ("spares", 1, 0),
    ("completeOn", None, "Leader"),
    ("networkIsolation", True, False),
    ("after", [{"name": "a"}], [{"name": "b"}]),
    ("code", {"git": {"url": "http://h"}}, {"git": {"url": "http://h", "revision": "a"}}),
    ("code", None, CLAIM),
    ("code", CLAIM, NFS),
    ("data", [CLAIM | {"name": "a"}], [NFS | {"name": "a"}]),
    ("results", CLAIM, None),
    ("checkpoint", {"restore": "All"}, {"restore": "Latest"}),
    ("workspace", {"size": "1Gi"}, {"size": "2Gi"}),
    ("workspace", {"size": "1Gi"}, {"claimName": "claim"}),
    ("roles", None, [{"name": "ps"}]),
    ("roles", [{"name": "a"}, {"name": "b"}], [{"name": "b"}, {"name": "a"}]),
    ("roles", [{"name": "ps", "replicas": 1}], [{"name": "ps", "replicas": 2}]),
    ("roles", [{"name": "ps"}], [{"name": "ps", "waitForCompletion": True}]),
]


def cases(edits):
    return pytest.mark.parametrize(("field", "before", "after"), edits, ids=lambda value: str(value)[:30])


def create(kube, phase=None, **spec):
    job = kube.create(training_job(**{"image": "busybox", "script": "true"} | spec))
    return kube.patch("TrainingJob", "job", {"status": {"phase": phase}}, "status") if phase else job


def replace(kube, job, **changes):
    spec = {field: value for field, value in (job["spec"] | changes).items() if value is not None}
    return kube.request("PUT", kube.path("TrainingJob", "job"), job | {"spec": spec})


def refusal(kube, job, **changes):
    with pytest.raises(ApiError) as raised:
        replace(kube, job, **changes)
    assert raised.value.status == 422
    return raised.value.message


@cases(WHILE_RUNNING)
def test_limits_change_until_the_job_ends(kube, field, before, after):
    job = replace(kube, create(kube, "Running", **{field: before}), **{field: after})
    assert job["spec"].get(field) == after
    job = kube.patch("TrainingJob", "job", {"status": {"phase": "Failed"}}, "status")
    assert "the job has ended" in refusal(kube, job, **{field: before})


@cases(WHILE_SUSPENDED)
def test_pods_change_only_while_suspended(kube, field, before, after):
    job = create(kube, "Running", **{field: before})
    for also in ({}, {"suspend": True}):
        message = refusal(kube, job, **{field: after} | also)
        assert f"spec.{field}" in message and "set spec.suspend to true first" in message
    resumed = replace(kube, replace(kube, job, suspend=True), **{field: after, "suspend": False})
    assert resumed["metadata"]["generation"] == 3


@cases(NEVER)
def test_shape_and_storage_never_change(kube, field, before, after):
    message = refusal(kube, create(kube, suspend=True, **{field: before}), **{field: after})
    assert f"spec.{field}" in message and "cannot change once the job exists" in message


def test_every_field_has_a_rule_on_edits():
    crd = yaml.safe_load((CHECKOUT / "crds/trainingjobs.yaml").read_text())
    fields = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]
    assert fields.keys() - {field for field, _, _ in WHILE_RUNNING + WHILE_SUSPENDED + NEVER} == {"command", "args"}


def test_only_an_elastic_job_is_scaled_and_only_within_its_range(kube):
    def scale(name, replicas):
        return kube.kubectl("scale", "tj", name, f"--replicas={replicas}", check=False).stderr

    kube.create(training_job("fixed", script="true", spares=1))
    assert "give it spec.minLearners" in scale("fixed", 2)
    job = replace(kube, create(kube, "Running", learners=4, minLearners=3), minLearners=2)
    assert "spec.minLearners is above spec.learners" in scale("job", 1)
    assert not scale("job", 8)
    assert kube.get("TrainingJob", "job")["spec"] == job["spec"] | {"learners": 8}


def test_a_script_gives_way_to_a_command_only_while_suspended(kube):
    job = create(kube)
    assert "spec.command" in refusal(kube, job, script=None, command=["true"])
    assert replace(kube, replace(kube, job, suspend=True), script=None, command=["true"])["spec"]["command"]


def test_args_change_only_while_suspended(kube):
    job = create(kube, "Running", script=None, command=["true"])
    assert "spec.args can change only" in refusal(kube, job, args=["a"])
    assert replace(kube, replace(kube, job, suspend=True), args=["a"])["spec"]["args"] == ["a"]


@pytest.mark.parametrize("phase", [None, "Running"])
def test_a_status_sent_with_an_edit_does_not_let_it_through(kube, phase):
    job = create(kube, phase) | {"status": {"phase": "Pending"}}
    assert "spec.learners cannot change" in refusal(kube, job, learners=2)
    assert "spec.image can change only" in refusal(kube, job, image="other")
    edited = job | {"spec": job["spec"] | {"learners": 2}}
    assert kube.request("PUT", kube.path("TrainingJob", "job", "status"), edited)["spec"] == job["spec"]


def test_an_edit_of_a_job_with_a_whole_status_is_refused(kube):
    create(kube)
    time = "2026-01-02T03:04:05Z"
    status = {"phase": "Running", "startTime": time, "metrics": {"loss": "NaN"}, "attempts": [{"startTime": time}]}
    status["conditions"] = [{"type": kind, "status": "True", "lastTransitionTime": time} for kind in ("A", "B")]
    status["controller"] = {"boundPods": ["a"], "placement": {"learner": {"weight": 0.5}}}
    job = kube.patch("TrainingJob", "job", {"status": status}, "status")
    assert "spec.learners cannot change" in refusal(kube, job, learners=2)


def test_a_finished_job_cannot_trade_one_field_for_another(kube):
    job = create(kube, "Completed", stallTimeoutSeconds=5)
    assert "kubectl ffdl rerun" in refusal(kube, job, stallTimeoutSeconds=None, activeDeadlineSeconds=5)


@pytest.mark.parametrize("phase", ["Running", "Completed"])
def test_labels_annotations_and_status_stay_editable(kube, phase):
    every_field = {field: before for field, before, _ in NEVER + WHILE_SUSPENDED if before is not None}
    create(kube, phase, **every_field | {"resources": {"cpu": 0.5, "memory": "1Gi"}})
    kube.patch("TrainingJob", "job", {"status": {"message": "again"}}, "status")
    job = kube.patch("TrainingJob", "job", {"metadata": {"labels": {"a": "b"}, "annotations": {"c": "d"}}})
    assert job["metadata"]["labels"] == {"a": "b"} and job["metadata"]["generation"] == 1
