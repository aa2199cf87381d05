from datetime import datetime
from typing import Any

from requal.store.database.session import Session
from requal.store.tables.tasks import FORCED_UNCHECKED

# The fields of a tally of the task `t`, with the verdicts of `/status` at the time $3; and what they need.
_TALLY = f"""t.state, t.acceptance,
    CASE WHEN least(a.lease_expires_at, a.deadline_at) <= $3 THEN 'unknown' ELSE t.outcome END AS outcome,
    CASE WHEN d.id IS NOT NULL THEN 'unknown'
         WHEN t.delivery_state IS NOT NULL THEN t.delivery_state
         WHEN t.delivery ->> 'mode' = 'suppressed' THEN 'suppressed'
         WHEN t.delivery ->> 'mode' <> 'not_required' AND t.state <> 'stopped' THEN 'pending'
         ELSE 'not_required' END AS delivery,
    CASE WHEN a.stall_at <= $3 AND a.waiting_on = '{{}}' THEN 'stalled'
         WHEN t.stale AND t.state <> 'inbox' THEN 'stale'
         WHEN t.unsettled > 0 AND EXISTS (
             SELECT FROM operations WHERE (task_id, workspace) = (t.id, t.workspace) AND state = 'unknown'
         ) THEN 'unknown_operation' END AS concern,
    {FORCED_UNCHECKED} AS unconfirmed"""
_JOINS = """LEFT JOIN attempts a ON a.id = t.attempt_id AND a.ended_at IS NULL
            LEFT JOIN deliveries d ON d.id = t.delivery_id AND d.receipt_due_at <= $3"""


async def tallies(db: Session, since: datetime, now: datetime) -> list[Any]:
    """Each has a queue, a schedule, and the fields of a tally."""
    return await db.records(
        f"""SELECT t.queue, t.schedule, {_TALLY}, count(*) AS count FROM tasks t {_JOINS}
            WHERE t.workspace = $1 AND (t.updated_at >= $2 OR t.delivery_state = 'pending'
                                        OR t.state IN ('inbox', 'active', 'review', 'stopping'))
            GROUP BY 1, 2, 3, 4, 5, 6, 7, 8""",
        since,
        now,
    )


async def latest_slots(db: Session, schedules: list[str], now: datetime, most: int) -> list[Any]:
    """So many of each schedule, oldest first, with the fields of a tally for a run that is still stored."""
    # A skipped slot names the earlier run that was in its way.
    return await db.records(
        f"""SELECT s.schedule, s.due_at, s.state AS slot_state, s.detail, t.id AS task_id, {_TALLY},
                   (t.stop ->> 'confirmation' = 'forced') IS TRUE AS forced
            FROM unnest($2::text[]) AS name
            CROSS JOIN LATERAL (SELECT * FROM slots WHERE (schedule, workspace) = (name, $1)
                                ORDER BY due_at DESC LIMIT $4) s
            LEFT JOIN tasks t ON (t.id, t.workspace) = (s.task_id, $1) AND s.state = 'ran' {_JOINS}
            ORDER BY s.due_at""",
        schedules,
        now,
        most,
    )


async def slot_counts(db: Session, since: datetime, now: datetime) -> list[Any]:
    """For each schedule. The latest slot counts however old it is, and an overdue one counts as missed."""
    return await db.records(
        """SELECT s.name, n.ran, n.skipped, n.missed + coalesce(overdue, false)::int AS missed
           FROM schedules s, LATERAL (
               SELECT count(*) FILTER (WHERE state = 'ran') AS ran,
                      count(*) FILTER (WHERE state = 'skipped') AS skipped,
                      count(*) FILTER (WHERE state = 'missed') AS missed,
                      s.due_at <= $3 AND (s.kind = 'expect'
                          OR s.due_at + make_interval(secs => s.grace_seconds) < $3) AS overdue
               FROM slots WHERE (schedule, workspace) = (s.name, s.workspace)
               AND due_at >= least($2, s.last_slot_at)
           ) n
           WHERE s.workspace = $1 AND NOT s.removed""",
        since,
        now,
    )
