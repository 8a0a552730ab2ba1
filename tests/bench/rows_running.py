"""A fleet of running jobs. Its pods are stand-ins: real objects, and the helper's sync code on loopback addresses."""

import ipaddress
import json
import os
import subprocess
import sys
import time

from measuring import MIB, alternate, compare, cpu_seconds, memory_mib, show, spread
from plane import JOBS_IN_A_NAMESPACE, PATIENCE, Plane, in_parallel, place_of, wait_until_idle

from harness import program
from harness.jobs import training_job
from harness.kube import UNAVAILABLE

FIRST_ADDRESS = ipaddress.ip_address(f"127.{1 + os.getpid() % 250}.0.1")  # so that two runs seldom meet
QUIET_SECONDS = 5  # after a restart, in which a needless write would show


class Fleet(Plane):
    def __init__(self, options, learners, flags=()):
        self.jobs = learners // options.job_size
        super().__init__(options, self.jobs, audited=True, flags=flags)

    def run(self):
        """Returns once every job runs, and the operator has nothing more to do."""
        self.operator = self.start_operator()
        self.helpers = None
        # A namespace at a time, or the first pods would wait so long that the operator took them for stuck.
        for first in range(0, self.jobs, JOBS_IN_A_NAMESPACE):
            self._run_namespace(range(first, min(first + JOBS_IN_A_NAMESPACE, self.jobs)))
        self.wait_for_phase("Running")
        wait_until_idle(self.operator, share=0.05)

    def _run_namespace(self, numbers):
        size = self.options.job_size
        body = training_job(script="true", learners=size, podTemplate={"spec": {"nodeName": "none"}})
        in_parallel(lambda number: self.kube.create(body | {"metadata": place_of(number)}), numbers)
        self.wait_for_count("Pod", numbers.stop * size, self.operator)
        pods = self.kube.within(place_of(numbers.start)["namespace"]).list("Pod")
        self.helpers = self.helpers or self._start_helpers(pods[0])
        entries = [(str(FIRST_ADDRESS + number), pod) for number, pod in enumerate(pods, numbers.start * size)]
        for address, pod in entries:
            self.tell(f"pod {pod['metadata']['uid']} {address}")
        in_parallel(self._show_running, entries)

    def _start_helpers(self, pod):
        helper = next(each for each in pod["spec"]["containers"] if each["name"] == "ffdl-helper")
        setup = json.loads(next(each["value"] for each in helper["env"] if each["name"] == "FFDL_SETUP"))
        command = [program("many_helpers"), self.folder / "helpers", setup["publicKey"]]
        return self.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, text=True))

    def _show_running(self, entry):
        address, pod = entry
        state = {"running": {"startedAt": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())}}
        running = {"state": state, "ready": True, "restartCount": 0, "image": "i", "imageID": ""}
        containers = [running | {"name": container["name"]} for container in pod["spec"]["containers"]]
        status = {"phase": "Running", "podIP": address, "containerStatuses": containers}
        status["conditions"] = [{"type": kind, "status": "True"} for kind in ("PodScheduled", "Ready")]
        self.kube.within(pod["metadata"]["namespace"]).patch(
            "Pod", pod["metadata"]["name"], {"status": status}, "status"
        )

    def tell(self, line):
        print(line, file=self.helpers.stdin, flush=True)

    def wait_for_all(self, what, accept):
        def others():
            assert self.helpers.poll() is None, "the stand-in helpers have exited"
            return [job for job in self.kube.list("TrainingJob") if not accept(job.get("status", {}))][:1]

        self.operator.wait_until(
            what, others, accept=lambda left: not left, timeout=PATIENCE, interval=2, tolerate=UNAVAILABLE
        )

    def wait_for_phase(self, phase):
        self.wait_for_all(f"all to be {phase}", lambda status: status.get("phase") == phase)

    def restart(self):
        """Until the new process is ready, and then until it has heard from every pod and is idle."""
        self.operator.stop()
        before, start = self.writes(), time.monotonic()
        self.operator.log.unlink()
        # A standby is ready too, so the log must show that it leads.
        self.operator.start().wait_until("its caches", lambda: '"watching"' in self.operator.output(), interval=0.02)
        self.operator.wait_until_ready()
        figures = {"ready": time.monotonic() - start}
        wait_until_idle(self.operator, share=0.05)
        time.sleep(QUIET_SECONDS)
        figures |= {"cpu": cpu_seconds(self.operator.pid), "memory": memory_mib(self.operator.pid, "VmHWM")}
        return figures | {"writes": (self.writes() - before).total()}

    def add_clutter(self):
        self.add_namespace("clutter")
        kube = self.kube.within("clutter")
        pod = {"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"name": "web", "image": "web"}]}}
        text = {"apiVersion": "v1", "kind": "ConfigMap", "data": {"text": "x" * (MIB // 2)}}
        bodies = [pod] * self.options.unrelated_pods + [text] * (2 * self.options.unrelated_mib)
        in_parallel(lambda body: kube.create(body | {"metadata": {"generateName": "other-"}}) and None, bodies)

    def train(self):
        before, cpu, start = self.writes(), cpu_seconds(self.operator.pid), time.monotonic()
        time.sleep(self.options.seconds)
        cpu, seconds = cpu_seconds(self.operator.pid) - cpu, time.monotonic() - start
        return {"share": 100 * cpu / seconds, "writes": (self.writes() - before).total() / seconds}


def show_restarts(fleet, rounds):
    figures = alternate(rounds, ours=fleet.restart)["ours"]
    show(f"restart with {fleet.jobs:,} running jobs: ready after", spread(figures["ready"], " s"))
    show("  writes, less its Lease", spread(figures["writes"]))
    show("  CPU until idle", spread(figures["cpu"], " s"))
    return figures


def show_progress(fleet, rounds):
    fleet.tell(f"train {fleet.options.seconds}")
    fleet.wait_for_all("progress", lambda status: "progress" in status)
    figures = alternate(rounds, ours=fleet.train)["ours"]
    show("all learners report: share of a core", spread(figures["share"], "%"))
    show("  writes a second", spread(figures["writes"]))
    show("  most resident memory", spread([memory_mib(fleet.operator.pid, "VmHWM")], " MiB"))
    log = fleet.operator.output()
    if min(figures["writes"]) == 0 or "stopped leading" in log:
        sys.exit(f"progress did not flow throughout, so these figures are void. The operator's log:\n{log[-4000:]}")


def show_clutter(fleet, rounds, alone):
    before = memory_mib(fleet.operator.pid)
    fleet.add_clutter()
    what = f"{fleet.options.unrelated_pods:,} pods and {fleet.options.unrelated_mib} MiB of ConfigMaps"
    compare(what, " MiB", [memory_mib(fleet.operator.pid)], [before], "the same process before")
    crowded = alternate(rounds, ours=fleet.restart)["ours"]
    compare("  most resident memory after a restart", " MiB", crowded["memory"], alone["memory"], "one without them")


def running(options):
    """--learners running stand-ins: a restart, then unrelated objects, then progress from all"""
    with Fleet(options, options.learners) as fleet:
        fleet.run()
        show_clutter(fleet, options.rounds, show_restarts(fleet, options.rounds))
        show_progress(fleet, options.rounds)


def writes(options):
    """the operator's API writes for each job, from apply until it is Completed and its children are gone"""
    with Fleet(options, 10 * options.job_size) as fleet:
        fleet.run()
        fleet.tell("finish")
        fleet.wait_for_phase("Completed")
        fleet.wait_for_count("StatefulSet", 0)
        wait_until_idle(fleet.operator)
        counts = fleet.writes()
        del counts["create secrets"]  # its signing key
        show("in all", spread([counts.total() / fleet.jobs]))
        for kind, count in counts.most_common():
            show(f"  {kind}", spread([count / fleet.jobs]))
