"""Gathers what the rules need to say whether tasks may be dispatched, for the gate and for `/status`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from requal.contract.errors import Refused
from requal.contract.facts import Blocker
from requal.rules import dependencies, eligibility, permissions, sends
from requal.rules.eligibility import Circumstances
from requal.services.access import authentication
from requal.services.limits import headroom
from requal.services.limits.headroom import Headroom
from requal.services.operations.operations import replay_window_at
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.store.queries import dependencies as edge_store
from requal.store.queries import operations, targets, workspaces
from requal.store.tables.dependencies import EdgeRow
from requal.store.tables.principals import AccessRow
from requal.store.tables.tasks import TaskRow


@dataclass(slots=True)
class DispatchContext:
    """What the rules need, beyond a task's row, to say whether it may be dispatched."""

    work: Work
    free_slots: int | None
    headroom: Headroom
    access: dict[str, AccessRow]
    lapsed: dict[str, Refused]
    """By credential, the claimants that were let in before they waited, and would not be now."""
    edges: defaultdict[str, list[EdgeRow]]
    upstreams: dict[str, TaskRow]
    unknown_operations: defaultdict[str, list[str]]

    def prerequisites(self, task: TaskRow) -> list[tuple[EdgeRow, TaskRow]]:
        return [(edge, self.upstreams[edge.upstream_id]) for edge in self.edges[task.id]]

    def eligibility_blockers(self, task: TaskRow) -> list[Blocker]:
        around = Circumstances(
            access_holds=self._is_backed(task),
            unknown_operations=self.unknown_operations[task.id],
            queue_paused=task.queue in self.work.settings.paused_queues,
            dispatch_paused=self.work.paused is not None,
            at_capacity=self.free_slots is not None and self.free_slots <= 0,
        )
        return [*eligibility.blockers(task, around, self.work.now), *self.headroom.blockers(task)]

    def blockers(self, task: TaskRow) -> list[Blocker]:
        unmet = [dependencies.blocker(edge, upstream) for edge, upstream in self.prerequisites(task)]
        return [*self.eligibility_blockers(task), *filter(None, unmet)]

    def _is_backed(self, task: TaskRow) -> bool:
        # A recovery moves a declared run onto the recoverer's access, which must be a coordinator's.
        access = self.access[task.access_id]
        own = task.declared and access.principal == task.created_by
        return permissions.backs(access, task.permission, "worker" if own else "coordinator")


async def count_free_slots(work: Work, *, lock: bool) -> int | None:
    if work.settings.capacity is None:
        return None
    if lock:
        await work.db.lock_names("capacity")  # SKIP LOCKED cannot keep two gates within one budget
    return work.settings.capacity - await workspaces.occupied(work.db)


async def load_context(
    work: Work, tasks: list[TaskRow], slots: int | None, *, lock: bool = False, waited: Sequence[Caller] = ()
) -> DispatchContext:
    """Upstreams are read, not locked: whoever changes one must lock its dependants before it can commit."""
    edges = await edge_store.of_tasks(work.db, tasks)
    room = await headroom.measure(work, tasks, lock=lock)
    access, lapsed = await authentication.access_and_lapsed(work, [task.access_id for task in tasks], waited)
    return DispatchContext(
        work=work,
        free_slots=slots,
        headroom=room,
        access=access,
        lapsed=lapsed,
        edges=edges,
        upstreams=await _upstreams(work, {edge.upstream_id for own in edges.values() for edge in own}),
        unknown_operations=await _unreplayable(work, tasks),
    )


async def _upstreams(work: Work, ids: set[str]) -> dict[str, TaskRow]:
    held = {task.id: task for task in work.db.held(TaskRow) if task.id in ids}
    return held | await work.db.by_id(TaskRow, ids - held.keys())


async def _unreplayable(work: Work, tasks: list[TaskRow]) -> defaultdict[str, list[str]]:
    unknown = [row for row in await operations.unsettled(work.db, tasks) if row.state == "unknown"]
    registered = await targets.by_name(work.db, [row.target for row in unknown])
    ids_by_task = defaultdict(list)
    for row in unknown:
        window = replay_window_at(registered.get(row.target), row)
        if not sends.may_replay(row.sends, window, work.now):
            ids_by_task[row.task_id].append(row.id)
    return ids_by_task
