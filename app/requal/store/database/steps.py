"""Counts round trips and row writes. Unlike times, these do not drift with the machine."""

from collections import Counter
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Literal

import asyncpg

Cause = Literal["requests", "background"]

cause: ContextVar[Cause] = ContextVar("cause", default="requests")
# Both are for the whole process.
round_trips: Counter[Cause] = Counter()
row_writes: Counter[Cause] = Counter()


def _counted(send: Callable[..., Any]) -> Any:
    def count_and_send(*arguments: Any, **options: Any) -> Any:
        round_trips[cause.get()] += 1
        return send(*arguments, **options)

    return count_and_send


class CountingConnection(asyncpg.Connection):
    execute = _counted(asyncpg.Connection.execute)
    fetch = _counted(asyncpg.Connection.fetch)
    fetchrow = _counted(asyncpg.Connection.fetchrow)
    fetchval = _counted(asyncpg.Connection.fetchval)
