"""One transaction as a use case sees it: the database, the time, and what is to follow the commit."""

import os
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Generic, NamedTuple, Protocol, TypeVar, get_args

from requal.contract.decisions import DecisionKind
from requal.contract.documents import digest
from requal.contract.errors import Refused
from requal.rules import ledger
from requal.rules.budgets import Amounts
from requal.rules.incidents import Symptom
from requal.services.runtime.callers import Caller
from requal.services.runtime.keyring import Keyring
from requal.services.runtime.waiters import Waiter, Waiters
from requal.store.database.session import Session
from requal.store.database.transactions import Moment
from requal.store.tables.attempts import AttemptRow
from requal.store.tables.base import Subject
from requal.store.tables.decisions import DecisionRow
from requal.store.tables.events import BatchRow, EventRow
from requal.store.tables.reports import ReportRow
from requal.store.tables.tasks import TaskRow

B = TypeVar("B")
A = TypeVar("A")

_DECISIONS = frozenset(get_args(DecisionKind))


@dataclass(frozen=True, slots=True)
class Item(Generic[B]):
    """One item of a use case that takes many at once, from any number of callers."""

    caller: Caller
    id: str
    """Of the task or attempt that it is about, if any."""
    body: B


SetUseCase = Callable[["Work", Sequence[Item[B]]], Awaitable[Sequence[A | Refused]]]


def answer_each(items: Iterable[Item[B]], answer: Callable[[Item[B]], A]) -> list[A | Refused]:
    """The transaction goes on after a refusal, so `answer` must refuse before it changes anything."""
    answers: list[A | Refused] = []
    for item in items:
        try:
            answers.append(answer(item))
        except Refused as refused:
            answers.append(refused)
    return answers


class Recorded(NamedTuple):
    """An event of this transaction."""

    subject: Subject
    kind: str
    data: dict[str, Any]


class Tracer(Protocol):
    def new_trace_id(self) -> str | None:
        """None for a task that is not sampled."""

    def observe(self, work: "Work") -> None:
        """After the commit."""


class Work:
    """One transaction, as a use case sees it."""

    def __init__(self, db: Session, moment: Moment, keyring: Keyring, tracer: Tracer | None = None) -> None:
        self.db = db
        self.tracer = tracer
        self.keyring = keyring
        self.workspace = db.workspace
        self.now = moment.now
        self.settings = moment.workspace
        self.workspace_exists = moment.workspace_exists
        self.paused = moment.paused
        self.parked: Waiters | None = None  # if this transaction may answer them

        # What has happened so far, for `consequences` to follow up before the commit.
        self.events: list[Recorded] = []
        self.moved: dict[str, TaskRow] = {}
        self.ended: list[tuple[TaskRow, AttemptRow]] = []
        self.reported: list[tuple[TaskRow, ReportRow, str | None]] = []  # with why to tell nobody
        self.used: list[tuple[AttemptRow, Amounts]] = []
        self.keys: set[str] = set()  # concurrency keys whose line has changed, besides those of its tasks
        self.symptoms: list[Symptom] = []

        # For after the commit.
        self.topics: set[str] = set()
        self.answers: dict[Waiter, object] = {}  # for the waiters that it has reserved
        self.later: dict[str, float] = {}  # topics to signal after so many seconds
        self.sightings: dict[tuple[str, str, str], datetime | None] = {}

        self._at = ledger.timestamp(moment.now)
        self._stamp = _stamp(moment.now)
        self._ids = 0
        self._batch_id: str | None = None

    def after(self, seconds: float) -> datetime:
        return self.now + timedelta(seconds=seconds)

    def new_id(self, prefix: str) -> str:
        """Ids sort by the database's clock, and within a transaction by their order."""
        self._ids += 1
        return f"{prefix}_{self._stamp}{self._ids:05x}{os.urandom(7).hex()}"

    def record(self, subject: Subject, actor: str, kind: str, data: dict[str, Any], **payload: Any) -> None:
        """Append an event to a locked subject's chain, and save the subject with it.

        `data` is hashed as it stands, and holds only ids, counts and words of our own. Whatever a user
        wrote goes in `payload`, which is hashed by digest so that an export can leave it out.
        """
        written = {key: value for key, value in payload.items() if value is not None}
        payload_text = ledger.payload_text(written) if written else None
        name = subject.subject
        subject.seq += 1
        event = {
            "v": ledger.VERSION,
            "workspace": self.workspace,
            "subject": name,
            "seq": subject.seq,
            "at": self._at,
            "actor": actor,
            "kind": kind,
            "data": data,
            "payload_digest": payload_text and digest(payload_text),
        }
        body = ledger.event_body(event)
        subject.hash = ledger.event_hash(subject.hash, body)
        subject.touch(self.now)
        self.db.save(subject)
        self.db.add(
            EventRow(
                workspace=self.workspace,
                subject=name,
                seq=subject.seq,
                body=body,
                hash=subject.hash,
                payload=payload_text,
                batch_id=self._batch(),
                ordinal=len(self.events),
            )
        )
        self.events.append(Recorded(subject, kind, data))
        if kind in _DECISIONS:
            self.db.add(
                DecisionRow(
                    workspace=self.workspace,
                    subject=name,
                    seq=subject.seq,
                    at=self.now,
                    actor=actor,
                    kind=kind,
                    operation_id=data.get("operation_id"),
                )
            )

    def saw(self, worker: str, node: str | None, queue: str, *, lost_at: datetime | None = None) -> None:
        self.sightings[worker, node or "", queue] = lost_at

    async def flush(self) -> None:
        """Write what is pending, for a later query to see. Later events start a batch of their own."""
        self._batch_id = None
        await self.db.flush()

    def _batch(self) -> str:
        if self._batch_id is None:
            self._batch_id = self.new_id("evb")
            self.db.add(BatchRow(id=self._batch_id, workspace=self.workspace))
        return self._batch_id


def first_id(prefix: str, since: datetime) -> str:
    """It sorts after every id that was made before that time, and before all others."""
    return f"{prefix}_{_stamp(since)}"


def _stamp(at: datetime) -> str:
    return f"{round(at.timestamp() * 1e6):013x}"
