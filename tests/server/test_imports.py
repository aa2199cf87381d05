"""Each program starts without the libraries that it does not need yet."""

import subprocess
import sys

import pytest

OF_THE_SERVER = ("requal.server", "requal.store", "asyncpg", "sqlalchemy", "fastapi", "uvicorn")


def modules_after(module):
    program = f"import sys, {module}; print(*sys.modules)"
    return subprocess.check_output([sys.executable, "-c", program], text=True).split()


@pytest.mark.parametrize(
    ("module", "too_heavy"),
    [
        ("requal.contract.locations", {"pydantic", "click", "httpx"}),
        ("requal.cli.main", {*OF_THE_SERVER, "pydantic", "httpx", "rich", "yaml"}),
    ],
)
def test_a_client_starts_with_no_heavy_library(module, too_heavy):
    assert not too_heavy.intersection(modules_after(module))


def test_a_server_starts_without_the_sdks_of_mcp_and_tracing():
    loaded = modules_after("requal.server.replica")
    assert "requal.services.monitoring.tracing" in loaded
    sdks = ("mcp", "opentelemetry.sdk", "opentelemetry.exporter")
    assert [name for name in loaded if name.startswith(sdks)] == []
