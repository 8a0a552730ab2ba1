"""Jobs leave bad nodes by themselves, and stay on good ones. The faults are texts and objects that the tests write."""

from types import SimpleNamespace

import pytest

from harness import wait_for
from harness.jobs import Job, training_job
from strike_kit import ECC, SAVE_STEPS, SPOT_NOTICE, XID, Run

STEPS = 4 * SAVE_STEPS
FAULT_STEP = 2 * SAVE_STEPS + 2


def placement(job):
    """Each learner's pod, as its UID and node."""
    return [(pod["metadata"]["uid"], pod["spec"].get("nodeName")) for pod in job.pods()]


def avoided(status):
    return [(node["name"], node["reason"]) for node in status.get("avoidedNodes", [])]


class TestWithNoRightToReadNodes:
    @pytest.fixture(autouse=True)
    def operator(self, start_operator):
        return start_operator()

    def test_a_pod_moves_for_a_hardware_error_and_for_exclude_nodes(self, submit, claim):
        script = f"""
            if [ $FFDL_ATTEMPT = 1 ]; then
                echo "RuntimeError: {ECC}"
                for frame in $(seq 200); do echo "frame #$frame: c10::cuda::check (libc10_cuda.so)"; done
                exit 1
            fi
            sleep 1000 & wait
        """
        job = submit(script=script, results=claim[1])
        status = job.wait_for("Running", attempt=2, restarts=0, disruptions=1)
        first, ((_, second),) = status["attempts"][0], placement(job)
        assert avoided(status) == [(first["node"], "HardwareFault")] and second != first["node"]
        assert "learner 1" in first["message"] and ECC in first["message"]

        job.edit(excludeNodes=[second])
        status = job.wait_for("Restarting", reason="Unschedulable")
        assert first["node"] in status["message"] and second in status["message"]
        job.edit(excludeNodes=None)
        job.wait_for("Running", attempt=3, restarts=0, disruptions=1)
        assert placement(job)[0][1] == second

    @pytest.mark.slow
    def test_a_node_that_keeps_failing_is_left_and_its_retries_come_back(self, submit, claim):
        job = submit(
            script='[ $FFDL_ATTEMPT -gt 3 ] || { echo "bus error"; exit 1; }', results=claim[1], backoffLimit=3
        )
        status = job.wait_for("Completed", attempt=4, restarts=0)
        (bad,) = {attempt["node"] for attempt in status["attempts"][:3]}
        assert avoided(status) == [(bad, "NodeSuspected")] and "bus error" in status["avoidedNodes"][0]["message"]


@pytest.mark.slow
@pytest.mark.disruptive
def test_a_save_on_notice_reaches_the_next_node(submit, bucket, disrupt):
    script = """
        grep -q saved "$CHECKPOINT_DIR/state" && exit 0
        trap 'sleep 2; echo saved >"$CHECKPOINT_DIR/state"; exit 0' TERM
        echo ready
        sleep 1000 & wait
    """
    job = submit(script=script, results=bucket.source())
    job.wait_for("Running")
    (pod,) = job.pods()
    wait_for("the trap", lambda: job.kube.logs(pod["metadata"]["name"], "learner"), lambda log: "ready" in log)
    notice = {"type": "VMEventScheduled", "status": "True", "reason": "Preempt"}
    disrupt.mark(pod["spec"]["nodeName"], "conditions", notice)
    status = job.wait_for("Completed", attempt=2, restarts=0)
    assert avoided(status) == [(pod["spec"]["nodeName"], "NodeLeaving")]


# ---- With PyTorch: two ranks of the example of distributed checkpoints, which prefer a node each.


@pytest.fixture
def new_run(kube, cluster, host_folder, open_store):
    store = open_store("s3")
    return lambda name: Run(kube, cluster.tools / "trainers", host_folder / name, "dcp", store, STEPS)


@pytest.fixture(scope="module")
def calm():
    return SimpleNamespace(weights=None)


@pytest.fixture
def undisturbed(calm, new_run):
    if not calm.weights:
        run = new_run("calm")
        run.submit()
        calm.weights = run.finish()[1]
    return calm.weights


def start_training(run):
    """Returns its placement, once it waits a little after a save that is committed."""
    run.pace(FAULT_STEP, seconds=0.2)
    run.submit()
    run.wait("a checkpoint", lambda status: status.get("checkpoint") and FAULT_STEP in run.steps_of(1))
    pods = placement(run.job)
    assert pods[0][1] != pods[1][1]
    return pods


def xid(run, node, disrupt):
    disrupt.mark(node, "conditions", XID)


def spot_notice(run, node, disrupt):
    disrupt.mark(node, "taints", SPOT_NOTICE)


def ecc_error(run, node, disrupt):
    run.add_fault(ECC, FAULT_STEP, NODE_NAME=node)
    run.pace(FAULT_STEP + 2, seconds=0.2)


@pytest.mark.slow
@pytest.mark.disruptive
@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("strike", "reason", "words"),
    [(ecc_error, "HardwareFault", ECC), (xid, "NodeUnhealthy", "Xid79"), (spot_notice, "NodeLeaving", "spot-itn")],
)
def test_a_run_leaves_a_bad_node_and_ends_with_the_same_weights(undisturbed, new_run, disrupt, strike, reason, words):
    run = new_run("struck")
    kept, (_, bad) = start_training(run)
    strike(run, bad, disrupt)
    assert run.wait_until_training(after=1) == 2
    pods = placement(run.job)
    assert pods[0] == kept and pods[1][1] != bad

    status, weights, _ = run.finish()
    first = status["attempts"][0]
    assert (first["reason"], first["node"]) == (reason, bad)
    assert "learner 2" in first["message"] and words in first["message"]
    assert avoided(status) == [(bad, reason)]
    assert (status["attempt"], status["restarts"], status["disruptions"]) == (2, 0, 1)
    assert min(run.starts()[2]) > 0 and weights == undisturbed


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_log_that_quotes_an_error_ends_nothing(undisturbed, new_run):
    run = new_run("quoting")
    run.add_fault(ECC, STEPS - 1, is_logged=True)
    run.submit()
    status, weights, log = run.finish()
    assert ECC in log and (status["attempt"], avoided(status), weights) == (1, [], undisturbed)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_users_bug_is_charged_to_the_job_even_after_such_a_quotation(new_run):
    run = new_run("buggy")
    run.add_fault(ECC, 2, is_logged=True)
    run.add_fault("mat1 and mat2 shapes cannot be multiplied", 3, RANK="1")
    run.submit(backoff_limit=1)
    status = run.job.wait_for("Failed", reason="CommandFailed", attempt=2, restarts=1, disruptions=0, timeout=400)
    assert "learner 2" in status["message"] and "RuntimeError: mat1 and mat2" in status["message"]
    assert avoided(status) == []


@pytest.mark.slow
@pytest.mark.disruptive
@pytest.mark.timeout(900)
@pytest.mark.chart(placementTimeoutSeconds=8)
def test_hardware_errors_everywhere_end_the_job_and_move_no_other(installed, new_run, new_namespace):
    other = new_namespace()
    bystander = Job(other, other.create(training_job(script="sleep 1000 & wait", learners=2)))
    bystander.wait_for("Running")
    before = placement(bystander)

    run = new_run("everywhere")
    run.add_fault(ECC, 1)
    run.submit()
    wait_for("a node to be avoided", run.job.status, avoided, timeout=400)
    newcomer = Job(other, other.create(training_job("newcomer", script="sleep 1000 & wait")))
    newcomer.wait_for("Running")
    assert "affinity" not in newcomer.pods()[0]["spec"]

    status = run.job.wait_for("Failed", reason="CommandFailed", attempt=3, disruptions=2, timeout=600)
    assert ECC in status["message"] and "the job's own" in status["message"] and avoided(status) == []
    assert placement(bystander) == before and bystander.status()["attempt"] == 1
