import pytest

from tests.api.mcp.support import connected
from tests.harness.actors import refused
from tests.services.tasks.support import child, states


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
