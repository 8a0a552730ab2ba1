"""The cluster's image archives, each unpacked when a pod first needs it."""

import asyncio
import json
import os
import re
import shutil
import sys
import tarfile
from asyncio.subprocess import PIPE
from dataclasses import dataclass
from pathlib import Path

from .api import Blocked, Json
from .layers import member_of


@dataclass
class Image:
    files: Path
    config: Json
    users: list[list[str]]  # the fields of each line of /etc/passwd
    groups: list[list[str]]  # and of /etc/group


def full_name(name: str) -> str:
    """As a runtime completes it: busybox is docker.io/library/busybox:latest."""
    host, slash, path = name.partition("/")
    if not (slash and (host == "localhost" or "." in host or ":" in host)):
        host, path = "docker.io", name
    if host == "docker.io" and "/" not in path:
        path = f"library/{path}"
    return f"{host}/{path}" if ":" in path else f"{host}/{path}:latest"


class Images:
    """Each archive holds one image, in the form that `cluster load` writes."""

    def __init__(self, archives: Path, folder: Path, library: Path) -> None:
        self._archives = archives
        self._folder = folder
        self._library = library
        self._scanned: dict[Path, int] = {}
        self._archive_of: dict[str, Path] = {}
        self._unpacking: dict[str, asyncio.Task[Image]] = {}
        shutil.rmtree(folder, ignore_errors=True)

    def _scan(self) -> None:
        for archive in self._archives.glob("*.tar"):
            if self._scanned.get(archive) == archive.stat().st_mtime_ns:
                continue
            self._scanned[archive] = archive.stat().st_mtime_ns
            with tarfile.open(archive) as contents:
                (manifest,) = json.load(member_of(contents, "manifest.json"))
            for name in map(full_name, manifest["RepoTags"]):
                self._archive_of[name] = archive
                self._unpacking.pop(name, None)

    async def find(self, name: str) -> Image:
        if not re.fullmatch(r"([\w.-]+(:\d+)?/)?[a-z0-9._/-]+(:[\w.-]+)?(@sha256:[0-9a-f]{64})?", name):
            raise Blocked("InvalidImageName", f'Failed to apply default image tag "{name}": invalid reference format')
        self._scan()
        full = full_name(name)
        if full not in self._archive_of:
            cause = f'failed to resolve reference "{full}": a stand-in node has no registry'
            raise Blocked("ErrImagePull", f'failed to pull and unpack image "{full}": {cause}')
        if full not in self._unpacking:
            self._unpacking[full] = asyncio.create_task(self._unpack(full))
        # Other pods may be waiting for it too.
        return await asyncio.shield(self._unpacking[full])

    async def _unpack(self, name: str) -> Image:
        root = self._folder / os.urandom(6).hex()
        root.mkdir(parents=True)
        command = [sys.executable, "-BSm", f"{__package__}.layers", self._archive_of[name], root, self._library]
        process = await asyncio.create_subprocess_exec(*map(str, command), stdout=PIPE, stderr=PIPE)
        output, errors = await process.communicate()
        if process.returncode:
            self._unpacking.pop(name, None)
            await asyncio.to_thread(shutil.rmtree, root, ignore_errors=True)
            cause = errors.decode(errors="replace").strip().rpartition("\n")[2]
            raise Blocked("ErrImagePull", f'failed to pull and unpack image "{name}": {cause}')
        return Image(root, **json.loads(output))
