"""Children behind a stopped task, and reports whose judges have all ended with no verdict."""

from requal.store.database.session import Session

_WILL_NOT_RUN = "(other.state = 'stopped' OR other.ancestor_stopped)"
# One that has failed, is interrupted or is stale either runs again or has an incident of its own.
_HAS_ENDED = f"({_WILL_NOT_RUN} OR other.state IN ('review', 'done') AND NOT other.stale)"

# The task that blocks the task `t` for good, or null.
CAUSE = f"""CASE WHEN t.state = 'inbox' AND t.parent IS NOT NULL AND t.unmet > 0 THEN (
        SELECT min(other.id) FROM prerequisites p
        JOIN tasks other ON (other.id, other.workspace) = (p.upstream_id, p.workspace)
        WHERE (p.task_id, p.workspace) = (t.id, t.workspace)
          AND NOT p.met AND NOT p.child AND {_WILL_NOT_RUN})
    WHEN t.state = 'review' AND t.has_dependants AND NOT t.stale THEN (
        SELECT min(other.id) FROM prerequisites p
        JOIN tasks other ON (other.id, other.workspace) = (p.task_id, p.workspace)
        WHERE (p.upstream_id, p.workspace) = (t.id, t.workspace) AND other.judges = t.id
        HAVING bool_and({_HAS_ENDED}))
    END"""

# A closed incident counts, or closing one would only open the next.
_UNNOTED = f"""t.state IN ('inbox', 'review') AND {CAUSE} IS NOT NULL AND NOT EXISTS (
    SELECT FROM occurrences o JOIN incidents i ON i.id = o.incident_id
    WHERE (o.task_id, o.workspace) = (t.id, t.workspace) AND o.attempt_id IS NOT DISTINCT FROM t.attempt_id
      AND i.kind = 'blocked' AND i.mended_at IS NULL)"""

BLOCKED = f"SELECT workspace, id FROM tasks t WHERE {_UNNOTED}"


async def unnoted(db: Session, task_ids: list[str]) -> list[tuple[str, str]]:
    """Those of these that are blocked and have no incident for it, each beside its cause."""
    sql = f"SELECT id, {CAUSE} FROM tasks t WHERE workspace = $1 AND id = ANY($2) AND {_UNNOTED} ORDER BY uid"
    return await db.records(sql, task_ids)
