"""The connection pool, and what the driver's errors mean."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, Self, TypeAlias
from weakref import WeakSet

import asyncpg
import pydantic_core
from asyncpg import exceptions as pg

from requal.contract import limits
from requal.contract.errors import Refused, refusal
from requal.store.database import hosts, silence, steps

Connection: TypeAlias = "asyncpg.pool.PoolConnectionProxy[asyncpg.Record]"
_Pool: TypeAlias = "asyncpg.Pool[asyncpg.Record]"

_ACQUIRE_SECONDS = 3
_CONNECT_SECONDS = 5
_COMMAND_SECONDS = 30

# Plan each statement once, and by index. Postgres would otherwise plan every batch again, or keep a
# table scan that it chose while the table was empty.
_PLANNING = """
    SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_bitmapscan = off;
    SET jit = off
"""

# The transaction was rolled back through no fault of its own, and may simply be run again.
COLLISIONS = (pg.DeadlockDetectedError, pg.SerializationError, pg.InvalidCachedStatementError)
Duplicate = pg.UniqueViolationError
_TIMEOUTS = (pg.LockNotAvailableError, pg.QueryCanceledError)
_OUTAGES = (
    OSError,
    pg.InterfaceError,
    pg.InternalClientError,
    pg.PostgresConnectionError,
    pg.OperatorInterventionError,
    pg.InsufficientResourcesError,
    pg.InvalidAuthorizationSpecificationError,
    pg.InvalidCatalogNameError,
    pg.ReadOnlySQLTransactionError,
    pg.IdleInTransactionSessionTimeoutError,
    pg.PostgresSystemError,
    pg.TargetServerAttributeNotMatched,
)


class Contention(Exception):
    """A lock or a statement took too long, and the transaction was rolled back."""


class Database:
    def __init__(
        self, pool: _Pool, export_pool: _Pool, watching: asyncio.Task[None], *, behind_pooler: bool
    ) -> None:
        self._pool = pool
        self._export_pool = export_pool
        self._watching = watching
        self.behind_pooler = behind_pooler

    @classmethod
    async def open(cls, dsn: str, pool_size: int) -> Self:
        behind_pooler = await _is_pooler(dsn)
        opened: WeakSet[asyncpg.Connection[Any]] = WeakSet()

        def drop_all() -> None:
            for connection in list(opened):
                connection.terminate()

        async def prepare(connection: Any) -> None:
            opened.add(connection)
            await connection.set_type_codec(
                "json", schema="pg_catalog", format="binary", encoder=bytes, decoder=pydantic_core.from_json
            )
            if not behind_pooler:
                await connection.execute(_PLANNING)

        create_pool = partial(
            asyncpg.create_pool,
            dsn,
            connect=hosts.connect,
            connection_class=steps.CountingConnection,
            init=prepare,
            reset=_leave_as_is,
            timeout=_CONNECT_SECONDS,
            command_timeout=_COMMAND_SECONDS,
            # A pooler in transaction mode hands each transaction another session, with other statements.
            statement_cache_size=0 if behind_pooler else 500,
            max_cached_statement_lifetime=60,
            max_cacheable_statement_size=0,
            server_settings={"application_name": "requal"},
        )
        pool = await create_pool(min_size=1, max_size=pool_size)
        # An export holds a connection for as long as its reader takes, so it has none that others need.
        export_pool = await create_pool(
            min_size=0, max_size=limits.EXPORTS, max_inactive_connection_lifetime=1
        )
        watching = asyncio.create_task(silence.watch(dsn, drop_all))
        return cls(pool, export_pool, watching, behind_pooler=behind_pooler)

    async def close(self) -> None:
        self._watching.cancel()
        await asyncio.wait([self._watching])
        self._export_pool.terminate()
        try:
            await asyncio.wait_for(self._pool.close(), 1)
        except TimeoutError:
            self._pool.terminate()

    @asynccontextmanager
    async def connection(self, *, for_export: bool = False) -> AsyncIterator[Connection]:
        """Raises `Unavailable` if the database cannot be reached, and `Contention` if it made us wait."""
        pool = self._export_pool if for_export else self._pool
        connection = await _acquire(pool)
        try:
            yield connection
        except Exception as error:
            if isinstance(error, _TIMEOUTS):
                await _roll_back(connection)
                raise Contention("a lock or a statement took too long") from error
            # The driver's `DataError`, an `InterfaceError`, means that we passed it a bad argument.
            if isinstance(error, _OUTAGES) and not isinstance(error, ValueError):
                _discard(connection)
                raise _unreachable() from error
            await _roll_back(connection)
            raise
        except BaseException:
            _discard(connection)
            raise
        finally:
            await pool.release(connection)


async def _acquire(pool: _Pool) -> Connection:
    try:
        async with asyncio.timeout(_ACQUIRE_SECONDS):  # the pool's own would start a task for each call
            return await pool.acquire()
    except TimeoutError as error:
        is_busy = pool.get_size() > 0  # else not one connection could be made
        raise (overloaded() if is_busy else _unreachable()) from error
    except _OUTAGES as error:
        raise _unreachable() from error


def overloaded() -> Refused:
    return refusal("overloaded", "The database is busy, and nothing was changed. Try again shortly.")


def _unreachable() -> Refused:
    return refusal(
        "database_unavailable",
        "The database did not answer, so the call may or may not have taken effect. "
        "Try again with the same Idempotency-Key.",
    )


async def _is_pooler(dsn: str) -> bool:
    """A pooler makes up the process id that it gives its clients."""
    connection = await hosts.connect(dsn, timeout=_CONNECT_SECONDS, statement_cache_size=0)
    try:
        return bool(await connection.fetchval("SELECT pg_backend_pid()") != connection.get_server_pid())
    finally:
        await connection.close()


async def _leave_as_is(connection: Any) -> None:
    """Nothing outlives a transaction, so the pool's round trip to reset a session is not needed."""


async def _roll_back(connection: Connection) -> None:
    try:
        if connection.is_in_transaction():
            await connection.execute("ROLLBACK", timeout=_CONNECT_SECONDS)
    except (*_OUTAGES, pg.PostgresError):
        _discard(connection)


def _discard(connection: Connection) -> None:
    try:
        connection.terminate()
    except pg.InterfaceError:
        return  # the pool has already taken back a connection that was lost
