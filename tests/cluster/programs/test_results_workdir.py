"""What the command made in its working folder is stored too, and only weights there can fail a job."""

import pytest

from checkpoint_kit import OTHER_USERS, warnings_of
from harness import wait_for
from pod import STOP, TRAINING_ID, in_own_mounts, open_folder
from results_kit import everywhere, leave, move_to_new_disks, uploaded, warned

pytest_plugins = ["s3", "storage_kit", "results_kit"]


@pytest.mark.parametrize("crew", ["bucket", "volume"], indirect=True)
def test_a_link_from_the_working_folder_into_a_new_pods_empty_scratch_deletes_nothing(crew):
    link = 'mkdir $JOB_STATE_DIR/out; ln -s $JOB_STATE_DIR/out "$MODEL_DIR"'
    crew.start()
    crew.tell(0, f"{link}; echo -n 1 > $JOB_STATE_DIR/out/a")
    crew.finish("exit 1")
    leave(crew)
    crew.replace(0)
    crew.restart()
    crew.finish(f"{link}; exit")
    assert crew.results() == {"learner-1/workdir/out/a": b"1"}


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


@everywhere
def test_what_the_commands_made_in_their_working_folders_is_stored_once(crew):
    crew.start(2, users=OTHER_USERS)
    junk = "mkdir -p .cache __pycache__ env; touch .cache/a __pycache__/a env/pyvenv.cfg"
    for rank in (0, 1):
        made = f"mkdir -p outputs; echo -n same > outputs/model.pt; echo -n {rank} > outputs/rank; {junk}"
        crew.tell(rank, f'cd "$MODEL_DIR"; (umask 077; {made})')
    crew.tell(0, 'echo -n edited > "$MODEL_DIR/lib/config.yaml"')
    assert set(crew.finish()) <= {"CheckpointElsewhere"}
    expected = {"learner-1/workdir/outputs/model.pt": b"same", "learner-1/workdir/lib/config.yaml": b"edited"}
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


def test_a_pod_that_leaves_once_it_is_prepared_again_stores_its_working_folder(crew):
    crew.start(2)
    crew.tell(1, 'echo -n made > "$MODEL_DIR/model"')
    crew.finish("exit 1")
    crew.prepare()
    leave(crew)
    assert crew.results() == {"learner-2/workdir/model": b"made"}
    assert not [key for key in crew.job.store.read(f"{TRAINING_ID}/.ffdl/results") if "/2." in key]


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


def fill_up_with_a_million_bytes(job, proxy):
    def fill_up(request):
        is_full = any(int(each.headers.get("Content-Length", 0)) == 1000000 for each in [*proxy.requests, request])
        return (507, b"<Error><Code>XMinioStorageFull</Code></Error>") if is_full and request.method == "PUT" else None

    job.results = job.store.place(TRAINING_ID, endpoint=proxy.endpoint)
    proxy.fault = fill_up


@uploaded
def test_a_working_folder_that_fills_the_store_fails_no_job_and_its_weights_go_first(crew, job, proxy):
    fill_up_with_a_million_bytes(job, proxy)
    crew.start()
    crew.tell(0, 'echo -n 1 > model; cd "$MODEL_DIR"; head -c 1000000 /dev/zero > dataset; echo -n 2 > lib/last.pt')
    assert "results.exclude" in crew.finish()["ResultsIncomplete"]
    assert crew.results() == {"model": b"1", "learner-1/workdir/lib/last.pt": b"2"}


@uploaded
def test_weights_in_the_working_folder_wait_for_room_in_the_store(crew, job, proxy):
    fill_up_with_a_million_bytes(job, proxy)
    crew.start()
    crew.tell(0, 'head -c 1000000 /dev/zero > "$MODEL_DIR/model.safetensors"; exit', wait=False)
    pod = crew[0]
    if crew.home == "workspace":
        pod.until("stored")
        pod = crew.store_pod()
    assert not pod.until(lambda report: report.get("trouble") or report.get("stored")).get("stored")
    assert not any(
        "receipts/" in each.path or "stored.json" in each.path for each in proxy.requests if each.method == "PUT"
    )
    proxy.fault = lambda request: None
    assert "ResultsIncomplete" not in warnings_of(pod.until("stored"))
    assert crew.results() == {"learner-1/workdir/model.safetensors": bytes(1000000)}


@pytest.mark.parametrize("crew", ["workspace"], indirect=True)
def test_what_a_learner_leaves_in_a_workspace_after_the_first_has_stopped_is_stored_on_a_suspension(crew):
    crew.start(2)
    crew.end(0, "exit 1")
    crew[0].until("stored")
    crew.tell(1, "echo -n late > shard; exit 1", wait=False)
    crew[1].until("stored")
    leave(crew)
    assert crew.results() == {"shard": b"late"}


@pytest.mark.slow
def test_a_dataset_of_too_many_files_crowds_out_no_other_folder(crew):
    crew.start()
    made = {f"learner-1/workdir/run{number}/model": b"" for number in range(20)}
    runs = "for n in $(seq {} {}); do mkdir run$n; touch run$n/model; done"
    dataset = "mkdir data; seq -f data/%g 100001 | xargs mkdir"
    crew.tell(0, f'cd "$MODEL_DIR"; {runs.format(0, 9)}; {dataset}; {runs.format(10, 19)}')
    assert "$MODEL_DIR/data/" in crew.finish()["ResultsIncomplete"]
    assert {path: content for path, content in crew.results().items() if "/data/" not in path} == made


@pytest.mark.parametrize("crew", ["bucket", "volume"], indirect=True)
def test_the_working_folder_has_a_limit(crew):
    crew.start()
    crew.tell(0, 'cd "$MODEL_DIR"; truncate -s 501G dataset; echo -n 1 > model')
    warning = crew.finish()["ResultsIncomplete"]
    assert "$MODEL_DIR/dataset" in warning and "500 GiB" in warning and "results.exclude" in warning
    assert crew.results() == {"learner-1/workdir/model": b"1"}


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


def test_a_folder_of_the_images_passes_on_replaced_folders_and_tells_what_it_cannot_copy(new_pod, scratch):
    app, job_dir = open_folder(scratch / "app"), open_folder(scratch / "job")
    working = job_dir / "model-code"
    script = """
        echo "$FFDL_ATTEMPT" >"outputs/old-$FFDL_ATTEMPT"
        mkdir next; cat outputs/* >next/model; rm -r outputs; mv next outputs
        if [ "$FFDL_ATTEMPT" = 1 ]; then touch kind; else rm kind; mkdir kind; touch kind/inner; mkdir -m 0 locked; fi
    """
    setup = {"code": {"to": str(working)}, "checkpointPaths": ["outputs"]}
    env = {"MODEL_DIR": str(working), "FFDL_WORK_DIR": str(app)}
    pod = new_pod(script, setup=setup, env=env, job_dir=job_dir, users=(1234, 1234))
    assert "warnings" not in pod.run(1)
    (warning,) = pod.run(2)["warnings"]
    assert warning["reason"] == "ResultsIncomplete" and str(app / "locked") in warning["message"]
    stored = pod.result_dir / "learner-1/workdir"
    files = {str(path.relative_to(stored)): path.read_text() for path in stored.rglob("*") if path.is_file()}
    assert files == {"outputs/model": "1\n2\n", "kind/inner": ""}


@pytest.mark.parametrize(
    ("volume", "path", "why"),
    [
        ("app/shared", "shared/models", "is on a volume"),
        ("app/outputs/shared", "outputs", "a volume is mounted at"),
        ("elsewhere", "link/models", "is on a volume"),
        ("elsewhere", "link", "is on a volume"),
    ],
)
def test_a_checkpoint_path_takes_nothing_from_a_volume(new_pod, scratch, volume, path, why):
    (scratch / "claim/models").mkdir(parents=True)
    (scratch / "claim/models/best").write_text("another job's")
    (scratch / volume).mkdir(parents=True)
    (open_folder(scratch / "app") / "link").symlink_to(scratch / "elsewhere")
    working = open_folder(scratch / "job") / "model-code"
    setup = {"code": {"to": str(working)}, "checkpointPaths": [path]}
    env = {
        "MODEL_DIR": str(working),
        "FFDL_WORK_DIR": str(scratch / "app"),
        "FFDL_LASTING_DIRS": f"{scratch / volume}\n",
    }
    mount = in_own_mounts(f"mount --bind {scratch / 'claim'} {scratch / volume}")
    pod = new_pod("true", setup=setup, env=env, wrap_agent=mount, job_dir=working.parent)
    ending = pod.run()["ending"]
    assert (scratch / "claim/models/best").read_text() == "another job's" and not (
        scratch / "claim/models"
    ).is_symlink()
    assert why in ending["logTail"]


def test_a_working_folder_that_is_named_by_a_link_is_stored(new_pod, scratch):
    (scratch / "link").symlink_to(open_folder(scratch / "app"))
    working = open_folder(scratch / "job") / "model-code"
    env = {"MODEL_DIR": str(working), "FFDL_WORK_DIR": str(scratch / "link")}
    pod = new_pod("echo weights >model", setup={"code": {"to": str(working)}}, env=env, job_dir=working.parent)
    pod.run()
    assert (pod.result_dir / "learner-1/workdir/model").read_text() == "weights\n"
