#!/usr/bin/env python3
"""What the agent and the helper cost a learner: time to print, private memory, and time to restart.

The pods are stand-ins: the real agent and helper as processes, with this script as their operator. In place of a
container runtime, sed puts a stamp before each line of output and writes it to a file.
"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path += [str(TESTS / "cluster"), str(TESTS / "cluster/programs")]

from measuring import alternate, compare, cpu_seconds, show, spread, warm_memory  # noqa: E402

from pod import RUN, STOP, Pod, descendants, peer  # noqa: E402

LINES = 1_000_000  # of 100 bytes
PYTHON = [sys.executable, "-c", f"for step in range({LINES}): print(f'step {{step:9}} loss {{1 / (step + 1):79.6f}}')"]
WRITTEN = LINES * 250  # bytes, in the container's log and the stored one
YES = ["sh", "-c", f"yes {'y' * 99} | head -n {LINES}"]
# As in a container, the agent should not have to look through the whole machine's processes for its children.
OWN_PROCESSES = ["unshare", "--pid", "--mount-proc", "--kill-child", *(["--map-current-user"] if os.geteuid() else [])]
# The number is of turns in each round: the shorter a run, the more it varies.
PRINTERS = [
    ("Python, unbuffered", 1, PYTHON, {"PYTHONUNBUFFERED": "1"}),
    ("Python, buffered", 2, PYTHON, {"PYTHONUNBUFFERED": ""}),
    ("yes | head", 6, YES, {}),
]


@contextlib.contextmanager
def running_pods(count, *arguments, **options):
    with tempfile.TemporaryDirectory(prefix="ffdl-") as folder, contextlib.ExitStack() as stack:
        pods = [Pod(Path(folder, str(n)), *arguments, ordinal=n, **options) for n in range(count)]
        for pod in pods:
            stack.callback(pod.kill)
            pod.start()
        yield pods


@contextlib.contextmanager
def shared_volume():
    """Pods of one job wait for word of how the others ended, which they leave there."""
    with tempfile.TemporaryDirectory(prefix="ffdl-") as folder:
        yield {"results": {"label": "claim", "path": folder}, "resultDir": f"{folder}/job"}


@contextlib.contextmanager
def container_log():
    """Gives the words to put before a command, so that its output goes through the stand-in for a runtime."""
    with tempfile.TemporaryDirectory(prefix="ffdl-") as folder:
        os.mkfifo(f"{folder}/pipe")
        stamp = f"exec sed 's/^/2000-01-01T00:00:00.000000000Z stdout F /' <{folder}/pipe >{folder}/log"
        with subprocess.Popen(["sh", "-c", stamp]) as runtime:
            try:
                yield ["sh", "-c", f'exec "$@" >{folder}/pipe', "sh"]
                runtime.wait(60)
            finally:
                runtime.kill()
        assert os.path.getsize(f"{folder}/log") >= LINES * 140


def print_bare(command, env):
    with container_log() as wrap:
        warm_memory(WRITTEN)
        start = time.monotonic()
        subprocess.run([*wrap, *command], env=os.environ | env, check=True)
        return {"seconds": time.monotonic() - start}


def print_in_pod(command, env):
    with container_log() as wrap, running_pods(1, command=command, env=env, wrap_agent=wrap) as (pod,):
        pod.prepare()
        warm_memory(WRITTEN)
        start = time.monotonic()
        pod.until("ending", {"attempt": 1, "step": RUN}, timeout=600)
        seconds = time.monotonic() - start
        pod.until("stored")
        assert pod.log_file.stat().st_size >= LINES * 100
        return {"seconds": seconds, "agent": cpu_seconds(pod.agent.pid), "helper": cpu_seconds(pod.helper.pid)}


def measure_printing(rounds):
    for name, turns, *printer in PRINTERS:
        samples = alternate(
            rounds * turns, ours=lambda p=printer: print_in_pod(*p), bare=lambda p=printer: print_bare(*p)
        )
        ours = samples["ours"]
        compare(f"100 MB printed by {name}", " s", ours["seconds"], samples["bare"]["seconds"], "no agent")
        show("  CPU of the agent; of the helper", f"{spread(ours['agent'], ' s')}; {spread(ours['helper'], ' s')}")


def private_mib(process):
    lines = Path(f"/proc/{process.pid}/smaps_rollup").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(("Private_Clean", "Private_Dirty"))) / 1024


def measure_memory(rounds):
    """With two pods or more, the libraries that a node's helpers share do not count as private."""
    script = """seq 100000; echo '{"step": 1, "loss": 1}' >>"$FFDL_METRICS_FILE"; exec sleep 600"""
    with running_pods(max(rounds, 2), script) as pods:
        for pod in pods:
            pod.begin()
        for pod in pods:
            pod.until("metrics")
        show("private memory of the agent", spread([private_mib(pod.agent) for pod in pods], " MiB"))
        show("private memory of an idle helper", spread([private_mib(pod.helper) for pod in pods], " MiB"))


def measure_restart(rounds, learners):
    """From the moment that one command is told to fail until every helper reports the next attempt started."""
    peers = [peer(f"127.0.0.{n + 1}") for n in range(learners)]  # or rank 0 would call itself for each
    script = 'read -r _ <"$JOB_STATE_DIR/fail"; exit 1'
    with (
        shared_volume() as setup,
        running_pods(learners, script, setup=setup, wrap_agent=OWN_PROCESSES) as pods,
        ThreadPoolExecutor(learners) as threads,
    ):

        def await_all(attempt, step, field):
            list(
                threads.map(lambda pod: pod.until(pod.about(attempt, field), {"attempt": attempt, "step": step}), pods)
            )

        def start(attempt):
            list(threads.map(lambda pod: pod.prepare(attempt, peers), pods))
            await_all(attempt, RUN, "started")

        for pod in pods:
            os.mkfifo(pod.job_dir / "fail")
        start(1)
        processes = [pid for pod in pods for pid in (pod.helper.pid, descendants(pod.agent.pid)[0])]
        seconds, cpu_before = [], sum(map(cpu_seconds, processes))
        for attempt in range(1, rounds + 1):
            with (pods[0].job_dir / "fail").open("w") as trigger:
                began = time.monotonic()
                trigger.write("\n")
            pods[0].until("ending")
            await_all(attempt, STOP, "stored")
            start(attempt + 1)
            seconds.append(time.monotonic() - began)
        show(f"restart of {learners} learners, the pods' part", spread(seconds, " s"))
        cpu_each = (sum(map(cpu_seconds, processes)) - cpu_before) / rounds / learners
        show("  CPU of an agent and its helper", spread([1000 * cpu_each], " ms"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=["printing", "memory", "restart"])
    options = parser.parse_args()
    if options.only in (None, "printing"):
        measure_printing(options.rounds)
    if options.only in (None, "memory"):
        measure_memory(options.rounds)
    for learners in (4, 32) if options.only in (None, "restart") else ():
        measure_restart(options.rounds, learners)


if __name__ == "__main__":
    main()
