"""Many cheap jobs of train.sh, of every shape and fate."""

import contextlib
from collections import Counter
from pathlib import Path

from harness.jobs import training_job
from stores import training_id
from strike_kit import ECC, SAVE_STEPS, pod_template

from . import shuffled_rounds
from .watching import WatchedJob

SCRIPT = Path(__file__).with_name("train.sh").read_text()
FATES = ("succeeds", "succeeds", "fails", "retries", "is suspended", "is deleted")
SHAPES = ("plain", "spare", "elastic")


class ShellJobs:
    def __init__(self, kube, tools, folder, stores):
        self.kube, self.tools, self.folder, self.stores = kube, tools, folder, stores
        (folder / "error").write_text(ECC)

    def break_hardware(self, node):
        (self.folder / f"faulty-{node}").touch()

    def mend_hardware(self, node):
        (self.folder / f"faulty-{node}").unlink()

    def journal(self, name, file):
        with contextlib.suppress(FileNotFoundError):
            return (self.folder / name / file).read_text().split("\n")[:-1]
        return []

    def submit(self, name, store, steps, fate="succeeds", learners=1, node=None, **more):
        (self.folder / name).mkdir()
        (self.folder / name).chmod(0o777)
        variables = {"NAME": name, "FATE": fate, "STEPS": steps, "SAVE_STEPS": SAVE_STEPS}
        spec = {"script": SCRIPT, "learners": learners, "backoffLimit": int(fate in ("fails", "retries"))}
        spec["env"] = [{"name": key, "value": str(value)} for key, value in variables.items()]
        spec["data"] = [{"name": "notes", "readOnly": False, "hostPath": {"path": str(self.folder)}}]
        spec["podTemplate"] = pod_template(name, self.tools, learners, node)
        self.kube.create(training_job(name, **spec, **self.stores[store].spec, **more))
        return WatchedJob(self.kube, name, lambda attempt: self.journal(name, f"steps-{attempt}"))

    def submit_until(self, stop, prefix, random):
        tally = Counter()
        decks = (shuffled_rounds(random, list(choices)) for choices in (FATES, SHAPES, self.stores))
        for number, (fate, shape, store) in enumerate(zip(*decks, strict=True)):
            if stop.is_set():
                return tally
            tally += self.see_through(f"{prefix}-{number}", fate, shape, store, random)
            tally.update([f"job that {fate}", f"job of shape {shape}", f"job on store {store}"])

    def see_through(self, name, fate, shape, store, random):
        more = {"plain": {}, "spare": {"spares": 1}, "elastic": {"minLearners": 1}}[shape]
        learners = random.randint(1, 3)
        job = self.submit(name, store, random.randint(0, 8) * SAVE_STEPS, fate, learners, **more)

        def go_on():
            step = job.status().get("checkpoint", {}).get("step", 0) + random.randint(0, 2 * SAVE_STEPS)
            job.wait("steps", lambda _: any(int(each) >= step for each in job.steps_of(job.attempt)))

        if shape == "elastic":
            go_on()
            job.try_to_edit(learners=random.choice([size for size in (1, 2, 3) if size != learners]))
        if fate.startswith("is "):
            go_on()
        if fate == "is suspended":
            job.suspend_and_resume()
        if fate != "is deleted":
            self.check_end(job, store, fate)
        return self.remove(job)

    def check_end(self, job, store, fate="succeeds"):
        status = job.wait_for_verdict()
        verdict = status["phase"], status["restarts"]
        if fate == "fails":
            assert verdict == ("Failed", 1), status
            assert (status["reason"], status["failure"]["exitCode"]) == ("CommandFailed", 7), status
            return
        # A failure that meets a disruption is not charged.
        assert verdict in [("Completed", 0), ("Completed", int(fate == "retries"))], status
        for learner in range(1, status["attempts"][-1]["learners"] + 1):
            assert self.stores[store].read(f"{training_id(status)}/done-{learner}").strip().isdigit(), status
            self.stores[store].read(f"{training_id(status)}/learner-{learner}/training-log.txt")

    def remove(self, job):
        job.remove()
        assert not (torn := self.journal(job.name, "torn")), f"{job.name}: {torn}; {job.attempts}"
        starts = {}
        for attempt, learner, step in (map(int, line.split()) for line in self.journal(job.name, "starts")):
            ranks = starts.setdefault(attempt, {})
            assert learner not in ranks, f"learner {learner} of {job.name} ran twice in attempt {attempt}"
            ranks[learner] = step
        return job.check_starts({attempt: list(ranks.values()) for attempt, ranks in starts.items()})
