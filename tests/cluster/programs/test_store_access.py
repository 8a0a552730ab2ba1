"""Reaching a bucket: keys, regions, addressing, certificates and proxies."""

import datetime
import email.utils
import json
import subprocess
import time
from urllib.parse import parse_qs
from xml.etree import ElementTree

import pytest

from harness.process import free_port
from s3 import (
    ACCESS_KEY,
    SECRET_KEY,
    FaultProxy,
    LoopbackServer,
    QuietHandler,
    clean_environment,
    make_certificate,
    s3_error,
    start_minio,
    write_secret,
)
from store_driver import MIB, Bucket, fingerprint, make_tree

pytest_plugins = ["s3"]

ROLE = "arn:aws:iam::123456789012:role/training"


@pytest.fixture
def bucket(minio):
    return Bucket(minio)


@pytest.mark.parametrize("form", ["{}\n", "{}\r\n", "\ufeff{}", "  {} \n\n"])
def test_a_secret_is_read_as_people_save_it(bucket, tmp_path, form):
    write_secret(tmp_path, form.format(ACCESS_KEY), form.format(SECRET_KEY))
    bucket("put", "key", "text", secret=tmp_path).ends()


@pytest.mark.parametrize("server", ["minio", pytest.param("seaweedfs", marks=pytest.mark.slow)])
@pytest.mark.parametrize("keys", [{"access": "wrong-access"}, {"secret": "wrong-secret"}])
def test_wrong_keys_are_final_and_not_shown(request, tmp_path, server, keys):
    bucket = Bucket(request.getfixturevalue(server))
    secret = write_secret(tmp_path / "secret", **keys)
    for command in "download", "upload":
        run = bucket(command, "data", make_tree(tmp_path / "files", {"file": 12 * MIB}), secret=secret)
        run.ends("denied", f"s3://{bucket.name}/data/", "AWS_SECRET_ACCESS_KEY")
        assert "wrong-" not in str(run.events)


def test_missing_keys_are_named(bucket, tmp_path):
    bucket("list", "", secret=None).ends("denied", bucket.name, "secretName")
    bucket("list", "", secret=write_secret(tmp_path, secret="")).ends("denied", "lacks AWS_SECRET_ACCESS_KEY")
    bucket("list", "", secret=write_secret(tmp_path, access="a\nb")).ends("denied", "line break")
    (write_secret(tmp_path) / "AWS_ACCESS_KEY_ID").write_text(ACCESS_KEY, encoding="utf-16")
    bucket("list", "", secret=tmp_path).ends("denied", "AWS_ACCESS_KEY_ID", "UTF-8")


def test_a_rotated_secret_is_read_again(bucket, proxy, tmp_path):
    def rotate(request):
        write_secret(tmp_path)

    proxy.fault = rotate
    bucket("put", "key", "text", secret=write_secret(tmp_path, "revoked"), endpoint=proxy.endpoint).ends()
    assert ["revoked" in request.headers["Authorization"] for request in proxy.requests] == [True, False]


def test_a_session_token_that_a_head_finds_expired_is_read_again(bucket, proxy, tmp_path):
    def refuse_the_old_one(request):
        if "x-amz-security-token" not in request.headers:
            return None
        write_secret(tmp_path)
        return 400, b""

    (write_secret(tmp_path) / "..data/AWS_SESSION_TOKEN").write_text("expired")
    proxy.fault = refuse_the_old_one
    session = bucket("session", "", secret=tmp_path, via=proxy)
    session.call("put", "key", text="text", condition="")
    session.ends()
    assert [request.method for request in proxy.requests] == ["HEAD", "HEAD", "PUT"]


def temporary_keys(server):
    """Keys from MinIO's own STS, which work only with their session token."""
    command = ["curl", "-sf", "--aws-sigv4", "aws:amz:us-east-1:sts", "--user", f"{ACCESS_KEY}:{SECRET_KEY}"]
    command += ["-d", "Action=AssumeRole&Version=2011-06-15", f"{server.endpoint}/"]
    reply = ElementTree.fromstring(subprocess.check_output(command, env=clean_environment()))
    return {name: reply.findtext(f".//{{*}}{name}") for name in ("AccessKeyId", "SecretAccessKey", "SessionToken")}


class StandInIdentity(QuietHandler):
    """A stand-in for STS (POST) and for the Pod Identity agent (GET)."""

    def keys_for(self, token):
        self.server.tokens.append(token)
        if status := next(self.server.failures, None) or (403 if not token.startswith("good+") else None):
            return self.answer(status, s3_error("InvalidIdentityToken" if status == 403 else "Busy"))
        expires = datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(seconds=self.server.life)
        return temporary_keys(self.server.store) | {"Expiration": expires.isoformat()}

    def do_POST(self):
        form = {name: value for name, [value] in parse_qs(self.read_body().decode()).items()}
        if (form["Action"], form["RoleArn"]) != ("AssumeRoleWithWebIdentity", ROLE):
            return self.answer(400)
        if keys := self.keys_for(form["WebIdentityToken"]):
            fields = "".join(f"<{name}>{value}</{name}>" for name, value in keys.items())
            self.answer(200, f"<Response><Result><Credentials>{fields}</Credentials></Result></Response>".encode())

    def do_GET(self):
        if keys := self.keys_for(self.headers["Authorization"]):
            keys["Token"] = keys.pop("SessionToken")
            self.answer(200, json.dumps(keys).encode())


@pytest.fixture(params=["IRSA", "Pod Identity"])
def identity(request, minio, tmp_path):
    with LoopbackServer(StandInIdentity) as server:
        server.store, server.life, server.tokens, server.failures = minio, 3600, [], iter([])
        server.token_file = tmp_path / "token"
        server.token_file.write_text("good+first\n")
        server.env = {
            "IRSA": {
                "AWS_ROLE_ARN": ROLE,
                "AWS_WEB_IDENTITY_TOKEN_FILE": str(server.token_file),
                "AWS_ENDPOINT_URL_STS": server.endpoint,
            },
            "Pod Identity": {
                "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{server.endpoint}/v1/credentials",
                "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": str(server.token_file),
            },
        }[request.param]
        yield server


def test_a_role_gives_keys_once_for_many_files(bucket, identity, tmp_path):
    files = make_tree(tmp_path / "files", {str(number): 10 for number in range(20)})
    bucket("upload", "", files, secret=None, env=identity.env).ends()
    assert len(bucket.keys()) == 20
    assert identity.tokens == ["good+first"]


def test_a_busy_identity_service_is_retried_and_a_refusal_is_final(bucket, identity):
    identity.failures = iter([503])
    assert "HTTP 503" in bucket("put", "key", "text", secret=None, env=identity.env).ends().all("retrying")[0]
    identity.token_file.write_text("stolen")
    run = bucket("put", "key", "text", secret=None, env=identity.env).ends("denied", bucket.name, "service account")
    assert "stolen" not in str(run.events)


@pytest.mark.parametrize("identity", ["IRSA"], indirect=True)
def test_a_good_token_that_sts_calls_invalid_is_offered_again(bucket, identity):
    identity.failures = iter([403, 403])
    bucket("put", "key", "text", secret=None, env=identity.env).ends()
    assert identity.tokens == ["good+first"] * 3


def test_every_header_that_s3_wants_signed_is_signed(bucket, proxy, tmp_path):
    bucket("upload", "", make_tree(tmp_path, {"small": 1, "large": 17 * MIB}), endpoint=proxy.endpoint).ends()
    assert {request.method for request in proxy.requests} == {"PUT", "POST"}
    for request in proxy.requests:
        names = {name.lower() for name in request.headers} - {"content-length"}
        signed = request.headers["Authorization"].partition("SignedHeaders=")[2].partition(",")[0].split(";")
        assert signed == sorted(name for name in names if name.startswith(("host", "content-", "x-amz-")))


def test_keys_are_renewed_with_the_rotated_token(bucket, identity, proxy):
    def fail_until_renewed(request):
        identity.token_file.write_text("good+second")
        return "503" if len(identity.tokens) < 2 else None

    identity.life = 1
    proxy.fault = fail_until_renewed
    bucket("put", "key", "text", secret=None, env=identity.env, endpoint=proxy.endpoint).ends()
    assert identity.tokens == ["good+first", "good+second"]
    assert len({request.headers["x-amz-security-token"] for request in proxy.requests}) == 2


def test_a_wrong_region_is_corrected(tmp_path):
    with start_minio(tmp_path / "server", region="eu-central-1") as server:
        bucket = Bucket(server)
        files = make_tree(tmp_path / "files", {str(number): 10 for number in range(10)})
        bucket("upload", "data", files, region="us-west-2").ends()
        bucket("download", "data", tmp_path / "copy").ends()
    assert fingerprint(tmp_path / "copy") == fingerprint(files)


def test_a_region_redirect_is_signed_again(bucket, proxy):
    redirect = (301, b"", {"x-amz-bucket-region": "ap-south-1"})
    proxy.fault = lambda request: None if "/ap-south-1/" in request.headers["Authorization"] else redirect
    bucket("put", "key", "text", endpoint=proxy.endpoint).ends()
    assert len(proxy.requests) == 2


@pytest.mark.parametrize("method", ["PUT", "HEAD"])  # whose refusal has no body
def test_a_skewed_clock_is_corrected(bucket, proxy, method):
    skewed = (403, s3_error("RequestTimeTooSkewed"), {"Date": email.utils.formatdate(time.time() + 600, usegmt=True)})
    proxy.fault = lambda request: None if proxy.requests else skewed
    session = bucket("session", "", via=proxy)
    session.call("put", "key", text="text", condition="" if method == "HEAD" else None)
    session.ends()
    tries = [request.headers["x-amz-date"] for request in proxy.requests if request.method == method]
    first, second = (datetime.datetime.strptime(date, "%Y%m%dT%H%M%SZ") for date in tries)
    assert (second - first).total_seconds() > 500


def test_virtual_host_style_is_used_where_path_style_is_refused(bucket, proxy):
    host = f"{bucket.name}.s3.localhost:{proxy.port}"  # curl itself resolves *.localhost to loopback
    proxy.fault = lambda r: None if r.headers["Host"] == host else (403, s3_error("PathStyleRequestNotAllowed"))
    bucket("put", "a b/c", "text", endpoint=f"http://s3.localhost:{proxy.port}").ends()
    assert proxy.requests[-1].path == "/a%20b/c"
    assert bucket.keys() == ["a b/c"]


def test_a_private_ca_is_trusted_only_when_given(bucket, tmp_path):
    certificate = make_certificate(tmp_path)
    saved_on_windows = tmp_path / "windows.crt"
    saved_on_windows.write_bytes(b"\xef\xbb\xbf" + certificate[0].read_bytes().replace(b"\n", b"\r\n"))
    files = make_tree(tmp_path / "files", {str(number): 1000 for number in range(128)} | {"large": 17 * MIB})
    with FaultProxy(bucket.server, certificate=certificate) as proxy:
        bucket("list", "data", endpoint=proxy.endpoint).ends("bad certificate", bucket.name, "caBundle")
        other_name = f"https://localhost:{proxy.port}"
        bucket("list", "data", endpoint=other_name, ca=certificate[0]).ends("bad certificate", "localhost")
        bucket("list", "data", endpoint=proxy.endpoint, ca=files / "1").ends("bad certificate", "no PEM")
        for command, folder in ("upload", files), ("download", tmp_path / "copy"):
            run = bucket(command, "data", folder, endpoint=proxy.endpoint, ca=saved_on_windows).ends()
            assert run.last["peak"] < 64 * MIB
    assert fingerprint(tmp_path / "copy") == fingerprint(files)


def test_a_ca_file_that_lost_its_form_is_named_before_any_request(bucket, tmp_path):
    certificate, key = make_certificate(tmp_path)
    text = certificate.read_text()
    for damaged in text.replace("\n", "\r"), text.replace("\n", " "), text + text[:300] + text[400:], key.read_text():
        certificate.write_text(damaged)
        bucket("list", "", ca=certificate).ends("bad certificate", certificate, "no PEM certificate")


@pytest.mark.parametrize("variable", ["http_proxy", "HTTP_PROXY"])
def test_the_environment_chooses_a_proxy(bucket, proxy, variable):
    unserved = f"http://127.0.0.1:{free_port()}"
    bucket("put", "key", "text", endpoint=unserved, env={variable: proxy.endpoint}).ends()
    bucket("put", "key", "text", env={variable: proxy.endpoint, "NO_PROXY": "127.0.0.1"}).ends()
    assert len(proxy.requests) == 1
