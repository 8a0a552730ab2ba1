"""Jobs that name no store, whose files are kept on their namespace's claim."""

import re
import shlex

import pytest
import yaml

import plugin_kit
from harness import CHECKOUT, wait_for
from harness.jobs import BUSYBOX, Job
from harness.scripts import on_the_learner, one_pod_a_node
from harness.sweeps import Sweep, training_sweep
from stores import UNTIL_TOLD, claim_folder, signals, training_id

plugin = plugin_kit.plugin
slow = pytest.mark.slow

SERVER = "ffdl-results-0"
SPREAD = {"learners": 2, "podTemplate": one_pod_a_node()}
SAVE = 'echo weights >"$RESULT_DIR/model"'


def stored(kube, status, path):
    return (claim_folder(kube) / training_id(status) / path).read_text()


def server_objects(kube):
    kinds = ("PersistentVolumeClaim", "StatefulSet", "Pod", "Service", "NetworkPolicy")
    return [kind for kind in kinds if kube.list(kind, labels="ffdl.dev/job-uid=results")]


def await_files(folder, *names):
    wait_for(f"{names}", lambda: all((folder / name).exists() for name in names), timeout=90)


def warnings_of(status):
    return {each["reason"]: each["message"] for each in status.get("warnings", [])}


def create(kube, kind, spec, name="rules"):
    return kube.create({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "spec": spec})


def test_the_readmes_first_job_saves_a_file_that_download_fetches(kube, plugin):
    readme = (CHECKOUT / "README.md").read_text()
    body = yaml.safe_load(re.search(r"```yaml\n(.*?)```", readme, re.DOTALL)[1])
    body["spec"]["image"] = BUSYBOX
    job = Job(kube, kube.create(body))
    status = job.wait_for("Completed")
    assert status["resultsLocation"].startswith("pvc://ffdl-results/hello-") and not warnings_of(status)
    plugin(*shlex.split(re.search(r"^kubectl ffdl (download .*)", readme, re.MULTILINE)[1]))
    assert (plugin.folder / "hello.txt").read_text() == "hello from 1\n"


def test_logs_and_metrics_need_no_claim_and_the_chart_outlives_the_pods(kube, submit, plugin):
    script = """seq 500 | sed 's/.*/{"step": &, "loss": &}/' >>"$FFDL_METRICS_FILE"; mkdir "$RESULT_DIR/empty" """
    job = submit(script=script)
    assert "resultsLocation" not in job.wait_for("Completed")
    job.wait_until_cleared()
    assert server_objects(kube) == []
    (series,) = plugin.json("metrics", "job")["series"]
    steps = [point["step"] for point in series["points"]]
    assert (len(steps), steps[0], steps[-1]) == (40, 1, 500) and steps == [each["value"] for each in series["points"]]


def test_the_whole_log_of_a_failed_job_outlives_its_pods(submit, plugin):
    job = submit(script="echo the cause; seq 2000; exit 1", backoffLimit=0)
    assert not warnings_of(job.wait_for("Failed"))
    job.wait_until_cleared()
    assert "the cause\n1\n" in plugin("logs", "job").stdout


# Only learner 1 saves, and only as it is stopped: no pod has had a file before.
SAVES_WHEN_STOPPED = """
    cd "$CHECKPOINT_DIR"
    echo "attempt $FFDL_ATTEMPT found:" $(ls)
    [ "$FFDL_ATTEMPT" = 3 ] && exit
    trap '[ "$LEARNER_ID" = 2 ] || touch "save-$FFDL_ATTEMPT"; exit' TERM
    touch "$DATA_DIR/running-$FFDL_ATTEMPT-$LEARNER_ID"
    sleep 300 & wait
"""


@slow
@pytest.mark.parametrize(
    ("first", "workspace"), [("suspension", None), ("saver", None), ("peer", None), ("suspension", {"size": "1Gi"})]
)
def test_a_first_save_outlasts_a_suspension_or_an_eviction(kube, submit, host_folder, first, workspace):
    job = submit(script=SAVES_WHEN_STOPPED, data=[signals(host_folder)], workspace=workspace, **SPREAD)
    for attempt, strike in enumerate([first, "saver" if first == "suspension" else "suspension"], 1):
        await_files(host_folder, f"running-{attempt}-1", f"running-{attempt}-2")
        assert len({pod["spec"]["nodeName"] for pod in job.pods()}) == 2
        assert attempt > 1 or server_objects(kube) == []
        if strike == "suspension":
            job.edit(suspend=True)
            wait_for("the pods to go", lambda: not job.pods(), timeout=90)
            job.edit(suspend=False)
        else:
            kube.delete("Pod", job.pods()[strike == "peer"]["metadata"]["name"])
    status = job.wait_for("Completed")
    assert not warnings_of(status)
    for learner in (1, 2):
        assert re.findall("^attempt .*", stored(kube, status, f"learner-{learner}/training-log.txt"), re.MULTILINE) == [
            "attempt 1 found:",
            "attempt 2 found: save-1",
            "attempt 3 found: save-1 save-2",
        ]


@slow
def test_jobs_read_each_other_and_a_lost_pod_gets_its_seed_and_saves_back(kube, submit, host_folder, plugin):
    script = f'cd "$CHECKPOINT_DIR"; echo "$LEARNER_ID" >"shard-$LEARNER_ID"; echo old >model; {SAVE}'
    submit("first", script=script, **SPREAD)
    seed = {"from": {"job": {"name": "first"}}}
    reader = submit(
        "reader",
        script='cat "$DATA_DIR/model" "$CHECKPOINT_DIR/shard-2"',
        data=[{"name": "trained", "job": {"name": "first"}}],
        checkpoint=seed,
    )
    script = """
        cd "$CHECKPOINT_DIR"
        echo "$FFDL_ATTEMPT found" $(cat *) >"$DATA_DIR/found-$FFDL_ATTEMPT-$LEARNER_ID"
        case $FFDL_ATTEMPT-$LEARNER_ID in
            1-1) echo 1 >"$RESULT_DIR/early" ;;
            2-2) echo new >model ;;
            3-*) exit ;;
        esac
        sleep 300
    """
    second = submit(
        "second", script=script, data=[signals(host_folder)], checkpoint=seed, results={"syncSeconds": 1}, **SPREAD
    )
    status = reader.wait_for("Completed")
    assert "resultsLocation" not in status and status["logTails"][0]["text"].split() == ["weights", "2"]

    def lose_pods():
        for pod in second.pods():
            kube.delete("Pod", pod["metadata"]["name"], gracePeriodSeconds=0)

    status = wait_for("the claim", second.status, lambda status: "resultsLocation" in status, timeout=90)
    await_files(claim_folder(kube) / training_id(status), "early")
    lose_pods()
    wait_for("a generation", second.status, lambda status: "checkpoint" in status, timeout=90)
    lose_pods()
    assert set(warnings_of(second.wait_for("Completed"))) <= {"CheckpointLost"}
    for attempt, found in enumerate(["old 1 2", "old 1 2", "new 1 2"], 1):
        for learner in (1, 2):
            assert (host_folder / f"found-{attempt}-{learner}").read_text() == f"{attempt} found {found}\n"
    plugin("download", "second", "--dir=out")
    assert [(plugin.folder / "out" / name).read_text() for name in ("early", "checkpoints/model")] == ["1\n", "new\n"]


@slow
def test_a_sweeps_trials_share_the_claim_and_it_outlives_them(kube):
    script = """echo "$X" >model; echo "{\\"loss\\": $X}" >>"$FFDL_METRICS_FILE" """
    sweep = Sweep(kube, training_sweep(job={"script": script}, parallelTrials=3))
    best = sweep.wait_for(phase="Completed", timeout=120)["best"]
    statuses = [job["status"] for job in sweep.jobs()]
    assert stored(kube, best, "learner-1/workdir/model") == "1\n"
    kube.delete("TrainingSweep", sweep.name)
    wait_for("the trials to go", lambda: not kube.list("TrainingJob"))
    assert {stored(kube, status, "learner-1/workdir/model") for status in statuses} == {"1\n", "2\n", "3\n"}


@slow
def test_a_workspace_is_stored_only_if_it_has_files(kube, submit):
    submit("empty", script="true", workspace={"size": "1Gi"}).wait_for("Completed")
    assert server_objects(kube) == []
    status = submit(script=f'{SAVE}; echo 7 >"$CHECKPOINT_DIR/step"', workspace={"size": "1Gi"}, **SPREAD).wait_for(
        "Completed"
    )
    assert (stored(kube, status, "model"), stored(kube, status, "checkpoints/step")) == ("weights\n", "7\n")


@slow
@pytest.mark.chart(resultsClaim={"idleSeconds": 3})
def test_helpers_store_while_the_operator_is_away_and_the_next_removes_the_server(
    kube, submit, host_folder, operator, start_operator
):
    script = f'touch "$RESULT_DIR/first"; {UNTIL_TOLD}; echo 7 >"$CHECKPOINT_DIR/step"; sleep 300'
    template = {"spec": {"hostNetwork": True}}
    job = submit(script=script, data=[signals(host_folder)], podTemplate=template)
    status = wait_for("the claim", job.status, lambda status: "resultsLocation" in status, timeout=90)
    folder = claim_folder(kube) / training_id(status)
    await_files(folder, "first")
    assert "from" not in kube.get("NetworkPolicy", "ffdl-results")["spec"]["ingress"][0]
    operator.stop()
    kube.delete("Pod", SERVER)
    (host_folder / "go").touch()
    await_files(folder, "checkpoints/step")
    job.delete()
    wait_for("the job's pods to go", lambda: not job.pods(), timeout=90)
    start_operator()
    wait_for(
        "the server to go", lambda: server_objects(kube), lambda kinds: kinds == ["PersistentVolumeClaim"], timeout=60
    )


@slow
def test_the_server_runs_where_pods_are_restricted_and_counted(kube, submit):
    kube.patch(
        "Namespace", kube.namespace, {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
    )
    create(kube, "LimitRange", {"limits": [{"type": "Container", "maxLimitRequestRatio": {"cpu": 1, "memory": 1}}]})
    hard = {
        "limits.cpu": 4,
        "limits.memory": "4Gi",
        "requests.cpu": 4,
        "requests.memory": "4Gi",
        "requests.storage": "1Gi",
    }
    create(kube, "ResourceQuota", {"hard": hard})
    context = {"runAsUser": 1000, "runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    template = on_the_learner(
        {"securityContext": context},
        securityContext={"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    )
    job = submit(script=f"umask 077; {SAVE}", resources={"cpu": "100m", "memory": "64Mi"}, podTemplate=template)
    assert "exceeded quota" in job.wait_for("Storing", reason="ResultsClaimUnavailable")["message"]
    kube.patch("ResourceQuota", "rules", {"spec": {"hard": {"requests.storage": "100Gi"}}})
    status = job.wait_for("Completed")
    assert stored(kube, status, "model") == "weights\n" and not warnings_of(status)


@slow
def test_an_administrators_claim_that_fills_the_quota_keeps_even_scratch_files(kube, submit):
    create(kube, "ResourceQuota", {"hard": {"requests.storage": "1Gi"}})
    kube.wait_for("ResourceQuota", "rules", lambda quota: quota.get("status", {}).get("used"))
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    create(kube, "PersistentVolumeClaim", spec, "ffdl-results")
    status = submit(script="echo kept >notes").wait_for("Completed")
    assert not warnings_of(status) and stored(kube, status, "learner-1/workdir/notes") == "kept\n"


@slow
def test_results_are_stored_again_when_the_claim_is_deleted_under_a_job(kube, submit, host_folder):
    script = f'cd "$RESULT_DIR"; echo 1 >early; {UNTIL_TOLD}; echo 2 >late'
    job = submit(script=script, data=[signals(host_folder)], results={"syncSeconds": 1})
    status = wait_for("the claim", job.status, lambda status: "resultsLocation" in status, timeout=90)
    await_files(claim_folder(kube) / training_id(status), "early")
    old = kube.get("PersistentVolumeClaim", "ffdl-results")["metadata"]["uid"]
    kube.delete("PersistentVolumeClaim", "ffdl-results")
    wait_for(
        "a new claim",
        lambda: [each for each in kube.list("PersistentVolumeClaim") if each["metadata"]["uid"] != old],
        timeout=90,
    )
    (host_folder / "go").touch()
    status = job.wait_for("Completed", timeout=120)
    assert [stored(kube, status, name) for name in ("early", "late")] == ["1\n", "2\n"]


@slow
@pytest.mark.chart(resultsClaim={"storageClassName": "absent", "waitSeconds": 12}, timeouts={"storeRefusalSeconds": 15})
def test_with_nothing_to_keep_them_results_fail_a_job_and_scratch_files_warn(submit):
    paths = {"script": "mkdir out; touch out/save", "checkpoint": {"paths": ["out"]}}
    failing = [submit("results", script=SAVE), submit("paths", **paths), submit("weights", script="touch model.pt")]
    scratch, discarded = (
        submit("scratch", script="touch notes"),
        submit("discarded", script=SAVE, results={"discard": True}),
    )
    assert not warnings_of(discarded.wait_for("Completed"))
    assert "results.discard" in warnings_of(scratch.wait_for("Completed"))["FilesNotKept"]
    for job in failing:
        assert '"absent" not found' in job.wait_for("Failed", reason="ResultsNotKept")["message"]


@slow
@pytest.mark.disruptive
def test_a_default_class_that_comes_late_saves_the_results(kube, submit, disrupt):
    def set_default(value):
        kube.patch(
            "StorageClass",
            "local",
            {"metadata": {"annotations": {"storageclass.kubernetes.io/is-default-class": value}}},
        )

    set_default("false")
    try:
        job = submit(script=SAVE)
        assert "no default StorageClass" in job.wait_for("Storing", reason="ResultsClaimUnavailable")["message"]
    finally:
        set_default("true")
    assert stored(kube, job.wait_for("Completed", timeout=120), "model") == "weights\n"


@slow
@pytest.mark.disruptive
@pytest.mark.chart(nodeLostSeconds=2)
def test_the_server_leaves_a_lost_node(kube, submit, disrupt, host_folder):
    script = f'touch "$RESULT_DIR/first"; {UNTIL_TOLD}; {SAVE}'
    template = {"spec": {"nodeName": "node1"}}
    kube.patch("Node", "node1", {"spec": {"unschedulable": True}})
    try:
        job = submit(script=script, data=[signals(host_folder)], podTemplate=template)
        wait_for("the claim", job.status, lambda status: "resultsLocation" in status, timeout=90)
    finally:
        kube.patch("Node", "node1", {"spec": {"unschedulable": None}})
    assert kube.get("Pod", SERVER)["spec"]["nodeName"] == "node2"
    disrupt.node("cut")
    (host_folder / "go").touch()
    status = job.wait_for("Completed", timeout=180)
    assert stored(kube, status, "model") == "weights\n" and status["attempt"] == 1
