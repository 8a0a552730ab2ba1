"""`ffdl-helper export`, by which the plugin reads results inside a pod."""

import shutil

from harness import program
from pod import as_user
from results_kit import export_all
from s3 import s3_error
from storage_kit import write_files

pytest_plugins = ["s3", "storage_kit"]


def export(helper=None, **request):
    files, skipped, last = export_all(helper, **request)
    return {path: file.content for path, file in files.items()}, skipped, last


def test_what_cannot_be_read_is_named_and_the_rest_is_sent(scratch):
    write_files(scratch / "job", {"open": b"1", "closed": b"2", "vault/a": b"3"})
    for name in "closed", "vault":
        (scratch / "job" / name).chmod(0o700)
    helper = [*as_user(65532), shutil.copy(program("ffdl-helper"), scratch)]
    files, skipped, last = export(helper, volume=str(scratch), folder="job")
    assert (files, skipped.keys(), last["event"]) == ({"open": b"1"}, {"closed", "vault"}, "done")
    assert all("Permission denied" in cause for cause in skipped.values())


def test_a_missing_path_is_skipped_and_a_missing_volume_fails(scratch):
    write_files(scratch / "job", {"a": b"1", "b": b"2"})
    files, skipped, _ = export(volume=str(scratch), folder="job", paths=["a", "misspelt"])
    assert (files, skipped.keys()) == ({"a": b"1"}, {"misspelt"})
    assert export(volume=str(scratch), folder="never-ran") == ({}, {}, {"event": "done"})
    assert "unmounted" in export(volume=str(scratch / "unmounted"))[2]["cause"]
    assert "version" in export(volume=str(scratch), version=2)[2]["cause"]


def test_an_object_that_vanishes_is_skipped(store, proxy):
    store.put({"job/a": b"1", "job/gone": b"2", "job/.ffdl/job.json": b"{}"})
    proxy.fault = lambda request: (404, s3_error("NoSuchKey")) if request.path.endswith("/gone") else None
    keys = str(store.server.secret_folder)
    files, skipped, _ = export(bucket=store.bucket, prefix="job", endpoint=proxy.endpoint, secretFolder=keys)
    assert (files, skipped) == ({"a": b"1"}, {"gone": "it changed while it was read"})
