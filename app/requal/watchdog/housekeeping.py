"""Forgetting what has served its time."""

from requal.contract import limits
from requal.services.runtime.core import Core
from requal.store.queries import headroom, idempotency, policies, workers

_BATCH = 5_000
_ROUNDS = 200
_SIGHTING_SECONDS = 7 * limits.DAY


async def forget(core: Core) -> None:
    async with core.database.connection() as connection:
        await workers.forget_older(connection, _SIGHTING_SECONDS)
        await headroom.forget_dispatches(connection)
    for forget_some in (idempotency.forget_expired, policies.forget_spends):
        for _ in range(_ROUNDS):
            async with core.database.connection() as connection:
                if await forget_some(connection, _BATCH) < _BATCH:
                    break
