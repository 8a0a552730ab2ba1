"""Pods that take their ranks from orders: a resize, a spare, and what each leaves in the store."""

import contextlib
import json
import os

import pytest

from checkpoint_kit import OTHER_USERS, RankedTeam, folder_of, shares, warnings_of
from harness import free_port, wait_for
from pod import RUN, TRAINING_ID
from storage_kit import files_in

pytest_plugins = ["s3", "storage_kit"]

SAY = 'echo "attempt $FFDL_ATTEMPT: $LEARNER_ID of $NUM_LEARNERS"'
WRITE = f"""{SAY} | tee -a "$RESULT_DIR/rows-$LEARNER_ID.csv" "$MODEL_DIR/train.log" > "$MODEL_DIR/made-$FFDL_ATTEMPT"
echo '{{"step": '$FFDL_ATTEMPT', "who": '$LEARNER_ID'}}' >> "$FFDL_METRICS_FILE"; {SAY}""".replace("\n", "; ")


def rows(learner, *attempts_and_sizes):
    return "".join(f"attempt {attempt}: {learner} of {size}\n" for attempt, size in attempts_and_sizes)


def said(log):
    return "".join(f"{line}\n" for line in log.splitlines() if line.startswith("attempt"))


@pytest.mark.parametrize(
    ("home", "users"),
    [
        ("bucket", OTHER_USERS),
        pytest.param("bucket", (None, None), marks=pytest.mark.slow),
        pytest.param("volume", OTHER_USERS, marks=pytest.mark.slow),
    ],
)
def test_logs_metrics_and_results_follow_ranks_from_pod_to_pod(job, home, users):
    team = RankedTeam(job, home).open(3, users=users)
    # Pod 2 becomes learner 1, pod 0 sits out and returns as learner 3, and pod 1 ends where it began.
    for ordinals in ((0, 1, 2), (2, 1), (2, 0), (2, 1, 0)):
        team.run_on(*ordinals)
        team.all_do(WRITE)
        reports = team.stop_all() if team.attempt < 4 else team.finish()
        assert [warnings_of(report) for report in reports] == [{}] * len(ordinals)
        assert [report["metrics"] for report in reports] == [
            [{"name": "who", "value": str(rank + 1)}] for rank in range(len(ordinals))
        ]

    stored, sizes = team.stored(), {1: 3, 2: 2, 3: 2, 4: 3}
    for learner in (1, 2, 3):
        attempts = [(attempt, size) for attempt, size in sizes.items() if learner <= size]
        expected, folder = rows(learner, *attempts), f"learner-{learner}"
        assert said(stored[f"{folder}/training-log.txt"]) == expected
        assert stored[f"rows-{learner}.csv"] == stored[f"{folder}/workdir/train.log"] == expected
        assert f": learner {learner} of 3\n" in stored[f"{folder}/training-log.txt"]
        assert [json.loads(line)["step"] for line in stored[f"{folder}/metrics.jsonl"].splitlines()] == list(
            dict(attempts)
        )
        made = {name: text for name, text in stored.items() if name.startswith(f"{folder}/workdir/made-")}
        assert made == {f"{folder}/workdir/made-{each[0]}": rows(learner, each) for each in attempts}
    assert not [name for name in stored if "/conflicts/" in name or "/earlier/" in name]


def test_a_spare_fetches_each_generation_and_takes_over_without_fetching_again(job):
    team = RankedTeam(job, "bucket").open(3, users=OTHER_USERS)
    team.run_on(0, 1)
    spare = team.all[2]
    assert spare.until("loaded")["takesRanks"]
    for generation, step in enumerate(("a", "b"), 1):
        team.all_save(step, then="rm -rf a" if step == "b" else "true", marker=True)
        team.await_generation(generation)
        order = team.order(spare, RUN, generation=generation)
        assert "attempt" not in spare.sync(order)
        saved = shares(step, 0, 1) | {f"{step}/.complete": b""}
        wait_for("the spare to fetch it", lambda: files_in(folder_of(spare)), saved.__eq__, tolerate=OSError)
    assert sorted(path.name for path in spare.result_dir.iterdir()) == [".ffdl", "checkpoints"]

    with contextlib.ExitStack() as stack:  # so that no new file gets the inode of one
        fetched = {path: stack.enter_context(path.open()) for path in folder_of(spare).rglob("rank*")}
        team.all[0].kill()
        team.stop_all()
        team.run_on(2, 1)
        assert all(path.stat().st_ino == os.fstat(file.fileno()).st_ino for path, file in fetched.items())
    team.all_save("c", then="rm -rf b", marker=True)
    team.await_generation(3)
    team.finish()
    assert job.stored_checkpoints() == shares("c", 0, 1) | {"c/.complete": b""}


@pytest.mark.slow
@pytest.mark.parametrize("home", ["bucket", "workspace", "volume"])
def test_every_shard_is_restored_at_another_size_and_rotated_away(job, home):
    team = RankedTeam(job, home).open(3)
    team.run_on(0, 1, 2)
    team.all_save("a", marker=True)
    team.await_generation(1)
    team.stop_all()
    team.run_on(2)
    assert team.files() == shares("a", 0, 1, 2) | {"a/.complete": b""}
    team.all_save("b", then="rm -rf a", marker=True)
    team.await_generation(2)
    team.stop_all()
    team.run_on(2, 0, 1)
    assert team.files() == shares("b", 0) | {"b/.complete": b""}


@pytest.mark.slow
def test_a_file_that_each_rank_has_its_own_of_goes_with_the_rank(job):
    team = RankedTeam(job, "bucket").open(2)
    team.run_on(0, 1)
    team.all_do('echo -n "state $LEARNER_ID" > state; seq $((3 * LEARNER_ID)) > steps.log; touch .complete')
    team.await_generation(1)
    team.stop_all()
    team.run_on(1, 0)
    found = [files_in(folder_of(pod)) for pod in team.pods]
    assert [(files["state"], files["steps.log"].count(b"\n")) for files in found] == [(b"state 1", 3), (b"state 2", 6)]


@pytest.mark.slow
def test_an_attempt_that_was_prepared_for_more_learners_is_still_settled(job):
    team = RankedTeam(job, "bucket").open(3)
    team.run_on(2, 1, first=(0, 1, 2))
    team.all_do('echo $LEARNER_ID > "$RESULT_DIR/both"')
    assert "ResultsConflict" in warnings_of(team.finish()[-1])
    assert team.stored()["both"] == "1\n"
    assert job.store.read(f"{TRAINING_ID}/.ffdl/staging") == {}


@pytest.mark.slow
def test_logs_from_before_a_job_had_a_store_replace_no_other_pods(job):
    job.setup |= {"defersStore": True, "pods": 2}
    team = RankedTeam(job, "bucket").open(2)
    team.run_on(0, 1)
    team.all_do(SAY)
    team.stop_all()
    team.run_on(1, 0)
    team.all_do(SAY)
    assert [report.get("files") for report in team.stop_all()] == [None, None]
    team.run_on(1, 0)
    for pod in team.pods:
        pod.sync({"claim": {"hasStore": True}})
    assert [warnings_of(report) for report in team.finish()] == [{}, {}]
    logs = {name: said(text) for name, text in team.stored().items() if name.endswith("training-log.txt")}
    assert logs == {
        "learner-1/training-log.txt": rows(1, (2, 2)),
        "learner-2/training-log.txt": rows(2, (2, 2)),
        "learner-1/earlier/2/learner-2/training-log.txt": rows(2, (1, 2)),
        "learner-2/earlier/2/learner-1/training-log.txt": rows(1, (1, 2)),
    }


@pytest.mark.slow
def test_mpirun_runs_in_whichever_pod_has_rank_0(job):
    job.setup["launcher"] = "MPI"
    team = RankedTeam(job, "bucket").open(3, shell_port=free_port())
    team.run_on(0, 1, 2)
    team.stop_all()
    team.run_on(2, 0)
    team.tell(0, "echo $(cut -d' ' -f1 $FFDL_HOSTFILE) says $(ssh 127.0.0.1 printenv LEARNER_ID NUM_LEARNERS).")
    assert "127.0.0.3 127.0.0.1 says 2 2." in team[0].agent.output()
