"""What `requal restored` does, with no server running, so that no worker can act on restored data first."""

from datetime import UTC, datetime
from typing import Any

import asyncpg

from requal.contract.base import DEFAULT
from requal.contract.workspaces import Pause
from requal.rules.ledger import SERVICE
from requal.services import consequences
from requal.services.recovery import restorations
from requal.services.runtime.core import Core
from requal.services.runtime.keyring import Keyring
from requal.services.runtime.quotas import Quotas
from requal.store.database.pool import Database

_REASON = "The database was restored."
_CONNECTIONS = 2


async def pause(connection: "asyncpg.Connection[Any]") -> None:
    """On a schema of any version, since it comes before the migration."""
    paused = Pause(by=SERVICE, at=datetime.now(UTC), reason=_REASON)
    await connection.execute("UPDATE service SET paused = $1", paused.model_dump_json())


async def declare_restored(dsn: str) -> str:
    """Return sentences that say what was done."""
    core = Core(await Database.open(dsn, _CONNECTIONS), Quotas(_CONNECTIONS), consequences.follow, Keyring())
    try:
        done = await restorations.declare_restored(core, DEFAULT, SERVICE, _REASON)
    finally:
        await core.close()
        await core.database.close()
    return (
        f"Attempts ended: {done.attempts_ended}. "
        f"Operations marked unknown: {done.operations_marked_unknown}. "
        "Dispatch is paused until `requal restored --resume`."
    )
