"""Stores that copy no parts, as Google Cloud Storage, or nothing at all."""

import pytest

from pod import TRAINING_ID
from s3 import s3_error
from store_driver import MIB, Bucket, fingerprint, make_tree

pytest_plugins = ["s3", "storage_kit", "results_kit"]


def is_copy(request):
    return "x-amz-copy-source" in request.headers


def no_part_copies(request):
    return (400, s3_error("NotImplemented")) if is_copy(request) and "partNumber" in request.path else None


def no_copies(request):
    return (501, b"") if is_copy(request) else None


def start_with_source(minio, proxy, folder, size):
    bucket = Bucket(minio)
    session = bucket("session", "", endpoint=proxy.endpoint)
    session.call("upload", "source", file=make_tree(folder, {"target": size}) / "target", size=size)
    return bucket, session


@pytest.mark.parametrize("lack", [no_part_copies, no_copies])
@pytest.mark.parametrize(("size", "condition"), [(100, None), (100, ""), (17 * MIB, "")])
def test_a_copy_is_made_as_the_store_allows(minio, proxy, tmp_path, lack, size, condition):
    bucket, session = start_with_source(minio, proxy, tmp_path / "in", size)
    proxy.fault = lack
    session.call("copy", "target", source="source", condition=condition)
    assert any(request.method == "GET" for request in proxy.requests) == (lack is no_copies)
    bucket("download", "target", tmp_path / "out").ends()
    assert fingerprint(tmp_path / "out") == fingerprint(tmp_path / "in")
    assert not bucket.has_unfinished_upload("target")
    proxy.requests.clear()
    session.call("copy", "second", source="source", condition=condition)
    assert not any(request.fault for request in proxy.requests)
    bucket.put("target", b"theirs")
    session.call("copy", "target", source="source", condition="", result="condition failed")
    session.ends()


@pytest.mark.parametrize("size", [100, 17 * MIB])
def test_bytes_that_are_spoilt_on_their_way_through_make_no_copy(minio, proxy, tmp_path, size):
    bucket, session = start_with_source(minio, proxy, tmp_path, size)
    proxy.fault = lambda request: "flip" if request.method == "GET" else no_copies(request)
    session.call("copy", "target", source="source", result="unavailable")
    assert bucket.keys() == ["source"]
    session.ends()


@pytest.mark.parametrize("lack", [no_part_copies, no_copies])
def test_results_and_the_plain_names_of_checkpoints_arrive(crew, job, store, proxy, lack):
    job.results = store.place(TRAINING_ID, endpoint=proxy.endpoint)
    proxy.fault = lack
    crew.start(2)
    crew.tell(1, "echo -n 1 > model")
    job.await_stored("model")
    crew.tell(0, 'echo -n 0 > model; head -c 17000000 /dev/urandom > large; echo -n w > "$CHECKPOINT_DIR/weights"')
    crew.finish()
    stored = job.stored()
    assert (stored["model"], stored["learner-2/conflicts/model"]) == (b"0", b"1")
    assert stored["large"] == (crew[0].result_dir / "large").read_bytes()
    assert stored["checkpoints/weights"] == b"w"


@pytest.mark.parametrize("size", [0, 100, 256 * 1024, 256 * 1024 + 1])
def test_a_small_source_is_sent_back_where_the_caller_allows(minio, proxy, tmp_path, size):
    bucket, session = start_with_source(minio, proxy, tmp_path / "in", size)
    copy = {"source": "source", "size": size, "resends": True}
    proxy.requests.clear()
    etag = session.call("copy", "target", condition="", **copy)
    assert ([request.method for request in proxy.requests] == ["GET", "HEAD", "PUT"]) == (size <= 256 * 1024)
    bucket("download", "target", tmp_path / "out").ends()
    assert fingerprint(tmp_path / "out") == fingerprint(tmp_path / "in")
    bucket.put("target", b"theirs")
    session.call("copy", "target", condition=etag, result="condition failed", **copy)
    session.call("copy", "other", condition="", result="not found", **copy | {"source": "absent"})
    session.ends()


def test_a_small_source_that_is_spoilt_on_its_way_is_not_sent_back(minio, proxy, tmp_path):
    bucket, session = start_with_source(minio, proxy, tmp_path, 100)
    proxy.fault = lambda request: "flip" if request.method == "GET" else None
    session.call("copy", "target", source="source", size=100, resends=True, result="wrong checksum")
    assert bucket.keys() == ["source"]
    session.ends()
