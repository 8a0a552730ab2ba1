"""A fresh control plane with no nodes, and what the operator's rows do on one."""

import collections
import contextlib
import json
import shlex
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measuring import cpu_seconds

from harness import Process, wait_for
from harness.control_plane import ControlPlane
from harness.kube import UNAVAILABLE
from harness.operator import Operator

SYSTEM = "ffdl-system"
JOBS_IN_A_NAMESPACE = 100  # the StatefulSet controller's work for one set grows with its namespace
POSTERS = 8
PATIENCE = 3600  # --minutes is what bounds a run


def in_parallel(action, items):
    pool = ThreadPoolExecutor(POSTERS)
    try:
        return list(pool.map(action, items))
    finally:
        pool.shutdown(cancel_futures=True)


def place_of(number):
    return {"name": f"job-{number}", "namespace": f"team-{number // JOBS_IN_A_NAMESPACE}"}


def without_servers_fields(body, kind, api_version):
    """An object from a list, fit to be created again, and with no owner."""
    metadata = {key: body["metadata"][key] for key in ("name", "labels", "annotations") if key in body["metadata"]}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": body["spec"]}


def wait_until_idle(process, share=0.01):
    """Until it uses less than this share of a core for a second."""

    def used():
        before = cpu_seconds(process.pid)
        time.sleep(1)
        return cpu_seconds(process.pid) - before

    wait_for(f"{process.command[0]} to be idle", used, lambda seconds: seconds < share, timeout=PATIENCE, interval=0)


class Plane(contextlib.ExitStack):
    """Of Kubernetes' controllers only those named run. With `audited`, the server logs the operator's writes."""

    def __init__(self, options, jobs, controllers="statefulset", audited=False, flags=()):
        super().__init__()
        self.options = options
        with contextlib.ExitStack() as cleanup:
            cleanup.push(self)
            self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="ffdl-bench-")))
            self.control = ControlPlane(self.folder)
            self.callback(self.control.stop)
            self.control.controller_manager.command += [f"--controllers=serviceaccount,{controllers}", *flags]
            if audited:
                self._audit()
            self.control.start()
            self.control.start_controllers()
            self.kube = self.control.kube.within(None)
            for name in {SYSTEM, *(place_of(number)["namespace"] for number in range(jobs))}:
                self.add_namespace(name)
            cleanup.pop_all()

    def _audit(self):
        rule = {"level": "Metadata", "users": [f"system:serviceaccount:{SYSTEM}:ffdl-operator"]}
        rule["verbs"] = ["create", "update", "patch", "delete", "deletecollection"]
        policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"], "rules": [rule]}
        (self.folder / "policy").write_text(json.dumps(policy))
        self.control.apiserver.command += [f"--audit-policy-file={self.folder}/policy"]
        self.control.apiserver.command += [f"--audit-log-path={self.folder}/audit"]

    def add_namespace(self, name):
        self.kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        self.kube.within(name).wait_for("ServiceAccount", "default")

    def writes(self):
        """The operator's so far, by kind, with those that failed and without its Lease."""
        counts = collections.Counter()
        for line in (self.folder / "audit").read_text().split("\n")[:-1]:
            event = json.loads(line)
            target = "/".join(filter(None, map(event["objectRef"].get, ("resource", "subresource"))))
            code = event["responseStatus"]["code"]
            if target != "leases":
                counts[f"{event['verb']} {target}" + (f" ({code})" if code >= 400 else "")] += 1
        return counts

    def start_operator(self):
        """With the chart's settings and rights, for all namespaces."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        operator = Operator(self.kube.within(SYSTEM), folder, {"watchNamespaces": []})
        operator.command = [*shlex.split(self.options.under), *operator.command, "--log-level", "info"]
        self.callback(lambda: operator.running() and operator.stop(timeout=120))
        return operator.start().wait_until_ready()

    def start_controller(self, command):
        process = Process(command, self.folder / "peer.log", {"KUBECONFIG": str(self.control.kubeconfig)})
        self.callback(process.kill)
        return process.start()

    def count(self, kind):
        page = self.kube.request("GET", self.kube.path(kind), limit=1)
        return len(page["items"]) + page["metadata"].get("remainingItemCount", 0)

    def wait_for_count(self, kind, wanted, controller=None):
        wait = controller.wait_until if controller else wait_for
        interval = min(0.1 + wanted / 5000, 2)  # counting costs the server more as the count grows
        wait(
            f"{wanted} of {kind}",
            lambda: self.count(kind) == wanted,
            timeout=PATIENCE,
            interval=interval,
            tolerate=UNAVAILABLE,
        )
