"""Faults, one at a time. node2 meets those of nodes, and node1 is sound."""

import signal
import time
from collections import Counter

from strike_kit import SPOT_NOTICE, XID

from . import shuffled_rounds

BAD = "node2"
LONGEST_WAIT = 40


class Faults:
    """No pod whose name starts with `spared` is deleted, but for the second of `spared-resident`."""

    def __init__(self, kube, disrupt, replicas, shell_jobs, trainings, random):
        self.kube, self.disrupt, self.replicas, self.random = kube, disrupt, replicas, random
        self.trainings, self.workloads = trainings, (shell_jobs, trainings)
        self.tally = Counter()

    def on_nodes(self):
        signs = [self.show_a_signal, self.give_notice, self.break_hardware]
        return [self.drain, self.lose_a_node, self.cut_a_node, *signs]

    def on_the_cluster(self):
        return [*self.on_nodes(), self.delete_a_pod, self.restart_the_resident, self.restart_the_api_server]

    def on_the_operator(self):
        return [self.kill_an_operator, self.freeze_an_operator]

    def strike_for(self, seconds, faults, stop):
        """Goes on until each of the faults has come once, however slow the machine is."""
        deadline = time.monotonic() + seconds
        for fault in shuffled_rounds(self.random, faults):
            is_over = time.monotonic() > deadline and all(self.tally[each.__name__] for each in faults)
            if is_over or stop.wait(self.random.uniform(3, 10)):
                return
            if fault in self.on_nodes():
                self.wait_for_victims()
            print(f"{time.strftime('%X')} {fault.__name__}", flush=True)
            fault()
            self.disrupt.undo()
            self.tally[fault.__name__] += 1

    def wait_for_victims(self):
        deadline = time.monotonic() + LONGEST_WAIT
        while time.monotonic() < deadline:
            on_it = self.kube.list("Pod", fields=f"spec.nodeName={BAD},status.phase=Running")
            if on_it and not self.trainings.is_any_starting_on(BAD):
                return
            time.sleep(1)

    def last(self, least, most):
        time.sleep(self.random.uniform(least, most))

    def stay_away(self, turn):
        """Every other time, for long enough that the node's pods are given up."""
        self.last(*((1, 25) if turn % 2 else (35, 45)))

    def delete_a_pod(self):
        names = [pod["metadata"]["name"] for pod in self.kube.list("Pod")]
        if names := [name for name in names if not name.startswith("spared")]:
            self.kube.delete("Pod", self.random.choice(names), gracePeriodSeconds=self.random.choice([0, 30]))

    def restart_the_resident(self):
        for pod in self.kube.list("Pod", labels="run=spared-resident,apps.kubernetes.io/pod-index=1"):
            self.kube.delete("Pod", pod["metadata"]["name"])

    def drain(self):
        self.disrupt.drain()

    def lose_a_node(self):
        self.disrupt.node("down")
        self.stay_away(self.tally["lose_a_node"])

    def cut_a_node(self):
        self.disrupt.node("cut")
        self.stay_away(self.tally["cut_a_node"])

    def show_a_signal(self):
        self.disrupt.mark(BAD, "conditions", XID)
        self.last(1, 10)

    def give_notice(self):
        self.disrupt.mark(BAD, "taints", SPOT_NOTICE)
        self.last(1, 10)

    def break_hardware(self):
        for workload in self.workloads:
            workload.break_hardware(BAD)
        self.last(3, 15)
        for workload in self.workloads:
            workload.mend_hardware(BAD)

    def restart_the_api_server(self):
        self.disrupt.compact_etcd()
        self.disrupt.restart_apiserver()

    def kill_an_operator(self):
        replica = self.random.choice(self.replicas)
        replica.kill()
        replica.start()

    def freeze_an_operator(self):
        replica = self.random.choice(self.replicas)
        replica.send(signal.SIGSTOP)
        time.sleep(20)
        replica.send(signal.SIGCONT)
