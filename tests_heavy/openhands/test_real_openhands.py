import pytest

from tests.server.support import Server
from tests_heavy.environments import BUILD_TIMEOUT_SECONDS
from tests_heavy.frameworks.promises import DEPLOY, Promises

pytestmark = pytest.mark.timeout(BUILD_TIMEOUT_SECONDS)


class TestOpenHands(Promises):
    turns_to_retry = 2  # The model is told to make the call again.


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
    assert "<secret-hidden>" in first.result and "hunter2" not in str(first)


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
