from requal.contract.states import GrantState
from requal.store.database.session import Found, Paging, Session
from requal.store.tables.grants import GrantRow

_STATE_NOW = (
    "CASE WHEN state = 'effective' AND expires_at <= (SELECT requal_now()) THEN 'expired' ELSE state END"
)


async def page(db: Session, state: GrantState | None, grantee: str | None, paging: Paging) -> Found[GrantRow]:
    return await db.page(GrantRow, paging, {f"{_STATE_NOW} = {{}}": state, "grantee = {}": grantee})
