"""The dashboard in Chromium, with jobs that really run."""

import re
import tarfile
from pathlib import Path

import pytest
import yaml

from harness import wait_for
from harness.dashboard import MARKUP, button, card, element_count, expect, reporting_work, rows
from harness.jobs import BUSYBOX, Job, training_job

pytest_plugins = ["harness.dashboard_fixtures"]

# Attempt 1 gets to step 3 and waits. Attempt 2 goes back to step 2, as from a checkpoint, and ends when told.
SCRIPT = r"""
report() { echo "{\"step\": $1, \"totalSteps\": 4, \"loss\": $2, \"$MARKUP\": $3}" >>"$FFDL_METRICS_FILE"; }
await() { until [ -e "/mnt/data/signals/$1" ]; do sleep 0.1; done; }
echo "learner $LEARNER_ID says $MARKUP"
if [ "$FFDL_ATTEMPT" = 1 ]; then
  report 1 0.9 1; report 2 0.8 '"NaN"'; report 3 0.7 3
  [ "$LEARNER_ID" != 1 ] || echo weights >"$CHECKPOINT_DIR/last"
  await more
  printf '10%%\r\033[32m100%%\033[0m\r\n'
  await never
fi
report 2 0.5 2; report 4 0.25 4
[ "$LEARNER_ID" = 1 ] || exit 0
seq 100000 | sed 's/^/line /'
seq 1000000 >"$RESULT_DIR/model"
"""


def submit_in(page, manifest):
    button(page, "New job").click()
    page.get_by_label("Manifest").fill(yaml.safe_dump(manifest))
    button(page, "Submit").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(manifest["metadata"]["name"])


def read_off(chart, key):
    chart.press(key)
    return expect(chart.locator(".readout"))


def test_a_job_from_submission_to_deletion(page, dashboard, kube, bucket, host_folder):
    signals = {"name": "signals", "hostPath": {"path": str(host_folder)}}
    spec = {"script": SCRIPT, "learners": 2, "env": [{"name": "MARKUP", "value": MARKUP}], "data": [signals]}
    page.goto(dashboard.address)
    submit_in(page, training_job("fit", results=bucket.source(), **spec))
    job = Job(kube, kube.get("TrainingJob", "fit"))
    phase, log = page.locator(".heading .phase"), page.get_by_role("log")
    expect(phase).to_have_text("Running")
    expect(card(page, "Learners").locator("li")).to_contain_text(["learner 1 Running", "learner 2 Running"])

    expect(log).to_contain_text(f"learner 1 says {MARKUP}")
    (host_folder / "more").touch()
    expect(log.locator(".line").last).to_have_text("100%")
    expect(page.locator("figcaption")).to_have_text([f"{MARKUP} 3", "loss 0.7"])
    loss = page.get_by_role("slider", name="loss")
    read_off(loss, "ArrowLeft").to_have_text(re.compile(r"step 2\s*loss 0\.8"))
    page.get_by_role("combobox", name="Log of").select_option("learner 2")
    expect(log).to_contain_text("learner 2 says")
    page.get_by_role("combobox", name="Log of").select_option("learner 1")

    button(page, "Read now").click()
    expect(card(page, "Stacks").locator("pre")).to_contain_text("learner 2")

    button(page, "Suspend").click()
    expect(phase).to_have_text("Suspended")
    with reporting_work(page, "resume, and take in 100,000 lines"):
        button(page, "Resume").click()
        expect(phase).to_have_text("Completed")
        expect(log.get_by_text("line 100000")).to_be_attached()
    expect(card(page, "Attempts").locator("li")).to_contain_text(["Attempt 2 Succeeded", "Attempt 1 Suspended"])
    expect(page.locator("figcaption").last).to_have_text("loss 0.25")
    read_off(loss, "End").to_have_text(re.compile(r"step 4\s*loss 0\.25"))
    read_off(loss, "ArrowLeft").to_have_text(re.compile(r"step 2\s*loss 0\.5"))

    button(page, "List all").click()
    expect(card(page, "Checkpoints")).to_contain_text(re.compile("Generation 1 Resumes from here .*8 B.*attempt 1"))

    expect(card(page, "Log")).to_contain_text("100,007 lines")
    assert element_count(page) < 1000
    with reporting_work(page, "jump to their start"):
        log.press("Home")
        expect(log.locator(".line").first).to_contain_text("attempt 1 started")
    expect(page.get_by_label("Follow")).not_to_be_checked()
    with reporting_work(page, "search them"):
        page.get_by_label("Search the log").fill("LINE 9999")
        expect(card(page, "Log")).to_contain_text("11 of 100,007 lines")
    assert page.locator("main img").count() == 0

    with page.expect_download() as saving:
        button(page, "Download").click()
    assert saving.value.suggested_filename == "fit.tar"
    with tarfile.open(saving.value.path()) as archive:
        model = archive.extractfile(f"{Path(job.status()['resultsLocation']).name}/model").read()
    assert model == "".join(f"{number}\n" for number in range(1, 1000001)).encode()
    assert dashboard.request("GET", saving.value.url.removeprefix(dashboard.origin)).status == 410

    button(page, "Delete").click()
    button(page.get_by_role("dialog"), "Delete").click()
    expect(page.get_by_text("No jobs yet")).to_be_visible()
    assert job.get() is None
    wait_for("the dashboard's children to end", dashboard.children, lambda left: not left)


def test_the_learner_that_failed_the_one_that_reports_and_a_rerun(page, dashboard, kube):
    script = r"""
    if [ "$LEARNER_ID" = 2 ]; then
      for step in 1 2 3; do echo "{\"step\": $step, \"loss\": $((6 / step))}" >>"$FFDL_METRICS_FILE"; done
    fi
    [ "$LEARNER_ID" = 3 ] || exit 0
    seq 60; echo "ValueError: no such column"; exit 1
    """
    page.goto(dashboard.address)
    submit_in(page, training_job("fit", script=script, learners=3, results={"discard": True}))
    expect(page.locator(".heading .phase")).to_have_text("Failed")
    expect(page.get_by_role("alert").first).to_contain_text(re.compile(r'of learner 3 in .*column"\.learner 3 · on'))
    job = Job(kube, kube.get("TrainingJob", "fit"))
    wait_for("the pods to go", lambda: not job.pods())
    page.reload()
    expect(page.get_by_role("combobox", name="Log of")).to_have_value("learner-3")
    expect(page.get_by_role("log").get_by_text("ValueError: no such column")).to_be_in_viewport()
    expect(page.get_by_role("combobox", name="Metrics of")).to_have_value("learner-2")
    expect(page.get_by_role("slider", name="loss")).to_have_attribute("aria-valuemax", "2")

    button(page, "Rerun").click()
    page.get_by_label("Name").fill("fit")
    button(page.get_by_role("dialog"), "Rerun").click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("give it another name")
    page.get_by_label("Name").clear()
    button(page.get_by_role("dialog"), "Rerun").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("fit-2")
    expect(page.locator(".heading")).to_contain_text("Rerun of fit")
    assert kube.get("TrainingJob", "fit-2")["spec"]["script"] == script


@pytest.mark.slow
def test_the_sample_keeps_its_curve(page, dashboard, kube):
    page.goto(dashboard.address)
    button(page, "New job").click()
    manifest = page.get_by_label("Manifest")
    manifest.fill(manifest.input_value().replace("docker.io/library/busybox", BUSYBOX))
    button(page, "Submit").click()
    expect(page.locator(".heading .phase")).to_have_text("Completed")
    job = Job(kube, kube.get("TrainingJob", "hello"))
    wait_for("the pod to go", lambda: not job.pods())
    for _ in ("as it was left", "when it is opened again"):
        expect(page.get_by_role("slider", name="loss")).to_have_attribute("aria-valuemax", "19")
        expect(card(page, "Metrics").locator(".notice")).to_have_count(0)
        page.reload()


@pytest.mark.slow
@pytest.mark.disruptive
@pytest.mark.chart(queues={"main": {"gpus": 6}}, defaultQueue="main")
def test_gpus_are_counted_however_they_are_asked_for(page, dashboard, submit):
    def add(name, **spec):
        return submit(name, script="sleep 600", excludeNodes=["node2"], **spec)

    learner = {"name": "learner", "resources": {"limits": {"nvidia.com/gpu": 1}}}
    add("extended", resources={"extended": {"nvidia.com/gpu": 2}}).wait_for("Running")
    add("template", learners=2, podTemplate={"spec": {"containers": [learner]}}).wait_for("Running")
    add("after", resources={"gpus": 1}, after=[{"name": "extended"}])
    add("queued", resources={"gpus": 3, "gpuType": "Stand-In-A"})
    page.goto(dashboard.address)
    expect(rows(page).filter(has_text="WaitingForJob")).to_be_visible()
    page.get_by_role("link", name="GPUs 4 held 3 queued").click()
    expect(card(page, "By type").locator("li")).to_have_text(["Stand-In-A 4 held, 3 queued"])
    expect(card(page, "By queue").locator("li")).to_have_text(["main 4 held, 3 queued"])


def test_a_sweep_its_failed_trial_and_a_comparison(page, dashboard, bucket):
    script = r"""
    for step in 1 2; do echo "{\"step\": $step, \"loss\": $((WIDTH * 2 / step))}" >>"$FFDL_METRICS_FILE"; done
    [ "$WIDTH" != 1 ] || { echo "too narrow"; exit 3; }
    """
    spec = {
        "template": {"spec": {"image": BUSYBOX, "script": script, "results": bucket.source()}},
        "parameters": [{"name": "WIDTH", "values": [1, 20, 30]}, {"name": "DAY", "values": [20240101]}],
        "objective": {"metric": "loss", "direction": "Minimize"},
        "parallelTrials": 3,
    }
    page.goto(dashboard.address)
    submit_in(page, {"apiVersion": "ffdl.dev/v1", "kind": "TrainingSweep", "metadata": {"name": "width"}, "spec": spec})
    expect(page.locator(".heading .phase")).to_have_text("Completed")
    expect(page.locator(".figure")).to_contain_text(["3/3 1 failed", "Best loss20", "Best DAY20240101", "Best WIDTH20"])
    chart = page.get_by_role("slider", name="loss of 3 jobs")
    chart.press("Home")
    expect(chart.locator(".readout b")).to_have_text(["60", "40", "2"])
    rows(page).last.get_by_role("checkbox").check()
    expect(page.get_by_role("slider", name="loss of 1 job")).to_be_visible()

    rows(page).filter(has_text="Failed").get_by_role("link").click()
    expect(page.get_by_role("alert")).to_contain_text("exit code 3")
    expect(page.get_by_role("alert").locator("pre")).to_contain_text("too narrow")

    page.keyboard.press("1")
    button(page, "Completed 2").click()
    page.get_by_label("Select all").check()
    button(page, "Compare").click()
    button(page, "Last").click()
    expect(rows(page).locator("b")).to_have_text(["20", "30"])
    expect(page.get_by_role("slider", name="loss of 2 jobs")).to_be_visible()
