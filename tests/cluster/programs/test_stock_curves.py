"""What the real Trainer and Lightning give with no setting. The scripts' losses need not be finite for that."""

import pytest

from metrics_kit import latest, values_of

pytest_plugins = ["stock_trainers"]
pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


def steps_of(pod, name):
    return [step for step, _ in values_of(pod, name)]


def test_the_trainer(run_stock):
    pod, report = run_stock("trainer.py", LEARNING_RATE="1e-3")
    assert (report["step"], report["totalSteps"]) == (60, 60)
    assert steps_of(pod, "loss") == [10, 20, 30, 40, 50, 60]
    assert {"loss", "grad_norm", "learning_rate", "train_loss"} <= latest(report).keys()


def test_lightning_with_its_table_and_the_last_line_of_its_rich_bar(run_stock):
    pod, report = run_stock("fit.py")
    assert (report["step"], report["totalSteps"]) == (300, 300)
    assert steps_of(pod, "train_loss") == [49, 99, 149, 199, 249, 299]


def test_lightning_with_tqdm_alone_has_steps_and_no_total(run_stock):
    pod, report = run_stock("fit.py", "bar")
    assert (report["step"], report.get("totalSteps"), report["epochEnd"]) == (300, None, 300)
    steps = steps_of(pod, "train_loss")
    assert steps == sorted(steps) and steps[-1] == 300
