"""What many small objects cost in requests."""

import json

import pytest

from checkpoint_kit import folder_of
from pod import TRAINING_ID
from s3 import FaultProxy, s3_error
from storage_kit import files_in
from store_driver import Bucket, make_tree

pytest_plugins = ["s3", "storage_kit", "results_kit", "checkpoint_kit"]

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


def test_a_checkpoint_gets_its_plain_name_and_checksum_with_no_look_at_its_source(team, store, proxy):
    team.job.results = store.place(TRAINING_ID, endpoint=proxy.endpoint)
    team.start()
    team.tell(0, "mkdir a; head -c 300000 /dev/urandom > a/model; touch a/.complete")
    team.await_plain_names(files_in(folder_of(team[0])))
    name = f"/{store.bucket}/{TRAINING_ID}/checkpoints/a/model"
    requests = list(proxy.requests)
    source = next(r.headers["x-amz-copy-source"] for r in requests if r.path.startswith(f"{name}?partNumber="))
    assert {request.method for request in requests if request.path == source} == {"PUT"}
    copy, original = (json.loads(store.server.s5cmd("head", f"s3:/{path}"))["metadata"] for path in (name, source))
    assert copy["ffdl-md5"] == original["ffdl-md5"]
