"""What is particular to S3, on MinIO and SeaweedFS. test_store_contract.py has the rest."""

import collections
import email.utils
import json
import signal
import time

import pytest

from harness import wait_for
from s3 import KMS_KEY, FaultProxy, s3_error
from store_driver import Bucket, Run, fingerprint, make_tree
from store_kit import LARGE, MULTIPART, flip_content, round_trip, spoil_first_tries

pytest_plugins = ["s3", "store_kit"]

slow = pytest.mark.slow


@pytest.fixture(params=["minio", pytest.param("seaweedfs", marks=slow)])
def any_bucket(request):
    return Bucket(request.getfixturevalue(request.param))


@pytest.fixture
def bucket(minio):
    return Bucket(minio)


def test_an_upload_sends_only_the_failed_part_again(bucket, proxy, work):
    once = spoil_first_tries("503")
    proxy.fault = lambda request: once(request) if "partNumber=2" in request.path else None
    bucket("upload", "", make_tree(work, MULTIPART), endpoint=proxy.endpoint).ends()
    parts = [request.path.split("partNumber=")[1][0] for request in proxy.requests if request.method == "PUT"]
    assert sorted(parts) == ["1", "2", "2", "3"]


@pytest.mark.parametrize("size", [1000, LARGE])
def test_a_flipped_bit_in_what_another_client_wrote_is_noticed_and_mended(any_bucket, work, size):
    source = make_tree(work / "source", {"file": size})
    any_bucket.server.s5cmd("cp", "--part-size", "5", source / "file", f"s3://{any_bucket.name}/run/file")
    with FaultProxy(any_bucket.server, flip_content(any_bucket, 1)) as proxy:
        any_bucket("download", "run", work / "copy", endpoint=proxy.endpoint).ends()
    assert fingerprint(work / "copy") == fingerprint(source)
    ranges = collections.Counter(r.headers["Range"] for r in proxy.requests if any_bucket.reads_content(r))
    assert set(ranges.values()) == {2}


ENCRYPTIONS = {
    "SSE-S3": "<SSEAlgorithm>AES256</SSEAlgorithm>",
    "SSE-KMS": f"<SSEAlgorithm>aws:kms</SSEAlgorithm><KMSMasterKeyID>{KMS_KEY}</KMSMasterKeyID>",
}


@pytest.mark.parametrize("encryption", [pytest.param("SSE-S3", marks=slow), "SSE-KMS"])
def test_an_encrypted_download_that_is_always_damaged_fails_and_leaves_nothing(bucket, proxy, work, encryption):
    default = f"<ApplyServerSideEncryptionByDefault>{ENCRYPTIONS[encryption]}</ApplyServerSideEncryptionByDefault>"
    setting = f"<ServerSideEncryptionConfiguration><Rule>{default}</Rule></ServerSideEncryptionConfiguration>"
    bucket.server.put(f"{bucket.name}?encryption=", setting.encode())
    round_trip(bucket, work, {"small": 1000} | MULTIPART)
    proxy.fault = flip_content(bucket, 1000)
    for key in "run/small", "run/large":
        bucket("download", key, work / "copy", endpoint=proxy.endpoint).ends("wrong checksum", bucket.name, key)
    bucket("get", "run/small", endpoint=proxy.endpoint).ends("wrong checksum", "run/small")
    assert not list((work / "copy").iterdir())


def listing(*keys):
    entries = "".join(f"<Contents><Key>{key}</Key><Size>0</Size></Contents>" for key in keys)
    return 200, f"<ListBucketResult>{entries}</ListBucketResult>".encode()


def test_an_empty_object_that_marks_a_folder_gives_way(bucket, proxy, work):
    proxy.fault = lambda request: listing("data/old", "data/old/file")  # as AWS allows, and MinIO does not
    for _ in range(2):
        bucket("download", "data", work, endpoint=proxy.endpoint).ends()
        assert list(fingerprint(work)) == ["old/file"]


def test_a_key_or_symlink_never_leads_outside(bucket, proxy, work):
    proxy.fault = lambda request: listing("data/../escaped")
    bucket("download", "data", work / "inside", endpoint=proxy.endpoint).ends("invalid", "data/../escaped")
    bucket.put("data/link/file", b"content")
    (work / "inside/link").symlink_to(work)
    bucket("download", "data", work / "inside").ends("file error", "data/link/file", "symlink")
    assert [path.name for path in work.iterdir()] == ["inside"]


def test_an_endpoint_that_is_not_s3_is_named(bucket, proxy):
    bucket("list", "", endpoint=f"127.0.0.1:{bucket.server.port}").ends("invalid", "http://")
    proxy.fault = lambda request: (200, b"<!doctype html><html><body>Sign in</body></html>")
    bucket("list", "", endpoint=proxy.endpoint).ends("invalid", "console")


def test_a_public_object_needs_neither_keys_nor_listing(bucket, work):
    allow = {"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject", "Resource": f"arn:aws:s3:::{bucket.name}/*"}
    bucket.server.put(f"{bucket.name}?policy=", json.dumps({"Version": "2012-10-17", "Statement": [allow]}).encode())
    bucket.put("open/file", b"public")
    bucket("download", "open/file", work, anonymous=True).ends()
    assert (work / "file").read_bytes() == b"public"
    bucket("download", "open", work, anonymous=True).ends("denied", "cannot list")


def test_a_full_store_is_final(bucket, proxy):
    proxy.fault = lambda request: (507, s3_error("XMinioStorageFull"))
    bucket("put", "key", "text", endpoint=proxy.endpoint).ends("disk full", f"s3://{bucket.name}/key")


def test_an_archived_object_is_final_and_a_throttled_key_service_is_not(bucket, proxy):
    bucket.put("key", b"text")
    faults = iter([(400, s3_error("KMS.ThrottlingException")), (403, s3_error("InvalidObjectState"))])
    proxy.fault = lambda request: next(faults)
    bucket("get", "key", endpoint=proxy.endpoint).ends("invalid", "restore it")


@pytest.mark.parametrize("form", ["seconds", "date", "rate limit"])
def test_a_server_that_asks_for_a_pause_gets_it(bucket, proxy, form):
    headers = {
        "seconds": {"Retry-After": 50},
        "date": {"Retry-After": email.utils.formatdate(time.time() + 50, usegmt=True)},
        "rate limit": {"RateLimit": '"api";r=0;t=50'},
    }[form]
    proxy.fault = lambda request: (429, b"", headers)
    bucket("get", "key", endpoint=proxy.endpoint, patience=500).ends("outage", "429")
    assert len(proxy.requests) == 2  # the second as patience ends


def test_a_cancelled_upload_leaves_no_parts(bucket, proxy, work):
    proxy.fault = lambda request: "503" if "partNumber=3" in request.path else None
    run = bucket("upload", "run", make_tree(work, MULTIPART), endpoint=proxy.endpoint)
    run.wait_for("retrying")
    # A store may keep a part that it is still receiving when the upload is aborted.
    upload_id = next(request.path for request in proxy.requests if request.method == "PUT").partition("&")[2]
    path = f"{bucket.name}/run/large?{upload_id}"
    wait_for("the other parts", lambda: bucket.server.request("GET", path)[1].count(b"<Part>") == 2)
    assert bucket.has_unfinished_upload("run/large")
    run.child.send_signal(signal.SIGTERM)
    run.ends("cancelled")
    assert any(request.method == "DELETE" for request in proxy.requests)
    assert not bucket.has_unfinished_upload("run/large")
    assert bucket.keys() == []


def test_a_bad_bucket_name_is_refused_before_any_request(proxy):
    Run("list", "", endpoint=proxy.endpoint, bucket="s3://data/train", anonymous=True).ends("invalid", "prefix")
    assert not proxy.requests
