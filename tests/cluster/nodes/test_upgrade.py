"""Upgrades from a real build of the released commit, while its pods run on."""

import hashlib
import json
import re
import signal

import pytest

import releases
from harness import CHECKOUT, ApiError, wait_for
from harness.chart import CHART, install_crds
from harness.earlier import check_out_earlier
from harness.jobs import training_job
from harness.process import program
from harness.sweeps import Sweep, training_sweep
from harness.waiting import PATIENCE
from releases import load_image_of, run, uids
from stores import training_id
from strike_kit import SAVE_STEPS, SPOT_NOTICE, Run

operator, release, image = releases.operator, releases.release, releases.image

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200 * PATIENCE)]


@pytest.fixture(scope="module")
def earlier(cluster):
    """Its chart and its image."""
    source = check_out_earlier()
    return source / CHART.relative_to(CHECKOUT), load_image_of(source, cluster)


def test_jobs_of_an_earlier_version_finish_and_open(kube, release, earlier, image, submit, steering, bucket, tmp_path):
    release.install(*earlier)
    store = {"results": bucket.source("runs"), "checkpoint": {"restore": "Latest"}}
    save = """
        mkdir -p "$CHECKPOINT_DIR/1"
        echo weights >"$CHECKPOINT_DIR/1/model"
        touch "$CHECKPOINT_DIR/1/.complete"
        echo "saved by $LEARNER_ID"
    """
    load = '[ "$(cat "$CHECKPOINT_DIR/1/model")" = weights ]'
    finished = submit("finished", script=save, **store)
    paused = submit("paused", script=f'if [ "$FFDL_ATTEMPT" = 1 ]; then {save} sleep 600; else {load}; fi', **store)
    running = submit("running", **steering.spec(before=save, backoffLimit=1, **store))
    finished.wait_for("Completed")
    paused.wait_for("Running")
    wait_for("its checkpoint", lambda: "saved" in kube.logs(paused.pods()[0]["metadata"]["name"], "learner"))
    paused.edit(suspend=True)
    paused.wait_for("Suspended")
    steering.wait_for_attempt()
    pods, verdict = uids(running), finished.status()

    release.install(CHART, image)

    # The new operator drives the earlier helpers through a restart, and new helpers read what those stored.
    steering.end(code=1, learners=[1])
    steering.wait_for_attempt(2)
    assert uids(running) == pods
    steering.end(attempt=2)
    paused.edit(suspend=False)
    seeded = submit("seeded", script=load, checkpoint={"from": {"job": {"name": "finished"}}})
    assert running.wait_for("Completed")["restarts"] == 1 and steering.starts() == steering.once_each(2)
    assert paused.wait_for("Completed")["attempt"] == 2
    seeded.wait_for("Completed")
    assert finished.status() | {"controller": None} == verdict | {"controller": None}

    plugin = [program("kubectl-ffdl"), f"--namespace={kube.namespace}"]
    assert "saved by 1" in run(*plugin, "logs", "finished")
    run(*plugin, "download", "finished", "--dir", tmp_path / "results")
    assert (tmp_path / "results/checkpoints/1/model").read_text() == "weights\n"


def test_a_sweep_and_a_workspace_outlast_an_upgrade_and_a_rollback(
    kube, release, earlier, image, submit, steering, bucket
):
    release.install(*earlier)
    bucket.put("set/part", b"data")
    spec = steering.spec(
        before="""
            cat "$DATA_DIR_SET/part" >"$RESULT_DIR/seen-$FFDL_ATTEMPT-$LEARNER_ID"
            echo '{"step": '$FFDL_ATTEMPT', "loss": 0.5}' >>"$FFDL_METRICS_FILE"
        """,
        backoffLimit=2,
        workspace={"size": "1Gi"},
        results=bucket.source("runs"),
    )
    job = submit(**spec | {"data": [*spec["data"], {"name": "set"} | bucket.source("set")]})
    trial = """
        echo '{"step": 1, "loss": '$X'}' >>"$FFDL_METRICS_FILE"
        touch "$DATA_DIR/started-$FFDL_TRIAL"
        until [ -e "$DATA_DIR/end-$FFDL_TRIAL" ]; do sleep 0.1; done
    """
    template = {"script": trial, "data": spec["data"], "results": bucket.source("trials")}
    sweep = Sweep(kube, training_sweep(job=template, parameters=[{"name": "X", "values": [1, 2, 3, 4]}]))

    def go_on_to_trial(number):
        (steering.folder / f"end-{number - 1}").touch()
        wait_for(f"trial {number}", (steering.folder / f"started-{number}").exists, timeout=90)

    def restart(attempt):
        steering.end(attempt=attempt - 1, code=1, learners=[1])
        steering.wait_for_attempt(attempt)
        assert uids(job) == pods

    def series(name):
        text = run(program("kubectl-ffdl"), f"--namespace={kube.namespace}", "metrics", name, "loss", "-o", "json")
        return [(point["step"], point["value"]) for point in json.loads(text)["series"][0]["points"]]

    steering.wait_for_attempt()
    pods = uids(job)
    go_on_to_trial(2)

    release.install(CHART, image)
    restart(2)
    go_on_to_trial(3)

    # The earlier operator now drives the new helper of trial 3, and reads the statuses that the new one wrote.
    release.roll_back()
    restart(3)
    go_on_to_trial(4)

    release.install(CHART, image)
    steering.end(attempt=3)
    (steering.folder / "end-4").touch()
    status = job.wait_for("Completed")
    assert (status["restarts"], status["disruptions"], steering.starts()) == (2, 0, steering.once_each(3))
    assert [bucket.get(f"runs/{training_id(status)}/seen-{attempt}-2") for attempt in (1, 2, 3)] == [b"data"] * 3
    assert series(job.name) == [(1, 0.5), (2, 0.5), (3, 0.5)]
    trials = sweep.wait_for(phase="Completed", completed=4)["trials"]
    assert sorted(each["parameters"]["X"] for each in trials) == ["1", "2", "3", "4"]
    assert [each["status"]["attempt"] for each in sweep.jobs()] == [1] * 4
    assert series(trials[0]["job"]) == [(1, int(trials[0]["parameters"]["X"]))]


@pytest.fixture
def earlier_everywhere(kube, release, earlier, tier_values, disrupt):
    """As users have it: for all namespaces, and with its own CRDs in place of the checkout's."""
    values = {"watchNamespaces": [], "crds": {"install": True}, "nodeSelector": tier_values["nodeSelector"]}
    values["helper"] = tier_values["helper"] | {"syncSeconds": 2}
    try:
        release.install(*earlier, "--take-ownership", "--force-conflicts", **values)
        wait_for("the earlier CRD", lambda: not knows_spares(kube))
        yield
    finally:
        release.helm("uninstall", "--ignore-not-found")
        install_crds(kube)


def knows_spares(kube):
    try:
        return bool(kube.create(training_job("new", script="true", spares=1), dryRun="All"))
    except ApiError as refusal:
        assert 'unknown field "spec.spares"' in refusal.message
        return False


def helper_images(job):
    specs = [pod["spec"] for pod in job.pods()]
    containers = [each for spec in specs for each in spec.get("initContainers", []) + spec["containers"]]
    return {each["image"] for each in containers if each["name"] == "ffdl-helper"}


@pytest.mark.disruptive
def test_an_upgrade_in_mid_training_and_faults_after_it_change_no_weight(
    kube, cluster, release, earlier, earlier_everywhere, image, disrupt, bucket, open_store, host_folder, tmp_path
):
    if not cluster.has_stand_ins():
        pytest.skip("only the processes of stand-in nodes are within reach")

    def start(name, **spec):
        training = Run(kube, cluster.tools / "trainers", host_folder / name, "dcp", open_store("s3"), 7 * SAVE_STEPS)
        training.pace(1)
        training.submit(**spec)
        return training

    def train_past(training, saves):
        """The earlier helper reports no checkpoints, so the bucket is asked for both shards and the metadata."""
        training.pace(saves * SAVE_STEPS + 2, seconds=0.2)
        status = training.wait(
            "steps", lambda status: saves * SAVE_STEPS + 2 in training.steps_of(status.get("attempt"))
        )
        folder = f"{training_id(status)}/checkpoints/step-{saves * SAVE_STEPS}/"
        wait_for(folder, lambda: bucket.keys(folder), lambda keys: len(keys) == 3, timeout=120, interval=0.5)

    # One keeps the earlier helper to its end. The other is suspended, and then gets today's.
    struck, resumed = start("struck", backoff_limit=1), start("resumed")
    for training in (struck, resumed):
        train_past(training, 1)
        training.pace(2 * SAVE_STEPS + 2, seconds=2)
    pods = uids(struck.job), uids(resumed.job)

    release.helm("upgrade", CHART, "--reset-then-reuse-values", f"--set=image.tag={image.rpartition(':')[2]}")
    release.wait_for_rollout()
    wait_for("today's CRD", lambda: knows_spares(kube))
    for training in (struck, resumed):
        train_past(training, 3)
    assert (uids(struck.job), uids(resumed.job)) == pods and struck.starts() == resumed.starts() == {1: [0, 0]}

    resumed.job.edit(suspend=True)
    struck.process(1, rank=1).send(signal.SIGKILL)
    struck.wait_until_training(after=1)
    assert uids(struck.job) == pods[0]
    train_past(struck, 4)
    kube.delete("Pod", struck.job.pods()[0]["metadata"]["name"], gracePeriodSeconds=0)
    struck.wait_until_training(after=2)
    train_past(struck, 5)
    leaving = struck.job.pods()[1]["spec"]["nodeName"]
    disrupt.mark(leaving, "taints", SPOT_NOTICE)
    struck.wait_until_training(after=3)
    assert leaving not in [pod["spec"]["nodeName"] for pod in struck.job.pods()]
    assert helper_images(struck.job) == {earlier[1]}
    disrupt.undo()

    resumed.wait("Suspended", lambda status: status["phase"] == "Suspended" and not resumed.job.pods())
    resumed.job.edit(suspend=False)
    resumed.wait_until_training(after=1)
    assert helper_images(resumed.job) == {image}
    train_past(resumed, 4)
    resumed.wait("a generation", lambda status: status.get("checkpoint", {}).get("generation"))

    undisturbed = start("calm").finish()[1]
    status, weights, log = struck.finish()
    assert [each.get("reason") for each in status["attempts"][:3]] == ["CommandFailed", "PodDeleted", "NodeLeaving"]
    assert (status["restarts"], status["disruptions"], weights) == (1, 2, undisturbed)
    assert list(struck.starts().values()) == [[saves * SAVE_STEPS] * 2 for saves in (0, 3, 4, 5)]
    assert re.findall(r"starting at step (\d+)", log)[-1] == str(5 * SAVE_STEPS)
    status, weights, log = resumed.finish()
    assert (status["attempt"], status["restarts"], weights) == (2, 0, undisturbed)
    assert re.findall(r"starting at step (\d+)", log) == ["0", str(3 * SAVE_STEPS)]
    for name in ("struck", "resumed"):
        run(
            program("kubectl-ffdl"),
            f"--namespace={kube.namespace}",
            "download",
            name,
            "model.pt",
            "--dir",
            tmp_path / name,
        )
        assert hashlib.sha256((tmp_path / name / "model.pt").read_bytes()).hexdigest() == undisturbed
