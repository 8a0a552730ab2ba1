"""Other projects' CRDs, which this repository does not hold. docs/contributing.md says where they come from."""

import os
from pathlib import Path

import pytest

from .kube import ApiError
from .waiting import wait_for


def assert_accepted_under_its_crd(kube, body):
    """Skips the test unless $FFDL_FOREIGN_CRDS names a folder of files such as mlops.seldon.io_models.yaml."""
    if not (folder := os.environ.get("FFDL_FOREIGN_CRDS")):
        pytest.skip("FFDL_FOREIGN_CRDS is not set")
    group, plural = body["apiVersion"].partition("/")[0], body["kind"].lower() + "s"
    crd = Path(folder, f"{group}_{plural}.yaml")
    path = f"/apis/{body['apiVersion']}/namespaces/{kube.namespace}/{plural}"
    kube.kubectl("create", "--filename", crd)
    try:
        wait_for(f"{plural} to be served", lambda: kube.request("GET", path), tolerate=ApiError)
        assert kube.request("POST", path, body, dryRun="All", fieldValidation="Strict")["kind"] == body["kind"]
        with pytest.raises(ApiError, match="unknown field"):
            misspelt = body | {"spec": body["spec"] | {"misspelt": 1}}
            kube.request("POST", path, misspelt, dryRun="All", fieldValidation="Strict")
    finally:
        kube.kubectl("delete", "CustomResourceDefinition", f"{plural}.{group}")
