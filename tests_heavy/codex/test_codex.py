"""The real Codex CLI, against a scripted model."""

import json

from tests_heavy.coding import agents
from tests_heavy.coding.scenarios import APPLIED, APPLY, InstalledScenarios, allow_all, attempts, operations


class TestCodex(InstalledScenarios):
    kind = agents.Codex
    page = "codex.md"
    tool_error_is = "failed"
    read_only_says = "Read-only file system"

    async def test_installing_twice_and_removing_leaves_the_settings_as_they_were(self, agent):
        await agent.says("uninstall")
        hooks = agent.config.with_name("hooks.json")
        assert not hooks.exists()
        own = {"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "true"}]}]}}
        hooks.write_text(json.dumps(own, indent=4) + "\n")
        before = hooks.read_text(), agent.config.read_text()
        assert "# on loopback" in before[1] and "trusted_hash" not in before[1]

        await agent.says("install")
        assert await agent.says("install") == (0, "The gate was installed already.\n")
        assert await agent.says("check") == (0, "The gate is in force.\n")
        await agent.says("uninstall")
        assert (hooks.read_text(), agent.config.read_text()) == before

    async def test_a_hook_that_codex_would_skip_keeps_the_worker_from_claiming(self, agent, pm):
        await pm.create("ship")
        trusted = agent.config.read_text()
        for settings, cause in [
            (trusted.replace("sha256:", "sha256:0"), "lists as modified"),
            (trusted.partition("[hooks.state")[0], "lists as untrusted"),
            (trusted + "enabled = false\n", "lists as disabled"),
            (trusted.replace("[features]", "[features]\nhooks = false"), "does not load the hook"),
        ]:
            agent.config.write_text(settings)
            code, said = await agent.says("worker")
            assert (code, cause in said) == (1, True), said
        assert await attempts(pm) == []

    async def test_a_gate_removed_under_a_waiting_worker_fails_no_task(self, agent, server, pm):
        agent.will_run(APPLY)
        working = await agent.requal("worker")
        await server.parked()
        await agent.says("uninstall")
        await pm.create("ship")

        assert await working.wait() == 1
        assert ((await pm.get("/v1/tasks/ship")).state, agent.effects) == ("inbox", [])

    async def test_a_command_that_outlasts_its_call_is_settled_by_its_exit(self, agent, admin, pm):
        await allow_all(admin)
        await pm.create("ship")
        (agent.project / "hold").touch()
        finish = "rm hold; until [ -e settled ]; do sleep 0.05; done"
        agent.model.script = [agent.shell(APPLY, yield_time_ms=250), agent.shell(APPLY), agent.shell(finish)]
        working = await agent.worker()
        await agents.patiently(lambda: operations(pm, state="succeeded"))
        (agent.project / "settled").touch()
        await working.wait()

        assert "may already have happened" in agent.model.told[1]
        assert (agent.effects, (await pm.status("ship")).outcome) == ([APPLIED], "succeeded")

    async def test_a_command_is_known_again_in_the_events_however_they_show_it(self, agent, admin, pm):
        await allow_all(admin)
        await pm.create("ship")
        agent.will_run(
            f"""{APPLY} "it's $HOME `pwd` é!" 'a\\b "c"' \\\n  --x ^\n""",
            f"{APPLY} --token=sk-{'a1' * 20} -H 'Authorization: Bearer {'b2' * 20}'",
        )
        await agent.work()

        assert [each.state for each in await operations(pm)] == ["succeeded", "succeeded"]

    async def test_a_gated_command_that_the_sandbox_refuses_has_failed(self, agent, admin, pm):
        await allow_all(admin)
        await pm.create("ship", permission="read-only")
        agent.will_run(f"STATUS=1 {APPLY}")
        await agent.work()

        assert "Read-only file system" in agent.model.told[0]
        assert (agent.effects, (await operations(pm))[0].state) == ([], "failed")

    async def test_of_mcp_tools_that_write_only_an_approved_call_passes_codex(self, agent, admin, pm):
        await allow_all(admin)
        agent.model.script = [agent.deploy(7)]
        (patterns := agent.home / "gate.toml").write_text("defaults = false")
        await pm.create("ungated")
        await agent.work("--patterns", str(patterns))
        assert (agent.effects, "requires approval" in agent.model.told[0]) == ([], True)

        await pm.create("ship")
        await agent.work()
        assert (agent.effects, (await operations(pm))[0].state) == (["deploy 7"], "succeeded")

    async def test_a_call_that_codex_refuses_after_the_gate_was_not_applied(self, agent, admin, pm):
        await allow_all(admin)
        await pm.create("ship")
        (rules := agent.config.with_name("rules")).mkdir()
        (rules / "own.rules").write_text('prefix_rule(pattern=["./kubectl", "delete"], decision="forbidden")')
        hooks = json.loads((path := agent.config.with_name("hooks.json")).read_text())
        own = {"type": "command", "command": "if grep -q 'apply\\|deploy'; then echo No. >&2; exit 2; fi"}
        hooks["hooks"]["PreToolUse"].append({"hooks": [own]})
        path.write_text(json.dumps(hooks, indent=2) + "\n")
        agent.trust(own["command"])
        agent.model.script = [agent.shell(APPLY), agent.deploy(7), agent.shell("./kubectl delete pod")]
        await agent.work()

        assert (agent.effects, [each.state for each in await operations(pm)]) == ([], ["not_applied"] * 3)

    async def test_a_budget_in_tokens_ends_a_turn_that_is_under_way(self, agent, pm):
        await pm.create("ship", budget={"tokens": 1})
        agent.will_run("true", "true", "sleep 600")
        await agent.work()

        assert (await pm.blockers("ship"), agent.processes()) == (["budget_spent"], [])
