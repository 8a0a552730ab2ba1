"""Stops, deaths and restarts, with real process trees."""

import os
import signal
import sys
from pathlib import Path

import pytest

from harness import wait_for
from pod import RUN, STOP, descendants, kill_container

COUNT_AND_WAIT = "echo ran >> runs; echo ready; until [ -e go ]; do sleep 0.01; done"


def start(new_pod, script, **options):
    pod = new_pod(script, **options)
    pod.begin()
    pod.await_output("ready")
    return pod


def runs(pod):
    return len((pod.model_dir / "runs").read_text().split())


def test_a_signal_is_reported_as_one(new_pod):
    ending = new_pod("kill -SEGV $$").run()["ending"]
    assert (ending["exitCode"], ending["signal"]) == (139, 11)
    assert "afterStop" not in ending


def test_exit_0_after_a_stop_is_marked_and_leaves_no_receipt(new_pod):
    pod = start(new_pod, "trap 'echo saved; exit 0' TERM; sleep 600 & echo ready; wait")
    ending = pod.stop()["ending"]
    assert ending["afterStop"] and "exitCode" not in ending and ending["logTail"].endswith("saved")
    assert "receipt" not in new_pod("true", setup=pod.setup).until("loaded")


def test_a_command_that_ignores_the_stop_is_killed_after_its_grace(new_pod):
    pod = start(new_pod, "trap '' TERM; echo ready; sleep 600", grace=1)
    assert pod.stop()["ending"]["signal"] == signal.SIGKILL
    assert descendants(pod.agent.pid) == []


@pytest.mark.parametrize("launch", ["", "setsid"], ids=["in the shell's group", "in its own session"])
def test_a_child_gets_one_signal_and_time_to_save_after_its_shell_has_gone(new_pod, launch):
    child = (
        "import signal, time; got = []; signal.signal(signal.SIGTERM, lambda *_: got.append(1)); print('ready')\n"
        "while not got: time.sleep(0.01)\n"
        "time.sleep(0.3); print('saved after', len(got))"
    )
    pod = start(new_pod, f'{launch} {sys.executable} -c "{child}"; echo not reached')
    assert pod.stop()["ending"]["logTail"] == "ready\nsaved after 1"


def test_what_a_command_leaves_behind_is_gone_before_its_ending_is_told(new_pod):
    pod = new_pod("trap '' TERM; (setsid sh -c 'setsid sleep 600 & sleep 600' &); sleep 600 & exit 0", grace=1)
    pod.begin()
    assert pod.until("ending")["ending"].keys() == {"time"}
    assert descendants(pod.agent.pid) == []


def test_orphans_are_reaped_while_the_command_runs(new_pod):
    pod = start(new_pod, "for i in 1 2 3 4 5; do (true &); done; echo ready; exec sleep 600")
    wait_for("only the command to be left", lambda: len(descendants(pod.agent.pid)) == 1)


def test_other_signals_are_passed_on(new_pod):
    pod = start(new_pod, "trap 'exit 5' USR1; sleep 600 & echo ready; wait")
    pod.agent.send(signal.SIGUSR1)
    ending = pod.until("ending")["ending"]
    assert ending["exitCode"] == 5 and "afterStop" not in ending


def test_a_stopped_container_ends_its_command_and_does_not_run_it_again(new_pod):
    pod = start(new_pod, COUNT_AND_WAIT)
    assert pod.agent.stop() == 0
    pod.agent.start()
    ending = pod.until("stored", {"attempt": 1, "step": RUN})["ending"]
    assert ending["afterStop"] and "containerDied" not in ending
    assert runs(pod) == 1


def test_a_dead_container_is_told_at_once_and_runs_only_the_next_attempt(new_pod):
    pod = start(new_pod, COUNT_AND_WAIT)
    kill_container(pod.agent)
    report = pod.until("ending")
    assert report["ending"]["containerDied"] and "loaded" not in report and "stored" not in report
    pod.agent.start()
    assert pod.until("stored")["ending"] == report["ending"]
    (pod.model_dir / "go").touch()
    assert "exitCode" not in pod.run(2)["ending"]
    assert runs(pod) == 2


@pytest.mark.parametrize("lost", ["nothing", "the helper's state", "the agent's record"])
def test_an_attempt_runs_once_though_both_containers_die(new_pod, lost):
    pod = start(new_pod, COUNT_AND_WAIT)
    kill_container(pod.helper)
    kill_container(pod.agent)
    if lost == "the helper's state":
        for file in pod.state_dir.glob("*.json*"):
            file.write_text("")
    if lost == "the agent's record":
        (pod.run_dir / "agent.record").unlink()
    assert pod.start().until("stored", {"attempt": 1, "step": RUN})["ending"]["containerDied"]
    assert runs(pod) == 1


def test_training_goes_on_through_a_restart_of_the_helper(new_pod):
    pod = start(new_pod, COUNT_AND_WAIT)
    pod.helper.kill()
    pod.start_helper()
    report = pod.sync()
    assert report["started"] and report["loaded"] and "ending" not in report
    pod.helper.kill()
    (pod.model_dir / "go").touch()
    pod.await_output("ended")
    pod.start_helper()
    assert pod.until("stored")["ending"].keys() == {"time", "logTail"}
    assert runs(pod) == 1


def test_a_stop_overtakes_a_start_that_the_agent_has_not_seen(new_pod):
    pod = new_pod(COUNT_AND_WAIT)
    pod.prepare()
    pod.agent.kill()
    pod.sync({"attempt": 1, "step": RUN})
    assert "stored" not in pod.sync({"attempt": 1, "step": STOP})
    pod.agent.start()
    assert "started" not in pod.stop()
    assert not (pod.model_dir / "runs").exists()


@pytest.fixture
def small_cgroup():
    """A child of this process's own memory cgroup, where the kernel kills one process at a time."""
    groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    is_v1 = "memory" in groups
    parent = f"/sys/fs/cgroup/memory{groups['memory']}" if is_v1 else f"/sys/fs/cgroup{groups['']}"
    group = Path(parent) / f"ffdl-test-{os.getpid()}"
    try:
        group.mkdir()
    except OSError as error:
        pytest.skip(f"cannot make a cgroup: {error}")
    try:
        limit = group / ("memory.limit_in_bytes" if is_v1 else "memory.max")
        if not limit.exists():
            pytest.skip("this cgroup's children have no memory controller")
        limit.write_text("64M")
        swap = group / ("memory.swappiness" if is_v1 else "memory.swap.max")
        if swap.exists():
            swap.write_text("0")
        yield group
    finally:
        wait_for("the cgroup to empty", lambda: group.rmdir() or True, tolerate=OSError)


def test_a_kill_for_memory_is_told_from_any_other(small_cgroup, new_pod):
    script = f"[ $FFDL_ATTEMPT = 1 ] || kill -KILL $$; {sys.executable} -c 'b\"x\" * (256 << 20)'"
    pod = new_pod(script, wrap_agent=["sh", "-c", f'echo $$ > {small_cgroup}/cgroup.procs; exec "$@"', "sh"])
    first, second = pod.run(1)["ending"], pod.run(2)["ending"]
    assert first["exitCode"] == second["exitCode"] == 137
    assert first["outOfMemory"] and "outOfMemory" not in second


def test_a_stop_of_the_container_is_reported_while_the_command_still_saves(new_pod):
    save = 'until [ -e "$JOB_STATE_DIR/go" ]; do sleep 0.02; done; exit'
    pod = new_pod(f"trap '{save}' TERM; echo ready; sleep 600 & wait", grace=60)
    assert "isStopping" not in pod.begin()
    pod.await_output("ready")
    pod.agent.send(signal.SIGTERM)
    assert "ending" not in pod.until("isStopping")
    (pod.job_dir / "go").touch()
    assert pod.until("ending")["ending"]["afterStop"]
