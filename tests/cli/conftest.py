import pytest

from requal import AsyncClient


@pytest.fixture(autouse=True)
def _no_outside_server(tmp_path, monkeypatch):
    for name in ("REQUAL_URL", "REQUAL_TOKEN", "REQUAL_WORKSPACE", "FORCE_COLOR", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("REQUAL_DATA_DIR", str(tmp_path))


@pytest.fixture
async def admin(server, tmp_path):
    """A client of the server, which commands find through the data directory, as they do on a laptop."""
    (tmp_path / "url").write_text(server.url)
    (tmp_path / "admin-token").write_text(server.admin.token)
    async with AsyncClient() as client:
        yield client


@pytest.fixture
async def worker(admin):
    async with AsyncClient(token=(await admin.principals.create("agent", "worker")).token) as client:
        yield client


@pytest.fixture
async def attempt(admin, worker):
    await admin.tasks.create("Fix the parser", id="dev")
    return await worker.attempts.claim_task("dev", node="build-7")
