"""Green is for work of which every part is good. One bad part makes it red."""

from collections.abc import Iterable

from requal.contract.states import Light
from requal.contract.summary import SlotCounts, Tally

WORST_FIRST: tuple[Light, ...] = ("red", "yellow", "green")


def of_tally(tally: Tally) -> Light:
    if tally.delivery in ("failed", "unknown") or tally.unconfirmed:
        return "red"
    if tally.state == "stopped":  # a person has dealt with it
        return "yellow"
    if tally.concern or tally.state in ("failed", "interrupted"):
        return "red"
    if tally.outcome in ("failed", "unknown") or tally.acceptance == "rejected":
        return "red"
    return "green" if tally.state == "done" and tally.delivery in ("delivered", "not_required") else "yellow"


def of_slots(slots: SlotCounts) -> Light:
    return "red" if slots.missed else "yellow" if slots.skipped else "green"


def worst(lights: Iterable[Light]) -> Light:
    return min(lights, key=WORST_FIRST.index, default="green")
