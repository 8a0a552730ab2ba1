"""What the API server calls on a node: logs, and exec over WebSocket."""

from __future__ import annotations

import asyncio
import contextlib
import json
import ssl
import time
from collections.abc import Mapping
from datetime import datetime, timezone
from typing import TYPE_CHECKING

from aiohttp import WSMsgType, web

from .terminal import Terminal

if TYPE_CHECKING:
    from .container import Container
    from .node import Node

STDIN, STDOUT, STDERR, VERDICT, RESIZE, CLOSE = 0, 1, 2, 3, 4, 255


def _stamp(nanoseconds: int) -> bytes:
    second = datetime.fromtimestamp(nanoseconds // 10**9, timezone.utc)
    return f"{second:%Y-%m-%dT%H:%M:%S}.{nanoseconds % 10**9:09d}Z ".encode()


def _since(query: Mapping[str, str]) -> float:
    if "sinceTime" in query:
        return datetime.fromisoformat(query["sinceTime"]).timestamp() * 1e9
    return (time.time() - int(query["sinceSeconds"])) * 1e9 if "sinceSeconds" in query else 0


class Server:
    def __init__(self, node: Node) -> None:
        self.node = node

    async def start(self) -> None:
        app = web.Application()
        app.router.add_get("/containerLogs/{namespace}/{pod}/{container}", self._logs)
        app.router.add_route("*", "/exec/{namespace}/{pod}/{container}", self._exec)
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=self.node.cluster / "ca.crt")
        tls.verify_mode = ssl.CERT_REQUIRED
        tls.load_cert_chain(self.node.cluster / "server.crt", self.node.cluster / "server.key")
        runner = web.AppRunner(app, access_log=None, handler_cancellation=True)
        await runner.setup()
        await web.TCPSite(runner, self.node.address, 10250, ssl_context=tls).start()

    def _container(self, request: web.Request) -> Container:
        names = request.match_info
        for pod in reversed(self.node.pods.values()):
            if (pod.namespace, pod.name) == (names["namespace"], names["pod"]):
                return pod.containers[names["container"]]
        raise web.HTTPNotFound(text=f'pod "{names["pod"]}" does not exist')

    async def _logs(self, request: web.Request) -> web.StreamResponse:
        container, query = self._container(request), request.query
        log = container.previous_log if query.get("previous") == "true" else container.log
        if not log:
            where = f'container "{container.name}" in pod "{container.pod.name}"'
            raise web.HTTPBadRequest(text=f"{where} is waiting to start: PodInitializing")
        reply = web.StreamResponse()
        await reply.prepare(request)
        since, tail, room = _since(query), query.get("tailLines"), int(query.get("limitBytes", 1 << 62))
        stamp = _stamp if query.get("timestamps") == "true" else lambda _: b""
        is_new_line = True
        async for lines in log.read(follow=query.get("follow") == "true"):
            if tail is not None:
                lines, tail = lines[max(len(lines) - int(tail), 0) :], None
            pieces = []
            for when, line in lines:
                if when >= since:
                    pieces.append(stamp(when) + line if is_new_line else line)
                    is_new_line = line.endswith(b"\n")
            text = b"".join(pieces)[:room]
            await reply.write(text)
            if not (room := room - len(text)):
                break
        return reply

    async def _exec(self, request: web.Request) -> web.WebSocketResponse:
        container = self._container(request)
        if not container.first_process():
            raise web.HTTPInternalServerError(text=f'container not found ("{container.name}")')
        socket = web.WebSocketResponse(protocols=("v5.channel.k8s.io", "v4.channel.k8s.io"), max_msg_size=0)
        await socket.prepare(request)
        terminal = Terminal() if "tty" in request.query else None
        command = request.query.getall("command")
        process = await (container.execute(command, terminal.device) if terminal else container.execute(command))
        stdin = await terminal.attach() if terminal else process.stdin
        stdout = terminal.output if terminal else process.stdout
        assert stdin

        async def feed() -> None:
            async for message in socket:
                if message.type == WSMsgType.BINARY and message.data[0] == STDIN:
                    stdin.write(message.data[1:])
                    await stdin.drain()
                elif message.data == bytes([CLOSE, STDIN]):
                    stdin.close()
                elif terminal and message.type == WSMsgType.BINARY and message.data[0] == RESIZE:
                    terminal.resize(message.data[1:])

        async def relay(channel: int, stream: asyncio.StreamReader | None, is_wanted: bool) -> None:
            while stream and (data := await stream.read(32 << 10)):
                if is_wanted:
                    await socket.send_bytes(bytes([channel]) + data)

        if "input" not in request.query:
            stdin.close()
        feeder = asyncio.create_task(feed())
        try:
            await asyncio.gather(
                relay(STDOUT, stdout, "output" in request.query),
                relay(STDERR, process.stderr, "error" in request.query),
            )
            code = await process.wait()
            causes = [{"reason": "ExitCode", "message": str(code)}]
            failure = {"status": "Failure", "reason": "NonZeroExitCode", "details": {"causes": causes}}
            await socket.send_bytes(bytes([VERDICT]) + json.dumps(failure if code else {"status": "Success"}).encode())
        finally:
            feeder.cancel()
            if terminal:
                terminal.close()
            with contextlib.suppress(ProcessLookupError):
                process.kill()
        await socket.close()
        return socket
