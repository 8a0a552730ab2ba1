#!/usr/bin/env python3
"""Times the real helper beside s5cmd, alternating, on MinIO. Speeds above 1.0x are in our favour.

deploy/local/tools api -- tests/bench/s3_speed.py [--rounds 4] [--large-mib 2048] [--small-files 10000]
"""

import argparse
import asyncio
import contextlib
import json
import multiprocessing
import os
import re
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[1] / folder) for folder in ("cluster", "cluster/programs")]

from measuring import warm_memory  # noqa: E402

from pod import RUN, TRAINING_ID, Pod  # noqa: E402
from s3 import start_minio  # noqa: E402
from store_driver import MIB, fingerprint, make_tree  # noqa: E402

GIB = 1024 * MIB
WINDOW = 4 * MIB  # in flight on one delayed connection, each way: Linux's default limit on a send buffer
PATIENCE = 3600


class DelayedEnd(asyncio.Protocol):
    """One end of a relayed connection, which passes on what it gets `delay` seconds later."""

    def __init__(self, delay, other=None, upstream_port=None):
        self.delay, self.other, self.upstream_port = delay, other, upstream_port
        self.loop, self.in_flight, self.is_full = asyncio.get_running_loop(), 0, False

    def connection_made(self, transport):
        self.transport = transport
        if self.upstream_port:
            transport.pause_reading()
            self.connecting = self.loop.create_task(self.connect())

    async def connect(self):
        await asyncio.sleep(2 * self.delay)  # the handshake
        _, self.other = await self.loop.create_connection(
            lambda: DelayedEnd(self.delay, self), "127.0.0.1", self.upstream_port
        )
        self.pace()

    def data_received(self, data):
        self.in_flight += len(data)
        self.loop.call_later(self.delay, self.deliver, data)
        self.pace()

    def deliver(self, data):
        self.in_flight -= len(data)
        if not self.other.transport.is_closing():
            self.other.transport.write(data)
        self.pace()

    def pace(self):
        must_wait = self.in_flight >= WINDOW or self.other.is_full
        self.transport.pause_reading() if must_wait else self.transport.resume_reading()

    def pause_writing(self):
        self.is_full = True

    def resume_writing(self):
        self.is_full = False
        self.other.pace()

    def connection_lost(self, error):
        if self.other:
            self.loop.call_later(self.delay, self.other.transport.close)


def relay(listener, port, round_trip):
    async def serve():
        loop = asyncio.get_running_loop()
        server = await loop.create_server(lambda: DelayedEnd(round_trip / 2, None, port), sock=listener, backlog=1024)
        await server.serve_forever()

    asyncio.run(serve())


@contextlib.contextmanager
def endpoint_with_latency(server, milliseconds):
    if not milliseconds:
        yield server.endpoint
        return
    # With the protocol named, asyncio turns Nagle's algorithm off.
    with socket.socket(proto=socket.IPPROTO_TCP) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        child = multiprocessing.Process(target=relay, args=(listener, server.port, milliseconds / 1000), daemon=True)
        child.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        child.kill()


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_mib(pid):
    """From /proc, since the figure that wait4 gives starts from this script's own size. An ended process has none."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


class Clients:
    """Each call moves `folder` to or from the bucket, and gives its seconds, CPU seconds and peak MiB."""

    def __init__(self, server, endpoint, scratch):
        self.server, self.endpoint, self.scratch = server, endpoint, scratch
        self.bucket = server.new_bucket()

    def s5cmd(self, direction, folder):
        there = f"s3://{self.bucket}/s5cmd/files/"  # as deep as ours: MinIO makes a folder of each part
        paths = [f"{folder}/", there] if direction == "upload" else [f"{there}*", f"{folder}/"]
        env = self.server.client_environment() | {"S3_ENDPOINT_URL": self.endpoint}
        started, peak = time.monotonic(), 0
        with subprocess.Popen(["s5cmd", "--log", "error", "cp", *paths], env=env) as child:
            while not os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                peak = max(peak, peak_mib(child.pid))
                time.sleep(0.02)
            sample = {"seconds": time.monotonic() - started, "cpu": cpu_seconds(child.pid), "peak": peak}
        assert child.returncode == 0, "s5cmd failed"
        return sample

    def ffdl(self, direction, folder):
        place = {"bucket": self.bucket, "endpoint": self.endpoint, "secretDir": str(self.server.secret_folder)}
        if direction == "upload":
            results = self.scratch / "pod/results" / TRAINING_ID
            shutil.copytree(folder, results / "files", copy_function=os.link)
            setup = {"results": place | {"prefix": TRAINING_ID}, "resultDir": str(results)}
        else:
            # What s5cmd uploaded has none of our metadata to help with checking it.
            setup = {"data": [{"name": "data", "from": place | {"prefix": "s5cmd/files"}, "to": str(folder)}]}
        pod = Pod(self.scratch / "pod", "true", setup=setup)
        try:
            started = time.monotonic()
            pod.start()
            if direction == "upload":
                pod.prepare()
                pod.until("stored", {"attempt": 1, "step": RUN}, timeout=PATIENCE)
            else:
                pod.until("loaded", timeout=PATIENCE)
            seconds, cpu = time.monotonic() - started, cpu_seconds(pod.helper.pid) + cpu_seconds(pod.agent.pid)
            return {"seconds": seconds, "cpu": cpu, "peak": peak_mib(pod.helper.pid)}
        finally:
            pod.kill()
            shutil.rmtree(pod.folder)


@contextlib.contextmanager
def new_clients(scratch, latency):
    """With a MinIO of their own. One that is reused purges deleted buckets in the background, during a later sample."""
    with (
        tempfile.TemporaryDirectory(dir=scratch) as folder,
        start_minio(Path(folder)) as server,
        endpoint_with_latency(server, latency) as endpoint,
    ):
        yield Clients(server, endpoint, scratch)


def compare(source, latency, rounds):
    copy, expected = source.with_name("copy"), fingerprint(source)
    size = sum(path.stat().st_size for path in source.rglob("*"))

    def check_copy(who):
        assert fingerprint(copy) == expected, f"{who} moved something else"
        shutil.rmtree(copy)

    samples = {direction: {"ffdl": [], "s5cmd": []} for direction in ("upload", "download")}
    for number in range(rounds):
        with new_clients(source.parent, latency) as clients:
            server = clients.server
            for direction, by_client in samples.items():
                for client in sorted(by_client, reverse=number % 2 == 1):
                    os.sync()
                    warm_memory(size, source.parent)
                    server_before = cpu_seconds(server.process.pid)
                    sample = getattr(clients, client)(direction, source if direction == "upload" else copy)
                    by_client[client].append(sample | {"server_cpu": cpu_seconds(server.process.pid) - server_before})
                    if direction == "download":
                        check_copy(client)
            if number == 0:
                server.s5cmd("cp", f"s3://{clients.bucket}/{TRAINING_ID}/files/*", f"{copy}/")
                check_copy("our upload")
    return samples


def summarize(work, gib, by_client):
    ratios = [theirs["seconds"] / ours["seconds"] for ours, theirs in zip(*by_client.values(), strict=True)]
    row = {"work": work, "speed": statistics.median(ratios), "lowest": min(ratios), "highest": max(ratios)}
    line = f"{work:34} {row['speed']:.2f}x ({row['lowest']:.2f}-{row['highest']:.2f})"
    for client, samples in by_client.items():
        seconds, cpu, server = (
            statistics.median(s[name] for s in samples) for name in ("seconds", "cpu", "server_cpu")
        )
        peak = max(sample["peak"] for sample in samples)
        row[client] = {"seconds": seconds, "cpuPerGiB": cpu / gib, "serverCpuPerGiB": server / gib, "peakMiB": peak}
        line += f" | {client} {seconds:5.1f} s, {cpu / gib:5.2f} CPU s/GiB (MinIO {server / gib:5.1f}), {peak:3.0f} MiB"
    print(line, flush=True)
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=4, help="an even number lets each client go first as often")
    parser.add_argument(
        "--large-mib", type=int, nargs="*", default=[256, 1024, 2048], help="sizes of one file, a pass each"
    )
    parser.add_argument("--small-files", type=int, default=10_000, help="how many files of 16 KiB; 0 leaves them out")
    parser.add_argument("--latency-ms", type=int, nargs="+", default=[0, 20], help="round trips to add, a pass each")
    parser.add_argument("--folder", help="for the files and MinIO's data, which take five times the large file")
    parser.add_argument("--json", type=Path, help="also write the rows here")
    options = parser.parse_args()
    small = {f"{number // 1000}/{number}": 16 * 1024 for number in range(options.small_files)}
    workloads = {f"one {mib:,} MiB": {"file": mib * MIB} for mib in options.large_mib}
    workloads[f"{len(small):,} x 16 KiB"] = small
    rows = []
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        for name, sizes in workloads.items():
            if not (gib := sum(sizes.values()) / GIB):
                continue
            source = make_tree(Path(folder).resolve() / "source", sizes)
            for latency in options.latency_ms:
                samples = compare(source, latency, options.rounds)
                rows += [summarize(f"{name}, {way}, +{latency} ms", gib, samples[way]) for way in samples]
            shutil.rmtree(source)
    if options.json:
        options.json.write_text(json.dumps(rows, indent=2))


if __name__ == "__main__":
    main()
