"""Strikes at seeded moments, and what must hold after them."""

import os
import random
import re
import signal
import threading
import time
from collections import Counter
from dataclasses import dataclass

from strike_kit import SAVE_STEPS, STEP_SECONDS

KINDS = ("kill", "delete", "cut", "suspend")
SAVE_SECONDS = SAVE_STEPS * STEP_SECONDS


@dataclass
class Strike:
    kind: str
    attempt: int
    rank: int
    generation: int = 0  # in the status just before
    step: int = 0
    open_file: str | None = None

    def __str__(self):
        target = f" rank {self.rank}" if self.kind in ("kill", "delete") else ""
        saving = f", writing {'/'.join(self.open_file.split('/')[-2:])}" if self.open_file else ""
        return f"attempt {self.attempt}: {self.kind}{target} at step {self.step}{saving}; generation {self.generation}"


class NodeCut:
    """One cut of node2 for all the runs that go side by side. Each joins in, or leaves if it has failed."""

    def __init__(self, disrupt, names, seed):
        self.disrupt, self.random = disrupt, random.Random(seed)
        self.unready, self.unrecovered = set(names), set(names)
        self.about_to_cut, self.is_cut, self.is_mended = (threading.Event() for _ in range(3))

    def leave(self, name):
        self.unready.discard(name)
        self.unrecovered.discard(name)

    def carry_out(self):
        try:
            while self.unready:
                time.sleep(0.1)
            self.about_to_cut.set()
            time.sleep(self.random.uniform(0, SAVE_SECONDS))
            self.disrupt.node("cut")
            self.is_cut.set()
            # The node returns only when its pods have successors that train, which they must not harm.
            while self.unrecovered:
                time.sleep(0.1)
            self.disrupt.node("join")
        finally:
            self.is_cut.set()
            self.is_mended.set()


class Striker:
    """Strikes one run once in each attempt. Whatever is wrong with its outcome goes in `problems`."""

    def __init__(self, run, kinds, seed, node_cut=None, is_early=False):
        """With `is_early`, the first strike does not wait for a generation."""
        self.run, self.kinds, self.node_cut, self.is_early = run, kinds, node_cut, is_early
        self.random = random.Random(f"{seed} {run.variant}")
        self.first_rank = self.random.randrange(2)
        # Short of the last save, so that the job cannot end before its strikes do.
        self.limit = run.steps - SAVE_STEPS + 2
        self.strikes, self.problems, self.restored = [], [], {}
        self.weights = None

    def see_through(self):
        # A save lasts milliseconds, which this thread must not spend waiting for a core.
        os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), -10)
        try:
            self.strike_all()
            status, self.weights, log = self.run.finish()
            self.note(status)
            self.check_log(log)
        except AssertionError as error:
            self.problems.append(str(error))
        finally:
            if self.node_cut:
                self.node_cut.leave(self.run.variant)
        self.check_starts()

    def strike_all(self):
        self.run.pace(2 * SAVE_STEPS + 3)
        self.run.submit(backoff_limit=self.kinds.count("kill"))
        attempt = self.run.wait_until_training(after=0)
        for number, kind in enumerate(self.kinds):
            if number == (1 if self.is_early else 0):
                self.wait_for_a_generation(attempt)
            self.run.pace(self.limit)
            # Each kind takes the ranks in turn.
            strike = Strike(kind, attempt, (self.first_rank + self.kinds[:number].count(kind)) % self.run.learners)
            getattr(self, kind)(strike)
            if strike.open_file and self.writer(strike) != strike.rank:
                self.run.thaw()
            self.strikes.append(strike)
            attempt = self.run.wait_until_training(after=attempt)
            if kind == "cut":
                self.wait_for_the_node(attempt)

    def wait_for_a_generation(self, attempt):
        self.run.pace(self.run.steps_of(attempt)[0] + 2 * SAVE_STEPS + 2)
        try:
            self.run.wait("a generation", lambda status: self.note(status) > 0, timeout=60)
        except AssertionError:
            self.problems.append("two saves led to no generation in the status")

    def note(self, status):
        """Returns the status's generation."""
        self.restored |= {each["number"]: each.get("restoredGeneration") for each in status.get("attempts", [])}
        return status.get("checkpoint", {}).get("generation", 0)

    def writer(self, strike):
        """The rank whose save is watched. Trainer's other ranks write only a few kilobytes, too briefly to be seen."""
        return 0 if self.run.variant == "huggingface" else strike.rank

    def take_aim(self, strike, in_mid_save):
        """Waits for the moment. In mid-save, the writer is then frozen, so that the strike cannot come too late."""
        skipped = self.random.randrange(2)
        time.sleep(self.random.uniform(0, (1.2 if in_mid_save else 2) * SAVE_SECONDS))
        strike.generation = self.note(self.run.job.status())
        if in_mid_save:
            strike.open_file = self.run.catch_saving(strike.attempt, self.writer(strike), skipped, self.limit)
            strike.generation = self.note(self.run.job.status())
        strike.step = self.run.steps_of(strike.attempt)[-1]

    def kill(self, strike):
        self.take_aim(strike, in_mid_save=True)
        self.run.process(strike.attempt, strike.rank).send(signal.SIGKILL)

    def delete(self, strike):
        (pod,) = (name for name in self.pods() if name.endswith(f"-{strike.rank}"))
        self.take_aim(strike, in_mid_save=self.random.random() < 0.5)
        self.run.kube.delete("Pod", pod, gracePeriodSeconds=0)

    def suspend(self, strike):
        self.take_aim(strike, in_mid_save=False)
        self.run.job.edit(suspend=True)
        self.run.wait("Suspended, with no pods", lambda status: status["phase"] == "Suspended" and not self.pods())
        self.run.job.edit(suspend=False)

    def cut(self, strike):
        self.hold(strike.attempt)
        assert "node2" in self.pods().values(), "no pod is on the node that is to be cut off"
        self.node_cut.unready.discard(self.run.variant)
        self.node_cut.about_to_cut.wait()
        self.run.pace(self.limit)
        strike.generation = self.note(self.run.job.status())
        self.node_cut.is_cut.wait()
        strike.step = self.run.steps_of(strike.attempt)[-1]

    def wait_for_the_node(self, attempt):
        self.hold(attempt)
        self.node_cut.leave(self.run.variant)
        self.node_cut.is_mended.wait()

    def hold(self, attempt):
        """While other runs catch up, this one keeps its steps for its further strikes."""
        self.run.pace(min(self.run.steps_of(attempt)[-1] + self.random.randint(1, SAVE_STEPS), self.limit))

    def pods(self):
        return {pod["metadata"]["name"]: pod["spec"].get("nodeName") for pod in self.run.job.pods()}

    def check_log(self, log):
        said, began = re.findall(r"starting at step (\d+)", log), list(self.run.starts().values())[-1][0]
        if said[-1:] != [str(began)]:
            self.problems.append(f"the last attempt began at step {began}, but the stored log's starts are {said}")

    def check_starts(self):
        for attempt, steps in self.run.starts().items():
            if len(set(steps)) > 1:
                self.problems.append(f"the ranks of attempt {attempt} began at different steps: {steps}")
            generation = max((each.generation for each in self.strikes if each.attempt < attempt), default=0)
            if generation and not min(steps):
                self.problems.append(f"attempt {attempt} began at step 0, after generation {generation}")
            if generation and attempt in self.restored and not self.restored[attempt]:
                self.problems.append(f"attempt {attempt} has no restoredGeneration, after generation {generation}")

    def story(self):
        starts = self.run.starts()
        for strike in self.strikes:
            after = strike.attempt + 1
            yield f"{strike} -> steps {starts.get(after)}, generation {self.restored.get(after)}"

    def tally(self):
        counts = Counter(strike.kind for strike in self.strikes)
        counts.update(runs=1, strikes=len(self.strikes), failed=bool(self.problems))
        counts["mid-save"] = sum(bool(strike.open_file) for strike in self.strikes)
        counts["from 0"] = sum(not min(steps) for attempt, steps in self.run.starts().items() if attempt > 1)
        return counts
