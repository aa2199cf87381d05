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
                  coalesce(array_agg(task_id ORDER BY task_id) FILTER (WHERE live), '{}')
           FROM (
               SELECT name, node, queue, seen_at, lost_at, NULL AS task_id, NULL::bool AS live
               FROM sightings WHERE workspace = $1
               UNION ALL
               SELECT claimant, coalesce(node, ''), queue, heartbeat_at,
                      CASE WHEN lease_expires_at <= $2 THEN lease_expires_at END,
                      task_id, lease_expires_at > $2
               FROM attempts WHERE workspace = $1 AND ended_at IS NULL
           ) AS signs GROUP BY name, node ORDER BY name, node""",
        now,
    )
    return [Presence(*record) for record in records]
