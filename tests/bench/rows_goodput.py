"""Time lost to a seeded schedule of faults, by the training script's own record of its steps."""

import contextlib
import functools
import itertools
import random
import shutil
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import goodput_sides as sides
from measuring import alternate, compare, show, spread
from rows_cluster import served_namespace, shared_folder

from harness import wait_for
from harness.local_cluster import LocalCluster

# A tenth are hangs, and half need another node.
MIX = ["crash", "hardware", "lost node", "hang", "preemption", "crash", "hardware", "crash", "lost node", "crash"]
NOTICE, REPAIR = 120, 600  # seconds, at full scale
SPOT_TAINT = {"key": "aws-node-termination-handler/spot-itn", "effect": "NoSchedule"}
PATIENCE = 600


class Fault(NamedTuple):
    kind: str
    rank: int
    steps_after_save: int


class Step(NamedTuple):
    attempt: float  # when its process began
    number: float
    time: float


def schedule(seed, count):
    chance = random.Random(seed)
    kinds = chance.sample(list(itertools.islice(itertools.cycle(MIX), count)), count)
    return [Fault(kind, chance.randrange(sides.LEARNERS), chance.randrange(1, sides.SAVE_STEPS - 1)) for kind in kinds]


class Run:
    def __init__(self, cluster, kube, folder, scale):
        self.cluster, self.kube, self.folder, self.scale = cluster, kube, folder, scale

    def steps(self):
        lines = (self.folder / "steps").read_text().split("\n")[:-1]
        return [Step(*map(float, line.split())) for line in lines]

    def wait(self, what, accept):
        return wait_for(what, self.steps, accept, timeout=PATIENCE, interval=0.1, tolerate=FileNotFoundError)

    @contextlib.contextmanager
    def node_is_down(self, node):
        self.cluster.command("node-down", node.removeprefix("node"))
        yield
        self.cluster.command("node-up", node.removeprefix("node"))

    def reboot(self, node):
        with self.node_is_down(node):
            pass

    def strike(self, kind, node):
        """Returns once the node is repaired, where it needs that."""
        if kind in ("crash", "hang"):
            (self.folder / f"{kind}-{node}").touch()
            return
        with contextlib.ExitStack() as repair:
            if kind == "hardware":
                (self.folder / f"hardware-{node}").touch()
                repair.callback(self.reboot, node)
                repair.callback((self.folder / f"hardware-{node}").unlink)
            if kind == "preemption":
                # As the termination handler does: it taints the node, and drains it.
                self.kube.patch("Node", node, {"spec": {"taints": [SPOT_TAINT]}})
                repair.callback(self.kube.patch, "Node", node, {"spec": {"taints": None}})
                for pod in self.kube.list("Pod", fields=f"spec.nodeName={node}"):
                    self.kube.delete("Pod", pod["metadata"]["name"])
                time.sleep(NOTICE / self.scale)
            if kind != "hardware":
                repair.enter_context(self.node_is_down(node))
            time.sleep(REPAIR / self.scale)

    def meet(self, fault):
        """Gives the time to the first new step, and that less the steps which were made since the last save."""
        saves = self.wait("a step", bool)[-1].number // sides.SAVE_STEPS + 1
        due = max(saves, 2) * sides.SAVE_STEPS + fault.steps_after_save
        before = self.wait(f"step {due}", lambda steps: steps[-1].number >= due)
        node, struck = (self.folder / f"rank-{fault.rank}").read_text(), time.time()

        def last_of_struck(steps):
            return [step for step in steps if step.attempt == before[-1].attempt][-1]

        def new_steps(steps):
            last = last_of_struck(steps)
            return [step for step in steps if step.time > last.time and step.number > last.number]

        with ThreadPoolExecutor() as pool:
            repaired = pool.submit(self.strike, fault.kind, node)
            steps = self.wait(f"a new step after a {fault.kind}", new_steps)
            repaired.result()
        last, first = last_of_struck(steps), new_steps(steps)[0]
        pace = statistics.median(later.time - step.time for step, later in itertools.pairwise(before))
        return first.time - struck, first.time - last.time - (last.number % sides.SAVE_STEPS + 1) * pace


def run_side(cluster, kube, options, side):
    with shared_folder(cluster) as folder:
        run = Run(cluster, kube, folder, options.scale)
        for path in sides.CODE:
            shutil.copy(path, folder)
        with side(cluster, kube, run.folder, options.scale):
            times = {fault: [] for fault in MIX}
            lost = 0
            for fault in schedule(options.seed, options.faults):
                to_new_step, beyond_repeats = run.meet(fault)
                times[fault.kind].append(to_new_step)
                lost += beyond_repeats
            start = min(step.time - step.attempt for step in run.steps())
    figures = {kind: statistics.mean(values) for kind, values in times.items() if values}
    return figures | {"lost": lost, "start": start, "rest": lost - options.faults * start}


def goodput(options):
    """8 learners of a sharded script under faults; needs `cluster up --nodes 9 --no-operator`"""
    cluster = LocalCluster()
    if len(cluster.kube.list("Node")) <= sides.LEARNERS or cluster.operator_pods():
        print("  Left out, since it needs a cluster of its own: deploy/local/cluster up --nodes 9 --no-operator")
        return
    kinds = {"ours": sides.as_training_job, "peer": sides.as_indexed_job}
    if options.tuned:
        kinds["tuned"] = functools.partial(sides.as_training_job, is_tuned=True)
    with served_namespace(cluster, sides.chart_values(options.scale)) as kube:
        runs = {name: functools.partial(run_side, cluster, kube, options, side) for name, side in kinds.items()}
        samples = alternate(options.rounds, **runs)
    peer = samples.pop("peer")
    show(f"at 1:{options.scale}; the script's quickest start", spread(peer["start"], " s"))
    for name, figures in samples.items():
        print("  with a spare and hangTimeoutSeconds:" if name == "tuned" else "  with default settings:")
        compare(f"  lost to {options.faults} faults", " s", figures["lost"], peer["lost"], "an Indexed Job")
        compare("  less that start for each", " s", figures["rest"], peer["rest"], "an Indexed Job")
        for kind in dict.fromkeys(kind for kind in MIX if kind in peer):
            compare(f"  {kind}, to the first new step", " s", figures[kind], peer[kind], "an Indexed Job")
