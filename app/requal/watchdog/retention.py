"""Prunes each workspace in short transactions, for a bounded time."""

import time
from functools import partial

from requal.services.ledger import retention
from requal.services.runtime.core import Core
from requal.store.queries.retention import WORKSPACES
from requal.watchdog.sweeps import find

_SECONDS = 30
_MOST_WORKSPACES = 100_000


async def prune(core: Core, days: int) -> None:
    until = time.monotonic() + _SECONDS
    unfinished = list(await find(core, WORKSPACES, _MOST_WORKSPACES))
    while unfinished and time.monotonic() < until:
        prune_some = partial(retention.prune_some, days=days)
        unfinished = [name for name in unfinished if await core.transactions.run(name, prune_some)]
