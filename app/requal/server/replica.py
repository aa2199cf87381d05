"""One stateless copy of the service: a pool, the background loops, and the ASGI app."""

import asyncio
from contextlib import AsyncExitStack
from typing import Self

from requal.api import gateway, pings
from requal.api.app import App
from requal.api.mcp import app as mcp
from requal.console import app as console
from requal.contract.base import DEFAULT
from requal.contract.states import Role
from requal.outbound.http import Outbound
from requal.outbound.http_transport import HttpTransport
from requal.outbound.mcp.transport import McpTransport
from requal.outbound.transports import Transport
from requal.server import secret_keys
from requal.server.database_url import to_dsn
from requal.server.errors import SetupError
from requal.server.settings import Settings
from requal.server.sign_on import sign_on_of
from requal.services import consequences
from requal.services.access import principals
from requal.services.container import Services
from requal.services.delivery.sender import Sender
from requal.services.monitoring.tracing import Tracing
from requal.services.runtime.core import Core
from requal.services.runtime.quotas import Quotas
from requal.services.runtime.transactions import BEAT_SECONDS
from requal.store.database import steps
from requal.store.database.migrations import head_revision
from requal.store.database.pool import Database
from requal.watchdog.loops import Loops
from requal.watchdog.passes import Pass, passes, prompted

_PRESENCE_SECONDS = 2


class Replica:
    def __init__(self, settings: Settings, dsn: str) -> None:
        self._settings = settings
        self._dsn = dsn
        self._listen_url = to_dsn(settings.listen_url.get_secret_value()) if settings.listen_url else None
        self._resources = AsyncExitStack()

    async def __aenter__(self) -> Self:
        settings = self._settings
        async with AsyncExitStack() as resources:
            database = await Database.open(self._dsn, settings.pool_size)
            resources.push_async_callback(database.close)
            await secret_keys.encrypt_stored(database, settings)
            outbound = Outbound()
            resources.push_async_callback(outbound.close)

            quotas = Quotas(settings.pool_size, settings.requests_per_second, settings.parked_requests)
            self.core = Core(database, quotas, consequences.follow, secret_keys.keyring_of(settings))
            if settings.tracing:
                self.core.transactions.tracer = _start_tracing(resources)
            self._sender = Sender(self.core, outbound, settings.public_url)
            mcp_transport = McpTransport(outbound, runs_commands=settings.target_commands)
            resources.push_async_callback(mcp_transport.close)
            transports: dict[str, Transport] = {"http": HttpTransport(outbound), "mcp": mcp_transport}
            self.watchdog = Loops(
                passes(self.core, outbound, transports, self._sender, settings.retention_days)
            )
            self.services = Services(
                self.core,
                head_revision(),
                self.watchdog.failing,
                transports,
                mcp_transport,
                sign_on_of(settings),
            )
            resources.push_async_callback(self.services.close)
            resources.push_async_callback(self._sender.close)
            self.app = App(self.services)
            target_endpoint = mcp.TargetEndpoint(settings.public_url)
            resources.push_async_callback(target_endpoint.close)
            gateway.install(self.app, self.services, target_endpoint)
            pings.install(self.app, settings.public_url)
            console.install(self.app, self.services)
            await resources.enter_async_context(mcp.mounted(self.app, self.services, settings.public_url))

            await self.core.transactions.beat()  # makes up for an outage before anything is judged
            resources.push_async_callback(_cancel, asyncio.create_task(self._run_background()))
            self._resources = resources.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._resources.aclose()

    def drain(self) -> None:
        """Fail the readiness probe, and answer the long polls."""
        self.core.signals.drain()

    async def ensure_principal(self, name: str, roles: list[Role], token: str) -> bool:
        return await self.core.transactions.run(
            DEFAULT, lambda work: principals.ensure(work, name, roles, token)
        )

    async def _run_background(self) -> None:
        steps.cause.set("background")
        # The beat is apart from the watchdog, so that a dead watchdog is not taken for an outage.
        vital = {
            "beat": Pass(BEAT_SECONDS, self._beat),
            "presence": Pass(_PRESENCE_SECONDS, self.core.transactions.presence.write),
        }
        async with asyncio.TaskGroup() as group:
            group.create_task(Loops(vital).run())
            group.create_task(self.core.signals.poll(self._settings.poll_seconds))
            if self._settings.watchdog:
                group.create_task(self.watchdog.run())
                group.create_task(Loops(prompted(self.core, self._sender)).run())
            if dsn := self._listen_dsn():
                group.create_task(self.core.signals.relay(dsn))

    async def _beat(self) -> None:
        await self.core.transactions.beat(
            watchdog_is_well=self._settings.watchdog and not self.watchdog.failing()
        )

    def _listen_dsn(self) -> str | None:
        if self._listen_url:
            return self._listen_url
        return None if self.core.database.behind_pooler else self._dsn  # LISTEN needs a session of its own


def _start_tracing(resources: AsyncExitStack) -> Tracing:
    try:
        from requal.outbound.otlp import SpanExporter

        exporter = SpanExporter()
    except ImportError:
        raise SetupError("REQUAL_TRACING needs more libraries. Install requal[tracing].") from None
    except ValueError as error:
        raise SetupError(f"An OTEL_* variable is not valid: {error}") from None
    resources.push_async_callback(exporter.close)
    return Tracing(exporter)


async def _cancel(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.wait([task])
