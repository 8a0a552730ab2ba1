"""`kubectl ffdl` on jobs that really run."""

import base64
import csv
import hashlib
import io
import json
import os
import re
import signal
import subprocess
import tarfile
from unittest.mock import ANY

import pytest
import yaml

import plugin_kit
from harness import wait_for
from harness.jobs import BUSYBOX, Job
from harness.scripts import one_pod_a_node
from plugin_kit import grant, write_files
from stores import kinds_of_store

plugin = plugin_kit.plugin
slow = pytest.mark.slow

TRAINING = r"""
echo "code: $(echo $(ls -A))"
seq 300 | sed "s/^/$FFDL_ATTEMPT.$LEARNER_ID /"
echo same; echo same >&2; echo same
for step in 1 2 3; do
    echo "{\"step\": $FFDL_ATTEMPT$step, \"loss\": 0.$LEARNER_ID$step}" >>"$FFDL_METRICS_FILE"
done
if [ "$FFDL_ATTEMPT" = 1 ]; then
    printf 'no end'
    exit 3
fi
mkdir -p "$RESULT_DIR/part $LEARNER_ID"
cd "$RESULT_DIR/part $LEARNER_ID"
head -c 1500000 /dev/urandom >model.bin
sha256sum model.bin
"""


def plain(log):
    """The lines, with markers shortened to "<started 1>"."""
    return [re.sub(r"^\[ffdl\] attempt (\d+) (\w+) at .*", r"<\2 \1>", line) for line in log.splitlines()]


def attempt_of(log, number):
    lines = plain(log)
    return lines[lines.index(f"<started {number}>") + 1 : lines.index(f"<ended {number}>")]


def job_of(kube, name):
    return Job(kube, kube.wait_for("TrainingJob", name))


@pytest.fixture
def store(request):
    """The flags that name a store of this kind."""
    fixture = {"s3": "bucket", "pvc": "claim", "nfs": "nfs_export", "hostPath": "host_folder"}[request.param]
    made = request.getfixturevalue(fixture)
    if request.param == "s3":
        return ["--results", made.url("runs"), "--s3-endpoint=http://minio.default:9000", "--s3-secret=s3-keys"]
    if request.param == "nfs":
        return ["--results", "nfs://{server}{path}".format(**made[1]["nfs"])]
    if request.param == "hostPath":
        return ["--results", f"hostPath://{made}", "--set", f"podTemplate={json.dumps(one_pod_a_node())}"]
    return ["--results", "pvc://shared/runs"]


@pytest.mark.parametrize("store", kinds_of_store(quick="pvc", kubelet=["nfs"]), indirect=True)
def test_logs_metrics_and_results_outlast_the_pods(plugin, kube, store, tmp_path):
    code = {"train.sh": TRAINING, ".gitignore": "*.ckpt\n", "old.ckpt": "", ".git/HEAD": ""}
    write_files(tmp_path / "code", code)
    flags = ["--name=job", "--image", BUSYBOX, "--code=code", "--learners=2", "--backoff-limit=1", *store]
    followed = plugin("submit", *flags, "--follow", "--", "sh", "train.sh")
    assert followed.stderr.splitlines()[-1].startswith("job: Completed")
    numbered = [f"2.1 {number}" for number in range(1, 301)]
    assert attempt_of(followed.stdout, 2)[:-1] == ["code: .gitignore train.sh", *numbered, "same", "same", "same"]

    job_of(kube, "job").wait_until_cleared()
    records = [json.loads(line) for line in plugin("logs", "job", "--all", "-o", "json").stdout.splitlines()]
    assert [each["text"] for each in records if each["index"] == 1] == followed.stdout.splitlines()
    second = [each["text"] for each in records if (each["index"], each["attempt"]) == (2, 2) and "marker" not in each]
    assert second[1:301] == [f"2.2 {number}" for number in range(1, 301)]

    rows = list(csv.DictReader(io.StringIO(plugin("metrics", "job", "--learner=2", "-o", "csv").stdout)))
    assert [(row["name"], row["step"], row["value"]) for row in rows if row["attempt"] == "2"] == [
        ("loss", f"2{step}", f"0.2{step}") for step in (1, 2, 3)
    ]

    folder = tmp_path / plugin("download", "job").stdout.strip()
    assert (folder / "learner-1/training-log.txt").read_text() == followed.stdout
    assert second[-1] == f"{hashlib.sha256((folder / 'part 2/model.bin').read_bytes()).hexdigest()}  model.bin"
    assert sorted(path.name for path in folder.iterdir() if path.name != "checkpoints") == [
        "learner-1",
        "learner-2",
        "part 1",
        "part 2",
    ]
    wait_for("the reader pods to go", lambda: not kube.list("Pod"))


def test_an_ffdl_manifest_with_two_learners_and_s3_trains_to_completed(plugin, kube, bucket, tmp_path):
    keys = {name: base64.b64decode(value).decode() for name, value in kube.get("Secret", "s3-keys")["data"].items()}
    connection = {
        "auth_url": "http://minio.default:9000",
        "user_name": keys["AWS_ACCESS_KEY_ID"],
        "password": keys["AWS_SECRET_ACCESS_KEY"],
    }
    containers = {"training_data": {"container": bucket.name}, "training_results": {"container": bucket.name}}
    manifest = {
        "name": "Sum of Numbers",
        "learners": 2,
        "cpus": 0.1,
        "memory": "64MB",
        "data_stores": [{"id": "main", "type": "mount_cos", "connection": connection} | containers],
        "framework": {"name": "custom", "version": BUSYBOX, "command": "sh sum.sh"},
    }
    script = """
        awk "NR % $NUM_LEARNERS == $LEARNER_ID - 1 { sum += \\$1 } END { print sum }" "$DATA_DIR/numbers" >/tmp/part
        cp /tmp/part /job/draft-$LEARNER_ID && mv /job/draft-$LEARNER_ID /job/part-$LEARNER_ID
        until [ -e /job/part-1 ] && [ -e /job/part-2 ]; do sleep 0.1; done
        [ $LEARNER_ID = 2 ] || echo $(($(cat /job/part-1) + $(cat /job/part-2))) | tee "$RESULT_DIR/sum"
    """
    bucket.put("numbers", "\n".join(map(str, range(101))).encode())
    write_files(tmp_path, {"manifest.yml": yaml.safe_dump(manifest), "code/sum.sh": script})
    followed = plugin("submit", "manifest.yml", "--code", "code", "--follow")
    assert attempt_of(followed.stdout, 1) == ["5050"]
    assert connection["password"] not in followed.stdout + followed.stderr
    job = job_of(kube, "sum-of-numbers")
    results = job.wait_for("Completed")["resultsLocation"].removeprefix(bucket.url())
    assert bucket.get(f"{results}/sum") == b"5050\n"

    # The job's endpoint is a name that only pods know, so this takes a reader pod.
    packed = plugin("download", job.name, "sum", "--tar", text=False).stdout
    with tarfile.open(fileobj=io.BytesIO(packed)) as tar:
        assert [(each.name, tar.extractfile(each).read()) for each in tar] == [(f"{results}/sum", b"5050\n")]
    direct = ["--endpoint", os.environ["S3_ENDPOINT_URL"]]
    assert plugin("logs", job.name, *direct).stdout == followed.stdout
    first, again = (plugin.json("download", job.name, "--dir=out", *direct) for _ in range(2))
    assert (first["unchanged"], again["unchanged"]) == (0, first["files"])
    assert (tmp_path / "out/sum").read_text() == "5050\n"


def test_follow_explains_a_wait_and_exits_with_the_failure_whose_tail_is_kept(plugin, kube):
    script = 'seq 2000; echo \'{"step": 7, "loss": 2.5}\' >>$FFDL_METRICS_FILE; echo out of luck; exit 42'
    flags = ["--name=job", "--image", BUSYBOX, "--script", script, "--set", "envFrom=[{configMapRef: {name: late}}]"]
    following = plugin.start("submit", *flags, "--set", "results={discard: true}", "--follow")
    following.wait_for("late", following.messages)
    kube.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "late"}})
    assert attempt_of(following.finish(code=42), 1) == [*map(str, range(1, 2001)), "out of luck"]
    assert following.messages().splitlines()[-1].startswith("job: Failed")

    job_of(kube, "job").wait_until_cleared()
    kept = plugin("logs", "job")
    assert kept.stdout.endswith("\n1999\n2000\nout of luck\n") and 1500 < len(kept.stdout) <= 2049
    assert "only the last 2 KiB" in kept.stderr
    assert plugin("logs", "job", "--tail=2").stdout == "2000\nout of luck\n"
    latest = plugin.json("metrics", "job")
    assert not latest["complete"]
    assert latest["series"] == [{"name": "loss", "points": [{"attempt": 1, "step": 7, "time": ANY, "value": 2.5}]}]
    assert "has stored nothing" in plugin.refusal("download", "job")


COUNTING = 'seq 50 | sed "s/^/$FFDL_ATTEMPT /"; echo "{\\"step\\": $FFDL_ATTEMPT, \\"a\\": 1}" >>$FFDL_METRICS_FILE\n'


def counted(log):
    return [line for line in log.splitlines() if re.fullmatch(r"\d \d+", line)]


def count_of(*attempts):
    return [f"{attempt} {number}" for attempt in attempts for number in range(1, 51)]


@slow
@pytest.mark.parametrize("kind", ["hostPath", "s3"])
def test_follow_loses_and_repeats_nothing_over_lost_pods_dead_containers_and_suspension(
    plugin, kube, submit, steering, bucket, kind
):
    results = {"results": bucket.source() | {"syncSeconds": 1}} if kind == "s3" else {}
    job = submit(**steering.spec(COUNTING, suspend=True, backoffLimit=3, **results))
    early = plugin.start("logs", "job", "--follow")
    early.wait_for("Suspended", early.messages)
    assert "has not run yet" in plugin.refusal("logs", "job")
    plugin("resume", "job")
    early.wait_for("1 50\n")
    pod = job.pods()[0]["metadata"]["name"]

    kube.delete("Pod", pod)
    early.wait_for("2 50\n")
    late = plugin.start("logs", "job", "--follow")
    only_second = plugin.start("logs", "job", "--follow", "--attempt=2")
    tailing = plugin.start("logs", "job", "--follow", "--tail=3")
    tailing.wait_for("2 50\n")

    kube.kubectl("exec", pod, "-c", "learner", "--", "kill", "-TERM", "1", check=False)
    early.wait_for("3 50\n")
    assert counted(only_second.finish()) == count_of(2)
    assert counted(plugin("logs", "job").stdout) == count_of(1, 2, 3)
    steps = lambda: [point["step"] for point in plugin.json("metrics", "job", "a")["series"][0]["points"]]  # noqa: E731
    wait_for("the live series", steps, lambda found: found == [1, 2, 3])

    assert plugin("suspend", "job", "--wait").stdout == "trainingjob.ffdl.dev/job suspended\n"
    assert job.status()["phase"] == "Suspended" and not job.pods()
    steering.end(attempt=4)
    plugin("resume", "job")
    assert counted(early.finish()) == counted(late.finish()) == count_of(1, 2, 3, 4)
    assert counted(tailing.finish()) == count_of(2, 3, 4)[47:]
    assert [line for line in plain(early.output()) if line.startswith("<started")] == [
        f"<started {attempt}>" for attempt in (1, 2, 3, 4)
    ]


@slow
@pytest.mark.parametrize("store", kinds_of_store(quick="pvc"), indirect=True)
def test_a_bad_checkpoint_is_rejected_and_the_good_one_is_listed(plugin, kube, store):
    script = """
        cd "$CHECKPOINT_DIR"
        case "$FFDL_ATTEMPT $(cat */model)" in
        "1 ") mkdir 1; echo whole >1/model; touch 1/.complete
              trap 'mkdir 2; echo half >2/model; exit' TERM
              while :; do sleep 0.1; done ;;
        "3 whole") ;;
        *) exit 7 ;;
        esac
    """
    plugin("submit", "--name=job", "--image", BUSYBOX, "--script", script, *store)
    job = job_of(kube, "job")
    wait_for("a generation", job.status, lambda status: "checkpoint" in status, timeout=90)
    plugin("suspend", "job", "--wait")
    assert job.status()["checkpoint"]["generation"] == 2 and not job.pods()
    plugin("resume", "job")
    status = job.wait_for("Completed")
    assert [attempt["restoredGeneration"] for attempt in status["attempts"]] == [0, 2, 1]
    assert (status["restarts"], status["warningSummary"]) == (0, "CheckpointRejected")
    listed = plugin.json("checkpoints", "job")
    assert listed["resumesFrom"] == status["checkpoint"]["generation"]
    assert {each["generation"]: each.get("confirmedBy") for each in listed["generations"]}[1] == "Marker"


@slow
def test_a_viewer_follows_live_logs_and_is_told_what_the_store_takes(plugin, kube, submit, steering):
    grant(kube, "viewer", "trainingjobs,pods,pods/log get,list,watch")
    job = submit(**steering.spec(COUNTING))
    following = plugin.start("logs", "job", "--follow", "--all", "--as=viewer")
    following.wait_for("[learner-1] 1 50\n")
    following.wait_for("[learner-2] 1 50\n")
    steering.end()
    assert len(following.finish().splitlines()) == 2 * 52
    job.wait_until_cleared()
    assert 'cannot create resource "pods"' in plugin.refusal("logs", "job", "--as=viewer")


@slow
def test_the_reader_pod_is_restricted_where_it_must_be_and_goes_after_a_signal(plugin, kube, submit, claim):
    _, source = claim
    label = {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
    script = """cd $RESULT_DIR; head -c 30000000 /dev/zero >big; echo a >private; chmod 600 private
        ln -s big latest; ln -s /etc/passwd outside; echo b >"$(printf 'e\\033]0;x\\007')" """
    job = submit(script=script, results=source)
    job.wait_for("Completed")
    job.wait_until_cleared()
    done = plugin("download", "job", "--dir=all")
    assert (plugin.folder / "all/private").read_text() == "a\n"
    assert os.readlink(plugin.folder / "all/latest") == "big"
    assert "outside" in done.stderr and not (plugin.folder / "all/outside").is_symlink()
    assert "have no nothing" in plugin.refusal("download", "job", "nothing")

    kube.patch("Namespace", kube.namespace, label)
    done = plugin("download", "job", "--dir=some", code=1)
    assert "left out private" in done.stderr and (plugin.folder / "some/big").stat().st_size == 30000000

    command = plugin.command("download", "job", "big", "--tar")
    for stop, code in ((lambda child: child.terminate(), -signal.SIGTERM), (lambda child: child.stdout.close(), 141)):
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=plugin.env) as child:
            assert child.stdout.read(512)
            stop(child)
            assert child.wait(30) == code
        wait_for("the reader pods to go", lambda: not kube.list("Pod"), timeout=20)


@slow
@pytest.mark.kubelet
def test_a_running_job_with_no_store_gives_its_files(plugin, submit):
    submit(script='echo $LEARNER_ID >"$RESULT_DIR/id"; echo written; sleep 600', learners=2)
    plugin.start("logs", "job", "--follow", "--learner=2").wait_for("written")
    plugin("download", "job", "id", "--learner=2", "--dir=.")
    assert (plugin.folder / "id").read_text() == "2\n"


@slow
@pytest.mark.kubelet
def test_an_attempt_whose_container_died_is_shown_once_even_to_a_viewer(plugin, kube, submit):
    grant(kube, "viewer", "trainingjobs,pods,pods/log get,list,watch")
    greed = '[ $FFDL_ATTEMPT = 2 ] || held=$(head -c 150000000 /dev/zero | tr "\\0" a); sleep 600'
    submit(script=COUNTING + greed, backoffLimit=1, resources={"memory": "64Mi"})
    following = plugin.start("logs", "job", "--follow")
    following.wait_for("2 50\n")
    assert plain(following.output()) == ["<started 1>", *count_of(1), "<ended 1>", "<started 2>", *count_of(2)]
    assert plugin("logs", "job").stdout == plugin("logs", "job", "--as=viewer").stdout == following.output()


@slow
@pytest.mark.kubelet
def test_a_rotated_log_is_followed_from_its_file(plugin, kube, submit, steering):
    """Past 10 MiB the kubelet begins a new file, and serves that alone."""
    grant(kube, "viewer", "trainingjobs,pods,pods/log get,list,watch")
    flood = """
        wide=$(printf %01000d 0); for number in $(seq 10500); do echo "$number $wide"; done; touch "$DATA_DIR/flooded"
        until [ -e "$DATA_DIR/rotated" ]; do sleep 0.2; done
        seq 10501 10600
    """
    job = submit(**steering.spec(flood, learners=1))
    steering.learners = [1]
    early = plugin.start("logs", "job", "-f")
    wait_for("the flood's end", (steering.folder / "flooded").exists, timeout=90)
    pod = job.pods()[0]["metadata"]["name"]
    wait_for("a rotation", lambda: "started" not in kube.logs(pod, "learner", limitBytes=100), interval=1)

    def numbers(log):
        return [line.removesuffix(" " + "0" * 1000) for line in plain(log)]

    expected = ["<started 1>", *map(str, range(1, 10601)), "<ended 1>"]
    assert numbers(plugin("logs", "job").stdout) == expected[:10501]
    (steering.folder / "rotated").touch()
    steering.wait_for_attempt()
    late, viewer = plugin.start("logs", "job", "-f"), plugin.start("logs", "job", "-f", "--as=viewer")
    for each in early, late, viewer:
        each.wait_for("\n10600\n")
    steering.end()
    assert numbers(late.finish()) == expected
    assert numbers(early.finish())[-101:] == expected[-101:]
    # The runtime may begin its new file in the middle of a line.
    _, *seen = numbers(viewer.finish())
    assert len(seen) >= 100 and seen == expected[-len(seen) :]
    assert "has been rotated" in viewer.messages()
