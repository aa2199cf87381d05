"""Holds: prerequisites that stand in a grant's name, and outlive it until an approver lifts them."""

from requal.contract.errors import Refused, refusal
from requal.contract.grants import Hold
from requal.services.runtime.work import Work
from requal.services.tasks import dependencies, lifecycle
from requal.store.database.session import LOCK
from requal.store.queries import dependencies as edge_store
from requal.store.tables.grants import GrantRow
from requal.store.tables.tasks import TaskRow


async def lock_tasks(work: Work, holds: list[Hold]) -> dict[str, TaskRow]:
    if holds:
        await dependencies.lock_graph(work)
    return await work.db.by_id(TaskRow, _task_ids(holds), LOCK)


async def objection(work: Work, holds: list[Hold]) -> str | None:
    """Why these could not be placed now."""
    try:
        await check(work, holds, await work.db.by_id(TaskRow, _task_ids(holds)))
    except Refused as refused:
        return refused.problem.detail
    return None


async def check(work: Work, holds: list[Hold], tasks: dict[str, TaskRow]) -> None:
    for hold in holds:
        if hold.task not in tasks:
            raise refusal("unknown_task", f"The grant holds {hold.task!r}, which does not exist.")
        for wanted in hold.until:
            dependencies.check_upstream(hold.task, wanted, tasks)
    if holds:
        await dependencies.refuse_cycle(
            work, {hold.task: [wanted.task for wanted in hold.until] for hold in holds}
        )
    for hold in holds:
        if (state := tasks[hold.task].state) != "inbox":
            raise refusal(
                "illegal_move", f"Task {hold.task!r} is {state}, and can be held only in the inbox."
            )


def place(work: Work, grant: GrantRow, tasks: dict[str, TaskRow], approver: str) -> None:
    covered = {pin.task for pin in grant.tasks}
    for hold in grant.holds:
        task, edges = tasks[hold.task], []
        for wanted in hold.until:
            upstream = tasks[wanted.task]
            # The attempts that the grant is there to replace must not satisfy it.
            after_attempt = upstream.attempt if upstream.id in covered else 0
            edges.append(dependencies.link(work, task, upstream, wanted, grant.id, after_attempt))
        data = {"grant_id": grant.id, "prerequisites": dependencies.describe(edges)}
        lifecycle.record(work, task, approver, "task.held", data)


async def lift(work: Work, grant: GrantRow, hold: Hold, task: TaskRow, approver: str) -> None:
    edges = (await edge_store.of_tasks(work.db, [task]))[task.id]
    await dependencies.unlink(work, task, [edge for edge in edges if edge.grant_id == grant.id])
    hold.lifted_by = approver
    lifecycle.record(work, task, approver, "task.hold_lifted", {"grant_id": grant.id})


def _task_ids(holds: list[Hold]) -> list[str]:
    return [id_ for hold in holds for id_ in (hold.task, *(wanted.task for wanted in hold.until))]
