"""The service's own poll of targets' lookup URLs."""

import asyncio
from functools import partial

from requal.outbound.http import Outbound
from requal.outbound.lookups import look_up
from requal.services import lookups
from requal.services.core import Core
from requal.store import due
from requal.watchdog import sweeps

_AT_ONCE = 50


async def poll_targets(core: Core, outbound: Outbound) -> None:
    async def ask(workspace: str, poll: lookups.Poll) -> None:
        answer = await look_up(outbound, poll.url, poll.token, poll.query)
        await core.transactions.run(workspace, lambda work: lookups.record_poll(work, poll, answer))

    polls = [
        (workspace, poll)
        for workspace, ids in (await sweeps.find(core, due.LOOKUPS, _AT_ONCE)).items()
        for poll in await core.transactions.run(workspace, partial(lookups.take_due_polls, operation_ids=ids))
    ]
    for outcome in await asyncio.gather(*(ask(*poll) for poll in polls), return_exceptions=True):
        if isinstance(outcome, Exception):
            raise outcome
