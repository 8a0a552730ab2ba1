"""Metrics on their way to the status and the store, and peers' names after a pod is replaced."""

import json

import pytest

import plugin_kit
from harness import wait_for

plugin = plugin_kit.plugin

GLIBC = "localhost/glibc:1"


def test_a_silent_job_shows_progress_does_not_stall_and_stores_its_series(submit, bucket):
    script = """
        for step in $(seq 12); do
          echo "{\\"step\\": $step, \\"totalSteps\\": 12, \\"loss\\": 0.$step, \\"norm\\": NaN}" >>"$FFDL_METRICS_FILE"
          sleep 0.5
        done
        echo 'accuracy was 0.75'
    """
    metrics = {"regex": [{"pattern": "accuracy was %{FLOAT:accuracy}"}]}
    status = submit(script=script, metrics=metrics, stallTimeoutSeconds=4, results=bucket.source()).wait_for(
        "Completed"
    )
    assert status["metrics"] == {"loss": "0.12", "norm": "NaN", "accuracy": "0.75"}
    assert (status["progress"]["percent"], status["progress"]["step"]) == (100, 12)
    (key,) = [key for key in bucket.keys() if key.endswith("learner-1/ffdl-metrics-1.jsonl")]
    steps = [json.loads(line).get("step") for line in bucket.get(key).splitlines()]
    assert steps == [*range(1, 13), None]


@pytest.mark.slow
def test_a_second_learners_epoch_bars_and_table_give_steps_and_curves(submit, bucket, plugin):
    script = r"""
        [ $LEARNER_ID = 2 ] || exit 0
        mkdir out; echo 'step;loss' >out/history.csv
        for epoch in 0 1 2 3 4 5; do
          for ((n = 0; n <= 20; n++)); do
            printf '\rEpoch %d: %3d%%|#####     | %d/20 [00:%02d<00:05,  4.00it/s]' $epoch $((n * 5)) $n $((n / 4))
            sleep 0.2
          done
          echo "$((epoch * 20 + 20));0,$((9 - epoch))" >>out/history.csv
        done
        cp -r out "$RESULT_DIR"
    """
    job = submit(script=script, image=GLIBC, learners=2, framework={"launcher": "None"}, results=bucket.source())
    seen = []

    def has_ended(status):
        seen.append(status.get("progress", {}))
        return "completionTime" in status

    status = wait_for("its end", job.status, has_ended, timeout=180)
    steps = [progress.get("step", 0) for progress in seen]
    assert steps == sorted(steps) and len(set(steps)) > 2
    assert all(progress.keys() <= {"step", "summary"} for progress in seen)
    assert (status["progress"]["summary"], status["metrics"]) == ("step 120", {"loss": "0.4"})
    (series,) = plugin.json("metrics", job.name)["series"]
    assert [point["step"] for point in series["points"]] == [20, 40, 60, 80, 100, 120]


def test_a_replaced_pods_name_gives_its_new_address_from_the_hosts_file(kube, submit):
    script = """
        echo "attempt $FFDL_ATTEMPT sees" $(getent -s files hosts $LEARNER_NAME_PREFIX-1.$LEARNER_NAME_PREFIX)
        exec sleep 600
    """
    job = submit(script=script, image=GLIBC, learners=2, podTemplate={"spec": {"securityContext": {"runAsUser": 1000}}})
    addresses = []
    for attempt in (1, 2):
        job.wait_for("Running", attempt=attempt)
        first, second = sorted(job.pods(), key=lambda pod: pod["metadata"]["name"])
        addresses.append(second["status"]["podIP"])
        seen = f"attempt {attempt} sees {addresses[-1]} "
        wait_for(
            seen,
            lambda pod=first: kube.logs(pod["metadata"]["name"], container="learner"),
            lambda log, s=seen: s in log,
        )
        if attempt == 1:
            kube.delete("Pod", second["metadata"]["name"])
    assert addresses[0] != addresses[1]
