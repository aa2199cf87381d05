"""Runs the SQL that pg_restore prints, over asyncpg.

Letting pg_restore connect would rule out most external databases: the bundled one has no TLS, and it sends
a setting that Postgres 15 and 16 refuse.
"""

import re
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import Any

import asyncpg

_COPY = re.compile(rb"COPY (?P<schema>[^.]+)\.(?P<table>\S+) \((?P<columns>.+)\) FROM stdin;\r?\n")
_END_OF_ROWS = (b"\\.\n", b"\\.\r\n")
_NOT_FOR_THE_SERVER = (b"\\restrict ", b"\\unrestrict ", b"SET transaction_timeout ")
_BATCH_BYTES = 2**20


async def run(connection: "asyncpg.Connection[Any]", script: Iterable[bytes]) -> None:
    lines = iter(script)
    statements = bytearray()
    for line in lines:
        if copy := _COPY.fullmatch(line):
            await _execute(connection, statements)
            await connection.copy_to_table(
                _name(copy["table"]),
                schema_name=_name(copy["schema"]),
                columns=[_name(column) for column in copy["columns"].split(b", ")],
                source=_rows(lines),
            )
        elif not line.startswith(_NOT_FOR_THE_SERVER):
            statements += line
    await _execute(connection, statements)
    await connection.execute("RESET ALL")  # A pooler would pass the script's settings to its next client.


async def _execute(connection: "asyncpg.Connection[Any]", statements: bytearray) -> None:
    # What lies between two tables is often comments alone, and asyncpg fails on an empty query.
    await connection.execute(f"{statements.decode()}\nSELECT")
    statements.clear()


async def _rows(lines: Iterator[bytes]) -> AsyncIterator[bytes]:
    batch = bytearray()
    for line in lines:
        if line in _END_OF_ROWS:
            break
        batch += line
        if len(batch) >= _BATCH_BYTES:
            yield bytes(batch)
            batch.clear()
    yield bytes(batch)


def _name(identifier: bytes) -> str:
    return identifier.decode().strip('"')
