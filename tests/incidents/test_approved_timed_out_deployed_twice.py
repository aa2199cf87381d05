"""An approved deployment times out. Its request may be lost, on its way, or done."""

import pytest

from requal import NotDispatchable
from requal.demo.target import CountingTarget
from requal.demo.waiting import wait_for
from requal.demo.workspace import deployment

FAULTS = ("dropped", "late", "reply_lost")


def tasks_of(kind):
    return [f"{kind}-{fault}" for fault in FAULTS]


def counts(target, kind):
    return [target.count(task) for task in tasks_of(kind)]


def assert_no_retry(demo, task):
    with pytest.raises(NotDispatchable) as caught:
        demo.agent.attempts.claim_task(task)
    assert [blocker.code for blocker in caught.value.problem.blockers] == ["operation_unknown"]


def test_a_dropped_a_late_and_an_unanswered_request_take_effect_at_most_once_at_each_kind_of_target(demo):
    targets = {
        "replaying": demo.serve(CountingTarget(replay_safe=True)),
        "final": demo.serve(CountingTarget(final_negatives=True)),
        "plain": demo.serve(CountingTarget()),
    }
    tasks = {task: target for kind, target in targets.items() for task in tasks_of(kind)}
    for task, target in tasks.items():
        kind, _, fault = task.partition("-")
        target.fail_next(task, fault)
        demo.create(task, "Deploy", queue="deploys", input=deployment(target, task, to=kind), review="waived")
    doomed = demo.start_worker("deploys", "alpha", slots=len(tasks))
    for task in tasks:
        demo.approve(task)
    wait_for("every request", lambda: all(target.requests(task) for task, target in tasks.items()))
    doomed.kill()
    demo.start_worker("deploys", "bravo", slots=len(tasks))

    for task in tasks:
        demo.operation(task, "unknown")
    assert demo.admin.recoveries.run(list(tasks), reason="Their worker died.").applied
    for task in tasks:
        assert_no_retry(demo, task)
    assert [counts(target, kind) for kind, target in targets.items()] == [[0, 0, 1]] * 3

    demo.admin.targets.set("replaying", replay_window_seconds=600)
    demo.admin.targets.set("final", lookup_url=targets["final"].lookup_url, rejects_late_requests=True)
    for kind, sends in (("replaying", [2, 2, 2]), ("final", [2, 2, 1])):
        for task in tasks_of(kind):
            demo.when(task, "done")
        targets[kind].release(f"{kind}-late")
        assert [len(targets[kind].requests(task)) for task in tasks_of(kind)] == sends
        assert counts(targets[kind], kind) == [1, 1, 1]

    settle_without_promises(demo, targets["plain"])


def settle_without_promises(demo, plain):
    """Here only "applied" is evidence. What is not found stays unknown, and goes to an admin."""
    dropped, late, reply_lost = tasks_of("plain")
    demo.incident(dropped, "unknown_operation")
    demo.admin.targets.set("plain", lookup_url=plain.lookup_url)
    demo.when(reply_lost, "done")
    wait_for("a lookup", lambda: demo.operation(late).lookups and demo.operation(dropped).lookups)
    assert {operation.task_id for operation in demo.admin.inbox().unknown_operations} == {dropped, late}
    assert_no_retry(demo, late)

    plain.release(late)
    demo.when(late, "done")
    assert_no_retry(demo, dropped)
    demo.admin.operations.resolve(demo.operation(dropped).id, "not_applied", reason="Its log has no trace.")
    demo.when(dropped, "done")
    assert counts(plain, "plain") == [1, 1, 1]


def test_the_same_code_run_again_after_a_kill_gets_the_stored_result_and_sends_nothing(demo):
    target = demo.serve(CountingTarget())
    given = {**deployment(target, "web"), "hangs": True}
    demo.create("web", "Deploy", input=given, max_attempts=2, backoff_seconds=0)
    doomed = demo.start_worker("web", "alpha")
    demo.approve("web")
    first = demo.operation("web", "succeeded")
    doomed.kill()

    demo.start_worker("web", "bravo")
    wait_for("the retry", lambda: demo.pm.tasks.get("web").attempt == 2)
    demo.unhang(demo.pm.tasks.get("web").attempt_id)
    report = demo.pm.reports.get(demo.when("web", "review").acceptance.report_id)
    assert report.output == first.result == {"release": "r-1"}
    assert len(target.sent) == len(target.applied) == 1
