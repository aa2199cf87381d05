"""Listing and pausing queues, and looking after the tasks that wait in them."""

from requal.contract import limits
from requal.contract.base import Page
from requal.contract.errors import refusal
from requal.contract.workspaces import Explanation, Pause, Queue, Resumption
from requal.rules import decisions
from requal.rules.incidents import Symptom
from requal.rules.ledger import SERVICE
from requal.services.paging import Paging, page_of
from requal.services.runtime.callers import Caller
from requal.services.runtime.signals import Topics
from requal.services.runtime.work import Work
from requal.services.tasks import lifecycle
from requal.store.database.session import LOCK_OR_SKIP
from requal.store.queries import workspaces
from requal.store.tables.tasks import TaskRow
from requal.store.tables.workspaces import WorkspaceRow


async def search(work: Work, caller: Caller, paging: Paging) -> Page[Queue]:
    """Those that have work, or are paused."""
    caller.require_reader()
    counts = await workspaces.queue_counts(work.db)
    names = sorted(name for name in {*counts, *work.settings.paused_queues} if name > (paging.cursor or ""))
    return page_of([_show(work.settings, name, counts) for name in names], paging, lambda queue: queue.name)


async def pause(work: Work, caller: Caller, name: str, given: Explanation) -> Queue:
    caller.require("coordinator")
    workspace = await workspaces.lock(work.db)
    if name not in workspace.paused_queues:
        if len(workspace.paused_queues) >= limits.PAUSED_QUEUES:
            raise refusal("limit_reached", f"At most {limits.PAUSED_QUEUES} queues can be paused at once.")
        workspace.paused_queues[name] = Pause(by=caller.name, at=work.now, reason=given.reason)
        work.record(workspace, caller.name, "queue.paused", {"queue": name}, reason=given.reason)
    elif given.reason not in (None, workspace.paused_queues[name].reason):
        work.record(workspace, caller.name, "queue.noted", {"queue": name}, reason=given.reason)
    return _show(workspace, name, await workspaces.queue_counts(work.db, name))


async def resume(work: Work, caller: Caller, name: str, given: Resumption) -> Queue:
    caller.require("coordinator")
    workspace = await workspaces.lock(work.db)
    decisions.check_same_pause(f"Queue {name}", workspace.paused_queues.get(name), given)
    if workspace.paused_queues.pop(name, None):
        work.record(workspace, caller.name, "queue.resumed", {"queue": name}, reason=given.reason)
        work.topics.add(Topics.queue(work.workspace, name))
    return _show(workspace, name, await workspaces.queue_counts(work.db, name))


async def sweep_parked(work: Work, task_ids: list[str]) -> None:
    """A net under the hint: whatever unblocked a task, a claim meets it again before long."""
    for task in (await work.db.by_id(TaskRow, task_ids, LOCK_OR_SKIP)).values():
        task.parked_until = None
        work.db.save(task)


async def sweep_unclaimed(work: Work, task_ids: list[str]) -> None:
    for task in (await work.db.by_id(TaskRow, task_ids, LOCK_OR_SKIP)).values():
        if task.claimable and not task.unclaimed_noted:
            task.unclaimed_noted = True
            lifecycle.record(work, task, SERVICE, "task.unclaimed", {"queue": task.queue})
            cause = f"Nobody is serving queue {task.queue}"
            title = f"{task.assignee} is not serving queue {task.queue}" if task.assignee else cause
            work.symptoms.append(Symptom("unclaimed", "warning", cause, title, task.id))


def _show(workspace: WorkspaceRow, name: str, counts: dict[str, tuple[int, int]]) -> Queue:
    waiting, running = counts.get(name, (0, 0))
    return Queue(name=name, paused=workspace.paused_queues.get(name), waiting=waiting, running=running)
