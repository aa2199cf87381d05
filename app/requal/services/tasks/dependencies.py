"""Prerequisites, and what a change upstream does to all that waits for it or was built on it.

Locks run downstream only. A change to an upstream cannot commit without the lock of every dependant, so a
gate that holds its own task's lock either sees the change, or commits first and is then marked stale.
"""

from collections.abc import Mapping

from requal.contract.errors import refusal
from requal.contract.grants import HoldCondition
from requal.contract.tasks import Prerequisite
from requal.rules import dependencies as rules
from requal.rules.incidents import Symptom
from requal.rules.ledger import SERVICE
from requal.services.runtime.work import Work
from requal.services.tasks import lifecycle
from requal.store.queries import dependencies as store
from requal.store.queries import trees
from requal.store.tables.dependencies import EdgeRow, FormerEdgeRow
from requal.store.tables.tasks import TaskRow


def check_upstream(task_id: str, wanted: Prerequisite | HoldCondition, known: Mapping[str, TaskRow]) -> None:
    if wanted.task not in known:
        raise refusal(
            "unknown_task",
            f"Task {task_id!r} waits for {wanted.task!r}, which does not exist. Create that too.",
        )
    rules.refuse_unsatisfiable(wanted.condition, wanted.task, known[wanted.task].review)


def check_prerequisites(task: TaskRow, own: list[Prerequisite], known: Mapping[str, TaskRow]) -> None:
    for wanted in own:
        check_upstream(task.id, wanted, known)
        if wanted.task == task.judges:
            rules.refuse_unjudgeable(wanted.condition, wanted.task, known[wanted.task].review)
        if known[wanted.task].parent == task.id:
            raise refusal("invalid_request", f"{task.id!r} waits for its child {wanted.task!r} by yielding.")
    if task.judges and all(wanted.task != task.judges for wanted in own):
        raise refusal("invalid_request", f"Task {task.id!r} judges {task.judges!r}, and must wait for it.")


async def lock_graph(work: Work) -> None:
    """Taken before any task's lock, by whoever adds edges to tasks that exist: two could close one cycle."""
    await work.db.lock_names("graph")


async def refuse_cycle(work: Work, new_upstreams: Mapping[str, list[str]]) -> None:
    graph = await store.ancestry(work.db, [id_ for upstreams in new_upstreams.values() for id_ in upstreams])
    for task_id, upstreams in new_upstreams.items():
        graph[task_id] += upstreams
    rules.refuse_cycle(graph)


def link(
    work: Work,
    task: TaskRow,
    upstream: TaskRow,
    wanted: Prerequisite | HoldCondition,
    grant_id: str | None = None,
    after_attempt: int = 0,
) -> EdgeRow:
    """The caller holds both locks."""
    edge = EdgeRow(
        id=work.new_id("pre"),
        workspace=work.workspace,
        task_id=task.id,
        upstream_id=upstream.id,
        condition=wanted.condition,
        grant_id=grant_id,
        after_attempt=after_attempt,
    )
    edge.met = rules.shortfall(edge, upstream) is None
    task.edges += 1
    task.unmet += not edge.met
    work.db.add(edge)
    if not upstream.has_dependants:
        upstream.has_dependants = True
        work.db.save(upstream)
    return edge


async def await_children(work: Work, parent: TaskRow) -> list[str]:
    """Make each child a prerequisite of the parent, from now on. Returns those that were not yet.

    The children are not locked: one that ends, or opens again, must lock its parent before it can commit.
    """
    children = await trees.unawaited_children(work.db, parent.id)
    for child in children:
        edge = EdgeRow(
            id=work.new_id("pre"),
            workspace=work.workspace,
            task_id=parent.id,
            upstream_id=child.id,
            condition="reported",
            met=child.ended,
            child=True,
        )
        parent.edges += 1
        parent.unmet += not edge.met
        work.db.add(edge)
    return [child.id for child in children]


async def unlink(work: Work, task: TaskRow, edges: list[EdgeRow]) -> None:
    await store.delete(work.db, edges)
    for edge in edges if task.attempt else ():
        work.db.add(FormerEdgeRow.of(edge))
    task.edges -= len(edges)
    task.unmet -= sum(not edge.met for edge in edges)
    task.ready_at = max(task.ready_at, work.now)


def describe(edges: list[EdgeRow]) -> list[dict[str, str | int]]:
    """For the ledger, from which `requal verify` works out what each release had to bind."""
    return [
        {"task": e.upstream_id, "condition": e.condition, "after_attempt": e.after_attempt} for e in edges
    ]


async def propagate(work: Work, changed: list[TaskRow], causes: dict[str, str]) -> list[TaskRow]:
    """One step downstream. Returns the tasks that it made stale.

    `causes` has, for each task made stale so far, the task with which that began.
    """
    if not (upstreams := {task.id: task for task in changed if task.has_dependants}):
        return []
    edges = await store.lock_dependants(work.db, list(upstreams))
    return [task for edge, task in edges if follow(work, edge, task, upstreams[edge.upstream_id], causes)]


def follow(work: Work, edge: EdgeRow, task: TaskRow, upstream: TaskRow, causes: dict[str, str]) -> bool:
    """Bring an edge up to date with its upstream. True if that made its task stale."""
    if not _refresh(work, edge, task, upstream) or task.release_id is None or task.stale:
        return False
    causes[task.id] = causes.get(upstream.id, upstream.id)
    _mark_stale(work, task, upstream.id, causes[task.id])
    return True


def _refresh(work: Work, edge: EdgeRow, task: TaskRow, upstream: TaskRow) -> bool:
    """Whether the prerequisite was met, and no longer is."""
    met = rules.shortfall(edge, upstream) is None
    if met == edge.met:
        return False
    edge.met = met
    task.unmet += -1 if met else 1
    task.ready_at, task.parked_until = max(task.ready_at, work.now), None
    work.db.save(edge)
    work.db.save(task)
    return not met


def _mark_stale(work: Work, task: TaskRow, upstream_id: str, root_id: str) -> None:
    task.stale = True
    lifecycle.record(
        work, task, SERVICE, "task.stale", {"upstream": upstream_id, "release_id": task.release_id}
    )
    if task.state in ("active", "review", "done") and not (task.reruns_when_stale or task.ancestor_stopped):
        title = f"Work was built on a report of {root_id!r} that no longer holds"
        work.symptoms.append(Symptom("stale_result", "warning", root_id, title, task.id, task.attempt_id))
