"""Creating tasks, alone or as a graph."""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from requal.contract import limits
from requal.contract.documents import size_in_bytes
from requal.contract.errors import Refused, refusal
from requal.contract.tasks import Task, TaskBatch, Tasks, TaskSettings, TaskSpec
from requal.rules import dependencies as rules
from requal.rules import permissions
from requal.services.access import workspaces
from requal.services.runtime.callers import Caller
from requal.services.runtime.core import Core
from requal.services.runtime.work import Item, Work, answer_each
from requal.services.tasks import dependencies, lifecycle, own_limits, views
from requal.store.database.session import LOCK
from requal.store.queries import tasks as store
from requal.store.tables.schedules import ScheduleRow
from requal.store.tables.tasks import PayloadRow, TaskRow

# What the ledger keeps of a new task, besides its prerequisites and what its creator wrote.
_RECORDED = (
    "uid",
    "queue",
    "assignee",
    "priority",
    "permission",
    "review",
    "access_id",
    "judges",
    *TaskSettings.model_fields,
)


@dataclass(slots=True)
class Existing:
    """What new tasks may wait for, and the ids and keys that they cannot have."""

    upstreams: dict[str, TaskRow]
    ids: set[str]
    key_holders: dict[str, str]

    @classmethod
    async def lock(cls, work: Work, specs: list[TaskSpec]) -> Self:
        wanted = [prerequisite.task for spec in specs for prerequisite in spec.prerequisites]
        keys = [spec.continuity_key for spec in specs if spec.continuity_key]
        # Unique indexes decide a race for an id or a key. The loser runs again, and then finds it taken here.
        return cls(
            await work.db.by_id(TaskRow, wanted, LOCK),
            await store.existing_ids(work.db, [spec.id for spec in specs if spec.id]),
            await store.key_holders(work.db, keys),
        )


async def submit(core: Core, caller: Caller, spec: TaskSpec) -> Task:
    caller.require("coordinator")
    return await core.shaped(create, Item(caller, "", [spec]), lambda tasks: tasks[0], weight=_weight([spec]))


async def submit_graph(core: Core, caller: Caller, batch: TaskBatch) -> Tasks:
    caller.require("coordinator")
    item = Item(caller, "", batch.tasks)
    return await core.shaped(create, item, lambda tasks: Tasks(tasks=tasks), weight=_weight(batch.tasks))


def _weight(specs: list[TaskSpec]) -> int:
    """So that requests which share a transaction are together about as large as one batch may be."""
    edges = sum(len(spec.prerequisites) for spec in specs)
    return max(len(specs), edges * limits.BATCH_ITEMS // limits.BATCH_PREREQUISITES)


async def create(work: Work, items: Sequence[Item[list[TaskSpec]]]) -> list[list[Task] | Refused]:
    """Each item is a graph, created whole or not at all."""
    specs = [spec for item in items for spec in item.body]
    existing = await Existing.lock(work, specs)

    def create_graph(item: Item[list[TaskSpec]]) -> list[Task]:
        return add_graph(work, existing, [_row(work, item.caller, spec) for spec in item.body], item.body)

    return answer_each(items, create_graph)


def add_graph(
    work: Work, existing: Existing, rows: list[TaskRow], specs: list[TaskSpec], **cause: Any
) -> list[Task]:
    """It refuses before it changes anything. `cause` goes into the ledger with each task."""
    _refuse_taken(rows, existing.ids, existing.key_holders)
    _refuse_bad_edges(rows, specs, existing.upstreams)
    for row in rows:
        work.db.add(row)
        existing.upstreams[row.id] = row
        existing.ids.add(row.id)
        if row.continuity_key:
            existing.key_holders[row.continuity_key] = row.id
    return [
        _open(work, row, spec, existing.upstreams, **cause) for row, spec in zip(rows, specs, strict=True)
    ]


def create_run(work: Work, schedule: ScheduleRow, **terms: Any) -> TaskRow:
    """A schedule's task rests on the access of whoever set the schedule."""
    spec = TaskSpec.model_construct(**vars(schedule.task) | terms, delivery=schedule.delivery)
    row = new_row(
        work,
        spec,
        schedule.set_by,
        schedule.access_id,
        schedule=schedule.name,
        declared=schedule.declared,
        external=schedule.kind == "expect",
    )
    work.db.add(row)
    _open(work, row, spec, {})
    return row


def key_in_use(key: str, holder: str) -> Refused:
    return refusal(
        "key_in_use", f"Task {holder!r} holds the continuity key {key!r} until it is done, failed or stopped."
    )


def _row(work: Work, caller: Caller, spec: TaskSpec) -> TaskRow:
    permission = spec.permission or permissions.default_snapshot(caller.permission)
    caller.require_level(permission)
    if spec.judges and not caller.may("reviewer"):
        raise refusal("role_required", f"{caller.name} needs the role reviewer to create a task that judges.")
    workspaces.require_channel(work, spec.delivery.channel if spec.delivery else None)
    return new_row(work, spec, caller.name, caller.access_id, permission=permission)


def new_row(work: Work, spec: TaskSpec, creator: str, access_id: str, **columns: Any) -> TaskRow:
    uid = work.new_id("tsk")
    if work.tracer:
        columns.setdefault("trace_id", work.tracer.new_trace_id())
    return TaskRow.of(
        spec,
        id=spec.id or uid,
        uid=uid,
        workspace=work.workspace,
        created_by=creator,
        access_id=access_id,
        authority_id=access_id,
        judge_access_id=access_id if spec.judges else None,
        input_bytes=0 if spec.input is None else size_in_bytes(spec.input),
        created_at=work.now,
        updated_at=work.now,
        ready_at=max(work.now, spec.not_before or work.now),
        **columns,
    )


def _refuse_taken(rows: list[TaskRow], taken: set[str], holders: dict[str, str]) -> None:
    ids: set[str] = set()
    keys = ChainMap({}, holders)
    for row in rows:
        if row.id in ids:
            raise refusal("invalid_request", f"Two tasks of the batch have the id {row.id!r}.")
        if row.id in taken:
            raise refusal("already_exists", f"There is already a task {row.id!r}. Choose another id.")
        ids.add(row.id)
        if (key := row.continuity_key) and keys.setdefault(key, row.id) != row.id:
            raise key_in_use(key, keys[key])


def _refuse_bad_edges(rows: list[TaskRow], specs: list[TaskSpec], known: dict[str, TaskRow]) -> None:
    graph = {row.id: spec.prerequisites for row, spec in zip(rows, specs, strict=True) if spec.prerequisites}
    if not graph:
        return
    in_reach = ChainMap({row.id: row for row in rows}, known)
    for task_id, prerequisites in graph.items():
        dependencies.check_prerequisites(in_reach[task_id], prerequisites, in_reach)
    # No task that exists can wait for a new one, so any cycle lies within the batch.
    rules.refuse_cycle({task_id: [wanted.task for wanted in own] for task_id, own in graph.items()})


def _open(work: Work, row: TaskRow, spec: TaskSpec, known: dict[str, TaskRow], **cause: Any) -> Task:
    if row.judges and "max_reruns" not in spec.model_fields_set:
        row.max_reruns = max(row.max_reruns, known[row.judges].max_rework)
    edges = [dependencies.link(work, row, known[wanted.task], wanted) for wanted in spec.prerequisites]
    if spec.input is not None:
        work.db.add(PayloadRow(workspace=work.workspace, task_id=row.id, kind="input", value=spec.input))
    data = {field: getattr(row, field) for field in _RECORDED} | {
        "prerequisites": dependencies.describe(edges)
    }
    data |= {"delegation": row.delegation and row.delegation.model_dump(), **cause}
    written = {"title": row.title, "input": spec.input, "continuity_key": row.continuity_key}
    if row.delivery:
        data |= {"schedule": row.schedule, "delivery": row.delivery.mode, "channel": row.delivery.channel}
        written["reason"] = row.delivery.reason
    bounds, key = own_limits.describe(row)
    lifecycle.record(work, row, row.created_by, "task.created", data | bounds, **written, **key)
    return views.show(row, spec.input, edges)
