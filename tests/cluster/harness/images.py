"""Images for a test, written here as `docker save` writes them."""

import hashlib
import io
import json
import tarfile

from .jobs import BUSYBOX


def tar_of(files):
    """Maps a path to its text or bytes, or to the fields of a TarInfo. A text that starts with #! is executable."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, content in files.items():
            fields, data = (content, b"") if isinstance(content, dict) else ({}, content)
            data = data.encode() if isinstance(data, str) else data
            member = tarfile.TarInfo(path.lstrip("/"))
            member.size, member.mode = len(data), 0o755 if data.startswith(b"#!") else 0o644
            for field, value in fields.items():
                setattr(member, field, value)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def folder(owner=0, mode=0o755):
    return {"type": tarfile.DIRTYPE, "uid": owner, "gid": owner, "mode": mode}


def symlink(target):
    return {"type": tarfile.SYMTYPE, "linkname": str(target)}


def read_base(cluster, name=BUSYBOX):
    """The layer and the description of an image that the cluster comes with."""
    with tarfile.open(cluster.folder / "images" / f"{name.replace('/', '+').replace(':', '+')}.tar") as archive:
        return archive.extractfile("layer.tar").read(), json.load(archive.extractfile("config.json"))


def image_archive(cluster, images, base=BUSYBOX, **platform):
    """Each image is its names, its config, and the files of each layer above those of the base."""
    bottom, inherited = read_base(cluster, base)
    files, manifest = {}, []
    for names, config, *additions in images:
        layers = [bottom, *map(tar_of, additions)]
        digests = [hashlib.sha256(layer).hexdigest() for layer in layers]
        rootfs = {"type": "layers", "diff_ids": [f"sha256:{digest}" for digest in digests]}
        text = json.dumps(inherited | platform | {"config": config, "rootfs": rootfs}).encode()
        entry = {"Config": f"{hashlib.sha256(text).hexdigest()}.json", "Layers": [f"{each}.tar" for each in digests]}
        files |= dict(zip(entry["Layers"], layers, strict=True)) | {entry["Config"]: text}
        manifest.append(entry | {"RepoTags": names})
    return tar_of(files | {"manifest.json": json.dumps(manifest)})
