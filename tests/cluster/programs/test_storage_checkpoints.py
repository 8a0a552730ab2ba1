"""Checkpoints in a bucket survive lost pods, and `Latest` gives no half of one."""

import shutil

import pytest

from harness import wait_for
from pod import TRAINING_ID, open_folder
from storage_kit import files_in, final_trouble, prepare_order, write_files

pytest_plugins = ["s3", "storage_kit"]


def save(step, rank=0, marker=True):
    words = f"mkdir -p {step}; echo -n {step} > {step}/rank{rank}"
    return f"{words}; touch {step}/.complete" if marker else words


def shares(step, *ranks):
    return {f"{step}/rank{rank}": step.encode() for rank in ranks} | {f"{step}/.complete": b""}


def restored(pods, attempt):
    """What the pods have once they are prepared, which must be the same for all."""
    found = []
    for pod in pods:
        pod.prepare(attempt)
        found.append(files_in(pod.result_dir / "checkpoints"))
    assert all(files == found[0] for files in found)
    return found[0]


@pytest.fixture
def pair(job):
    """Two running learners of a job that restores the latest checkpoint."""
    job.setup |= {"restoreLatest": True, "learners": 2}
    pods = [job.shell(ordinal=rank) for rank in range(2)]
    job.begin(pods)
    return pods


def test_all_pods_get_all_shares_and_deletions_propagate(job, store):
    job.setup["learners"] = 2
    first, second = (job.shell(ordinal=rank, users=(1000, 65532)) for rank in range(2))
    job.begin([first, second])
    job.tell(first, f"{save('a', 0)}; touch old stale")
    job.tell(second, save("a", 1))
    job.await_stored("checkpoints/old", "checkpoints/a/rank1", "checkpoints/a/.complete")
    assert first.until("checkpointTime")["checkpointTime"] > 0
    job.tell(first, "rm old")
    second.kill()
    first.stop()
    store.delete(f"{TRAINING_ID}/checkpoints/stale")
    inode = (first.result_dir / "checkpoints/a/rank0").stat().st_ino

    second = job.shell(ordinal=1, users=(1000, 65532))
    assert restored([first, second], 2) == shares("a", 0, 1)
    assert (first.result_dir / "checkpoints/a/rank0").stat().st_ino == inode
    job.begin([first, second], 2)
    job.tell(second, "echo -n new > a/rank1; rm a/rank0 a/.complete")
    job.finish(second)
    assert "checkpointTime" not in job.finish(first)
    assert job.stored_checkpoints() == {"a/rank1": b"new"}


def test_a_deleted_pod_flushes_what_its_command_saves_on_sigterm(job):
    job.setup |= {"restoreLatest": True, "syncSeconds": 600}
    saving = save("a", marker=False)
    pod = job.pod(f"cd $CHECKPOINT_DIR; trap '{saving}; exit 0' TERM; echo go; sleep 60 & wait")
    pod.begin()
    pod.await_output("go")
    pod.terminate()
    pod.until("stored")
    replacement = job.shell()
    assert "receipt" not in replacement.until("loaded")
    assert restored([replacement], 2) == {"a/rank0": b"a"}


def test_a_share_that_was_lost_with_its_pod_rules_the_subfolder_out(job, pair):
    for rank, pod in enumerate(pair):
        job.tell(pod, save("a", rank))
    job.await_finished("a", 2)
    pair[1].kill()
    job.tell(pair[0], f"{save('b', 0)}; rm -r a")
    pair[0].stop()
    assert "b/rank0" in job.stored_checkpoints()
    pods = [pair[0], job.shell(ordinal=1)]
    assert restored(pods, 2) == shares("a", 0, 1)

    # The first learner's share of b is of the attempt before, and must not be joined to a new one.
    job.begin(pods, 2)
    job.tell(pods[1], save("b", 1))
    for pod in pods:
        pod.stop(2)
    assert restored(pods, 3) == shares("a", 0, 1)


def test_a_pod_lost_in_mid_upload_leaves_the_subfolder_unfinished(job, store, proxy):
    job.setup["restoreLatest"] = True
    job.results = store.place(TRAINING_ID, endpoint=proxy.endpoint)
    proxy.fault = lambda request: "503" if request.path.endswith("/b/rank1") else None
    pod = job.shell()
    pod.begin()
    job.tell(pod, save("a"))
    job.await_finished("a", 1)
    job.tell(pod, f"{save('b', 1, marker=False)}; {save('b', 0)}; rm -r a")
    job.await_stored("checkpoints/b/.complete", "checkpoints/b/rank0")
    pod.kill()
    assert restored([job.shell()], 2) == shares("a", 0)


def test_a_deletion_goes_through_once_all_have_finished_a_newer_subfolder(job, pair):
    for step, then in [("a", "true"), ("b", "rm -r a")]:
        for rank, pod in enumerate(pair):
            job.tell(pod, f"{save(step, rank)}; {then}")
        job.await_finished(step, 2)
    wait_for("the deletion", job.stored_checkpoints, lambda found: found == shares("b", 0, 1))


def test_a_learner_that_writes_nothing_holds_nothing_up(job, pair):
    job.tell(pair[0], save("a"))
    job.await_finished("a", 1)
    written = job.manifests()[0]["checkpoints"][0]["time"]
    wait_for("it to settle", job.manifests, lambda found: found[1].get("observed", 0) > written + found[1]["settle"])
    pair[1].kill()
    job.tell(pair[0], save("b"))
    pair[0].stop()
    assert restored([pair[0], job.shell(ordinal=1)], 2) == shares("b", 0)


@pytest.mark.parametrize("end", ["pod lost", "command killed"])
def test_a_subfolder_that_was_being_written_is_passed_over(job, end):
    job.setup["restoreLatest"] = True
    pod = job.shell()
    pod.begin()
    job.tell(pod, "mkdir a; echo -n 1 | tee a/model > a/optimizer; sleep 0.02; mkdir b; echo -n 2 > b/model")
    job.await_stored("checkpoints/b/model")
    job.await_finished("a", 1)
    if end == "pod lost":
        pod.kill()
        pod = job.shell()
    else:
        job.tell(pod, "touch b/optimizer; kill -KILL $$", wait=False)
        pod.until("stored")
    assert restored([pod], 2) == {"a/model": b"1", "a/optimizer": b"1"}


def test_a_finished_subfolder_is_not_overwritten_by_half_of_one(job):
    job.setup["restoreLatest"] = True
    pod = job.shell()
    pod.begin()
    job.tell(pod, save("last"))
    job.await_finished("last", 1)
    job.tell(pod, ": > last/rank0")
    pod.stop()
    assert restored([pod], 2) == shares("last", 0)


def test_a_subfolder_that_is_gone_from_the_bucket_gives_way_to_the_one_before(job, store):
    job.setup["restoreLatest"] = True
    job.pod(f"cd $CHECKPOINT_DIR; {save('a')}; sleep 0.02; {save('b')}; exit 1").run()
    store.delete(f"{TRAINING_ID}/checkpoints/b/rank0")
    assert restored([job.shell()], 2) == shares("a", 0)


@pytest.mark.parametrize("latest", [False, True])
def test_a_seed_reaches_every_pod_once_and_becomes_the_jobs_own(job, store, latest):
    store.put({f"old/{name}": content for name, content in shares("a", 0, 1).items()})
    job.setup |= {"learners": 3, "restoreLatest": latest, "checkpointFrom": store.place("old")}
    pods = [job.shell(ordinal=rank) for rank in (1, 0, 2)]
    assert restored(pods, 1) == job.stored_checkpoints() == shares("a", 0, 1)
    store.delete("old/a/rank0")
    assert restored([job.shell()], 2) == shares("a", 0, 1)


def test_a_seed_from_a_failed_job_is_its_latest_whole_checkpoint(job, store):
    job.setup["restoreLatest"] = True
    job.pod(f"cd $CHECKPOINT_DIR; {save('a')}; sleep 0.02; mkdir b; touch b/half; exit 1").run()
    job.setup["checkpointFrom"] = store.place(f"{TRAINING_ID}/checkpoints")
    job.results = store.place("second-job")
    assert restored([job.shell()], 1) == shares("a", 0)


def test_learners_seed_one_volume_at_once(new_pod, store, scratch):
    files = {f"a/{i}": b"x" for i in range(30)} | {"pointer": b"a"}
    store.put({f"old/{name}": content for name, content in files.items()})
    volume = open_folder(scratch / "volume")
    setup = {"results": {"path": str(volume)}, "resultDir": str(volume / "job"), "checkpointFrom": store.place("old")}
    pods = [new_pod('rm -rf "$CHECKPOINT_DIR/a"', setup=setup, ordinal=i, users=(1000, 65532)) for i in range(3)]
    for pod in pods:
        pod.sync(prepare_order(3))
    for pod in pods:
        pod.until("prepared")
        assert files_in(volume / "job/checkpoints") == files
    assert "exitCode" not in pods[0].run()["ending"]
    assert restored(pods[:1], 2) == {"pointer": b"a"}


def test_an_empty_seed_is_named(job, store):
    job.setup["checkpointFrom"] = store.place("misspelt")
    trouble = final_trouble(job.shell(), prepare_order())
    assert trouble["reason"] == "LoadFailed"
    assert "checkpoint.from" in trouble["message"] and "misspelt" in trouble["message"]


def test_an_old_checkpoint_stays_while_its_successor_vanishes_in_mid_upload(job, store, proxy):
    job.results = store.place(TRAINING_ID, endpoint=proxy.endpoint)
    pod = job.shell()
    pod.begin()
    job.tell(pod, save("a"))
    job.await_stored("checkpoints/a/rank0", "checkpoints/a/.complete")
    folder, ready = pod.result_dir / "checkpoints", pod.result_dir.with_name("ready")
    write_files(ready, {f"b/{number}": b"b" for number in range(400)})  # more than are opened at once

    def save_the_next(request):
        if "/checkpoints/b/" in request.path and (folder / "b").exists():
            write_files(folder, {"c/rank0": b"c"})
            shutil.rmtree(folder / "b")
        return "503" if "/checkpoints/c/" in request.path else None

    proxy.fault = save_the_next
    (ready / "b").rename(folder / "b")
    shutil.rmtree(folder / "a")
    wait_for("the next round", lambda: any(request.fault for request in proxy.requests))
    assert shares("a", 0).items() <= job.stored_checkpoints().items()


@pytest.mark.parametrize(
    "pointer, old, new, ahead, mended",
    [
        ("latest", "global_step90", "global_step100", "global_step100", b"global_step90"),
        ("latest_checkpointed_iteration.txt", "iter_0000090", "iter_0000100", "100", b"90"),
    ],
)
def test_a_pointer_names_the_subfolder_that_is_restored(job, pointer, old, new, ahead, mended):
    job.setup["restoreLatest"] = True
    script = f"{save(old)}; sleep 0.02; mkdir {new}; touch {new}/half; echo {ahead} | tee {pointer} > note"
    job.pod(f"cd $CHECKPOINT_DIR; {script}; exit 1").run()
    assert restored([job.shell()], 2) == shares(old, 0) | {pointer: mended, "note": f"{ahead}\n".encode()}


def test_a_pointer_goes_if_no_subfolder_is_restored(job):
    job.setup["restoreLatest"] = True
    job.pod("cd $CHECKPOINT_DIR; mkdir step1; touch step1/half; echo step1 > latest; exit 1").run()
    assert restored([job.shell()], 2) == {}


@pytest.mark.slow
def test_a_checkpoint_that_never_gets_through_is_named_and_so_is_a_link(job, store, proxy):
    def rewrite(request):
        if request.path.endswith("/last.ckpt"):
            with (pod.result_dir / "checkpoints/last.ckpt").open("ab") as file:
                file.write(b"more")
            return "503"

    job.results = store.place(TRAINING_ID, endpoint=proxy.endpoint)
    pod = job.shell()
    pod.begin()
    proxy.fault = rewrite
    job.tell(pod, "echo 1 > last.ckpt; ln -s last.ckpt best")
    trouble = pod.until(lambda report: report.get("trouble", {}).get("reason") == "StoreFailed")["trouble"]
    assert "checkpoints/last.ckpt changes faster" in trouble["message"] and not trouble.get("isFinal")
    proxy.fault = lambda request: None
    pod.until(lambda report: "trouble" not in report)
    assert pod.helper.output().count("checkpoints/best") == 1
