"""Reads from Requal's database what its clients were told had been committed."""

import os
from contextlib import asynccontextmanager

import asyncpg

_RECENT_TASKS = "FROM tasks WHERE workspace = 'default' AND revision > 0 AND uid > $1"
_WHOLE = f"""
    SELECT count(*) {_RECENT_TASKS} AND state = 'done' AND attempt = 1
       AND EXISTS (SELECT FROM releases WHERE id = release_id)
       AND EXISTS (SELECT FROM reports WHERE id = report_id)
       AND (SELECT count(*) FROM events WHERE subject = 'task/' || id) = $2
"""

URL = os.environ["REQUAL_URL"]
COORDINATOR, WORKER, REVIEWER = os.environ["BENCH_TOKENS"].split()


@asynccontextmanager
async def counting(dsn: str, events_each: int = 3):
    """Yields the count of tasks done since it was entered. On leaving, checks that each has all its rows."""
    connection = await asyncpg.connect(dsn)
    since = await connection.fetchval(
        "SELECT coalesce(max(uid), '') FROM tasks WHERE workspace = 'default' AND revision > 0"
    )

    async def completed() -> int:
        return await connection.fetchval(f"SELECT count(*) {_RECENT_TASKS} AND state = 'done'", since)

    yield completed
    if await connection.fetchval(_WHOLE, since, events_each) != await completed():
        raise SystemExit("A task that is done lacks its release, its report or an event.")
    await connection.close()
