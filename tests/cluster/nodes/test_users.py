"""Signals and checkpoints where the learner is user 1000, keeps its files to itself, and the helper is user 65532."""

import re

import pytest

from harness import wait_for
from stores import kinds_of_store, signals

pytest_plugins = ["stores"]

# The program saves on SIGTERM, with its data loader's help, and prints through a pipe.
PROGRAM = """
    sleep 1000 & loader=$!
    trap 'kill -0 $loader && echo stopped >"$CHECKPOINT_DIR/last/model" && echo "seen: saved"; exit' TERM
    mkdir "$CHECKPOINT_DIR/last"; touch "$DATA_DIR/running"; wait
"""
SHOW = """
    umask 077
    (cd "$CHECKPOINT_DIR"; for path in * */*; do [ ! -e "$path" ] || stat -c "seen: %n %u %a" "$path"; done)
"""


@pytest.fixture
def image(load_image):
    """The helper would follow a user that the job named, but cannot know the image's."""
    return load_image(User="1000:1000", Env=["PATH=/bin"])


def seen(log):
    return re.findall("^seen: (.*)", log, re.MULTILINE)


def as_restored(store, folder, file):
    """The agent opens up what a helper must upload, but nothing on a volume, which others may share."""
    modes = (777, 644) if "s3" in store.source else (700, 600)
    return [f"{folder} 1000 {modes[0]}", f"{folder}/{file} 1000 {modes[1]}"]


def users_of(kube, pod):
    """The learner's container shows its own user, and the owner of the agent that the helper's image copied in."""
    script = "id -u; stat -Lc %u /proc/1/exe"
    return kube.kubectl("exec", pod, "-c", "learner", "--", "sh", "-c", script).stdout.split()


@pytest.mark.parametrize("store", kinds_of_store(quick="s3", kubelet=["s3", "nfs"]), indirect=True)
def test_a_private_save_on_sigterm_comes_back_as_the_learners_own(kube, submit, image, store, host_folder):
    script = f"""{SHOW}
        if [ "$FFDL_ATTEMPT" = 2 ]; then
            echo again >>"$CHECKPOINT_DIR/last/model"; cp "$CHECKPOINT_DIR/last/model" "$RESULT_DIR"; exit
        fi
        sh -c "$PROGRAM" | cat
        echo "seen: the script went on"
    """
    env = [{"name": "PROGRAM", "value": PROGRAM}]
    job = submit(image=image, script=script, env=env, data=[signals(host_folder)], results=store.source)
    wait_for("the program", (host_folder / "running").exists, timeout=90)
    pod = job.pods()[0]["metadata"]["name"]
    assert users_of(kube, pod) == ["1000", "65532"]
    kube.delete("Pod", pod)
    status = job.wait_for("Completed", restarts=0, disruptions=1)
    assert seen(store.read(status, "learner-1/training-log.txt")) == ["saved", *as_restored(store, "last", "model")]
    assert store.read(status, "model") == "stopped\nagain\n"
    assert "warnings" not in status


@pytest.mark.parametrize("store", kinds_of_store(quick="s3", kubelet=["s3", "nfs"]), indirect=True)
def test_a_private_save_that_is_killed_halfway_is_undone(submit, image, store, host_folder):
    script = f"""{SHOW}
        cd "$CHECKPOINT_DIR"
        if [ "$FFDL_ATTEMPT" = 2 ]; then cp 1/model "$RESULT_DIR"; exit; fi
        mkdir 1; echo whole >1/model; touch 1/.complete
        until [ -e "$DATA_DIR/go" ]; do sleep 0.2; done
        exec 8>1/model; mkdir 2; exec 9>2/model
        echo half >&8; echo half >&9; kill -KILL $$
    """
    job = submit(image=image, script=script, data=[signals(host_folder)], results=store.source, backoffLimit=1)
    wait_for("a generation", job.status, lambda status: "checkpoint" in status, timeout=90)
    (host_folder / "go").touch()
    status = job.wait_for("Completed", restarts=1)
    assert seen(store.read(status, "learner-1/training-log.txt")) == as_restored(store, "1", "model")
    assert store.read(status, "model") == "whole\n"
