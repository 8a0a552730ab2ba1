"""HTTP downloads, and archives as common tools write them."""

import hashlib
import io
import os
import random
import tarfile
import zipfile

import pytest

from s3 import LoopbackServer, QuietHandler, make_certificate
from store_driver import Run

CONTENT = random.Random(1).randbytes(400_000)
SHA256 = hashlib.sha256(CONTENT).hexdigest()


class Site(QuietHandler):
    def do_GET(self):
        site = self.server
        if self.path.startswith(("/moved/", "/loop")):
            return self.answer(302, b"moved", {"Location": self.path.removeprefix("/moved")})
        if self.path.startswith("/status/"):
            return self.answer(int(self.path.split("/")[2]))
        site.ranges.append(self.headers["Range"])
        fault = next(site.faults, None)
        if fault == "503":
            return self.answer(503)
        if fault == "replace":
            site.content, site.etag = CONTENT[::-1], '"second"'
        status, body, headers = 200, site.content, {"ETag": site.etag} if site.etag else {}
        if fault == "416":
            return self.answer(416)
        if fault == "another range":
            return self.answer(206, body[1:], headers | {"Content-Range": f"bytes 1-{len(body) - 1}/{len(body)}"})
        if self.headers["Range"] and site.resumes and self.headers["If-Range"] in (None, site.etag):
            first = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
            status, body = 206, body[first:]
            headers["Content-Range"] = f"bytes {first}-{len(site.content) - 1}/{len(site.content)}"
        self.close_connection = fault in ("cut", "stall")
        sent = body[: len(body) // 2] if self.close_connection else body
        self.answer(status, sent, headers | {"Content-Length": len(body)})
        if fault == "stall":
            self.connection.recv(1)


def new_site(certificate=None):
    site = LoopbackServer(Site, certificate)
    site.content, site.etag, site.resumes, site.faults, site.ranges = CONTENT, '"first"', True, iter([]), []
    return site


@pytest.fixture
def site():
    with new_site() as running:
        yield running


def test_a_download_follows_redirects_and_resumes(site, tmp_path):
    site.faults = iter(["cut", "503", "stall"])
    Run("fetch", f" {site.endpoint}/moved/my data.bin?v=1\n", tmp_path, sha256=f"{SHA256.upper()}\n", stall=500).ends()
    assert site.ranges == [None, "bytes=200000-", "bytes=200000-", "bytes=300000-"]
    assert (tmp_path / "my data.bin").read_bytes() == CONTENT


@pytest.mark.parametrize("obstacle", ["no ranges", "no version", "replace"])
def test_a_download_starts_over_where_resuming_is_unsafe(site, tmp_path, obstacle):
    site.faults = iter(["cut", "replace" if obstacle != "no ranges" else None])
    site.resumes = obstacle != "no ranges"
    site.etag = None if obstacle == "no version" else site.etag
    Run("fetch", f"{site.endpoint}/file", tmp_path).ends()
    assert (tmp_path / "file").read_bytes() == site.content


@pytest.mark.parametrize("fault", ["416", "another range"])
def test_a_download_starts_over_where_resuming_fails(site, tmp_path, fault):
    site.faults = iter(["cut", fault])
    Run("fetch", f"{site.endpoint}/file", tmp_path).ends()
    assert site.ranges == [None, "bytes=200000-", None] and (tmp_path / "file").read_bytes() == CONTENT


def test_bad_downloads_are_final_and_leave_nothing(site, tmp_path):
    url = f"{site.endpoint}/file"
    Run("fetch", url, tmp_path, sha256="0" * 64).ends("wrong checksum", url, SHA256)
    Run("fetch", url, tmp_path, sha256="abc").ends("invalid", "64 hexadecimal digits")
    Run("fetch", f"{site.endpoint}/status/404", tmp_path).ends("not found", "/status/404")
    Run("fetch", f"{site.endpoint}/loop", tmp_path).ends("invalid", "redirects")
    Run("fetch", f"file://{tmp_path}/file", tmp_path).ends("invalid", "http://")
    run = Run("fetch", f"http://user:hidden@127.0.0.1:{site.port}/status/403/?signature=hidden", tmp_path)
    assert "hidden" not in str(run.ends("denied", "/status/403").events)
    assert not list(tmp_path.iterdir())


def test_https_needs_a_trusted_certificate(tmp_path):
    certificate = make_certificate(tmp_path)
    with new_site(certificate) as site:
        Run("fetch", f"{site.endpoint}/file", tmp_path).ends("bad certificate", site.endpoint)
        Run("fetch", f"{site.endpoint}/file", tmp_path, ca=certificate[0], sha256=SHA256).ends()


@pytest.mark.parametrize("kind", ["zip", "tar", "tar.gz", "tar.bz2", "tar.xz"])
def test_archives_keep_names_and_execute_bits(tmp_path, kind):
    members = {"./src/run me.sh": 0o755, "données/模型.txt": 0o644}
    archive = tmp_path / f"code.{kind}"
    with zipfile.ZipFile(archive, "w") if kind == "zip" else tarfile.open(archive, f"w:{kind[4:]}") as writer:
        for name, mode in members.items():
            if kind == "zip":
                member = zipfile.ZipInfo(name)
                member.external_attr = (0o100000 | mode) << 16
                writer.writestr(member, CONTENT, zipfile.ZIP_DEFLATED)
            else:
                member = tarfile.TarInfo(name)
                member.mode, member.size = mode, len(CONTENT)
                writer.addfile(member, io.BytesIO(CONTENT))
    Run("unpack", archive, tmp_path / "code").ends()
    for name, mode in members.items():
        assert (tmp_path / "code" / name).read_bytes() == CONTENT
        assert os.access(tmp_path / "code" / name, os.X_OK) == (mode == 0o755)
    archive.write_bytes(archive.read_bytes()[:100_000])
    Run("unpack", archive, tmp_path / "cut").ends("invalid", archive.name, "damaged")
