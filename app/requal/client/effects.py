"""One side effect, from its proposal to its recorded outcome."""

import inspect
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import httpx

from requal.client import outcomes
from requal.client.api import Api
from requal.client.errors import (
    EffectDenied,
    EffectDone,
    EffectError,
    EffectFailed,
    EffectNotApplied,
    EffectPending,
)
from requal.client.modes import Async
from requal.client.outcomes import Outcome
from requal.client.resources.operations import Operations
from requal.client.traffic import Traffic, http_client, observing
from requal.client.waiting import Wait
from requal.contract.attempts import Until
from requal.contract.errors import Conflict, Refused, RequalError, refusal
from requal.contract.operations import Operation, Proposal
from requal.contract.states import OperationState

T = TypeVar("T")

# An outcome that is not recorded costs a person an investigation, so it is worth outlasting a restart.
RECORD_SECONDS = 300
# But a process that is being interrupted has to be let go.
_INTERRUPTED_SECONDS = 2
# How often the operation may change between reading it and `begin` before that is the caller's problem.
_BEGIN_ROUNDS = 3
# A thread that sleeps cannot hear that its work must end.
_PAUSE_STEP_SECONDS = 2
_CHANGED_MEANWHILE = {
    "approval_required",
    "operation_denied",
    "operation_in_flight",
    "operation_settled",
    "policy_forbids",
}

_WITHOUT_RESULT: dict[OperationState, type[EffectError]] = {
    "denied": EffectDenied,
    "failed": EffectFailed,
    "in_flight": EffectPending,
    "received": EffectPending,
    # An operation that has been sent shows the state of its approval only if no send was applied.
    **dict.fromkeys(("not_applied", "awaiting_approval", "approved", "expired"), EffectNotApplied),
}


@dataclass(frozen=True)
class Permit:
    """The permission to send once, now."""

    operation_id: str
    send: int
    idempotency_key: str
    arguments: Any
    """As they were approved."""
    replay: bool = False
    """An earlier send may have been applied: only the target's use of the key keeps this one harmless."""

    @property
    def headers(self) -> dict[str, str]:
        return {"Idempotency-Key": self.idempotency_key}

    @cached_property
    def http(self) -> Any:
        """An httpx client that sends `headers`, and is an async one in an async attempt. It waits for 30 s.

        In an effect's body, it proves whether a request left, and sends nothing once the body has ended.
        """
        return http_client(self.headers, vars(self).get("_traffic"))


Body = Callable[[Permit], Any]


class Effects:
    """The effects of one attempt."""

    def __init__(self, api: Api, attempt_id: str) -> None:
        self._api = api.awaited()
        self._attempt_id = attempt_id
        self._operations = Operations[Async](self._api)

    async def run(self, body: Body, proposal: Proposal, wait: Wait) -> Any:
        self._check_callable(body)
        try:
            permit = await self.permit(proposal, wait)
        except EffectDone as done:
            return done.operation.result
        traffic = Traffic(blocking=self._api.transport.blocking)
        vars(permit)["_traffic"] = traffic  # no field, so that a permit stays plain data
        try:
            with observing(traffic):
                value = await self._call(body, permit)
            outcome = outcomes.of_value(value, traffic, permit.send, replay=permit.replay)
        except httpx.HTTPError as error:
            outcome = outcomes.of_error(error, traffic, permit.send, replay=permit.replay)
            return _result(await self.record(permit.operation_id, permit.send, outcome), error)
        except GeneratorExit:  # a coroutine that is being destroyed may await nothing more
            raise
        except BaseException as error:
            outcome = outcomes.of_error(error, traffic, permit.send, replay=permit.replay)
            await self._record_exception(permit, error, outcome)
            raise
        return _result(await self.record(permit.operation_id, permit.send, outcome))

    async def permit(self, proposal: Proposal, wait: Wait) -> Permit:
        async def begin() -> Permit:
            return await self._begin(await self._approved(proposal, wait))

        return await _in_rounds(begin)

    async def send(self, proposal: Proposal, wait: Wait) -> Any:
        return await _in_rounds(lambda: self._send(proposal, wait))

    async def record(self, operation_id: str, send: int, outcome: Outcome) -> Operation:
        retrying = self._api.with_options(None, max(self._api.retry_seconds, RECORD_SECONDS))
        try:
            return await self._post(retrying, operation_id, send, outcome)
        except Conflict as refused:
            if refused.code != "operation_settled":
                raise
            return await self._operations.get(operation_id)  # a lookup or an approver came first
        except (Exception, GeneratorExit):
            raise
        except BaseException:
            await self._record_once(operation_id, send, outcome)
            raise

    async def _approved(self, proposal: Proposal, wait: Wait) -> Operation:
        operation = await self._operations.propose(self._attempt_id, **dict(proposal))
        while True:
            _check_sendable(operation)
            approved, pause = operation.approval == "approved", operation.retry_after_seconds
            if approved and not pause:
                return operation
            why = f"The target of the operation {operation.id} has asked for a pause" if approved else None
            seconds = await wait.next_poll(operation.task_id, Until(operation=operation.id), why)
            if approved and pause:
                await self._api.transport.sleep(min(seconds, pause, _PAUSE_STEP_SECONDS))
            operation = await self._operations.get(operation.id, wait_seconds=seconds)
            if operation.approval == "expired":
                operation = await self._operations.propose(self._attempt_id, **dict(proposal))

    async def _send(self, proposal: Proposal, wait: Wait) -> Any:
        try:
            operation = await self._approved(proposal, wait)
        except EffectDone as done:
            return done.operation.result
        except EffectPending as pending:  # Requal has it in hand, and its answer is worth waiting for
            operation = pending.operation
        try:
            return _result(await self._operations.send(operation.id, self._attempt_id))
        except Refused as refused:
            if refused.code != "target_failed":
                raise
            return _result(await self._operations.get(operation.id), refused)

    async def _begin(self, operation: Operation) -> Permit:
        begun = await self._operations.begin(operation.id, self._attempt_id)
        assert begun.idempotency_key is not None
        replay = any(send.state != "not_applied" for send in begun.sends if send.number != begun.send)
        return Permit(begun.id, begun.send, begun.idempotency_key, begun.arguments, replay)

    def _check_callable(self, body: Body) -> None:
        if not callable(body) or inspect.isgeneratorfunction(body) or inspect.isasyncgenfunction(body):
            raise TypeError("An effect's body must be a function that takes the permit and returns a result.")
        if self._api.transport.blocking and inspect.iscoroutinefunction(body):
            raise TypeError("An async body needs an attempt from an AsyncClient.")

    async def _call(self, body: Body, permit: Permit) -> Any:
        value = body(permit)
        if not inspect.isawaitable(value):
            return value
        if self._api.transport.blocking:
            if inspect.iscoroutine(value):
                value.close()
            raise TypeError("The body returned an awaitable, which needs an attempt from an AsyncClient.")
        return await value

    async def _record_exception(self, permit: Permit, error: BaseException, outcome: Outcome) -> None:
        """The body's own exception is what its caller must see, whatever becomes of the record."""
        error.add_note(f"Requal counts the outcome of the operation {permit.operation_id} as unknown.")
        if isinstance(error, Exception):
            with suppress(RequalError):
                await self.record(permit.operation_id, permit.send, outcome)
        else:
            await self._record_once(permit.operation_id, permit.send, outcome)

    async def _record_once(self, operation_id: str, send: int, outcome: Outcome) -> None:
        # If this fails too, the send becomes unknown when the attempt ends.
        with self._api.transport.shielded(), suppress(RequalError):
            await self._post(self._api.with_options(_INTERRUPTED_SECONDS, 0), operation_id, send, outcome)

    async def _post(self, api: Api, operation_id: str, send: int, outcome: Outcome) -> Operation:
        return await Operations[Async](api).record(operation_id, self._attempt_id, send, **outcome._asdict())


async def _in_rounds(step: Callable[[], Awaitable[T]]) -> T:
    for _ in range(_BEGIN_ROUNDS - 1):
        try:
            return await step()
        except Refused as refused:  # which, unlike a lost reply, proves that no send was granted
            if refused.code not in _CHANGED_MEANWHILE:
                raise
    return await step()


def _check_sendable(operation: Operation) -> None:
    if operation.state == "succeeded":
        raise EffectDone(operation)
    if operation.state in ("failed", "in_flight", "received"):
        raise _failure(operation)
    if operation.state == "unknown" and (not operation.replayable or operation.approval == "denied"):
        raise _failure(operation)
    if operation.approval == "denied":
        raise EffectDenied(operation)


def _result(operation: Operation, cause: Exception | None = None) -> Any:
    if operation.state != "succeeded":
        raise _failure(operation) from cause
    return operation.result


def _failure(operation: Operation) -> RequalError:
    if error := _WITHOUT_RESULT.get(operation.state):
        return error(operation)
    # A state that only a newer server knows proves nothing either.
    cause = f" ({operation.error.message})" if operation.error else ""
    advice = (
        "Its target is replay-safe, so it may be tried again."
        if operation.replayable
        else "It is not sent again until a lookup or an approver settles it."
    )
    what = f"The operation {operation.key!r} ({operation.id}) may have been applied{cause}."
    return refusal("operation_unknown", f"{what} {advice} A task that ends here waits for the outcome.")
