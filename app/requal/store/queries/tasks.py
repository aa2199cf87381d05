from collections.abc import Mapping
from datetime import datetime
from typing import Any

from requal.contract.tasks import TaskFilter
from requal.rules import search
from requal.store.database.session import LOCK_OR_SKIP, Found, Paging, Session
from requal.store.queries.usage import SPENT_TREES
from requal.store.tables.dependencies import UNMET_HOLD
from requal.store.tables.tasks import CLAIMABLE, HOLDS_KEY, LISTED, TROUBLED, UNDELIVERED, TaskRow

# It takes `search.patterns`.
MATCHES = "CASE WHEN lower(id || ' ' || title) LIKE ({}::text[])[1] THEN id || ' ' || title ~ ({})[2] END"

# A superset of the tasks that need attention. The rules then say which of them do.
_SUSPECT = f"""uid IN (
    SELECT uid FROM tasks WHERE workspace = $1 AND ({TROUBLED})
    UNION ALL
    SELECT uid FROM tasks WHERE workspace = $1 AND {UNDELIVERED}
    UNION ALL
    SELECT t.uid FROM deliveries d JOIN tasks t ON (t.id, t.workspace) = (d.task_id, d.workspace)
    WHERE d.workspace = $1 AND d.receipt_due_at <= (SELECT requal_now())
    UNION ALL
    SELECT t.uid FROM attempts a JOIN tasks t ON (t.id, t.workspace) = (a.task_id, a.workspace)
    WHERE a.workspace = $1 AND a.ended_at IS NULL
      AND least(a.lease_expires_at, a.deadline_at, a.stall_at) <= (SELECT requal_now())
    UNION ALL
    SELECT t.uid FROM tasks u JOIN prerequisites p ON (p.upstream_id, p.workspace) = (u.id, u.workspace)
    JOIN tasks t ON (t.id, t.workspace) = (p.task_id, p.workspace)
    WHERE u.workspace = $1 AND u.state IN ('stopping', 'stopped') AND NOT p.met AND t.state = 'inbox'
    UNION ALL
    SELECT t.uid FROM prerequisites p JOIN tasks t ON (t.id, t.workspace) = (p.task_id, p.workspace)
    WHERE p.workspace = $1 AND {UNMET_HOLD}
    UNION ALL
    SELECT uid FROM tasks WHERE workspace = $1 AND state = 'inbox'
      AND (external OR (budget IS NOT NULL OR parent IS NOT NULL) AND coalesce(root, id) IN ({SPENT_TREES}))
    UNION ALL
    SELECT t.uid FROM tasks t JOIN access ON access.id = t.access_id
    WHERE t.workspace = $1 AND t.state = 'inbox'
      AND (access.revoked_at IS NOT NULL OR NOT access.roles && ARRAY['coordinator', 'admin']
           OR (access.permission <> 'full-access' AND access.permission <> t.permission))
)"""


async def page(db: Session, wanted: TaskFilter, paging: Paging) -> Found[TaskRow]:
    filters = {
        LISTED: True,
        "state = ANY({})": wanted.state,
        "state <> 'done'": bool(wanted.state) and "done" not in wanted.state,
        "queue = {}": wanted.queue,
        "assignee = {}": wanted.assignee,
        "schedule = {}": wanted.schedule,
        "parent = {}": wanted.parent,
        MATCHES: wanted.search and search.patterns(wanted.search),
        _SUSPECT: wanted.attention,
    }
    return await db.page(TaskRow, paging, filters, order="uid", newest_first=wanted.order == "newest")


async def lock_claimable(db: Session, sources: Mapping[tuple[str, str], int], now: datetime) -> list[TaskRow]:
    """The best few tasks of each source: a queue, with an assignee or with "" for none."""
    # The counts go as text. For any other array, the driver first searches the catalog on each connection.
    return await db.rows(
        TaskRow,
        f"""SELECT t.* FROM unnest($2::text[], $3::text[], $4::text[]) AS source (queue, assignee, wanted),
            LATERAL (
                SELECT * FROM tasks
                WHERE workspace = $1 AND queue = source.queue AND coalesce(assignee, '') = source.assignee
                  AND {CLAIMABLE} AND NOT external
                  AND coalesce(greatest(not_before, ending_due_at) <= $5, true)
                ORDER BY priority DESC, uid LIMIT source.wanted::int {LOCK_OR_SKIP}
            ) t""",
        [queue for queue, _ in sources],
        [assignee for _, assignee in sources],
        [str(wanted) for wanted in sources.values()],
        now,
        locked=True,
    )


async def existing_ids(db: Session, ids: list[str]) -> set[str]:
    sql = "SELECT id FROM tasks WHERE workspace = $1 AND id = ANY($2)"
    return {id_ for (id_,) in await db.records(sql, ids)} if ids else set()


async def key_holders(db: Session, keys: list[str]) -> dict[str, str]:
    sql = f"""SELECT continuity_key, id FROM tasks
              WHERE workspace = $1 AND continuity_key = ANY($2) AND {HOLDS_KEY}"""
    return dict(await db.records(sql, keys)) if keys else {}


async def payloads(db: Session, kind: str, task_ids: list[str]) -> dict[str, Any]:
    sql = "SELECT task_id, value FROM payloads WHERE workspace = $1 AND kind = $2 AND task_id = ANY($3)"
    return dict(await db.records(sql, kind, task_ids)) if task_ids else {}


async def unpark_all(db: Session) -> None:
    """For a change outside any task, to access, a target or a budget, that may have unblocked some.

    One with a concurrency key is left to the next sweep, which puts it in line.
    """
    await db.execute(
        f"""UPDATE tasks SET parked_until = CASE WHEN concurrency IS NOT NULL THEN (SELECT requal_now()) END
            WHERE workspace = $1 AND id = ANY(ARRAY(
                SELECT id FROM tasks WHERE workspace = $1 AND parked_until IS NOT NULL
                AND parked_until IS DISTINCT FROM not_before {LOCK_OR_SKIP}))"""
    )
