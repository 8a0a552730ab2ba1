"""released/ lists exactly the public names: users' manifests, scripts and dashboards depend on each of them.

After adding a name, run these tests with FFDL_RECORD_RELEASED=1, which lists it. Never take one out. Names that only
a rare event shows, such as reasons, are read from the sources. What passes only between our own programs is not listed:
api/test_stored_jobs.py holds what the jobs and pods of the last release need of that.
"""

import json
import os
import re
from functools import reduce
from pathlib import Path

import pytest
import yaml

from harness import CHECKOUT, wait_for
from harness.chart import CHART
from harness.jobs import BUSYBOX
from harness.process import program
from releases import run

LISTS = Path(__file__).parent / "released"
LAUNCHERS = ("Torch", "TensorFlow", "JAX", "XGBoost", "MPI")
C_SOURCES = ("src/**/*.[ch]", "include/**/*.h")
SYSTEM_VARIABLES = {"HOME", "HOSTNAME", "PATH", "PWD", "TMPDIR", "ASAN_OPTIONS"}  # the tier `asan` gives pods the last
FOR_CONTRIBUTORS = {"architecture.md", "contributing.md", "formats.md", "mechanisms.md"}


def recorded(kind):
    return set((LISTS / f"{kind}.txt").read_text().splitlines())


def check(kind, present):
    present = set(present)
    assert present
    assert sorted(recorded(kind) - present) == [], f"these released {kind} are gone"
    if os.environ.get("FFDL_RECORD_RELEASED"):
        (LISTS / f"{kind}.txt").write_text("".join(f"{name}\n" for name in sorted(present)))
    assert sorted(present - recorded(kind)) == [], f"these {kind} are new; list them with FFDL_RECORD_RELEASED=1"


def found_in(pattern, *files):
    found = [each for glob in files for path in CHECKOUT.glob(glob) for each in re.findall(pattern, path.read_text())]
    assert found, f"{files} no longer hold {pattern}"
    return found


def documented(names):
    """Those that the users' pages or the CRDs' descriptions show. The rest are ours to change."""
    pages = [path for path in CHECKOUT.glob("docs/*.md") if path.name not in FOR_CONTRIBUTORS]
    text = "".join(path.read_text() for path in [CHECKOUT / "README.md", *pages, *CHECKOUT.glob("crds/*.yaml")])
    words = set(re.findall(r"(?:ffdl\.dev/[-a-z]+|\w+)", text.replace("_<NAME>", "_NAME")))
    return set(names) & words - SYSTEM_VARIABLES


def quoted_in(text):
    return re.findall(r'"([^"]+)"', text)


def texts_of_array(name, file):
    (body,) = found_in(rf"(?s)\b{name}\[\] = (.*?);", file)
    return quoted_in(body)


def names_in(schema, path, root=None):
    root = root or schema
    if "$ref" in schema:
        yield from names_in(reduce(dict.get, schema["$ref"].split("/")[1:], root), path, root)
    if "items" in schema:
        yield from names_in(schema["items"], path, root)
    if isinstance(schema.get("additionalProperties"), dict):
        yield from names_in(schema["additionalProperties"], f"{path}.*", root)
    yield from (f"{path}={choice}" for choice in schema.get("enum", []))
    if "default" in schema:
        yield f"{path} defaults to {json.dumps(schema['default'])}"
    for name, field in schema.get("properties", {}).items():
        yield f"{path}.{name}"
        yield from names_in(field, f"{path}.{name}", root)


def defaults_that_restart_jobs(present, released):
    """The API server adds a default to stored jobs too, which changes their digest, unless none can have its parent."""
    shaping = texts_of_array("pod_shaping_fields", "src/job/spec/digest.c")
    new = [re.match(r"(TrainingJob/\w+\.spec\.(\w+)\S*) defaults to", name) for name in set(present) - released]
    return sorted(each[1] for each in new if each and each[2] in shaping and each[1].rpartition(".")[0] in released)


@pytest.fixture
def operator():
    """Only one test needs one."""


def test_fields():
    present = []
    for path in CHECKOUT.glob("crds/*.yaml"):
        crd = yaml.safe_load(path.read_text())["spec"]
        present += crd["names"]["shortNames"]
        for version in crd["versions"]:
            present += names_in(version["schema"]["openAPIV3Schema"], f"{crd['names']['kind']}/{version['name']}")
    assert defaults_that_restart_jobs(present, recorded("fields")) == [], "apply these defaults in the operator instead"
    check("fields", present)


@pytest.mark.parametrize(
    ("field", "restarts"),
    [("completeOn", True), ("resources.new", True), ("resources.new.inner", False), ("stallTimeoutSeconds", False)],
)
def test_a_default_that_would_restart_jobs_is_noticed(field, restarts):
    present = [f"TrainingJob/v1.spec.{field} defaults to 1"]
    assert bool(defaults_that_restart_jobs(present, recorded("fields"))) == restarts


def test_phases_reasons_and_conditions():
    defined = found_in(r'#define (PHASE|REASON|TRIAL)_\w+ "(\w+)"', *C_SOURCES)
    present = [f"{kind.lower()} {word}" for kind, word in defined]
    present += [f"reason {name}" for name in found_in(r'\{"(\w+)", WEIGHT_', "src/job/status/reasons.c")]
    for kind, reason in found_in(r'set_condition\(planner, "(\w+)", is_in\(.*?\), (?:"(\w+)")?', "src/job/**/*.c"):
        present += [f"TrainingJob condition {kind}", *([f"reason {reason}"] if reason else [])]
    for arguments in found_in(r"add_condition\(planner, (.*?),", "src/sweep/**/*.c"):
        present += [f"TrainingSweep condition {kind}" for kind in quoted_in(arguments)]
    check("status-words", present)


def test_labels_and_annotations():
    check("labels", documented(found_in(r'"(ffdl\.dev/[-a-z]*[a-z])"', *C_SOURCES)))


def test_routes():
    served = found_in(r'exchange->path, "(/\w+)"', "src/operator/**/*.c")
    pages = found_in(r'(?:section === "|"#/)(\w+)"', "src/dashboard/web/main.tsx")
    addresses = found_in(r"`#/(\w+/.*)`", "src/dashboard/web/data/route.ts")
    pages += [re.sub(r"\$\{\w+\.(\w+)\}", r"<\1>", address) for address in addresses]
    for path in CHECKOUT.glob("src/dashboard/web/pages/*.tsx"):
        keys = re.findall(r'(?:query\.get|\bhas|\bchoose)\("(\w+)"[,)]', path.read_text())
        served += [f"the {path.stem} page: ?{key}" for key in keys]
    check("routes", [*served, *(f"#/{page}" for page in pages)])


def test_alerts():
    rules = yaml.safe_load((CHART / "files/monitoring/alerts.yaml").read_text())
    check("alerts", [rule["alert"] for group in rules["groups"] for rule in group["rules"] if "alert" in rule])


def test_metric_labels():
    families = found_in(r'\{\s*"(ffdl_\w+)",\s*"[^"]*",\s*\{(.*?)\}', "src/operator/**/*.c")
    present = [f"{name} {label}" for name, labels in families for label in quoted_in(labels)]
    histograms = found_in(r'text_format\("(\w+)=.*\n *histogram_write\(.*?"(ffdl_\w+)"', "src/operator/**/*.c")
    check("metric-labels", present + [f"{name} {label}" for label, name in histograms])


def test_variables_in_the_sources():
    """What our programs read, and what only some learners get."""
    names = found_in(r'getenv\("(\w+)"\)', *C_SOURCES) + found_in(r'"(FFDL_[A-Z_]*[A-Z])"', *C_SOURCES)
    check("program-variables", documented(names))


def test_chart_values():
    frameworks = yaml.safe_load((CHART / "values.yaml").read_text())["frameworks"]
    values = names_in(json.loads((CHART / "values.schema.json").read_text()), "")
    check("chart-values", [*values, *(f".frameworks.{name}" for name in frameworks)])


def test_flags():
    def flags(command):
        text = run(program("kubectl-ffdl"), command, "--help")
        for letter, flag, choices in re.findall(r"^ +(?:(-\w), )?(--[-\w]+)(?:(?: |\[=)(\w+(?:\|\w+)+))?", text, re.M):
            spellings = [letter, flag, *(f"{flag}={choice}" for choice in re.findall(r"\w+", choices))]
            yield from (f"kubectl-ffdl {command} {spelling}" for spelling in spellings if spelling)

    completions = run(program("kubectl_complete-ffdl"), "").splitlines()[:-1]
    commands = [line.split("\t")[0] for line in completions]
    present = [f"kubectl-ffdl {command}" for command in commands]
    check("flags", present + [flag for command in commands for flag in flags(command)])


@pytest.mark.chart(metrics={"perJob": True}, queues={"all": {"jobs": 10}}, defaultQueue="all")
@pytest.mark.chart(notifications={"team": {"secretName": "absent"}})
def test_variables_and_metrics(start_operator, submit, host_folder):
    operator = start_operator()
    shared = {"image": BUSYBOX, "data": [{"name": "name", "readOnly": False, "hostPath": {"path": str(host_folder)}}]}

    def start(launcher, then="", learners=1):
        # From /proc, so that the shell's own variables are not among them.
        script = f'[ $FFDL_RANK != 0 ] || cp /proc/$$/environ "$DATA_DIR/{launcher}"\n{then}'
        return submit(launcher.lower(), framework={"launcher": launcher}, script=script, learners=learners, **shared)

    def variables(launcher):
        entries = (host_folder / launcher).read_text().split("\0")
        return documented(entry.partition("=")[0] for entry in entries)

    start("None", """echo '{"step": 1, "totalSteps": 2, "loss": 3}' >>"$FFDL_METRICS_FILE"; sleep 300""")
    for job in [start(launcher, learners=2) for launcher in LAUNCHERS]:
        job.wait_for("Completed")
    scraped = wait_for("its series", lambda: operator.get("/metrics")[1], lambda text: 'metric="loss"' in text)

    own = [f"{launcher}: {name}" for launcher in LAUNCHERS for name in variables(launcher) - variables("None")]
    check("variables", [*variables("None"), *own])
    check("metrics", re.findall(r"^# TYPE (.*)", scraped, re.MULTILINE))
