"""deploy/local/demo: Helm installs the operator, and two learners train one network, from S3 to S3."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import CHECKOUT
from harness.local_cluster import Bucket
from harness.process import is_sanitized


@pytest.fixture
def operator(cluster):
    """The demo installs its own."""
    yield
    cluster.kube.kubectl("delete", "trainingjob", "fashion", "--ignore-not-found")
    cluster.command("uninstall")


def output_of_the_demo():
    """.ci/run has run it already, as the README does, and names the file that holds its output."""
    if path := os.environ.get("FFDL_DEMO_OUTPUT"):
        return Path(path).read_text()
    demo = subprocess.run([CHECKOUT / "deploy/local/demo"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert demo.returncode == 0, demo.stdout
    return demo.stdout


@pytest.mark.slow
@pytest.mark.disruptive
def test_the_demo_trains_a_model_and_leaves_a_small_operator(cluster):
    output = output_of_the_demo()

    ((real, stand_ins),) = re.findall(r"^demo: real: (.*)\. Stand-ins: (.*)", output, re.MULTILINE)
    assert ("the nodes" in stand_ins, "the kubelets" not in real) == (cluster.has_stand_ins(),) * 2
    phases = re.findall(r"^ *\d+ s  (\w+)", output, re.MULTILINE)
    assert "Running" in phases and phases[-1] == "Completed"
    assert float(re.search(r"test accuracy: ([\d.]+)%", output)[1]) >= 84
    assert Bucket("models").get(re.search(r"model: s3://models/(\S+)", output)[1]).startswith(b"PK")

    if not is_sanitized("ffdl-operator"):
        (pod,) = cluster.operator_pods()
        metrics = cluster.system.request(
            "GET", cluster.system.path("Pod", f"{pod['metadata']['name']}:8080", "proxy/metrics")
        )
        assert float(re.search(r"^process_resident_memory_bytes (\S+)", metrics, re.MULTILINE)[1]) <= 16 << 20
