"""Code and data reach the learner, and bad sources are named."""

import datetime
import functools
import hashlib
import http.server
import io
import os
import re
import signal
import tarfile
import threading
import zipfile
from pathlib import Path

import pytest

from harness import Process, wait_for
from pod import descendants, in_own_mounts, kill_container
from s3 import SECRET_KEY, FaultProxy, make_certificate
from storage_kit import files_in, final_trouble, write_files

pytest_plugins = ["s3", "storage_kit"]

ODD_FILES = {"a b+c%20=.txt": b"odd", "ünï/ço.bin": os.urandom(70_000), "empty": b""}
SCRIPT = b"#!/bin/sh\necho ran\n"


def tar_archive():
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        member = tarfile.TarInfo("bin/train")
        member.size, member.mode = len(SCRIPT), 0o755
        archive.addfile(member, io.BytesIO(SCRIPT))
    return packed.getvalue()


def zip_archive():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        member = zipfile.ZipInfo("bin/train")
        member.external_attr = 0o100755 << 16
        archive.writestr(member, SCRIPT)
    return packed.getvalue()


def data(source, to):
    return {"data": [{"name": "data train", "from": source, "to": str(to)}]}


@pytest.fixture
def web(scratch):
    """Gives the place of a file that it serves."""
    folder = scratch / "web"
    folder.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()

        def serve(name, content):
            (folder / name).write_bytes(content)
            url = f"http://127.0.0.1:{server.server_port}/{name}"
            return {"label": url, "url": url, "sha256": hashlib.sha256(content).hexdigest()}

        yield serve
        server.shutdown()


def test_a_prefix_is_a_folder_however_it_is_spelt_or_else_one_object(new_pod, store, scratch):
    store.put({f"train/{name}": content for name, content in ODD_FILES.items()} | {"train-old/x": b"x"})
    prefixes = ["train", "/train/", "train/a b+c%20=.txt"]
    inputs = [{"name": "data", "from": store.place(p), "to": str(scratch / str(i))} for i, p in enumerate(prefixes)]
    new_pod("true", setup={"data": inputs}).until("loaded")
    assert [files_in(scratch / str(i)) for i in range(3)] == [ODD_FILES, ODD_FILES, {"a b+c%20=.txt": b"odd"}]


@pytest.mark.parametrize("kind", ["s3", "http", "http without an ending", "volume"])
def test_a_lone_archive_is_unpacked_for_another_user_to_run_and_change(new_pod, store, web, scratch, kind):
    if kind == "s3":
        store.put({"code/model.tar.gz": tar_archive()})
        source = store.place("code")
    elif kind == "volume":
        (scratch / "code").mkdir()
        (scratch / "code/Model.ZIP").write_bytes(zip_archive())
        source = {"path": str(scratch / "code")}
    else:
        source = web("model.zip" if kind == "http" else "main", zip_archive())
    code = {"name": "code", "from": source, "to": str(scratch / "pod0/model")}
    pod = new_pod("bin/train; echo >> bin/train; touch bin/new", setup={"code": code}, users=(1000, 65532))
    assert "exitCode" not in pod.run()["ending"]
    assert "ran" in pod.log_file.read_text()
    assert set(files_in(pod.model_dir)) == {"bin/train", "bin/new"}


def test_a_restarted_helper_does_not_load_over_a_running_job(new_pod, store, scratch):
    store.put({"train/a": b"original"})
    pod = new_pod(
        f"echo -n edited > {scratch}/data/a; echo go; sleep 60", setup=data(store.place("train"), scratch / "data")
    )
    pod.begin()
    pod.await_output("go")
    pod.helper.kill()
    pod.start_helper()
    pod.until("loaded")
    assert files_in(scratch / "data") == {"a": b"edited"}


@pytest.mark.parametrize("mount", [False, True])
def test_bad_sources_are_named_with_a_remedy(new_pod, store, scratch, mount):
    store.put({"train/a": b"a"})
    cases = [
        (store.place("misspelt"), ["misspelt", "prefix"]),
        (store.place("train") | {"bucket": "no-such-bucket"}, ["no-such-bucket", "bucket"]),
        (store.place("train", secret_key="wrong-key"), [store.bucket, "Secret s3-keys"]),
    ]
    for source, parts in cases:
        trouble = final_trouble(new_pod("true", setup=data(source | {"mount": mount}, scratch / "data")))
        assert trouble["reason"] == "LoadFailed"
        assert all(part in trouble["message"] for part in [*parts, "data train"]), trouble
        assert "wrong-key" not in trouble["message"]


def test_what_s3fs_cannot_be_given_is_refused_by_name(new_pod, store, scratch):
    place = store.place("train") | {"mount": True}
    for fields, remedy in ({"secretDir": ""}, "secretName or anonymous"), ({"prefix": "a:b"}, "no colon"):
        assert remedy in final_trouble(new_pod("true", setup=data(place | fields, scratch / "data")))["message"]


def test_a_source_that_the_helper_cannot_read_is_named(new_pod, scratch):
    write_files(scratch / "source", {"train.py": b"pass"})
    (scratch / "source/train.py").chmod(0o600)
    pod = new_pod("true", setup=data({"path": str(scratch / "source")}, scratch / "data"), users=(1000, 65532))
    assert "user 65532 cannot read train.py" in final_trouble(pod)["message"]


def test_a_wrong_checksum_leaves_no_file(new_pod, web, scratch):
    source = web("set.bin", b"tampered") | {"sha256": "0" * 64}
    trouble = final_trouble(new_pod("true", setup=data(source, scratch / "data")))
    assert "set.bin" in trouble["message"] and "sha256" in trouble["message"]
    assert files_in(scratch / "data") == {}


def on_a_disk(new_pod, scratch, sources, taken=0, before="true", **setup):
    """A pod whose emptyDirs are on a disk of 10 MiB, of which the kubelet keeps a tenth. A workspace is another."""
    disk, workspace = scratch / "disk", scratch / "workspace"
    home = workspace if setup.get("hasWorkspace") else disk
    mounts = "; ".join(f"mkdir -p {each}; mount -t tmpfs -o size=10m none {each}" for each in (disk, workspace))
    mounts += f"; mkdir {disk}/state; head -c {taken}K /dev/zero >{home}/others; cd {home}; {before}"
    inputs = [{"name": f"data {n}", "from": source, "to": f"{home}/data{n}"} for n, source in enumerate(sources)]
    setup = {"mode": "load" if setup.get("hasWorkspace") else "learner", "data": inputs} | setup
    script = "true" if setup["mode"] == "learner" else None
    pod = new_pod(script, setup={"diskReservePercent": 10} | setup, wrap_helper=in_own_mounts(mounts), start=False)
    pod.helper.command.append(f"--state-dir={disk}/state")
    report = pod.start().until(lambda report: report.get("loaded") or report.get("trouble", {}).get("isFinal"))
    return report, files_in(Path(f"/proc/{pod.helper.pid}/root{home}/data{len(sources) - 1}"))


@pytest.fixture
def sized(store, web, scratch):
    """Gives a source of that kind and that many KiB."""

    def make(size, kind="s3"):
        files = {f"train{size}/{part}": bytes(size * 512) for part in "ab"}
        if kind == "http":
            return web("a", bytes(size * 1024))
        if kind == "s3":
            store.put(files)
            return store.place(f"train{size}")
        write_files(scratch, files)
        return {"label": "claim", "path": str(scratch / f"train{size}")}

    return make


@pytest.mark.parametrize("kind", ["s3", "http", "volume"])
def test_data_that_would_get_its_pod_evicted_is_not_copied(new_pod, scratch, sized, kind):
    report, copied = on_a_disk(new_pod, scratch, [sized(7680, kind)], taken=2048)
    assert (report["defect"], report["trouble"]["reason"], copied) == ("DiskFull", "LoadFailed", {})
    for part in ("needs 7.5 MiB", "disk of 10.0 MiB has 8.0 MiB free", "kubelet keeps 1", "ephemeralStorage"):
        assert part in report["trouble"]["message"]


@pytest.mark.parametrize(
    ("size", "options"),
    [
        (6656, {"taken": 2048, "diskLimit": 7 << 20}),
        (256, {"taken": 9728}),  # the kubelet evidently keeps less
        (9728, {"hasWorkspace": True}),
        (5632, {"before": "mkdir data0; head -c 2M /dev/zero >data0/a; cp data0/a data0/b"}),  # an older version
    ],
)
@pytest.mark.parametrize("kind", ["s3", "volume"])
def test_data_that_fits_is_copied(new_pod, scratch, sized, kind, size, options):
    report, copied = on_a_disk(new_pod, scratch, [sized(size, kind)], **options)
    assert report.get("loaded") and sum(map(len, copied.values())) == size * 1024, report


def test_the_pods_own_limit_holds_for_all_its_data_together(new_pod, scratch, sized):
    report, copied = on_a_disk(new_pod, scratch, [sized(2048), sized(3072)], diskLimit=4 << 20)
    assert "defect" not in report and copied == {}
    assert "ephemeralStorage is 4.0 MiB, of which other data takes 2.0 MiB" in report["trouble"]["message"]


@pytest.mark.parametrize(("size", "taken", "defect"), [(11264, 0, None), (6144, 6144, "DiskFull")])
def test_only_a_workspace_that_could_hold_the_data_is_tried_again(new_pod, scratch, sized, size, taken, defect):
    report, copied = on_a_disk(new_pod, scratch, [sized(size)], taken, hasWorkspace=True)
    assert (report.get("defect"), copied) == (defect, {})
    assert "the volume of 10.0 MiB" in report["trouble"]["message"]


def test_a_disk_that_fills_up_after_all_is_named(new_pod, scratch, web):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("big", bytes(11 << 20))
    code = {"name": "code", "from": web("code.zip", packed.getvalue()), "to": str(scratch / "disk/code")}
    report, _ = on_a_disk(new_pod, scratch, [], code=code)
    assert report["defect"] == "DiskFull"
    assert "big" in report["trouble"]["message"] and "space" in report["trouble"]["message"]


def test_a_store_that_is_down_is_awaited_visibly(new_pod, store, proxy, scratch):
    store.put({"train/a": b"a"})
    proxy.fault = lambda request: "503"
    pod = new_pod("true", setup=data(store.place("train", endpoint=proxy.endpoint), scratch / "data"))
    report = pod.until("trouble")
    assert report["trouble"]["reason"] == "StoreUnavailable" and not report["trouble"].get("isFinal")
    assert report["transfer"]["what"] == f"data train from s3://{store.bucket}/train"
    proxy.fault = lambda request: None
    assert "trouble" not in pod.until("loaded")
    assert files_in(scratch / "data") == {"a": b"a"}


def load_workspace(new_pod, source, copy):
    return new_pod(setup=data(source, copy) | {"mode": "load", "hasWorkspace": True})


def test_a_load_pod_opens_the_jobs_folders_to_every_user_or_says_why_not(new_pod, scratch):
    def load(claim):
        setup = {"mode": "load", "hasWorkspace": True, "resultDir": str(claim / "own/results/id")}
        pod = new_pod(setup=setup, users=(None, 65532), start=False)
        pod.helper.command.append(f"--job-dir={claim}/own/job")
        return pod.start()

    load(scratch).until("loaded")
    assert [(scratch / "own" / name).stat().st_mode & 0o777 for name in ("job", "results")] == [0o777] * 2
    (scratch / "closed").mkdir(mode=0o755)
    message = final_trouble(load(scratch / "closed"))["message"]
    assert all(part in message for part in ("workspace", "65532", "fsGroup"))


def test_jobs_share_a_copy_and_fetch_only_what_changed(new_pod, store, scratch):
    files = {f"part/{i}": os.urandom(2000) for i in range(100)} | {"gone/a": b"1", "changed": b"1"}
    store.put({f"set/{name}": content for name, content in files.items()})
    copy = scratch / "copy"
    for pod in [load_workspace(new_pod, store.place("set"), copy) for _ in range(2)]:
        pod.until("loaded")
    assert files_in(copy) == files

    inode = (copy / "part/7").stat().st_ino
    store.put({"set/changed": b"2"})
    store.delete("set/gone/a")
    learner = new_pod("true", setup=data(store.place("set"), copy) | {"hasWorkspace": True})
    learner.until("loaded")
    assert files_in(copy) == files
    load_workspace(new_pod, store.place("set"), copy).until("loaded")
    assert files_in(copy) == files | {"changed": b"2"}
    assert (copy / "part/7").stat().st_ino == inode

    learner.kill()
    load_workspace(new_pod, store.place("set"), copy).until("loaded")
    assert not (copy / "gone").exists() and len(files_in(copy)) == 101


def test_a_shared_copy_has_the_lock_and_the_times_that_every_version_expects(new_pod, store, scratch):
    store.put({"set/file": b"content"})
    load_workspace(new_pod, store.place("set"), scratch / "copy").until("loaded")

    listing = store.server.request("GET", store.bucket)[1].decode()
    second = datetime.datetime.fromisoformat(re.search("<LastModified>(.*?)<", listing)[1]).replace(microsecond=0)
    fingerprint = int.from_bytes(hashlib.sha256(hashlib.md5(b"content").hexdigest().encode()).digest()[:8])
    assert (scratch / "copy/file").stat().st_mtime_ns // 10**6 == second.timestamp() * 1000 + 1 + fingerprint % 999
    assert (scratch / "copy.lock").is_file()


def test_a_shared_download_with_a_checksum_is_reused(new_pod, web, scratch):
    source = web("set.bin", b"data")
    load_workspace(new_pod, source, scratch / "copy").until("loaded")
    (scratch / "web/set.bin").unlink()
    load_workspace(new_pod, source, scratch / "copy").until("loaded")
    assert files_in(scratch / "copy") == {"set.bin": b"data"}


def test_a_private_authority_is_needed_and_suffices(new_pod, store, minio, scratch):
    store.put({"train/a": b"a"})
    certificate = make_certificate(scratch)
    with FaultProxy(minio, certificate=certificate) as front:
        setup = data(store.place("train", endpoint=front.endpoint), scratch / "data")
        assert "helper.caBundle" in final_trouble(new_pod("true", setup=setup))["message"]
        new_pod("true", setup=setup | {"caFile": str(certificate[0])}).until("loaded")
    assert files_in(scratch / "data") == {"a": b"a"}


@pytest.fixture
def mount_namespace(scratch):
    """A process that holds a private one, which stands in for mount propagation among a pod's containers."""
    holder = Process([*in_own_mounts("echo ready"), "sleep", "300"], scratch / "namespace.log")
    holder.start().wait_until("the namespace", lambda: "ready" in holder.output())
    yield holder
    holder.kill()


@pytest.mark.parametrize("tls", [pytest.param(False, marks=pytest.mark.slow), True])
def test_a_bucket_is_mounted_until_the_command_ends(new_pod, store, minio, scratch, mount_namespace, tls):
    def mounts():
        return [line for line in Path(f"/proc/{mount_namespace.pid}/mounts").read_text().splitlines() if "s3fs" in line]

    store.put({"train/deep/a.txt": b"mounted\n"})
    certificate = make_certificate(scratch) if tls else None
    to = scratch / "data"
    script = f"""trap 'sleep 0.5; tr a-z A-Z < {to}/deep/a.txt; exit' TERM
        touch {to}/new || cat {to}/deep/a.txt
        sleep 60 & wait"""
    inside = ["nsenter", "--mount", f"--target={mount_namespace.pid}"]
    with FaultProxy(minio, certificate=certificate) as front:
        setup = data(store.place("/train/", endpoint=front.endpoint) | {"mount": True}, to)
        setup |= {"caFile": str(certificate[0])} if tls else {}
        pod = new_pod(script, setup=setup, wrap_agent=inside, wrap_helper=inside, users=(1000, 65532))
        mounter = new_pod(setup=setup | {"mode": "mount"}, wrap_helper=inside, start=False).helper
        mounter.command.append(f"--run-dir={pod.run_dir}")
        wait_for("the helper to check the bucket", lambda: front.requests)
        assert not pod.sync().get("loaded")
        mounter.start()
        pod.begin()
        pod.await_output("mounted")
        assert not any(SECRET_KEY in Path(f"/proc/{pid}/cmdline").read_text() for pid in descendants(mounter.pid))

        kill_container(mounter)
        requests = len(front.requests)
        mounter.start()
        wait_for("a new mount in place of the stale one", lambda: len(front.requests) > requests and len(mounts()) == 1)
        mounter.send(signal.SIGTERM)
        pod.terminate()
        assert mounter.child.wait(10) == pod.agent.child.wait(10) == 0
    assert "MOUNTED" in pod.agent.output()
    assert mounts() == []
