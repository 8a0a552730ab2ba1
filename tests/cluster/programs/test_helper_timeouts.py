"""The chart's timeouts, as a helper takes them from its setup. The other tests' setups, as old pods', have none."""

import re

import pytest

from harness import free_port
from pod import TRAINING_ID, peer
from storage_kit import final_trouble

pytest_plugins = ["s3", "storage_kit"]


@pytest.mark.parametrize(
    ("seconds", "variables"),
    [(1, {}), (1000, {"FFDL_OUTAGE_SECONDS": "1", "FFDL_REFUSAL_SECONDS": "0"})],
    ids=["the chart's", "the job's own go first"],
)
def test_a_store_that_stays_down_fails_the_job_when_both_times_are_over(job, store, proxy, seconds, variables):
    job.results = store.place(TRAINING_ID, endpoint=proxy.endpoint)
    job.setup |= {"storeOutageSeconds": seconds, "storeRefusalSeconds": seconds}
    pod = job.shell(helper_env=variables)
    pod.begin()
    proxy.fault = lambda request: "503"
    job.tell(pod, "exit", wait=False)
    assert final_trouble(pod)["reason"] == "StoreFailed"


def test_a_silent_connection_is_given_up(job, store, proxy):
    job.results = store.place(TRAINING_ID, endpoint=proxy.endpoint)
    job.setup["storeSilenceSeconds"] = 1
    proxy.fault = lambda request: "stall"
    message = job.pod("true").until("trouble")["trouble"]["message"]
    assert float(re.search(r"silent for ([\d.]+) s", message)[1]) < 30


def test_the_remote_shell_gives_up_on_a_learner_that_is_not_there(new_pod):
    setup = {"launcher": "MPI", "learners": 2, "remoteShellSeconds": 1}
    pod = new_pod("timeout 25 ssh 127.0.0.2 true", setup=setup, address="127.0.0.1", shell_port=free_port())
    pod.begin(1, [peer(address) | {"publicKey": pod.sync()["publicKey"]} for address in ("127.0.0.1", "127.0.0.2")])
    ending = pod.until("stored")["ending"]
    assert ending["exitCode"] == 255 and "cannot reach" in ending["logTail"]
