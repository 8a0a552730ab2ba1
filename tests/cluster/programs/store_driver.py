"""Runs tests/bench/store_driver.c, and makes and compares trees of files."""

import hashlib
import json
import random
import subprocess
from urllib.parse import quote

from harness.process import program
from s3 import clean_environment

MIB = 1024 * 1024


class Run:
    """A driver at work. Options become its flags; `before` is a command that wraps it."""

    def __init__(self, *words, env=None, before=(), **options):
        flags = [f"--{name}" + ("" if value is True else f"={value}") for name, value in options.items() if value]
        command = [str(word) for word in [*before, program("store_driver"), *flags, *words]]
        self.child = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=clean_environment(**(env or {}))
        )
        self.events = []

    def wait_for(self, name):
        for line in self.child.stdout:
            self.events.append(json.loads(line))
            if name in self.events[-1]:
                return self.events[-1][name]
        raise AssertionError(f"the driver ended with no {name}: {self.events[-3:]}")

    def call(self, call, key, result="ok", condition=None, **fields):
        """Makes one call in a `session`, checks its result, and returns the object's ETag."""
        __tracebackhide__ = True
        request = {"call": call, "key": key, "if": condition} | fields
        self.child.stdin.write(json.dumps(request, default=str).encode() + b"\n")
        self.child.stdin.flush()
        answer = self.wait_for("answer")
        assert answer["result"] == result, answer["message"]
        return answer.get("etag")

    def all(self, name):
        return [event[name] for event in self.events if name in event]

    def ends(self, result="ok", *parts):
        """Waits for the end, and checks the result and that the message has each part."""
        __tracebackhide__ = True
        with self.child:
            try:
                self.child.stdin.close()
                self.wait_for("result")
                self.child.wait(30)
            finally:
                self.child.kill()
        self.last = self.events[-1]
        assert self.last["result"] == result, self.last["message"]
        assert self.child.returncode == (result != "ok")
        for part in parts:
            assert str(part) in self.last["message"]
        return self


class Bucket:
    """A new bucket. Calling it starts the driver on it."""

    def __init__(self, server):
        self.server = server
        self.name = server.new_bucket()

    def __call__(self, *words, **options):
        usual = {"endpoint": self.server.endpoint, "bucket": self.name, "secret": self.server.secret_folder}
        return Run(*words, **usual | {"patience": 30_000} | options)

    def put(self, key, body=b"", headers=()):
        self.server.put(f"{self.name}/{key}", body, headers)

    def keys(self):
        return sorted(self.server.rclone("lsf", "-R", "--files-only", f":s3:{self.name}").decode().splitlines())

    def has_unfinished_upload(self, key):
        """With no key, MinIO would answer from a cache of all buckets."""
        status, reply = self.server.request("GET", f"{self.name}?prefix={quote(key, safe='')}&uploads=")
        assert status == 200
        return b"<UploadId>" in reply


def make_tree(folder, sizes):
    """Writes a file of seeded random bytes for each path and size."""
    for path, size in sizes.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        source = random.Random(path)
        with (folder / path).open("wb") as file:
            for start in range(0, size, MIB):
                file.write(source.randbytes(min(MIB, size - start)))
    return folder


def fingerprint(folder):
    """The SHA-256 of each file, by its path."""
    sums = {}
    for path in folder.rglob("*"):
        if path.is_file():
            digest = hashlib.sha256()
            with path.open("rb") as file:
                while chunk := file.read(MIB):
                    digest.update(chunk)
            sums[str(path.relative_to(folder))] = digest.hexdigest()
    return sums
