"""What became of tasks since some time. Ids sort by age, so a range of them is a span of time."""

from datetime import datetime

from requal.rules.ledger import SERVICE
from requal.store.database.session import Session

_RAN_AGAIN = """SELECT task_id FROM releases r
                WHERE workspace = $1 AND id >= $2 AND attempt > 1 AND ({})
                GROUP BY task_id ORDER BY max(id) DESC"""
# A grantee may spend an automatic grant too, so only the ledger says who recovered a task.
_RECOVERER = """SELECT event ->> 'actor' FROM events, CAST(body AS json) AS event
                WHERE (subject, workspace) = ('task/' || r.task_id, $1)
                  AND event ->> 'kind' = 'task.recovered' AND (event ->> 'at')::timestamptz <= r.created_at
                ORDER BY seq DESC LIMIT 1"""


async def finished(db: Session, first_report: str, first_review: str) -> int:
    """Tasks that are done, on a report that needed no review or on a review."""
    count: int = await db.value(
        """SELECT count(*) FROM tasks WHERE workspace = $1 AND state = 'done' AND NOT stale
           AND CASE acceptance WHEN 'waived' THEN report_id >= $2 ELSE review_id >= $3 END""",
        first_report,
        first_review,
    )
    return count


async def reworked(db: Session, first_release: str) -> list[str]:
    """Those that ran again after a rejection, or because they were stale. The latest first."""
    sql = _RAN_AGAIN.format("authority ->> 'kind' IN ('review', 'creation')")
    return [task_id for (task_id,) in await db.records(sql, first_release)]


async def recovered(db: Session, first_release: str) -> list[str]:
    """Those that ran again after trouble with nobody asked, and are not in trouble now. The latest first."""
    sql = _RAN_AGAIN.format(
        f"""CASE WHEN authority ->> 'id' IN (SELECT id FROM grants WHERE automatic <> '{{}}')
                 THEN ({_RECOVERER}) = $3 ELSE authority ->> 'kind' = 'retry_policy' END
            AND NOT EXISTS (SELECT FROM tasks WHERE (id, workspace) = (r.task_id, $1)
                            AND state IN ('failed', 'interrupted'))"""
    )
    return [task_id for (task_id,) in await db.records(sql, first_release, SERVICE)]


async def spent(db: Session, first_attempt: str, since: datetime, *amounts: str) -> float:
    """The sum of these amounts, in the attempts that were running at that time or began later."""
    each = " + ".join(f"(usage ->> '{amount}')::numeric" for amount in amounts)
    sql = f"""SELECT coalesce(sum({each}), 0) FROM attempts
              WHERE workspace = $1 AND id >= $2 AND coalesce(ended_at >= $3, true)"""
    return float(await db.value(sql, first_attempt, since))
