"""A node's client of the API server."""

import asyncio
import json
import logging
import ssl
from collections.abc import Callable
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import aiohttp

Json = dict[str, Any]
OnChange = Callable[[str, Json | None], None]

UNAVAILABLE = (aiohttp.ClientError, asyncio.TimeoutError, OSError)
STRATEGIC = "application/strategic-merge-patch+json"


class Blocked(Exception):
    """Why a pod or container cannot start yet, in the kubelet's words."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message


def now(precise: bool = False) -> str:
    return datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ" if precise else "%Y-%m-%dT%H:%M:%SZ")


def path_of(plural: str, namespace: str, name: str = "") -> str:
    return f"/api/v1/namespaces/{namespace}/{plural}/{name}".rstrip("/")


class Api:
    def __init__(self, cluster: Path, server: str, own_address: str) -> None:
        tls = ssl.create_default_context(cafile=cluster / "ca.crt")
        tls.load_cert_chain(cluster / "admin.crt", cluster / "admin.key")
        connector = aiohttp.TCPConnector(ssl=tls, local_addr=(own_address, 0))
        self._session = aiohttp.ClientSession(server, connector=connector, read_bufsize=4 << 20)

    async def call(
        self, method: str, path: str, body: Json | None = None, content_type: str = "application/json"
    ) -> Json | None:
        """Retries until the server answers. Returns None if it refuses."""
        options = {"data": body and json.dumps(body), "headers": {"Content-Type": content_type}}
        while True:
            try:
                async with self._session.request(method, path, timeout=aiohttp.ClientTimeout(10), **options) as reply:
                    if reply.status < 300:
                        return await reply.json()
                    if reply.status not in (404, 409):
                        logging.warning("%s %s: %s", method, path, await reply.text())
                    if reply.status < 429:
                        return None
            except UNAVAILABLE as error:
                logging.warning("%s %s: %r", method, path, error)
            await asyncio.sleep(0.5)

    async def watch(self, path: str, on_change: OnChange, selector: str = "") -> None:
        """Calls on_change(uid, object) for ever; the object is None once it is gone."""
        known: set[str] = set()
        while True:
            listed = await self.call("GET", f"{path}?fieldSelector={selector}")
            if listed:
                present = {item["metadata"]["uid"]: item for item in listed["items"]}
                for uid in known | set(present):
                    on_change(uid, present.get(uid))
                known = set(present)
                try:
                    await self._follow(path, selector, listed["metadata"]["resourceVersion"], known, on_change)
                except UNAVAILABLE as error:
                    logging.warning("watching %s: %r", path, error)
            await asyncio.sleep(0.2)

    async def _follow(self, path: str, selector: str, version: str, known: set[str], on_change: OnChange) -> None:
        # Short, so that a watch that died when the node was cut off is soon noticed.
        query = {"watch": "1", "fieldSelector": selector, "resourceVersion": version, "timeoutSeconds": "15"}
        while True:
            async with self._session.get(path, params=query, timeout=aiohttp.ClientTimeout(20)) as reply:
                reply.raise_for_status()
                async for line in reply.content:
                    event = json.loads(line)
                    if event["type"] == "ERROR":
                        return
                    uid, is_gone = event["object"]["metadata"]["uid"], event["type"] == "DELETED"
                    query["resourceVersion"] = event["object"]["metadata"]["resourceVersion"]
                    (known.discard if is_gone else known.add)(uid)
                    on_change(uid, None if is_gone else event["object"])

    async def warn(self, pod: Json, reason: str, message: str) -> None:
        about = {key: pod["metadata"][key] for key in ("name", "namespace", "uid")}
        event = {"metadata": {"generateName": about["name"] + "-"}, "type": "Warning", "count": 1}
        event |= {"involvedObject": about | {"apiVersion": "v1", "kind": "Pod"}, "source": {"component": "kubelet"}}
        event |= {"reason": reason, "message": message, "firstTimestamp": now(), "lastTimestamp": now()}
        await self.call("POST", path_of("events", about["namespace"]), event)
