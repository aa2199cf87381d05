"""Runs by outcome, delivery and acceptance together, for each schedule and each queue."""

from collections import Counter, defaultdict
from typing import Any

from requal.contract.summary import Group, SlotCounts, Summary, Tally
from requal.rules import summary as rules
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.store.queries import summary as store

_IN_COMMON = ("state", "outcome", "delivery", "acceptance", "concern", "unconfirmed")

_Counts = Counter[tuple[Any, ...]]


async def summarise(work: Work, caller: Caller, window_seconds: int) -> Summary:
    caller.require_reader()
    since = work.after(-window_seconds)
    by_queue: defaultdict[str, _Counts] = defaultdict(Counter)
    by_schedule: defaultdict[str, _Counts] = defaultdict(Counter)
    for found in await store.tallies(work.db, since, work.now):
        common = tuple(found[field] for field in _IN_COMMON)
        by_queue[found["queue"]][common] += found["count"]
        by_schedule[found["schedule"]][common] += found["count"]
    queues = [_group(name, counts, None) for name, counts in by_queue.items()]
    schedules = [
        _group(found["name"], by_schedule[found["name"]], SlotCounts.model_validate(dict(found)))
        for found in await store.slot_counts(work.db, since, work.now)
    ]
    return Summary(
        since=since,
        as_of=work.now,
        light=rules.worst(group.light for group in (*schedules, *queues)),
        schedules=_worst_first(schedules),
        queues=_worst_first(queues),
    )


def _group(name: str, counts: _Counts, slots: SlotCounts | None) -> Group:
    tallies = [_tally(common, count) for common, count in counts.most_common()]
    tallies.sort(key=lambda tally: rules.WORST_FIRST.index(tally.light))
    light = rules.worst([rules.of_slots(slots or SlotCounts()), *(tally.light for tally in tallies)])
    return Group(name=name, light=light, runs=counts.total(), tallies=tallies, slots=slots)


def _tally(common: tuple[Any, ...], count: int) -> Tally:
    tally = Tally(**dict(zip(_IN_COMMON, common, strict=True)), count=count, light="red")
    tally.light = rules.of_tally(tally)
    return tally


def _worst_first(groups: list[Group]) -> list[Group]:
    return sorted(groups, key=lambda group: (rules.WORST_FIRST.index(group.light), group.name))
