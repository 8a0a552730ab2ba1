"""python -m stand_in.layers ARCHIVE ROOT LIBRARY unpacks an image, and prints its configuration and accounts.

It is a process of its own because it changes its root, so that no link in a layer leads out of the image.
"""

import json
import os
import shutil
import sys
import tarfile
from pathlib import Path
from typing import IO

WHITEOUT, OPAQUE = ".wh.", ".wh..wh..opq"
STREAM_LINKS = {"fd": "", "stdin": "/0", "stdout": "/1", "stderr": "/2"}


def member_of(archive: tarfile.TarFile, name: str) -> IO[bytes]:
    member = archive.extractfile(name)
    assert member, f"{name} is not a file"
    return member


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _remove(path: Path) -> None:
    if _is_folder(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        path.unlink()


def _apply(layer: tarfile.TarFile) -> None:
    """Whiteouts come first, since they hide only what is in the layers below."""
    members = [(Path("/", member.name), member) for member in layer]
    for path, _ in members:
        if path.name == OPAQUE:
            for hidden in list(path.parent.glob("*")):
                _remove(hidden)
        elif path.name.startswith(WHITEOUT):
            _remove(path.with_name(path.name.removeprefix(WHITEOUT)))
    for path, member in members:
        if path.name.startswith(WHITEOUT) or member.ischr() or member.isblk():
            continue
        if not (member.isdir() and _is_folder(path)):
            _remove(path)
        layer.extract(member, "/", numeric_owner=True, filter="fully_trusted")


def _add_what_containers_need(library: bytes) -> None:
    _remove(Path("/dev"))
    for folder in ("/dev", "/etc"):
        Path(folder).mkdir(exist_ok=True)
    for name, target in STREAM_LINKS.items():
        Path("/dev", name).symlink_to(f"/proc/self/fd{target}")
    Path("/etc/own_address.so").write_bytes(library)
    with open("/etc/ld.so.preload", "a") as preloaded:
        preloaded.write("\n/etc/own_address.so\n")


def _records(path: Path, length: int) -> list[list[str]]:
    lines = path.read_text(errors="replace").splitlines() if path.is_file() else []
    return [fields for line in lines if len(fields := line.split(":")) == length and fields[2].isdigit()]


def main(archive: str, root: str, library: str) -> None:
    preloaded = Path(library).read_bytes()
    with tarfile.open(archive) as contents:
        os.chroot(root)
        os.chdir("/")
        (manifest,) = json.load(member_of(contents, "manifest.json"))
        config = json.load(member_of(contents, manifest["Config"])).get("config") or {}
        for name in manifest["Layers"]:
            with tarfile.open(fileobj=member_of(contents, name), mode="r:") as layer:
                _apply(layer)
    _add_what_containers_need(preloaded)
    accounts = {"users": _records(Path("/etc/passwd"), 7), "groups": _records(Path("/etc/group"), 4)}
    print(json.dumps({"config": config} | accounts))


if __name__ == "__main__":
    main(*sys.argv[1:])
