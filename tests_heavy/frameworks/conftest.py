import pytest

from tests_heavy.frameworks.support import forking, installed, model, scene, server

__all__ = ["model", "scene", "server"]


@pytest.fixture(scope="module")
def forks(request, tmp_path_factory):
    extra, pin = request.module.EXTRA, request.module.PIN
    agent = f"tests_heavy.frameworks.with_{extra.replace('-', '_')}"
    with forking(installed(extra, [pin]), agent, tmp_path_factory.mktemp("home")) as process:
        yield process
