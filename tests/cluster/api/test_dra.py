"""GPUs through DRA, under the real scheduler. The tests write the nodes and their ResourceSlices; no driver runs."""

import pytest

from harness import wait_for
from harness.control_plane import ControlPlane
from harness.jobs import Job, training_job
from harness.operator import Operator
from harness.process import Process

API = "resource.k8s.io/v1"
DRIVER = "gpu.example.com"


@pytest.fixture(scope="module")
def scheduler(control_plane, controllers):
    command = ["kube-scheduler", f"--kubeconfig={control_plane.kubeconfig}", "--leader-elect=false", "--secure-port=0"]
    process = Process(command, control_plane.folder / "kube-scheduler.log").start()
    yield
    process.kill()


@pytest.fixture
def create(kube):
    """Makes an object of the cluster for the length of the test."""
    made = []

    def make(version, kind, name, **fields):
        made.append((kind, name))
        return kube.create({"apiVersion": version, "kind": kind, "metadata": {"name": name}} | fields)

    yield make
    for kind, name in made:
        kube.delete(kind, name)


@pytest.fixture
def node(kube, create, scheduler):
    name = kube.namespace
    room = {"cpu": "8", "memory": "8Gi", "pods": "20"}
    create("v1", "Node", name, status={"allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]})
    kube.patch("Node", name, {"spec": {"taints": None}})
    return name


def add_class(create):
    create(API, "DeviceClass", DRIVER, spec={"selectors": [{"cel": {"expression": f'device.driver == "{DRIVER}"'}}]})


def add_gpus(create, node, count):
    pool = {"name": node, "generation": 1, "resourceSliceCount": 1}
    devices = [{"name": f"gpu-{number}"} for number in range(count)]
    create(API, "ResourceSlice", node, spec={"driver": DRIVER, "nodeName": node, "pool": pool, "devices": devices})


def claiming(template):
    learner = {"name": "learner", "resources": {"claims": [{"name": "mine"}]}}
    return {
        "spec": {"resourceClaims": [{"name": "mine", "resourceClaimTemplateName": template}], "containers": [learner]}
    }


def placed_pods(job, count):
    """For each, its GPU_COUNT and how many devices it was allocated."""

    def describe(pod):
        claim = job.kube.get("ResourceClaim", pod["status"]["resourceClaimStatuses"][0]["resourceClaimName"])
        variables = {each["name"]: each.get("value") for each in pod["spec"]["containers"][0]["env"]}
        return variables["GPU_COUNT"], len(claim["status"]["allocation"]["devices"]["results"])

    pods = wait_for("pods on nodes", job.pods, lambda pods: sum("nodeName" in pod["spec"] for pod in pods) == count)
    return [describe(pod) for pod in pods]


@pytest.mark.chart(queues={"main": {"gpus": 6}}, defaultQueue="main")
def test_claims_are_explained_allocated_and_counted(operator, kube, submit, create, node):
    of_class = submit("of-class", script="true", learners=2, resources={"gpus": 2, "gpuClass": DRIVER})
    of_template = submit("of-template", script="true", podTemplate=claiming("three"))
    assert f"DeviceClass {DRIVER}," in of_class.wait_for("Pending", reason="DeviceClassMissing")["message"]
    add_class(create)
    status = of_class.wait_for("Pending", reason="DevicesUnavailable")
    assert f"claims 2 of the DeviceClass {DRIVER}" in status["message"] and status["gpus"]["queued"] == 4
    add_gpus(create, node, 7)
    assert placed_pods(of_class, 2) == [("2", 2)] * 2
    assert of_class.wait_for(reason="PodsStarting")["gpus"]["held"] == 4

    of_template.wait_for("Queued", reason="ResourceClaimMissing")
    requests = [{"name": "gpus", "exactly": {"deviceClassName": DRIVER, "count": 3}}]
    spec = {"spec": {"devices": {"requests": requests}}}
    kube.create({"apiVersion": API, "kind": "ResourceClaimTemplate", "metadata": {"name": "three"}, "spec": spec})
    status = of_template.wait_for(message="Place 1 in queue main, waiting for 3 of its 6 GPUs.")
    assert status["queue"] == "main" and status["gpus"] == {"requested": 3, "queued": 3, "types": [{"queued": 3}]}
    of_class.delete()
    wait_for(
        "its pods to be deleted",
        of_class.pods,
        lambda pods: all("deletionTimestamp" in pod["metadata"] for pod in pods),
    )
    for pod in of_class.pods():
        kube.delete("Pod", pod["metadata"]["name"], gracePeriodSeconds=0)
    assert placed_pods(of_template, 1) == [("3", 3)]


@pytest.mark.slow
def test_a_quota_on_claims_is_named(operator, kube, submit, node):
    quota = {"hard": {"count/resourceclaims.resource.k8s.io": "0"}}
    kube.create({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "none"}, "spec": quota})
    kube.wait_for("ResourceQuota", "none", lambda counted: counted.get("status", {}).get("used"))
    job = submit(script="true", resources={"gpus": 1, "gpuClass": DRIVER})
    assert "exceeded quota" in job.wait_for("Pending", reason="ResourceClaimMissing")["message"]


@pytest.mark.slow
def test_a_cluster_without_the_api_runs_other_jobs(tmp_path_factory):
    plane = ControlPlane(tmp_path_factory.mktemp("no-dra"))
    plane.apiserver.command.append(f"--runtime-config={API}=false")
    operator = None
    try:
        plane.start()
        operator = Operator(plane.kube, tmp_path_factory.mktemp("operator"), {}).start().wait_until_ready()
        plain, of_class = (
            Job(plane.kube, plane.kube.create(training_job(name, script="true", resources={"gpus": 1} | more)))
            for name, more in (("plain", {}), ("of-class", {"gpuClass": DRIVER}))
        )
        assert "Kubernetes 1.34" in of_class.wait_for("Queued", reason="DRAUnavailable")["message"]
        plain.wait_for("Pending", reason="PodsStarting")
        operator.wait_until_ready()
    finally:
        if operator:
            operator.kill()
        plane.stop()
