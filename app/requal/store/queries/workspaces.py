from datetime import date

from requal.contract.base import DEFAULT
from requal.contract.workspaces import Pause, Workspace
from requal.rules.budgets import total
from requal.rules.ledger import GENESIS
from requal.store.database.pool import Connection
from requal.store.database.session import LOCK, Paging, Session
from requal.store.tables.tasks import OCCUPIES
from requal.store.tables.workspaces import WorkspaceRow


async def lock(db: Session) -> WorkspaceRow:
    """Creates the workspace if this is the first that is heard of it."""
    await db.execute(
        """INSERT INTO workspaces (name, paused_queues, queue_limits, channels, push_workers, seq, hash)
           VALUES ($1, '{}', '{}', '{}', 0, 0, $2) ON CONFLICT DO NOTHING""",
        GENESIS,
    )
    (row,) = await db.rows(WorkspaceRow, f"SELECT * FROM workspaces WHERE name = $1 {LOCK}", locked=True)
    return row


async def exists(db: Session) -> bool:
    return bool(await db.value("SELECT EXISTS (SELECT FROM workspaces WHERE name = $1)"))


async def open_to(connection: Connection, token_hash: str, most: int) -> list[str]:
    """Where this token's principal has access: the default workspace first, and then by name."""
    records = await connection.fetch(
        """WITH own AS (SELECT workspace, roles FROM access JOIN tokens t USING (principal)
                        WHERE t.hash = $1 AND access.revoked_at IS NULL)
           SELECT name FROM workspaces
           WHERE name IN (SELECT workspace FROM own) OR EXISTS (SELECT FROM own WHERE 'admin' = ANY(roles))
           ORDER BY name <> $2, name LIMIT $3""",
        token_hash,
        DEFAULT,
        most,
    )
    return [name for (name,) in records]


async def occupied(db: Session) -> int:
    count: int = await db.value(f"SELECT count(*) FROM tasks WHERE workspace = $1 AND {OCCUPIES}")
    return count


async def after(db: Session, paging: Paging, today: date) -> list[Workspace]:
    records = await db.connection.fetch(
        f"""SELECT name, capacity, budget,
                   (SELECT count(*) FROM tasks WHERE workspace = name AND {OCCUPIES}) AS occupied,
                   ARRAY(SELECT ARRAY[micro_usd, input_tokens, output_tokens] FROM daily_usage
                         WHERE (day, workspace) = ($3, name)) AS used
            FROM workspaces WHERE name > $1 ORDER BY name LIMIT $2""",
        paging.cursor or "",
        paging.limit + 1,
        today,
    )
    return [Workspace(**record, usage_today=total(record["used"]).usage) for record in records]


async def queue_counts(db: Session, only: str | None = None) -> dict[str, tuple[int, int]]:
    """Waiting and running tasks, for each queue that has any."""
    records = await db.records(
        f"""SELECT queue, count(*) FILTER (WHERE state = 'inbox'), count(*) FILTER (WHERE {OCCUPIES})
            FROM tasks
            WHERE workspace = $1 AND (state = 'inbox' OR {OCCUPIES}) AND queue = coalesce($2, queue)
            GROUP BY queue""",
        only,
    )
    return {queue: (waiting, running) for queue, waiting, running in records}


async def set_pause(db: Session, pause: Pause | None) -> None:
    await db.connection.execute("UPDATE service SET paused = $1", pause and pause.model_dump_json().encode())


async def version(db: Session) -> str | None:
    """The head of the workspace's chain, which every change to a rule, a target or a secret moves."""
    found: str | None = await db.value("SELECT hash FROM workspaces WHERE name = $1")
    return found
