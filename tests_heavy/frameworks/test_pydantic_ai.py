import pytest

from tests_heavy.environments import BUILD_TIMEOUT_SECONDS
from tests_heavy.frameworks.promises import RunPromises

pytestmark = pytest.mark.timeout(BUILD_TIMEOUT_SECONDS)

EXTRA, PIN = "pydantic-ai", "pydantic-ai-slim[openai]==2.82.0"


class TestPydanticAI(RunPromises):
    pass


async def test_a_tool_that_asks_for_approval_itself_has_not_had_its_effect(scene):
    await scene.allow()
    scene.model.script = [("tag", {"name": "v2"})]
    await scene.run(how="ask")
    assert (scene.effects, await scene.states()) == ([], ["not_applied"])
    await scene.run(how="resume")
    [operation] = await scene.operations()
    assert (operation.arguments, operation.result) == ({"name": "v2", "signed": False}, {"sha": "9f2c"})
    assert scene.model.told == ['{"sha":"9f2c"}']
    assert (await scene.admin.get(f"/v1/attempts/{scene.assignment.attempt.id}")).usage.cost_usd > 0
