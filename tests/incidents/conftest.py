import secrets

import pytest

from requal.demo.processes import Service
from requal.demo.stage import Stage


@pytest.fixture(scope="session")
def service():
    """A real `requal serve`, on the real clock and with its watchdog running."""
    with Service() as service:
        yield service


@pytest.fixture
def stage(service):
    """A workspace of the test's own, in which it can start and kill worker processes."""
    if not service.is_running:
        service.start()
    with Stage(service, f"test-{secrets.token_hex(4)}") as stage:
        yield stage
