#!/usr/bin/env python3
"""The helper's CPU seconds for each GiB of a checkpoint, from the save until it has its plain name, and back
from the store or from a peer.

The pod is a stand-in: the real agent and helper as processes, with MinIO on loopback. All of the helper's threads
count, and so does the kernel's work for them.
"""

import argparse
import collections
import contextlib
import os
import shutil
import socket
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path += [str(TESTS / "cluster"), str(TESTS / "cluster/programs")]

from measuring import MIB, cpu_seconds, show, spread, warm_memory  # noqa: E402
from plane import wait_until_idle  # noqa: E402

from checkpoint_kit import Team  # noqa: E402
from pod import TRAINING_ID, Pod  # noqa: E402
from s3 import make_certificate, start_minio  # noqa: E402
from storage_kit import Job, Store  # noqa: E402
from store_driver import fingerprint, make_tree  # noqa: E402

# With the second, the helper sends MD5s, as it does to a store that checks no CRC32C.
WAYS = {"TLS": "https://127.0.0.1", "no TLS, MD5": "http://s3.localhost", "no TLS": "http://127.0.0.1"}
PEER = "peer"


@contextlib.contextmanager
def new_job(folder: Path, origin: str):
    with start_minio(folder) as minio, contextlib.ExitStack() as pods:
        store, env = Store(minio, folder), {}
        if origin.startswith("https"):
            minio.process.kill()
            certificate, key = make_certificate(folder)
            shutil.copy(certificate, folder / "certs/public.crt")
            shutil.copy(key, folder / "certs/private.key")
            env["AWS_CA_BUNDLE"] = str(certificate)
            minio.process.start().wait_until(
                "MinIO", lambda: socket.create_connection(("127.0.0.1", minio.port)).close() is None, tolerate=OSError
            )

        def new_pod(script, **options):
            pod = Pod(Path(tempfile.mkdtemp(dir=folder)), script, helper_env=env, **options)
            pods.callback(pod.kill)
            return pod.start()

        job = Job(store, new_pod, folder)
        job.results = store.place(TRAINING_ID, f"{origin}:{minio.port}")
        yield job


def save(job: Job, pod: Pod, source: Path, generation: int) -> None:
    job.tell(pod, f"exec 9> busy; cp -r {source} .; rm busy; exec 9>&-; touch {source.name}/.complete")
    pod.until(lambda seen: seen["checkpoint"].get("generation", 0) >= generation, timeout=600)
    wait_until_idle(pod.helper)


def check_restored(pod: Pod, source: Path) -> None:
    restored = pod.result_dir / "checkpoints" / source.name
    os.remove(restored / ".complete")
    assert fingerprint(restored) == fingerprint(source), "something else came back"


def per_gib(figures: dict[str, float], size: int) -> dict[str, float]:
    return {what: seconds * 1024 * MIB / size for what, seconds in figures.items()}


def one_round(source: Path, origin: str, rewrites: bool) -> dict[str, float]:
    size = sum(path.stat().st_size for path in source.iterdir())
    with tempfile.TemporaryDirectory(dir=source.parent) as folder, new_job(Path(folder), origin) as job:
        pod, figures = job.shell(), {}
        job.begin([pod])
        # The helper copies a file that the command writes over before it sends it, as the next save may overtake it.
        for generation, what in enumerate(["up", "up, written over"][: 1 + rewrites], 1):
            warm_memory(3 * size, folder)
            before = cpu_seconds(pod.helper.pid)
            save(job, pod, source, generation)
            figures[what] = cpu_seconds(pod.helper.pid) - before
        pod.stop()
        pod.kill()
        shutil.rmtree(pod.result_dir)
        pod = job.shell()
        pod.until("loaded")
        warm_memory(size, folder)
        before = cpu_seconds(pod.helper.pid)
        pod.prepare(2)
        figures["down"] = cpu_seconds(pod.helper.pid) - before
        check_restored(pod, source)
    return per_gib(figures, size)


def from_a_peer(source: Path) -> dict[str, float]:
    """Of two pods, the one that saved nothing gets the checkpoint from the other."""
    size = sum(path.stat().st_size for path in source.iterdir())
    with tempfile.TemporaryDirectory(dir=source.parent) as folder, new_job(Path(folder), WAYS["no TLS"]) as job:
        team = Team(job, "bucket")
        team.start(2)
        save(job, team[0], source, 1)
        team.stop_together()
        warm_memory(size, folder)
        pods = dict(zip(["serving", "receiving"], team.pods, strict=True))
        before = {what: cpu_seconds(pod.helper.pid) for what, pod in pods.items()}
        team.prepare()
        figures = {what: cpu_seconds(pod.helper.pid) - before[what] for what, pod in pods.items()}
        assert "what a peer did not give" not in team[1].helper.output(), "the store served it"
        check_restored(team[1], source)
    return per_gib(figures, size)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--mib", type=int, default=512, help="of a checkpoint; default 512")
    parser.add_argument("--ways", nargs="+", choices=[*WAYS, PEER], default=[*list(WAYS)[:2], PEER])
    options = parser.parse_args()
    shapes = {"one file": {"model.pt": options.mib * MIB}}
    shapes["files of 4 MiB"] = {f"{number}.pt": 4 * MIB for number in range(options.mib // 4)}
    for shape, sizes in shapes.items():
        with tempfile.TemporaryDirectory(prefix="ffdl-") as folder:
            source = make_tree(Path(folder, "save"), sizes)
            for way in options.ways:
                samples = collections.defaultdict(list)
                for _ in range(options.rounds):
                    figures = from_a_peer(source) if way == PEER else one_round(source, WAYS[way], len(sizes) == 1)
                    for what, value in figures.items():
                        samples[what].append(value)
                for what, values in samples.items():
                    show(f"{shape}, {way}, {what}", spread(values, " s/GiB"))


if __name__ == "__main__":
    main()
