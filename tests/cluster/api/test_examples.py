"""The API server accepts every example as it is, and every YAML sample in the manual.

A sample that is only a part is tried as each thing that it could be a part of, and must be right as one of them.
"""

import re
import subprocess
import textwrap

import pytest
import yaml

from harness import CHECKOUT, ApiError
from harness.chart import CHART, merged, render_chart
from harness.jobs import training_job
from harness.manual import PAGES
from harness.process import program

# This server lacks these kinds. The tests of the examples that use them check them against their makers' schemas.
FOREIGN_GROUPS = ("mlops.seldon.io", "serving.kserve.io", "kustomize.toolkit.fluxcd.io")
SWEEP = {
    "apiVersion": "ffdl.dev/v1",
    "kind": "TrainingSweep",
    "metadata": {"name": "sweep"},
    "spec": {
        "template": {"spec": training_job(script="true")["spec"]},
        "parameters": [{"name": "A", "values": ["1"]}],
        "objective": {"metric": "loss", "direction": "Minimize"},
    },
}

FENCED = re.compile(r"^ *```ya?ml\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
HERE_DOCUMENT = re.compile(r"apply -f - <<'?(\w+)'?\n(.*?)^ *\1$", re.MULTILINE | re.DOTALL)


def samples():
    for page in [*PAGES, CHART / "templates/NOTES.txt"]:
        text = page.read_text()
        for found in [*FENCED.finditer(text), *HERE_DOCUMENT.finditer(text)]:
            line = text.count("\n", 0, found.start()) + 1
            yield pytest.param(textwrap.dedent(found.groups()[-1]), id=f"{page.relative_to(CHECKOUT)}:{line}")


def is_object(document):
    return isinstance(document, dict) and "apiVersion" in document


def is_foreign(body):
    return body["apiVersion"].split("/")[0] in FOREIGN_GROUPS


def try_create(kube, body):
    metadata = {key: value for key, value in body.get("metadata", {}).items() if key != "namespace"}
    assert kube.create(body | {"metadata": metadata}, dryRun="All")["kind"] == body["kind"]
    if body["kind"] == "TrainingSweep":  # whose own schema leaves the template to the job's
        try_create(kube, training_job() | {"spec": body["spec"]["template"]["spec"]})


def with_part(whole, part):
    """The part starts either at the object's top or within its spec."""
    return merged(whole, part if part.keys() <= {"metadata", "spec"} else {"spec": part})


def as_job(kube, part):
    job = with_part(training_job(), part)
    if "command" not in job["spec"]:
        job["spec"].setdefault("script", "true")
    try_create(kube, job)


def as_source(kube, part):
    as_job(kube, {"data": [{"name": "sample"} | part]})


def as_sweep(kube, part):
    try_create(kube, with_part(SWEEP, part))


def as_status(kube, part):
    if part.keys() != {"status"}:
        raise ValueError("it is more than a status")
    refusals = []
    for body in (training_job(script="true"), SWEEP):
        created = kube.create(body)
        path = kube.path(body["kind"], body["metadata"]["name"], "status")
        try:
            return kube.request("PUT", path, created | part, fieldValidation="Strict")
        except ApiError as refusal:
            refusals.append(refusal.message)
    raise ValueError(refusals)


def as_chart_values(kube, part):
    for body in render_chart(kube.namespace, {"crds": {"install": False}} | part):
        if not body["apiVersion"].startswith("monitoring.coreos.com/"):
            kube.create(body, dryRun="All")


def as_ffdl_manifest(kube, part):
    if not part.keys() & {"framework", "model_definition"}:
        raise ValueError("it names no framework")
    command = [program("kubectl-ffdl"), "import", "-"]
    result = subprocess.run(command, input=yaml.safe_dump(part), capture_output=True, text=True)
    if result.returncode:
        raise ValueError(result.stderr)
    for body in filter(None, yaml.safe_load_all(result.stdout)):
        try_create(kube, body)


def check_part(kube, part):
    refusals = []
    for reading in (as_job, as_source, as_sweep, as_status, as_chart_values, as_ffdl_manifest):
        try:
            return reading(kube, part)
        except (ApiError, ValueError) as refusal:
            refusals.append(f"{reading.__name__}: {refusal}")
    pytest.fail("\n".join(["the sample is right under no reading:", *refusals]))


def objects_of_examples():
    for path in sorted(CHECKOUT.glob("examples/**/*.yaml")):
        for body in filter(is_object, yaml.safe_load_all(path.read_text())):
            if not is_foreign(body):
                yield pytest.param(body, id=f"{path.relative_to(CHECKOUT)}:{body['kind']}")


@pytest.mark.parametrize("body", list(objects_of_examples()))
def test_an_example_is_accepted(admin, body):
    try_create(admin, body)


def test_every_image_is_named_with_its_registry():
    """CRI-O refuses a short name that several registries could serve."""
    paths = [*PAGES, *CHECKOUT.glob("examples/**/*.yaml"), CHART / "values.yaml", CHART / "templates/NOTES.txt"]
    paths.append(CHECKOUT / "src/dashboard/web/parts/submit.tsx")
    named = re.compile(r"(?:(?:^ *|[-{,] |\{)(?:image|gpuImage): |--image )([a-z][^\s,}`]*)", re.MULTILINE)
    images = {image for path in paths for image in named.findall(path.read_text())}
    assert "docker.io/pytorch/pytorch" in images
    assert [image for image in images if not re.match(r"(localhost|[^/]*[.:][^/]*)/", image)] == []


@pytest.mark.parametrize("text", list(samples()))
def test_a_sample_in_the_manual_is_accepted(kube, text):
    documents = list(filter(None, yaml.safe_load_all(text)))
    assert documents
    for document in documents:
        if is_object(document):
            try_create(kube, document)
        else:
            check_part(kube, document)


@pytest.mark.parametrize("part", [{"resources": {"gpu": 1}, "learners": 2}, {"status": {"phaze": "Running"}}])
def test_a_wrong_sample_is_noticed(kube, part):
    with pytest.raises(pytest.fail.Exception, match="unknown field"):
        check_part(kube, part)
