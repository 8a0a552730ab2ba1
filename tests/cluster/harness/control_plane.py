"""A real etcd, API server and controller manager on loopback, with no nodes."""

import base64
import contextlib
import http.client
import json
import signal
import subprocess

from .chart import install_crds
from .kube import UNAVAILABLE, Kube
from .process import CHECKOUT, Process, free_port


class ControlPlane:
    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()
        self.etcd_url = f"http://127.0.0.1:{free_port()}"
        subprocess.run([CHECKOUT / "deploy/local/lib/credentials", folder, "127.0.0.1", str(self.port)], check=True)
        self.kubeconfig = folder / "kubeconfig"
        self.kube = Kube(self.kubeconfig)
        self.etcd = self._process(
            "etcd",
            f"--data-dir={folder}/etcd",
            f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
        )
        self.apiserver = self._process(
            "kube-apiserver",
            f"--etcd-servers={self.etcd_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self.port}",
            f"--tls-cert-file={folder}/server.crt",
            f"--tls-private-key-file={folder}/server.key",
            f"--client-ca-file={folder}/ca.crt",
            f"--service-account-key-file={folder}/sa.key",
            f"--service-account-signing-key-file={folder}/sa.key",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--authorization-mode=RBAC",
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
            "--allow-privileged",
        )
        self.controller_manager = self.new_controller_manager("kube-controller-manager")

    def new_controller_manager(self, name, *flags):
        """One that has not started. Its flags count over the usual ones."""
        command = [
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=500",
            "--kube-api-burst=1000",
            f"--root-ca-file={self.folder}/ca.crt",
            f"--service-account-private-key-file={self.folder}/sa.key",
            f"--flex-volume-plugin-dir={self.folder}/volume-plugins",
        ]
        return Process([*command, *flags], self.folder / f"{name}.log")

    def _process(self, name, *flags):
        return Process([name, *flags], self.folder / f"{name}.log")

    def start(self):
        self.etcd.start()
        self.start_apiserver()
        self.install_crds()

    def install_crds(self, text=None):
        install_crds(self.kube, text)

    def start_apiserver(self):
        self.apiserver.start().wait_until(
            "the API server", lambda: self.kube.request("GET", "/readyz"), timeout=120, tolerate=UNAVAILABLE
        )

    def restart_apiserver(self):
        self.apiserver.kill()
        self.start_apiserver()

    def compact_etcd(self):
        subprocess.run([CHECKOUT / "deploy/local/lib/compact-etcd", self.etcd_url], check=True)

    def restore(self, objects):
        """Puts them into etcd, as a backup does: the API would give each another UID and age, and no status."""
        self.controller_manager.send(signal.SIGSTOP)  # it would collect those whose owners are yet to come
        try:
            for body in objects:
                self._put(body)
        finally:
            self.controller_manager.send(signal.SIGCONT)

    def _put(self, body):
        plural = self.kube.path(body["kind"]).rpartition("/")[2]
        group = body["apiVersion"].rpartition("/")[0]
        folder = {"services": "services/specs"}.get(plural, plural)
        if "." in group and not group.endswith(".k8s.io"):
            folder = f"{group}/{plural}"
        key = "/".join(filter(None, ["/registry", folder, body["metadata"].get("namespace"), body["metadata"]["name"]]))
        entry = {"key": key, "value": json.dumps(body)}
        entry = {name: base64.b64encode(text.encode()).decode() for name, text in entry.items()}
        with contextlib.closing(http.client.HTTPConnection(self.etcd_url.removeprefix("http://"), timeout=30)) as etcd:
            etcd.request("POST", "/v3/kv/put", json.dumps(entry))
            assert etcd.getresponse().status == 200

    def start_controllers(self):
        self.controller_manager.start()
        request = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"generateName": "controllers-"}}
        probe = self.kube.within(self.kube.create(request)["metadata"]["name"])
        self.controller_manager.wait_until(
            "the controller manager", lambda: probe.get("ServiceAccount", "default"), timeout=120
        )

    def stop(self):
        for process in (self.controller_manager, self.apiserver, self.etcd):
            process.kill()
