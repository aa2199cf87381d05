"""Sums over a sliding window."""

from collections import deque
from collections.abc import Iterable, Iterator

from chaos.checker.ledger import Event

_ROUNDING_SECONDS = 0.002


def totals(spends: Iterable[tuple[Event, int]], seconds: int) -> Iterator[tuple[Event, int]]:
    """Each event, with the sum of the window that it ends.

    The events' own times will do: of any within one window, the last to commit must have counted the rest.
    """
    window = deque[tuple[Event, int]]()
    for event, amount in sorted(spends, key=lambda spend: spend[0].at):
        window.append((event, amount))
        while window[0][0].at <= event.at - seconds + _ROUNDING_SECONDS:
            window.popleft()
        yield event, sum(amount for _, amount in window)
