"""A small job in another namespace, while a large one starts.

The StatefulSet controller and the scheduler are real, and keep Kubernetes' default rates of requests. The nodes are
stand-ins: a pod runs POD_START seconds after it is bound, and its helper is the real sync server in `many_helpers`.
"""

import collections
import itertools
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from measuring import compare, cpu_seconds, show, spread
from plane import PATIENCE
from rows_cluster import WatchingKube
from rows_running import FIRST_ADDRESS, Fleet

from harness import Process
from harness.jobs import training_job

POD_START = 2  # a kubelet's, with the image at hand
NODES = 16
PAUSE = 5  # between two small jobs
MOST_SMALL_JOBS = 12
STAGES = {
    "StatefulSet": "the operator, until the StatefulSet",
    "made": "the StatefulSet controller",
    "bound": "the scheduler",
    "running": "the node",
    "Running": "the operator, until Running",
}


class Cluster(Fleet):
    def __init__(self, options):
        qps = options.controller_qps
        super().__init__(options, 0, flags=[f"--kube-api-qps={qps}", f"--kube-api-burst={qps * 3 // 2}"])
        command = ["kube-scheduler", f"--kubeconfig={self.control.kubeconfig}", "--leader-elect=false"]
        scheduler = Process([*command, "--secure-port=0"], self.folder / "scheduler.log")
        self.callback(scheduler.start().kill)
        for number in range(NODES):
            self._add_node(f"node-{number}")
        self.operator, self.helpers = self.start_operator(), None
        self.times = collections.defaultdict(dict)  # by job and stage: when each object got there
        self.addresses, self.lock = itertools.count(), threading.Lock()
        self.is_over = False

    def __exit__(self, *failure):
        self.is_over = True
        return super().__exit__(*failure)

    def _add_node(self, name):
        room = {"cpu": "1000", "memory": "10Ti", "ephemeral-storage": "10Ti", "pods": "1000"}
        status = {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]}
        metadata = {"name": name, "labels": {"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}}
        self.kube.create({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status})
        self.kube.patch("Node", name, {"spec": {"taints": None}})

    def serve(self, namespace):
        """Each namespace has its own threads, so that the stand-ins make no queue that both jobs wait in."""
        self.add_namespace(namespace)
        kube, kubelet = WatchingKube(self.control.kubeconfig).within(namespace), ThreadPoolExecutor(8)
        self.callback(kubelet.shutdown, cancel_futures=True)

        def note(body, stage):
            job = body["metadata"].get("labels", {}).get("ffdl.dev/job-uid", body["metadata"]["uid"])
            times = self.times[job, stage]
            is_new = body["metadata"]["uid"] not in times
            times.setdefault(body["metadata"]["uid"], time.monotonic())
            return is_new

        def start(pod, when):
            time.sleep(max(when - time.monotonic(), 0))
            address = str(FIRST_ADDRESS + next(self.addresses))
            with self.lock:
                self.helpers = self.helpers or self._start_helpers(pod)
                self.tell(f"pod {pod['metadata']['uid']} {address}")
            self._show_running((address, pod))
            note(pod, "running")

        def report_failure(future):
            if not self.is_over:
                future.result()

        def on_pod(pod):
            note(pod, "made")
            if pod["spec"].get("nodeName") and note(pod, "bound"):
                kubelet.submit(start, pod, time.monotonic() + POD_START).add_done_callback(report_failure)

        def follow(kind, handle):
            try:
                for event in kube.events(kind):
                    handle(event["object"])
            except Exception:
                if not self.is_over:
                    raise

        for work in {
            "Pod": on_pod,
            "StatefulSet": lambda body: note(body, "StatefulSet"),
            "TrainingJob": lambda job: job.get("status", {}).get("phase") == "Running" and note(job, "Running"),
        }.items():
            threading.Thread(target=follow, args=work, daemon=True).start()

    def submit(self, namespace, learners):
        """Gives a function that tells the seconds of each stage, or None until the job runs."""
        body = training_job(script="true", learners=learners, results={"discard": True})
        began = time.monotonic()
        uid = self.kube.create(body | {"metadata": {"generateName": "job-", "namespace": namespace}})["metadata"]["uid"]

        def stages():
            if not self.times[uid, "Running"]:
                return None
            ends = [began, *(max(self.times[uid, stage].values(), default=began) for stage in STAGES)]
            steps = [later - earlier for earlier, later in itertools.pairwise(ends)]
            return dict(zip(STAGES, steps, strict=True)) | {"all": ends[-1] - began}

        return stages

    def finish(self, stages):
        return self.operator.wait_until("a job to run", stages, timeout=PATIENCE, interval=0.1)


def fairness(options):
    """jobs of 2 learners in another namespace, while one of --large-job starts"""
    with Cluster(options) as cluster:
        for namespace in "small", "large":
            cluster.serve(namespace)
        alone = [cluster.finish(cluster.submit("small", 2)) for _ in range(1 + options.rounds)][1:]
        usual = statistics.median(each["all"] for each in alone)
        show("one alone, apply to Running", spread([each["all"] for each in alone], " s"))
        cpu, large, small = cpu_seconds(cluster.operator.pid), cluster.submit("large", options.large_job), []
        # At a steady pace, since one after the other would leave out the times at which they wait longest.
        while not large() and len(small) < MOST_SMALL_JOBS:
            small.append(cluster.submit("small", 2))
            time.sleep(PAUSE)
        *beside, _ = [cluster.finish(stages) for stages in (*small, large)]
        times = [each["all"] for each in beside]
        compare(f"apply to Running, of {len(times)} small jobs", " s", times, [usual] * len(times), "one alone")
        for stage, whose in STAGES.items():
            waits = [spread([each[stage] for each in jobs], " s") for jobs in (beside, alone)]
            show(f"  {whose}", ", against ".join(waits))
        show("the large job, apply to Running", spread([large()["all"]], " s"))
        show("  until its pods exist", spread([large()["StatefulSet"] + large()["made"]], " s"))
        show("the operator's CPU", spread([cpu_seconds(cluster.operator.pid) - cpu], " s"))
