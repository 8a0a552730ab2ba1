"""Real helpers of a job that names no store, with the real server of its claim."""

from pathlib import Path

import pytest

from checkpoint_kit import warnings_of
from claim import NAME, ClaimServer, on_volume
from pod import TRAINING_ID, open_folder

LEFT = [
    ('echo made > "$MODEL_DIR/scratch"', True),
    ('ln -s /data/pretrained.pt "$MODEL_DIR/model.pt"', True),
    ('echo made > "$MODEL_DIR/model.pt"', False),
    ('echo made > "$RESULT_DIR/model"', False),
    ('echo made > "$MODEL_DIR/outputs/model"', False),
    ('echo made > "$CHECKPOINT_DIR/model"', False),
]


def fill(server):
    with pytest.raises(OSError, match="No space"):
        Path(f"/proc/{server.process.pid}/root{server.root}/ballast").write_bytes(bytes(2 << 20))


def grant(server, pod, **more):
    key = pod.until("publicKey")["publicKey"]
    access = {"endpoint": server.endpoint, "grant": server.grant(key, TRAINING_ID)}
    return {"claim": {"hasStore": True, "access": access} | more}


@pytest.mark.parametrize("has_workspace", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("command", "is_scratch"), LEFT)
def test_only_scratch_files_can_do_without_a_full_claim(new_pod, scratch, command, is_scratch, has_workspace):
    job_dir = open_folder(scratch / "job")
    working = open_folder(job_dir / "model-code")
    setup = {
        "results": {"label": NAME, "claim": NAME, "prefix": TRAINING_ID},
        "resultDir": str(open_folder(scratch / "results") / TRAINING_ID),
        "defersStore": True,
        "hasWorkspace": has_workspace,
        "checkpointPaths": ["outputs"],
        "code": {"to": str(working)},
    }
    with ClaimServer(scratch / "server", on_volume(scratch / "server", "size=1m")) as server:
        fill(server)
        script = f'mkdir -p "$MODEL_DIR/outputs"; {command}'
        pod = new_pod(script, setup=setup, job_dir=job_dir, env={"MODEL_DIR": str(working)})
        pod.begin()
        pod.until(lambda report: report.get("ending") and report.get("files"))
        if has_workspace:
            pod.until("stored", {"claim": {"forgoneAttempt": 1}})
            pod = new_pod(setup=setup | {"mode": "store", "code": {}}, job_dir=job_dir)
        else:
            report = pod.until("trouble", grant(server, pod))
            assert "is full" in report["trouble"]["message"] and not report.get("stored")
        report = pod.until("stored" if is_scratch else "trouble", grant(server, pod, forgoneAttempt=1))
        assert report.get("hasNoResults", False) == report.get("stored", False) == is_scratch
        assert ("ResultsIncomplete" in warnings_of(report)) == is_scratch
