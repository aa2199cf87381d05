"""Delegation: what a task's attempts may create below it."""

from typing import Annotated

from pydantic import Field

from requal.contract import limits
from requal.contract.base import Answer, Name, Request

MaxTasks = Annotated[int, Field(ge=1, le=limits.TREE_TASKS)]
MaxDepth = Annotated[int, Field(ge=1, le=limits.TREE_DEPTH)]


class DelegationRequest(Request):
    """It bounds all the tasks below the one that has it, whichever of them creates them."""

    max_tasks: MaxTasks = 20
    max_depth: MaxDepth = 1
    """1 allows children, and 2 lets them have children too."""
    queues: list[Name] | None = Field(default=None, min_length=1, max_length=limits.DELEGATION_QUEUES)
    """By default, the task's own. A child that names no queue goes to the first."""


class Delegation(Answer):
    max_tasks: int
    max_depth: int
    queues: list[str] | None
