"""A stand-in for kube-proxy: it relays each Service's TCP ports to its first ready endpoint."""

import asyncio
import contextlib

from .api import Api, Json


async def _relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.suppress(OSError):
        while data := await reader.read(1 << 18):
            writer.write(data)
            await writer.drain()
        writer.write_eof()


class Services:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._servers: dict[str, list[asyncio.Task[None]]] = {}

    async def run(self) -> None:
        await self._api.watch("/api/v1/services", self._on_change)

    def _on_change(self, uid: str, service: Json | None) -> None:
        if service is None:
            for server in self._servers.pop(uid, []):
                server.cancel()
        elif uid not in self._servers and service["spec"].get("clusterIP", "None") != "None":
            self._servers[uid] = [asyncio.create_task(self._serve(service, port)) for port in service["spec"]["ports"]]

    async def _endpoint(self, metadata: Json, port_name: str) -> tuple[str, int]:
        path = f"/apis/discovery.k8s.io/v1/namespaces/{metadata['namespace']}/endpointslices"
        found = await self._api.call("GET", f"{path}?labelSelector=kubernetes.io/service-name={metadata['name']}")
        for part in found["items"] if found else []:
            ports = [port["port"] for port in part.get("ports") or [] if port.get("name", "") == port_name]
            for endpoint in part.get("endpoints") or []:
                if ports and endpoint["conditions"].get("ready"):
                    return endpoint["addresses"][0], ports[0]
        raise ConnectionRefusedError

    async def _serve(self, service: Json, port: Json) -> None:
        async def on_connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with contextlib.closing(writer), contextlib.suppress(OSError):
                target = await self._endpoint(service["metadata"], port.get("name", ""))
                their_reader, their_writer = await asyncio.open_connection(*target)
                with contextlib.closing(their_writer):
                    await asyncio.gather(_relay(reader, their_writer), _relay(their_reader, writer))

        server = await asyncio.start_server(on_connection, service["spec"]["clusterIP"], port["port"])
        await server.serve_forever()
