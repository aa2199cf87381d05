"""Every reason why a task cannot be dispatched. On the wire a code is plain text, since more may come."""

from typing import Literal

from requal.contract.facts import Blocker, ClearedBy

Code = Literal[
    "prerequisite_unmet",
    "held",
    "awaiting_children",
    "awaiting_approval",
    "awaiting_answer",
    "awaiting_review",
    "operation_unknown",
    "needs_recovery",
    "access_revoked",
    "revision_changed",
    "assigned_elsewhere",
    "external_run",
    "already_active",
    "attempt_ending",
    "backoff",
    "not_before",
    "at_capacity",
    "queue_at_capacity",
    "queue_at_rate",
    "key_at_limit",
    "budget_spent",
    "queue_budget_spent",
    "workspace_budget_spent",
    "queue_paused",
    "dispatch_paused",
    "task_done",
    "task_stopping",
    "task_stopped",
]


def blocked(code: Code, cleared_by: ClearedBy, detail: str, subject: str | None = None) -> Blocker:
    return Blocker(code=code, detail=detail, cleared_by=cleared_by, subject=subject)
