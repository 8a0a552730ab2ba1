"""The wait for peers' names, against a stand-in for CoreDNS that caches every answer by name and type."""

import os
import socket
import struct
import threading

import pytest

from harness import wait_for
from pod import PREPARE, STOP, in_own_mounts, peer, skip_unless_root

DOMAIN = "team.svc.cluster.local"
TYPE_A = 1
PEERS = [peer("127.0.0.1", host="job-0.job"), peer("127.0.0.2", host="job-1.job")]
ORDER = {"attempt": 1, "step": PREPARE, "roster": "roster-1", "peers": PEERS}


class CachingServer:
    def __init__(self):
        self.addresses = {}
        self.cache = {}
        self.questions = []
        self.address = f"127.53.{os.getpid() >> 8 & 255}.{os.getpid() & 255}"
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.bind((self.address, 53))
        self.thread = threading.Thread(target=self.serve)
        self.thread.start()

    def serve(self):
        while (packet := self.socket.recvfrom(512))[0]:
            self.socket.sendto(self.answer(packet[0]), packet[1])

    def answer(self, query):
        labels, at = [], 12
        while query[at]:
            labels.append(query[at + 1 : at + 1 + query[at]].decode())
            at += 1 + query[at]
        name, kind = ".".join(labels), int.from_bytes(query[at + 1 : at + 3], "big")
        self.questions.append((name, kind))
        address = self.cache.setdefault((name, kind), self.addresses.get(name))
        has_record = bool(address) and kind == TYPE_A
        header = query[:2] + struct.pack(">5H", 0x8580 if address else 0x8583, 1, has_record, 0, 0)
        record = struct.pack(">3HIH", 0xC00C, TYPE_A, 1, 30, 4) + socket.inet_aton(address) if has_record else b""
        return header + query[12 : at + 5] + record

    def close(self):
        self.socket.sendto(b"", (self.address, 53))
        self.thread.join()
        self.socket.close()


@pytest.fixture
def dns():
    skip_unless_root()  # for port 53
    server = CachingServer()
    yield server
    server.close()


@pytest.fixture
def pod(dns, new_pod, scratch):
    (scratch / "resolv.conf").write_text(f"nameserver {dns.address}\nsearch {DOMAIN} cluster.local\noptions ndots:5\n")
    mounts = in_own_mounts(f"mount --bind {scratch}/resolv.conf /etc/resolv.conf")
    return new_pod("true", setup={"learners": 2}, wrap_helper=mounts)


def test_asking_early_leaves_no_miss_in_the_cache_and_a_restart_asks_nothing(dns, pod):
    pod.sync(ORDER)
    wait_for("several questions", lambda: len(dns.questions) >= 3)
    assert "prepared" not in pod.sync()
    dns.addresses[f"job-1.job.{DOMAIN}"] = "127.0.0.2"
    pod.run(1, PEERS)
    assert [name for name, kind in dns.questions if kind == TYPE_A] == [f"job-1.job.{DOMAIN}"]
    dns.questions.clear()
    pod.run(2, PEERS)
    assert dns.questions == []


def test_an_old_address_is_reported_until_it_is_mended(dns, pod):
    dns.addresses[f"job-1.job.{DOMAIN}"] = "127.0.0.9"
    trouble = pod.until("trouble", ORDER)["trouble"]
    assert trouble["reason"] == "PeerUnresolved" and "isFinal" not in trouble
    assert all(part in trouble["message"] for part in ("job-1.job", "127.0.0.2", "127.0.0.9"))
    dns.addresses[f"job-1.job.{DOMAIN}"] = "127.0.0.2"
    dns.cache.clear()
    assert "trouble" not in pod.until("prepared")


def test_a_stop_ends_the_wait(dns, pod):
    pod.sync(ORDER)
    wait_for("a question", lambda: dns.questions)
    assert "prepared" not in pod.until("stored", {"attempt": 1, "step": STOP})


def test_with_our_hosts_file_names_give_current_addresses_whatever_dns_says(dns, new_pod, scratch):
    dns.addresses[f"job-1.job.{DOMAIN}"] = "127.0.0.9"
    (scratch / "resolv.conf").write_text(f"nameserver {dns.address}\nsearch {DOMAIN} cluster.local\noptions ndots:5\n")
    resolver = f"mount --bind {scratch}/resolv.conf /etc/resolv.conf"
    names = f"job-0.job job-1 job-1.job job-1.job.team job-1.job.team.svc job-1.job.{DOMAIN}"
    pod = new_pod(
        f"echo $(for name in {names}; do getent ahostsv4 $name | cut -d' ' -f1 | sort -u; done)",
        users=(1000, 65532),
        wrap_agent=in_own_mounts(f"{resolver}; mount --bind $FFDL_RUN_DIR/hosts /etc/hosts"),
        wrap_helper=in_own_mounts(resolver),
    )
    assert pod.run(1, PEERS)["ending"]["logTail"] == "127.0.0.1" + " 127.0.0.2" * 5
    replaced = [PEERS[0], peer("127.0.0.3", host="job-1.job")]
    assert pod.run(2, replaced)["ending"]["logTail"] == "127.0.0.1" + " 127.0.0.3" * 5
    assert dns.questions == [] and "localhost" in (pod.run_dir / "hosts").read_text()
