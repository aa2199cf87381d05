import pytest

from tests.server.support import Server
from tests_heavy.environments import BUILD_TIMEOUT_SECONDS
from tests_heavy.frameworks.promises import DEPLOY, Promises

pytestmark = pytest.mark.timeout(BUILD_TIMEOUT_SECONDS)


class TestOpenHands(Promises):
    turns_to_retry = 2  # The model is told to make the call again.
    example_call = ("terminal", {"command": "echo git push"})


def shell(command, **options):
    return "terminal", {"command": command, **options}


async def test_only_matching_commands_are_operations_and_their_exit_codes_decide(scene):
    await scene.allow()
    scene.model.script = [
        shell("ls"),
        shell("echo $PASSWORD; echo one >> effects"),
        shell("echo two >> effects; false"),
        shell("echo cut >> effects; timeout 0.1 sleep 20"),
        shell("echo three >> effects; sleep 20", timeout=1),
        shell("echo three >> effects; sleep 20", timeout=30, reset=True),
    ]
    assert (await scene.run(terminal=True)).returned.status == "finished"
    assert (scene.effects, await scene.states()) == (
        ["one", "two", "cut", "three"],
        ["succeeded", "failed", "unknown", "unknown"],
    )
    [first, *_] = await scene.operations()
    assert "<secret-hidden>" in first.result and "hunter2" not in str(first) + await scene.log()


async def test_a_conversation_that_goes_on_counts_only_what_is_new_for_the_next_attempt(scene):
    scene.model.script = [("look", {}), DEPLOY]
    assert (await scene.run(gate={"wait_seconds": 0})).raised == "Yielded"
    await scene.decide("approve")
    await scene.claim()
    assert (await scene.run()).raised == "EffectNotApplied"  # since the model does not call again
    assert (await scene.usages(), await scene.log()) == ([(200, 14), (100, 7)], "model: That is all.")


async def test_the_attempt_may_come_from_the_environment(scene):
    await scene.allow()
    scene.model.script = [DEPLOY]
    await scene.run(attempt="environment")
    assert (scene.effects, await scene.states()) == (["412"], ["succeeded"])


def test_beside_openhands_the_server_runs_and_mcp_says_what_it_lacks(openhands_python, tmp_path):
    with Server(tmp_path / "data", command=[openhands_python.with_name("requal")]) as server:
        assert server.ready().call("POST", "/v1/tasks", json={"title": "First"}).is_success
        answer = server.call("POST", "/mcp", json={})
        assert (answer.status_code, answer.json()["code"]) == (501, "not_installed")
