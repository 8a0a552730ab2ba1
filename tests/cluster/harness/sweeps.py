"""TrainingSweeps in one namespace."""

import yaml

from .jobs import BUSYBOX
from .kube import UNAVAILABLE
from .waiting import wait_for


def training_sweep(name="sweep", job=None, **spec):
    """A grid over X that minimizes `loss`. `job` is merged into its template's spec."""
    defaults = {
        "template": {"spec": {"image": BUSYBOX, "script": "true"} | (job or {})},
        "parameters": [{"name": "X", "values": [1, 2, 3]}],
        "objective": {"metric": "loss", "direction": "Minimize"},
    }
    return {"apiVersion": "ffdl.dev/v1", "kind": "TrainingSweep", "metadata": {"name": name}, "spec": defaults | spec}


class Sweep:
    def __init__(self, kube, body):
        """Creates it, unless it has a UID."""
        self.kube = kube
        metadata = (body if "uid" in body["metadata"] else kube.create(body))["metadata"]
        self.name, self.uid = metadata["name"], metadata["uid"]

    def status(self):
        return self.kube.get("TrainingSweep", self.name).get("status", {})

    def edit(self, **spec):
        return self.kube.patch("TrainingSweep", self.name, {"spec": spec})

    def jobs(self):
        jobs = self.kube.list("TrainingJob", labels=f"ffdl.dev/sweep-uid={self.uid}")
        return sorted(jobs, key=lambda job: int(job["metadata"]["labels"]["ffdl.dev/trial"]))

    def wait_for(self, timeout=60, **wanted):
        """Returns the status once it, or its counts, have these fields; fails at once on another verdict."""
        __tracebackhide__ = True

        def matches(status):
            if wanted.items() <= (status | status.get("counts", {})).items():
                return True
            assert "completionTime" not in status, f"wanted {wanted}:\n{yaml.safe_dump(status)}"
            return False

        what = f"sweep {self.name} to have {wanted}"
        return wait_for(what, self.status, matches, timeout=timeout, interval=0.2, tolerate=UNAVAILABLE)
