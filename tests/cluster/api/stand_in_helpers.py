"""Pods that are real objects, but whose helpers are stand-ins on loopback addresses."""

import contextlib
import json
import random
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import wait_for

SYNC_PORT = 7707
PREPARE, RUN, STOP = 1, 2, 3


class StandInHelper(ThreadingHTTPServer):
    """Obeys each order at once, unless `mischief(handler)` answers for it. Its command ends when the test says so."""

    takes_ranks = False

    def __init__(self, pod_uid, mischief=None, restored=None):
        super().__init__((f"127.{'.'.join(str(random.randrange(1, 255)) for _ in range(3))}", SYNC_PORT), _Handler)
        self.changed = threading.Condition()
        self.report = {"version": 1, "podUID": pod_uid, "revision": "0", "loaded": True}
        self.mischief = mischief
        self.calls = 0
        self.starts = []
        self.ranks = []  # each of those attempts, with the learner that it was in it
        self.order = {}  # the latest
        self.hints = None  # of the latest preparation
        self.restored = restored or (lambda hints: {})  # what it then reports
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def serve_as(self, kube, pod, node):
        """Plays scheduler and kubelet for the pod."""
        name = pod["metadata"]["name"]
        self.takes_ranks = "takesRanks" in json.dumps(pod["spec"])
        kube.request("POST", kube.path("Pod", name, "binding"), {"metadata": {"name": name}, "target": {"name": node}})
        running = {"state": {"running": {}}, "ready": True, "restartCount": 0, "image": "i", "imageID": ""}
        containers = [running | {"name": container["name"]} for container in pod["spec"]["containers"]]
        status = {"phase": "Running", "podIP": self.server_address[0], "containerStatuses": containers}
        kube.patch("Pod", name, {"status": status}, "status")

    def update(self, **fields):
        with self.changed:
            if any(self.report.get(name) != value for name, value in fields.items()):
                self.report = self.report | fields | {"revision": str(int(self.report["revision"]) + 1)}
                self.changed.notify_all()

    def end(self, code, **more):
        self.update(ending={"time": int(time.time() * 1000), "exitCode": code} | more, stored=True)

    def accepts(self, request, body):
        return True

    def obey(self, order):
        self.order = order
        if self.takes_ranks and not order.get("learner"):
            return
        if order.get("step") == PREPARE:
            self.hints = order.get("restore", {})
            self.update(prepared=order["roster"], **self.restored(self.hints))
        elif order.get("step") == RUN and order["attempt"] > self.report.get("attempt", 0):
            self.ranks.append((order["attempt"], order.get("learner")))
            self.starts.append(order["attempt"])
            self.update(attempt=order["attempt"], started=True, ending={}, stored=False)
        elif order.get("step") == STOP and order["attempt"] > self.report.get("attempt", 0):
            self.update(attempt=order["attempt"], started=False, ending={}, stored=True)
        elif order.get("step") == STOP and not self.report.get("stored"):
            self.end(143, afterStop=True)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(OSError):
            super().handle()

    def do_POST(self):
        helper = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        call = json.loads(body)
        helper.calls += 1
        if not helper.accepts(self, body):
            self.send_error(400)
            return
        if helper.mischief:
            helper.mischief(self)
            return
        with helper.changed:
            helper.obey(call.get("order", {}))
            helper.changed.wait_for(lambda: helper.report["revision"] != call.get("seen"), call.get("hold", 0) / 1000)
            report = helper.report
        self.reply(report)

    def reply(self, report):
        body = json.dumps(report).encode()
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))


@pytest.fixture
def run_pods(kube):
    """Plays scheduler and kubelet for a job's pods, and returns their helpers."""
    helpers = []

    def run_pod(pod, mischief=None, restored=None, node="n"):
        helpers.append(helper := StandInHelper(pod["metadata"]["uid"], mischief, restored))
        helper.serve_as(kube, pod, node)
        return helper

    def run(job, count, mischief=None, role="learner", restored=None):
        return [
            run_pod(pod, mischief, restored)
            for pod in wait_for("the pods", lambda: job.pods(role), lambda pods: len(pods) == count)
        ]

    run.one = run_pod
    yield run
    for helper in helpers:
        helper.shutdown()
        helper.server_close()
