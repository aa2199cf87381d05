"""Recovery in one step: work out what each task needs, make a grant that fits, and spend it."""

from collections.abc import Mapping

from requal.contract import limits
from requal.contract.documents import canonical, digest
from requal.contract.errors import Refused, refusal
from requal.contract.grants import GrantRequest
from requal.contract.recoveries import Recovery, RecoveryPlan, RecoveryPlanRequest, RecoveryStep, Skipped
from requal.contract.states import RecoveryAction
from requal.rules import grants as rules
from requal.services.dispatch.context import DispatchContext, load_context
from requal.services.recovery import grants, recoveries
from requal.services.recovery.incidents import require_counts
from requal.services.recovery.recoveries import LockedTasks
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.store.database.session import LOCK
from requal.store.queries import grants as grant_store
from requal.store.queries import incidents
from requal.store.tables.grants import GrantRow
from requal.store.tables.incidents import IncidentRow
from requal.store.tables.tasks import TaskRow

# Of all that can block a task in the inbox, a recovery mends only these.
_MENDED_BY_RECOVERY = {"access_revoked", "revision_changed"}


async def carry_out(work: Work, caller: Caller, given: RecoveryPlanRequest) -> RecoveryPlan:
    caller.require("coordinator")
    wanted, more = await _wanted(work, given)
    return await _carry_out(work, caller, given, await LockedTasks.lock(work, list(wanted)), wanted, more)


async def carry_out_for_each(
    work: Work, caller: Caller, given: RecoveryPlanRequest, counts: Mapping[str, int]
) -> RecoveryPlan:
    """Recover several incidents, each at the count that was read and under a grant of its own.

    A task that several have struck goes with the first. The plan names the last grant.
    """
    caller.require("coordinator")
    await require_counts(work, caller, counts)
    shares: dict[str, dict[str, bool]] = {}
    taken: set[str] = set()
    whole = RecoveryPlan(grant=None, applied=False, steps=[], skipped=[])
    for id_ in counts:
        affected = await incidents.affected_tasks(work.db, id_, limits.BATCH_ITEMS + 1)
        own = [
            task_id for task_id, still_needs_it in affected.items() if still_needs_it and task_id not in taken
        ]
        room = limits.BATCH_ITEMS - len(taken)
        shares[id_], whole.more = dict.fromkeys(own[:room], True), whole.more or len(own) > room
        taken.update(shares[id_])
    locked = await LockedTasks.lock(work, list(taken))
    for id_, wanted in shares.items():
        plan = await _carry_out(work, caller, given.model_copy(update={"incident_id": id_}), locked, wanted)
        whole.steps += plan.steps
        whole.skipped += plan.skipped
        if plan.grant:
            whole.grant, whole.applied = plan.grant, plan.applied
    return whole


async def _carry_out(
    work: Work,
    caller: Caller,
    given: RecoveryPlanRequest,
    locked: LockedTasks,
    wanted: dict[str, bool],
    more: bool = False,
) -> RecoveryPlan:
    grant = await work.db.require(GrantRow, given.grant_id, LOCK) if given.grant_id else None
    if grant:
        rules.check_spendable(grant, caller.name, work.now)

    plan = RecoveryPlan(grant=None, applied=False, steps=[], skipped=[], more=more)
    context = await load_context(work, [locked.tasks[id_] for id_ in wanted if id_ in locked.tasks], None)
    for task_id, still_needs_it in wanted.items():
        try:
            task = locked.task(task_id)
            is_as_seen = still_needs_it and given.expected_attempt in (None, task.attempt)
            action = _action(context, task, given.assignee, is_as_seen)
            if grant:
                _check_covered(locked, grant, task, action, len(plan.steps))
            caller.require_level(task.permission)
            locked.reserve(task, action)
        except Refused as refused:
            plan.skipped.append(Skipped(task_id=task_id, code=refused.code, detail=refused.problem.detail))
        else:
            plan.steps.append(RecoveryStep(task_id=task_id, action=action, expected_attempt=task.attempt))

    if plan.steps and not given.dry_run:
        grant = grant or await grants.create(work, caller, _grant_that_fits(plan.steps, given))
        plan.applied = grant.state == "effective"
        for step in plan.steps if plan.applied else []:
            assignee = given.assignee if step.action == "reassign" else None
            recovery = Recovery(grant_id=grant.id, assignee=assignee, **step.model_dump(exclude={"task_id"}))
            recoveries.spend(work, caller, locked, grant, locked.task(step.task_id), recovery)
        plan.grant = grants.show(work, grant)
    return plan


async def _wanted(work: Work, given: RecoveryPlanRequest) -> tuple[dict[str, bool], bool]:
    """Each task, with whether it still is as it was found; and whether there are more that are."""
    if given.tasks:
        return dict.fromkeys(given.tasks, True), False
    if given.incident_id:
        await work.db.require(IncidentRow, given.incident_id)
        affected = await incidents.affected_tasks(work.db, given.incident_id, limits.BATCH_ITEMS + 1)
        more = len(affected) > limits.BATCH_ITEMS and affected.popitem()[1]
        return affected, more
    grant = await work.db.require(GrantRow, given.grant_id or "")
    if grant.scope:
        found = await grant_store.lock_awaiting(work.db, grant, limits.BATCH_ITEMS + 1)
        return {task.id: True for task in found[: limits.BATCH_ITEMS]}, len(found) > limits.BATCH_ITEMS
    tasks = await work.db.by_id(TaskRow, [pin.task for pin in grant.tasks])
    recovered = {task.id for task in tasks.values() if task.authority_id == grant.id}
    if grant.actions == ["reopen"] and len(recovered) == len(tasks):  # each has had its turn
        recovered = {task.id for task in tasks.values() if task.state not in ("review", "done")}
    return {pin.task: pin.task not in recovered for pin in grant.tasks}, False


def _action(
    context: DispatchContext, task: TaskRow, assignee: str | None, still_needs_it: bool
) -> RecoveryAction:
    if not still_needs_it:
        raise refusal(
            "attempt_mismatch",
            f"Task {task.id!r} has moved on: it is now {task.state}, at attempt {task.attempt}.",
        )
    if task.state in ("review", "done"):
        return "reopen"
    if assignee is not None:
        return "reassign"
    blockers = {blocker.code for blocker in context.eligibility_blockers(task)}
    if task.state == "inbox" and not blockers & _MENDED_BY_RECOVERY:
        raise refusal("illegal_move", f"Task {task.id!r} is already in the inbox, and needs no recovery.")
    return "redispatch"


def _check_covered(
    locked: LockedTasks, grant: GrantRow, task: TaskRow, action: RecoveryAction, planned_uses: int
) -> None:
    rules.check_scope(grant, task, action, locked.uses_of(grant, task).uses)
    if grant.uses + planned_uses >= grant.max_uses:
        raise refusal("grant_not_effective", f"Grant {grant.id} has no use left for {task.id!r}.")


def _grant_that_fits(steps: list[RecoveryStep], given: RecoveryPlanRequest) -> GrantRequest:
    return GrantRequest(
        reason=given.reason or "",
        tasks=[step.task_id for step in steps],
        actions=sorted({step.action for step in steps}),
        incident_id=given.incident_id,
        require_review=given.require_review,
    )


def digest_of(plan: RecoveryPlan) -> str:
    return digest(canonical([step.model_dump() for step in plan.steps]))


async def carry_out_previewed(
    work: Work, caller: Caller, given: RecoveryPlanRequest, counts: Mapping[str, int], previewed: str
) -> RecoveryPlan:
    """Do what a person was shown, or nothing. `counts` names the incidents, if they chose several."""
    plan = await (
        carry_out_for_each(work, caller, given, counts) if counts else carry_out(work, caller, given)
    )
    if digest_of(plan) != previewed:  # raising rolls the recovery back
        raise refusal(
            "attempt_mismatch", "The tasks have changed since the preview, so nothing was done. Look again."
        )
    return plan
