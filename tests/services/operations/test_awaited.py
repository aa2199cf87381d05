"""An attempt that gives up with an operation unsettled has not failed: its task waits, and goes on."""

import asyncio

import pytest

from tests.harness.actors import refused
from tests.services.operations.support import Agent, resolve


async def give_up(agent):
    return await agent.act("report", outcome="failed", error="The refund may have been applied.")


async def test_the_task_waits_spending_no_retry_and_goes_on_when_a_lookup_finds_it(
    server, register, unknown, agent, poll, pm, worker
):
    report = await give_up(agent)
    assert await give_up(agent) == report
    status = await pm.status("dev")
    assert (status.state, status.liveness.verdict, status.error) == ("inbox", "waiting", None)
    assert [(b.code, b.subject) for b in status.blockers] == [("operation_unknown", unknown.id)]
    (attempt,) = await pm.list("/v1/tasks/dev/attempts")
    assert (attempt.ending, attempt.report.id) == ("yielded", report.id)
    assert await pm.list("/v1/incidents", kind="failure") == []

    (await register()).reply = "applied"
    await poll()
    status = await pm.status("dev")
    assert (status.blockers, status.attention, status.liveness.verdict) == ([], False, "idle")
    (assignment,) = await worker.pull()
    assert (assignment.release.authority.kind, assignment.history.errors) == ("continuation", [])
    assert (await Agent(worker, assignment).propose()).state == "succeeded"


async def test_a_send_with_no_result_is_waited_for_and_a_failure_then_counts(
    allowed, agent, approver, worker
):
    await agent.propose()
    await agent.begin()
    await give_up(agent)
    await resolve(approver, agent.operation, "failed")
    later = Agent(worker, await worker.claim("dev"))
    await later.propose()
    await give_up(later)
    assert (await approver.status("dev")).state == "failed"


async def test_evidence_that_overtakes_the_report_still_leads_on(unknown, agent, approver):
    await resolve(approver, unknown, "succeeded")
    await give_up(agent)
    status = await approver.status("dev")
    assert (status.state, status.blockers) == ("inbox", [])


@pytest.mark.parametrize("learn", [Agent.propose, lambda agent: agent.look_up("applied")])
async def test_an_attempt_that_has_learnt_the_outcome_fails_on_its_own_account(
    unknown, agent, approver, learn
):
    await resolve(approver, unknown, "succeeded")
    await learn(agent)
    await give_up(agent)
    assert (await approver.status("dev")).state == "failed"


@pytest.mark.parametrize("outcome", ["received", "unknown"])
async def test_what_a_worker_can_follow_up_is_tried_again_after_a_pause_or_once_it_is_settled(
    server, allowed, start, admin, approver, worker, outcome
):
    await admin.put("/v1/targets/prod", replay_window_seconds=3600)
    agent = await start("dev", backoff_seconds=100)
    await agent.send(outcome)
    await give_up(agent)
    assert await admin.blockers("dev") == ["backoff"]
    await server.advance(101)
    later = Agent(worker, await worker.claim("dev"))
    operation = await (later.propose() if outcome == "received" else later.send("unknown"))
    await later.act("yield", until={"operation": operation.id})
    await server.advance(101)
    assert await admin.blockers("dev") == ["backoff"]

    pulling = asyncio.create_task(worker.pull(wait_seconds=50))
    await server.parked()
    await resolve(approver, later.operation, "succeeded")
    assert len(await pulling) == 1


async def test_the_pause_that_a_target_asks_for_binds_every_sender(server, allowed, agent, pm, worker):
    await agent.send("not_applied", retry_after_seconds=600)
    with refused("limit_reached"):
        await agent.begin()
    await give_up(agent)
    assert await pm.blockers("dev") == ["backoff"]
    await server.advance(601)
    assert (await Agent(worker, await worker.claim("dev")).send("succeeded")).send == 2


async def test_with_no_yield_left_it_fails_and_its_error_follows_the_evidence(allowed, start, approver):
    agent = await start("dev", max_yields=0)
    await agent.send("unknown")
    await give_up(agent)
    await resolve(approver, agent.operation, "succeeded")
    status = await approver.status("dev")
    assert [blocker.code for blocker in status.blockers] == ["needs_recovery"]
    assert "since been settled as succeeded" in status.error.message
    assert "may have been" not in status.error.message


async def test_a_success_waits_only_if_it_is_that_of_a_model_that_was_told_to_stop(allowed, start, approver):
    for task, key, state in ("code", "refund", "review"), ("model", f"tool:{'a' * 32}:1", "inbox"):
        agent = await start(task)
        await agent.propose(key=key, arguments=task)
        await agent.begin()
        await agent.record("unknown")
        await agent.act("report", outcome="succeeded")
        assert (await approver.status(task)).state == state
