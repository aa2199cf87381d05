"""Long polls for a person's decision."""

from collections.abc import Callable
from typing import TypeVar

from requal.contract.operations import Operation
from requal.contract.questions import Question
from requal.services import operations, questions
from requal.services.callers import Caller
from requal.services.core import Core, UseCase
from requal.services.signals import Topics

T = TypeVar("T")


async def on_operation(core: Core, caller: Caller, operation_id: str, seconds: float) -> Operation:
    return await _await(
        core, caller, operations.get, operation_id, seconds, lambda o: o.approval != "awaiting_approval"
    )


async def on_question(core: Core, caller: Caller, question_id: str, seconds: float) -> Question:
    return await _await(core, caller, questions.get, question_id, seconds, lambda q: q.state != "open")


async def _await(
    core: Core,
    caller: Caller,
    get: UseCase[[str], T],
    id_: str,
    seconds: float,
    is_decided: Callable[[T], bool],
) -> T:
    topics = [Topics.decisions(caller.workspace)]
    return await core.signals.wait_for(topics, seconds, lambda: core.read(caller, get, id_), is_decided)
