"""The dashboard's server, without a browser: whom it answers, and what it lets them do."""

import contextlib
import http.client
import json
import subprocess
from pathlib import Path

import pytest

from harness import holds_for, program, wait_for

pytest_plugins = ["harness.dashboard_fixtures"]

CALLS = ["changes", "get", "suspend", "resume", "delete", "logs", "metrics", "download", "submit", "read", "stop"]
CALLS += ["checkpoints", "stacks", "rerun"]


def target_of(job):
    return {"kind": "TrainingJob", "namespace": job.kube.namespace, "name": job.name, "uid": job.uid}


def test_each_call_needs_the_token_our_host_and_our_origin(dashboard, submit):
    job = submit(script="true")
    elsewhere = f"site.invalid:{dashboard.port}"
    refusals = [
        (401, {"Authorization": None}),
        (401, {"Authorization": "Bearer "}),
        (401, {"Authorization": "Bearer " + "0" * 32}),
        (403, {"Origin": None}),
        (403, {"Origin": "null"}),
        (403, {"Origin": f"http://127.0.0.1:{dashboard.port + 1}"}),
        (403, {"Host": elsewhere, "Origin": f"http://{elsewhere}"}),
    ]
    for name in CALLS:
        for status, headers in refusals:
            assert dashboard.call(name, target_of(job), **headers).status == status, (name, headers)
        for method in ("GET", "OPTIONS"):
            assert dashboard.request(method, f"/api/{name}").status == 405
    assert dashboard.request("GET", "/", Host=elsewhere, Origin=None).status == 403
    assert job.get()["metadata"]["generation"] == 1
    assert not dashboard.children()

    tunnel = {"Host": "localhost:9", "Origin": "http://localhost:9"}
    assert dashboard.call("delete", target_of(job), **tunnel).status == 200
    assert job.get() is None


def test_it_listens_on_loopback_and_serves_only_its_own_files(dashboard):
    sockets = [line.split() for name in ("tcp", "tcp6") for line in Path("/proc/net", name).read_text().splitlines()]
    port = f"{dashboard.port:04X}"
    assert [each[1] for each in sockets if each[1].endswith(f":{port}") and each[3] == "0A"] == [f"0100007F:{port}"]

    for path, status in {"/": 200, "/main.js": 200, "/../etc/passwd": 404, "/download/x": 410}.items():
        reply = dashboard.request("GET", path, Authorization=None, Origin=None)
        assert reply.status == status
        assert dashboard.token.encode() not in reply.content
        policy = reply.getheader("Content-Security-Policy")
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    assert dashboard.call("v1/secrets").status == 404


def test_arguments_are_names_and_a_write_hits_only_the_object_that_was_shown(dashboard, submit):
    old = submit(script="true")
    target = target_of(old) | {"role": "learner", "learner": 1}
    for name, key, value in [
        ("get", "kind", "Secret"),
        ("get", "name", "../../secrets"),
        ("delete", "name", ""),
        ("delete", "uid", None),
        ("logs", "name", "--kubeconfig=other"),
        ("metrics", "role", "a b"),
        ("download", "namespace", 7),
        ("rerun", "newName", "a --fresh"),
        ("stacks", "name", "--all"),
    ]:
        reply = dashboard.call(name, target | {key: value})
        assert (reply.status, f'"{key}" must be' in reply.content.decode()) == (400, True)
    assert dashboard.request("POST", "/api/get", "{").status == 400
    assert dashboard.call("submit", target | {"manifest": "#" * (2**20 + 1)}).status == 413
    for namespace, words in [("--all", b"must be lower-case"), ("other", b"this dashboard shows only")]:
        listed = {"kind": "List", "items": [{"metadata": {"name": "\U0001f600", "namespace": namespace}}]}
        assert words in dashboard.call("submit", target | {"manifest": json.dumps(listed)}).content

    old.delete()
    new = submit(script="true")
    assert dashboard.call("delete", target).status == 409
    assert dashboard.call("suspend", target).status in (409, 422)
    assert new.get()["metadata"]["generation"] == 1


def test_children_end_when_stopped_or_with_the_server(dashboard, submit):
    target = target_of(submit(script="true")) | {"role": "learner", "learner": 1}
    children = [json.loads(dashboard.call("logs", target).content) for _ in range(2)]
    assert len(dashboard.children()) == 2
    assert dashboard.request("GET", f"/download/{children[0]['task']}", Authorization=None).status == 410

    assert dashboard.call("stop", children[0]).status == 200
    (child,) = wait_for("one child to end", dashboard.children, lambda left: len(left) == 1)
    assert dashboard.call("read", children[0]).status == 410
    assert json.loads(dashboard.call("read", children[1]).content)["ended"] is False

    assert dashboard.stop() == 0
    assert not Path("/proc", child).exists()


def test_a_download_is_held_back_for_a_slow_reader_and_cut_short_if_it_fails(start_dashboard, shell_program):
    size = 256 * 2**20
    dashboard = start_dashboard(KUBECTL_FFDL_SELF=shell_program(f"head -c {size} /dev/zero; exit 1"))
    child = json.loads(dashboard.call("download", {"namespace": "a", "name": "b"}).content)

    def produced():
        return json.loads(dashboard.call("read", child).content)["bytes"]

    wait_for("the first MiB", produced, lambda count: count >= 2**20)
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", dashboard.port, timeout=60)) as connection:
        connection.request("GET", f"/download/{child['task']}")
        reply = connection.getresponse()
        holds_for(0.5, "the child waits for the reader", produced, lambda count: count < size / 4)
        for _ in range(256):
            assert len(reply.read(2**20)) == 2**20
        with pytest.raises(http.client.IncompleteRead):
            reply.read()


def test_a_download_that_the_browser_gives_up_ends_its_child(start_dashboard, shell_program):
    dashboard = start_dashboard(KUBECTL_FFDL_SELF=shell_program("exec cat /dev/zero"))
    child = json.loads(dashboard.call("download", {"namespace": "a", "name": "b"}).content)
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", dashboard.port, timeout=60)) as connection:
        connection.request("GET", f"/download/{child['task']}")
        with connection.getresponse() as reply:
            assert reply.read(512)
    wait_for("the child to end", lambda: not dashboard.children())
    assert dashboard.call("read", child).status == 410


def test_too_many_tasks_and_a_missing_program_are_named(start_dashboard, shell_program):
    command = shell_program("true")
    dashboard = start_dashboard(KUBECTL_FFDL_SELF=command)
    target = {"namespace": "a", "name": "b"}
    replies = [dashboard.call("download", target) for _ in range(65)]
    assert [reply.status for reply in replies] == [200] * 64 + [429]
    assert dashboard.call("stop", json.loads(replies[0].content)).status == 200
    Path(command).unlink()
    assert b"cannot run" in dashboard.call("download", target).content


def test_the_browser_gets_a_private_file_and_no_secret(start_dashboard, shell_program, tmp_path):
    opened = tmp_path / "opened"
    dashboard = start_dashboard(BROWSER=shell_program(f'echo "$@" >{opened}'), TMPDIR=str(tmp_path))
    path = wait_for("the browser to start", opened.read_text, tolerate=FileNotFoundError).strip()

    (page,) = tmp_path.glob("*.html")
    assert (str(page), page.stat().st_mode & 0o777) == (path, 0o600)
    assert f"url={dashboard.origin}/#token={dashboard.token}'" in page.read_text()


def test_a_missing_browser_and_a_port_in_use_are_named(start_dashboard, kube, tmp_path):
    dashboard = start_dashboard(BROWSER=str(tmp_path / "absent"))
    dashboard.wait_until("a note", lambda: "open that address yourself" in dashboard.output())
    command = [program("kubectl-ffdl"), "ui", f"--kubeconfig={kube.kubeconfig}", f"--port={dashboard.port}"]
    second = subprocess.run([*command, "--no-browser"], capture_output=True, text=True, timeout=30)
    assert second.returncode == 1
    assert "address already in use" in second.stderr and "--port" in second.stderr
