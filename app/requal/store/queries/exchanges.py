from typing import NamedTuple

from requal.store.database.session import Session
from requal.store.tables.exchanges import ExchangeRow
from requal.store.tables.operations import IS_UNSETTLED


class Earlier(NamedTuple):
    key: str
    state: str
    total: int


async def earlier(db: Session, task_id: str, digest: str, key_prefix: str) -> Earlier | None:
    """Of a task's operations with this digest: an unsettled one, or the latest with such a key, or any."""
    records = await db.records(
        f"""SELECT key, state, count(*) OVER () FROM operations
            WHERE workspace = $1 AND task_id = $2 AND digest = $3
            ORDER BY {IS_UNSETTLED} DESC, starts_with(key, $4) DESC, uid DESC LIMIT 1""",
        task_id,
        digest,
        key_prefix,
    )
    return Earlier(*records[0]) if records else None


async def is_followed(db: Session, exchange: ExchangeRow) -> bool:
    """Whether the attempt that got its answer has made another write to its target since."""
    followed: bool = await db.value(
        """SELECT EXISTS (SELECT FROM exchanges WHERE workspace = $1 AND task_id = $2 AND written_at > $3
                          AND target = $4 AND attempt_id = $5 AND id <> $6)""",
        *(exchange.task_id, exchange.answered_at, exchange.target, exchange.attempt_id, exchange.id),
    )
    return followed
