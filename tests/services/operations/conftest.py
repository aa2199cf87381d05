from contextlib import AsyncExitStack

import pytest
from starlette.requests import Request
from starlette.responses import JSONResponse

from tests.harness.server import listening
from tests.services.operations.support import Agent

DAY = 86_400


@pytest.fixture
def start(pm, worker):
    """Create a task whose clocks outlast the test, and claim it."""

    async def start(task, by=worker, **spec):
        await pm.create(task, **{"lease_seconds": DAY, "deadline_seconds": 30 * DAY, **spec})
        return Agent(by, await by.claim(task))

    return start


@pytest.fixture
async def agent(start):
    return await start("dev")


@pytest.fixture
def successor(admin, worker):
    """Recover the task, say that its last attempt's work has ended, and claim it again."""

    async def successor(task="dev"):
        await admin.recover(task)
        await worker.wind_down(task)
        return Agent(worker, await worker.claim(task))

    return successor


@pytest.fixture
async def allowed(admin):
    await admin.post("/v1/policies", decision="allow")


@pytest.fixture
async def unknown(allowed, agent):
    return await agent.send("unknown", error={"kind": "timeout", "message": "No reply in 30 s."})


class LookupUrl:
    """Answers with `reply`: a finding, or any ASGI app."""

    def __init__(self):
        self.reply = "not_found"
        self.asked = []

    async def __call__(self, scope, receive, send):
        request = Request(scope, receive)
        self.asked.append((request.headers, await request.json()))
        reply = JSONResponse({"finding": self.reply}) if isinstance(self.reply, str) else self.reply
        await reply(scope, receive, send)


@pytest.fixture
async def register(admin):
    """Register a target, with a lookup URL of the test's own."""
    async with AsyncExitStack() as servers:

        async def register(name="prod", **promises):
            lookup = LookupUrl()
            lookup.url = await servers.enter_async_context(listening(lookup)) + "/lookup?secret=hush"
            await admin.put(f"/v1/targets/{name}", lookup_url=lookup.url, **promises)
            return lookup

        yield register


@pytest.fixture
def poll(server, agent):
    async def poll():
        await server.advance(300)
        await server.sweep("lookups")
        return await agent.read()

    return poll
