from requal.store.database.session import Session
from requal.store.tables.policies import PolicyRow


async def policies(db: Session) -> list[PolicyRow]:
    return await db.rows(PolicyRow, "SELECT * FROM policies WHERE workspace = $1")


async def delete_policy(db: Session, policy_id: str) -> None:
    await db.execute("DELETE FROM policies WHERE workspace = $1 AND id = $2", policy_id)
