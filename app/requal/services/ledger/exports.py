"""A workspace's whole ledger as JSON Lines, from one snapshot. docs/ledger.md has the format."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from requal.contract import limits
from requal.contract.documents import canonical
from requal.contract.errors import refusal
from requal.rules import ledger
from requal.services.runtime.callers import Caller
from requal.services.runtime.core import Core
from requal.store.database import transactions
from requal.store.database.session import Session
from requal.store.queries import events as store

_CHUNK_CHARS = 256 * 1024


class Exporter:
    def __init__(self, core: Core) -> None:
        self._database = core.database
        self._exporting: set[str] = set()

    async def export(self, caller: Caller, *, redact: bool) -> AsyncGenerator[str, None]:
        """Any refusal comes before the first chunk."""
        caller.require_reader()
        async with self._slot(caller.workspace), self._database.connection(for_export=True) as connection:
            await connection.execute(transactions.BEGIN_EXPORT)
            chunk: list[str] = []
            size = 0
            async for line in _lines(Session(connection, caller.workspace), redact):
                chunk.append(line + "\n")
                if (size := size + len(line)) >= _CHUNK_CHARS:
                    yield "".join(chunk)
                    chunk, size = [], 0
            await connection.execute("COMMIT")
        yield "".join(chunk)

    @asynccontextmanager
    async def _slot(self, workspace: str) -> AsyncIterator[None]:
        if workspace in self._exporting or len(self._exporting) >= limits.EXPORTS:
            raise refusal(
                "overloaded",
                f"A replica runs one export for a workspace, and {limits.EXPORTS} in all. "
                "Try again when one has ended.",
            )
        self._exporting.add(workspace)
        try:
            yield
        finally:
            self._exporting.remove(workspace)


async def _lines(db: Session, redact: bool) -> AsyncIterator[str]:
    yield _line("start", format="requal-ledger", v=ledger.VERSION, workspace=db.workspace, redacted=redact)
    events = chains = 0
    async for body, hash_, payload in store.everything(db):
        events += 1
        # The stored bytes go out as they are, with fields added around them.
        shown = "" if redact or payload is None else f',"payload":{payload}'
        yield f'{{"type":"event",{body[1:-1]},"hash":"{hash_}"{shown}}}'
    async for subject, seq, hash_ in store.heads(db):
        chains += 1
        yield _line("head", subject=subject, seq=seq, hash=hash_)
    yield _line("end", events=events, chains=chains)


def _line(kind: str, **fields: Any) -> str:
    return f'{{"type":"{kind}",{canonical(fields)[1:]}'
