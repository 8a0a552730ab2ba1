"""The operator tells webhooks, whose receiver is a stand-in for Slack on loopback."""

import pytest

from harness import free_port, wait_for
from harness.chart import render_chart
from harness.slack import slack_at
from harness.sweeps import Sweep, training_sweep

pytest_plugins = ["operator_fixtures", "stand_in_helpers"]

TOKEN = "B0-secret-token"


@pytest.fixture
def receiver():
    with slack_at("127.0.0.1") as server:
        yield server


@pytest.mark.usefixtures("controllers")
def test_ends_and_warnings_are_told_once_beside_dead_receivers(prepare_operator, receiver, kube, submit, run_pods):
    base = f"http://127.0.0.1:{receiver.server_port}"
    addresses = {"team": base, "silent": f"{base}/silent", "dead": f"http://127.0.0.1:{free_port()}"}
    operator = prepare_operator(notifications={name: {"secretName": "hooks"} for name in [*addresses, "unset"]})
    for name, address in addresses.items():
        operator.config.with_name(f"webhook-{name}").write_text(f"{address}/{TOKEN}\n")
    operator.start().wait_until_ready()

    def await_news(*headlines):
        wanted = sorted(headline.replace("/", f"{kube.namespace}/") for headline in headlines)
        wait_for(wanted, lambda: sorted(receiver.headlines), lambda told: told == wanted)
        receiver.headlines.clear()

    job = submit("good", script="true", results={"discard": True})
    (helper,) = run_pods(job, 1)
    job.wait_for("Running")
    helper.update(warnings=[{"reason": "ResultsConflict", "message": "<!channel>"}])
    Sweep(kube, training_sweep("search", {"framework": {"name": "torch7"}}))
    job.wait_for(warningSummary="ResultsConflict")
    helper.end(0)
    job.wait_for("Completed")
    await_news(
        "Job /good has a warning: ResultsConflict", "Job /good completed", "Sweep /search failed: InvalidTemplate"
    )

    metrics = operator.get("/metrics")[1]
    assert 'ffdl_notifications_total{webhook="dead",result="retried"} 0' not in metrics
    assert 'ffdl_notifications_total{webhook="dead",result="sent"} 0' in metrics
    assert operator.stop() == 0
    assert "the connection was refused" in operator.output() and "check its secretName" in operator.output()
    assert TOKEN not in operator.output() + metrics and base not in operator.output()

    operator.start().wait_until_ready()
    submit("bad", script="true", framework={"name": "torch7"}).wait_for("Failed")
    await_news("Job /bad failed: InvalidSpec")


def test_the_chart_mounts_each_address_beside_the_configuration(kube):
    webhooks = {"team": {"secretName": "hooks"}, "ops": {"secretName": "hooks", "secretKey": "pager"}}
    bodies = render_chart(kube.namespace, {"crds": {"install": False}, "notifications": webhooks})
    (deployment,) = [kube.apply(body) for body in bodies if body["kind"] == "Deployment"]
    (volume,) = deployment["spec"]["template"]["spec"]["volumes"]
    assert volume["projected"]["sources"] == [
        {"configMap": {"name": "ffdl-operator"}},
        {"secret": {"name": "hooks", "optional": True, "items": [{"key": "pager", "path": "webhook-ops"}]}},
        {"secret": {"name": "hooks", "optional": True, "items": [{"key": "url", "path": "webhook-team"}]}},
    ]
