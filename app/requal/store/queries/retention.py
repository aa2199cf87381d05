"""What may be pruned, and its deletion. `$2` is the time before which a thing counts as old."""

from datetime import datetime

from requal.store.database.session import Session
from requal.store.tables.tasks import FORCED_UNCHECKED, LISTED

# Ids start with their time, so this keeps a scan to the old end of an index.
_OLD_STAMP = "lpad(to_hex((extract(epoch FROM $2::timestamptz) * 1e6)::bigint), 13, '0')"

WORKSPACES = "SELECT name, name FROM workspaces"

_SETTLED = f"""updated_at < $2
      AND state IN ('done', 'failed', 'stopped') AND unsettled = 0
      AND NOT {FORCED_UNCHECKED}
      AND NOT EXISTS (SELECT FROM deliveries WHERE (task_id, workspace) = (t.id, $1) AND state = 'pending')
      AND NOT EXISTS (SELECT FROM occurrences o JOIN incidents i ON i.id = o.incident_id
                      WHERE (o.task_id, o.workspace) = (t.id, $1) AND i.state <> 'closed'
                        AND i.mended_at IS NULL)
      AND id NOT IN (SELECT pin ->> 'task' FROM grants, json_array_elements(tasks) AS pin
                     WHERE workspace = $1 AND state IN ('pending', 'effective'))"""

_OLD_TOPS = f"""SELECT id FROM tasks t WHERE workspace = $1 AND {LISTED} AND uid < 'tsk_' || {_OLD_STAMP}
                AND parent IS NULL AND {_SETTLED}"""
_DEPENDANTS = """(SELECT task_id FROM prerequisites WHERE (upstream_id, workspace) = (t.id, $1) UNION ALL
                  SELECT task_id FROM former_prerequisites WHERE (upstream_id, workspace) = (t.id, $1))"""

_TASKS = f"{_OLD_TOPS} AND children = 0 AND NOT EXISTS {_DEPENDANTS}"

# A parent quotes its children's reports and they quote its release, so a tree goes whole or not at all.
_MEMBERS = """(SELECT * FROM tasks WHERE workspace = $1 AND id = top.id UNION ALL
               SELECT * FROM tasks WHERE workspace = $1 AND root = top.id)"""
_TREES = f"""
    SELECT id FROM ({_OLD_TOPS} AND children > 0) top WHERE NOT EXISTS (
        SELECT FROM {_MEMBERS} t WHERE ({_SETTLED}) IS NOT TRUE OR EXISTS (
            SELECT FROM {_DEPENDANTS} edge JOIN tasks d ON (d.id, d.workspace) = (edge.task_id, $1)
            WHERE coalesce(d.root, d.id) <> top.id))"""

# A task's recovery quotes its grant, and a hold stands in its grant's name.
_GRANTS = f"""
    SELECT id FROM grants g
    WHERE workspace = $1 AND id < 'grt_' || {_OLD_STAMP} AND state NOT IN ('pending', 'effective')
      AND coalesce(expires_at, decided_at, created_at) < $2
      AND NOT EXISTS (SELECT FROM grant_uses WHERE grant_id = g.id)
      AND NOT EXISTS (
          SELECT FROM (SELECT json_array_elements(g.tasks) UNION ALL SELECT json_array_elements(g.holds))
              AS named (item)
          JOIN tasks t ON (t.id, t.workspace) = (item ->> 'task', $1))"""

_INCIDENTS = """
    SELECT id FROM incidents i WHERE workspace = $1 AND coalesce(closed_at, mended_at) < $2
    AND NOT EXISTS (SELECT FROM deliveries WHERE incident_id = i.id AND state = 'pending')"""

_MESSAGES = """
    SELECT id FROM deliveries
    WHERE workspace = $1 AND task_id IS NULL AND incident_id IS NULL AND settled_at < $2
      AND state <> 'pending'"""

# Each table, what of it may go, and the chain that goes with each row.
PRUNABLE = {
    "tasks": (_TASKS, "task"),
    "grants": (_GRANTS, "grant"),
    "incidents": (_INCIDENTS, "incident"),
    "deliveries": (_MESSAGES, None),
}


async def prune(db: Session, table: str, before: datetime, most: int) -> int:
    """Delete whole subjects, each with all that belongs to it and with its chain. Returns how many."""
    prunable, chain = PRUNABLE[table]
    locked = [id_ for (id_,) in await db.records(f"{prunable} LIMIT $3 FOR UPDATE SKIP LOCKED", before, most)]
    if not locked:
        return 0
    # Asked again under the locks, since something may have come to depend on one in the meantime.
    deleted = await db.records(
        f"""DELETE FROM {table} WHERE workspace = $1 AND id = ANY(ARRAY({prunable} AND id = ANY($3)))
            RETURNING id""",
        before,
        locked,
    )
    if chain:
        await _delete_events(db, "subject = ANY($2)", [f"{chain}/{id_}" for (id_,) in deleted])
    return len(deleted)


async def prune_tree(db: Session, before: datetime) -> int:
    """Delete one whole tree of tasks, as `prune` does. Returns how many it had."""
    members = f"SELECT t.id FROM ({_TREES} {{}} LIMIT 1) top, LATERAL {_MEMBERS} t"
    ids = [id_ for (id_,) in await db.records(members.format(""), before)]
    lock = "SELECT id FROM tasks WHERE workspace = $1 AND id = ANY($2) FOR UPDATE SKIP LOCKED"
    if not ids or len(await db.records(lock, ids)) < len(ids):
        return 0
    if len(await db.records(members.format("AND id = ANY($3)"), before, ids)) != len(ids):
        return 0
    for table, column in (("prerequisites", "task_id"), ("former_prerequisites", "task_id"), ("tasks", "id")):
        await db.execute(f"DELETE FROM {table} WHERE workspace = $1 AND {column} = ANY($2)", ids)
    await _delete_events(db, "subject = ANY($2)", [f"task/{id_}" for id_ in ids])
    return len(ids)


async def prune_slots(db: Session, before: datetime, most: int) -> list[str]:
    """Returns each one's schedule. A slot stays for as long as its run does."""
    records = await db.records(
        """DELETE FROM slots WHERE ctid = ANY(ARRAY(
               SELECT ctid FROM slots s WHERE workspace = $1 AND recorded_at < $2
               AND NOT EXISTS (SELECT FROM tasks WHERE (id, workspace) = (s.task_id, $1))
               LIMIT $3 FOR UPDATE SKIP LOCKED))
           RETURNING schedule""",
        before,
        most,
    )
    return [schedule for (schedule,) in records]


async def trim_chain(db: Session, subject: str, before: datetime, most: int) -> tuple[int, str] | None:
    """Delete old events from the start of a locked subject's chain. Returns the last one's `seq` and hash."""
    first = await db.records(
        """SELECT seq, hash, (body::json ->> 'at')::timestamptz < $2 FROM events
           WHERE workspace = $1 AND subject = $3 ORDER BY seq LIMIT $4""",
        before,
        subject,
        most,
    )
    last = None
    for seq, hash_, is_old in first:
        if not is_old:
            break
        last = seq, hash_
    if last:
        await _delete_events(db, "subject = $2 AND seq <= $3", subject, last[0])
    return last


async def _delete_events(db: Session, which: str, *arguments: object) -> None:
    await db.execute(f"DELETE FROM decisions WHERE workspace = $1 AND {which}", *arguments)
    batches = await db.records(
        f"DELETE FROM events WHERE workspace = $1 AND {which} RETURNING batch_id", *arguments
    )
    await db.execute(
        """DELETE FROM event_batches b WHERE workspace = $1 AND id = ANY($2)
           AND NOT EXISTS (SELECT FROM events WHERE batch_id = b.id)""",
        list({batch_id for (batch_id,) in batches}),
    )
