"""When a workspace gets a bind pod, on a real API server. The test plays the scheduler and the volume's binder."""

import pytest

from harness import wait_for

pytest_plugins = ["operator_fixtures", "stand_in_helpers"]
pytestmark = pytest.mark.usefixtures("controllers")

BOUND = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
WITH_GPU = {"script": "true", "resources": {"gpus": 1}}


def create_claim(kube, name, **metadata):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    kube.create(
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name} | metadata, "spec": spec}
    )


def wait_for_only(job, helper):
    def helpers():
        return [each["metadata"]["labels"]["ffdl.dev/helper"] for each in job.children("StatefulSet")]

    wait_for(f"the {helper} pod's set alone", helpers, [helper].__eq__, timeout=30)


# A pod with a nodeName is placed too, and no scheduler will ever bind its claim.
@pytest.mark.parametrize("workspace", [{"claimName": "own"}, {"size": "1Gi"}], ids=["named", "new"])
def test_it_goes_first_and_holds_its_gpus_no_longer_than_until_it_is_placed(
    operator, kube, submit, run_pods, workspace
):
    create_claim(kube, "own")
    job = submit(**WITH_GPU, workspace=workspace)
    wait_for_only(job, "bind")
    run_pods(job, 1, role="helper")
    wait_for_only(job, "load")


@pytest.mark.slow
def test_it_goes_when_a_named_claim_is_bound_without_it(operator, kube, submit):
    job = submit(**WITH_GPU, workspace={"claimName": "own"})
    wait_for_only(job, "bind")
    create_claim(kube, "own", **BOUND)
    wait_for_only(job, "load")


def test_a_named_claim_that_is_bound_is_loaded_with_no_wait_for_gpus(prepare_operator, proxy, kube, submit):
    prepare_operator(proxy).start().wait_until_ready()
    create_claim(kube, "own", **BOUND)
    create_claim(kube, "other")
    wait_for_only(submit(**WITH_GPU, workspace={"claimName": "own"}), "load")
    assert len([path for method, path in proxy.writes() if method == "POST" and path.endswith("/statefulsets")]) == 1
