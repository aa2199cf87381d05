"""Heartbeats, in batches. Only the monotonic clock paces them, so a wrong wall clock changes nothing."""

import asyncio
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Literal, NamedTuple

from requal.client.bodies import batches
from requal.contract.attempts import HeartbeatBatch, HeartbeatItem
from requal.contract.base import Answer
from requal.contract.documents import size_in_bytes
from requal.contract.errors import Forbidden, InvalidRequest, RequalError, Unauthenticated, error_for
from requal.contract.problems import BatchAnswer
from requal.worker.connection import Connection, is_transient, log
from requal.worker.state import JobState, Reason

# A stop is heard of at a heartbeat, so a long lease still beats this often...
_USUAL_SECONDS = 5
# ...unless that would renew more leases a second than this.
_BEATS_PER_SECOND = 500
# However fast progress comes, it costs a request no more often than this. A failed round is repeated as soon.
_LEAST_GAP_SECONDS = 0.25
# Small enough that a batch holds its rows, and the server's loop, only briefly.
_BATCH_ITEMS = 500
_ITEM_BYTES = 100
_LONGEST_TIMEOUT_SECONDS = 20


class _Directive(Answer):
    directive: Literal["continue", "stop"]
    budget_spent: str | None = None


_Answers = BatchAnswer[_Directive]


class Lease(NamedTuple):
    state: JobState
    interrupt: Callable[[Reason], None]


class Heartbeats:
    """Keeps the leases of one length. They beat together, so a short task costs no timer and no request."""

    def __init__(self, connection: Connection, lease_seconds: int) -> None:
        self.leases: dict[str, Lease] = {}
        self.connection = connection
        self._lease_seconds = lease_seconds
        self._woken = asyncio.Event()
        self.wake = self._woken.set
        self._storing: asyncio.Task[set[str]] | None = None

    async def beat_while_needed(self) -> None:
        try:
            await self._beat_in_rounds()
        finally:
            if self._storing:
                self._storing.cancel()

    async def _beat_in_rounds(self) -> None:
        due = time.monotonic() + self._interval()
        unanswered: set[str] = set()
        while self.leases:
            if not unanswered:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._woken.wait(), due - time.monotonic())
            self._woken.clear()
            if (now := time.monotonic()) >= due:
                due, unanswered = now + self._interval(), set(self.leases)
            leases = [one for id_, one in self.leases.items() if id_ in unanswered or one.state.updates]
            self._start_storing_checkpoints(leases)
            unanswered = await self.beat(leases, without=["checkpoint"])
            if any(lease.state.updates for lease in leases):
                self._woken.set()
            await asyncio.sleep(now + _LEAST_GAP_SECONDS - time.monotonic())

    def _start_storing_checkpoints(self, leases: list[Lease]) -> None:
        """In requests of their own, so that no lease waits behind a large one on a slow link."""
        unstored = [lease for lease in leases if lease.state.checkpoint is not None]
        if unstored and (self._storing is None or self._storing.done()):
            self._storing = asyncio.create_task(self.beat(unstored, without=["progress", "usage"]))

    async def beat(self, leases: list[Lease], without: Collection[str] = ()) -> set[str]:
        """Returns the attempts that got no answer."""
        unanswered = {lease.state.attempt_id for lease in leases}
        beats = ((lease, lease.state.heartbeat(without)) for lease in leases)
        try:
            for batch in batches(((beat, _size(beat[1])) for beat in beats), _BATCH_ITEMS):
                unanswered.difference_update(await self._send(batch))
        except (Unauthenticated, Forbidden) as refused:
            log.error("The leases can no longer be kept: %s", refused)
            for lease in leases:
                self._lose(lease)
        except RequalError as error:
            if not is_transient(error):
                log.error("A heartbeat was refused: %s", error)
        return unanswered

    def _interval(self) -> float:
        return min(self._lease_seconds / 3, max(_USUAL_SECONDS, len(self.leases) / _BEATS_PER_SECOND))

    async def _send(self, batch: list[tuple[Lease, HeartbeatItem]]) -> list[str]:
        """Returns the attempts that got an answer."""
        body = HeartbeatBatch.model_construct(items=[item for _, item in batch])
        # A request that hangs must leave time for another before the lease lapses.
        timeout = min(max(self._lease_seconds / 3, 1), _LONGEST_TIMEOUT_SECONDS)
        try:
            answers = await self.connection.post("/v1/batch/heartbeats", body, _Answers, timeout=timeout)
        except InvalidRequest as refused:
            log.error("Progress and checkpoints were dropped, to keep their leases: %s", refused)
            for lease, sent in batch:
                lease.state.acknowledge(sent)
            return []
        answered = []
        for (lease, sent), item in zip(batch, answers.items, strict=True):
            if item.problem and is_transient(error_for(item.problem)):
                continue
            answered.append(sent.attempt_id)
            lease.state.acknowledge(sent)
            if item.problem and item.problem.code == "usage_fell":  # the lease was renewed all the same
                log.warning("%s: %s", lease.state.assignment.task.id, item.problem.detail)
            elif item.answer is None:
                lease.state.ending = item.problem.ending if item.problem else None
                self._lose(lease)
            elif item.answer.directive == "stop":
                if item.answer.budget_spent and lease.state.reason is None:
                    log.warning("%s", item.answer.budget_spent)
                lease.interrupt("stop")
        return answered

    def _lose(self, lease: Lease) -> None:
        self.leases.pop(lease.state.attempt_id, None)
        lease.interrupt("lost")


def _size(item: HeartbeatItem) -> int:
    updates = [item.progress, item.checkpoint, item.session_id]
    return _ITEM_BYTES + (size_in_bytes(updates) if len(item.model_fields_set) > 1 else 0)
