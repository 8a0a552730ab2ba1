"""A stand-in for a pod: the real agent and helper as processes on loopback, with the test as their operator."""

import http.client
import itertools
import json
import os
import shutil
import signal
import subprocess
import time
import uuid
from pathlib import Path

import pytest

from harness import CHECKOUT, Process, free_port, program
from signing import Signer

REPORT, PREPARE, RUN, STOP = range(4)
TRAINING_ID = "job-1a2b3c"
SIGNER = Signer()


def skip_unless_root():
    if os.geteuid() != 0:
        pytest.skip("needs root, to mount and to be other users")


def in_own_mounts(setup):
    """Words to put before a command: runs `setup` in a new mount namespace, and then the command."""
    skip_unless_root()
    return ["unshare", "--mount", "sh", "-ec", f'{setup}; exec "$@"', "sh"]


def open_folder(path):
    """As an emptyDir is: any user can write in it."""
    path.mkdir(parents=True, exist_ok=True)
    path.chmod(0o777)
    return path


def as_user(uid):
    """Words to put before a command. A change of user clears the death signal, so it is set again."""
    if uid is None:
        return []
    skip_unless_root()
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups", "--pdeathsig", "KILL"]


def literal(word):
    """The agent reads $(NAME) and $$ in a command as Kubernetes does."""
    return str(word).replace("$", "$$")


def busybox():
    script = 'source "$0" && use_tools busybox && find "$tools_dir/busybox-debs" -path "*/bin/busybox"'
    return subprocess.check_output(["bash", "-c", script, CHECKOUT / "deploy/local/lib/common.sh"], text=True)[:-1]


def peer(address="127.0.0.1", role="learner", host=None):
    """Its name is its address unless one is given, so that no DNS server is asked."""
    return {"role": role, "host": host or address, "address": address}


def descendants(pid):
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            parents[int(stat.parent.name)] = int(stat.read_bytes().rpartition(b")")[2].split()[1])
        except OSError:
            continue
    found = [pid]
    for parent in found:
        found += [child for child, its_parent in parents.items() if its_parent == parent]
    return found[1:]


def kill_container(process):
    """Ends a process with all that it started, as the death of a container does."""
    if process.running():
        process.send(signal.SIGSTOP)
        for pid in descendants(process.pid):
            try:
                os.kill(pid, signal.SIGKILL)
            except ProcessLookupError:
                continue
    process.kill()


class Pod:
    """Give `script` or `command`; with neither there is only a helper, as in a load or store pod.

    `setup` is merged over a FFDL_SETUP whose results are on a volume, self.volume. `env` is the learner's.
    `users` is the learner's and the helper's UID. `wrap_agent` and `wrap_helper` go before their commands.
    """

    def __init__(
        self,
        folder,
        script=None,
        *,
        command=None,
        setup=None,
        env=None,
        helper_env=None,
        ordinal=0,
        grace=5,
        users=(None, None),
        wrap_agent=(),
        wrap_helper=(),
        job_dir=None,
        address="127.0.0.1",
        port=None,
        shell_port=None,
    ):
        self.folder = open_folder(Path(folder))
        self.run_dir, self.state_dir, self.model_dir, self.volume = (
            open_folder(self.folder / name) for name in ("run", "state", "model", "volume")
        )
        self.job_dir = open_folder(job_dir or self.folder / "job")
        self.uid = str(uuid.uuid4())
        self.address, self.port = address, port or free_port()
        self.sequences = itertools.count(1)
        self.setup = {
            "mode": "learner",
            "publicKey": SIGNER.public_key,
            "trainingID": TRAINING_ID,
            "role": "learner",
            "learners": 1,
            "results": {"label": "claim models", "path": str(self.volume)},
            "resultDir": str(self.volume / TRAINING_ID),
            "storeOutageSeconds": 86400,
            "storeRefusalSeconds": 3600,
        } | (setup or {})
        self.result_dir = Path(self.setup["resultDir"])
        self.log_file = self.result_dir / f"{self.setup['role']}-{ordinal + 1}" / "training-log.txt"

        subprocess.run([program("ffdl-agent"), "install", self.run_dir], check=True)
        agent = self.run_dir / "bin/ffdl-agent"
        words = ["script", script] if script is not None else ["run", "--", *map(literal, command or [])]
        self.has_agent = script is not None or command is not None
        self.agent = Process(
            [*wrap_agent, *as_user(users[0]), agent, *words],
            self.folder / "agent.log",
            {
                "FFDL_RUN_DIR": str(self.run_dir),
                "FFDL_GRACE_SECONDS": str(grace),
                "TRAINING_ID": TRAINING_ID,
                "MODEL_DIR": str(self.model_dir),
                "JOB_STATE_DIR": str(self.job_dir),
                "RESULT_DIR": str(self.result_dir),
                "CHECKPOINT_DIR": str(self.result_dir / "checkpoints"),
            }
            | (env or {}),
        )
        # Another user may not be able to reach the checkout.
        helper = program("ffdl-helper") if users[1] is None else shutil.copy(program("ffdl-helper"), self.folder)
        options = [f"--listen={address}:{self.port}", f"--run-dir={self.run_dir}", f"--state-dir={self.state_dir}"]
        options += [f"--shell-port={shell_port}"] if shell_port else []
        self.helper = Process(
            [*wrap_helper, *as_user(users[1]), agent, "exec", helper, *options, f"--job-dir={self.job_dir}"],
            self.folder / "helper.log",
            {"FFDL_SETUP": json.dumps(self.setup), "FFDL_POD_NAME": f"job-{ordinal}", "FFDL_POD_UID": self.uid}
            | (helper_env or {}),
        )

    def start(self):
        if self.has_agent:
            self.agent.start()
        self.start_helper()
        return self

    def start_helper(self):
        self.helper.start()
        self.helper.wait_until("the helper to listen", lambda: self.post(b""), tolerate=OSError, interval=0.01)

    def kill(self):
        kill_container(self.agent)
        kill_container(self.helper)

    def terminate(self):
        """As the kubelet does when the pod is deleted."""
        for process in (self.agent, self.helper):
            if process.running():
                process.send(signal.SIGTERM)

    def logs(self):
        return "\n".join(f"--- {p.log}\n{p.output()[-4000:]}" for p in (self.agent, self.helper) if p.log.exists())

    # ---- Calls

    def body(self, order=None, **fields):
        call = {"version": 1, "podUID": self.uid, "sequence": next(self.sequences), "order": order or {}}
        return json.dumps(call | fields).encode()

    def send(self, body, signer=SIGNER, path="/v1/sync", headers=None):
        """Sends a call, and returns a function that waits for its status and JSON."""
        connection = http.client.HTTPConnection(self.address, self.port, timeout=70)
        signature = {"Ffdl-Signature": signer.sign(body)} if signer else {}
        connection.request("POST", path, body, signature | (headers or {}))

        def receive():
            try:
                response = connection.getresponse()
                return response.status, json.loads(response.read() or "null")
            finally:
                connection.close()

        return receive

    def post(self, body, signer=SIGNER, path="/v1/sync", headers=None):
        return self.send(body, signer, path, headers)()

    def sync(self, order=None, **fields):
        """One call. A report leaves out what is zero, false or empty."""
        status, report = self.post(self.body(order, **fields))
        assert status == 200, report
        report.pop("time", None)  # of the reply, so that reports can be compared
        return report

    def until(self, accept, order=None, timeout=20):
        """Long-polls, as the operator does, until a report has the field `accept` or passes that function."""
        __tracebackhide__ = True
        deadline = time.monotonic() + timeout
        report = self.sync(order)
        while not (accept(report) if callable(accept) else report.get(accept)):
            left = deadline - time.monotonic()
            assert left > 0, f"waited {timeout} s for {accept}; last saw {report}"
            assert not report.get("trouble", {}).get("isFinal"), f"{accept} will never come: {report}"
            report = self.sync(order, seen=report["revision"], hold=int(left * 1000) + 1)
        return report

    # ---- The steps of an attempt

    def prepare(self, attempt=1, peers=None, roster=None):
        roster = roster or f"roster-{attempt}"
        order = {"attempt": attempt, "step": PREPARE, "roster": roster, "peers": peers or [peer()]}
        return self.until(lambda report: report.get("prepared") == roster, order)

    def begin(self, attempt=1, peers=None):
        """Prepares an attempt, and waits for its command to start."""
        self.prepare(attempt, peers)
        return self.until(self.about(attempt, "started"), {"attempt": attempt, "step": RUN})

    def run(self, attempt=1, peers=None):
        """A whole attempt. Returns the report that says `stored`."""
        self.begin(attempt, peers)
        return self.until("stored")

    def stop(self, attempt=1):
        return self.until(self.about(attempt, "stored"), {"attempt": attempt, "step": STOP})

    def await_output(self, text):
        self.agent.wait_until(f"the output {text!r}", lambda: text in self.agent.output(), interval=0.01)

    @staticmethod
    def about(attempt, field):
        return lambda report: report.get("attempt") == attempt and report.get(field)
