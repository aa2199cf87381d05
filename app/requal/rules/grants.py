"""What a grant allows."""

from datetime import datetime
from typing import Protocol

from requal.contract.errors import refusal
from requal.contract.grants import Pin
from requal.contract.states import GrantState, RecoveryAction


class GrantFacts(Protocol):
    id: str
    state: GrantState
    grantee: str
    tasks: list[Pin]
    actions: list[RecoveryAction]
    expires_at: datetime | None


def state_at(grant: GrantFacts, now: datetime) -> GrantState:
    """The grant's state, whether or not a sweep has recorded its expiry."""
    if grant.state == "effective" and grant.expires_at is not None and grant.expires_at <= now:
        return "expired"
    return grant.state


def check_spendable(grant: GrantFacts, spender: str, now: datetime) -> None:
    if grant.grantee != spender:
        raise refusal("grant_scope", f"Grant {grant.id} is {grant.grantee}'s. Request one of your own.")
    if (state := state_at(grant, now)) != "effective":
        advice = "Wait for an approver." if state == "pending" else "Request a new one."
        raise refusal("grant_not_effective", f"Grant {grant.id} is {state}. {advice}")


def check_scope(grant: GrantFacts, task_id: str, revision: int, action: RecoveryAction) -> None:
    pinned = next((pin.revision for pin in grant.tasks if pin.task == task_id), None)
    if pinned is None:
        beyond = f"does not cover task {task_id!r}"
    elif action not in grant.actions:
        beyond = f"allows {', '.join(grant.actions)}, not {action}"
    elif pinned != revision:
        beyond = f"covers revision {pinned} of {task_id!r}, which is now at {revision}"
    else:
        return
    raise refusal("grant_scope", f"Grant {grant.id} {beyond}. Request one that fits.")
