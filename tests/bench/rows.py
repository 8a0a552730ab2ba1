"""Measures the product beside its peers, in turns, and prints medians with the least and greatest of the rounds."""

import argparse
import gzip
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import rows_cluster
import rows_creating
import rows_elastic
import rows_fairness
import rows_goodput
import rows_nodes
import rows_running
from measuring import enforce_limits, show

from harness import CHECKOUT

HERE = Path(__file__).resolve().parent


def run_script(name, options, more):
    """An interrupt is passed on, so that the script stops its own servers."""
    with subprocess.Popen([sys.executable, HERE / name, f"--rounds={options.rounds}", *shlex.split(more)]) as child:
        try:
            if child.wait():
                sys.exit(f"{name} failed")
        except KeyboardInterrupt:
            child.send_signal(signal.SIGINT)
            child.wait()
            raise


def s3(options):
    """S3 transfers against s5cmd; here, speeds above 1.0x are in our favour"""
    run_script("s3_speed.py", options, options.s3)


def helper(options):
    """the helper's CPU for each GiB of a checkpoint: up, down and from a peer"""
    run_script("helper_cpu.py", options, options.helper)


def pod(options):
    """what the agent and the helper cost a learner"""
    run_script("pod_overhead.py", options, options.pod)


def checkpoints(options):
    """what generations cost a training loop, and the helper's memory with many files"""
    run_script("checkpoint_cost.py", options, options.checkpoints)


def restarts(options):
    """the bytes and requests that a restart from a sharded checkpoint costs the store"""
    run_script("restart_cost.py", options, f"restarts {options.restarts}")


def commits(options):
    """from the end of a save to its commit"""
    run_script("restart_cost.py", options, "commits")


def image(_options):
    """the size of the operator's image"""
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder) / "image.tar"
        command = [CHECKOUT / "deploy/image/build", "operator", "localhost/bench:1", archive]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        show("compressed with gzip", f"{len(gzip.compress(archive.read_bytes(), 6)) / 1e6:.1f} MB")


ON_THE_CLUSTER = (rows_cluster.recovery, rows_cluster.completion, rows_elastic.takeover, rows_goodput.goodput)
ON_A_CONTROL_PLANE = (
    rows_creating.jobs,
    rows_creating.scale,
    rows_running.running,
    rows_running.writes,
    rows_nodes.nodes,
    rows_fairness.fairness,
)
ROWS = {row.__name__: row for row in (*ON_THE_CLUSTER, *ON_A_CONTROL_PLANE, s3, helper, pod, checkpoints, image)}
ROWS |= {row.__name__: row for row in (restarts, commits)}


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("give 1 or more")
    return int(text)


def parse_options():
    rows = "\n".join(f"  {name:11} {row.__doc__}" for name, row in ROWS.items())
    epilog = f"rows:\n{rows}\n\nThe first four need the local cluster: deploy/local/cluster run tests/bench/run ROW"
    parser = argparse.ArgumentParser(
        "tests/bench/run", description=__doc__, epilog=epilog, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help="default: all that can run here")
    for name, default, meaning in (
        ("rounds", 3, "of each comparison; `scale` has one"),
        ("jobs", 1000, "for `jobs` and `scale`"),
        ("many-jobs", 10_000, "for `scale`"),
        ("learners", 2000, "for `running`"),
        ("job-size", 2, "how many of those learners make a job"),
        ("seconds", 50, "for which they report progress, in each round"),
        ("unrelated-pods", 5000, "for `running`"),
        ("unrelated-mib", 200, "of ConfigMaps, for `running`"),
        ("nodes", 5000, "for `nodes`"),
        ("large-job", 1024, "learners, for `fairness`"),
        ("controller-qps", 20, "of the controller manager, for `fairness`; Kubernetes' own"),
        ("faults", 10, "for `goodput`"),
        ("seed", 1, "of their schedule"),
        ("scale", 15, "by which `goodput` divides both sides' timeouts"),
        ("pod-start-seconds", 30, "for `takeover`: how long a pod's image is taken to pull"),
        ("data-mib", 512, "that each of its pods loads"),
        ("minutes", 90, "after which the run is stopped"),
        ("memory-gib", 12, "of all its processes, above which the run is stopped"),
    ):
        parser.add_argument(
            f"--{name}", type=positive, default=default, metavar="N", help=f"{meaning}; default {default}"
        )
    parser.add_argument("--recovering", type=positive, nargs="+", default=[4, 32], metavar="N", help="default 4 32")
    parser.add_argument("--tuned", action="store_true", help="`goodput` also runs with our best settings")
    parser.add_argument("--s3", default="", metavar="OPTIONS", help="for s3_speed.py, as in --s3='--large-mib 256'")
    parser.add_argument("--helper", default="", metavar="OPTIONS", help="for helper_cpu.py")
    parser.add_argument("--pod", default="", metavar="OPTIONS", help="for pod_overhead.py")
    parser.add_argument("--checkpoints", default="", metavar="OPTIONS", help="for checkpoint_cost.py")
    parser.add_argument("--restarts", default="", metavar="OPTIONS", help="as in --restarts='--learners 32 128'")
    parser.add_argument("--under", default="", metavar="COMMAND", help="a profiler that becomes the operator's process")
    other = parser.add_argument_group("another controller, as a further peer in `jobs`")
    other.add_argument("--other", type=Path, metavar="BINARY", help="it gets $KUBECONFIG")
    other.add_argument("--other-args", default="", metavar="WORDS", help="{kubeconfig} stands for that file")
    other.add_argument("--other-crds", type=Path, metavar="FILE")
    other.add_argument("--other-job", type=Path, metavar="FILE", help="one object of its kind that makes two pods")
    other.add_argument("--other-needs", default="job", metavar="NAMES", help="Kubernetes' controllers; default job")
    options = parser.parse_args()

    is_on_cluster = os.environ.get("KUBECONFIG", "").startswith(os.environ.get("CLUSTER_DIR", "unset"))
    possible = [name for name, row in ROWS.items() if is_on_cluster or row not in ON_THE_CLUSTER]
    for name in options.rows:
        if name not in ROWS:
            parser.error(f"there is no row {name}; there are {', '.join(ROWS)}")
        if name not in possible:
            parser.error(f"{name} needs the local cluster: deploy/local/cluster run tests/bench/run {name}")
    if bool(options.other) != bool(options.other_job):
        parser.error("give --other and --other-job together")
    if options.learners < options.job_size:
        parser.error("--learners is less than --job-size")
    if not options.rows and not is_on_cluster:
        print(
            "Left out, since this is not under `deploy/local/cluster run`:",
            *(name for name in ROWS if name not in possible),
        )
    options.rows = options.rows or possible
    return options


def main():
    options = parse_options()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job would ignore it
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    enforce_limits(options.minutes, options.memory_gib)
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}; {options.rounds} rounds; lower is better")
    for name in options.rows:
        print(f"{name}: {ROWS[name].__doc__}", flush=True)
        start = time.monotonic()
        ROWS[name](options)
        print(f"  (this row took {time.monotonic() - start:.0f} s)", flush=True)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
