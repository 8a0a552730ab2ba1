"""Many jobs of two pods at once, until all pods exist. No pod is ever scheduled."""

import json
import shlex
import statistics
import time
import uuid

import yaml
from measuring import alternate, compare, cpu_seconds, memory_mib, show, spread
from plane import PATIENCE, Plane, in_parallel, place_of, wait_until_idle, without_servers_fields

from harness.jobs import training_job

CHILDREN = {"Service": "v1", "NetworkPolicy": "networking.k8s.io/v1", "StatefulSet": "apps/v1"}
OUR_JOB = training_job(script="true", learners=2)
OUR_RUNS = {}  # the figures by the count of jobs, so that `scale` need not repeat `jobs`


def indexed_job(name, pods, container, volumes=()):
    pod = {"restartPolicy": "Never", "containers": [{"name": "learner"} | container], "volumes": volumes}
    spec = {"completionMode": "Indexed", "completions": pods, "parallelism": pods, "backoffLimit": 0}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name},
        "spec": spec | {"template": {"spec": pod}},
    }


def create_all(plane, count, create, controller=None):
    """The controller's CPU is counted until it has caught up with what it caused."""
    server = plane.control.apiserver.pid
    if controller:
        wait_until_idle(controller)
    cpu, server_cpu = controller and cpu_seconds(controller.pid), cpu_seconds(server)
    start = time.monotonic()
    in_parallel(create, range(count))
    plane.wait_for_count("Pod", 2 * count, controller)
    figures = {"time": time.monotonic() - start, "server": cpu_seconds(server) - server_cpu}
    figures["server_memory"] = memory_mib(server, "VmHWM")
    if controller:
        wait_until_idle(controller, share=0.05)
        figures["cpu"] = 1000 * (cpu_seconds(controller.pid) - cpu) / count
        figures["memory"] = memory_mib(controller.pid, "VmHWM")
    return figures


def create_copies(plane, count, body, controller):
    return create_all(plane, count, lambda number: plane.kube.create(body | {"metadata": place_of(number)}), controller)


def work_of(operator):
    """What it has done so far. The CPU comes first, since the answer costs some."""
    work = {"cpu": 1000 * cpu_seconds(operator.pid)}
    lines = operator.get("/metrics")[1].splitlines()
    for name, metric in (("requests", "ffdl_api_requests_total"), ("plans", "ffdl_reconcile_duration_seconds_count")):
        work[name] = sum(float(line.split()[-1]) for line in lines if line.startswith(metric))
    return work


def wait_until_all_are_told(operator, count):
    """A short run ends before most jobs have waited long enough to be told NotScheduled, and a long run after."""
    operator.wait_until(
        "every job to be NotScheduled",
        lambda: operator.output().count('"reason":"NotScheduled"') >= count,
        timeout=PATIENCE,
        interval=1,
    )
    wait_until_idle(operator, share=0.05)


def run_ours(options, count):
    with Plane(options, count) as plane:
        operator = plane.start_operator()
        before = work_of(operator)
        figures = create_copies(plane, count, OUR_JOB, operator)
        figures["requests"] = (work_of(operator)["requests"] - before["requests"]) / count
        if "scale" in options.rows:
            wait_until_all_are_told(operator, count)
            figures |= {f"{name} in all": (done - before[name]) / count for name, done in work_of(operator).items()}
    OUR_RUNS.setdefault(count, []).append(figures)
    return figures


def sample_children(plane):
    """What the operator makes for one job, as JSON text, with the name and the UID that are to be replaced in it."""
    operator = plane.start_operator()
    kube = plane.kube.within("default")
    uid = kube.create(OUR_JOB)["metadata"]["uid"]
    plane.wait_for_count("Pod", 2, operator)
    operator.stop()
    found = {kind: kube.list(kind, labels="ffdl.dev/job-uid")[0] for kind in CHILDREN}
    for kind in ("StatefulSet", "Pod"):
        kube.delete(kind)
    plane.wait_for_count("Pod", 0)
    children = [without_servers_fields(body, kind, CHILDREN[kind]) for kind, body in found.items()]
    return json.dumps(children), found["StatefulSet"]["metadata"]["name"], uid


def run_direct(options):
    with Plane(options, options.jobs) as plane:
        text, name, uid = sample_children(plane)

        def create(number):
            place = place_of(number)
            for child in json.loads(text.replace(name, place["name"]).replace(uid, str(uuid.uuid4()))):
                plane.kube.within(place["namespace"]).create(child)

        return create_all(plane, options.jobs, create)


def run_job_controller(options):
    with Plane(options, options.jobs) as plane:
        command = [word for word in plane.control.controller_manager.command if not word.startswith("--controllers=")]
        controller = plane.start_controller([*command, "--controllers=job"])
        controller.wait_until("its caches", controller.output, accept=lambda log: "Caches are synced" in log)
        body = indexed_job("job", 2, {"image": OUR_JOB["spec"]["image"], "command": ["true"]})
        return create_copies(plane, options.jobs, body, controller)


def run_other(options):
    with Plane(options, options.jobs, options.other_needs) as plane:
        if options.other_crds:
            plane.control.install_crds(options.other_crds.read_text())
        words = [
            word.replace("{kubeconfig}", str(plane.control.kubeconfig)) for word in shlex.split(options.other_args)
        ]
        controller = plane.start_controller([options.other.resolve(), *words])
        return create_copies(plane, options.jobs, yaml.safe_load(options.other_job.read_text()), controller)


def jobs(options):
    """--jobs jobs of 2 pods, until all pods exist"""
    sides = {"ours": lambda: run_ours(options, options.jobs), "direct": lambda: run_direct(options)}
    sides["job"] = lambda: run_job_controller(options)
    if options.other:
        sides["other"] = lambda: run_other(options)
    samples = alternate(options.rounds, **sides)
    ours = samples["ours"]
    for what, figure in (("time", "time"), ("the API server's CPU", "server")):
        compare(what, " s", ours[figure], samples["direct"][figure], "the same children posted directly")
    for side, peer in (("job", "the Job controller"), ("other", options.other and options.other.name)):
        if peer:
            compare("time", " s", ours["time"], samples[side]["time"], peer)
            compare("CPU for each job", " ms", ours["cpu"], samples[side]["cpu"], peer)
            compare("most resident memory", " MiB", ours["memory"], samples[side]["memory"], peer)


def scale(options):
    """--many-jobs jobs of 2 pods, against --jobs"""
    few, many = options.jobs, options.many_jobs
    small_runs = OUR_RUNS.get(few) or [run_ours(options, few)]
    large = run_ours(options, many)
    for what, figure, unit in (
        ("CPU for each job, until all pods exist", "cpu", " ms"),
        ("requests for each job, until then", "requests", ""),
        ("CPU for each job, until all are NotScheduled", "cpu in all", " ms"),
        ("requests for each job, until then", "requests in all", ""),
        ("plans for each job, until then", "plans in all", ""),
        ("most resident memory", "memory", " MiB"),
    ):
        small = statistics.median(run[figure] for run in small_runs)
        compare(what, unit, [large[figure]], [small], f"{few:,} jobs")
    show("time", spread([large["time"]], " s"))
    show("the API server's CPU", spread([large["server"]], " s"))
    show("the API server's most resident memory", spread([large["server_memory"]], " MiB"))
