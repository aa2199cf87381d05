"""Spans, made from what a transaction has committed, with no query.

They take only names, ids and words of our own. Not an operation's action, whose path may name a customer.
"""

import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from requal.rules.traces import Span, span_id
from requal.services.runtime.work import Work
from requal.store.tables.attempts import AttemptRow
from requal.store.tables.operations import OperationRow
from requal.store.tables.tasks import TaskRow

if TYPE_CHECKING:
    from requal.outbound.otlp import SpanExporter

log = logging.getLogger(__name__)

# Of an event's data, what its span shows.
_FACTS = ("state", "operation_id", "operation_state", "outcome", "exit_code", "ending")
# Each of these is the start or the end of a longer span.
_COVERED = ("task.released", "operation.begun")


class Tracing:
    def __init__(self, exporter: "SpanExporter") -> None:
        self._exporter = exporter
        self.new_trace_id = exporter.new_trace_id

    def observe(self, work: Work) -> None:
        try:
            for span in _spans(work):
                self._exporter.export(span)
        except Exception:  # the work has been committed, and its caller must hear so
            log.exception("Spans were lost")


def _spans(work: Work) -> Iterator[Span]:
    operations = {row.id: row for row in work.db.held(OperationRow)}
    for number, (task, kind, data) in enumerate(work.events):
        if isinstance(task, TaskRow) and task.trace_id and kind not in _COVERED:
            id_ = span_id(task.uid) if kind == "task.created" else span_id(task.hash, number)
            operation = operations.get(data.get("operation_id", ""))
            yield _of_event(work, task, id_, kind, data, operation)
    for task, attempt in work.ended:
        if task.trace_id:
            yield _of_attempt(work, task, attempt)


def _of_event(
    work: Work, task: TaskRow, id_: str, kind: str, data: dict[str, Any], operation: OperationRow | None
) -> Span:
    trace_id, facts = task.trace_id or "", {name: data.get(name) for name in _FACTS}
    attributes = _attributes(task, target=operation and operation.target, **facts)
    if operation and kind in ("operation.result", "operation.orphaned"):
        send = operation.sends[data["send"] - 1]
        name, parent_id = f"send {operation.target}", span_id(send.attempt_id or task.uid)
        attributes |= {"requal.send": send.number, "requal.outcome": send.state}
        failed = send.state not in ("succeeded", "received")
        return Span(name, trace_id, id_, parent_id, send.begun_at, work.now, attributes, failed, "client")
    if kind == "task.created":
        creator = data.get("delegated") and span_id(data["delegated"]["attempt_id"])
        return Span(f"task {task.queue}", trace_id, id_, creator, work.now, work.now, attributes)
    return Span(
        kind, trace_id, id_, span_id(data.get("attempt_id") or task.uid), work.now, work.now, attributes
    )


def _of_attempt(work: Work, task: TaskRow, attempt: AttemptRow) -> Span:
    return Span(
        name=f"attempt {attempt.queue}",
        trace_id=task.trace_id or "",
        id=span_id(attempt.id),
        parent_id=span_id(task.uid),
        started_at=attempt.started_at,
        ended_at=work.now,
        attributes=_attributes(
            task,
            attempt_id=attempt.id,
            attempt=attempt.number,
            worker=attempt.claimant,
            ending=attempt.ending,
            outcome=attempt.outcome,
        ),
        failed=attempt.outcome in ("failed", "unknown"),
    )


def _attributes(task: TaskRow, **more: Any) -> dict[str, str | int]:
    known = {"workspace": task.workspace, "task_id": task.id, "schedule": task.schedule, **more}
    return {f"requal.{name}": value for name, value in known.items() if value is not None}
