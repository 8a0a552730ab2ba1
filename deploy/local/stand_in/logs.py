"""What one run of a container printed."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator

LONGEST_LINE = 16 << 10
KEPT_BYTES = 32 << 20


class Log:
    def __init__(self) -> None:
        self._chunks: deque[tuple[int, bytes]] = deque()
        self._dropped = 0
        self._bytes = 0
        self._grew = asyncio.Event()
        self._is_complete = False

    async def collect(self, stream: asyncio.StreamReader) -> None:
        """As with a real runtime, a line shows once it has ended or grown long."""
        partial = b""
        while data := await stream.read(1 << 20):
            partial += data
            end = len(partial) if len(partial) - partial.rfind(b"\n") > LONGEST_LINE else partial.rfind(b"\n") + 1
            self._add(partial[:end])
            partial = partial[end:]
        self._is_complete = True
        self._add(partial)

    def _add(self, data: bytes) -> None:
        if data:
            self._chunks.append((time.time_ns(), data))
            self._bytes += len(data)
        while self._bytes > KEPT_BYTES:
            self._bytes -= len(self._chunks.popleft()[1])
            self._dropped += 1
        self._grew.set()
        self._grew = asyncio.Event()

    def tail(self, length: int) -> str:
        return b"".join(data for _, data in self._chunks)[-length:].decode(errors="replace")

    async def read(self, follow: bool) -> AsyncIterator[list[tuple[int, bytes]]]:
        """Yields lists of (nanoseconds, line): what there is, and then whatever is added."""
        position = 0
        while True:
            grew, is_complete = self._grew, self._is_complete
            chunks = [self._chunks[i] for i in range(max(position - self._dropped, 0), len(self._chunks))]
            position = self._dropped + len(self._chunks)
            yield [(when + i, line) for when, data in chunks for i, line in enumerate(_lines(data))]
            if is_complete or not follow:
                return
            await grew.wait()


def _lines(data: bytes) -> list[bytes]:
    *whole, rest = data.split(b"\n")
    return [line + b"\n" for line in whole] + ([rest] if rest else [])
