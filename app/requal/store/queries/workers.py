from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from requal.store.database import writes
from requal.store.database.pool import Connection
from requal.store.database.session import Session
from requal.store.tables.workers import SightingRow


class Presence(NamedTuple):
    name: str
    node: str
    queues: list[str]
    seen_at: datetime
    lost_at: datetime | None
    leased: list[str]
    """The stalled ones first."""
    is_stalled: bool


async def record(connection: Connection, sightings: Sequence[SightingRow]) -> None:
    await connection.execute(
        """INSERT INTO sightings AS s SELECT * FROM json_populate_recordset(NULL::sightings, $1)
           ORDER BY workspace, name, node, queue
           ON CONFLICT (workspace, name, node, queue) DO UPDATE
           SET seen_at = greatest(s.seen_at, excluded.seen_at),
               lost_at = greatest(s.lost_at, excluded.lost_at)""",
        writes.as_json(sightings),
    )


async def forget_older(connection: Connection, seconds: int) -> None:
    await connection.execute(
        "DELETE FROM sightings WHERE seen_at < (SELECT requal_now()) - make_interval(secs => $1)", seconds
    )


async def presences(db: Session, now: datetime) -> list[Presence]:
    records = await db.records(
        """SELECT name, node, array_agg(DISTINCT queue), max(seen_at), max(lost_at),
                  coalesce(array_agg(task_id ORDER BY stalled DESC, task_id) FILTER (WHERE live), '{}'),
                  bool_or(live AND stalled)
           FROM (
               SELECT name, node, queue, seen_at, lost_at, NULL AS task_id, false AS live, false AS stalled
               FROM sightings WHERE workspace = $1
               UNION ALL
               SELECT claimant, coalesce(node, ''), queue, heartbeat_at,
                      CASE WHEN lease_expires_at <= $2 THEN lease_expires_at END,
                      task_id, lease_expires_at > $2, (stall_at <= $2 AND waiting_on = '{}') IS TRUE
               FROM attempts WHERE workspace = $1 AND ended_at IS NULL
           ) AS signs GROUP BY name, node ORDER BY name, node""",
        now,
    )
    return [Presence(*record) for record in records]


async def unconfirmed(db: Session) -> dict[tuple[str, str], datetime]:
    """By name and node, when a worker last had work taken from it that it has not said is over."""
    records = await db.records(
        """SELECT claimant, coalesce(node, ''), max(ended_at) FROM attempts
           WHERE ended_at IS NOT NULL AND NOT confirmed AND id = ANY(ARRAY(
               SELECT attempt_id FROM tasks
               WHERE workspace = $1 AND state IN ('interrupted', 'stopping', 'stopped')))
           GROUP BY 1, 2"""
    )
    return {(name, node): at for name, node, at in records}


async def pushed_to(db: Session) -> set[str]:
    return {name for (name,) in await db.records("SELECT name FROM push_workers WHERE workspace = $1")}
