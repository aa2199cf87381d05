"""Child tasks, which an attempt creates on its task's access and within what was delegated to it."""

from collections import Counter

from requal.contract import limits
from requal.contract.documents import canonical, digest
from requal.contract.errors import Refused, refusal
from requal.contract.tasks import TaskBatch, Tasks, TaskSpec
from requal.rules import delegations, permissions
from requal.rules.delegations import Excess
from requal.rules.incidents import Symptom
from requal.services.attempts import fencing
from requal.services.attempts.fencing import Held
from requal.services.limits import budgets
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.services.tasks import creation, dependencies, lifecycle, views
from requal.services.tasks.creation import Existing
from requal.store.queries import dependencies as edge_store
from requal.store.queries import principals, trees
from requal.store.tables.attempts import AttemptRow
from requal.store.tables.principals import AccessRow
from requal.store.tables.tasks import TaskRow


async def create(work: Work, caller: Caller, attempt_id: str, batch: TaskBatch) -> Tasks | Refused:
    """All or none. A limit's refusal is returned rather than raised, so that its incident is committed."""
    attempt = await work.db.require(AttemptRow, attempt_id)
    caller.require_own(attempt.id, attempt.claimant)
    parent = await work.db.require(TaskRow, attempt.task_id)
    asked, digests = _identified(parent, batch.tasks)
    waits_outside = any(wanted.task not in digests for spec in asked for wanted in spec.prerequisites)
    if waits_outside:
        await dependencies.lock_graph(work)
    await work.db.lock_names(trees.lock_name(parent))

    before = await _created_before(work, parent, digests)
    specs = [spec for spec in asked if spec.id not in before]
    existing = await Existing.lock(work, specs)
    held = await fencing.lock_own(work, caller, attempt_id)
    fencing.require_working(work, held)
    shown = await views.tasks(work, list(before.values()))
    if specs:
        lineage = await trees.lock_lineage(work.db, held.task)
        bounds = delegations.bounds(lineage)
        specs = [_in_queue(spec, bounds[0].queues[0]) for spec in specs]
        for bound in bounds:
            if excess := delegations.excess(bound, len(specs)):
                return _refuse_at_limit(work, held, lineage, excess)
            for spec in specs:
                delegations.check_scope(bound, spec)
        if waits_outside:
            await _check_upstreams(work, held.task, specs, existing)
        rows = await _rows(work, held, specs, digests)
        await budgets.check_under(work, parent.id, [row.budget for row in rows])
        delegated = {"attempt_id": attempt.id, "release_id": attempt.release_id}
        added = creation.add_graph(work, existing, rows, specs, parent=parent.id, delegated=delegated)
        shown |= {task.id: task for task in added}
        _count(work, lineage, len(rows))
    return Tasks(tasks=[shown[spec.id or ""] for spec in asked])


def _identified(parent: TaskRow, specs: list[TaskSpec]) -> tuple[list[TaskSpec], dict[str, str]]:
    """The specs, each with an id, and their digests by id. One with no id is known by its contents."""
    identified, digests = [], {}
    alike: Counter[str] = Counter()
    for spec in specs:
        contents = digest(canonical(spec.model_dump(mode="json", exclude_defaults=True)))
        alike[contents] += 1
        id_ = spec.id or f"tsk_{digest(f'{parent.uid} {contents} {alike[contents]}')[-32:]}"
        if id_ in digests:
            raise refusal("invalid_request", f"Two tasks of the batch have the id {id_!r}.")
        identified.append(spec.model_copy(update={"id": id_}))
        digests[id_] = contents
    return identified, digests


async def _created_before(work: Work, parent: TaskRow, digests: dict[str, str]) -> dict[str, TaskRow]:
    found = await work.db.by_id(TaskRow, digests)
    own = {id_: task for id_, task in found.items() if task.parent == parent.id}
    for id_, task in own.items():
        if task.spec_digest != digests[id_]:
            raise refusal(
                "already_exists",
                f"Task {parent.id!r} already has a child {id_!r}, with other contents. "
                "Leave it out to keep that one, or choose another id.",
            )
    return own


def _in_queue(spec: TaskSpec, default: str) -> TaskSpec:
    return spec if "queue" in spec.model_fields_set else spec.model_copy(update={"queue": default})


def _refuse_at_limit(work: Work, held: Held, lineage: list[TaskRow], excess: Excess) -> Refused:
    task, attempt = held
    top = next(ancestor for ancestor in lineage if ancestor.id == excess.task_id)
    if task.limited_attempt_id != attempt.id or not top.delegation_noted:
        task.limited_attempt_id, top.delegation_noted = attempt.id, True
        work.db.save(top)
        data = {"attempt_id": attempt.id, "task": top.id, "limit": excess.limit, "value": excess.value}
        lifecycle.record(work, task, attempt.claimant, "task.children_refused", data)
        work.symptoms.append(
            Symptom("delegation_limit", "warning", top.uid, str(excess), task.id, attempt.id, about=top.id)
        )
    return refusal("limit_reached", f"No child was created. Go on with those that there are. {excess}")


async def _check_upstreams(work: Work, parent: TaskRow, specs: list[TaskSpec], existing: Existing) -> None:
    """A child reads what it waits for, so it may wait only for its own tree, or for what its parent does."""
    waits = {spec.id or "": [wanted.task for wanted in spec.prerequisites] for spec in specs}
    await dependencies.refuse_cycle(work, {parent.id: list(waits), **waits})
    inherited = {edge.upstream_id for edge in (await edge_store.of_tasks(work.db, [parent]))[parent.id]}
    for upstream in existing.upstreams.values():
        if upstream.root != (parent.root or parent.id) and upstream.id not in inherited:
            raise refusal(
                "delegation_scope",
                f"A child waits only for tasks of its own tree, or for its parent's prerequisites. "
                f"{upstream.id!r} is neither.",
            )
    for spec in specs:
        if spec.judges in existing.upstreams and existing.upstreams[spec.judges].parent != parent.id:
            raise refusal("delegation_scope", f"A child judges only a sibling, and {spec.judges!r} is none.")


async def _rows(work: Work, held: Held, specs: list[TaskSpec], digests: dict[str, str]) -> list[TaskRow]:
    parent, attempt = held
    if parent.children + len(specs) > limits.CHILDREN:
        raise refusal(
            "limit_reached", f"A task can have {limits.CHILDREN} children. Let some of them have the rest."
        )
    access = (await principals.access_by_id(work.db, [parent.access_id]))[parent.access_id]
    if not permissions.backs(access, parent.permission):
        raise refusal("access_revoked", f"The access behind {parent.id!r} can no longer create tasks.")
    for spec in specs:
        _check_powers(parent, access, spec)
    return [
        creation.new_row(
            work,
            spec,
            attempt.claimant,
            parent.access_id,
            permission=spec.permission or permissions.default_snapshot(parent.permission),
            parent=parent.id,
            root=parent.root or parent.id,
            depth=parent.depth + 1,
            trace_id=parent.trace_id,
            spec_digest=digests[spec.id or ""],
        )
        for spec in specs
    ]


def _check_powers(parent: TaskRow, access: AccessRow, spec: TaskSpec) -> None:
    """A child can do nothing that its parent could not."""
    if spec.permission and not permissions.covers(parent.permission, spec.permission):
        raise refusal(
            "permission_exceeded",
            f"A child cannot have the level {spec.permission}: its parent has {parent.permission}.",
        )
    if spec.judges and not permissions.has_role(access, "reviewer"):
        raise refusal(
            "role_required",
            f"A child can judge only if {access.principal}, on whose access it stands, is a reviewer.",
        )
    if spec.delivery and spec.delivery.channel not in (None, parent.delivery and parent.delivery.channel):
        raise refusal("delegation_scope", "A child delivers to no other channel than its parent does.")


def _count(work: Work, lineage: list[TaskRow], added: int) -> None:
    lineage[0].children += added
    lineage[0].open_children += added
    for task in lineage:
        task.descendants += added
        work.db.save(task)
