"""The local cluster, for tests that run under `deploy/local/cluster run`."""

import contextlib
import os
import subprocess
from pathlib import Path

from .kube import UNAVAILABLE, Kube
from .process import CHECKOUT
from .waiting import PATIENCE, wait_for

NO_SHELL = "localhost/no-shell:1"
GLIBC = "localhost/glibc:1"
GPU_TYPES = {"node1": "Stand-In-A", "node2": "Stand-In-B"}


class LocalCluster:
    def __init__(self):
        self.folder = Path(os.environ["CLUSTER_DIR"])
        self.tools = Path(os.environ["FFDL_TOOLS_DIR"])
        self.kube = Kube(self.folder / "kubeconfig")
        self.system = self.kube.within("ffdl-system")

    def command(self, *arguments):
        """Runs deploy/local/cluster."""
        command = [CHECKOUT / "deploy/local/cluster", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def operator_pods(self):
        return self.system.list("Pod", labels="app.kubernetes.io/name=ffdl-operator")

    def node_kind(self):
        return (self.folder / "node1/kind").read_text().strip()

    def has_stand_ins(self):
        return self.node_kind() == "stand-in"

    def operator_log(self, containing):
        try:
            logs = [self.system.logs(pod["metadata"]["name"], tailLines=5000) for pod in self.operator_pods()]
        except UNAVAILABLE as error:
            return str(error)
        return "\n".join([line for log in logs for line in log.splitlines() if containing in line][-40:])


class Installation:
    """The operator as Helm installs it."""

    def __init__(self, cluster):
        self.cluster = cluster

    def upgrade(self, *settings):
        """Each setting is one of Helm's --set, such as "replicas=2"."""
        self.cluster.command("install", *(f"--set={setting}" for setting in settings))

    def helm(self, command, *arguments):
        words = ["helm", command, "ffdl-operator", "--namespace=ffdl-system", *map(str, arguments)]
        result = subprocess.run(words, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout


class Disruptions:
    """Changes to the whole cluster, each undone when the test ends."""

    def __init__(self, cluster):
        self.cluster = cluster
        self._nodes = set()
        self._marks = []

    def node(self, action, number=2):
        """The action is down, up, cut or join. An installed operator runs on node 1."""
        self._nodes.add(number)
        self.cluster.command(f"node-{action}", number)

    def drain(self, number=2):
        self._nodes.add(number)
        flags = ["--force", "--delete-emptydir-data", f"--timeout={120 * PATIENCE}s"]
        self.cluster.kube.kubectl("drain", f"node{number}", *flags)

    def mark(self, name, field, item):
        """Gives a node one of its `conditions` or `taints`, as its vendor's agent would."""
        self._marks.append((name, field, item))
        self._set_mark(name, field, item, is_on=True)

    def _set_mark(self, name, field, item, is_on):
        subresource, part = ("status", "status") if field == "conditions" else (None, "spec")
        present = self.cluster.kube.get("Node", name)[part].get(field, [])
        others = [each for each in present if not item.items() <= each.items()]
        self.cluster.kube.patch("Node", name, {part: {field: others + [item] * is_on}}, subresource)

    @contextlib.contextmanager
    def nfs_is_away(self):
        """The server answers nothing meanwhile, and then starts anew, with no memory of its clients."""
        self.cluster.command("freeze-nfs")
        try:
            yield
        finally:
            self.cluster.command("restart-nfs")

    def restart_apiserver(self):
        self.cluster.command("restart-apiserver")

    def compact_etcd(self):
        self.cluster.command("compact-etcd")

    @contextlib.contextmanager
    def controllers_miss_everything(self):
        """The controller manager has no watch meanwhile, and lists everything again afterwards."""
        self.cluster.command("freeze-controllers")
        try:
            self.restart_apiserver()
            yield
            self.restart_apiserver()
        finally:
            self.cluster.command("thaw-controllers")

    def undo(self):
        while self._marks:
            self._set_mark(*self._marks.pop(), is_on=False)
        while self._nodes:
            number = self._nodes.pop()
            self.cluster.command("node-up", number)
            self.cluster.kube.patch("Node", f"node{number}", {"spec": {"unschedulable": None}})


class Bucket:
    """A bucket in the cluster's MinIO, read and written by s5cmd, a client that is not ours."""

    def __init__(self, name):
        self.name = name

    def create(self, kube):
        """Also gives `kube`'s namespace the Secret s3-keys."""
        keys = kube.within("default").get("Secret", "s3-keys")["data"]
        kube.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s3-keys"}, "data": keys})
        self.s5cmd("mb", f"s3://{self.name}")
        return self

    def s5cmd(self, *arguments, **options):
        result = subprocess.run(["s5cmd", *map(str, arguments)], capture_output=True, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def url(self, key=""):
        return f"s3://{self.name}/{key}"

    def source(self, prefix=None, **fields):
        """For a job's code, data or results."""
        s3 = {"bucket": self.name, "endpoint": "http://minio.default:9000", "secretName": "s3-keys"}
        return {"s3": s3 | ({"prefix": prefix} if prefix else {}) | fields}

    def put(self, key, content):
        self.s5cmd("pipe", "--raw", self.url(key), input=content)

    def get(self, key):
        return self.s5cmd("cat", "--raw", self.url(key))

    def keys(self, prefix=""):
        result = subprocess.run(
            ["s5cmd", "ls", "--show-fullpath", self.url(f"{prefix}*")], capture_output=True, text=True
        )
        assert result.returncode == 0 or "no object found" in result.stderr, result.stderr
        return sorted(line.removeprefix(self.url()) for line in result.stdout.splitlines())

    def wait_for(self, prefix, **options):
        return wait_for(f"an object below {self.url(prefix)}", lambda: self.keys(prefix), interval=0.3, **options)
