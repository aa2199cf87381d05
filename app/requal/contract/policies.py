"""Policy: which operations may go ahead, need people, or are forbidden."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import Field, model_validator

from requal.contract import limits
from requal.contract.base import Answer, Arguments, Expression, Label, Name, Request, example
from requal.contract.states import PolicyDecision


class PolicyLimitRequest(Request):
    max: Annotated[int | float, Field(ge=0, le=limits.LIMIT_AMOUNT)]
    """The most that `of` may add up to."""
    of: Expression = "1"
    """What one operation spends."""
    per_seconds: int = Field(ge=1, le=limits.LIMIT_WINDOW_SECONDS)
    """The length of the sliding window."""
    by: Expression | None = None
    """Each of its values has a sum of its own."""


class PolicyLimit(Answer):
    max: int | float
    of: str
    per_seconds: int
    by: str | None


class PolicyRequest(Request):
    model_config = example(target="staging*", action="deploy", decision="allow")

    name: Name | None = None
    """Replaces the rule of this name. A rule with none is known by its patterns and its condition."""
    target: Label = "*"
    """A name, in which `*` stands for any text."""
    action: Label = "*"
    when: Expression | None = None
    """In CEL, over `target`, `action`, `arguments`, `task` and `principal`."""
    decision: PolicyDecision
    approvals: int = Field(default=1, ge=1, le=limits.APPROVALS)
    """How many different people must approve."""
    approvers: list[Name] = Field(default_factory=list, max_length=limits.APPROVERS)
    """Principals and groups. With none, any approver will do."""
    limit: PolicyLimitRequest | None = None
    """Past it, an `allow` needs approval and an `approve` is refused."""

    @model_validator(mode="after")
    def _has_no_idle_part(self) -> Self:
        if self.decision == "forbid" and self.limit:
            raise ValueError("a forbid takes no limit; put the limit on an approve, which is refused past it")
        if (self.approvals > 1 or self.approvers) and self.decision != "approve" and not self.limit:
            raise ValueError("approvals and approvers need an approve, or an allow with a limit")
        return self


class Policy(Answer):
    id: str
    name: str | None = None
    target: str
    action: str
    when: str | None = None
    decision: PolicyDecision
    approvals: int = 1
    approvers: list[str] = []
    limit: PolicyLimit | None = None
    set_by: str
    set_at: datetime


class AppliedRule(Answer):
    """A rule as it stood, and what it made of one request."""

    id: str
    name: str | None
    decision: PolicyDecision
    """`approve` for an `allow` that is past its limit."""
    approvals: int
    approvers: list[str]
    missing: int = 0
    """How many approvals it still lacks."""
    note: str | None = None
    """What went wrong with its condition, or how its limit stands."""


class Judgement(Answer):
    decision: PolicyDecision
    over_policy_limit: bool
    """It would be refused, whoever approved it."""
    rules: list[AppliedRule]
    """Those that decide. With none, one approver does."""
    needs: str | None
    """The approvals that it would need, in words."""


class PolicyExplanation(Judgement):
    other_rules: list[AppliedRule]
    """Those whose patterns fit but that do not decide. Each `note` says why."""


class PolicyDraft(Request):
    set: list[PolicyRequest] = Field(default_factory=list, max_length=limits.POLICIES)
    """Rules to take as set. Nothing is changed."""
    delete: list[Name] = Field(default_factory=list, max_length=limits.POLICIES)
    """Names or ids of rules to take as deleted."""


class PolicyTest(PolicyDraft):
    model_config = example(target="payments", action="POST /v1/refunds", arguments={"body": {"amount": 900}})

    target: Label
    action: Label
    arguments: Arguments = Field(default_factory=dict)
    task_id: Name | None = None
    """Without it, a condition that reads `task` errs."""
    principal: Name | None = None
    """The proposer. By default, you."""


class PolicyPreviewRequest(PolicyDraft):
    model_config = example(set=[{"target": "prod", "decision": "forbid"}], operations=200)

    operations: int = Field(default=200, ge=1, le=limits.PREVIEWED_OPERATIONS)
    """How many of the latest operations to judge."""


class PolicyChange(Answer):
    operation_id: str
    task_id: str
    target: str
    action: str
    before: Judgement
    """Under today's rules."""
    after: Judgement


class PolicyPreview(Answer):
    examined: int
    complete: bool
    """False if the time ran out before the latest were reached."""
    changes: list[PolicyChange]
