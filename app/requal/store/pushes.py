from requal.store.session import Session


async def live_attempts(db: Session, worker: str) -> int:
    count: int = await db.value(
        "SELECT count(*) FROM attempts WHERE workspace = $1 AND ended_at IS NULL AND claimant = $2", worker
    )
    return count
