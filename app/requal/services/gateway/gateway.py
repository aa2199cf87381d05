"""Takes a request from any route to its answer. It holds no connection while it waits or sends."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from http import HTTPStatus
from weakref import WeakValueDictionary

from requal.contract import limits
from requal.contract.errors import Unavailable, refusal
from requal.contract.operations import Operation, SendRequest
from requal.contract.reports import ErrorReport
from requal.outbound.transports import Endpoint, Reply, Sent, Transport
from requal.services.access.authentication import Authenticator
from requal.services.gateway import endpoints, evidence, refusals, steps
from requal.services.gateway.requests import Answer, Request
from requal.services.gateway.steps import ANSWERED, Read, Write
from requal.services.runtime.callers import Caller
from requal.services.runtime.core import Core
from requal.services.runtime.signals import Topics

log = logging.getLogger(__name__)

# Before each time that one request tries again by itself.
_PAUSES_SECONDS = (0.05, 0.25, 1.0)
# An outcome that is not recorded costs a person an investigation, so it is worth outlasting an outage.
_RECORD_SECONDS = 300
_CLOSE_SECONDS = 2
# A target that fails leaves many requests looking at once, which must not take the pool from heartbeats.
_EVIDENCE_TRANSACTIONS = 2
# An attempt's writes all lock its task, so more at once would only use up their time to get a connection.
_ATTEMPT_TRANSACTIONS = 2


class Gateway:
    def __init__(self, core: Core, authenticator: Authenticator, transports: Mapping[str, Transport]) -> None:
        self._core = core
        self._authenticator = authenticator
        self._transports = transports
        self._running: set[asyncio.Task[Answer | Write]] = set()
        self._turns = asyncio.Semaphore(_EVIDENCE_TRANSACTIONS)
        self._calls: Counter[tuple[str, str]] = Counter()
        self._queues: WeakValueDictionary[tuple[str, str], asyncio.Semaphore] = WeakValueDictionary()

    async def kind_of(self, caller: Caller, target: str) -> str:
        return await self._core.read(caller, endpoints.kind_of, target)

    async def endpoint(self, caller: Caller, target: str, kind: str) -> Endpoint:
        return await self._core.read(caller, endpoints.for_attempt, target, kind)

    async def call(self, caller: Caller, request: Request, wait_seconds: float) -> Answer:
        """The target's own answer; anything else is raised. To cancel it recalls no send."""
        write = await self._pursue(caller, endpoints.attempt_of(caller), request, wait_seconds)
        if isinstance(write, Answer):
            return write
        if reply := _answer_to(write):
            return Answer(reply, write.operation.id, replayed=write.stored is not None)
        raise refusals.of_write(write)

    async def send(self, caller: Caller, operation_id: str, given: SendRequest) -> Operation:
        """For an operation that has been proposed."""
        request = await self._core.step(caller, steps.request_of, operation_id, given.attempt_id)
        write = await self._pursue(caller, given.attempt_id, request, given.wait_seconds)
        assert isinstance(write, Write)  # an operation is never a read
        state = write.operation.state
        if state in ANSWERED or (state == "not_applied" and write.sent and write.sent.reply):
            return await self._core.remember(caller, write.operation)
        raise refusals.of_write(write)

    async def close(self) -> None:
        """A send that is cut short here turns unknown at its time limit, as if the replica had died."""
        if self._running:
            await asyncio.wait(self._running, timeout=_CLOSE_SECONDS)
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    async def _pursue(
        self, caller: Caller, attempt_id: str, request: Request, wait_seconds: float
    ) -> Answer | Write:
        deadline, pauses, has_looked = time.monotonic() + wait_seconds, list(_PAUSES_SECONDS), False
        while isinstance(write := await self._step_to_its_end(caller, attempt_id, request), Write):
            request = replace(request, operation_key=write.operation.key)
            seconds_left = max(0, deadline - time.monotonic())
            asked_pause = write.operation.retry_after_seconds or 0
            if pauses and _may_try_again(write) and asked_pause <= seconds_left:
                await asyncio.sleep(max(pauses.pop(0), asked_pause))
            elif write.operation.state == "unknown" and write.has_evidence and not has_looked:
                has_looked = True
                await evidence.look(
                    self._core.transactions,
                    self._transports,
                    caller.workspace,
                    write.operation.id,
                    self._turns,
                )
            elif not await self._wait(caller, write, seconds_left):
                break
            # Its token may have been revoked meanwhile.
            caller = await self._authenticator.authenticate(caller.token, caller.workspace)
        return write

    async def _wait(self, caller: Caller, write: Write, seconds: float) -> bool:
        """For an approval, or for a send in flight. Whether that came in time."""
        if not seconds or write.refused is None:
            return False
        if write.awaits:
            topic = Topics.operation(write.awaits)
        elif write.refused.code == "approval_required" and write.operation.approval == "awaiting_approval":
            topic = Topics.decisions(caller.workspace)
        else:
            return False
        look = partial(self._core.read, caller, steps.has_moved, write)
        return await self._core.signals.wait_for([topic], seconds, look, bool)

    async def _step_to_its_end(self, caller: Caller, attempt_id: str, request: Request) -> Answer | Write:
        """In a task of its own, so that whatever begins is sent and recorded, whoever hangs up."""
        target, queue = (caller.workspace, request.target), self._queue(attempt_id, "advance")
        await queue.acquire()  # here, so that a request whose agent hangs up while it waits never begins
        if self._calls[target] >= limits.CALLS_PER_TARGET:
            queue.release()
            detail = f"{limits.CALLS_PER_TARGET} calls to this target are under way. Try again shortly."
            raise refusal("overloaded", detail)

        def ended(task: asyncio.Task[Answer | Write]) -> None:
            self._running.discard(task)
            self._calls -= Counter([target])
            if not task.cancelled():
                task.exception()  # a refusal that nobody waits for any more is no fault

        task = asyncio.create_task(self._step(caller, attempt_id, request, queue))
        self._running.add(task)
        self._calls[target] += 1
        task.add_done_callback(ended)
        return await asyncio.shield(task)

    def _queue(self, attempt_id: str, step: str) -> asyncio.Semaphore:
        return self._queues.setdefault((attempt_id, step), asyncio.Semaphore(_ATTEMPT_TRANSACTIONS))

    async def _step(
        self, caller: Caller, attempt_id: str, request: Request, queue: asyncio.Semaphore
    ) -> Answer | Write:
        try:
            step = await self._core.step(caller, steps.advance, attempt_id, request, self._transports)
        finally:
            queue.release()
        if isinstance(step, Write) and step.outgoing is None:
            return step
        assert step.outgoing is not None
        try:
            sent = await self._transports[step.endpoint.connection.kind].send(step.endpoint, step.outgoing)
        except Exception as error:
            # Not the traceback, since an error's text may quote a header or the URL.
            log.error("A call to the target %s failed with %s", request.target, type(error).__name__)
            sent = Sent("unknown", error=ErrorReport(kind="exception", message="Requal has a fault"))
        if not isinstance(step, Read):
            return await self._record(caller, attempt_id, step, sent)
        if sent.reply is None:
            raise refusals.of_read(request.target, sent)
        return Answer(sent.reply)

    async def _record(self, caller: Caller, attempt_id: str, write: Write, sent: Sent) -> Write:
        deadline = time.monotonic() + _RECORD_SECONDS
        while True:
            try:
                async with self._queue(attempt_id, "record"):
                    return await self._core.step(caller, steps.record, attempt_id, write, sent)
            except Unavailable:
                if time.monotonic() > deadline:
                    raise
            await asyncio.sleep(0.5)


def _answer_to(write: Write) -> Reply | None:
    """Not a replay's refusal, which the agent would take for word that nothing was applied."""
    if write.sent is None or write.sent.reply is None:
        return write.stored
    operation, reply = write.operation, write.sent.reply
    is_open = operation.state == "unknown" and any(send.state == "unknown" for send in operation.sends[:-1])
    return None if is_open and reply.status < HTTPStatus.INTERNAL_SERVER_ERROR else reply


def _may_try_again(write: Write) -> bool:
    """As a replay, after the pause that the target asked for, or since policy has changed its mind."""
    operation = write.operation
    if write.refused is None:
        return operation.replayable
    if write.refused.code == "approval_required":
        return operation.approval != "awaiting_approval"
    return write.refused.code == "limit_reached" and operation.retry_after_seconds is not None
