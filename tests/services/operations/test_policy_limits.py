import asyncio
from collections import Counter

import pytest

from requal.contract import limits
from requal.contract.errors import Refused
from tests.harness.actors import refused
from tests.services.operations.support import approve, resolve

DAY = 86_400


@pytest.fixture
def limit(admin):
    async def limit(decision="allow", when=None, **changes):
        limit = {"max": 100, "of": "int(arguments.amount)", "per_seconds": DAY, **changes}
        await admin.post("/v1/policies", name="refunds", decision=decision, when=when, limit=limit)

    return limit


@pytest.fixture
def room(admin):
    """Whether exactly so much is left."""

    async def room(amount, **more):
        async def fits(amount):
            request = {"target": "prod", "action": "deploy", "arguments": {"amount": amount, **more}}
            return (await admin.post("/v1/policies/test", **request)).decision == "allow"

        return await fits(amount) and not await fits(amount + 1)

    return room


async def ask(agent, amount, **more):
    arguments = {"amount": amount, **more}
    return await agent.propose(key=ascii(arguments), arguments=arguments)


async def pay(agent, amount, outcome="succeeded", **more):
    await ask(agent, amount, **more)
    await agent.begin()
    return await agent.record(outcome)


@pytest.mark.parametrize(
    ("decision", "code"), [("allow", "approval_required"), ("approve", "over_policy_limit")]
)
async def test_a_limit_holds_with_fifty_racing_on_two_replicas(
    server, start, approver, limit, decision, code
):
    await limit(decision)
    replicas = server, await server.another()
    agents = [await start(f"t{number}") for number in range(50)]
    for number, agent in enumerate(agents):
        agent.actor = agent.actor.on(replicas[number % 2])
        if (await ask(agent, 7, number=number)).state != "approved":
            await approve(approver, agent.operation)

    async def begin(agent):
        try:
            return (await agent.begin()).state
        except Refused as refusal:  # on a busy machine, the wait for the limit's lock may time out
            return await begin(agent) if refusal.code == "overloaded" else refusal.code

    assert Counter(await asyncio.gather(*map(begin, agents))) == {"in_flight": 14, code: 36}
    assert await server.count("operations WHERE state = 'in_flight'") == 14


async def test_a_split_payment_meets_the_limit_and_what_a_person_lets_past_counts(
    agent, approver, limit, room
):
    await limit(when="int(arguments.amount) <= 40")
    await pay(agent, 40, part=1)
    await pay(agent, 40, part=2)
    asked = await ask(agent, 40, part=3)
    assert (asked.state, asked.rules[0].decision) == ("awaiting_approval", "approve")
    await approve(approver, asked)
    await agent.begin()
    assert "1 on top of 120, of 100" in (await ask(agent, 1)).rules[0].note


@pytest.mark.parametrize("of", ["int(arguments.amount)", "arguments.amount"])
async def test_no_amount_slips_under_a_limit(agent, approver, limit, room, of):
    await limit(of=of)
    odd = [-1, "-1", -0.5, 100.5, "0.9", "1e3", "0x10", " 1", "nan", "", None, True, [1], {"a": 1}]
    for amount in (*odd, 2**63 - 1, 2**63, 10**30, 1e300):
        assert (await ask(agent, amount)).state == "awaiting_approval", amount
    assert (await agent.propose(arguments={"Amount": 1})).state == "awaiting_approval"

    await approve(approver, await ask(agent, -1))
    await agent.begin()
    assert await room(100)


async def test_fractions_add_up_exactly(agent, limit):
    await limit(of="double(arguments.amount)", max=0.3)
    for part in range(3):
        await pay(agent, "0.1", part=part)
    assert (await ask(agent, 1e-40)).state == "awaiting_approval"


async def test_each_value_of_by_has_one_sum_however_it_is_spelled(agent, limit, room):
    await limit(by="arguments.to")
    await pay(agent, 60, to="cus_a")
    await pay(agent, 70, to=7)
    for to in ("CUS_A", " cus_a\n", "cus_\u200ba", "\uff43us_a"):
        assert await room(40, to=to), to
    for to in ("7", 7.0, "007", "+7", "70e-1"):
        assert await room(30, to=to), to
    assert await room(100, to="cus_b")
    for more in ({"to": ["cus_a"]}, {"to": {"id": "cus_a"}}, {"to": None}, {}):
        assert (await ask(agent, 1, **more)).state == "awaiting_approval", more


async def test_an_unknown_send_counts_a_disproved_one_does_not_and_a_replay_counts_once(
    admin, agent, approver, limit, room
):
    await limit()
    await admin.put("/v1/targets/prod", replay_window_seconds=DAY)
    await pay(agent, 60, "unknown")
    assert await room(40)
    assert (await pay(agent, 60, "unknown")).send == 2
    assert await room(40)

    await resolve(approver, agent.operation, "not_applied")
    assert await room(100)
    await pay(agent, 60, "not_applied")
    assert await room(100)
    await agent.record("succeeded", send=1)
    assert await room(40)


async def test_a_send_that_a_restore_may_have_erased_counts(admin, agent, approver, limit, room):
    await limit()
    asked = await ask(agent, 60)
    await admin.post("/v1/restoration")
    assert await room(40)
    await resolve(approver, asked, "not_applied")
    assert await room(100)


async def test_past_its_limit_an_approve_is_refused_and_keeps_its_approval(server, agent, approver, limit):
    await limit("approve", per_seconds=60)
    for part in (1, 2):
        await approve(approver, await ask(agent, 60, part=part))
    await agent.begin()
    for amount, state in ((41, "denied"), (-1, "denied"), (60, "approved")):
        assert (await ask(agent, amount, part=1)).state == state
        with refused("over_policy_limit"):
            await agent.begin()

    await server.advance(61)
    assert (await agent.begin()).state == "in_flight"
    assert (await ask(agent, 40, part=1)).state == "awaiting_approval"


async def test_what_was_spent_outlasts_a_change_to_its_rule(server, admin, agent, limit, room):
    await limit(per_seconds=60)
    await pay(agent, 60)
    await server.advance(61)
    await server.sweep("housekeeping")
    assert await room(100)
    await limit(when="true", max=90)
    assert await room(30)
    await admin.delete("/v1/policies/refunds")
    await limit()
    assert await room(40)

    for change in ({"of": "int(arguments.amount) * 1"}, {"by": "principal"}):
        with refused("illegal_move"):
            await limit(**change)
    assert await room(40)

    await server.advance(limits.LIMIT_WINDOW_SECONDS)
    await server.sweep("housekeeping")
    assert await server.count("policy_spends") == 0
