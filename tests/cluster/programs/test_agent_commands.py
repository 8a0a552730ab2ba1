"""How the agent starts a command, and what it makes of its output."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from harness import wait_for
from harness.process import is_sanitized
from pod import STOP, TRAINING_ID, in_own_mounts, open_folder


def test_output_reaches_the_container_and_the_log_between_markers(new_pod):
    pod = new_pod('echo "out $FFDL_ATTEMPT"; printf "err $FFDL_ATTEMPT" >&2')
    assert pod.run(1)["ending"].keys() == {"time", "logTail"}
    assert pod.run(2)["ending"]["logTail"] == "out 2\nerr 2"
    log = re.sub(r" at \S+Z", "", pod.log_file.read_text())
    assert log == "".join(
        f"[ffdl] attempt {n} started\nout {n}\nerr {n}\n[ffdl] attempt {n} ended: exit code 0\n" for n in (1, 2)
    )
    assert "out 2\nerr 2" in pod.agent.output()


def test_a_flood_of_output_arrives_whole(new_pod):
    pod = new_pod(command=["seq", "2000000"])
    assert pod.run()["ending"]["logTail"].endswith("\n1999999\n2000000")
    expected = subprocess.check_output(["seq", "2000000"]).splitlines()
    assert pod.log_file.read_bytes().splitlines()[1:-1] == expected
    assert pod.agent.log.read_bytes().splitlines()[1:-1] == expected


# Writes that leave pages part full, so that the runtime's pipe runs out of room in the middle of a chunk.
RAGGED_FLOOD = """
import os, random
random.seed(1)
os.write(1, bytes(65536))  # a flood from the start, however slowly the rest comes
for _ in range(1000):
    os.write(1, random.randbytes(random.randrange(20000)) + b"\\n")
"""


@pytest.mark.parametrize("command", [["seq", "1000000"], [sys.executable, "-c", RAGGED_FLOOD]], ids=["even", "ragged"])
def test_a_flood_widens_the_runtimes_pipe_and_waits_whole_while_that_is_full(new_pod, scratch, command):
    os.mkfifo(scratch / "output")
    pod = new_pod(command=command, wrap_agent=["sh", "-c", f'exec "$@" >{scratch}/output', "sh"])
    with (scratch / "output").open("rb") as runtime:
        pod.begin()
        wait_for(
            "more in the log than a usual pipe holds",
            pod.log_file.stat,
            lambda log: log.st_size > 128 * 1024,
            tolerate=OSError,
        )
        expected = subprocess.check_output(command)
        assert b"started" in runtime.readline() and runtime.read(len(expected)) == expected
        assert b"ended" in runtime.readline()
    assert "exitCode" not in pod.until("stored")["ending"]
    assert pod.log_file.read_bytes().split(b"\n")[1:-2] == expected.split(b"\n")[:-1]


def test_python_output_is_prompt(new_pod, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    pod = new_pod(command=[sys.executable, "-c", "import time; print('epoch 1'); time.sleep(600)"])
    pod.begin()
    pod.await_output("epoch 1")


def test_the_tail_is_printable_and_the_log_is_exact(new_pod):
    pod = new_pod(r"printf '\033[31m10%%\r90%%\033[0m\n\377\000end\n'; exit 3")
    ending = pod.run()["ending"]
    assert (ending["exitCode"], ending["logTail"]) == (3, "90%\n\ufffd\ufffdend")
    assert b"\033[31m10%\r90%\033[0m\n\377\000end\n" in pod.log_file.read_bytes()


def test_the_command_starts_in_model_dir_and_the_users_variables_win(new_pod):
    pod = new_pod(
        'echo "$PWD $PYTHONPATH $LEARNER_ID $LOG_DIR $RANK $WORLD_SIZE"',
        setup={"launcher": "Torch"},
        env={"PYTHONPATH": "/lib/mine", "RANK": "7"},
    )
    python_path = f"{pod.run_dir}/python:/lib/mine:{pod.model_dir}"
    assert pod.run()["ending"]["logTail"] == f"{pod.model_dir} {python_path} 1 {pod.log_file.parent} 7 1"


def test_the_command_inherits_no_descriptor_and_no_blocked_or_ignored_signal(new_pod):
    assert new_pod(command=["ls", "/proc/self/fd"]).run()["ending"]["logTail"].split() == ["0", "1", "2", "3"]
    pod = new_pod(command=["grep", "^Sig[BI]", "/proc/self/status"], wrap_agent=["nohup"])
    masks = [int(mask, 16) for mask in pod.run()["ending"]["logTail"].split()[1::2]]
    assert [mask & 0x7FFFFFFF for mask in masks] == [0, 0]


@pytest.mark.parametrize(
    ("script", "code", "tail"),
    [
        ("[[ a == a ]] && echo bash\nfalse\necho not reached", 1, "bash"),
        ("\ufeffif true; then\r\n  echo saved on Windows\r\nfi\r\n", 0, "saved on Windows"),
        (f"\ufeff\r\n#!{sys.executable} -S\r\nprint(6 * 7)\r\n", 0, "42"),
        ("#!/usr/bin/env sh\nfalse\necho no -e", 0, "no -e"),
    ],
    ids=["bash -e", "BOM and CRLF", "#! after a blank line", "#! with env"],
)
def test_scripts(new_pod, script, code, tail):
    ending = new_pod(script).run()["ending"]
    assert (ending.get("exitCode", 0), ending["logTail"]) == (code, tail)


@pytest.mark.parametrize(
    ("command", "code", "hint"),
    [
        (["no-such-program"], 127, "on the PATH"),
        (["python train.py"], 127, "each word"),
        (["/etc/passwd"], 126, "make it executable"),
    ],
)
def test_a_command_that_cannot_start_says_why(new_pod, command, code, hint):
    ending = new_pod(command=command).run()["ending"]
    assert ending["exitCode"] == code
    assert command[0] in ending["logTail"] and hint in ending["logTail"]


def test_an_image_with_no_shell_no_tmp_and_a_read_only_root(new_pod, scratch):
    if is_sanitized("ffdl-agent"):
        pytest.skip("a sanitized agent is not static")
    root = open_folder(scratch / "root")
    open_folder(root / "proc")
    inner = open_folder(root / scratch.relative_to("/"))
    mounts = f"mount -t proc proc {root}/proc; mount --bind {scratch} {inner}"
    bare = in_own_mounts(f"mount --bind {root} {root}; mount -o remount,bind,ro {root}; {mounts}")
    bare += [shutil.which("chroot"), "--userspec=1234:1234", root]
    pod = new_pod(command=[scratch / "pod0/run/bin/ffdl-agent", "--version"], wrap_agent=bare)
    assert pod.run()["ending"]["logTail"].startswith("ffdl-agent ")
    ending = new_pod("echo hello", wrap_agent=bare).run()["ending"]
    assert ending["exitCode"] == 127 and "neither bash nor sh" in ending["logTail"]


def test_a_learner_and_a_helper_of_two_users_work_together(new_pod):
    strict = ["sh", "-c", 'umask 077; exec "$@"', "sh"]
    script = 'echo met > "$JOB_STATE_DIR/$TRAINING_ID"; echo model > "$RESULT_DIR/model"'
    pod = new_pod(script, users=(1234, 4321), wrap_agent=strict, wrap_helper=strict)
    assert "exitCode" not in pod.run()["ending"]
    assert (pod.result_dir / "model").stat().st_mode & 0o777 == 0o600, "files on a volume keep their modes"
    assert pod.result_dir.stat().st_uid == 1234 and not pod.result_dir.stat().st_mode & 0o002
    successor = new_pod("true", users=(1234, 4321), setup=pod.setup)
    assert successor.until("loaded")["receipt"] == 1


def test_an_unwritable_store_is_found_before_training(new_pod):
    pod = new_pod("true", users=(1234, 4321), start=False)
    pod.volume.chmod(0o755)
    report = pod.start().until("trouble")
    assert "loaded" not in report
    assert (report["trouble"]["reason"], report["trouble"]["isFinal"]) == ("ResultsUnwritable", True)
    for part in ("claim models", "user 1234", TRAINING_ID, "Permission denied", "runAsUser"):
        assert part in report["trouble"]["message"]


# A limit on the size of the agent's files stands in for a full disk. Its own output goes elsewhere.
FULL_AT_64_KIB = ["sh", "-c", 'exec prlimit --fsize=65536:unlimited "$@" > /dev/null', "sh"]


def test_a_success_with_a_cut_log_is_not_stored(new_pod):
    pod = new_pod(command=["seq", "100000"], wrap_agent=FULL_AT_64_KIB)
    pod.begin()
    report = pod.until(lambda report: report.get("trouble", {}).get("isFinal"))
    assert report["trouble"]["reason"] == "StoreFailed" and str(pod.log_file) in report["trouble"]["message"]
    assert "stored" not in report and "exitCode" not in report["ending"]
    assert "receipt" not in new_pod("true", setup=pod.setup).until("loaded")


def test_a_log_that_has_room_again_owns_up_to_its_gap(new_pod):
    pod = new_pod("seq 100000; until [ -e go ]; do sleep 0.01; done", wrap_agent=FULL_AT_64_KIB)
    pod.begin()
    assert "isFinal" not in pod.until("trouble")["trouble"]
    subprocess.run(["prlimit", f"--pid={pod.agent.pid}", "--fsize=unlimited"], check=True)
    (pod.model_dir / "go").touch()
    assert "trouble" not in pod.until("stored")
    assert re.search(r"\n\[ffdl\] \d+ bytes of output could not be written here\n", pod.log_file.read_text())


def test_a_stuck_log_is_reported_and_does_not_hold_up_a_stop(new_pod):
    pod = new_pod(command=["yes"])
    pod.prepare()
    os.mkfifo(pod.log_file)  # with no reader, it stands in for a file server that has stopped answering
    pod.begin()
    trouble = pod.until("trouble")["trouble"]
    assert trouble["reason"] == "StoreUnavailable" and str(pod.log_file.parent) in trouble["message"]
    report = pod.until("ending", {"attempt": 1, "step": STOP})
    assert report["ending"]["afterStop"] and "stored" not in report


def test_shared_memory_is_emptied_between_attempts_but_not_what_it_links_to(new_pod, scratch):
    memory, outside = scratch / "shm", scratch / "outside"
    for folder in (memory, outside):
        folder.mkdir()
        (folder / "first").touch()
    script = f"cd {memory}; echo holds: $(ls -A); mkdir -p a/b; touch a/b/c .d; ln -s {outside} link; exit 1"
    pod = new_pod(script, env={"FFDL_SHM_DIR": str(memory)})
    assert [pod.run(attempt)["ending"]["logTail"] for attempt in (1, 2)] == ["holds: first", "holds:"]
    assert (outside / "first").exists()


@pytest.mark.parametrize(
    ("content", "code", "remedy"),
    [(b"#!/bin/sh\r\ntrue\r\n", 127, "ends with CRLF"), (b"true\n", 126, "needs a #! line")],
)
def test_a_program_that_the_kernel_refuses_gets_a_remedy(new_pod, scratch, content, code, remedy):
    (scratch / "train").write_bytes(content)
    (scratch / "train").chmod(0o755)
    ending = new_pod(command=[scratch / "train"]).run()["ending"]
    assert ending["exitCode"] == code and remedy in ending["logTail"]


def test_a_model_dir_that_cannot_be_made_is_named(new_pod, scratch):
    (scratch / "file").touch()
    ending = new_pod("true", env={"MODEL_DIR": str(scratch / "file/code")}).run()["ending"]
    assert ending["exitCode"] == 126 and "$MODEL_DIR" in ending["logTail"]


def test_an_agent_that_cannot_start_says_why(new_pod):
    agent = new_pod("true", grace="30s", start=False).agent.start()
    assert agent.child.wait(10) == 1 and "whole number of seconds" in agent.output()
    pod = new_pod("true")
    pod.until("loaded")
    second = subprocess.run(pod.agent.command, env=pod.agent.env, capture_output=True, text=True, timeout=10)
    assert second.returncode == 1 and "another agent runs" in second.stderr


def test_a_launchers_report_does_not_push_the_error_out_of_the_tail(new_pod):
    report = "Traceback (most recent call last):\n" + '  File "run.py", line 1, in main\n' * 99 + "ChildFailedError:"
    script = f"echo reading shard 7; {sys.executable} -c 'raise KeyError(7)' || echo '{report}'; exit 1"
    tail = new_pod(script).run()["ending"]["logTail"]
    assert tail.startswith("reading shard 7\nTraceback")
    assert tail.endswith(f"KeyError: 7\n[ffdl] {len(report) + 1} more bytes of output followed")
