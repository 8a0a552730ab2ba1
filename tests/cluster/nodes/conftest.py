"""The nodes tier: jobs on the local cluster. Tests run several at once, unless they are marked `disruptive`."""

import itertools
import os
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from harness.chart import install_crds, merged
from harness.images import image_archive
from harness.jobs import BUSYBOX
from harness.local_cluster import Bucket, Disruptions, Installation, LocalCluster
from harness.operator import reading_the_cluster
from harness.process import NO_METADATA, is_sanitized
from harness.scripts import Steering
from stores import claim_folder


@pytest.fixture(scope="session")
def cluster():
    if not os.environ.get("KUBECONFIG", "").startswith(os.environ.get("CLUSTER_DIR", "unset")):
        pytest.exit("run these tests with `tests/run nodes`, or under `deploy/local/cluster run`", returncode=2)
    return LocalCluster()


@pytest.fixture(scope="session")
def admin(cluster):
    return cluster.kube


@pytest.fixture(scope="session")
def tier_values(cluster):
    """Loads this checkout's images and CRDs into the cluster."""
    assert not cluster.operator_pods(), "tests run their own operators; first: deploy/local/cluster uninstall"
    install_crds(cluster.kube)
    values = yaml.safe_load(cluster.command("values"))
    values = merged(values, {"helper": {"env": [{"name": name, "value": text} for name, text in NO_METADATA.items()]}})
    # ASan keeps freed memory aside.
    room = {"helper": {"resources": {"memory": "512Mi"}}, "resources": {"limits": {"memory": "1Gi"}}}
    return merged(values, room) if is_sanitized("ffdl-helper") else values


@pytest.fixture(autouse=True)
def operator(request, kube, start_operator):
    """A process that serves the test's namespace alone, with the values of its `chart` marks."""
    if request.node.get_closest_marker("real_kubelet") and request.getfixturevalue("cluster").has_stand_ins():
        pytest.skip("the nodes are stand-ins")
    if "installed" in request.fixturenames:
        yield None
        return
    with reading_the_cluster(kube):
        yield start_operator()


@pytest.fixture
def installed(cluster, disrupt, kube, chart_values, evidence, tmp_path):
    """In place of `operator`: the chart, installed by Helm for all namespaces."""
    (tmp_path / "values.yaml").write_text(yaml.safe_dump(chart_values))
    evidence["the operator's log"] = lambda: cluster.operator_log(containing=kube.namespace)
    cluster.command("install", "--values", tmp_path / "values.yaml")
    yield Installation(cluster)
    cluster.command("uninstall")


@pytest.fixture
def disrupt(cluster, request):
    assert request.node.get_closest_marker("disruptive"), "mark this test `disruptive`, so that it runs alone"
    disruptions = Disruptions(cluster)
    yield disruptions
    disruptions.undo()


@pytest.fixture
def bucket(kube):
    """An empty bucket, with the Secret s3-keys in the test's namespace."""
    return Bucket(kube.namespace).create(kube)


def open_folder(parent):
    """It goes with the cluster, since the test's pods may outlast the test."""
    parent.mkdir(exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=parent))
    folder.chmod(0o777)
    return folder


@pytest.fixture
def host_folder(cluster):
    """An empty folder that any user of any pod can write to, at the same path on every node."""
    return open_folder(cluster.folder / "host-folders")


@pytest.fixture
def nfs_export(cluster):
    """An export, which only qemu nodes reach by real NFS: its folder, and the source that names it in a job."""
    folder = open_folder(cluster.folder / "nfs")
    return folder, {"nfs": {"server": "nfs.local", "path": f"/{folder.name}"}}


@pytest.fixture
def claim(kube):
    """A bound ReadWriteMany claim: its volume's folder, and the source that names it in a job."""
    spec = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
    kube.create({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "shared"}, "spec": spec})
    return claim_folder(kube, "shared"), {"pvc": {"claimName": "shared"}}


@pytest.fixture
def open_store(request, kube, bucket):
    """open_store("s3") returns the fields of a spec that name such a store, and `read(key)` for what it holds."""

    def open_kind(kind):
        if kind == "s3":
            return SimpleNamespace(spec={"results": bucket.source()}, read=bucket.get)
        if kind == "azure":
            container = request.getfixturevalue("container")
            return SimpleNamespace(spec={"results": container.source()}, read=container.read)
        if kind == "none":
            return SimpleNamespace(spec={"results": None}, read=lambda key: (claim_folder(kube) / key).read_bytes())
        folder, source = request.getfixturevalue("claim")
        if kind == "workspace":
            return SimpleNamespace(spec={"results": bucket.source(), "workspace": source["pvc"]}, read=bucket.get)
        return SimpleNamespace(spec={"results": source}, read=lambda key: (folder / key).read_bytes())

    return open_kind


@pytest.fixture
def load_image(cluster, kube, tmp_path):
    """load_image({"/app/run": "#!/bin/sh ..."}, Entrypoint=["./run"], WorkingDir="/app") returns a new image's name.

    Each argument is a layer above `base`, as harness.images.tar_of takes it, and the keywords are the whole config.
    """
    numbers = itertools.count(1)

    def load(*layers, base=BUSYBOX, **config):
        name = f"localhost/{kube.namespace}:{next(numbers)}"
        (tmp_path / "image.tar").write_bytes(image_archive(cluster, [([name], config, *layers)], base))
        cluster.command("load", tmp_path / "image.tar")
        return name

    return load


@pytest.fixture
def steering(host_folder):
    """Two learners that run until the test ends them."""
    return Steering(host_folder)
