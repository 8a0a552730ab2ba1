"""`kubectl ffdl` when a node misbehaves. Pods are objects only, and a proxy stands in for their kubelet's logs."""

import hashlib
import re

import pytest

import operator_fixtures
import plugin_kit
from api_proxy import edit_kubeconfig
from harness import program, wait_for
from plugin_kit import Running, grant, write_files

plugin, proxy = plugin_kit.plugin, operator_fixtures.proxy
STARTED = "[ffdl] attempt 1 started at 2026-01-01T00:00:00Z"
ENDED = "[ffdl] attempt 1 ended at 2026-01-01T00:00:09Z: exit code 0"
RESTARTED = "[ffdl] attempt 2 started at 2026-01-01T00:01:00Z"


def set_running(kube, pod, containers, restarts=0):
    state = {"image": "i", "imageID": "i", "ready": True, "restartCount": restarts, "state": {"running": {}}}
    status = {"phase": "Running", "containerStatuses": [{"name": each} | state for each in containers]}
    kube.patch("Pod", pod, {"status": status}, "status")


def running_pod(kube, name, labels=None, restarts=0, **spec):
    containers = [{"name": each, "image": "i"} for each in ("learner", "ffdl-helper")]
    metadata = {"name": name, "labels": labels or {}}
    kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": containers} | spec})
    set_running(kube, name, [each["name"] for each in containers], restarts)


class Learner:
    """The pod of a running job, whose container's log and log file the test provides."""

    def __init__(self, plugin, kube, proxy, job):
        self.plugin, self.kube, self.proxy = plugin, kube, proxy
        self.training_id = f"{job.name}-{hashlib.sha256(job.uid.encode()).hexdigest()[:10]}"
        self.file = plugin.folder / self.training_id / "learner-1/training-log.txt"
        self.uid = job.uid

    def start(self, attempt=1, restarts=0):
        self.kube.patch("TrainingJob", "job", {"status": {"phase": "Running", "attempt": attempt}}, "status")
        running_pod(self.kube, f"{self.training_id}-0", {"ffdl.dev/job-uid": self.uid}, restarts)

    def serve(self, *replies, previous=""):
        """One for each request, and the last from then on. None is an empty log that is held open."""

        def intercept(request):
            if not request.path.endswith("/log"):
                return None
            asked = sum(each.path.endswith("/log") and "previous" not in each.query for each in self.proxy.requests)
            reply = previous if "previous" in request.query else replies[min(asked, len(replies)) - 1]
            request.silenced = reply is None
            return 200, {"Connection": "close"}, (reply or "").encode()

        self.proxy.intercept = intercept

    def _stand_in_for_kubectl(self, script):
        write_files(self.plugin.folder, {"bin/kubectl": f"#!/bin/bash\n{script}"})
        (self.plugin.folder / "bin/kubectl").chmod(0o755)
        self.plugin.env["PATH"] = f"{self.plugin.folder}/bin:{self.plugin.env['PATH']}"

    def offer_file(self, text, failing_calls="0"):
        """The stand-in for `kubectl exec` runs the real helper on a local folder."""
        write_files(self.plugin.folder, {self.file: text})
        self._stand_in_for_kubectl(f"""echo >>calls
            case $(wc -l <calls) in {failing_calls}) echo "error: connection reset" >&2; exit 1 ;; esac
            request=$(sed -E 's,/mnt/(results|store),.,; s,/var/lib/ffdl,.,' <<<"${{!#}}")
            exec {program("ffdl-helper")} export read "$request" </dev/null""")

    def forbid_file(self):
        self._stand_in_for_kubectl("echo 'Error from server (Forbidden): pods is forbidden' >&2; exit 1")

    def logs(self, *flags):
        return self.plugin.start("logs", "job", "--kubeconfig=proxied", *flags)

    def follow(self):
        return self.logs("--follow", "--attempt=1")


@pytest.fixture
def learner(plugin, kube, submit, proxy, tmp_path):
    grant(kube, f"system:serviceaccount:{kube.namespace}:default", "trainingjobs,pods get,list,watch")
    edit_kubeconfig(kube.write_kubeconfig_for("default", tmp_path / "proxied"), {"server": proxy.url})
    return Learner(plugin, kube, proxy, submit(script="true"))


def stamped(*lines):
    return "".join(f"2026-01-01T00:00:{second:02}.000000000Z {line}\n" for second, line in enumerate(lines))


def test_a_kubelets_complaint_in_a_log_is_not_taken_for_a_line(learner):
    complaint = "failed to create fsnotify watcher: too many open files"
    learner.start()
    learner.serve(complaint, stamped(STARTED, "one") + complaint, stamped(STARTED, "one", "two", ENDED) + complaint)
    following = learner.follow()
    assert following.finish().splitlines() == [STARTED, "one", "two", ENDED]
    assert "rotated" not in following.messages()


def test_a_line_that_a_kubelets_restart_cuts_is_shown_whole(learner):
    """The API server ends its reply in good order whatever became of the kubelet's."""
    whole = stamped(STARTED, "one", "a long bar", ENDED)
    learner.start()
    learner.serve(whole[: whole.index(" bar")], whole)
    assert learner.follow().finish().splitlines() == [STARTED, "one", "a long bar", ENDED]


@pytest.mark.slow
def test_a_follower_says_when_its_troubles_are_over(learner, proxy):
    learner.start()
    proxy.intercept = lambda request: (
        (500, {}, b"") if request.watches("trainingjobs") or "/log" in request.path else None
    )
    following = learner.follow()
    for warning in ("lost sight of job", "-0 (learner 1): "):
        following.wait_for(warning, following.messages)
    learner.serve(stamped(STARTED, "one"))
    for recovery in ("job is in sight again.", "-0 can be read again."):
        following.wait_for(recovery, following.messages)


def test_a_file_that_is_followed_is_taken_up_again_after_failures(learner):
    learner.start()
    learner.serve(stamped("two"))
    learner.offer_file(f"{STARTED}\none\ntwo\n", failing_calls="1 | 3")
    following = learner.follow()
    following.wait_for("two\n")
    with learner.file.open("a") as appended:
        appended.write(f"three\n{ENDED}\n")
    assert following.finish().splitlines() == [STARTED, "one", "two", "three", ENDED]
    assert "rotated" not in following.messages()


def test_a_log_that_rotation_has_left_empty_is_read_from_its_file(learner):
    learner.start()
    learner.offer_file(f"{STARTED}\none\nhalf")
    learner.serve("")
    assert learner.logs().finish().splitlines() == [STARTED, "one", "half"]
    learner.serve(None)
    following = learner.follow()
    following.wait_for("one\n")
    assert following.output().splitlines() == [STARTED, "one"]

    learner.forbid_file()
    learner.serve("")
    viewing = learner.logs()
    assert viewing.finish() == ""
    assert "as after a rotation" in viewing.messages()


def test_attempts_in_a_lost_pod_come_before_those_of_a_rotated_log(learner, kube):
    learner.start(attempt=2)
    tail = {"pod": f"{learner.training_id}-0", "attempt": 1, "text": "lost"}
    kube.patch("TrainingJob", "job", {"status": {"logTails": [tail]}}, "status")
    learner.serve(stamped("two"))
    learner.offer_file(f"{RESTARTED}\none\ntwo\n")
    assert learner.logs().finish().splitlines() == ["lost", RESTARTED, "one", "two"]


def test_a_viewer_gets_each_line_of_a_rotated_log_once_whatever_the_nodes_clock_does(learner):
    lines = [
        "2026-11-01T01:59:59.000000000-04:00 summer",
        "2026-11-01T01:00:00.000000000-05:00 winter",
        "2026-11-01T01:00:09.000000000-05:00 fast",
        "2026-11-01T01:00:05.000000000-05:00 set back",
        "2026-11-01T01:00:05.000000000-05:00 in the same write",
        f"2026-11-01T01:00:06.000000000-05:00 {ENDED}",
    ]
    learner.start()
    learner.forbid_file()
    learner.serve(*("".join(f"{line}\n" for line in lines[:count]) for count in (1, 2, 4, 6)))
    following = learner.follow()
    following.wait_for(ENDED)
    assert following.output().splitlines() == [line.partition(" ")[2] for line in lines]
    assert "has been rotated" in following.messages()


@pytest.mark.parametrize("previous", ["unable to retrieve container logs for containerd://1f", "from the middle\n"])
def test_a_dead_containers_log_that_lacks_its_start_adds_nothing(learner, previous):
    learner.start(attempt=2, restarts=1)
    learner.forbid_file()
    learner.serve(stamped(ENDED, RESTARTED, "two"), previous=previous)
    viewing = learner.logs()
    assert viewing.finish().splitlines()[-2:] == [RESTARTED, "two"]
    assert previous not in viewing.output()


def test_more_pods_are_followed_than_the_soft_limit_on_descriptors_allows(plugin, kube, proxy, submit, learner):
    wide = Learner(plugin, kube, proxy, submit("wide", script="true", learners=30))
    for index in range(30):
        running_pod(kube, f"{wide.training_id}-{index}", {"ffdl.dev/job-uid": wide.uid})
    wide.serve(None)
    command = plugin.command("logs", "wide", "--kubeconfig=proxied", "--all", "--follow")
    plugin.started.append(Running(["prlimit", "--nofile=24:", *command], cwd=plugin.folder, env=plugin.env))
    followed = lambda: {each.path for each in proxy.requests if each.path.endswith("/log")}  # noqa: E731
    wait_for("every pod's log to be asked for", followed, lambda paths: len(paths) == 30)


def test_a_file_that_a_pod_lacks_is_named_though_the_job_has_several_nodes(plugin, learner, kube):
    learner.start()
    kube.patch("TrainingJob", "job", {"status": {"controller": {"nodes": ["a", "b"]}}}, "status")
    learner.offer_file("one")
    assert "have no absent" in plugin("download", "job", "learner-1", "absent", "--learner=1", code=1).stderr


def test_a_reader_goes_to_the_node_on_which_another_pod_holds_the_claim(plugin, kube, submit):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    kube.create({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "models"}, "spec": spec})
    running_pod(kube, "bystander", nodeName="node-1")
    volumes = [{"name": "v", "persistentVolumeClaim": {"claimName": "models"}}]
    running_pod(kube, "holder", nodeName="node-2", volumes=volumes)
    submit(script="true", results={"pvc": {"claimName": "models"}})
    status = {"phase": "Completed", "attempt": 1, "controller": {"helper": {"image": "helper"}}}
    kube.patch("TrainingJob", "job", {"status": status}, "status")

    downloading = plugin.start("download", "job")
    (reader,) = wait_for("a reader pod", lambda: kube.list("Pod", labels="ffdl.dev/reader-of"))
    assert reader["spec"]["nodeName"] == "node-2"
    downloading.child.terminate()
    downloading.finish(code=-15)
    assert "deletionTimestamp" in kube.get("Pod", reader["metadata"]["name"])["metadata"]


def test_a_reader_whose_image_is_gone_names_the_variable_that_replaces_it(plugin, kube, submit):
    submit(script="true", results={"nfs": {"server": "nfs.local", "path": "/models"}})
    status = {"phase": "Completed", "attempt": 1, "controller": {"helper": {"image": "pruned"}}}
    kube.patch("TrainingJob", "job", {"status": status}, "status")

    def reader_with(image):
        def readers():
            return [pod for pod in kube.list("Pod") if pod["spec"]["containers"][0]["image"] == image]

        return wait_for(f"a reader pod that runs {image}", readers)[0]["metadata"]["name"]

    stuck = plugin.start("download", "job")
    state = {"waiting": {"reason": "ImagePullBackOff", "message": "no such tag"}}
    container = {"name": "ffdl-helper", "image": "pruned", "imageID": "", "ready": False, "restartCount": 0}
    kube.patch(
        "Pod", reader_with("pruned"), {"status": {"containerStatuses": [container | {"state": state}]}}, "status"
    )
    wait_for("the remedy", stuck.messages, lambda text: re.search("FFDL_READER_IMAGE can name .*no such tag", text))
    replaced = plugin.start("download", "job", env={"FFDL_READER_IMAGE": "current"})
    reader_with("current")
    for each in (stuck, replaced):
        each.child.terminate()
        each.finish(code=-15)


def test_a_node_whose_reader_cannot_start_keeps_no_other_nodes_files_back(plugin, kube, submit, proxy, tmp_path):
    job = submit(script="true", results={"hostPath": {"path": "/models"}})
    state = {"helper": {"image": "helper"}, "nodes": ["full", "sound"]}
    kube.patch("TrainingJob", "job", {"status": {"phase": "Completed", "attempt": 1, "controller": state}}, "status")
    Learner(plugin, kube, proxy, job).offer_file("one\n")

    def reader_on(node):
        found = wait_for("a reader pod", lambda: kube.list("Pod", fields=f"spec.nodeName={node}"))
        return found[0]["metadata"]["name"]

    downloading = plugin.start("download", "job", "--dir=out")
    kube.patch("Pod", reader_on("full"), {"status": {"phase": "Failed", "message": "out of cpu"}}, "status")
    set_running(kube, reader_on("sound"), ["ffdl-helper"])
    downloading.finish(code=1)
    assert re.search("left out the files on node full: .*out of cpu", downloading.messages())
    assert (tmp_path / "out/learner-1/training-log.txt").read_text() == "one\n"


def test_without_kubectl_the_remedy_is_named(plugin, learner):
    learner.start()
    assert "cannot run kubectl" in plugin.refusal("download", "job", env={"PATH": "/absent"})
