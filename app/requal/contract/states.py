"""The contract's vocabularies. A request takes only these values; a later server may answer with more."""

from typing import Literal

Role = Literal["admin", "approver", "coordinator", "worker", "reviewer", "observer"]
Permission = Literal["read-only", "workspace-write", "full-access"]

TaskState = Literal["inbox", "active", "review", "done", "failed", "interrupted", "stopping", "stopped"]
Condition = Literal["reported", "succeeded", "accepted"]
ReviewMode = Literal["required", "waived"]
OnStall = Literal["incident", "interrupt"]
OnStale = Literal["hold", "rerun"]
AuthorityKind = Literal["creation", "retry_policy", "continuation", "review", "grant"]
ReportedOutcome = Literal["succeeded", "failed"]
Outcome = Literal["succeeded", "failed", "unknown"]
ErrorKind = Literal["exit", "timeout", "refusal", "exception"]
Ending = Literal["reported", "yielded", "lost", "deadline", "stalled", "recovered", "stopped", "restored"]
Confirmation = Literal["no_worker", "worker", "forced"]
Decision = Literal["accept", "reject"]

HealthStatus = Literal["pass", "warn", "fail"]
LivenessVerdict = Literal["idle", "progressing", "waiting", "stalled", "lost"]
EligibilityVerdict = Literal["eligible", "ineligible"]
DependenciesVerdict = Literal["satisfied", "waiting", "stale"]
DeliveryVerdict = Literal["not_required", "pending", "delivered", "suppressed", "failed", "unknown"]
AcceptanceVerdict = Literal["none", "pending", "accepted", "rejected", "waived"]

GrantState = Literal["pending", "effective", "denied", "revoked", "expired", "exhausted"]
RecoveryAction = Literal["redispatch", "reassign", "reopen"]

PolicyDecision = Literal["allow", "approve", "forbid"]
ApprovalState = Literal["awaiting_approval", "approved", "denied", "expired"]
SendOutcome = Literal["succeeded", "failed", "not_applied", "received", "unknown"]
SendState = Literal["in_flight", SendOutcome]
OperationState = Literal[ApprovalState, SendState]
Finding = Literal["applied", "in_progress", "not_found", "absent_final", "error"]
QuestionState = Literal["open", "answered", "expired"]

IncidentState = Literal["detected", "acknowledged", "closed"]
Severity = Literal["info", "warning", "critical"]
IncidentKind = Literal[
    "lost",
    "stalled",
    "deadline",
    "failure",
    "unknown_operation",
    "undelivered_result",
    "undelivered_alert",
    "overdue_stop",
    "stale_result",
    "missed_run",
    "unclaimed",
    "budget_spent",
    "delegation_limit",
    "blocked",
]
WorkerState = Literal["busy", "idle", "gone"]

DeliveryMode = Literal["channel", "worker", "suppressed", "not_required"]
DeliveryKind = Literal["result", "alert", "notice", "wake", "test"]
DeliveryState = Literal["pending", "delivered", "suppressed", "failed", "unknown"]
ReceiptOutcome = Literal["delivered", "failed", "unknown"]
ChannelKind = Literal["webhook", "apprise"]
ChannelTopic = Literal["incidents", "grants", "approvals", "questions", "reviews"]
EndpointStatus = Literal["untried", "working", "broken"]

ScheduleKind = Literal["create", "expect"]
Overlap = Literal["skip", "allow"]
SlotState = Literal["ran", "skipped", "missed"]
Light = Literal["green", "yellow", "red"]
