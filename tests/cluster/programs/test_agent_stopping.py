"""Who gets SIGTERM at a stop, and whether the ending says that a process was killed."""

import os
import shutil
import signal
import sys
import time
from pathlib import Path

import pytest

from harness import wait_for
from pod import busybox, descendants, kill_container

# Its worker has no handler. The pause gives a wrong signal the time to arrive.
TRAINER = """
import os, signal, subprocess, sys, time
got = []
signal.signal(signal.SIGTERM, lambda *_: got.append(1))
if "all" in sys.argv:
    for number in signal.SIGINT, signal.SIGQUIT:
        signal.signal(number, print)
worker = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
print("ready")
while not got:
    time.sleep(0.01)
time.sleep(0.3)
print(f"saved after {len(got)} with worker {worker.poll()}")
sys.exit(int(os.environ.get("CODE", 7)))
"""
SAVED = "saved after 1 with worker None"
PLAIN = "import time; print('ready'); time.sleep(600)"
RELAY = """
import subprocess, sys
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE, text=True)
for line in child.stdout:
    print(line, end="")
sys.exit(child.wait())
"""
PARENT = "import subprocess, sys; subprocess.run(sys.argv[1:]); print('not reached')"


@pytest.fixture(params=["bash", "dash", "busybox"])
def shell(request):
    return f"{busybox()} sh" if request.param == "busybox" else shutil.which(request.param)


def start(new_pod, script, shell="/bin/bash", files=None, grace=60, **options):
    env = {"PY": sys.executable, "SH": shell} | options.pop("env", {})
    pod = new_pod(f"#!{shell}\nset -e\n{script}", env=env, grace=grace, **options)
    programs = {"train.py": TRAINER, "plain.py": PLAIN, "parent.py": PARENT, "relay.py": RELAY}
    for name, text in (programs | (files or {})).items():
        (pod.model_dir / name).write_text(text)
    pod.begin()
    pod.await_output("ready")
    return pod


def assert_saved(pod, code=7):
    ending = pod.stop()["ending"]
    assert SAVED in ending["logTail"] and "not reached" not in ending["logTail"]
    assert ending.get("exitCode", 0) == code and "processKilled" not in ending
    return ending["logTail"]


@pytest.mark.parametrize(
    "command",
    [
        "$PY train.py",
        "$SH -c '$SH -c \"$PY train.py; echo not reached\"; echo not reached'",
        "$PY train.py 2>&1 | tee log | cat | while read -r line; do /bin/echo $line; done",
        "/usr/bin/timeout 600 env A=b $PY train.py",
        "$PY plain.py >log & sleep 600 & until [ -s log ]; do sleep 0.01; done; $PY train.py",
        "$PY train.py & wait",
    ],
)
def test_the_signal_reaches_the_program_and_no_further(new_pod, shell, command):
    assert_saved(start(new_pod, f"{command}; echo not reached", shell))


def test_a_process_that_ended_unseen_before_the_stop_was_not_killed(new_pod):
    """The sleepers take every pidfd, so only a scan finds that end, and scans have slowed down by then."""
    helper = "{ $PY -c 'import time; time.sleep(4)'; echo gone; sleep 600; } &"
    pod = start(new_pod, f"for n in $(seq 520); do sleep 600 & done; sleep 1; {helper} $PY train.py")
    pod.await_output("gone")
    assert_saved(pod)


@pytest.mark.parametrize(
    "command",
    [
        "$PY train.py > >(cat)",
        "exec > >(cat); $PY train.py",
        "$PY parent.py $PY train.py",
        "$PY relay.py $PY train.py",
        "export CODE=143; $PY train.py",
    ],
)
def test_substitutions_and_parents_without_a_handler_outlast_the_program(new_pod, command):
    assert_saved(start(new_pod, f"{command}; echo not reached"), 143 if "143" in command else 7)


@pytest.mark.parametrize("catches", ["", "all"])
def test_a_trap_that_passes_the_signal_on_is_the_only_sender(new_pod, shell, catches):
    script = f"trap 'sleep 0.1; kill $!; wait $! || exit 3' TERM; $PY train.py {catches} & wait"
    assert_saved(start(new_pod, script, shell), 3)


RANKS = "$PY train.py >other & until [ -s other ]; do sleep 0.01; done; $PY train.py"


@pytest.mark.parametrize(
    "script",
    [
        f"trap 'wait; exit 3' TERM; {RANKS} & wait",
        f"trap 'kill $!; wait; exit 3' TERM; {RANKS} & wait",
        f"trap 'kill $!; sleep 0.1; exit 3' TERM; {RANKS} & wait",
        f"trap 'exit 3' TERM; {RANKS} & wait",
        f"trap 'wait; exit 3' TERM; ({RANKS} | cat; echo not reached) & wait",
    ],
    ids=["waits", "tells one", "tells one and ends", "ends", "waits for a script"],
)
def test_each_rank_in_the_background_gets_one_signal_whatever_the_trap_does(new_pod, shell, script):
    pod = start(new_pod, script, shell, grace=20)
    assert_saved(pod, 3)
    assert SAVED in (pod.model_dir / "other").read_text()


def test_a_rank_in_the_background_is_signalled_though_the_one_in_the_foreground_waits_for_it(new_pod):
    waits = "trap 'until grep saved other; do sleep 0.02; done; exit' TERM; sleep 600 & echo ready; wait"
    script = "trap 'exit 3' TERM; " + RANKS.removesuffix("$PY train.py") + '$SH -c "$WAITS"'
    assert_saved(start(new_pod, script, env={"WAITS": waits}, grace=20), 3)


def test_a_trap_has_its_time_with_what_it_starts_and_with_what_has_no_handler(new_pod):
    slow = "import signal, sys, time; signal.signal(15, lambda *_: sys.exit(9)); time.sleep(2.5)"
    script = "trap '$PY slow.py & wait $!; kill -0 $plain; exit 3' TERM; $PY plain.py & plain=$!; wait"
    assert start(new_pod, script, files={"slow.py": slow}).stop()["ending"]["exitCode"] == 3


@pytest.mark.parametrize("catches", ["", "all"])
def test_a_trap_runs_after_the_program_in_the_foreground_has_saved(new_pod, shell, catches):
    script = f"trap 'echo trapped; exit 3' TERM; CODE=0 $PY train.py {catches}; echo not reached"
    assert assert_saved(start(new_pod, script, shell), 3).endswith("trapped")


def test_an_exit_trap_runs_after_the_program_has_saved(new_pod):
    pod = start(new_pod, "trap 'echo cleaned' EXIT; $PY train.py; echo not reached")
    assert assert_saved(pod).endswith("cleaned")


@pytest.mark.parametrize("waiting", ["sleep 600 & echo ready; wait", "echo ready; while :; do sleep 600 || :; done"])
def test_a_trap_saves_undisturbed(new_pod, shell, waiting):
    ending = start(new_pod, f"trap 'sleep 0.2 && echo saved; exit 0' TERM; {waiting}", shell).stop()["ending"]
    assert ending["logTail"].endswith("saved") and not ending.keys() & {"exitCode", "processKilled"}


def test_ranks_are_signalled_in_place_of_their_mpi_launcher(new_pod):
    hasty = "import signal; signal.signal(signal.SIGTERM, lambda *_: child.kill())\n" + RELAY
    files = {"mpirun": f"#!{sys.executable}\n{hasty}"}
    assert_saved(start(new_pod, "chmod +x mpirun; ./mpirun $PY train.py; echo not reached", files=files))


@pytest.mark.parametrize(
    "script",
    [
        "exec $PY plain.py",
        "$PY plain.py | cat",
        "echo ready; sleep 600; true",
        "trap 'exit 0' TERM; $PY plain.py",
        "trap 'exit 0' TERM; $PY plain.py & wait",
        "trap 'kill $!; wait $!' TERM; $PY plain.py & wait",
        "$PY train.py >log & until [ -s log ]; do sleep 0.01; done; $PY plain.py; true",
    ],
)
def test_a_signal_that_is_not_handled_kills(new_pod, script):
    assert start(new_pod, script).stop()["ending"]["processKilled"]


def test_a_save_that_outlasts_the_grace_period_is_killed(new_pod):
    files = {"slow.py": "import signal; signal.signal(signal.SIGTERM, print)\n" + PLAIN}
    ending = start(new_pod, "$PY slow.py; true", files=files, grace=1).stop()["ending"]
    assert ending["processKilled"] and ending["signal"] == signal.SIGKILL


def test_a_dead_container_counts_as_killed(new_pod):
    pod = start(new_pod, "$PY plain.py")
    kill_container(pod.agent)
    assert pod.until("ending")["ending"]["processKilled"]


@pytest.mark.parametrize(
    ("script", "is_killed"),
    [
        ("sh -c 'kill -KILL $$'; true", True),
        ("sh -c 'kill -ABRT $$'; true", True),
        ("sh -c 'kill -PIPE $$'; true", False),
        ("sleep 600 & exit 1", False),
        ("cat /dev/zero >/dev/null & exit 0", False),
    ],
)
def test_a_command_that_ends_by_itself(new_pod, script, is_killed):
    assert new_pod(script).run()["ending"].get("processKilled", False) == is_killed


def kill_when_watched(pod, pid):
    def is_watched():
        return any(f"Pid:\t{pid}\n" in file.read_text() for file in Path(f"/proc/{pod.agent.pid}/fdinfo").iterdir())

    wait_for("the agent to find the process", is_watched, tolerate=OSError)
    os.kill(pid, signal.SIGKILL)


def test_a_kill_is_seen_though_a_launcher_hides_it(new_pod):
    pod = start(new_pod, "$PY relay.py $PY plain.py || exit 1")
    kill_when_watched(pod, descendants(pod.agent.pid)[-1])
    ending = pod.until("ending")["ending"]
    assert ending["exitCode"] == 1 and ending["processKilled"]


@pytest.mark.slow
def test_a_kill_long_before_the_end_is_forgotten(new_pod):
    pod = start(new_pod, "$PY plain.py || until [ -e go ]; do sleep 0.1; done; exit 1")
    kill_when_watched(pod, descendants(pod.agent.pid)[-1])
    time.sleep(65)
    (pod.model_dir / "go").touch()
    assert "processKilled" not in pod.until("ending")["ending"]
