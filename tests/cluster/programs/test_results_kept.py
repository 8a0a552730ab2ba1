"""Results are what the command left."""

import shutil
import subprocess
from pathlib import Path

import pytest

from checkpoint_kit import OTHER_USERS
from harness import wait_for
from pod import PREPARE, TRAINING_ID, as_user, in_own_mounts, open_folder, peer
from results_kit import everywhere, leave, lose_the_disks, uploaded
from storage_kit import files_in, final_trouble

pytest_plugins = ["s3", "storage_kit", "results_kit"]

MAKE_ALL_KINDS = """mkdir -m 750 empty; mkdir run; echo -n w > run/tool; chmod 700 run/tool; ln -s run/tool latest
    touch -d @1500000000 run/tool""".replace("\n", ";")


@everywhere
def test_links_modes_times_and_empty_folders_are_kept(crew):
    crew.start(users=OTHER_USERS if crew.home != "volume" else (None, None))
    crew.tell(0, MAKE_ALL_KINDS)
    crew.finish()
    found = crew.exported(folders=True)
    assert (found["run/tool"].content, found["run/tool"].mode, found["run/tool"].modified) == (b"w", 0o700, 1500000000)
    assert (found["latest"].content, found["empty"].content, found["empty"].mode) == ("run/tool", None, 0o750)
    assert crew.results() == {"run/tool": b"w", "latest": "run/tool"}, "an earlier plugin is told of no folder"


@uploaded
def test_deletions_and_changes_of_kind_are_passed_on(crew, job):
    job.store.put({f"{TRAINING_ID}/foreign": b"not ours"})
    crew.start()
    crew.tell(0, "echo draft | tee model gone linked; mkdir runs; echo 1 > runs/a; ln -s gone pointer")
    job.await_stored("model", "gone", "linked", "runs/a")
    crew.tell(0, "rm -r model gone linked runs pointer; mkdir model; echo -n final | tee model/weights runs")
    crew.tell(0, "ln -s runs linked")
    files = {"model/weights": b"final", "runs": b"final", "foreign": b"not ours"}
    wait_for("the changes to be stored", lambda: job.store.get(f"{TRAINING_ID}/gone") is None)
    crew.finish()
    assert job.results_only() == files
    assert crew.results() == files | {"linked": "runs"}


def test_a_change_that_keeps_the_size_and_the_time_is_noticed(crew, job):
    crew.start()
    crew.tell(0, "echo -n AAAA > best; touch -d @1500000000 best")
    job.await_stored("best")
    crew.tell(0, "echo -n BBBB > best; touch -d @1500000000 best")
    crew.finish()
    assert crew.results() == {"best": b"BBBB"}


@uploaded
def test_a_new_pod_or_workspace_goes_on_with_what_was_stored(crew, job, proxy):
    job.results = job.store.place(TRAINING_ID, endpoint=proxy.endpoint)
    crew.start(users=OTHER_USERS)
    crew.tell(0, f'{MAKE_ALL_KINDS}; echo 1 | tee -a run/rows.tsv stale; echo -n made > "$MODEL_DIR/out"')
    crew.finish("exit 1")
    leave(crew)
    for folder in (crew.volume, crew.shared_scratch):
        shutil.rmtree(folder, ignore_errors=True)
    crew.replace(0)
    crew.restart()
    crew.tell(0, "echo 2 >> run/rows.tsv; rm stale; test -x latest -a -d empty || echo lacking > complaint")
    crew.tell(0, "chmod 640 run/rows.tsv && chmod 750 run || echo not ours > complaint")
    crew.finish()
    assert crew.results() == {
        "run/rows.tsv": b"1\n2\n",
        "run/tool": b"w",
        "latest": "run/tool",
        "learner-1/workdir/out": b"made",
    }
    tool = crew.exported()["run/tool"]
    assert (tool.mode, tool.modified) == (0o700, 1500000000)
    assert len([request for request in proxy.requests if request.method == "PUT" and "/run/tool" in request.path]) == 1


@pytest.mark.parametrize("crew", ["workspace"], indirect=True)
@pytest.mark.parametrize("awaited", ["/model", "/.ffdl/results/learner-1/1"])
def test_a_restore_that_is_cut_short_deletes_nothing(crew, job, proxy, awaited):
    job.results = job.store.place(TRAINING_ID, endpoint=proxy.endpoint)
    crew.start()
    crew.tell(0, "echo -n weights > model; ln -s model latest")
    crew.finish("exit 1")
    lose_the_disks(crew)
    proxy.fault = lambda request: "503" if request.method == "GET" and request.path.endswith(awaited) else None
    crew[0].until("loaded")
    crew[0].sync({"attempt": 2, "step": PREPARE, "roster": "roster-2", "peers": [peer()]})
    wait_for("the download to be tried", lambda: any(request.fault for request in proxy.requests))
    crew[0].kill()
    proxy.fault = lambda request: None
    crew.store_pod().until("stored")
    assert crew.results() == {"model": b"weights", "latest": "model"}


@everywhere
def test_a_link_into_a_new_pods_empty_scratch_deletes_nothing(crew):
    links = "J=$JOB_STATE_DIR; mkdir $J/empty; ln -sfn $J/empty $J/dangling $J/file ."
    crew.start()
    crew.tell(0, f"{links}; mkdir $J/dangling; echo -n 1 | tee empty/a dangling/a file")
    crew.finish("exit 1")
    lose_the_disks(crew)
    crew.restart()
    crew.tell(0, f"{links}; touch empty/passing")
    crew.finish("exit 1")
    crew.restart()
    crew.tell(0, "rm empty/passing")
    crew.finish()
    assert crew.results() == {"empty/a": b"1", "dangling/a": b"1", "file": b"1"}


def test_what_a_new_pod_has_no_room_for_stays_stored_and_is_not_overwritten(crew, job):
    crew.start()
    crew.tell(0, "head -c 3000000 /dev/zero | tee model > rows.bin; echo 1 > small.csv")
    crew.finish("exit 1")
    crew[0].kill()
    small = open_folder(job.scratch / "small")
    job.setup["resultDir"] = str(small / TRAINING_ID)
    with subprocess.Popen(
        [*in_own_mounts(f"mount -t tmpfs -o size=2m none {small}"), "sh", "-c", "echo; exec cat"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as disk:
        disk.stdout.readline()
        enter = ["nsenter", f"--mount=/proc/{disk.pid}/ns/mnt"]
        crew.options = {"wrap_agent": enter, "wrap_helper": enter}
        crew.replace(0)
        crew.restart()
        warnings = crew.finish("echo 2 >> small.csv; echo -n more >> rows.bin; exit")
    assert "learner-1/earlier/2/rows.bin" in warnings["ResultsIncomplete"]
    assert crew.results() == {
        "model": bytes(3000000),
        "small.csv": b"1\n2\n",
        "rows.bin": b"more",
        "learner-1/earlier/2/rows.bin": bytes(3000000),
    }


def test_the_log_that_an_earlier_version_stored_is_continued(job):
    earlier = {
        "learner-1/training-log.txt": b"earlier\n",
        "model": b"1",
        ".ffdl/attempt.json": b'{"version":1,"attempt":1}',
    }
    job.store.put({f"{TRAINING_ID}/{path}": content for path, content in earlier.items()})
    job.pod("echo later").run(2)
    assert job.stored()["learner-1/training-log.txt"].startswith(b"earlier\n") and job.stored()["model"] == b"1"


@pytest.mark.parametrize("crew", ["workspace"], indirect=True)
def test_the_workspace_of_an_earlier_version_is_taken_as_it_is(crew, job):
    job.store.put({f"{TRAINING_ID}/kept": b"old"})
    for folder in (crew.volume, crew.volume / ".ffdl"):
        open_folder(folder)
    (crew.volume / ".ffdl/uploads").write_bytes(b"ffdl-uploads 1\nS 0000000000000001 0000000000000002 kept\0")
    (crew.volume / "kept").write_bytes(b"new")
    crew.attempt = 1
    crew.start()
    crew.finish()
    assert crew.results() == {"kept": b"new"}


def test_one_bad_tree_is_named_and_the_rest_is_stored(crew, job):
    crew.start()
    crew.tell(0, f"mkdir -p {'d/' * 105}; echo -n 1 | tee a d/b z; exit", wait=False)
    trouble = final_trouble(crew[0])
    assert trouble["reason"] == "StoreFailed" and "d/d/d" in trouble["message"] and "nested" in trouble["message"]
    assert job.results_only() == {"a": b"1", "d/b": b"1", "z": b"1"}


@everywhere
def test_a_link_into_the_scratch_is_stored_with_its_content_and_no_other_is(crew, job):
    secret = Path(job.results["secretDir"]) / "AWS_SECRET_ACCESS_KEY"
    crew.start(users=OTHER_USERS)
    crew.tell(0, "J=$JOB_STATE_DIR; mkdir -m 700 $J/out; (umask 077; echo -n weights > $J/out/model.pt)")
    crew.tell(0, f"ln -s {secret} $J/out/key; ln -s $J/out $J/out/loop; ln -s out/model.pt $J/hop; ln -s ring $J/ring")
    crew.tell(0, f"ln -s {secret.parent} $J/keys; mkdir $J/mounted; ln -s $J/out model; ln -s $J/hop chained")
    crew.tell(
        0, f"ln -s {secret} direct; ln -s $J/keys/{secret.name} around; ln -s $J/ring ring; ln -s $J/mounted data"
    )
    scratch = crew[0].job_dir
    crew.finish()
    assert crew.results() == {
        "model/model.pt": b"weights",
        "model/key": str(secret),
        "model/loop": "../model",
        "chained": b"weights",
        "direct": str(secret),
        "around": f"{scratch}/keys/{secret.name}",
        "ring": f"{scratch}/ring",
        "data": f"{scratch}/mounted",
    }


def test_a_link_to_data_below_the_scratch_stays_a_link(job, scratch):
    data = open_folder(scratch / "job") / "data"
    job.store.put({"images/a": b"data"})
    job.setup["data"] = [{"name": "data train", "from": job.store.place("images"), "to": str(data)}]
    job.pod(f'ln -s {data} {data}/a {data.parent} "$RESULT_DIR"', job_dir=data.parent).run()
    assert b"data" not in job.results_only().values()


@everywhere
def test_a_restart_in_place_finds_the_link_that_it_left(crew):
    crew.start(users=OTHER_USERS)
    crew.tell(0, "mkdir $JOB_STATE_DIR/out; ln -s $JOB_STATE_DIR/out model; echo -n 1 | tee model/a model/b")
    crew.finish("exit 1")
    assert crew.results() == {"model/a": b"1", "model/b": b"1"}
    crew.restart()
    crew.tell(0, "test -L model && rm model/a && echo -n 2 > $JOB_STATE_DIR/out/b")
    crew.finish()
    assert crew.results() == {"model/b": b"2"}


def can(user, how, path):
    return subprocess.run([*as_user(user), "test", how, path]).returncode == 0


@everywhere
@pytest.mark.parametrize("patterns", [None, ["/.cache/"]])
def test_only_what_is_stored_is_opened_and_only_to_the_helper(crew, job, patterns):
    job.setup |= {"hasResultsExclude": True, "resultsExclude": patterns} if patterns else {}
    crew.start(users=OTHER_USERS)
    scratch = crew[0].job_dir
    crew.tell(0, "J=$JOB_STATE_DIR; mkdir -m 755 runs; ln -s $J/way/hop runs/out; umask 077; cd $J; mkdir .ssh out way")
    crew.tell(0, 'cd $J; ln -s ../out way/hop; touch .ssh/key way/other out/a; cd "$MODEL_DIR"; mkdir .cache')
    crew.tell(0, 'cd "$MODEL_DIR"; touch .cache/token private; (umask 022; touch public)')
    crew.end(0, "exit 1")
    leave(crew)
    for path in (".ssh", ".ssh/key", "way/other", "model-code/.cache", "model-code/.cache/token"):
        assert (scratch / path).stat().st_mode & 0o77 == 0, path
    assert can(4321, "-r", scratch / "model-code/public") and not can(4321, "-r", scratch / "model-code/private")
    modes = {"runs/out/a": 0o600, "learner-1/workdir/private": 0o600, "learner-1/workdir/public": 0o644}
    assert {path: file.mode for path, file in crew.exported().items()} == modes
    if crew.home == "volume":
        assert not any(can(4321, "-w", crew.volume / path) for path in ["runs", "runs/out", *modes])
        assert not can(4321, "-r", crew.volume / "learner-1/workdir/private")
        assert all(can(OTHER_USERS[0], "-r", crew.volume / path) for path in modes)


@uploaded
def test_a_script_of_another_user_can_copy_over_restored_checkpoints(crew):
    crew.start(users=OTHER_USERS)
    crew.tell(0, "mkdir checkpoints/last; echo -n 1 > checkpoints/last/model")
    crew.await_generation(1)
    crew.finish("exit 1")
    lose_the_disks(crew)
    crew.restart()
    crew.tell(0, "echo -n 2 > new; cp -p new checkpoints/last/model && chmod 750 checkpoints/last && rm new")
    crew.finish()
    assert crew.results() == {"checkpoints/last/model": b"2"}


def test_a_reader_takes_checkpoints_from_the_head_and_not_from_the_plain_copies(crew, job):
    crew.start()
    crew.tell(0, "cd checkpoints; echo -n 1 > step-1; ln -s step-1 last")
    crew.finish()
    job.store.put(
        {f"{TRAINING_ID}/checkpoints/{name}": b"of a save that is on its way" for name in ("step-1", "step-2")}
    )
    assert crew.results() == {"checkpoints/step-1": b"1", "checkpoints/last": "step-1"}
    assert list(crew.exported(paths=["checkpoints/step-1"])) == ["checkpoints/step-1"]
    assert crew.exported(paths=[".ffdl/commits"], namePrefix="")


def test_another_job_gets_the_links_execute_bits_and_times(crew, job, new_pod, scratch):
    results = "runs-2030010112/first-0123456789"  # the outer folder too is named like a job's
    job.results = job.store.place(results)
    crew.start()
    crew.tell(0, f"mkdir model; cd model; {MAKE_ALL_KINDS}")
    crew.finish()
    copy = scratch / "copy"
    source = {"name": "data model", "from": job.store.place(f"{results}/model"), "to": str(copy)}
    new_pod("true", setup={"data": [source]}).until("loaded")
    assert files_in(copy) == {"run/tool": b"w", "latest": b"w"} and (copy / "latest").is_symlink()
    assert (copy / "run/tool").stat().st_mode & 0o100 and (copy / "run/tool").stat().st_mtime == 1500000000
    assert (copy / "empty").is_dir()


@pytest.mark.slow
@pytest.mark.timeout(3000)
@pytest.mark.parametrize("files", [100_000, 1000], ids=["files", "mostly_links"])
def test_the_helper_stays_small_with_100_000_results(crew, files):
    def peak():
        status = Path(f"/proc/{crew[0].helper.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024

    crew.start()
    for number in range(100_000):
        folder = crew[0].result_dir / f"samples/batch-{number // 1000}"
        folder.mkdir(parents=True, exist_ok=True)
        if number < files:
            (folder / f"sample-{number}.json").write_bytes(b"{}")
        else:
            (folder / f"sample-{number}.json").symlink_to("../batch-0/sample-0.json")
    crew.tell(0, "exit 1", wait=False)
    wait_for("the upload", lambda: crew[0].sync().get("stored"), timeout=2000, interval=1)
    uploading = peak()
    crew.replace(0)
    crew[0].until("loaded")
    order = {"attempt": 2, "step": 1, "roster": "roster-2", "peers": [{"role": "learner", "host": "127.0.0.1"}]}
    wait_for("the download", lambda: crew[0].sync(order).get("prepared"), timeout=900, interval=1)
    assert sum(1 for _ in crew[0].result_dir.glob("samples/*/*")) == 100_000 - files + min(files, 16_383)
    print(f"peak memory in MiB: {uploading:.1f} to store, {peak():.1f} to restore")
    assert max(uploading, peak()) < 64
