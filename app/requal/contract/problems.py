"""RFC 9457 problems, and every code that one can carry."""

from typing import Generic, Literal, NamedTuple

from pydantic import ConfigDict

from requal.contract.base import Answer, T
from requal.contract.facts import Blocker
from requal.contract.states import Ending


class ProblemType(NamedTuple):
    status: int
    title: str


PROBLEM_TYPES = {
    "unauthenticated": ProblemType(401, "The token is missing, unknown, expired or revoked"),
    "no_access": ProblemType(403, "The caller has no access to this workspace"),
    "role_required": ProblemType(403, "The caller lacks the role for this call"),
    "wrong_attempt": ProblemType(403, "The attempt is not the caller's"),
    "permission_exceeded": ProblemType(403, "The task's permission is above the caller's"),
    "self_review": ProblemType(403, "Nobody reviews their own report"),
    "self_approval": ProblemType(403, "Nobody decides their own request"),
    "not_an_approver": ProblemType(403, "Policy leaves this decision to other people"),
    "grant_scope": ProblemType(403, "The grant does not cover this recovery"),
    "delegation_scope": ProblemType(403, "The task's delegation does not cover this child"),
    "access_revoked": ProblemType(403, "The access behind the task no longer holds"),
    "policy_forbids": ProblemType(403, "Policy forbids this operation"),
    "gateway_only": ProblemType(403, "Only Requal sends to a connected target"),
    "wrong_schedule": ProblemType(403, "The schedule is not the caller's to run"),
    "not_found": ProblemType(404, "There is no such thing in this workspace"),
    "method_not_allowed": ProblemType(405, "The route does not take this method"),
    "already_exists": ProblemType(409, "The id or name is taken"),
    "already_decided": ProblemType(409, "The request has already been decided"),
    "changed_since_read": ProblemType(409, "The decision was made on a state that has since changed"),
    "illegal_move": ProblemType(409, "The present state does not allow this"),
    "limit_reached": ProblemType(409, "A stated count has been used up"),
    "budget_spent": ProblemType(409, "A budget that covers the task is spent"),
    "over_policy_limit": ProblemType(409, "The operation would go past a limit that policy sets"),
    "last_admin": ProblemType(409, "This would leave no admin who can sign in"),
    "key_in_use": ProblemType(409, "Another task holds the continuity key"),
    "channel_in_use": ProblemType(409, "A schedule delivers to the channel"),
    "revision_mismatch": ProblemType(409, "The task has changed since it was read"),
    "attempt_mismatch": ProblemType(409, "The task's latest attempt is not the expected one"),
    "not_dispatchable": ProblemType(409, "The gate refused the task"),
    "lease_lost": ProblemType(409, "The attempt has ended"),
    "task_stopping": ProblemType(409, "The task is being stopped"),
    "task_stale": ProblemType(409, "The task rests on a report that no longer holds"),
    "children_open": ProblemType(409, "The task has a child that has not ended"),
    "report_superseded": ProblemType(409, "The report is not the task's current one"),
    "grant_not_effective": ProblemType(409, "The grant is not in effect"),
    "dispatch_paused": ProblemType(409, "Requal is paused after a restore"),
    "commands_disabled": ProblemType(409, "The server does not run targets' commands"),
    "secret_key_required": ProblemType(409, "The server lacks the key that this needs"),
    "digest_mismatch": ProblemType(409, "The operation has other contents"),
    "key_reused": ProblemType(409, "An operation or a question has this key, with other contents"),
    "approval_required": ProblemType(409, "The operation has no valid approval"),
    "operation_denied": ProblemType(409, "The operation was denied"),
    "operation_in_flight": ProblemType(409, "The operation has been sent, and its result is due"),
    "operation_unknown": ProblemType(409, "The operation may have been applied"),
    "operation_settled": ProblemType(409, "The operation already has its result"),
    "operation_unsettled": ProblemType(409, "An unsettled operation stands in the way"),
    "operation_repeated": ProblemType(409, "The attempt has made this request before"),
    "not_connected": ProblemType(409, "The target has no connection of this kind"),
    "body_too_large": ProblemType(413, "The request body is too large"),
    "invalid_request": ProblemType(422, "The request is malformed or breaks a limit"),
    "usage_fell": ProblemType(422, "A running total of usage is below the last one"),
    "budget_above_parent": ProblemType(422, "The budget is above one that covers the task"),
    "unknown_task": ProblemType(422, "The request names a task that does not exist"),
    "unknown_channel": ProblemType(422, "The request names a channel that does not exist"),
    "unknown_secret": ProblemType(422, "The target names a secret that does not exist"),
    "dependency_cycle": ProblemType(422, "The prerequisites form a cycle"),
    "unsatisfiable_prerequisite": ProblemType(422, "The prerequisite could never be met"),
    "idempotency_key_reused": ProblemType(422, "The Idempotency-Key was used for another request"),
    "rate_limited": ProblemType(429, "The credential has made too many requests"),
    "internal_error": ProblemType(500, "Requal has a fault"),
    "not_installed": ProblemType(501, "The server lacks a package that this route needs"),
    "target_failed": ProblemType(502, "The target gave no answer that Requal can pass on"),
    "database_unavailable": ProblemType(503, "The database cannot be reached"),
    "overloaded": ProblemType(503, "Requal is too busy to answer in time"),
}


class FieldError(Answer):
    field: str
    message: str


class Problem(Answer):
    model_config = ConfigDict(json_schema_serialization_defaults_required=False)

    type: str = "about:blank"
    title: str
    status: int
    code: str
    """Stable: match on this."""
    detail: str
    """What went wrong, and what to do next."""
    blockers: list[Blocker] | None = None
    """With `not_dispatchable`."""
    errors: list[FieldError] | None = None
    """With `invalid_request`."""
    ending: Ending | None = None
    """With `lease_lost`."""
    operation_id: str | None = None
    """From the gateway: the operation that the request stands for."""


class ItemAnswer(Answer, Generic[T]):
    """What became of one item of a batch."""

    status: Literal["ok", "refused"]
    answer: T | None = None
    problem: Problem | None = None


class BatchAnswer(Answer, Generic[T]):
    items: list[ItemAnswer[T]]
    """In the order of the request's items."""
