"""`rerun`, large code, `shell` and `tensorboard`, on jobs that really run."""

import hashlib
import json
import os
import random
import select
import signal
import subprocess
import termios
import urllib.request

import pytest

import plugin_kit
from harness import free_port, wait_for
from harness.jobs import BUSYBOX, Job
from harness.scripts import template_with
from plugin_kit import write_files
from stores import UNTIL_TOLD, signals

pytest_plugins = ["stores"]
plugin = plugin_kit.plugin
slow = pytest.mark.slow

COUNTING = """
count=$(($(cat "$CHECKPOINT_DIR/count" 2>/dev/null || echo 0) + 1))
echo $count >"$CHECKPOINT_DIR/count"
echo "run $count of $(sha256sum <table)"
exit ${CODE:-3}
"""


def rerun_and_delete(plugin, kube, size, *flags, resumes=True):
    """The old job is gone before its successor has a pod."""
    table = random.Random(1).randbytes(size)
    write_files(plugin.folder, {"code/train.sh": COUNTING, "code/table": table})
    first, resumed, again = (f"run {n if resumes else 1} of {hashlib.sha256(table).hexdigest()}" for n in (1, 2, 3))
    submit = ["submit", "--name=job", "--image", BUSYBOX, "--code=code", *flags, "--follow", "--", "sh", "train.sh"]
    assert first in plugin(*submit, code=3).stdout
    second = Job(kube, plugin.json("rerun", "job", "--env=CODE=0", "--set=suspend=true"))
    kube.delete("TrainingJob", "job")
    wait_for("its code to go", lambda: not [c for c in kube.list("ConfigMap") if "job-code" in c["metadata"]["name"]])
    second.edit(suspend=False)
    assert resumed in plugin("logs", "job-2", "--follow").stdout
    second.wait_for("Completed")
    if size > 2**20:
        assert again in plugin("rerun", "job-2", "--follow").stdout


@pytest.mark.parametrize("size", [10, pytest.param(3 << 20, marks=slow)])
@pytest.mark.parametrize("store", ["pvc", *(pytest.param(kind, marks=slow) for kind in ("s3", "nfs"))], indirect=True)
def test_a_rerun_goes_on_without_the_old_job(plugin, kube, store, size):
    rerun_and_delete(plugin, kube, size, f"--set=results={json.dumps(store.source)}")


@slow
@pytest.mark.parametrize("results", ["claim", "discard", "hostPath", "workspace"])
def test_large_code_needs_no_store_of_the_jobs_own(plugin, kube, results, host_folder):
    flags = {
        "claim": [],
        "discard": ["--set=results.discard=true"],
        "hostPath": [f"--results=hostPath://{host_folder}"],
        "workspace": ["--set=workspace.size=1Gi"],
    }
    rerun_and_delete(plugin, kube, 3 << 20, *flags[results], resumes=results != "discard")


@slow
@pytest.mark.parametrize("store", ["s3", "pvc", "nfs"], indirect=True)
def test_large_code_goes_to_the_default_store(plugin, kube, store, operator, start_operator, new_namespace):
    operator.stop()
    default = store.source | {"namespacesTrustEachOther": "s3" in store.source}
    start_operator(defaultResults=default, watchNamespaces=[kube.namespace, new_namespace().namespace])
    rerun_and_delete(plugin, kube, 3 << 20)
    assert not kube.get("PersistentVolumeClaim", "ffdl-results")


def test_a_shell_has_the_commands_folder_and_variables_and_event_files_are_followed(
    plugin, kube, submit, bucket, host_folder
):
    script = f"""
        env >"$DATA_DIR_SIGNALS/env-$LEARNER_ID"
        mkdir -p runs/a .cache
        [ $LEARNER_ID = 2 ] || echo one | tee runs/a/events.out.tfevents.1 .cache/events.out.tfevents.2 runs/other
        [ $LEARNER_ID = 1 ] || echo second >"$LOG_DIR/events.out.tfevents.3"
        {UNTIL_TOLD}
        [ $LEARNER_ID = 2 ] || echo last >>runs/a/events.out.tfevents.1
    """
    job = submit(script=script, learners=2, data=[signals(host_folder)], results=bucket.source())
    following = plugin.start("tensorboard", "job", "--no-server", "--dir=live")
    events = plugin.folder / "live/job/runs/a/events.out.tfevents.1"
    wait_for("the first event", lambda: events.exists() and events.read_text() == "one\n", timeout=90)
    wait_for("learner 2's", (plugin.folder / "live/job/learner-2/events.out.tfevents.3").exists)

    seen = plugin("shell", "job", "--learner=2", "--", "env", input="").stdout.splitlines()
    own = [line for line in (host_folder / "env-2").read_text().splitlines() if not line.startswith(("SHLVL=", "_="))]
    assert set(own) <= set(seen) and {"RANK=1", "PWD=/job/model-code"} <= set(seen)
    assert not [line for line in seen if line.startswith(("AWS_", "FFDL_SETUP"))]
    typed = "ls /etc/ffdl/secrets /var/lib/ffdl/pod.key; echo two >>runs/a/events.out.tfevents.1; exit 7\n"
    assert plugin("shell", "job", input=typed, code=7).stdout == ""
    wait_for("what was added", events.read_text, lambda text: text == "one\ntwo\n")

    (host_folder / "go").touch()
    following.finish()
    assert events.read_text() == "one\ntwo\nlast\n"
    assert len([path for path in (plugin.folder / "live").rglob("*") if path.is_file()]) == 2
    job.wait_until_cleared()
    assert "holdOnFailureSeconds" in plugin.refusal("shell", "job")


@slow
def test_a_shell_on_a_terminal_has_its_size_and_its_ctrl_c_spares_the_job(plugin, submit):
    job = submit(image="localhost/glibc:1", script="sleep infinity", learners=2, results={"discard": True})
    job.wait_for("Running")
    keyboard, device = os.openpty()
    termios.tcsetwinsize(device, (31, 97))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), device)
    shell = subprocess.Popen(["setsid", "--ctty", *plugin.command("shell", "job")], env=plugin.env, **streams)
    screen = bytearray()

    def read():
        while select.select([keyboard], [], [], 0)[0]:
            screen.extend(os.read(keyboard, 4096))
        return screen.decode()

    def enter(keys, answer):
        os.write(keyboard, keys.encode())
        wait_for(answer, read, lambda text: answer in text)

    try:
        enter("", "bash-")
        enter("echo rank=$RANK in $PWD\r", "rank=0 in /job/model-code")
        enter("sh -c 'echo busy$((1 + 1)); exec sleep infinity'\r", "busy2")
        enter("\x03", "^C")
        enter("echo code=$? size=$LINES,$COLUMNS\r", "code=130 size=31,97")
        os.write(keyboard, b"exit 7\r")
        assert shell.wait(60) == 7 and "no job control" not in read()
    finally:
        shell.kill()
        os.close(keyboard)
        os.close(device)
    assert (job.status()["phase"], job.status()["attempt"]) == ("Running", 1)


@slow
def test_a_command_runs_in_a_failed_job_whose_image_has_no_shell(plugin, submit, load_image):
    image = load_image({"/bin/.wh.sh": "", "/bin/.wh.ash": ""}, Env=["PATH=/bin"])
    job = submit(image=image, command=["false"], holdOnFailureSeconds=600, results={"discard": True})
    job.wait_for("Failed")
    assert "neither bash nor sh" in plugin.refusal("shell", "job", input="", code=127)
    assert "FFDL_ATTEMPT=1" in plugin("shell", "job", "--", "env", input="").stdout.splitlines()


WRITING = """
import os, time
from torch.utils.tensorboard import SummaryWriter
writer = SummaryWriter("runs/a")
writer.add_scalar("loss", 0.5, 1)
writer.flush()
while not os.path.exists(os.environ["DATA_DIR_SIGNALS"] + "/go"):
    time.sleep(0.1)
writer.add_scalar("loss", 0.25, 2)
writer.close()
"""


@slow
def test_the_real_tensorboard_shows_a_running_job_and_then_an_ended_one(plugin, submit, host_folder, cluster):
    environment = {"image": "localhost/glibc:1", "podTemplate": template_with(cluster.tools, "writers")}
    job = submit(command=["python", "-c", WRITING], data=[signals(host_folder)], **environment)
    (plugin.folder / "tmp").mkdir()
    env = {"PATH": f"{os.environ['PATH']}:{cluster.tools}/tensorboard/bin", "TMPDIR": str(plugin.folder / "tmp")}

    def serve():
        port = free_port()
        return plugin.start("tensorboard", "job", "--", f"--port={port}", "--host=127.0.0.1", env=env), port

    def wait_for_losses(serving, port, *losses):
        url = f"http://127.0.0.1:{port}/data/plugin/scalars/scalars?run=job/runs/a&tag=loss"
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def read():
            assert serving.child.poll() is None
            return tuple(value for _, _, value in json.load(opener.open(url)))

        wait_for(f"the losses {losses}", read, losses.__eq__, timeout=240, interval=1, tolerate=OSError)

    for is_running in (True, False):
        serving, port = serve()
        if is_running:
            wait_for_losses(serving, port, 0.5)
            (host_folder / "go").touch()
        wait_for_losses(serving, port, 0.5, 0.25)
        serving.child.send_signal(signal.SIGTERM)
        serving.finish(-signal.SIGTERM)
        assert not list((plugin.folder / "tmp").glob("ffdl-*"))
        job.wait_for("Completed")
