"""Jobs whose steps stop, with the chart's minutes scaled down to seconds."""

import re
import time
from pathlib import Path

import pytest

import plugin_kit
from harness import wait_for
from harness.local_cluster import GLIBC
from harness.scripts import on_the_learner
from stores import training_id
from strike_kit import PATIENCE, pod_template

plugin = plugin_kit.plugin
pytestmark = pytest.mark.chart(timeouts={"noProgressSeconds": 2, "hangSeconds": 4})

SCRIPT = Path(__file__).with_name("hanging.py")
LEAST_TRIAL = 40  # seconds, in which a hang at this script's pace would have been ended


def warning_in(status):
    return next((each["message"] for each in status.get("warnings", []) if each["reason"] == "NoProgress"), "")


def test_a_program_that_ignores_sigterm_is_explained_and_ended_by_the_jobs_timeout(kube, submit, bucket, plugin):
    """Not root, and under `restricted`. To see its system call takes the same right as to read a Python's memory."""
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    kube.patch("Namespace", kube.namespace, {"metadata": {"labels": labels}})
    locked = {"readOnlyRootFilesystem": True, "allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    user = {"runAsNonRoot": True, "runAsUser": 1234, "seccompProfile": {"type": "RuntimeDefault"}}
    template = on_the_learner({"securityContext": user}, securityContext=locked)
    script = """
        [ $FFDL_ATTEMPT = 1 ] || exit 0
        trap '' TERM
        echo '{"step": 1, "totalSteps": 9}' >>"$FFDL_METRICS_FILE"
        mkfifo /job/gate
        exec cat <>/job/gate
    """
    job = submit(script=script, results=bucket.source(), terminationGracePeriodSeconds=1, podTemplate=template)
    place = "Learner 1 is in `(read|sendfile)` \\(cat"
    status = wait_for("the warning", job.status, lambda status: re.search(place, warning_in(status)))
    assert "No step has followed step 1" in warning_in(status) and status["phase"] == "Running"
    assert re.match(place, plugin("stacks", job.name).stdout)

    job.edit(hangTimeoutSeconds=1)
    status = job.wait_for("Completed")
    assert [attempt["reason"] for attempt in status["attempts"]] == ["Hung", "Succeeded"]
    assert not status.get("restarts") and not status.get("warnings")
    stored = plugin.json("stacks", job.name)
    assert stored["attempt"] == 1 and re.match(place, stored["summary"])


@pytest.fixture
def train(kube, submit, cluster, bucket, host_folder):
    if not cluster.has_stand_ins():
        pytest.skip("PyTorch is too slow on emulated nodes")
    code = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "code"}}
    kube.create(code | {"data": {SCRIPT.name: SCRIPT.read_text()}})
    host_folder.chmod(0o777)

    def start(trouble, launcher="python", **spec):
        return submit(
            name=trouble,
            image=GLIBC,
            script=f'{launcher} {SCRIPT.name} "$DATA_DIR" {trouble}',
            learners=2,
            framework={"launcher": "Torch"},
            code={"configMap": {"name": "code"}},
            data=[{"name": "gate", "hostPath": {"path": str(host_folder)}}],
            results=bucket.source(),
            terminationGracePeriodSeconds=3,
            podTemplate=pod_template(trouble, cluster.tools / "trainers", 2),
            **spec,
        )

    return start


@pytest.mark.slow
@pytest.mark.timeout(1500)
def test_a_hung_rank_is_named_and_the_job_ends_with_the_undisturbed_weights(train, bucket, plugin):
    def finish(job):
        status = job.wait_for("Completed", timeout=3 * PATIENCE)
        return status, bucket.get(f"{training_id(status)}/weights.bin")

    calm = train("none")
    hangs = {2: train("python", "torchrun"), 1: train("system-call")}
    nodes = {}
    for learner, job in hangs.items():
        job.wait_for("Running", timeout=PATIENCE)
        (pod,) = (pod for pod in job.pods() if pod["metadata"]["name"].endswith(f"-{learner - 1}"))
        nodes[learner] = (pod["metadata"]["name"], pod["spec"]["nodeName"])
    status, undisturbed = finish(calm)
    assert status["attempt"] == 1

    for learner, job in hangs.items():
        status, weights = finish(job)
        first = status["attempts"][0]
        print(first["startTime"], first["endTime"], first["message"])
        assert (first["reason"], first["pod"], first["node"]) == ("Hung", *nodes[learner])
        named = rf"Learner {learner} is in `load_batch` \(hanging.py:\d+\); learner {3 - learner} waits in `backward`"
        assert re.search(named, first["message"]) and "at step 28" in first["message"]
        assert status["attempt"] == 2 and not status.get("restarts") and weights == undisturbed
        assert b"starting at step 20" in bucket.get(f"{training_id(status)}/learner-1/training-log.txt")
        shown = plugin("stacks", job.name, "--all").stdout
        print(shown)
        assert re.match(named, shown) and ("chatter (" if learner == 2 else "in read on pipe:") in shown


@pytest.mark.slow
@pytest.mark.timeout(1500)
def test_gloos_own_timeout_is_a_hang_and_spends_no_retry(train):
    job = train("timeout", "torchrun", hangTimeoutSeconds=0)
    status = job.wait_for("Completed", timeout=3 * PATIENCE)
    first = status["attempts"][0]
    print(first["message"])
    assert [attempt["reason"] for attempt in status["attempts"]] == ["Hung", "Succeeded"] and not status.get("restarts")
    assert re.search(r"timed out at step 28.*Timed out waiting \d+ms", first["message"])
    # On a busy machine the steps may be so slow that the timeout comes before any look at the stacks.
    place = "Learner 1 is in `load_batch`"
    if any(event["reason"] == "NoProgress" and place in event["message"] for event in job.events()):
        assert place in first["message"] and first["pod"].endswith("-0")


@pytest.mark.slow
@pytest.mark.timeout(1500)
def test_no_false_alarm_ends_a_run(kube, train, host_folder):
    def is_in_trouble(job):
        return any("trouble begins" in kube.logs(pod["metadata"]["name"], container="learner") for pod in job.pods())

    places = {
        "evaluation": "evaluate",
        "save": "save_slowly",
        "export": "stand_still",
        "first-step": "",
        "no-steps": "",
    }
    jobs = {trouble: train(trouble) for trouble in places}
    trial = LEAST_TRIAL
    for trouble, job in jobs.items():
        job.wait_for("Running", timeout=PATIENCE)
        wait_for(f"the {trouble}", lambda job=job: is_in_trouble(job), timeout=PATIENCE, interval=1)
        if places[trouble]:
            status = wait_for(
                "the warning", job.status, lambda status: "`barrier`" in warning_in(status), timeout=PATIENCE
            )
            print(trouble, warning_in(status))
            assert "Learner 1 is in" in warning_in(status) and "estimatedCompletionTime" not in status["progress"]
            assert trouble == "evaluation" or f"`{places[trouble]}`" in warning_in(status)
            # The warning came after five gaps, and a hang would end after two more.
            count, unit = re.search(r"for over (\d+) (s|minutes)", warning_in(status)).groups()
            trial = max(trial, 3 * int(count) * (1 if unit == "s" else 60))

    end = time.monotonic() + trial
    while time.monotonic() < end:
        for trouble, job in jobs.items():
            status = job.status()
            assert (status["phase"], status["attempt"], bool(warning_in(status))) == (
                "Running",
                1,
                bool(places[trouble]),
            )
        time.sleep(1)
    assert all("checkpoint" in job.status() for trouble, job in jobs.items() if trouble != "first-step")
    (host_folder / "go").touch()
    for job in jobs.values():
        status = job.wait_for("Completed", timeout=PATIENCE)
        assert status["attempt"] == 1 and not warning_in(status)
