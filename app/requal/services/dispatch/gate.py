"""The one gate. Every dispatch, pulled or pushed, first or recovered, passes here in one transaction:

    authority → reconcile attempt, lease and assignee → activate → bind prerequisites → commit → wake

The caller holds the task's lock. Nobody is woken from here: the assignment leaves after the commit.
"""

from typing import NamedTuple

from requal.contract import tokens
from requal.contract.attempts import Claim, NamedClaim
from requal.contract.errors import refusal
from requal.contract.releases import Authority, Binding
from requal.rules import dependencies, eligibility
from requal.services.dispatch.context import DispatchContext
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.services.tasks import lifecycle
from requal.store.tables.attempts import AttemptRow
from requal.store.tables.releases import ReleaseRow
from requal.store.tables.tasks import TaskRow


class Dispatched(NamedTuple):
    task: TaskRow
    attempt: AttemptRow
    release: ReleaseRow
    token: str


def dispatch(
    work: Work, context: DispatchContext, task: TaskRow, claimant: Caller, claim: NamedClaim
) -> Dispatched:
    authority = authorise(context, task, claimant, claim)
    attempt, token = reconcile(work, task, claimant, claim)
    activate(work, context, task, attempt)
    bindings = bind(context, task)
    unreported = [
        child.id for edge, child in context.prerequisites(task) if not dependencies.is_bound(edge, child)
    ]
    return Dispatched(
        task, attempt, write_release(work, task, attempt, authority, bindings, unreported), token
    )


def authorise(context: DispatchContext, task: TaskRow, claimant: Caller, claim: NamedClaim) -> Authority:
    """The only step that refuses, and it changes nothing."""
    own = eligibility.claimant_blockers(task, claimant.name, by_name=not isinstance(claim, Claim))
    if blockers := [*context.blockers(task), *own]:
        more = f" ({len(blockers) - 1} more in blockers.)" if len(blockers) > 1 else ""
        detail = f"Task {task.id!r} cannot be dispatched. {blockers[0].detail}{more}"
        raise refusal("not_dispatchable", detail, blockers=blockers)
    return task.authority


def reconcile(work: Work, task: TaskRow, claimant: Caller, claim: NamedClaim) -> tuple[AttemptRow, str]:
    """The task's one live attempt, with its three clocks started. A unique index refuses a second."""
    attempt_id = work.new_id("att")
    token = tokens.attempt_token(attempt_id, claimant.mint_secret())
    attempt = AttemptRow(
        id=attempt_id,
        workspace=work.workspace,
        task_id=task.id,
        number=task.attempt + 1,
        release_id=work.new_id("rel"),
        queue=task.queue,
        claimant=claimant.name,
        node=claim.node,
        session_id=claim.session_id,
        token_hash=tokens.hash_token(token),
        lease_seconds=task.lease_seconds,
        stall_seconds=task.stall_seconds,
        started_at=work.now,
        heartbeat_at=work.now,
        lease_expires_at=work.after(task.lease_seconds),
        stall_at=work.after(task.stall_seconds) if task.stall_seconds else None,
        deadline_at=work.after(task.deadline_seconds),
    )
    work.db.add(attempt)
    return attempt, token


def activate(work: Work, context: DispatchContext, task: TaskRow, attempt: AttemptRow) -> None:
    lifecycle.move(work, task, "dispatch")
    task.attempt, task.attempt_id, task.release_id = attempt.number, attempt.id, attempt.release_id
    task.outcome = task.error = task.review_id = task.ending_due_at = None
    task.acceptance, task.stale = "none", False
    if task.external:  # after a yield, only the one who ran it can go on with it
        task.assignee = attempt.claimant
    if context.free_slots is not None:
        context.free_slots -= 1
    context.headroom.take(work, task, attempt)


def bind(context: DispatchContext, task: TaskRow) -> list[Binding]:
    # `Binding` takes no null report or hash, so a prerequisite that is not met fails the transaction.
    return [
        Binding.model_validate(
            {
                "task": upstream.id,
                "condition": edge.condition,
                "grant_id": edge.grant_id,
                "revision": upstream.revision,
                "attempt": upstream.attempt,
                "report_id": upstream.report_id,
                "review_id": upstream.review_id if upstream.acceptance == "accepted" else None,
                "event_seq": upstream.proof_seq,
                "event_hash": upstream.proof_hash,
            }
        )
        for edge, upstream in context.prerequisites(task)
        if dependencies.is_bound(edge, upstream)
    ]


def write_release(
    work: Work,
    task: TaskRow,
    attempt: AttemptRow,
    authority: Authority,
    bindings: list[Binding],
    unreported_children: list[str],
) -> ReleaseRow:
    release = ReleaseRow(
        id=attempt.release_id,
        workspace=work.workspace,
        task_id=task.id,
        attempt=attempt.number,
        revision=task.revision,
        authority=authority,
        access_id=task.access_id,
        bindings=bindings,
        created_at=work.now,
    )
    work.db.add(release)
    data = {
        "release_id": release.id,
        "attempt_id": attempt.id,
        "attempt": attempt.number,
        "authority": {"kind": authority.kind, "id": authority.id},
        "access_id": task.access_id,
        "bindings": [binding.model_dump() for binding in bindings],
    }
    if unreported_children:
        data["unreported_children"] = unreported_children
    lifecycle.record(
        work, task, attempt.claimant, "task.released", data, node=attempt.node, session_id=attempt.session_id
    )
    return release
