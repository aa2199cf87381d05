"""The handle on one attempt: all that an agent may do, under the attempt's own token."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias, Unpack

from requal.client.api import Api
from requal.client.bodies import given, listed, name
from requal.client.effects import Body, Effects, Permit
from requal.client.errors import Yielded
from requal.client.modes import Async, M, Resource, Sync, method
from requal.client.outcomes import Outcome
from requal.client.resources.operations import Operations
from requal.client.resources.questions import Questions
from requal.client.resources.tasks import NewTask, task_batch
from requal.client.waiting import Wait
from requal.contract.attempts import Assignment, AttemptRecord, Child, Directive, Heartbeat, Until, Yield
from requal.contract.deliveries import DeliveryRecord, Receipt
from requal.contract.errors import RequalError, refusal
from requal.contract.logs import LogLength, LogWrite
from requal.contract.operations import Operation, Proposal
from requal.contract.reports import ErrorReport, Report, ReportRequest, ReportSummary, Review, ReviewRequest
from requal.contract.states import Decision, Finding, ReceiptOutcome, ReportedOutcome, SendOutcome
from requal.contract.stops import StopConfirmation
from requal.contract.tasks import Task, Tasks, TaskSpec
from requal.contract.tokens import attempt_of
from requal.contract.usage import UsageReport

_WAIT_SECONDS = 60


class AttemptHandle(Resource[M]):
    """One attempt at a task. It sends no heartbeats by itself, except while it waits for a person."""

    def __init__(self, api: Api, token: str, assignment: Assignment | None = None) -> None:
        if not (attempt_id := attempt_of(token)):
            raise refusal("wrong_attempt", "This is not an attempt token, which comes with an assignment.")
        super().__init__(api.with_token(token))
        self.id = name(attempt_id)
        self._token = token
        self._assignment = assignment

    def __repr__(self) -> str:
        return f"<Attempt {self.id}>"

    @property
    def assignment(self) -> Assignment:
        """What the claim answered: the task, its upstream results and what came before."""
        if self._assignment is None:
            raise RequalError("This attempt was made from a token, with no assignment. Use `read_task()`.")
        return self._assignment

    @property
    def task(self) -> Task:
        """As it was when claimed."""
        return self.assignment.task

    def environment(self) -> dict[str, str]:
        """The variables with which another process finds this attempt, by `client.attempts.current()`."""
        api = self._api
        return {
            "REQUAL_URL": api.locator.url,
            "REQUAL_WORKSPACE": api.workspace,
            "REQUAL_TOKEN": self._token,
        }

    def with_options(
        self, *, timeout: float | None = None, retry_seconds: float | None = None
    ) -> "AttemptHandle[M]":
        return AttemptHandle(self._api.with_options(timeout, retry_seconds), self._token, self._assignment)

    @method
    async def read(self) -> AttemptRecord:
        return await self._api.get(self._path, AttemptRecord)

    @method
    async def read_task(self) -> Task:
        return await self._read_task()

    @method
    async def read_report(self, report_id: str) -> Report:
        """An upstream report whose output the assignment had no room for."""
        return await self._api.get(f"/v1/reports/{name(report_id)}", Report)

    @method
    async def heartbeat(
        self,
        progress: Any = None,
        *,
        checkpoint: Any = None,
        session_id: str | None = None,
        usage: UsageReport | Mapping[str, float] | None = None,
    ) -> Directive:
        """Renew the lease. Only a changed `progress` resets the stall clock. Obey the `directive`."""
        body = given(Heartbeat, progress=progress, checkpoint=checkpoint, session_id=session_id, usage=usage)
        return await self._api.post(f"{self._path}/heartbeat", body, Directive)

    @method
    async def write_log(self, lines: str | Iterable[str]) -> LogLength:
        """Add to the attempt's log. This renews no lease, and is not progress."""
        return await self._api.post(f"{self._path}/logs", given(LogWrite, lines=listed(lines)), LogLength)

    @method
    async def report(
        self,
        outcome: ReportedOutcome,
        *,
        summary: str | None = None,
        output: Any = None,
        exit_code: int | None = None,
        error: ErrorReport | str | None = None,
        suppress: str | None = None,
        usage: UsageReport | Mapping[str, float] | None = None,
    ) -> ReportSummary:
        """End the attempt with its one report. `suppress` says why its result need not be delivered."""
        body = given(
            ReportRequest,
            outcome=outcome,
            summary=summary,
            output=output,
            exit_code=exit_code,
            error=error,
            suppress=suppress,
            usage=usage,
        )
        return await self._api.post(f"{self._path}/report", body, ReportSummary)

    @method
    async def receipt(
        self, outcome: ReceiptOutcome, *, reference: str | None = None, error: str | None = None
    ) -> DeliveryRecord:
        """After the report, for a task whose worker delivers: say what became of the result."""
        body = given(Receipt, outcome=outcome, reference=reference, error=error)
        return await self._api.post(f"{self._path}/receipt", body, DeliveryRecord)

    @method
    async def yield_(
        self,
        checkpoint: Any = None,
        *,
        until_operation: str | None = None,
        until_question: str | None = None,
        until_children: bool = False,
        abandoned: bool = False,
    ) -> Task:
        """Hand the task back, spending no retry. `abandoned` says that the work may still be running."""
        waits = until_operation is not None or until_question is not None or until_children
        awaited = {
            "operation": until_operation,
            "question": until_question,
            "children": until_children or None,
        }
        until = given(Until, **awaited) if waits else None
        body = given(Yield, checkpoint=checkpoint, until=until, abandoned=abandoned)
        return await self._api.post(f"{self._path}/yield", body, Task)

    @method
    async def create_child(self, title: str, **fields: Unpack[NewTask]) -> Task:
        """Within the task's `delegation`. A later attempt that asks for the same child gets the same task."""
        body = task_batch([{"title": title, **fields}])
        return (await self._api.post(f"{self._path}/tasks", body, Tasks)).tasks[0]

    @method
    async def create_children(self, specs: Iterable[TaskSpec | Mapping[str, Any]]) -> list[Task]:
        """As `create_child`, all or none. They may name each other as prerequisites, in any order."""
        return (await self._api.post(f"{self._path}/tasks", task_batch(specs), Tasks)).tasks

    @method
    async def wait_for_children(self, checkpoint: Any = None) -> list[Child]:
        """How each child ended, if this attempt began after they all had. Their outputs are upstream.

        Otherwise the task is handed back until they have, with `checkpoint`, and `Yielded` is raised.
        """
        if (await self._read_task()).children == len(self.assignment.children):
            return self.assignment.children
        body = given(Yield, checkpoint=checkpoint, until=Until(children=True))
        await self._api.post(f"{self._path}/yield", body, Task)
        raise Yielded("The task was handed back until its children have ended. It goes on by itself.")

    @method
    async def review(self, decision: Decision, *, comment: str | None = None) -> Review:
        """For a task that `judges` another: accept or reject the report that this attempt is bound to."""
        judged = (await self._read_task()).judges
        release = (await self._api.get(self._path, AttemptRecord)).release
        if (bound := next((b for b in release.bindings if b.task == judged), None)) is None:
            raise refusal("role_required", "An attempt reviews only if its task judges another.")
        body = given(ReviewRequest, report_id=bound.report_id, decision=decision, comment=comment)
        return await self._api.post(f"/v1/tasks/{name(bound.task)}/reviews", body, Review)

    @method
    async def confirm_stop(self, *, failed: bool = False, error: str | None = None) -> Task:
        """Say that the work has really ended, or with `failed` that it could not be ended."""
        body = given(StopConfirmation, failed=failed, error=error)
        return await self._api.post(f"{self._path}/stopped", body, Task)

    @method
    async def ask(
        self,
        text: str,
        *,
        options: Iterable[str] = (),
        key: str | None = None,
        wait_seconds: float = _WAIT_SECONDS,
        then_yield: bool = True,
        checkpoint: Any = None,
    ) -> str:
        """A person's answer, which a later attempt gets at once. It waits as `effect` does."""
        questions = Questions[Async](self._api.awaited())
        wait = Wait(self._api, self.id, wait_seconds, then_yield, checkpoint)
        options = listed(options)
        question = await questions.ask(self.id, text, options=options, key=key)
        while question.answer is None:
            seconds = await wait.next_poll(question.task_id, Until(question=question.id))
            question = await questions.get(question.id, wait_seconds=seconds)
            if question.state == "expired":
                question = await questions.ask(self.id, text, options=options, key=key)
        return question.answer

    @method
    async def effect(
        self,
        body: Body,
        *,
        key: str,
        target: str,
        action: str,
        arguments: Any = None,
        wait_seconds: float = _WAIT_SECONDS,
        then_yield: bool = True,
        checkpoint: Any = None,
    ) -> Any:
        """Run `body(permit)` once it is approved, unless it may have run before; return the stored result.

        The body returns a JSON value, an `httpx.Response`, `Received`, `Failed` or `NotApplied`. Anything
        but a success raises an `EffectError`, or `OperationUnknown`. An exception that is not httpx's is
        recorded as unknown, and passes through. A response counts the same if `raise_for_status` raises it.
        Results are cleaned and cut as the server does, so use what this returns.

        After a 425 or a 429, the next call waits for `Retry-After` (up to a day), or else for a second that
        doubles up to five minutes. If the reply to `begin` is lost, the body is not called, `Unreachable` is
        raised, and the send may become unknown when the attempt ends.

        With no decision after `wait_seconds`, the task is handed back with `checkpoint` and `Yielded` is
        raised; or, without `then_yield`, the attempt goes on and `Undecided` is raised.
        """
        proposal = given(Proposal, key=key, target=target, action=action, arguments=arguments)
        wait = Wait(self._api, self.id, wait_seconds, then_yield, checkpoint)
        return await Effects(self._api, self.id).run(body, proposal, wait)

    @method
    async def send(
        self,
        *,
        key: str,
        target: str,
        action: str,
        arguments: Any = None,
        wait_seconds: float = _WAIT_SECONDS,
        then_yield: bool = True,
        checkpoint: Any = None,
    ) -> Any:
        """Like `effect`, for a connected target: Requal makes the call. The result is the target's answer.

        Over HTTP, `action` is like `POST /v1/refunds`, and `arguments` has its `query` and its `body`.
        """
        proposal = given(Proposal, key=key, target=target, action=action, arguments=arguments)
        wait = Wait(self._api, self.id, wait_seconds, then_yield, checkpoint)
        return await Effects(self._api, self.id).send(proposal, wait)

    @method
    async def permit(
        self,
        *,
        key: str,
        target: str,
        action: str,
        arguments: Any = None,
        wait_seconds: float = _WAIT_SECONDS,
        then_yield: bool = True,
        checkpoint: Any = None,
    ) -> Permit:
        """The first half of `effect`. It returns only if you may send, once; then `record` the outcome.

        An operation that has already succeeded raises `EffectDone`, which holds its result.
        """
        proposal = given(Proposal, key=key, target=target, action=action, arguments=arguments)
        wait = Wait(self._api, self.id, wait_seconds, then_yield, checkpoint)
        return await Effects(self._api, self.id).permit(proposal, wait)

    @method
    async def record(
        self,
        operation_id: str,
        send: int,
        outcome: SendOutcome,
        *,
        result: Any = None,
        error: ErrorReport | str | None = None,
        retry_after_seconds: int | None = None,
    ) -> Operation:
        """The second half of `effect`, from any process that has the token. It retries for five minutes."""
        said = Outcome(outcome, result, error, retry_after_seconds)
        return await Effects(self._api, self.id).record(operation_id, send, said)

    @method
    async def lookup(
        self,
        operation_id: str,
        send: int,
        finding: Finding,
        *,
        outcome: ReportedOutcome = "succeeded",
        result: Any = None,
    ) -> Operation:
        """Say what the target told you of a send. `applied` settles it; no finding permits a resend."""
        operations = Operations[Async](self._api.awaited())
        return await operations.lookup(operation_id, self.id, send, finding, outcome=outcome, result=result)

    async def _read_task(self) -> Task:
        attempt = (
            self._assignment.attempt if self._assignment else await self._api.get(self._path, AttemptRecord)
        )
        return await self._api.get(f"/v1/tasks/{attempt.task_id}", Task)

    @property
    def _path(self) -> str:
        return f"/v1/attempts/{self.id}"


Attempt: TypeAlias = AttemptHandle[Sync]
AsyncAttempt: TypeAlias = AttemptHandle[Async]
