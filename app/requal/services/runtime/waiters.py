"""The requests that wait on one replica, and which of them a signal wakes."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

# Their looks share a transaction, so a burst of work reaches a thousand waiters in four.
_PASSED_ON_TO = 8
# For this long after a waiter has taken all that there was, the next of its group need not look first.
_EMPTY_SECONDS = 0.1


@dataclass(eq=False, slots=True)
class Waiter:
    group: Hashable = None
    """Waiters of one group would all find the same, so a signal wakes only one of them."""
    request: Any = None
    """What another request's transaction needs to know, to answer this one."""
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    is_asleep: bool = False
    has_slept: bool = False
    has_left: bool = False
    is_signalled: bool = False
    """Since its last look began."""
    looks_for_group: bool = False
    """Its look is the one that a signal asked of its group."""
    took_all: bool = False
    """What it found left nothing for its group."""
    reservation: asyncio.Future[Any] | None = None

    def signal(self) -> None:
        self.is_signalled = True
        self.woken.set()

    def start_look(self) -> None:
        self.looks_for_group, self.is_signalled = self.is_signalled, False
        self.woken.clear()

    def reserve(self) -> None:
        """Until it is settled, it neither looks nor times out."""
        self.reservation = asyncio.get_running_loop().create_future()

    def settle(self, answer: object) -> None:
        """An exception is raised to it. With None it waits on."""
        if self.reservation and not self.reservation.done():
            self.reservation.set_result(answer)
        if answer is None:
            self.reservation = None
        else:
            self.took_all = True  # whatever is left over is signalled
            self.woken.set()


class Waiters:
    def __init__(self) -> None:
        self.all: set[Waiter] = set()
        # By topic and group, the longest waiting first.
        self._groups: defaultdict[str, dict[Hashable, dict[Waiter, None]]] = defaultdict(dict)
        # By topic and group, until when there is known to be nothing. Any signal ends that.
        self._empty: defaultdict[str, dict[Hashable, float]] = defaultdict(dict)

    @contextmanager
    def waiting(self, waiter: Waiter, topics: set[str]) -> Iterator[None]:
        """One that leaves with a signal unspent passes it on, since there may be more to find."""
        group, others = waiter.group or waiter, {}
        self.all.add(waiter)
        for topic in topics:
            self._groups[topic].setdefault(group, {})[waiter] = None
        try:
            yield
        finally:
            waiter.has_left = True
            self.all.remove(waiter)
            for topic in topics:
                others = self._groups[topic][group]
                del others[waiter]
                if not others:
                    del self._groups[topic][group]
                if not self._groups[topic]:
                    del self._groups[topic]
            if waiter.took_all and not waiter.is_signalled:
                for topic in topics:
                    self._empty[topic][group] = time.monotonic() + _EMPTY_SECONDS
            elif waiter.is_signalled or waiter.looks_for_group:
                for topic in topics:
                    self._empty[topic].pop(group, None)
                for other in islice((one for one in others if one.is_asleep), _PASSED_ON_TO):
                    other.signal()
                _signal_first(others)

    def would_find_nothing(self, waiter: Waiter, topics: set[str]) -> bool:
        """It then takes the place of the one that left, which would not have looked either."""
        now = time.monotonic()
        return all(self._empty.get(topic, {}).get(waiter.group, 0) > now for topic in topics)

    def wake(self, topics: Iterable[str]) -> None:
        for topic in topics:
            self._empty.pop(topic, None)
            for group in self._groups.get(topic, {}).values():
                _signal_first(group)

    def wake_all(self) -> None:
        self._empty.clear()
        for waiter in self.all:
            waiter.signal()

    def idle(self, topic: str) -> Iterator[Iterator[Waiter]]:
        """For each group, those that have found nothing and have had no reason to look again."""
        for group in self._groups.get(topic, {}).values():
            yield (one for one in group if one.is_asleep and not (one.is_signalled or one.reservation))


def _signal_first(group: Iterable[Waiter]) -> None:
    for waiter in islice(group, 1):
        waiter.signal()
