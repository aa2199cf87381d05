"""Listing, limiting and pausing queues, and looking after the tasks that wait in them."""

from requal.contract import limits
from requal.contract.base import Page
from requal.contract.errors import refusal
from requal.contract.workspaces import Explanation, Pause, Queue, QueueLimits, QueueSettings, Resumption
from requal.rules import decisions
from requal.rules.budgets import Amounts, for_ledger, spent
from requal.rules.incidents import Symptom
from requal.rules.ledger import SERVICE
from requal.services.limits import headroom, usage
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
    """Those that have work or limits, or are paused."""
    caller.require_reader()
    counts = await workspaces.queue_counts(work.db)
    known, used = (
        {*counts, *work.settings.paused_queues, *work.settings.queue_limits},
        await usage.today(work),
    )
    names = sorted(name for name in known if name > (paging.cursor or ""))
    found = [_show(work.settings, name, counts, used[name]) for name in names]
    return page_of(found, paging, lambda queue: queue.name)


async def get(work: Work, caller: Caller, name: str) -> Queue:
    caller.require_reader()
    return await _one(work, work.settings, name)


async def configure(work: Work, caller: Caller, name: str, given: QueueSettings) -> Queue:
    caller.require("coordinator")
    workspace = await workspaces.lock(work.db)
    before = workspace.queue_limits.get(name, QueueLimits())
    wanted = workspace.queue_limits[name] = QueueLimits.model_validate(given)
    if wanted == QueueLimits():
        del workspace.queue_limits[name]
    if len(workspace.queue_limits) > limits.LIMITED_QUEUES:
        raise refusal("limit_reached", f"At most {limits.LIMITED_QUEUES} queues can have limits.")
    data = {**wanted.model_dump(), "queue": name, "budget": for_ledger(wanted.budget)}
    work.record(workspace, caller.name, "queue.configured", data)
    if wanted.budget != before.budget and (
        reached := spent("queue", name, wanted.budget, (await usage.today(work))[name], work.now.date())
    ):
        work.symptoms.append(reached.symptom())
    work.topics.add(Topics.queue(work.workspace, name))
    return await _one(work, workspace, name)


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
    return await _one(work, workspace, name)


async def resume(work: Work, caller: Caller, name: str, given: Resumption) -> Queue:
    caller.require("coordinator")
    workspace = await workspaces.lock(work.db)
    decisions.check_same_pause(f"Queue {name}", workspace.paused_queues.get(name), given)
    if workspace.paused_queues.pop(name, None):
        work.record(workspace, caller.name, "queue.resumed", {"queue": name}, reason=given.reason)
        work.topics.add(Topics.queue(work.workspace, name))
    return await _one(work, workspace, name)


async def sweep_parked(work: Work, task_ids: list[str]) -> None:
    """Each has reached its time; or whatever may have unblocked it, a claim is to meet it again."""
    for task in (await work.db.by_id(TaskRow, task_ids, LOCK_OR_SKIP)).values():
        task.parked_until = None
        work.db.save(task)


async def sweep_unclaimed(work: Work, task_ids: list[str]) -> None:
    tasks = list((await work.db.by_id(TaskRow, task_ids, LOCK_OR_SKIP)).values())
    room = await headroom.measure(work, tasks, lock=False)
    for task in tasks:
        if room.blockers(task):  # it lacks more than a worker
            task.ready_at = work.now
            work.db.save(task)
        elif task.claimable and not task.unclaimed_noted:
            task.unclaimed_noted = True
            lifecycle.record(work, task, SERVICE, "task.unclaimed", {"queue": task.queue})
            cause = f"Nobody is serving queue {task.queue}"
            title = f"{task.assignee} is not serving queue {task.queue}" if task.assignee else cause
            work.symptoms.append(Symptom("unclaimed", "warning", cause, title, task.id))


async def _one(work: Work, workspace: WorkspaceRow, name: str) -> Queue:
    counts = await workspaces.queue_counts(work.db, name)
    return _show(workspace, name, counts, (await usage.today(work))[name])


def _show(workspace: WorkspaceRow, name: str, counts: dict[str, tuple[int, int]], used: Amounts) -> Queue:
    waiting, running = counts.get(name, (0, 0))
    return Queue(
        **vars(workspace.queue_limits.get(name, QueueLimits())),
        name=name,
        paused=workspace.paused_queues.get(name),
        waiting=waiting,
        running=running,
        usage_today=used.usage,
    )
