from datetime import datetime
from typing import Any

from requal.store.database.session import Session


async def tallies(db: Session, since: datetime, now: datetime) -> list[Any]:
    """Each has a queue, a schedule, and the fields of a tally, with the verdicts of `/status`."""
    return await db.records(
        """SELECT t.queue, t.schedule, t.state, t.acceptance,
                  CASE WHEN least(a.lease_expires_at, a.deadline_at) <= $3 THEN 'unknown'
                       ELSE t.outcome END AS outcome,
                  CASE WHEN d.id IS NOT NULL THEN 'unknown'
                       WHEN t.delivery_state IS NOT NULL THEN t.delivery_state
                       WHEN t.delivery ->> 'mode' = 'suppressed' THEN 'suppressed'
                       WHEN t.delivery ->> 'mode' <> 'not_required' AND t.state <> 'stopped' THEN 'pending'
                       ELSE 'not_required' END AS delivery,
                  CASE WHEN a.stall_at <= $3 AND a.waiting_on = '{}' THEN 'stalled'
                       WHEN t.stale AND t.state <> 'inbox' THEN 'stale'
                       WHEN t.unsettled > 0 AND EXISTS (
                           SELECT FROM operations
                           WHERE (task_id, workspace) = (t.id, t.workspace) AND state = 'unknown'
                       ) THEN 'unknown_operation' END AS concern,
                  (t.stop ->> 'confirmation' = 'forced' AND t.stop ->> 'checked_by' IS NULL) IS TRUE
                      AS unconfirmed,
                  count(*) AS count
           FROM tasks t
           LEFT JOIN attempts a ON a.id = t.attempt_id AND a.ended_at IS NULL
           LEFT JOIN deliveries d ON d.id = t.delivery_id AND d.receipt_due_at <= $3
           WHERE t.workspace = $1 AND (t.updated_at >= $2 OR t.delivery_state = 'pending'
                                       OR t.state IN ('inbox', 'active', 'review', 'stopping'))
           GROUP BY 1, 2, 3, 4, 5, 6, 7, 8""",
        since,
        now,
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
