"""Each schedule's latest slots, judged by the summary's rule: outcome and delivery together."""

from datetime import datetime
from typing import Any, NamedTuple

from requal.contract.schedules import Schedule
from requal.contract.states import Light, SlotState
from requal.contract.summary import SlotCounts, Tally
from requal.rules import summary as rules
from requal.services.paging import Paging
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.services.schedules import schedules
from requal.store.queries import summary as store


class Cell(NamedTuple):
    due_at: datetime
    state: SlotState
    detail: str | None
    task_id: str | None
    forced: bool
    """Its run's stop was."""
    run: Tally | None
    light: Light


class History(NamedTuple):
    schedule: Schedule
    cells: list[Cell]
    """The oldest first."""


class Histories(NamedTuple):
    items: list[History]
    next_cursor: str | None


async def latest(work: Work, caller: Caller, paging: Paging, slots_each: int) -> Histories:
    page = await schedules.search(work, caller, paging)
    histories = {schedule.name: History(schedule, []) for schedule in page.items}
    for found in await store.latest_slots(work.db, list(histories), work.now, slots_each):
        histories[found["schedule"]].cells.append(_cell(found))
    return Histories(list(histories.values()), page.next_cursor)


def _cell(found: Any) -> Cell:
    state, run = found["slot_state"], Tally(**found, count=1, light="red") if found["task_id"] else None
    if run:
        light = run.light = rules.of_tally(run)
    else:  # a run that has been pruned can no longer be vouched for
        light = "yellow" if state == "ran" else rules.of_slots(SlotCounts(**{state: 1}))
    return Cell(found["due_at"], state, found["detail"], found["task_id"], found["forced"], run, light)
