"""Metrics and progress, from the command's files through the real agent and helper to reports and the series."""

import json
import shlex
import sys
import time

import pytest

from harness import wait_for
from metrics_kit import latest, series, values_of

UNTIL_RELEASED = 'until [ -e "$JOB_STATE_DIR/go" ]; do sleep 0.02; done'


def emit(**record):
    return f'echo {shlex.quote(json.dumps(record))} >>"$FFDL_METRICS_FILE"'


def python(text):
    return f"#!{sys.executable}\nimport json, os, time\npath = os.environ['FFDL_METRICS_FILE']\n{text}"


def test_progress_is_reported_live_and_each_record_is_kept_once_across_a_helper_restart(new_pod):
    spec = {"milestones": {"metric": "loss", "steps": [5, 20, 99]}, "show": ["accuracy"]}
    first, second = emit(step=10, totalSteps=40, loss=0.5, lr=1), emit(step=40, loss=0.25, accuracy=0.9)
    pod = new_pod(f"{first}; {UNTIL_RELEASED}; {second}", setup={"metrics": spec})
    pod.begin()
    report = pod.until("milestones")
    assert (report["step"], report["totalSteps"], latest(report)) == (10, 40, {"loss": "0.5"})

    pod.helper.kill()
    (pod.job_dir / "go").touch()
    pod.start_helper()
    report = pod.until("stored")
    assert (report["step"], latest(report)) == (40, {"loss": "0.25", "accuracy": "0.9"})
    assert report["milestones"] == [{"name": "5", "value": "0.5"}, {"name": "20", "value": "0.25"}]
    assert values_of(pod, "loss") == [(10, 0.5), (40, 0.25)]

    pod.helper.kill()
    pod.start_helper()
    assert latest(wait_for("the last values", pod.sync, latest))["loss"] == "0.25"


def test_each_attempt_has_only_its_own_records(new_pod):
    pod = new_pod('echo "{\\"step\\": $FFDL_ATTEMPT, \\"a$FFDL_ATTEMPT\\": 1}" >>"$FFDL_METRICS_FILE"; exit 1')
    pod.run(1)
    assert latest(pod.run(2)) == {"a2": "1"}
    assert [[line["values"] for line in series(pod, attempt)] for attempt in (1, 2)] == [[{"a1": 1}], [{"a2": 1}]]


def test_a_metric_is_a_sign_of_life(new_pod):
    pod = new_pod(f"{UNTIL_RELEASED}; {emit(loss=1)}; sleep 600")
    pod.begin()
    wait_for("silence", lambda: pod.sync().get("quietFor", 0) > 500)
    released = time.monotonic()
    (pod.job_dir / "go").touch()
    quiet_for = wait_for("the metric", pod.sync, latest).get("quietFor", 0)
    assert quiet_for < 1000 * (time.monotonic() - released) + 100


def test_bars_and_patterns_are_read_from_both_streams(new_pod):
    script = r"""
        printf '\r 30%%|###       | 30/100 [00:03<00:07, 10.0it/s]\n' >&2
        echo 'Iteration 30, loss = 1.5e-2'
    """
    spec = {"regex": [{"pattern": "Iteration %{INT:step}, loss = %{FLOAT:loss}", "group": "train"}]}
    pod = new_pod(script, setup={"metrics": spec})
    report = pod.run()
    assert (report["step"], report["totalSteps"], latest(report)) == (30, 100, {"train/loss": "0.015"})
    assert pod.agent.output() == pod.log_file.read_text()


def test_a_pattern_that_cannot_be_used_is_named_before_anything_runs(new_pod):
    pod = new_pod("true", setup={"metrics": {"regex": [{"pattern": "loss=(%{FLOAT:loss}"}]}})
    trouble = pod.until("trouble")["trouble"]
    assert trouble["isFinal"] and "spec.metrics.regex[0].pattern" in trouble["message"]


def test_hostile_records_stop_neither_the_job_nor_its_progress(new_pod):
    script = python(r"""
with open(path, "w") as file:
    print(json.dumps({"step": 1, "totalSteps": 5, "loss": float("nan"), "norm": float("-inf")}), file=file)
    print('{"step": 2, "lo', file=file)
    print(json.dumps({"blob": "x" * 10_000_000}), file=file)
    print(json.dumps({f"name{n}": n for n in range(10_000)}), file=file)
    for n in range(40):
        print(json.dumps({f"{n}" + '"' * 200: '"' * 200}), file=file)
    file.write('{"step": 5, "accuracy": 0.75}')
print("y" * 10_000_000)
""")
    pod = new_pod(script)
    report = pod.run()
    assert "exitCode" not in report["ending"] and (report["step"], report["totalSteps"]) == (5, 5)
    assert len(report["metrics"]) == 32 and len(json.dumps(report)) < 32 * 1024
    assert {"loss": "NaN", "norm": "-Infinity", "accuracy": "0.75"}.items() <= latest(report).items()
    assert values_of(pod, "name9999") == [(None, 9999)]
    warnings = " ".join(line.get("warning", "") for line in series(pod))
    assert "not a JSON object" in warnings and "longer than 1 MiB" in warnings


def test_a_file_that_is_half_written_cut_or_replaced_is_followed(new_pod):
    pod = new_pod(UNTIL_RELEASED)
    pod.begin()
    path = pod.log_file.with_name("metrics.jsonl")

    def read_up_to(step):
        wait_for(f"step {step}", pod.sync, lambda report: report.get("step") == step)

    path.write_text('{"step": 1, "loss": 0.125}\n{"step": 2, "loss": 0.')
    read_up_to(1)
    with path.open("a") as file:
        file.write("25}\n")
    read_up_to(2)
    path.write_text('{"step": 3, "loss": 3}\n')
    read_up_to(3)
    path.with_name("new").write_text('{"step": 4, "loss": 4}\n{"step": 5, "loss": 5}\n')
    path.with_name("new").rename(path)
    (pod.job_dir / "go").touch()
    pod.until("stored")
    assert values_of(pod, "loss") == [(1, 0.125), (2, 0.25), (3, 3), (4, 4), (5, 5)]


@pytest.mark.parametrize("trap", ["mkfifo {}", 'ln -s "$JOB_STATE_DIR/secret" {}'])
def test_only_regular_files_are_read_or_written(new_pod, trap):
    paths = ('"$FFDL_METRICS_FILE"', '"$LOG_DIR/ffdl-metrics-1.jsonl"')
    pod = new_pod("; ".join(trap.format(path) for path in paths))
    (pod.job_dir / "secret").write_text('{"key": 1}\n')
    report = pod.run()
    assert "exitCode" not in report["ending"] and "metrics" not in report
    assert (pod.job_dir / "secret").read_text() == '{"key": 1}\n'


def test_a_reader_that_is_behind_holds_up_neither_the_command_nor_its_ending(new_pod):
    script = "yes aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaac | head -n 100000; exit 3"
    pod = new_pod(script, setup={"metrics": {"regex": [{"pattern": r"(?<x>(a+)+)\d"}]}})
    assert pod.run()["ending"]["exitCode"] == 3
    warnings = " ".join(line["warning"] for line in series(pod))
    assert "match limit" in warnings and "the series ends early" in warnings


def test_a_helper_of_another_user_keeps_the_series_on_a_volume(new_pod):
    pod = new_pod(emit(step=1, loss=2), users=(1000, 65532))
    pod.run()
    assert values_of(pod, "loss") == [(1, 2)]


def test_a_shared_folder_is_read_by_learner_1_alone(new_pod):
    script = """echo '{"loss": 1}' >"$RESULT_DIR/scores.txt" """
    setup = {"metrics": {"file": {"paths": ["$RESULT_DIR/scores.txt"]}}}
    assert [latest(new_pod(script, setup=setup, ordinal=n).run()) for n in (0, 1)] == [{"loss": "1"}, {}]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_file_as_windows_saves_it_gives_the_same_values(new_pod, encoding):
    pod = new_pod('cp "$JOB_STATE_DIR/saved" "$FFDL_METRICS_FILE"')
    text = '\ufeff# notes\r\n{"step": 1, "précision": 0.5}\r\n\r\n{"Step": 2, "précision": 0.75}\r\n'
    (pod.job_dir / "saved").write_bytes(text.encode(encoding))
    pod.run()
    assert values_of(pod, "précision") == [(1, 0.5), (2, 0.75)] and len(series(pod)) == 2
