"""Jobs from start to verdict. Pods are real objects, but their helpers are stand-ins on loopback addresses."""

import time
from collections import Counter

import pytest

from children import child_of
from harness import wait_for

pytest_plugins = ["operator_fixtures", "stand_in_helpers"]
pytestmark = pytest.mark.usefixtures("controllers")


def floods(handler):
    while True:
        handler.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n" + b"x" * 65536)


def drips(handler):
    handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n")
    while True:
        handler.wfile.write(b" ")
        time.sleep(0.2)


def flaps(handler):
    """Never holds a call, and has a new trouble each time."""
    helper = handler.server
    reason = ("LoadFailed", "Made\nUp")[helper.calls % 2]
    trouble = {"reason": reason, "message": "x" * 9000}
    handler.reply(helper.report | {"revision": str(helper.calls), "loaded": False, "trouble": trouble})


def impersonates(pod):
    lie = {"podUID": pod["metadata"]["uid"], "trouble": {"reason": "StoreFailed", "isFinal": True}, "receipt": 1}
    return lambda handler: handler.reply(handler.server.report | lie)


def series(operator):
    lines = operator.get("/metrics")[1].splitlines()
    return {name: float(value) for name, _, value in (line.rpartition(" ") for line in lines if line[0] != "#")}


def test_a_job_restarts_once_and_completes_beside_helpers_that_flood_drip_flap_and_lie(operator, submit, run_pods):
    start = time.monotonic()
    job = submit(script="true", learners=2, backoffLimit=1)
    helpers = run_pods(job, 2)
    mischiefs = {"floods": floods, "drips": drips, "flaps": flaps, "lies": impersonates(job.pods()[0])}
    others = {name: submit(name, script="true") for name in mischiefs}
    hostile = [helper for name, other in others.items() for helper in run_pods(other, 1, mischiefs[name])]
    wait_for("each to be called", lambda: all(helper.calls for helper in hostile))
    wait_for("the flapping to pass its burst", lambda: hostile[2].calls > 20)
    job.wait_for("Running", attempt=1)
    wait_for("both to start", lambda: all(helper.starts for helper in helpers))
    helpers[1].end(3)
    wait_for("both to start again", lambda: all(len(helper.starts) == 2 for helper in helpers))
    for helper in helpers:
        helper.end(0)
    assert job.wait_for("Completed")["restarts"] == 1
    assert [helper.starts for helper in helpers] == [[1, 2], [1, 2]]
    wait_for("the set to go", lambda: not job.children("StatefulSet"))

    assert max(helper.calls for helper in hostile) <= 21 + 2 * (time.monotonic() - start)
    assert {other.status()["phase"] for other in others.values()} == {"Pending"}
    flapping = others["flaps"].status()
    assert flapping["reason"] in ("LoadFailed", "HelperFailed") and len(flapping["message"]) <= 1024
    counted = series(operator)
    assert counted['ffdl_restarts_total{reason="CommandFailed"}'] == 1
    assert counted['ffdl_jobs_finished_total{phase="Completed",reason=""}'] == 1
    assert counted['ffdl_phase_duration_seconds_count{phase="Running"}'] == 2
    assert sum(value for name, value in counted.items() if name.startswith('ffdl_jobs{phase="Pending"')) == 4


def test_a_job_goes_back_a_generation_and_tells_what_a_vanished_pod_took(operator, kube, submit, run_pods):
    def restored(hints):
        number = 0 if hints.get("rejected") else 2
        head = {"generation": number, "time": number and 2**62, "step": 10 * number, "bytes": 5}
        return {"checkpoint": head | {"hasRestored": True, "restored": number, "isOnTrial": number == 2}}

    def started(attempt):
        wait_for(f"attempt {attempt}", lambda: all(attempt in helper.starts for helper in helpers))
        return job.status()

    job = submit(script="true", learners=2, results={"s3": {"bucket": "b"}}, completeOn="Leader")
    helpers = run_pods(job, 2, restored=restored)
    assert started(1)["checkpoint"] == {"generation": 2, "time": "9999-12-31T23:59:59Z", "step": 20, "bytes": 5}
    helpers[1].end(137, processKilled=True)
    status = started(2)
    assert helpers[0].hints == {"rejected": 2, "wasCutShort": True}
    assert [attempt["restoredGeneration"] for attempt in status["attempts"]] == [2, 0]
    assert (status["restarts"], status["attempts"][0]["reason"], "checkpoint" in status) == (
        0,
        "CheckpointRejected",
        False,
    )

    # The worker never answers the order to stop, and its pod goes between two plans.
    helpers[1].obey = lambda order: None
    helpers[1].update(checkpoint={"isPending": True}, warnings=[{"reason": "ResultsConflict", "message": "a.txt"}])
    helpers[0].end(0)
    job.wait_for("Storing", warningSummary="CheckpointRejected,ResultsConflict")
    worker = job.pods()[1]["metadata"]["name"]
    kube.kubectl("delete", "pod", worker, "--force")
    status = job.wait_for("Completed")
    reasons = ["CheckpointRejected", "ResultsConflict", "CheckpointLost", "ResultsIncomplete"]
    assert [warning["reason"] for warning in status["warnings"]] == reasons
    assert worker in status["warnings"][-1]["message"] and ",".join(reasons) in status["message"]

    def told():
        return Counter(event["reason"] for event in kube.list("Event", fields="type=Warning"))

    events = wait_for("the Events", told, lambda events: all(events[reason] for reason in reasons))
    assert [events[reason] for reason in reasons] == [1] * 4


def test_a_job_costs_few_writes_and_shows_its_training_in_the_metrics(prepare_operator, proxy, submit, run_pods):
    operator = prepare_operator(proxy, metrics={"perJob": True}).start().wait_until_ready()
    proxy.requests.clear()
    job = submit(script="true", learners=2, resources={"gpus": 2})
    helpers = run_pods(job, 2)
    wait_for("both to start", lambda: all(helper.starts for helper in helpers))
    metrics = [{"name": 'lo"ss', "value": "0.25"}]
    helpers[0].update(step=1, totalSteps=4, metrics=metrics, milestones=[{"name": "1", "value": "0.25"}])
    job.wait_for(milestones={"1": "0.25"})
    labels = f'job_namespace="{job.kube.namespace}",training_job="job"'
    counted = wait_for("its series", lambda: series(operator), lambda all: f"ffdl_training_step{{{labels}}}" in all)
    assert counted[f"ffdl_training_progress_ratio{{{labels}}}"] == 0.25
    assert counted[f'ffdl_training_metric{{{labels},metric="lo\\"ss"}}'] == 0.25
    assert counted['ffdl_gpus{state="held",queue="",type=""}'] == 4
    for helper in helpers:
        helper.end(0)
    job.wait_for("Completed")
    wait_for("its children to go", lambda: not any(map(job.children, ("StatefulSet", "Service", "NetworkPolicy"))))
    wait_for("its Event", job.events)
    writes = Counter(method for method, _ in proxy.writes())
    assert (writes["POST"], writes["DELETE"]) == (4, 3)
    # Pending, Running, the milestone and Completed. A slow machine also shows learners coming up, or ending, apart.
    assert 4 <= writes["PUT"] <= 8


def test_a_job_that_ends_while_the_operator_is_away_wakes_the_job_that_needs_it(operator, submit, run_pods):
    first = submit("first", script="true", results={"pvc": {"claimName": "models"}})
    second = submit("second", script="true", data=[{"name": "model", "job": {"name": "first"}}])
    [helper] = run_pods(first, 1)
    wait_for("it to start", lambda: helper.starts)
    assert operator.stop() == 0
    assert not second.children("StatefulSet")
    helper.end(0)
    operator.start()
    first.wait_for("Completed")
    assert helper.starts == [1]
    child_of(second, "StatefulSet")


def test_a_cycle_is_named_and_a_ttl_waits_for_dependants(operator, submit, run_pods):
    def after(name, other, **more):
        return submit(name, script="true", after=[{"name": other}], **more)

    last, middle, first = (
        after("last", "middle"),
        after("middle", "first", ttlSecondsAfterFinished=0),
        after("first", "last"),
    )
    assert "last -> middle -> first -> last" in last.wait_for("Queued", reason="DependencyCycle")["message"]
    middle.wait_for("Queued", reason="DependencyCycle")
    first.delete()
    last.wait_for("Queued", reason="WaitingForJob")

    # Those who wait hear of a running job's deletion, though not of its progress.
    first = submit("first", script="true")
    first.wait_for("Pending")
    middle.wait_for(message="Waiting for TrainingJob first to end.")
    first.delete()
    wait_for("the cause", lambda: "does not exist" in middle.status()["message"])

    for job in (submit("first", script="true"), middle, last):
        [helper] = run_pods(job, 1)
        wait_for("it to start", lambda helper=helper: helper.starts)
        assert middle.get()
        helper.end(0)
        job.wait_for("Completed")
    wait_for("the TTL", lambda: not middle.get())


def test_a_pod_that_a_node_refuses_is_named_though_it_is_replaced_at_once(operator, kube, submit):
    job = submit(script="true")
    [pod] = wait_for("its pod", job.pods)
    refusal = {"phase": "Failed", "reason": "UnexpectedAdmissionError", "message": "no healthy devices"}
    kube.patch("Pod", pod["metadata"]["name"], {"status": refusal}, "status")
    child_of(job, "Pod", unlike=pod)
    assert "no healthy devices" in job.wait_for("Pending", reason="PodRejected")["message"]
