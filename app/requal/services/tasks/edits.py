"""Changing a task that is in the inbox."""

from typing import Any

from requal.contract.documents import size_in_bytes
from requal.contract.errors import not_found, refusal
from requal.contract.tasks import Prerequisite, Task, TaskEdit
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.services.tasks import allowances, dependencies, lifecycle, own_limits, propagation, views
from requal.store.database.session import LOCK
from requal.store.queries import dependencies as edge_store
from requal.store.queries import trees
from requal.store.tables.dependencies import EdgeRow
from requal.store.tables.tasks import PayloadRow, TaskRow


async def edit(work: Work, caller: Caller, task_id: str, revision: int, change: TaskEdit) -> Task:
    caller.require("coordinator")
    if change.prerequisites:
        await dependencies.lock_graph(work)
    tree = await trees.lock_with_descendants(work.db, [task_id]) if change.delegation else {}
    tasks = await work.db.by_id(
        TaskRow, [task_id, *(wanted.task for wanted in change.prerequisites or [])], LOCK
    )
    if (task := tasks.get(task_id)) is None:
        raise not_found("task", task_id)
    edges = (await edge_store.of_tasks(work.db, [task]))[task.id]
    _check_editable(caller, task, edges, revision)

    given, resumes = change.model_fields_set, _raises_reached_limit(task, change)
    data = {
        field: getattr(change, field)
        for field in sorted(given - {"input", "prerequisites", *own_limits.EDITED})
    }
    for field, value in data.items():
        setattr(task, field, value)
    written: dict[str, Any] = {}
    if given & own_limits.EDITED:
        own_limits.edit(work, task, change)
        bounds, written = own_limits.describe(task)
        data |= bounds
    if change.delegation:
        data["delegation"] = change.delegation.model_dump()
    if "input" in given:
        task.input_bytes = 0 if change.input is None else size_in_bytes(change.input)
        work.db.save(PayloadRow(workspace=work.workspace, task_id=task.id, kind="input", value=change.input))
    if change.prerequisites is not None:
        await dependencies.unlink(work, task, [edge for edge in edges if not (edge.grant_id or edge.child)])
        data["prerequisites"] = dependencies.describe(await _link(work, task, change.prerequisites, tasks))

    task.revision += 1
    task.unclaimed_noted = False
    title = data.pop("title", None)
    data["fields"] = sorted(given)
    lifecycle.record(work, task, caller.name, "task.edited", data, title=title, input=change.input, **written)
    if resumes:
        await allowances.resume_refused(work, caller, task, tree.values())
        await propagation.propagate(work)
    await work.flush()
    return await views.task(work, task)


def _raises_reached_limit(task: TaskRow, change: TaskEdit) -> bool:
    old, new = task.delegation, change.delegation
    if not (task.delegation_noted and old and new):
        return False
    return new.max_tasks > old.max_tasks or new.max_depth > old.max_depth


def _check_editable(caller: Caller, task: TaskRow, edges: list[EdgeRow], revision: int) -> None:
    caller.require_level(task.permission)
    if task.state != "inbox":
        raise refusal("illegal_move", f"Task {task.id!r} is {task.state}, and is edited only in the inbox.")
    # Otherwise an edit would be a way round a grant's scope.
    if (task.attempt or any(edge.grant_id for edge in edges)) and not caller.may("admin"):
        raise refusal(
            "role_required", f"Task {task.id!r} has a release or a hold, so only an admin edits it."
        )
    if task.revision != revision:
        raise refusal(
            "revision_mismatch",
            f"Task {task.id!r} is at revision {task.revision}, not {revision}. Read it again.",
        )


async def _link(
    work: Work, task: TaskRow, prerequisites: list[Prerequisite], known: dict[str, TaskRow]
) -> list[EdgeRow]:
    dependencies.check_prerequisites(task, prerequisites, known)
    await dependencies.refuse_cycle(work, {task.id: [wanted.task for wanted in prerequisites]})
    return [dependencies.link(work, task, known[wanted.task], wanted) for wanted in prerequisites]
