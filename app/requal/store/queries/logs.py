from collections.abc import Iterable

from requal.store.database.pool import Connection
from requal.store.database.session import Session
from requal.store.tables.logs import LogChunkRow


async def lengths(db: Session, attempt_ids: Iterable[str]) -> dict[str, tuple[int, int]]:
    """In lines and in bytes, of those attempts that have a log."""
    records = await db.records(
        """SELECT id, last_line, total_bytes FROM unnest($2::text[]) AS id,
           LATERAL (SELECT * FROM log_chunks WHERE attempt_id = id AND workspace = $1
                    ORDER BY last_line DESC LIMIT 1) AS latest""",
        list(attempt_ids),
    )
    return {id_: (lines, size) for id_, lines, size in records}


async def after(db: Session, attempt_id: str, line: int, most: int) -> list[LogChunkRow]:
    sql = """SELECT * FROM log_chunks WHERE workspace = $1 AND attempt_id = $2 AND last_line > $3
             ORDER BY last_line LIMIT $4"""
    return await db.rows(LogChunkRow, sql, attempt_id, line, most)


async def trim(db: Session, bytes_to_drop: dict[str, int]) -> None:
    """Delete the chunks that lie wholly within the first so many bytes of each attempt's log."""
    await db.execute(
        """DELETE FROM log_chunks c USING unnest($2::text[], $3::bigint[]) AS excess (id, bytes),
           LATERAL (SELECT last_line FROM log_chunks WHERE attempt_id = id AND total_bytes > bytes
                    ORDER BY last_line LIMIT 1) AS first_kept
           WHERE c.workspace = $1 AND c.attempt_id = id AND c.last_line < first_kept.last_line""",
        list(bytes_to_drop),
        list(bytes_to_drop.values()),
    )


async def forget_older(connection: Connection, seconds: int, most: int) -> int:
    deleted = await connection.fetch(
        """DELETE FROM log_chunks WHERE ctid = ANY(ARRAY(
               SELECT ctid FROM log_chunks WHERE at < (SELECT requal_now()) - make_interval(secs => $1)
               ORDER BY at LIMIT $2 FOR UPDATE SKIP LOCKED))
           RETURNING true""",
        seconds,
        most,
    )
    return len(deleted)
