"""Sightings of workers, kept in memory and written together, so that no request pays for them."""

from requal.services.runtime.work import Work
from requal.store.database.pool import Database
from requal.store.queries import workers as store
from requal.store.tables.workers import SightingRow


class Presence:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._unwritten: dict[tuple[str, ...], SightingRow] = {}

    def note(self, work: Work) -> None:
        for (name, node, queue), lost_at in work.sightings.items():
            key = (work.workspace, name, node, queue)
            if (sighting := self._unwritten.get(key)) is None:
                sighting = self._unwritten[key] = SightingRow(
                    workspace=work.workspace, name=name, node=node, queue=queue, seen_at=lost_at or work.now
                )
            if lost_at is None:
                sighting.seen_at = max(sighting.seen_at, work.now)
            else:
                sighting.lost_at = lost_at

    async def write(self) -> None:
        sightings, self._unwritten = list(self._unwritten.values()), {}
        if sightings:
            async with self._database.connection() as connection:
                await store.record(connection, sightings)
