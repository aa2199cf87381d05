"""LISTEN and NOTIFY, on a connection of their own."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import asyncpg

from requal.store.database import hosts

_CHANNEL = "requal"
_SECONDS = 3
# A hint need not be durable. The setting ends with its transaction: were this connection a pooler's, a
# lasting one would pass to other clients, whose commits would then be acknowledged before they were safe.
_NOTIFY = "SELECT set_config('synchronous_commit', 'off', true), pg_notify($1, $2)"

PAYLOAD_BYTES = 7_900
ERRORS = (OSError, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError)


@asynccontextmanager
async def listening(
    dsn: str, hear: Callable[[str], None]
) -> AsyncIterator[Callable[[str], Awaitable[object]]]:
    """Yields the function that notifies. It times out if the connection has gone silent."""
    connection = await hosts.connect(
        dsn,
        timeout=_SECONDS,
        command_timeout=_SECONDS,
        statement_cache_size=0,
        server_settings={"application_name": "requal-listen"},
    )
    try:
        await connection.add_listener(_CHANNEL, lambda _connection, _pid, _channel, text: hear(str(text)))
        yield lambda payload: connection.execute(_NOTIFY, _CHANNEL, payload)
    finally:
        connection.terminate()
