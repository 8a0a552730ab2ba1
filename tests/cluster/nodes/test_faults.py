"""The operator, the control plane and nodes fail during training, and every job gets the right verdict."""

import signal

import pytest

from harness import holds_for, wait_for
from harness.kube import UNAVAILABLE
from harness.local_cluster import GLIBC
from harness.scripts import one_pod_a_node

# The next operator waits for the Lease of one that was killed.
short_lease = pytest.mark.chart(leaderElection={"leaseSeconds": 6, "renewSeconds": 5, "retrySeconds": 1})

# A rank crashes when its peer's pod stops answering, as in a real collective.
CRASH_WITH_PEER = """
    peer=$(echo "$FFDL_PEERS" | cut -d, -f$((3 - LEARNER_ID)))
    answers() { timeout 3 bash -c "exec 3<>/dev/tcp/$peer/7707"; }
    trap 'exit 1' USR1
    [ "$FFDL_ATTEMPT" != 1 ] || (while answers; do sleep 0.3; done; kill -USR1 $$) &
"""


def spread(steering, **more):
    """One learner on each node, or both on one while the other is away."""
    template = one_pod_a_node()
    rules = template["spec"]["affinity"]["podAntiAffinity"]
    (term,) = rules.pop("requiredDuringSchedulingIgnoredDuringExecution")
    rules["preferredDuringSchedulingIgnoredDuringExecution"] = [{"weight": 100, "podAffinityTerm": term}]
    return steering.spec(image=GLIBC, podTemplate=template, **more)


def start_on_both_nodes(submit, steering, **more):
    job = submit(**spread(steering, **more))
    steering.wait_for_attempt(1)
    assert {pod["spec"]["nodeName"] for pod in job.pods()} == {"node1", "node2"}
    return job


@short_lease
def test_the_operator_is_killed_in_mid_training_and_as_the_job_finishes(operator, submit, steering):
    job = submit(**steering.spec())
    steering.wait_for_attempt()
    operator.kill()
    operator.start()
    steering.end(learners=[1])
    wait_for("the new operator", job.status, lambda status: status["controller"].get("finished"), timeout=60)

    operator.kill()
    steering.end(learners=[2])
    holds_for(2, "there is no verdict", job.status, lambda status: status["phase"] == "Running")
    operator.start()
    job.wait_for("Completed", attempt=1, restarts=0, disruptions=0)
    assert steering.starts() == steering.once_each()
    job.wait_until_cleared()


def test_with_no_operator_receipts_outlive_pods(kube, operator, submit, steering):
    job = submit(**steering.spec())
    steering.wait_for_attempt()
    operator.stop()
    steering.end()
    wait_for("both receipts", lambda: len(list(steering.folder.glob("*/.ffdl/receipts/*.json"))) == 2)
    # kubectl's own wait can take a successor of the same name for the pod that it deleted.
    old = {pod["metadata"]["uid"] for pod in job.pods()}
    kube.kubectl("delete", "pods", "--all", "--wait=false")
    wait_for("the pods to go", lambda: not old & {pod["metadata"]["uid"] for pod in job.pods()})

    operator.start()
    job.wait_for("Completed", attempt=1)
    assert steering.starts() == steering.once_each()


def test_with_no_operator_a_namespace_can_go(admin, kube, operator, submit):
    submit(script="sleep 1000").wait_for("Running")
    operator.kill()
    admin.delete("Namespace", kube.namespace)
    admin.wait_until_gone("Namespace", kube.namespace, timeout=120)


@short_lease
def test_a_frozen_leader_is_replaced_and_does_no_harm_when_it_wakes(kube, operator, start_operator, submit, steering):
    def leader():
        return kube.get("Lease", "ffdl-operator")["spec"]["holderIdentity"]

    job = submit(**steering.spec(backoffLimit=1))
    steering.wait_for_attempt(1)
    start_operator()
    first = leader()
    operator.send(signal.SIGSTOP)
    steering.end(code=1, learners=[1])
    steering.wait_for_attempt(2)
    assert leader() != first
    operator.send(signal.SIGCONT)
    holds_for(2, "attempt 2 runs on", job.status, lambda status: status["attempt"] == 2)
    steering.end(attempt=2)
    job.wait_for("Completed", restarts=1)
    assert steering.starts() == steering.once_each(attempts=2)


@pytest.mark.disruptive
def test_etcd_is_compacted_and_the_api_server_restarts(cluster, installed, disrupt, submit, steering):
    job = submit(**steering.spec())
    steering.wait_for_attempt()
    disrupt.compact_etcd()
    steering.end(learners=[1])
    disrupt.restart_apiserver()
    steering.end(learners=[2])
    job.wait_for("Completed", attempt=1, disruptions=0)
    assert steering.starts() == steering.once_each()
    wait_for("the API server", cluster.operator_pods, tolerate=UNAVAILABLE)
    submit("next", script="true").wait_for("Completed", timeout=120)


@pytest.mark.slow
@pytest.mark.disruptive
def test_a_suspension_that_the_garbage_collector_missed_leaves_nothing(disrupt, submit, steering):
    job = submit(**steering.spec())
    steering.wait_for_attempt()
    with disrupt.controllers_miss_everything():
        job.edit(suspend=True)
        wait_for("the pods to go", job.pods, lambda pods: not pods, timeout=120)
        job.edit(suspend=False)
        wait_for("a new StatefulSet", lambda: job.children("StatefulSet"))
    steering.wait_for_attempt(2, timeout=120)
    steering.end(attempt=2)
    job.wait_for("Completed")
    job.wait_until_cleared()


@pytest.mark.disruptive
@pytest.mark.kubelet
def test_a_drain(disrupt, submit, steering):
    job = start_on_both_nodes(submit, steering, before=CRASH_WITH_PEER)
    disrupt.drain()
    steering.wait_for_attempt(2)
    steering.end(attempt=2)
    first = job.wait_for("Completed", restarts=0, disruptions=1)["attempts"][0]
    assert (first["reason"], first["node"]) == ("Evicted", "node2")


@pytest.mark.disruptive
@pytest.mark.chart(nodeLostSeconds=5)
@pytest.mark.parametrize(
    ("fault", "repair"),
    [pytest.param("down", "up", marks=pytest.mark.kubelet), pytest.param("cut", "join", marks=pytest.mark.slow)],
)
def test_a_lost_node_is_blamed_and_not_the_crash_that_it_causes(disrupt, submit, steering, fault, repair):
    job = start_on_both_nodes(submit, steering, before=CRASH_WITH_PEER)
    disrupt.node(fault)
    assert "node2" in job.wait_for(reason="HelperUnreachable", timeout=30)["message"]
    steering.wait_for_attempt(2, timeout=120)
    disrupt.node(repair)
    steering.end(attempt=2)
    first = job.wait_for("Completed", restarts=0, disruptions=1)["attempts"][0]
    assert (first["reason"], first["node"]) == ("NodeLost", "node2")
    assert steering.starts() == steering.once_each(attempts=2)
    job.wait_until_cleared()


@pytest.mark.slow
@pytest.mark.disruptive
def test_a_short_cut_interrupts_nothing(disrupt, submit, steering):
    job = start_on_both_nodes(submit, steering)
    disrupt.node("cut")
    job.wait_for("Running", reason="NodeUnreachable", timeout=40)
    disrupt.node("join")
    job.wait_for("Running", reason=None)
    steering.end()
    job.wait_for("Completed", attempt=1)
