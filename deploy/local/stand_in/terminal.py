"""The pseudo-terminal of `kubectl exec --tty`."""

from __future__ import annotations

import asyncio
import json
import os
import termios


class _Output(asyncio.StreamReaderProtocol):
    def connection_lost(self, exc: Exception | None) -> None:
        """A terminal ends with EIO, which must not take the place of what is still unread."""
        super().connection_lost(None)


class Terminal:
    """The command gets `device`. `output` ends when the last process has closed that."""

    def __init__(self) -> None:
        self._own_end, self.device = os.openpty()
        self.output = asyncio.StreamReader()

    async def attach(self) -> asyncio.StreamWriter:
        """Once the command has started. Returns its input."""
        os.close(self.device)
        loop = asyncio.get_running_loop()
        self._reading, _ = await loop.connect_read_pipe(lambda: _Output(self.output), os.fdopen(self._own_end, "rb"))
        self._writing, protocol = await loop.connect_write_pipe(
            lambda: _Output(asyncio.StreamReader()), os.fdopen(os.dup(self._own_end), "wb")
        )
        return asyncio.StreamWriter(self._writing, protocol, None, loop)

    def resize(self, message: bytes) -> None:
        size = json.loads(message)
        if not self._reading.is_closing():
            termios.tcsetwinsize(self._own_end, (size["Height"], size["Width"]))

    def close(self) -> None:
        self._reading.close()
        self._writing.close()
