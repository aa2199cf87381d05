from collections.abc import Mapping
from datetime import datetime

from requal.rules.headroom import KeyUse
from requal.store.database.pool import Connection
from requal.store.database.session import Session
from requal.store.tables.tasks import ASSIGNEE, IN_LINE, KEY, KEY_LIMIT, OCCUPIES, USES_KEY

# The tasks of one key form a line for each kind of claim that could take them, so that one whose queue
# nobody serves holds up no other.
_LINE = f"queue, {ASSIGNEE}, {KEY_LIMIT}"
_FIRST_LINE = f"""SELECT {_LINE} FROM tasks WHERE workspace = $1 AND {KEY} = l.key AND {IN_LINE} {{}}
                  ORDER BY {_LINE} LIMIT 1"""

_FIRST_OF_KEY = f"""SELECT workspace, {KEY}, {KEY_LIMIT}, awaits_key FROM tasks WHERE {IN_LINE} {{}}
                    ORDER BY workspace, {KEY}, {_LINE}, priority DESC, uid LIMIT 1"""
# It steps from one key to the next, so a long line costs no more than a short one.
IDLE_KEYS = f"""
    WITH RECURSIVE heads (workspace, key, most, awaits_key) AS (
        ({_FIRST_OF_KEY.format("")}) UNION ALL
        SELECT following.* FROM heads h,
        LATERAL ({_FIRST_OF_KEY.format(f"AND (workspace, {KEY}) > (h.workspace, h.key)")}) following
    )
    SELECT workspace, key FROM heads h WHERE awaits_key
    AND most > (SELECT count(*) FROM tasks WHERE workspace = h.workspace AND {KEY} = h.key AND {USES_KEY})"""


async def running_by_queue(db: Session, queues: list[str]) -> dict[str, int]:
    sql = f"""SELECT queue, count(*) FROM tasks
              WHERE workspace = $1 AND {OCCUPIES} AND queue = ANY($2) GROUP BY queue"""
    return dict(await db.records(sql, queues)) if queues else {}


async def recent_dispatches(
    db: Session, windows: Mapping[str, tuple[datetime, int]]
) -> dict[str, tuple[int, datetime | None]]:
    """For each queue, of its latest so many dispatches since a time: how many there are, and the earliest."""
    if not windows:
        return {}
    records = await db.records(
        """SELECT name, found.*
           FROM unnest($2::text[], $3::timestamptz[], $4::int[]) AS w (name, since, most),
           LATERAL (SELECT count(*), min(at) FROM (
               SELECT at FROM dispatches WHERE (queue, workspace) = (name, $1) AND at > since
               ORDER BY at DESC LIMIT most) latest) found""",
        list(windows),
        *zip(*windows.values(), strict=True),
    )
    return {queue: (count, earliest) for queue, count, earliest in records}


async def key_uses(db: Session, keys: list[str]) -> dict[str, KeyUse]:
    if not keys:
        return {}
    records = await db.records(
        f"""SELECT key, found.* FROM unnest($2::text[]) AS key, LATERAL (
                SELECT count(*), min({KEY_LIMIT}) FROM tasks
                WHERE workspace = $1 AND {KEY} = key AND {USES_KEY}) found""",
        keys,
    )
    return {key: KeyUse(running, strictest) if running else KeyUse() for key, running, strictest in records}


async def next_in_line(db: Session, uses: Mapping[str, KeyUse], most: int) -> list[str]:
    """The tasks that still await their key, among as many at the head of each line as it has room for."""
    records = await db.records(
        f"""WITH RECURSIVE lines (key, running, strictest, queue, assignee, own) AS (
                SELECT l.*, line.*
                FROM unnest($2::text[], $3::int[], $4::int[]) AS l (key, running, strictest),
                LATERAL ({_FIRST_LINE.format("")}) line
                UNION ALL
                SELECT l.key, l.running, l.strictest, line.* FROM lines l,
                LATERAL ({_FIRST_LINE.format(f"AND ({_LINE}) > (l.queue, l.assignee, l.own)")}) line
            )
            SELECT id FROM lines l, LATERAL (
                SELECT id, awaits_key FROM tasks
                WHERE workspace = $1 AND ({KEY}, {_LINE}) = (l.key, l.queue, l.assignee, l.own) AND {IN_LINE}
                ORDER BY priority DESC, uid LIMIT least(greatest(least(own, strictest) - running, 0), $5)
            ) head WHERE awaits_key""",
        list(uses),
        [use.running for use in uses.values()],
        [use.strictest for use in uses.values()],
        most,
    )
    return [id_ for (id_,) in records]


async def forget_dispatches(connection: Connection) -> None:
    """A minute late, since a transaction that began a while ago still counts back from its own start."""
    window = "coalesce((w.queue_limits -> d.queue -> 'rate' ->> 'per_seconds')::int, 0)"
    await connection.execute(
        f"""DELETE FROM dispatches d USING workspaces w WHERE w.name = d.workspace
            AND d.at < (SELECT requal_now()) - make_interval(secs => 60 + {window})"""
    )
