"""Setting, pausing and reading schedules."""

from datetime import UTC, datetime
from uuid import uuid4

from requal.contract import limits
from requal.contract.base import Page
from requal.contract.errors import not_found, refusal
from requal.contract.schedules import RunTerms, Schedule, ScheduleRequest, Slot
from requal.contract.states import SlotState
from requal.contract.tokens import hash_token
from requal.contract.workspaces import Explanation, Pause, Resumption
from requal.rules import decisions, permissions
from requal.rules import schedules as rules
from requal.services.access import workspaces
from requal.services.paging import Paging, number_cursor, page_of
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.services.schedules import slots
from requal.store.database.session import LOCK, Lock
from requal.store.queries import schedules as store
from requal.store.tables.schedules import ScheduleRow

_TIMING = ("kind", "cron", "every_seconds", "timezone", "removed")
_SETTINGS = (*_TIMING, "grace_seconds", "overlap", "delivery", "task", "declared", "access_id")
# Slots fall on whole seconds, which a cursor counts from here.
_CURSOR_EPOCH = datetime(2020, 1, 1, tzinfo=UTC)


async def put(
    work: Work, caller: Caller, name: str, given: ScheduleRequest, ping_prefix: str | None = None
) -> Schedule:
    caller.require("coordinator")
    schedule = await apply(work, caller, name, await lock_name(work, name), given, declared=False)
    return _show(work, caller, schedule, ping_prefix)


async def rotate_ping_url(work: Work, caller: Caller, name: str, ping_prefix: str) -> Schedule:
    schedule = await _lock_to_change(work, caller, name)
    if schedule.kind != "expect":
        raise refusal("wrong_schedule", f"Schedule {name!r} creates its own tasks, and has no ping URL.")
    _new_ping_key(work, schedule)
    work.record(schedule, caller.name, "schedule.ping_url_rotated", {})
    return _show(work, caller, schedule, ping_prefix)


async def remove(work: Work, caller: Caller, name: str) -> Schedule:
    schedule = await _lock_to_change(work, caller, name)
    schedule.removed, schedule.paused = True, None
    schedule.ping_key = schedule.ping_hash = None
    slots.plan(schedule, None)
    work.record(schedule, caller.name, "schedule.removed", {})
    return Schedule.model_validate(schedule)


async def pause(work: Work, caller: Caller, name: str, given: Explanation) -> Schedule:
    schedule = await _lock_to_change(work, caller, name)
    if schedule.paused is None:
        schedule.paused = Pause(by=caller.name, at=work.now, reason=given.reason)
        slots.plan(schedule, None)
        work.record(schedule, caller.name, "schedule.paused", {}, reason=given.reason)
    elif given.reason not in (None, schedule.paused.reason):
        work.record(schedule, caller.name, "schedule.noted", {}, reason=given.reason)
    return Schedule.model_validate(schedule)


async def resume(work: Work, caller: Caller, name: str, given: Resumption) -> Schedule:
    schedule = await _lock_to_change(work, caller, name)
    decisions.check_same_pause(f"Schedule {name}", schedule.paused, given)
    if schedule.paused is not None:
        schedule.paused = None
        slots.start_from(schedule, rules.slot_after(schedule, work.now))
        work.record(schedule, caller.name, "schedule.resumed", {}, reason=given.reason)
    return Schedule.model_validate(schedule)


async def get(work: Work, caller: Caller, name: str, ping_prefix: str | None = None) -> Schedule:
    caller.require_reader()
    return _show(work, caller, await _require(work, name), ping_prefix)


async def search(
    work: Work, caller: Caller, paging: Paging, ping_prefix: str | None = None
) -> Page[Schedule]:
    caller.require_reader()
    rows, cursor = await store.page(work.db, paging)
    return Page(items=[_show(work, caller, row, ping_prefix) for row in rows], next_cursor=cursor)


async def slots_of(
    work: Work, caller: Caller, name: str, states: list[SlotState], paging: Paging
) -> Page[Slot]:
    await get(work, caller, name)
    epoch, seconds = int(_CURSOR_EPOCH.timestamp()), number_cursor(paging)
    before = None if seconds is None else datetime.fromtimestamp(epoch + seconds, UTC)
    rows = await store.slots(work.db, name, states, before, paging.limit + 1)
    shown = [Slot.model_validate(row) for row in rows]
    return page_of(shown, paging, lambda slot: int(slot.due_at.timestamp()) - epoch)


async def lock_name(work: Work, name: str) -> ScheduleRow | None:
    """If there is none, nobody else can create it until the commit."""
    await work.db.lock_names(f"schedule/{name}")
    return (await store.by_name(work.db, [name], LOCK)).get(name)


async def apply(
    work: Work, caller: Caller, name: str, old: ScheduleRow | None, given: ScheduleRequest, *, declared: bool
) -> ScheduleRow:
    """The same settings again change nothing, so that a crontab line may declare them at every run."""
    new = _row(work, caller, name, given, declared)
    if old and _agree(old, new, _SETTINGS):
        return old
    if old is None or old.removed:
        await _require_room(work, new)
    keeps_timing = old is not None and _agree(old, new, _TIMING)
    schedule = await _overwrite(work, old, new) if old else new
    if schedule.kind != "expect":
        schedule.ping_key = schedule.ping_hash = None
    elif schedule.ping_key is None:
        _new_ping_key(work, schedule)
    if keeps_timing:
        slots.plan(schedule, schedule.next_slot_at)
    elif schedule.paused is None:
        # A declaration comes with a run, whose own slot may be just past.
        slots.start_from(
            schedule, (rules.earliest_open if declared else rules.slot_after)(schedule, work.now)
        )
    data = schedule.model_dump(include=set(_SETTINGS) - {"removed", "cron", "delivery", "task"})
    written = schedule.model_dump(include={"cron", "delivery", "task"})
    work.record(schedule, caller.name, "schedule.set", data, **written)
    return schedule


def _new_ping_key(work: Work, schedule: ScheduleRow) -> None:
    key = str(uuid4())  # some of the protocol's clients take nothing else
    schedule.ping_key, schedule.ping_hash = work.keyring.encrypt(key), hash_token(key)
    schedule.pings_paid_until = None


def _show(work: Work, caller: Caller, schedule: ScheduleRow, ping_prefix: str | None) -> Schedule:
    """Give no prefix for an answer that is stored, or that a model reads."""
    shown = Schedule.model_validate(schedule)
    if ping_prefix and caller.may("coordinator") and (key := work.keyring.read(schedule.ping_key)):
        shown.ping_url = ping_prefix + key
    return shown


def _row(work: Work, caller: Caller, name: str, given: ScheduleRequest, declared: bool) -> ScheduleRow:
    if given.cron:
        rules.check_cron(given.cron, given.kind, work.now)
    workspaces.require_channel(work, given.delivery.channel)
    permission = given.task.permission or permissions.default_snapshot(caller.permission)
    caller.require_level(permission)
    return ScheduleRow.of(
        given,
        name=name,
        workspace=work.workspace,
        timezone=rules.known_zone(given.timezone),
        task=RunTerms(**{**vars(given.task), "title": given.task.title or name, "permission": permission}),
        declared=declared,
        access_id=caller.access_id,
        set_by=caller.name,
        set_at=work.now,
    )


def _agree(old: ScheduleRow, new: ScheduleRow, fields: tuple[str, ...]) -> bool:
    return all(getattr(old, field) == getattr(new, field) for field in fields)


async def _overwrite(work: Work, old: ScheduleRow, new: ScheduleRow) -> ScheduleRow:
    await slots.catch_up(work, old)  # what fell due did so under the old settings
    for field in (*_SETTINGS, "set_by", "set_at"):
        setattr(old, field, getattr(new, field))
    return old


async def _require_room(work: Work, new: ScheduleRow) -> None:
    await work.db.lock_names("schedules")
    total, declared = await store.counts(work.db, new.set_by)
    if total >= limits.SCHEDULES or (new.declared and declared >= limits.DECLARED_SCHEDULES):
        raise refusal(
            "limit_reached",
            f"A workspace has at most {limits.SCHEDULES} schedules, "
            f"and one worker declares at most {limits.DECLARED_SCHEDULES}. Remove some.",
        )


async def _lock_to_change(work: Work, caller: Caller, name: str) -> ScheduleRow:
    caller.require("coordinator")
    schedule = await _require(work, name, LOCK)
    await slots.catch_up(work, schedule)
    return schedule


async def _require(work: Work, name: str, lock: Lock = "") -> ScheduleRow:
    schedule = (await store.by_name(work.db, [name], lock)).get(name)
    if schedule is None or schedule.removed:
        raise not_found("schedule", name)
    return schedule
