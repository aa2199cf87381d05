"""A replica on a real socket, in the test's own event loop. Its watchdog runs only when a test says so."""

import asyncio
import socket
from contextlib import AsyncExitStack, asynccontextmanager

import asyncpg
import httpx
import uvicorn

from requal.contract.tokens import new_token
from requal.server.replica import Replica
from requal.server.settings import Settings
from tests.harness.actors import Actor

SECRET_KEY = "the-key-of-every-replica-under-test"


class Server:
    def __init__(self, dsn, replica, url, http, resources):
        self.dsn, self.replica, self.url, self.http = dsn, replica, url, http
        self.admin = None
        self._resources = resources

    async def actor(self, name, *roles, workspace=None, **fields):
        """A new principal."""
        issued = await self.admin.within(workspace).post("/v1/principals", name=name, roles=roles, **fields)
        return Actor(self.http, issued.token, name, workspace)

    async def another(self, dsn=None, **settings):
        """One more replica on the same database, until the test ends."""
        return await self._resources.enter_async_context(
            serving(dsn or self.dsn, self.admin.token, **settings)
        )

    @asynccontextmanager
    async def connect(self):
        connection = await asyncpg.connect(self.dsn)
        try:
            yield connection
        finally:
            await connection.close()

    async def sql(self, query, *arguments):
        async with self.replica.core.database.connection() as connection:
            return await connection.fetch(query, *arguments)

    async def count(self, rows):
        return (await self.sql(f"SELECT count(*) FROM {rows}"))[0][0]

    async def advance(self, seconds):
        """Move the database's clock, as if the service had been up all the while."""
        await self.replica.core.transactions.presence.write()
        async with self.replica.core.database.connection() as connection:
            # Without the lock, a beat that is under way would write the old time back, and so an outage.
            await connection.execute(
                f"""LOCK service IN EXCLUSIVE MODE;
                    UPDATE test_clock SET ahead = ahead + make_interval(secs => {seconds});
                    UPDATE service SET beat_at = requal_now()"""
            )

    async def outage(self, seconds):
        """Move the database's clock, as if the service had been down all the while."""
        await self.sql("UPDATE test_clock SET ahead = ahead + make_interval(secs => $1)", seconds)

    async def sweep(self, *names):
        """Run these passes of the watchdog once, or all of them."""
        duties = self.replica.watchdog.duties
        for name in names or duties:
            await duties[name].run()

    async def lapse(self, seconds=61):
        await self.advance(seconds)
        await self.sweep("attempts")

    async def parked(self, count=1):
        """Wait until this many long polls have had their first look and are asleep."""
        signals = self.replica.core.signals
        await eventually(lambda: signals.sleeping >= count)


@asynccontextmanager
async def serving(dsn, admin_token=None, **settings):
    # With a poll this slow, a test of a long poll passes only if a signal wakes it.
    usual = {"watchdog": False, "poll_seconds": 60, "pool_size": 5, "secret_key": SECRET_KEY}
    settings = Settings(**{**usual, **settings})
    async with AsyncExitStack() as resources:
        replica = await resources.enter_async_context(Replica(settings, dsn))
        url = await resources.enter_async_context(listening(replica.app))
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=40)
        http = httpx.AsyncClient(base_url=url, timeout=90, limits=limits, verify=False, trust_env=False)
        resources.callback(replica.drain)
        server = Server(dsn, replica, url, await resources.enter_async_context(http), resources)
        server.admin = Actor(http, admin_token or new_token(), "admin")
        await replica.ensure_principal("admin", ["admin"], server.admin.token)
        yield server


@asynccontextmanager
async def listening(app):
    """Serve an ASGI app on a free loopback port, and yield its URL."""
    config = uvicorn.Config(
        app,
        lifespan="off",
        log_config=None,
        access_log=False,
        ws="none",
        timeout_graceful_shutdown=2,
        timeout_keep_alive=120,
    )
    config.load()
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        await server.startup([listener])
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            await _shut_down(server)


async def _shut_down(server):
    """Uvicorn's own way sleeps for a tenth of a second, so it is kept for a request that is under way."""
    state = server.server_state
    for accepting in server.servers:
        accepting.close()
    for connection in list(state.connections):
        connection.shutdown()
    await asyncio.sleep(0.002)
    if state.connections or state.tasks:
        await server.shutdown()


async def eventually(look, seconds=60):
    """For what gives no signal: look until the answer is true, and return it."""
    async with asyncio.timeout(seconds):
        while True:
            answer = look()
            if answer := await answer if asyncio.iscoroutine(answer) else answer:
                return answer
            await asyncio.sleep(0.02)
