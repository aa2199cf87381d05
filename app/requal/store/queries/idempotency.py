from requal.contract import limits
from requal.store.database import reads
from requal.store.database.pool import Connection
from requal.store.tables.idempotency import AnswerRow


async def find(connection: Connection, credential: str, key: str) -> AnswerRow | None:
    record = await connection.fetchrow(
        "SELECT * FROM answers WHERE credential = $1 AND key = $2", credential, key
    )
    return None if record is None else next(reads.build(AnswerRow, [dict(record)]))


async def forget_expired(connection: Connection, most: int) -> int:
    status = await connection.execute(
        """DELETE FROM answers WHERE ctid = ANY(ARRAY(
               SELECT ctid FROM answers WHERE created_at < (SELECT requal_now()) - make_interval(secs => $1)
               LIMIT $2 FOR UPDATE SKIP LOCKED))""",
        limits.IDEMPOTENCY_SECONDS,
        most,
    )
    return int(status.split()[-1])
