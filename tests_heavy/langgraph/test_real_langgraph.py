import asyncio

import pytest

from tests.harness.server import eventually
from tests_heavy.environments import BUILD_TIMEOUT_SECONDS
from tests_heavy.frameworks.promises import DEPLOY, Promises

pytestmark = pytest.mark.timeout(BUILD_TIMEOUT_SECONDS)


class TestLangGraph(Promises):
    turns_to_retry = 1  # The graph goes on from the call that raised.


@pytest.mark.parametrize(("gate", "times"), [(None, 4), ({}, 1)], ids=["without Requal", "gated"])
async def test_a_retry_a_replay_and_a_fork_repeat_only_an_ungated_effect(scene, gate, times):
    await scene.allow()
    scene.model.script = [DEPLOY]
    told = set()
    for how in ("retry", "replay", "fork"):
        assert "returned" in await scene.run(gate=gate, how=how, edit={})
        told |= set(scene.model.told)
    assert scene.effects == ["412"] * times
    assert len(told) == 1


async def test_a_fork_with_other_arguments_needs_an_approval_of_its_own(scene):
    scene.model.script = [DEPLOY]
    await asyncio.gather(scene.run(), scene.decide("approve"))
    _, denied = await asyncio.gather(scene.run(how="fork", edit={"build": 666}), scene.decide("deny"))
    assert (denied.arguments.build, scene.effects) == (666, ["412"])


async def test_a_resume_is_a_wake_up_and_never_an_approval(scene):
    scene.model.script = [DEPLOY]
    gate = {"wait_seconds": 0, "then_yield": False}
    for how in (None, "resume", "resume"):
        [interrupt] = (await scene.run(gate=gate, how=how)).returned.interrupts
        assert (interrupt.requal, scene.effects) == ("undecided", [])
    await scene.decide("approve")
    assert (await scene.run(gate=gate, how="resume")).returned.interrupts == []
    assert scene.effects == ["412"]


async def test_a_replayed_command_restores_its_state_and_its_artifact(scene):
    await scene.allow()
    scene.model.script = [("tag", {"name": "v2"})]
    first, again = await scene.run(), await scene.run(conversation="fresh")
    assert first == again
    assert (again.returned.release, again.returned.artifacts) == ("v2", [{"sha": "9f2c"}])
    assert scene.effects == ["v2"]


@pytest.mark.parametrize(
    "options",
    [
        {"how": "async"},
        {"how": "async", "attempt": "async"},
        {"how": "create_agent"},
        {"attempt": "environment"},
    ],
    ids=["async graph", "async graph and client", "create_agent", "attempt in the environment"],
)
async def test_every_way_to_run_a_graph_is_gated(scene, options):
    await scene.allow()
    scene.model.script = [DEPLOY, DEPLOY]
    for conversation in ("first", "fresh"):
        assert "returned" in await scene.run(conversation=conversation, **options)
        assert (scene.effects, await scene.states()) == (["412"] * 2, ["succeeded"] * 2)


@pytest.mark.parametrize("how", [None, "async", "create_agent"])
async def test_an_end_of_the_attempt_ends_the_graph_whatever_runs_beside_the_call(scene, how):
    scene.model.script = [[("look", {}), DEPLOY, ("look", {})]]
    ending = await scene.run(how=how, gate={"wait_seconds": 0})
    assert (ending.raised, scene.model.told) == ("Yielded", [])
    assert "handed back" in ending.message


async def test_calls_that_are_left_out_malformed_or_too_large_are_no_operations(scene):
    scene.model.script = [
        ("deploy", {"build": 0}),
        ("deploy", {"build": "x"}),
        ("tag", {"name": "x" * 300_000}),
    ]
    await scene.run()
    assert (scene.effects, await scene.states()) == (["0"], [])
    assert "build: Input should be a valid integer" in scene.model.told[1]
    assert "the limit is" in scene.model.told[2]


async def test_a_failure_that_the_model_has_seen_may_be_tried_again(scene):
    await scene.allow()
    scene.model.script = [("deploy", {"build": 408})] * 2
    await scene.run(judged="failed")
    await scene.run(judged="failed", conversation="fresh")
    assert (scene.effects, await scene.states()) == (["408"] * 2, ["failed"] * 2)


async def test_a_misspelt_tool_is_refused_rather_than_left_ungated(scene):
    ending = await scene.run(gate={"targets": {"depoly": "prod"}})
    assert ending.raised == "ValueError" and "depoly" in ending.message


async def test_the_task_is_not_handed_back_under_a_call_that_still_runs(scene):
    await scene.admin.post("/v1/policies", target="prod", decision="allow")
    scene.model.script = [[("deploy", {"build": 102}), ("tag", {"name": "v2"})]]
    run = asyncio.create_task(scene.run(gate={"wait_seconds": 2}))

    async def asked_again():
        return await scene.server.count("answers") >= 7

    await eventually(asked_again)
    assert sorted(await scene.states()) == ["awaiting_approval", "in_flight"]
    (scene.folder / "go-on").touch()
    assert (await run).raised == "Yielded"
    assert sorted(await scene.states()) == ["awaiting_approval", "succeeded"]
