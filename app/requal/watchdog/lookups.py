"""The service's own poll of targets' lookup URLs, and of their evidence."""

import asyncio
from collections.abc import Mapping
from functools import partial

from requal.outbound.http import Outbound
from requal.outbound.lookups import look_up
from requal.outbound.transports import Transport
from requal.services.gateway import evidence
from requal.services.operations import lookups
from requal.services.runtime.core import Core
from requal.store.queries import operations

_ROUND_SECONDS = 1
# With the time that the last lookups may take, this ends a pass before it counts as hung.
_ROUNDS = 40
_PER_ROUND = 50
_PER_TARGET = 20
# Answers come in bursts, which must not take the pool from heartbeats.
_WRITERS = 2

_Target = tuple[str, str]


async def poll_targets(core: Core, outbound: Outbound, transports: Mapping[str, Transport]) -> None:
    """Returns when every lookup has its answer. Meanwhile, targets that are not slow are still asked."""
    writers = asyncio.Semaphore(_WRITERS)
    asked: dict[asyncio.Task[None], _Target] = {}
    slow: set[_Target] = set()

    async def ask(workspace: str, poll: lookups.Poll) -> None:
        if poll.url:
            answer = await look_up(outbound, poll.url, poll.token, poll.query)
            async with writers:
                await core.transactions.run(workspace, lambda work: lookups.record_poll(work, poll, answer))
        if poll.has_evidence:
            await evidence.look(core.transactions, transports, workspace, poll.query.operation_id, writers)

    try:
        for _ in range(_ROUNDS):
            for workspace, poll in await _take_due(core, slow):
                asked[asyncio.create_task(ask(workspace, poll))] = (workspace, poll.query.target)
            if not asked or not (pending := (await asyncio.wait(asked, timeout=_ROUND_SECONDS))[1]):
                break
            slow.update(asked[task] for task in pending)
    except BaseException:
        for task in asked:
            task.cancel()
        raise
    finally:
        outcomes = await asyncio.gather(*asked, return_exceptions=True)
    for outcome in outcomes:
        if isinstance(outcome, Exception):
            raise outcome


async def _take_due(core: Core, skipped: set[_Target]) -> list[tuple[str, lookups.Poll]]:
    async with core.database.connection() as connection:
        due = await operations.due_for_lookup(connection, skipped, _PER_TARGET, _PER_ROUND)
    return [
        (workspace, poll)
        for workspace, ids in due.items()
        for poll in await core.transactions.run(workspace, partial(lookups.take_due_polls, operation_ids=ids))
    ]
