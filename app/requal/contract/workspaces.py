"""Workspaces, their queues, and the pause that follows a restore."""

from datetime import datetime

from pydantic import AwareDatetime, Field

from requal.contract import limits
from requal.contract.base import Answer, Reason, Request, example


class WorkspaceSettings(Request):
    model_config = example(capacity=20)

    capacity: int | None = Field(default=None, ge=0, le=limits.CAPACITY)
    """How many tasks may be running or stopping at once; null for any number."""


class Workspace(Answer):
    name: str
    capacity: int | None
    occupied: int
    """Tasks that are running or stopping."""


class Explanation(Request):
    model_config = example(reason="The staging cluster is being rebuilt.")

    reason: Reason | None = None


class Resumption(Explanation):
    paused_at: AwareDatetime | None = Field(default=None, strict=False)
    """The `at` of the pause that you read. A later pause is not ended."""


class Pause(Answer):
    by: str
    at: datetime
    reason: str | None


class Queue(Answer):
    name: str
    paused: Pause | None
    waiting: int
    """Tasks in the inbox, blocked ones included."""
    running: int


class Restoration(Answer):
    paused: Pause | None
    """While it is set, nothing is dispatched and no operation begins, in any workspace."""
    attempts_ended: int = 0
    operations_marked_unknown: int = 0
