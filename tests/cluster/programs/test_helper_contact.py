"""What helpers report of their commands' connections, between stand-in pods with addresses of their own."""

import random
import sys

import pytest

from harness import free_port
from pod import RUN, peer

NONE, MADE = 1, 2

# The connection lasts for well under a millisecond, and then both commands end.
BRIEF = """#!{python}
import os, socket, time
rank, peers, port = int(os.environ["FFDL_RANK"]), os.environ["FFDL_PEERS"].split(","), {port}
if rank == 0:
    socket.create_server((peers[0], port)).accept()[0].close()
while rank == 1:
    try:
        socket.create_connection((peers[0], port), source_address=(peers[1], 0)).close()
        break
    except ConnectionRefusedError:
        time.sleep(0.01)
"""


def contacts(new_pod, script, **setup):
    # Closed connections linger, so each test has other addresses.
    network, port = f"127.{random.randrange(64, 128)}.{random.randrange(256)}", free_port()
    setup = {"launcher": "Torch", "learners": 2} | setup
    script = script.replace("HELPER_PORT", str(port))
    pods = [new_pod(script, ordinal=n, address=f"{network}.{n + 1}", port=port, setup=setup) for n in (0, 1)]
    for pod in pods:
        pod.prepare(peers=[peer(each.address) for each in pods])
    for pod in pods:
        pod.sync({"attempt": 1, "step": RUN})
    return [pod.until("stored").get("contact") for pod in pods]


def test_the_briefest_connection_is_seen(new_pod):
    assert MADE in contacts(new_pod, BRIEF.format(python=sys.executable, port=free_port()))


def test_a_call_to_a_helper_is_none(new_pod):
    script = f"""#!{sys.executable}
import os, socket
own, other = os.environ["FFDL_PEERS"].split(",")[:: 1 if os.environ["FFDL_RANK"] == "0" else -1]
socket.create_connection((other, HELPER_PORT), source_address=(own, 0)).close()
"""
    assert contacts(new_pod, script) == [NONE, NONE]


@pytest.mark.parametrize(
    ("script", "setup", "expected"),
    [
        ("true", {}, NONE),
        ("false", {}, None),
        ("true", {"launcher": "None"}, None),
        ("true", {"launcher": "None", "hasNoFramework": True}, None),
        (
            f"echo 'def initialize(): pass' >distributed.py; mkdir jax; mv distributed.py jax\n"
            f"{sys.executable} -c 'import jax.distributed; jax.distributed.initialize()'",
            {"launcher": "None", "hasNoFramework": True},
            NONE,
        ),
    ],
)
def test_no_contact_is_told_only_after_a_success_that_had_a_launcher(new_pod, script, setup, expected):
    assert contacts(new_pod, script, **setup) == [expected] * 2
