"""The unmodified `stripe` SDK, through the gateway, against `stripe-stateful-mock`."""

import asyncio

import pytest

from tests.harness.server import eventually
from tests.services.gateway.support import held_until, lose_reply
from tests.services.operations.support import approve
from tests_heavy.environments import BUILD_TIMEOUT_SECONDS

pytestmark = pytest.mark.timeout(BUILD_TIMEOUT_SECONDS)

AMOUNT = "int(arguments.body.amount)"
REFUNDS = {"target": "payments", "action": "POST /v1/refunds"}


@pytest.fixture
async def assignment(admin, pm, worker, stripe):
    await admin.put("/v1/targets/payments", connection=stripe.connection, replay_window_seconds=82_800)
    limit = {"max": 50_000, "of": AMOUNT, "per_seconds": 86_400}
    await admin.post(
        "/v1/policies", name="small", decision="allow", when=f"{AMOUNT} <= 5000", limit=limit, **REFUNDS
    )
    people = {"approvals": 2, "approvers": ["ana", "ben"]}
    await admin.post(
        "/v1/policies", name="large", decision="approve", when=f"{AMOUNT} > 100000", **people, **REFUNDS
    )
    await pm.create("refund", lease_seconds=3_600)
    return await worker.claim("refund")


@pytest.fixture
def rerun(admin, worker):
    async def rerun():
        await admin.recover("refund")
        await worker.wind_down("refund")
        return await worker.claim("refund")

    return rerun


async def said(agent):
    return (await agent.communicate())[0].decode().split()


async def test_a_small_refund_goes_through_and_a_large_one_waits_for_two_people(
    assignment, server, start_agent, stripe
):
    ana, ben = [await server.actor(name, "approver") for name in ("ana", "ben")]
    agent = await start_agent(server, assignment, 1_200, 500_000)
    (large,) = await eventually(lambda: ana.list("/v1/operations", state="awaiting_approval"))
    await eventually(lambda: ana.list("/v1/operations", state="succeeded"))
    assert (await approve(ana, large)).state == "awaiting_approval"
    assert list((await stripe.refunds()).values()) == [1_200]
    await approve(ben, large)

    assert dict(zip(await said(agent), [1_200, 500_000], strict=True)) == await stripe.refunds()


async def test_the_days_limit_holds_with_fifty_refunds_racing_on_two_replicas(
    assignment, pm, worker, replica, server, start_agent, stripe
):
    """So a payment that is split gains nothing either: any ten of these fit, and no eleven."""
    await pm.create("other", lease_seconds=3_600)
    agents = [
        await start_agent(server, assignment, *range(4_950, 4_975)),
        await start_agent(replica, await worker.claim("other"), *range(4_975, 5_000)),
    ]
    await eventually(lambda: _all_decided(server))
    for agent in agents:
        agent.kill()
        await agent.communicate()

    assert len(await stripe.refunds()) == await server.count("operations WHERE state = 'succeeded'") == 10


async def _all_decided(server):
    return await server.count("operations WHERE state IN ('succeeded', 'awaiting_approval')") == 50


async def test_one_refund_and_its_real_answer_survive_lost_replies_and_kills(
    assignment, replica, rerun, server, start_agent, stripe
):
    never = held_until(asyncio.Event())
    # Requal's send and its three replays get no reply, so the fifth request is the SDK's own retry.
    stripe.script = [*[lose_reply] * 4, never]
    first = await start_agent(replica, assignment, 1_200)
    await eventually(lambda: not stripe.script)
    first.kill()
    await first.communicate()
    replica.kill()

    second = await start_agent(server, await rerun(), 1_200)
    await server.parked()
    await server.advance(36)
    await server.sweep("unknown_operations")
    (refund,) = await said(second)

    assert await said(await start_agent(server, await rerun(), 1_200)) == [refund]
    assert await stripe.refunds() == {refund: 1_200}
    assert (len(stripe.seen), len({seen.headers["idempotency-key"] for seen in stripe.seen})) == (6, 1)
    assert not {"operation.resolved", "operation.approved"} & {*await server.admin.event_kinds("refund")}


async def test_with_no_window_evidence_gives_the_answer_and_with_neither_it_stays_unknown(
    admin, assignment, server, start_agent, stripe
):
    await admin.put("/v1/targets/payments", connection=stripe.connection)
    stripe.script = [lose_reply]
    assert await said(await start_agent(server, assignment, 1_200)) == ["operation_unknown"]
    await server.sweep()
    assert len(stripe.seen) == 1

    same = f"answer.body.data.filter(refund, refund.amount == {AMOUNT})"
    evidence = {
        "action": "POST /v1/refunds",
        "read": "GET /v1/refunds?charge={arguments.body.charge}",
        "applied": f"size({same}) == 1",
        "result": f"{same}[0]",
    }
    await admin.put("/v1/targets/payments", connection=stripe.connection, evidence=[evidence])
    (refund,) = await said(await start_agent(server, assignment, 1_200))
    assert await stripe.refunds() == {refund: 1_200}
