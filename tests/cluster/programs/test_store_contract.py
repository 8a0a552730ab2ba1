"""What include/ffdl/store.h promises, on every back end, directly and through the fault proxy.

CI runs all of it on MinIO, and on the others what is marked `core`.
"""

import collections
import os

import pytest

from azure import Container
from claim import ClaimFolder
from gcs import GcsBucket
from harness import wait_for
from harness.process import free_port
from s3 import FaultProxy
from store_driver import MIB, Bucket, fingerprint, make_tree
from store_kit import (
    ABSENT,
    LARGE,
    MULTIPART,
    WRITES,
    flip_content,
    once,
    prepare,
    round_trip,
    spoil_first_tries,
    upload,
)

pytest_plugins = ["s3", "azure", "gcs", "store_kit", "swift"]

# The fixture that gives a server, and the class of a Store on it.
BACK_ENDS = {
    "minio": Bucket,
    "seaweedfs": Bucket,
    "swift": Bucket,
    "azurite": Container,
    "claim": ClaimFolder,
    "gcs": GcsBucket,
}
OUTSIDE_CI = {"swift"}

ODD_FILES = {
    "with space.txt": 10,
    "year=2024/a+b(1).txt": 1000,
    "100%/50%25 & <more>?.bin": 70_000,
    "données/模型 #1~.pt": 300_000,
    "empty": 0,
    "a/b/c/d/.hidden": 1,
}
FAULTS = ["503", "error in 200", "cut request", "cut", "stall"]

slow = pytest.mark.slow


def back_ends(names=BACK_ENDS, in_ci=("minio",)):
    return [pytest.param(name, marks=() if name in in_ci else slow) for name in names]


def on(params):
    return pytest.mark.parametrize("store", params, indirect=True)


core = on(back_ends(in_ci=BACK_ENDS.keys() - OUTSIDE_CI))
on_sources = on(back_ends([name for name, kind in BACK_ENDS.items() if kind.is_source]))


@pytest.fixture(params=back_ends())
def store(request):
    return BACK_ENDS[request.param](request.getfixturevalue(request.param))


@pytest.fixture
def proxy(store):
    with FaultProxy(store.server) as running:
        yield running


@core
def test_the_contract_is_met(store, work):
    store("contract", "some/prefix", work).ends()


def test_odd_keys_and_a_file_in_parts_make_the_round_trip(store, work):
    round_trip(store, work, ODD_FILES | {"large": LARGE})


def test_2500_objects_make_the_round_trip_and_are_deleted(store, work):
    round_trip(store, work, {f"part {number % 3}/{number}+": number for number in range(2500)})
    store.put("run-old/kept", b"kept")
    store("delete", "run").ends()
    assert store.keys() == ["run-old/kept"]


@slow
@pytest.mark.timeout(900)
def test_2_gib_make_the_round_trip(store, work):
    round_trip(store, work, {"huge": 2048 * MIB + 1}, patience=0)  # as the helper's last upload
    store("delete", "run").ends()


def test_small_objects_in_memory(store):
    for text in "naïve <Error>", "":
        store("put", "note", text).ends()
        assert store.read("note").decode() == text
        assert store("get", "note").ends().all("content") == [text]
    store("get", "absent").ends("not found", f"{store.url}absent")
    store.put("big", bytes(MIB + 1))
    store("get", "big").ends("invalid", "limit")


# ---- Requests that fail


def survive(store, proxy, work, faults):
    proxy.fault = spoil_first_tries(*faults)
    for run in round_trip(store, work, ODD_FILES | MULTIPART, via=proxy, stall=400 if "stall" in faults else 0):
        assert f"{store.url}run/" in run.all("retrying")[0]
        assert run.all("recovered")


@core
def test_the_round_trip_survives_refusals_and_cuts(store, proxy, work):
    survive(store, proxy, work, FAULTS[:-1])


def test_the_round_trip_survives_stalls(store, proxy, work):
    survive(store, proxy, work, ["stall"])


@slow
@pytest.mark.parametrize("fault", FAULTS)
def test_the_round_trip_survives_a_fault_twice(store, proxy, work, fault):
    survive(store, proxy, work, [fault] * 2)


@slow
@pytest.mark.parametrize(
    "sizes", [{"huge": 2048 * MIB + 1}, {str(number): number for number in range(2500)}], ids=["2 GiB", "2500"]
)
@pytest.mark.timeout(900)
def test_large_round_trips_survive_mixed_faults(store, proxy, work, sizes):
    seen = iter(range(1, 10**9))
    proxy.fault = lambda request: FAULTS[number // 11 % len(FAULTS)] if (number := next(seen)) % 11 == 0 else None
    round_trip(store, work, sizes, via=proxy, stall=3000, patience=0)
    store("delete", "run").ends()


def test_a_store_that_is_down_is_retried_visibly_until_it_is_back(store, proxy, work):
    proxy.fault = lambda request: "503"
    run = store("upload", "run", make_tree(work, {"model": 100}), via=proxy, patience=0)
    for _ in range(3):
        assert "503" in run.wait_for("retrying")
    proxy.fault = lambda request: None
    assert run.ends().all("recovered")
    assert store.keys() == ["run/model"]


def test_patience_ends_retries(store):
    run = store("list", "data", endpoint=f"http://127.0.0.1:{free_port()}", patience=300)
    assert run.ends("outage", f"{store.url}data/", "connect").all("retrying")


@pytest.mark.parametrize("size", [600_000, 2 * MIB])
def test_a_full_disk_is_final(store, work, size):
    store.put("data/file", bytes(size))
    on_small_disk = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=256k none "$0" && exec "$@"', work]
    run = store("download", "data", work, before=on_small_disk)
    assert not run.ends("disk full", f"{store.url}data/file", "No space left").all("retrying")


# ---- Downloads


def ranges_read(store, proxy):
    return [request.headers["Range"] for request in proxy.requests if store.reads_content(request)]


def test_a_cut_download_resumes(store, proxy, work):
    store.put("data/file", content := os.urandom(MIB))
    proxy.fault = lambda request: "cut" if store.reads_content(request) and len(ranges_read(store, proxy)) < 2 else None
    store("download", "data", work, via=proxy).ends()
    assert ranges_read(store, proxy)[1:] == [f"bytes={MIB // 2}-{MIB - 1}", f"bytes={MIB * 3 // 4}-{MIB - 1}"]
    assert (work / "file").read_bytes() == content


@pytest.mark.parametrize("size", [1000, 17 * MIB])
def test_a_stream_resumes_and_is_checked(store, proxy, work, size):
    source = make_tree(work / "source", {"file": size})
    store("upload", "run", source).ends()
    proxy.fault = once(store.reads_content, "cut")
    store("stream", "run", work / "copy", via=proxy).ends()
    assert fingerprint(work / "copy") == fingerprint(source)
    assert ranges_read(store, proxy)[-1] == f"bytes={size // 2}-{size - 1}"
    proxy.fault = flip_content(store, 1)
    store("stream", "run", work / "damaged", via=proxy).ends("wrong checksum", "run/file")


@pytest.mark.parametrize("size", [1000, LARGE])
def test_a_flipped_bit_in_a_download_is_noticed_and_mended(store, proxy, work, size):
    source = make_tree(work / "source", {"file": size})
    store("upload", "run", source).ends()
    proxy.fault = flip_content(store, 1)
    store("download", "run", work / "copy", via=proxy).ends()
    assert fingerprint(work / "copy") == fingerprint(source)
    assert max(collections.Counter(ranges_read(store, proxy)).values()) == 2


@pytest.mark.parametrize("size", [1000, pytest.param(17 * MIB, marks=slow)])
def test_a_download_that_is_always_damaged_fails_and_leaves_nothing(store, proxy, work, size):
    store("upload", "run", make_tree(work / "source", {"file": size, "note": 9})).ends()
    proxy.fault = flip_content(store, 1000)
    store("get", "run/note", via=proxy).ends("wrong checksum", "run/note")
    store.delete("run/note")
    store("download", "run", work / "copy", via=proxy).ends("wrong checksum", f"{store.url}run/file")
    assert not list((work / "copy").iterdir())


def test_an_object_replaced_in_mid_download_is_never_spliced(store, proxy, work):
    def replace_on_resume(request):
        if store.reads_content(request) and ranges_read(store, proxy):
            store.put("data/file", b"n" * MIB)
        elif store.reads_content(request):
            return "cut"

    store.put("data/file", b"o" * MIB)
    proxy.fault = replace_on_resume
    assert store("download", "data", work, via=proxy).ends().all("changed") == ["data/file"]
    assert not list(work.iterdir())


def test_several_downloads_fill_one_folder_at_once(store, work):
    source = make_tree(work / "source", {f"{number % 5}/{number}": 5000 for number in range(100)} | MULTIPART)
    store("upload", "data", source).ends()
    for run in [store("download", "data", work / "shared", quiet=True) for _ in range(3)]:
        run.ends()
    assert fingerprint(work / "shared") == fingerprint(source)


# ---- Uploads


def bytes_sent(store, proxy):
    sent = [request for request in proxy.requests if store.sends_content(request) and not request.fault]
    return sum(int(request.headers["Content-Length"]) for request in sent)


def assert_stored(store, file):
    assert store.read("target") == file.read_bytes()
    assert not store.has_unfinished_upload("target")
    store("download", "", file.parent / "back").ends()  # which checks the checksum


@pytest.mark.parametrize("size", [1000, 17 * MIB])
def test_an_upload_that_is_always_damaged_fails(store, proxy, work, size):
    proxy.fault = lambda request: "flip request" if store.sends_content(request) else None
    store("upload", "run", make_tree(work, {"file": size}), via=proxy).ends("wrong checksum", f"{store.url}run/file")
    assert store.keys() == []


@pytest.mark.parametrize("size", [1000, 17 * MIB])
def test_a_file_that_changes_while_read_is_abandoned(store, proxy, work, size):
    def change_file(request):
        if store.sends_content(request) and "moving" in request.path:
            with (work / "moving").open("ab") as file:
                file.write(b"more")
            return "503"

    store.put("run/moving", b"as it was")
    proxy.fault = change_file
    run = store("upload", "run", make_tree(work, {"moving": size, "still": 5}), via=proxy).ends()
    assert (run.all("changed"), run.all("key")) == (["run/moving"], ["run/still"])
    assert store.read("run/moving") == b"as it was"


@pytest.mark.parametrize("growth", [b"", b"one more line"])
def test_an_upload_goes_on_where_it_stopped(store, proxy, work, growth):
    def refuse_after_the_other_parts():  # patience counts from the first refusal
        wait_for("two parts", lambda: sum(store.sends_content(r) and r.is_relayed for r in proxy.requests) == 2)
        return "503"

    file = make_tree(work, {"file": 2 * store.part_size + MIB}) / "file"
    proxy.fault = lambda r: refuse_after_the_other_parts if r.headers["Content-Length"] == str(MIB) else None
    session = store("session", "", via=proxy, patience=300)
    upload(session, "target", file, result="outage")
    proxy.fault = lambda request: None
    proxy.requests.clear()
    if growth:
        file.write_bytes(file.read_bytes() + growth)
    upload(session, "target", file, grows=bool(growth))
    assert bytes_sent(store, proxy) == MIB + len(growth)
    assert_stored(store, file)
    session.ends()


def test_a_growing_log_is_sent_once(store, proxy, work):
    log = make_tree(work, {"log": 41 * MIB}) / "log"
    session = store("session", "", via=proxy)
    for size in [5 * MIB, 5 * MIB + 1, 17 * MIB, 17 * MIB, 22 * MIB + 7, 41 * MIB]:
        upload(session, "target", log, size=size, grows=True, extends="target")
    session.ends()
    assert bytes_sent(store, proxy) == 41 * MIB
    assert_stored(store, log)


# ---- Conditions, on which fencing rests


def write_while(store, proxy, work, kind, rival, replaces=True):
    """Makes a conditional write, which must fail since `rival` acts just before it lands."""
    session = store("session", "", via=proxy)
    write = prepare(session, kind, work)
    etag = upload(session, "target", make_tree(work, {"old": 9}) / "old") if replaces else ABSENT
    proxy.fault = lambda request: rival() if store.makes_object(request, "target") else None
    write(condition=etag, result="condition failed")
    assert not store.has_unfinished_upload("target")
    session.ends()


@pytest.mark.parametrize("replaces", [False, True])
@pytest.mark.parametrize("kind", WRITES)
def test_a_write_that_another_overtakes_changes_nothing(store, proxy, work, kind, replaces):
    write_while(store, proxy, work, kind, lambda: store.put("target", b"theirs"), replaces)
    assert store.read("target") == b"theirs"


@on(back_ends([name for name in BACK_ENDS if name != "minio"]))  # which takes any If-Match for a key that is absent
@pytest.mark.parametrize("kind", WRITES)
def test_a_write_that_a_deletion_overtakes_changes_nothing(store, proxy, work, kind):
    write_while(store, proxy, work, kind, lambda: store.delete("target"))
    assert store.read("target") is None


@pytest.mark.parametrize("kind", WRITES)
def test_a_conditional_write_that_lost_its_reply_has_worked(store, proxy, work, kind):
    session = store("session", "", via=proxy)
    proxy.fault = once(lambda request: store.makes_object(request, "target"), "cut")
    prepare(session, kind, work)(condition=ABSENT)
    assert any(request.fault for request in proxy.requests)
    session.ends()


@pytest.mark.parametrize(("kind", "size"), [("small copy", 100), ("large copy", 17 * MIB), ("large copy", 100)])
def test_a_source_that_is_replaced_is_not_copied(store, proxy, work, kind, size):
    session = store("session", "", via=proxy)
    copy = prepare(session, kind, work)
    proxy.fault = lambda request: store.put("source", b"x" * size) if store.reads_source(request) else None
    copy(result="changed")
    session.ends()


def test_a_source_that_is_never_replaced_is_copied_by_its_size_alone(store, work):
    file = make_tree(work, {"file": 300_000}) / "file"
    session = store("session", "")
    upload(session, "source", file)
    known = {"size": 300_000, "sourceEtag": "", "condition": ABSENT}
    session.call("copy", "target", source="source", **known)
    session.call("copy", "other", source="gone", result="changed", **known)
    session.ends()
    assert store.read("target") == file.read_bytes() and store.read("other") is None


# ---- Sources of a job's data


@on_sources
@pytest.mark.parametrize("prefix", ["train", "/train", "train/", "//train//"])
def test_a_prefix_is_a_folder_however_it_is_typed(store, work, prefix):
    for key in "train/a", "train-old/b", "trainer":
        store.put(key, key.encode())
    store("download", prefix, work, endpoint=f" {store.options['endpoint']}/\n").ends()
    assert list(fingerprint(work)) == ["a"]


@on_sources
@pytest.mark.parametrize("prefix", ["data/set.csv", "/data/set.csv/"])
def test_a_prefix_may_name_one_object(store, work, prefix):
    store.put("data/set.csv", b"wanted")
    store.put("data/set.csv.old", b"unwanted")
    run = store("download", prefix, work).ends()
    assert {path.name: path.read_bytes() for path in work.iterdir()} == {"set.csv": b"wanted"}
    assert (work / "set.csv").stat().st_mtime_ns // 10**6 == run.all("modified")[0] > 0


@on_sources
def test_folder_markers_become_folders(store, work):
    for key in "data/", "data/empty/", "data/full/":
        store.put(key, b"")
    store("download", "data", work).ends("not found", f"{store.url}data/ holds no files")
    store.put("data/full/file", b"content")
    store("download", "data", work).ends()
    assert (work / "full/file").read_bytes() == b"content"
    assert (work / "empty").is_dir()


@on(back_ends([name for name, kind in BACK_ENDS.items() if kind.is_source and kind is not ClaimFolder]))
def test_bad_sources_are_final_and_named(store, work):
    runs = [
        store("download", "data", work, bucket="absent").ends("no bucket", "/absent/data"),
        store("download", "data", work).ends("not found", f"{store.url}data/"),
        store("download", "", work).ends("not found", store.url),
        store("put", "key", "text", anonymous=True).ends("denied", f"{store.url}key"),
    ]
    assert not any(run.all("retrying") for run in runs)
