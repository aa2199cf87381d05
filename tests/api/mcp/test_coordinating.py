import re

import pytest
from click.testing import CliRunner

from requal.cli.commands.skill import skill
from tests.api.mcp.support import connected
from tests.harness.actors import refused


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_official_client_carries_a_recovery_from_diagnosis_to_redispatch(
    server, pm, worker, approver, mode
):
    for task in ("dev", "qa"):
        await pm.create(task)
    await worker.claim("dev")
    await server.lapse()

    async with connected(server, pm, mode) as coordinator, connected(server, worker, mode) as agent:
        trouble = await coordinator("find_trouble")
        assert [task.id for task in trouble.tasks] == ["dev"]
        found = await coordinator("diagnose", task_id="dev")
        assert (found.status.liveness.verdict, found.attempts[0].ending) == ("lost", "lost")
        assert found.incidents == trouble.incidents != []

        hold = {"task": "qa", "until": [{"task": "dev", "condition": "succeeded"}]}
        grant = await coordinator("request_grant", tasks=["dev"], reason="Its lease lapsed.", holds=[hold])
        recovery = {"task_id": "dev", "grant_id": grant.id, "expected_attempt": found.status.attempt}
        with refused("grant_not_effective"):
            await coordinator("recover", **recovery)
        await approver.post(f"/v1/grants/{grant.id}/approve")
        assert (await coordinator("read_grant", grant_id=grant.id)).state == "effective"
        assert [held.id for held in (await coordinator("find_trouble")).held_grants] == [grant.id]
        assert (await coordinator("recover", **recovery)).state == "inbox"

        with refused("not_dispatchable"):
            await agent("claim", task_id="qa")
        assignment = (await agent("claim")).assignment
        assert assignment.release.authority == {"kind": "grant", "id": grant.id}
        status = (await coordinator("diagnose", task_id="dev")).status
        assert (status.attempt, status.liveness.verdict) == (2, "progressing")


async def test_a_diagnosis_shows_the_unknown_operation_that_blocks_a_task(server, pm, worker, admin):
    await pm.create("dev")
    held = await worker.claim("dev")
    operation = await worker.act(
        held, "operations", key="k", target="prod", action="deploy", arguments={"a": 1}
    )
    await admin.post(f"/v1/operations/{operation.id}/approve", digest=operation.digest)
    await worker.post(f"/v1/operations/{operation.id}/begin", attempt_id=held.attempt.id)
    await server.lapse()

    async with connected(server, pm) as coordinator:
        found = await coordinator("diagnose", task_id="dev")
    assert [(shown.id, shown.state) for shown in found.operations] == [(operation.id, "unknown")]
    assert operation.id in [blocker.subject for blocker in found.status.blockers]


async def test_a_stop_is_not_over_until_the_agent_confirms_it(server, pm, worker):
    await pm.create("dev")
    held = worker.holding(await worker.claim("dev"))
    async with connected(server, pm) as coordinator, connected(server, held) as agent:
        with refused("role_required"):
            await coordinator("stop", task_id="dev", reason="Now.", force=True)
        assert (await coordinator("stop", task_id="dev", reason="Superseded.")).state == "stopping"
        assert (await agent("heartbeat")).directive == "stop"
        assert (await agent("confirm_stop")).stop.confirmation == "worker"


async def test_the_skill_is_served_and_printed_and_uses_every_tool_of_a_coordinator(server, pm):
    async with connected(server, pm) as coordinator:
        [resource] = (await coordinator.client.list_resources()).resources
        [content] = (await coordinator.client.read_resource(resource.uri)).contents
        tools = await coordinator.tools()
    assert content.text == CliRunner().invoke(skill).output
    assert content.text.startswith(f"---\nname: {resource.name}\ndescription: ")
    assert tools.keys() - set(re.findall(r"`(\w+)`", content.text)) == {"read_report"}
