"""The agent reads the stacks of real processes, and the helper reports and stores them.

FFDL_PYTHONS lists further interpreters to try, with colons between them.
"""

import json
import os
import signal
import subprocess
import sys
import textwrap

import pytest

from harness import CHECKOUT, program, wait_for
from pod import RUN, as_user, busybox, descendants

WATCH = {"attempt": 1, "step": RUN, "stackInterval": 100}
PYTHONS = [sys.executable, *filter(None, os.environ.get("FFDL_PYTHONS", "").split(":"))]

DATA = """\
import threading, time

def chatter():
    while True:
        print("still alive", time.time())
        time.sleep(0.02)

def lade_stäpel(lock):
    # A comment and a call over several lines make the table of lines less plain.
    print(
        "ready",
    )
    lock.acquire()

def batches():
    lock = threading.Lock()
    lock.acquire()
    yield lade_stäpel(lock)
"""
TRAIN = (
    "import threading, data\nthreading.Thread(target=data.chatter, daemon=True).start()\n"
    + "\n" * 300
    + "for batch in data.batches():\n    pass\n"
)


@pytest.fixture
def start(new_pod):
    def start_pod(script, files=None, **options):
        pod = new_pod(script, **options)
        for name, text in (files or {}).items():
            (pod.model_dir / name).parent.mkdir(parents=True, exist_ok=True)
            (pod.model_dir / name).write_text(textwrap.dedent(text))
        pod.begin()
        pod.await_output("ready")
        return pod

    return start_pod


def watch(pod, accept):
    """Polls, since the time for which ranks stand still is not urgent news."""
    return wait_for("the stacks", lambda: pod.sync(WATCH).get("stacks", {}), accept, timeout=30, interval=0.05)


def once_still(pod):
    return watch(pod, lambda stacks: stacks.get("stillFor", 0) >= 300)["places"]


def where(pod):
    return [(place["function"], place.get("location")) for place in once_still(pod)]


def stored(pod):
    return json.loads(pod.log_file.with_name("ffdl-stacks-1.jsonl").read_text())["processes"]


def short(frames):
    return [
        frame.replace(os.path.dirname(frame.partition(" (")[2]) + "/", "") if "/" in frame else frame
        for frame in frames
    ]


@pytest.mark.parametrize("python", PYTHONS)
def test_every_thread_is_read_and_one_that_logs_is_no_movement(start, python):
    pod = start(f"{python} -E -u train.py | cat", {"train.py": TRAIN, "data.py": DATA}, env={"LC_ALL": "C.UTF-8"})
    assert where(pod) == [("lade_stäpel", "data.py:13")]
    (process,) = [process for process in stored(pod) if "python" in process]
    expected = ["acquire (<native>)", "lade_stäpel (data.py:13)", "batches (data.py:18)", "<module> (train.py:303)"]
    assert short(process["frames"]) == expected and process["systemCall"] == "futex"
    assert [frame.split()[0] for frame in process["threads"][0]["frames"]][:2] == ["chatter", "run"]
    assert "stacks" not in pod.sync({"attempt": 1, "step": RUN})


LOOPS = {
    "an iterator": "for _ in [None] * 10000: time.sleep(0.03)",
    "a global": "n = 0\nwhile True: n = (n + 1) % 200; time.sleep(0.03)",
    "a local": "def f(n=0):\n  while True: n = (n + 1) % 200; time.sleep(0.03)\nf()",
    "a file": "def save(f=open('model.pt', 'wb', 0)):\n  while f.write(b'x'): time.sleep(0.03)\n"
    "threading.Thread(target=save).start(); time.sleep(600)",
    "an upload": "def send(f=open('/dev/null', 'wb', 0)):\n  while f.write(bytes(1 << 20)): time.sleep(0.03)\n"
    "threading.Thread(target=send).start(); time.sleep(600)",
    "an upload with no TLS": "def send(f=open('/dev/zero', 'rb', 0)):\n  while f.read(1 << 20): time.sleep(0.03)\n"
    "threading.Thread(target=send).start(); time.sleep(600)",
    "a pool of threads": "from concurrent.futures import ThreadPoolExecutor\n"
    "list(ThreadPoolExecutor(2).map(lambda question: time.sleep(0.06), range(1000)))",
    "a thread that is joined": "def ask():\n  for _ in range(9999): time.sleep(0.03)\n"
    "thread = threading.Thread(target=ask); thread.start(); thread.join()",
    "coroutines": "import asyncio\nasync def ask():\n  for _ in range(9999): await asyncio.sleep(0.03)\n"
    "asyncio.run(ask())",
    "a child": "subprocess.run([sys.executable, '-c', 'import time\\nfor _ in range(9999): time.sleep(0.03)'])",
}


@pytest.mark.parametrize(
    ("python", "work"),
    [(python, work) for python in PYTHONS for work in list(LOOPS)[: 3 if python != PYTHONS[0] else None]],
)
def test_work_that_stays_on_one_line_is_movement(start, python, work):
    script = f"import subprocess, sys, threading, time\nprint('ready')\n{LOOPS[work]}"
    pod = start(f"{python} work.py", {"work.py": script})
    watch(pod, lambda stacks: stacks.get("looks") == 2)
    seen = []
    watch(pod, lambda stacks: seen.append(stacks.get("stillFor", 0)) or len(seen) == 16)
    assert max(seen) < 500, seen


@pytest.mark.parametrize("python", PYTHONS)
def test_a_loop_that_only_polls_is_still(start, python):
    script = """\
        import queue
        log = open("train.log", "w")
        def wait(batches):
            while True:
                try:
                    return batches.get(timeout=0.1)
                except queue.Empty:
                    log.write("waiting")
                    log.flush()
        print("ready")
        wait(queue.Queue())
    """
    assert where(start(f"{python} poll.py", {"poll.py": script})) == [("wait", "poll.py:6")]


@pytest.mark.slow
@pytest.mark.parametrize("wait", ["ThreadPoolExecutor().submit(time.sleep, 600).result()", "run(sleep(600))"])
def test_a_wait_for_a_thread_or_coroutine_that_hangs_is_still(start, wait):
    imports = "import time; from asyncio import run, sleep; from concurrent.futures import ThreadPoolExecutor"
    pod = start(f"{sys.executable} wait.py", {"wait.py": f"{imports}\nprint('ready')\n{wait}"})
    assert where(pod) == [("<module>", "wait.py:3")]


def test_a_loop_that_polls_is_still(start):
    script = "import time\nprint('ready')\ndone = False\nwhile not done:\n    time.sleep(0.01)"
    assert [function for function, _ in where(start(f"{sys.executable} poll.py", {"poll.py": script}))] == ["<module>"]


def test_a_call_that_holds_the_gil_is_read_and_not_interrupted(start):
    """libc's poll fails with EINTR on any signal that is handled."""
    script = """\
        import ctypes, os, struct
        def native():
            print("ready")
            return ctypes.PyDLL(None).poll(struct.pack("ihh", os.open("gate", os.O_RDWR), 1, 0), 1, -1)
        os.mkfifo("gate")
        print("poll gave", native())
    """
    pod = start(f"{sys.executable} -I -u gil.py", {"gil.py": script})
    assert where(pod) == [("native", "gil.py:4")]
    (pod.model_dir / "gate").write_text("go")
    assert pod.until("stored")["ending"]["logTail"].endswith("poll gave 1")


def test_with_no_python_the_kernel_tells_where(start):
    pod = start(f"mkfifo gate; exec 3<>gate; echo ready; {busybox()} head -n 1 <&3 | tee out")
    assert where(pod) == [("read", f"busybox, on {pod.model_dir}/gate")]


def test_a_stopped_process_is_said_to_be(start):
    pod = start(f"exec {sys.executable} -c 'import time; print(\"ready\"); time.sleep(600)'")
    (pid,) = descendants(pod.agent.pid)
    os.kill(pid, signal.SIGSTOP)
    assert where(pod) == [("<module>", "<string>:1, stopped by a signal")]


def test_a_process_that_may_not_be_read_says_why(start):
    """It makes itself undumpable, which has the effect of a stricter Yama."""
    script = "import ctypes, time; ctypes.CDLL(None).prctl(4, 0); print('ready'); time.sleep(600)"
    pod = start("exec /usr/bin/python3 hide.py", {"hide.py": script}, users=(1000, 1001) if as_user(1) else None)
    ((function, location),) = where(pod)
    assert function == "python3" and location.endswith("ptrace_scope is above 1")
    assert "ptrace_scope" in stored(pod)[0]["obstacle"]


def test_a_learner_that_is_not_root_is_read(start):
    script = "exec /usr/bin/python3 -u train.py"
    pod = start(script, {"train.py": TRAIN, "data.py": DATA}, users=(1000, 1001) if as_user(1) else None)
    assert where(pod) == [("lade_stäpel", "data.py:13")]


# A stand-in for PyTorch: the files that collectives and launchers are known by, and NCCL's pipe.
TORCH = {
    "site-packages/torch/distributed/distributed_c10d.py": """\
        import time, types
        native = types.SimpleNamespace(_dump_fr_trace_json=str, _dump_nccl_trace_json=str)
        torch = types.SimpleNamespace(_C=types.SimpleNamespace(_distributed_c10d=native))
        def is_nccl_available(): return True
        def _new_process_group_helper(): pass
        def all_reduce(): time.sleep(600)
    """,
    "site-packages/torch/distributed/run.py": """\
        import os, subprocess, sys
        ranks = [subprocess.Popen([sys.executable, "train.py"], env=os.environ | {"LOCAL_RANK": n}) for n in "012"]
        ranks[0].wait()
    """,
    "train.py": """\
        import multiprocessing, os, pathlib, threading, time
        from torch.distributed.distributed_c10d import _new_process_group_helper, all_reduce
        rank = os.environ["LOCAL_RANK"]; _new_process_group_helper()
        multiprocessing.get_context("fork").Process(target=time.sleep, args=[600]).start()
        os.mkfifo(pipe := f"{os.environ['TORCH_NCCL_DEBUG_INFO_PIPE_FILE']}{rank}.pipe")
        def monitor(pipe=os.open(pipe, os.O_RDWR)):
            pathlib.Path(os.environ["TORCH_FR_DUMP_TEMP_FILE"] + rank).write_bytes(os.read(pipe, 128))
        threading.Thread(target=monitor).start()
        def load_batch(): time.sleep(600)
        print("ready")
        load_batch() if rank == "1" else all_reduce()
    """,
}


def test_ranks_are_told_from_their_launcher_and_workers_and_asked_for_flight_records(start):
    pod = start(
        f"PYTHONPATH=site-packages {sys.executable} site-packages/torch/distributed/run.py",
        TORCH,
        setup={"launcher": "Torch"},
    )
    pod.agent.wait_until("all ranks", lambda: pod.agent.output().count("ready") == 3)
    assert once_still(pod) == [
        {
            "function": "all_reduce",
            "location": "train.py:11",
            "firstRank": "local rank 0",
            "ranks": 2,
            "isWaiting": True,
        },
        {"function": "load_batch", "location": "train.py:9", "firstRank": "local rank 1", "ranks": 1},
    ]
    assert sorted(path.name for path in pod.log_file.parent.glob("ffdl-nccl-*")) == [f"ffdl-nccl-1-{n}" for n in "012"]
    asked = subprocess.run(
        [program("ffdl-helper"), "stacks"], env={"FFDL_RUN_DIR": pod.run_dir}, capture_output=True, check=True
    )
    assert asked.stdout.count(b'"load_batch (') == 1


def test_the_recorder_leaves_a_scripts_own_choice_and_no_two_processes_share_a_pipe(start):
    script = """\
        import os
        from torch.distributed.distributed_c10d import _new_process_group_helper
        def make_group():
            _new_process_group_helper()
            print(*sorted(f"{name}={value}" for name, value in os.environ.items() if "_FR_" in name or "NCCL" in name))
        os.environ.setdefault("TORCH_NCCL_TRACE_BUFFER_SIZE", "7")
        make_group()
        if not os.fork():
            make_group()
            print("ready")
        else:
            os.wait()
    """
    command = f"PYTHONPATH=site-packages {sys.executable} own.py"
    pod = start(command, TORCH | {"own.py": script}, setup={"launcher": "Torch"})
    parent, child, _ = (line.split() for line in pod.until("stored")["ending"]["logTail"].splitlines())
    for file, pipe, size in (parent, child):
        assert file == f"TORCH_FR_DUMP_TEMP_FILE={pod.log_file.parent}/ffdl-nccl-1-"
        assert pipe.startswith(f"TORCH_NCCL_DEBUG_INFO_PIPE_FILE={pod.run_dir}/")
        assert size == "TORCH_NCCL_TRACE_BUFFER_SIZE=7"
    assert parent[1] != child[1]


@pytest.mark.slow
@pytest.mark.parametrize("group", ["writers", "pytorch"])
def test_real_pytorch_records_and_calls_no_variable_deprecated(start, group):
    """These builds have no NCCL, so Gloo's recorder stands in for its."""
    script = """\
        import json, os, torch, torch.distributed as dist
        native = torch._C._distributed_c10d
        dist.distributed_c10d.is_nccl_available, native._dump_nccl_trace_json = lambda: True, str
        dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
        dist.all_reduce(torch.ones(1))
        print(len(json.loads(native._dump_fr_trace_json())["entries"]), os.environ["TORCH_NCCL_TRACE_BUFFER_SIZE"])
    """
    find = [CHECKOUT / "deploy/local/tools", group, "--", "sh", "-c", "command -v python"]
    command = f"echo ready; GLOO_SOCKET_IFNAME=lo {subprocess.check_output(find, text=True).strip()} real.py"
    pod = start(command, {"real.py": script}, setup={"launcher": "Torch"})
    output = pod.until("stored", timeout=200)["ending"]["logTail"]
    assert output.endswith("\n1 2000") and "deprecated" not in output


def test_the_pace_outlasts_the_helper_and_the_age_of_a_step_does_not(start):
    steps = 'while read -r step; do echo "{\\"step\\": $step}" >>"$FFDL_METRICS_FILE"; done <>gate'
    pod = start(f"mkfifo gate; echo ready; {steps}")
    for step in (1, 2):
        (pod.model_dir / "gate").write_text(f"{step}\n")
        report = wait_for(
            "the step", pod.sync, lambda report, step=step: report.get("step") == step and "steps" in report
        )
    report = wait_for("an old step", pod.sync, lambda report: report.get("stepAge", 0) > 1000)
    assert report["steps"].keys() == {"startup", "longestGap"}
    pod.helper.kill()
    pod.start_helper()
    after = wait_for("the step", pod.sync, lambda report: report.get("step") == 2)
    assert after["steps"] == report["steps"] and after.get("stepAge", 0) < report["stepAge"]
