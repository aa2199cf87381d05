import pytest

from tests_heavy.environments import BUILD_TIMEOUT_SECONDS
from tests_heavy.frameworks.promises import RunPromises

pytestmark = pytest.mark.timeout(BUILD_TIMEOUT_SECONDS)

EXTRA, PIN = "openai-agents", "openai-agents==0.28.0"


class TestOpenAIAgents(RunPromises):
    pass


async def test_a_result_that_is_no_text_counts_as_seen_too(scene):
    await scene.allow()
    scene.model.script = [("shoot", {})] * 2
    await scene.run()
    assert (scene.effects, await scene.states()) == (["picture"] * 2, ["succeeded"] * 2)
