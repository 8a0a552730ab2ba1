"""The sync call, orders, and the helper's own end."""

import http.client
import json
import signal
import socket
import time

import pytest

from harness import holds_for, wait_for
from pod import PREPARE, RUN, SIGNER, STOP, TRAINING_ID, peer
from signing import Signer

STOP_1 = {"attempt": 1, "step": STOP}
WAIT = "echo ready; until [ -e go ]; do sleep 0.01; done"


def hold(pod, report):
    """Leaves a call with the helper, and returns a function that waits for its answer."""
    receive = pod.send(pod.body(seen=report["revision"], hold=60_000))
    sequence = next(pod.sequences) - 1
    wait_for("the call to be taken", lambda: pod.post(pod.body(sequence=0))[1]["sequence"] == sequence)
    return lambda: receive()[1]


def test_a_refused_call_changes_nothing(new_pod):
    pod = new_pod("true")
    before = pod.until("loaded")
    assert before["podUID"] == pod.uid
    assert pod.post(pod.body(STOP_1, sequence=1000), signer=None)[0] == 401
    assert pod.post(pod.body(STOP_1, sequence=1000), signer=Signer())[0] == 401
    assert pod.post(pod.body(STOP_1, sequence=1000, podUID="another"))[0] == 421
    assert pod.post(pod.body(STOP_1, sequence=1000, version=2))[0] == 400
    assert pod.post(pod.body({"attempt": 1, "step": 9}))[0] == 400
    assert pod.post(b"not JSON")[0] == 400
    assert pod.post(pod.body(STOP_1, sequence=1))[0] == 409
    assert pod.sync() == before


def test_a_replay_is_refused_even_after_a_restart(new_pod):
    pod = new_pod("true")
    body = pod.body(sequence=50)
    status, report = pod.post(body)
    assert status == 200
    assert pod.post(body) == (409, {"sequence": 50})
    pod.helper.kill()
    pod.start_helper()
    assert pod.post(body) == (409, {"sequence": 50})
    assert pod.sync(sequence=51)["revision"].split("-")[0] != report["revision"].split("-")[0]


def test_each_reply_has_the_time_of_its_node(new_pod):
    pod = new_pod(WAIT)
    report = pod.begin()
    before = int(time.time() * 1000)
    _, held = pod.post(pod.body(seen=report["revision"], hold=200))
    assert before + 150 <= held["time"] <= time.time() * 1000


def test_a_held_call_ends_with_its_time_a_newer_call_or_a_change(new_pod):
    pod = new_pod(WAIT)
    report = pod.begin()
    later = pod.sync(seen=report["revision"], hold=200)
    assert later["revision"] == report["revision"] and later["quietFor"] >= 150
    answer = hold(pod, report)
    pod.sync()
    assert answer()["revision"] == report["revision"]
    answer = hold(pod, report)
    (pod.model_dir / "go").touch()
    assert "ending" in answer()


def test_output_ends_the_quiet(new_pod):
    pod = new_pod(f"{WAIT}; while true; do echo step; sleep 0.01; done")
    pod.begin()
    wait_for("a long quiet", lambda: pod.sync().get("quietFor", 0) > 1200)
    (pod.model_dir / "go").touch()
    wait_for("its end", lambda: pod.sync().get("quietFor", 0) < 1000)


def test_orders_only_move_forward(new_pod):
    pod = new_pod('echo "$FFDL_ATTEMPT" >> runs')
    done = pod.run(2)
    late_preparation = {"step": PREPARE, "roster": "other", "peers": [peer()]}
    for order in ({"step": RUN}, {"step": STOP}, late_preparation):
        assert pod.sync(order | {"attempt": 1}) == done
        assert pod.sync(order | {"attempt": 2}) == done
    assert "started" not in pod.stop(3)
    pod.sync(late_preparation | {"attempt": 3})
    pod.sync({"attempt": 3, "step": RUN})
    pod.run(4)
    assert (pod.model_dir / "runs").read_text() == "2\n4\n"


def test_the_next_preparation_ends_an_attempt_that_still_runs(new_pod):
    pod = new_pod(WAIT)
    pod.begin(1)
    report = pod.prepare(2)
    assert report["attempt"] == 1 and report["ending"]["afterStop"] and report["stored"]


def test_a_new_roster_is_prepared_anew_and_outlasts_a_restart(new_pod):
    pod = new_pod('echo "$FFDL_PEERS $TF_CONFIG"', setup={"launcher": "TensorFlow", "learners": 2}, ordinal=1)
    pod.prepare(peers=[peer("127.0.0.2"), peer()], roster="first")
    pod.prepare(peers=[peer("127.0.0.3"), peer()], roster="second")
    pod.helper.kill()
    pod.start_helper()
    assert pod.sync()["prepared"] == "second"
    peers, config = pod.until("stored", {"attempt": 1, "step": RUN})["ending"]["logTail"].split()
    assert peers == "127.0.0.3,127.0.0.1"
    assert json.loads(config)["cluster"]["chief"] == ["127.0.0.3:2222"]
    assert peers in pod.log_file.read_text()


@pytest.mark.parametrize(("workspace", "ordinal", "left"), [(False, 1, ""), (True, 0, ""), (True, 1, "old")])
def test_who_empties_the_rendezvous_file(new_pod, workspace, ordinal, left):
    pod = new_pod("true", setup={"hasWorkspace": workspace, "learners": 2}, ordinal=ordinal)
    (pod.job_dir / TRAINING_ID).write_text("old")
    pod.prepare(peers=[peer(), peer()])
    assert (pod.job_dir / TRAINING_ID).read_text() == left


def test_no_symlink_in_a_shared_folder_is_followed(new_pod, scratch):
    pod = new_pod("true", start=False)
    private = scratch / "private"
    private.write_text("key")
    private.chmod(0o600)
    for link in (pod.run_dir / "helper.sock", pod.run_dir / "environment", pod.job_dir / TRAINING_ID):
        link.symlink_to(private)
    pod.start().run()
    assert private.read_text() == "key" and private.stat().st_mode & 0o777 == 0o600


def test_stray_bytes_on_the_agents_socket_do_no_harm(new_pod):
    pod = new_pod("true", start=False)
    pod.start_helper()
    for message in (b"x", b"\xff" * 100_000):
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as stray:
            stray.connect(str(pod.run_dir / "helper.sock"))
            assert stray.recv(10_000)
            stray.send(message)
            assert stray.recv(10_000) == b""
    pod.agent.start()
    assert pod.run()["stored"]


@pytest.mark.parametrize("has_run", [False, True])
def test_a_pod_with_nothing_to_store_answers_and_goes(new_pod, has_run):
    pod = new_pod("true")
    report = pod.run() if has_run else pod.until("loaded")
    answer = hold(pod, report)
    pod.terminate()
    assert answer()["podUID"] == pod.uid
    assert pod.helper.child.wait(10) == pod.agent.child.wait(10) == 0


def test_the_helper_outlives_sigterm_until_the_command_has_saved(new_pod):
    pod = new_pod("trap 'until [ -e go ]; do sleep 0.01; done; exit 0' TERM; sleep 600 & echo ready; wait", grace=60)
    pod.begin()
    pod.await_output("ready")
    pod.terminate()
    holds_for(0.7, "the helper stays", pod.helper.running)
    answer = hold(pod, pod.sync())
    (pod.model_dir / "go").touch()
    assert answer()["ending"]["afterStop"]
    assert pod.helper.child.wait(10) == pod.agent.child.wait(10) == 0
    pod.start_helper()
    assert pod.sync()["stored"]


def test_a_stopping_helper_does_not_wait_for_a_dead_agent(new_pod):
    pod = new_pod(command=["sleep", "2"])
    pod.begin()
    pod.helper.send(signal.SIGTERM)
    pod.agent.kill()
    assert pod.helper.child.wait(10) == 0


def test_load_and_store_pods_need_no_agent_and_no_order(new_pod, scratch):
    (scratch / "source").mkdir()
    (scratch / "source/train.py").write_text("pass")
    code = {"name": "code", "from": {"label": "claim code", "path": str(scratch / "source")}, "to": str(scratch / "to")}
    new_pod(setup={"mode": "load", "hasWorkspace": True, "code": code}).until("loaded")
    assert (scratch / "to/train.py").read_text() == "pass"
    assert "trouble" not in new_pod(setup={"mode": "store", "hasWorkspace": True}).until("stored")


def test_an_agent_that_hangs_over_the_results_is_reported(new_pod):
    pod = new_pod("true")
    pod.until("loaded")
    pod.agent.send(signal.SIGSTOP)
    trouble = pod.until("trouble", {"attempt": 1, "step": PREPARE, "roster": "r", "peers": [peer()]})["trouble"]
    assert trouble["reason"] == "StoreUnavailable" and str(pod.result_dir) in trouble["message"]
    pod.agent.send(signal.SIGCONT)
    assert "trouble" not in pod.until("prepared")


def test_a_container_that_was_slow_to_come_back_is_not_taken_for_a_slow_disk(new_pod):
    pod = new_pod("true")
    pod.until("loaded")
    pod.agent.kill()
    order = {"attempt": 1, "step": PREPARE, "roster": "r", "peers": [peer()]}
    holds_for(11, "it only waits", lambda: pod.sync(order), lambda report: "trouble" not in report, interval=0.5)
    waiting = hold(pod, pod.sync())
    pod.agent.start()
    assert "trouble" not in waiting()
    pod.until("prepared")


def test_a_failed_load_is_final_and_a_stop_still_settles(new_pod, scratch):
    code = {"name": "code", "from": {"label": "claim code", "path": str(scratch / "none")}, "to": str(scratch / "to")}
    pod = new_pod("true", setup={"code": code})
    trouble = pod.until("trouble")["trouble"]
    assert (trouble["reason"], trouble["isFinal"]) == ("LoadFailed", True)
    assert pod.stop()["trouble"] == trouble


def test_a_held_call_is_dropped_when_its_caller_hangs_up(new_pod):
    pod = new_pod("true")
    body = pod.body(seen=pod.until("loaded")["revision"], hold=60_000)
    caller = http.client.HTTPConnection(pod.address, pod.port)
    caller.request("POST", "/v1/sync", body, {"Ffdl-Signature": SIGNER.sign(body)})
    caller.sock.shutdown(socket.SHUT_WR)
    caller.sock.settimeout(20)
    assert caller.sock.recv(1) == b""
    caller.close()
    assert pod.run()["stored"]


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"FFDL_SETUP": ""}, "FFDL_SETUP is not set"),
        ({"FFDL_SETUP": "{"}, "cannot read FFDL_SETUP"),
        ({"FFDL_SETUP": '{"mode": "later"}'}, "the operator's version"),
        ({"FFDL_SETUP": '{"mode": "load", "version": 2}'}, "is of version 2, and this helper reads up to 1; use the"),
        ({"FFDL_SETUP": '{"mode": "learner", "version": 1}'}, "lacks one of resultDir"),
        ({"FFDL_SETUP": '{"mode": "learner"}'}, "lacks one of resultDir"),
        ({"FFDL_POD_NAME": "job"}, "ordinal"),
        ({"FFDL_POD_UID": ""}, "FFDL_POD_UID is not set"),
    ],
)
def test_a_helper_that_cannot_start_says_why(new_pod, variables, message):
    helper = new_pod(helper_env=variables, start=False).helper.start()
    assert helper.child.wait(10) == 1 and message in helper.output()
