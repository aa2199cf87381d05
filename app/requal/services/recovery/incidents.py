"""Grouping symptoms into incidents, and what people then do about them."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from datetime import datetime

from requal.contract.base import Page
from requal.contract.errors import refusal
from requal.contract.incidents import Incident, IncidentFilter, IncidentNote, Occurrence
from requal.contract.states import IncidentState
from requal.rules import decisions
from requal.rules.incidents import QUIET, SEVERITIES, Symptom
from requal.rules.ledger import SERVICE
from requal.services.paging import Paging, number_cursor, page_of
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.store.database.session import LOCK, LOCK_OR_SKIP
from requal.store.queries import incidents as store
from requal.store.tables.incidents import IncidentRow, OccurrenceRow
from requal.store.tables.tasks import TaskRow

Decide = Callable[[Work, Caller, str, IncidentNote], Awaitable[Incident]]

_TASKS_SHOWN = 20
# The title of such an incident names the first worker.
_GROUPED_WORKERS = ("lost", "stalled", "unclaimed")
_AND_OTHERS = " (and others)"


async def open_for_symptoms(work: Work) -> None:
    by_signature: defaultdict[str, list[Symptom]] = defaultdict(list)
    for symptom in work.symptoms:
        by_signature[symptom.signature].append(symptom)
    if not by_signature:
        return
    already_open = await store.lock_open(work.db, list(by_signature))
    # The sweep may not have come round since a cause passed, and a recurrence after that is news.
    await _mend(work, list(already_open.values()))
    silenced = {symptom.signature for symptom, _ in silenced_failures(work)}
    runs = {task.id for task in work.db.held(TaskRow) if task.schedule}
    for signature, symptoms in by_signature.items():
        incident = already_open.get(signature)
        if incident is None or incident.mended_at:
            incident = _new(work, symptoms[0])
        severity = max(incident.severity, *(symptom.severity for symptom in symptoms), key=SEVERITIES.index)
        if signature in silenced and incident.count + len(symptoms) > 1:
            severity = "critical"  # it repeats, and its own results are telling nobody
        # A schedule that fails at each slot is one long event, however far apart its slots are.
        strikes_anew = work.now - incident.last_seen_at > QUIET and any(
            symptom.task_id and symptom.task_id not in runs for symptom in symptoms
        )
        is_news = severity != incident.severity or strikes_anew
        incident.severity = severity
        _join(work, incident, symptoms, is_news=is_news)


async def sweep_mended(work: Work, incident_ids: list[str]) -> None:
    await _mend(work, list((await work.db.by_id(IncidentRow, incident_ids, LOCK_OR_SKIP)).values()))


def silenced_failures(work: Work) -> list[tuple[Symptom, TaskRow]]:
    """This transaction's failures whose results were suppressed."""
    return [
        (symptom, task)
        for symptom in work.symptoms
        if symptom.kind == "failure" and (task := work.moved.get(symptom.task_id or ""))
        if task.delivery_state == "suppressed"
    ]


async def acknowledge(work: Work, caller: Caller, incident_id: str, given: IncidentNote) -> Incident:
    incident = await _lock(work, caller, incident_id, given)
    if incident.state == "closed":
        signed = decisions.signed(incident.closed_by, incident.closed_at)
        raise refusal("illegal_move", f"Incident {incident.id} is already closed{signed}.")
    if incident.state == "detected":
        incident.acknowledged_by, incident.acknowledged_at = caller.name, work.now
        _advance(work, caller, incident, "acknowledged", given.reason)
    else:
        _check_repeat(incident, incident.acknowledged_by, incident.acknowledged_at, caller, given)
    return Incident.model_validate(incident)


async def close(work: Work, caller: Caller, incident_id: str, given: IncidentNote) -> Incident:
    """If the same thing happens again, that is a new incident."""
    incident = await _lock(work, caller, incident_id, given)
    if incident.state != "closed":
        incident.closed_by, incident.closed_at = caller.name, work.now
        _advance(work, caller, incident, "closed", given.reason)
    else:
        _check_repeat(incident, incident.closed_by, incident.closed_at, caller, given)
    return Incident.model_validate(incident)


async def decide_each(
    work: Work, caller: Caller, decide: Decide, counts: Mapping[str, int], reason: str | None
) -> Page[Incident]:
    """Acknowledge or close them all, each at the count that was read; or none."""
    notes = {id_: IncidentNote(count=counts[id_], reason=reason) for id_ in sorted(counts)}  # in lock order
    return Page(items=[await decide(work, caller, id_, note) for id_, note in notes.items()])


async def require_counts(work: Work, caller: Caller, counts: Mapping[str, int]) -> None:
    caller.require_reader()
    for id_, count in counts.items():
        _require_count(await work.db.require(IncidentRow, id_), count)


def _require_count(incident: IncidentRow, count: int | None) -> None:
    if count not in (None, incident.count):
        how = f"its count of occurrences is {incident.count}, not {count}"
        raise decisions.changed(f"Incident {incident.id}", how)


async def get(work: Work, caller: Caller, incident_id: str) -> Incident:
    caller.require_reader()
    return Incident.model_validate(await work.db.require(IncidentRow, incident_id))


async def still_open(work: Work, caller: Caller, task_id: str | None, paging: Paging) -> Page[Incident]:
    wanted = IncidentFilter(state=["detected", "acknowledged"], mended=False, task_id=task_id)
    return await search(work, caller, wanted, paging)


async def search(work: Work, caller: Caller, wanted: IncidentFilter, paging: Paging) -> Page[Incident]:
    caller.require_reader()
    rows, cursor = await store.page(work.db, wanted, paging)
    return Page(items=[Incident.model_validate(row) for row in rows], next_cursor=cursor)


async def occurrences(work: Work, caller: Caller, incident_id: str, paging: Paging) -> Page[Occurrence]:
    await get(work, caller, incident_id)
    rows = await store.occurrences(work.db, incident_id, number_cursor(paging) or 0, paging.limit + 1)
    return page_of([Occurrence.model_validate(row) for row in rows], paging, lambda item: item.number)


async def _mend(work: Work, locked: list[IncidentRow]) -> None:
    if passed := await store.mendable(work.db, [incident.id for incident in locked], work.now):
        for incident in locked:
            if incident.id in passed:
                incident.mended_at = work.now
                work.record(incident, SERVICE, "incident.mended", {"count": incident.count})
        await work.flush()  # which frees their signatures


def _new(work: Work, symptom: Symptom) -> IncidentRow:
    incident = IncidentRow(
        id=work.new_id("inc"),
        workspace=work.workspace,
        kind=symptom.kind,
        severity=symptom.severity,
        title=symptom.title,
        signature=symptom.signature,
        about=symptom.about,
        first_seen_at=work.now,
        last_seen_at=work.now,
    )
    work.db.add(incident)
    return incident


def _join(work: Work, incident: IncidentRow, symptoms: list[Symptom], *, is_news: bool) -> None:
    is_new = incident.count == 0
    for symptom in symptoms:
        incident.count += 1
        work.db.add(
            OccurrenceRow(
                incident_id=incident.id,
                number=incident.count,
                workspace=work.workspace,
                task_id=symptom.task_id,
                attempt_id=symptom.attempt_id,
                operation_id=symptom.operation_id,
                at=work.now,
            )
        )
    task_ids = [symptom.task_id for symptom in symptoms if symptom.task_id]
    incident.tasks = list(dict.fromkeys([*incident.tasks, *task_ids]))[:_TASKS_SHOWN]
    if incident.kind in _GROUPED_WORKERS and any(symptom.title != incident.title for symptom in symptoms):
        incident.title = incident.title.removesuffix(_AND_OTHERS) + _AND_OTHERS
    incident.last_seen_at = work.now
    data = {"kind": incident.kind, "severity": incident.severity, "count": incident.count, "tasks": task_ids}
    if is_new:
        work.record(incident, SERVICE, "incident.detected", data, title=incident.title)
    elif is_news:  # whoever acknowledged it did not see this
        incident.state, incident.acknowledged_by, incident.acknowledged_at = "detected", None, None
        work.record(incident, SERVICE, "incident.escalated", data)
    else:
        work.record(incident, SERVICE, "incident.recurred", data)


async def _lock(work: Work, caller: Caller, incident_id: str, given: IncidentNote) -> IncidentRow:
    caller.require("coordinator", "approver")
    incident = await work.db.require(IncidentRow, incident_id, LOCK)
    if incident.state != "closed":
        _require_count(incident, given.count)
    return incident


def _check_repeat(
    incident: IncidentRow, by: str | None, at: datetime | None, caller: Caller, given: IncidentNote
) -> None:
    if decisions.would_lose_note(by, incident.note, caller.name, given.reason):
        raise decisions.already(f"Incident {incident.id}", incident.state, by, at)


def _advance(
    work: Work, caller: Caller, incident: IncidentRow, state: IncidentState, note: str | None
) -> None:
    incident.state, incident.note = state, note or incident.note
    work.record(incident, caller.name, f"incident.{state}", {}, reason=note)
