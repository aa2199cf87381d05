"""The real Claude Code, against a scripted model."""

import json
import shutil

import pytest

from tests_heavy.coding import agents
from tests_heavy.coding.model import Use
from tests_heavy.coding.scenarios import (
    APPLIED,
    APPLY,
    Scenarios,
    allow_all,
    approve,
    asked,
    attempts,
    commit_project,
    git,
    operations,
    used,
)


class TestClaude(Scenarios):
    kind = agents.Claude
    page = "claude-code.md"
    tool_error_is = "failed"
    read_only_says = "No such tool available: Bash"
    configured = "configured"

    async def test_in_a_worktree_it_edits_the_tasks_own_branch(self, agent, pm):
        commit_project(agent)
        await pm.create("ship")
        agent.model.script = [Use("Write", {"file_path": "note", "content": "x"})]
        await agent.work("--worktree", ".")

        report = await pm.get(f"/v1/reports/{(await attempts(pm))[0].report.id}")
        assert git(agent.project, "show", f"{report.output.commit}:note") == "x"
        assert not (agent.project / "note").exists()

    async def test_a_deferred_call_runs_as_it_was_in_the_same_session(self, agent, pm, approver):
        await pm.create("ship")
        agent.will_run("mkdir sub && cd sub", APPLY)
        await agent.work("--approval-wait", "0")
        await approve(approver, await asked(approver))
        agent.will_run("false", "false")  # so the model issues nothing again
        await agent.work()

        second, first = await attempts(pm)
        assert (agent.effects, first.ending, second.outcome) == ([APPLIED], "yielded", "succeeded")
        assert first.session_id == second.session_id
        assert (used(first), used(second)) == ((2, 2), (1, 1))
        assert first.usage.cost_usd == pytest.approx(2 * second.usage.cost_usd) and second.usage.cost_usd

    @pytest.mark.parametrize("session", ["kept", "lost"])
    async def test_a_call_denied_after_the_hand_back_fails_the_task(self, agent, pm, approver, session):
        await pm.create("ship")
        agent.will_run(APPLY)
        await agent.work("--approval-wait", "0")
        await approver.post(f"/v1/operations/{(await asked(approver)).id}/deny", reason="It is Friday.")
        if session == "lost":
            shutil.rmtree(agent.home / ".claude/projects")
        agent.will_run()
        await agent.work()

        second, first = await attempts(pm)
        assert (agent.effects, second.outcome) == ([], "failed")
        assert "denied. It is Friday." in second.report.error.message
        assert "It is Friday." in agent.model.prompt
        assert (first.session_id == second.session_id) == (session == "kept")

    async def test_two_calls_of_one_turn_both_wait_and_both_count(self, agent, pm, approver):
        await pm.create("ship")
        agent.model.script = [[agent.shell(APPLY), agent.shell("./kubectl delete pod")], None]
        await agent.work("--approval-wait", "0")
        assert agent.effects == []
        for operation in await operations(pm):
            await approve(approver, operation)
        await agent.work()

        assert agent.effects == [APPLIED]
        assert "`kubectl delete` did not succeed" in (await pm.status("ship")).error.message

    async def test_a_subagents_call_is_gated_too(self, agent, pm, approver):
        await pm.create("ship")
        delegate = Use(
            "Agent", {"description": "Apply", "prompt": "Apply it.", "subagent_type": "general-purpose"}
        )
        agent.model.script, agent.model.delegated = (
            [delegate],
            {"Apply it.": [agent.shell(APPLY), agent.shell("sleep 600")]},
        )
        await agent.work("--approval-wait", "0")
        assert agent.effects == []

        await approve(approver, await asked(approver))
        agent.model.script, agent.model.delegated = [delegate, delegate], {"Apply it.": [agent.shell(APPLY)]}
        await agent.work()

        second, first = await attempts(pm)
        assert (agent.effects, second.outcome, second.session_id) == (
            [APPLIED],
            "succeeded",
            first.session_id,
        )

    @pytest.mark.parametrize(
        ("permission", "written"),
        [("read-only", []), ("workspace-write", ["project"]), ("full-access", ["project", "home"])],
    )
    async def test_the_permission_bounds_the_files_that_it_writes(self, agent, admin, permission, written):
        agent.environment["REQUAL_TOKEN"] = admin.token
        await admin.create("ship", permission=permission)
        files = [agent.project / "note", agent.home / "note"]
        agent.model.script = [Use("Write", {"file_path": str(file), "content": "x"}) for file in files]
        agent.model.script += [Use("Grep", {"pattern": "configured"}) if not written else agent.shell("ls")]
        await agent.work()

        assert [file.parent.name for file in files if file.exists()] == written
        assert "kubectl" in agent.model.told[2]

    async def test_a_call_that_a_rule_refuses_after_the_gate_was_not_applied(self, agent, admin, pm):
        await allow_all(admin)
        await pm.create("ship")
        rules = {"deny": ["Bash(*apply*)"], "ask": ["mcp__my-ops__deploy"]}
        agent.settings.write_text(json.dumps({"permissions": rules}))
        agent.model.script = [agent.shell(APPLY), agent.deploy(7)]
        await agent.work()

        assert (agent.effects, [each.state for each in await operations(pm)]) == ([], ["not_applied"] * 2)

    async def test_a_hook_that_would_be_skipped_keeps_the_worker_from_claiming(self, agent, pm):
        await pm.create("ship")
        for variable in ("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"):
            code, said = await agent.says("worker", **{variable: "1"})
            assert (code, "does not run its hook" in said) == (1, True), said
        assert await attempts(pm) == []

    async def test_a_spent_budget_holds_the_session_until_it_is_raised(self, agent, admin, pm):
        await pm.create("ship", budget={"cost_usd": 0.000001})
        agent.will_run("true", "true", "touch finished")
        await agent.work()
        assert (await pm.blockers("ship"), (agent.project / "finished").exists()) == (["budget_spent"], False)

        await admin.put("/v1/tasks/ship/budget", cost_usd=10)
        await agent.work()
        second, first = await attempts(pm)
        assert (second.outcome, second.session_id) == ("succeeded", first.session_id)

    async def test_a_target_that_has_no_tools_fails_the_task_before_the_model_is_asked(self, agent, pm):
        await pm.create("ship")
        await agent.work("--target", "typo")

        assert "target typo cannot be listed" in (await pm.status("ship")).error.message
        assert agent.model.prompt is None
