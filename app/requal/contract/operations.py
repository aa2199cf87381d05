"""Operations: external side effects, for which approved, recorded and happened are three facts."""

from datetime import datetime
from typing import Any, Literal

from pydantic import AwareDatetime, Field

from requal.contract import limits
from requal.contract.base import (
    Answer,
    Arguments,
    Counter,
    Diagnostic,
    Label,
    Name,
    Reason,
    Request,
    Result,
    WaitSeconds,
    example,
)
from requal.contract.policies import AppliedRule
from requal.contract.reports import Error, ErrorReport
from requal.contract.states import (
    ApprovalState,
    Finding,
    OperationState,
    ReportedOutcome,
    SendOutcome,
    SendState,
)
from requal.contract.workspaces import Explanation

SEND_WAIT_SECONDS = 20
_ATTEMPT = "att_0198c2f4a1b27c3d9e5f60718293a4b5"


class Proposal(Request):
    model_config = example(key="deploy-412", target="prod", action="deploy", arguments={"build": 412})

    key: Label
    """Yours to choose, and the same in every attempt."""
    target: Label
    action: Label
    arguments: Arguments = Field(default_factory=dict)


class _Decision(Request):
    send: Counter | None = None
    """The operation's `send` as you read it. If it has been sent since, the decision is refused."""


class Approval(_Decision):
    model_config = example(digest="sha256:" + "5d" * 32, send=0)

    digest: Label
    """Of the operation that you read. Any other is refused."""
    target_set_at: AwareDatetime | None = Field(default=None, strict=False)
    """As you read it, even if null. If the target has since been set or removed, the approval is refused."""
    ttl_seconds: int = Field(default=limits.DAY, ge=1, le=limits.APPROVAL_TTL_SECONDS)
    reason: Reason | None = None


class Denial(_Decision, Explanation):
    model_config = example(send=0, reason="Not during the freeze.")

    approval: ApprovalState | None = None
    """As you read it: `approved` takes an approval back. With `send`, the default is `awaiting_approval`."""


class Resolution(_Decision):
    model_config = example(send=1, outcome="not_applied", reason="The deploy log shows no such request.")

    outcome: Literal["succeeded", "failed", "not_applied"]
    reason: Reason
    result: Result = None
    state: OperationState | None = None
    """As you read it. If the target has since said that it has the request, the decision is refused."""


class Begin(Request):
    model_config = example(attempt_id=_ATTEMPT)

    attempt_id: Name


class SendRequest(Begin):
    wait_seconds: WaitSeconds = SEND_WAIT_SECONDS
    """How long to wait for an approval, or for a send that is in flight."""


class SendResult(Begin):
    model_config = example(attempt_id=_ATTEMPT, send=1, outcome="succeeded", result={"release": "r-88"})

    send: Counter
    outcome: SendOutcome
    result: Result = None
    error: ErrorReport | Diagnostic | None = None
    retry_after_seconds: int | None = Field(default=None, ge=1, le=limits.DAY)
    """The pause that the target asked for. No send begins until it is over."""


class Lookup(Begin):
    model_config = example(attempt_id=_ATTEMPT, send=1, finding="not_found")

    send: Counter
    finding: Finding
    outcome: ReportedOutcome = "succeeded"
    """With `applied`: how it went."""
    result: Result = None
    """With `applied`: the receipt."""


class Send(Answer):
    number: int
    state: SendState
    attempt_id: str | None
    """Null for a send that a restore may have erased."""
    idempotency_key: str
    begun_at: datetime
    error: Error | None = None
    retry_at: datetime | None = None
    """The end of the pause that the target asked for."""


class LookupRecord(Answer):
    finding: Finding
    send: int
    by: str
    at: datetime
    times: int = 1
    """How many lookups in a row found this."""


class GivenApproval(Answer):
    by: str
    reason: str | None
    expires_at: datetime


class OperationSummary(Answer):
    id: str
    task_id: str
    key: str
    target: str
    action: str
    digest: str
    state: OperationState
    decided_by: str | None = None
    """Null when policy decided."""
    decision_reason: str | None = None
    resolution_reason: str | None = None


class Operation(OperationSummary):
    attempt_id: str
    """The attempt that last proposed it."""
    arguments: Any
    proposed_by: list[str]
    created_at: datetime
    updated_at: datetime
    approval: ApprovalState
    """Apart from `state`, since an operation that has been sent may need a new approval to be replayed."""
    approval_expires_at: datetime | None
    rules: list[AppliedRule] = []
    """The rules of policy that decided it, as they stood."""
    approvals: list[GivenApproval] = []
    needs: str | None = None
    """While it awaits approval: how many more it needs, and from whom, in words."""
    target_set_at: datetime | None = None
    """While it awaits approval: when its target, which says where it will go, was last set."""
    send: int
    """The latest send's number; 0 before the first."""
    idempotency_key: str | None
    """What the latest send gives to the target."""
    sends: list[Send]
    lookups: list[LookupRecord]
    replayable: bool = False
    """Unknown, but the target is replay-safe and its window is open: `begin` may be called again."""
    retry_after_seconds: float | None = None
    """What is left of the pause that the target asked for."""
    result: Any
    error: Error | None
    resolved_by: str | None
