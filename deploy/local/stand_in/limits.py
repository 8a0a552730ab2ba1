"""Limits that a real node leaves to the kernel are sampled here."""

import contextlib
import functools
import os
import re
from pathlib import Path

PAGE = os.sysconf("SC_PAGE_SIZE")


@functools.cache
def bytes_in(quantity: str) -> float:
    parts = re.fullmatch(r"([\d.e]+)([kKMGTP]?)(i?)", quantity)
    assert parts, f"a stand-in node cannot read the quantity {quantity}"
    number, prefix, binary = parts.groups()
    return float(number) * (1024 if binary else 1000) ** " KMGTP".index(prefix.upper() or " ")


def _private_bytes(pid: int | str) -> int:
    """Of a process and all below it."""
    total = 0
    with contextlib.suppress(OSError):
        _, resident, shared, *_ = Path(f"/proc/{pid}/statm").read_text().split()
        total = (int(resident) - int(shared)) * PAGE
        total += sum(map(_private_bytes, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))
    return total


def is_past_memory_limit(pid: int | None, limit: str) -> bool:
    return pid is not None and _private_bytes(pid) > bytes_in(limit)
