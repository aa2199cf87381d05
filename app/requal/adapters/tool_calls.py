"""A model's tool call as an operation: what the gates of the Python frameworks share.

No call id survives the model issuing a call again, so the key holds none. It is made of what the call does,
and of how many results of that same call the conversation has already shown. A replay, a retry or a fresh
conversation therefore finds the same operation, and only a model that has seen one result can cause the next.
Identical calls in one turn count as one, and trimming the history never causes a repeat.
"""

import asyncio
import inspect
import os
import threading
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from requal.client.bodies import given
from requal.client.client import Client
from requal.client.effects import Permit
from requal.client.errors import EffectDenied, EffectDone, EffectFailed, EffectPending, Undecided
from requal.client.handles import AttemptHandle
from requal.client.transports import finish
from requal.contract.documents import canonical
from requal.contract.errors import InvalidRequest, Refused, RequalError, invalid_request
from requal.contract.operations import Operation, Proposal
from requal.contract.states import SendOutcome
from requal.contract.tokens import attempt_of
from requal.rules.operations import TOOL_CALL_KEY, digest_of

T = TypeVar("T")
_Tool = Callable[[], Awaitable[T]]
# Calls a method of an attempt, which may be a blocking one or an async one.
_Invoke = Callable[[Callable[[], Any]], Awaitable[Any]]

_UNSETTLED = "Do not cause this effect in any other way. Say that a person has to settle it in Requal."
# After these refusals the agent can still do other work. Any other means that it has to stop.
_TOLD_TO_THE_MODEL = {"operation_unknown", "operation_unsettled"}
_SHORTEST_WAIT_SECONDS = 1

_permit: ContextVar[Permit] = ContextVar("requal_permit")
_sending: Counter[str] = Counter()
_sending_lock = threading.Lock()


def current_permit() -> Permit:
    """Inside a gated tool: its permit, whose `headers` hold the Idempotency-Key for the target."""
    try:
        return _permit.get()
    except LookupError:
        raise RequalError("There is no permit here: only a gated tool has one, while it runs.") from None


def missing_extra(name: str) -> ImportError:
    return ImportError(f'This adapter needs the extra {name}: pip install "requal[{name}]".')


@contextmanager
def attempt_in(source: AttemptHandle[Any] | Mapping[str, str] | None, advice: str) -> Iterator[Any]:
    """From a handle, from a handle's `environment()`, or else from this process's own."""
    if isinstance(source, AttemptHandle):
        yield source
        return
    if source is not None and not isinstance(source, Mapping):
        raise TypeError(f"A gate needs an attempt, and was given a {type(source).__name__}.")
    variables = os.environ if source is None else source
    if not attempt_of(token := variables.get("REQUAL_TOKEN", "")):
        raise RequalError(f"A gated tool runs only in an attempt. {advice}, or run under `requal worker`.")
    with Client(variables.get("REQUAL_URL"), token, variables.get("REQUAL_WORKSPACE"), agent=True) as client:
        yield client.attempts.current()


def footnote(note: str) -> str:
    """For the end of a result that has no other place for its key, or for a warning."""
    return f"\n[Requal: {note}]"


def key_in_footnote(text: object) -> str | None:
    """Only at the very end, which is ours: a tool's own output may quote a key."""
    note = text.rpartition("\n[Requal: ")[2].removesuffix("]") if isinstance(text, str) else ""
    return note if TOOL_CALL_KEY.fullmatch(note) else None


def check_fits(schema: Any, arguments: dict[str, Any], visible: Mapping[str, Any]) -> None:
    """A call that the tool would refuse unread needs no approver, and must not end as unknown."""
    if not (isinstance(schema, type) and issubclass(schema, BaseModel)):
        return
    try:
        schema.model_validate(dict(arguments))
    except ValidationError as error:
        # The other fields are injected later.
        if faults := [fault for fault in error.errors() if fault["loc"] and fault["loc"][0] in visible]:
            raise Blocked(f"The call did not run. {invalid_request(faults).problem.detail}") from None


def with_defaults(arguments: Mapping[str, Any], fields: Mapping[str, Any]) -> dict[str, Any]:
    """From a JSON Schema's properties, so that spelling a default out does not make another call."""
    specs = {name: spec for name, spec in fields.items() if isinstance(spec, dict)}
    return {name: spec["default"] for name, spec in specs.items() if "default" in spec} | dict(arguments)


class Blocked(Exception):
    """The call did not run. The message is for the model, which may go on with other work."""


@dataclass(frozen=True)
class ToolCall:
    target: str
    action: str
    arguments: Any
    shown: Iterable[str]
    """The keys of the results that the conversation holds."""


@dataclass(frozen=True)
class Ran(Generic[T]):
    value: T
    key: str | None
    """To be kept with the result in the conversation. None unless the result settled the operation."""
    warning: str | None
    """What the model must know of an unsettled one."""


@dataclass(frozen=True)
class Replayed:
    """The call ran before, and this conversation has not seen its result."""

    operation: Operation

    @property
    def failed(self) -> bool:
        return self.operation.state == "failed"

    @property
    def notice(self) -> str:
        return (
            f"Requal did not run this call: the same one already ran for this task, and "
            f"{self.operation.state} (operation {self.operation.id}). Its recorded result follows. "
            "Call it again only if you want the effect to happen another time."
        )

    def text(self) -> str:
        """For a result in no shape of ours: one that was cut, or that a lookup or an approver gave."""
        result = self.operation.result
        if result is None:
            return self.operation.resolution_reason or "(none)"
        return result if isinstance(result, str) else canonical(result)

    def text_with_notice(self) -> str:
        return f"[{self.notice}]\n{self.text()}"


@dataclass(frozen=True)
class GatedCall(Generic[T]):
    """One tool call, run through the gate. A `RequalError` out of it means that the agent has to stop."""

    attempt: AttemptHandle[Any]
    call: ToolCall
    outcome_of: Callable[[T], tuple[SendOutcome, Any]]
    """What a tool's result says of its effect, and that result as JSON."""
    wait_seconds: float
    then_yield: bool

    def run(self, execute: Callable[[], T]) -> Ran[T] | Replayed:
        async def here() -> T:
            return execute()

        return finish(self._run(here, _blocking))

    async def arun(self, execute: _Tool[T]) -> Ran[T] | Replayed:
        return await self._run(execute, in_thread)

    async def _run(self, execute: _Tool[T], invoke: _Invoke) -> Ran[T] | Replayed:
        try:
            key = self._key((await invoke(self.attempt.read)).task_id)
            permit = await self._permit(key, invoke)
        except (EffectDone, EffectFailed) as settled:
            return Replayed(settled.operation)
        except RequalError as error:
            if (message := _for_the_model(error)) is None:
                raise
            raise Blocked(f"Requal did not run this call. {message}") from error
        with _while_sending(self.attempt.id, permit):
            return await self._send(key, permit, execute, invoke)

    def _key(self, task_id: str) -> str:
        call = self.call
        proposal = given(Proposal, key="-", target=call.target, action=call.action, arguments=call.arguments)
        # With the task in it, the results of another task that shared the conversation do not count.
        subject = digest_of(proposal.model_copy(update={"arguments": [task_id, proposal.arguments]}))[-32:]
        keys = filter(None, map(TOOL_CALL_KEY.fullmatch, call.shown))
        return f"tool:{subject}:{max((int(key[2]) for key in keys if key[1] == subject), default=0) + 1}"

    async def _permit(self, key: str, invoke: _Invoke) -> Permit:
        call, seconds = self.call, self.wait_seconds
        request = partial(
            self.attempt.permit, key=key, target=call.target, action=call.action, arguments=call.arguments
        )
        permit: Permit | None = None
        while permit is None:
            try:
                permit = await invoke(partial(request, wait_seconds=seconds, then_yield=False))
            except Undecided:
                if not self.then_yield:
                    raise
                # Ending the attempt under a call that runs beside this one would make that one unknown.
                if not _sending[self.attempt.id]:
                    permit = await invoke(partial(request, wait_seconds=0, then_yield=True))
                seconds = _SHORTEST_WAIT_SECONDS
        return permit

    async def _send(self, key: str, permit: Permit, execute: _Tool[T], invoke: _Invoke) -> Ran[T]:
        record = partial(self.attempt.record, permit.operation_id, permit.send)
        try:
            value = await execute()
            outcome, result = self.outcome_of(value)
        except Exception as error:  # After a cancellation or a kill, the attempt's end makes it unknown.
            with suppress(RequalError):
                await invoke(partial(record, "unknown", error=f"{type(error).__name__}: {error}"))
            raise
        await invoke(partial(record, outcome, result=result))
        if outcome in ("succeeded", "failed"):
            return Ran(value, key, None)
        warning = f"Requal counts this call as {outcome} (operation {permit.operation_id}). {_UNSETTLED}"
        return Ran(value, None, None if outcome == "not_applied" else warning)


def _for_the_model(error: RequalError) -> str | None:
    if isinstance(error, EffectDenied):
        return f"{error} Do not cause this effect in any other way."
    if isinstance(error, EffectPending) or (isinstance(error, Refused) and error.code in _TOLD_TO_THE_MODEL):
        return f"{error} {_UNSETTLED}"
    return str(error) if isinstance(error, InvalidRequest) else None


@contextmanager
def _while_sending(attempt_id: str, permit: Permit) -> Iterator[None]:
    token = _permit.set(permit)
    with _sending_lock:
        _sending[attempt_id] += 1
    try:
        yield
    finally:
        _permit.reset(token)
        with _sending_lock:
            _sending[attempt_id] -= 1
            if not _sending[attempt_id]:
                del _sending[attempt_id]


async def _blocking(method: Callable[[], Any]) -> Any:
    if inspect.iscoroutine(answer := method()):
        answer.close()
        raise TypeError("This tool runs without an event loop, so it needs an attempt from a sync Client.")
    return answer


async def in_thread(method: Callable[[], Any]) -> Any:
    """Calls a method of either kind of attempt, without blocking the loop."""
    answer = await asyncio.to_thread(method)
    return await answer if inspect.iscoroutine(answer) else answer
