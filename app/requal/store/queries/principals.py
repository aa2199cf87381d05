from collections.abc import Iterable

from requal.store.database.session import LOCK, Paging, Session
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
    rows = await db.rows(
        AccessRow, f"SELECT * FROM access WHERE {_ANYWHERE} AND id = ANY($2)", list(set(ids))
    )
    return {row.id: row for row in rows}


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


async def still_valid(db: Session, credentials: list[tuple[str, str]]) -> set[tuple[str, str]]:
    """Those pairs of a token's id and an access's id in which neither has been revoked or has expired."""
    records = await db.connection.fetch(
        f"""SELECT * FROM unnest($1::text[], $2::text[]) AS pair (token_id, access_id)
            WHERE EXISTS (SELECT FROM tokens WHERE id = token_id AND {_USABLE})
              AND EXISTS (SELECT FROM access WHERE id = access_id AND revoked_at IS NULL)""",
        *zip(*set(credentials), strict=True),
    )
    return {(token_id, access_id) for token_id, access_id in records}
