#!/usr/bin/env python3
"""What a restart costs the store, and how long a save waits for its commit.

The pods are stand-ins: the real agent and helper as processes on loopback, with this script as their operator. A proxy
before MinIO counts.
"""

import argparse
import contextlib
import itertools
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

TESTS = Path(__file__).resolve().parents[1]
sys.path += [str(TESTS / "cluster"), str(TESTS / "cluster/programs")]

from measuring import MIB, memory_mib, show  # noqa: E402

from checkpoint_kit import Team, bytes_of_files  # noqa: E402
from pod import TRAINING_ID, Pod, open_folder  # noqa: E402
from s3 import FaultProxy, Request, S3Server, start_minio  # noqa: E402
from storage_kit import Job, Store  # noqa: E402

SAVE_GAP = 24
LATENCY = 0.25  # so long that the work between requests hardly counts
STEPS = '(for n in $(seq 9999); do echo "  0%|#| $n/9999 [00:01<00:01, 1.00it/s]"; sleep 0.25; done) & true'


@contextlib.contextmanager
def running_team(minio: S3Server, learners: int) -> Iterator[tuple[Team, FaultProxy]]:
    with contextlib.ExitStack() as stack:
        scratch = open_folder(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ffdl-"))))
        proxy = stack.enter_context(FaultProxy(minio))
        numbers = itertools.count()

        def new_pod(*arguments: Any, **options: Any) -> Pod:
            pod = Pod(scratch / f"pod{next(numbers)}", *arguments, **options)
            stack.callback(pod.kill)
            return pod.start()

        job = Job(Store(minio, scratch), new_pod, scratch)
        job.results = job.store.place(TRAINING_ID, endpoint=proxy.endpoint)
        job.setup["syncSeconds"] = 3600
        team = Team(job, "bucket")
        team.start(learners)
        yield team, proxy


def write_shards(team: Team, step: int, size: int, then: str = "true") -> None:
    """Returns once every rank has."""
    line = f"mkdir step-{step}; head -c {size} /dev/urandom > step-{step}/shard-$FFDL_RANK; {then}; echo saved-{step}."
    for rank in range(len(team.pods)):
        team.tell(rank, line, wait=False)
    for pod in team.pods:
        pod.await_output(f"saved-{step}.")


def count_restarts(minio: S3Server, learners: int, size: int, is_verbose: bool) -> int:
    """Gives the requests of the restart in place."""
    counts = []
    with running_team(minio, learners) as (team, proxy):
        cases = {"no pod lost": [], "one pod lost": [learners // 2], "all pods lost": list(range(learners))}
        for step, (case, lost) in enumerate(cases.items(), 1):
            write_shards(team, step, size // learners, f"rm -rf step-{step - 1}; touch step-{step}/.complete")
            team.await_generation(step, timeout=300)
            last = f"{TRAINING_ID}/checkpoints/step-{step}/.complete"
            team.job.await_stored(last.partition("/")[2])
            await_silence(proxy)
            proxy.requests.clear()
            team.stop_together()
            for rank in lost:
                team.replace(rank)
            team.restart()
            requests = list(proxy.requests)
            files = bytes_of_files(requests, team.listings())
            records = sum(each.reply_size for each in requests if each.method == "GET") - files
            counts.append(len(requests))
            text = f"{files / size:.2f}x of {size // MIB} MiB, and {records / MIB:.2f} MiB of records and listings; "
            show(f"{learners} learners, {case}", f"{text}{len(requests)} requests, {len(requests) / learners:.1f} each")
            if is_verbose:
                show_kinds(requests)
        show("  requests in a row, with no pod lost", f"{count_round_trips(team, proxy):.0f}")
        peak = max(memory_mib(pod.helper.pid, "VmHWM") for pod in team.pods)
        show("  most resident memory of a helper", f"{peak:.1f} MiB")
    return counts[0]


def count_round_trips(team: Team, proxy: FaultProxy) -> float:
    """The longest chain of requests, across pods, by how much longer a restart takes if each is held back."""
    seconds = []
    for latency in (0, LATENCY):
        await_silence(proxy)
        proxy.fault = lambda request, latency=latency: lambda: time.sleep(latency)
        began = time.monotonic()
        team.stop_together()
        team.restart()
        seconds.append(time.monotonic() - began)
    return (seconds[1] - seconds[0]) / LATENCY


def await_silence(proxy: FaultProxy) -> None:
    """Rank 0 tidies after a commit, which is no part of the restart."""
    seen = -1
    while seen < len(proxy.requests):
        seen = len(proxy.requests)
        time.sleep(1)


def show_kinds(requests: list[Request]) -> None:
    digits = str.maketrans("", "", "0123456789")
    kinds = Counter(f"{each.method} {each.path.partition(TRAINING_ID)[2].translate(digits)[:32]}" for each in requests)
    for kind, count in kinds.most_common(25):
        show(f"    {kind}", str(count))


def time_commits(minio: S3Server, learners: int, shows_steps: bool) -> list[float]:
    """For each save: from its end until its commit is sent, less the upload."""
    with running_team(minio, learners) as (team, proxy):
        sent: list[tuple[float, str]] = []
        proxy.fault = lambda request: sent.append((time.time(), request.path)) if request.method == "PUT" else None
        if shows_steps:
            team.tell(0, STEPS)
        delays, began = [], time.monotonic()
        for step in range(1, 5):
            time.sleep(max(began + step * SAVE_GAP - time.monotonic(), 0))
            sent.clear()
            write_shards(team, step, MIB)
            team.await_generation(step, timeout=300)
            shards = [path for pod in team.pods for path in pod.result_dir.glob(f"checkpoints/step-{step}/*")]
            committed = next(when for when, path in sent if "/commits/" in path)
            upload = max(when for when, path in sent if "/parts/" in path) - sent[0][0]
            delays.append(committed - max(path.stat().st_mtime for path in shards) - upload)
        return delays


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("row", choices=["restarts", "commits"])
    parser.add_argument("--rounds", type=int, help="ignored: the counts do not vary, and there are four saves")
    parser.add_argument("--learners", type=int, nargs="+", default=[8, 32], help="for restarts; at most 250")
    parser.add_argument("--mib", type=int, default=32, help="of the whole checkpoint")
    parser.add_argument("--verbose", action="store_true", help="count the requests by kind")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir="/dev/shm") as remote, start_minio(Path(remote)) as minio:
        if options.row == "restarts":
            each = [count_restarts(minio, n, options.mib * MIB, options.verbose) / n for n in options.learners]
            show("requests of each learner, last against first", f"{each[-1] / each[0]:.2f}x")
            return
        with ThreadPoolExecutor() as pool:
            runs = {kind: pool.submit(time_commits, minio, 8, kind == "with") for kind in ("with", "without")}
        for kind, run in runs.items():
            delays = ", ".join(f"{delay:.1f}" for delay in run.result())
            show(f"8 learners {kind} steps, a save every {SAVE_GAP} s", f"{delays} s beyond the upload")


if __name__ == "__main__":
    main()
