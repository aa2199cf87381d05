"""LISTEN and NOTIFY, on a connection of their own."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import asyncpg

_CHANNEL = "requal"
_SECONDS = 3

PAYLOAD_BYTES = 7_900
ERRORS = (OSError, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError)


@asynccontextmanager
async def listening(
    dsn: str, hear: Callable[[str], None]
) -> AsyncIterator[Callable[[str], Awaitable[object]]]:
    """Yields the function that notifies. It times out if the connection has gone silent."""
    connection = await asyncpg.connect(
        dsn, timeout=_SECONDS, command_timeout=_SECONDS, server_settings={"application_name": "requal-listen"}
    )
    try:
        await connection.execute("SET synchronous_commit = off")  # a hint need not be durable
        await connection.add_listener(_CHANNEL, lambda _connection, _pid, _channel, text: hear(str(text)))
        yield lambda payload: connection.execute("SELECT pg_notify($1, $2)", _CHANNEL, payload)
    finally:
        connection.terminate()
