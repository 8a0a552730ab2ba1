"""Checks, without running a command of the manual, that what it names exists. Each program needs a rule."""

import functools
import os
import re
import subprocess
import sys

from harness import CHECKOUT, program
from harness.manual import commands_in, without_assignments

OWN_PATH = re.compile(r"(?:\.ci|crds|deploy|docs|examples|include|src|tests)/[-\w./*]*")
PROGRAMS = ("ffdl-operator", "ffdl-helper", "ffdl-agent", "kubectl-ffdl")
TEST_FOLDERS = {"api": ("api", "programs"), "slow": ("api", "programs", "nodes")}


@functools.cache
def output_of(*command):
    environment = os.environ | {"PYTHONPATH": str(CHECKOUT / "tests/cluster"), "LC_ALL": "C"}
    done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def split_at_dashes(words):
    return (words[: words.index("--")], words[words.index("--") + 1 :]) if "--" in words else (words, [])


def is_placeholder(word):
    return word.rstrip("…").isupper()


def assert_listed(word, usage):
    assert re.search(rf"(?<![-\w]){re.escape(word)}(?![-\w])", usage), f"{word} is not in:\n{usage}"


def check_flags(words, usage):
    for word in words:
        if re.match(r"--?\w", word):
            assert_listed(word.partition("=")[0] if word.startswith("--") else word[:2], usage)


def check_usage(words, usage):
    """A word that follows a flag is taken for its value."""
    check_flags(words, usage)
    for previous, word in zip(["", *words], words, strict=False):
        if re.fullmatch(r"[a-z][-\w]*", word) and not previous.startswith("-"):
            assert_listed(word, usage)


def own_parser(name, words):
    """The program reads the whole line before it prints its help. A flag that lacks its value takes the first."""
    output_of(name, *split_at_dashes(words)[0], "--help", "--help")


def own_help(name, words):
    check_flags(words, output_of(name, "--help"))


def foreign(name, words):
    """The tests do not have this program, so only the project's files among its words are checked."""


def kubectl(name, words):
    if words[:1] == ["ffdl"]:
        own_parser(program("kubectl-ffdl"), words[1:])
    elif words[:1] != ["krew"]:
        own_parser(name, words)


def script(name, words):
    """Its usage is the indented lines of the comment at its top."""
    assert os.access(CHECKOUT / name, os.X_OK), f"{name} cannot be run"
    header = re.match(r"(?:#.*\n)*", (CHECKOUT / name).read_text())[0]
    check_usage(words, "\n".join(re.findall(r"^#   .*", header, re.MULTILINE)))


def cluster(name, words):
    if words[:1] == ["run"]:
        words, inner = words[:1], words[1:]
        check_command(inner)
    script(name, words)


def tools(name, words):
    groups, inner = split_at_dashes(words)
    for group in groups:
        assert is_placeholder(group) or (CHECKOUT / f"deploy/local/tool-groups/{group}.sh").exists(), group
    check_command(inner)


def run_tests(name, words):
    tiers, options = split_at_dashes(words)
    script(name, tiers)
    check_flags(options, output_of(sys.executable, "-m", "pytest", "--help") if options else "")
    if "-k" in options:
        folders = {folder for tier in tiers for folder in TEST_FOLDERS.get(tier, ["nodes"])}
        files = [path for folder in folders for path in CHECKOUT.glob(f"tests/cluster/{folder}/test_*.py")]
        names = " ".join(each for path in files for each in [path.name, *re.findall(r"def (\w+)", path.read_text())])
        for word in set(re.findall(r"\w+", options[options.index("-k") + 1])) - {"and", "or", "not"}:
            assert word in names, f"no test of {tiers} is named after {word}"


def bench(name, words):
    check_usage(words, output_of(sys.executable, CHECKOUT / "tests/bench/rows.py", "--help"))


def check_target(name):
    tests = [path.relative_to(CHECKOUT / "tests/unit") for path in CHECKOUT.glob("tests/unit/**/test_*.c")]
    units = ["_".join(("test", *path.parent.parts, path.stem[5:])) for path in tests]
    fuzzers = [path.stem for path in CHECKOUT.glob("tests/fuzz/fuzz_*.c")]
    assert name in (*PROGRAMS, *units, *fuzzers, "fuzz_NAME"), f"nothing builds {name}"


def built(name, words):
    name = name.rpartition("/")[2]
    check_target(name)
    if name in PROGRAMS:
        check_flags(words, output_of(program(name), "--help"))


def cmake(name, words):
    # Its help lists the flags of --build and --install only when those are given wrongly.
    mode = words[:1] if words[:1] in (["--build"], ["--install"]) else ["--help"]
    done = subprocess.run([name, *mode], capture_output=True, text=True)
    check_flags(words, done.stdout + done.stderr)
    for previous, word in zip(["", *words], words, strict=False):
        if previous in ("-t", "--target"):
            check_target(word)
        elif option := re.match(r"-D(FFDL_\w+)", word):
            assert_listed(option[1], (CHECKOUT / "CMakeLists.txt").read_text())


def shell(name, words):
    if "-c" in words:
        check_text(words[words.index("-c") + 1])


def wrapper(name, words):
    check_command(words[1:] if words[:1] == ["--args"] else words)


RULES = {
    "kubectl": kubectl,
    "helm": own_parser,
    "cmake": cmake,
    "deploy/local/cluster": cluster,
    "deploy/local/tools": tools,
    "tests/run": run_tests,
    "tests/bench/run": bench,
    **dict.fromkeys(["sh", "bash"], shell),
    **dict.fromkeys(["sudo", "env", "gdb"], wrapper),
    **dict.fromkeys(["cat", "gzip", "ln", "ls", "mkdir", "sed", "sha256sum", "tail", "tar"], own_help),
    **dict.fromkeys(
        ["apt-get", "aws", "az", "cd", "ctr", "docker", "gcloud", "kind", "python3", "skopeo", "ssh"], foreign
    ),
}


def rule_for(name):
    return RULES.get(name) or (script if OWN_PATH.fullmatch(name) else built if name.startswith("build/") else None)


def check_path(word):
    if found := OWN_PATH.fullmatch(word.rpartition("=")[2]):
        assert any(CHECKOUT.glob(found[0].rstrip("/"))), f"there is no {found[0]}"


@functools.cache
def check_variable(name):
    command = ["grep", "-rqwI", "--exclude=test_manual.py", name, "deploy", "src", "tests"]
    assert subprocess.run(command, cwd=CHECKOUT).returncode == 0, f"nothing reads the variable {name}"


def check_command(words):
    command = without_assignments(words)
    if not command:
        return
    for assignment in words[: -len(command)]:
        check_variable(assignment.partition("=")[0])
    for word in words:
        check_path(word)
    rule = rule_for(command[0])
    assert rule, f"no rule covers {command[0]}; add one to command_rules.py"
    rule(command[0], command[1:])


def check_text(text):
    for words in commands_in(text):
        check_command(words)
