"""Tasks as callers see them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from requal.contract.errors import Refused
from requal.contract.stops import Stop
from requal.contract.tasks import Task, TaskHeader, TaskPrerequisite
from requal.services.runtime.work import Work
from requal.store.queries import attempts, dependencies, operations, trees
from requal.store.queries import tasks as store
from requal.store.tables.dependencies import EdgeRow
from requal.store.tables.tasks import PayloadRow, TaskRow


def prerequisite(edge: EdgeRow) -> TaskPrerequisite:
    return TaskPrerequisite(
        task=edge.upstream_id,
        condition=edge.condition,
        grant_id=edge.grant_id,
        after_attempt=edge.after_attempt,
    )


def show(row: TaskRow, given_input: Any, edges: list[EdgeRow], stop: Stop | None = None) -> Task:
    prerequisites = [prerequisite(edge) for edge in edges if not edge.child]
    return Task.model_validate(
        {**vars(row), "input": given_input, "prerequisites": prerequisites, "stop": stop}
    )


async def tasks(
    work: Work, rows: list[TaskRow], edges: defaultdict[str, list[EdgeRow]] | None = None
) -> dict[str, Task]:
    inputs = {new.task_id: new.value for new in work.db.held(PayloadRow) if new.kind == "input"}
    unread = [row.id for row in rows if row.input_bytes and row.id not in inputs]
    inputs |= await store.payloads(work.db, "input", unread)
    edges = await dependencies.of_tasks(work.db, rows) if edges is None else edges
    stopped = await stops(work, rows)
    return {row.id: show(row, inputs.get(row.id), edges[row.id], stopped.get(row.id)) for row in rows}


async def task(work: Work, row: TaskRow) -> Task:
    return (await tasks(work, [row]))[row.id]


async def each_task(work: Work, results: Sequence[TaskRow | Refused]) -> list[Task | Refused]:
    shown = await tasks(work, [result for result in results if isinstance(result, TaskRow)])
    return [result if isinstance(result, Refused) else shown[result.id] for result in results]


async def each_header(work: Work, results: Sequence[TaskRow | Refused]) -> list[TaskHeader | Refused]:
    """For a batch, whose thousand inputs could take a gigabyte."""
    stopped = await stops(work, [result for result in results if isinstance(result, TaskRow)])
    return [
        result
        if isinstance(result, Refused)
        else TaskHeader.model_validate({**vars(result), "stop": stopped.get(result.id)})
        for result in results
    ]


async def stops(work: Work, rows: list[TaskRow]) -> dict[str, Stop]:
    """Each stop, with the loose ends that it has now."""
    shown = {row.id: row.stop.model_copy(deep=True) for row in rows if row.stop}
    if shown:
        await work.flush()  # this very transaction may have ended or confirmed an attempt
        latest = {row.attempt_id for row in rows}
        for task_id, attempt_id in await attempts.unconfirmed(work.db, list(shown)):
            if shown[task_id].checked_by is None or attempt_id not in latest:
                shown[task_id].unconfirmed_attempts.append(attempt_id)
        parents = [row.id for row in rows if row.stop and row.children]
        for task_id, attempt_id in await trees.forced_below(work.db, parents):
            shown[task_id].unconfirmed_attempts.append(attempt_id)
        for operation in await operations.unsettled(work.db, [row for row in rows if row.stop]):
            shown[operation.task_id].unsettled_operations.append(operation.id)
    return shown
