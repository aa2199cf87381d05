"""Whether a child is within what people have delegated to the tasks above it."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from requal.contract import limits
from requal.contract.delegations import Delegation
from requal.contract.errors import refusal
from requal.contract.tasks import TaskSpec


class Ancestor(Protocol):
    id: str
    queue: str
    descendants: int
    delegation: Delegation | None


class Bound(NamedTuple):
    """An ancestor's delegation, as it bears on the children of one task."""

    task_id: str
    max_tasks: int
    max_depth: int
    queues: list[str]
    descendants: int
    depth: int
    """Of those children, below the ancestor."""


class Excess(NamedTuple):
    task_id: str
    limit: str
    value: int
    highest: int

    def __str__(self) -> str:
        reached = f"Task {self.task_id!r} has reached its delegation's {self.limit} ({self.value})"
        if self.value >= self.highest:
            return f"{reached}, which is the highest that there is"
        option = f"--{self.limit.replace('_', '-')} {min(2 * self.value, self.highest)}"
        return f"{reached}. To allow more: requal tasks raise {self.task_id} {option}"


def bounds(lineage: Sequence[Ancestor]) -> list[Bound]:
    """From a parent and its ancestors, the nearest first."""
    parent = lineage[0]
    found = [
        Bound(task.id, own.max_tasks, own.max_depth, own.queues or [task.queue], task.descendants, depth)
        for depth, task in enumerate(lineage, 1)
        if (own := task.delegation)
    ]
    if not lineage[-1].delegation:
        raise refusal(
            "delegation_scope", f"Task {parent.id!r} has no delegation, so it can have no children."
        )
    return found


def check_scope(bound: Bound, child: TaskSpec) -> None:
    own = child.delegation
    for queue in [child.queue, *((own and own.queues) or ())]:
        if queue not in bound.queues:
            raise refusal(
                "delegation_scope",
                f"Task {bound.task_id!r} delegates to the queues {', '.join(bound.queues)}, not {queue}.",
            )
    for limit, most in (("max_tasks", bound.max_tasks), ("max_depth", bound.max_depth - bound.depth)):
        if own and limit in own.model_fields_set and getattr(own, limit) > most:
            raise refusal(
                "delegation_scope",
                f"Below {bound.task_id!r}, this child's {limit} can be {max(most, 0)} at most.",
            )


def excess(bound: Bound, new_children: int) -> Excess | None:
    if bound.depth > bound.max_depth:
        return Excess(bound.task_id, "max_depth", bound.max_depth, limits.TREE_DEPTH)
    if bound.descendants + new_children > bound.max_tasks:
        return Excess(bound.task_id, "max_tasks", bound.max_tasks, limits.TREE_TASKS)
    return None
