"""Several pods write one job's results: those of one attempt, and one that was cut off."""

import re

import pytest

from harness import wait_for
from pod import TRAINING_ID
from results_kit import Crew
from s3 import FaultProxy, s3_error
from storage_kit import Job, Store, final_trouble

pytest_plugins = ["s3", "storage_kit", "results_kit"]


def is_naming(request, names="changed|untouched|only-then"):
    """The request that makes a copy appear: the whole of it, or its completion."""
    ending = {"PUT": "", "POST": r"\?uploadId=.*"}.get(request.method)
    return ending is not None and re.search(f"/({names}){ending}$", request.path)


def notes_of(job, folder):
    return job.store.read(f"{TRAINING_ID}/.ffdl/{folder}")


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0)])
def test_the_lowest_rank_has_the_name_and_other_bytes_are_kept(crew, job, order):
    job.setup["syncSeconds"] = 600
    crew.start(3)
    for rank in order:
        crew.tell(rank, f"echo -n {min(rank, 1)} > model; echo -n same > config; echo -n {rank} > shard{rank}")
        report = crew.end(rank)
    assert job.results_only() == {f"shard{rank}": b"%d" % rank for rank in order} | {
        "model": b"0",
        "config": b"same",
        "learner-2/conflicts/model": b"1",
        "learner-3/conflicts/model": b"1",
    }
    assert [warning["reason"] for warning in report["warnings"]] == ["ResultsConflict"]
    assert "learner-2/conflicts/model" in report["warnings"][0]["message"]
    assert not notes_of(job, "staging")


def test_pods_are_judged_on_what_they_finally_left(crew, job):
    crew.start(2)
    for rank in (0, 1):
        crew.tell(rank, f"echo -n {rank} | tee agreed dropped-by-0 dropped-by-1")
    job.await_stored(*(f"learner-2/conflicts/{name}" for name in ("agreed", "dropped-by-0", "dropped-by-1")))
    for rank in (0, 1):
        crew.tell(rank, f"echo -n final > agreed; rm dropped-by-{rank}")
    assert crew.finish() == {}
    assert job.results_only() == {"agreed": b"final", "dropped-by-0": b"1", "dropped-by-1": b"0"}


def test_a_replaced_pod_gets_its_own_version_back(crew, job):
    crew.start(2)
    for rank in (0, 1):
        crew.tell(rank, f"echo {rank} >> rows")
    crew.finish("exit 1")
    crew.replace(1)
    crew.restart()
    crew.tell(1, "echo again >> rows")
    assert "ResultsConflict" in crew.finish()
    assert job.results_only() == {"rows": b"0\n", "learner-2/conflicts/rows": b"1\nagain\n"}


def test_both_versions_are_kept_where_two_pods_find_a_name_free(crew, job, store, proxy):
    job.setup["syncSeconds"] = 600
    job.results = store.place(TRAINING_ID, endpoint=proxy.endpoint)
    crew.start(2)

    def without_conditions(request):
        if not is_naming(request, "model"):
            return None
        if "If-None-Match" in request.headers or "If-Match" in request.headers:
            return (501, s3_error("NotImplemented"))
        return None if any(earlier.fault == "hold" for earlier in proxy.requests) else "hold"

    proxy.fault = without_conditions
    crew.tell(1, "echo -n 1 > model; exit", wait=False)
    wait_for("the copy to be on its way", lambda: proxy.held)
    crew.tell(0, "echo -n 0 > model; exit", wait=False)
    wait_for("rank 0 to finish", lambda: store.get(f"{TRAINING_ID}/.ffdl/results/learner-1/1.finished") is not None)
    proxy.release()
    for pod in crew.pods:
        pod.until("stored")
    assert job.results_only() == {"model": b"0", "learner-2/conflicts/model": b"1"}


def is_staging(request):
    return request.method == "PUT" and "/staging/" in request.path


@pytest.mark.parametrize("server", ["minio", pytest.param("seaweedfs", marks=pytest.mark.slow)])
@pytest.mark.parametrize(("is_cut_off", "learners"), [(is_naming, 1), (is_naming, 2), (is_staging, 1)])
def test_requests_that_sat_in_a_cut_off_socket_change_nothing(request, server, is_cut_off, learners, new_pod, scratch):
    store = Store(request.getfixturevalue(server), scratch)
    job = Job(store, new_pod, scratch)
    crew = Crew(job, "bucket")
    with FaultProxy(store.server) as proxy:
        direct, job.results = job.results, store.place(TRAINING_ID, endpoint=proxy.endpoint)
        job.setup["learners"] = learners  # with peers, copies are conditional and go in parts
        crew.pods = [job.shell()]
        crew.restart()
        crew.tell(0, "echo -n early | tee changed untouched")
        job.await_stored("changed", "untouched")
        wait_for("the round to end", lambda: not notes_of(job, "staging"))
        proxy.fault = lambda request: "hold" if is_cut_off(request) else None
        crew.tell(0, "echo -n late | tee changed untouched only-then; exit", wait=False)
        wait_for("the requests to be on their way", lambda: len(proxy.held) >= 3)

        old, job.results = crew[0], direct
        crew.pods[0] = job.shell()
        crew.restart()
        crew.tell(0, "echo -n final > changed")
        crew.finish()
        stored = job.stored()
        assert (stored["changed"], stored["untouched"], "only-then" in stored) == (b"final", b"early", False)
        proxy.release()
        assert "attempt 2 has begun" in final_trouble(old)["message"]
    assert job.stored() == stored
    assert job.pod("true").until("loaded")["receipt"] == 2


LARGE = 64 * 2**20


def test_a_large_result_goes_straight_to_its_name(job, store, proxy):
    job.results = store.place(TRAINING_ID, endpoint=proxy.endpoint)
    job.pod(f'head -c {LARGE} /dev/zero > "$RESULT_DIR/.new"; mv "$RESULT_DIR/.new" "$RESULT_DIR/model"').run()
    assert store.get(f"{TRAINING_ID}/model") == bytes(LARGE) and not notes_of(job, "staging")
    assert not [each for each in proxy.requests if "/model?" in each.path and "x-amz-copy-source" in each.headers]


@pytest.mark.slow
@pytest.mark.parametrize("server", ["minio", "seaweedfs"])
@pytest.mark.parametrize("cut_off", [r"PUT .*/guards/", r"POST .*/model\?uploads=", r"POST .*/model\?uploadId="])
def test_a_large_result_of_a_pod_that_was_cut_off_never_appears(request, server, cut_off, new_pod, scratch):
    """The later attempt writes no such file, so no condition stands in its way."""
    store = Store(request.getfixturevalue(server), scratch)
    job = Job(store, new_pod, scratch)
    crew = Crew(job, "bucket")

    def hold(sent):
        is_trial = "uploads=" in sent.path and "x-amz-meta-ffdl-md5" not in sent.headers
        return "hold" if re.match(cut_off, f"{sent.method} {sent.path}") and not is_trial else None

    with FaultProxy(store.server, hold) as proxy:
        direct, job.results = job.results, store.place(TRAINING_ID, endpoint=proxy.endpoint)
        job.setup["syncSeconds"] = 600
        crew.start()
        crew.tell(0, f"head -c {LARGE} /dev/zero > model; exit", wait=False)
        wait_for("the request to be on its way", lambda: proxy.held, timeout=60)
        old, job.results = crew[0], direct
        crew.pods[0] = job.shell()
        crew.restart()
        crew.finish()
        proxy.release()
        assert "attempt 2 has begun" in final_trouble(old)["message"]
    assert job.results_only() == {}


def test_a_late_mark_or_receipt_does_not_set_them_back(job, store, proxy):
    direct, job.results = job.results, store.place(TRAINING_ID, endpoint=proxy.endpoint)
    proxy.fault = lambda request: "hold" if request.method == "PUT" and "/receipts/" in request.path else None
    first = job.pod("true")
    first.begin(1)
    wait_for("the receipt to be on its way", lambda: proxy.held)
    job.results = direct
    job.pod("true").run(3)
    proxy.release()
    first.until("stored")
    store.put({f"{TRAINING_ID}/.ffdl/attempt{name}.json": b'{"version":1,"attempt":2}' for name in ("", "/2")})
    assert job.pod("true").until("loaded")["receipt"] == 3
    order = {"attempt": 2, "step": 1, "roster": "late", "peers": [{"role": "learner", "host": "127.0.0.1"}]}
    assert "attempt 3 has begun" in final_trouble(job.pod("true"), order)["message"]


@pytest.mark.parametrize("fault", ["503", "hold"])
def test_a_deletion_of_an_earlier_attempt_does_not_take_a_later_ones_file(crew, job, store, proxy, fault):
    direct, job.results = job.results, store.place(TRAINING_ID, endpoint=proxy.endpoint)
    crew.start()
    crew.tell(0, "echo -n 1 > model")
    job.await_stored("model")
    proxy.fault = lambda request: fault if request.method == "DELETE" and request.path.endswith("/model") else None
    crew.tell(0, "rm model; exit", wait=False)
    wait_for("the deletion to be tried", lambda: any(request.fault for request in proxy.requests))
    old, job.results = crew[0], direct
    crew.pods[0] = job.shell()
    crew.restart()
    crew.tell(0, "echo -n 2 > model")
    wait_for("the new file", lambda: store.get(f"{TRAINING_ID}/model") == b"2")
    if fault == "503":
        crew.finish()
    proxy.fault = lambda request: None
    proxy.release()
    final_trouble(old)
    if fault == "hold":
        crew.finish()
    assert job.results_only() == {"model": b"2"}


def test_a_pod_of_an_older_attempt_stops_writing(job):
    old = job.shell()
    old.begin(1)
    job.shell().prepare(2)
    assert "attempt 2" in old.until("trouble")["trouble"]["message"]
    job.tell(old, "touch ../late")
    job.tell(old, "exit", wait=False)
    final_trouble(old)
    assert "late" not in job.stored()
    assert "receipt" not in job.pod("true").until("loaded")


def test_an_upload_goes_on_where_the_commands_end_stopped_it(crew, job, store, proxy):
    job.results = store.place(TRAINING_ID, endpoint=proxy.endpoint)
    crew.start()
    size = 60_000_000

    def parts():
        return [
            each for each in proxy.requests if "partNumber" in each.path and "x-amz-copy-source" not in each.headers
        ]

    proxy.fault = lambda request: "503" if "partNumber=3" in request.path else None
    crew.tell(0, f"head -c {size} /dev/urandom > $JOB_STATE_DIR/model; mv $JOB_STATE_DIR/model .")

    def refusals_after_the_other_parts():
        others = [each for each in parts() if not each.fault]
        if sum(int(each.headers["Content-Length"]) for each in others if each.is_answered) < 0.7 * size:
            return 0
        return len(parts()) - len(others)

    refusals = wait_for("the other parts", refusals_after_the_other_parts, timeout=120)
    wait_for("one more refusal", lambda: refusals_after_the_other_parts() > refusals, timeout=60)
    crew.tell(0, "exit", wait=False)
    crew[0].until(lambda report: "ending" in report and report.get("transfer", {}).get("what"))
    proxy.fault = lambda request: None
    crew[0].until("stored", timeout=60)
    assert store.get(f"{TRAINING_ID}/model") == (crew[0].result_dir / "model").read_bytes()
    assert sum(int(each.headers["Content-Length"]) for each in parts() if not each.fault) < 1.5 * size
