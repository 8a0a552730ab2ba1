"""Makes the files of this folder: what the operator of commit 5b41e4b stores, with jobs in each state.

Build that commit, copy this file into its tests/cluster/api, and name it to pytest there. Each file's first line has
the time, the chart's values and the stand-in helpers' state; each other line is an object as the API server gave it.
"""

import json
import time
from pathlib import Path

import pytest

from harness import ApiError, wait_for
from harness.jobs import Job
from harness.kueue import GROUP, kueue_object, submit_to_kueue
from harness.sweeps import Sweep, training_sweep

pytest_plugins = ["stand_in_helpers"]
pytestmark = pytest.mark.usefixtures("controllers")

KINDS = ["TrainingSweep", "TrainingJob", "Service", "NetworkPolicy", "PersistentVolumeClaim", "Pod", "StatefulSet"]
ONE_AT_A_TIME = pytest.mark.chart(queues={"one": {"jobs": 1}}, defaultQueue="one")
IN_WORKSPACE = {"script": "true", "workspace": {"size": "1Gi"}, "results": {"s3": {"bucket": "models"}}}


@pytest.fixture(scope="module")
def controllers(control_plane):
    """Less the one that deletes pods whose node does not exist."""
    control_plane.controller_manager.command.append("--controllers=*,-pod-garbage-collector-controller")
    control_plane.start_controllers()


@pytest.fixture
def helpers():
    return []


@pytest.fixture
def start(run_pods, helpers):
    def start(job, count=1, attempt=1, **options):
        started = run_pods(job, count, **options)
        helpers.extend(started)
        wait_for("the attempt", lambda: not attempt or all(attempt in helper.starts for helper in started))
        return started

    return start


@pytest.fixture(autouse=True)
def more_objects(operator, kube, chart_values, helpers, request):
    """Pairs of a kind and a name, to save with the usual kinds once the state is reached."""
    yield (names := [])
    time.sleep(0.5)
    assert operator.stop() == 0
    names += [(kind, each["metadata"]["name"]) for kind in KINDS for each in kube.list(kind)]
    objects = [kube.get(*name) for name in names]
    for metadata in (each["metadata"] for each in objects):
        del metadata["resourceVersion"], metadata["managedFields"]
    uids = [each["metadata"]["uid"] for each in objects]
    live = [helper for helper in helpers if helper.report["podUID"] in uids]
    states = [{"report": helper.report, "starts": helper.starts} for helper in live]
    head = {"time": int(time.time()), "chart": chart_values, "helpers": states}
    text = "".join(json.dumps(each, separators=(",", ":")) + "\n" for each in [head, *objects])
    text = text.replace(kube.namespace, "the-namespace").replace('"n"', '"the-node"')
    Path(__file__).with_name(request.node.name.removeprefix("test_") + ".jsonl").write_text(text)


def remove_pods(job, role="learner"):
    """Plays the kubelet for pods that are being deleted."""
    for pod in job.pods(role):
        name = pod["metadata"]["name"]
        job.kube.wait_for("Pod", name, lambda pod: "deletionTimestamp" in pod["metadata"])
        job.kube.delete("Pod", name, gracePeriodSeconds=0)


def load_workspace(job, start):
    start(job, attempt=None, role="helper")
    remove_pods(job, "helper")


def reporting(**fields):
    return lambda handler: handler.reply(handler.server.report | fields)


@ONE_AT_A_TIME
def test_queued(submit, start):
    start(submit("running", script="true"))
    submit("queued", script="true", queueName="one").wait_for("Queued", reason="WaitingInQueue")


@ONE_AT_A_TIME
def test_admitted(submit):
    wait_for("its pod", submit("admitted", script="true", startDeadlineSeconds=600).pods)
    submit("queued", script="true").wait_for("Queued", reason="WaitingInQueue")


def test_starting(submit, start):
    job = submit("starting", **IN_WORKSPACE)
    load_workspace(job, start)
    start(job, attempt=None, mischief=reporting(loaded=False, transfer={"what": "code", "totalBytes": 9}))
    job.wait_for("Downloading")


def test_running(submit, start):
    job = submit("running", script="true", learners=2, results={"s3": {"bucket": "models"}})
    start(job, 2)[1].end(0)
    wait_for("one to finish", lambda: job.status()["controller"].get("finished"))


def test_restarting(submit, start):
    job = submit("restarting", script="true", learners=2, backoffLimit=1)
    slow, failing = start(job, 2)
    slow.obey = lambda order: None
    failing.end(3)
    job.wait_for("Restarting", restarts=1)


@pytest.mark.chart(maxDisruptions=1)
def test_disrupted(kube, submit, start):
    job = submit("disrupted", script="true")
    start(job)
    kube.delete("Pod", job.pods()[0]["metadata"]["name"], gracePeriodSeconds=0)
    start(job, attempt=2)


@pytest.mark.chart(timeouts={"idlePodsSeconds": 2, "requeueSeconds": 5})
def test_backing_off(submit, start):
    job = submit("backing-off", script="true")
    start(
        job, attempt=None, mischief=reporting(loaded=False, trouble={"reason": "StoreUnavailable", "message": "down"})
    )
    job.wait_for("Queued", reason="StoreUnavailable")
    remove_pods(job)


def test_suspended(submit, start):
    jobs = [submit("suspended", script="true"), submit("nearly-late", script="true", activeDeadlineSeconds=32)]
    for job in jobs:
        start(job)
    time.sleep(30)
    for job in jobs:
        job.edit(suspend=True)
    for job in jobs:
        remove_pods(job)


def test_pinned(submit, start):
    source = submit("source", script="true", results={"s3": {"bucket": "models"}})
    start(submit("awaited", script="true"))
    job = submit(
        "pinned", script="true", data=[{"name": "model", "job": {"name": "source"}}], after=[{"name": "awaited"}]
    )
    start(source)[0].end(0)
    wait_for("the pin", lambda: job.status().get("controller", {}).get("sources"))
    remove_pods(source)
    source.delete()


def test_storing(submit, start):
    for name, code in {"succeeded": 0, "failed": 3}.items():
        job = submit(name, backoffLimit=0, **IN_WORKSPACE)
        load_workspace(job, start)
        start(job)[0].end(code)
        remove_pods(job)
        start(job, attempt=None, role="helper")
        job.wait_for("Storing", message="The store pod is uploading the results.")


@ONE_AT_A_TIME
def test_holding(submit, start):
    job = submit("holding", script="true", backoffLimit=0, holdOnFailureSeconds=600)
    start(job)[0].end(3)
    job.wait_for("Failed")
    submit("queued", script="true").wait_for("Queued", reason="WaitingInQueue")


def test_completed(submit, start):
    job = submit("completed", script="true", results={"hostPath": {"path": "/models"}})
    start(job)[0].end(0)
    remove_pods(job)
    job.wait_until_cleared()


def test_sweep(kube, start):
    sweep = Sweep(kube, training_sweep())

    def start_trial(number):
        job = Job(kube, wait_for("its job", lambda: sweep.jobs()[number - 1 :])[0])
        [helper] = start(job)
        helper.update(step=1, metrics=[{"name": "loss", "value": str(number)}])
        return job, helper

    job, helper = start_trial(1)
    helper.end(0)
    remove_pods(job)
    start_trial(2)


def test_sweep_suspended(kube):
    sweep = Sweep(kube, training_sweep(maxTrials=1))
    job = Job(kube, wait_for("its job", sweep.jobs)[0])
    wait_for("its pod", job.pods)
    sweep.edit(suspend=True)
    wait_for("its pod to go", lambda: not job.pods())


def test_sweep_failing(kube, start):
    sweep = Sweep(kube, training_sweep(job={"backoffLimit": 0}, parallelTrials=2, maxFailedTrials=0))
    first, second = (Job(kube, job) for job in wait_for("its jobs", sweep.jobs, lambda jobs: len(jobs) == 2))
    start(second)[0].obey = lambda order: None
    start(first)[0].end(3)
    remove_pods(first)
    second.wait_for("Suspended")


@pytest.fixture(scope="module")
def kueues_crds(admin):
    """With no schema, and no Kueue."""
    names = []
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1beta2", "served": True, "storage": True, "schema": schema, "subresources": {"status": {}}}
    for kind in ("Workload", "ResourceFlavor", "WorkloadPriorityClass"):
        plural = kind.lower() + ("es" if kind.endswith("s") else "s")
        spec = {"group": GROUP, "names": {"plural": plural, "kind": kind}, "versions": [version]}
        spec["scope"] = "Namespaced" if kind == "Workload" else "Cluster"
        crd = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": spec}
        admin.create(crd | {"metadata": {"name": f"{plural}.{GROUP}"}})
        wait_for(kind, lambda kind=kind: admin.list(kind) is not None, tolerate=ApiError)
        names.append((crd["kind"], f"{plural}.{GROUP}"))
    return names


@pytest.mark.chart(kueue={"enabled": True})
def test_kueue(kueues_crds, kube, start, more_objects):
    kube.create(kueue_object("ResourceFlavor", "spot", spec={"nodeLabels": {"spot": "yes"}}))
    more_objects += [*kueues_crds, ("ResourceFlavor", "spot")]
    now = {"status": "True", "lastTransitionTime": time.strftime("%FT%TZ", time.gmtime()), "message": ""}
    admission = {"clusterQueue": "team", "podSetAssignments": [{"name": "learner", "flavors": {"cpu": "spot"}}]}
    status = {
        "admission": admission,
        "conditions": [now | {"type": t, "reason": t} for t in ("QuotaReserved", "Admitted")],
    }
    for name in ("admitted", "running"):
        job = submit_to_kueue(kube, name, script="true", resources={"cpu": 1})
        [workload] = wait_for("its Workload", lambda job=job: job.children("Workload"))
        kube.patch("Workload", workload["metadata"]["name"], {"status": status}, "status")
        more_objects.append(("Workload", workload["metadata"]["name"]))
        wait_for("its pod", job.pods)
    start(job)
