"""What a queue's limits and a concurrency key leave room for. The gate counts both down as it dispatches."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from requal.contract import limits
from requal.contract.facts import Blocker
from requal.contract.tasks import Concurrency
from requal.contract.workspaces import QueueLimits
from requal.rules.blockers import blocked


@dataclass(slots=True)
class QueueUse:
    name: str
    limits: QueueLimits
    running: int
    dispatched: int
    """Within the window of its rate."""
    earliest: datetime
    """The dispatch that has to leave the window before there is room."""

    @property
    def free(self) -> int:
        capacity, rate = self.limits.capacity, self.limits.rate
        slots = limits.CAPACITY if capacity is None else capacity - self.running
        return min(slots, rate.max - self.dispatched) if rate else slots

    @property
    def rate_allows_at(self) -> datetime | None:
        """None while its rate has room."""
        rate = self.limits.rate
        if rate is None or self.dispatched < rate.max:
            return None
        return self.earliest + timedelta(seconds=rate.per_seconds)

    def blockers(self) -> Iterator[Blocker]:
        capacity, rate = self.limits.capacity, self.limits.rate
        if capacity is not None and self.running >= capacity:
            detail = f"Queue {self.name} is at its capacity of {capacity}, until running work ends."
            yield blocked("queue_at_capacity", "worker", detail, self.name)
        if rate and (at := self.rate_allows_at):
            detail = (
                f"Queue {self.name} has had its {rate.max} in {rate.per_seconds} s. "
                f"There is room again at {at:%Y-%m-%d %H:%M:%S} UTC."
            )
            yield blocked("queue_at_rate", "time", detail, self.name)

    def take(self) -> None:
        self.running += 1
        self.dispatched += 1


@dataclass(slots=True)
class KeyUse:
    running: int = 0
    strictest: int = limits.CAPACITY
    """The lowest limit of those that are running, so that a laxer newcomer breaks none."""

    def blockers(self, wanted: Concurrency) -> Iterator[Blocker]:
        if self.running >= (limit := min(wanted.limit, self.strictest)):
            detail = (
                f"The concurrency key {wanted.key!r} is at its limit of {limit}, until running work ends."
            )
            yield blocked("key_at_limit", "worker", detail, wanted.key)

    def take(self, wanted: Concurrency) -> None:
        self.running += 1
        self.strictest = min(self.strictest, wanted.limit)
