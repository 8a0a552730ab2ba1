"""A container's variables and command line."""

from __future__ import annotations

import base64
import re
from typing import TYPE_CHECKING

from .api import Api, Blocked, Json, path_of

if TYPE_CHECKING:
    from .pod import Pod

CONFIG_ERROR = "CreateContainerConfigError"
CREATE_ERROR = "CreateContainerError"


async def read_keys(
    api: Api, kind: str, namespace: str, name: str, optional: bool | None, reason: str = CONFIG_ERROR
) -> dict[str, bytes]:
    """The bytes of each key of a ConfigMap or Secret."""
    found = await api.call("GET", path_of(f"{kind.lower()}s", namespace, name))
    if not found and not optional:
        raise Blocked(reason, f'{kind.lower()} "{name}" not found')
    found = found or {}
    encoded = found.get("data" if kind == "Secret" else "binaryData", {})
    plain = found.get("data", {}) if kind == "ConfigMap" else {}
    return {key: base64.b64decode(text) for key, text in encoded.items()} | {k: v.encode() for k, v in plain.items()}


def field_of(pod: Pod, path: str) -> str:
    if keyed := re.fullmatch(r"metadata\.(labels|annotations)\['(.*)'\]", path):
        return pod.body["metadata"].get(keyed[1], {}).get(keyed[2], "")
    part, name = path.split(".")
    if part == "status":
        return pod.address if name.startswith("podIP") else pod.node.address
    return pod.body[part][name]


def expand(text: str, variables: dict[str, str]) -> str:
    return re.sub(r"\$\$|\$\(([^)]*)\)", lambda m: "$" if m[0] == "$$" else variables.get(m[1], m[0]), text)


async def _value_from(pod: Pod, source: Json) -> str | None:
    if "fieldRef" in source:
        return field_of(pod, source["fieldRef"]["fieldPath"])
    for field, kind in (("secretKeyRef", "Secret"), ("configMapKeyRef", "ConfigMap")):
        if wanted := source.get(field):
            keys = await read_keys(pod.node.api, kind, pod.namespace, wanted["name"], wanted.get("optional"))
            if wanted["key"] not in keys and not wanted.get("optional"):
                raise Blocked(
                    CONFIG_ERROR, f"couldn't find key {wanted['key']} in {kind} {pod.namespace}/{wanted['name']}"
                )
            return keys[wanted["key"]].decode() if wanted["key"] in keys else None
    raise Blocked(CONFIG_ERROR, f"a stand-in node cannot read {source}")


async def variables_of(pod: Pod, container: Json) -> dict[str, str]:
    variables = {"KUBERNETES_SERVICE_HOST": pod.node.gateway, "KUBERNETES_SERVICE_PORT": "6443"}
    for source in container.get("envFrom", []):
        kind, wanted = (
            ("Secret", source["secretRef"]) if "secretRef" in source else ("ConfigMap", source["configMapRef"])
        )
        keys = await read_keys(pod.node.api, kind, pod.namespace, wanted["name"], wanted.get("optional"))
        variables |= {source.get("prefix", "") + key: value.decode() for key, value in keys.items()}
    for entry in container.get("env", []):
        if "valueFrom" not in entry:
            variables[entry["name"]] = expand(entry.get("value", ""), variables)
        elif (value := await _value_from(pod, entry["valueFrom"])) is not None:
            variables[entry["name"]] = value
    return variables


def command_of(container: Json, image: Json, variables: dict[str, str]) -> list[str]:
    command, arguments = ([expand(word, variables) for word in container.get(key, [])] for key in ("command", "args"))
    if not command:
        # A Dockerfile's ENTRYPOINT [""] clears that of its base.
        command = [] if image.get("Entrypoint") in (None, [""]) else image["Entrypoint"]
        arguments = arguments or image.get("Cmd") or []
    if not command + arguments:
        raise Blocked(CREATE_ERROR, "failed to generate spec: no command specified")
    return command + arguments
