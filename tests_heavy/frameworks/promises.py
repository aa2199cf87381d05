"""What every framework's gate promises. Each runs these against its real runtime."""

import asyncio

from tests.harness.actors import refused
from tests.harness.server import eventually
from tests_heavy.frameworks.support import KILLED, closed_port

DEPLOY = ("deploy", {"build": 412})


class Promises:
    example_call = DEPLOY

    async def test_without_requal_a_kill_and_a_rerun_repeat_the_effect(self, scene):
        scene.model.script = [DEPLOY]
        scene.kill_after_the_effect()
        assert await scene.run(gate=None) == KILLED
        assert "returned" in await scene.run(gate=None)
        assert scene.effects == ["412", "412"]

    async def test_a_denied_call_has_no_effect_and_asking_again_troubles_nobody(self, scene):
        scene.model.script = [DEPLOY, DEPLOY]
        ending, _ = await asyncio.gather(scene.run(), scene.decide("deny"))
        assert "returned" in ending
        assert (scene.effects, await scene.states()) == ([], ["denied"])
        assert ["Not on a Friday." in told for told in scene.model.told] == [True, True]

    async def test_an_approved_call_has_one_effect_and_other_calls_are_no_operations(self, scene):
        scene.model.script = [("look", {}), DEPLOY]
        ending, operation = await asyncio.gather(scene.run(), scene.decide("approve"))
        assert "returned" in ending
        assert (operation.target, operation.action, operation.arguments.build) == ("prod", "deploy", 412)
        assert (scene.effects, await scene.states()) == (["412"], ["succeeded"])
        assert "All is well" in scene.model.told[0]
        assert f"Deployed 412 under {operation.id}-1" in scene.model.told[1]

    async def test_an_unreachable_requal_blocks_the_call_until_it_is_back(self, scene):
        await scene.allow()
        scene.model.script = [DEPLOY, DEPLOY]
        with closed_port() as url:
            assert (await scene.run({"REQUAL_URL": url})).raised == "Unreachable"
        assert scene.effects == []
        scene.model.script = scene.model.script[: self.turns_to_retry]
        assert "returned" in await scene.run()
        assert scene.effects == ["412"]

    async def test_a_kill_just_after_the_effect_and_any_rerun_do_not_repeat_it(self, scene):
        await scene.allow()
        scene.model.script = [DEPLOY, DEPLOY]
        scene.kill_after_the_effect()
        assert await scene.run() == KILLED

        assert "returned" in await scene.run()  # The runtime repeats the call, and then the model does.
        assert ["did not run this call" in told for told in scene.model.told] == [True, True]
        await scene.server.lapse()
        assert (await scene.run(conversation="zombie")).raised == "LeaseLost"
        await scene.admin.recover("dev")
        with refused("not_dispatchable"):
            await scene.claim()
        assert await scene.states() == ["unknown"]

        await scene.resolve("succeeded", result="Release r-88 is live.")
        await scene.claim()
        scene.model.script = [DEPLOY]
        await scene.run(conversation="fresh")
        assert "Release r-88 is live." in scene.model.told[0]
        assert (scene.effects, await scene.states()) == (["412"], ["succeeded"])

    async def test_a_call_that_a_person_finds_was_not_applied_is_sent_by_the_rerun(self, scene):
        await scene.allow()
        scene.model.script = [DEPLOY]
        scene.kill_after_the_effect()
        await scene.run()
        (scene.folder / "effects").unlink()
        await scene.server.lapse()
        await scene.resolve("not_applied")
        await scene.redispatch()
        await scene.run()
        assert (scene.effects, await scene.states()) == (["412"], ["succeeded"])

    async def test_a_call_that_timed_out_is_not_repeated_under_a_new_id(self, scene):
        await scene.allow()
        scene.model.script = [("deploy", {"build": 408}), ("deploy", {"build": 408, "region": "eu"})]
        await scene.run()
        assert (scene.effects, await scene.states()) == (["408"], ["unknown"])
        assert "may have been applied" in scene.model.told[1]

    async def test_only_a_model_that_has_seen_every_result_causes_the_effect_again(self, scene):
        await scene.allow()
        scene.model.script = [DEPLOY, DEPLOY]
        await scene.run()
        assert scene.effects == ["412"] * 2

        await scene.server.lapse()
        await scene.redispatch()
        scene.model.script = [DEPLOY] * 3
        await scene.run(conversation="fresh")
        assert ["already ran" in told for told in scene.model.told] == [True, True, False]
        assert all("Deployed 412" in told for told in scene.model.told)
        assert (scene.effects, await scene.states()) == (["412"] * 3, ["succeeded"] * 3)

    async def test_the_same_call_twice_in_one_turn_has_one_effect(self, scene):
        await scene.allow()
        scene.model.script = [[DEPLOY, DEPLOY, ("deploy", {"build": 413})]]
        await scene.run()
        assert sorted(scene.effects) == ["412", "413"]

    async def test_a_slow_approver_costs_no_worker_and_the_approval_survives(self, scene):
        scene.model.script = [DEPLOY]
        assert (await scene.run(gate={"wait_seconds": 0})).raised == "Yielded"
        assert (await scene.admin.status("dev")).liveness.verdict == "waiting"
        await scene.decide("approve")
        await scene.claim()
        await scene.run(conversation="fresh", gate={"wait_seconds": 0})
        assert (scene.effects, await scene.states()) == (["412"], ["succeeded"])

    async def test_a_stop_ends_the_run_before_the_effect(self, scene):
        await scene.allow()
        await scene.admin.post("/v1/tasks/dev/stop")
        scene.model.script = [DEPLOY, ("look", {})]
        assert (await scene.run()).raised == "TaskStopping"
        assert (scene.effects, scene.model.told) == ([], [])

    async def test_outside_an_attempt_a_gated_tool_does_not_run(self, scene):
        await scene.allow()
        scene.model.script = [DEPLOY]
        ending = await scene.run({"REQUAL_TOKEN": scene.admin.token}, attempt="environment")
        assert "only in an attempt" in str(ending)
        assert scene.effects == []

    async def test_under_a_worker_an_approval_spans_two_attempts_and_one_report(self, scene):
        await scene.worker.act(scene.assignment, "yield")
        scene.model.script = [DEPLOY]
        variables, options = {"REQUAL_TOKEN": scene.worker.token}, {"gate": {"wait_seconds": 0}}
        await scene.run(variables, attempt="worker", **options)
        await scene.decide("approve")
        await scene.run(variables, attempt="worker", conversation="fresh", **options)
        assert ((await scene.admin.status("dev")).state, scene.effects) == ("review", ["412"])
        assert [attempt.ending for attempt in await scene.admin.list("/v1/tasks/dev/attempts")] == [
            "reported",
            "yielded",
            "yielded",
        ]
        assert await scene.usages() == [None, (100, 7), (200, 14)]
        assert "Deployed 412" in await scene.log()

    async def test_the_log_streams_and_the_usage_of_two_runs_adds_up(self, scene):
        scene.model.script = [("look", {}), go_on := asyncio.Event()]
        run = asyncio.create_task(scene.run())

        async def has_streamed():
            return await scene.log() == "call look: {}\nresult look: All is well."

        try:
            await eventually(has_streamed)
        finally:
            go_on.set()
            await run
        assert (await scene.log()).endswith("model: That is all.")
        await scene.run(conversation="fresh")
        assert await scene.usages() == [(400, 28)]

    async def test_a_gateway_targets_call_is_one_operation_which_requal_sends(self, scene):
        assert "'ops'" in (await scene.run(gateway="ops")).message  # which is not connected yet
        await scene.connect("ops")
        scene.model.script = [DEPLOY, DEPLOY]
        # NO_PROXY does not hold this name, and the proxy is dead.
        run = scene.run({"REQUAL_URL": scene.server.url.replace("127.0.0.1", "localhost")}, gateway="ops")
        ending, operation = await asyncio.gather(run, scene.decide("approve"))
        assert "returned" in ending and operation.target == "ops"
        assert (scene.effects, await scene.states()) == (["deploy 412"], ["succeeded"])
        assert ["build 412" in told for told in scene.model.told] == [True, True]

    async def test_giving_up_on_an_undecided_gateway_call_hands_the_task_back(self, scene):
        await scene.connect("ops")
        scene.model.script = [DEPLOY]
        ending = await scene.run(gateway="ops", gate={"wait_seconds": 0})
        assert (ending.get("raised"), scene.effects) == ("Yielded", [])
        assert await scene.admin.blockers("dev") == ["awaiting_approval"]

        await scene.decide("approve")
        await scene.claim()
        scene.model.script = []
        assert (await scene.run(conversation="forgetful")).get("raised") == "EffectNotApplied"
        scene.model.script = [DEPLOY]
        assert "returned" in await scene.run(gateway="ops", conversation="fresh")
        assert scene.effects == ["deploy 412"]

    async def test_under_a_worker_an_approved_call_that_the_model_forgets_fails_the_task(self, scene):
        scene.model.script = [DEPLOY]
        await scene.run(gate={"wait_seconds": 0})
        await scene.decide("approve")
        scene.model.script = []
        await scene.run({"REQUAL_TOKEN": scene.worker.token}, attempt="worker", conversation="fresh")
        status = await scene.admin.status("dev")
        assert (status.outcome, "was not applied" in status.error.message) == ("failed", True)

    async def test_the_example_in_the_docs_runs(self, scene, pm):
        await scene.allow()
        await pm.create("example", input="Deploy build 412.")
        scene.model.script = [self.example_call]
        assert "returned" in await scene.run({"REQUAL_TOKEN": scene.worker.token}, example=True)
        assert (await scene.admin.get("/v1/tasks/example")).outcome == "succeeded"
        assert len(await scene.operations()) == 1
        [attempt] = await scene.admin.list("/v1/tasks/example/attempts")
        assert attempt.usage.input_tokens == 200


class RunPromises(Promises):
    """Those of a framework that has approvals and time limits of its own, and keeps no conversation."""

    turns_to_retry = 1

    async def test_a_saved_approval_that_is_resumed_twice_has_one_effect(self, scene):
        await scene.allow()
        scene.model.script = [DEPLOY]
        for gate, effects in ((None, 2), ({}, 1)):
            (scene.folder / "effects").write_text("")
            for how in ("ask", "resume", "resume"):
                assert "returned" in await scene.run(gate=gate, how=how)
            assert scene.effects == ["412"] * effects
        assert "already ran" in scene.model.told[0]

    async def test_a_saved_run_knows_the_results_that_its_model_has_seen(self, scene):
        await scene.allow()
        scene.model.script = [DEPLOY, DEPLOY]
        for how in ("ask", "resume and ask", "resume"):
            assert "returned" in await scene.run(how=how)
        assert (scene.effects, await scene.usages()) == (["412"] * 2, [(300, 21)])

    async def test_without_requal_a_time_out_and_a_retry_repeat_the_effect(self, scene):
        scene.model.script = [("deploy", {"build": 408})] * 2
        await scene.run(gate=None)
        assert scene.effects == ["408"] * 2

    async def test_the_wait_for_an_approver_is_no_part_of_the_tools_time(self, scene):
        scene.model.script = [DEPLOY]
        assert (await scene.run(gate={"wait_seconds": 2, "then_yield": False})).raised == "Undecided"

    async def test_calls_that_are_left_out_or_malformed_are_no_operations(self, scene):
        scene.model.script = [("deploy", {"build": 0}), ("deploy", {"build": "x"})]
        await scene.run()
        assert (scene.effects, await scene.states()) == (["0"], [])
        assert "should be a valid integer" in scene.model.told[1]

    async def test_a_failure_that_the_model_has_seen_may_be_tried_again(self, scene):
        await scene.allow()
        scene.model.script = [("deploy", {"build": 500})] * 2
        for _ in range(2):
            assert "returned" in await scene.run()
            assert (scene.effects, await scene.states()) == (["500"] * 2, ["failed"] * 2)

    async def test_under_a_worker_a_stop_ends_the_wait_for_an_approver_and_is_confirmed(self, scene, pm):
        await pm.create("ops", lease_seconds=6)
        scene.model.script = [DEPLOY]
        run = asyncio.create_task(scene.run({"REQUAL_TOKEN": scene.worker.token}, attempt="worker"))
        await eventually(scene.operations)
        await scene.admin.post("/v1/tasks/ops/stop")
        assert "returned" in await run
        assert ((await scene.admin.status("ops")).state, scene.effects) == ("stopped", [])

    async def test_a_spent_budget_ends_the_run_before_the_next_model_call(self, scene):
        await scene.admin.put("/v1/tasks/dev/budget", tokens=150)
        scene.model.script = [("look", {})] * 5
        assert (await scene.run()).raised == "TaskStopping"
        assert await scene.usages() == [(200, 14)]
