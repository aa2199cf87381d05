"""What happened while somebody was away."""

from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from requal.contract import limits
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work, first_id
from requal.store.queries import recap as store

_LONGEST_ATTEMPT = timedelta(seconds=limits.DEADLINE_SECONDS)


class Recap(NamedTuple):
    since: datetime
    finished: int
    reworked: list[str]
    recovered: list[str]
    cost_usd: float
    tokens: int
    """Counted only where no cost is stated, since each sum reads every attempt again."""


async def since(work: Work, caller: Caller, start: datetime) -> Recap:
    caller.require_reader()
    spent = partial(store.spent, work.db, first_id("att", start - _LONGEST_ATTEMPT), start)
    cost_usd = await spent("cost_usd")
    return Recap(
        since=start,
        finished=await store.finished(work.db, first_id("rep", start), first_id("rev", start)),
        reworked=await store.reworked(work.db, first_id("rel", start)),
        recovered=await store.recovered(work.db, first_id("rel", start)),
        cost_usd=cost_usd,
        tokens=0 if cost_usd else int(await spent("input_tokens", "output_tokens")),
    )
