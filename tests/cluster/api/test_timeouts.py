"""The chart's timeouts, on their way through the real operator. Pods are real objects with stand-in helpers."""

import socket

import pytest

from api_proxy import edit_kubeconfig
from harness import wait_for

pytest_plugins = ["operator_fixtures", "stand_in_helpers"]

# So that only the timeout that a test shortens can end a request.
PATIENT = {"apiConnectSeconds": 2, "apiRequestSeconds": 1000, "apiListSeconds": 1000}


def cannot_load(handler):
    trouble = {"reason": "StoreUnavailable", "message": "s3://data is down"}
    handler.reply(handler.server.report | {"loaded": False, "trouble": trouble})


@pytest.mark.usefixtures("controllers")
def test_pods_that_cannot_start_are_given_back_and_the_next_job_gets_its_turn(kube, start_operator, submit, run_pods):
    start_operator(timeouts={"idlePodsSeconds": 2, "requeueSeconds": 5}, queues={"one": {"jobs": 1}})
    stuck = submit("stuck", script="true", queueName="one")
    [pod] = wait_for("its pod", stuck.pods)
    waiting = submit("waiting", script="true", queueName="one")
    waiting.wait_for("Queued", reason="WaitingInQueue")

    run_pods(stuck, 1, cannot_load)
    message = stuck.wait_for("Queued", reason="StoreUnavailable", timeout=30)["message"]
    assert "idle for 2 s" in message and "s3://data is down" in message
    wait_for("its pod to be deleted", lambda: "deletionTimestamp" in stuck.pods()[0]["metadata"])
    assert not stuck.children("StatefulSet")
    kube.delete("Pod", pod["metadata"]["name"], gracePeriodSeconds=0)  # as its kubelet would

    for job in (waiting, stuck):
        [helper] = run_pods(job, 1)
        wait_for("it to start", lambda helper=helper: helper.starts)
        helper.end(0)
        assert job.wait_for("Completed")["attempt"] == 1
        [pod] = wait_for("its pod to be deleted", job.pods, lambda pods: "deletionTimestamp" in pods[0]["metadata"])
        kube.delete("Pod", pod["metadata"]["name"], gracePeriodSeconds=0)


@pytest.mark.parametrize(
    ("setting", "method", "path"), [("apiListSeconds", "GET", "/pods"), ("apiRequestSeconds", "PUT", "/job/status")]
)
def test_a_request_that_gets_no_answer_is_made_again(prepare_operator, proxy, submit, setting, method, path):
    held = []

    def hold_the_first(request):
        if not held and request.method == method and request.path.endswith(path):
            held.append(request)
            proxy.closed.wait()
            return 503, {}, b""
        return None

    proxy.intercept = hold_the_first
    prepare_operator(proxy, timeouts=PATIENT | {setting: 2}).start()
    submit(script="true").wait_for("Pending", timeout=30)
    assert held


def test_a_server_that_never_greets_is_given_up(prepare_operator):
    leases = {"leaseSeconds": 2000, "renewSeconds": 1000}
    operator = prepare_operator(timeouts=PATIENT | {"apiConnectSeconds": 1}, leaderElection=leases)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        edit_kubeconfig(operator.kubeconfig, {"server": f"https://127.0.0.1:{mute.getsockname()[1]}"})
        operator.start()
        wait_for("the cause", operator.output, lambda log: "Timed out" in log, timeout=9)  # the default is 10 s
