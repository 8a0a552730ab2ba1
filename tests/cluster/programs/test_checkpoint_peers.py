"""Pods restore a generation from each other, and the store serves the rest once."""

import json
import threading

import pytest

from checkpoint_kit import bytes_of_files, folder_of
from pod import PREPARE, TRAINING_ID, peer
from s3 import LoopbackServer, QuietHandler
from signing import Signer
from storage_kit import files_in

pytest_plugins = ["s3", "storage_kit", "checkpoint_kit"]

SHARD = 1000
MODEL = 17 * 1024**2 + 1  # uploaded in parts, and passed on while it arrives


def start_with_a_save(team, proxy, learners, more="true", **options):
    """Returns once the commands have stopped, with the files that they saved."""
    team.job.results = team.job.store.place(TRAINING_ID, endpoint=proxy.endpoint)
    team.job.setup["syncSeconds"] = 3600
    team.start(learners, **options)
    for rank in range(learners):
        team.tell(rank, f"mkdir a; head -c {SHARD} /dev/urandom > a/{rank}; {more}; touch a/.complete")
    team.await_generation(1)
    team.stop_together()
    return {name: content for pod in team.pods for name, content in files_in(folder_of(pod)).items()}


def read_for_a_restart(team, proxy, *lost):
    for rank in lost:
        team.replace(rank)
    proxy.requests.clear()
    team.prepare()
    return bytes_of_files(list(proxy.requests), team.listings())


def test_the_store_serves_only_what_no_pod_has_and_that_once(team, proxy):
    more = f"echo -n same > a/config; [ $FFDL_RANK != 0 ] || head -c {MODEL} /dev/urandom > a/model"
    saved = start_with_a_save(team, proxy, 3, more, users=(1000, 65532))
    assert read_for_a_restart(team, proxy) == 0 and team.files() == saved
    assert read_for_a_restart(team, proxy, 0) == 0 and team.files() == saved
    assert read_for_a_restart(team, proxy, 0, 1, 2) == sum(map(len, saved.values())) and team.files() == saved


class Older(QuietHandler):
    def do_POST(self):
        self.read_body()
        self.answer(404)


class Lying(QuietHandler):
    def do_POST(self):
        self.answer(200, b"x" * SHARD * len(json.loads(self.read_body())["files"]))


class Silent(QuietHandler):
    def do_POST(self):
        self.read_body()
        self.rfile.read(1)  # until the caller gives up


@pytest.mark.parametrize("stand_in", [Lying, *(pytest.param(each, marks=pytest.mark.slow) for each in (Older, Silent))])
def test_the_store_serves_the_pod_after_a_bad_one_which_serves_the_next(team, proxy, stand_in):
    saved = start_with_a_save(team, proxy, 3)
    team.detours[1, 0] = peer("127.0.0.99")
    with LoopbackServer(stand_in, address="127.0.0.99", port=team.port):
        assert read_for_a_restart(team, proxy) == 2 * SHARD
    assert team.files() == saved
    assert "what a peer did not give" in team[1].helper.output()


def test_pods_that_end_together_leave_the_reading_of_all_parts_and_lists_to_one(team, proxy):
    learners = 4
    team.job.results = team.job.store.place(TRAINING_ID, endpoint=proxy.endpoint)
    team.job.setup["syncSeconds"] = 3600
    team.start(learners)
    gates = {name: threading.Barrier(learners) for name in ("%2Fparts%2F", "%2Fresults%2F")}

    def list_together(request):
        gate = next((gate for name, gate in gates.items() if name in request.path), None)
        return gate and (lambda: meet(gate))

    def meet(gate):
        try:
            gate.wait(60)
            gate.abort()  # later listings pass
        except threading.BrokenBarrierError:
            pass

    proxy.requests.clear()
    proxy.fault = list_together
    team.stop_together()
    read = [each.path for each in proxy.requests if each.method == "GET" and "?" not in each.path]
    assert team.commit()["sealed"]
    assert len([path for path in read if "/parts/" in path]) == learners
    assert len([path for path in read if "/.ffdl/results/" in path]) == learners


def test_only_a_pod_of_the_attempt_is_served(job):
    pod, member, stranger = job.pod("true"), Signer(), Signer()
    own_key = pod.until("loaded")["publicKey"]
    peers = [peer() | {"publicKey": key} for key in (own_key, member.public_key)]
    pod.until("prepared", {"attempt": 1, "step": PREPARE, "roster": "ours", "peers": peers})

    def status(signer=member, key=member, **fields):
        body = json.dumps({"roster": "ours", "callee": own_key} | fields).encode()
        return pod.post(body, signer, "/v1/files", {"Ffdl-Key": key.public_key})[0]

    assert status() == 200
    assert status(files=["0123456789abcdef"]) == 410
    assert [status(stranger, stranger), status(stranger), status(None), status(roster="earlier")] == [401] * 4
    assert [status(callee=member.public_key), status(files=["../state/pod.key"])] == [400] * 2
