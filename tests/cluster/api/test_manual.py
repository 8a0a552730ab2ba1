"""Every command in the manual is checked, and those of kubectl and Helm are run. test_release.py runs the rest of
an installation, and test_examples.py has the YAML samples.
"""

import hashlib
import json
import re
import shutil

import pytest
import yaml

from command_rules import check_path, check_text, rule_for
from harness import CHECKOUT, program
from harness.chart import CHART
from harness.jobs import training_job
from harness.manual import PAGES, Line, Shell, block_lines, code_spans, lines_of_script, prose
from harness.sweeps import training_sweep
from plugin_kit import write_files
from programs import s3

minio = s3.minio
LINES = block_lines()
ON_THE_LOCAL_CLUSTER = "deploy/local/cluster run "
# The first needs a pod, the second serves until it is interrupted, and the tests do not have the third.
CANNOT_RUN = ("helm test", "kubectl ffdl ui", "kubectl krew")
# By test_results_claim.py and test_plugin_results.py, since they start a pod.
RUN_WITH_NODES = ("kubectl ffdl download hello ", "kubectl ffdl results", "kubectl ffdl download mnist-3f9a1c07be")
RUN_WITH_NODES += ("kubectl ffdl shell ", "kubectl ffdl tensorboard ")  # by test_plugin_day.py


def cases(lines):
    return [pytest.param(line, id=f"{line.place}:{len(line.before) + 1}") for line in lines]


def is_command(span):
    named = re.match(r"(?:\w+=\S+ )*(\S+) ", span.text)
    return named and rule_for(named[1])


def can_run(line):
    if line.place.startswith("docs/guide.md"):
        return False  # test_guide.py follows it on a cluster
    programs = Line(line.place, line.text.removeprefix(ON_THE_LOCAL_CLUSTER)).programs()
    return programs - {"gzip", "sed"} in ({"kubectl"}, {"helm"}) and not line.text.startswith(
        CANNOT_RUN + RUN_WITH_NODES
    )


def runnable(text):
    """It ends by itself, and fails if its JSONPath finds nothing."""
    text = re.sub(r" --(follow|watch)\b", "", text.removeprefix(ON_THE_LOCAL_CLUSTER))
    return text.replace("-o jsonpath", "--allow-missing-template-keys=false -o jsonpath")


@pytest.mark.parametrize("line", cases([*LINES, *filter(is_command, code_spans())]))
def test_what_a_command_names_exists(line):
    check_text(line.text)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("ls | frobnicate", "no rule covers frobnicate"),
        ("a=$(kubectl gett pods)", "gett"),
        ("helm install --create-namespaces", "create-namespaces"),
        ("kubectl ffdl logs job --folow", "folow"),
        ("kubectl apply -f examples/absent.yaml", "absent.yaml"),
        ("deploy/local/cluster run deploy/local/demo --contxt a", "contxt"),
        ("deploy/local/cluster upp", "upp"),
        ("deploy/local/tools absent", "absent"),
        ("CLUSTER_NODEZ=qemu tests/run", "CLUSTER_NODEZ"),
        ("tests/run nodes -- -k 'suspension or absentee'", "absentee"),
        ("tests/bench/run absent", "absent"),
        ("cmake --build build/sanitize -t test_job_absent", "test_job_absent"),
        ("gdb --args build/release/ffdl-operator --confg a", "confg"),
    ],
)
def test_a_wrong_command_is_noticed(text, named):
    with pytest.raises(AssertionError, match=named):
        check_text(text)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^-\w ]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_link_and_path_leads_somewhere():
    for span in code_spans():
        check_path(span.text)
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), f"{page.name}: {path}#{anchor}"
    linked = re.findall(r"\((docs/[-\w]+\.md)", prose(CHECKOUT / "README.md"))
    assert {CHECKOUT / path for path in linked} == set(CHECKOUT.glob("docs/*.md"))


def create(kube, body, status):
    created = kube.create(body)
    kube.patch(body["kind"], body["metadata"]["name"], {"status": status}, "status")
    return created


def trained_job(kube, minio):
    keys = {"AWS_ACCESS_KEY_ID": s3.ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": s3.SECRET_KEY}
    kube.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}, "stringData": keys})
    store = {"bucket": minio.new_bucket(), "endpoint": minio.endpoint, "secretName": "keys"}
    job = create(
        kube, training_job("mnist", script="true", results={"s3": store}), {"phase": "Completed", "attempt": 2}
    )
    folder = f"{store['bucket']}/mnist-{hashlib.sha256(job['metadata']['uid'].encode()).hexdigest()[:10]}"
    for path, content in {
        "learner-1/training-log.txt": "[ffdl] attempt 2 started at 2026-01-01T00:00:00Z",
        "learner-1/ffdl-metrics-2.jsonl": json.dumps({"v": 1, "attempt": 2, "step": 1, "values": {"loss": 1}}),
        "learner-1/ffdl-stacks-2.jsonl": json.dumps({"version": 1, "processes": [{"pid": 2, "name": "python"}]}),
        "model.pt": "weights",
        "checkpoints/1": "weights",
    }.items():
        minio.put(f"{folder}/{path}", f"{content}\n".encode())


def make_what_it_reads(text, kube, minio):
    """No operator runs, so a status is written here. The API server drops a field that the CRD lacks."""
    statuses = {
        "big": {"message": "Place 1"},
        "tune": {"sources": [{"name": "code", "commit": "a" * 40}]},
        "fashion-export": {"resultsLocation": "s3://models/fashion-export"},
    }
    for name, status in statuses.items():
        if f"trainingjob {name} " in text:
            create(kube, training_job(name, script="true"), status)
    if re.search(r"ffdl \w+ mnist", text):
        trained_job(kube, minio)
    if "rates" in text:
        complete = {"type": "Complete", "status": "True", "reason": "Succeeded", "message": ""}
        conditions = [complete | {"lastTransitionTime": "2026-01-01T00:00:00Z"}]
        create(kube, training_sweep("rates"), {"conditions": conditions, "best": {"job": "rates-1"}})
    if "annotate secret" in text:
        kube.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s3-keys"}})
    if "argocd-cm" in text:
        kube.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "argocd"}})
        kube.within("argocd").apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "argocd-cm"}})


@pytest.mark.parametrize("line", cases(line for line in LINES if can_run(line) and "ffdl-system" not in line.text))
def test_a_users_command_runs(line, kube, minio, tmp_path):
    shell = Shell(tmp_path, kube, path=[program("kubectl-ffdl").parent])
    manifest = (CHECKOUT / "tests/fuzz/corpus/import/ffdl.yaml").read_text()
    job = yaml.safe_dump(training_job(script="true"))
    write_files(shell.folder, {"model/train.py": "pass", "job.yaml": job, "manifest.yml": manifest})
    shutil.make_archive(shell.folder / "model", "zip", shell.folder / "model")
    if "examples/" in line.text:
        (shell.folder / "examples").symlink_to(CHECKOUT / "examples")
    texts = [*(text for text in line.before if re.match(r"\w+=\$\(", text)), line.text]
    make_what_it_reads("\n".join(texts), kube, minio)
    shell.run(*map(runnable, texts))


def test_an_administrators_commands_and_the_charts_notes_run(bare, tmp_path):
    version = yaml.safe_load((CHART / "Chart.yaml").read_text())["version"]
    shell = Shell(tmp_path, bare, path=[program("kubectl-ffdl").parent], REGISTRY="localhost/team", VERSION=version)
    shell.run(f"helm package {CHART}", "mkdir build")
    texts = [runnable(line.text) for line in LINES if can_run(line) and "ffdl-system" in line.text]
    install, *rest = sorted(texts, key=lambda text: ("helm install" not in text, "helm uninstall" in text))

    paragraphs = shell.run(install).partition("NOTES:\n")[2].strip().split("\n\n")
    notes = lines_of_script("the notes", "\n".join(each for each in paragraphs if not each.endswith((".", ":"))))
    for line in notes:
        check_text(line.text)
    bare.kubectl("wait", "--for=condition=Established", "crd", "--all")
    assert "hello " in shell.run(*(runnable(line.text) for line in notes if can_run(line)))

    shell.run(*rest[:-1])
    (container,) = bare.within("ffdl-system").get("Deployment", "ffdl-operator")["spec"]["template"]["spec"][
        "containers"
    ]
    assert container["image"] == f"localhost/team/ffdl-operator:{version}"
    shell.run(rest[-1])
    assert not bare.within("ffdl-system").list("Deployment") and bare.get("TrainingJob", "hello")
