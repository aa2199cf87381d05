"""A person's decision binds to what they saw, and whoever comes second is told who was first."""

from datetime import datetime

from requal.contract.errors import Refused, refusal
from requal.contract.workspaces import Pause, Resumption


def signed(by: str | None, at: datetime | None = None) -> str:
    """The end of a sentence that says who decided, and when."""
    return (f" by {by}" if by else "") + (f" at {at:%Y-%m-%d %H:%M:%S} UTC" if at else "")


def already(subject: str, state: str, by: str | None, at: datetime | None = None) -> Refused:
    return refusal("already_decided", f"{subject} is already {state}{signed(by, at)}. Nothing was changed.")


def changed(subject: str, how: str) -> Refused:
    return refusal("changed_since_read", f"{subject} has changed since you read it: {how}. Read it again.")


def would_lose_note(first_by: str | None, first_note: str | None, by: str, note: str | None) -> bool:
    """A repeat that adds nothing succeeds, so that a script can be run twice."""
    return note is not None and (by, note) != (first_by, first_note)


def check_same_pause(subject: str, pause: Pause | None, given: Resumption) -> None:
    if pause and given.paused_at not in (None, pause.at):
        raise changed(subject, f"it was paused again{signed(pause.by, pause.at)}")
