"""From apply to a verdict."""

import pytest

from harness import holds_for, wait_for
from harness.local_cluster import GLIBC, NO_SHELL
from harness.scripts import on_the_learner, one_pod_a_node


def results_of(folder):
    (results,) = (path for path in folder.iterdir() if path.is_dir() and not path.name.startswith("."))
    return results


def log_of(results, learner=1):
    return (results / f"learner-{learner}/training-log.txt").read_text()


def test_the_smallest_job_completes_and_leaves_nothing(kube, submit):
    job = submit("hello", script="echo hello from $LEARNER_ID")
    kube.kubectl("wait", "--for=condition=Complete", "--timeout=60s", "tj/hello")
    header, row = (line.split() for line in kube.kubectl("get", "trainingjobs").stdout.splitlines())
    assert header == ["NAME", "PHASE", "LEARNERS", "PROGRESS", "RESTARTS", "REASON", "WARNINGS", "AGE"]
    assert row[:4] == ["hello", "Completed", "1/1", "0"]
    job.wait_until_cleared()


def test_learners_get_their_environment_code_data_and_peers(kube, submit, claim, host_folder):
    folder, results = claim
    (host_folder / "input").write_text("some data")
    kube.kubectl("create", "configmap", "code", "--from-literal=note=some code")
    script = """
        env >"$RESULT_DIR/env-$LEARNER_ID"
        cat note "$DATA_DIR/input"; touch writable "$CHECKPOINT_DIR/$LEARNER_ID" "/job/$TRAINING_ID"
        if touch "$DATA_DIR/x"; then exit 9; fi
        echo; echo "peer $(getent hosts "$LEARNER_NAME_PREFIX-$((2 - LEARNER_ID)).$LEARNER_NAME_PREFIX")"
        echo '$$ $(HOME)' "in $PWD"
    """
    submit(
        image=GLIBC,
        script=script,
        learners=2,
        resources={"cpu": 0.1, "gpus": 1},
        env=[{"name": "OWN", "value": "mine"}],
        code={"configMap": {"name": "code"}},
        data=[{"name": "train-set", "hostPath": {"path": str(host_folder)}}],
        results=results,
        podTemplate=one_pod_a_node(),
    ).wait_for("Completed")

    stored = results_of(folder)
    env = dict(line.split("=", 1) for line in (stored / "env-2").read_text().splitlines() if "=" in line)
    expected = {"LEARNER_ID": "2", "FFDL_RANK": "1", "NUM_LEARNERS": "2", "FFDL_ATTEMPT": "1", "GPU_COUNT": "1"}
    expected |= {"FFDL_ROLE": "learner", "TRAINING_ID": stored.name, "JOB_STATE_DIR": "/job", "OWN": "mine"}
    expected |= {"DATA_DIR": "/mnt/data/train-set", "DATA_DIR_TRAIN_SET": "/mnt/data/train-set"}
    expected |= {"CHECKPOINT_DIR": f"{env['RESULT_DIR']}/checkpoints", "PYTHONPATH": f"/ffdl/python:{env['MODEL_DIR']}"}
    assert {name: env.get(name) for name in expected} == expected
    assert env["LOG_DIR"] and env["FFDL_METRICS_FILE"]
    for part in ("some codesome data", "peer 10.244.", f"$$ $(HOME) in {env['MODEL_DIR']}"):
        assert part in log_of(stored, 2)


def test_a_failed_attempt_restarts_in_the_same_pods(kube, submit, steering):
    job = submit(**steering.spec(before="echo output of attempt $FFDL_ATTEMPT", backoffLimit=1))
    steering.wait_for_attempt(1)
    pods = {pod["metadata"]["uid"]: pod["metadata"]["name"] for pod in job.pods()}
    steering.end(code=3, learners=[2])
    steering.wait_for_attempt(2)
    assert {pod["metadata"]["uid"] for pod in job.pods()} == set(pods)
    wait_for("the log", lambda: kube.kubectl("logs", min(pods.values())).stdout, lambda log: "of attempt 2" in log)

    steering.end(attempt=2)
    status = job.wait_for("Completed", restarts=1, attempt=2)
    assert steering.starts() == steering.once_each(attempts=2)
    assert [attempt["reason"] for attempt in status["attempts"]] == ["CommandFailed", "Succeeded"]
    assert status["attempts"][0]["pod"] == max(pods.values())
    assert log_of(results_of(steering.folder)).count("output of attempt") == 2


def test_a_failure_keeps_its_code_and_last_lines_whatever_their_bytes(submit):
    script = r"""
        [ "$LEARNER_ID" = 2 ] || sleep 1000
        head -c 100000 /dev/urandom; printf '\n\377\000"\033[31m bad tensor é\n'; exit 7
    """
    failure = submit(script=script, learners=2).wait_for("Failed", reason="CommandFailed")["failure"]
    assert failure["exitCode"] == 7
    assert failure["pod"].endswith("-1") and failure["node"].startswith("node")
    assert "bad tensor é" in failure["logTail"]


def test_the_leader_can_decide(submit, steering):
    job = submit(**steering.spec(completeOn="Leader"))
    steering.wait_for_attempt()
    steering.end(learners=[1])
    job.wait_for("Completed")


def test_an_image_with_no_shell(submit, host_folder):
    results = {"hostPath": {"path": str(host_folder)}}
    submit(image=NO_SHELL, command=["echo"], args=["no shell"], learners=2, results=results).wait_for("Completed")
    assert all("no shell" in log_of(results_of(host_folder), learner) for learner in (1, 2))


def test_a_non_root_user_with_a_read_only_root_under_restricted(kube, submit, claim):
    folder, results = claim
    kube.patch(
        "Namespace", kube.namespace, {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
    )
    locked = {"readOnlyRootFilesystem": True, "allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    pod = {"securityContext": {"runAsNonRoot": True, "runAsUser": 1234, "seccompProfile": {"type": "RuntimeDefault"}}}
    script = 'if touch /tmp/x; then exit 9; fi; echo "user $(id -u)"'
    template = on_the_learner(pod, securityContext=locked)
    submit(script=script, learners=2, results=results, podTemplate=template).wait_for("Completed")
    assert all("user 1234" in log_of(results_of(folder), learner) for learner in (1, 2))


LONG = "9" + "a" * 60 + ("." + "b" * 62) * 3


@pytest.mark.parametrize(
    "names", [(f"{LONG}.x1", f"{LONG}.x2"), ("a.b", "a-b")], ids=["253 characters", "dot and dash"]
)
def test_names_that_nearly_collide_stay_apart(submit, host_folder, names):
    results = {"hostPath": {"path": str(host_folder)}}
    script = 'echo "$NAME" >>"$RESULT_DIR/name"'
    jobs = [submit(name, script=script, env=[{"name": "NAME", "value": name}], results=results) for name in names]
    for job in jobs:
        job.wait_for("Completed")
    assert sorted(path.read_text().strip() for path in host_folder.glob("*/name")) == sorted(names)


def test_a_job_applied_again_never_meets_its_old_self(kube, submit, host_folder):
    results = {"hostPath": {"path": str(host_folder)}}
    old = submit(script='touch "$RESULT_DIR/old"; sleep 1000', results=results)
    wait_for("the first job's file", lambda: list(host_folder.glob("*/old")), timeout=60)
    old.delete()
    kube.wait_until_gone("TrainingJob", old.name)
    submit(script='[ ! -e "$RESULT_DIR/old" ]', results=results).wait_for("Completed", attempt=1)
    old.wait_until_cleared()
    assert list(host_folder.glob("*/old"))


def test_a_job_that_cannot_run_disturbs_no_other(submit, steering):
    good = submit("good", **steering.spec())
    bad = submit("bad", script="true", podTemplate={"spec": {"dnsPolicy": "Sometimes"}})
    assert "dnsPolicy" in bad.wait_for("Failed", reason="InvalidSpec")["message"]
    steering.wait_for_attempt()
    good.wait_for("Running", learners="2/2")
    version = good.get()["metadata"]["resourceVersion"]
    holds_for(3, "the job is not written", lambda: good.get()["metadata"]["resourceVersion"] == version)
    steering.end()
    good.wait_for("Completed")
