"""Loads a backup into a database that Requal has not used yet: the embedded one, or an external one."""

import asyncio
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import asyncpg

from requal.server import secret_keys, startup
from requal.server.backup import archive, restorations, script
from requal.server.data_directory import DataDirectory
from requal.server.database_url import describe
from requal.server.errors import SetupError
from requal.server.files import read_line, write_private
from requal.server.postgres.programs import Programs
from requal.store.database import migrations


def restore(file: Path, data_dir: Path | None, *, nothing_lost: bool) -> str:
    """Return sentences that say what was done."""
    directory = DataDirectory.at(data_dir)
    with (
        startup.process() as settings,
        archive.read(file) as contents,
        startup.database(settings, directory) as dsn,
    ):
        target = describe(dsn) if settings.database_url else str(directory.path)
        lacking = secret_keys.lacking(secret_keys.with_own_keys(settings, directory), contents.key_ids)
        asyncio.run(_load(dsn, contents, directory, target, pause=not nothing_lost))
        asyncio.run(startup.migrate(dsn))
        caution = "" if nothing_lost else f" {asyncio.run(restorations.declare_restored(dsn))}"
    tokens = f"Its token files are in {directory.path}." if contents.tokens else "It holds no token files."
    return f"Restored the backup of {contents.created_at} into {target}. {tokens}{caution} {lacking}".rstrip()


async def _load(
    dsn: str, contents: archive.Contents, directory: DataDirectory, target: str, *, pause: bool
) -> None:
    """One transaction, so that a restore which fails can simply be run again."""
    if await startup.revision_of(dsn) is not None:
        raise SetupError(
            f"Requal already has data in {target}, and a restore never overwrites any. "
            "Restore into a new --data-dir, or an empty database."
        )
    try:
        async with startup.connection_to(dsn) as connection, connection.transaction():
            arguments = ("--file=-", "--no-owner", "--no-privileges")
            with Programs.bundled().stream("pg_restore", *arguments, stdin=contents.dump) as statements:
                await script.run(connection, statements)
            await _check_schema(connection)
            if pause:  # with the load, so that no crash can leave restored data dispatching
                await restorations.pause(connection)
            _place_tokens(contents.tokens, directory)
    except (asyncpg.PostgresError, asyncpg.InterfaceError) as error:
        raise SetupError(f"Nothing was restored: {startup.reason(error)}.") from None


async def _check_schema(connection: "asyncpg.Connection[Any]") -> None:
    for row in await connection.fetch("SELECT version_num FROM alembic_version"):
        migrations.refuse_if_unknown(row["version_num"])


def _place_tokens(tokens: Mapping[str, str], directory: DataDirectory) -> None:
    """A different token that is there already may be the only way into another database, so it is kept."""
    for name, token in tokens.items():
        directory.create()
        file = directory.path / name
        if read_line(file) not in (None, token):
            file.rename(file.with_name(f"{name}.replaced-{secrets.token_hex(4)}"))
        write_private(file, token)
