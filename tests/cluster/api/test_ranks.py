"""Ranks and sizes against the real StatefulSet controller. The pods' helpers are stand-ins on loopback addresses."""

import pytest

from harness import wait_for

pytest_plugins = ["operator_fixtures", "stand_in_helpers"]
pytestmark = pytest.mark.usefixtures("controllers")


def test_a_spare_takes_over_and_kubectl_scale_shrinks_and_grows_the_job(operator, kube, submit, run_pods):
    def runs(attempt, helpers):
        wait_for(f"attempt {attempt}", lambda: all(attempt in helper.starts for helper in helpers))
        assert [helper.order["learner"] for helper in helpers] == list(range(1, len(helpers) + 1))
        return job.status()["attempts"][-1]["ordinals"]

    def pod(ordinal):
        return wait_for("the pod", lambda: [p for p in job.pods() if p["metadata"]["name"].endswith(f"-{ordinal}")])[0]

    def remove(ordinal):
        kube.delete("Pod", pod(ordinal)["metadata"]["name"], gracePeriodSeconds=0)

    job = submit(script="true", learners=2, minLearners=1, spares=1, results={"s3": {"bucket": "b"}})
    first, second, spare = run_pods(job, 3)
    ordinals = runs(1, [first, second])
    job.wait_for("Running", spares="1/1")
    assert (ordinals, spare.starts) == ("0-1", [])

    remove(1)
    assert runs(2, [first, spare]) == "0,2"

    kube.kubectl("scale", "tj", job.name, "--replicas=1")
    assert runs(3, [first]) == "0"
    wait_for("the set to drop a pod", lambda: "deletionTimestamp" in pod(2)["metadata"])
    remove(2)
    assert kube.request("GET", kube.path("TrainingJob", job.name, "scale"))["status"]["replicas"] == 1

    kube.kubectl("scale", "tj", job.name, "--replicas=2")
    third = run_pods.one(pod(1))
    wait_for("the wait for a checkpoint", lambda: "commits a checkpoint" in job.status().get("message", ""))
    first.update(checkpoint={"generation": 1, "time": 1})
    assert runs(4, [first, third]) == "0-1"
    status = job.status()
    assert [attempt.get("reason") for attempt in status["attempts"]] == ["PodDeleted", "Resized", "Resized", None]
    assert (status["restarts"], status["disruptions"]) == (0, 1)
