"""A real Prometheus scrapes the operator while jobs run."""

import json
import math
import re

import pytest

from harness.prometheus import MONITORING, Prometheus, promtool

DASHBOARD = json.loads((MONITORING / "dashboard.json").read_text())
GPU = "example.com/none"  # no node has it, so the real GPUs stay free for other tests

TRAINING = """
    echo '{"step": 1, "totalSteps": 4, "loss": 0.5}' >>"$FFDL_METRICS_FILE"
    exec sleep 600
"""


@pytest.fixture
def prometheus(operator, kube, tmp_path):
    server = Prometheus(tmp_path, operator.port, kube.namespace).start()
    try:
        server.wait_until("a scrape", lambda: server.values("ffdl_leader"), tolerate=OSError, timeout=60)
        yield server
    finally:
        server.kill()


def as_grafana_sends(query, namespace):
    variables = {"$namespace": namespace, "$metric": "loss", "$__rate_interval": "5m", "$__range": "6h"}
    return re.sub(r"\$\w+", lambda variable: variables[variable[0]], query)


@pytest.mark.chart(queues={"team": {"jobs": 3, "gpus": 2}}, defaultQueue="team", metrics={"perJob": True})
def test_every_query_of_the_dashboard_returns_data(kube, submit, operator, prometheus):
    def panels_without_data():
        return [
            panel["title"]
            for panel in DASHBOARD["panels"]
            for target in panel.get("targets", [])
            if not any(map(math.isfinite, prometheus.values(as_grafana_sends(target["expr"], kube.namespace))))
        ]

    gpus = {"gpus": 2, "gpuResource": GPU}
    training = submit("training", script=TRAINING, terminationGracePeriodSeconds=1)
    failing = submit("failing", script="exit 1", backoffLimit=1)
    submit("unplaced", script="true", resources=gpus).wait_for("Pending")
    submit("queued", script="true", resources=gpus).wait_for("Queued")
    training.wait_for("Running")
    kube.delete("Pod", training.pods()[0]["metadata"]["name"])
    training.wait_for("Running", disruptions=1)
    failing.wait_for("Failed")

    prometheus.wait_until("data in every panel", panels_without_data, accept=lambda left: not left, interval=0.5)
    expected = {
        'sum(ffdl_jobs{phase="Running"})': [1],
        'sum(ffdl_gpus{state="held"})': [0],
        'sum(ffdl_gpus{state="queued"})': [4],  # for a node, and for room in the queue
        'ffdl_jobs_finished_total{phase="Failed", reason="CommandFailed"}': [1],
        'ffdl_restarts_total{reason="CommandFailed"}': [1],
        'ffdl_disruptions_total{reason="PodDeleted"}': [1],
        'ffdl_training_progress_ratio{training_job="training"}': [0.25],
        'ffdl_training_metric{training_job="training", metric="loss"}': [0.5],
        'count(ALERTS{alertname="FfdlJobsCannotStart", alertstate="pending", reason="NoGPUNodes"})': [1],
    }
    prometheus.wait_until(
        "the true values", lambda: {query: prometheus.values(query) for query in expected}, accept=expected.__eq__
    )
    assert sum(prometheus.values("ffdl_job_seconds")) > 0
    finished = failing.status()["goodput"]["seconds"]
    assert {
        state: prometheus.values(f'ffdl_finished_job_seconds_total{{state="{state}"}}')[0] for state in finished
    } == finished
    for variable in (each for each in DASHBOARD["templating"]["list"] if each["type"] == "query"):
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        assert prometheus.api(f"label/{label}/values", **{"match[]": as_grafana_sends(series, kube.namespace)})

    served = operator.get("/metrics")[1]
    promtool("check", "metrics", input=served)
    assert set(re.findall(r"ffdl_\w+", (MONITORING / "alerts.yaml").read_text())) <= set(re.findall(r"\w+", served))
    page = (MONITORING.parents[1] / "docs/monitoring.md").read_text()
    assert not [name for name in re.findall(r"^# TYPE (\w+)", served, re.MULTILINE) if f"`{name}`" not in page]
