"""What installing and upgrading do to the CRDs, and to the jobs that are stored under them."""

import subprocess

import yaml

from harness import CHECKOUT, ApiError, wait_for
from harness.chart import CHART, render_chart
from harness.earlier import check_out_earlier
from harness.jobs import training_job
from harness.manual import Shell, block_lines, code_spans
from nodes.releases import VERSION


def test_plain_kubectl_apply_takes_the_crds(admin):
    """It keeps a copy of each in an annotation, and those hold 256 KiB."""
    crds = [body for body in render_chart("a", {}) if body["kind"] == "CustomResourceDefinition"]
    applied = admin.kubectl("apply", "--dry-run=server", "-f", "-", input=yaml.safe_dump_all(crds))
    assert applied.stdout.count("configured") == len(crds) > 0


def test_the_manuals_line_takes_the_crds_from_the_packaged_chart(bare, tmp_path):
    (line,) = [line.text for line in block_lines() if "--show-only" in line.text]
    Shell(tmp_path, bare, VERSION=VERSION).run(f"helm package {CHART}", line)
    names = bare.kubectl("get", "crd", "-o", "jsonpath={..spec.names.plural}").stdout.split()
    assert names == ["trainingjobs", "trainingsweeps"]


def test_removing_the_plain_manifests_leaves_only_the_crds_and_the_namespace(bare, tmp_path):
    (removal,) = [span.text for span in code_spans() if span.text.startswith("kubectl delete -f ")]
    shell = Shell(tmp_path, bare, VERSION=VERSION)
    manifests = shell.folder / f"ffdl-operator-{VERSION}.yaml"
    manifests.write_bytes(subprocess.check_output([CHECKOUT / "deploy/release/manifests", CHART, "localhost/a"]))

    def assert_left():
        left = yaml.safe_load(shell.run(f"kubectl get --ignore-not-found -o yaml -f {manifests}"))["items"]
        assert not [body["kind"] for body in left if "deletionTimestamp" in body["metadata"]]
        assert sorted(body["kind"] for body in left) == ["CustomResourceDefinition"] * 2 + ["Namespace"]

    shell.run(f"kubectl apply -f {manifests}")
    trial = "kubectl delete --dry-run=server crd trainingjobs.ffdl.dev 2>&1 || true"
    wait_for("the API server to heed the guard", lambda: "every job" in shell.run(trial))
    assert shell.run(f"kubectl delete --wait=false -f {manifests} 2>&1 || true").count("every job") == 3
    assert_left()
    shell.run(f"kubectl apply -f {manifests}", removal)
    assert_left()


def test_upgrade_and_rollback_change_the_crds_and_uninstall_keeps_them(bare):
    def helm(command, *arguments):
        subprocess.run(["helm", command, "ffdl", *arguments, f"--kubeconfig={bare.kubeconfig}"], check=True)

    def knows_checkpoint_paths():
        try:
            return bool(bare.create(training_job("new", script="true", checkpoint={"paths": ["a"]}), dryRun="All"))
        except ApiError as refusal:
            assert 'unknown field "spec.checkpoint.paths"' in refusal.message
            return False

    helm("install", check_out_earlier() / CHART.relative_to(CHECKOUT))
    wait_for("the kind", lambda: bare.create(training_job(script="true", learners=2)), tolerate=ApiError)
    stored = bare.patch("TrainingJob", "job", {"status": {"phase": "Completed", "attempt": 1}}, "status")
    assert not knows_checkpoint_paths()

    helm("upgrade", CHART)
    wait_for("the new schema", knows_checkpoint_paths)
    assert bare.get("CustomResourceDefinition", "trainingsweeps.ffdl.dev")
    assert bare.get("TrainingJob", "job") == stored

    helm("rollback")
    wait_for("the earlier schema", lambda: not knows_checkpoint_paths())
    helm("uninstall")
    assert bare.get("Deployment", "ffdl-operator") is None
    assert bare.get("CustomResourceDefinition", "trainingsweeps.ffdl.dev")
    assert bare.get("TrainingJob", "job") == stored
