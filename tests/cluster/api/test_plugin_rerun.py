"""`rerun`, `shell`, `report` and uploads of code, against a real API server. No pod runs."""

import csv
import hashlib
import importlib
import io
import json
import os
import random
import signal
import subprocess
import tarfile

import pytest

import plugin_kit
from harness import CHECKOUT, wait_for
from harness.azurite import ACCOUNT, KEY, Azurite, Blobs
from harness.jobs import training_job
from plugin_kit import grant, write_files
from programs import s3

plugin, minio = plugin_kit.plugin, s3.minio
FLAGS = ["--name=job", "--image=i", "--script=s", "--code=code"]
LARGE = {"code/table": random.Random(1).randbytes(1200000)}


def add_secret(kube, name, values, **metadata):
    kube.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name} | metadata, "stringData": values})


def test_a_rerun_gets_copies_of_what_goes_with_the_old_job_and_of_nothing_else(plugin, kube, tmp_path):
    write_files(tmp_path, {"code/train.py": "pass"})
    sources = ["--results=s3://a", "--data=s3://b", "--s3-secret=job-keys", "--set=envFrom=[{secretRef: {name: own}}]"]
    old = plugin.json("submit", *FLAGS, *sources)
    old_code = kube.get("ConfigMap", old["spec"]["code"]["configMap"]["name"])
    add_secret(kube, "job-keys", {"key": "hunter2"}, ownerReferences=old_code["metadata"]["ownerReferences"])
    add_secret(kube, "own", {})
    assert "Give --fresh" in plugin.refusal("rerun", "job")
    kube.patch("TrainingJob", "job", {"status": {"phase": "Failed", "checkpoint": {"generation": 2}}}, "status")
    assert "a name of its own" in plugin.refusal("rerun", "job", "--name=job")
    plugin("rerun", "job", "--dry-run=server")

    new = plugin.json("rerun", "job", "--env=RATE=0.2", "--data=pvc://other")
    spec = new["spec"]
    assert (new["metadata"]["name"], new["metadata"]["annotations"]["ffdl.dev/rerun-of"]) == ("job-2", "job")
    assert (spec["checkpoint"]["from"]["job"]["name"], spec["env"][0]["value"]) == ("job", "0.2")
    assert spec["envFrom"] == old["spec"]["envFrom"] and [each["pvc"] for each in spec["data"]]
    code = kube.get("ConfigMap", spec["code"]["configMap"]["name"])
    keys = kube.get("Secret", spec["results"]["s3"]["secretName"])
    assert (code["binaryData"], keys["data"]) == (old_code["binaryData"], kube.get("Secret", "job-keys")["data"])
    assert [owner["name"] for each in (code, keys) for owner in each["metadata"]["ownerReferences"]] == ["job-2"] * 2

    fresh = plugin.json("rerun", "job", "--fresh", "--", "other")
    assert (fresh["metadata"]["name"], fresh["spec"]["command"]) == ("job-3", ["other"])
    assert "checkpoint" not in fresh["spec"]


def test_a_rerun_copies_no_secret_that_its_user_may_not_read_and_says_so(plugin, kube):
    old = plugin.json("submit", *FLAGS[:3], "--results=s3://a", "--s3-secret=job-keys")["metadata"]
    owner = {"apiVersion": "ffdl.dev/v1", "kind": "TrainingJob", "name": "job", "uid": old["uid"]}
    add_secret(kube, "job-keys", {"key": "hunter2"}, ownerReferences=[owner])
    grant(kube, "author", "trainingjobs create,get", "secrets create")
    done = plugin("rerun", "job", "--fresh", "--as=author", "-o", "json")
    assert "may not read Secret job-keys" in done.stderr
    assert json.loads(done.stdout)["spec"]["results"] == kube.get("TrainingJob", "job")["spec"]["results"]
    assert len(kube.list("Secret")) == 1


@pytest.mark.parametrize(
    "id", ["../other/a-0123456789", "a/../../b-0123456789", "/a-0123456789", "..", "a-0123456789\n"]
)
def test_a_training_id_cannot_lead_out_of_the_store(plugin, id):
    source = json.dumps({"job": {"name": "a", "trainingID": id}})
    assert "trainingID" in plugin.refusal("submit", *FLAGS[:3], f"--set=checkpoint.from={source}")


# Each gives a bucket's address, its endpoint, the content of its Secret, and a function that reads a key.


@pytest.fixture
def s3_bucket(minio):
    name = minio.new_bucket()
    keys = {"AWS_ACCESS_KEY_ID": s3.ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": s3.SECRET_KEY}
    return f"s3://{name}", minio.endpoint, keys, lambda key: minio.request("GET", f"{name}/{key}")[1]


@pytest.fixture
def gcs_bucket(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(CHECKOUT / "tests/cluster/programs")
    stand_in = importlib.import_module("gcs")
    with stand_in.GcsServer(tmp_path / "gcs") as server:
        made = stand_in.GcsBucket(server)
        yield made.url, server.endpoint, {"key.json": server.key()}, made.read


@pytest.fixture
def azure_bucket(tmp_path_factory):
    with Azurite(tmp_path_factory.mktemp("azurite")) as server:
        made = Blobs(server)
        yield f"az://{ACCOUNT}/{made.name}", f"{server.endpoint}/{ACCOUNT}", {"AZURE_STORAGE_KEY": KEY}, made.read


@pytest.mark.parametrize("kind", ["s3", *(pytest.param(kind, marks=pytest.mark.slow) for kind in ("gcs", "azure"))])
def test_large_code_goes_straight_to_a_bucket_and_on_to_a_rerun(plugin, kube, operator, kind, request, tmp_path):
    url, endpoint, keys, read = request.getfixturevalue(f"{kind}_bucket")
    add_secret(kube, "keys", keys)
    flags = [f"--results={url}", f"--{kind}-endpoint={endpoint}", f"--{kind}-secret=keys"]
    write_files(tmp_path, LARGE)
    plugin("submit", *FLAGS, *flags)
    plugin("rerun", "job", "--fresh")
    status = kube.wait_for("TrainingJob", "job-2", lambda job: job["status"]["phase"] == "Pending")["status"]
    stored = read(f"{status['resultsLocation'].rpartition('/')[2]}/.ffdl/code/code.tar.gz")
    with tarfile.open(fileobj=io.BytesIO(stored)) as tar:
        assert tar.extractfile("table").read() == LARGE["code/table"]


def test_a_rerun_asks_the_store_where_the_status_shows_no_checkpoint(plugin, kube, minio, s3_bucket):
    url, endpoint, keys, _ = s3_bucket
    add_secret(kube, "keys", keys)
    plugin("submit", *FLAGS[:3], f"--results={url}", f"--s3-endpoint={endpoint}", "--s3-secret=keys")
    kube.patch("TrainingJob", "job", {"status": {"phase": "Failed", "attempt": 1}}, "status")
    done = plugin("rerun", "job", "-o", "json")
    job = json.loads(done.stdout)
    assert "stored no checkpoint" in done.stderr and "checkpoint" not in job["spec"]
    # As the pods of an earlier release left it.
    minio.put(f"{url.removeprefix('s3://')}/{job['metadata']['annotations']['ffdl.dev/rerun-of-id']}/checkpoints/1")
    assert plugin.json("rerun", "job")["spec"]["checkpoint"]["from"]["job"]["name"] == "job"


def test_a_job_whose_code_does_not_arrive_is_deleted(plugin, kube, tmp_path):
    write_files(tmp_path, LARGE)
    waiting = plugin.start("submit", *FLAGS)
    kube.wait_for("TrainingJob", "job")
    kube.patch("TrainingJob", "job", {"status": {"phase": "Failed", "message": "No store."}}, "status")
    waiting.finish(1)
    assert "so the job is deleted: No store." in waiting.messages() and not kube.list("TrainingJob")
    waiting = plugin.start("submit", *FLAGS)
    kube.wait_for("TrainingJob", "job")
    waiting.child.send_signal(signal.SIGTERM)
    waiting.finish(-signal.SIGTERM)
    wait_for("the job to go", lambda: not kube.list("TrainingJob"))


def test_a_shell_gets_a_terminal_only_if_it_is_started_on_one(plugin, kube, submit, tmp_path):
    """A stand-in for kubectl keeps its words."""
    name = f"job-{hashlib.sha256(submit(script='true').uid.encode()).hexdigest()[:10]}-0"
    spec = {"containers": [{"name": "learner", "image": "i"}]}
    kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
    assert "learner-1 of job does not run" in plugin.refusal("shell", "job")
    running = {"name": "learner", "image": "i", "imageID": "i", "ready": True, "restartCount": 0}
    kube.patch("Pod", name, {"status": {"containerStatuses": [running | {"state": {"running": {}}}]}}, "status")
    (write_files(tmp_path, {"kubectl": '#!/bin/sh\necho "$@" >words'}) / "kubectl").chmod(0o755)
    ends = os.openpty()
    for stream, has_terminal in ((ends[1], True), (subprocess.DEVNULL, False)):
        options = {"stdin": stream, "stdout": ends[1], "cwd": tmp_path, "env": plugin.env | {"PATH": str(tmp_path)}}
        subprocess.run(plugin.command("shell", "job"), check=True, **options)
        assert ("--tty" in (tmp_path / "words").read_text().split()) == has_terminal
    for end in ends:
        os.close(end)


def test_a_report_adds_up_and_is_safe_in_a_spreadsheet(plugin, kube):
    assert "No jobs" in plugin("report").stderr
    for name, gpus, reason in (("small", 1, "Evicted"), ("large", 8, '=1+1,"x"')):
        job = training_job(name, script="true", queueName="team")
        job["metadata"]["labels"] = {"size": name}
        kube.create(job)
        goodput = {"gpuSeconds": gpus * 7200, "seconds": {"queued": 1800, "training": 5400, "restarting": 1800}}
        status = {"phase": "Completed", "attempt": 2, "attempts": [{"number": 1, "reason": reason}], "queue": "team"}
        status |= {"goodput": goodput | {"updateTime": "2026-01-01T00:00:00Z"}}
        kube.patch("TrainingJob", name, {"status": status}, "status")

    lines = [line.split() for line in plugin("report").stdout.splitlines()]
    assert lines[1] == ["large", "Completed", "16.00", "4.00", "75%", "2.0h", "30m"]
    assert (lines[3][:2], lines[-1]) == (["TOTAL", "18.00"], ["small", "restarting", "0.50", "30m", "Evicted"])
    (row,) = csv.DictReader(io.StringIO(plugin("report", "--by=queue", "-o", "csv").stdout))
    assert (row["queue"], row["gpuHoursBy.restarting"], row["largestLoss.cause"]) == ("team", "4.500", '\'=1+1,"x"')
    document = json.loads(plugin("report", "--by=namespace", "-l", "size in (small)", "-o", "json").stdout)
    assert [(each["namespace"], each["gpuHours"]) for each in document["items"]] == [(kube.namespace, 2)]
    assert plugin.json("report", "--since=7d")["items"] == []
    assert "such as 7d" in plugin.refusal("report", "--since=yesterday")
