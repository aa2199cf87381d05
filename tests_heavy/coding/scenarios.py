"""What must hold for every coding agent. A runtime's tests inherit these, and name its `Agent` as `kind`."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness.actors import refused
from tests.harness.server import eventually
from tests_heavy.coding.agents import OPS_SERVER, patiently
from tests_heavy.coding.model import FAREWELL, INPUT_TOKENS, OUTPUT_TOKENS, REFUSE, scripted_model
from tests_heavy.environments import BUILD_TIMEOUT_SECONDS
from tests_heavy.frameworks.support import closed_port

APPLY = "./kubectl apply -f app.yaml"
APPLIED = "apply -f app.yaml"


async def operations(actor, **query):
    return await actor.list("/v1/operations", task_id="ship", **query)


async def asked(approver):
    return (await patiently(lambda: operations(approver, state="awaiting_approval")))[0]


async def approve(approver, operation):
    await approver.post(f"/v1/operations/{operation.id}/approve", digest=operation.digest)


async def allow_all(admin):
    await admin.post("/v1/policies", target="*", action="*", decision="allow")


async def connect_ops(agent, admin):
    command = [sys.executable, "-S", OPS_SERVER, f"{agent.project}/effects"]
    await admin.put("/v1/targets/ops", connection={"kind": "mcp", "command": command})


async def claimed(pm, worker):
    """The variables of an attempt for `Agent.alone`, whose lease nobody renews."""
    await pm.create("ship", lease_seconds=600)
    return {"REQUAL_TOKEN": (await worker.claim("ship")).token}


def used(attempt):
    """In answers of the model."""
    return attempt.usage.input_tokens / INPUT_TOKENS, attempt.usage.output_tokens / OUTPUT_TOKENS


async def attempts(actor):
    return await actor.list("/v1/tasks/ship/attempts")


def git(folder, *arguments):
    command = ["git", "-c", "user.name=Dev", "-c", "user.email=dev@example.com", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


def commit_project(agent):
    for arguments in (["init", "--initial-branch=main"], ["add", "."], ["commit", "--message=Start"]):
        git(agent.project, *arguments)


@pytest.mark.timeout(BUILD_TIMEOUT_SECONDS)
class Scenarios:
    configured = "configured\n"

    @pytest.fixture
    async def agent(self, tmp_path, server, worker):
        with scripted_model() as model:
            agent = self.kind(tmp_path, model, server.url, worker.token)
            try:
                agent.install()
                yield agent
            finally:
                agent.kill()
                await eventually(lambda: not agent.processes())
                print(agent.log.read_text(), *model.told, sep="\n")
            assert model.strays == []

    async def test_the_example_of_its_page(self, agent, admin):
        example = (Path(__file__).parents[2] / "docs" / self.page).read_text().split("```")[1]
        commit_project(agent)
        git(agent.home, "init", "--bare", "remote")
        git(agent.project, "remote", "add", "origin", agent.home / "remote")
        agent.will_run("git push origin main")
        path = f"{Path(sys.executable).parent}:{agent.environment['PATH']}"
        shell = await agent.start(
            "sh", "-ec", example.removeprefix("sh"), PATH=path, REQUAL_TOKEN=admin.token
        )

        assert (await shell.wait(), (await admin.status("fix")).outcome) == (0, "succeeded")
        assert git(agent.home / "remote", "rev-parse", "main") == git(agent.project, "rev-parse", "main")
        assert "$ git push origin main" in agent.log.read_text()

    async def test_a_denied_call_has_no_effect_and_ls_needs_no_person(self, agent, pm, approver):
        await pm.create("ship")
        agent.will_run("ls", f"bash -c 'env X=1 {APPLY}'")
        working = await agent.worker()
        await approver.post(f"/v1/operations/{(await asked(approver)).id}/deny", reason="It is Friday.")
        await working.wait()

        assert agent.effects == []
        assert "kubectl" in agent.model.told[0]
        assert "denied: It is Friday." in agent.model.told[1]
        assert [(each.action, each.state) for each in await operations(pm)] == [("kubectl apply", "denied")]
        report = (await attempts(pm))[0].report
        assert (report.outcome, report.exit_code, report.error.kind) == ("failed", 0, "refusal")

    async def test_an_approved_call_has_one_effect_however_often_it_is_issued(self, agent, pm, approver):
        await pm.create("ship")
        agent.will_run(APPLY, APPLY, f'cd . && sh -c "{APPLY} 2>&1"')
        working = await agent.worker()
        operation = await asked(approver)
        assert (agent.effects, operation.arguments) == ([], {"command": APPLY, "directory": "."})
        await approve(approver, operation)
        await working.wait()

        assert agent.effects == [APPLIED]
        (operation,) = await operations(pm)
        assert (operation.state, operation.result) == (
            "succeeded",
            {"exit_code": 0, "output": self.configured},
        )
        assert "has already run" in agent.model.told[2]
        (attempt,) = await attempts(pm)
        assert (attempt.report.outcome, attempt.report.summary) == ("succeeded", FAREWELL)
        assert attempt.session_id
        assert used(attempt) == (4, 4)
        log = [line.text for line in await pm.list(f"/v1/attempts/{attempt.id}/logs")]
        assert log[log.index(f"$ {APPLY}") + 1] == "  configured"
        assert FAREWELL in log and not any('"type"' in line for line in log)
        assert (await pm.get("/v1/tasks/ship/liveness")).progress.events > 1

    async def test_an_unreachable_requal_blocks_the_call(self, agent, admin, pm, worker):
        await allow_all(admin)
        agent.will_run("touch harmless", APPLY)
        with closed_port() as url:
            await (await agent.alone(REQUAL_URL=url, **await claimed(pm, worker))).wait()

        assert agent.effects == []
        assert "Requal is unreachable" in agent.model.told[1]
        assert (agent.project / "harmless").exists()

    async def test_a_kill_before_the_result_is_recorded_repeats_nothing(
        self, agent, server, admin, pm, worker, approver
    ):
        await allow_all(admin)
        attempt = await claimed(pm, worker)
        agent.will_run(APPLY)
        (agent.project / "hold").touch()
        first = await agent.alone(**attempt)
        await patiently(lambda: agent.effects)
        agent.kill()
        assert await first.wait() == -9
        (agent.project / "hold").unlink()

        await (await agent.alone(**attempt)).wait()
        assert "may already have happened" in agent.model.told[0]

        await server.lapse(601)
        (operation,) = await operations(pm, state="unknown")
        assert "operation_unknown" in await pm.blockers("ship")
        await approver.post(f"/v1/operations/{operation.id}/resolve", outcome="succeeded", reason="I looked.")
        await admin.recover("ship")
        await agent.work()

        assert "has already run" in agent.model.told[0]
        assert agent.effects == [APPLIED]
        assert (await pm.status("ship")).outcome == "succeeded"

    async def test_a_kill_after_the_result_is_recorded_repeats_nothing(self, agent, server, admin, pm):
        await allow_all(admin)
        await pm.create("ship")
        agent.will_run(APPLY, "sleep 600")
        working = await agent.worker()
        await patiently(lambda: operations(pm, state="succeeded"))
        agent.kill()
        assert await working.wait() == -9

        await server.lapse()
        await admin.recover("ship")
        agent.will_run(APPLY)
        await agent.work()

        assert agent.effects == [APPLIED]
        assert "configured" in agent.model.told[0]
        assert "Done. Do not repeat it" in agent.model.prompt
        assert [attempt.ending for attempt in await attempts(pm)] == ["reported", "lost"]

    async def test_a_long_wait_hands_the_task_back_until_the_approval(self, agent, pm, worker, approver):
        await pm.create("ship")
        agent.will_run(APPLY, "sleep 600")
        await agent.work("--approval-wait", "0")
        assert agent.effects == []
        with refused("not_dispatchable"):
            await worker.claim("ship")

        await approve(approver, await asked(approver))
        agent.will_run(APPLY)
        await agent.work()

        assert agent.effects == [APPLIED]
        assert [(each.ending, each.outcome) for each in await attempts(pm)] == [
            ("reported", "succeeded"),
            ("yielded", None),
        ]

    async def test_a_stop_ends_a_waiting_call_and_is_confirmed(self, agent, pm, approver):
        await pm.create("ship", lease_seconds=9)
        agent.will_run(APPLY, "sleep 600")
        working = await agent.worker()
        await asked(approver)
        await pm.post("/v1/tasks/ship/stop", reason="No longer wanted.")
        await working.wait()

        assert (await pm.get("/v1/tasks/ship")).stop.confirmation == "worker"
        assert (agent.effects, agent.processes()) == ([], [])

    async def test_a_hook_that_outlives_its_runtime_spends_no_approval(self, agent, pm, worker, approver):
        agent.will_run(APPLY)
        running = await agent.alone(**await claimed(pm, worker))
        operation = await asked(approver)
        assert agent.kill(lambda process: "requal.adapters.coding.hook" not in process.cmdline())
        await running.wait()
        await approve(approver, operation)
        await agent.hook_has_left()

        assert agent.effects == []
        assert (await operations(pm))[0].state in ("approved", "not_applied")

    async def test_only_an_exit_code_or_an_answer_settles_a_call(self, agent, admin, pm):
        await allow_all(admin)
        await pm.create("ship")
        agent.will_run(f"STATUS=3 {APPLY}", f"# requal: repeat 2\n{APPLY}")
        agent.model.script += [
            agent.killed_after("./kubectl delete pod"),
            agent.deploy(7),
            agent.deploy(7),
            agent.deploy(0),
        ]
        await agent.work()

        assert agent.effects == [APPLIED, APPLIED, "delete pod", "deploy 7", "deploy 0"]
        assert [
            (each.action, each.state) for each in sorted(await operations(pm), key=lambda o: o.created_at)
        ] == [
            ("kubectl apply", "failed"),
            ("kubectl apply", "succeeded"),
            ("kubectl delete", "unknown"),
            ("my_ops_deploy", "succeeded"),
            ("my_ops_deploy", self.tool_error_is),
        ]
        status = await pm.status("ship")
        assert (status.state, status.blockers[0].code) == ("inbox", "operation_unknown")

    async def test_a_read_only_task_writes_nothing_and_a_model_error_fails_it(self, agent, pm):
        await pm.create("ship", permission="read-only")
        agent.model.script = [agent.shell("touch written"), REFUSE]
        await agent.work()

        assert self.read_only_says in agent.model.told[0]
        assert not (agent.project / "written").exists()
        assert "The model is away." in (await pm.status("ship")).error.message

    async def test_a_hook_that_cannot_start_blocks_the_call(self, agent, pm, worker):
        agent.will_run(APPLY)
        await (await agent.alone(PYTHONHOME=str(agent.home), **await claimed(pm, worker))).wait()

        assert (agent.effects, len(agent.model.told)) == ([], 1)

    async def test_a_gateway_target_is_gated_once_and_waited_for(self, agent, server, pm, approver):
        gateway = await server.another(target_commands=True)
        # NO_PROXY does not hold this name, and the proxy forwards nothing.
        agent.environment["REQUAL_URL"] = gateway.url.replace("127.0.0.1", "localhost")
        await connect_ops(agent, gateway.admin)
        await pm.create("ship", permission="read-only")
        (patterns := agent.home / "gate.toml").write_text('defaults = false\ntools = ["*_deploy"]')
        options = ["--target", "ops", "--patterns", str(patterns), "--approval-wait", "0"]
        agent.model.script = [agent.deploy(7, "requal-ops")] * 20
        await agent.work(*options)
        assert (agent.effects, (await attempts(pm))[0].ending) == ([], "yielded")
        assert len(agent.model.told) < 19

        await approve(approver, await asked(approver))
        agent.model.script = [agent.deploy(7, "requal-ops")] * (len(agent.model.told) + 3)
        await agent.work(*options)

        assert [(o.target, o.action, o.state) for o in await operations(pm)] == [
            ("ops", "deploy", "succeeded")
        ]
        assert (agent.effects, (await pm.status("ship")).outcome) == (["deploy 7"], "succeeded")
        assert "deploy of requal-ops" in agent.model.prompt


class InstalledScenarios(Scenarios):
    """For a runtime that has the gate in its user's settings."""

    async def test_outside_an_attempt_the_gate_does_nothing(self, agent):
        agent.will_run(APPLY, APPLY)
        assert await (await agent.alone()).wait() == 0
        assert agent.effects == [APPLIED, APPLIED]
