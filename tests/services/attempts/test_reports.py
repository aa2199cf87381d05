import json

import pytest

from requal.contract import limits
from tests.harness.actors import refused
from tests.harness.clock import slow_clock


async def test_a_nonzero_exit_is_a_failure_whatever_the_worker_claims(pm, worker):
    await pm.create("a", review="waived")
    report = await worker.run("a", "succeeded", exit_code=28)
    assert (report.outcome, report.error.kind) == ("failed", "exit")
    status = await pm.status("a")
    assert (status.state, status.outcome, status.acceptance.verdict) == ("failed", "failed", "none")


async def test_an_error_keeps_its_kind(pm, worker):
    await pm.create("a")
    await worker.run("a", "failed", exit_code=124, error={"kind": "timeout", "message": "No reply."})
    assert (await pm.status("a")).error == {"kind": "timeout", "message": "No reply."}


async def test_the_same_report_gets_its_first_answer_and_another_is_kept_only_as_evidence(pm, worker):
    await pm.create("a")
    assignment = await worker.claim("a")
    first = await worker.report(assignment, output={"x": 1, "y": 2})
    assert await worker.report(assignment, output={"y": 2, "x": 1}) == first
    for number in [0, *range(limits.LATE_REPORTS_PER_ATTEMPT + 2)]:
        with refused("lease_lost"):
            await worker.report(assignment, "failed", summary=str(number))
    assert (await pm.event_kinds("a")).count("task.report_refused") == limits.LATE_REPORTS_PER_ATTEMPT
    assert (await pm.status("a")).outcome == "succeeded"


async def test_a_failure_report_lands_whatever_it_carries(pm, worker):
    await pm.create("a")
    assignment = await worker.claim("a")
    deep = json.loads("[" * 200 + "]" * 200)
    body = {
        "outcome": "failed",
        "summary": f"start \x00 \ud800 {assignment.token}" + "x" * 2_000_000 + " the end",
        "error": "\udfff",
        "output": {"nan": float("nan"), "deep": deep, "\x00": "y" * 2_000_000},
    }
    report = await worker.call(
        "POST", f"/v1/attempts/{assignment.attempt.id}/report", content=json.dumps(body)
    )
    stored = await pm.get(f"/v1/reports/{report.id}")
    assert stored.summary.startswith("start \ufffd \ufffd [token]") and stored.summary.endswith(" the end")
    assert "characters cut" in stored.summary and len(stored.summary) <= limits.DIAGNOSTIC_CHARS
    assert stored.output.cut is True


@pytest.mark.parametrize(
    "output",
    ["x" * limits.VALUE_BYTES, json.loads("[" * 70 + "]" * 70), {"\x00": 1, "\ufffd": 2}],
    ids=["large", "deep", "keys"],
)
async def test_a_success_is_refused_rather_than_cut(pm, worker, output):
    await pm.create("a")
    assignment = await worker.claim("a")
    with refused("invalid_request") as caught:
        await worker.report(assignment, output=output)
    assert "output" in caught.value.problem.detail
    assert (await pm.get("/v1/tasks/a")).state == "active"


@pytest.mark.parametrize(
    "errors",
    [
        ["Operation op_7ab1c0ffee42 was denied.", "Operation op_e9d8fa5b3cde was denied."],
        ["No run 3f2a9c1e-b7d4-4e0a-9cab-5d6e7f8a9b0c", "No run ABCDEF12-0a1b-4c2d-8e3f-FEDCBA987654"],
        ["<Socket at 0x7f3ab2c4de10> timed out after 30 s", "<Socket at 0x7fe9c1d0aab8> timed out after 5 s"],
    ],
)
async def test_failures_that_differ_only_in_ids_and_numbers_are_one_incident(pm, worker, errors):
    for task, error in zip("abc", [*errors, "The disk is full."], strict=True):
        await pm.create(task)
        await worker.run(task, "failed", error=error)
    assert [incident.tasks for incident in await pm.list("/v1/incidents")] == [["c"], ["a", "b"]]


async def test_retries_back_off_and_end_with_the_creators_allowance(server, pm, worker):
    await slow_clock(server)
    await pm.create("a", max_attempts=3, backoff_seconds=10)
    await pm.create("after", prerequisites=[{"task": "a", "condition": "reported"}], queue="other")
    await worker.run("a", "failed", error="first")
    assert (await pm.blockers("a"), await pm.blockers("after")) == (["backoff"], ["prerequisite_unmet"])
    assert (await worker.pull(), await pm.list("/v1/incidents")) == ([], [])

    await server.advance(10)
    (second,) = await worker.pull()
    assert (second.release.authority.kind, second.history.errors[0].error.message) == (
        "retry_policy",
        "first",
    )
    await server.lapse()
    await server.advance(15)
    assert await worker.pull() == []
    await server.advance(5)
    await worker.report((await worker.pull())[0], "failed")
    assert (await pm.blockers("a"), await pm.blockers("after")) == (["needs_recovery"], [])
    assert [attempt.ending for attempt in await pm.list("/v1/tasks/a/attempts")] == [
        "reported",
        "lost",
        "reported",
    ]


async def test_a_yield_spends_no_retry_raises_no_incident_and_hands_on_the_checkpoint(pm, worker):
    await pm.create("a", max_yields=2)
    first = await worker.claim("a")
    await worker.act(first, "heartbeat", checkpoint={"step": 1})
    assert (await worker.act(first, "yield")).state == "inbox"
    second = await worker.claim("a")
    assert (second.history.checkpoint, second.history.errors) == ({"step": 1}, [])
    assert second.release.authority == {"kind": "continuation", "id": first.attempt.id}
    await worker.act(second, "yield", checkpoint={"step": 2})
    third = await worker.claim("a")
    assert third.history.checkpoint == {"step": 2}
    with refused("limit_reached"):
        await worker.act(third, "yield")
    assert await pm.list("/v1/incidents") == []


async def test_a_batch_answers_each_item_by_itself(pm, worker):
    for task in "ab":
        await pm.create(task)
    a, b = [held.attempt.id for held in await worker.pull(max_tasks=2)]
    beats = [{"attempt_id": a, "checkpoint": 1}, {"attempt_id": "nobody"}, {"attempt_id": a, "checkpoint": 2}]
    answers = (await worker.post("/v1/batch/heartbeats", items=beats))["items"]
    assert [item.status for item in answers] == ["ok", "refused", "ok"]

    outcomes = [(a, "succeeded"), (a, "succeeded"), (a, "failed"), (b, "failed")]
    items = [{"attempt_id": id_, "outcome": outcome} for id_, outcome in outcomes]
    first, repeat, late, other = (await worker.post("/v1/batch/reports", items=items))["items"]
    assert (repeat, late.problem.code, other.answer.outcome) == (first, "lease_lost", "failed")


async def test_a_waived_success_is_done_and_never_reads_accepted(pm, worker, reviewer):
    await pm.create("a", review="waived")
    report = await worker.run("a")
    with refused("illegal_move"):
        await reviewer.review(report)
    status = await pm.status("a")
    assert (status.state, status.acceptance.verdict) == ("done", "waived")


async def test_nobody_reviews_their_own_report_not_even_an_admin(admin, reviewer):
    await admin.create("a")
    report = await admin.holding(assignment := await admin.claim("a")).report(assignment)
    with refused("self_review"):
        await admin.review(report)
    await reviewer.review(report)
    assert (await admin.status("a")).acceptance.reviewer == "reviewer"


async def test_a_rejection_sends_the_task_back_with_its_comment_until_rework_runs_out(pm, worker, reviewer):
    await pm.create("a", max_rework=1)
    first = await worker.run("a")
    review = await reviewer.review(first, "reject", comment="No tests.")
    assert (await pm.get("/v1/tasks/a/acceptance")).verdict == "rejected"

    rework = await worker.claim("a")
    assert rework.release.authority == {"kind": "review", "id": review.id}
    assert [earlier.comment for earlier in rework.history.reviews] == ["No tests."]
    second = await worker.report(rework)
    with refused("report_superseded"):
        await reviewer.review(first)
    await reviewer.review(second, "reject")
    status = await pm.status("a")
    assert (status.state, status.acceptance.verdict, status.attention) == ("failed", "rejected", True)
