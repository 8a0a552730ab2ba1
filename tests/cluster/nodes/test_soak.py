"""Random jobs under random faults, for SOAK_SECONDS. Run it with `tests/run soak`; FFDL_SEED repeats its choices."""

import os
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from harness import wait_for
from harness.waiting import PATIENCE
from soak import TIMEOUT
from soak.faults import Faults
from soak.memory import Footprint, descriptors, first_process
from soak.shell_jobs import ShellJobs
from soak.trainings import Trainings
from soak.watching import PatientKube

SECONDS = int(os.environ.get("SOAK_SECONDS", 1200))
SEED = int(os.environ.get("FFDL_SEED", 1))
SHELL_JOBS, TRAININGS = 3, 2  # at a time


@pytest.fixture
def kube(kube):
    return PatientKube(kube.kubeconfig, kube.namespace)


@pytest.fixture
def workloads(kube, cluster, host_folder, open_store):
    if not cluster.has_stand_ins():
        pytest.skip("only the processes of stand-in nodes are within reach")
    stores = {kind: open_store(kind) for kind in ("s3", "volume", "workspace", "none")}
    return [workload(kube, cluster.tools / "trainers", host_folder, stores) for workload in (ShellJobs, Trainings)]


def watch_the_resident(shell_jobs, footprints, stop):
    """One job trains throughout. Its first pod, which commits the checkpoints, outlasts every attempt."""
    job = shell_jobs.submit("spared-resident", "s3", steps=10**6, learners=2, node="node1")
    job.wait("a step", lambda _: job.steps_of(job.attempt))
    pod = job.pods()[0]
    footprints += [Footprint(program, first_process(pod, program)) for program in ("ffdl-helper", "ffdl-agent")]
    while not stop.wait(1):
        status = job.status()
        assert not job.verdict, status
        for footprint in footprints:
            footprint.sample()
    (shell_jobs.folder / job.name / "end").touch()
    shell_jobs.check_end(job, "s3")
    return shell_jobs.remove(job)


# Jobs must come back to the bad node, or its later faults would meet nothing.
@pytest.mark.chart(nodeLostSeconds=5, maxDisruptions=1000, nodeHealth={"rememberSeconds": 5})
@pytest.mark.soak
@pytest.mark.disruptive
@pytest.mark.timeout(SECONDS + 4 * TIMEOUT * PATIENCE)
def test_soak(kube, disrupt, operator, start_operator, workloads):
    (shell_jobs, trainings), standby = workloads, start_operator()
    faults = Faults(kube, disrupt, [operator, standby], shell_jobs, trainings, Random(SEED))
    stop, footprints, idle_descriptors = threading.Event(), [], descriptors(operator.pid)

    with ThreadPoolExecutor(1 + SHELL_JOBS + TRAININGS) as pool:
        work = [pool.submit(watch_the_resident, shell_jobs, footprints, stop)]
        for lane in range(SHELL_JOBS):
            work.append(pool.submit(shell_jobs.submit_until, stop, f"job-{lane}", Random(f"{SEED} job {lane}")))
        for lane in range(TRAININGS):
            work.append(pool.submit(trainings.submit_until, stop, Random(f"{SEED} training {lane}")))
        for each in work:
            each.add_done_callback(lambda _: stop.set())
        try:
            faults.strike_for(0.4 * SECONDS, faults.on_the_cluster() + faults.on_the_operator(), stop)
            # One process then serves to the end, so that a leak has time to show.
            standby.stop()
            footprints.append(of_the_operator := Footprint("ffdl-operator", operator.pid))
            faults.strike_for(0.6 * SECONDS, faults.on_the_cluster(), stop)
        finally:
            stop.set()
    if failures := [each.exception() for each in work if each.exception()]:
        print("", *failures[1:], sep="\n\n")
        raise failures[0]
    of_the_operator.sample()  # at rest, since its last jobs may have been larger than the earlier ones
    tally = sum((each.result() for each in work), Counter())
    lines = [f"{count:5} {what}" for counts in (faults.tally, tally) for what, count in sorted(counts.items())]
    print("", *lines, *footprints, sep="\n")

    assert tally["resumed from a confirmed generation"] > 0
    for kind in ("Pod", "StatefulSet", "Service", "NetworkPolicy"):
        assert kube.list(kind, labels="ffdl.dev/job-uid!=results") == []
    for footprint in footprints:
        kib, files = footprint.growth()
        assert kib <= 1024, footprint
        # The operator has some for each pod, so they are counted below, when there is none.
        assert files <= 4 or footprint is of_the_operator, footprint
    wait_for("descriptors to close", lambda: descriptors(operator.pid), lambda count: count <= idle_descriptors + 4)
