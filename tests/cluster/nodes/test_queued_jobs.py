"""Jobs that compete for GPUs, under the real scheduler."""

import contextlib

import pytest

from harness import ApiError, wait_for
from harness.kueue import create_queue, kueue_object, running_kueue, submit_to_kueue, workload_conditions

NODES = ("node1", "node2")


@pytest.fixture
def gpu(kube):
    """The name of a stand-in GPU of this test's own, of which each node has four."""
    name = f"example.com/{kube.namespace}"

    def offer(count):
        for node in NODES:
            kube.patch("Node", node, {"status": {"capacity": {name: count}, "allocatable": {name: count}}}, "status")

    offer("4")
    yield name
    offer(None)


def six_of_eight(gpu, **more):
    return {"script": "true", "learners": 3, "resources": {"gpus": 2, "gpuResource": gpu}} | more


@pytest.mark.chart(queues={"main": {"gpus": 8}}, defaultQueue="main")
def test_two_jobs_that_each_need_six_of_eight_gpus_take_turns_in_a_queue(submit, gpu):
    first, second = (submit(name, **six_of_eight(gpu)) for name in ("a", "b"))
    second.wait_for("Queued", message="Place 1 in queue main, waiting for 6 of its 8 GPUs.")
    assert first.wait_for("Completed")["completionTime"] <= second.wait_for("Completed")["startTime"]


@pytest.mark.slow
@pytest.mark.chart(placementTimeoutSeconds=8)
def test_two_such_jobs_that_hold_half_each_both_complete_with_no_queue(kube, submit, gpu):
    # The scheduler seldom interleaves two jobs' pods, so the test lets them through in that order.
    gated = {"spec": {"schedulingGates": [{"name": "example.com/test"}]}}
    jobs = [submit(name, **six_of_eight(gpu, podTemplate=gated)) for name in ("a", "b")]
    pods = [wait_for("the pods", job.pods, lambda pods: len(pods) == 3) for job in jobs]

    def let_through(pod):
        with contextlib.suppress(ApiError):
            kube.patch("Pod", pod["metadata"]["name"], {"spec": {"schedulingGates": None}})

    for pod in pods[0][:2] + pods[1][:2]:
        let_through(pod)
        kube.wait_for("Pod", pod["metadata"]["name"], lambda placed: placed["spec"].get("nodeName"))

    def phases():
        for pod in kube.list("Pod"):
            if pod["spec"].get("schedulingGates"):
                let_through(pod)
        return [job.status()["phase"] for job in jobs]

    wait_for("both to complete", phases, lambda both: both == ["Completed"] * 2, timeout=180, interval=0.3)
    assert "PartlyPlaced" in [event["reason"] for job in jobs for event in job.events()]


@pytest.fixture
def kueue(admin, tmp_path, evidence):
    with running_kueue(admin, tmp_path) as process:
        evidence["Kueue"] = lambda: process.output()[-6000:]
        yield


@pytest.mark.slow
@pytest.mark.chart(kueue={"enabled": True})
def test_kueue_admits_preempts_and_resumes_a_job_from_its_checkpoint(kueue, kube, gpu, host_folder):
    create_queue(kube, {"nodeLabels": {"kubernetes.io/hostname": "node2"}}, {gpu: 4})
    kube.create(kueue_object("WorkloadPriorityClass", kube.namespace, value=1000))
    script = """
        saved="$CHECKPOINT_DIR/step-$LEARNER_ID"
        if [ -e "$saved" ]; then echo "resumed from $(cat "$saved")"; exit; fi
        trap 'echo 41 >"$saved"; exit 0' TERM
        touch "$RESULT_DIR/started-$LEARNER_ID"
        while true; do sleep 0.1; done
    """
    shape = {"learners": 2, "resources": {"gpus": 2, "gpuResource": gpu}}
    low = submit_to_kueue(kube, "low", script=script, results={"hostPath": {"path": str(host_folder)}}, **shape)
    wait_for("both to start", lambda: len(list(host_folder.glob("*/started-*"))) == 2, timeout=120)
    assert {pod["spec"]["nodeName"] for pod in low.pods()} == {"node2"}
    wait_for("PodsReady", lambda: workload_conditions(low).get("PodsReady") == "True/Started")

    high = submit_to_kueue(kube, "high", script="true", labels={"priority-class": kube.namespace}, **shape)
    preemptor = high.wait_for("Completed")
    status = low.wait_for("Completed", attempt=2, restarts=0, disruptions=1)
    assert status["attempts"][0]["reason"] == "Preempted"
    assert status["attempts"][0]["endTime"] <= preemptor["startTime"] <= status["attempts"][1]["startTime"]
    logs = [path.read_text() for path in host_folder.glob("*/learner-*/training-log.txt")]
    assert len(logs) == 2 and all("resumed from 41" in log for log in logs)
    for job in (low, high):
        wait_for("Finished", lambda job=job: workload_conditions(job).get("Finished") == "True/Succeeded")
    kube.wait_for("ClusterQueue", kube.namespace, lambda queue: queue["status"]["admittedWorkloads"] == 0)
