"""Operations that need several people, or particular ones."""

import asyncio

import pytest

from tests.harness.actors import Json, refused
from tests.services.operations.support import Agent, approve, resolve


@pytest.fixture
async def people(server):
    groups = {"ana": [], "ben": ["finance"], "cy": ["finance"], "dee": ["legal"]}
    return Json(
        {name: await server.actor(name, "approver", "worker", groups=groups[name]) for name in groups}
    )


@pytest.fixture
def require(admin):
    async def require(approvals=2, approvers=("ana", "finance"), name="large"):
        await admin.post(
            "/v1/policies", name=name, decision="approve", approvals=approvals, approvers=approvers
        )

    return require


async def asked(people, kind="operations"):
    return [name for name, person in people.items() if (await person.get("/v1/inbox"))[kind]]


async def test_it_takes_different_people_of_those_named(admin, agent, people, require):
    await require()
    proposed = await agent.propose()
    assert proposed.needs == "2 approvals from ana or finance (rule large)"
    assert await asked(people) == ["ana", "ben", "cy"]
    for outsider in (people.dee, admin):
        with refused("not_an_approver"):
            await approve(outsider, proposed)
        with refused("not_an_approver"):
            await outsider.post(agent.path("deny"))

    first = await approve(people.ben, proposed)
    assert (first.state, first.needs) == (
        "awaiting_approval",
        "1 more approval from ana or finance (rule large)",
    )
    assert await asked(people) == ["ana", "cy"]
    assert first.needs in (await admin.status("dev")).liveness.detail
    with refused("already_decided"):
        await approve(people.ben, proposed)
    with refused("approval_required"):
        await agent.begin()
    with refused("digest_mismatch"):
        await people.ana.post(agent.path("approve"), digest="sha256:0")

    second = await approve(people.ana, proposed)
    assert ([one.by for one in second.approvals], second.needs) == (["ben", "ana"], None)
    assert (await agent.begin()).state == "in_flight"


async def test_every_matching_rule_must_be_met_and_approvals_at_once_all_count(agent, people, require):
    await require()
    await require(1, ["legal"], "contracts")
    proposed = await agent.propose()
    await asyncio.gather(approve(people.ana, proposed), approve(people.ben, proposed))
    assert await asked(people) == ["dee"]
    with refused("not_an_approver"):
        await approve(people.cy, proposed)
    assert (await approve(people.dee, proposed)).state == "approved"


async def test_one_denial_is_final(agent, people, require):
    await require()
    await approve(people.ana, await agent.propose())
    await people.ben.post(agent.path("deny"), send=0)
    await require(1)
    assert (await agent.propose()).state == "denied"
    with refused("already_decided"):
        await approve(people.cy, agent.operation)


async def test_an_approver_who_takes_over_the_task_no_longer_counts(admin, worker, agent, people, require):
    await require()
    for person in (people.ana, people.ben):
        await approve(person, await agent.propose())
    await admin.recover("dev")
    await worker.wind_down("dev")
    later = Agent(people.ana, await people.ana.claim("dev"))
    later.operation = agent.operation
    with refused("approval_required"):
        await later.begin()
    assert [one.by for one in (await later.propose()).approvals] == ["ben"]


async def test_an_approval_that_runs_out_while_another_is_awaited_is_asked_for_again(
    server, agent, people, require
):
    await require()
    await approve(people.ana, await agent.propose(), ttl_seconds=60)
    await server.advance(61)
    await server.sweep("approvals")
    assert await asked(people) == ["ana", "ben", "cy"]
    await approve(people.ana, agent.operation, ttl_seconds=60)
    await server.advance(61)
    assert (await approve(people.ben, agent.operation)).state == "awaiting_approval"


async def test_a_changed_rule_keeps_the_approvals_given_and_asks_whom_it_now_needs(
    server, agent, people, require
):
    await require(1)
    await approve(people.ben, await agent.propose())
    await require(2)
    with refused("approval_required"):
        await agent.begin()
    assert (await agent.propose()).needs.startswith("1 more approval")

    await require(2, ["ben", "legal"])
    await server.sweep("approvals")
    assert await asked(people) == ["dee"]
    await require(1)
    await server.sweep("approvals")
    assert (await agent.begin()).decided_by == "ben"


async def test_the_same_people_resolve_and_one_of_them_cannot_have_it_sent_again(agent, people, require):
    await require()
    for person in (people.ana, people.ben):
        await approve(person, await agent.propose())
    await agent.begin()
    unknown = await agent.record("unknown")
    assert await asked(people, "unknown_operations") == ["ana", "ben", "cy"]
    with refused("not_an_approver"):
        await resolve(people.dee, unknown, "not_applied")
    await resolve(people.cy, unknown, "not_applied")
    with refused("approval_required"):
        await agent.begin()
    assert (await agent.propose()).needs.startswith("2 approvals")


async def test_groups_belong_to_access_in_one_workspace(admin, agent, people, require):
    await require(1, ["legal"])
    await agent.propose()
    await admin.within("other").put("/v1/principals/ana/access", roles=["admin"], groups=["legal"])
    assert (await admin.put("/v1/principals/dee/access", roles=["approver"])).groups == ["legal"]
    assert await asked(people) == ["dee"]
    await admin.put("/v1/principals/dee/access", roles=["approver"], groups=[])
    assert await asked(people) == []
