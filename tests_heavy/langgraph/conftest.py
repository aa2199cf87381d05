import pytest

from tests_heavy.frameworks.support import forking, installed, model, scene, server

__all__ = ["model", "scene", "server"]

PINS = ["langgraph==1.3.6", "langgraph-checkpoint-sqlite==3.1.2", "langchain[mcp]==1.7.1", "langchain-openai"]


@pytest.fixture(scope="module")
def forks(tmp_path_factory):
    python = installed("langgraph", PINS)
    with forking(python, "tests_heavy.langgraph.agent", tmp_path_factory.mktemp("home")) as process:
        yield process
