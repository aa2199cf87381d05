"""`requal migrate`: the first half of a start, for deployments that run it as a step of its own."""

import asyncio
from pathlib import Path

from requal.server import startup
from requal.server.backup import restorations
from requal.server.data_directory import DataDirectory
from requal.store.database.migrations import head_revision


def migrate(data_dir: Path | None, *, restored: bool) -> str:
    """Return a sentence that says what was done."""
    with startup.process() as settings, startup.database(settings, DataDirectory.at(data_dir)) as dsn:
        before, head = asyncio.run(startup.migrate(dsn)), head_revision()
        caution = f" {asyncio.run(restorations.declare_restored(dsn))}" if restored else ""
    if before == head:
        return f"The schema is up to date, at revision {head}.{caution}"
    return f"The schema is now at revision {head}; it was {f'at {before}' if before else 'empty'}.{caution}"
