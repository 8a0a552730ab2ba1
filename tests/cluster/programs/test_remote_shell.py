"""MPI's remote shell, between two stand-in pods with addresses of their own."""

import contextlib
import os
import socket
import struct

from harness import free_port
from pod import RUN, descendants, peer
from signing import Signer

SECOND = "127.0.0.2"


class Pair:
    def __init__(self, new_pod, script, **options):
        self.port = free_port()
        options |= {"setup": {"launcher": "MPI", "learners": 2, "gpus": 2}, "shell_port": self.port}
        self.pods = [new_pod(script, ordinal=n, address=f"127.0.0.{n + 1}", **options) for n in (0, 1)]
        self.leader, self.worker = self.pods
        self.peers = [peer(pod.address) | {"publicKey": pod.sync()["publicKey"]} for pod in self.pods]

    def prepare(self, attempt=1):
        for pod in self.pods:
            pod.prepare(attempt, self.peers)

    def begin(self, attempt=1):
        """The leader hears first, so its first command has to wait for the worker."""
        self.prepare(attempt)
        for pod in self.pods:
            pod.until(pod.about(attempt, "started"), {"attempt": attempt, "step": RUN})

    def output(self):
        ending = self.leader.until("stored")["ending"]
        assert "exitCode" not in ending, ending
        return ending["logTail"].splitlines()


def test_a_command_runs_in_the_other_learner_as_it_would_through_ssh(new_pod):
    script = f"""
        cat "$FFDL_HOSTFILE" "$HYDRA_HOST_FILE"
        ssh -x -o StrictHostKeyChecking=no me@{SECOND} -p 22 'echo $LEARNER_ID' '$([ $PWD = $MODEL_DIR ] && echo home)'
        ssh -n {SECOND} 'echo out; echo err >&2; cat; exit 7' 2>errors >output || echo $? $(cat output errors)
        head -c 5000000 /dev/urandom >sent; ssh {SECOND} cat <sent | cmp - sent
        yes | ssh {SECOND} echo input is left unread
        echo 'echo $((6 * 7))' | ssh {SECOND}
        ssh {SECOND} ssh 127.0.0.1 printenv LEARNER_ID
        for n in $(seq 100); do ssh {SECOND} echo $n & done | sort -u | wc -l
    """
    pair = Pair(new_pod, script)
    pair.begin()
    hostfiles = ["127.0.0.1 slots=2", f"{SECOND} slots=2", "127.0.0.1:2", f"{SECOND}:2"]
    assert pair.output() == [*hostfiles, "2 home", "7 out err", "input is left unread", "42", "1", "100"]
    assert "ending" not in pair.worker.sync() and "slots" not in pair.worker.agent.output()


def test_a_session_outlasts_both_helpers_and_ends_with_the_attempt(new_pod):
    remote = "setsid sleep 600 <&- >&- 2>&- & echo begun; until [ -e go ]; do sleep 0.02; done; echo kept"
    pair = Pair(new_pod, f"ssh {SECOND} '{remote}'; ssh {SECOND} printenv FFDL_ATTEMPT")
    pair.begin()
    pair.leader.await_output("begun")
    for pod in pair.pods:
        pod.helper.kill()
    (pair.worker.model_dir / "go").touch()
    pair.leader.await_output("kept")
    for pod in pair.pods:
        pod.start_helper()
    assert pair.output() == ["begun", "kept", "1"]
    assert pair.worker.stop()["ending"]["afterStop"] and descendants(pair.worker.agent.pid) == []
    pair.begin(2)
    assert pair.output()[-1] == "2"


def test_other_hosts_and_horovodrun_go_to_the_images_own_programs(new_pod, scratch):
    for name in ("ssh", "horovodrun"):
        (scratch / name).write_text(f'#!/bin/sh\necho "real {name} $*"\n')
        (scratch / name).chmod(0o755)
    script = "ssh git@forge.invalid upload; horovodrun python t.py; horovodrun -np 1 -H localhost:1 t"
    pair = Pair(new_pod, script, env={"PATH": f"{scratch}:{os.environ['PATH']}"})
    pair.begin()
    assert pair.output() == [
        "real ssh git@forge.invalid upload",
        f"real horovodrun -np 4 --hostfile {pair.leader.run_dir}/hostfile python t.py",
        "real horovodrun -np 1 -H localhost:1 t",
    ]


def test_it_needs_no_root_and_keeps_the_key_from_training_code(new_pod):
    pair = Pair(new_pod, f"ssh {SECOND} 'id -u; cat ../state/pod.key 2>&- || echo hidden'", users=(1000, 65532))
    pair.begin()
    assert pair.output() == ["1000", "hidden"] and (pair.worker.state_dir / "pod.key").exists()


def call(pair, signer, command, *, rank=0, roster="roster-1", signed_command=None, replay=None):
    """Speaks the handshake to the worker. Returns the request, and all that came back after it."""
    with socket.create_connection((SECOND, pair.port), timeout=20) as connection, connection.makefile("rb") as replies:
        hello = b"ffdl-shell-1" + bytes(32) + struct.pack(">I", rank)
        connection.sendall(hello)
        before = f"ffdl-shell-1 1 {roster} 1\n".encode() + hello + replies.read(32 + 88)
        length = struct.pack(">I", len(command))
        request = replay or length + command + signer.sign(before + length + (signed_command or command)).encode()
        connection.sendall(request)
        with contextlib.suppress(OSError):
            connection.shutdown(socket.SHUT_WR)
        return request, replies.read()


def test_only_a_learner_of_this_attempt_gets_a_command_run(new_pod):
    pair, learner, other_role = Pair(new_pod, "true"), Signer(), Signer()
    pair.peers[0]["publicKey"] = learner.public_key
    pair.peers.append(peer("127.0.0.3", "logger") | {"publicKey": other_role.public_key})
    pair.worker.begin(1, pair.peers)
    command = b"echo a >>ran"
    accepted, reply = call(pair, learner, command)
    assert reply == b"\3\0\1\0"
    for signer, change in [
        (Signer(), {}),
        (learner, {"replay": accepted}),
        (learner, {"roster": "roster-0"}),
        (learner, {"signed_command": b"echo b >>ran"}),
        (learner, {"rank": 2**32 - 1}),
        (other_role, {"rank": 2}),
    ]:
        assert b"has not the key of a learner" in call(pair, signer, command, **change)[1], change
    assert b"128 KiB" in call(pair, learner, command, replay=struct.pack(">I", 2**31))[1]
    assert (pair.worker.model_dir / "ran").read_text() == "a\n"
