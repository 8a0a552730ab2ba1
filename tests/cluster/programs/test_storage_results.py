"""Results reach a bucket: from each pod's own folder, or from a workspace."""

import mmap
import os
from pathlib import Path

import pytest

from pod import TRAINING_ID, open_folder
from s3 import s3_error, write_secret
from storage_kit import files_in, final_trouble, write_files

pytest_plugins = ["s3", "storage_kit"]

LOG = "learner-1/training-log.txt"


def test_results_are_stored_byte_for_byte_before_the_receipt(job, scratch):
    files = {"model a+b%=.bin": os.urandom(300_000), "ünï/empty": b""}
    write_files(scratch / "made", files)
    script = f"""umask 077; cp -r {scratch}/made/. "$RESULT_DIR"; echo trained
        ln -s {job.results["secretDir"]} "$RESULT_DIR/keys"; mkfifo "$RESULT_DIR/pipe" """
    pod = job.pod(script, users=(1000, 65532))
    assert "receipt" not in pod.until("loaded")
    pod.run()
    stored = job.stored()
    assert b"trained" in stored.pop(LOG)
    assert stored == files
    assert job.pod("true").until("loaded")["receipt"] == 1
    assert "receipt" not in job.pod("true", ordinal=1).until("loaded")


def test_a_bucket_that_cannot_be_written_is_found_before_training(job, store):
    job.results = store.place(TRAINING_ID, secret_key="wrong-key")
    trouble = final_trouble(job.pod("true"))
    assert trouble["reason"] == "ResultsUnwritable"
    assert store.bucket in trouble["message"] and "Secret s3-keys" in trouble["message"]


def test_a_file_is_uploaded_again_only_if_it_changes(job, store):
    pod = job.shell()
    pod.begin()
    job.tell(pod, "echo -n 1 | tee ../same > ../changing")
    job.await_stored("same", "changing")
    store.put({f"{TRAINING_ID}/same": b"another pod's"})
    pod.helper.kill()
    pod.start_helper()
    job.tell(pod, "echo -n 2 > ../changing")
    job.finish(pod)
    assert (job.stored()["same"], job.stored()["changing"]) == (b"another pod's", b"2")


def test_a_write_through_mmap_after_an_upload_is_stored_too(job):
    pod = job.shell()
    pod.begin()
    draft = pod.result_dir.with_name("draft")
    draft.write_bytes(b"0")
    with draft.open("r+b") as file, mmap.mmap(file.fileno(), 1) as memory:
        memory[:] = b"1"
        draft.rename(pod.result_dir / "array")
        job.await_stored("array")
        memory[:] = b"2"
    job.finish(pod)
    assert job.stored()["array"] == b"2"


def test_a_busy_log_gets_through_and_a_busy_file_does_not(job):
    busy = 'head -c 20000000 /dev/zero | tee -a "$LOG_DIR/busy.log" > "$RESULT_DIR/busy.bin"'
    script = f'{busy}; while :; do echo >> "$LOG_DIR/busy.log"; echo >> "$RESULT_DIR/busy.bin"; sleep 0.005; done'
    job.pod(script).begin()
    job.await_stored("learner-1/busy.log")
    assert len(job.stored()["learner-1/busy.log"]) >= 20_000_000
    assert "busy.bin" not in job.stored()


def test_a_replaced_pod_continues_its_logs(job):
    script = 'echo "in attempt $FFDL_ATTEMPT"; echo "{\\"step\\": $FFDL_ATTEMPT}" >> "$FFDL_METRICS_FILE"; exit 1'
    job.pod(script).run(1)
    job.pod(script).stop(2)
    job.pod(script, users=(1000, 65532)).run(3)
    stored = job.stored()
    assert [line for line in stored[LOG].splitlines() if line.startswith(b"in")] == [b"in attempt 1", b"in attempt 3"]
    assert stored["learner-1/metrics.jsonl"] == b'{"step": 1}\n{"step": 3}\n'


@pytest.mark.parametrize("name", ["unreadable", "latin-\udce9"])
def test_a_file_that_cannot_be_stored_is_named_and_the_rest_is_stored(job, name):
    pod = job.shell(users=(1000, 65532))
    pod.begin()
    (pod.result_dir / name).touch(0o600 if name == "unreadable" else 0o644)
    job.tell(pod, "touch ../fine")
    job.tell(pod, "exit", wait=False)
    trouble = final_trouble(pod)
    assert trouble["reason"] == "StoreFailed" and name[:6] in trouble["message"]
    assert "fine" in job.stored()
    assert "receipt" not in job.pod("true").until("loaded")


def test_results_wait_in_the_pod_while_the_store_is_down(job, store, proxy):
    job.results = store.place(TRAINING_ID, endpoint=proxy.endpoint)
    pod = job.shell()
    pod.begin()
    proxy.fault = lambda request: "503"
    job.tell(pod, "echo -n 1 > ../model")
    job.tell(pod, "exit", wait=False)
    report = pod.until(lambda report: "ending" in report and "trouble" in report)
    assert report["trouble"]["reason"] == "StoreUnavailable" and not report.get("stored")
    proxy.fault = lambda request: None
    assert "trouble" not in pod.until("stored")
    assert job.stored()["model"] == b"1"


def test_results_do_not_wait_for_the_store_without_end(job, store, proxy):
    job.results = store.place(TRAINING_ID, endpoint=proxy.endpoint)
    pod = job.shell(helper_env={"FFDL_OUTAGE_SECONDS": "1", "FFDL_REFUSAL_SECONDS": "0"})
    pod.begin()
    proxy.fault = lambda request: "503"
    job.tell(pod, "exit", wait=False)
    trouble = final_trouble(pod)
    assert trouble["reason"] == "StoreFailed" and "503" in trouble["message"]


def end_with_revoked_keys(job, **options):
    job.setup["syncSeconds"] = 600
    pod = job.shell(**options)
    pod.begin()
    write_secret(Path(job.results["secretDir"]), secret="revoked")
    pod.helper.kill()  # or it would go on with the keys that it has read, which MinIO still takes
    pod.start_helper()
    job.tell(pod, "echo -n 1 > ../model")
    job.tell(pod, "exit", wait=False)
    return pod


def test_a_refused_last_upload_waits_for_the_secret_to_be_mended(job):
    pod = end_with_revoked_keys(job)
    trouble = pod.until(lambda report: "tried again until" in report.get("trouble", {}).get("message", ""))["trouble"]
    assert trouble["reason"] == "StoreFailed" and not trouble.get("isFinal") and "Secret s3-keys" in trouble["message"]
    write_secret(Path(job.results["secretDir"]))
    assert "trouble" not in pod.until("stored")
    assert job.stored()["model"] == b"1"


def test_a_refused_last_upload_does_not_wait_without_end(job):
    pod = end_with_revoked_keys(job, helper_env={"FFDL_REFUSAL_SECONDS": "0"})
    assert final_trouble(pod)["reason"] == "StoreFailed"


def test_a_helper_restarts_while_the_store_is_down(job, store, proxy):
    job.results = store.place(TRAINING_ID, endpoint=proxy.endpoint)
    pod = job.shell()
    pod.begin()
    proxy.fault = lambda request: "503"
    pod.helper.kill()
    pod.start_helper()
    assert pod.until("loaded")["started"]


def test_deleted_files_stay_where_the_keys_may_not_delete(job, proxy):
    proxy.fault = lambda request: (403, s3_error("AccessDenied")) if request.method == "DELETE" else None
    job.results = job.store.place(TRAINING_ID, endpoint=proxy.endpoint)
    pod = job.shell()
    job.begin([pod])
    job.tell(pod, "echo 1 > ../old")
    job.await_stored("old")
    job.tell(pod, "rm ../old; echo 2 > ../new")
    job.finish(pod)
    assert job.results_only() == {"old": b"1\n", "new": b"2\n"}
    assert "stay in the bucket" in pod.helper.output()


def test_a_workspace_is_uploaded_by_learner_1_and_then_the_store_pod(job, store, proxy, new_pod, scratch):
    job.results = store.place(TRAINING_ID, endpoint=proxy.endpoint)
    job.setup |= {"hasWorkspace": True, "learners": 2, "resultDir": str(open_folder(scratch / "claim") / TRAINING_ID)}
    first, second = job.shell(users=(1000, 65532)), job.shell(ordinal=1, users=(1000, 65532))
    job.begin([first, second])
    job.tell(second, "echo -n 1 | tee ../old > ../kept")
    job.await_stored("old", "kept")
    job.finish(first)
    sent = len(proxy.requests)
    job.tell(second, "rm ../old; echo -n 2 > ../model")
    job.finish(second)
    assert "model" not in job.stored()
    assert job.pod("true", ordinal=1).until("loaded")["receipt"] == 1

    (second.job_dir / "scratch").touch()
    own_data = open_folder(second.job_dir.parent / "data")
    (open_folder(own_data / "set") / "a").touch()
    for _ in range(2):
        setup = job.setup | {"mode": "store", "results": job.results}
        new_pod(setup=setup, job_dir=second.job_dir, users=(None, 65532)).until("stored")
        assert job.results_only() == {"kept": b"1", "model": b"2"}
        assert not [request for request in proxy.requests[sent:] if request.path.endswith("/kept")]
        assert {"model", LOG, "learner-2/training-log.txt"} < set(job.stored())
        assert files_in(first.result_dir) == files_in(second.job_dir) == files_in(own_data) == {}


def test_a_store_pod_does_not_take_a_replaced_workspace_for_a_stored_one(job, new_pod, scratch):
    empty_claim = open_folder(scratch / "claim")
    setup = {"mode": "store", "hasWorkspace": True, "results": job.results, "resultDir": str(empty_claim / TRAINING_ID)}
    report = new_pod(setup=job.setup | setup).until("trouble")
    assert (report["trouble"]["reason"], report["trouble"]["isFinal"]) == ("StoreFailed", True)
    assert "no longer has" in report["trouble"]["message"] and not report.get("stored")


def test_a_stopped_learner_1_flushes_the_workspace(job):
    job.setup |= {"hasWorkspace": True, "syncSeconds": 600}
    pod = job.shell()
    pod.begin()
    job.tell(pod, "echo -n 1 > ../saved")
    pod.stop()
    assert job.results_only() == {"saved": b"1"}
    assert b"done-" in job.stored()[LOG]


def test_a_refusal_does_not_hold_a_learner_whose_results_are_in_a_workspace(job, store, proxy):
    job.setup |= {"hasWorkspace": True, "syncSeconds": 600}
    job.results = store.place(TRAINING_ID, endpoint=proxy.endpoint)
    pod = job.shell()
    pod.begin()
    proxy.fault = lambda request: (403, s3_error("AccessDenied"))
    job.tell(pod, "echo -n 1 > ../saved")
    assert "trouble" not in pod.stop()
    assert files_in(pod.result_dir)["saved"] == b"1"
