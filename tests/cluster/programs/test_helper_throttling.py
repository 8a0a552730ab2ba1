"""A warning names the helper's CPU limit when that holds checkpoints back."""

import os
import uuid
from pathlib import Path

import pytest

from checkpoint_kit import warnings_of
from harness import wait_for
from pod import in_own_mounts, skip_unless_root

pytest_plugins = ["s3", "storage_kit", "checkpoint_kit"]
pytestmark = pytest.mark.slow

SAVE = "head -c {mib}M /dev/zero > model.pt; touch .complete"


def test_the_counters_of_cgroup_v2_are_read(job, proxy, scratch):
    """The cgroup's files are stand-ins, and say that the helper was throttled for all of an upload."""
    counters, groups = scratch / "cgroup/cpu.stat", scratch / "groups"
    counters.parent.mkdir()
    counters.write_text("usage_usec 1\nthrottled_usec 5\n")
    groups.write_text("0::/not/mounted\n")
    mounts = in_own_mounts(f"mount --bind {counters.parent} /sys/fs/cgroup; mount --bind {groups} /proc/$$/cgroup")
    proxy.fault = lambda request: "hold" if int(request.headers.get("Content-Length", 0)) == 2**20 else None
    job.results = job.store.place("job-1a2b3c", proxy.endpoint)
    job.setup["storeSilenceSeconds"] = 11
    pod = job.shell(wrap_helper=mounts)
    job.begin([pod])
    job.tell(pod, SAVE.format(mib=1))
    wait_for("the upload to be tried again", lambda: len(proxy.held) > 1, timeout=60)
    counters.write_text("usage_usec 1\nthrottled_usec 99000005\n")
    proxy.release()
    report = pod.until(lambda report: "HelperThrottled" in warnings_of(report))
    assert "spec.helper.resources.cpu" in warnings_of(report)["HelperThrottled"]


@pytest.fixture
def cpu_group():
    skip_unless_root()
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    own = [path for _, names, path in (line.split(":", 2) for line in lines) if "cpu" in names.split(",")]
    if not own or not os.access(f"/sys/fs/cgroup/cpu{own[0]}", os.W_OK):
        pytest.skip("needs the cpu controller of cgroup v1")
    group = Path(f"/sys/fs/cgroup/cpu{own[0]}/ffdl-test-{uuid.uuid4().hex}")
    group.mkdir()
    yield group
    for pid in (group / "cgroup.procs").read_text().split():
        (group.parent / "cgroup.procs").write_text(pid)
    group.rmdir()


def test_a_real_limit_is_named_and_no_limit_is_not(job, cpu_group):
    pod = job.shell()
    job.begin([pod])
    (cpu_group / "cgroup.procs").write_text(str(pod.helper.pid))
    job.tell(pod, f"mkdir a; (cd a; {SAVE.format(mib=16)})")
    assert not warnings_of(pod.until(lambda report: report["checkpoint"].get("generation"), timeout=60))
    (cpu_group / "cpu.cfs_quota_us").write_text("1000")
    job.tell(pod, f"mkdir b; (cd b; {SAVE.format(mib=512)})")
    report = pod.until(lambda report: "HelperThrottled" in warnings_of(report), timeout=240)
    assert "spec.helper.resources.cpu" in warnings_of(report)["HelperThrottled"]


def test_a_restore_that_the_limit_slows_is_named(team, cpu_group):
    team.start()
    team.tell(0, SAVE.format(mib=384))
    team.await_generation(1)
    team.stop()
    team.replace(0)
    (cpu_group / "cgroup.procs").write_text(str(team[0].helper.pid))
    (cpu_group / "cpu.cfs_quota_us").write_text("1000")
    assert "of a restore" in warnings_of(team.prepare())["HelperThrottled"]
