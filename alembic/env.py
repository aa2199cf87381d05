"""Runs the revisions: on the connection that `requal migrate` hands over, or on REQUAL_DATABASE_URL."""

import asyncio
import os
from typing import Any

from alembic import context
from alembic.util import CommandError
from sqlalchemy import Connection
from sqlmodel.sql.sqltypes import AutoString

from requal.server.database_url import to_dsn
from requal.server.errors import SetupError
from requal.store.database import migrations


def render_item(kind: str, item: Any, _: object) -> Any:
    """Write SQLModel's string type as SQLAlchemy's, so that no revision depends on SQLModel."""
    if kind == "type" and isinstance(item, AutoString):
        return f"sa.String(length={item.length})" if item.length else "sa.String()"
    return False


def run_revisions(connection: Connection) -> None:
    context.configure(
        connection=connection,
        target_metadata=migrations.declared_schema(),
        render_item=render_item,
        **migrations.COMPARISON,
    )
    context.run_migrations()


async def run_from_command_line() -> None:
    if context.is_offline_mode():
        raise CommandError("Requal's revisions run against a database; --sql is not supported.")
    try:
        dsn = to_dsn(os.environ.get("REQUAL_DATABASE_URL", ""))
    except SetupError as error:
        raise CommandError(str(error)) from None
    async with migrations.exclusive_transaction(dsn) as connection:
        await connection.run_sync(run_revisions)


if handed_over := context.config.attributes.get("connection"):
    run_revisions(handed_over)
else:
    asyncio.run(run_from_command_line())
