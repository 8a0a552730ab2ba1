"""Pods that really run, on the local cluster."""

import contextlib
import http.client
import json
import os
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

import yaml
from measuring import alternate, compare
from plane import without_servers_fields
from rows_creating import indexed_job

from harness import Kube, wait_for
from harness.chart import install_crds, merged
from harness.jobs import BUSYBOX, training_job
from harness.local_cluster import LocalCluster
from harness.namespaces import create_namespace, delete_namespace
from harness.operator import Operator, reading_the_cluster

PATIENCE = 300

# Each notes its start. The first fails when the benchmark opens the pipe, and the others stop when told.
FAIL_ON_REQUEST = """
    trap 'exit 143' TERM
    rank=${FFDL_RANK:-$JOB_COMPLETION_INDEX}
    : >"/shared/start-$FFDL_ATTEMPT-$rank"
    if [ "$FFDL_ATTEMPT $rank" = "1 0" ]; then : </shared/fail; exit 1; fi
    sleep 600 & wait
"""


class WatchingKube(Kube):
    def events(self, kind, since="0"):
        connection = http.client.HTTPSConnection(urlsplit(self.server).netloc, context=self._tls, timeout=PATIENCE)
        with contextlib.closing(connection):
            connection.request("GET", f"{self.path(kind)}?watch=true&resourceVersion={since}", headers=self._headers)
            yield from map(json.loads, connection.getresponse())

    def watch_until(self, kind, accept):
        """Until the objects of a kind are accepted. Polling often enough would slow what is measured."""
        listed = self.request("GET", self.path(kind))
        objects = {each["metadata"]["uid"]: each for each in listed["items"]}
        with contextlib.closing(self.events(kind, listed["metadata"]["resourceVersion"])) as events:
            while not accept(list(objects.values())):
                event = next(events)
                objects[event["object"]["metadata"]["uid"]] = event["object"]
                if event["type"] == "DELETED":
                    del objects[event["object"]["metadata"]["uid"]]

    def watch_for_condition(self, kind, wanted):
        def holds(objects):
            conditions = [each for body in objects for each in body.get("status", {}).get("conditions", [])]
            return any(each["type"] == wanted and each["status"] == "True" for each in conditions)

        self.watch_until(kind, holds)

    def clear(self, kind):
        self.delete(kind, propagationPolicy="Background")
        self.watch_until("Pod", lambda pods: not pods)


@contextlib.contextmanager
def served_namespace(cluster, values=None):
    """With an operator of its own, unless one is installed."""
    with contextlib.ExitStack() as stack:
        kube = create_namespace(WatchingKube(cluster.kube.kubeconfig), "bench")
        stack.callback(delete_namespace, kube)
        if not cluster.operator_pods():
            install_crds(kube)
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            stack.enter_context(reading_the_cluster(kube))
            operator = Operator(kube, folder, merged(yaml.safe_load(cluster.command("values")), values or {}))
            operator.command += ["--log-level", "info"]
            stack.callback(operator.kill)
            operator.start().wait_until_ready()
        print(f"  (the nodes are {'stand-ins' if cluster.has_stand_ins() else 'real kubelets'})")
        yield kube


@contextlib.contextmanager
def shared_folder(cluster):
    """Any pod can write to it, as a hostPath."""
    (cluster.folder / "host-folders").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cluster.folder / "host-folders") as name:
        folder = Path(name)
        folder.chmod(0o777)
        yield folder


def time_recovery(cluster, count, start, recover=lambda folder: None):
    """From the failure to the latest second start, both by the clock of the files."""
    with shared_folder(cluster) as folder:
        os.mkfifo(folder / "fail")

        def starts(attempt):
            found = wait_for(
                "all to start",
                lambda: list(folder.glob(f"start-{attempt}-*")),
                lambda paths: len(paths) == count,
                timeout=PATIENCE,
                interval=0.2,
            )
            return [path.stat().st_mtime for path in found]

        start(folder)
        starts(1)
        time.sleep(2)  # the cluster is still busy with the start
        with (folder / "fail").open("w"):
            (folder / "failed").touch()
        recover(folder)
        return {"time": max(starts(2)) - (folder / "failed").stat().st_mtime}


def recover_ours(cluster, kube, count):
    def start(folder):
        data = [{"name": "shared", "hostPath": {"path": str(folder)}, "mountPath": "/shared", "readOnly": False}]
        helper = {"resources": {"cpu": "10m"}} if count > 4 else None  # so that all fit on a small machine
        kube.create(training_job(script=FAIL_ON_REQUEST, learners=count, backoffLimit=1, data=data, helper=helper))

    figures = time_recovery(cluster, count, start)
    kube.clear("TrainingJob")
    return figures


def recover_by_recreating(cluster, kube, count):
    """Deletes the Job once it has failed, and creates it again once its pods are gone."""

    def start(folder, attempt=1):
        container = {"image": BUSYBOX, "command": ["sh", "-c", FAIL_ON_REQUEST]}
        container["env"] = [{"name": "FFDL_ATTEMPT", "value": str(attempt)}]
        container["volumeMounts"] = [{"name": "shared", "mountPath": "/shared"}]
        volumes = [{"name": "shared", "hostPath": {"path": str(folder)}}]
        kube.create(indexed_job(f"attempt-{attempt}", count, container, volumes))

    def recover(folder):
        kube.watch_for_condition("Job", "FailureTarget")
        kube.clear("Job")
        start(folder, 2)

    figures = time_recovery(cluster, count, start, recover)
    kube.clear("Job")
    return figures


def recovery(options):
    """one learner fails, until all run again"""
    cluster = LocalCluster()
    with served_namespace(cluster) as kube:
        times = {}
        for count in options.recovering:
            samples = alternate(
                options.rounds,
                ours=lambda count=count: recover_ours(cluster, kube, count),
                peer=lambda count=count: recover_by_recreating(cluster, kube, count),
            )
            compare(f"{count} learners", " s", samples["ours"]["time"], samples["peer"]["time"], "recreating the pods")
            times[count] = samples["ours"]["time"]
        if (most := max(times)) > (fewest := min(times)):
            compare(f"{most} learners", " s", times[most], times[fewest], f"{fewest} of ours")


def all_containers_run(pods):
    states = [each["state"] for pod in pods for each in pod["status"].get("containerStatuses", [])]
    return len(pods) == 2 and sum("running" in state for state in states) == 2 * len(pods[0]["spec"]["containers"])


def sample_set(kube):
    """A job's StatefulSet, with labels that the operator does not know."""
    kube.create(training_job(script="sleep 600", learners=2))
    kube.watch_for_condition("TrainingJob", "Running")
    body = without_servers_fields(kube.list("StatefulSet")[0], "StatefulSet", "apps/v1")
    kube.clear("TrainingJob")
    return json.loads(json.dumps(body).replace("ffdl.dev/job-uid", "bare"))


def completion(options):
    """two learners that do nothing, from apply to Complete"""
    with served_namespace(LocalCluster()) as kube:

        def timed(body, wait=None):
            start = time.monotonic()
            kube.create(body)
            wait() if wait else kube.watch_for_condition(body["kind"], "Complete")
            seconds = time.monotonic() - start
            kube.clear(body["kind"])
            return {"time": seconds}

        bare = sample_set(kube)
        samples = alternate(
            options.rounds,
            ours=lambda: timed(training_job(script="true", learners=2)),
            job=lambda: timed(indexed_job("job", 2, {"image": BUSYBOX, "command": ["true"]})),
            bare=lambda: timed(bare, lambda: kube.watch_until("Pod", all_containers_run)),
        )
        for side, peer in (("job", "an Indexed Job"), ("bare", "a bare StatefulSet of our pod, until it runs")):
            compare("time", " s", samples["ours"]["time"], samples[side]["time"], peer)
