from collections.abc import Iterable
from datetime import date, datetime

from requal.contract.usage import Budget
from requal.rules.budgets import MICROS_PER_USD, Amounts
from requal.store.database.session import LOCK_OR_SKIP, Session
from requal.store.tables.tasks import READY

_AMOUNTS = "micro_usd, input_tokens, output_tokens"
_SUMS = ", ".join(f"sum({name})::bigint AS {name}" for name in Amounts._fields)
_ADD = ", ".join(f"{name} = sums.{name} + excluded.{name}" for name in Amounts._fields)

# Each task of `$2` beside itself and each of its ancestors, and at last beside a null.
_LINEAGE = """lineage (task_id, holder) AS (
    SELECT id COLLATE "C", id COLLATE "C" FROM unnest($2::text[]) AS id GROUP BY id
    UNION ALL
    SELECT task_id, (SELECT parent FROM tasks WHERE (id, workspace) = (holder, $1))
    FROM lineage WHERE holder IS NOT NULL)"""


def _reaches(budget: str, rows: str) -> str:
    return f"""(SELECT coalesce(sum(micro_usd), 0) >= ({budget} ->> 'cost_usd')::numeric * {MICROS_PER_USD}
                       OR coalesce(sum(input_tokens + output_tokens), 0) >= ({budget} ->> 'tokens')::bigint
                FROM {rows})"""


_NAME = "split_part(i.about, '/', 2)"
_TODAY = "daily_usage WHERE day = (i.last_seen_at AT TIME ZONE 'UTC')::date AND workspace = w.name"
# Whether the budget of the incident `i` still holds work up at the time {now}.
STILL_SPENT = f"""CASE WHEN i.about LIKE 'task/%' THEN (
        SELECT (t.state NOT IN ('done', 'stopped') OR t.open_children > 0)
           AND {_reaches("t.budget", "task_usage WHERE (task_id, workspace) = (t.id, t.workspace) AND tree")}
        FROM tasks t WHERE (t.id, t.workspace) = ({_NAME}, i.workspace))
    WHEN i.last_seen_at >= date_trunc('day', {{now}}::timestamptz, 'UTC') THEN (
        SELECT CASE WHEN i.about LIKE 'queue/%'
               THEN {_reaches(f"w.queue_limits -> {_NAME} -> 'budget'", f"{_TODAY} AND queue = {_NAME}")}
               ELSE {_reaches("w.budget", _TODAY)} END
        FROM workspaces w WHERE w.name = i.workspace)
    END"""

# The top of each tree in which a spent budget covers some task that is in the inbox.
SPENT_TREES = f"""WITH RECURSIVE above (id) AS (
        SELECT CASE WHEN budget IS NULL THEN parent ELSE id END FROM tasks
        WHERE workspace = $1 AND state = 'inbox' AND (budget IS NOT NULL OR parent IS NOT NULL)
        UNION
        SELECT (SELECT parent FROM tasks WHERE (id, workspace) = (above.id, $1)) FROM above)
    SELECT coalesce(root, id) FROM above JOIN tasks t USING (id) WHERE workspace = $1 AND budget IS NOT NULL
    AND {_reaches("budget", "task_usage WHERE (task_id, workspace) = (t.id, $1) AND tree")}"""


async def add(db: Session, day: date, added: Iterable[tuple[str, str, Amounts]]) -> None:
    """Each comes with its task and queue. Sums are locked in order, so that two batches cannot deadlock."""
    task_ids, queues, amounts = zip(*added, strict=True)
    columns = list(zip(*amounts, strict=True))
    rows = f"unnest($2::text[], $3::bigint[], $4::bigint[], $5::bigint[]) AS added (name, {_AMOUNTS})"
    await db.execute(
        f"""WITH RECURSIVE {_LINEAGE}
            INSERT INTO task_usage AS sums (workspace, task_id, tree, {_AMOUNTS})
            SELECT $1, holder, tree, {_SUMS}
            FROM {rows} JOIN lineage ON task_id = name, unnest(ARRAY[false, true]) AS tree
            WHERE holder = task_id OR tree AND holder IS NOT NULL
            GROUP BY holder, tree ORDER BY holder, tree
            ON CONFLICT (task_id, workspace, tree) DO UPDATE SET {_ADD}""",
        task_ids,
        *columns,
    )
    await db.execute(
        f"""INSERT INTO daily_usage AS sums (workspace, day, queue, {_AMOUNTS})
            SELECT $1, $6, name, {_SUMS} FROM {rows} GROUP BY name ORDER BY name
            ON CONFLICT (day, workspace, queue) DO UPDATE SET {_ADD}""",
        queues,
        *columns,
        day,
    )


async def of_tasks(db: Session, task_ids: list[str]) -> dict[tuple[str, bool], Amounts]:
    """By task, and by whether its descendants are counted."""
    sql = f"SELECT task_id, tree, {_AMOUNTS} FROM task_usage WHERE workspace = $1 AND task_id = ANY($2)"
    records = await db.records(sql, task_ids) if task_ids else []
    return {(task_id, tree): Amounts(*amounts) for task_id, tree, *amounts in records}


async def daily(
    db: Session, first: date, last: date, queue: str | None = None
) -> list[tuple[date, str, Amounts]]:
    records = await db.records(
        f"""SELECT day, queue, {_AMOUNTS} FROM daily_usage
            WHERE workspace = $1 AND day BETWEEN $2 AND $3 AND queue = coalesce($4, queue)""",
        first,
        last,
        queue,
    )
    return [(day, name, Amounts(*amounts)) for day, name, *amounts in records]


async def budgets_over(db: Session, task_ids: list[str]) -> list[tuple[str, str, Budget, Amounts]]:
    """For each task, each budget that covers it: whose it is, and how much of it is used."""
    if not task_ids:
        return []
    records = await db.records(
        f"""WITH RECURSIVE {_LINEAGE}
            SELECT lineage.task_id, holder, found.* FROM lineage, LATERAL (
                SELECT budget, {_AMOUNTS} FROM tasks t
                LEFT JOIN task_usage u ON (u.task_id, u.workspace) = (holder, $1) AND tree
                WHERE (t.id, t.workspace) = (holder, $1) AND budget IS NOT NULL OFFSET 0) found""",
        task_ids,
    )
    return [
        (task_id, holder, Budget.model_validate(budget), Amounts(*(amount or 0 for amount in amounts)))
        for task_id, holder, budget, *amounts in records
    ]


async def park_descendants(db: Session, task_ids: list[str], until: datetime) -> set[str]:
    """Those that a claim could meet. Returns their concurrency keys."""
    records = await db.records(
        f"""WITH RECURSIVE tree (id) AS (
                SELECT id COLLATE "C" FROM unnest($2::text[]) AS id
                UNION
                SELECT child.id FROM tree, LATERAL (
                    SELECT id FROM tasks WHERE (parent, workspace) = (tree.id, $1) OFFSET 0) child)
            UPDATE tasks SET parked_until = $3 WHERE ctid = ANY(ARRAY(
                SELECT found.ctid FROM tree, LATERAL (
                    SELECT ctid FROM tasks
                    WHERE (id, workspace) = (tree.id, $1) AND {READY} {LOCK_OR_SKIP}) found))
            RETURNING concurrency ->> 'key'""",
        task_ids,
        until,
    )
    return {key for (key,) in records if key}
