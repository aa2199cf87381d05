import pytest

from tests_heavy.frameworks.support import forking, installed, model, scene, server

__all__ = ["model", "scene", "server"]

PINS = [f"openhands-{part}==1.58.2" for part in ("sdk", "tools", "agent-server")]


@pytest.fixture(scope="session")
def openhands_python():
    return installed("openhands", PINS, minimum_python=(3, 12))


@pytest.fixture(scope="session")
def forks(openhands_python, tmp_path_factory):
    with forking(openhands_python, "tests_heavy.openhands.agent", tmp_path_factory.mktemp("home")) as process:
        yield process
