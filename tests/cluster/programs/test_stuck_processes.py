"""Processes that will not go, an agent that is stuck, and what a container loses or lacks."""

import contextlib
import ctypes
import fcntl
import os
import resource
import shutil
import signal
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from checkpoint_kit import HOMES, OTHER_USERS, save, shares, warnings_of
from harness import wait_for
from pod import PREPARE, RUN, descendants, in_own_mounts, peer, skip_unless_root

pytest_plugins = ["s3", "storage_kit", "checkpoint_kit"]

IMPATIENT = {"FFDL_STUCK_SECONDS": "1"}
PREPARE_2 = {"attempt": 2, "step": PREPARE, "roster": "second", "peers": [peer()]}
PTRACE_SEIZE, WAIT_FOR_THREADS = 0x4206, 0x40000000
SET_FILE_FLAGS, IMMUTABLE = 0x40086602, 0x10

in_each_home = pytest.mark.parametrize(
    "team", [pytest.param(home, marks=[] if home == "bucket" else pytest.mark.slow) for home in HOMES], indirect=True
)


@pytest.fixture
def sudo(scratch):
    """Words that make the test's learner root, as sudo does: a setuid program that only its group may run."""
    skip_unless_root()
    path = Path(shutil.copy(shutil.which("setpriv"), scratch / "sudo"))
    os.chown(path, 0, OTHER_USERS[0])
    path.chmod(0o4750)
    return f"{path} --reuid=0"


def daemon(sudo, scratch, body="exec sleep 600"):
    """A line that starts a process of root's, which keeps the output's pipe, and waits until it is root's."""
    return f"{sudo} sh -c 'echo $$ >{scratch}/daemon; {body}' & until [ -s {scratch}/daemon ]; do sleep 0.01; done"


@contextlib.contextmanager
def stuck_thread(pod):
    """A stand-in for a thread that never leaves a driver: one whose tracer does not collect its end."""
    skip_unless_root()
    named = pod.model_dir / "thread"
    thread = int(wait_for("the thread", named.read_text, tolerate=OSError, interval=0.01))
    assert ctypes.CDLL(None).ptrace(PTRACE_SEIZE, thread, None, None) == 0
    try:
        (pod.model_dir / "go").touch()
        yield
    finally:
        os.kill(thread, signal.SIGKILL)
        os.waitpid(thread, WAIT_FOR_THREADS)


def with_a_thread(then):
    program = f"""if True:
        import os, threading, time
        thread = threading.Thread(target=time.sleep, args=[600], daemon=True)
        thread.start()
        print(thread.native_id, file=open("thread", "w"), flush=True)
        while not os.path.exists("go"):
            time.sleep(0.01)
        {then}"""
    return [sys.executable, "-c", program]


def block_in_proc(pod, pid, name):
    """A stand-in for a lock that a stuck process holds: the agent finds a FIFO in place of that file."""
    fifo = pod.folder / "fifo"
    os.mkfifo(fifo)
    inside = ["nsenter", "--mount", f"--target={pod.agent.pid}"]
    subprocess.run([*inside, "mount", "--bind", fifo, f"/proc/{pid}/{name}"], check=True)


def waits_for_fifo(pid):
    return any(
        path.read_text() in ("wait_for_partner", "fifo_open") for path in Path(f"/proc/{pid}").glob("task/*/wchan")
    )


@pytest.mark.parametrize("code", [0, pytest.param(3, marks=pytest.mark.slow)])
def test_an_exit_is_reported_and_stored_though_a_process_of_roots_stays(job, sudo, scratch, code):
    pod = job.pod(f'{daemon(sudo, scratch)}; echo -n model >"$RESULT_DIR/m"; exit {code}', users=OTHER_USERS)
    report = pod.run()
    pid = int((scratch / "daemon").read_text())
    assert report["ending"].get("exitCode", 0) == code and not report["ending"].get("afterStop")
    assert f"sleep (pid {pid}, another user's)" in warnings_of(report)["UnkillableProcess"]
    assert job.stored()["m"] == b"model"
    assert f"exit code {code}; cannot kill sleep" in job.stored()["learner-1/training-log.txt"].decode()

    pod.helper.kill()
    pod.start_helper()
    report = pod.sync(PREPARE_2)
    assert report["defect"] == "UnkillableProcess" and not report.get("loaded")
    pod.terminate()
    assert pod.agent.child.wait(20) == 0
    os.kill(pid, signal.SIGKILL)


@in_each_home
def test_a_survivor_that_goes_on_writing_ends_with_its_container_before_the_last_upload(team, sudo, scratch):
    team.start(users=OTHER_USERS, wrap_agent=["unshare", "--pid", "--kill-child", "--mount-proc"])
    rewrite = "dd if=/dev/urandom bs=1M count=10 conv=notrunc status=none"
    writing = (
        f'trap "" PIPE; while :; do echo more >>../rows; {rewrite} of=../latest; {rewrite} of=state; echo on; done'
    )
    team.tell(0, f"{save('step-1')}; {daemon(sudo, scratch, writing)}; exit", wait=False)
    assert team[0].agent.child.wait(60) == 0
    team[0].agent.start()  # as the kubelet does
    report = team[0].until("stored", timeout=120)
    assert report["defect"] == "UnkillableProcess" and not report["ending"].get("exitCode")
    team.replace(0)
    team.restart()
    assert shares("step-1", 0).items() <= team.files().items()


@in_each_home
def test_half_of_a_survivors_save_is_passed_over(team, sudo, scratch):
    team.start(users=OTHER_USERS, grace=1)
    team.tell(0, save("step-1", marker=True))
    team.await_generation(1)
    saving = f"exec 3>half; echo -n half >&3; touch {scratch}/saving; while :; do :; done"
    team.tell(0, f"{sudo} sh -c '{saving}'", wait=False)
    wait_for("the save", (scratch / "saving").exists)
    (report,) = team.stop()
    assert report["ending"]["afterStop"] and report["ending"]["processKilled"]
    team.replace(0)
    team.restart(wasCutShort=True)
    assert team.files() == shares("step-1", 0) | {"step-1/.complete": b""}


@pytest.mark.slow
def test_an_idle_daemon_does_not_spoil_the_save_of_a_stop(team, sudo, scratch):
    team.start(users=OTHER_USERS, grace=3)
    team.tell(0, f"{daemon(sudo, scratch)}; trap '{save('step-1')}; exit' TERM")
    (report,) = team.stop()
    assert report["defect"] == "UnkillableProcess" and not report["ending"].get("processKilled")
    team.replace(0)
    team.restart()
    assert team.files() == shares("step-1", 0)


def test_a_command_of_roots_that_is_stopped_has_not_succeeded(new_pod, sudo):
    pod = new_pod(command=[*sudo.split(), "sh", "-c", "echo up; exec sleep 600"], users=OTHER_USERS, grace=1)
    pod.begin()
    pod.await_output("up")
    report = pod.stop()
    assert report["ending"]["exitCode"] == 137 and report["ending"]["afterStop"]
    assert report["defect"] == "UnkillableProcess"


def test_the_exit_code_of_a_command_of_roots_is_its_own(new_pod, sudo):
    report = new_pod(command=[*sudo.split(), "sh", "-c", "sleep 0.5; exit 3"], users=OTHER_USERS).run()
    assert report["ending"].get("exitCode") == 3
    assert report["loaded"] and "defect" not in report


@pytest.mark.parametrize(("then", "code"), [("os._exit(0)", 0), ("os._exit(3)", 3), ("os.kill(os.getpid(), 9)", 137)])
def test_a_command_that_is_stuck_in_its_exit_has_ended(new_pod, then, code):
    pod = new_pod(command=with_a_thread(then), env=IMPATIENT)
    pod.begin()
    with stuck_thread(pod):
        report = pod.until("stored")
    assert report["ending"].get("exitCode", 0) == code and not report["ending"].get("afterStop")
    assert "stuck in the kernel" in warnings_of(report)["UnkillableProcess"]


def test_a_stuck_command_is_given_up_when_its_pod_is_deleted(job):
    pod = job.pod(None, command=with_a_thread("print('up'); time.sleep(600)"), env=IMPATIENT, grace=1)
    pod.begin()
    with stuck_thread(pod):
        pod.await_output("up")
        pod.terminate()
        assert pod.agent.child.wait(30) == 0 and pod.helper.child.wait(30) == 0
    assert "; cannot kill" in job.stored()["learner-1/training-log.txt"].decode()


def test_a_command_whose_first_thread_has_left_runs_on(new_pod):
    leaving = """import ctypes, os, threading, time
threading.Thread(target=lambda: (time.sleep(3), os._exit(3))).start()
ctypes.CDLL(None).pthread_exit(None)"""
    report = new_pod(command=[sys.executable, "-c", leaving], env=IMPATIENT).run()
    assert report["ending"].get("exitCode") == 3 and "defect" not in report


@in_each_home
def test_mappings_that_cannot_be_read_hold_up_no_last_save(team):
    team.start(wrap_agent=in_own_mounts("true"), env=IMPATIENT)
    (command,) = descendants(team[0].agent.pid)
    block_in_proc(team[0], command, "maps")
    team.tell(0, save("step-1"))
    team[0].agent.wait_until("the search to block", lambda: waits_for_fifo(team[0].agent.pid))
    team.end(0)
    team.replace(0)
    team.restart()
    assert team.files() == shares("step-1", 0)


def test_an_agent_that_is_stuck_in_proc_holds_up_no_stop(job):
    script = 'echo -n model >"$RESULT_DIR/m"; echo up; exec sleep 600'
    pod = job.pod(script, wrap_agent=in_own_mounts("true"), env=IMPATIENT, helper_env=IMPATIENT)
    pod.begin()
    pod.await_output("up")
    block_in_proc(pod, descendants(pod.agent.pid)[0], "stat")
    report = pod.stop()
    assert report["defect"] == "ContainerStuck" and report["ending"]["containerDied"]
    assert job.stored()["m"] == b"model"


@pytest.mark.slow
def test_an_agent_that_is_stuck_before_the_start_ends_the_attempt(new_pod):
    pod = new_pod("true", helper_env=IMPATIENT)
    pod.prepare()
    # A stand-in for a working folder on a dead mount: the agent reads this file as it starts the command.
    (pod.run_dir / "environment").unlink()
    os.mkfifo(pod.run_dir / "environment")
    report = pod.until("stored", {"attempt": 1, "step": RUN}, timeout=60)
    assert report["defect"] == "ContainerStuck" and report["ending"]["containerDied"]


def test_the_agent_of_a_quiet_command_is_not_stuck(new_pod):
    pod = new_pod(
        "trap 'sleep 6; exit 5' TERM; echo up; sleep 600 & wait", helper_env={"FFDL_STUCK_SECONDS": "2"}, grace=60
    )
    pod.begin()
    pod.await_output("up")
    report = pod.stop()
    assert report["ending"]["exitCode"] == 5 and "defect" not in report


@pytest.mark.slow
def test_a_log_that_never_returns_fails_the_job_in_the_end(new_pod):
    pod = new_pod("true", helper_env=IMPATIENT | {"FFDL_OUTAGE_SECONDS": "1"}, start=False)
    full, output = os.pipe()
    # A stand-in for a dead mount: the container's output is a pipe that is full, and that nobody reads.
    os.write(output, bytes(fcntl.fcntl(output, fcntl.F_GETPIPE_SZ)))
    pod.agent.command[:0] = ["sh", "-c", f'exec "$@" >/proc/{os.getpid()}/fd/{output}', "sh"]
    with open(full), open(output, "w"):
        pod.start().begin()
        trouble = pod.until(lambda report: report.get("trouble", {}).get("isFinal"), timeout=60)["trouble"]
    assert trouble["reason"] == "StoreFailed" and "storeOutageSeconds" in trouble["message"]


def pod_with_gpus(new_pod, scratch, script, is_denied=False):
    devices = scratch / "dev"
    devices.mkdir()
    setup = f"mount -t tmpfs dev {devices}; cp -a /dev/null {devices}; touch {devices}/nvidiactl"
    denied = f"; chattr +i {devices}/nvidiactl" if is_denied else ""
    return new_pod(script, wrap_agent=in_own_mounts(f"{setup}{denied}; mount --bind {devices} /dev"))


def take_gpus(pod):
    """A stand-in for the device cgroup: an immutable file also refuses with EPERM."""
    with open(f"/proc/{pod.agent.pid}/root/dev/nvidiactl") as device:
        fcntl.ioctl(device, SET_FILE_FLAGS, struct.pack("l", IMMUTABLE))


def test_gpus_that_go_during_an_attempt_are_reported_with_its_end(new_pod, scratch):
    pod = pod_with_gpus(new_pod, scratch, "while true 3<>/dev/nvidiactl; do sleep 0.05; done; exit 1")
    assert "defect" not in pod.begin()
    take_gpus(pod)
    assert pod.until("ending")["defect"] == "GPULost"


def test_gpus_that_go_between_attempts_are_missed_before_the_next(new_pod, scratch):
    pod = pod_with_gpus(new_pod, scratch, "exit 1")
    assert "defect" not in pod.run()
    take_gpus(pod)
    report = pod.until(lambda seen: seen.get("prepared") == "second", PREPARE_2)
    assert report["defect"] == "GPULost" and not report.get("loaded")


def test_gpus_that_a_container_never_had_are_not_lost(new_pod, scratch):
    assert "defect" not in pod_with_gpus(new_pod, scratch, "exit 1", is_denied=True).run()


@pytest.mark.parametrize(("given", "expected"), [("1024:4096", 4096), ("1024:100000", 65536), ("70000:100000", 70000)])
def test_the_command_gets_more_descriptors_and_locked_memory(new_pod, given, expected):
    if int(given.partition(":")[2]) > resource.getrlimit(resource.RLIMIT_NOFILE)[1]:
        pytest.skip("this machine's hard limit is lower")
    limits = ["prlimit", f"--nofile={given}", "--memlock=4096:65536"]
    report = new_pod('echo "limits $(ulimit -n) $(ulimit -l)."', wrap_agent=limits).run()
    assert f"limits {expected} 64." in report["ending"]["logTail"]
