"""An attempt's three clocks, read against the database's time."""

from datetime import datetime
from typing import Literal, Protocol

from requal.contract.states import Ending, LivenessVerdict, TaskState
from requal.contract.stops import Stop


class Clocks(Protocol):
    lease_expires_at: datetime
    stall_at: datetime | None
    deadline_at: datetime
    waiting_on: list[str]
    ending: Ending | None
    confirmed: bool


class TaskFacts(Protocol):
    state: TaskState
    release_id: str | None
    stop: Stop | None


_IDLE: tuple[LivenessVerdict, str] = "idle", "No attempt is running."
_UNHEARD_FROM: dict[Ending | None, tuple[LivenessVerdict, str]] = {
    "lost": ("lost", "Its lease lapsed with no heartbeat. What it did is unknown."),
    "deadline": ("lost", "It ran past its deadline. What it did is unknown."),
    "restored": ("lost", "It was running when the database was backed up. What it did is unknown."),
    "stalled": ("stalled", "It was interrupted, since its progress marker stopped changing."),
}


def lapse(attempt: Clocks, now: datetime) -> Literal["lost", "deadline"] | None:
    """The clock that ran out first, if one has."""
    if now < min(attempt.lease_expires_at, attempt.deadline_at):
        return None
    return "lost" if attempt.lease_expires_at < attempt.deadline_at else "deadline"


def ending(attempt: Clocks, now: datetime) -> Ending | None:
    """How the attempt has ended, whether or not a sweep has written that down; None while it is live."""
    return attempt.ending or lapse(attempt, now)


def is_stalled(attempt: Clocks, now: datetime) -> bool:
    return attempt.stall_at is not None and attempt.stall_at <= now and not attempt.waiting_on


def verdict(
    task: TaskFacts, awaits_person: bool, attempt: Clocks | None, now: datetime
) -> tuple[LivenessVerdict, str]:
    if task.state == "inbox" and awaits_person:
        return "waiting", "It has yielded until a person decides, and holds no worker."
    if attempt is None:
        return _IDLE
    if task.stop and task.stop.confirmation == "forced":
        if task.stop.is_unchecked:
            return "lost", "Its stop was forced, with no word from its worker. The work may still be running."
        return "idle", f"Its stop was forced, and {task.stop.checked_by} has seen that the work has ended."
    if ended := ending(attempt, now):
        # A task that was withdrawn from the inbox has moved on from its last attempt.
        is_current = task.state == "stopping" or (task.release_id and task.state in ("active", "interrupted"))
        if is_current and ended in _UNHEARD_FROM:
            return _UNHEARD_FROM[ended]
        unheard = "No attempt holds it. The last one's worker has not said that its work has ended."
        return _IDLE if attempt.confirmed else ("idle", unheard)
    if attempt.waiting_on:
        return "waiting", "It is alive, and waits for a person."
    if is_stalled(attempt, now):
        return "stalled", "It still heartbeats, but its progress marker has stopped changing."
    return "progressing", "Its lease is live, and its stall clock has not run out."
