"""The tools of a working agent, which holds an attempt token or a worker's own."""

from contextlib import AbstractContextManager, nullcontext

from pydantic import Field

from requal.api.mcp.tools import Call, tool
from requal.contract import limits
from requal.contract.attempts import (
    Assignment,
    AttemptRecord,
    Claim,
    Directive,
    Heartbeat,
    NamedClaim,
    Yield,
)
from requal.contract.base import DEFAULT, Answer, Name, Request, WaitSeconds
from requal.contract.errors import refusal
from requal.contract.operations import Begin, Operation, Proposal, SendResult
from requal.contract.questions import Question, QuestionRequest
from requal.contract.reports import Report, ReportRequest, ReportSummary
from requal.contract.stops import StopConfirmation
from requal.contract.tasks import Task
from requal.services.attempts import attempts, heartbeats, reports, stops
from requal.services.dispatch import claims
from requal.services.monitoring import status
from requal.services.operations import approvals, operations, questions, sends
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work


class OfAttempt(Request):
    attempt_id: Name | None = Field(default=None, description="From claim. An attempt token needs none.")


class WithWait(OfAttempt):
    wait_seconds: WaitSeconds = Field(
        default=0, description="How long to wait for the person. Waiting does not renew your lease."
    )


class Claiming(NamedClaim):
    task_id: Name | None = Field(default=None, description="Take this task, and not the best of the queues.")
    queues: list[Name] = Field(default=[DEFAULT], min_length=1, max_length=limits.CLAIM_QUEUES)


class OfReport(Request):
    report_id: Name


class Beating(OfAttempt, Heartbeat): ...


class Reporting(OfAttempt, ReportRequest): ...


class Yielding(OfAttempt, Yield): ...


class Confirming(OfAttempt, StopConfirmation): ...


class Asking(WithWait, QuestionRequest): ...


class Proposing(WithWait, Proposal): ...


class Beginning(OfAttempt):
    operation_id: Name


class Recording(Beginning, SendResult):  # type: ignore[misc]  # Here the attempt may be left out.
    pass


class TokenlessAssignment(Assignment):
    # The claimant's own token serves, so no credential has to pass through a model.
    token: str = Field(exclude=True, repr=False)


class Claimed(Answer):
    assignment: TokenlessAssignment | None


class TaskAndAttempt(Answer):
    task: Task
    attempt: AttemptRecord


def works(caller: Caller) -> bool:
    return caller.attempt_id is not None or caller.may("worker")


def _wait_quota(call: Call, given: WithWait) -> AbstractContextManager[None]:
    """Taken before the write, so that a call past the quota has changed nothing."""
    return call.core.quotas.parking(call.caller.credential) if given.wait_seconds else nullcontext()


def attempt_of(call: Call, given: OfAttempt) -> str:
    if attempt_id := given.attempt_id or call.caller.attempt_id:
        return attempt_id
    raise refusal("invalid_request", "attempt_id: give the id that came with your claim.")


@tool(lambda caller: caller.may("worker"))
async def claim(call: Call, given: Claiming) -> Claimed:
    """Take one task, with its input, its upstream results and what earlier attempts left. The assignment is
    null when there is no work. From now on call heartbeat within every lease_seconds, or lose the task.
    An upstream result marked output_omitted had no room here: get it with read_report before you start."""
    if given.task_id:
        named = NamedClaim(node=given.node, session_id=given.session_id)
        taken = [await call.one(claims.claim_named, given.task_id, named)]
    else:
        wanted = Claim(queues=given.queues, node=given.node, session_id=given.session_id)
        taken = (await claims.pull(call.core, call.caller, wanted)).assignments
    return Claimed(assignment=TokenlessAssignment(**dict(taken[0])) if taken else None)


@tool(works, read_only=True)
async def read_task(call: Call, given: OfAttempt) -> TaskAndAttempt:
    """Read your task and your attempt. The bindings of its release name the upstream reports."""
    return await call.read(_task_and_attempt, attempt_of(call, given))


@tool(lambda caller: True, read_only=True)
async def read_report(call: Call, given: OfReport) -> Report:
    """Read a report, with its output."""
    return await call.read(reports.get, given.report_id)


@tool(works)
async def heartbeat(call: Call, given: Beating) -> Directive:
    """Renew your lease. Change progress only when you have really advanced. usage is your running total for
    this attempt. If the directive is stop, end the work and call confirm_stop. If any tool answers
    lease_lost, the task is no longer yours: stop."""
    return await call.one(heartbeats.beat, attempt_of(call, given), given)


@tool(works)
async def report(call: Call, given: Reporting) -> ReportSummary:
    """End your attempt with its one report, which cannot be changed. Report a failure as failed.
    A success is not yet accepted: a reviewer decides that."""
    return await call.one(reports.report, attempt_of(call, given), given)


@tool(works)
async def yield_task(call: Call, given: Yielding) -> Task:
    """End your attempt without a report, and hand the task back with a checkpoint. Use it with until when a
    person is slow to decide an operation or a question: the decision survives into the next attempt.
    After create_children, use it with until children: a later attempt then gets their results."""
    return await call.write(attempts.hand_back, attempt_of(call, given), given)


@tool(works)
async def confirm_stop(call: Call, given: Confirming) -> Task:
    """After the directive stop, say that all your work on the task has really ended, or that it could not."""
    return await call.write(stops.confirm, attempt_of(call, given), given)


@tool(works)
async def ask(call: Call, given: Asking) -> Question:
    """Ask a person. While the answer is null, call again with the same text, or yield until it comes."""
    with _wait_quota(call, given):
        question = await call.write(questions.ask, attempt_of(call, given), given)
        return await questions.watch(call.core, call.caller, question.id, given.wait_seconds)


@tool(works)
async def propose_operation(call: Call, given: Proposing) -> Operation:
    """Announce an external side effect (a deploy, a payment, a message) before you cause it. Calling again
    with the same key is safe, and shows its state. approved or not_applied: call begin_operation.
    awaiting_approval: wait or yield. succeeded or failed: it already ran, so use its result. denied,
    in_flight, received or unknown: do not cause it, under this key or any other."""
    with _wait_quota(call, given):
        operation = await call.write(approvals.propose, attempt_of(call, given), given)
        return await operations.watch(call.core, call.caller, operation.id, given.wait_seconds)


@tool(works)
async def begin_operation(call: Call, given: Beginning) -> Operation:
    """Take the single-use permission to cause an approved effect. If it is given, cause the effect once, at
    once, with exactly the approved arguments, and pass idempotency_key to a target that takes one. Then
    call record_result. On any error, or no answer, do not cause it."""
    begin = Begin(attempt_id=attempt_of(call, given))
    return await call.write(sends.begin, given.operation_id, begin)


@tool(works)
async def record_result(call: Call, given: Recording) -> Operation:
    """Say what came of the send that begin_operation numbered. succeeded; failed: it ran and failed;
    received: the target has queued it; not_applied: it provably never reached the target; unknown: a
    timeout, a 5xx, a lost reply or any doubt."""
    result = given.model_copy(update={"attempt_id": attempt_of(call, given)})
    return await call.write(sends.record_result, given.operation_id, result)


async def _task_and_attempt(work: Work, caller: Caller, attempt_id: str) -> TaskAndAttempt:
    attempt = await attempts.get(work, caller, attempt_id)
    return TaskAndAttempt(task=await status.task(work, caller, attempt.task_id), attempt=attempt)


TOOLS = [
    claim,
    read_task,
    read_report,
    heartbeat,
    report,
    yield_task,
    confirm_stop,
    ask,
    propose_operation,
    begin_operation,
    record_result,
]
