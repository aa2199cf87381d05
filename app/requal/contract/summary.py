"""The summary: outcome, delivery and acceptance counted together, so that none can hide another."""

from datetime import datetime
from typing import Literal

from requal.contract.base import Answer
from requal.contract.states import AcceptanceVerdict, DeliveryVerdict, Light, Outcome, TaskState


class Tally(Answer):
    """The runs that have all of these in common."""

    state: TaskState
    outcome: Outcome | None
    delivery: DeliveryVerdict
    acceptance: AcceptanceVerdict
    concern: Literal["stalled", "stale", "unknown_operation"] | None
    unconfirmed: bool = False
    """Their stops were forced, and nobody has since seen that the work has ended."""
    count: int
    light: Light


class SlotCounts(Answer):
    ran: int = 0
    skipped: int = 0
    missed: int = 0


class Group(Answer):
    name: str
    light: Light
    """The worst of its tallies and slots."""
    runs: int
    tallies: list[Tally]
    """The worst first."""
    slots: SlotCounts | None = None
    """For a schedule."""


class Summary(Answer):
    """Tasks that changed since `since`, or are still open. A scheduled run counts in its queue too."""

    since: datetime
    as_of: datetime
    light: Light
    schedules: list[Group]
    queues: list[Group]
