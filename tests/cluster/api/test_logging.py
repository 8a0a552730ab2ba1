"""What `logLevel: debug` shows, and what no level may."""

import json

from harness import wait_for
from harness.sweeps import Sweep, training_sweep

pytest_plugins = ["operator_fixtures"]

SECRET = "hunter2"
VALUES = {"queues": {"main": {"jobs": 1}}}


def lines(operator):
    return [json.loads(line) for line in operator.output().splitlines(keepends=True) if line.endswith("\n")]


def give_it_work(kube, submit):
    env = [{"name": "TOKEN", "value": SECRET}]
    submit("first", script=f"login {SECRET}", env=env, queueName="main").wait_for(reason="PodsStarting")
    submit("second", script="true", queueName="main").wait_for(reason="WaitingInQueue")
    # The API server's refusal quotes the value.
    refused = submit("refused", script="true", podTemplate={"spec": {"dnsPolicy": SECRET}})
    assert SECRET in refused.wait_for(phase="Failed")["message"]
    sweep = Sweep(kube, training_sweep(job={"env": env}, maxTrials=1))
    wait_for("a trial", sweep.jobs)


def test_debug_shows_each_decision_and_request_and_no_secret(prepare_operator, kube, submit):
    operator = prepare_operator(**VALUES).start()
    give_it_work(kube, submit)

    def shows(message, kind, name, **words):
        def matches(line):
            expected = {"level": "debug", "message": message, kind: f"{kube.namespace}/{name}"}
            return expected.items() <= line.items() and all(words[key] in line.get(key, "") for key in words)

        operator.wait_until(f"{message} with {words}", lambda: any(map(matches, lines(operator))))

    shows("queue answered", "job", "first", queue="main", answer="Granted")
    shows("queue answered", "job", "second", answer="WaitingInQueue", why="in queue main")
    shows("planned", "job", "first", plan="CREATE_SET")
    shows("planned", "job", "second", plan="found WaitingInQueue")
    shows("planned", "job", "refused", plan="found InvalidSpec")
    shows("planned", "sweep", "sweep", actions="create sweep-")
    shows("request ended", "job", "first", request="PUT status", result="200")
    shows("request ended", "job", "refused", request="POST StatefulSet", result="422 Invalid")
    shows("request ended", "sweep", "sweep", request="POST TrainingJob", result="201")
    assert SECRET not in operator.output()


def test_the_default_level_shows_none_of_it(prepare_operator, kube, submit):
    operator = prepare_operator(**VALUES)
    assert operator.command[-2:] == ["--log-level", "debug"]
    del operator.command[-2:]
    operator.start()
    give_it_work(kube, submit)
    messages = {line["message"] for line in lines(operator)}
    assert "job changed" in messages
    assert not messages & {"planned", "queue answered", "request ended"}
