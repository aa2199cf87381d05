from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import Decimal

from requal.contract import limits
from requal.rules.policies import Spend
from requal.store.database.pool import Connection
from requal.store.database.session import LOCK_OR_SKIP, Session
from requal.store.tables.policies import PolicyRow

_COUNTED = "s.workspace = $1 AND NOT s.disproved"


async def policies(db: Session) -> list[PolicyRow]:
    return await db.rows(PolicyRow, "SELECT * FROM policies WHERE workspace = $1 ORDER BY name, id")


async def ids(db: Session) -> set[str]:
    return {id_ for (id_,) in await db.records("SELECT id FROM policies WHERE workspace = $1")}


async def delete_policy(db: Session, policy_id: str) -> None:
    await db.execute("DELETE FROM policies WHERE workspace = $1 AND id = $2", policy_id)


async def reconsider_awaiting(db: Session) -> None:
    """Have the watchdog look again at all that awaits approval."""
    await db.execute(
        f"""UPDATE operations SET expire_at = requal_now() WHERE id = ANY(ARRAY(
                SELECT id FROM operations WHERE workspace = $1 AND approval = 'awaiting_approval'
                  AND (expire_at IS NULL OR expire_at > requal_now()) {LOCK_OR_SKIP}))"""
    )


async def latest_operations(db: Session, most: int) -> list[str]:
    """Their ids, oldest first."""
    sql = "SELECT id FROM operations WHERE workspace = $1 ORDER BY uid DESC LIMIT $2"
    return [id_ for (id_,) in reversed(await db.records(sql, most))]


async def spent(db: Session, spends: Sequence[Spend], key: str, now: datetime) -> list[Decimal | None]:
    """For each, the sum in its window; or None if this idempotency key has been counted already."""
    records = await db.records(
        f"""SELECT CASE WHEN NOT EXISTS (
                       SELECT FROM policy_spends s WHERE (s.idempotency_key, s.counter) = ($2, w.counter))
                   THEN (SELECT coalesce(sum(s.amount), 0) FROM policy_spends s WHERE {_COUNTED}
                         AND (s.counter, s.bucket) = (w.counter, w.bucket) AND s.spent_at > w.since) END
            FROM unnest($3::text[], $4::text[], $5::timestamptz[])
                 WITH ORDINALITY AS w (counter, bucket, since, n) ORDER BY n""",
        key,
        [spend.counter for spend in spends],
        [spend.bucket for spend in spends],
        [now - timedelta(seconds=spend.limit.per_seconds) for spend in spends],
    )
    return [total for (total,) in records]


async def sums(db: Session, counter: str, since: datetime) -> tuple[Decimal, int]:
    """The largest of a limit's sums in its window, and how many it has."""
    ((largest, count),) = await db.records(
        f"""SELECT coalesce(max(total), 0), count(*) FROM (
                SELECT sum(amount) AS total FROM policy_spends s
                WHERE {_COUNTED} AND counter = $2 AND spent_at > $3 GROUP BY bucket) totals""",
        counter,
        since,
    )
    return largest, count


async def any_spent(db: Session, counter: str, since: datetime) -> bool:
    sql = f"SELECT EXISTS (SELECT FROM policy_spends s WHERE {_COUNTED} AND counter = $2 AND spent_at > $3)"
    return bool(await db.value(sql, counter, since))


async def recount(db: Session, keys: Sequence[str], counted: Sequence[str]) -> None:
    await db.execute(
        """UPDATE policy_spends SET disproved = idempotency_key <> ALL($3)
           WHERE workspace = $1 AND idempotency_key = ANY($2)""",
        keys,
        counted,
    )


async def forget_spends(connection: Connection, most: int) -> int:
    """Only those beyond the longest window, since a rule's may yet be lengthened."""
    status = await connection.execute(
        """DELETE FROM policy_spends WHERE ctid = ANY(ARRAY(
               SELECT ctid FROM policy_spends
               WHERE spent_at < (SELECT requal_now()) - make_interval(secs => $1)
               LIMIT $2 FOR UPDATE SKIP LOCKED))""",
        limits.LIMIT_WINDOW_SECONDS,
        most,
    )
    return int(status.split()[-1])
