"""A session is a token that lasts a short while, and that its own holder can end."""

from datetime import datetime

from requal.contract import limits, tokens
from requal.contract.base import DEFAULT
from requal.contract.errors import refusal
from requal.contract.principals import SignOut
from requal.services.runtime.callers import Caller
from requal.services.runtime.core import Core
from requal.services.runtime.work import Work
from requal.store.queries import principals as store
from requal.store.tables.principals import TokenRow


async def start(work: Work, caller: Caller, token_hash: str) -> None:
    """It adds nothing to the caller's token and ends with it, so the ledger has nothing to record."""
    await store.lock_all(work.db)
    usable = await store.usable_tokens(work.db, [caller.name])
    if (token := next((each for each in usable if each.id == caller.credential), None)) is None:
        raise refusal("unauthenticated", "The token has just expired or been revoked.")
    if await store.token_by_hash(work.db, token_hash):
        raise refusal("already_exists", "This sign-in has been confirmed before. Begin a new one.")
    latest = work.after(limits.SESSION_SECONDS)
    await add(work, caller.name, token_hash, token.id, min(token.expires_at or latest, latest))


async def add(work: Work, name: str, token_hash: str, started_with: str, ends_at: datetime) -> TokenRow:
    """Past the limit the oldest ends, since a refusal would lock out someone who never signs out."""
    await store.forget_expired_sessions(work.db, name)
    live = [token for token in await store.usable_tokens(work.db, [name]) if token.started_with]
    session = TokenRow(
        id=work.new_id("tok"),
        principal=name,
        hash=token_hash,
        created_at=work.now,
        expires_at=ends_at,
        started_with=started_with,
    )
    work.db.add(session)
    if len(live) >= limits.SESSIONS_PER_PRINCIPAL:
        await work.flush()  # the new one may stem from the oldest
        await store.end_sessions(work.db, live[0], work.now)
    return session


async def sign_out(core: Core, token: str) -> SignOut:
    """Holding the session's token is all that it takes. Any other kind of token is left as it is."""

    async def end(work: Work) -> SignOut:
        session = await store.token_by_hash(work.db, tokens.hash_token(token))
        if session is None or session.started_with is None:
            return SignOut(ended=False)
        await store.lock_all(work.db)
        await store.end_sessions(work.db, session, work.now)
        return SignOut(ended=True)

    return await core.transactions.run(DEFAULT, end)
