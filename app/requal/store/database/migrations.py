"""Brings a database to the schema of this version, and compares it with the declared tables."""

import asyncio
import importlib
import threading
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path
from typing import Any

import asyncpg
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, MetaData, NullPool, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine
from sqlmodel import SQLModel

COMPARISON: dict[str, Any] = {"compare_type": True, "compare_server_default": True}

_OLDEST_POSTGRES = 15
_CONNECT_SECONDS = 10
_ADVISORY_LOCK = int.from_bytes(b"requal:m")
_LOCK_NOT_AVAILABLE = "55P03"
_TRIES = 3
_PAUSE_SECONDS = 1.0

# Alembic keeps its `op` and `context` in module globals, so a process runs one upgrade at a time.
_alembic_in_use = threading.Lock()


class MigrationError(Exception):
    """The database was left as it was. The message is one line that says why."""


async def migrate(dsn: str) -> None:
    """Apply what is missing, all or nothing. Any number of replicas may call this at once."""
    if await current_revision(dsn) == head_revision():
        return
    for tries_left in reversed(range(_TRIES)):
        try:
            await _upgrade(dsn)
            return
        except DBAPIError as error:
            if getattr(error.orig, "sqlstate", None) != _LOCK_NOT_AVAILABLE:
                raise MigrationError(f"The migration failed and was rolled back: {_reason(error)}") from error
            if tries_left:
                await asyncio.sleep(_PAUSE_SECONDS)  # Lets through the requests that queued behind our wait.
    raise MigrationError(
        "The migration was rolled back, because another session keeps a table locked. "
        "End that session (see pg_stat_activity), and try again."
    )


async def current_revision(dsn: str) -> str | None:
    """None for an empty database. Refuses one that this version cannot use."""
    async with _transaction(dsn) as connection:
        await _check_server(connection)
        return await connection.run_sync(_known_revision)


def head_revision() -> str:
    head = _scripts().get_current_head()
    if head is None:
        raise MigrationError("This installation holds no migrations. Reinstall Requal.")
    return head


def refuse_if_unknown(revision: str) -> None:
    if revision not in {script.revision for script in _scripts().walk_revisions()}:
        raise MigrationError(
            f"The schema (revision {revision}) is from a newer Requal, or from another program; "
            f"this version knows up to {head_revision()}. Upgrade Requal, or use another database."
        )


async def schema_differences(dsn: str) -> list[Any]:
    """What `alembic revision --autogenerate` would change. It does not see triggers or functions."""

    def compare(connection: Connection) -> list[Any]:
        context = MigrationContext.configure(connection, opts=COMPARISON)
        return list(compare_metadata(context, declared_schema()))

    async with _transaction(dsn) as connection:
        return await connection.run_sync(compare)


def declared_schema() -> MetaData:
    importlib.import_module("requal.store.tables")
    return SQLModel.metadata


@asynccontextmanager
async def exclusive_transaction(dsn: str) -> AsyncIterator[AsyncConnection]:
    """The lock belongs to the transaction, not the session, which a pooler would hand to someone else."""
    async with _transaction(dsn) as connection:
        await connection.execute(text("SET LOCAL statement_timeout = 0"))
        await connection.execute(text("SET LOCAL lock_timeout = 0"))
        await connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _ADVISORY_LOCK})
        yield connection


async def _upgrade(dsn: str) -> None:
    def run(connection: Connection) -> None:
        _known_revision(connection)  # A newer replica may have gone first while we waited.
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", _scripts().dir.replace("%", "%%"))
        command.upgrade(config, "head")

    async with exclusive_transaction(dsn) as connection:
        while not _alembic_in_use.acquire(blocking=False):
            await asyncio.sleep(0.02)
        try:
            await connection.run_sync(run)
        finally:
            _alembic_in_use.release()


@asynccontextmanager
async def _transaction(dsn: str) -> AsyncIterator[AsyncConnection]:
    def connect() -> Any:
        return engine.dialect.loaded_dbapi.connect(
            async_creator_fn=lambda: asyncpg.connect(dsn, timeout=_CONNECT_SECONDS, statement_cache_size=0),
            # Behind a pooler, a statement name may be taken by another client or gone by the next use.
            prepared_statement_cache_size=0,
            prepared_statement_name_func=lambda: f"requal_{uuid.uuid4().hex}",
        )

    # Read committed, whatever the database's default: who waited for the lock must see the winner's work.
    engine = create_async_engine(
        "postgresql+asyncpg://", creator=connect, poolclass=NullPool, isolation_level="READ COMMITTED"
    )
    async with engine.begin() as connection:
        yield connection


async def _check_server(connection: AsyncConnection) -> None:
    major = (connection.dialect.server_version_info or (0,))[0]
    if int(major) < _OLDEST_POSTGRES:
        raise MigrationError(f"The database runs Postgres {major}. Requal needs {_OLDEST_POSTGRES} or later.")
    encoding = await connection.scalar(text("SELECT current_setting('server_encoding')"))
    if encoding != "UTF8":
        raise MigrationError(
            f"The database's encoding is {encoding}, and Requal needs UTF8. "
            "Create one with: CREATE DATABASE requal ENCODING 'UTF8' TEMPLATE template0"
        )


def _known_revision(connection: Connection) -> str | None:
    revisions = MigrationContext.configure(connection).get_current_heads()
    for revision in revisions:
        refuse_if_unknown(revision)
    return revisions[0] if revisions else None


def _reason(error: DBAPIError) -> str:
    cause = error.orig.__cause__ if error.orig else None
    return str(cause or error.orig).partition("\n")[0]


@cache
def _scripts() -> ScriptDirectory:
    return ScriptDirectory(_scripts_directory())


def _scripts_directory() -> Path:
    """Inside the package when it is installed from a wheel, and at the root of a checkout."""
    package = Path(__file__).parents[2]
    installed = package / "alembic"
    return installed if installed.is_dir() else package.parents[1] / "alembic"
