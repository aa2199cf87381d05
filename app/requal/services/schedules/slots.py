"""Every slot that falls due gets one row: ran, skipped or missed. The caller holds the schedule's lock."""

from datetime import datetime, timedelta

from requal.contract.states import SlotState
from requal.rules import permissions
from requal.rules import schedules as rules
from requal.rules.incidents import Symptom
from requal.rules.ledger import SERVICE, timestamp
from requal.services.runtime.work import Work
from requal.services.tasks import creation
from requal.store.database.session import LOCK_OR_SKIP
from requal.store.queries import principals
from requal.store.queries import schedules as store
from requal.store.tables.schedules import ScheduleRow, SlotRow

# In one transaction. After a long outage, the next sweep goes on from there.
_CATCH_UP_SLOTS = 1_000


async def sweep(work: Work, names: list[str]) -> None:
    for schedule in (await store.by_name(work.db, names, LOCK_OR_SKIP)).values():
        await catch_up(work, schedule, _CATCH_UP_SLOTS // len(names) + 1)


async def catch_up(work: Work, schedule: ScheduleRow, most: int = _CATCH_UP_SLOTS) -> None:
    for _ in range(most):
        slot = schedule.next_slot_at
        if slot is None or schedule.due_at is None or schedule.due_at > work.now:
            return
        if schedule.kind == "expect":
            _miss(work, schedule, slot, "no run was started in time")
        elif work.now > slot + timedelta(seconds=schedule.grace_seconds):
            _miss(work, schedule, slot, "Requal was not running in time")
        else:
            await _fire(work, schedule, slot)


def plan(schedule: ScheduleRow, slot: datetime | None) -> None:
    schedule.next_slot_at = slot = None if slot == rules.NEVER else slot
    schedule.due_at = rules.closes(schedule, slot) if slot and schedule.kind == "expect" else slot


def start_from(schedule: ScheduleRow, slot: datetime) -> None:
    """Never from a slot that already has its row."""
    last = schedule.last_slot_at
    plan(schedule, rules.slot_after(schedule, last) if last and slot <= last else slot)


async def overlapped_run(work: Work, schedule: ScheduleRow) -> str | None:
    """The earlier run for which a new one must be skipped, if there is one."""
    if schedule.overlap == "allow":
        return None
    await work.flush()  # this very transaction may have started a run
    return await store.run_in_the_way(work.db, schedule, work.now)


def skip(work: Work, schedule: ScheduleRow, slot: datetime, earlier: str) -> SlotRow:
    return record(work, schedule, slot, "skipped", earlier, "an earlier run was still going")


def record(
    work: Work, schedule: ScheduleRow, slot: datetime, state: SlotState, task_id: str | None, why: str | None
) -> SlotRow:
    row = SlotRow(
        schedule=schedule.name,
        workspace=work.workspace,
        due_at=slot,
        state=state,
        task_id=task_id,
        detail=why,
        recorded_at=work.now,
    )
    work.db.add(row)
    schedule.last_slot_at, schedule.last_slot_state = slot, state
    plan(schedule, rules.slot_after(schedule, slot))
    work.record(schedule, SERVICE, f"slot.{state}", {"due_at": timestamp(slot), "task_id": task_id})
    return row


async def _fire(work: Work, schedule: ScheduleRow, slot: datetime) -> None:
    access = (await principals.access_by_id(work.db, [schedule.access_id]))[schedule.access_id]
    if not permissions.backs(access, schedule.task.permission):
        _miss(work, schedule, slot, "the access behind it was revoked or lowered, so set it again")
    elif earlier := await overlapped_run(work, schedule):
        skip(work, schedule, slot, earlier)
    else:
        record(work, schedule, slot, "ran", creation.create_run(work, schedule).id, None)


def _miss(work: Work, schedule: ScheduleRow, slot: datetime, why: str) -> None:
    record(work, schedule, slot, "missed", None, why)
    title = f"Schedule {schedule.name} missed a run: {why}"
    work.symptoms.append(Symptom("missed_run", "critical", title, title, about=schedule.name))
