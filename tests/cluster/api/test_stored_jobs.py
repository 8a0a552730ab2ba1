"""Today's operator takes over what that of commit 5b41e4b stored. stored_jobs/record.py says how those files were made.

No test names a key of status.controller: each shows by its outcome that what a job's notes said has been understood.
"""

import json
import re
import time
from datetime import datetime, timedelta
from pathlib import Path

import pytest

import plugin_kit
from children import child_of
from harness import ApiError, holds_for, wait_for
from harness.chart import merged
from harness.jobs import Job
from harness.sweeps import Sweep
from programs.signing import Signer
from stand_in_helpers import PREPARE, StandInHelper

pytest_plugins = ["operator_fixtures"]
pytestmark = pytest.mark.usefixtures("controllers")
plugin = plugin_kit.plugin

CRD = "CustomResourceDefinition"
SIGNER = Signer()


class EarlierHelper(StandInHelper):
    """Takes only the calls that a helper of 5b41e4b can, and prepares nothing while its command runs."""

    def obey(self, order):
        if order.get("step") != PREPARE or self.report.get("stored") or not self.report.get("started"):
            super().obey(order)

    def accepts(self, request, body):
        call = json.loads(body)
        order = call.get("order", {})
        peers = order.get("peers", [{}]) if order.get("step") == PREPARE else []
        return (
            (request.path, request.headers["Ffdl-Signature"]) == ("/v1/sync", SIGNER.sign(body))
            and (call.get("version"), call.get("podUID")) == (1, self.report["podUID"])
            and "sequence" in call
            and all(peer.keys() >= {"role", "host", "address"} for peer in peers)
        )


def later_by(seconds, text):
    def moved(found):
        return (datetime.fromisoformat(found[0]) + timedelta(seconds=seconds)).isoformat()

    text = re.sub(r'(?<="time":)\d{13}', lambda found: str(int(found[0]) + 1000 * seconds), text)
    return re.sub(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?=Z)", moved, text)


class Upgrade:
    """The namespace as a file has it, and an operator that is yet to start. The test plays the kubelet."""

    def __init__(self, kube, control_plane, prepare_operator):
        self.kube, self.control_plane, self.prepare_operator = kube, control_plane, prepare_operator
        self.helpers = {}  # by their pods' UIDs
        self.objects = []

    def restore(self, name, age=0, **values):
        """As if it had been stored `age` seconds ago. The values go over those of the chart at that time."""
        text = (Path(__file__).parent / f"stored_jobs/{name}.jsonl").read_text()
        head = json.loads(text.partition("\n")[0])
        self.operator = self.prepare_operator(**merged(head["chart"], values))
        secret = {"metadata": {"name": "ffdl-operator"}, "stringData": {"signing-key": SIGNER.private_key}}
        self.kube.create({"apiVersion": "v1", "kind": "Secret"} | secret)
        # A node of its own, since pods go some time after their node was first missed.
        text = re.sub("the-(namespace|node)", self.kube.namespace, text)
        self.stored_time = int(time.time()) - age
        head, *self.objects = map(json.loads, later_by(self.stored_time - head["time"], text).splitlines())
        for state in head["helpers"]:
            helper = self.helpers[state["report"]["podUID"]] = EarlierHelper(state["report"]["podUID"])
            helper.report, helper.starts = state["report"], state["starts"]
        for body in self.objects:
            if helper := self.helpers.get(body["metadata"]["uid"]):
                body["status"] |= {"podIP": helper.server_address[0], "podIPs": [{"ip": helper.server_address[0]}]}
        for crd in self.stored(CRD):
            self.kube.create(crd)
            kind = crd["spec"]["names"]["kind"]
            wait_for(kind, lambda kind=kind: self.kube.list(kind) is not None, tolerate=ApiError)
        self.control_plane.restore(body for body in self.objects if body["kind"] != CRD)
        return [Job(self.kube, body) for body in self.stored("TrainingJob")]

    def stored(self, kind):
        return [body for body in self.objects if body["kind"] == kind]

    def start(self):
        self.operator.start().wait_until_ready()

    def helpers_of(self, job, role="learner"):
        return [self.helpers[pod["metadata"]["uid"]] for pod in job.pods(role)]

    def run_pod(self, job):
        """Returns the helper of the job's one pod that had no node."""
        [pod] = wait_for("a new pod", lambda: [pod for pod in job.pods() if "nodeName" not in pod["spec"]])
        helper = self.helpers[pod["metadata"]["uid"]] = StandInHelper(pod["metadata"]["uid"])
        helper.serve_as(self.kube, pod, node=self.kube.namespace)
        return helper

    def remove_pod(self, job, index=0):
        self.kube.delete("Pod", job.pods()[index]["metadata"]["name"], gracePeriodSeconds=0)

    def keeps_its_pods(self, job):
        def uids(bodies):
            ours = [each["metadata"] for each in bodies if each["metadata"]["labels"]["ffdl.dev/job-uid"] == job.uid]
            return {each["uid"] for each in ours if "deletionTimestamp" not in each}

        return all(uids(job.children(kind)) == uids(self.stored(kind)) for kind in ("StatefulSet", "Pod"))

    def clear(self):
        for helper in self.helpers.values():
            helper.shutdown()
            helper.server_close()
        for crd in self.stored(CRD):
            self.kube.delete(CRD, crd["metadata"]["name"])
        for crd in self.stored(CRD):
            self.kube.wait_until_gone(CRD, crd["metadata"]["name"])


@pytest.fixture
def upgrade(kube, control_plane, prepare_operator):
    upgrade = Upgrade(kube, control_plane, prepare_operator)
    yield upgrade
    upgrade.clear()


def complete(job, helpers, starts=(1,), restarts=0, disruptions=0):
    """Ends the command once these attempts have started on each helper, and checks that there was no other."""
    __tracebackhide__ = True
    wait_for(f"attempts {starts}", lambda: [each.starts for each in helpers], lambda all: all == [[*starts]] * len(all))
    for helper in helpers:
        helper.end(0)
    status = job.wait_for("Completed", timeout=30)
    assert (status["attempt"], status["restarts"], status["disruptions"]) == (starts[-1], restarts, disruptions)
    assert all(helper.starts == [*starts] for helper in helpers)


def stays_queued_behind(upgrade, holder, queued):
    __tracebackhide__ = True
    holds_for(1, "the one keeps the queue", lambda: upgrade.keeps_its_pods(holder) and not queued.leftovers())
    assert queued.status()["reason"] == "WaitingInQueue"


def test_a_running_job_counts_in_the_queue_that_admitted_it_though_the_default_has_changed(upgrade):
    queued, running = upgrade.restore("queued", queues={"two": {"jobs": 9}}, defaultQueue="two")
    upgrade.start()
    stays_queued_behind(upgrade, running, queued)
    complete(running, upgrade.helpers_of(running))
    upgrade.remove_pod(running)
    complete(queued, [upgrade.run_pod(queued)])


def test_an_admitted_job_starts_on_the_pod_that_it_has_though_its_queue_has_been_closed(upgrade):
    admitted, queued = upgrade.restore("admitted", queues={"one": {"jobs": 0}})
    upgrade.start()
    helper = upgrade.run_pod(admitted)
    admitted.wait_for("Running", timeout=30)
    assert upgrade.keeps_its_pods(admitted)
    complete(admitted, [helper])
    assert not queued.leftovers()


def test_an_admitted_job_that_has_grown_meanwhile_queues_again(upgrade):
    admitted, _ = upgrade.restore("admitted", queues={"one": {"gpus": 1}})
    for edit in ({"suspend": True}, {"resources": {"gpus": 2}}, {"suspend": False}):
        admitted.edit(**edit)
    upgrade.start()
    admitted.wait_for("Queued", reason="ExceedsQueue", timeout=30)


def test_the_start_deadline_counts_from_the_admission(upgrade):
    admitted, _ = upgrade.restore("admitted", age=600, timeouts={"operatorReturnSeconds": 1})
    upgrade.start()
    admitted.wait_for("Failed", reason="StartDeadlineExceeded", timeout=30)


def test_a_starting_job_does_not_load_its_workspace_again(upgrade):
    [job] = upgrade.restore("starting")
    upgrade.start()
    job.wait_for("Running", attempt=1, timeout=30)
    assert upgrade.keeps_its_pods(job)


def test_pods_that_were_made_for_an_earlier_spec_are_replaced(upgrade):
    [job] = upgrade.restore("starting")
    for edit in ({"suspend": True}, {"script": "echo edited"}, {"suspend": False}):
        job.edit(**edit)
    upgrade.start()
    wait_for("its StatefulSet to go", lambda: not upgrade.keeps_its_pods(job))


def test_a_learner_that_had_finished_is_not_run_again_though_its_pod_is_gone(upgrade):
    [job] = upgrade.restore("running")
    unfinished, _ = upgrade.helpers_of(job)
    upgrade.remove_pod(job, 1)
    upgrade.start()
    wait_for("a call", lambda: unfinished.calls)
    holds_for(1, "it runs", lambda: job.status()["phase"] == "Running")
    complete(job, [unfinished])


def test_a_restart_goes_on_in_the_same_pods_and_counts_once(upgrade):
    [job] = upgrade.restore("restarting")
    upgrade.start()
    job.wait_for("Running", attempt=2, timeout=30)
    assert upgrade.keeps_its_pods(job)
    complete(job, upgrade.helpers_of(job), starts=(1, 2), restarts=1)


def test_earlier_disruptions_count_towards_the_limit(upgrade):
    [job] = upgrade.restore("disrupted")
    upgrade.remove_pod(job)
    upgrade.start()
    assert job.wait_for("Failed", reason="TooManyDisruptions", timeout=30)["attempt"] == 2


def test_a_job_that_gave_its_pods_back_waits_out_its_backoff(upgrade):
    [job] = upgrade.restore("backing_off")
    upgrade.start()
    child_of(job, "StatefulSet")
    assert time.time() >= upgrade.stored_time + 3  # of 5 s, some had passed
    complete(job, [upgrade.run_pod(job)])


def test_suspended_jobs_resume_with_the_time_that_they_have_left(upgrade):
    nearly_late, job = upgrade.restore("suspended")
    upgrade.start()
    holds_for(1, "they have no pods", lambda: not upgrade.kube.list("StatefulSet"))
    for each in (nearly_late, job):
        each.edit(suspend=False)
    upgrade.run_pod(nearly_late)
    complete(job, [upgrade.run_pod(job)], starts=(2,))
    nearly_late.wait_for("Failed", reason="DeadlineExceeded", timeout=20)  # it had used 31 s of its 32


def test_a_job_reads_the_source_that_it_had_pinned_though_that_job_is_gone(upgrade):
    awaited, job = upgrade.restore("pinned")
    upgrade.start()
    complete(awaited, upgrade.helpers_of(awaited))
    assert "s3://models/source-" in json.dumps(child_of(job, "StatefulSet"))
    complete(job, [upgrade.run_pod(job)])


def test_the_verdict_follows_the_store_pod(upgrade):
    failed, succeeded = jobs = upgrade.restore("storing")
    upgrade.start()
    holds_for(1, "they store", lambda: all(job.status()["phase"] == "Storing" for job in jobs))
    for job in jobs:
        assert upgrade.keeps_its_pods(job)
        upgrade.helpers_of(job, "helper")[0].update(stored=True)
    assert succeeded.wait_for("Completed", timeout=30)["attempt"] == 1
    assert "exited with code 3" in failed.wait_for("Failed", reason="CommandFailed", attempt=1, timeout=30)["message"]


def test_a_workspace_that_was_replaced_meanwhile_is_not_stored(upgrade, kube):
    _, succeeded = upgrade.restore("storing")
    [claim] = succeeded.children("PersistentVolumeClaim")
    del claim["metadata"]["resourceVersion"]
    other = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"uid": "another"}}
    upgrade.control_plane.restore([merged(claim, other)])
    upgrade.start()
    succeeded.wait_for("Failed", reason="StoreFailed", timeout=30)


def test_a_failed_job_holds_its_pods_and_its_queue(upgrade):
    holding, queued = upgrade.restore("holding")
    [helper], verdict = upgrade.helpers_of(holding), holding.status()
    upgrade.start()
    stays_queued_behind(upgrade, holding, queued)
    upgrade.remove_pod(holding)
    child_of(queued, "StatefulSet")
    assert helper.starts == [1] and holding.status() | {"controller": None} == verdict | {"controller": None}


def test_a_completed_job_stays_so_and_its_results_are_read_on_their_node_with_its_image(upgrade, kube, plugin):
    [job] = upgrade.restore("completed", helper={"image": "localhost/later:1"})
    verdict = job.status() | {"controller": None}
    upgrade.start()
    holds_for(1, "nothing runs", lambda: job.status() | {"controller": None} == verdict and not job.leftovers())
    plugin.start("download", job.name)
    [reader] = [pod["spec"] for pod in wait_for("a reader pod", lambda: kube.list("Pod"))]
    assert (reader["nodeName"], reader["containers"][0]["image"]) == (kube.namespace, "localhost/ffdl-operator:0.1.0")


def test_kueues_admission_holds_with_its_flavor_until_an_eviction(upgrade, kube):
    admitted, running = upgrade.restore("kueue")
    [first] = admitted.children("StatefulSet")
    upgrade.start()
    holds_for(1, "both keep their pods", lambda: all(map(upgrade.keeps_its_pods, (admitted, running))))
    kube.delete("StatefulSet", first["metadata"]["name"])
    assert child_of(admitted, "StatefulSet", unlike=first)["spec"]["template"]["spec"]["nodeSelector"] == {
        "spot": "yes"
    }

    [workload] = running.children("Workload")
    conditions = workload["status"]["conditions"]
    conditions.append(conditions[0] | {"type": "Evicted", "reason": "Preempted"})
    kube.patch("Workload", workload["metadata"]["name"], {"status": {"conditions": conditions}}, "status")
    running.wait_for("Queued", attempt=1, restarts=0, disruptions=1, timeout=30)


def test_a_sweep_goes_on_with_the_trials_that_it_has_left(upgrade, kube):
    _, second = upgrade.restore("sweep")
    sweep = Sweep(kube, *upgrade.stored("TrainingSweep"))
    upgrade.start()
    complete(second, upgrade.helpers_of(second))
    third = Job(kube, wait_for("the third trial", lambda: sweep.jobs()[2:])[0])
    helper = upgrade.run_pod(third)
    helper.update(step=1, metrics=[{"name": "loss", "value": "3"}])
    complete(third, [helper])
    status = sweep.wait_for(phase="Completed", completed=3, timeout=30)
    assert sorted(trial["parameters"]["X"] for trial in status["trials"]) == ["1", "2", "3"]
    assert (status["best"]["trial"], len(sweep.jobs())) == (1, 3)


def test_a_suspended_sweep_resumes_the_trial_that_it_had_paused(upgrade, kube):
    [job] = upgrade.restore("sweep_suspended")
    Sweep(kube, *upgrade.stored("TrainingSweep")).edit(suspend=False)
    upgrade.start()
    child_of(job, "StatefulSet")


def test_a_sweep_that_was_stopping_fails_for_its_first_cause(upgrade, kube):
    upgrade.restore("sweep_failing")
    sweep = Sweep(kube, *upgrade.stored("TrainingSweep"))
    sweep.edit(maxFailedTrials=9)
    upgrade.start()
    status = sweep.wait_for(phase="Failed", reason="TooManyFailedTrials", failed=1, stopped=1, timeout=30)
    assert "exited with code 3" in status["message"] and len(sweep.jobs()) == 2
