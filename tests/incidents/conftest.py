import secrets

import pytest

from requal.demo.processes import Service
from requal.demo.workspace import DemoWorkspace


@pytest.fixture(scope="session")
def service():
    """A real `requal serve`, on the real clock and with its watchdog running."""
    with Service() as service:
        yield service


@pytest.fixture
def demo(service, monkeypatch):
    """A workspace of the test's own, in which it can start and kill worker processes."""
    # Longer than the demo's, which a live worker might lose among the other tests' processes.
    monkeypatch.setattr("requal.demo.workspace.LEASE_SECONDS", 6)
    if not service.is_running:
        service.start()
    with DemoWorkspace(service, f"test-{secrets.token_hex(4)}") as demo:
        yield demo
