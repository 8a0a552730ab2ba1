"""A node: its registration, its heartbeat and its pods."""

import asyncio
import itertools
import logging
import uuid
from pathlib import Path

from .api import STRATEGIC, Api, Json, now
from .images import Images
from .pod import Pod
from .server import Server
from .services import Services

# Processors are not limited, so a node offers enough for many tests at once.
CAPACITY = {"cpu": "32", "memory": "64Gi", "ephemeral-storage": "100Gi", "pods": "200", "nvidia.com/gpu": "4"}
HEARTBEAT_SECONDS = 3


class Node:
    def __init__(self, cluster: str, gateway: str, number: str, address: str, gpu_type: str) -> None:
        self.cluster, self.gateway, self.number, self.address = Path(cluster), gateway, int(number), address
        self.name = f"node{number}"
        self.folder = self.cluster / self.name
        self.programs = self.cluster / "stand-in"
        self.labels = {"kubernetes.io/hostname": self.name, "kubernetes.io/os": "linux", "ffdl.dev/stand-in": "true"}
        self.labels["nvidia.com/gpu.product"] = gpu_type
        self.info = {"kubeletVersion": "stand-in", "bootID": str(uuid.uuid4())}
        self.api = Api(self.cluster, f"https://{gateway}:6443", address)
        self.images = Images(self.cluster / "images", self.folder / "images", self.programs / "own_address.so")
        self.pods: dict[str, Pod] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._hosts = itertools.cycle(range(2, 255))

    def next_address(self) -> str:
        taken = {pod.address for pod in self.pods.values()}
        return next(address for host in self._hosts if (address := f"10.244.{self.number}.{host}") not in taken)

    def _on_pod(self, uid: str, body: Json | None) -> None:
        if body and uid not in self.pods:
            self.pods[uid] = Pod(self, body)
            task = asyncio.create_task(self._run_pod(self.pods[uid]))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        if uid in self.pods:
            self.pods[uid].update(body)

    async def _run_pod(self, pod: Pod) -> None:
        try:
            await pod.run()
        except Exception:
            logging.exception("pod %s/%s is beyond this stand-in", pod.namespace, pod.name)
            await pod.node.api.warn(pod.body, "StandInFailed", f"see {self.folder}/kubelet.log")
            await pod.stopping.wait()
            await self.api.call("DELETE", pod.path, {"gracePeriodSeconds": 0, "preconditions": {"uid": pod.uid}})
        del self.pods[pod.uid]

    async def _report_ready(self) -> None:
        ready = {"type": "Ready", "status": "True", "reason": "KubeletReady", "message": "a stand-in"}
        status: Json = {"capacity": CAPACITY, "allocatable": CAPACITY, "nodeInfo": self.info}
        status["conditions"] = [ready | {"lastHeartbeatTime": now(), "lastTransitionTime": now()}]
        status["addresses"] = [{"type": "InternalIP", "address": self.address}]
        status["daemonEndpoints"] = {"kubeletEndpoint": {"Port": 10250}}
        await self.api.call("PATCH", f"/api/v1/nodes/{self.name}/status", {"status": status}, STRATEGIC)

    async def _beat(self) -> None:
        lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": self.name}}
        path = f"/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/{self.name}?fieldManager=stand-in"
        while True:
            spec = {"holderIdentity": self.name, "leaseDurationSeconds": 16, "renewTime": now(precise=True)}
            await self.api.call("PATCH", path, lease | {"spec": spec}, "application/apply-patch+yaml")
            node = await self.api.call("GET", f"/api/v1/nodes/{self.name}")
            if node and not any(each["reason"] == "KubeletReady" for each in node["status"].get("conditions", [])):
                await self._report_ready()
            await asyncio.sleep(HEARTBEAT_SECONDS)

    async def run(self) -> None:
        await Server(self).start()
        await self.api.call("POST", "/api/v1/nodes", {"metadata": {"name": self.name, "labels": self.labels}})
        await self._report_ready()
        logging.info("Successfully registered node")
        work = [self._beat(), self.api.watch("/api/v1/pods", self._on_pod, f"spec.nodeName={self.name}")]
        await asyncio.gather(*work, *([Services(self.api).run()] if self.number == 1 else []))
