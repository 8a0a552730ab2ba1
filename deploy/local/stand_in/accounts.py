"""Who a container runs as."""

from dataclasses import dataclass

from .api import Blocked, Json
from .environment import CONFIG_ERROR, CREATE_ERROR
from .images import Image


@dataclass
class Account:
    user: int
    groups: list[int]  # the first is primary
    home: str


def _check_not_root(user: str) -> None:
    if not user.isdigit():
        problem = f"image has non-numeric user ({user}), cannot verify user is non-root"
        raise Blocked(CONFIG_ERROR, f"container has runAsNonRoot and {problem}")
    if int(user) == 0:
        raise Blocked(CONFIG_ERROR, "container has runAsNonRoot and image will run as root")


def account_of(security: Json, image: Image) -> Account:
    """The kubelet passes on the user of an image's USER:GROUP and not the group, which comes from /etc/passwd."""
    user = str(security.get("runAsUser", (image.config.get("User") or "0").partition(":")[0] or "0"))
    if security.get("runAsNonRoot"):
        _check_not_root(user)
    entry = next((fields for fields in image.users if fields[2 if user.isdigit() else 0] == user), None)
    if not entry and not user.isdigit():
        raise Blocked(CREATE_ERROR, f"failed to create containerd container: no users found: {user}")
    name, _, uid, gid, _, home, _ = entry or ("", "", user, "0", "", "/", "")
    groups = [security.get("runAsGroup", int(gid))]
    groups += [int(fields[2]) for fields in image.groups if name and name in fields[3].split(",")]
    groups += security.get("supplementalGroups", []) + ([security["fsGroup"]] if "fsGroup" in security else [])
    return Account(int(uid), groups, home or "/")
