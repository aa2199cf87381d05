"""The real OpenCode, against a scripted model."""

import json
import re

import httpx

from tests_heavy.coding import agents
from tests_heavy.coding.scenarios import (
    APPLY,
    InstalledScenarios,
    allow_all,
    approve,
    asked,
    attempts,
    claimed,
    operations,
)


class TestOpenCode(InstalledScenarios):
    kind = agents.OpenCode
    page = "opencode.md"
    tool_error_is = "unknown"
    read_only_says = "unavailable tool 'bash'"

    async def test_a_plugin_that_opencode_would_skip_keeps_the_worker_from_claiming(self, agent, pm):
        await pm.create("ship")
        code, said = await agent.says("worker", OPENCODE_PURE="1")

        assert (code, "OpenCode does not load" in said) == (1, True), said
        assert await attempts(pm) == []

    async def test_an_approval_that_comes_after_an_abort_lets_nothing_through(
        self, agent, pm, worker, approver
    ):
        agent.model.script = [agent.deploy(7)]
        attempt = await claimed(pm, worker)
        serving = await agent.start(agent.program, "serve", "--hostname=127.0.0.1", **attempt)
        url = await agents.patiently(lambda: re.search(r"http://127\.0\.0\.1:\d+", agent.log.read_text()))
        async with httpx.AsyncClient(base_url=url[0], trust_env=False, timeout=300) as http:
            session = f"/session/{(await http.post('/session', json={})).json()['id']}"
            await http.post(f"{session}/prompt_async", json={"parts": [{"type": "text", "text": "Go."}]})
            operation = await asked(approver)
            assert (await http.post(f"{session}/abort")).json() is True
            await approve(approver, operation)
            await agent.hook_has_left()
        serving.terminate()
        await serving.wait()

        assert agent.effects == []
        assert (await operations(pm))[0].state in ("approved", "not_applied")

    async def test_a_call_that_opencode_refuses_after_the_gate_was_not_applied(self, agent, admin, pm):
        await allow_all(admin)
        await pm.create("ship")
        rules = {"bash": {"*": "allow", "*apply*": "deny"}, "my-ops_deploy": "ask"}
        agent.environment["OPENCODE_PERMISSION"] = json.dumps(rules)
        agent.model.script = [
            agent.shell(APPLY),
            agent.shell("./kubectl scale app", workdir=str(agent.home)),
            agent.shell("./kubectl delete pod", timeout="soon"),
            agent.deploy(7),
        ]
        await agent.work()

        assert (agent.effects, [each.state for each in await operations(pm)]) == ([], ["not_applied"] * 4)
        assert await pm.blockers("ship") == ["needs_recovery"]
