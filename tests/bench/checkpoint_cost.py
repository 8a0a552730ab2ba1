#!/usr/bin/env python3
"""What generations cost a training loop, and the helper's memory with many files.

The pod is a stand-in: the real agent and helper as processes. The loop shares one core with the agent, as in its
container. The helper, MinIO and the relay that throttles it have the others. MinIO keeps its objects in memory, since a
real store does not share the node's disk.
"""

import argparse
import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path += [str(TESTS / "cluster"), str(TESTS / "cluster/programs")]

from measuring import MIB, alternate, compare, memory_mib, show, spread, warm_memory  # noqa: E402

from pod import STOP, TRAINING_ID, Pod  # noqa: E402
from s3 import start_minio  # noqa: E402
from storage_kit import Store  # noqa: E402

# Its arguments: the folder, MiB a save, saves, steps between them, and whether it writes over one file.
LOOP = """
import hashlib, os, shutil, sys, time
folder, (mib, saves, steps, in_place) = sys.argv[1], map(int, sys.argv[2:])
block, began, work = os.urandom(1 << 20), time.monotonic(), 0
for step in range(1, saves * steps + 1):
    work -= time.process_time()
    hashlib.pbkdf2_hmac("sha256", b"", b"", 300_000)
    work += time.process_time()
    print(f"  0%|#| {step}/{saves * steps} [00:01<00:01, 1.00it/s]", flush=True)
    if step % steps == 0:
        name = "last" if in_place else f"step-{step}"
        os.makedirs(f"{folder}/{name}", exist_ok=True)
        with open(f"{folder}/{name}/model.pt", "wb") as file:
            for _ in range(mib):
                file.write(step.to_bytes(8, "big") + block[8:])
        shutil.rmtree(f"{folder}/step-{step - steps}", ignore_errors=True)
print("seconds", time.monotonic() - began, work, flush=True)
time.sleep(0 if "FFDL_ATTEMPT" not in os.environ else 3600)
"""
LOOP_CORE = ["taskset", "--cpu-list", "0"]


@contextlib.contextmanager
def throttled(port, mib_a_second):
    """Gives the endpoint of a relay whose uploads share that rate."""
    lock, due = threading.Lock(), [0.0]

    def pump(source, target, is_upload):
        with contextlib.suppress(OSError), source, target:
            while data := source.recv(256 * 1024):
                target.sendall(data)
                with lock:
                    due[0] = max(due[0], time.monotonic() - 0.1) + is_upload * len(data) / MIB / mib_a_second
                time.sleep(is_upload * max(due[0] - time.monotonic(), 0))

    def serve():
        with contextlib.suppress(OSError):
            while client := listener.accept()[0]:
                server = socket.create_connection(("127.0.0.1", port))
                for way in (client, server, True), (server, client, False):
                    threading.Thread(target=pump, args=way, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


@contextlib.contextmanager
def running_pod(mib_a_second, script):
    with tempfile.TemporaryDirectory(prefix="ffdl-") as name, tempfile.TemporaryDirectory(dir="/dev/shm") as remote:
        with start_minio(Path(remote)) as minio, throttled(minio.port, mib_a_second) as endpoint:
            results = Store(minio, Path(name)).place(TRAINING_ID, endpoint=endpoint)
            setup = {"results": results, "resultDir": f"{name}/results/{TRAINING_ID}"}
            pod = Pod(Path(name, "pod"), script, setup=setup, env={"LOOP": LOOP}, wrap_agent=LOOP_CORE)
            try:
                pod.start().begin()
                yield pod
            finally:
                pod.kill()


def times_in(output):
    """The same steps take more or less of a shared machine's processor from run to run, which `stretch` cancels."""
    seconds, work = map(float, output.rpartition("seconds ")[2].split()[:2])
    return {"seconds": seconds, "stretch": seconds / work}


def loop_bare(*shape):
    with tempfile.TemporaryDirectory(prefix="ffdl-") as folder:
        warm_memory(2 * shape[0] * MIB)
        command = [*LOOP_CORE, sys.executable, "-c", LOOP, folder, *map(str, shape)]
        return times_in(subprocess.check_output(command, text=True))


def loop_in_pod(mib_a_second, *shape):
    warm_memory(2 * shape[0] * MIB)
    with running_pod(mib_a_second, f'{sys.executable} -c "$LOOP" "$CHECKPOINT_DIR" {" ".join(map(str, shape))}') as pod:
        pod.agent.wait_until("the loop to end", lambda: "seconds " in pod.agent.output(), timeout=3600, interval=1)
        generations = pod.sync()["checkpoint"].get("generation", 0)
        assert generations > 0, f"no save was stored while the loop ran\n{pod.logs()}"
        return times_in(pod.agent.output()) | {"generations": generations}


def measure_loop(what, rounds, mib_a_second, *shape):
    samples = alternate(rounds, ours=lambda: loop_in_pod(mib_a_second, *shape), bare=lambda: loop_bare(*shape))
    compare(what, " s", samples["ours"]["seconds"], samples["bare"]["seconds"], "no agent or helper")
    compare(
        "  for each second of the steps' own work", " s", *(side["stretch"] for side in samples.values()), "the same"
    )
    show(f"  generations committed, of {shape[1]} saves", spread(samples["ours"]["generations"]))


def measure_memory(files):
    """The files are in the checkpoint, where each costs the most. They are stored, and then compared for a restart."""
    fill = f"for n in range({files}): open(f'step-1/shard-{{n}}.bin', 'w').write(str(n))"
    save = f'cd "$CHECKPOINT_DIR"; mkdir step-1 && {sys.executable} -c "{fill}"'
    with running_pod(1000, f"{save}; sleep 9999") as pod:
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
        measure_loop("2 GiB written over, to a store of 50 MiB/s", options.rounds, 50, 2048, 5, 250, 1)
    if options.only in (None, "memory"):
        measure_memory(options.files)


if __name__ == "__main__":
    main()
