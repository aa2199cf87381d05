"""What a child's end, or its opening again, does to the tasks above it."""

from requal.rules.dependencies import has_ended
from requal.rules.ledger import SERVICE
from requal.services.runtime.work import Work
from requal.services.tasks import dependencies, lifecycle
from requal.store.database.session import LOCK
from requal.store.queries import dependencies as edge_store
from requal.store.tables.tasks import TaskRow


async def follow(work: Work, changed: list[TaskRow], causes: dict[str, str]) -> list[TaskRow]:
    """One step up. Returns the parents that it changed."""
    children = {task.id: task for task in changed if task.parent and task.ended != has_ended(task)}
    if not children:
        return []
    parents = await work.db.by_id(TaskRow, [child.parent or "" for child in children.values()], LOCK)
    for child in children.values():
        child.ended = not child.ended
        parents[child.parent or ""].open_children += -1 if child.ended else 1
        work.db.save(child)
    for edge in await edge_store.to_parents(work.db, list(children)):
        dependencies.follow(work, edge, parents[edge.task_id], children[edge.upstream_id], causes)
    for parent in parents.values():
        work.db.save(parent)
        lifecycle.end_stop_if_clear(work, parent, SERVICE)
        if lifecycle.waive_if_clear(work, parent):
            lifecycle.record(work, parent, SERVICE, "task.waived", {"report_id": parent.report_id})
    return list(parents.values())
