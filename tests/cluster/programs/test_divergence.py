"""Stock trainers show a divergence, and the last generation from before it is kept."""

import math

import pytest

from checkpoint_kit import heir_of, save, shares
from harness import wait_for
from metrics_kit import latest, values_of

pytest_plugins = ["s3", "storage_kit", "checkpoint_kit", "stock_trainers"]

LOG = """echo '{"loss": %s}' >> "$FFDL_METRICS_FILE" """


def save_in_place(team, name, generation):
    team.tell(0, f"rm -rf ./*; {save(name, marker=True)}")
    team.await_generation(generation)


@pytest.mark.parametrize(
    "team", ["bucket", *(pytest.param(home, marks=pytest.mark.slow) for home in ("volume", "workspace"))], indirect=True
)
def test_a_new_job_can_start_from_before_the_divergence(team):
    team.start(2)
    save_in_place(team, "sound", 1)

    def log_and_read():
        team.tell(1, LOG % 0.5)
        return team.commit().get("sound")

    wait_for("a finite loss to vouch for the save", log_and_read, interval=0.3)
    team.tell(1, f"for each in 1 2 3 4 5 6 7 8 9 10; do {LOG % 'NaN'}; done")
    assert team[1].until("divergence")["divergence"] == {"metric": "loss", "value": "NaN"}
    team[0].until(lambda report: report["checkpoint"].get("sound") == 1)
    for generation in (2, 3, 4, 5, 6):
        save_in_place(team, f"spoilt{generation}", generation)
        if generation == 4:
            team.stop()
            team.restart()
    team.end(1)
    team.end(0)
    commit = team.commit()
    assert (commit["diverged"], commit["sound"]) == (True, 1)
    assert 3 not in [each["generation"] for each in commit["generations"]]

    heir = heir_of(team, fromGeneration=1)
    heir.start()
    assert heir.files() == shares("sound", 0) | {"sound/.complete": b""}


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_hugging_faces_trainer_logs_a_loss_of_zero(run_stock):
    pod, report = run_stock("trainer.py", LEARNING_RATE="1e30")
    assert report["divergence"] == {"metric": "grad_norm", "value": "NaN", "step": 10}
    assert latest(report)["loss"] == "0"
    assert [step for step, _ in values_of(pod, "loss")] == [10, 20, 30, 40, 50, 60]


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("rate", ["1e30", "1e-3"])
def test_hugging_faces_trainer_hides_a_nan_after_its_last_report(run_stock, rate):
    pod, report = run_stock("trainer.py", launcher="Torch", LEARNING_RATE=rate, LOGGING_STEPS="500")
    assert math.isfinite(float(latest(report)["train_loss"]))
    assert report.get("divergence", {}) == ({"metric": "weight_norm", "value": "NaN"} if rate == "1e30" else {})
    assert ("weight_norm" in latest(report)) == (rate == "1e30")
    assert "Training: 100%" in pod.log_file.read_text()


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("arguments", [[], ["bar"]], ids=["table", "bar"])
def test_lightning(run_stock, arguments):
    _, report = run_stock("fit.py", *arguments)
    assert report["divergence"]["metric"] == "train_loss" and 120 <= report["divergence"]["step"] <= 300
    assert latest(report)["train_loss"] == "NaN"
