"""The dashboard in Chromium. No operator runs here: the tests write each status themselves."""

import functools
import http.server
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_for
from harness.dashboard import MARKUP, button, card, element_count, expect, is_unclipped, reporting_work, rows
from harness.jobs import BUSYBOX, training_job

pytest_plugins = ["harness.dashboard_fixtures"]


def set_status(kube, name, **status):
    kube.patch("TrainingJob", name, {"status": status}, "status")


def test_a_thousand_jobs_by_keyboard(page, dashboard, kube):
    page.goto(dashboard.address)
    expect(page.get_by_text("No jobs yet")).to_be_visible()
    assert dashboard.token not in page.url
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(kube.create, [training_job(f"job-{number}", script="true") for number in range(1000)]))
    expect(page.locator("output")).to_have_text("1,000 jobs")
    with reporting_work(page, "load 1,000 jobs"):
        page.reload()
        expect(page.locator("output")).to_have_text("1,000 jobs")
    with reporting_work(page, "sort them"):
        button(page, "Name").press("Enter")
        expect(rows(page).first).to_contain_text("job-0")

    cursor = page.locator("tr.cursor .name")
    page.keyboard.press("j")
    with reporting_work(page, "move a page down", times=10):
        for _ in range(10):
            page.keyboard.press("PageDown")
        expect(cursor).to_be_in_viewport()
    page.keyboard.press("End")
    page.keyboard.press("k")
    expect(cursor).to_have_text("job-998")
    expect(cursor).to_be_in_viewport(ratio=1)
    assert element_count(page) < 1000

    set_status(kube, "job-998", phase="Failed", reason="OutOfMemory", message=MARKUP)
    expect(page.locator("tr.cursor")).to_contain_text(f"OutOfMemory {MARKUP}")
    button(page, "Failed 1").press("Enter")
    expect(rows(page)).to_have_count(1)
    page.keyboard.press("/")
    page.keyboard.type("nothing")
    button(page, "Clear the filters").press("Enter")
    expect(page.locator("output")).to_have_text("1,000 jobs")

    page.keyboard.press("/")
    with reporting_work(page, "type a letter into the filter", times=6):
        page.keyboard.type("JOB-12")
        expect(page.locator("output")).to_have_text("11 of 1,000 jobs")
    for key in ("ArrowDown", "Home", "Space", "ArrowDown", "x"):
        page.keyboard.press(key)
    button(page, "Suspend").press("Enter")
    expect(page.get_by_text("Suspended 2 jobs")).to_be_visible()
    assert [job["metadata"]["name"] for job in kube.list("TrainingJob") if job["spec"].get("suspend")] == [
        "job-12",
        "job-120",
    ]

    button(page, "Delete").press("Enter")
    expect(button(page, "Cancel")).to_be_focused()
    page.keyboard.press("Escape")
    expect(button(page, "Delete")).to_be_focused()
    for key in ("Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("output")).to_have_text("9 of 998 jobs")
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("job-121")
    assert page.locator("main img").count() == 0


def test_a_jobs_warnings_checkpoint_ranks_and_cause(page, dashboard, kube, submit):
    job = submit(script="true", learners=3, minLearners=2, spares=1)
    for ordinal in range(3):
        labels = {"ffdl.dev/job-uid": job.uid, "ffdl.dev/role": "learner"}
        metadata, spec = {"name": f"job-{ordinal}", "labels": labels}, {"containers": [{"name": "a", "image": BUSYBOX}]}
        kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    set_status(
        kube,
        "job",
        phase="Running",
        learners="2/3",
        spares="1/1",
        progress={"step": 20240101},
        metrics={"loss": "0.5"},
        warningSummary="ResultsIncomplete",
        warnings=[{"reason": "ResultsIncomplete", "message": f"{MARKUP} See `kubectl ffdl stacks`."}],
        checkpoint={"generation": 4, "step": 1200, "bytes": 3 << 29, "time": "2026-01-01T00:00:00Z"},
        attempts=[{"number": 2, "restoredGeneration": 3, "learners": 2, "ordinals": "0,2"}],
    )
    page.goto(dashboard.address)
    expect(rows(page)).to_contain_text("step 20,240,101ResultsIncomplete loss")
    page.get_by_role("link", name="job", exact=True).click()
    expect(page.locator(".notice").first).to_have_text(f"ResultsIncomplete {MARKUP} See Stacks on the job's page.")
    expect(card(page, "Checkpoints")).to_contain_text("Generation 4 Resumes from here step 1,200 · 1.5 GiB")
    expect(card(page, "Attempts")).to_contain_text("2 learners · from generation 3")
    expect(page.locator(".figure")).to_contain_text(["step 20,240,101", "2/3 elastic, 2 to 3 · spares ready 1/1"])
    pods = ["learner 1 Pending in pod job-0", "learner 2 Pending in pod job-2", "spare Pending in pod job-1"]
    expect(card(page, "Learners").locator("li")).to_contain_text(pods)

    message = "The command of learner 12 in pod llama-70b-finetune-c1665b4e60-11 exited with code 1, after "
    message += '"torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB".'
    set_status(kube, "job", phase="Failed", reason="CommandFailed", message=message, warningSummary=None)
    page.keyboard.press("1")
    expect(rows(page)).to_contain_text(re.compile('of learner 12 exited .* 2.00 GiB"'))
    assert is_unclipped(rows(page).locator(".lines")) and is_unclipped(page.locator(".grid"))


def test_a_jobs_timeline_shows_where_its_time_went(page, dashboard, kube, submit):
    states = ["queued", "starting", "training", "repeated", "stalled", "restarting", "training", "storing"]
    periods = list(zip(states, [600, 120, 3600, 400, 900, 2, 1800, 60], strict=True))
    goodput = {"summary": "78%", "gpuSeconds": 55056, "updateTime": "2026-01-01T12:00:00Z"}
    goodput["seconds"] = dict(periods) | {"training": 5400}
    goodput["timeline"] = [{"state": state, "seconds": seconds} for state, seconds in periods]
    submit(script="true")
    set_status(kube, "job", phase="Completed", goodput=goodput)
    assert re.search(r"78% +55056", kube.kubectl("get", "tj", "-o", "wide").stdout)
    page.goto(dashboard.address)
    page.get_by_role("link", name="job", exact=True).click()
    expect(card(page, "Goodput")).to_contain_text("78% of 15.3 GPU hours")
    expect(page.get_by_role("list", name="Totals")).to_contain_text("Training 1h 30m Repeated 6m 40s Stalled 15m")
    shown = page.get_by_role("list", name="Timeline").locator("li")
    expect(shown.nth(4)).to_have_accessible_name(re.compile("Stalled for 15m, from .*2026"))
    for width in (1360, 390):
        page.set_viewport_size({"width": width, "height": 860})
        boxes = [each.bounding_box() for each in shown.all()]
        assert boxes[2]["width"] == pytest.approx(2 * boxes[6]["width"], rel=0.05) and boxes[5]["width"] >= 3
        assert boxes[-1]["x"] + boxes[-1]["width"] < width


def test_gpus_and_queues_are_as_the_status_says(page, dashboard, kube, submit):
    def add(name, phase, queue, *types):
        submit(name, script="true")
        gpus = {amount: sum(each.get(amount, 0) for each in types) for amount in ("held", "queued")}
        set_status(kube, name, phase=phase, queue=queue, gpus=gpus | {"requested": 64, "types": types})

    add("running", "Running", "shared", {"name": "H100", "held": 8})
    add("half-placed", "Pending", "shared", {"name": "A100", "held": 1}, {"queued": 2})
    add("queued", "Queued", "research", {"name": "H100", "queued": 32})
    add("after-another", "Queued", None, {"name": "B200"})
    page.goto(dashboard.address)
    page.get_by_label("Queue", exact=True).select_option("shared")
    expect(rows(page)).to_have_count(2)
    page.get_by_role("link", name="GPUs 9 held 34 queued").click()
    types = ["H100 8 held, 32 queued", "A100 1 held, 0 queued", "no type known 0 held, 2 queued"]
    expect(card(page, "By type").locator("li")).to_have_text(types)
    expect(card(page, "By queue").locator("li")).to_have_text(["shared 9 held, 2 queued", "research 0 held, 32 queued"])
    expect(rows(page).locator(".name")).to_have_text(["running", "half-placed", "queued"])


def test_a_suspended_sweep_of_many_parameters(page, dashboard, kube):
    written = {"DAY": "20240101", "RATE": "1500.5", "VERSION": "1.10"} | {f"WIDE_{n}": "x" * 30 for n in range(6)}
    spec = {
        "template": {"spec": {"image": BUSYBOX, "script": "true"}},
        "parameters": [{"name": name, "values": [value]} for name, value in written.items()],
        "objective": {"metric": "validation/top_5_accuracy_ema", "direction": "Maximize"},
        "suspend": True,
    }
    sweep = kube.create({"apiVersion": "ffdl.dev/v1", "kind": "TrainingSweep", "metadata": {"name": "a"}, "spec": spec})
    trial = training_job("a-1", script="true", suspend=True)
    owner = {"apiVersion": "ffdl.dev/v1", "kind": "TrainingSweep", "name": "a", "uid": sweep["metadata"]["uid"]}
    trial["metadata"]["ownerReferences"] = [owner]
    uid = kube.create(trial)["metadata"]["uid"]
    kube.create(training_job("own", script="true", suspend=True))
    suspended = {"phase": "Suspended", "reason": "Suspended", "message": "Set spec.suspend to false to go on."}
    set_status(kube, "a-1", **suspended)
    best = {"trial": 1, "job": "a-1", "value": "0.875", "parameters": written}
    status = suspended | {"best": best, "trials": [best | {"uid": uid, "state": "Active"}]}
    kube.patch("TrainingSweep", "a", {"status": status}, "status")

    page.goto(dashboard.address)
    page.get_by_label("Select all").check()
    expect(rows(page)).to_contain_text(["Suspended Resume it to go on."])
    button(page, "Resume").click()
    expect(page.locator(".toasts span")).to_contain_text(["Resumed own", "Cannot resume a-1: Its sweep is suspended."])
    page.get_by_role("link", name="Sweeps").click()
    assert is_unclipped(rows(page).get_by_text("Maximize validation/top_5_accuracy_ema"))
    rows(page).get_by_role("link").click()
    expect(page.locator(".figure strong")).to_contain_text(["20240101", "1500.5", "1.10"])
    expect(rows(page).locator("td")).to_contain_text(["20240101", "1500.5", "1.10"])
    assert rows(page).get_by_text("0.875").bounding_box()["x"] < 1200
    rows(page).get_by_role("link").click()
    expect(card(page, "Parameters").locator("dd")).to_have_text(list(written.values()))
    expect(page.get_by_text("Resume the sweep to go on.").first).to_be_visible()
    expect(button(page, "Resume")).to_have_count(0)
    assert kube.get("TrainingJob", "a-1")["metadata"]["generation"] == 1


def test_submitting_names_a_mistake_and_reads_files_as_editors_save_them(page, dashboard, kube):
    manifest = "apiVersion: ffdl.dev/v1\nkind: TrainingJob\nmetadata: {name: %s}\n"
    manifest += f"spec:\n  image: {BUSYBOX}\n  script: |\n    echo é\n    true\n"
    page.goto(dashboard.address)
    button(page, "Submit the first job").click()
    button(page, "Check").click()
    expect(page.get_by_text(f"The cluster accepts this manifest, in namespace {kube.namespace}.")).to_be_visible()
    page.get_by_label("Manifest").fill("a: [")
    button(page, "Check").click()
    expect(page.get_by_role("alert")).to_have_text(re.compile("^line "))
    page.get_by_label("Manifest").fill(manifest % "wrong" + "  lerners: 2\n")
    page.get_by_label("Manifest").press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("lerners")
    assert kube.list("TrainingJob") == []
    page.keyboard.press("Escape")

    for encoding in ("utf-8", "utf-16-le", "utf-16-be"):
        saved = ("\ufeff" + manifest % encoding).replace("\n", "\r\n").encode(encoding)
        button(page, "New job").click()
        page.get_by_label("Open a file").set_input_files({"name": "job.YAML", "mimeType": "", "buffer": saved})
        expect(page.get_by_label("Manifest")).to_have_value(manifest % encoding)
        button(page, "Submit").click()
        expect(page.get_by_role("heading", level=1)).to_have_text(encoding)
        assert kube.get("TrainingJob", encoding)["spec"]["script"] == "echo é\ntrue\n"
    expect(page.get_by_text("The operator has not seen this job yet")).to_be_visible()

    button(page, "New job").click()
    button(page, "Submit").click()
    expect(page.get_by_role("alert")).to_contain_text("runs only once; give it another name, or delete the old one")

    # The test holds back the submission, and then the lists.
    held = []
    page.route(re.compile("/api/(submit|changes)"), lambda route: held.append(route))
    page.get_by_label("Manifest").fill(manifest % "late")
    button(page, "Submit").click()
    expect(button(page, "Cancel")).to_be_disabled()
    for _ in range(3):
        page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_contain_text("Submitting…")
    wait_for("both calls", lambda: page.evaluate("1") and len(held) == 2)
    submission, changes = sorted(held, key=lambda route: route.request.url, reverse=True)
    with page.expect_response("**/api/get"):
        submission.continue_()
    expect(page.locator("main")).to_have_text("Loading late…")
    changes.continue_()
    page.unroute_all()
    expect(page.get_by_role("heading", level=1)).to_have_text("late")
    page.goto(f"{dashboard.origin}/#/jobs/{kube.namespace}/never")
    expect(page.get_by_text("There is no job never")).to_be_visible()


def test_a_log_past_its_limits_and_commands_that_fail(page, start_dashboard, shell_program, kube, submit):
    stand_in = shell_program("""
        [ "$1" = logs ] || { echo "a notice" >&2; echo "error: $1 went wrong" >&2; exit 1; }
        seq 520000
        head -c 3000000 /dev/zero | tr '\\0' x
    """)
    submit(script="true")
    set_status(kube, "job", phase="Completed", resultsLocation="pvc://results/job")
    page.goto(start_dashboard(KUBECTL_FFDL_SELF=stand_in).address)
    page.get_by_role("link", name="job", exact=True).click()
    last = page.locator(".line").last
    expect(last).to_have_text("x" * 4000 + " …")
    expect(last).to_have_attribute("data-number", "520001")
    expect(card(page, "Log")).to_contain_text("download the job for the first")

    expect(page.get_by_role("alert")).to_have_text("Cannot read the metrics. metrics went wrong Try again")
    button(page, "Download").click()
    expect(page.get_by_text("Cannot download job: download went wrong")).to_be_visible()


@pytest.fixture
def open_job(page, start_dashboard, shell_program, kube, submit, tmp_path):
    """Opens a finished job's page. A stand-in for the commands gives these series, and then runs that script."""

    def open_with(series, script=""):
        fields = ("step", "value", "attempt", "time")
        listed = [
            {"name": name, "points": [dict(zip(fields, point, strict=False)) for point in points]}
            for name, points in series.items()
        ]
        (tmp_path / "metrics").write_text(json.dumps({"complete": True, "series": listed}))
        (tmp_path / "logs").write_text("the first line\n")
        submit(script="true")
        set_status(kube, "job", phase="Completed")
        stand_in = shell_program(f"cd {tmp_path}; cat $1\n{script}")
        page.goto(start_dashboard(KUBECTL_FFDL_SELF=stand_in).address)
        page.get_by_role("link", name="job", exact=True).click()

    return open_with


def test_what_a_log_lacks_is_said_while_it_holds_and_a_cut_log_goes_on(page, open_job, tmp_path):
    script = """
        printf 'job: Running\\nwarning: some of the %s are missing; name fewer, or give --attempt\\n' $1 >&2
        [ $1 = logs ] || exit 0
        echo 'warning: lost sight of job, and will keep trying: refused' >&2
        until [ -e back ]; do sleep 0.1; done
        echo 'job is in sight again.' >&2
        exec tail -f more
    """
    (tmp_path / "more").touch()
    open_job({"loss": [(1, 1)]}, script)
    expect(card(page, "Metrics").get_by_role("status")).to_have_text("some of the metrics are missing")
    expect(card(page, "Log").get_by_role("status")).to_contain_text("lost sight of job")
    (tmp_path / "back").touch()
    expect(card(page, "Log").get_by_role("status")).to_have_text("some of the logs are missing")

    page.route("**/api/*", lambda route: route.abort())
    expect(card(page, "Log").get_by_role("alert")).to_contain_text("does not answer")
    expect(page.locator(".line")).to_have_text(["the first line"])
    (tmp_path / "more").write_text("after the cut\n")
    page.unroute_all()
    expect(page.locator(".line")).to_have_text(["the first line", "after the cut"])
    expect(page.get_by_role("alert")).to_have_count(0)


RECORD_LABELS = """
    const { clearRect, fillText } = CanvasRenderingContext2D.prototype;
    Object.assign(CanvasRenderingContext2D.prototype, {
      clearRect(...given) { this.canvas.labels = []; clearRect.apply(this, given); },
      fillText(text, ...rest) { this.canvas.labels.push(text); fillText.call(this, text, ...rest); },
    });
"""


def test_every_value_is_drawn_unless_a_restart_replaced_it(page, open_job, kube):
    def at(seconds):
        return f"2026-01-{1 + seconds // 86400:02}T00:{seconds % 3600 // 60:02}:{seconds % 60:02}Z"

    values = [1, 99, 2, 3, 4, 5]
    page.add_init_script(RECORD_LABELS)
    open_job(
        {
            "epochs": [(n % 3, value, 1, at(n // 3)) for n, value in enumerate(values)],
            "same step": [(1 + n // 3, value, 1, at(0)) for n, value in enumerate(values)],
            "restarted": [(1, 5, 1, at(0)), (2, 99, 1, at(1)), (3, -7, 1, at(2)), (2, 4, 2, at(3)), (3, 3, 2, at(4))],
            "close": [(20240101 + n, 1500 + n / 1000, 1, at(n * 43200)) for n in range(6)],
        }
    )

    def read(name):
        chart = page.get_by_role("slider", name=name)
        found = []
        for key in ["Home"] + ["ArrowRight"] * int(chart.get_attribute("aria-valuemax")):
            chart.press(key)
            expect(chart).to_have_attribute("aria-valuenow", str(len(found)))
            found.append(float(chart.locator(".readout b").inner_text()))
        return found

    assert (read("epochs"), read("same step"), read("restarted")) == (values, values, [5, 4, 3])
    expect(page.locator(".remarks")).to_contain_text(re.compile("they are counted on.*the later values are drawn"))
    labels = page.get_by_role("slider", name="close").locator("canvas").evaluate("(canvas) => canvas.labels")
    assert len(set(labels)) == len(labels) and {"20,240,105", "1,500.002"} <= set(labels)
    page.get_by_label("Horizontal axis").select_option("By time")
    expect(page.locator(".remarks")).to_have_count(0)
    assert (read("epochs"), read("same step"), read("restarted")) == (values, values, [5, 99, -7, 4, 3])

    page.evaluate("(hash) => (location.hash = hash)", f"#/compare?jobs={kube.namespace}/job&metric=restarted")
    expect(rows(page).locator("td.numeric")).to_have_text(["3", "3", "5", ""])
    assert is_unclipped(page.locator(".grid"))
    page.get_by_label("Horizontal axis").select_option("By time")
    expect(rows(page).locator("td.numeric")).to_have_text(["3", "-7", "99", ""])


def test_series_with_no_steps_or_with_extreme_values_are_drawn(page, open_job):
    values = {
        "diverged": [1, 1e38, 1.7e308, "Infinity", "NaN"],
        "vanished": [1, 1e-30, 5e-324, 0, 0],
        "all but level": [0.1, 0.10000000000000002, 0.1, 0.1, 0.1],
        "large and level": [1e17, 1e17 + 16, 1e17, 1e17, 1e17],
        "negative": [-1, -2, -1e300, -4, -5],
    }
    series = {name: list(enumerate(each)) for name, each in values.items()}
    open_job(series | {"with no step given": [(0, value) for value in range(5)]})
    for is_logarithmic in (False, True):
        page.get_by_label("Log scale").set_checked(is_logarithmic)
        expect(page.locator(".chart[aria-valuemax='4'] canvas")).to_have_count(6)


def test_a_user_who_may_only_read_jobs_in_one_namespace(page, start_dashboard, kube, submit, tmp_path):
    submit("mine", script="true", description=MARKUP)
    kube.kubectl("create", "role", "reader", "--verb=get,list,watch", "--resource=trainingjobs")
    kube.kubectl("create", "rolebinding", "reader", "--role=reader", f"--serviceaccount={kube.namespace}:default")
    kubeconfig = kube.write_kubeconfig_for("default", tmp_path / "kubeconfig")

    page.goto(start_dashboard(kubeconfig=kubeconfig).address)
    page.get_by_role("link", name=f"mine {MARKUP}").click()
    expect(card(page, "Learners")).to_contain_text("pods is forbidden")
    button(page, "Suspend").click()
    expect(page.get_by_text(re.compile("Cannot suspend mine: .* is forbidden"))).to_be_visible()
    button(page, "New job").click()
    button(page, "Submit").click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("is forbidden")
    assert [job["metadata"]["generation"] for job in kube.list("TrainingJob")] == [1]

    page.goto(start_dashboard("-A", kubeconfig=kubeconfig).address)
    expect(page.get_by_text("Start the dashboard with -n NAMESPACE in place of -A.")).to_be_visible()


def test_all_namespaces_and_a_server_that_stops_and_comes_back(page, start_dashboard, new_namespace, kube, submit):
    other = new_namespace()
    submit("twin", script="true")
    other.create(training_job("twin", script="true"))
    first = start_dashboard("-A")
    page.goto(first.origin)
    expect(page.get_by_text("This page needs its token")).to_be_visible()
    page.goto(first.address)
    manifest = training_job("named", script="true")
    manifest["metadata"]["namespace"] = other.namespace
    button(page, "New job").click()
    page.get_by_label("Manifest").fill(json.dumps(manifest))
    button(page, "Submit").click()
    expect(card(page, "Details")).to_contain_text(other.namespace)
    page.get_by_role("link", name="Jobs").click()
    page.get_by_label("Filter jobs").fill("twin")
    expect(rows(page)).to_have_count(2)
    page.get_by_label("Select all").check()
    button(page, "Delete").click()
    listed = page.get_by_role("dialog").locator("li")
    expect(listed).to_have_count(2)
    assert set(listed.all_inner_texts()) == {f"In namespace {each.namespace}: twin" for each in (kube, other)}
    button(page, "Cancel").click()
    page.get_by_label("Namespace").select_option(other.namespace)
    expect(rows(page).locator(".name small")).to_have_text([other.namespace])

    button(page, "Use the dark theme").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 17, 23)")
    expect(rows(page)).to_have_count(1)

    first.stop()
    expect(page.get_by_role("alert")).to_contain_text("server does not answer")
    expect(rows(page)).to_have_count(1)
    second = start_dashboard(f"--port={first.port}")
    expect(page.get_by_text("This page needs its token")).to_be_visible()
    page.goto(second.address)
    expect(rows(page).locator(".name")).to_have_text(["twin"])


def test_another_site_in_the_same_browser_can_neither_read_nor_drive_it(page, dashboard, kube, submit, tmp_path):
    job = submit(script="true")
    page.goto(dashboard.address)
    expect(rows(page)).to_have_count(1)

    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        other = page.context.new_page()
        other.goto(f"http://127.0.0.1:{site.server_port}/")
        site.shutdown()
    target = {"kind": "TrainingJob", "namespace": kube.namespace, "name": job.name, "uid": job.uid}
    # Even a site that has learnt the token.
    outcomes = other.evaluate(
        """async ([origin, token, target]) => {
          const request = {method: "POST", headers: {Authorization: `Bearer ${token}`}, body: JSON.stringify(target)};
          const tries = await Promise.allSettled([
            fetch(`${origin}/api/changes`, request),
            fetch(`${origin}/api/delete`, request),
            fetch(`${origin}/api/delete`, {...request, mode: "no-cors"}),
          ]);
          const frame = Object.assign(document.createElement("iframe"), {src: `${origin}/#token=${token}`});
          await new Promise((onload) => document.body.append(Object.assign(frame, {onload})));
          return [localStorage.length, ...tries.map((each) => each.status)];
        }""",
        [dashboard.origin, dashboard.token, target],
    )
    assert outcomes == [0, "rejected", "rejected", "rejected"]
    # The driver learns a frame's address only during a call.
    wait_for("the frame to be refused", lambda: other.evaluate("1") and other.frames[1].url.startswith("chrome-error:"))
    assert job.get()

    other.goto(f"{dashboard.origin}/#token={'0' * 32}")
    expect(rows(other)).to_have_count(1)
