"""Real `requal serve` processes on one database."""

import asyncio
import tempfile
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import httpx

from tests.harness.actors import Actor
from tests.harness.invariants import check_invariants
from tests.harness.server import serving
from tests.server.support import Server

ADMIN_TOKEN = "an-admin-token-for-the-fault-tests"


class Replica:
    def __init__(self, process, http):
        self.process, self.http, self.url = process, http, process.url
        self.admin = Actor(http, ADMIN_TOKEN, "admin")

    async def actor(self, name, *roles):
        return Actor(self.http, (await self.admin.post("/v1/principals", name=name, roles=roles)).token, name)


@asynccontextmanager
async def replicas(url, *each, **shared):
    """One for each mapping of variables, all started at once. None may log a fault of its own."""
    shared |= {"REQUAL_DATABASE_URL": url, "REQUAL_ADMIN_TOKEN": ADMIN_TOKEN}
    async with AsyncExitStack() as resources:
        directory = Path(resources.enter_context(tempfile.TemporaryDirectory()))
        processes = [
            resources.enter_context(Server(directory / f"replica-{number}", **shared | own))
            for number, own in enumerate(each)
        ]
        started = []
        for process in processes:
            await asyncio.to_thread(process.ready)
            limits = httpx.Limits(max_connections=None, max_keepalive_connections=20)
            http = httpx.AsyncClient(
                base_url=process.url, timeout=90, limits=limits, verify=False, trust_env=False
            )
            started.append(Replica(process, await resources.enter_async_context(http)))
        yield started
        for process in processes:
            assert process.process.poll() is None, process.log.read_text()[-3000:]
            assert not (faults := _faults(process.log)), faults


def _faults(log):
    return "\n".join(line for line in log.read_text().splitlines() if "Traceback" in line).replace(
        "\\n", "\n"
    )


@asynccontextmanager
async def inspected(url):
    """A replica in this process, for its SQL. On leaving, the invariants must hold and the ledger verify."""
    async with serving(url, ADMIN_TOKEN) as server:
        yield server
        await check_invariants(server)
