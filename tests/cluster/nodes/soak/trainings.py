"""Stock training scripts, which must end as an undisturbed run of theirs does."""

import itertools
from collections import Counter

import pytest

from stores import training_id
from strike_kit import ECC, SAVE_STEPS, Run

from .watching import WatchedJob

STEPS = 12 * SAVE_STEPS
STEP_SECONDS = 0.8
ELASTIC = "elastic/job.yaml"
PLANS = [
    ("dcp", "s3", {"spares": 1}),
    (ELASTIC, "s3", {"learners": 2, "minLearners": 1, "learnersMultipleOf": 1}),
    ("torch-save", "workspace", {}),
    ("huggingface", "volume", {}),
    ("lightning", "none", {}),
    ("dcp-async", "workspace", {"spares": 1}),
]


class Trainings:
    def __init__(self, kube, tools, folder, stores):
        self.kube, self.tools, self.folder, self.stores = kube, tools, folder, stores
        self.numbers, self.undisturbed, self.struck = itertools.count(), {}, []

    def break_hardware(self, node):
        for run in self.struck:
            run.add_fault(ECC, 0, NODE_NAME=node)

    def mend_hardware(self, node):
        for run in self.struck:
            run.clear_faults()

    def is_any_starting_on(self, node):
        """Whether a script there has nothing to lose yet. They are slow to start, and would hardly ever get further."""
        for run in self.struck:
            if not run.job.verdict and not (run.job.shown and run.steps_of(run.job.attempt)):
                if node in (pod["spec"].get("nodeName") for pod in run.job.pods()):
                    return True
        return False

    def submit_until(self, stop, random):
        tally = Counter()
        while not stop.is_set():
            number = next(self.numbers)
            variant, store, more = PLANS[number % len(PLANS)]
            tally += self.see_through(number, variant, store, more, random, stop)
            tally[f"same weights from {variant.partition('/')[0]}"] += 1
        return tally

    def start(self, name, variant, store, pace, **more):
        run = Run(self.kube, self.tools, self.folder / name, variant, self.stores[store], STEPS)
        run.pace(*pace)
        run.submit(**more)
        run.job = WatchedJob(self.kube, name, run.steps_of)
        return run

    def outcome(self, run):
        """No retry is allowed, so a fault that is charged to the job fails it."""
        status = run.job.wait_for_verdict()
        assert status["phase"] == "Completed", status
        if run.variant == ELASTIC:
            return float(run.store.read(f"{training_id(status)}/loss.txt"))
        return run.finish()[1]

    def see_through(self, number, variant, store, more, random, stop):
        # Short of the last save, so that it cannot end before it is struck.
        run = self.start(f"training-{number}", variant, store, (STEPS - SAVE_STEPS + 2, STEP_SECONDS), **more)
        self.struck.append(run)
        self.strike(run, random)
        run.pace(STEPS, STEP_SECONDS)
        run.job.wait("the soak's end", lambda _: stop.is_set())
        run.hurry()
        outcome = self.outcome(run)
        run.job.remove()

        if variant not in self.undisturbed:
            calm = self.start(f"spared-{number}", variant, "s3", (STEPS, 0), node="node1", **more | {"spares": 0})
            self.undisturbed[variant] = self.outcome(calm)
            assert list(calm.job.attempts) == [1], f"a job on the sound node was disturbed: {calm.job.attempts}"
            calm.job.remove()
        wanted = self.undisturbed[variant]
        assert outcome == (pytest.approx(wanted, rel=1e-4) if variant == ELASTIC else wanted), run.job.attempts
        return run.job.check_starts(run.starts())

    def strike(self, run, random):
        """What is done to this job alone, besides the faults that it shares with all."""
        job = run.job
        job.wait("a confirmed generation", lambda _: any(job.confirmed()) or is_held(run))
        if run.variant == ELASTIC:
            job.edit(learners=1)
            job.wait("a lone learner", lambda status: status["size"] == 1 and run.steps_of(status["attempt"]))
            job.edit(learners=2)
        elif random.random() < 0.3:
            job.suspend_and_resume()
        elif pods := job.pods():
            self.kube.delete("Pod", random.choice(pods)["metadata"]["name"], gracePeriodSeconds=0)


def is_held(run):
    return any(step > STEPS - SAVE_STEPS + 1 for step in run.steps_of(run.job.attempt))
