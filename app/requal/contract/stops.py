"""Stopping a task, in two phases."""

from datetime import datetime
from typing import Self

from pydantic import Field, model_validator

from requal.contract import limits
from requal.contract.base import Answer, Diagnostic, Name, Reason, Request, example
from requal.contract.states import Confirmation


class StopRequest(Request):
    model_config = example(reason="Superseded by a newer request.")

    reason: Reason | None = None
    force: bool = False
    """For an approver: end the stop with no word from the worker. It then reads as unconfirmed."""

    @model_validator(mode="after")
    def _force_is_explained(self) -> Self:
        if self.force and self.reason is None:
            raise ValueError("a forced stop needs a reason")
        return self


class StopItem(StopRequest):
    model_config = example(task_id="dev", reason="Superseded by a newer request.")

    task_id: Name


class StopBatch(Request):
    items: list[StopItem] = Field(min_length=1, max_length=limits.BATCH_ITEMS)


class StopCheck(Request):
    model_config = example(reason="I logged in to build-7, and the process is gone.")

    reason: Reason
    """How you know that the work has ended."""


class StopConfirmation(Request):
    """Empty when the work has ended."""

    model_config = example()

    failed: bool = False
    """The work could not be ended. The task stays `stopping`."""
    error: Diagnostic | None = None


class Stop(Answer):
    requested_by: str
    requested_at: datetime
    reason: str | None
    due_at: datetime
    """Past this, a stop that is not confirmed opens an incident."""
    confirmation: Confirmation | None = None
    """How its own work is known to have ended. A parent then still waits for its descendants."""
    confirmed: bool = False
    """False while stopping, and for ever after a forced stop."""
    ended_at: datetime | None = None
    forced_by: str | None = None
    forced_reason: str | None = None
    checked_by: str | None = None
    """After a forced stop: the approver, or the worker itself, who has since seen that the work has ended."""
    checked_at: datetime | None = None
    checked_reason: str | None = None
    failure: str | None = None
    """What the worker said when it could not stop."""
    unsettled_operations: list[str] = []
    unconfirmed_attempts: list[str] = []
    """Attempts that ended with no word from their worker, which may therefore still be running."""

    @property
    def is_unchecked(self) -> bool:
        return self.confirmation == "forced" and self.checked_by is None
