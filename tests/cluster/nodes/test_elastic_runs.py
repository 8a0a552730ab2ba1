"""Jobs that resize, and spares that take over, with pods that really run."""

from types import SimpleNamespace

import pytest

import plugin_kit
from harness import wait_for
from stores import signals, training_id
from strike_kit import SAVE_STEPS, Run

plugin = plugin_kit.plugin

# Each learner saves a shard in every attempt, after it has said which it was given.
SHARDS = r"""
    trap 'exit 143' TERM
    peer=$(grep -F " $LEARNER_NAME_PREFIX-$FFDL_RANK.$LEARNER_NAME_PREFIX " /etc/hosts | cut -f1)
    [ "$peer" = "$(echo "$FFDL_PEERS" | cut -d, -f$LEARNER_ID)" ] || exit 9
    cd "$CHECKPOINT_DIR"
    echo "said $FFDL_ATTEMPT: $LEARNER_ID of $NUM_LEARNERS ($PLACE) has" $(ls | sort)
    echo "{\"step\": $FFDL_ATTEMPT, \"who\": $LEARNER_ID}" >>"$FFDL_METRICS_FILE"
    touch "$FFDL_ATTEMPT.$LEARNER_ID" .complete
    until [ -e "$DATA_DIR/go" ]; do
        [ ! -e "$DATA_DIR/save-$FFDL_ATTEMPT" ] || { date >.time; touch .complete; sleep 2; }
        sleep 0.1
    done
"""


def start_saving(submit, bucket, host_folder, **spec):
    env = [{"name": "PLACE", "value": "$(LEARNER_ID)/$(NUM_LEARNERS)"}]
    return submit(script=SHARDS, env=env, data=[signals(host_folder)], results=bucket.source(), **spec)


def wait_until_saved(job, attempt):
    """Returns the status. Each attempt of SHARDS makes one generation."""
    job.wait_for("Running", attempt=attempt)
    return wait_for("a save", job.status, lambda status: status.get("checkpoint", {}).get("generation") == attempt)


def pods_by_rank(status):
    """Of two learners, for which a range is the same as a list."""
    return [int(ordinal) for ordinal in status["attempts"][-1]["ordinals"].replace("-", ",").split(",")]


def said(log):
    return [line.removeprefix("said ") for line in log.splitlines() if line.startswith("said ")]


def test_a_spare_takes_over_a_rank_with_its_log_and_checkpoints(kube, submit, bucket, host_folder, plugin):
    job = start_saving(submit, bucket, host_folder, learners=2, spares=1)
    first, second = pods_by_rank(wait_until_saved(job, 1))  # whichever two were ready first
    job.wait_for(spares="1/1")
    following = plugin.start("logs", "job", "--follow")
    following.wait_for("said 1")
    (spare,) = {0, 1, 2} - {first, second}
    before = [pod["metadata"] for pod in job.pods()]

    kube.delete("Pod", before[first]["name"])
    assert pods_by_rank(wait_until_saved(job, 2)) == [spare, second]
    job.wait_for(spares="1/1")
    assert job.pods()[spare]["metadata"]["uid"] == before[spare]["uid"]
    expected = ["1: 1 of 2 (1/2) has", "2: 1 of 2 (1/2) has 1.1 1.2"]
    assert said(plugin("logs", "job").stdout) == expected

    (host_folder / "go").touch()
    status = job.wait_for("Completed", attempt=2, restarts=0)
    assert said(following.finish()) == said(bucket.get(f"{training_id(status)}/learner-1/training-log.txt").decode())
    assert said(following.output()) == expected and "warning" not in following.messages()
    assert not bucket.keys(f"{training_id(status)}/learner-3") and "warnings" not in status


@pytest.mark.slow
def test_kubectl_scale_resizes_a_job_and_the_plugin_follows_its_ranks(kube, submit, bucket, host_folder, plugin):
    job = start_saving(submit, bucket, host_folder, learners=3, minLearners=1)
    job.wait_for("Running", size=3)
    wait_until_saved(job, 1)
    following = plugin.start("logs", "job", "--all", "--follow")
    following.wait_for("[learner-3] said 1")
    kube.kubectl("scale", "trainingjob/job", "--replicas=1")
    assert wait_until_saved(job, 2)["size"] == 1
    wait_for("two pods to go", job.pods, lambda pods: len(pods) == 1)
    assert said(plugin("logs", "job", "--learner=3").stdout) == ["1: 3 of 3 (3/3) has"]
    assert [point["value"] for point in plugin.json("metrics", "job", "--learner=3")["series"][0]["points"]] == [3]
    assert len(plugin.json("stacks", "job")["pods"]) == 1

    kube.kubectl("scale", "trainingjob/job", "--replicas=4")
    wait_for("new pods", job.pods, lambda pods: len(pods) == 4)
    (host_folder / "save-2").touch()  # a job grows just after a save
    job.wait_for("Running", size=4, timeout=180)
    following.wait_for("[learner-4] said 3")
    (host_folder / "go").touch()
    status = job.wait_for("Completed", restarts=0)
    assert [(each["learners"], each.get("reason")) for each in status["attempts"][:2]] == [
        (3, "Resized"),
        (1, "Resized"),
    ]
    lines = following.finish().splitlines()
    assert [line for line in lines if line.startswith("[learner-3] said")] == [
        "[learner-3] said 1: 3 of 3 (3/3) has",
        "[learner-3] said 3: 3 of 4 (3/4) has 1.1 1.2 1.3 2.1",
    ]
    assert "warning" not in following.messages()
    plugin("download", "job", "--dir=got")
    assert sorted(path.name for path in (plugin.folder / "got").glob("learner-*")) == [
        f"learner-{n}" for n in range(1, 5)
    ]


@pytest.mark.slow
@pytest.mark.disruptive
@pytest.mark.timeout(1500)
@pytest.mark.chart(nodeLostSeconds=2)
def test_four_learners_become_two_while_a_node_is_lost_and_end_with_the_undisturbed_loss(
    kube, cluster, bucket, host_folder, disrupt
):
    if not cluster.has_stand_ins():
        pytest.skip("only the processes of stand-in nodes are within reach")
    store = SimpleNamespace(spec={"results": bucket.source()}, read=bucket.get)

    def start(name):
        run = Run(kube, cluster.tools / "trainers", host_folder / name, "elastic/job.yaml", store, 20 * SAVE_STEPS)
        run.pace(2 * SAVE_STEPS + 2)
        # A node has room for two, of GPUs that are only counted.
        run.submit(resources={"gpus": 2}, env=[{"name": "PET_NPROC_PER_NODE", "value": "1"}])
        return run

    def final_loss(run):
        run.hurry()
        status = run.wait("Completed", lambda status: status.get("phase") == "Completed")
        run.job.wait_until_cleared()
        return float(bucket.get(f"{training_id(status)}/loss.txt")), status

    def trains_on(run, size, after=0):
        def is_training(status):
            attempt = status.get("attempt", 0)
            return attempt > after and status["size"] == size and run.steps_of(attempt, size - 1)

        return run.wait(f"{size} learners to train", is_training)["attempt"]

    calm = start("calm")
    trains_on(calm, 4)
    undisturbed, status = final_loss(calm)
    assert [each["learners"] for each in status["attempts"]] == [4]

    run = start("struck")
    full = trains_on(run, 4)
    run.wait("a save", lambda status: status.get("checkpoint", {}).get("step", 0) >= 2 * SAVE_STEPS - 1)
    disrupt.node("down")
    run.pace(5 * SAVE_STEPS + 2)
    shrunk = trains_on(run, 2, after=full)
    run.wait("a save by two", lambda status: status["checkpoint"]["step"] >= 5 * SAVE_STEPS - 1)
    disrupt.node("up")
    run.pace(18 * SAVE_STEPS, seconds=1.5)
    grown = trains_on(run, 4, after=shrunk)
    loss, status = final_loss(run)

    starts = run.starts()
    print(f"final loss {loss!r}, against {undisturbed!r}; the attempts began at the steps {starts}")
    assert starts[shrunk] == [2 * SAVE_STEPS] * 2 and starts[grown][0] >= 5 * SAVE_STEPS
    assert [(each["learners"], each.get("reason")) for each in status["attempts"][:2]] == [
        (4, "NodeLost"),
        (2, "Resized"),
    ]
    assert status["restarts"] == 0 and loss == pytest.approx(undisturbed, rel=1e-4)
