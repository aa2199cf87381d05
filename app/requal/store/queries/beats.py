"""The service's own beat, by which it tells its outage from its workers' deaths."""

from datetime import datetime, timedelta
from typing import NamedTuple

from requal.store.database.pool import Connection
from requal.store.tables.tasks import LISTED


class ServiceState(NamedTuple):
    now: datetime
    watchdog_at: datetime | None
    paused: bool
    revision: str


class ChannelCounts(NamedTuple):
    """Whether the service can tell anyone of anything."""

    broken_endpoints: int
    unheard_workspaces: int


async def beat(
    connection: Connection, outage: timedelta, watchdog_is_well: bool, *, skip_locked: bool
) -> int:
    """Record a beat. After an outage, give one more lease length to what was live; return how many were."""
    renewed: int = await connection.fetchval(
        f"""
        WITH last AS (SELECT beat_at FROM service FOR NO KEY UPDATE),
        clock AS MATERIALIZED (SELECT beat_at, requal_now() AS now FROM last),
        beaten AS (
            UPDATE service SET beat_at = now, watchdog_at = CASE WHEN $2 THEN now ELSE watchdog_at END
            FROM clock
        ),
        live AS (
            SELECT id, now + make_interval(secs => lease_seconds) AS grace FROM attempts, clock
            WHERE (SELECT now - beat_at > $1 FROM clock) AND ended_at IS NULL AND lease_expires_at > beat_at
            ORDER BY id FOR NO KEY UPDATE OF attempts {"SKIP LOCKED" if skip_locked else ""}
        ),
        renewed AS (
            UPDATE attempts a SET lease_expires_at = greatest(lease_expires_at, grace),
                stall_at = CASE WHEN stall_at > (SELECT beat_at FROM clock) THEN greatest(stall_at, grace)
                                ELSE stall_at END
            FROM live WHERE a.id = live.id RETURNING 1
        )
        SELECT count(*) FROM renewed
        """,
        outage,
        watchdog_is_well,
    )
    return renewed


async def service_state(connection: Connection) -> ServiceState:
    (record,) = await connection.fetch(
        """SELECT requal_now(), watchdog_at, paused IS NOT NULL, (SELECT version_num FROM alembic_version)
           FROM service"""
    )
    return ServiceState(*record)


async def reach(connection: Connection, only: str | None) -> ChannelCounts:
    """A workspace is unheard if no channel takes its incidents. One that was never used needs none."""
    broken = "status = 'broken' AND workspace = coalesce($1, workspace)"
    (record,) = await connection.fetch(
        f"""SELECT (SELECT count(*) FROM channels WHERE {broken})
                   + (SELECT count(*) FROM push_workers WHERE {broken}),
                   count(*)
            FROM workspaces w
            WHERE w.name = coalesce($1, w.name)
              AND NOT EXISTS (SELECT FROM channels WHERE workspace = w.name AND 'incidents' = ANY(topics))
              AND (NOT EXISTS (SELECT FROM channels)
                   OR EXISTS (SELECT FROM tasks WHERE workspace = w.name AND {LISTED} OFFSET 0)
                   OR w.name IN (SELECT workspace FROM schedules WHERE NOT removed))""",
        only,
    )
    return ChannelCounts(*record)
