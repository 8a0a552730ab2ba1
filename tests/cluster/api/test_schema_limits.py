"""A job past a limit that the schema cannot check fails by name, and harms no other job."""

import resource

from harness import wait_for
from harness.process import is_sanitized

MIB = 1024 * 1024


def nested(levels):
    return {"a": nested(levels - 1)} if levels else {}


def test_a_spec_past_a_limit_fails_and_the_operator_stays_small(operator, submit):
    if not is_sanitized("ffdl-operator"):  # ASan reserves terabytes
        resource.prlimit(operator.pid, resource.RLIMIT_DATA, (128 * MIB, 128 * MIB))
    before = operator.resident_bytes()
    url = "http://host/" + "a" * 4000
    cases = {
        "the limit is 512": {"env": [{"name": f"V{n}", "value": "a" * 100_000} for n in range(10)]},
        "the limit is 48": {"data": [{"name": f"d{n}", "http": {"url": url}} for n in range(32)]},
        "more than 100 levels": {"podTemplate": {"spec": {"affinity": nested(200)}}},
        "regex[0].pattern cannot be used": {"metrics": {"regex": [{"pattern": "(%{FLOAT:loss}"}]}},
    }
    for number, (words, spec) in enumerate(cases.items()):
        job = submit(f"job-{number}", script="true", **spec)
        assert words in job.wait_for("Failed", reason="InvalidSpec", timeout=30)["message"]
        assert job.children("StatefulSet") == []

    roles = [{"name": f"role-{number}", "replicas": 63} for number in range(16)]
    largest = submit("largest", script="a" * 100_000, learners=16, roles=roles)
    wait_for("its 17 StatefulSets", lambda: len(largest.children("StatefulSet")) == 17)
    assert operator.resident_bytes() - before < 64 * MIB
