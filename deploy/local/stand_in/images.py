"""The cluster's image archives, each unpacked when a pod first needs it."""

import json
import os
import re
import shutil
import subprocess
import tarfile

from .api import Blocked


class Images:
    def __init__(self, archives, folder):
        self._archives = archives
        self._folder = folder
        self._scanned = {}
        self._archive_of = {}
        self._unpacked = {}
        shutil.rmtree(folder, ignore_errors=True)

    def _scan(self):
        for archive in self._archives.glob("*.tar"):
            if self._scanned.get(archive) == archive.stat().st_mtime_ns:
                continue
            self._scanned[archive] = archive.stat().st_mtime_ns
            with tarfile.open(archive) as contents:
                (manifest,) = json.load(contents.extractfile("manifest.json"))
            for name in manifest["RepoTags"]:
                self._archive_of[name] = archive, manifest
                self._unpacked.pop(name, None)

    def find(self, name):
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

    def _unpack(self, archive, manifest):
        root = self._folder / os.urandom(6).hex()
        root.mkdir(parents=True)
        with tarfile.open(archive) as contents:
            for layer in manifest["Layers"]:
                subprocess.run(["tar", "-xC", root], input=contents.extractfile(layer).read(), check=True)
            return root, json.load(contents.extractfile(manifest["Config"]))["config"]
