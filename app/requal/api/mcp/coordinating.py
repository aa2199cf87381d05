"""The tools of a coordinating agent. None approves anything: that is left to a person."""

from pydantic import Field

from requal.api.mcp.tools import Call, tool
from requal.contract.attempts import AttemptRecord
from requal.contract.base import Answer, Name, Request
from requal.contract.facts import Status
from requal.contract.grants import Grant, GrantRequest
from requal.contract.incidents import Incident
from requal.contract.operations import OperationSummary
from requal.contract.recoveries import RecoveryItem
from requal.contract.states import OperationState
from requal.contract.stops import StopItem
from requal.contract.tasks import Task, TaskFilter, TaskSummary
from requal.services.attempts import attempts, stops
from requal.services.monitoring import inbox, status
from requal.services.operations import operations
from requal.services.paging import Paging
from requal.services.recovery import grants, incidents, recoveries
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work

# A model reads every word of an answer, so answers are kept short.
_ITEMS = 20
_ATTEMPTS = 3
_TASKS_EXAMINED = 200
_UNFINISHED: list[OperationState] = ["awaiting_approval", "in_flight", "received", "unknown"]


class Search(Request):
    cursor: str | None = Field(
        default=None, max_length=700, pattern=r"^[^\x00]*$", description="The last answer's next_cursor."
    )


class OfTask(Request):
    task_id: Name


class OfGrant(Request):
    grant_id: Name


class NeedsAttention(Answer):
    tasks: list[TaskSummary]
    next_cursor: str | None
    incidents: list[Incident]
    held_grants: list[Grant]


class Diagnosis(Answer):
    status: Status
    attempts: list[AttemptRecord]
    operations: list[OperationSummary]
    incidents: list[Incident]


def _reads(caller: Caller) -> bool:
    return caller.attempt_id is None


def _coordinates(caller: Caller) -> bool:
    return caller.may("coordinator")


@tool(_reads, read_only=True)
async def find_trouble(call: Call, given: Search) -> NeedsAttention:
    """List the tasks that need attention, the latest open incidents, and the grants that you can spend.
    Tasks are examined newest first: while next_cursor is not null, older ones may need attention too."""
    return await call.read(_needs_attention, given.cursor or None)


@tool(_reads, read_only=True)
async def diagnose(call: Call, given: OfTask) -> Diagnosis:
    """Explain one task: its liveness, eligibility, dependencies, delivery and acceptance, each blocker with
    who can clear it, its latest attempts, its unfinished operations and its open incidents. Call it before
    you recover or stop a task, and afterwards to see that the work really resumed or ended."""
    return await call.read(_diagnosis, given.task_id)


@tool(_coordinates)
async def request_grant(call: Call, given: GrantRequest) -> Grant:
    """Ask for the authority to recover some tasks. Name only the tasks and actions that you need, and give
    your evidence as the reason. Use holds to keep a downstream task waiting for the recovered ones. The
    grant is pending until another person approves it: you cannot, and asking again does not help."""
    return await call.write(grants.request, given)


@tool(_coordinates, read_only=True)
async def read_grant(call: Call, given: OfGrant) -> Grant:
    """See whether a grant has been decided. Only one in the state effective can be spent."""
    return await call.read(grants.get, given.grant_id)


@tool(_coordinates, destructive=True)
async def recover(call: Call, given: RecoveryItem) -> Task:
    """Spend one use of an effective grant: end the task's old attempt and return the task to the inbox.
    This starts no work. A worker claims the task once nothing blocks it, so diagnose it again."""
    return await call.one(recoveries.recover, given.task_id, given)


@tool(lambda caller: _coordinates(caller) or caller.may("approver"), destructive=True)
async def stop(call: Call, given: StopItem) -> Task:
    """Stop a task for good: it can never be recovered. While its state is stopping, a worker may still be
    running it. Do not say that it has stopped, or start a replacement, until the state is stopped."""
    return await call.one(stops.stop, given.task_id, given)


async def _needs_attention(work: Work, caller: Caller, cursor: str | None) -> NeedsAttention:
    tasks = await status.search(work, caller, TaskFilter(attention=True), Paging(cursor, _TASKS_EXAMINED))
    return NeedsAttention(
        tasks=tasks.items,
        next_cursor=tasks.next_cursor,
        incidents=(await incidents.still_open(work, caller, None, Paging(limit=_ITEMS))).items,
        held_grants=(await inbox.awaiting(work, caller, _ITEMS)).held_grants,
    )


async def _diagnosis(work: Work, caller: Caller, task_id: str) -> Diagnosis:
    facts = await status.status(work, caller, task_id)
    unfinished = await operations.search(work, caller, task_id, _UNFINISHED, Paging(limit=_ITEMS))
    return Diagnosis(
        status=facts,
        attempts=(await attempts.of_task(work, caller, task_id, Paging(limit=_ATTEMPTS))).items,
        operations=list(unfinished.items),
        incidents=(await incidents.still_open(work, caller, task_id, Paging(limit=_ITEMS))).items,
    )


TOOLS = [find_trouble, diagnose, request_grant, read_grant, recover, stop]
