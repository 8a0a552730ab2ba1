"""Pods restore a generation from each other, and the store serves the rest once."""

import contextlib
import json
import threading

import pytest

from checkpoint_kit import RankedTeam, Team, bytes_of_files, folder_of
from harness import wait_for
from pod import PREPARE, STOP, TRAINING_ID, peer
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


@pytest.mark.parametrize("takes_ranks", [False, True])
def test_pods_that_end_together_leave_the_reading_of_all_parts_and_lists_to_one(job, proxy, takes_ranks):
    """All see that the others have ended. The first is done with the work before the rest ask who does it."""
    learners = 4
    job.results = job.store.place(TRAINING_ID, endpoint=proxy.endpoint)
    job.setup["syncSeconds"] = 3600
    if takes_ranks:
        team = RankedTeam(job, "bucket").open(learners)
        team.run_on(*range(learners))
    else:
        team = Team(job, "bucket")
        team.start(learners)
    listed = {name: threading.Barrier(learners) for name in ("%2Fparts%2F", "%2Fresults%2F")}
    is_done = {"seal": threading.Event(), "settler": threading.Event()}
    asked = set()

    def keep_order(request):
        if request.path.endswith(".finished"):
            is_done["seal"].set()
        if gate := next((gate for name, gate in listed.items() if name in request.path), None):
            return lambda: meet(gate)
        work = next((name for name in is_done if name in request.path and request.method == "GET"), None)
        if work in asked:
            return lambda: is_done[work].wait(120) and None
        return asked.add(work) if work else None

    def meet(gate):
        with contextlib.suppress(threading.BrokenBarrierError):
            gate.wait(120)
            gate.abort()  # later listings pass

    proxy.requests.clear()
    proxy.fault = keep_order
    for pod in team.pods:
        pod.sync(team.order(pod, STOP) if takes_ranks else {"attempt": 1, "step": STOP})
    wait_for("the first pod to finish", lambda: any(pod.sync().get("stored") for pod in team.pods), timeout=120)
    is_done["settler"].set()
    for pod in team.pods:
        pod.until("stored", timeout=120)

    def count(method, folder):
        return sum(each.method == method and folder in each.path for each in proxy.requests)

    assert team.commit()["sealed"] and asked == set(is_done)
    assert (count("PUT", "/commits/"), count("GET", "/parts/")) == (1, learners)
    assert count("GET", "/.ffdl/results/") == learners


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
