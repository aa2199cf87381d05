"""Each schedule's latest slots, judged by the summary's rule: outcome and delivery together."""

from typing import NamedTuple

from requal.contract.facts import Status
from requal.contract.schedules import Schedule, Slot
from requal.contract.states import Light
from requal.contract.summary import SlotCounts, Tally
from requal.rules import summary as rules
from requal.services.monitoring import triage
from requal.services.paging import Paging
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.services.schedules import schedules

_CONCERNS = {"stalled": "stalled", "stale": "stale", "operation_unknown": "unknown_operation"}


class Cell(NamedTuple):
    slot: Slot
    run: Status | None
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
    histories = []
    for schedule in page.items:
        found = await schedules.slots_of(work, caller, schedule.name, [], Paging(limit=slots_each))
        histories.append((schedule, found.items[::-1]))
    runs = await triage.statuses(work, caller, [_run_id(slot) for _, slots in histories for slot in slots])
    return Histories(
        [History(one, [_cell(slot, runs.get(_run_id(slot))) for slot in slots]) for one, slots in histories],
        page.next_cursor,
    )


def _run_id(slot: Slot) -> str:
    # A skipped slot names the earlier run that was in its way.
    return slot.task_id if slot.task_id and slot.state == "ran" else ""


def _cell(slot: Slot, run: Status | None) -> Cell:
    if run is None:  # a run that has been pruned can no longer be vouched for
        return Cell(
            slot, None, "yellow" if slot.state == "ran" else rules.of_slots(SlotCounts(**{slot.state: 1}))
        )
    tally = {
        "state": run.state,
        "outcome": run.outcome,
        "delivery": run.delivery.verdict,
        "acceptance": run.acceptance.verdict,
        "concern": next((_CONCERNS[why] for why in run.attention_reasons if why in _CONCERNS), None),
        "unconfirmed": "stop_unconfirmed" in run.attention_reasons,
    }
    return Cell(slot, run, rules.of_tally(Tally.model_validate({**tally, "count": 1, "light": "red"})))
