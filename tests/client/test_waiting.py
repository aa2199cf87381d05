"""Approvals and questions, as an attempt waits for them."""

import asyncio

import pytest

from requal import EffectDenied, EffectDone, LeaseLost, TaskStopping, Undecided, Yielded
from tests.client.support import DEPLOY, both_kinds, do, raises
from tests.harness.clock import slow_clock


@pytest.fixture
async def attempt(admin, worker):
    await admin.tasks.create("Deploy", id="dev")
    return await do(worker.attempts.claim_task, "dev")


async def start_waiting(attempt, proxy, admin):
    waiting = asyncio.create_task(do(attempt.effect, lambda permit: permit.arguments, **DEPLOY))
    await proxy.wait_for("/heartbeat")
    [operation] = await admin.operations.list().all()
    return waiting, operation


@both_kinds
async def test_an_effect_runs_once_it_is_approved(attempt, proxy, admin):
    waiting, operation = await start_waiting(attempt, proxy, admin)
    assert not proxy.requests("/begin")
    await admin.operations.approve(operation.id, operation.digest)
    assert await waiting == {"build": 412}


async def test_a_denial_ends_the_wait_with_its_reason(attempt, proxy, admin):
    waiting, operation = await start_waiting(attempt, proxy, admin)
    await admin.operations.deny(operation.id, reason="Not on a Friday")
    with pytest.raises(EffectDenied, match="Not on a Friday"):
        await waiting


async def test_a_stop_ends_the_wait_and_nothing_is_sent(attempt, proxy, admin):
    waiting, _ = await start_waiting(attempt, proxy, admin)
    await admin.tasks.stop("dev")
    with pytest.raises(TaskStopping):
        await waiting
    assert not proxy.requests("/begin")
    assert (await do(attempt.confirm_stop)).stop.confirmation == "worker"


async def test_the_lease_is_renewed_three_times_in_its_length_while_waiting(server, admin, worker, proxy):
    await slow_clock(server)
    await admin.tasks.create("Deploy", id="short", lease_seconds=3)
    waiting, operation = await start_waiting(await do(worker.attempts.claim_task, "short"), proxy, admin)
    await proxy.wait_for("/heartbeat", 2)
    await admin.operations.approve(operation.id, operation.digest)
    assert await waiting == {"build": 412}
    assert b"wait_seconds=1.0 " in proxy.requests(operation.id)[0].raw


async def test_an_approval_that_has_expired_is_asked_for_again(attempt, worker, admin, server):
    operation = await do(worker.operations.propose, attempt.id, **DEPLOY)
    await admin.operations.approve(operation.id, operation.digest, ttl_seconds=5)
    await server.advance(6)
    await raises(Undecided, attempt.permit, **DEPLOY, wait_seconds=0, then_yield=False)
    assert [awaiting.id for awaiting in (await admin.inbox()).operations] == [operation.id]


async def test_a_long_wait_hands_the_task_back_until_the_decision(attempt, worker, admin):
    await raises(
        Yielded, attempt.effect, lambda permit: "sent", **DEPLOY, wait_seconds=0, checkpoint={"step": 3}
    )
    await raises(LeaseLost, attempt.heartbeat)
    assert await do(worker.attempts.claim) == []
    [operation] = (await admin.inbox()).operations
    await admin.operations.approve(operation.id, operation.digest)
    [later] = await do(worker.attempts.claim)
    assert later.assignment.history.checkpoint == {"step": 3}
    assert await do(later.effect, lambda permit: "sent", **DEPLOY, wait_seconds=0) == "sent"


async def test_policy_is_obeyed_when_it_changes_after_the_proposal(attempt, worker, admin):
    await admin.policies.set("allow")
    await do(worker.operations.propose, attempt.id, **DEPLOY)
    await admin.policies.set("approve")
    await raises(Undecided, attempt.permit, **DEPLOY, wait_seconds=0, then_yield=False)
    await admin.policies.set("forbid")
    await raises(EffectDenied, attempt.permit, **DEPLOY)


async def test_one_process_takes_the_permit_and_another_records(attempt, admin, connect, monkeypatch):
    await admin.policies.set("allow")
    for name, value in attempt.environment().items():
        monkeypatch.setenv(name, value)
    permit = await do(connect().attempts.current().permit, **DEPLOY)
    after = connect().attempts.current()
    await do(after.record, permit.operation_id, permit.send, "succeeded", result="r-88")
    assert (await raises(EffectDone, after.permit, **DEPLOY)).operation.result == "r-88"
    assert (after.id, (await do(after.read_task)).id) == (attempt.id, "dev")


async def test_a_question_is_answered_while_the_attempt_waits(attempt, proxy, admin):
    asking = asyncio.create_task(do(attempt.ask, "Which region?", options=["eu", "us"]))
    await proxy.wait_for("/heartbeat")
    [question] = await admin.questions.list(state="open").all()
    await admin.questions.answer(question.id, "eu")
    assert await asking == "eu"


async def test_an_answer_given_overnight_reaches_the_next_attempt(attempt, worker, admin):
    await raises(Yielded, attempt.ask, "Which region?", wait_seconds=0)
    [question] = (await admin.inbox()).questions
    await admin.questions.answer(question.id, "us")
    [later] = await do(worker.attempts.claim)
    assert await do(later.ask, "Which region?", wait_seconds=0) == "us"
