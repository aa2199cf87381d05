"""One short run, which must pass; and its evidence, doctored in ways that the planted bugs do not reach."""

import subprocess
import sys
from pathlib import Path

import pytest

from chaos.checker import check
from chaos.checker.case import Case
from chaos.checker.evidence import Evidence
from chaos.verdict import PROMISES

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def short_run(harness):
    with harness("--seed", "1", "--faults", "60", "--keep") as process:
        summary, progress = process.communicate()
    assert process.returncode == 0, progress
    return summary, next(process.directory.glob("*/evidence.json"))


@pytest.fixture
def evidence(short_run):
    return Evidence.load(short_run[1])


def events(evidence, kind):
    return [line for line in evidence.export if line.get("kind") == kind]


def exchanges(evidence, ending):
    return [each for each in evidence.exchanges if each.path.endswith(ending) and each.status < 300]


def asked_for(evidence):
    return [task for batch in exchanges(evidence, "/v1/tasks/batch") for task in batch.request["tasks"]]


def test_a_short_seed_deals_every_kind_of_fault_to_real_work_and_breaks_no_promise(short_run):
    headline, faults, promises = short_run[0].split("\n\n")
    tests = dict(zip(PROMISES, (row.split(" | ")[1] for row in promises.splitlines()[2:]), strict=True))

    assert headline.endswith(" and 0 violations.")
    assert len(faults.splitlines()[2:]) == 12
    for name in ("attempts", "bindings", "effects", "gateway", "children", "authority", "budgets", "model"):
        assert not tests[name].startswith("0 "), name


def rewrite_an_event(evidence):
    events(evidence, "task.created")[0]["actor"] = "somebody-else"


def alter_an_output(evidence):
    for event in events(evidence, "task.reported"):
        event.setdefault("payload", {})["output"] = "another"


def skip_in_the_feed(evidence):
    for page in exchanges(evidence, "/v1/events"):
        page.answer["items"] = [event for event in page.answer["items"] if event["kind"] != "task.created"]


def forget_checkpoints(evidence):
    for claim in exchanges(evidence, "/v1/claims"):
        for assignment in claim.answer["assignments"]:
            assignment["history"]["checkpoint"] = None


def renew_old_attempts(evidence):
    evidence.exchanges += [
        beat._replace(sent=evidence.exported) for beat in exchanges(evidence, "/heartbeat")
    ]


def wake_twice(evidence):
    evidence.wakes.append(evidence.wakes[0])


def wake_unreleased(evidence):
    evidence.wakes.append(evidence.wakes[0]._replace(attempt_id="att_unreleased"))


def bind_nothing(evidence):
    for release in events(evidence, "task.released"):
        release["data"]["bindings"] = []


def bind_another_event(evidence):
    for release in events(evidence, "task.released"):
        for binding in release["data"]["bindings"]:
            binding["event_seq"] -= 1


def send_unbegun(evidence):
    evidence.arrivals.append(evidence.arrivals[0]._replace(key="op_unbegun-1", applied=False))


def apply_nothing(evidence):
    evidence.arrivals.clear()


def deny_what_was_applied(evidence):
    for result in events(evidence, "operation.result"):
        result["data"]["operation_state"] = "not_applied"


def alter_a_payment(evidence):
    next(arrival for arrival in evidence.arrivals if arrival.by_gateway).body["amount"] += 1


def mix_up_receipts(evidence):
    paid = {"method": "POST", "path": "/gateway/gateway-plain/pay", "status": 200}
    evidence.exchanges.append(
        evidence.exchanges[0]._replace(**paid, request={"effect": "another"}, answer={"receipt": 0})
    )


def stop_before_each_send(evidence):
    for release in events(evidence, "task.released"):
        if release["subject"].startswith("task/gateway-"):
            release["kind"] = "task.stopping"


def dispatch_all_at_once(evidence):
    for task in asked_for(evidence):
        task["queue"] = "paced"


def stop_only_the_parent(evidence):
    for line in events(evidence, "task.yielded"):
        if line["data"].get("children"):
            line["kind"] = "task.stopping"


def delegate_nothing(evidence):
    for task in asked_for(evidence):
        task["delegation"] = {"max_tasks": 0}


def ask_for_no_retry(evidence):
    for task in asked_for(evidence):
        task.update(max_attempts=1, on_stale="hold")


def ask_for_nothing_automatic(evidence):
    for grant in exchanges(evidence, "/v1/grants"):
        grant.request["automatic"] = []


def release_under_no_recovery(evidence):
    events(evidence, "task.released")[0]["data"]["authority"] = {"kind": "grant", "id": "grt_unspent"}


def fail_silently(evidence):
    done = next(line for line in evidence.export if line.get("data", {}).get("state") == "done")
    for line in evidence.export:
        if line["type"] == "event" and line["subject"] == done["subject"] and line["seq"] >= done["seq"]:
            line["data"]["state"] = "stopping"


def answer_500(evidence):
    evidence.exchanges.append(evidence.exchanges[0]._replace(status=500))


@pytest.mark.parametrize(
    ("doctor", "invariant", "words"),
    [
        (rewrite_an_event, "acknowledged", "is broken"),
        (alter_an_output, "acknowledged", "the ledger has another"),
        (skip_in_the_feed, "acknowledged", "the feed skipped"),
        (forget_checkpoints, "acknowledged", "was not handed the checkpoint"),
        (renew_old_attempts, "attempts", "after the next had been handed out"),
        (wake_twice, "wakes", "2 times on one release"),
        (wake_unreleased, "wakes", "has no release"),
        (bind_nothing, "bindings", "binds nothing that meets"),
        (bind_another_event, "bindings", "an event that the ledger does not have"),
        (send_unbegun, "effects", "more often than it was begun"),
        (apply_nothing, "effects", "never applied it"),
        (deny_what_was_applied, "effects", "and the target applied it"),
        (alter_a_payment, "gateway", "otherwise than it was proposed"),
        (mix_up_receipts, "gateway", "which is not the target's"),
        (stop_before_each_send, "gateway", "after its task's stop"),
        (dispatch_all_at_once, "queues", "the rate of paced"),
        (stop_only_the_parent, "children", "did not reach"),
        (delegate_nothing, "children", "tasks below it"),
        (release_under_no_recovery, "authority", "and its authority was"),
        (ask_for_no_retry, "authority", "its creator allowed 0"),
        (ask_for_nothing_automatic, "authority", "a trouble that it does not list"),
        (fail_silently, "convergence", "no incident says so"),
        (answer_500, "composure", "with a 500"),
    ],
)
def test_the_checker_notices_doctored_evidence(evidence, doctor, invariant, words):
    doctor(evidence)

    assert any(found.invariant == invariant and words in found.detail for found in check(Case(evidence)))


def test_the_checker_runs_on_the_standard_library_alone(short_run):
    program = """if True:
        import pathlib, sys
        from chaos.checker import Case, check, evidence
        assert check(Case(evidence.Evidence.load(pathlib.Path(sys.argv[1])))) == []
    """
    without_packages = [sys.executable, "-S", "-E", "-c", program, short_run[1]]

    assert subprocess.run(without_packages, cwd=Path(__file__).parents[2], check=False).returncode == 0
