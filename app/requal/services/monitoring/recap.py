"""What happened while somebody was away."""

from datetime import datetime, timedelta
from typing import NamedTuple

from requal.contract import limits
from requal.contract.usage import Usage
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work, first_id
from requal.store.queries import recap as store

_LONGEST_ATTEMPT = timedelta(seconds=limits.DEADLINE_SECONDS)


class Recap(NamedTuple):
    since: datetime
    finished: int
    reworked: list[str]
    recovered: list[str]
    spent: Usage


async def since(work: Work, caller: Caller, start: datetime) -> Recap:
    caller.require_reader()
    return Recap(
        since=start,
        finished=await store.finished(work.db, first_id("rep", start), first_id("rev", start)),
        reworked=await store.reworked(work.db, first_id("rel", start)),
        recovered=await store.recovered(work.db, first_id("rel", start)),
        spent=await store.spent(work.db, first_id("att", start - _LONGEST_ATTEMPT), start),
    )
