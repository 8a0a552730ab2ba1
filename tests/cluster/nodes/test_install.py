"""Installing, upgrading and removing the operator, from the checkout, from a clone and from a release's packages."""

import json
import os
import re
import socket

import pytest

from harness import CHECKOUT, wait_for
from harness.chart import CHART
from harness.earlier import check_out_earlier
from harness.process import program
from harness.slack import slack_at
from harness.sweeps import Sweep, training_sweep
from releases import VERSION, Release, clone, only, own_build, run
from stores import training_id


@pytest.fixture
def operator():
    """None runs as a process."""


@pytest.fixture
def release(kube, evidence):
    release = Release(kube)
    evidence["the operator's log"] = release.log
    return release


@pytest.fixture
def image(tier_values):
    return f"localhost/ffdl-operator:{tier_values['image']['tag']}"


def uids(job):
    return sorted(pod["metadata"]["uid"] for pod in job.pods())


def test_helm_test_passes_with_an_assigned_user_in_a_restricted_namespace(kube, release, image):
    # As on OpenShift: a high user id that no image knows, in the group 0.
    assigned = {"runAsNonRoot": True, "runAsUser": 1000770000, "runAsGroup": 0, "fsGroup": 1000770000}
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    kube.patch("Namespace", kube.namespace, {"metadata": {"labels": labels}})
    release.install(CHART, image, podSecurityContext=assigned)
    assert release.helm("test", "--logs").count("ffdl-agent ") >= 1
    (job,) = kube.list("TrainingJob")
    assert job["status"]["phase"] == "Completed"


@pytest.mark.slow
def test_helm_test_fails_where_jobs_cannot_run(kube, release, image):
    release.install(CHART, image, test={"startDeadlineSeconds": 3})
    quota = {"metadata": {"name": "none"}, "spec": {"hard": {"count/statefulsets.apps": 0}}}
    kube.create({"apiVersion": "v1", "kind": "ResourceQuota"} | quota)
    kube.wait_for("ResourceQuota", "none", lambda found: found.get("status", {}).get("used"))
    with pytest.raises(AssertionError, match="StartDeadlineExceeded"):
        release.helm("test", "--logs")


@pytest.mark.slow
def test_a_webhook_whose_secret_is_made_after_the_install_is_told(kube, release, image, submit):
    release.install(CHART, image, notifications={"team": {"secretName": "hook"}})
    assert "check its secretName" in release.log()
    address = socket.gethostbyname("minio.default")  # this side of the cluster's network
    with slack_at(address) as slack:
        url = f"http://{address}:{slack.server_port}/B0-token"
        kube.kubectl("create", "secret", "generic", "hook", f"--from-literal=url={url}")
        submit(script="true", results={"discard": True}).wait_for("Completed")
        wait_for("the post", lambda: slack.headlines == [f"Job {kube.namespace}/job completed"], timeout=240)
    assert "B0-token" not in release.log()


def test_upgrade_rollback_and_uninstall_interrupt_nothing(release, image, submit, steering, bucket):
    release.install(CHART, image)
    job = submit(**steering.spec())
    finished = submit("finished", script='echo weights >"$RESULT_DIR/model"', results=bucket.source("runs"))
    model = f"runs/{training_id(finished.wait_for('Completed'))}/model"
    steering.wait_for_attempt()
    pods = uids(job)

    release.install(CHART, image, replicas=2, helper={"resources": {"memory": "200Mi"}})
    release.roll_back()
    release.helm("uninstall")
    assert uids(job) == pods
    assert finished.status()["phase"] == "Completed" and bucket.get(model) == b"weights\n"
    steering.end()
    release.install(CHART, image)

    status = job.wait_for("Completed")
    assert (status["attempt"], status["restarts"], status.get("disruptions", 0)) == (1, 0, 0)
    assert steering.starts() == steering.once_each()


def load_image_of(source, cluster):
    archive = source / "image.tar"
    image = run(source / "deploy/image/build", "operator", "localhost/ffdl-operator", archive, env=own_build())
    cluster.command("load", archive)
    return image.strip()


@pytest.fixture
def install_earlier(cluster, release, tmp_path):
    def install():
        source = check_out_earlier(tmp_path / "earlier")
        release.install(source / CHART.relative_to(CHECKOUT), load_image_of(source, cluster))

    return install


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_jobs_of_an_earlier_version_finish_and_open(
    kube, release, install_earlier, image, submit, steering, bucket, tmp_path
):
    install_earlier()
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


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_sweep_and_a_workspace_outlast_an_upgrade_and_a_rollback(
    kube, release, install_earlier, image, submit, steering, bucket
):
    install_earlier()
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


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    environment = os.environ | {"FFDL_BUILD_DIR": str(program("ffdl-operator").parent)}
    run(CHECKOUT / "deploy/release/build", "--output", folder, "--repository", "localhost/released", env=environment)
    return folder


@pytest.mark.slow
def test_the_plugins_tarball_needs_nothing_of_the_machine_but_a_shell(kube, dist, submit, release, image):
    release.install(CHART, image)
    dist.chmod(0o755)
    code = {"hostPath": {"path": str(dist)}}
    script = 'tar -xzf "$DATA_DIR"/kubectl-ffdl-*.tar.gz; ./kubectl-ffdl version --client'
    status = submit(script=script, data=[{"name": "dist"} | code]).wait_for("Completed")
    assert VERSION in status["logTails"][0]["text"]


@pytest.fixture
def released_image(cluster, dist):
    archive = only(dist, f"ffdl-operator-{VERSION}-*.oci.tar")
    return cluster.command("load", archive).strip()


@pytest.fixture
def from_packages(dist, released_image, tmp_path):
    """The chart, the image, the plugin and the examples."""
    assert released_image == f"localhost/released:{VERSION}"
    run("tar", "-xzf", only(dist, "kubectl-ffdl-*.tar.gz"), cwd=tmp_path)
    run("dpkg-deb", "--extract", only(dist, "*.deb"), tmp_path)
    examples = tmp_path / "usr/share/ffdl-operator/examples"
    return dist / f"ffdl-operator-{VERSION}.tgz", released_image, tmp_path / "kubectl-ffdl", examples


@pytest.fixture
def from_a_git_url(cluster, tmp_path):
    source = clone(tmp_path / "clone")
    image = load_image_of(source, cluster)
    return source / CHART.relative_to(CHECKOUT), image, source / "build/release/kubectl-ffdl", source / "examples"


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("origin", ["from_packages", "from_a_git_url"])
def test_the_demos_job_runs_outside_the_checkout(
    origin, request, kube, cluster, release, tier_values, bucket, tmp_path
):
    chart, image, plugin, examples = request.getfixturevalue(origin)
    release.install(chart, image, frameworks=tier_values["frameworks"])
    bucket.s5cmd("cp", cluster.tools / "dataset-debs/usr/share/datasets/fashion-mnist/*", bucket.url("fashion/"))
    kube.kubectl("create", "configmap", "fashion-code", f"--from-file={examples}/pytorch/train.py")
    job = re.sub(r"bucket: \w+", f"bucket: {bucket.name}", (examples / "pytorch/job.yaml").read_text())

    plugin = [plugin, f"--namespace={kube.namespace}"]
    log = run(*plugin, "submit", "--follow", "-f", "-", input=job, cwd=tmp_path)
    assert float(re.search(r"test accuracy: ([\d.]+)%", log)[1]) >= 84
    run(*plugin, "download", "fashion", "model.pt", "--dir=results", cwd=tmp_path)
    assert (tmp_path / "results/model.pt").read_bytes().startswith(b"PK")


@pytest.mark.slow
@pytest.mark.disruptive
@pytest.mark.kubelet
def test_a_job_runs_from_the_plain_manifests(cluster, dist, released_image, submit):
    manifests = dist / f"ffdl-operator-{VERSION}.yaml"
    cluster.system.kubectl("apply", "-f", manifests)
    try:
        submit(script="true").wait_for("Completed")
    finally:
        cluster.system.kubectl(
            "delete", "--cascade=foreground", "-f", manifests, "-l", "app.kubernetes.io/name=ffdl-operator"
        )
