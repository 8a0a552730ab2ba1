"""The API tier: a real control plane on loopback. It needs no root, and no pod ever runs."""

import pytest

from harness.control_plane import ControlPlane


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory):
    plane = ControlPlane(tmp_path_factory.mktemp("control-plane"))
    try:
        plane.start()
        yield plane
    finally:
        plane.stop()


@pytest.fixture(scope="session")
def admin(control_plane):
    return control_plane.kube


@pytest.fixture
def bare(tmp_path_factory):
    """An API server of the test's own, with no CRD."""
    plane = ControlPlane(tmp_path_factory.mktemp("bare"))
    try:
        plane.etcd.start()
        plane.start_apiserver()
        yield plane.kube
    finally:
        plane.stop()


@pytest.fixture(scope="module")
def controllers(control_plane):
    """Runs the controller manager for the rest of the module: StatefulSets get pods, and orphans are collected."""
    # Tests bind pods to nodes that do not exist, which this one would delete after 40 s.
    control_plane.controller_manager.command.append("--controllers=*,-pod-garbage-collector-controller")
    try:
        control_plane.start_controllers()
        yield
    finally:
        control_plane.controller_manager.kill()


@pytest.fixture
def operator(start_operator):
    return start_operator()
