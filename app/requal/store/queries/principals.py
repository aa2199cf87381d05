from collections.abc import Collection, Iterable
from datetime import datetime

from requal.contract import limits
from requal.store.database.session import AND, LOCK, Paging, Session
from requal.store.tables.principals import AccessRow, PrincipalRow, TokenRow

# Principals and tokens belong to no workspace, and an admin's access reaches all of them.
_ANYWHERE = "$1::text IS NOT NULL"
_USABLE = "revoked_at IS NULL AND (expires_at IS NULL OR expires_at > requal_now())"


async def lock_all(db: Session) -> None:
    """Changes to principals are rare, and one lock lets each see whether it removes the last admin."""
    await db.connection.execute("SELECT pg_advisory_xact_lock(hashtextextended('requal principals', 0))")


async def find(db: Session, name: str) -> PrincipalRow | None:
    rows = await db.rows(PrincipalRow, f"SELECT * FROM principals WHERE {_ANYWHERE} AND name = $2", name)
    return rows[0] if rows else None


async def after(db: Session, paging: Paging) -> list[PrincipalRow]:
    sql = f"SELECT * FROM principals WHERE {_ANYWHERE} AND name > $2 ORDER BY name LIMIT $3"
    return await db.rows(PrincipalRow, sql, paging.cursor or "", paging.limit + 1)


async def live_access(db: Session, names: Iterable[str]) -> list[AccessRow]:
    sql = f"SELECT * FROM access WHERE {_ANYWHERE} AND principal = ANY($2) AND revoked_at IS NULL ORDER BY id"
    return await db.rows(AccessRow, sql, list(names))


async def access_here(db: Session, name: str) -> list[AccessRow]:
    """The access that lets this principal act in the workspace."""
    everywhere = await live_access(db, [name])
    return [access for access in everywhere if access.workspace == db.workspace or "admin" in access.roles]


async def access_by_id(db: Session, ids: Iterable[str]) -> dict[str, AccessRow]:
    return (await access_and_tokens(db, ids, []))[0]


async def access_and_tokens(
    db: Session, ids: Iterable[str], credentials: Collection[tuple[str, str]]
) -> tuple[dict[str, AccessRow], set[tuple[str, str]]]:
    """Access by its id, and those pairs of a token's id and an access's id in which both still hold."""
    pairs = await db.pairs(
        AccessRow,
        TokenRow,
        f"""SELECT a.*, {AND}, t.* FROM access a LEFT JOIN LATERAL (
                SELECT * FROM tokens WHERE id = ANY($3) AND principal = a.principal AND {_USABLE} OFFSET 0
            ) t ON a.revoked_at IS NULL WHERE {_ANYWHERE} AND a.id = ANY($2)""",
        list({*ids, *(access_id for _, access_id in credentials)}),
        list({token_id for token_id, _ in credentials}),
    )
    return {row.id: row for row, _ in pairs}, {(token.id, row.id) for row, token in pairs if token}


async def usable_tokens(db: Session, names: Iterable[str]) -> list[TokenRow]:
    sql = f"SELECT * FROM tokens WHERE {_ANYWHERE} AND principal = ANY($2) AND {_USABLE} ORDER BY id"
    return await db.rows(TokenRow, sql, list(names))


async def lock_token(db: Session, token_id: str) -> TokenRow | None:
    rows = await db.rows(
        TokenRow, f"SELECT * FROM tokens WHERE {_ANYWHERE} AND id = $2 {LOCK}", token_id, locked=True
    )
    return rows[0] if rows else None


async def an_admin_can_stay(db: Session) -> bool:
    """Whether some admin has a token that neither is revoked nor will expire."""
    found: bool = await db.connection.fetchval(
        """SELECT EXISTS (SELECT FROM access a JOIN tokens t USING (principal)
           WHERE a.revoked_at IS NULL AND 'admin' = ANY(a.roles)
             AND t.revoked_at IS NULL AND t.expires_at IS NULL)"""
    )
    return found


async def find_by_subject(db: Session, subject: str) -> PrincipalRow | None:
    sql = f"SELECT * FROM principals WHERE {_ANYWHERE} AND subject = $2"
    return next(iter(await db.rows(PrincipalRow, sql, subject)), None)


async def token_by_hash(db: Session, token_hash: str) -> TokenRow | None:
    sql = f"SELECT * FROM tokens WHERE {_ANYWHERE} AND hash = $2"
    return next(iter(await db.rows(TokenRow, sql, token_hash)), None)


async def end_sessions(db: Session, token: TokenRow, at: datetime) -> None:
    """All that stem from this token, and itself if it is one."""
    await db.connection.execute(
        """WITH RECURSIVE family AS (
               SELECT $1::text COLLATE "C" AS id
               UNION SELECT t.id FROM tokens t JOIN family ON t.principal = $2 AND t.started_with = family.id
           )
           UPDATE tokens SET expires_at = least(expires_at, $3)
           WHERE id IN (SELECT id FROM family) AND started_with IS NOT NULL""",
        token.id,
        token.principal,
        at,
    )


async def forget_expired_sessions(db: Session, name: str) -> None:
    """Not at once, so that the link of a `requal login` cannot revive a session that has just been ended."""
    await db.connection.execute(
        f"""DELETE FROM tokens WHERE principal = $1 AND started_with IS NOT NULL
              AND expires_at < requal_now() - interval '{limits.SESSION_SECONDS} s'""",
        name,
    )
