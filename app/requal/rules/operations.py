"""An operation's identity, its state, and whether it may be sent."""

import hashlib
import math
import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Protocol

from requal.contract import limits
from requal.contract.documents import canonical, digest
from requal.contract.errors import refusal
from requal.contract.operations import Proposal
from requal.contract.states import ApprovalState, OperationState
from requal.rules import approvals, decisions, sends
from requal.rules.approvals import ApprovalRecord
from requal.rules.policies import Ruling
from requal.rules.sends import SendRecord

# The key of a model's tool call: what it does, and which repeat of that it is.
TOOL_CALL_KEY = re.compile(r"tool:([0-9a-f]{32}):([0-9]{1,9})")
# How the key starts of an operation that the gateway made of a request.
GATEWAY_KEY_PREFIX = "gateway:"


class OperationFacts(Protocol):
    id: str
    approval: ApprovalState
    decided_by: str | None
    decision_reason: str | None
    resolution_reason: str | None
    approval_expires_at: datetime | None
    approvals: list[ApprovalRecord]
    proposed_by: list[str]
    state: OperationState
    resolved_by: str | None
    sends: list[SendRecord]


def derived_id(prefix: str, task_uid: str, key: str) -> str:
    """The same in every attempt, and after a restore that lost the record."""
    return f"{prefix}_{hashlib.sha256(f'{task_uid} {key}'.encode()).hexdigest()[:32]}"


def digest_of(proposal: Proposal) -> str:
    return digest(canonical([proposal.target, proposal.action, _whole_numbers(proposal.arguments)]))


def _whole_numbers(value: Any) -> Any:
    # JavaScript cannot tell 1.0 from 1, so the digest must not either.
    if isinstance(value, dict):
        return {key: _whole_numbers(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_whole_numbers(member) for member in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def approval_at(operation: OperationFacts, now: datetime) -> ApprovalState:
    expires_at = operation.approval_expires_at
    if operation.approval == "approved" and expires_at is not None and expires_at <= now:
        return "expired"
    return operation.approval


def state_of(approval: ApprovalState, history: Sequence[SendRecord]) -> OperationState:
    effect = sends.effect_of(history)
    if effect is None or (effect == "not_applied" and approval in ("awaiting_approval", "denied")):
        return approval
    return effect


def describe(operation: OperationFacts) -> str:
    """Its state, with the people who brought it there."""
    words = f"it is {operation.state}"
    if operation.decided_by and operation.approval in ("approved", "denied"):
        words += f", {operation.decided_by} {operation.approval} it"
    return words + (f", {operation.resolved_by} last resolved it" if operation.resolved_by else "")


def check_same_send(operation: OperationFacts, seen: int | None) -> None:
    if seen not in (None, latest := len(operation.sends)):
        how = f"its latest send is {latest}, not {seen}, and {describe(operation)}"
        raise decisions.changed(f"Operation {operation.id}", how)


def quote(reason: str | None) -> str:
    """A person's reason, to follow a refusal's last sentence."""
    return f" The reason given: {reason}" if reason else ""


def check_unsent(operation: OperationFacts, replay_window_seconds: int | None, now: datetime) -> None:
    """Refuse unless a send now cannot make a second effect."""
    effect, name = sends.effect_of(operation.sends), f"Operation {operation.id}"
    if effect == "unknown" and not sends.may_replay(operation.sends, replay_window_seconds, now):
        advice = "Submit a lookup that finds it, or have an approver resolve it."
        raise refusal("operation_unknown", f"{name} may have been applied. {advice}")
    if effect == "in_flight":
        raise refusal("operation_in_flight", f"{name} has begun. Record that send's result.")
    if effect == "received":
        raise refusal("operation_in_flight", f"{name} is with its target. Follow it up with a lookup.")
    if effect in ("succeeded", "failed"):
        raise refusal(
            "operation_settled",
            f"{name} has {effect}. Use its stored result.{quote(operation.resolution_reason)}",
        )
    if len(operation.sends) >= limits.SENDS_PER_OPERATION:
        raise refusal("limit_reached", f"{name} has had the {len(operation.sends)} sends that it may.")
    if retry_at := sends.retry_at(operation.sends, now):
        seconds = math.ceil((retry_at - now).total_seconds())
        raise refusal(
            "limit_reached", f"{name} has a target that asked for a pause. Wait {seconds} s, or yield."
        )


def check_allowed(
    operation: OperationFacts, ruling: Ruling, sender: str, destination: str | None, now: datetime
) -> None:
    name = f"Operation {operation.id}"
    if ruling.decision == "forbid":
        raise refusal("policy_forbids", f"{name} is forbidden by policy. Only an admin can change that.")
    if ruling.exceeded and (operation.approval != "denied" or operation.decided_by is None):
        raise refusal(
            "over_policy_limit", f"{name} is not sent. {ruling.objection} Do not split or reword it."
        )
    if operation.approval == "denied":
        raise refusal(
            "operation_denied", f"{name} was denied. Do not send it.{quote(operation.decision_reason)}"
        )
    if operation.approval == "awaiting_approval":
        needs = approvals.needs(approvals.tally(ruling.rules, operation.approvals))
        raise refusal("approval_required", f"{name} awaits {needs}. Wait, or yield until it is decided.")
    if not is_approved_for(operation, ruling, sender, destination, now):
        raise refusal("approval_required", f"{name} has no approval that still holds. Propose it again.")


def is_approved_for(
    operation: OperationFacts, ruling: Ruling, sender: str, destination: str | None, now: datetime
) -> bool:
    if approval_at(operation, now) != "approved" or ruling.decision == "forbid":
        return False
    given = approvals.holding(operation.approvals, [*operation.proposed_by, sender], destination, now)
    return ruling.decision == "allow" or approvals.suffice(ruling.rules, given)
