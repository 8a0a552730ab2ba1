"""What many small objects cost in requests."""

import pytest

from pod import TRAINING_ID
from s3 import FaultProxy, s3_error
from store_driver import Bucket, make_tree

pytest_plugins = ["s3", "storage_kit", "results_kit"]

PLAIN = [f"file{number}" for number in range(20)]
ODD = ["a & <b>", "line\rend", " spaced "]
ONE_FAILED = b"<DeleteResult><Error><Key>run/file1</Key><Code>Strange</Code></Error></DeleteResult>"


def filled(server, folder, names):
    bucket = Bucket(server)
    bucket("upload", "run", make_tree(folder, dict.fromkeys(names, 1))).ends()
    return bucket


def writes(proxy):
    return sorted(request.method for request in proxy.requests if request.method in ("POST", "DELETE"))


@pytest.mark.parametrize("server", ["minio", pytest.param("seaweedfs", marks=pytest.mark.slow)])
def test_plain_keys_are_deleted_together_and_odd_ones_singly(request, server, tmp_path):
    bucket = filled(request.getfixturevalue(server), tmp_path, PLAIN + ODD)
    with FaultProxy(bucket.server) as proxy:
        bucket("delete", "run", endpoint=proxy.endpoint).ends()
    assert bucket.keys() == []
    assert writes(proxy) == ["DELETE"] * len(ODD) + ["POST"]


@pytest.mark.parametrize("reply", [(501, b""), (403, s3_error("AccessDenied")), (200, ONE_FAILED), (200, b"")])
def test_keys_that_are_not_deleted_together_are_deleted_singly(minio, proxy, tmp_path, reply):
    bucket = filled(minio, tmp_path, PLAIN)
    proxy.fault = lambda request: reply if request.method == "POST" else None
    bucket("delete", "run", endpoint=proxy.endpoint).ends()
    assert bucket.keys() == []


def test_no_deletion_follows_once_patience_has_ended(minio, proxy, tmp_path):
    bucket = filled(minio, tmp_path, PLAIN)
    proxy.fault = lambda request: "503" if request.method == "POST" else None
    bucket("delete", "run", endpoint=proxy.endpoint, patience=1).ends("outage")
    assert len(bucket.keys()) == len(PLAIN)


def test_a_small_result_costs_an_upload_and_a_copy(crew, job, store, proxy):
    job.setup["syncSeconds"] = 600
    job.results = store.place(TRAINING_ID, endpoint=proxy.endpoint)
    crew.start()
    crew.tell(0, "for n in $(seq 600); do echo $n > $n; done")
    proxy.requests.clear()
    crew.finish()
    assert job.results_only() == {str(number): b"%d\n" % number for number in range(1, 601)}
    assert not job.store.read(f"{TRAINING_ID}/.ffdl/staging")
    assert len(proxy.requests) < 2 * 600 + 100
