"""Clones and packages, and releases of the chart that keep to one namespace, so that their tests need not run alone."""

import json
import os
import subprocess
import tempfile

import pytest
import yaml

from harness import CHECKOUT, wait_for
from harness.chart import CHART

VERSION = yaml.safe_load((CHART / "Chart.yaml").read_text())["version"]


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, f"{command}:\n{result.stdout}\n{result.stderr}"
    return result.stdout


def only(folder, pattern):
    (path,) = folder.glob(pattern)
    return path


def own_build():
    """An environment in which another checkout builds its own programs."""
    return {name: value for name, value in os.environ.items() if name != "FFDL_BUILD_DIR"}


def clone(folder):
    """The last commit, with nothing built."""
    run("git", "clone", "--quiet", CHECKOUT.as_uri(), folder)
    return folder


def load_image_of(source, cluster):
    with tempfile.TemporaryDirectory() as folder:
        archive = f"{folder}/image.tar"
        image = run(source / "deploy/image/build", "operator", "localhost/ffdl-operator", archive, env=own_build())
        cluster.command("load", archive)
    return image.strip()


class Release:
    def __init__(self, kube):
        self.kube = kube

    def helm(self, command, *arguments, **options):
        return run("helm", command, "ffdl-operator", *arguments, f"--namespace={self.kube.namespace}", **options)

    def install(self, chart, image, *flags, **values):
        """Also upgrades. Returns once no pod of an earlier revision is left."""
        repository, _, tag = image.rpartition(":")
        confined = {"watchNamespaces": [self.kube.namespace], "crds": {"install": False}}
        values = confined | {"image": {"repository": repository, "tag": tag}} | values
        self.helm("upgrade", chart, "--install", "--values=-", *flags, input=json.dumps(values))
        self.wait_for_rollout()

    def roll_back(self):
        self.helm("rollback")
        self.wait_for_rollout()

    def pods(self):
        return self.kube.list("Pod", labels="app.kubernetes.io/name=ffdl-operator")

    def wait_for_rollout(self):
        self.kube.kubectl("rollout", "status", "deployment/ffdl-operator", "--timeout=120s")
        replicas = self.kube.get("Deployment", "ffdl-operator")["spec"]["replicas"]
        wait_for("the earlier pods to go", self.pods, lambda pods: len(pods) == replicas)

    def log(self):
        return "\n".join(self.kube.logs(pod["metadata"]["name"], tailLines=40) for pod in self.pods())


@pytest.fixture
def operator():
    """None runs as a process."""


@pytest.fixture
def release(kube, evidence):
    release = Release(kube)
    evidence["the operator's log"] = release.log
    return release


@pytest.fixture
def image(tier_values):
    return f"localhost/ffdl-operator:{tier_values['image']['tag']}"


def uids(job):
    return sorted(pod["metadata"]["uid"] for pod in job.pods())
