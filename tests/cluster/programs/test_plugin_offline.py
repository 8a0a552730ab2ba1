"""What `kubectl ffdl` does with no cluster: flags, files, packing code, help and completion."""

import base64
import io
import json
import os
import random
import re
import subprocess
import tarfile
import zipfile

import pytest
import yaml

from harness import CHECKOUT, holds_for, program
from plugin_kit import Plugin, write_files

DRY = ["submit", "--dry-run", "--name=job", "--image=i", "--script=s"]
JOB = """apiVersion: ffdl.dev/v1
kind: TrainingJob
metadata: {name: mnist}
spec:
  image: trainer
  script: |
    echo one
    echo two
  env: [{name: RATE, value: "0.1"}, {name: KEPT, value: "on"}]
  backoffLimit: 2
"""


@pytest.fixture
def plugin(tmp_path):
    return Plugin(tmp_path)


def packed(plugin, code):
    config_map, job = plugin.json(*DRY, "--code", code)["items"]
    assert job["spec"]["code"] == {"configMap": {"name": config_map["metadata"]["name"]}}
    ((key, content),) = config_map["binaryData"].items()
    return key, base64.b64decode(content)


def members(plugin, code):
    with tarfile.open(fileobj=io.BytesIO(packed(plugin, code)[1])) as tar:
        return {each.name: each for each in tar if not each.isdir()}


def test_flags_alone_make_a_job(plugin):
    flags = """--framework pytorch:2.5 --learners 2 --gpus=1 --cpu 500m --memory 4Gi -e A=b=c --after first
        --data s3://sets/a=b/ --data test=pvc://sets --data more=hf://datasets/own/set@v1 --results NFS://host:/runs
        --code git+https://example.com/a/b.git@main --s3-secret keys --set checkpoint.restore=Latest
        --data gs=gs://sets/b --gcs-secret key --data az=az://team/sets/c/d --azure-endpoint http://h/team"""
    job = plugin.json("submit", "--dry-run=client", *flags.split(), "--", "python", "-u", "--help", "")
    assert re.fullmatch("job-[a-z0-9]{5}", job["metadata"]["name"])
    assert job["spec"] == {
        "framework": {"name": "pytorch", "version": "2.5"},
        "learners": 2,
        "resources": {"gpus": 1, "cpu": "500m", "memory": "4Gi"},
        "env": [{"name": "A", "value": "b=c"}],
        "after": [{"name": "first"}],
        "data": [
            {"name": "data", "s3": {"bucket": "sets", "prefix": "a=b/", "secretName": "keys"}},
            {"name": "test", "pvc": {"claimName": "sets"}},
            {"name": "more", "huggingFace": {"repo": "own/set", "revision": "v1", "type": "Dataset"}},
            {"name": "gs", "gcs": {"bucket": "sets", "prefix": "b", "secretName": "key"}},
            {
                "name": "az",
                "azure": {"account": "team", "container": "sets", "prefix": "c/d", "endpoint": "http://h/team"},
            },
        ],
        "results": {"nfs": {"server": "host", "path": "/runs"}},
        "code": {"git": {"url": "https://example.com/a/b.git", "revision": "main"}},
        "checkpoint": {"restore": "Latest"},
        "command": ["python", "-u", "--help", ""],
    }


def test_flags_change_a_file_however_it_was_saved(plugin, tmp_path):
    expected = yaml.safe_load(JOB)
    expected["spec"]["env"][0]["value"] = "0.2"
    del expected["spec"]["backoffLimit"]
    windows = JOB.replace("\n", "\r\n")
    for saved in (JOB.encode(), windows.encode("utf-8-sig"), windows.encode("utf-16"), f"---\n{JOB}\n---\n".encode()):
        flags = ["--dry-run", "--env=RATE=0.2", "--set=backoffLimit="]
        write_files(tmp_path, {"job.yaml": saved})
        assert plugin.json("submit", "job.yaml", *flags) == expected
        assert plugin.json("submit", "-f", "-", *flags, input=saved, text=False) == expected


def test_json_may_spell_a_character_in_two_escapes(plugin):
    job = yaml.safe_load(JOB.replace("echo one", "echo 🚀"))
    assert plugin.json("submit", "-f", "-", "--dry-run", input=json.dumps(job)) == job


def test_a_dry_run_prints_the_namespace_that_was_named(plugin, tmp_path):
    write_files(tmp_path, {"code/a": "", "job.yaml": JOB.replace("mnist", "mnist, namespace: vision")})
    printed = plugin.json(*DRY, "--code=code", "-n", "team")["items"]
    assert [each["metadata"]["namespace"] for each in printed] == ["team", "team"]
    printed = plugin.json("submit", "job.yaml", "--code=code", "--dry-run")["items"]
    assert [each["metadata"]["namespace"] for each in printed] == ["vision", "vision"]
    assert "one at a time" in plugin.refusal("submit", "job.yaml", "--dry-run", "-n", "team")


def test_yaml_output_keeps_text_that_looks_like_something_else(plugin):
    words = [
        "on",
        "No",
        "1.0",
        "010",
        "1e3",
        "12:30",
        "~",
        "",
        " a ",
        "a: b",
        "#",
        "-",
        "two\n lines\n\n",
        "\x1b[2J",
        "é",
    ]
    printed = plugin("submit", "--dry-run", "--image=i", "--set=a=1e-05", "-oyaml", "--", *words).stdout
    assert yaml.safe_load(printed)["spec"] == {"image": "i", "a": 1e-05, "command": words}
    assert "\x1b" not in printed


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        ("submt", 2, 'unknown command "submt"'),
        ("logs", 2, "name a TrainingJob"),
        ("logs a --tail=few", 2, "--tail must be a whole number"),
        ("logs a --learner", 2, "--learner needs a value"),
        ("metrics a -o xml", 2, "one of table|csv|json|yaml"),
        ("logs a --folow", 2, "unknown flag --folow"),
        ("logs a --follow=yes", 2, "--follow takes no value"),
        ("logs a --output=", 2, "one of json|yaml"),
        ("submit --image i python train.py", 2, "put -- before"),
        ("submit --image i --code .", 1, "command after --"),
        ("submit --framework pytorch", 1, "command after --"),
        ("submit --image i --script s --data ./local", 1, "no address of a store"),
        ("submit --image i --script s --env A", 1, "--env: write NAME=VALUE"),
        ("submit --image i --script s --code absent", 1, "No such file"),
        ("submit --image i --script s --code /dev/zero", 1, "no folder or regular file"),
        ("submit --image i --script s --secret keys", 1, "you may mean --s3-secret"),
        ("submit --image i --script s --dry-run=none", 1, "no kubeconfig"),
        ("submit", 1, "name a file, or give --image"),
        ("submit a -f b", 1, "name one file"),
        ("submit --image i --script s --all", 1, "--all goes with --follow"),
        ("submit --image i --script s -- true", 1, "not both"),
        ("submit --image i --script s --data pvc://a --data pvc://b", 1, "name each source"),
        ("submit --image i --script s --data s3://b --gcs-secret keys", 1, "go with a gs:// address"),
        ("submit --image i --script s --results az://container", 1, "az://ACCOUNT/CONTAINER/PREFIX"),
        ("submit --image i --script s --s3-secret keys", 1, "go with an s3:// address"),
        ("submit --image i --script s --code .", 1, "holds no files"),
        ("import", 1, "name an FfDL manifest"),
        ("submit .", 1, "give code with --code"),
        ("submit /dev/null", 1, "it is empty"),
        ("submit /dev/zero", 1, "over the limit"),
        ("download a ../b", 1, "no path within the results"),
        ("logs a", 1, "no kubeconfig"),
    ],
)
def test_mistakes_are_named(plugin, words, code, message):
    assert message in plugin.refusal(*words.split(), code=code)


MANIFEST = "framework: {name: caffe}\n"
SWEEP = "apiVersion: ffdl.dev/v1\nkind: TrainingSweep\nspec: {}\n"


@pytest.mark.parametrize(
    ("words", "text", "message"),
    [
        ("submit", "spec: {}", "lacks `apiVersion` or `kind`"),
        ("submit", JOB.replace("/v1", "/v2"), "not ffdl.dev/v2"),
        ("submit", JOB.replace("\n  ", "\n").replace("\n  ", "\n#"), "check its indentation"),
        ("submit", SWEEP, "no spec.template.spec"),
        ("submit", f"{MANIFEST}---\n{MANIFEST}", "one YAML document"),
        ("submit", f"{JOB}---\napiVersion: v1\nkind: Pod", "create the Pod with `kubectl apply`"),
        ("submit", f"{JOB}---\napiVersion: v1\nkind: Secret", "Secret needs a metadata.name"),
        ("submit --gpus=1", f"{JOB}---\n{JOB}", "flags change one job"),
        ("submit --follow", f"{JOB}---\n{JOB}", "--follow takes one TrainingJob"),
        ("import", JOB, "no FfDL manifest"),
    ],
    ids=lambda value: value[:20],
)
def test_mistakes_in_a_file_are_named(plugin, words, text, message):
    assert message in plugin.refusal(*words.split(), "-", input=text)


def test_the_limits_on_code_and_ignore_files_are_named(plugin, tmp_path):
    write_files(tmp_path, {"deep/" + "a/" * 101 + "file": "", "many/.ffdlignore": "a\n" * 10001})
    assert "100 levels" in plugin.refusal(*DRY, "--code=deep")
    assert "limit of 10,000 patterns" in plugin.refusal(*DRY, "--code=many")


def test_output_that_cannot_be_written_is_a_failure(plugin):
    with open("/dev/full", "w") as full:
        done = subprocess.run(plugin.command(*DRY), stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and "No space left" in done.stderr


def test_ignore_files_mean_what_they_do_to_git(plugin, tmp_path):
    names = ["a", "b", "ab", "a.py", "c d", "#x"]
    parts = ["a", "b", "*", "**", "a*", "*.py", "?b", "[ab]", "[!a]", "c\\ d", "\\#x"]
    for seed in range(25):
        chance = random.Random(seed)
        top = tmp_path / str(seed)
        folders = [f"{one}/{two}" for one in ("a", "b") for two in ("a", "ab")]
        files = {f"{folder}/{name}": "" for folder in folders for name in chance.sample(names, 3)}
        files |= {"a/a.py": "", "a/b": "", "b/c d": "", "a/.ffdlignore": "!.ffdlignore"}
        for folder in ("", "a/", "a/ab/"):
            lines = [
                chance.choice(["", "", "!", "/", "!/", "#"])
                + "/".join(chance.choices(parts, k=chance.randint(1, 3)))
                + chance.choice(["", "", "/", " "])
                for _ in range(3)
            ]
            files[f"{folder}.gitignore"] = "\n".join([*lines, *(["!/a"] if not folder else [])])
        write_files(top, files)
        subprocess.run(["git", "init", "-q", "--template=", top], env=plugin.env, check=True)
        listed = subprocess.check_output(
            ["git", "ls-files", "-zo", "--exclude-standard"], cwd=top / "a", env=plugin.env
        )
        assert set(members(plugin, top / "a")) == set(listed.decode().split("\0")[:-1]) | {".ffdlignore"}, seed


def test_gits_own_excludes_and_tracked_files_count_in_a_linked_work_tree(plugin, tmp_path):
    def git(*words):
        identity = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
        subprocess.run(
            ["git", *identity, *words], cwd=tmp_path / "main", env=plugin.env, check=True, capture_output=True
        )

    write_files(tmp_path, {"main/.gitignore": "lib/\n", "main/lib/deep/kept.py": "", "excludes": ".env\n"})
    git("init", "--template=")
    git("config", "--global", "core.excludesFile", "~/excludes")
    git("add", "--force", ".")
    git("commit", "-m", "first")
    git("worktree", "add", "../linked")
    write_files(tmp_path, {"main/.git/info/exclude": "*.pem\n"})
    write_files(tmp_path / "linked", dict.fromkeys([".env", "key.pem", "lib/built", "lib/deep/built", "new.py"], ""))
    assert list(members(plugin, "linked")) == [".gitignore", "lib/deep/kept.py", "new.py"]
    plugin.env["PATH"] = str(tmp_path / "no-git")
    assert list(members(plugin, "main")) == [".gitignore"]


def test_a_dotenv_file_goes_only_when_it_is_asked_for(plugin, tmp_path):
    code = tmp_path / "code"
    write_files(code, {"train.py": "", "conf/.env": "HF_TOKEN=hf_secret"})
    refusal = plugin.refusal("submit", "--dry-run", "--image", "i", "--code", code, "--", "true")
    assert "conf/.env may hold secrets" in refusal and "hf_secret" not in refusal
    for rule, is_packed in (".env", False), ("!.env", True):
        write_files(code, {".ffdlignore": rule})
        assert ("conf/.env" in members(plugin, code)) == is_packed


def test_a_submodule_goes_by_its_own_ignore_files(plugin, tmp_path):
    outer = {".gitignore": "data/\n", ".ffdlignore": "docs/\n.*ignore\n", "data/big": "", "zoo/data/big": ""}
    inner = {".gitignore": "*.so\n", "data/loader.py": "", "built.so": "", "kept.so": "", "docs/page": "", "key": ""}
    for folder, files in (("code", outer), ("code/timm", inner)):
        write_files(tmp_path / folder, files)
        subprocess.run(["git", "init", "-q", "--template=", tmp_path / folder], env=plugin.env, check=True)
    subprocess.run(["git", "add", "--force", "kept.so"], cwd=tmp_path / "code/timm", env=plugin.env, check=True)
    write_files(tmp_path, {"code/timm/.git/info/exclude": "/key\n"})
    assert list(members(plugin, "code")) == ["timm/data/loader.py", "timm/kept.so"]


def test_code_packs_the_same_each_time_with_its_modes_and_links(plugin, tmp_path):
    files = {"run.sh": "", "lib/é.py": "", "kept.ckpt": "", "old.ckpt": "", "data/x": "", ".git/HEAD": ""}
    ignores = {".gitignore": "*.ckpt\r\n".encode("utf-16"), ".ffdlignore": "\ufeffdata/\r\n!kept.ckpt\r\n.*ignore"}
    code = write_files(tmp_path / "code", files | ignores)
    (code / "run.sh").chmod(0o700)
    (code / "lib/run").symlink_to("../run.sh")
    (code / "lib/top").symlink_to("..")
    (code / "self").symlink_to(".")
    os.mkfifo(code / "fifo")
    found, first = members(plugin, "code/"), packed(plugin, code)
    assert list(found) == ["kept.ckpt", "lib/run", "lib/top", "lib/é.py", "run.sh", "self"]
    assert (found["run.sh"].mode, found["lib/run"].linkname) == (0o755, "../run.sh")
    os.utime(code / "run.sh", (1, 1))
    assert packed(plugin, code) == first
    assert list(members(plugin, code / "run.sh")) == ["run.sh"]
    (code / "keys").symlink_to("../.ssh")
    assert "name it in .ffdlignore" in plugin.refusal(*DRY, "--code", code)


def test_an_archive_goes_as_it_is(plugin, tmp_path):
    with zipfile.ZipFile(tmp_path / "my model.ZIP", "w") as archive:
        archive.writestr("train.py", "")
    assert packed(plugin, "my model.ZIP") == ("code-my-model.ZIP", (tmp_path / "my model.ZIP").read_bytes())
    write_files(tmp_path, {"page.zip": "<html>"})
    with (tmp_path / "big.zip").open("wb") as sparse:
        sparse.truncate(2**28 + 1)
    assert "no zip or tar archive" in plugin.refusal(*DRY, "--code=page.zip")
    assert "s3://BUCKET/code.zip" in plugin.refusal(*DRY, "--code=big.zip")


def test_large_code_is_left_for_an_upload_and_too_much_names_its_largest_parts(plugin, tmp_path):
    noise = random.Random(1).randbytes
    write_files(tmp_path, {"code/train.py": "pass", "code/data/a": noise(700000), "code/data/b": noise(700000)})
    job = plugin.json(*DRY, "--code=code")
    assert job["spec"]["code"]["upload"]["file"] == "code.tar.gz"
    assert "again with --code" in plugin.refusal("submit", "-f", "-", input=json.dumps(job))
    sweep = job | {"kind": "TrainingSweep", "spec": {"template": {"spec": {}}}}
    assert "a sweep has no store" in plugin.refusal("submit", "-f", "-", "--code=code", input=json.dumps(sweep))
    with (tmp_path / "code/weights").open("wb") as sparse:
        sparse.truncate(2**40)
    assert re.search(r"256 MiB.*\n.*1\.0 TiB  weights\n.*1\.3 MiB  data/\n", plugin.refusal(*DRY, "--code=code"))


def test_a_markdown_fence_is_named(plugin):
    for command in (["submit", "-f", "-"], ["import", "-"]):
        assert "line 1: ``` is a Markdown code fence" in plugin.refusal(*command, input=f"```yaml\n{JOB}```\n")


def test_kubectl_finds_the_plugin_and_its_completion(plugin):
    env = plugin.env | {"PATH": f"{program('kubectl-ffdl').parent}:{os.environ['PATH']}"}

    def kubectl(*words):
        return subprocess.run(["kubectl", *words], env=env, capture_output=True, text=True, check=True).stdout

    def complete(*words):
        return [line.split("\t")[0] for line in kubectl("__complete", "ffdl", *words).splitlines()]

    assert "Plugin:" in kubectl("ffdl", "version", "--client")
    assert complete("su") == ["submit", "suspend", ":4"]
    assert complete("logs", "job", "--fo") == ["--follow", ":4"]
    assert complete("metrics", "-o", "") == ["table", "csv", "json", "yaml", ":4"]
    assert complete("submit", "--code", "") == [":0"]


def test_every_command_has_examples_and_the_manual_names_every_flag(plugin):
    manual = (CHECKOUT / "docs/plugin.md").read_text()
    commands = re.findall(r"^  ([a-z]+)  ", plugin("--help").stdout, re.MULTILINE)
    assert len(commands) == 17
    for command in commands:
        text = plugin("help", command).stdout
        assert f"\n  kubectl ffdl {command}" in text.partition("Examples:")[2]
        flags = re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", text, re.MULTILINE)
        assert [flag for flag in flags if flag not in manual] == []


def test_a_reader_pod_lasts_while_a_log_is_followed_and_ends_once_the_plugin_is_gone(tmp_path):
    log = write_files(tmp_path, {"job/learner-1/log": "one\n"}) / "job/learner-1/log"
    request = {"version": 1, "volume": str(tmp_path), "folder": "job", "paths": ["learner-1"], "namePrefix": "log"}
    request |= {"follows": True, "lockFile": str(tmp_path / "lock")}
    export = [program("ffdl-helper"), "export"]
    with subprocess.Popen(
        [*export, "read", json.dumps(request)], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as read:
        assert b"one\n" in read.stdout
        waiting = subprocess.Popen([*export, "wait", tmp_path / "lock", "1"])
        with log.open("a") as appended:
            appended.write("two\n")
        assert b"two\n" in read.stdout
        holds_for(1.5, "the pod waits", lambda: waiting.poll() is None)
        read.stdin.close()
        assert json.loads(read.stdout.readlines()[-1]) == {"event": "done"}
    assert waiting.wait(30) == 0
