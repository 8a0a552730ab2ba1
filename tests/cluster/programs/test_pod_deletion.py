"""A deleted pod goes as soon as it has nothing to store, whatever it was doing."""

import os
import signal
import socket
from pathlib import Path

import pytest

from harness.process import is_sanitized
from pod import PREPARE, RUN, descendants, in_own_mounts, peer, skip_unless_root

PREPARE_1 = {"attempt": 1, "step": PREPARE, "roster": "r", "peers": [peer()]}


@pytest.fixture
def silent_bucket():
    """A place whose server accepts connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(20)
        endpoint = f"http://127.0.0.1:{server.getsockname()[1]}"
        yield server, {"label": "s3://data", "bucket": "data", "prefix": "", "endpoint": endpoint, "anonymous": True}


@pytest.mark.parametrize("mode", ["learner", "load", "store", "mount"])
def test_a_first_process_keeps_a_sigterm_that_comes_while_its_libraries_load(new_pod, scratch, mode):
    skip_unless_root()
    gate = scratch / "gate"  # the loader waits at this "library" until the test closes it
    os.mkfifo(gate)
    first_process = ["unshare", "--pid", "--kill-child", "env", f"LD_PRELOAD={gate}"]
    pod = new_pod(setup={"mode": mode}, wrap_helper=first_process, start=False)
    if is_sanitized("ffdl-agent"):
        pytest.skip("a sanitized agent is not static")
    pod.helper.start()
    with gate.open("wb"):
        os.kill(descendants(pod.helper.pid)[0], signal.SIGTERM)
    assert pod.helper.child.wait(10) == 0


@pytest.mark.parametrize("alone", ["agent", "helper"])
def test_a_container_does_not_wait_for_one_that_never_started(new_pod, alone):
    pod = new_pod("true", start=False)
    if alone == "helper":
        pod.start_helper()
        pod.sync(PREPARE_1)
    else:
        pod.agent.start().wait_until("its record", (pod.run_dir / "agent.record").exists, interval=0.01)
    assert getattr(pod, alone).stop(10) == 0


def test_a_helper_does_not_wait_for_a_start_whose_agent_has_died(new_pod):
    pod = new_pod("true")
    pod.prepare()
    pod.agent.send(signal.SIGSTOP)
    pod.sync({"attempt": 1, "step": RUN})
    pod.helper.send(signal.SIGTERM)
    pod.agent.kill()
    assert pod.helper.child.wait(10) == 0


def test_a_load_from_a_silent_store_is_given_up(new_pod, scratch, silent_bucket):
    server, place = silent_bucket
    pod = new_pod("true", setup={"data": [{"name": "train", "from": place, "to": str(scratch / "data")}]})
    pod.sync()  # the load waits to hear what its input is pinned to
    with server.accept()[0]:
        pod.terminate()
        assert pod.helper.child.wait(10) == pod.agent.child.wait(10) == 0


def test_a_hung_volume_does_not_keep_a_pod_that_has_run_nothing(new_pod):
    options = "fd=9,rootmode=40000,user_id=0,group_id=0"  # of a file system that nobody serves
    hang = f'exec 9<>/dev/fuse; mount -ci -t fuse -o {options} hung "${{RESULT_DIR%/*}}"'
    pod = new_pod("true", wrap_agent=in_own_mounts(hang))
    threads = Path(f"/proc/{pod.agent.pid}/task")
    pod.agent.wait_until("a thread to make the folders", lambda: len(list(threads.iterdir())) > 1, interval=0.01)
    pod.terminate()
    assert pod.helper.child.wait(10) == pod.agent.child.wait(10) == 0


def test_a_mount_that_waits_for_a_silent_store_is_given_up(new_pod, scratch, silent_bucket):
    server, place = silent_bucket
    data = [{"name": "train", "from": place | {"mount": True}, "to": str(scratch / "data")}]
    pod = new_pod(setup={"mode": "mount", "data": data}, wrap_helper=in_own_mounts("true"), start=False)
    pod.helper.start()
    with server.accept()[0]:
        pod.terminate()
        assert pod.helper.child.wait(10) == 0
