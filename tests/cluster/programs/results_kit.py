"""A team whose pods have a scratch with loaded code in it, and ways to read what they stored.

PYTEST_DONT_REWRITE, as it is both imported and a plugin.
"""

import io
import json
import os
import shutil
import stat
import subprocess
from dataclasses import dataclass

import pytest

from checkpoint_kit import HOMES, Team
from harness import program, wait_for
from pod import TRAINING_ID, open_folder
from s3 import clean_environment
from storage_kit import write_files

CODE = {"train.py": b"code", "lib/config.yaml": b"config"}


@dataclass
class Exported:
    content: object  # bytes, a link's target, or None for a folder
    mode: int
    modified: int


def export_all(helper=None, **request):
    """Gives what was sent, the causes of what was skipped, and the last event."""
    command = [*(helper or [program("ffdl-helper")]), "export", "read", json.dumps({"version": 1} | request)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, env=clean_environment())
    stream, files, skipped = io.BytesIO(done.stdout), {}, {}
    for event in map(json.loads, stream):
        if event["event"] == "begin":
            path, mode = event["path"], event.get("mode", 0)
            content = event.get("link", None if stat.S_ISDIR(mode) else b"")
            file = Exported(content, stat.S_IMODE(mode), event["modified"] // 1000)
        elif event["event"] == "data":
            file.content += stream.read(event["bytes"])
        elif event["event"] == "end":
            files[path] = file
        elif event["event"] == "skip":
            skipped[event["path"]] = event["cause"]
    assert done.returncode == (event["event"] != "done")
    return files, skipped, event


class Crew(Team):
    """Its commands work in $RESULT_DIR."""

    def __init__(self, job, home):
        super().__init__(job, home)
        self.code = open_folder(job.scratch / "code")
        write_files(self.code, CODE)
        self.shared_scratch = job.scratch / "workspace-job"

    def new_pod(self, rank):
        is_shared = self.home == "workspace"
        scratch = open_folder(self.shared_scratch if is_shared else self.job.scratch / f"job{next(self.job.numbers)}")
        working = scratch / "model-code"
        if is_shared and not working.exists():  # as the load pod would
            write_files(working, CODE)
            for path in [working, *working.rglob("*")]:
                path.chmod(0o777)
        self.job.setup["code"] = {"name": "code", "to": str(working), "from": {"path": str(self.code)}}
        own = {"job_dir": scratch, "env": {"MODEL_DIR": str(working)}}
        return self.job.shell(ordinal=rank, address=f"127.0.0.{rank + 1}", port=self.port, **own, **self.options)

    def tell(self, rank, line, wait=True):
        super().tell(rank, f'cd "$RESULT_DIR"; {line}', wait)

    def finish(self, line="exit"):
        """Ends every command, and gives the warnings."""
        for rank in range(len(self.pods)):
            self.tell(rank, line, wait=False)
        reports = [pod.until(pod.about(self.attempt, "stored"), timeout=120) for pod in self.pods]
        if self.home == "workspace" and line == "exit":
            reports.append(self.store_pod().until("stored"))
        return {warning["reason"]: warning["message"] for report in reports for warning in report.get("warnings", [])}

    def store_pod(self):
        """It has the claim under another path than the learners."""
        mounted = open_folder(self.job.scratch / "whole-claim")
        for folder in (self.volume, self.shared_scratch):
            os.rename(folder, mounted / folder.name)
        setup = {"mode": "store", "results": self.job.results, "resultDir": str(mounted / TRAINING_ID), "code": {}}
        users = (None, self.options.get("users", (None, None))[1])
        return self.job.new_pod(setup=self.job.setup | setup, job_dir=mounted / self.shared_scratch.name, users=users)

    def exported(self, **request):
        """As the plugin gets them, less the pods' logs."""
        store = self.job.store
        place = {"volume": str(self.volume)}
        if self.home != "volume":
            keys = str(store.server.secret_folder)
            place = {"bucket": store.bucket, "prefix": TRAINING_ID, "endpoint": store.server.endpoint}
            place["secretFolder"] = keys
        files, skipped, last = export_all(**place, **request)
        assert not skipped and last["event"] == "done", (skipped, last)
        return {path: file for path, file in files.items() if not path.endswith("/training-log.txt")}

    def results(self):
        """Each file's bytes, and each link's target."""
        return {path: file.content for path, file in self.exported().items()}


@pytest.fixture
def crew(job, request):
    """In a bucket, unless it is parametrized with one of HOMES."""
    return Crew(job, getattr(request, "param", "bucket"))


everywhere = pytest.mark.parametrize("crew", HOMES, indirect=True)
uploaded = pytest.mark.parametrize("crew", ["bucket", "workspace"], indirect=True)


def warned(pod, reason):
    def find(report):
        return next((each["message"] for each in report.get("warnings", []) if each["reason"] == reason), None)

    return find(pod.until(find))


def leave(crew):
    for pod in crew.pods:
        pod.terminate()
    wait_for("the helpers to leave", lambda: not any(pod.helper.running() for pod in crew.pods))


def lose_the_disks(crew):
    crew[0].kill()
    for folder in (crew.shared_scratch, *([] if crew.home == "volume" else [crew.volume])):
        shutil.rmtree(folder, ignore_errors=True)
    crew.replace(0)


def move_to_new_disks(crew):
    crew.finish("exit 1")
    leave(crew)
    lose_the_disks(crew)
    crew.restart()
