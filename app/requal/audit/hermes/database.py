"""Reads `executions.db`, which may be live, without writing to it or beside it."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from requal.audit.files import require_file
from requal.audit.report import UnreadableInput

LOCK_WAIT_SECONDS = 2
TEXT_CHARACTERS = 2000
SQLITE_MAGIC = b"SQLite format 3\0"


class Run(NamedTuple):
    """A row of `executions`. A column that is NULL, or that this schema lacks, is empty."""

    job_id: str
    id: str
    status: str
    delivery_outcome: str
    claimed_at: str
    started_at: str
    finished_at: str
    error: str

    @property
    def began_at(self) -> str:
        return self.started_at or self.claimed_at


class Incident(NamedTuple):
    job_id: str
    id: str
    state: str
    failure_type: str
    first_seen_at: str
    last_seen_at: str
    acked_at: str
    error: str


def locate(path: Path) -> Path:
    if not path.is_dir():
        require_file(path)
        return path
    for candidate in (path / "executions.db", path / "cron" / "executions.db"):
        if candidate.is_file():
            return candidate
    raise UnreadableInput(f"{path} holds neither executions.db nor cron/executions.db.")


class Database:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def columns(self, table: str) -> set[str]:
        rows = self._connection.execute("SELECT lower(name) FROM pragma_table_info(?)", (table,))
        return {name for (name,) in rows}

    def runs(self) -> Iterator[Run]:
        """Job by job, oldest first. Offsets change with daylight saving, so text order would be wrong."""
        select = self._select("executions", Run._fields)
        order = "job_id, coalesce(julianday(claimed_at), julianday(started_at), julianday(finished_at))"
        # Scanning and sorting is much faster than visiting every row through the job index.
        return map(Run._make, self._connection.execute(f"SELECT * FROM ({select}) ORDER BY {order}"))

    def incidents(self) -> Iterator[Incident]:
        if not self.columns("cron_incidents"):
            return iter(())
        return map(Incident._make, self._connection.execute(self._select("cron_incidents", Incident._fields)))

    def _select(self, table: str, fields: tuple[str, ...]) -> str:
        present = self.columns(table)
        values = (
            f"coalesce(substr(CAST({name} AS TEXT), 1, {TEXT_CHARACTERS}), '') AS {name}"
            if name in present
            else f"'' AS {name}"
            for name in fields
        )
        return f"SELECT {', '.join(values)} FROM {table}"


@contextmanager
def open_database(path: Path) -> Iterator[Database]:
    try:
        with _snapshot(path.resolve()) as connection:
            connection.text_factory = lambda data: data.decode(errors="replace")
            database = Database(connection)
            if not {"job_id", "status"} <= database.columns("executions"):
                raise UnreadableInput(
                    f"{path} is not a Hermes cron database: no executions table has job_id and status."
                )
            yield database
    except sqlite3.Error as error:
        if "locked" in str(error):
            raise UnreadableInput(f"{path} is locked by another program. Try again later.") from None
        raise UnreadableInput(f"{path} is corrupt or cannot be read: {error}.") from None


@contextmanager
def _snapshot(path: Path) -> Iterator[sqlite3.Connection]:
    """Even a read-only connection creates `-wal` and `-shm` files, so each case needs its own way in."""
    with ExitStack() as stack:
        if _uses_wal(path) and not Path(f"{path}-wal").exists():
            stack.enter_context(_unchanged(path))  # Nobody has it open, and `immutable` takes no lock.
            yield stack.enter_context(closing(_connect(path, "immutable=1")))
            return
        try:
            connection = _connect(path, "mode=ro&readonly_shm=1")
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY")):
                raise
            # A log without its index, as a backup leaves it, can be read only by recovering it.
            connection = _connect(stack.enter_context(_private_copy(path)), "mode=rw")
        yield stack.enter_context(closing(connection))


def _uses_wal(path: Path) -> bool:
    with path.open("rb") as file:
        header = file.read(20)
    if not header.startswith(SQLITE_MAGIC):
        raise UnreadableInput(f"{path} is not a SQLite database. Give executions.db, or its folder.")
    return header[18:] == b"\2\2"


def _connect(path: Path, options: str) -> sqlite3.Connection:
    connection = sqlite3.connect(f"{path.as_uri()}?{options}", uri=True, timeout=LOCK_WAIT_SECONDS)
    try:
        connection.execute("BEGIN")  # One snapshot serves every query.
        connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
    except sqlite3.Error:
        connection.close()
        raise
    return connection


@contextmanager
def _unchanged(path: Path) -> Iterator[None]:
    before = path.stat().st_mtime_ns
    try:
        yield
    finally:
        if path.stat().st_mtime_ns != before:
            raise UnreadableInput(f"{path} changed while it was being read. Try again.")


@contextmanager
def _private_copy(path: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="requal-audit-") as folder:
        copy = Path(folder, "executions.db")
        with _unchanged(path):
            for suffix in ("", "-wal", "-journal"):
                if Path(f"{path}{suffix}").exists():
                    shutil.copyfile(f"{path}{suffix}", f"{copy}{suffix}")
        yield copy
