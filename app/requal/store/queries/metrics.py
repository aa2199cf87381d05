"""What is true of one workspace now. Each query gives its labels, and last its value."""

from typing import Any

from requal.store.database.session import Session
from requal.store.tables.deliveries import NOT_DONE
from requal.store.tables.tasks import CLAIMABLE, UNDELIVERED

_NOW = "(SELECT requal_now())"

TASKS = "SELECT queue, state, count(*) FROM tasks WHERE workspace = $1 AND state <> 'done' GROUP BY 1, 2"
OLDEST_READY = f"""SELECT queue, greatest(extract(epoch FROM {_NOW} - min(ready_at)), 0)
                   FROM tasks WHERE workspace = $1 AND {CLAIMABLE} GROUP BY 1"""
ATTEMPTS = f"""
    SELECT CASE WHEN least(lease_expires_at, deadline_at) <= {_NOW} THEN 'lost'
                WHEN waiting_on <> '{{}}' THEN 'waiting'
                WHEN stall_at <= {_NOW} THEN 'stalled' ELSE 'progressing' END, count(*)
    FROM attempts WHERE workspace = $1 AND ended_at IS NULL GROUP BY 1"""
INCIDENTS = """SELECT kind, severity, state, count(*) FROM incidents
               WHERE workspace = $1 AND state <> 'closed' AND mended_at IS NULL GROUP BY 1, 2, 3"""
UNDELIVERED_RESULTS = f"SELECT count(*) FROM tasks WHERE workspace = $1 AND {UNDELIVERED}"
DELIVERIES = f"SELECT kind, state, count(*) FROM deliveries WHERE workspace = $1 AND {NOT_DONE} GROUP BY 1, 2"
OLDEST_DELIVERY = f"""SELECT coalesce(extract(epoch FROM {_NOW} - min(created_at)), 0)
                      FROM deliveries WHERE workspace = $1 AND state = 'pending'"""
BROKEN_CHANNELS = "SELECT name, (status = 'broken')::int FROM channels WHERE workspace = $1"
BROKEN_PUSH_WORKERS = "SELECT name, (status = 'broken')::int FROM push_workers WHERE workspace = $1"
MISSED_SCHEDULES = """SELECT name, (last_slot_state IS NOT DISTINCT FROM 'missed')::int
                      FROM schedules WHERE workspace = $1 AND NOT removed AND paused IS NULL"""


async def samples(db: Session, query: str) -> list[Any]:
    return await db.records(query)
