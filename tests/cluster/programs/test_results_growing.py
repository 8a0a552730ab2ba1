"""A growing file is current under its name after every round, and costs about its own size on the wire."""

import random

import pytest

from harness import wait_for
from pod import TRAINING_ID
from results_kit import move_to_new_disks
from s3 import s3_error
from store_driver import MIB

pytest_plugins = ["s3", "storage_kit", "results_kit"]

ALLOWANCE = 10 * MIB  # the padding, and as much in files that were sent again
NOTES = 20_000  # of a round: the helper's lists, and the manifests of uploads in parts


class Log:
    def __init__(self, crew, proxy, path):
        self.crew, self.proxy, self.path, self.content = crew, proxy, path, b""
        crew.job.results = crew.job.store.place(TRAINING_ID, endpoint=proxy.endpoint)
        crew.start()

    def sent(self):
        return sum(int(request.headers.get("Content-Length", 0)) for request in self.proxy.requests)

    def stored(self):
        return self.crew.job.store.get(f"{TRAINING_ID}/{self.path}")

    def append(self, size):
        added = random.Random(len(self.content)).randbytes(size)
        source = self.crew.job.scratch / "added"
        source.write_bytes(added)
        self.content += added
        self.crew.tell(0, f"dd if={source} bs={size} status=none >> {self.path}")

    def grow(self, *sizes):
        """Gives the bytes that were sent meanwhile."""
        before = self.sent()
        for size in sizes:
            self.append(size)
            wait_for("the new bytes to be stored", lambda: self.stored() == self.content, interval=0.1)
        return self.sent() - before

    def finish(self):
        self.append(5)
        assert self.crew.finish() == {}
        assert self.stored() == self.content
        assert not self.crew.job.store.read(f"{TRAINING_ID}/.ffdl/staging")


def test_a_log_that_stays_small_needs_no_padding(crew, proxy):
    log = Log(crew, proxy, "small.log")
    log.grow(30_000, 100, 100)
    log.finish()
    assert log.sent() < 4 * (len(log.content) + NOTES)


@pytest.mark.parametrize(
    ("crew", "path"),
    [
        ("bucket", "train.log"),
        ("bucket", "checkpoints/loss.csv"),
        pytest.param("bucket", "samples.bin", marks=pytest.mark.slow),
        pytest.param("workspace", "train.log", marks=pytest.mark.slow),
    ],
    indirect=["crew"],
)
def test_a_growing_log_costs_at_most_twice_its_size(crew, proxy, path):
    log = Log(crew, proxy, path)
    assert log.grow(3 * MIB, 100, 100) < len(log.content) + ALLOWANCE
    for size in [100, MIB, 2 * MIB, 100]:  # across 5 MiB
        assert log.grow(size) < size + NOTES
    log.finish()
    assert log.sent() < len(log.content) + ALLOWANCE


@pytest.mark.slow
def test_a_small_log_shares_the_padding_of_another(crew, proxy):
    log = Log(crew, proxy, "large.log")
    log.grow(3 * MIB, 100, 100)
    log.path, log.content = "small.log", b""
    log.grow(100_000)
    assert log.grow(100, 100, 100) < 3 * NOTES
    log.finish()


@pytest.mark.slow
def test_logs_that_grow_together_send_the_padding_once(crew, job, proxy):
    Log(crew, proxy, "0.log")
    for rows in range(1, 4):
        crew.tell(0, f"for n in 0 1 2 3 4 5; do head -c {MIB if rows == 1 else 1} /dev/zero >> $n.log; done")
        for key in (f"{TRAINING_ID}/{n}.log" for n in range(6)):
            wait_for(key, lambda key=key, size=MIB + rows - 1: job.store.get(key) == bytes(size), interval=0.1)
    assert sum(request.method == "PUT" and request.path.endswith("/padding") for request in proxy.requests) == 1


@pytest.mark.slow
@pytest.mark.parametrize("path", ["train.log", "checkpoints/loss.csv"])
def test_a_new_pod_extends_the_log_that_it_got_back(crew, proxy, path):
    log = Log(crew, proxy, path)
    log.grow(6 * MIB)
    move_to_new_disks(crew)
    assert log.grow(100) < 2 * NOTES
    log.finish()


@pytest.mark.parametrize("method", ["PUT", pytest.param("DELETE", marks=pytest.mark.slow)])
def test_a_pod_that_is_lost_as_it_extends_a_log_leaves_it_whole(crew, proxy, method):
    log = Log(crew, proxy, "train.log")
    log.grow(3 * MIB, 100)
    proxy.fault = lambda request: "hold" if request.method == method and "/padded-" in request.path else None
    log.append(100)
    wait_for("the request", lambda: proxy.held)
    crew.replace(0)
    proxy.fault = lambda request: None
    crew.restart()
    log.content = log.content[:-100]
    log.grow(200)
    proxy.release()
    wait_for("the late request to land", lambda: proxy.held[0].is_answered)
    log.finish()


@pytest.mark.slow
def test_a_store_that_copies_no_parts_gets_the_whole_log_each_round(crew, proxy):
    def fault(request):
        if "partNumber" in request.path and "x-amz-copy-source" in request.headers:
            return 501, s3_error("NotImplemented")

    proxy.fault = fault
    log = Log(crew, proxy, "train.log")
    log.grow(3 * MIB, 100, 100, 100)
    log.finish()
