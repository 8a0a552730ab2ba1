"""Results are what the command left."""

import shutil
import subprocess
from pathlib import Path

import pytest

from checkpoint_kit import OTHER_USERS
from harness import wait_for
from pod import PREPARE, STOP, TRAINING_ID, as_user, in_own_mounts, open_folder, peer
from results_kit import everywhere, uploaded
from storage_kit import files_in, final_trouble

pytest_plugins = ["s3", "storage_kit", "results_kit"]

MAKE_ALL_KINDS = """mkdir -m 750 empty; mkdir run; echo -n w > run/tool; chmod 700 run/tool; ln -s run/tool latest
    touch -d @1500000000 run/tool""".replace("\n", ";")


def warned(pod, reason):
    def find(report):
        return next((each["message"] for each in report.get("warnings", []) if each["reason"] == reason), None)

    return find(pod.until(find))


def leave(crew):
    for pod in crew.pods:
        pod.terminate()
    wait_for("the helpers to leave", lambda: not any(pod.helper.running() for pod in crew.pods))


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


def lose_the_disks(crew):
    crew[0].kill()
    for folder in (crew.shared_scratch, *([] if crew.home == "volume" else [crew.volume])):
        shutil.rmtree(folder, ignore_errors=True)
    crew.replace(0)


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


@pytest.mark.parametrize("crew", ["bucket", "volume"], indirect=True)
def test_nor_does_such_a_link_in_the_working_folder(crew):
    link = 'mkdir $JOB_STATE_DIR/out; ln -s $JOB_STATE_DIR/out "$MODEL_DIR"'
    crew.start()
    crew.tell(0, f"{link}; echo -n 1 > $JOB_STATE_DIR/out/a")
    crew.finish("exit 1")
    leave(crew)
    crew.replace(0)
    crew.restart()
    crew.finish(f"{link}; exit")
    assert crew.results() == {"learner-1/workdir/out/a": b"1"}


def move_to_new_disks(crew):
    crew.finish("exit 1")
    leave(crew)
    lose_the_disks(crew)
    crew.restart()


@everywhere
def test_a_new_pod_goes_on_with_the_logs_of_the_working_folder(crew):
    crew.start(users=OTHER_USERS)
    crew.tell(0, 'cd "$MODEL_DIR"; echo 1 | tee -a loss.csv lib/run.log stale.log idle.log model')
    for row in (2, 3):
        move_to_new_disks(crew)
        crew.tell(0, f'cd "$MODEL_DIR"; rm -f stale.log; test -e model || echo {row} | tee -a loss.csv lib/run.log')
    assert crew.finish() == {}
    expected = {"loss.csv": b"1\n2\n3\n", "lib/run.log": b"1\n2\n3\n", "idle.log": b"1\n", "model": b"1\n"}
    assert crew.results() == {f"learner-1/workdir/{path}": content for path, content in expected.items()}


@pytest.mark.parametrize("crew", ["bucket", "volume"], indirect=True)
def test_a_log_of_the_working_folder_that_does_not_come_back_is_kept(crew):
    (crew.code / "seed.csv").write_text("0\n")
    append = 'cd "$MODEL_DIR"; mkdir runs && echo {} | tee -a runs/loss.csv seed.csv'
    crew.start(users=OTHER_USERS)
    crew.tell(0, append.format(1))
    move_to_new_disks(crew)
    crew.tell(0, append.format(2))
    assert "learner-1/earlier/2/" in crew.finish()["ResultsIncomplete"]
    assert crew.results() == {
        "learner-1/workdir/runs/loss.csv": b"2\n",
        "learner-1/workdir/seed.csv": b"0\n2\n",
        "learner-1/earlier/2/learner-1/workdir/runs/loss.csv": b"1\n",
        "learner-1/earlier/2/learner-1/workdir/seed.csv": b"0\n1\n",
    }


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


def test_a_growing_log_costs_at_most_twice_its_size(crew, job, store, proxy):
    job.results = store.place(TRAINING_ID, endpoint=proxy.endpoint)
    crew.start()

    def grow(size):
        crew.tell(0, f"head -c {size} /dev/urandom >> big.log; touch round{len(proxy.requests)}")
        job.await_stored(max(crew[0].result_dir.glob("round*"), key=lambda path: int(path.name[5:])).name)

    for size in [1_000_000] * 3 + [8_000_000] + [500_000] * 3:
        grow(size)
    log = (crew[0].result_dir / "big.log").read_bytes()
    wait_for("the log to be stored as it grows", lambda: store.get(f"{TRAINING_ID}/big.log") == log)
    crew.tell(0, "echo last >> big.log")
    crew.finish()
    assert store.get(f"{TRAINING_ID}/big.log") == log + b"last\n"
    assert sum(int(request.headers.get("Content-Length", 0)) for request in proxy.requests) < 1.25 * len(log)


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


@everywhere
def test_what_the_commands_made_in_their_working_folders_is_stored_once(crew):
    crew.start(2, users=OTHER_USERS)
    junk = "mkdir -p .cache __pycache__ env; touch .cache/a __pycache__/a env/pyvenv.cfg"
    for rank in (0, 1):
        made = f"mkdir -p outputs; echo -n same > outputs/model; echo -n {rank} > outputs/rank; {junk}"
        crew.tell(rank, f'cd "$MODEL_DIR"; (umask 077; {made})')
    crew.tell(0, 'echo -n edited > "$MODEL_DIR/lib/config.yaml"')
    assert crew.finish() == {}
    expected = {"learner-1/workdir/outputs/model": b"same", "learner-1/workdir/lib/config.yaml": b"edited"}
    if crew.home == "workspace":
        expected |= {"learner-1/workdir/outputs/rank": b"1"}
    else:
        expected |= {"learner-1/workdir/outputs/rank": b"0", "learner-2/workdir/outputs/rank": b"1"}
    assert crew.results() == expected


@everywhere
def test_the_working_folder_waits_for_a_restart_in_place_until_the_pod_leaves(crew):
    crew.start(2, users=OTHER_USERS)
    for rank in (0, 1):
        crew.tell(rank, '(umask 077; echo -n made > "$MODEL_DIR/model")')
    crew.finish("exit 1")
    crew.restart()
    crew.finish("exit 1")
    assert crew.results() == {}
    leave(crew)
    assert crew.results() == {"learner-1/workdir/model": b"made"}


def test_the_working_folder_is_stored_when_no_attempt_follows(crew):
    crew.start(2)
    for rank in (0, 1):
        crew.tell(rank, f'echo -n {rank} > "$MODEL_DIR/model"')
    crew.end(0, "exit 1")
    last = {"attempt": 1, "step": STOP, "isLast": True}
    crew[1].until("stored", last)
    assert crew.results() == {"learner-2/workdir/model": b"1"}
    crew[0].sync(last)
    wait_for("the failed pod's", lambda: crew.job.store.get(f"{TRAINING_ID}/learner-1/workdir/model") == b"0")


@uploaded
def test_a_working_folder_that_fills_the_store_fails_no_job(crew, job, proxy):
    def fill_up(request):
        is_full = any(int(each.headers.get("Content-Length", 0)) == 1000000 for each in [*proxy.requests, request])
        return (507, b"<Error><Code>XMinioStorageFull</Code></Error>") if is_full and request.method == "PUT" else None

    job.results = job.store.place(TRAINING_ID, endpoint=proxy.endpoint)
    proxy.fault = fill_up
    crew.start()
    crew.tell(0, 'echo -n 1 > model; head -c 1000000 /dev/zero > "$MODEL_DIR/dataset"')
    assert "results.exclude" in crew.finish()["ResultsIncomplete"]
    assert crew.results() == {"model": b"1"}


@pytest.mark.parametrize("crew", ["bucket", "volume"], indirect=True)
def test_the_working_folder_has_a_limit(crew):
    crew.start()
    crew.tell(0, 'cd "$MODEL_DIR"; truncate -s 501G dataset; echo -n 1 > model')
    warning = crew.finish()["ResultsIncomplete"]
    assert "$MODEL_DIR/dataset" in warning and "500 GiB" in warning and "results.exclude" in warning
    assert crew.results() == {"learner-1/workdir/model": b"1"}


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


def test_given_patterns_replace_the_default_and_apply_to_the_results_too(crew, job):
    job.setup |= {"hasResultsExclude": True, "resultsExclude": ["*.txt", "/tmp/"]}
    crew.start()
    crew.tell(0, 'for top in . "$MODEL_DIR"; do (cd $top; mkdir tmp .hidden; touch a.txt tmp/a .hidden/a); done')
    crew.finish()
    assert set(job.stored()) == {".hidden/a", "learner-1/workdir/.hidden/a", "learner-1/training-log.txt"}


def test_a_pattern_may_start_with_a_dot_and_a_slash(crew, job):
    job.setup |= {"hasResultsExclude": True, "resultsExclude": ["./data*", "!./data2"]}
    crew.start()
    crew.tell(0, 'cd "$MODEL_DIR"; touch data data2 lib/data')
    crew.finish()
    assert set(crew.results()) == {"learner-1/workdir/data2", "learner-1/workdir/lib/data"}


@everywhere
def test_trouble_with_the_working_folder_is_only_a_warning(crew):
    crew.start()
    crew.tell(0, f'cd "$MODEL_DIR"; mkdir -p {"d/" * 105}; echo -n 1 > fine')
    assert "$MODEL_DIR/d/d" in crew.finish()["ResultsIncomplete"]
    assert crew.results() == {"learner-1/workdir/fine": b"1"}


@pytest.mark.parametrize("crew", ["bucket", "volume"], indirect=True)
def test_checkpoints_in_the_working_folder_are_warned_of(crew, job):
    # On a volume, any path would move the whole working folder there.
    job.setup["checkpointPaths"] = paths = ["kept"] if crew.home == "bucket" else []
    crew.start()
    for path in paths:
        crew.tell(0, f'cd "$MODEL_DIR"; mkdir {path}; touch {path}/a.ckpt')
    crew.tell(0, 'cd "$MODEL_DIR"; mkdir -p outputs/checkpoint-5; touch outputs/checkpoint-5/state')
    message = warned(crew[0], "CheckpointElsewhere")
    assert "Add outputs to checkpoint.paths" in message


@everywhere
def test_they_are_also_warned_of_when_the_command_fails_before_the_first_upload(crew, job):
    job.setup["syncSeconds"] = 3600
    crew.start()
    warnings = crew.finish('cd "$MODEL_DIR"; mkdir outputs; touch outputs/checkpoint.pt; exit 1')
    assert "Add outputs to checkpoint.paths" in warnings["CheckpointElsewhere"]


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
    job.results = job.store.place("runs/first-0123456789")
    crew.start()
    crew.tell(0, f"mkdir model; cd model; {MAKE_ALL_KINDS}")
    crew.finish()
    copy = scratch / "copy"
    source = {"name": "data model", "from": job.store.place("runs/first-0123456789/model"), "to": str(copy)}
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
