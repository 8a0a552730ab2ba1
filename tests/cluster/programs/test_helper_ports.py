"""The block of ports that a helper takes on its node's network."""

import contextlib
import hashlib
import socket

from harness import wait_for
from pod import kill_container


def block_of(uid, choice=0):
    return 61000 + 4 * (int(hashlib.sha256(uid.encode()).hexdigest()[:7], 16) % 997 + choice)


@contextlib.contextmanager
def taken(*ports):
    with contextlib.ExitStack() as stack:
        for port in ports:
            stack.enter_context(socket.socket()).bind(("127.0.0.1", port))
        yield


def test_a_restarted_helper_keeps_its_block_though_an_earlier_one_is_free_again(new_pod):
    pod = new_pod("true", setup={"hostNetwork": True}, start=False)
    pod.port = block_of(pod.uid, 1)
    with taken(block_of(pod.uid) + 2):
        pod.start()
    kill_container(pod.helper)
    pod.start_helper()
    assert pod.sync()["podUID"] == pod.uid


def test_with_no_free_block_it_names_the_ports_and_the_remedy(new_pod):
    pod = new_pod("true", setup={"hostNetwork": True}, start=False)
    with taken(*(block_of(pod.uid, choice) for choice in range(4))):
        pod.helper.start()
        wait_for("the helper to end", lambda: not pod.helper.running())
    assert f"from {block_of(pod.uid)} to {block_of(pod.uid) + 15}" in pod.helper.output()
    assert "delete the pod" in pod.helper.output()
