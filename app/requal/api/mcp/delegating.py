"""The tools of an agent in a team: one that creates child tasks, or judges another's report."""

from dataclasses import replace

from pydantic import Field

from requal.api.mcp.tools import Call, tool
from requal.api.mcp.working import OfAttempt, attempt_of, works
from requal.contract.base import Answer, Name, Page
from requal.contract.reports import Review, ReviewRequest
from requal.contract.tasks import TaskBatch, TaskFilter, TaskHeader
from requal.services.attempts import attempts, children, reviews
from requal.services.monitoring import status
from requal.services.paging import Paging
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work


class Delegating(OfAttempt, TaskBatch): ...


class Listing(OfAttempt):
    cursor: Name | None = Field(default=None, description="The last answer's next_cursor.")


class Reviewing(OfAttempt, ReviewRequest):
    task_id: Name = Field(description="The task whose report it is.")


class Children(Answer):
    tasks: list[TaskHeader]


@tool(works)
async def create_children(call: Call, given: Delegating) -> Children:
    """Hand parts of your task to other agents, within your task's delegation. Give each child an id: asking
    again for the same child is safe. A child with review required ends only once it is accepted, so give it
    a sibling that judges it, or waive its review. Then call yield_task with until children."""
    created = await call.write(children.create, attempt_of(call, given), given)
    return Children.model_validate(created.model_dump())


@tool(works, read_only=True)
async def list_children(call: Call, given: Listing) -> Page[TaskHeader]:
    """List the children that your task has, from any attempt. Get their results with read_report."""
    return await call.read(_children, attempt_of(call, given), given.cursor)


@tool(works)
async def review(call: Call, given: Reviewing) -> Review:
    """If your task judges another, accept or reject the report of it that your release binds. With a
    rejection, say in the comment what must change. Then end your own attempt with report, as succeeded."""
    # A claimant may do all that its attempt's token may. The use case checks that the attempt is its own.
    judge = replace(call.caller, attempt_id=call.caller.attempt_id or attempt_of(call, given))
    verdict: ReviewRequest = given
    return await replace(call, caller=judge).one(reviews.review, given.task_id, verdict)


async def _children(work: Work, caller: Caller, attempt_id: str, cursor: str | None) -> Page[TaskHeader]:
    wanted = TaskFilter(parent=(await attempts.get(work, caller, attempt_id)).task_id, order="oldest")
    return Page[TaskHeader].model_validate(
        (await status.search(work, caller, wanted, Paging(cursor))).model_dump()
    )


TOOLS = [create_children, list_children, review]
