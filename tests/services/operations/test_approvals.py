import asyncio
from fnmatch import fnmatchcase

import pytest
from hypothesis import given, settings
from hypothesis.strategies import text

from requal.rules.patterns import matches
from tests.harness.actors import refused
from tests.services.operations.support import DEPLOY, Agent, approve


@pytest.mark.parametrize(
    ("rules", "decision"),
    [
        ([], "approve"),
        ([("staging*", "*", "allow")], "approve"),
        ([("pro*", "dep*", "allow")], "allow"),
        ([("prod", "deploy", "allow"), ("*", "*", "approve")], "approve"),
        ([("prod", "deploy", "allow"), ("*", "deploy", "forbid"), ("*", "*", "approve")], "forbid"),
        ([("pro?", "*", "allow"), ("[p]rod", "*", "allow"), ("PROD", "*", "allow")], "approve"),
    ],
)
async def test_the_strictest_matching_policy_wins_and_no_match_means_approve(admin, rules, decision):
    draft = [{"target": target, "action": action, "decision": d} for target, action, d in rules]
    judged = await admin.post("/v1/policies/test", target="prod", action="deploy", set=draft)
    assert judged.decision == decision


@settings(max_examples=500)
@given(name=text("ab*", max_size=5), pattern=text("ab*", max_size=6))
def test_a_star_stands_for_any_text_as_in_a_shell(name, pattern):
    assert matches(name, pattern) == fnmatchcase(name, pattern)


async def test_the_same_key_is_the_same_operation_and_with_other_contents_is_refused(agent, start, successor):
    first = await agent.propose(arguments={"build": 412, "to": ["eu"]})
    again = await (later := await successor()).propose(arguments={"to": ["eu"], "build": 412.0})
    assert (again.id, again.digest) == (first.id, first.digest)
    for change in ({"arguments": {"build": 413, "to": ["eu"]}}, {"target": "staging"}, {"action": "undo"}):
        with refused("key_reused"):
            await later.propose(**{"arguments": first.arguments, **change})

    elsewhere = await (await start("ops")).propose(arguments=first.arguments)
    assert elsewhere.digest == first.digest
    assert elsewhere.id != first.id


async def test_an_approval_names_the_digest_and_covers_one_effect(agent, approver):
    proposed = await agent.propose()
    assert proposed.state == "awaiting_approval"
    with refused("approval_required"):
        await agent.begin()
    with refused("digest_mismatch"):
        await approver.post(agent.path("approve"), digest="sha256:" + "0" * 64)
    assert (await approve(approver, proposed)).decided_by == "approver"
    with refused("already_decided"):
        await approve(approver, proposed)

    await agent.begin()
    await agent.record("succeeded")
    with refused("operation_settled"):
        await agent.begin()
    assert (await agent.propose(key="once-more")).state == "awaiting_approval"


async def test_an_approval_expires_with_the_watchdog_down_and_proposing_again_asks_again(
    server, agent, approver
):
    await approve(approver, await agent.propose(), ttl_seconds=60)
    await server.advance(61)
    assert (await agent.read()).state == "expired"
    with refused("approval_required"):
        await agent.begin()
    await server.sweep("approvals")
    assert (await approver.event_kinds("dev"))[-1] == "operation.expired"

    assert (await agent.propose()).state == "awaiting_approval"
    await approve(approver, agent.operation)
    assert (await agent.begin()).send == 1


async def test_nobody_decides_their_own_operation_not_even_an_admin(start, admin, worker):
    own = await start("dev", by=admin)
    await own.propose()
    with refused("self_approval"):
        await approve(admin, own.operation)
    for powerless in (own.actor, worker):
        with refused("role_required"):
            await approve(powerless, own.operation)


async def test_an_approver_who_takes_the_task_over_cannot_send_on_their_own_approval(agent, admin):
    await approve(admin, await agent.propose())
    await agent.act("yield")
    taken = Agent(admin, await admin.claim("dev"))
    taken.operation = agent.operation
    with refused("approval_required"):
        await taken.begin()
    assert (await taken.propose()).state == "awaiting_approval"


async def test_a_denial_takes_back_an_approval_and_outlasts_any_policy(agent, approver, admin):
    await approve(approver, await agent.propose())
    await approver.post(agent.path("deny"), reason="There is a freeze.")
    with refused("operation_denied"):
        await agent.begin()
    await admin.post("/v1/policies", decision="allow")
    again = await agent.propose()
    assert (again.state, again.decision_reason) == ("denied", "There is a freeze.")


async def test_begin_asks_policy_again(agent, admin, approver, allowed):
    assert (await agent.propose()).state == "approved"
    await admin.post("/v1/policies", target="prod", decision="approve")
    with refused("approval_required"):
        await agent.begin()
    await approve(approver, await agent.propose())

    ban = await admin.post("/v1/policies", action="deploy", decision="forbid")
    with refused("policy_forbids"):
        await agent.begin()
    assert (await agent.propose()).state == "denied"
    await admin.delete(f"/v1/policies/{ban.id}")
    assert (await agent.propose()).state == "awaiting_approval"


async def test_waiting_for_an_approval_is_no_stall_and_a_long_poll_hears_the_decision(
    server, agent, approver
):
    await agent.propose()
    await server.advance(3_600)
    await server.sweep("attempts")
    assert (await approver.status("dev")).liveness.verdict == "waiting"
    assert await approver.list("/v1/incidents") == []

    waiting = asyncio.create_task(agent.actor.get(agent.path(), wait_seconds=50))
    await server.parked()
    await approve(approver, agent.operation)
    assert (await waiting).state == "approved"
    assert (await approver.status("dev")).liveness.verdict == "progressing"


async def test_a_yield_until_an_approval_holds_no_slot_and_the_approval_serves_the_next_attempt(
    server, agent, admin, approver, worker
):
    await agent.propose()
    await agent.act("yield", checkpoint={"step": 2}, until={"operation": agent.operation.id})
    assert await admin.blockers("dev") == ["awaiting_approval"]
    assert (await admin.get("/v1/workspace")).occupied == 0

    pulling = asyncio.create_task(worker.pull(wait_seconds=50))
    await server.parked()
    await approve(approver, agent.operation)
    later = Agent(worker, *await pulling)
    history = later.assignment.history
    assert (history.checkpoint, history.operations[0].state) == ({"step": 2}, "approved")
    await later.propose()
    assert (await later.begin()).send == 1


async def test_a_yield_waits_neither_for_what_is_decided_nor_for_another_tasks_operation(
    agent, start, approver
):
    foreign = await (await start("ops")).propose()
    with refused("not_found"):
        await agent.act("yield", until={"operation": foreign.id})
    await approve(approver, await agent.propose())
    await agent.act("yield", until={"operation": agent.operation.id})
    assert await approver.blockers("dev") == []


async def test_revoked_access_blocks_the_next_operation_until_a_recovery(agent, admin, allowed, successor):
    await agent.propose()
    await admin.delete("/v1/principals/pm/access")
    await admin.put("/v1/principals/pm/access", roles=["coordinator"])  # new access revives nothing
    with refused("access_revoked"):
        await agent.begin()
    with refused("access_revoked"):
        await agent.propose(key="another")

    later = await successor()
    await later.propose()
    assert (await later.begin()).state == "in_flight"


async def test_arguments_are_stored_exactly_or_refused(agent):
    arguments = {"sql": "'; DROP TABLE operations; --", "big": 2**70, "text": "\u202e<b>é"}
    await agent.propose(arguments=arguments)
    assert (await agent.read()).arguments == arguments
    for bad in ({"text": "a\x00b"}, {"text": "x" * 300_000}):
        with refused("invalid_request"):
            await agent.act("operations", **DEPLOY | {"key": "bad", "arguments": bad})
