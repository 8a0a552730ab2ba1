"""Code, data and results on each kind of store, and workspaces."""

import contextlib
import random
import re
import zipfile
from pathlib import Path

import pytest

from harness import wait_for
from harness.jobs import Job, training_job
from harness.scripts import one_pod_a_node
from stores import UNTIL_TOLD, kinds_of_store, signals, training_id

pytest_plugins = ["stores"]

slow = pytest.mark.slow
ODD_KEY = "a b+c%20=ü.txt"


def test_a_deleted_workspace_is_named_and_filled_again(kube, submit, bucket, steering):
    bucket.put("code/note", b"code")
    spec = steering.spec("cat note || exit 9", code=bucket.source("code"), workspace={"size": "1Gi"}, backoffLimit=1)
    job = submit(**spec)
    steering.wait_for_attempt(1)
    (claim,) = job.children("PersistentVolumeClaim")
    kube.delete("PersistentVolumeClaim", claim["metadata"]["name"])
    job.wait_for("Running", reason="WorkspaceDeleted")
    steering.end(code=1, learners=[1])
    steering.wait_for_attempt(2)
    assert job.children("PersistentVolumeClaim")[0]["metadata"]["uid"] != claim["metadata"]["uid"]


@slow
def test_a_new_workspace_gets_the_checkpoints_and_logs_from_the_bucket(kube, submit, bucket, steering):
    before = """
        echo "found $(cat "$CHECKPOINT_DIR/1/model")"
        mkdir -p "$CHECKPOINT_DIR/1"; echo weights >"$CHECKPOINT_DIR/1/model"; touch "$CHECKPOINT_DIR/1/.complete"
    """
    spec = steering.spec(before, learners=1, results=bucket.source("runs"), workspace={"size": "1Gi"})
    job = submit(**spec)
    wait_for("a generation", job.status, lambda status: "checkpoint" in status, timeout=90)
    (claim,) = job.children("PersistentVolumeClaim")
    kube.delete("PersistentVolumeClaim", claim["metadata"]["name"])
    job.wait_for("Running", reason="WorkspaceDeleted")
    steering.end(attempt=2)
    kube.delete("Pod", job.pods("learner")[0]["metadata"]["name"])
    status = job.wait_for("Completed")
    assert (status["attempts"][-1]["restoredGeneration"], status.get("warnings")) == (1, None)
    log = bucket.get(f"runs/{training_id(status)}/learner-1/training-log.txt").decode().splitlines()
    assert [line for line in log if line.startswith("found")] == ["found ", "found weights"]


def test_a_workspace_is_filled_before_the_learners_and_stored_after_them(kube, submit, bucket, host_folder):
    bucket.put(f"set/{ODD_KEY}", b"data ")
    bucket.put("set-old/stale", b"stale")
    bucket.put("code/note", b"code ")
    script = f"""
        cat "$DATA_DIR"/* note >"$RESULT_DIR/seen-$LEARNER_ID"
        if touch "$DATA_DIR/new"; then exit 1; fi
        touch "/job/from-$LEARNER_ID" "$DATA_DIR_SIGNALS/started-$LEARNER_ID"
        until [ -e /job/from-1 ] && [ -e /job/from-2 ]; do sleep 0.1; done
        {UNTIL_TOLD}
    """
    template = one_pod_a_node()
    template["spec"]["containers"] = [{"name": "learner", "securityContext": {"runAsUser": 1000}}]
    job = submit(
        script=script,
        learners=2,
        code=bucket.source("code"),
        data=[{"name": "set"} | bucket.source("/set"), signals(host_folder)],
        results=bucket.source("runs") | {"syncSeconds": 3600},
        workspace={"size": "1Gi"},
        podTemplate=template,
    )
    job.wait_for("Running")
    wait_for("both learners", lambda: len(list(host_folder.glob("started-*"))) == 2)
    assert not [key for key in bucket.keys("runs/") if "/.ffdl/" not in key]
    (host_folder / "go").touch()
    results = f"runs/{training_id(job.wait_for('Completed'))}"

    assert [bucket.get(f"{results}/seen-{number}") for number in (1, 2)] == [b"data code "] * 2
    assert b"Read-only" in bucket.get(f"{results}/learner-2/training-log.txt")
    made = [event for event in kube.list("Event") if event["reason"] == "SuccessfulCreate"]
    names = [
        event["involvedObject"]["name"] for event in sorted(made, key=lambda e: int(e["metadata"]["resourceVersion"]))
    ]
    assert [re.search("load|store|$", name)[0] for name in names] == ["load", "", "", "store"]
    job.wait_until_cleared()


@pytest.fixture
def twin(kube, new_namespace, start_operator, claim, bucket):
    """A second namespace with the same Secret, and a claim of the same name on the same folder."""
    other = new_namespace()
    start_operator(within=other)
    keys = kube.get("Secret", "s3-keys")["data"]
    other.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s3-keys"}, "data": keys})
    shared = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
    volume = {
        "capacity": {"storage": "1Gi"},
        "hostPath": {"path": str(claim[0])},
        "claimRef": {"namespace": other.namespace, "name": "shared"},
    }
    request = {"volumeName": other.namespace, "resources": {"requests": {"storage": "1Gi"}}}
    for kind, name, spec in ("PersistentVolume", other.namespace, volume), ("PersistentVolumeClaim", "shared", request):
        other.create({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "spec": shared | spec})
    yield other
    other.delete("PersistentVolume", other.namespace)


def test_jobs_of_one_name_fill_one_claim_at_once_and_a_later_one_reuses_it(
    kube, twin, claim, bucket, host_folder, tmp_path
):
    folder, source = claim
    for number in range(40):
        (tmp_path / "set").mkdir(exist_ok=True)
        (tmp_path / f"set/{number:02}").write_bytes(random.Random(number).randbytes(20_000))
    bucket.s5cmd("cp", f"{tmp_path}/set/", bucket.url("set/"))

    def start(client, who, name="job"):
        script = f"""
            for place in /job "$MODEL_DIR" "$CHECKPOINT_DIR"; do echo {who} >>"$place/owner"; done
            touch "$DATA_DIR_SIGNALS/{who}"; {UNTIL_TOLD}
            cat /job/owner "$MODEL_DIR/owner" "$CHECKPOINT_DIR/owner" >"$RESULT_DIR/owners"
            cat "$DATA_DIR"/* >"$RESULT_DIR/data"
        """
        data = [{"name": "set"} | bucket.source("set"), signals(host_folder)]
        body = training_job(name, script=script, data=data, results=source, workspace=source["pvc"])
        return Job(client, client.create(body))

    def check(job, who):
        results = folder / training_id(job.wait_for("Completed"))
        assert (results / "owners").read_text().split() == [who] * 3
        assert (results / "data").read_bytes() == b"".join(path.read_bytes() for path in sorted(tmp_path.glob("set/*")))

    jobs = {"first": start(kube, "first"), "second": start(twin, "second")}
    wait_for("both to run", lambda: all((host_folder / who).exists() for who in jobs), timeout=90)
    (host_folder / "go").touch()
    for who, job in jobs.items():
        check(job, who)

    [copy] = [path for path in (folder / "ffdl-datasets").iterdir() if path.is_dir()]
    before = {path.name: path.stat().st_ino for path in copy.iterdir()}
    (tmp_path / "set/07").write_bytes(b"changed")
    bucket.put("set/07", b"changed")
    check(start(kube, "third", "later"), "third")
    assert [path.name for path in copy.iterdir() if path.stat().st_ino != before[path.name]] == ["07"]


def test_a_job_keeps_its_data_while_a_later_one_loads_the_changed_source(submit, claim, bucket, host_folder):
    folder, source = claim

    def start(who):
        script = f'touch "$DATA_DIR_SIGNALS/{who}"; {UNTIL_TOLD}; cat "$DATA_DIR"/* >"$RESULT_DIR/data"'
        data = [{"name": "set"} | bucket.source("set"), signals(host_folder)]
        job = submit(name=who, script=script, data=data, results=source, workspace=source["pvc"])
        wait_for(f"{who} to run", (host_folder / who).exists, timeout=90)
        return job

    bucket.put("set/a", b"old")
    first = start("first")
    bucket.put("set/a", b"new")
    bucket.put("set/b", b" and more")
    second = start("second")
    (host_folder / "go").touch()
    seen = [(folder / training_id(job.wait_for("Completed")) / "data").read_text() for job in (first, second)]
    assert seen == ["old", "new and more"]


def test_a_new_pod_gets_the_first_objects_or_the_job_stops(kube, submit, bucket, steering):
    def replace_pod():
        kube.delete("Pod", job.pods()[0]["metadata"]["name"])

    bucket.put("code/note", b"first")
    job = submit(**steering.spec("[ ! -e added ] || exit 9", code=bucket.source("code"), backoffLimit=0))
    steering.wait_for_attempt(1)
    bucket.put("code/added", b"later")
    replace_pod()
    steering.wait_for_attempt(2)
    bucket.put("code/note", b"other")
    replace_pod()
    job.wait_for("Failed", reason="DataChanged")


@pytest.mark.parametrize("store", kinds_of_store(quick="s3"), indirect=True)
def test_a_job_takes_code_and_data_from_the_results_of_another(submit, store):
    second = submit(
        "second",
        script="""
            ./run >"$RESULT_DIR/out"
            cat "$DATA_DIR/model" "$DATA_DIR_LOGS/training-log.txt" >>"$RESULT_DIR/out"
            if touch "$DATA_DIR/new"; then exit 1; fi
        """,
        code={"job": {"name": "first", "subPath": "code"}},
        data=[
            {"name": "all", "job": {"name": "first"}},
            {"name": "logs", "job": {"name": "first", "subPath": "learner-1"}},
        ],
        results=store.source,
    )
    second.wait_for("Queued", reason="WaitingForJob")
    script = """
        printf '#!/bin/sh\\necho unpacked\\n' >run; chmod +x run
        mkdir "$RESULT_DIR/code"; tar -cf "$RESULT_DIR/code/code.tar" run
        echo weights >"$RESULT_DIR/model"; echo first trained
    """
    submit("first", script=script, results=store.source)
    output = store.read(second.wait_for("Completed"), "out")
    assert output.startswith("unpacked\nweights\n") and "first trained" in output


@slow
@pytest.mark.kubelet
def test_code_data_and_results_on_one_nfs_export(submit, nfs_export):
    folder, source = nfs_export

    def below(path):
        return {"nfs": source["nfs"] | {"path": f"{source['nfs']['path']}/{path}"}}

    (folder / "set").mkdir()
    (folder / "set/a").write_text("data\n")
    with zipfile.ZipFile(folder / "model.zip", "w") as archive:
        archive.writestr("train.sh", 'cat "$DATA_DIR/a"; echo "learner $LEARNER_ID" >"$RESULT_DIR/$LEARNER_ID"')
    data = [{"name": "set"} | below("set")]
    job = submit(
        script="sh train.sh",
        learners=2,
        code=below("model.zip"),
        data=data,
        results=source,
        podTemplate=one_pod_a_node(),
    )
    results = folder / training_id(job.wait_for("Completed"))
    for number in 1, 2:
        assert (results / str(number)).read_text() == f"learner {number}\n"
        assert "\ndata\n" in (results / f"learner-{number}/training-log.txt").read_text()


def processes_that_mount(text):
    found = []
    for table in Path("/proc").glob("[0-9]*/mountinfo"):
        with contextlib.suppress(OSError):
            if any("fuse.s3fs" in line and text in line for line in table.read_text(errors="replace").splitlines()):
                found.append(table.parent.name)
    return found


@pytest.mark.parametrize("end", ["completed", pytest.param("deleted", marks=slow)])
def test_a_bucket_is_mounted_and_the_mount_goes_with_the_pod(cluster, submit, bucket, host_folder, end):
    bucket.put(f"set/deep/{ODD_KEY}", b"mounted")
    script = f"""
        if touch "$DATA_DIR/new" || env | grep AWS_; then exit 1; fi
        grep -q " $DATA_DIR fuse.s3fs " /proc/mounts
        cat "$DATA_DIR"/deep/* >"$DATA_DIR_SIGNALS/seen"; {UNTIL_TOLD}
    """
    job = submit(script=script, data=[{"name": "set"} | bucket.source("set", mode="Mount"), signals(host_folder)])
    job.wait_for("Running")
    wait_for("the command to read", lambda: (host_folder / "seen").read_text() == "mounted", tolerate=OSError)
    uid = job.pods()[0]["metadata"]["uid"]
    # A guest's processes cannot be seen from here. There, a mount that stayed would keep the pod from going.
    assert processes_that_mount(uid) or cluster.node_kind() == "qemu"
    if end == "deleted":
        job.delete()
    else:
        (host_folder / "go").touch()
        job.wait_for("Completed")
    job.wait_until_cleared()
    assert not processes_that_mount(uid)


@slow
@pytest.mark.timeout(900)
def test_large_transfers_show_bytes_total_and_rate(submit, bucket):
    def await_progress(job, phase):
        def is_under_way(status):
            assert status.get("phase") not in ("Completed", "Failed"), status
            return status.get("phase") == phase and re.search(
                r"[1-9].*iB of [\d.]+ GiB.*B/s", status.get("message", "")
            )

        return wait_for(f"progress in {phase}", job.status, is_under_way, timeout=120, interval=0.1)["message"]

    first = submit("first", script='truncate -s 3G "$RESULT_DIR/huge"', results=bucket.source())
    assert bucket.url() in await_progress(first, "Storing")
    first.wait_for("Completed", timeout=200)
    script = 'test "$(stat -c %s "$DATA_DIR/huge")" = 3221225472'
    second = submit("second", script=script, data=[{"name": "set", "job": {"name": "first"}}])
    assert "data set" in await_progress(second, "Downloading")
    second.wait_for("Completed", timeout=200)
    bucket.s5cmd("rm", bucket.url("*"))


@slow
def test_bad_input_ends_with_a_reason_and_names_what_is_wrong(kube, submit, bucket, claim, host_folder):
    bucket.put("set/a", b"a")
    bucket.put("broken/code.zip", b"PK\3\4 and no more")
    keys = {"AWS_ACCESS_KEY_ID": "unknown", "AWS_SECRET_ACCESS_KEY": "never-shown"}
    kube.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "wrong"}, "stringData": keys})
    (host_folder / "closed").mkdir(mode=0o755)
    closed = {"hostPath": {"path": f"{host_folder}/closed"}}
    as_user = {"spec": {"securityContext": {"runAsUser": 1000}}}
    workspace = {"workspace": {"size": "1Gi"}}

    def data(source):
        return {"data": [{"name": "set"} | source]}

    wrong_keys = bucket.source("set", secretName="wrong")
    cases = [
        (data(wrong_keys), "LoadFailed", [bucket.url("set"), "Secret wrong"]),
        (data(wrong_keys) | workspace, "LoadFailed", [bucket.url("set"), "Secret wrong"]),
        (data(bucket.source("set", secretName="wrong", mode="Mount")), "LoadFailed", ["Secret wrong"]),
        (data(bucket.source("set", bucket="absent")), "LoadFailed", ["s3://absent/set", "create the bucket"]),
        (data(bucket.source("se")), "LoadFailed", [bucket.url("se"), "prefix"]),
        ({"code": bucket.source("broken")}, "LoadFailed", ["code.zip", "damaged"]),
        ({"code": {"pvc": {"claimName": "shared", "subPath": "misspelt"}}}, "LoadFailed", ["shared/misspelt"]),
        ({"checkpoint": {"from": bucket.source("none")}}, "LoadFailed", ["checkpoint.from", bucket.url("none")]),
        ({"results": wrong_keys}, "ResultsUnwritable", [bucket.url("set"), "Secret wrong"]),
        ({"results": bucket.source(bucket="absent")} | workspace, "ResultsUnwritable", ["s3://absent"]),
        ({"results": closed, "podTemplate": as_user}, "ResultsUnwritable", [f"{host_folder}/closed", "runAsUser"]),
    ]
    jobs = [submit(f"case-{number}", script="true", **spec) for number, (spec, *_) in enumerate(cases)]
    for job, (_, reason, parts) in zip(jobs, cases, strict=True):
        status = job.wait_for("Failed", reason=reason)
        assert all(part in status["message"] for part in parts), status["message"]
        assert not status.get("attempt") and "never-shown" not in str([status, job.events()])


@slow
@pytest.mark.parametrize("workspace", [None, {"size": "1Gi"}], ids=["pod", "workspace"])
def test_results_outlast_keys_that_are_revoked_during_training(kube, submit, bucket, host_folder, workspace):
    good = kube.get("Secret", "s3-keys")["data"]
    script = f'while sleep 1; do date; done & {UNTIL_TOLD}; echo weights >"$RESULT_DIR/model"'
    results = bucket.source() | {"syncSeconds": 1}
    job = submit(script=script, data=[signals(host_folder)], results=results, workspace=workspace)
    job.wait_for("Running")
    kube.patch("Secret", "s3-keys", {"stringData": {"AWS_SECRET_ACCESS_KEY": "revoked"}})
    job.wait_for("Running", reason="StoreFailed", timeout=150)
    (host_folder / "go").touch()

    def names_the_remedy(status):
        return "Secret s3-keys" in status["message"] and "tried again until" in status["message"]

    status = wait_for("the last upload to be refused", job.status, names_the_remedy, timeout=60)
    assert (status["phase"], status["reason"]) == ("Storing", "StoreFailed")
    kube.patch("Secret", "s3-keys", {"data": good})
    assert bucket.get(f"{training_id(job.wait_for('Completed', timeout=150))}/model") == b"weights\n"
