"""What an operation of unknown fate holds up, and who hears of it."""

import asyncio

from tests.harness.actors import refused
from tests.services.operations.support import Agent, approve, resolve


async def incidents(server):
    await server.sweep("unknown_operations")
    return await server.admin.list("/v1/incidents", kind="unknown_operation")


async def test_an_unknown_operation_blocks_dispatch_grant_or_no_grant_until_it_is_resolved(
    server, unknown, admin, worker, approver
):
    await admin.recover("dev")
    await worker.wind_down("dev")
    status = await admin.status("dev")
    assert (status.eligibility.verdict, status.attention) == ("ineligible", True)
    assert [(b.code, b.subject) for b in status.blockers] == [("operation_unknown", unknown.id)]
    with refused("not_dispatchable"):
        await worker.claim("dev")

    pulling = asyncio.create_task(worker.pull(wait_seconds=50))
    await server.parked()
    await resolve(approver, unknown, "succeeded")
    assert len(await pulling) == 1


async def test_one_that_may_be_replayed_blocks_dispatch_only_once_its_window_closes(
    server, unknown, admin, worker
):
    await admin.recover("dev")
    await worker.wind_down("dev")
    assert await worker.pull() == []
    await admin.put("/v1/targets/prod", replay_window_seconds=600)
    await worker.act(*await worker.pull(), "yield")
    await server.advance(601)
    assert await admin.blockers("dev") == ["operation_unknown"]


async def test_no_report_is_accepted_over_an_unsettled_operation(agent, allowed, reviewer):
    await agent.send("received")
    report = await agent.act("report", outcome="succeeded")
    with refused("operation_unsettled"):
        await reviewer.review(report)
    await agent.look_up("applied")
    await reviewer.review(report)
    assert (await reviewer.status("dev")).state == "done"


async def test_a_waived_review_waits_for_the_operation_too(start, allowed, approver):
    agent = await start("dev", review="waived")
    await agent.propose()
    await agent.begin()
    await agent.act("report", outcome="succeeded")
    status = await approver.status("dev")
    assert (status.state, status.acceptance.verdict, status.attention) == ("review", "pending", True)

    await resolve(approver, agent.operation, "succeeded")
    status = await approver.status("dev")
    assert (status.state, status.acceptance.verdict) == ("done", "waived")


async def test_what_nothing_can_settle_is_an_incident_at_once_and_one_for_each_target(server, unknown, start):
    other = await start("ops")
    await other.propose(arguments={"build": 413})
    await other.begin()
    await other.act("yield")
    await incidents(server)
    (incident,) = await incidents(server)
    assert (incident.severity, incident.count) == ("critical", 2)
    occurrences = await server.admin.list(f"/v1/incidents/{incident.id}/occurrences")
    assert {occurrence.operation_id for occurrence in occurrences} == {unknown.id, other.operation.id}


async def test_a_lookup_gets_a_minute_from_the_workers_death_before_a_person_is_called(
    server, start, allowed, register
):
    await register()
    agent = await start("dev", lease_seconds=60)
    await agent.propose()
    await agent.begin()
    await server.lapse()
    assert await incidents(server) == []
    await server.advance(61)
    assert len(await incidents(server)) == 1


async def test_what_stays_received_for_an_hour_goes_to_a_person(server, agent, allowed, approver):
    await agent.send("received")
    await server.advance(3_500)
    assert await incidents(server) == (await approver.get("/v1/inbox")).unknown_operations == []
    await server.advance(101)
    assert len(await incidents(server)) == len((await approver.get("/v1/inbox")).unknown_operations) == 1


async def test_nobody_is_asked_to_approve_what_cannot_be_sent(server, agent, admin, approver, worker):
    await approve(approver, await agent.propose(), ttl_seconds=60)
    await agent.begin()
    await agent.record("unknown")
    await server.advance(61)
    assert (await agent.propose()).approval == "expired"

    await admin.put("/v1/targets/prod", replay_window_seconds=600)
    assert (await agent.propose()).approval == "awaiting_approval"
    with refused("approval_required"):
        await agent.begin()
    await agent.act("yield", until={"operation": agent.operation.id})

    await agent.record("succeeded")
    assert (await approver.get("/v1/inbox")).operations == []
    assert (await Agent(worker, await worker.claim("dev")).propose()).state == "succeeded"


async def test_a_stop_expires_approvals_lists_what_is_unsettled_and_still_takes_its_result(
    agent, pm, approver
):
    waiting = await agent.propose(key="waiting", arguments=1)
    approved = await approve(approver, await agent.propose(key="approved", arguments=2))
    await approve(approver, await agent.propose())
    sent = await agent.begin()

    assert (await pm.post("/v1/tasks/dev/stop")).stop.unsettled_operations == [sent.id]
    expired = await pm.list("/v1/operations", state="expired")
    assert {operation.id for operation in expired} == {waiting.id, approved.id}
    with refused("task_stopping"):
        await approve(approver, waiting)

    await agent.act("stopped")
    await agent.record("succeeded")
    assert (await pm.get("/v1/tasks/dev")).stop.unsettled_operations == []
