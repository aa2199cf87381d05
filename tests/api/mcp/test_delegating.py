import pytest

from tests.api.mcp.support import connected
from tests.harness.actors import refused
from tests.services.tasks.support import child, delegate, states


@pytest.mark.parametrize("by_attempt_token", [True, False])
async def test_agents_delegate_wait_and_judge(server, admin, worker, by_attempt_token):
    tester = await server.actor("tester", "worker")

    async def call(actor, held, tool, **arguments):
        own = {} if by_attempt_token else {"attempt_id": held.attempt.id}
        async with connected(server, actor.holding(held) if by_attempt_token else actor) as agent:
            return await agent(tool, **own, **arguments)

    await admin.create("plan", delegation={})
    plan = await worker.claim("plan")
    specs = [child("dev", review="required"), child("qa", "dev", judges="dev")]
    assert [task.parent for task in (await call(worker, plan, "create_children", tasks=specs)).tasks] == [
        "plan"
    ] * 2
    await call(worker, plan, "yield_task", until={"children": True})

    report = await worker.run("dev")
    qa = await tester.claim("qa")
    verdict = {"task_id": "dev", "report_id": report.id, "decision": "accept"}
    async with connected(server, await server.actor("other", "worker")) as intruder:
        with refused("wrong_attempt"):
            await intruder("review", attempt_id=qa.attempt.id, **verdict)
    await call(tester, qa, "review", **verdict)
    await tester.report(qa)

    assert await states(admin, "dev", "qa") == ["done", "done"]
    listed = await call(worker, await worker.claim("plan"), "list_children")
    assert (listed["items"][0].report_id, len(listed["items"])) == (report.id, 2)


async def test_usage_that_an_agent_states_counts_towards_its_trees_budget(server, pm, worker):
    await pm.create("plan", delegation={}, budget={"cost_usd": 1})
    await delegate(worker, await worker.claim("plan"), child("dev"))
    async with connected(server, worker.holding(await worker.claim("dev"))) as agent:
        assert (await agent("heartbeat", usage={"cost_usd": 0.5})).directive == "continue"
        with refused("usage_fell"):
            await agent("heartbeat", usage={"cost_usd": 0.25})
        assert (await agent("heartbeat", usage={"cost_usd": 1})).directive == "stop"
        await agent("report", outcome="succeeded", usage={"cost_usd": 1.25})
    assert (await pm.status("plan")).tree_usage.cost_usd == 1.25
