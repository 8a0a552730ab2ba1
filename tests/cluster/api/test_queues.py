"""The chart's queues. Pods do not run, or have stand-ins for their helpers."""

import collections
import contextlib
import json
import random
import statistics
import threading
import time

import pytest

from harness import ApiError, holds_for, wait_for
from harness.jobs import Job, training_job

pytest_plugins = ["operator_fixtures", "stand_in_helpers"]
pytestmark = pytest.mark.usefixtures("controllers")

LIMITS = {"jobs": 5, "gpus": 16, "gpusByType": {"A100": 8}}


@pytest.fixture
def priority_class(kube):
    made = []

    def make(value):
        made.append(f"{kube.namespace}-{value}")
        kube.create(
            {
                "apiVersion": "scheduling.k8s.io/v1",
                "kind": "PriorityClass",
                "metadata": {"name": made[-1]},
                "value": value,
            }
        )
        return made[-1]

    yield make
    for name in made:
        kube.delete("PriorityClass", name)


def holds_place(job):
    return job.get("status", {}).get("controller", {}).get("holdsPlace", False)


@pytest.fixture
def pod_history(kube):
    """Returns every set of pods that the namespace has had, as the API server ordered them, once all are gone."""
    states, is_over = [{}], threading.Event()

    def follow(version):
        while not is_over.is_set():
            path = f"{kube.path('Pod')}?watch=true&timeoutSeconds=2&resourceVersion={version}"
            for event in map(json.loads, kube.kubectl("get", "--raw", path).stdout.splitlines()):
                assert event["type"] != "ERROR", event
                metadata = event["object"]["metadata"]
                version = metadata["resourceVersion"]
                if event["type"] == "ADDED":
                    states.append(states[-1] | {metadata["uid"]: event["object"]})
                elif event["type"] == "DELETED":
                    states.append({uid: pod for uid, pod in states[-1].items() if uid != metadata["uid"]})

    def history(uids):
        wait_for("the last delete", lambda: uids <= set().union(*states) and not states[-1])
        return [[pod for uid, pod in state.items() if uid in uids] for state in states]

    since = kube.request("GET", kube.path("Pod"))["metadata"]["resourceVersion"]
    threading.Thread(target=follow, args=(since,), daemon=True).start()
    yield history
    is_over.set()


def job_of(pod):
    return pod["metadata"]["labels"]["ffdl.dev/job-name"]


def use_of(pods):
    def gpus(only=None):
        specs = [pod["spec"] for pod in pods if only in (None, *pod["spec"]["nodeSelector"].values())]
        return sum(int(spec["containers"][0]["resources"]["limits"]["nvidia.com/gpu"]) for spec in specs)

    return len(set(map(job_of, pods))), gpus(), gpus("A100")


class Nodes:
    """Plays the scheduler, the kubelets and the commands. Pods take their time to go, and commands to end."""

    def __init__(self, kube, run_pod, chance):
        self.kube, self.run_pod, self.chance = kube, run_pod, chance
        self.helpers = {}  # by their pods' UIDs, with their jobs' names
        self.generations = collections.Counter()
        self.ending = set()

    def advance(self):
        pods = self.kube.list("Pod")
        for pod in pods:
            uid = pod["metadata"]["uid"]
            if "deletionTimestamp" in pod["metadata"]:
                if uid in self.helpers and self.chance.random() < 0.4:
                    self.kube.delete("Pod", pod["metadata"]["name"], gracePeriodSeconds=0)
                    threading.Thread(target=self.helpers[uid][1].shutdown).start()
                elif uid not in self.helpers:
                    self.kube.delete("Pod", pod["metadata"]["name"], gracePeriodSeconds=0)
            elif uid not in self.helpers:
                with contextlib.suppress(ApiError):  # it has just been deleted
                    self.helpers[uid] = job_of(pod), self.run_pod(pod)
            elif self.helpers[uid][1].report.get("started") and not self.helpers[uid][1].report.get("stored"):
                self.train(*self.helpers[uid])
        return pods

    def train(self, job, helper):
        if helper.order.get("learner", 1) == 1:
            self.generations[job] += 1
            helper.update(checkpoint={"generation": self.generations[job], "time": 1})
            if self.chance.random() < 0.15:
                self.ending.add(job)
        if job in self.ending:
            helper.end(0)


SIZES = [
    {"learners": 1},
    {"learners": 2},
    {"learners": 1, "spares": 1},
    {"learners": 4, "minLearners": 1},
    {"learners": 4, "minLearners": 2, "learnersMultipleOf": 2, "spares": 1},
]


@pytest.mark.parametrize("count", [10, pytest.param(200, marks=[pytest.mark.slow, pytest.mark.timeout(1800)])])
def test_no_limit_is_passed_though_the_operator_is_killed(
    prepare_operator, kube, submit, priority_class, pod_history, run_pods, count
):
    chance = random.Random(count)
    classes = [None, priority_class(10), priority_class(20)]
    operator = prepare_operator(queues={"main": LIMITS}, defaultQueue="main")
    operator.env["POD_UID"] = "one-pod"  # so that it takes its Lease back at once, as a restarted container does
    operator.start()
    for number in range(count):
        submit(
            f"job-{number}",
            script="true",
            resources={"gpus": chance.choice([1, 2, 4]), "gpuType": chance.choice(["A100", "T4"])},
            results={"s3": {"bucket": "b"}},
            priorityClassName=chance.choice(classes),
            **chance.choice(SIZES),
        )

    nodes = Nodes(kube, run_pods.one, chance)

    def run_until(ending):
        wait_for(
            "more jobs to end", nodes.advance, lambda _: len(nodes.ending) >= ending, timeout=15 * count, interval=0.2
        )

    run_until(count // 2)
    operator.kill()
    operator.start()
    run_until(count)
    wait_for("the last pods to go", nodes.advance, lambda pods: not pods)

    statuses = [job["status"] for job in kube.list("TrainingJob")]
    assert [(status["phase"], status["restarts"]) for status in statuses] == [("Completed", 0)] * count
    ranks = [(job, *start) for job, helper in nodes.helpers.values() if helper.takes_ranks for start in helper.ranks]
    assert ranks and len(ranks) == len(set(ranks))
    # A StatefulSet's controller that lags may make a pod that is no longer wanted. It is never called.
    called = {uid for uid, (_, helper) in nodes.helpers.items() if helper.calls}
    jobs, gpus, of_type = map(max, zip(*map(use_of, pod_history(called)), strict=True))
    resizes = sum(attempt.get("reason") == "Resized" for status in statuses for attempt in status["attempts"])
    print(f"{len(called)} pods, {resizes} resizes; at most {jobs} jobs, {gpus} GPUs, {of_type} of the limited type")
    assert 1 < jobs <= LIMITS["jobs"] and gpus <= LIMITS["gpus"] and of_type <= LIMITS["gpusByType"]["A100"]


@pytest.mark.slow
def test_the_next_of_200_is_admitted_as_room_is_freed(start_operator, kube, submit):
    """Prints how long that takes; run it with -s."""
    start_operator(queues={"main": {"jobs": 1}}, defaultQueue="main")
    jobs = [submit(f"job-{number}", script="true") for number in range(200)]
    wait_for("the last one's place", lambda: "101 to 200" in jobs[-1].status().get("message", ""))
    waits = []
    for job, following in zip(jobs[:40], jobs[1:], strict=False):
        assert holds_place(job.get()) and not holds_place(following.get())
        start = time.monotonic()
        job.delete()
        wait_for("the next", following.get, holds_place, interval=0.005)
        waits.append(time.monotonic() - start)
    print(f"from a delete to the next admission: median {statistics.median(waits):.3f} s, most {max(waits):.3f} s")


def test_order_is_by_priority_and_then_age_over_all_namespaces(
    start_operator, kube, new_namespace, submit, priority_class
):
    other = new_namespace()
    start_operator(queues={"main": {"jobs": 1, "gpus": 4}}, watchNamespaces=[kube.namespace, other.namespace])
    queued = {"script": "true", "queueName": "main"}
    first = submit("a", **queued)
    first.wait_for("Pending")
    old = Job(other, other.create(training_job("b", **queued)))
    young = submit("c", **queued)
    urgent = submit("d", **queued, priorityClassName=f"{kube.namespace}-5")
    huge = submit("e", **queued, resources={"gpus": 5})
    lost = submit("f", script="true", queueName="nonesuch")
    assert "needs 5, and queue main allows 4 GPUs" in huge.wait_for("Queued", reason="ExceedsQueue")["message"]
    lost.wait_for("Queued", reason="QueueMissing")
    urgent.wait_for("Queued", reason="PriorityClassMissing")
    priority_class(5)
    for place, job in enumerate((urgent, old, young), 1):
        job.wait_for(message=f"Place {place} in queue main, waiting for 1 of its 1 running jobs.")
        assert not job.leftovers()

    for job, following in ((first, urgent), (urgent, old), (old, young)):
        job.edit(suspend=True)
        following.wait_for("Pending")
    lost.edit(suspend=True)
    lost.edit(queueName="main")
    lost.edit(suspend=False)
    lost.wait_for("Queued", reason="WaitingInQueue")


def test_a_queue_works_with_roles_alone_but_not_while_a_namespace_is_unread(
    prepare_operator, kube, new_namespace, submit
):
    other = new_namespace()
    namespaces = [kube.namespace, other.namespace]
    operator = prepare_operator(
        queues={"main": {"jobs": 1}}, watchNamespaces=namespaces, rbac={"readPriorityClasses": False}
    )
    [binding] = other.list("RoleBinding")
    other.delete("RoleBinding", binding["metadata"]["name"])
    operator.start()
    job = submit(script="true", queueName="main", priorityClassName="unread")
    assert other.namespace in job.wait_for("Queued", reason="QueueUnavailable")["message"]
    holds_for(0.5, "it has no children", job.leftovers, lambda left: not left)
    other.create(
        binding | {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", "metadata": {"name": "back"}}
    )
    job.wait_for("Pending")
