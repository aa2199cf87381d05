from tests.harness.actors import refused
from tests.services.operations.support import DEPLOY, approve


async def counts(actor, **query):
    return {
        name: len(items)
        for name, items in (await actor.get("/v1/inbox", **query)).items()
        if name != "more" and items
    }


async def test_each_role_finds_what_it_may_decide_and_nothing_of_its_own(
    server, start, pm, worker, reviewer, approver, admin
):
    both = await server.actor("both", "worker", "approver", "reviewer")
    agent = await start("dev", by=both)
    await approve(approver, await agent.propose(key="earlier", arguments={"build": 411}))
    await agent.begin()
    await agent.record("unknown")
    await agent.propose()
    await agent.act("questions", text="Which region goes first?")
    await pm.create("docs")
    await both.run("docs")
    grant = await pm.post("/v1/grants", reason="It is stuck.", tasks=["dev"])

    assert await counts(approver) == {"grants": 1, "operations": 1, "unknown_operations": 1, "questions": 1}
    assert await counts(reviewer) == {"reviews": 1}
    assert await counts(both) == {"grants": 1}
    assert await counts(pm) == await counts(worker) == await counts(admin.within("other")) == {}
    assert (await approver.get("/v1/inbox")).operations[0].arguments == DEPLOY["arguments"]
    with refused("wrong_attempt"):
        await agent.actor.get("/v1/inbox")

    await approver.post(f"/v1/grants/{grant.id}/approve")
    assert await counts(pm) == {"held_grants": 1}


async def test_the_oldest_come_first_and_a_cut_list_says_so(agent, approver):
    for key in "abc":
        await agent.propose(key=key)
    inbox = await approver.get("/v1/inbox", limit=2)
    assert ([operation.key for operation in inbox.operations], inbox.more) == (["a", "b"], True)
    assert not (await approver.get("/v1/inbox", limit=3)).more
