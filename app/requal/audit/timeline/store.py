"""The events that matter, in a temporary database, so that a file of any size and order fits in memory."""

import sqlite3
from collections.abc import Iterable, Iterator
from typing import NamedTuple


class Event(NamedTuple):
    line: int
    actor: str
    kind: str
    sequence: int | None
    seconds: float | None
    time: str
    reference: str
    """A report's own id, or the ids that a release cites."""


class EventStore:
    def __init__(self) -> None:
        self._database = sqlite3.connect("")  # An empty name is a file that SQLite deletes on closing.
        self._database.execute(f"CREATE TABLE events ({', '.join(Event._fields)})")

    def close(self) -> None:
        self._database.close()

    def fill(self, events: Iterable[Event]) -> None:
        with self._database as database:
            database.executemany(f"INSERT INTO events VALUES ({', '.join('?' * len(Event._fields))})", events)
            database.execute("CREATE INDEX by_time ON events (actor, seconds) WHERE seconds IS NOT NULL")
            database.execute(
                "CREATE INDEX by_id ON events (reference) WHERE kind = 'report' AND reference != ''"
            )

    def in_order(self, *, by_sequence: bool) -> Iterator[Event]:
        order = "sequence, seconds" if by_sequence else "seconds"
        return map(Event._make, self._database.execute(f"SELECT * FROM events ORDER BY {order}, line"))

    def shared_sequence_number(self) -> int | None:
        """A number that two different events bear, which shows that the numbers are not one sequence."""
        row = self._database.execute(
            "SELECT sequence FROM events WHERE sequence IS NOT NULL GROUP BY sequence "
            "HAVING min(kind) != max(kind) OR (min(actor) != max(actor) AND min(line) != max(line)) LIMIT 1"
        ).fetchone()
        return row[0] if row else None

    def has_report(self, actor: str) -> bool:
        return self._first("WHERE actor = ? AND kind = 'report'", actor) is not None

    def fully_sequenced_actors(self) -> set[str]:
        query = "SELECT actor FROM events GROUP BY actor HAVING count(sequence) = count(*)"
        return {actor for (actor,) in self._database.execute(query)}

    def report_named(self, report_id: str, actor: str) -> Event | None:
        return self._first(
            "INDEXED BY by_id WHERE kind = 'report' AND reference != '' AND reference = ? AND actor = ?",
            report_id,
            actor,
        )

    def report_near(self, actor: str, seconds: float) -> Event | None:
        """The report of the attempt that, by the clock, was the actor's latest at that time."""
        before = self._first(
            "WHERE actor = ? AND seconds <= ? ORDER BY seconds DESC, rowid DESC", actor, seconds
        )
        if before and before.kind == "report":
            return before
        return self._first(
            "WHERE actor = ? AND seconds > ? AND kind = 'report' ORDER BY seconds", actor, seconds
        )

    def _first(self, clauses: str, *values: object) -> Event | None:
        row = self._database.execute(f"SELECT * FROM events {clauses} LIMIT 1", values).fetchone()
        return Event._make(row) if row else None
