"""The contract's vocabularies. A request takes only these values; a later server may answer with more."""

from typing import Literal

Role = Literal["admin", "approver", "coordinator", "worker", "reviewer", "observer"]
"""
- An `admin` may do everything in every workspace, and manages principals, policy, targets and channels.
- An `approver` decides operations, grants and questions, forces stops, and raises a task's limits.
- A `coordinator` creates, stops and recovers tasks, requests grants, and manages queues and schedules.
- A `worker` claims tasks, and acts on its own attempts.
- A `reviewer` accepts or rejects reports.
- An `observer` only reads, which every role may.
"""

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
# The kinds of incident that running a task again can mend.
AutomaticKind = Literal["lost", "stalled", "deadline", "failure"]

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
"""
- `lost`: a lease ran out.
- `stalled`: an attempt stopped making progress.
- `deadline`: an attempt took too long.
- `failure`: a task failed with no retry or rework left, or an automatic grant suspended itself.
- `unknown_operation`: nobody knows whether an operation happened.
- `undelivered_result`, `undelivered_alert`: a message did not arrive, or may not have.
- `overdue_stop`: a stop has failed, or was not confirmed in time.
- `stale_result`: work became stale, and will not rerun by itself.
- `missed_run`: a schedule's run did not start.
- `unclaimed`: a task has been ready for five minutes, and no worker serves it.
- `budget_spent`: a spent budget holds up work.
- `delegation_limit`: a child was refused for `max_tasks` or `max_depth`.
- `blocked`: a child waits for a stopped task, or a report's judges have all ended with no verdict.

`failure`, `stale_result`, `unclaimed`, `delegation_limit` and `blocked` start as warnings, and so do the
first three kinds when no person needs to recover the task. The rest, and a suspended grant, are critical.

An incident mends once its cause has passed for every task that it struck. For the first four kinds, that
is when the task succeeds or is known to have stopped, or a later run of its schedule succeeds. A stall also
mends on progress, an undelivered result when it is suppressed or a later run's arrives, and a missed run
when the next one starts.
"""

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
