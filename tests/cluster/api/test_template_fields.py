"""What the CRD leaves to Kubernetes in a pod template is known to us, and a mistake in it is named."""

import pytest
import yaml

from harness import CHECKOUT
from harness.scripts import on_the_learner


def fields_of(admin, kind):
    schemas = admin.request("GET", "/openapi/v3/api/v1")["components"]["schemas"]
    return schemas[f"io.k8s.api.core.v1.{kind}"]["properties"].keys()


def test_each_field_of_this_servers_containers_has_a_stated_effect(admin):
    stated = yaml.safe_load((CHECKOUT / "tests/unit/job/fields.yaml").read_text())["untyped"]["containers"]
    present = fields_of(admin, "Container") - {"lifecycle"}
    present |= {f"lifecycle.{field}" for field in fields_of(admin, "Lifecycle")}
    assert sorted(present - set(stated)) == []


@pytest.mark.parametrize(
    ("spec", "named"),
    [
        ({"podTemplate": on_the_learner(workdir="/src")}, "workdir"),
        ({"podTemplate": on_the_learner(resources={"limit": {"cpu": 1}})}, "resources.limit"),
        ({"roles": [{"name": "ps", "podTemplate": {"spec": {"securityContext": {"runasUser": 1}}}}]}, "runasUser"),
        ({"podTemplate": on_the_learner(tty=True)}, "spec.podTemplate.spec.containers[0].tty"),
    ],
)
def test_a_misspelt_or_idle_field_fails_the_job_by_name(operator, submit, spec, named):
    assert named in submit(script="true", **spec).wait_for("Failed", reason="InvalidSpec")["message"]


def test_a_job_that_is_edited_into_an_idle_field_is_warned_until_that_is_undone(operator, submit):
    job = submit(script="true", suspend=True)
    job.wait_for("Suspended")
    job.edit(resources={"gpuType": "H100"})
    assert "spec.resources.gpuType" in job.wait_for(warningSummary="FieldIgnored")["warnings"][0]["message"]
    job.edit(resources={"gpus": 1})
    job.wait_for("Suspended", warningSummary=None)


def test_a_sweep_whose_template_hides_a_parameter_makes_no_trial(kube, operator):
    template = {"image": "x", "script": "true", "podTemplate": on_the_learner(env=[{"name": "RATE", "value": "1"}])}
    spec = {"template": {"spec": template}, "parameters": [{"name": "RATE", "values": [1, 2]}]}
    spec["objective"] = {"metric": "loss", "direction": "Minimize"}
    kube.create({"apiVersion": "ffdl.dev/v1", "kind": "TrainingSweep", "metadata": {"name": "sweep"}, "spec": spec})
    sweep = kube.wait_for("TrainingSweep", "sweep", lambda sweep: sweep.get("status", {}).get("phase") == "Failed")
    assert sweep["status"]["reason"] == "InvalidTemplate" and "spec.env[RATE]" in sweep["status"]["message"]
    assert kube.list("TrainingJob") == []
