"""What the API server accepts and refuses when a TrainingJob is created."""

import pytest

from harness import ApiError
from harness.jobs import training_job

CLAIM = {"pvc": {"claimName": "claim"}}
BUCKET = {"s3": {"bucket": "bucket"}}
GCS = {"gcs": {"bucket": "a_b.example.com", "prefix": "p", "endpoint": "https://private", "secretName": "k"}}
AZURE = {"azure": {"account": "team1", "container": "a-b", "prefix": "p", "secretName": "k"}}
MOUNTED = {"s3": {"bucket": "bucket", "mode": "Mount"}}


def data(*entries):
    return {"data": [CLAIM | entry for entry in entries]}


def try_create(kube, spec):
    return kube.create(training_job(**{"script": "true"} | spec), dryRun="All")["spec"]


@pytest.mark.parametrize(
    "spec",
    [
        {"script": None},
        {"script": None, "args": ["x"], "code": BUCKET},
        *({"resources": {"cpu": cpu}} for cpu in (0.5, 2, "500m", "0.5", "2")),
        *({"resources": {"memory": memory}} for memory in ("32Gi", "1.5G", 1073741824)),
        {"resources": {"gpus": 2, "gpuResource": "nvidia.com/mig-1g.5gb", "extended": {"rdma/hca": 1}}},
        {"framework": {"name": "pytorch", "version": "2.10"}},
        {"script": None, "command": ["python"], "args": ["train.py"], "roles": [{"name": "ps", "args": ["ps.py"]}]},
        {"learners": 1000, "roles": [{"name": "ps", "replicas": 24}]},
        {"learners": 5, "minLearners": 3, "learnersMultipleOf": 2, "spares": 1019},
        {"spares": 1, "roles": [{"name": "ps"}], "checkpoint": {"restore": "Own"}},
        data({"name": "a", "mountPath": "/data/"}, {"name": "b", "mountPath": "/data2"}, {"name": "c"}),
        data({"name": "a", "mountPath": "/jobs"}, {"name": "b", "mountPath": "/mnt/data/b"}),
        data(*({"name": f"{'n' * 60}{i}", "mountPath": f"/{'p' * 250}/{i}"} for i in range(32))),
        {"data": [MOUNTED | {"name": "big"}]},
        {"results": {"s3": {"bucket": "b", "prefix": "/a b/", "endpoint": "http://minio:9000/"}, "syncSeconds": 5}},
        {"code": GCS, "results": GCS | {"syncSeconds": 5}, "checkpoint": {"from": GCS}},
        {"code": AZURE, "results": AZURE | {"syncSeconds": 5}, "checkpoint": {"from": AZURE}},
        {"data": [GCS | {"name": f"n{i}"} for i in range(32)]},
        {"workspace": {"size": "10Gi", "storageClassName": "fast"}},
        {"framework": {"launcher": "MPI"}, "image": "a", "queueName": "a.b", "after": [{"name": "earlier"}]},
        {"code": {"git": {"url": "https://host:8443/a/b.git", "revision": "refs/pull/1/head"}}},
        {"data": [{"name": "a", "huggingFace": {"repo": "a/b.c-d", "type": "Dataset", "include": ["*.json"]}}]},
        {"metrics": {"file": {"paths": ["a.jsonl", "$RESULT_DIR/b"]}, "tensorboard": {"paths": ["${JOB_STATE_DIR}"]}}},
        {"metrics": {"regex": [{"pattern": "%{FLOAT:a}", "lines": 2, "values": {"loss": "$a"}}], "show": ["loss"]}},
        {"checkpoint": {"from": {"job": {"name": "earlier"}}}},
        {"checkpoint": {"from": {"job": {"name": "earlier", "generation": 1}}, "restore": "Own"}},
        {"checkpoint": {"paths": ["./outputs/", ".cache", "..a", "a/./b"]}, "results": CLAIM | {"exclude": []}},
        {"podTemplate": {"spec": {"containers": [{"name": "learner", "workingDir": "/"}], "hostNetwork": True}}},
    ],
    ids=lambda spec: str(spec)[:60],
)
def test_a_good_spec_is_accepted(admin, spec):
    assert try_create(admin, spec)["backoffLimit"] == 0


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        *(({"resources": {"cpu": cpu}}, "spec.resources.cpu") for cpu in ("lots", -1, "2 cores", True, "", {})),
        *(({"resources": {"memory": size}}, "spec.resources.memory") for size in ("8GB", "512m", "8gi")),
        ({"resources": {"gpus": 0.5}}, "spec.resources.gpus"),
        ({"resources": {"gpu": 1}}, "spec.resources.gpu"),
        ({"resources": {"extended": {"cpu": 1}}}, "fields of their own"),
        ({"framework": {"name": "pytorch", "version": 2.10}}, "spec.framework.version"),
        ({"image": None}, "give spec.image"),
        ({"script": None, "code": BUCKET}, "give spec.command or spec.script"),
        ({"script": None, "framework": {"name": "pytorch"}}, "give spec.command or spec.script"),
        ({"command": ["true"]}, "spec.command or spec.script, not both"),
        ({"args": ["x"]}, "spec.args"),
        ({"script": "é" * 60001}, "over 120,000 bytes"),
        ({"env": [{"name": "A", "value": 1}]}, "spec.env[0].value"),
        ({"envFrom": [{"prefix": "A"}]}, "spec.envFrom[0]"),
        *(({"learners": count}, "spec.learners") for count in (0, 1025)),
        ({"learners": 1000, "roles": [{"name": "ps", "replicas": 25}]}, "at most 1,024 pods"),
        *(({"roles": [{"name": name}]}, "spec.roles[0].name") for name in ("learner", "helper", "ffdl-load", "PS")),
        ({"learners": 1000, "spares": 25}, "at most 1,024 pods"),
        ({"learners": 2, "minLearners": 3}, "spec.minLearners is above spec.learners"),
        ({"learners": 7, "minLearners": 5, "learnersMultipleOf": 4}, "is a multiple of spec.learnersMultipleOf"),
        ({"learners": 3, "learnersMultipleOf": 2}, "is a multiple of spec.learnersMultipleOf"),
        ({"learnersMultipleOf": 0}, "spec.learnersMultipleOf"),
        ({"minLearners": 1, "roles": [{"name": "ps"}]}, "the role ps cannot be resized"),
        ({"minLearners": 1, "checkpoint": {"restore": "Own"}}, "spec.checkpoint.restore: Own"),
        ({"roles": [{"name": "ps"}, {"name": "ps"}]}, "Duplicate"),
        ({"roles": [{"name": "ps", "args": ["x"]}]}, "give it a command"),
        ({"code": {}}, "exactly one of s3"),
        ({"code": CLAIM | BUCKET}, "exactly one of s3"),
        ({"code": MOUNTED}, "spec.code.s3.mode"),
        ({"code": {"s3": {"bucket": "s3://b/c"}}}, "no s3://"),
        ({"code": {"s3": {"bucket": "b", "endpoint": "minio:9000"}}}, "spec.code.s3.endpoint"),
        ({"code": {"s3": {"bucket": "b", "anonymous": True, "secretName": "keys"}}}, "not both"),
        ({"code": {"http": {"url": "file:///etc/passwd"}}}, "spec.code.http.url"),
        *(({"code": {"git": {"url": url}}}, "use the https address") for url in ("git@h:a/b", "https://u:p@h/a")),
        ({"code": {"git": {"url": "https://h/a", "revision": "--all"}}}, "spec.code.git.revision"),
        *(({"code": {"huggingFace": {"repo": repo}}}, "owner/name alone") for repo in ("datasets/a/b", "a/..")),
        *(
            ({"metrics": {"file": {"paths": [path]}}}, "spec.metrics.file.paths[0]")
            for path in ("/tmp/a", "$HOME/a", "$LOG_DIRS", "a/../b")
        ),
        ({"metrics": {"milestones": {"metric": "a", "steps": [2, 1]}}}, "ascending order"),
        ({"queueName": "Team A"}, "spec.queueName"),
        ({"after": ["earlier"]}, "spec.after[0]"),
        ({"code": {"pvc": {"claimName": "c", "subPath": "a/../b"}}}, "spec.code.pvc.subPath"),
        ({"code": {"hostPath": {"path": "relative"}}}, "must start with /"),
        (data({"name": "a"}, {"name": "a"}), "DATA_DIR_<NAME>"),
        (data({"name": "a-b"}, {"name": "A_b"}), "DATA_DIR_<NAME>"),
        *(
            (data({"name": "a", "mountPath": path}), "spec.data[0].mountPath")
            for path in ("/", "data", "/job", "/ffdl/bin", "/mnt/results/", "/mnt", "/dev/shm", "/a/../job", "//job")
        ),
        *(
            (data({"name": "a", "mountPath": path}, {"name": "b"}), "folder of its own")
            for path in ("/mnt/data", "/mnt/data/b/", "/mnt/data/b/c")
        ),
        (data({"name": "a", "mountPath": "/d"}, {"name": "b", "mountPath": "/d/"}), "folder of its own"),
        ({"data": [MOUNTED | {"name": "a", "readOnly": False}]}, "spec.data[0].readOnly"),
        ({"code": GCS | BUCKET}, "exactly one of s3, gcs"),
        ({"results": {"gcs": {"bucket": "gs://b/c"}}}, "no gs://"),
        ({"results": {"gcs": GCS["gcs"] | {"anonymous": True}}}, "not both"),
        ({"data": [{"name": "a", "gcs": {"bucket": "b", "mode": "Mount"}}]}, "Cloud Storage FUSE CSI driver"),
        ({"results": {"azure": {"account": "a.blob.core.windows.net", "container": "abc"}}}, "account's name alone"),
        ({"results": {"azure": {"account": "abc", "container": "abc/d"}}}, "belongs in prefix"),
        ({"data": [{"name": "a", "azure": AZURE["azure"] | {"mode": "Mount"}}]}, "Azure Blob CSI driver"),
        ({"results": CLAIM | {"discard": True}}, "at most one of"),
        ({"results": {"discard": True, "exclude": []}}, "spec.results.discard"),
        ({"results": MOUNTED}, "spec.results.s3.mode"),
        ({"results": CLAIM | {"syncSeconds": 5}}, "spec.results.syncSeconds"),
        *(
            ({"checkpoint": {"paths": ["a", path]}}, "spec.checkpoint.paths[1]")
            for path in ("/a", "$RESULT_DIR/a", "~/a", "..", "b/../..", "", ".", "./", ".//.", "b*", "b?", "b/$X")
        ),
        ({"results": CLAIM | {"exclude": ["a", "$RESULT_DIR/a"]}}, "spec.results.exclude[1]"),
        ({"checkpoint": {"paths": [f"p{i}" for i in range(17)]}}, "spec.checkpoint.paths"),
        ({"checkpoint": {"from": {"job": {"name": "a", "generation": 0}}}}, "spec.checkpoint.from.job.generation"),
        ({"checkpoint": {"from": {"job": {"name": "a", "generation": 1, "subPath": "b"}}}}, "not both"),
        ({"code": {"job": {"name": "a", "generation": 1}}}, "spec.code.job.generation"),
        ({"workspace": {}}, "spec.workspace"),
        ({"workspace": {"claimName": "c", "size": "1Gi"}}, "spec.workspace"),
        ({"fatalExitCodes": [0]}, "spec.fatalExitCodes[0]"),
        ({"podTemplate": {"spec": {"shareProcessNamespace": True}}}, "helper's keys"),
        ({"podTemplate": {"spec": {"nodeselector": {}}}}, "spec.podTemplate.spec.nodeselector"),
    ],
    ids=lambda value: str(value)[:60],
)
def test_a_bad_spec_is_refused_by_name(admin, spec, words):
    with pytest.raises(ApiError) as refusal:
        try_create(admin, spec)
    assert words in refusal.value.message


def test_defaults_are_filled_in(admin):
    assert try_create(admin, {"image": "busybox"}) == {
        "image": "busybox",
        "script": "true",
        "learners": 1,
        "backoffLimit": 0,
        "holdOnFailureSeconds": 0,
        "terminationGracePeriodSeconds": 30,
        "networkIsolation": True,
        "suspend": False,
    }


def test_kubectl_shows_the_columns(kube, submit):
    job = submit(script="true")
    status = {"phase": "Running", "learners": "3/4", "progress": {"summary": "62%"}, "restarts": 0, "spares": "1/2"}
    status |= {"warningSummary": "This,That", "goodput": {"summary": "97%", "gpuSeconds": 3600}}
    kube.patch("TrainingJob", job.name, {"status": status | {"reason": "Why", "message": "Words"}}, "status")
    header, row = (line.split() for line in kube.kubectl("get", "tj", "-o", "wide").stdout.splitlines())
    assert header[:8] == ["NAME", "PHASE", "LEARNERS", "PROGRESS", "RESTARTS", "REASON", "WARNINGS", "AGE"]
    assert header[8:] == ["SPARES", "GOODPUT", "GPU-SECONDS", "MESSAGE"]
    assert row[:7] + row[8:] == ["job", "Running", "3/4", "62%", "0", "Why", "This,That", "1/2", "97%", "3600", "Words"]
    assert "MESSAGE" not in kube.kubectl("get", "tj").stdout
