#!/usr/bin/env python3
"""What generations cost a training loop, and the helper's memory with many files.

The pod is a stand-in: the real agent and helper as processes. The loop shares one core with the agent, as in its
container. The helper, MinIO and the relay that throttles it have the others. MinIO keeps its objects in memory, since a
real store does not share the node's disk.

A shared machine's speed drifts by a tenth within seconds. So the loop in the pod and a bare one take turns step by
step, and the agent, the helper and MinIO are stopped during the bare one's. Their saves are half an interval apart:
a helper that is stopped straight after a save takes that time for a pause within it.
"""

import argparse
import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path += [str(TESTS / "cluster"), str(TESTS / "cluster/programs")]

from measuring import MIB, compare, memory_mib, show, spread, warm_memory  # noqa: E402
from throttle import throttled  # noqa: E402

from pod import STOP, TRAINING_ID, Pod, descendants  # noqa: E402
from s3 import start_minio  # noqa: E402
from storage_kit import Store  # noqa: E402

# Its arguments: a socket that gives it turns, the folder, MiB a save, saves, steps between them, whether it
# writes over one file, and by how many steps its saves come early.
LOOP = """
import hashlib, os, shutil, socket, sys, time
folder, (mib, saves, steps, in_place, early) = sys.argv[2], map(int, sys.argv[3:])
block, turns, step = os.urandom(1 << 20), socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET), 0
turns.connect(sys.argv[1])
while turns.recv(1):
    began, step = time.monotonic(), step + 1
    hashlib.pbkdf2_hmac("sha256", b"", b"", 300_000)
    print(f"  0%|#| {step}/{saves * steps} [00:01<00:01, 1.00it/s]", flush=True)
    if (step + early) % steps == 0:
        name = "last" if in_place else f"step-{step}"
        os.makedirs(f"{folder}/{name}", exist_ok=True)
        with open(f"{folder}/{name}/model.pt", "wb") as file:
            for _ in range(mib):
                file.write(step.to_bytes(8, "big") + block[8:])
        shutil.rmtree(f"{folder}/step-{step - steps}", ignore_errors=True)
    turns.send(b"%f" % (time.monotonic() - began))
"""
LOOP_CORE = ["taskset", "--cpu-list", "0"]
# The agent reads /proc, which in a container shows only that container's processes.
CONTAINER = ["unshare", "--map-current-user", "--pid", "--kill-child", "--mount-proc"]


@contextlib.contextmanager
def running_pod(mib_a_second, script):
    with tempfile.TemporaryDirectory(prefix="ffdl-") as name, tempfile.TemporaryDirectory(dir="/dev/shm") as remote:
        with start_minio(Path(remote)) as minio, throttled(("127.0.0.1", minio.port), mib_a_second) as endpoint:
            results = Store(minio, Path(name)).place(TRAINING_ID, endpoint=endpoint)
            setup = {"results": results, "resultDir": f"{name}/results/{TRAINING_ID}"}
            pod = Pod(Path(name, "pod"), script, setup=setup, env={"LOOP": LOOP}, wrap_agent=LOOP_CORE + CONTAINER)
            try:
                pod.start().begin()
                yield pod, minio.process
            finally:
                pod.kill()


@contextlib.contextmanager
def stopped(pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


def race(mib_a_second, mib, saves, steps, in_place):
    """Gives the seconds of the loop in the pod and of the bare one, and how many generations were committed."""
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="ffdl-"))
        listener = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
        listener.bind(f"{folder}/turns")
        listener.listen()
        shape = [str(number) for number in (mib, saves, steps, in_place)]
        script = f'{sys.executable} -c "$LOOP" {folder}/turns "$CHECKPOINT_DIR" {" ".join(shape)} {steps // 2}'
        # The pod has half of the time that passes.
        pod, minio = stack.enter_context(running_pod(mib_a_second / 2, script))
        in_pod = listener.accept()[0]
        ours = [descendants(pod.agent.pid)[0], pod.helper.pid, minio.pid]
        command = [*LOOP_CORE, sys.executable, "-c", LOOP, f"{folder}/turns", folder, *shape, "0"]
        stack.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL))
        bare = stack.enter_context(listener.accept()[0])
        seconds = {stack.enter_context(in_pod): 0.0, bare: 0.0}
        for step in range(1, saves * steps + 1):
            for loop, early in ((in_pod, steps // 2), (bare, 0))[:: -1 if (step - 1) // steps % 2 else 1]:
                if (step + early) % steps == 0:
                    with stopped(ours):
                        warm_memory(2 * mib * MIB)
                with stopped(ours) if loop is bare else contextlib.nullcontext():
                    loop.send(b".")
                    seconds[loop] += float(loop.recv(64))
        generations = pod.sync()["checkpoint"].get("generation", 0)
        assert generations > 0, f"no save was stored while the loop ran\n{pod.logs()}"
        return seconds[in_pod], seconds[bare], generations


def measure_loop(what, rounds, mib_a_second, *shape):
    ours, bare, generations = zip(*(race(mib_a_second, *shape) for _ in range(rounds)), strict=True)
    compare(what, " s", ours, bare, "no agent or helper")
    show(f"  generations committed, of {shape[1]} saves", spread(generations))


def measure_memory(files):
    """The files are in the checkpoint, where each costs the most. They are stored, and then compared for a restart."""
    fill = f"for n in range({files}): open(f'step-1/shard-{{n}}.bin', 'w').write(str(n))"
    save = f'cd "$CHECKPOINT_DIR"; mkdir step-1 && {sys.executable} -c "{fill}"'
    with running_pod(1000, f"{save}; sleep 9999") as (pod, _):
        pod.until(lambda report: report["checkpoint"].get("generation"), timeout=3600)
        pod.until("stored", {"attempt": 1, "step": STOP}, timeout=3600)
        pod.begin(2)
        peak = memory_mib(pod.helper.pid, "VmHWM")
        show(f"most resident memory of the helper, {files:,} files", spread([peak], " MiB"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--only", choices=["rotating", "rewriting", "memory"])
    options = parser.parse_args()
    os.sched_setaffinity(0, os.sched_getaffinity(0) - {0})
    if options.only in (None, "rotating"):
        measure_loop("a loop that saves 64 MiB in new folders", options.rounds, 1000, 64, 6, 50, 0)
    if options.only in (None, "rewriting"):
        measure_loop("2 GiB written over, to a store of 50 MiB/s", options.rounds, 50, 2048, 6, 250, 1)
    if options.only in (None, "memory"):
        measure_memory(options.files)


if __name__ == "__main__":
    main()
