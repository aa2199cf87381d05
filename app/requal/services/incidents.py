"""Grouping symptoms into incidents, and what people then do about them."""

from collections import defaultdict

from requal.contract.base import Page
from requal.contract.errors import refusal
from requal.contract.incidents import Incident, Occurrence
from requal.contract.states import IncidentKind, IncidentState
from requal.contract.workspaces import Explanation
from requal.rules.incidents import SEVERITIES, Symptom
from requal.rules.ledger import SERVICE
from requal.services.callers import Caller
from requal.services.paging import Paging, number_cursor, page_of
from requal.services.work import Work
from requal.store import incidents as store
from requal.store.session import LOCK
from requal.store.tables.incidents import IncidentRow, OccurrenceRow
from requal.store.tables.tasks import TaskRow

_TASKS_SHOWN = 20


async def open_for_symptoms(work: Work) -> None:
    by_signature: defaultdict[str, list[Symptom]] = defaultdict(list)
    for symptom in work.symptoms:
        by_signature[symptom.signature].append(symptom)
    if not by_signature:
        return
    already_open = await store.lock_open(work.db, list(by_signature))
    silenced = {symptom.signature for symptom, _ in silenced_failures(work)}
    for signature, symptoms in by_signature.items():
        incident = already_open.get(signature) or _new(work, symptoms[0])
        if signature in silenced and incident.count + len(symptoms) > 1:
            incident.severity = "critical"  # it repeats, and its own results are telling nobody
        _join(work, incident, symptoms)


def silenced_failures(work: Work) -> list[tuple[Symptom, TaskRow]]:
    """This transaction's failures whose results were suppressed."""
    return [
        (symptom, task)
        for symptom in work.symptoms
        if symptom.kind == "failure" and (task := work.moved.get(symptom.task_id or ""))
        if task.delivery_state == "suppressed"
    ]


async def acknowledge(work: Work, caller: Caller, incident_id: str, given: Explanation) -> Incident:
    incident = await _lock(work, caller, incident_id)
    if incident.state == "closed":
        raise refusal("illegal_move", f"Incident {incident.id} is already closed.")
    if incident.state == "detected":
        incident.acknowledged_by, incident.acknowledged_at = caller.name, work.now
        _advance(work, caller, incident, "acknowledged", given.reason)
    return Incident.model_validate(incident)


async def close(work: Work, caller: Caller, incident_id: str, given: Explanation) -> Incident:
    """If the same thing happens again, that is a new incident."""
    incident = await _lock(work, caller, incident_id)
    if incident.state != "closed":
        incident.closed_by, incident.closed_at = caller.name, work.now
        _advance(work, caller, incident, "closed", given.reason)
    return Incident.model_validate(incident)


async def get(work: Work, caller: Caller, incident_id: str) -> Incident:
    caller.require_reader()
    return Incident.model_validate(await work.db.require(IncidentRow, incident_id))


async def search(
    work: Work,
    caller: Caller,
    states: list[IncidentState],
    kind: IncidentKind | None,
    task_id: str | None,
    paging: Paging,
) -> Page[Incident]:
    caller.require_reader()
    rows, cursor = await store.page(work.db, states, kind, task_id, paging)
    return Page(items=[Incident.model_validate(row) for row in rows], next_cursor=cursor)


async def occurrences(work: Work, caller: Caller, incident_id: str, paging: Paging) -> Page[Occurrence]:
    await get(work, caller, incident_id)
    rows = await store.occurrences(work.db, incident_id, number_cursor(paging) or 0, paging.limit + 1)
    return page_of([Occurrence.model_validate(row) for row in rows], paging, lambda item: item.number)


def _new(work: Work, symptom: Symptom) -> IncidentRow:
    incident = IncidentRow(
        id=work.new_id("inc"),
        workspace=work.workspace,
        kind=symptom.kind,
        severity=symptom.severity,
        title=symptom.title,
        signature=symptom.signature,
        first_seen_at=work.now,
        last_seen_at=work.now,
    )
    work.db.add(incident)
    return incident


def _join(work: Work, incident: IncidentRow, symptoms: list[Symptom]) -> None:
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
    incident.severity = max(
        incident.severity, *(symptom.severity for symptom in symptoms), key=SEVERITIES.index
    )
    incident.last_seen_at = work.now
    data = {"kind": incident.kind, "severity": incident.severity, "count": incident.count, "tasks": task_ids}
    if is_new:
        work.record(incident, SERVICE, "incident.detected", data, title=incident.title)
    else:
        work.record(incident, SERVICE, "incident.recurred", data)


async def _lock(work: Work, caller: Caller, incident_id: str) -> IncidentRow:
    caller.require("coordinator", "approver")
    return await work.db.require(IncidentRow, incident_id, LOCK)


def _advance(
    work: Work, caller: Caller, incident: IncidentRow, state: IncidentState, note: str | None
) -> None:
    incident.state, incident.note = state, note or incident.note
    work.record(incident, caller.name, f"incident.{state}", {}, reason=note)
