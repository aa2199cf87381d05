from collections.abc import AsyncIterator
from datetime import datetime
from typing import Any, NamedTuple

from requal.contract import limits
from requal.store.database.session import Session
from requal.store.database.writes import key_columns, table_of
from requal.store.tables.base import Subject

_PAYLOAD = f"CASE WHEN octet_length(payload) <= {limits.FEED_PAYLOAD_BYTES} THEN payload END"
_SHOWN = f"body, hash, {_PAYLOAD}"


class Place(NamedTuple):
    """Where an event stands in the feed."""

    position: int
    ordinal: int


class Filter(NamedTuple):
    since: datetime | None = None
    until: datetime | None = None
    actor: str | None = None
    target: str | None = None
    kinds: tuple[str, ...] = ()


async def of_subject(
    db: Session, subject: str, after_seq: int, most: int
) -> list[tuple[str, str, str | None]]:
    sql = f"""SELECT {_SHOWN} FROM events WHERE workspace = $1 AND subject = $2 AND seq > $3
              ORDER BY seq LIMIT $4"""
    return await db.records(sql, subject, after_seq, most)


async def place_committed(db: Session, most: int) -> int:
    """Give feed positions to batches that have committed since this last ran; return how many."""
    if not await db.value(
        "SELECT EXISTS (SELECT FROM event_batches WHERE workspace = $1 AND position IS NULL)"
    ):
        return 0
    # One placer at a time, so that positions become visible in their own order.
    await db.lock_names("feed")
    placed: int = await db.value(
        """WITH next AS MATERIALIZED (
               SELECT id, nextval('feed_position') AS position FROM (
                   SELECT id FROM event_batches WHERE workspace = $1 AND position IS NULL
                   ORDER BY serial LIMIT $2
               ) AS unplaced
           ), placed AS (
               INSERT INTO event_batches (id, workspace, serial, position)
               SELECT id, $1, 0, position FROM next
               ON CONFLICT (id) DO UPDATE SET position = excluded.position
           )
           SELECT count(*) FROM next""",
        most,
    )
    return placed


async def following(db: Session, after: Place, most: int) -> list[tuple[int, int, str, str, str | None]]:
    return await db.records(
        f"""SELECT b.position, e.* FROM event_batches b, LATERAL (
                SELECT ordinal, {_SHOWN} FROM events
                WHERE batch_id = b.id AND ordinal > CASE WHEN b.position = $2 THEN $3 ELSE -1 END
                ORDER BY ordinal LIMIT $4
            ) e
            WHERE b.workspace = $1 AND b.position >= $2 ORDER BY b.position, e.ordinal LIMIT $4""",
        *after,
        most,
    )


async def matching(
    db: Session, after: Place, which: Filter, most: int, most_read: int
) -> list[tuple[int, int, str | None, str, str | None]]:
    """The matches among the next `most_read` events. The last of those comes too, if only for its place."""
    return await db.records(
        f"""SELECT position, ordinal, CASE WHEN matches THEN body END, hash, {_PAYLOAD} FROM (
                SELECT *, row_number() OVER () AS number,
                    ($4::timestamptz IS NULL OR (body::json ->> 'at')::timestamptz >= $4)
                    AND ($5::timestamptz IS NULL OR (body::json ->> 'at')::timestamptz < $5)
                    AND ($6::text IS NULL OR body::json ->> 'actor' = $6)
                    AND (cardinality($8::text[]) = 0 OR body::json ->> 'kind' = ANY($8))
                    AND ($7::text IS NULL OR $7 = CASE
                        WHEN strpos(body, '"kind":"target.') > 0 THEN payload::json ->> 'name'
                        WHEN strpos(body, '"kind":"operation.') > 0 THEN (
                            SELECT target FROM operations WHERE id = body::json #>> '{{data,operation_id}}')
                        END) AS matches
                FROM (
                    SELECT b.position, e.* FROM event_batches b, LATERAL (
                        SELECT ordinal, body, hash, payload FROM events
                        WHERE batch_id = b.id AND ordinal > CASE WHEN b.position = $2 THEN $3 ELSE -1 END
                        ORDER BY ordinal LIMIT $10
                    ) e
                    WHERE b.workspace = $1 AND b.position >= $2 ORDER BY b.position, e.ordinal LIMIT $10
                ) AS next
            ) AS judged WHERE matches OR number = $10 LIMIT $9""",
        *after,
        *which,
        most,
        most_read,
    )


async def last_position(db: Session) -> int:
    position: int = await db.value(
        "SELECT coalesce(max(position), 0) FROM event_batches WHERE workspace = $1"
    )
    return position


async def leap_positions(db: Session) -> None:
    """After a restore, so that new events come after every cursor that was given out before it."""
    await db.connection.execute("SELECT setval('feed_position', nextval('feed_position') + 1000000000000)")


def everything(db: Session) -> AsyncIterator[Any]:
    sql = "SELECT body, hash, payload FROM events WHERE workspace = $1 ORDER BY subject, seq"
    return aiter(db.connection.cursor(sql, db.workspace, prefetch=100))


def heads(db: Session) -> AsyncIterator[Any]:
    """Each chain's end as its subject's own row has it, by which a lost last event is noticed."""
    selects = [_head_of(row_type) for row_type in Subject.__subclasses__()]
    return aiter(db.connection.cursor(" UNION ALL ".join(selects), db.workspace, prefetch=1000))


def _head_of(row_type: type[Subject]) -> str:
    table = table_of(row_type)
    workspace = "workspace" if "workspace" in table.columns else "name"
    name = f"'{row_type.chain}/' || {key_columns(row_type)[0]}"
    return f"SELECT {name}, seq, hash FROM {table.name} WHERE {workspace} = $1 AND seq > 0"
