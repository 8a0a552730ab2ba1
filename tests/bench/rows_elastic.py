"""What a lost pod costs a job with a spare, one that shrinks, and one that can only wait."""

import os
import re
import time

from measuring import MIB, alternate, compare
from rows_cluster import PATIENCE, served_namespace, shared_folder

from harness import wait_for
from harness.jobs import BUSYBOX, Job, training_job
from harness.local_cluster import Bucket, LocalCluster

LEARNERS, SHARD_MIB = 4, 16
SIDES = {"spare": {"spares": 1}, "shrinking": {"minLearners": 2}, "neither": {}}

# Each notes its start, which a later attempt does only with all the data and every shard.
SAVE_ONCE = f"""
    trap 'exit 143' TERM
    cd "$CHECKPOINT_DIR"
    [ -e "$DATA_DIR_TRAIN/part-0" ] || exit 1
    [ "$FFDL_ATTEMPT" = 1 ] || [ "$(ls | wc -l)" = {LEARNERS} ] || exit 1
    : >"/shared/start-$FFDL_ATTEMPT-$FFDL_RANK"
    [ "$FFDL_ATTEMPT" != 1 ] || {{ head -c {SHARD_MIB * MIB} /dev/urandom >"shard-$FFDL_RANK"; touch .complete; }}
    sleep 3600 & wait
"""


def bucket_with_data(kube, mib):
    bucket = Bucket(kube.namespace).create(kube)
    for number, start in enumerate(range(0, mib, 64)):
        bucket.put(f"data/part-{number}", os.urandom(min(64, mib - start) * MIB))
    return bucket


def lose_a_pod(cluster, kube, bucket, options, side):
    """From just before the forced deletion of learner 1's pod to the latest second start, by the clock of the files."""
    with shared_folder(cluster) as folder:
        data = [{"name": "train"} | bucket.source("data")]
        data += [{"name": "shared", "hostPath": {"path": str(folder)}, "mountPath": "/shared", "readOnly": False}]
        pull = {"name": "pull", "image": BUSYBOX, "command": ["sleep", str(options.pod_start_seconds)]}
        spec = {"script": SAVE_ONCE, "learners": LEARNERS, "data": data, "results": bucket.source("results")}
        spec |= {"podTemplate": {"spec": {"initContainers": [pull]}}} | SIDES[side]
        job = Job(kube, kube.create(training_job(**spec)))

        def is_ready(status):
            has_spare = side != "spare" or status.get("spares") == "1/1"
            return has_spare and status.get("checkpoint", {}).get("bytes") == LEARNERS * SHARD_MIB * MIB

        status = wait_for("a save", job.status, is_ready, timeout=PATIENCE, interval=0.5)
        assert status["attempt"] == 1, status
        time.sleep(3)  # the save is still being tidied, and fetched
        ordinal = re.split("[,-]", status["attempts"][0].get("ordinals", "0"))[0]
        victim = next(pod for pod in job.pods() if pod["metadata"]["name"].endswith(f"-{ordinal}"))
        (folder / "lost").touch()
        kube.delete("Pod", victim["metadata"]["name"], gracePeriodSeconds=0)
        size = LEARNERS - (side == "shrinking")
        starts = wait_for(
            "all to start",
            lambda: list(folder.glob("start-2-*")),
            lambda paths: len(paths) == size,
            timeout=PATIENCE,
            interval=0.2,
        )
        seconds = max(path.stat().st_mtime for path in starts) - (folder / "lost").stat().st_mtime
        kube.clear("TrainingJob")
        return {"time": seconds}


def takeover(options):
    """one of 4 learners' pods is known to be lost, until all ranks run again"""
    cluster = LocalCluster()
    with served_namespace(cluster) as kube:
        bucket = bucket_with_data(kube, options.data_mib)
        try:
            sides = {side: lambda side=side: lose_a_pod(cluster, kube, bucket, options, side) for side in SIDES}
            samples = alternate(options.rounds, **sides)
        finally:
            bucket.s5cmd("rm", bucket.url("*"))
        for side, what in (("spare", "with a spare"), ("shrinking", "by shrinking")):
            compare(what, " s", samples[side]["time"], samples["neither"]["time"], "waiting for a new pod")
