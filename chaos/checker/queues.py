"""No more runs at once, or starts in a window, than its queue or its concurrency key allows."""

from collections import defaultdict
from collections.abc import Iterator
from math import inf
from typing import NamedTuple

from chaos.checker import terms, windows
from chaos.checker.case import Case
from chaos.checker.ledger import Event


class Load(NamedTuple):
    """Where a dispatch took a limit to."""

    release: Event
    limit: str
    name: str
    reached: int
    most: int


def overloads(case: Case) -> Iterator[str]:
    for release, limit, name, count, most in loads(case):
        if count > most:
            yield f"{release} made {count}, and the {limit} of {name} is {most}"


def loads(case: Case) -> Iterator[Load]:
    at_once: defaultdict[tuple[str, str, int], list[Event]] = defaultdict(list)
    paced: defaultdict[str, list[tuple[Event, int]]] = defaultdict(list)
    for release in case.ledger.of_kind("task.released"):
        asked = case.asked.get(release.id, {})
        if (queue := asked.get("queue", "default")) in terms.CAPACITY:
            at_once["capacity", queue, terms.CAPACITY[queue]].append(release)
        if queue in terms.RATE:
            paced[queue].append((release, 1))
        if key := asked.get("concurrency"):
            at_once["concurrency", key["key"], key["limit"]].append(release)
    for (limit, name, most), releases in at_once.items():
        yield from (Load(release, limit, name, count, most) for release, count in _running(case, releases))
    for queue, starts in paced.items():
        most, seconds = terms.RATE[queue]
        for release, count in windows.totals(starts, seconds):
            yield Load(release, "rate", queue, count, most)


def _running(case: Case, releases: list[Event]) -> Iterator[tuple[Event, int]]:
    """Each certainly runs from when a client had seen it until the transaction that ended it began."""
    ends: list[float] = []
    for release in sorted(releases, key=case.committed_by):
        later = case.ledger.after(release)
        start = case.committed_by(release)
        end = next((e.at for e in later if e.data.get("state", "active") not in ("active", "stopping")), inf)
        if start < end:
            ends = [*(other for other in ends if other > start), end]
            yield release, len(ends)
