"""The contract of a Workload, under the real Kueue controller and its webhook. The pods' helpers are stand-ins."""

import itertools

import pytest

from children import child_of
from harness import wait_for
from harness.kueue import GROUP, create_queue, kueue_object, running_kueue, submit_to_kueue, workload_conditions

pytest_plugins = ["stand_in_helpers"]
pytestmark = [
    pytest.mark.slow,
    pytest.mark.chart(kueue={"enabled": True}),
    pytest.mark.usefixtures("controllers", "operator"),
]

SMALL = {"script": "true", "resources": {"cpu": 1}}  # Kueue gives no flavor to a pod that asks for nothing
GPU = "nvidia.com/gpu"
ELASTIC = {"script": "true", "resources": {"gpus": 1}, "results": {"s3": {"bucket": "b"}}}
PODS_READY = {"timeout": "20s", "blockAdmission": False, "requeuingStrategy": {"backoffBaseSeconds": 1}}


@pytest.fixture(scope="module")
def kueue(admin, tmp_path_factory):
    with running_kueue(admin, tmp_path_factory.mktemp("kueue"), sees_pods=True, waitForPodsReady=PODS_READY) as process:
        yield process


@pytest.fixture(autouse=True)
def kueues_log(kueue, evidence):
    evidence["Kueue"] = lambda: kueue.output()[-6000:]


def wait_for_condition(job, kind, state):
    __tracebackhide__ = True
    wait_for(f"{kind} to be {state}", lambda: workload_conditions(job), lambda all: all.get(kind) == state, timeout=60)


def wait_for_words(job, words):
    __tracebackhide__ = True
    wait_for(words, job.status, lambda status: words in status.get("message", ""))


def end_pods(job, role="learner"):
    """Plays the kubelet for pods that are being deleted."""
    for pod in wait_for(
        "the pods to be deleted",
        lambda: job.pods(role),
        lambda pods: all("deletionTimestamp" in pod["metadata"] for pod in pods),
    ):
        job.kube.delete("Pod", pod["metadata"]["name"], gracePeriodSeconds=0)


def test_checks_and_flavors_shape_the_pods_and_deactivation_stops_them(kube, run_pods):
    name = kube.namespace
    job = submit_to_kueue(kube, **SMALL, learners=2, roles=[{"name": "ps"}], labels={"priority-class": name})
    job.wait_for("Queued", reason="PriorityClassMissing")
    kube.create(kueue_object("WorkloadPriorityClass", name, value=7))
    wait_for_words(job, "LocalQueue team doesn't exist")

    kube.create(kueue_object("AdmissionCheck", name, spec={"controllerName": "tests"}))
    active = {
        "type": "Active",
        "status": "True",
        "reason": "Active",
        "message": "",
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    }
    kube.patch("AdmissionCheck", name, {"status": {"conditions": [active]}}, "status")
    flavor = {"nodeLabels": {"spot": "yes"}, "tolerations": [{"key": "spot", "operator": "Exists"}]}
    create_queue(kube, flavor, {}, admissionChecksStrategy={"admissionChecks": [{"name": name}]})
    wait_for_words(job, f"waits for admission checks: {name}")
    assert not job.children("StatefulSet")

    [workload] = job.children("Workload")
    assert workload["spec"]["priority"] == 7
    check = workload["status"]["admissionChecks"][0] | {"state": "Ready"}
    check["podSetUpdates"] = [{"name": "learner", "nodeSelector": {"pool": "new"}}, {"name": "ps"}]
    kube.patch("Workload", workload["metadata"]["name"], {"status": {"admissionChecks": [check]}}, "status")
    helpers = run_pods(job, 2) + run_pods(job, 1, role="ps")
    pod = job.pods()[0]["spec"]
    assert pod["nodeSelector"] == {"spot": "yes", "pool": "new"} and flavor["tolerations"][0] in pod["tolerations"]
    wait_for_condition(job, "PodsReady", "True/Started")
    wait_for("all to start", lambda: all(helper.starts for helper in helpers))

    kube.patch("Workload", workload["metadata"]["name"], {"spec": {"active": False}})
    job.wait_for("Queued", reason="Evicted", disruptions=1)
    assert workload_conditions(job)["QuotaReserved"].startswith("True")
    end_pods(job)
    end_pods(job, "ps")
    job.wait_for("Queued", reason="WorkloadInactive")
    wait_for_condition(job, "Admitted", "False/NoReservation")
    kube.patch("Workload", workload["metadata"]["name"], {"spec": {"active": True}})
    wait_for_words(job, "waits for admission checks")
    job.edit(suspend=True)
    wait_for("the Workload to go", lambda: not job.children("Workload"))


def test_pods_that_never_start_are_evicted_and_requeued(kube, run_pods):
    create_queue(kube, {}, {})
    job = submit_to_kueue(kube, **SMALL)
    first = child_of(job, "StatefulSet")
    child_of(job, "StatefulSet", unlike=first, timeout=90)
    [workload] = job.children("Workload")
    assert workload["status"]["schedulingStats"]["evictions"][0]["reason"] == "PodsReadyTimeout"
    assert workload["status"]["accumulatedPastExecutionTimeSeconds"] >= 19
    [helper] = run_pods(job, 1)
    wait_for("it to start", lambda: helper.starts)
    helper.end(3)
    job.wait_for("Failed")
    wait_for_condition(job, "Finished", "True/Failed")


def create_topology(kube, request, quotas):
    name = kube.namespace
    room = {"cpu": "8", "memory": "8Gi", "pods": "10", GPU: "8"}
    status = {"allocatable": room, "capacity": room, "conditions": [{"type": "Ready", "status": "True"}]}
    metadata = {"name": name, "labels": {"pool": name, "rack": "r7"}}
    kube.create({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status})
    request.addfinalizer(lambda: kube.delete("Node", name))
    kube.create(kueue_object("Topology", name, spec={"levels": [{"nodeLabel": "rack"}]}))
    create_queue(kube, {"nodeLabels": {"pool": name}, "topologyName": name}, quotas)


@pytest.mark.parametrize("annotations", [{}, {f"{GROUP}/podset-required-topology": "rack"}], ids=["implied", "asked"])
def test_kueue_lifts_the_gate_of_a_topology(kube, request, annotations):
    create_topology(kube, request, {})
    job = submit_to_kueue(kube, **SMALL, learners=2, podTemplate={"metadata": {"annotations": annotations}})
    assert child_of(job, "StatefulSet")["spec"]["template"]["spec"]["schedulingGates"] == [
        {"name": f"{GROUP}/topology"}
    ]
    pods = wait_for(
        "the gates to go", job.pods, lambda pods: [pod["spec"].get("schedulingGates") for pod in pods] == [None] * 2
    )
    assert [pod["spec"]["nodeSelector"] for pod in pods] == [{"pool": kube.namespace, "rack": "r7"}] * 2


def test_a_default_queue_takes_only_unlabelled_jobs_pods_and_an_orphans_quota_is_freed(kube, submit):
    create_queue(kube, {}, {})
    kube.create(kueue_object("LocalQueue", "default", spec={"clusterQueue": kube.namespace}))
    bare = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "bare"}}
    bare["spec"] = {"containers": [{"name": "c", "image": "i"}]}
    wait_for("Kueue to claim a pod of no job", lambda: kube.create(bare, dryRun="All")["spec"].get("schedulingGates"))

    queued = submit_to_kueue(kube, **SMALL)
    [pod] = wait_for("its pod", queued.pods)
    assert "schedulingGates" not in pod["spec"] and "finalizers" not in pod["metadata"]
    assert len(kube.list("Workload")) == 1
    queued.delete(propagationPolicy="Orphan")
    wait_for("the Workload to go", lambda: not kube.list("Workload"), timeout=90)

    # A job with no label is not ours to queue, and Kueue takes its pods one by one.
    unlabelled = submit("unlabelled", script="true", resources={"cpu": 1000})
    wait_for_words(unlabelled, f"give it the label {GROUP}/queue-name")


def gpus_in_use(kube):
    usage = kube.get("ClusterQueue", kube.namespace).get("status", {}).get("flavorsUsage", [{"resources": []}])
    return sum(int(each["total"]) for each in usage[0]["resources"] if each["name"] == GPU)


def test_an_elastic_jobs_quota_follows_its_size(kube, run_pods):
    helpers = {}

    def runs(learners, pods, quota):
        """Plays the kubelet, and a command that keeps saving, until the job has that size."""

        def advance():
            for pod in kube.list("Pod"):
                if "deletionTimestamp" in pod["metadata"]:
                    kube.delete("Pod", pod["metadata"]["name"], gracePeriodSeconds=0)
                elif pod["metadata"]["uid"] not in helpers:
                    helpers[pod["metadata"]["uid"]] = run_pods.one(pod)
            generation = next(generations)
            for helper in helpers.values():
                helper.update(checkpoint={"generation": generation, "time": 1})
            return job.status().get("learners"), len(job.pods()), gpus_in_use(kube) - other_gpus

        wait_for("that size", advance, lambda seen: seen == (learners, pods, quota), timeout=120, interval=0.5)
        wait_for_condition(job, "PodsReady", "True/Started")

    create_queue(kube, {"nodeLabels": {"pool": "a"}}, {GPU: 6})
    other = submit_to_kueue(kube, "other", script="true", resources={"gpus": 3})
    [others_pod] = wait_for("its pod", other.pods)
    other_gpus, generations = 3, itertools.count(1)
    job = submit_to_kueue(kube, **ELASTIC, learners=4, minLearners=2, learnersMultipleOf=2, spares=1)
    runs("2/4", pods=2, quota=2)  # it was admitted with three, and has no use for one
    wait_for_words(job, "Kueue has admitted 2 pods, and is being asked for more")

    wait_for("it to start", lambda: helpers[others_pod["metadata"]["uid"]].starts)
    helpers[others_pod["metadata"]["uid"]].end(0)
    other.wait_for("Completed")
    other_gpus = 0
    runs("4/4", pods=5, quota=5)
    wait_for("one Workload", lambda: job.children("Workload"), lambda workloads: len(workloads) == 1)
    job.edit(learners=2)
    runs("2/2", pods=3, quota=3)
    job.edit(learners=4)
    runs("4/4", pods=5, quota=5)
    assert job.status()["disruptions"] == 0

    kube.create(kueue_object("WorkloadPriorityClass", kube.namespace, value=7))
    urgent = submit_to_kueue(kube, "urgent", {"priority-class": kube.namespace}, script="true", resources={"gpus": 4})
    other_gpus = 4
    runs("2/4", pods=2, quota=2)
    assert job.status()["disruptions"] == 1 and urgent.pods()
    assert {pod["spec"]["nodeSelector"]["pool"] for pod in job.pods()} == {"a"}


def test_an_elastic_job_in_a_topology_says_that_it_cannot_grow(kube, request, run_pods):
    create_topology(kube, request, {GPU: 2})
    job = submit_to_kueue(kube, **ELASTIC, learners=4, minLearners=1)
    wait_for(
        "the gates to go", job.pods, lambda pods: [pod["spec"].get("schedulingGates") for pod in pods] == [None] * 2
    )
    run_pods(job, 2)
    wait_for_words(job, "Kueue has admitted 2 pods, and cannot enlarge a Workload that has a topology")
    assert len(job.children("Workload")) == 1
