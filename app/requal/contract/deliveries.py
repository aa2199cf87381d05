"""Deliveries: whether a result, an alert or a wake reached anyone."""

from datetime import datetime
from typing import Any, Self

from pydantic import Field, model_validator

from requal.contract.base import Answer, Diagnostic, Label, Name, Reason, Request, example
from requal.contract.states import DeliveryKind, DeliveryMode, DeliveryState, ReceiptOutcome


class DeliveryChoice(Request):
    """How a task's result is to reach someone."""

    model_config = example(channel="ops")

    mode: DeliveryMode = "channel"
    """`channel`: Requal sends it. `worker`: the worker sends it, and posts a receipt."""
    channel: Name | None = None
    reason: Reason | None = None
    """Why nobody is to be told. Only, and always, with `suppressed`."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if (self.mode == "channel") != (self.channel is not None):
            raise ValueError("give either a channel, or the mode worker, suppressed or not_required")
        if (self.mode == "suppressed") != (self.reason is not None):
            raise ValueError("the mode suppressed needs a reason, and no other mode takes one")
        return self


class DeliveryPlan(Answer):
    mode: DeliveryMode
    channel: str | None = None
    reason: str | None = None


class Receipt(Request):
    """What became of a result that its worker sent by itself."""

    model_config = example(outcome="delivered", reference="message 1718")

    outcome: ReceiptOutcome
    reference: Label | None = None
    """The receiving system's name for the message."""
    error: Diagnostic | None = None


class Redelivery(Request):
    model_config = example(channel="ops")

    channel: Name | None = None
    """Send it here instead. Needed for a result that had no channel."""
    state: DeliveryState | None = None
    """As you read it. If somebody has dealt with it since, it is not sent again."""


class Suppression(Request):
    model_config = example(reason="Read out at the stand-up.")

    reason: Reason
    state: DeliveryState | None = None
    """As you read it. If somebody has dealt with it since, it is not given up."""


class DeliveryFilter(Request):
    model_config = {"strict": False}  # these arrive as text, in a query string

    state: list[DeliveryState] = Field(default=[], max_length=5)
    kind: DeliveryKind | None = None
    channel: Name | None = None
    task_id: Name | None = None
    incident_id: Name | None = None


class DeliveryRecord(Answer):
    id: str
    """Also its `webhook-id`, the same on every try."""
    kind: DeliveryKind
    type: str
    """The message's type, such as `task.succeeded` or `incident.detected`."""
    title: str
    state: DeliveryState
    channel: str | None
    worker: str | None
    """Whom a wake is for, or who owes the receipt."""
    task_id: str | None
    attempt_id: str | None
    report_id: str | None
    incident_id: str | None
    tries: int
    next_try_at: datetime | None
    receipt_due_at: datetime | None
    """With no receipt by then, it is `unknown`."""
    error: str | None
    """Why the latest try failed."""
    reason: str | None
    """Why it is suppressed."""
    reference: str | None
    created_at: datetime
    settled_at: datetime | None


class Message(Answer):
    """The body of every webhook."""

    type: str
    timestamp: datetime
    """When it happened. The header `webhook-timestamp` says when it was sent."""
    workspace: str
    title: str
    text: str
    url: str | None
    """Its page in the console."""
    data: dict[str, Any]
    """For `task.assigned`, an `Assignment`."""
