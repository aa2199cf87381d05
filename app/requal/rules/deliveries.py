"""When to try a delivery again, and what it amounts to."""

from datetime import datetime
from typing import Protocol

from requal.contract import limits
from requal.contract._headers import retry_after_seconds
from requal.contract.deliveries import DeliveryPlan
from requal.contract.states import DeliveryKind, DeliveryState, DeliveryVerdict

WAKE_TRIES = 5


class DeliveryFacts(Protocol):
    state: DeliveryState
    channel: str | None
    worker: str | None
    tries: int
    receipt_due_at: datetime | None
    error: str | None
    reason: str | None


def may_have_arrived(status: int) -> bool:
    """Whether an answer other than 2xx leaves open that the receiver took the message.

    A 303 or a 409 may speak of a message that it has. The rest come from a gateway that lost sight of it.
    """
    return status in (303, 409, 499, 502, 504) or status >= 520


def wait_seconds(kind: DeliveryKind, tries: int, retry_after: str, now: datetime) -> float:
    """Our own backoff, or what the receiver asked for if that is longer, up to a day."""
    return max(_backoff_seconds(kind, tries), min(retry_after_seconds(retry_after, now), limits.DAY))


def _backoff_seconds(kind: DeliveryKind, tries: int) -> int:
    """A wake races its attempt's lease, and so has only seconds."""
    return 1 << (tries - 1) if kind == "wake" else min(5 << 2 * (tries - 1), limits.HOUR)


def state_at(delivery: DeliveryFacts, now: datetime) -> DeliveryState:
    """An overdue receipt reads `unknown`, whether or not a sweep has written that down."""
    return "unknown" if delivery.receipt_due_at and delivery.receipt_due_at <= now else delivery.state


def verdict(
    plan: DeliveryPlan | None, delivery: DeliveryFacts | None, stopped: bool, now: datetime
) -> tuple[DeliveryVerdict, str]:
    if delivery is not None:
        state = state_at(delivery, now)
        return state, _detail(delivery, state)
    if plan is None or plan.mode == "not_required":
        return "not_required", "Its result need not reach anyone."
    if plan.mode == "suppressed":
        return "suppressed", f"Nobody is to be told: {plan.reason}"
    if stopped:
        return "not_required", "It was stopped, and left its worker no result to deliver."
    return "pending", "It has no result to deliver yet."


def _detail(delivery: DeliveryFacts, state: DeliveryState) -> str:
    way = f"channel {delivery.channel}" if delivery.channel else f"its worker, {delivery.worker}"
    why = f": {delivery.error}" if delivery.error else "."
    return {
        "pending": f"Its result is on its way through {way}" + (why if why == "." else f". Last try{why}"),
        "delivered": f"Its result was delivered through {way}.",
        "suppressed": f"Nobody was told: {delivery.reason}",
        "failed": f"Its result was not delivered through {way}{why}",
        "unknown": f"Nothing shows that its result was delivered through {way}{why}",
    }[state]
