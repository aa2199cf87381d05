"""A run that an outside cron starts, in one call and on a worker's token.

A worker can create only this much: a task of an expecting schedule that is its to run, which goes straight
through the gate to that same worker. A schedule that it declares has no input, retries or prerequisites.
"""

from datetime import datetime
from typing import Any

from requal.contract.attempts import Assignment, NamedClaim
from requal.contract.errors import not_found, refusal
from requal.contract.schedules import (
    DECLARED_QUEUE,
    Declaration,
    RunRequest,
    RunSpec,
    RunStart,
    Schedule,
    ScheduleRequest,
    Slot,
)
from requal.rules import schedules as rules
from requal.services.dispatch import assignments, gate
from requal.services.dispatch.context import count_free_slots, load_context
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.services.schedules import schedules, slots
from requal.services.tasks import creation
from requal.store.tables.schedules import ScheduleRow

_OF_THE_TASK = {"title", "lease_seconds", "deadline_seconds"}


async def start(work: Work, caller: Caller, name: str, given: RunRequest) -> RunStart:
    caller.require("worker")
    found = await schedules.lock_name(work, name)
    cron_before = found.cron if found and not found.removed else None
    schedule = await _declare(work, caller, name, found, given.declare)
    await slots.catch_up(work, schedule)
    due_at, assignment = open_slot(work, schedule), None
    if earlier := await slots.overlapped_run(work, schedule):
        slot = slots.skip(work, schedule, due_at, earlier) if due_at else None
    else:
        assignment = await dispatch(work, caller, schedule, given)
        slot = slots.record(work, schedule, due_at, "ran", assignment.task.id, None) if due_at else None
    return RunStart(
        assignment=assignment,
        slot=Slot.model_validate(slot) if slot else None,
        schedule=Schedule.model_validate(schedule),
        replaced_cron=None if cron_before == schedule.cron else cron_before,
    )


async def _declare(
    work: Work, caller: Caller, name: str, found: ScheduleRow | None, declaration: Declaration | None
) -> ScheduleRow:
    if found and not found.removed:
        _require_runner(caller, found)
        if declaration is None or not found.declared:
            return found
    if declaration is None:
        raise not_found("schedule", name)
    return await schedules.apply(work, caller, name, found, _as_request(caller, declaration), declared=True)


def _require_runner(caller: Caller, schedule: ScheduleRow) -> None:
    if schedule.kind != "expect":
        detail = f"Schedule {schedule.name!r} creates its own tasks. Claim those, or choose another name."
        raise refusal("wrong_schedule", detail)
    if schedule.task.assignee not in (None, caller.name):
        detail = f"Only {schedule.task.assignee} runs schedule {schedule.name!r}. Choose another name."
        raise refusal("wrong_schedule", detail)


def _as_request(caller: Caller, declaration: Declaration) -> ScheduleRequest:
    task = RunSpec(queue=DECLARED_QUEUE, assignee=caller.name, **declaration.model_dump(include=_OF_THE_TASK))
    return ScheduleRequest(kind="expect", task=task, **declaration.model_dump(exclude=_OF_THE_TASK))


def open_slot(work: Work, schedule: ScheduleRow) -> datetime | None:
    slot = schedule.next_slot_at
    return slot if slot and rules.opens(schedule, slot) <= work.now < rules.closes(schedule, slot) else None


async def dispatch(
    work: Work, caller: Caller, schedule: ScheduleRow, claim: NamedClaim, **terms: Any
) -> Assignment:
    free_slots = await count_free_slots(work, lock=True)
    task = creation.create_run(work, schedule, **terms)
    context = await load_context(work, [task], free_slots, lock=True)
    dispatched = gate.dispatch(work, context, task, caller, claim)
    work.saw(caller.name, claim.node, task.queue)
    await work.flush()  # the assignment reads the input back
    return (await assignments.assemble(work, [dispatched], context.edges))[task.id]
