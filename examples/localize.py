"""Rewrites the examples' manifests for the local cluster, which reaches no registry.

    deploy/local/tools examples
    deploy/local/cluster run sh -c 'python3 examples/localize.py <examples/pipeline/jobs.yaml | kubectl apply -f -'

Each container becomes localhost/glibc:1, with the programs of that tool group mounted into it.
"""

import os
import sys

import yaml

IMAGE = "localhost/glibc:1"
ENTRYPOINTS = {"docker.io/peakcom/s5cmd": ["s5cmd"]}


def mount_tools(pod: dict) -> None:
    folder = os.path.join(os.environ["FFDL_TOOLS_DIR"], "examples")
    pod.setdefault("volumes", []).append({"name": "tools", "hostPath": {"path": folder, "type": "Directory"}})
    for container in pod.get("initContainers", []) + pod["containers"]:
        if entrypoint := ENTRYPOINTS.get(container.get("image", "").partition(":")[0]):
            container.setdefault("command", entrypoint)
        if "image" in container:
            container["image"] = IMAGE
        container.setdefault("env", []).append({"name": "PATH", "value": f"{folder}/bin:/usr/bin:/bin"})
        container.setdefault("volumeMounts", []).append({"name": "tools", "mountPath": folder, "readOnly": True})


def localize(body: dict) -> dict:
    if body["kind"] == "TrainingJob":
        body["spec"] |= {"image": IMAGE, "podTemplate": {"spec": {"containers": [{"name": "learner"}]}}}
        mount_tools(body["spec"]["podTemplate"]["spec"])
    elif body["kind"] == "Deployment":
        mount_tools(body["spec"]["template"]["spec"])
    return body


if __name__ == "__main__":
    yaml.safe_dump_all((localize(body) for body in yaml.safe_load_all(sys.stdin) if body), sys.stdout)
