"""The pods of one job, whose helpers reach each other, with their results in a bucket, a workspace or a volume.

PYTEST_DONT_REWRITE, as it is both imported and a plugin.
"""

import json
import re

import pytest

from harness import free_port, wait_for
from pod import PREPARE, RUN, STOP, TRAINING_ID, open_folder
from storage_kit import Job, files_in

HOMES = ["bucket", "workspace", "volume"]
OTHER_USERS = (1000, 65532)


def save(step, rank=0, marker=False):
    words = f"mkdir -p {step}; echo -n {step} > {step}/rank{rank}"
    return f"{words}; touch {step}/.complete" if marker else words


def shares(step, *ranks):
    return {f"{step}/rank{rank}": step.encode() for rank in ranks}


def folder_of(pod):
    return pod.result_dir / "checkpoints"


def warnings_of(report):
    return {warning["reason"]: warning["message"] for warning in report.get("warnings", [])}


class Team:
    """Each pod's command does as it is told, in $CHECKPOINT_DIR. The test is their operator."""

    def __init__(self, job, home):
        self.job, self.home = job, home
        self.port = free_port()
        self.pods, self.options, self.nodes = [], {}, {}
        self.attempt = 0
        self.detours = {}  # (rank, peer's rank): what the first is told of the second instead
        self.volume = open_folder(job.scratch / "claim") / TRAINING_ID
        if home == "workspace":
            job.setup |= {"hasWorkspace": True, "resultDir": str(self.volume)}
        elif home == "volume":
            job.setup |= {"results": {"label": "claim", "path": str(self.volume)}, "resultDir": str(self.volume)}

    def __getitem__(self, rank):
        return self.pods[rank]

    def new_pod(self, rank):
        return self.job.shell(ordinal=rank, address=f"127.0.0.{rank + 1}", port=self.port, **self.options)

    def start(self, learners=1, **options):
        self.job.setup["learners"] = learners
        self.options = options
        self.pods = [self.new_pod(rank) for rank in range(learners)]
        return self.restart()

    def replace(self, rank):
        self.pods[rank].kill()
        self.pods[rank] = self.new_pod(rank)

    def prepare(self, roster=None, **hints):
        """Prepares the next attempt, and gives rank 0's report."""
        self.attempt += 1
        peers = [
            {"role": "learner", "host": pod.address, "address": pod.address, "node": self.nodes.get(rank, "node")}
            | {"publicKey": pod.until("loaded")["publicKey"]}
            for rank, pod in enumerate(self.pods)
        ]
        roster = roster or f"roster-{self.attempt}"
        order = {"attempt": self.attempt, "step": PREPARE, "roster": roster, "peers": peers, "restore": hints}
        for rank, pod in enumerate(self.pods):
            pod.sync(order | {"peers": [each | self.detours.get((rank, at), {}) for at, each in enumerate(peers)]})
        return [pod.until(lambda report: report.get("prepared") == roster, timeout=120) for pod in self.pods][0]

    def restart(self, **hints):
        report = self.prepare(**hints)
        for pod in self.pods:
            pod.until(pod.about(self.attempt, "started"), {"attempt": self.attempt, "step": RUN})
        return report

    def tell(self, rank, line, wait=True):
        self.job.tell(self.pods[rank], line, wait)

    def all_save(self, step, then="true", **options):
        """As one save, which ends on all pods together."""
        for rank in range(len(self.pods)):
            self.tell(rank, f"exec 9>> busy{rank}; {save(step, rank, **options)}; {then if rank == 0 else 'true'}")
        for rank in range(len(self.pods)):
            self.tell(rank, f"rm busy{rank}; exec 9>&-")

    def end(self, rank, line="exit"):
        self.tell(rank, line, wait=False)
        return self.pods[rank].until(self.pods[rank].about(self.attempt, "stored"), timeout=120)

    def kill_command(self, rank, after="true"):
        return self.end(rank, f"{after}; kill -KILL $$")

    def stop(self, *ranks):
        order = {"attempt": self.attempt, "step": STOP}
        pods = [self.pods[rank] for rank in ranks or range(len(self.pods))]
        return [pod.until(pod.about(self.attempt, "stored"), order, timeout=120) for pod in pods]

    def stop_together(self):
        """As the operator does. stop() waits for each pod in turn."""
        for pod in self.pods:
            pod.sync({"attempt": self.attempt, "step": STOP})
        return self.stop()

    def await_generation(self, number, timeout=60):
        """Returns rank 0's report on it."""
        return self.pods[0].until(lambda seen: seen["checkpoint"].get("generation", 0) >= number, timeout=timeout)

    def files(self):
        """What the pods have, which must be the same for all."""
        found = [files_in(folder_of(pod)) for pod in self.pods]
        assert all(files == found[0] for files in found), found
        return found[0]

    def commit(self):
        if self.home == "volume":
            records = files_in(self.volume / ".ffdl/commits")
        else:
            records = self.job.store.read(f"{TRAINING_ID}/.ffdl/commits")
        return json.loads(records[max(name for name in records if name.endswith(".json"))])

    def listings(self):
        return [each["listing"] for each in self.commit()["generations"] if "listing" in each]

    def await_plain_names(self, files):
        wait_for("the plain names", self.job.stored_checkpoints, files.__eq__, timeout=150, interval=0.5)


class RankedTeam(Team):
    """`all` has the pods by ordinal, and `pods` those with a rank, by rank."""

    def open(self, count, **options):
        self.job.setup |= {"takesRanks": True, "learners": count}
        self.options = options
        self.all = [self.new_pod(ordinal) for ordinal in range(count)]
        self.claim = {}
        return self

    def new_pod(self, ordinal):
        home = self.job.scratch / ("shared" if self.home == "workspace" else f"job{next(self.job.numbers)}")
        self.job.setup["code"] = {"name": "code", "to": str(home / "model-code")}
        options = self.options | {"job_dir": home, "env": {"MODEL_DIR": str(home / "model-code")}}
        return self.job.shell(ordinal=ordinal, address=f"127.0.0.{ordinal + 1}", port=self.port, **options)

    def order(self, pod, step, **more):
        learner = self.pods.index(pod) + 1 if pod in self.pods else 0
        return {"attempt": self.attempt, "step": step, "roster": self.roster, "learner": learner} | more

    def assign(self, *ordinals):
        """Prepares the current attempt for these pods."""
        self.pods = [self.all[ordinal] for ordinal in ordinals]
        self.roster = "-".join(map(str, ("r", self.attempt, *ordinals)))
        peers = [
            {"role": "learner", "host": pod.address, "address": pod.address, "node": "node"}
            | {"publicKey": pod.until("loaded")["publicKey"]}
            for pod in self.pods
        ]
        for pod in self.living():
            pod.sync(self.order(pod, PREPARE, peers=peers))
        for pod in self.pods:
            pod.until(lambda report: report.get("prepared") == self.roster, timeout=60)

    def run_on(self, *ordinals, first=None):
        """`first` are those of an earlier roster of the attempt."""
        self.attempt += 1
        if first:
            self.assign(*first)
        self.assign(*ordinals)
        for pod in self.living():
            pod.sync(self.order(pod, RUN))
        for pod in self.pods:
            pod.until(pod.about(self.attempt, "started"))

    def living(self):
        return [pod for pod in self.all if pod.helper.running()]

    def all_do(self, line):
        for rank in range(len(self.pods)):
            self.tell(rank, line)

    def stop_all(self):
        pods = [pod for pod in self.pods if pod in self.living()]
        for pod in pods:
            pod.sync(self.order(pod, STOP))
        return [pod.until(pod.about(self.attempt, "stored"), timeout=60) for pod in pods]

    def finish(self):
        return [self.end(rank) for rank in range(len(self.pods))]

    def stored(self):
        files = files_in(self.volume) if self.home == "volume" else self.job.stored()
        return {name: content.decode() for name, content in files.items() if not name.startswith(".ffdl/")}


def bytes_of_files(requests, listings):
    """What a FaultProxy has served of checkpoint files. `listings` has the keys that are no files."""
    objects = [each for each in requests if each.method == "GET" and re.search(r"/objects/\d+/\d+/\w{16}$", each.path)]
    return sum(each.reply_size for each in objects if not each.path.endswith(tuple(listings)))


def heir_of(team, home="bucket", **setup):
    """A job whose checkpoint.from is the team's."""
    job = Job(team.job.store, team.job.new_pod, open_folder(team.job.scratch / f"heir{next(team.job.numbers)}"))
    job.results = job.store.place(job.scratch.name)
    on_volume = {"label": "claim", "path": str(team.volume / "checkpoints")}
    source = on_volume if team.home == "volume" else job.store.place(f"{TRAINING_ID}/checkpoints")
    job.setup |= {"checkpointFrom": source} | setup
    return Team(job, home)


@pytest.fixture
def team(job, request):
    """In a bucket, unless it is parametrized with one of HOMES."""
    return Team(job, getattr(request, "param", "bucket"))


everywhere = pytest.mark.parametrize("team", HOMES, indirect=True)
