"""deploy/local/demo: Helm installs the operator, and two learners train one network, from S3 to S3."""

import re
import subprocess

import pytest

from harness import CHECKOUT
from harness.local_cluster import Bucket
from harness.process import is_sanitized


@pytest.fixture
def operator(cluster, tier_values):
    """The demo installs its own."""
    yield
    cluster.kube.kubectl("delete", "trainingjob", "fashion", "--ignore-not-found")
    cluster.command("uninstall")


@pytest.mark.disruptive
def test_the_demo_trains_a_model_and_leaves_a_small_operator(cluster):
    demo = subprocess.run([CHECKOUT / "deploy/local/demo"], capture_output=True, text=True)
    assert demo.returncode == 0, demo.stdout + demo.stderr

    phases = re.findall(r"^ *\d+ s  (\w+)", demo.stdout, re.MULTILINE)
    assert "Running" in phases and phases[-1] == "Completed"
    assert float(re.search(r"test accuracy: ([\d.]+)%", demo.stdout)[1]) >= 84
    assert Bucket("models").get(re.search(r"model: s3://models/(\S+)", demo.stdout)[1]).startswith(b"PK")

    if not is_sanitized("ffdl-operator"):
        (pod,) = cluster.operator_pods()
        metrics = cluster.system.request(
            "GET", cluster.system.path("Pod", f"{pod['metadata']['name']}:8080", "proxy/metrics")
        )
        assert float(re.search(r"^process_resident_memory_bytes (\S+)", metrics, re.MULTILINE)[1]) <= 16 << 20
