"""A client that outlasts the API server's restarts, and what every job's statuses must agree on."""

import time
from collections import Counter
from http.client import HTTPException

from harness import ApiError, wait_for
from harness.jobs import Job
from harness.kube import Kube
from strike_kit import SAVE_STEPS

from . import TIMEOUT

VERDICTS = ("Completed", "Failed")


class PatientKube(Kube):
    def request(self, method, path, body=None, *more, **query):
        def attempt():
            try:
                return [Kube.request(self, method, path, body, *more, **query)]
            except ApiError as error:
                # A creation whose answer was lost may have been made.
                if (method, error.status) == ("POST", 409):
                    return [self.request("GET", f"{path}/{body['metadata']['name']}")]
                if error.status < 500 and error.status != 429:
                    raise
                return None

        return wait_for("the API server", attempt, timeout=TIMEOUT, interval=0.5, tolerate=(OSError, HTTPException))[0]


class WatchedJob(Job):
    """Remembers each status that is read. `steps_of(attempt)` gives the steps that rank 0 has noted in its journal."""

    def __init__(self, kube, name, steps_of):
        super().__init__(kube, kube.get("TrainingJob", name))
        self.steps_of = steps_of
        self.attempt, self.attempts, self.verdict, self.warnings = 0, {}, None, set()
        self.shown = {}  # by attempt and generation: its step, and how many steps the attempt had made by then

    def status(self):
        status = super().status()
        self.attempts |= {each["number"]: each for each in status.get("attempts", [])}
        for warning in status.get("warnings", []):
            if warning["reason"] not in self.warnings:
                self.warnings.add(warning["reason"])
                print(f"{time.strftime('%X')}   {self.name} warns {warning['reason']}: {warning['message']}")
        self.attempt, checkpoint = status.get("attempt", 0), status.get("checkpoint", {})
        if checkpoint.get("generation", 0) > self.restored(self.attempt):
            seen = checkpoint.get("step", 0), len(self.steps_of(self.attempt))
            self.shown.setdefault((self.attempt, checkpoint["generation"]), seen)

        assert self.verdict in (None, status.get("phase")), f"{self.name} was {self.verdict}, and then: {status}"
        self.verdict = status["phase"] if status.get("phase") in VERDICTS else None
        avoided = {node["name"] for node in status.get("avoidedNodes", [])}
        assert "node1" not in avoided, f"{self.name} blames the sound node: {status}"
        return status

    def restored(self, attempt):
        return self.attempts.get(attempt, {}).get("restoredGeneration", 0)

    def confirmed(self):
        """Yields attempt, generation and step. A step must have followed: what an attempt left is only tried."""
        for (attempt, generation), (step, made) in self.shown.items():
            if len(self.steps_of(attempt)) > made:
                yield attempt, generation, step

    def wait(self, what, accept):
        """Returns the status once it is accepted or has a verdict."""
        return wait_for(
            f"{what}, in job {self.name}",
            self.status,
            lambda status: self.verdict or accept(status),
            timeout=TIMEOUT,
            interval=0.5,
        )

    def wait_for_verdict(self):
        return self.wait("a verdict", lambda _: False)

    def try_to_edit(self, **spec):
        """A job that has just ended refuses."""
        try:
            self.edit(**spec)
        except ApiError:
            if self.status()["phase"] not in VERDICTS:
                raise

    def suspend_and_resume(self):
        self.try_to_edit(suspend=True)
        self.wait("Suspended", lambda status: status["phase"] == "Suspended")
        self.try_to_edit(suspend=False)

    def remove(self):
        if self.verdict:
            wait_for(f"the pods of {self.name} to go", self.pods, lambda left: not left, timeout=TIMEOUT, interval=0.5)
            self.status()
        self.delete()
        self.wait_until_cleared(TIMEOUT)

    def check_starts(self, starts):
        """`starts` maps an attempt to the steps at which its ranks began, by their own word. Returns a tally."""
        tally = Counter(f"ended as {each['reason']}" for each in self.attempts.values() if "reason" in each)
        tally.update(f"warned {reason}" for reason in self.warnings)
        for attempt, steps in starts.items():
            story = f"attempt {attempt} of {self.name} began at the steps {steps}; {self.attempts}"
            assert len(set(steps)) == 1, story
            earlier = [(generation, step) for number, generation, step in self.confirmed() if number < attempt]
            if not earlier:
                continue
            generation, step = max(earlier)
            # The status's step is the first that was read after the save, which under load may be almost a save late.
            assert steps[0] >= (step - SAVE_STEPS - 2 if step else 1), f"step {step} had been saved, but {story}"
            if attempt in self.attempts:
                assert self.restored(attempt) >= generation, f"generation {generation} was lost: {story}"
            tally["resumed from a confirmed generation"] += 1
        return tally
