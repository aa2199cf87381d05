"""Requesting, deciding and revoking recovery grants. Tasks are locked before the grant, always."""

from requal.contract.base import Page
from requal.contract.errors import Refused, refusal
from requal.contract.grants import Grant, GrantFilter, GrantRequest, Hold, HoldLift, Pin, Scope
from requal.contract.states import GrantState
from requal.contract.workspaces import Explanation
from requal.rules import decisions
from requal.rules import grants as rules
from requal.rules.ledger import SERVICE
from requal.services.access import principals
from requal.services.paging import Paging
from requal.services.recovery import holds
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.services.tasks import lifecycle
from requal.store.database.session import LOCK, LOCK_OR_SKIP
from requal.store.queries import grants as store
from requal.store.tables.grants import GrantRow
from requal.store.tables.incidents import IncidentRow
from requal.store.tables.tasks import TaskRow

_TERMS = GrantRequest.model_fields.keys() - {"reason"}


def show(work: Work, grant: GrantRow) -> Grant:
    return Grant.model_validate({**vars(grant), "state": rules.state_at(grant, work.now)})


async def request(work: Work, caller: Caller, given: GrantRequest) -> Grant:
    return show(work, await create(work, caller, given))


async def create(work: Work, caller: Caller, given: GrantRequest) -> GrantRow:
    caller.require("coordinator")
    grantee = given.grantee or caller.name
    await principals.require_role_of(work, grantee, "coordinator")
    if given.incident_id:
        await work.db.require(IncidentRow, given.incident_id)
    pins = await _pins(work, given)
    grant = GrantRow.of(
        given,
        id=work.new_id("grt"),
        workspace=work.workspace,
        grantee=grantee,
        requested_by=caller.name,
        tasks=pins,
        actions=list(dict.fromkeys(given.actions)),
        scope=given.scope and Scope.model_validate(given.scope),
        max_uses=given.max_uses or len(pins) or rules.STANDING_USES,
        max_uses_per_task=given.max_uses_per_task or (rules.STANDING_USES_PER_TASK if given.scope else None),
        automatic=list(dict.fromkeys(given.automatic)),
        holds=[Hold.model_validate(hold) for hold in given.holds],
        created_at=work.now,
    )
    held = await holds.lock_tasks(work, grant.holds)
    await holds.check(work, grant.holds, held)
    work.db.add(grant)
    work.record(grant, caller.name, "grant.requested", grant.model_dump(include=_TERMS), reason=grant.reason)
    if caller.may("admin"):
        _take_effect(work, grant, held, caller.name, None)
    return grant


async def approve(work: Work, caller: Caller, grant_id: str, given: Explanation) -> Grant:
    caller.require("approver")
    held = await holds.lock_tasks(work, (await work.db.require(GrantRow, grant_id)).holds)
    grant = await _lock_pending(work, caller, grant_id)
    await holds.check(work, grant.holds, held)
    _take_effect(work, grant, held, caller.name, given.reason)
    return show(work, grant)


async def deny(work: Work, caller: Caller, grant_id: str, given: Explanation) -> Grant:
    caller.require("approver")
    grant = await _lock_pending(work, caller, grant_id)
    _decide(work, grant, "denied", caller.name, given.reason)
    work.record(grant, caller.name, "grant.denied", {}, reason=given.reason)
    return show(work, grant)


async def revoke(work: Work, caller: Caller, grant_id: str, given: Explanation) -> Grant:
    """Even a spent grant: what it recovered and no worker has yet claimed is interrupted."""
    caller.require("approver", "coordinator")
    grant = await work.db.require(GrantRow, grant_id)
    if caller.name not in (grant.requested_by, grant.grantee):
        caller.require("approver")
    tasks = await work.db.by_id(TaskRow, [pin.task for pin in grant.tasks], LOCK)
    grant = await work.db.require(GrantRow, grant_id, LOCK)
    if grant.state == "denied":
        raise _already_decided(work, grant)
    if grant.state == "revoked":
        if decisions.would_lose_note(grant.revoked_by, grant.revocation_reason, caller.name, given.reason):
            raise _already_decided(work, grant)
        return show(work, grant)
    grant.state, grant.revoked_by = "revoked", caller.name
    grant.revoked_at, grant.revocation_reason = work.now, given.reason
    work.record(grant, caller.name, "grant.revoked", {}, reason=given.reason)
    # Which tasks a standing grant has recovered is sure only under its lock.
    for task in await store.lock_undispatched(work.db, grant.id) if grant.scope else tasks.values():
        if task.state == "inbox" and task.authority_id == grant.id:
            lifecycle.move(work, task, "withdraw")
            lifecycle.record(work, task, caller.name, "task.withdrawn", {"grant_id": grant.id})
    return show(work, grant)


async def lift_holds(work: Work, caller: Caller, grant_id: str, given: HoldLift) -> Grant:
    caller.require("approver")
    grant = await work.db.require(GrantRow, grant_id)
    tasks = await work.db.by_id(TaskRow, [hold.task for hold in grant.holds], LOCK)
    grant = await work.db.require(GrantRow, grant_id, LOCK)
    standing = [hold for hold in grant.holds if hold.lifted_by is None and given.task in (None, hold.task)]
    if grant.expires_at is None or not standing:  # a grant that never took effect placed none
        lifters = {
            hold.lifted_by for hold in grant.holds if hold.lifted_by and given.task in (None, hold.task)
        }
        first = f" It was lifted by {', '.join(sorted(lifters))}." if lifters else ""
        raise refusal("illegal_move", f"Grant {grant.id} has no such hold in force.{first}")
    for hold in standing:
        if hold.task in tasks:
            await holds.lift(work, grant, hold, tasks[hold.task], caller.name)
    work.record(
        grant, caller.name, "grant.holds_lifted", {"tasks": [h.task for h in standing]}, reason=given.reason
    )
    return show(work, grant)


async def get(work: Work, caller: Caller, grant_id: str) -> Grant:
    caller.require_reader()
    return show(work, await work.db.require(GrantRow, grant_id))


async def search(work: Work, caller: Caller, wanted: GrantFilter, paging: Paging) -> Page[Grant]:
    caller.require_reader()
    rows, cursor = await store.page(work.db, wanted, paging)
    return Page(items=[show(work, row) for row in rows], next_cursor=cursor)


async def sweep_expired(work: Work, grant_ids: list[str]) -> None:
    for grant in (await work.db.by_id(GrantRow, grant_ids, LOCK_OR_SKIP)).values():
        if grant.state != rules.state_at(grant, work.now):
            grant.state = "expired"
            work.record(grant, SERVICE, "grant.expired", {})


async def _pins(work: Work, given: GrantRequest) -> list[Pin]:
    wanted = dict(
        (item, None) if isinstance(item, str) else (item.task, item.revision) for item in given.tasks
    )
    tasks = await work.db.by_id(TaskRow, wanted)
    for task_id, revision in wanted.items():
        if task_id not in tasks:
            raise refusal("unknown_task", f"The grant names {task_id!r}, which does not exist.")
        if revision not in (None, present := tasks[task_id].revision):
            raise refusal("revision_mismatch", f"Task {task_id!r} is at revision {present}. Read it again.")
    return [Pin(task=task_id, revision=tasks[task_id].revision) for task_id in wanted]


async def _lock_pending(work: Work, caller: Caller, grant_id: str) -> GrantRow:
    grant = await work.db.require(GrantRow, grant_id, LOCK)
    if grant.requested_by == caller.name:
        raise refusal(
            "self_approval", f"{caller.name} requested this grant. Another approver must decide it."
        )
    if grant.state != "pending":
        raise _already_decided(work, grant)
    return grant


def _already_decided(work: Work, grant: GrantRow) -> Refused:
    name, state = f"Grant {grant.id}", rules.state_at(grant, work.now)
    if state == "revoked":
        return decisions.already(name, state, grant.revoked_by, grant.revoked_at)
    decision = state if state == "denied" else f"{state}: it was approved"
    return decisions.already(name, decision, grant.decided_by, grant.decided_at)


def _decide(work: Work, grant: GrantRow, state: GrantState, approver: str, reason: str | None) -> None:
    grant.state, grant.decided_by, grant.decided_at, grant.decision_reason = state, approver, work.now, reason


def _take_effect(
    work: Work, grant: GrantRow, held: dict[str, TaskRow], approver: str, reason: str | None
) -> None:
    _decide(work, grant, "effective", approver, reason)
    grant.expires_at = work.after(grant.ttl_seconds)
    work.record(grant, approver, "grant.approved", {"grantee": grant.grantee}, reason=reason)
    holds.place(work, grant, held, approver)
