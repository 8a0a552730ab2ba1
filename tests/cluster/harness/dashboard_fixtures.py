"""Fixtures for `kubectl ffdl ui` and a real Chromium. A test file names this module in its `pytest_plugins`."""

import os
import re
import shutil

import pytest

from .dashboard import PATIENCE, Dashboard
from .process import CHECKOUT, program


@pytest.fixture
def start_dashboard(kube, evidence, tmp_path_factory):
    """start_dashboard("-A", kubeconfig=path) serves the test's namespace, by default as the administrator."""
    started = []

    def start(*options, kubeconfig=kube.kubeconfig, **env):
        command = [program("kubectl-ffdl"), "ui", f"--kubeconfig={kubeconfig}", f"--namespace={kube.namespace}"]
        command += [*options, *([] if "BROWSER" in env else ["--no-browser"])]
        log = tmp_path_factory.mktemp("dashboard") / "log"
        dashboard = Dashboard(command, log, env).start()
        started.append(dashboard)
        evidence[f"dashboard {len(started)}"] = dashboard.output
        return dashboard.wait_until_serving()

    yield start
    assert [dashboard.stop() for dashboard in started] == [0] * len(started)


@pytest.fixture
def dashboard(start_dashboard):
    return start_dashboard()


@pytest.fixture
def shell_program(tmp_path):
    """Makes a program of a shell script, to stand in for a browser or for the commands that the dashboard runs."""

    def make(script):
        path = tmp_path / "program"
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return str(path)

    return make


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    executable = shutil.which("chromium")
    assert executable, "chromium is not on the PATH; run: deploy/local/tools browser"
    offline = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
    offline += ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        is_root = os.geteuid() == 0
        browser = playwright.chromium.launch(
            executable_path=executable, args=["--disable-gpu", *offline], chromium_sandbox=not is_root
        )
        yield browser
        browser.close()


@pytest.fixture
def page(chromium, evidence, request):
    """A tab. The test fails if a script throws, breaks the security policy, or asks for anything off this machine."""
    context = chromium.new_context(viewport={"width": 1280, "height": 800})
    context.set_default_timeout(PATIENCE)
    tab = context.new_page()
    faults = []
    tab.on("pageerror", lambda error: faults.append(error.stack))
    tab.on("console", lambda line: re.search("Content Security|Trusted", line.text) and faults.append(line.text))
    tab.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or faults.append(sent.url))

    def describe():
        picture = CHECKOUT / "build/screenshots" / f"{request.node.originalname}.png"
        tab.screenshot(path=picture)
        return f"{picture}\n{faults}\n{tab.inner_text('body')[:3000]}"

    evidence["the page"] = describe
    yield tab
    del evidence["the page"]
    context.close()
    assert not faults
