"""A generation that may be half of a save is on trial, and going back from it loses as little as can be."""

import shutil

import pytest

from checkpoint_kit import everywhere, save, shares

pytest_plugins = ["s3", "storage_kit", "checkpoint_kit"]


def leave(team, step):
    """Ends the attempt straight after a save, which nothing then confirms."""
    return team.end(0, f"{save(step)}; exit 1")["checkpoint"]


@everywhere
def test_what_a_command_left_is_on_trial_and_nothing_is_deleted_for_going_back(team):
    team.start()
    team.all_save("a")
    team.await_generation(1)
    leave(team, "b")
    checkpoint = team.restart()["checkpoint"]
    assert (checkpoint["restored"], checkpoint["isOnTrial"]) == (2, True)
    assert team.files() == shares("a", 0) | shares("b", 0)
    assert "hasProgressed" not in team.end(0, "exit 1")["checkpoint"]
    assert team.restart(rejected=2)["checkpoint"]["restored"] == 1
    assert team.files() == shares("a", 0)
    team.end(0, "exit 1")
    assert team.restart(reinstated=2)["checkpoint"]["restored"] == 2
    assert team.files() == shares("a", 0) | shares("b", 0)
    assert leave(team, "c")["hasProgressed"]


@everywhere
def test_a_first_save_is_reinstated_after_a_start_from_nothing(team):
    team.start()
    leave(team, "a")
    team.restart()
    team.end(0, "exit 1")
    team.restart(rejected=1)
    assert team.files() == {}
    team.end(0, "exit 1")
    team.restart(reinstated=1)
    assert team.files() == shares("a", 0)


@everywhere
def test_what_a_program_writes_as_it_starts_cancels_no_reinstatement(team):
    large = "a" * 100
    team.start()
    leave(team, large)
    team.restart()
    team.end(0, "exit 1")
    team.restart(rejected=1)
    team.end(0, "echo > args.json; sleep 4; exit 1")  # far longer than the quiet that confirms
    team.restart(reinstated=1)
    assert team.files() == shares(large, 0)


@everywhere
def test_a_save_that_training_went_on_from_is_one_to_go_back_to(team):
    team.start()
    for step in "abc":
        leave(team, step)
        team.restart()
    team.end(0, "exit 1")
    team.restart(rejected=3)
    assert team.files() == shares("a", 0) | shares("b", 0)


def test_saves_that_are_far_smaller_than_the_first_end_a_trial_too(team):
    team.start()
    leave(team, "a" * 100)
    team.restart()
    team.tell(0, "(while :; do echo > adapter; sleep 2; done) & true")
    assert team.await_generation(2)["checkpoint"]["hasProgressed"]


@everywhere
def test_a_quiet_that_a_killed_process_may_have_caused_is_doubted(team):
    team.start()
    team.all_save("a")
    team.await_generation(1)
    team.tell(0, save("half"))
    team.await_generation(2)
    team.kill_command(0)
    assert team.restart(wasCutShort=True)["checkpoint"]["isOnTrial"]
    team.end(0, "exit 1")
    team.restart(rejected=2)
    assert team.files() == shares("a", 0)


@pytest.mark.parametrize("team", ["workspace"], indirect=True)
def test_an_attempt_may_be_prepared_again_for_other_pods(team):
    team.start()
    leave(team, "a")
    for roster in "first", "second":
        team.prepare(roster=roster)
        team.attempt -= 1
    shutil.rmtree(team.volume)
    team.replace(0)
    team.prepare(roster="third")
    assert team.files() == shares("a", 0)
