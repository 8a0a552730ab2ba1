"""What the operator writes for a job, and what it does not. No controller manager runs, so there are no pods."""

from collections import Counter

from children import child_of
from harness import ApiError, holds_for, wait_for
from harness.jobs import Job, training_job

pytest_plugins = ["operator_fixtures"]

CHILDREN = ("StatefulSet", "Service", "NetworkPolicy")


def settle(job):
    children = [child_of(job, kind) for kind in CHILDREN]
    job.wait_for("Pending")
    return children


def warn_of_set(kube, metadata, message):
    about = {"kind": "StatefulSet"} | {field: metadata[field] for field in ("namespace", "name", "uid")}
    event = {"apiVersion": "v1", "kind": "Event", "metadata": {"name": metadata["name"]}, "involvedObject": about}
    event |= {"type": "Warning", "reason": "FailedCreate", "lastTimestamp": metadata["creationTimestamp"]}
    kube.create(event | {"message": message})


def test_each_child_is_created_once_even_when_the_watches_lag(prepare_operator, proxy, submit):
    prepare_operator(proxy).start().wait_until_ready()
    for plural in ("statefulsets", "services", "networkpolicies"):
        wait_for("the watch", lambda plural=plural: proxy.watch_of(plural)).silenced = True
    job = submit(script="true", learners=2)
    children = settle(job)
    assert {child["metadata"]["ownerReferences"][0]["uid"] for child in children} == {job.uid}
    assert children[0]["spec"]["replicas"] == 2
    job.edit(backoffLimit=3)
    job.wait_for(observedGeneration=2)
    created = Counter(path.rsplit("/", 1)[1] for method, path in proxy.writes() if method == "POST")
    assert (created["statefulsets"], created["services"], created["networkpolicies"]) == (1, 1, 1)


def test_a_job_that_declines_isolation_gets_no_network_policy(prepare_operator, proxy, submit):
    prepare_operator(proxy).start()
    job = submit(script="true", networkIsolation=False)
    child_of(job, "StatefulSet")
    job.edit(backoffLimit=3)
    job.wait_for("Pending", observedGeneration=2)
    assert not job.children("NetworkPolicy")


def test_a_job_that_has_not_changed_costs_no_write_even_after_a_restart(prepare_operator, proxy, kube, submit):
    operator = prepare_operator(proxy).start()
    finished = submit("finished", script="true", startDeadlineSeconds=1)
    suspended = submit("suspended", script="true", suspend=True)
    suspended.wait_for("Suspended")
    finished.wait_for("Failed")
    wait_for("its children to go", lambda: not any(finished.children(kind) for kind in CHILDREN))
    waiting = submit("waiting", script="true")
    settle(waiting)
    assert operator.stop() == 0
    # A clean stop may cut off a last write, so the count starts at the second restart.
    operator.start().wait_until_ready()
    waiting.edit(backoffLimit=1)
    waiting.wait_for(observedGeneration=2)
    assert operator.stop() == 0
    proxy.requests.clear()
    operator.start().wait_until_ready()
    for job in (finished, suspended, waiting):
        kube.patch("TrainingJob", job.name, {"metadata": {"annotations": {"note": "plan again"}}})
    holds_for(2, "there are no writes", proxy.writes, lambda writes: writes == [])


def test_nothing_is_created_until_the_status_is_written(prepare_operator, proxy, submit):
    refusal = (422, {}, b'{"message": "unknown field"}')
    proxy.intercept = lambda request: refusal if request.path.endswith("/status") else None
    prepare_operator(proxy).start()
    job = submit(script="true")
    wait_for("three tries", lambda: sum(request.status == 422 for request in proxy.requests) >= 3)
    assert not any(job.children(kind) for kind in CHILDREN)
    assert [event["reason"] for event in wait_for("the Event", job.events)] == ["StatusRefused"]
    proxy.intercept = lambda request: None
    settle(job)


def test_a_refused_create_reaches_the_status_and_goes_on_once_mended(operator, kube, submit):
    limit = {"hard": {"count/statefulsets.apps": "0"}}
    kube.create({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "no-sets"}, "spec": limit})
    kube.patch("ResourceQuota", "no-sets", {"status": limit | {"used": limit["hard"]}}, "status")

    def is_enforced():
        body = {"selector": {"matchLabels": {"a": "b"}}, "template": {"metadata": {"labels": {"a": "b"}}}}
        body["template"]["spec"] = {"containers": [{"name": "c", "image": "i"}]}
        probe = {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "probe"}, "spec": body}
        try:
            kube.create(probe, dryRun="All")
        except ApiError as error:
            return "no-sets" in error.message

    wait_for("the quota", is_enforced)
    job = submit(script="true")
    wait_for("the cause", lambda: "no-sets" in job.status().get("message", ""))
    kube.delete("ResourceQuota", "no-sets")
    child_of(job, "StatefulSet")
    wait_for("the cause to go", lambda: "no-sets" not in job.status().get("message", ""))


def test_a_warning_event_reaches_the_status(operator, kube, submit):
    jobs = [submit(name, script="true") for name in ("one", "two")]
    for job in jobs:
        warn_of_set(kube, child_of(job, "StatefulSet")["metadata"], f"exceeded quota: quota-of-{job.name}")
    for job in jobs:
        wait_for("the cause", lambda job=job: f"quota-of-{job.name}" in job.status().get("message", ""))


def test_a_suspension_deletes_the_jobs_own_revisions(operator, kube, submit):
    job = submit(script="true")
    settle(job)
    for name, labels in {"ours": job.uid, "another-jobs": "other", "unlabelled": None}.items():
        metadata = {"name": name, "labels": labels and {"ffdl.dev/job-uid": labels}}
        kube.create({"apiVersion": "apps/v1", "kind": "ControllerRevision", "metadata": metadata, "data": {}})
    job.edit(suspend=True)
    kube.wait_until_gone("ControllerRevision", "ours")
    assert [kept["metadata"]["name"] for kept in kube.list("ControllerRevision")] == ["another-jobs", "unlabelled"]


def test_only_the_chosen_namespaces_are_served(start_operator, new_namespace, kube, submit):
    second, unwatched = new_namespace(), new_namespace()
    ignored = Job(unwatched, unwatched.create(training_job(script="true")))
    start_operator(watchNamespaces=[kube.namespace, second.namespace])
    settle(submit(script="true"))
    settle(Job(second, second.create(training_job(script="true"))))
    assert ignored.status() == {}


def test_a_deleted_jobs_set_is_removed_but_not_a_users_object_with_its_label(operator, kube, submit):
    job = submit(script="true")
    metadata = {"name": "tensorboard", "labels": {"ffdl.dev/job-uid": job.uid}}
    settle(job)
    kube.create({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"clusterIP": "None"}})
    job.delete()
    wait_for("the set to go", lambda: not job.children("StatefulSet"))
    assert kube.get("Service", "tensorboard")


def test_a_deleted_jobs_pod_is_removed_with_no_garbage_collector(start_operator, kube, submit):
    start_operator(timeouts={"orphanSeconds": 1, "abandonedPodSeconds": 1})
    job = submit(script="true")
    made = settle(job)[0]
    owner = {"apiVersion": "apps/v1", "kind": "StatefulSet"} | {key: made["metadata"][key] for key in ("name", "uid")}
    metadata = {"name": f"{owner['name']}-0", "labels": {"ffdl.dev/job-uid": job.uid}, "ownerReferences": [owner]}
    spec = {"containers": [{"name": "learner", "image": "i"}]}
    kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    job.delete()
    wait_for("the pod to go", lambda: not job.children("Pod"))


def test_no_child_comes_back_after_a_verdict_that_the_cache_lacks(prepare_operator, proxy, kube, submit):
    def conflicts():
        return sum(request.status == 409 and request.path.endswith("/status") for request in proxy.requests)

    prepare_operator(proxy).start().wait_until_ready()
    job = submit(script="true")
    made = settle(job)[0]["metadata"]
    wait_for("the watch", lambda: proxy.watch_of("trainingjobs")).silenced = True
    kube.patch("TrainingJob", job.name, {"status": {"phase": "Failed"}}, "status")  # as if its reply were lost
    warn_of_set(kube, made, "exceeded quota")  # a reason to write the status, which goes with the set
    wait_for("a conflict", conflicts)
    kube.delete("StatefulSet", made["name"])
    before = conflicts()
    wait_for("two more", lambda: conflicts() >= before + 2 or job.children("StatefulSet"))
    assert not job.children("StatefulSet")
