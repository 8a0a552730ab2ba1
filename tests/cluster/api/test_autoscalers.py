"""What autoscalers read and write, on a real API server. No autoscaler runs: the test records their Events."""

from datetime import UTC, datetime

import pytest

from harness import wait_for
from harness.waiting import holds_for

pytest_plugins = ["operator_fixtures", "stand_in_helpers"]
pytestmark = pytest.mark.usefixtures("controllers")

KARPENTER = "karpenter.sh/do-not-disrupt"
AUTOSCALER = "cluster-autoscaler.kubernetes.io/safe-to-evict"
SAYINGS = {
    "cluster-autoscaler": [
        ("Normal", "TriggeredScaleUp", "pod triggered scale-up: [{gpus 1->2 (max: 2)}]"),
        ("Normal", "NotTriggerScaleUp", "pod didn't trigger scale-up: 1 in backoff after failed scale-up"),
    ],
    "karpenter": [
        ("Normal", "Nominated", "Pod should schedule on: nodeclaim/gpus-7x2kq"),
        ("Warning", "FailedScheduling", "Failed to schedule pod, all available instance types exceed limits"),
    ],
}


def tell(kube, pod, source, saying):
    about = {"kind": "Pod"} | {key: pod["metadata"][key] for key in ("namespace", "name", "uid")}
    event = dict(zip(("type", "reason", "message"), saying, strict=True)) | {
        "involvedObject": about,
        "source": {"component": source},
        "lastTimestamp": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
    }
    kube.create({"apiVersion": "v1", "kind": "Event", "metadata": {"generateName": "said-"}} | event)


def refuse(kube, pod):
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "1 Insufficient cpu."}
    kube.patch("Pod", pod["metadata"]["name"], {"status": {"conditions": [condition]}}, "status")


def protections(job):
    return [tuple(pod["metadata"]["annotations"].get(key) for key in (KARPENTER, AUTOSCALER)) for pod in job.pods()]


@pytest.mark.chart(placementTimeoutSeconds=1)
def test_half_placed_jobs_wait_for_as_long_as_an_autoscaler_promises_a_node(operator, kube, submit, run_pods):
    jobs = {source: submit(source, script="true", learners=2) for source in SAYINGS}
    pods = {source: wait_for("its pods", job.pods, lambda pods: len(pods) == 2) for source, job in jobs.items()}
    for source, (promise, _) in SAYINGS.items():
        refuse(kube, pods[source][1])
        tell(kube, pods[source][1], source, promise)
    for source, (promise, _) in SAYINGS.items():
        assert promise[2] in jobs[source].wait_for("Pending", reason="WaitingForNode")["message"]
        run_pods.one(pods[source][0])
        tell(kube, pods[source][1], "default-scheduler", ("Warning", "FailedScheduling", "0/1 nodes are available"))
    for job in jobs.values():
        wait_for("the bound", lambda job=job: "keeps its other pods until" in job.status()["message"])
    holds_for(2, "they wait", lambda: all(job.status()["reason"] == "WaitingForNode" for job in jobs.values()))

    for source, (_, refusal) in SAYINGS.items():
        tell(kube, pods[source][1], source, refusal)
    for source, (_, refusal) in SAYINGS.items():
        assert refusal[2] in jobs[source].wait_for("Queued", reason="PartlyPlaced")["message"]


@pytest.mark.slow
@pytest.mark.chart(placementTimeoutSeconds=1)
def test_a_job_waits_for_a_lost_pods_node_until_another_job_lacks_room(operator, kube, submit, run_pods):
    job = submit(script="true", learners=2)
    run_pods(job, 2)
    job.wait_for("Running")
    lost = job.pods()[1]["metadata"]
    kube.kubectl("delete", "pod", lost["name"], "--force")
    refuse(kube, kube.wait_for("Pod", lost["name"], lambda pod: pod and pod["metadata"]["uid"] != lost["uid"]))
    wait_for("the bound", lambda: "keeps its other pods until" in job.status()["message"])
    holds_for(2, "it waits", lambda: job.status()["phase"] == "Restarting")
    refuse(kube, wait_for("its pod", submit("rival", script="true").pods)[0])
    job.wait_for("Queued", reason="PartlyPlaced")


def test_pods_are_protected_until_they_are_held_and_a_template_has_the_last_word(operator, submit, run_pods):
    held = {"script": "true", "holdOnFailureSeconds": 600}
    plain = submit("plain", **held)
    own = submit("own", **held, podTemplate={"metadata": {"annotations": {KARPENTER: "true"}}})
    helpers = run_pods(plain, 1) + run_pods(own, 1)
    wait_for("both to start", lambda: all(helper.starts for helper in helpers))
    assert protections(plain) == protections(own) == [("true", "false")]
    for helper in helpers:
        helper.end(1)
    wait_for("the held pod", lambda: protections(plain), [(None, "true")].__eq__)
    wait_for("the other", lambda: protections(own), [("true", "true")].__eq__)


def test_a_pod_is_protected_again_when_its_command_starts(start_operator, submit, run_pods):
    def cannot_load(handler):
        handler.reply(handler.server.report | {"loaded": False, "trouble": {"reason": "StoreUnavailable"}})

    start_operator(placementTimeoutSeconds=1)
    job = submit(script="true")
    [helper] = run_pods(job, 1, cannot_load)
    wait_for("the idle pod", lambda: protections(job), [(None, "true")].__eq__)
    helper.update(step=1)
    helper.mischief = None
    job.wait_for("Running")
    wait_for("its protection", lambda: protections(job), [("true", "false")].__eq__)


def test_a_patch_that_is_refused_is_not_repeated_and_holds_nothing_up(prepare_operator, proxy, kube, submit, run_pods):
    operator = prepare_operator(proxy).start().wait_until_ready()
    for role in kube.list("Role"):
        rules = [
            rule | {"verbs": [verb for verb in rule["verbs"] if verb != "patch"]}
            if "pods" in rule["resources"]
            else rule
            for rule in role["rules"]
        ]
        kube.patch("Role", role["metadata"]["name"], {"rules": rules})
    job = submit(script="true", holdOnFailureSeconds=600)
    [helper] = run_pods(job, 1)
    wait_for("it to start", lambda: helper.starts)
    helper.end(1)
    job.wait_for("Failed")
    operator.wait_until("the refusal", lambda: "patch was refused" in operator.output())
    kube.patch("TrainingJob", job.name, {"metadata": {"annotations": {"note": "plan again"}}})
    holds_for(1, "one try", lambda: [method for method, _ in proxy.writes()].count("PATCH"), (1).__eq__)


def test_a_patch_that_a_policy_undoes_is_not_repeated(prepare_operator, proxy, kube, submit, run_pods):
    # To its sender, a dry run is like a write that a mutating webhook takes back.
    proxy.intercept = lambda request: request.query.update(dryRun="All") if request.method == "PATCH" else None
    prepare_operator(proxy).start().wait_until_ready()
    job = submit(script="true", holdOnFailureSeconds=600)
    [helper] = run_pods(job, 1)
    wait_for("it to start", lambda: helper.starts)
    helper.end(1)
    job.wait_for("Failed")
    wait_for("the patch", lambda: any(each.method == "PATCH" and each.status == 200 for each in proxy.requests))
    kube.patch("TrainingJob", job.name, {"metadata": {"annotations": {"note": "plan again"}}})
    holds_for(1, "one try", lambda: [method for method, _ in proxy.writes()].count("PATCH"), (1).__eq__)
