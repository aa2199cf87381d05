"""The shape of most passes: find what is due, then deal with it a workspace at a time."""

import logging
from collections.abc import Awaitable, Callable
from typing import Any

from requal.contract.errors import Unavailable
from requal.services.runtime.core import Core
from requal.services.runtime.work import Work
from requal.store.database.pool import Contention
from requal.store.queries import due

log = logging.getLogger(__name__)

_BATCH = 500
_ROUNDS = 20

_Act = Callable[[Work, list[str]], Awaitable[Any]]


class SweepIncomplete(Exception):
    """Some rows could not be dealt with. The others were."""


async def find(core: Core, query: str, most: int = _BATCH) -> dict[str, list[str]]:
    async with core.database.connection() as connection:
        return await due.find(connection, query, most)


async def sweep(core: Core, query: str, act: _Act) -> None:
    """`act` must check again under its locks, since other replicas find the same rows."""
    failed = 0
    for _ in range(_ROUNDS):
        found = await find(core, query)
        for workspace, ids in found.items():
            failed += await _act_on(core, workspace, ids, act)
        if sum(map(len, found.values())) < _BATCH:
            break
    if failed:
        raise SweepIncomplete(f"{failed} rows failed")


async def _act_on(core: Core, workspace: str, ids: list[str], act: _Act) -> int:
    """How many failed. A batch that fails is halved, so that one bad row cannot hold up the rest."""
    try:
        await core.transactions.run(workspace, lambda work: act(work, ids))
    except Unavailable:
        raise
    except Exception as error:
        if len(ids) == 1:
            message = "The watchdog could not deal with %s in workspace %s: %s"
            log.error(message, ids[0], workspace, error, exc_info=not isinstance(error, Contention))
            return 1
        middle = len(ids) // 2
        return sum([await _act_on(core, workspace, half, act) for half in (ids[:middle], ids[middle:])])
    return 0
