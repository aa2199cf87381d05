import pytest

from tests.services.gateway.support import SECRET, Agent, Target

DAY = 86_400


@pytest.fixture
async def target(server):
    async with Target().listening() as target:
        yield target


@pytest.fixture
async def connect(admin, target):
    await admin.put("/v1/secrets/KEY", value=SECRET)

    async def connect(name="payments", url=f"{target.url}/api", timeout_seconds=30, **settings):
        headers = {"Authorization": "Bearer ${KEY}"}
        connection = {"kind": "http", "url": url, "headers": headers, "timeout_seconds": timeout_seconds}
        return await admin.put(f"/v1/targets/{name}", connection=connection, **settings)

    await connect()
    return connect


@pytest.fixture
async def agent(pm, worker, connect):
    await pm.create("dev", lease_seconds=DAY, deadline_seconds=30 * DAY)
    return Agent(worker, await worker.claim("dev"))


@pytest.fixture
def successor(admin, worker):
    async def successor():
        await admin.recover("dev")
        await worker.wind_down("dev")
        return Agent(worker, await worker.claim("dev"))

    return successor


@pytest.fixture
async def allowed(admin):
    await admin.post("/v1/policies", decision="allow")
