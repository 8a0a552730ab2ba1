"""What a job runs, and where: references to variables, and the image's own ENTRYPOINT and folder."""

import pytest

from harness import wait_for
from harness.images import folder
from harness.local_cluster import GLIBC
from stores import UNTIL_TOLD, signals, training_id

pytest_plugins = ["stores"]

SHOW = '#!/bin/sh\nprintf "<%s>" "$PWD" "$@" >"$RESULT_DIR/shown"\n'


def shown(bucket, job, name="shown"):
    return bucket.get(f"{training_id(job.wait_for('Completed'))}/{name}").decode()


@pytest.mark.kubelet
def test_references_reach_the_launchers_variables(kube, submit, bucket):
    kube.kubectl("create", "secret", "generic", "token", "--from-literal=token=$(RANK)$$")
    env = [
        {"name": "NODE", "value": "node-$(RANK)"},
        {"name": "ESCAPED", "value": "$$(RANK)"},
        {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "token", "key": "token"}}},
    ]
    script = 'echo "$@" $NODE $ESCAPED $TOKEN >"$RESULT_DIR/shown-$RANK"; test "$0" = "$MASTER_ADDR"'
    job = submit(
        command=["bash", "-c", script, "$(MASTER_ADDR)"],
        args=["$(RANK)/$(WORLD_SIZE)", "$(NUM_LEARNERS)", "$$(RANK)", "$(UNKNOWN)", "$(TOKEN)", "$(NODE)"],
        env=env,
        learners=2,
        image=GLIBC,
        framework={"launcher": "Torch"},
        results=bucket.source(),
    )
    assert shown(bucket, job, "shown-1") == "1/2 2 $(RANK) $(UNKNOWN) $(RANK)$$ node-1 node-1 $(RANK) $(RANK)$$\n"


@pytest.mark.kubelet
def test_an_images_entrypoint_and_cmd_combine_as_in_a_container(submit, bucket, load_image):
    files = {"/app": folder(), "/app/show": SHOW}
    both = load_image(files, Entrypoint=["./show", "fixed"], Cmd=["$(RANK)", ""], WorkingDir="/app")
    only_cmd = load_image(files, base=GLIBC, Cmd=["bash", "/app/show", "cmd"])
    nested = {"spec": {"containers": [{"name": "learner", "workingDir": "/job/model-code/sub"}]}}
    cases = {
        "</app><fixed><$(RANK)><>": {"image": both},
        "</app><fixed><1>": {"image": both, "args": ["$(LEARNER_ID)"]},
        "</><cmd>": {"image": only_cmd},
        "</><args>": {"image": only_cmd, "args": ["/app/show", "args"]},
        "</job/model-code><command>": {"image": both, "command": ["/app/show", "command"]},
        "</job/model-code/sub><>": {"image": both, "command": ["/app/show", ""], "podTemplate": nested},
    }
    jobs = [submit(f"job-{number}", **spec, results=bucket.source()) for number, spec in enumerate(cases.values())]
    assert [shown(bucket, job) for job in jobs] == list(cases)


TRAIN = f"""#!/bin/sh -e
echo "attempt $FFDL_ATTEMPT after" $(cat outputs/*) >>loss.log
echo $FFDL_ATTEMPT >outputs/step
case $FFDL_ATTEMPT in
1) touch draft; exit 1 ;;
2) rm draft; trap exit TERM; touch "$DATA_DIR/running"; {UNTIL_TOLD} ;;
3) mkdir model .cache; echo weights >model/final; touch .cache/junk ;;
esac
"""


@pytest.mark.parametrize("store", [pytest.param("s3", marks=pytest.mark.kubelet), "pvc"], indirect=True)
def test_the_images_folder_is_kept_like_any_working_folder(kube, submit, store, load_image, host_folder):
    files = {"/app": folder(owner=1000), "/app/train": TRAIN, "/app/outputs": folder(owner=1000)}
    image = load_image(files | {"/app/outputs/seed": "seed\n"}, Entrypoint=["./train"], WorkingDir="/app", User="1000")
    spec = {"checkpoint": {"paths": ["outputs"]}, "data": [signals(host_folder)], "backoffLimit": 1}
    job = submit(image=image, results=store.source, **spec)
    wait_for("the second attempt", (host_folder / "running").exists, timeout=90)
    kube.delete("Pod", job.pods()[0]["metadata"]["name"])
    status = job.wait_for("Completed")
    assert "warnings" not in status
    log = "attempt 1 after seed\nattempt 2 after seed 1\nattempt 3 after seed 2\n"
    stored = [store.read(status, f"learner-1/workdir/{name}") for name in ("loss.log", "model/final", "outputs/step")]
    assert stored == [log, "weights\n", "3\n"]
    assert not [name for name in ("train", "draft", ".cache/junk") if store.has(status, f"learner-1/workdir/{name}")]
    assert store.has(status, "learner-1/workdir/loss.log")


def test_an_image_with_nothing_to_run_fails_with_the_remedy(submit, load_image):
    prompt = submit("prompt", image=load_image({}, Cmd=["sh"]))
    static = submit("static", image=load_image({}, Entrypoint=["/ffdl/bin/ffdl-agent", "--version"]))
    missing = submit("missing", image=load_image({}, Entrypoint=["/nowhere"]))
    for job, cause in ((prompt, "would train nothing"), (static, "linked statically"), (missing, "is missing")):
        status = job.wait_for("Failed")
        assert cause in str(status) and "spec.command" in str(status)


def test_a_shells_text_is_checked_behind_an_entrypoint(submit, load_image):
    image = load_image({"/wrap": '#!/bin/sh\nexec "$@"\n'}, Entrypoint=["/wrap"])
    job = submit(image=image, args=["sh", "-c", "(exit 3) | tee /dev/null"])
    assert job.wait_for("Failed")["failure"]["exitCode"] == 3


def test_a_user_that_the_image_does_not_know_has_a_home_to_write_in(submit, bucket, load_image):
    spec = {
        "script": 'mkdir -p ~/.cache/models; echo "$HOME" >"$RESULT_DIR/shown"',
        "podTemplate": {"spec": {"securityContext": {"runAsUser": 1234}}},
        "results": bucket.source(),
    }
    jobs = [
        submit("unknown", **spec),
        submit("given", env=[{"name": "HOME", "value": "/tmp"}], **spec),
        submit("prepared", image=load_image({"/.cache": folder(owner=1234)}), **spec),
    ]
    assert [shown(bucket, job) for job in jobs] == ["/ffdl/home\n", "/tmp\n", "/\n"]
