"""Writes one snapshot of the embedded database to a file, whether or not a server is using it."""

import asyncio
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import asyncpg

from requal.server import startup
from requal.server.backup import archive
from requal.server.data_directory import DataDirectory
from requal.server.embedded import EmbeddedPostgres
from requal.server.errors import SetupError
from requal.server.files import InUseError, read_line, replacing
from requal.server.postgres.address import Address
from requal.server.postgres.cluster import DATABASE
from requal.server.postgres.programs import Programs
from requal.server.postgres.scratch import Scratch
from requal.store.queries import secrets


def backup(file: Path, data_dir: Path | None, *, overwrite: bool, with_tokens: bool) -> str:
    """Return a sentence that says what was done."""
    directory = DataDirectory.at(data_dir)
    with startup.process() as settings:
        if settings.database_url:
            raise SetupError(
                "`requal backup` copies the embedded database, but REQUAL_DATABASE_URL is set. "
                "Unset it, or back that database up with its own pg_dump."
            )
        _check(file, directory, overwrite)
        names = archive.TOKEN_FILES if with_tokens else ()
        tokens = {name: token for name in names if (token := read_line(directory.path / name))}
        with _running(directory) as address:
            key_ids = asyncio.run(_key_ids(address))
            _dump(address, file, tokens, key_ids)
    warning = " It holds the token files, so guard it as you do them." if tokens else ""
    if key_ids:
        source = "REQUAL_SECRET_KEY" if settings.secret_key else directory.secret_key
        warning += (
            f" Its secrets are encrypted, and it does not hold their key (id {','.join(key_ids)}). "
            f"A restore needs that: keep a copy of {source} apart from it."
        )
    return f"Backed up {directory.path} to {file} ({file.stat().st_size:,} bytes).{warning}"


def _check(file: Path, directory: DataDirectory, overwrite: bool) -> None:
    directory.cluster.check_owner()
    if not directory.cluster.data.exists():
        raise SetupError(
            f"There is no embedded database in {directory.path}. Name its place with --data-dir."
        )
    if not file.parent.is_dir():
        raise SetupError(f"The directory {file.parent} does not exist.")
    if file.is_symlink() or (file.exists() and not file.is_file()):
        raise SetupError(f"{file} is not a regular file. Choose another name.")
    if file.exists() and not overwrite:
        raise SetupError(f"{file} already exists. Choose another name, or pass --overwrite.")


@contextmanager
def _running(directory: DataDirectory) -> Iterator[Address]:
    """The Postgres of the server that has the directory, or else one that runs just for now."""
    with ExitStack() as resources:
        try:
            resources.enter_context(directory.claimed())
        except InUseError:
            scratch = Scratch()
            resources.callback(scratch.remove)
            address = Address.of_running(directory.cluster, scratch)
        else:
            address = resources.enter_context(EmbeddedPostgres(directory.cluster.directory)).address
        yield address


async def _key_ids(address: Address) -> list[str]:
    async with startup.connection_to(address.url(DATABASE)) as connection:
        try:
            return await secrets.key_ids(connection)
        except asyncpg.UndefinedTableError:  # a schema from before there were keys
            return []


def _dump(address: Address, file: Path, tokens: dict[str, str], key_ids: list[str]) -> None:
    url = address.url(DATABASE, with_password=False)  # Every local user can read a command line.
    login = {"PGPASSWORD": address.password, "PGCONNECT_TIMEOUT": "10"}
    with (
        replacing(file) as draft,
        Programs.bundled().stream(
            "pg_dump", "--format=custom", "--no-password", url, environment=login
        ) as dump,
    ):
        archive.write(draft, dump, tokens, key_ids)
