"""The cluster's image archives, each unpacked when a pod first needs it."""

import json
import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path
from typing import IO

from .api import Blocked, Json


def member_of(archive: tarfile.TarFile, name: str) -> IO[bytes]:
    member = archive.extractfile(name)
    assert member, f"{name} is not a file"
    return member


class Images:
    def __init__(self, archives: Path, folder: Path) -> None:
        self._archives = archives
        self._folder = folder
        self._scanned: dict[Path, int] = {}
        self._archive_of: dict[str, tuple[Path, Json]] = {}
        self._unpacked: dict[str, tuple[Path, Json]] = {}
        shutil.rmtree(folder, ignore_errors=True)

    def _scan(self) -> None:
        for archive in self._archives.glob("*.tar"):
            if self._scanned.get(archive) == archive.stat().st_mtime_ns:
                continue
            self._scanned[archive] = archive.stat().st_mtime_ns
            with tarfile.open(archive) as contents:
                (manifest,) = json.load(member_of(contents, "manifest.json"))
            for name in manifest["RepoTags"]:
                self._archive_of[name] = archive, manifest
                self._unpacked.pop(name, None)

    def find(self, name: str) -> tuple[Path, Json]:
        """Returns the folder of the image's files, and its configuration."""
        if not re.fullmatch(r"([\w.-]+(:\d+)?/)?[a-z0-9._/-]+(:[\w.-]+)?(@sha256:[0-9a-f]{64})?", name):
            raise Blocked("InvalidImageName", f'Failed to apply default image tag "{name}": invalid reference format')
        self._scan()
        tagged = name if ":" in name.rpartition("/")[2] else f"{name}:latest"
        if tagged not in self._archive_of:
            raise Blocked("ErrImagePull", f'failed to pull and unpack image "{name}": a stand-in node has no registry')
        if tagged not in self._unpacked:
            self._unpacked[tagged] = self._unpack(*self._archive_of[tagged])
        return self._unpacked[tagged]

    def _unpack(self, archive: Path, manifest: Json) -> tuple[Path, Json]:
        root = self._folder / os.urandom(6).hex()
        root.mkdir(parents=True)
        with tarfile.open(archive) as contents:
            for layer in manifest["Layers"]:
                subprocess.run(["tar", "-xC", root], input=member_of(contents, layer).read(), check=True)
            return root, json.load(member_of(contents, manifest["Config"]))["config"]
