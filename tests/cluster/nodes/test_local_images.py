"""`cluster load`, and what a node makes of an image, shown with plain pods and no operator."""

import gzip
import subprocess

import pytest

from harness import CHECKOUT
from harness.images import folder, image_archive, read_base, symlink, tar_of
from test_local_cluster import finished, start_pod

SAYS = {"Cmd": ["cat", "/word"]}


@pytest.fixture
def operator():
    """None is needed."""


def outputs(kube, *containers):
    """Runs a pod for each on one node, and returns what they print."""
    first = len(kube.list("Pod"))
    names = [f"pod-{first + number}" for number in range(len(containers))]
    for name, container in zip(names, containers, strict=True):
        start_pod(kube, name, container | {"imagePullPolicy": "Never"}, nodeName="node2")
    for name in names:
        assert finished(kube, name)["status"]["phase"] == "Succeeded"
    return [kube.logs(name).strip() for name in names]


@pytest.mark.kubelet
def test_command_drops_entrypoint_and_cmd_and_args_only_cmd(kube, load_image):
    image = {"image": load_image(Entrypoint=["echo", "entrypoint"], Cmd=["cmd"])}
    cleared = {"image": load_image(Entrypoint=[""], Cmd=["echo", "cleared"], Env=None)}
    command, args = {"command": ["echo", "command"]}, {"args": ["args"]}
    printed = outputs(kube, image, image | args, image | command, image | command | args, cleared)
    assert printed == ["entrypoint cmd", "entrypoint args", "command", "command args", "cleared"]


@pytest.mark.kubelet
def test_a_container_has_the_user_folder_and_variables_of_its_image_unless_it_names_its_own(kube, load_image):
    files = {
        "/etc/passwd": "root:x:0:0::/root:/bin/sh\napp:x:1200:1300::/home/app:/bin/sh\n",
        "/etc/group": "app:x:1300:\nvideo:x:44:other,app\n",
        "/opt/tools/report": '#!/bin/sh\necho "$(id -u) $(id -G) $HOME $(pwd) $A $B"',
    }
    config = {"User": "app", "WorkingDir": "/new/folder", "Env": ["PATH=/opt/tools:/bin", "A=a=1", "B=b"]}
    image = {"image": load_image(files, Cmd=["report"], **config)}
    own = {"workingDir": "/tmp", "env": [{"name": "B", "value": "own"}], "securityContext": {"runAsUser": 7}}
    assert outputs(kube, image, image | own) == ["1200 1300 44 /home/app /new/folder a=1 b", "7 0 / /tmp a=1 own"]


@pytest.mark.kubelet
def test_a_container_that_cannot_be_made_says_why(kube, load_image):
    image = {"image": load_image({"/etc/passwd": "root:x:0:0::/root:/bin/sh\n"}, User="nobody-here")}
    containers = {
        "no command specified": image | {"securityContext": {"runAsUser": 1}},
        "no users found": image | {"command": ["true"]},
        "non-numeric user": image | {"command": ["true"], "securityContext": {"runAsNonRoot": True}},
    }
    for number, container in enumerate(containers.values()):
        start_pod(kube, f"pod-{number}", container)
    for number, message in enumerate(containers):
        kube.wait_for("Pod", f"pod-{number}", lambda pod, message=message: message in str(pod["status"]))


@pytest.mark.kubelet
def test_layers_replace_and_hide_files_and_their_links_stay_in_the_image(kube, load_image, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    lower = dict.fromkeys(["/d/changed", "/d/hidden", "/d/emptied/old", "/d/was-folder/file"], "lower\n")
    lower |= {str(outside): folder(), "/link": symlink(outside), "/dev/stdout": "an image's own"}
    upper = dict.fromkeys(["/d/changed", "/d/emptied/new", "/d/was-folder", "/link/through"], "upper\n")
    upper |= {"/d/.wh.hidden": "", "/d/emptied/.wh..wh..opq": ""}
    # Whether a layer writes through a lower one's link or replaces it is up to the runtime.
    image = load_image(lower, upper, Cmd=["sh", "-c", "grep -r . /d /link/through | sort >/dev/stdout"])
    paths = ["/d/changed", "/d/emptied/new", "/d/was-folder", "/link/through"]
    assert outputs(kube, {"image": image})[0].split() == [f"{path}:upper" for path in paths]
    assert not list(outside.iterdir())


def test_what_a_container_writes_does_not_reach_the_next(kube, load_image):
    container = {"image": load_image({"/word": "first"}, Cmd=["sh", "-c", "cat /word; echo second >/word"])}
    assert outputs(kube, container) + outputs(kube, container) == ["first", "first"]


def oci_archive(saved, name, *options):
    """As deploy/release/build makes one."""
    target = saved.with_suffix(".oci.tar")
    copy = ["skopeo", "--insecure-policy", "copy", "--quiet", *options, f"docker-archive:{saved}"]
    subprocess.run([*copy, f"oci-archive:{target}:{name}"], check=True)
    return target


@pytest.fixture
def save(cluster, tmp_path):
    """save(word=[NAME...]) writes an archive of images that each print their word."""

    def write(platform=None, **names):
        images = [(each, SAYS, {"/word": word}) for word, each in names.items()]
        path = tmp_path / f"{'-'.join(names)}.tar"
        path.write_bytes(image_archive(cluster, images, **platform or {}))
        return path

    return write


@pytest.mark.kubelet
def test_every_form_of_archive_loads_and_replaces_an_image_of_its_name(kube, cluster, save, tmp_path):
    name = {word: f"localhost/{kube.namespace}:{word}" for word in ("oci", "named", "one", "alias", "folder")}
    short = kube.namespace
    cluster.command("load", name["named"], oci_archive(save(named=None), "latest"))
    packed = tmp_path / "two images: saved.tar.gz"
    packed.write_bytes(gzip.compress(save(one=[name["one"], name["alias"]], two=[f"{short}:latest"]).read_bytes(), 1))
    loaded = cluster.command("load", oci_archive(save(oci=None), name["oci"]), packed)
    assert loaded.split() == [name["oci"], name["one"], name["alias"], f"docker.io/library/{short}:latest"]
    (files := tmp_path / "files").mkdir()
    subprocess.run(["tar", "-xC", files], input=read_base(cluster)[0], check=True)
    (files / "word").write_text("folder")
    cluster.command("load", name["folder"], files)
    containers = [{"image": each, "command": SAYS["Cmd"]} for each in [*name.values(), short]]
    assert outputs(kube, *containers) == ["oci", "named", "one", "one", "folder", "two"]

    cluster.command("load", save(newer=[f"docker.io/library/{short}:latest"]))
    assert outputs(kube, {"image": short}) == ["newer"]


def test_what_cannot_be_used_is_refused_and_changes_nothing(kube, cluster, save, tmp_path):
    def written(name, content):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    name = f"localhost/{kube.namespace}:refused"
    good = save(intact=[name])
    cases = [
        ("neither a file nor a folder", "busybox:latest"),
        ("a folder needs a name", tmp_path),
        ("Give a whole OCI archive", written("text", b"FROM busybox\n")),
        ("Give a whole OCI archive", written("half", good.read_bytes()[:100_000])),
        ("neither manifest.json nor index.json", written("exported", tar_of({"bin/sh": ""}))),
        ("lists no image", written("other", tar_of({"manifest.json": '{"name": "an extension"}'}))),
        ("Digest did not match", written("damaged", good.read_bytes().replace(b"intact", b"broken"))),
        ("has no name", save(first=[name], second=None)),
        ("has no name", oci_archive(good, "latest")),
        ("lists no image", good, tmp_path / "other"),
        ("several images", name, save(a=None, b=None)),
        ("must be lowercase", "localhost/Capital:1", good),
        ("is for linux/s390x", save({"architecture": "s390x"}, foreign=[name])),
    ]
    for message, *arguments in cases:
        done = subprocess.run([CHECKOUT / "deploy/local/cluster", "load", *arguments], capture_output=True, text=True)
        assert done.returncode == 1 and f"cannot load {arguments[-1]}: " in done.stderr and message in done.stderr
    assert not list(cluster.folder.glob(f"images/*{kube.namespace}*"))
