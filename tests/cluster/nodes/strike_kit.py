"""An example as a job that a test can pace, watch and strike."""

import contextlib
import hashlib
import json
import os
import re
import signal
import stat
import time
from pathlib import Path

import yaml

from harness import CHECKOUT, wait_for
from harness.jobs import Job
from harness.local_cluster import GLIBC
from stores import training_id

VARIANTS = {
    "huggingface": "huggingface/job.yaml",
    "lightning": "lightning/job.yaml",
    "dcp": "distributed-checkpoint/job.yaml",
    "dcp-async": "distributed-checkpoint/async.yaml",
    "torch-save": "torch-save/job.yaml",
}
PACED = Path(__file__).with_name("paced.py")
LOG = "learner-1/training-log.txt"
SAVE_STEPS = 6
STEP_SECONDS = 0.6
PATIENCE = 400
# What a bad node shows: a rank's error, a condition and a taint.
ECC = "CUDA error: uncorrectable ECC error encountered"
XID = {"type": "XIDErrors", "status": "True", "reason": "Xid79"}
SPOT_NOTICE = {"key": "aws-node-termination-handler/spot-itn", "effect": "NoSchedule"}


class Process:
    """A rank's process. Those of stand-in nodes are this machine's."""

    def __init__(self, namespace, inner_pid):
        for folder in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if os.readlink(folder / "ns/pid") != namespace:
                    continue
                if re.search(rf"^NSpid:.*\t{inner_pid}$", (folder / "status").read_text(), re.MULTILINE):
                    self.pid = int(folder.name)
                    return
        raise AssertionError("a training process ended before it was struck")

    def send(self, number):
        os.kill(self.pid, number)

    def file_being_saved(self):
        with contextlib.suppress(OSError), os.scandir(f"/proc/{self.pid}/fd") as descriptors:
            for descriptor in descriptors:
                with contextlib.suppress(OSError):
                    path = os.readlink(descriptor)
                    if re.search("/(checkpoints|outputs)/", path) and os.lstat(descriptor).st_mode & stat.S_IWUSR:
                        return path
        return None

    def is_stopped(self):
        return Path(f"/proc/{self.pid}/stat").read_text().rpartition(") ")[2][0] == "T"

    def freeze_in_mid_save(self):
        """Stops it, and leaves it so only if it has a checkpoint's file open for writing, which is returned."""
        self.send(signal.SIGSTOP)
        wait_for("a process to stop", self.is_stopped, timeout=PATIENCE, interval=0.001)
        path = self.file_being_saved()
        if not path:
            self.send(signal.SIGCONT)
        return path


def pod_template(name, tools, learners, node=None):
    """Not root. With no `node`, one learner prefers node2, the one that is cut off, and two prefer a node each."""
    variables = {"PATH": f"{tools}/bin:/usr/bin:/bin", "HOME": "/tmp", "USER": "learner"}
    variables |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1"}
    learner = {"name": "learner", "env": [{"name": key, "value": value} for key, value in variables.items()]}
    learner["env"].append({"name": "NODE_NAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}})
    learner["volumeMounts"] = [{"name": "tools", "mountPath": str(tools), "readOnly": True}]
    host = "kubernetes.io/hostname"
    if learners == 1:
        kind = "nodeAffinity"
        term = {"preference": {"matchExpressions": [{"key": host, "operator": "In", "values": ["node2"]}]}}
    else:
        kind = "podAntiAffinity"
        term = {"podAffinityTerm": {"topologyKey": host, "labelSelector": {"matchLabels": {"run": name}}}}
    pod = {
        "securityContext": {"runAsUser": 1000},
        "affinity": {kind: {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100} | term]}},
        "containers": [learner],
        "volumes": [{"name": "tools", "hostPath": {"path": str(tools), "type": "Directory"}}],
    }
    if node:
        pod["nodeSelector"] = {host: node}
    return {"metadata": {"labels": {"run": name}}, "spec": pod}


class Run:
    """One job, of a variant or of a file in examples/.

    `store` has the fields of its spec that say where files go, and `read(key)` for what is stored.
    """

    def __init__(self, kube, tools, folder, variant, store, steps):
        self.kube, self.tools, self.folder = kube, tools, folder
        self.variant, self.store, self.steps = variant, store, steps
        self.job = self.learners = self.frozen = None
        self.faults = []
        folder.mkdir()
        folder.chmod(0o777)
        self.hurry()

    def submit(self, backoff_limit=0, node=None, **more):
        name, manifest = self.folder.name, CHECKOUT / "examples" / VARIANTS.get(self.variant, self.variant)
        code = {path.name: path.read_text() for path in (manifest.with_name("train.py"), PACED)}
        self.kube.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": code})
        body = yaml.safe_load(manifest.read_text())
        body["metadata"]["name"], spec = name, body["spec"]
        self.learners = (spec | more).get("learners", 1)
        spec["script"] = spec["script"].replace("train.py", 'paced.py "$DATA_DIR" train.py')
        spec["script"] += f" --steps {self.steps} --save-steps {SAVE_STEPS}"
        spec["data"] = [{"name": "pace", "hostPath": {"path": str(self.folder)}, "readOnly": False}]
        spec |= {"code": {"configMap": {"name": name}}, "image": GLIBC, "backoffLimit": backoff_limit}
        spec |= {"podTemplate": pod_template(name, self.tools, self.learners, node)} | self.store.spec | more
        self.job = Job(self.kube, self.kube.create(body))

    def pace(self, limit, seconds=STEP_SECONDS):
        """The script waits once it has made `limit` steps."""
        self._tell("pace", {"seconds": seconds, "limit": limit})

    def add_fault(self, error, step, is_logged=False, **where):
        """`where` has variables of the ranks that meet it, such as NODE_NAME or RANK."""
        self.faults.append({"error": error, "step": step, "is_logged": is_logged, "where": where})
        self._tell("faults", self.faults)

    def clear_faults(self):
        self.faults = []
        self._tell("faults", self.faults)

    def _tell(self, name, value):
        draft = self.folder / f"{name}.draft"
        draft.write_text(json.dumps(value))
        draft.rename(self.folder / name)

    def hurry(self):
        self.pace(self.steps, seconds=0)

    def _journal(self, attempt, rank):
        with contextlib.suppress(FileNotFoundError):
            return (self.folder / f"steps-{attempt}-{rank}").read_text().split("\n")[:-1]
        return []

    def steps_of(self, attempt, rank=0):
        return [int(line) for line in self._journal(attempt, rank)[1:]]

    def process(self, attempt, rank):
        return Process(*self._journal(attempt, rank)[0].split())

    def starts(self):
        """Maps each attempt that trained to the step at which each of its ranks began."""
        found = {}
        for attempt, rank in sorted(tuple(map(int, path.name.split("-")[1:])) for path in self.folder.glob("steps-*")):
            if steps := self.steps_of(attempt, rank):
                found.setdefault(attempt, []).append(steps[0] - 1)
        return found

    def wait(self, what, accept, timeout=PATIENCE):
        """Returns the status once it is accepted, and fails at once on a verdict."""

        def is_accepted(status):
            if accept(status):
                return True
            assert status.get("phase") not in ("Completed", "Failed"), f"{describe(status)}, in place of {what}"
            return False

        return wait_for(what, self.job.status, is_accepted, timeout=timeout, interval=0.25)

    def wait_until_training(self, after):
        """Returns the number of an attempt, later than `after`, in which every rank has made a step."""

        def is_training(status):
            attempt = status.get("attempt", 0)
            return attempt > after and all(self.steps_of(attempt, rank) for rank in range(self.learners))

        return self.wait(f"an attempt after {after}", is_training)["attempt"]

    def catch_saving(self, attempt, rank, skipped, limit):
        """Freezes a rank in mid-save, once it has begun `skipped` other files of that save, if it writes as many.

        Returns the file's path, or None if training came to step `limit` first.
        """
        process, seen, deadline = self.process(attempt, rank), set(), time.monotonic() + PATIENCE
        while (step := self.steps_of(attempt, rank)[-1]) < limit:
            assert time.monotonic() < deadline, f"attempt {attempt} stands still at step {step}"
            if step % SAVE_STEPS not in (SAVE_STEPS - 1, 0, 1):
                skipped = 0 if seen else skipped
                time.sleep(0.05)
                continue
            if path := process.file_being_saved():
                seen.add(path)
                if len(seen) > skipped and (path := process.freeze_in_mid_save()):
                    self.frozen = process
                    return path
            time.sleep(0.002)
        return None

    def thaw(self):
        with contextlib.suppress(ProcessLookupError):
            self.frozen.send(signal.SIGCONT)

    def finish(self):
        """Returns the final status, the digest of the stored weights, and learner 1's stored log."""
        self.hurry()
        status = self.wait("Completed", lambda status: status.get("phase") == "Completed")
        weights = "model.safetensors" if self.variant == "huggingface" else "model.pt"
        content, log = (self.store.read(f"{training_id(status)}/{key}") for key in (weights, LOG))
        return status, hashlib.sha256(content).hexdigest(), log.decode(errors="replace")


def describe(status):
    errors = re.findall(r"\w*(?:Error|Exception)\b.*", status.get("failure", {}).get("logTail", ""))
    return " ".join([f"{status['phase']}: {status.get('message', '')}", *errors[:1]])
