"""What one run of a container printed."""

import asyncio
import time
from collections.abc import AsyncIterator

LONGEST_LINE = 16 << 10
ROTATED_BYTES = 10 << 20
ROTATION_SECONDS = 10


class Log:
    def __init__(self) -> None:
        self._chunks: list[tuple[int, bytes]] = []
        self._dropped = 0
        self._bytes = 0
        self._rotation: asyncio.TimerHandle | None = None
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
        if self._bytes > ROTATED_BYTES and not self._rotation:
            self._rotation = asyncio.get_running_loop().call_later(ROTATION_SECONDS, self._rotate)
        self._grew.set()
        self._grew = asyncio.Event()

    def _rotate(self) -> None:
        """The kubelet looks now and then, and serves only the newest file, which may be empty."""
        if not self._is_complete:
            self._dropped += len(self._chunks)
            self._chunks, self._bytes, self._rotation = [], 0, None

    def tail(self, length: int) -> str:
        return b"".join(data for _, data in self._chunks)[-length:].decode(errors="replace")

    async def read(self, follow: bool) -> AsyncIterator[list[tuple[int, bytes]]]:
        """Yields lists of (nanoseconds, line): what there is, and then whatever is added."""
        position = 0
        while True:
            grew, is_complete = self._grew, self._is_complete
            chunks = self._chunks[max(position - self._dropped, 0) :]
            position = self._dropped + len(self._chunks)
            yield [(when + i, line) for when, data in chunks for i, line in enumerate(_lines(data))]
            if is_complete or not follow:
                return
            await grew.wait()


def _lines(data: bytes) -> list[bytes]:
    *whole, rest = data.split(b"\n")
    return [line + b"\n" for line in whole] + ([rest] if rest else [])
