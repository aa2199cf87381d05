"""What every command that opens the database does first, and how its failures are put into one line."""

import os
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import asyncpg
from pydantic import ValidationError
from pydantic_settings import SettingsError
from sqlalchemy.exc import DBAPIError

from requal.server import logs
from requal.server.data_directory import DataDirectory
from requal.server.database_url import describe, to_dsn
from requal.server.embedded import EmbeddedPostgres
from requal.server.errors import SetupError
from requal.server.settings import Settings
from requal.server.signals import interruptible
from requal.store.database import hosts, migrations

_CONNECT_SECONDS = 10
_DATABASE_ERRORS = (
    OSError,
    asyncpg.PostgresError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    DBAPIError,
)


@contextmanager
def process() -> Iterator[Settings]:
    """Set up logging and signals, and yield the settings. What a person can fix leaves as a SetupError."""
    logs.configure()
    try:
        with interruptible():
            yield _load_settings()
    except migrations.MigrationError as error:
        raise SetupError(str(error)) from None
    except OSError as error:
        raise SetupError(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.") from None


def external_dsn(settings: Settings) -> str | None:
    return to_dsn(settings.database_url.get_secret_value()) if settings.database_url else None


@contextmanager
def database(settings: Settings, directory: DataDirectory) -> Iterator[str]:
    """Yield the DSN of REQUAL_DATABASE_URL, or else of the embedded database, which runs meanwhile."""
    if dsn := external_dsn(settings):
        yield dsn
        return
    with directory.claimed(), EmbeddedPostgres(directory.cluster.directory) as postgres:
        yield postgres.url


async def migrate(dsn: str) -> str | None:
    """Bring the schema up to date, and return the revision that it had."""
    before = await revision_of(dsn)
    if before != migrations.head_revision():
        with _explained(dsn):
            await migrations.migrate(await hosts.primary_of(dsn, _CONNECT_SECONDS))
    return before


async def revision_of(dsn: str) -> str | None:
    with _explained(dsn):
        return await migrations.current_revision(await hosts.primary_of(dsn, _CONNECT_SECONDS))


@asynccontextmanager
async def connection_to(dsn: str) -> AsyncIterator["asyncpg.Connection[Any]"]:
    with _explained(dsn):
        connection = await hosts.connect(dsn, timeout=_CONNECT_SECONDS, statement_cache_size=0)
    try:
        yield connection
    finally:
        connection.terminate()


@contextmanager
def _explained(dsn: str) -> Iterator[None]:
    try:
        yield
    except _DATABASE_ERRORS as error:
        raise SetupError(f"Cannot use {describe(dsn)}: {reason(error)}.") from None


def reason(error: BaseException) -> str:
    """The first line alone, since the rest of a Postgres error quotes stored values."""
    if isinstance(error, TimeoutError):
        return f"no answer within {_CONNECT_SECONDS} s"
    if isinstance(error, ConnectionRefusedError) and error.errno:
        return f"{os.strerror(error.errno).lower()}. Check that it is running, and REQUAL_DATABASE_URL"
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"its certificate is not trusted ({error.verify_message}). Check the URL's host and sslrootcert"
        )
    if isinstance(error, FileNotFoundError):
        return "a socket or a certificate file that REQUAL_DATABASE_URL names does not exist"
    cause = error.orig if isinstance(error, DBAPIError) else error
    return str(cause).partition("\n")[0].rstrip(".") or type(cause).__name__


def _setting_at(name: str | int, *within: str | int) -> str:
    return ".".join([f"REQUAL_{str(name).upper()}", *map(str, within)])


def _load_settings() -> Settings:
    try:
        return Settings()  # type: ignore[call-arg, unused-ignore]
    except SettingsError as error:
        raise SetupError(f"A REQUAL_* setting cannot be read: {error}.") from None
    except ValidationError as error:
        # Pydantic's own text would quote the value, which may be a secret.
        problems = [
            f"{_setting_at(*problem['loc'])}: {problem['msg']}" if problem["loc"] else problem["msg"]
            for problem in error.errors()
        ]
        raise SetupError(f"{'; '.join(problems).replace('Value error, ', '')}.") from None
