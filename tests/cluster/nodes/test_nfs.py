"""Jobs on NFS. With qemu nodes its server and client are real; with others, an export is a folder of this machine."""

import contextlib
import fcntl
import os

import pytest

import plugin_kit
from harness import holds_for, wait_for
from harness.scripts import one_pod_a_node
from stores import UNTIL_TOLD, signals, training_id

plugin = plugin_kit.plugin
pytestmark = [pytest.mark.kubelet, pytest.mark.slow]

NOBODY, OWNER = 65534, 1000
AS_OWNER = {"spec": {"securityContext": {"runAsUser": OWNER, "runAsGroup": OWNER}}}

# Fails once, after a save, and then gives what it finds and reads as its result.
RESUMING = """
    umask 077
    if [ "$FFDL_ATTEMPT" = 1 ]; then echo weights >"$CHECKPOINT_DIR/model"; exit 1; fi
    cat "$CHECKPOINT_DIR/model" ${DATA_DIR:+"$DATA_DIR/a"} >"$RESULT_DIR/out"
"""


@pytest.fixture
def claim_on(kube):
    """claim_on(source) puts an export in a PersistentVolume, and returns the name of its claim."""

    def make(source):
        shared = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
        volume = source | {"capacity": {"storage": "1Gi"}, "claimRef": {"namespace": kube.namespace, "name": "nfs"}}
        claim = {"volumeName": kube.namespace, "resources": {"requests": {"storage": "1Gi"}}}
        for kind, name, spec in ("PersistentVolume", kube.namespace, volume), ("PersistentVolumeClaim", "nfs", claim):
            kube.create({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "spec": shared | spec})
        kube.wait_for("PersistentVolumeClaim", "nfs", lambda made: made["status"]["phase"] == "Bound")
        return {"claimName": "nfs"}

    yield make
    kube.delete("PersistentVolume", kube.namespace)


@pytest.fixture
def real_nfs(cluster):
    if cluster.node_kind() != "qemu":
        pytest.skip("only qemu nodes have a real NFS server")


@pytest.fixture
def squashed_export(real_nfs, nfs_export):
    """As `nfs_export`, on the export that turns root into nobody."""
    folder, source = nfs_export
    moved = folder.rename(folder.parent / "squashed" / folder.name)
    return moved, {"nfs": source["nfs"] | {"path": f"/squashed/{folder.name}"}}


def give_to_owner(folder):
    os.chown(folder, OWNER, OWNER)
    folder.chmod(0o755)


def on_node(name):
    return {"spec": {"nodeSelector": {"kubernetes.io/hostname": name}}}


def test_two_jobs_on_two_nodes_share_an_export_and_one_copy_of_their_data(
    submit, nfs_export, claim_on, bucket, host_folder
):
    folder, source = nfs_export
    workspace = claim_on(source)
    for name in "abc":
        bucket.put(f"set/{name}", name.encode() * 100_000)

    def start(node):
        script = f"""
            for place in /job "$CHECKPOINT_DIR"; do echo {node} >>"$place/owner"; done
            touch "$DATA_DIR_SIGNALS/{node}"; {UNTIL_TOLD}
            cat /job/owner "$CHECKPOINT_DIR/owner" "$DATA_DIR"/* >"$RESULT_DIR/out"
        """
        data = [{"name": "set"} | bucket.source("set"), signals(host_folder)]
        return submit(node, script=script, data=data, results=source, workspace=workspace, podTemplate=on_node(node))

    jobs = {node: start(node) for node in ("node1", "node2")}
    wait_for("both to run", lambda: all((host_folder / node).exists() for node in jobs), timeout=90)
    assert [path.stat().st_nlink for path in folder.glob("ffdl-datasets/*/*")] == [3, 3, 3]
    (host_folder / "go").touch()
    for node, job in jobs.items():
        status = job.wait_for("Completed")
        expected = f"{node}\n" * 2 + "".join(name * 100_000 for name in "abc")
        assert (folder / training_id(status) / "out").read_text() == expected
        assert "warnings" not in status


@contextlib.contextmanager
def locker(path):
    """Yields a function that locks the file. A client's flock is a lock of bytes on an NFS server."""
    with path.open("r+") as file:

        def lock(kind):
            fcntl.flock(file, kind)
            fcntl.lockf(file, kind)

        yield lock


def test_a_load_waits_for_another_loader_and_leaves_a_copy_in_use_alone(submit, nfs_export, claim_on, bucket):
    folder, source = nfs_export
    spec = {"data": [{"name": "set"} | bucket.source("set")], "results": source, "workspace": claim_on(source)}
    spec["script"] = 'cp "$DATA_DIR/a" "$RESULT_DIR"'
    bucket.put("set/a", b"old")
    submit("first", **spec).wait_for("Completed")
    (shared,) = folder.glob("ffdl-datasets/*/a")
    bucket.put("set/a", b"newer")

    with locker(shared.parent.with_suffix(".lock")) as lock:
        lock(fcntl.LOCK_EX)
        job = submit("second", **spec)
        (own,) = wait_for("its load to begin", lambda: list(folder.glob("ffdl-jobs/second*/data/set")), timeout=90)
        holds_for(10, "it loads nothing", lambda: not any(own.iterdir()) and shared.read_text() == "old")
        lock(fcntl.LOCK_SH)
        assert (folder / training_id(job.wait_for("Completed")) / "a").read_text() == "newer"
        assert shared.read_text() == "old"


def test_a_learner_on_another_node_gets_what_was_saved_and_nothing_of_a_killed_save(submit, nfs_export, host_folder):
    folder, source = nfs_export
    script = f"""
        cd "$CHECKPOINT_DIR"
        if [ "$FFDL_ATTEMPT" = 2 ]; then grep -r . . | sort >"$RESULT_DIR/found-$LEARNER_ID"; exit; fi
        mkdir -p 1; echo whole >1/$FFDL_RANK; touch "$DATA_DIR/saved-$LEARNER_ID"
        until [ -e "$DATA_DIR/saved-1" ] && [ -e "$DATA_DIR/saved-2" ]; do sleep 0.2; done
        touch 1/.complete; {UNTIL_TOLD}
        [ "$LEARNER_ID" = 2 ] || exec sleep 1000
        exec 8>1/1; mkdir 2; exec 9>2/1; echo half >&8; echo half >&9; kill -KILL $$
    """
    spec = {"data": [signals(host_folder)], "results": source, "podTemplate": one_pod_a_node()}
    job = submit(script=script, learners=2, backoffLimit=1, **spec)
    wait_for("a generation", job.status, lambda status: "checkpoint" in status, timeout=90)
    (host_folder / "go").touch()
    results = folder / training_id(job.wait_for("Completed", restarts=1))
    assert [(results / f"found-{number}").read_text() for number in (1, 2)] == ["./1/0:whole\n./1/1:whole\n"] * 2


@pytest.mark.real_kubelet
def test_root_squash_refuses_root_with_a_remedy_that_works(plugin, submit, squashed_export):
    folder, source = squashed_export
    give_to_owner(folder)
    message = submit("root", script="true", results=source).wait_for("Failed", reason="ResultsUnwritable")["message"]
    assert source["nfs"]["path"] in message and "runAsUser" in message

    status = submit(script=RESUMING, results=source, backoffLimit=1, podTemplate=AS_OWNER).wait_for("Completed")
    assert (folder / training_id(status) / "out").stat().st_uid == OWNER and "warnings" not in status
    plugin("download", "job", "out", "--dir=.")
    assert (plugin.folder / "out").read_text() == "weights\n"


@pytest.mark.real_kubelet
def test_root_trains_as_nobody_in_a_folder_that_is_open_to_it(plugin, submit, squashed_export):
    folder, source = squashed_export
    os.chown(folder, NOBODY, NOBODY)
    folder.chmod(0o755)
    status = submit(script=RESUMING, results=source, backoffLimit=1).wait_for("Completed")
    assert (folder / training_id(status) / "out").stat().st_uid == NOBODY and "warnings" not in status
    plugin("download", "job", "out", "--dir=.")
    assert (plugin.folder / "out").read_text() == "weights\n"


@pytest.mark.real_kubelet
@pytest.mark.parametrize("user", ["root", "owner"])
def test_a_workspace_under_root_squash(submit, squashed_export, claim_on, bucket, user):
    folder, source = squashed_export
    if user == "owner":
        give_to_owner(folder)
    bucket.put("set/a", b"data\n")
    job = submit(
        script=RESUMING,
        data=[{"name": "set"} | bucket.source("set")],
        results=bucket.source("runs"),
        workspace=claim_on(source),
        backoffLimit=1,
        podTemplate=AS_OWNER if user == "owner" else None,
    )
    status = job.wait_for("Completed", timeout=150)
    assert bucket.get(f"runs/{training_id(status)}/out") == b"weights\ndata\n" and "warnings" not in status
    assert not [path for path in folder.glob("ffdl-jobs/**/*") if path.is_file()]


@pytest.mark.real_kubelet
@pytest.mark.disruptive
def test_training_waits_for_a_server_that_goes_away_and_loses_nothing(
    real_nfs, disrupt, submit, nfs_export, host_folder
):
    folder, source = nfs_export
    script = f"""
        echo before; exec 9>"$RESULT_DIR/rows"; echo before >&9; touch "$DATA_DIR/running"; {UNTIL_TOLD}
        echo during; echo during >&9
        echo weights >"$CHECKPOINT_DIR/model"; touch "$DATA_DIR/saved"; echo after; echo after >&9
    """
    job = submit(script=script, data=[signals(host_folder)], results=source)
    wait_for("the command", (host_folder / "running").exists, timeout=90)
    with disrupt.nfs_is_away():
        (host_folder / "go").touch()
        holds_for(
            45,
            "the job runs, past its client's lease",
            job.status,
            lambda status: status["phase"] == "Running",
            interval=1,
        )
        assert "Check that disk or its server" in job.wait_for("Running", reason="StoreUnavailable")["message"]
        assert not (host_folder / "saved").exists()
    status = job.wait_for("Completed", attempt=1, disruptions=0)
    results = folder / training_id(status)
    assert (results / "rows").read_text() == "before\nduring\nafter\n"
    assert "\nbefore\nduring\nafter\n" in (results / "learner-1/training-log.txt").read_text()
    assert (results / "checkpoints/model").read_text() == "weights\n"


@pytest.mark.real_kubelet
@pytest.mark.disruptive
def test_a_process_that_is_stuck_in_a_dead_server_does_not_keep_the_results(
    real_nfs, disrupt, submit, nfs_export, bucket, host_folder
):
    # Closing a file waits for its data to be written, and no signal ends that wait.
    script = f"""
        (
            exec 9>"$DATA_DIR/cache"; echo first >&9; touch "$DATA_DIR_SIGNALS/running"; {UNTIL_TOLD}
            echo second >&9; exec sleep 1000
        ) &
        {UNTIL_TOLD}; echo weights >"$RESULT_DIR/model"
    """
    data = [{"name": "cache", "readOnly": False} | nfs_export[1], signals(host_folder)]
    job = submit(script=script, data=data, results=bucket.source())
    wait_for("the command", (host_folder / "running").exists, timeout=90)
    with disrupt.nfs_is_away():
        (host_folder / "go").touch()
        status = job.wait_for("Completed", attempt=1, warningSummary="UnkillableProcess")
        assert bucket.get(f"{training_id(status)}/model") == b"weights\n"
    job.wait_until_cleared()
