"""One container of a pod: its runs, and their status."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import os
import re
import shutil
import signal
from asyncio.subprocess import DEVNULL, PIPE, STDOUT, Process
from collections.abc import Awaitable
from pathlib import Path
from typing import TYPE_CHECKING

from .accounts import Account, account_of
from .api import UNAVAILABLE, Blocked, Json, now
from .environment import CREATE_ERROR, command_of, expand, variables_of
from .limits import is_past_memory_limit
from .logs import Log

if TYPE_CHECKING:
    from .pod import Pod

USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
USUAL_CAPABILITIES = 0xA80425FB
CAPABILITY_BITS = {"CHOWN": 0, "DAC_OVERRIDE": 1, "FOWNER": 3, "KILL": 5, "SETGID": 6, "SETUID": 7, "NET_RAW": 13}
DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
PROPAGATION = {"HostToContainer": "s", "Bidirectional": "b"}


class Container:
    def __init__(self, pod: Pod, spec: Json, earlier: Json) -> None:
        """`earlier` is its status from before the node restarted, if it had one."""
        self.pod = pod
        self.spec = spec
        self.name = spec["name"]
        self.state: Json = {"waiting": {"reason": "PodInitializing"}}
        self.last_state: Json = {}
        self.restarts = earlier.get("restartCount", 0)
        self.is_ready = False
        self.log: Log | None = None
        self.previous_log: Log | None = None
        self.process: Process | None = None
        self.variables: dict[str, str] = {}
        self._identity: list[object] = []
        self._death: str | None = None
        if "running" in earlier.get("state", {}):
            self.last_state = {"terminated": {"exitCode": 255, "reason": "Unknown", "finishedAt": now()}}
            self.restarts += 1

    def status(self) -> Json:
        status = {"name": self.name, "image": self.spec["image"], "imageID": "", "restartCount": self.restarts}
        status |= {"ready": self.is_ready, "started": "running" in self.state}
        return status | {"state": self.state, "lastState": self.last_state}

    def _become(self, **state: Json) -> None:
        self.state = state
        self.pod.changed.set()

    @property
    def has_succeeded(self) -> bool:
        return self.state.get("terminated", {}).get("exitCode") == 0

    async def supervise(self, policy: str) -> None:
        """Returns when the policy, or the pod's end, says that it does not run again."""
        back_off = 0
        while not self.pod.stopping.is_set():
            try:
                await self._run()
            except Blocked as error:
                self._become(waiting={"reason": error.reason, "message": error.message})
                await self.pod.pause(10)
                continue
            if self.pod.stopping.is_set() or policy == "Never" or (policy == "OnFailure" and self.has_succeeded):
                return
            self.last_state, self.previous_log = self.state, self.log
            if back_off:
                self._become(waiting={"reason": "CrashLoopBackOff", "message": f"back-off {back_off}s"})
            await self.pod.pause(back_off or 0.5)
            self.restarts += 1
            back_off = min(max(2 * back_off, 10), 300)

    async def _run(self) -> None:
        image = await self.pod.node.images.find(self.spec["image"])
        own = await variables_of(self.pod, self.spec)
        security = self.pod.body["spec"].get("securityContext", {}) | self.spec.get("securityContext", {})
        account, command = account_of(security, image), command_of(self.spec, image.config, own)
        self._identity = self._identity_options(security, account, image.config)
        self.variables = {"HOME": account.home, "PATH": USUAL_PATH, "HOSTNAME": self.pod.hostname}
        if os.environ.get("ASAN_OPTIONS"):
            self.variables["ASAN_OPTIONS"] = os.environ["ASAN_OPTIONS"]
        self.variables |= dict(entry.partition("=")[::2] for entry in image.config.get("Env") or []) | own
        is_read_only = security.get("readOnlyRootFilesystem", False)
        options = ["--root", await self._copy_root(image.files, is_read_only), "--hostname", self.pod.hostname]
        options += self._binds(security, own) + ["--read-only"] * is_read_only
        if self.pod.stopping.is_set():
            return
        self.process = await self._launch(options, command, stderr=STDOUT)
        self.log, self._death, started = Log(), None, now()
        self.is_ready = "readinessProbe" not in self.spec
        self._become(running={"startedAt": started})
        watchers = [asyncio.create_task(work) for work in (self._watch(), self._terminate_when_told())]
        assert self.process.stdout
        await self.log.collect(self.process.stdout)
        code = await self.process.wait()
        for watcher in watchers:
            watcher.cancel()
        self.process, self.is_ready = None, False
        # A restart would hide it from the tests, so tests/run looks for this line.
        if code and re.search(r"Sanitizer|: runtime error: ", report := self.log.tail(16384)):
            logging.error("a sanitizer ended %s of %s:\n%s", self.name, self.pod.path, report)
        ending = {"exitCode": code if code >= 0 else 128 - code, "startedAt": started, "finishedAt": now()}
        if code and self.spec.get("terminationMessagePolicy") == "FallbackToLogsOnError":
            ending["message"] = self.log.tail(2048)
        self._become(terminated=ending | {"reason": self._death or ("Error" if code else "Completed")})

    def _launch(
        self, options: list[object], command: list[str], stdin: int = DEVNULL, stdout: int = PIPE, stderr: int = PIPE
    ) -> Awaitable[Process]:
        words = [self.pod.node.programs / "container", *options, *self._identity, "--", *command]
        return asyncio.create_subprocess_exec(
            *map(str, words), env=self.variables, stdin=stdin, stdout=stdout, stderr=stderr
        )

    def execute(self, command: list[str], streams: int = PIPE) -> Awaitable[Process]:
        return self._launch(["--enter", self.first_process()], command, streams, streams, streams)

    def _identity_options(self, security: Json, account: Account, config: Json) -> list[object]:
        folder = self.spec.get("workingDir") or config.get("WorkingDir") or "/"
        options: list[object] = ["--user", account.user, "--in", folder]
        options += [word for group in account.groups for word in ("--group", group)]
        if not security.get("privileged"):
            added, dropped = (security.get("capabilities", {}).get(key, []) for key in ("add", "drop"))
            mask = 0 if "ALL" in dropped else USUAL_CAPABILITIES
            for name, bit in CAPABILITY_BITS.items():
                mask = mask | 1 << bit if name in added else mask & ~(1 << bit) if name in dropped else mask
            options += ["--capabilities", mask]
        return options + ["--no-new-privileges"] * (security.get("allowPrivilegeEscalation") is False)

    async def _copy_root(self, files: Path, is_read_only: bool) -> Path:
        """A container that cannot write to its image's files shares them, by hard links."""
        root = self.pod.folder / "roots" / self.name
        await asyncio.to_thread(shutil.rmtree, root, ignore_errors=True)
        root.parent.mkdir(exist_ok=True)
        copy = await asyncio.create_subprocess_exec("cp", "-al" if is_read_only else "-a", files, root, stderr=PIPE)
        _, errors = await copy.communicate()
        if copy.returncode:
            raise Blocked(CREATE_ERROR, errors.decode(errors="replace").partition("\n")[0])
        return root

    def _binds(self, security: Json, variables: dict[str, str]) -> list[object]:
        devices = DEVICES + ("fuse",) * (security.get("privileged", False) and Path("/dev/fuse").exists())
        binds: dict[str, tuple[str, str | Path]] = {f"/dev/{name}": ("", f"/dev/{name}") for name in devices}
        binds |= {"/dev/shm": ("", self.pod.folder / "shm"), "/sys/devices/system": ("r", "/sys/devices/system")}
        flags = "r" * security.get("readOnlyRootFilesystem", False)
        binds |= {f"/etc/{name}": (flags, self.pod.folder / name) for name in ("hosts", "resolv.conf")}
        binds["/etc/pod-address"] = "r", self.pod.folder / "pod-address"
        for mount in self.spec.get("volumeMounts", []):
            volume = self.pod.volumes[mount["name"]]
            flags = "r" * (volume.is_read_only or mount.get("readOnly", False))
            source = volume.below(mount.get("subPath") or expand(mount.get("subPathExpr", ""), variables))
            binds[mount["mountPath"].rstrip("/")] = flags + PROPAGATION.get(mount.get("mountPropagation"), ""), source
        return [word for target in sorted(binds) for word in ("--bind", *binds[target], target)]

    def first_process(self) -> int | None:
        with contextlib.suppress(OSError, ValueError):
            pid = self.process and self.process.pid
            return int(Path(f"/proc/{pid}/task/{pid}/children").read_text())
        return None

    def send(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            if pid := self.first_process():
                os.kill(pid, number)
            elif self.process:
                self.process.kill()

    async def _terminate_when_told(self) -> None:
        # A first process drops a signal that comes before it has a handler, and no real runtime is that quick.
        await asyncio.sleep(0.5)
        await self.pod.stopping.wait()
        self.send(signal.SIGTERM)

    async def _watch(self) -> None:
        """The memory limit takes the whole container, as on cgroup v2."""
        limit = self.spec.get("resources", {}).get("limits", {}).get("memory")
        while limit or not self.is_ready:
            if limit and is_past_memory_limit(self.first_process(), limit):
                self._death = "OOMKilled"
                self.send(signal.SIGKILL)
            if not self.is_ready and await self._passes(self.spec["readinessProbe"]):
                self.is_ready = True
                self.pod.changed.set()
            await asyncio.sleep(0.3)

    async def _passes(self, probe: Json) -> bool:
        if "exec" in probe:
            return bool(self.first_process()) and await (await self.execute(probe["exec"]["command"])).wait() == 0
        target = probe.get("httpGet") or probe["tcpSocket"]
        named = {port.get("name"): port["containerPort"] for port in self.spec.get("ports", [])}
        try:
            reader, writer = await asyncio.open_connection(self.pod.address, named.get(target["port"], target["port"]))
            with contextlib.closing(writer):
                if "httpGet" not in probe:
                    return True
                writer.write(f"GET {target['path']} HTTP/1.1\r\nHost: pod\r\nConnection: close\r\n\r\n".encode())
                return (await asyncio.wait_for(reader.read(16), 2))[9:10] in (b"2", b"3")
        except UNAVAILABLE:
            return False
