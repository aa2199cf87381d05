"""Prunes each workspace in short transactions, for a bounded time."""

import time
from functools import partial

from requal.contract import limits
from requal.services.ledger import retention
from requal.services.runtime.core import Core
from requal.store.queries import logs
from requal.store.queries.retention import WORKSPACES
from requal.watchdog.sweeps import find

_SECONDS = 30
_MOST_WORKSPACES = 100_000
_LOG_CHUNKS = 1_000


async def prune(core: Core, days: int) -> None:
    until = time.monotonic() + _SECONDS
    unfinished = list(await find(core, WORKSPACES, _MOST_WORKSPACES))
    while unfinished and time.monotonic() < until:
        prune_some = partial(retention.prune_some, days=days)
        unfinished = [name for name in unfinished if await core.transactions.run(name, prune_some)]


async def prune_logs(core: Core, days: int | None) -> None:
    """Logs go even where all else is kept."""
    seconds = min(days * limits.DAY, limits.LOG_SECONDS) if days else limits.LOG_SECONDS
    until = time.monotonic() + _SECONDS
    while time.monotonic() < until:
        async with core.database.connection() as connection:
            if await logs.forget_older(connection, seconds, _LOG_CHUNKS) < _LOG_CHUNKS:
                return
