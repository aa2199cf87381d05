"""Heartbeats, in batches. Only the monotonic clock paces them, so a wrong wall clock changes nothing."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, NamedTuple

from requal.client.batches import batches
from requal.contract.attempts import HeartbeatBatch, HeartbeatItem
from requal.contract.base import Answer
from requal.contract.documents import size_in_bytes
from requal.contract.errors import Forbidden, InvalidRequest, RequalError, Unauthenticated, error_for
from requal.contract.problems import BatchAnswer
from requal.worker.line import Line, is_passing, log
from requal.worker.tether import Reason, Tether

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


_Answers = BatchAnswer[_Directive]


class Member(NamedTuple):
    tether: Tether
    interrupt: Callable[[Reason], None]


class Pulse:
    """Keeps the leases of one length. They beat together, so a short task costs no timer and no request."""

    def __init__(self, line: Line, lease_seconds: int) -> None:
        self.members: dict[str, Member] = {}
        self._line = line
        self._lease_seconds = lease_seconds
        self._news = asyncio.Event()
        self._storing: asyncio.Task[set[str]] | None = None

    def hear_news(self) -> None:
        self._news.set()

    async def beat_while_needed(self) -> None:
        try:
            await self._beat_in_rounds()
        finally:
            if self._storing:
                self._storing.cancel()

    async def _beat_in_rounds(self) -> None:
        due = time.monotonic() + self._interval()
        owed: set[str] = set()
        while self.members:
            if not owed:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._news.wait(), due - time.monotonic())
            self._news.clear()
            if (now := time.monotonic()) >= due:
                due, owed = now + self._interval(), set(self.members)
            members = [one for id_, one in self.members.items() if id_ in owed or one.tether.has_news]
            self._start_storing_checkpoints(members)
            owed = await self.beat(members, without="checkpoint")
            if any(member.tether.has_news for member in members):
                self._news.set()
            await asyncio.sleep(now + _LEAST_GAP_SECONDS - time.monotonic())

    def _start_storing_checkpoints(self, members: list[Member]) -> None:
        """In requests of their own, so that no lease waits behind a large one on a slow link."""
        unstored = [member for member in members if member.tether.checkpoint is not None]
        if unstored and (self._storing is None or self._storing.done()):
            self._storing = asyncio.create_task(self.beat(unstored, without="progress"))

    async def beat(self, members: list[Member], without: str | None = None) -> set[str]:
        """Returns the attempts that got no answer."""
        owed = {member.tether.attempt_id for member in members}
        beats = ((member, member.tether.heartbeat(without)) for member in members)
        try:
            for batch in batches(((beat, _size(beat[1])) for beat in beats), _BATCH_ITEMS):
                owed.difference_update(await self._send(batch))
        except (Unauthenticated, Forbidden) as refused:
            log.error("The leases can no longer be kept: %s", refused)
            for member in members:
                self._lose(member)
        except RequalError as error:
            if not is_passing(error):
                log.error("A heartbeat was refused: %s", error)
        return owed

    def _interval(self) -> float:
        return min(self._lease_seconds / 3, max(_USUAL_SECONDS, len(self.members) / _BEATS_PER_SECOND))

    async def _send(self, batch: list[tuple[Member, HeartbeatItem]]) -> list[str]:
        """Returns the attempts that got an answer."""
        body = HeartbeatBatch.model_construct(items=[item for _, item in batch])
        # A request that hangs must leave time for another before the lease lapses.
        timeout = min(max(self._lease_seconds / 3, 1), _LONGEST_TIMEOUT_SECONDS)
        try:
            answers = await self._line.post("/v1/batch/heartbeats", body, _Answers, timeout=timeout)
        except InvalidRequest as refused:
            log.error("Progress and checkpoints were dropped, to keep their leases: %s", refused)
            for member, sent in batch:
                member.tether.heard(sent)
            return []
        answered = []
        for (member, sent), item in zip(batch, answers.items, strict=True):
            if item.problem and is_passing(error_for(item.problem)):
                continue
            answered.append(sent.attempt_id)
            member.tether.heard(sent)
            if item.answer is None:
                member.tether.ending = item.problem.ending if item.problem else None
                self._lose(member)
            elif item.answer.directive == "stop":
                member.interrupt("stop")
        return answered

    def _lose(self, member: Member) -> None:
        self.members.pop(member.tether.attempt_id, None)
        member.interrupt("lost")


def _size(item: HeartbeatItem) -> int:
    news = [item.progress, item.checkpoint, item.session_id]
    return _ITEM_BYTES + (size_in_bytes(news) if len(item.model_fields_set) > 1 else 0)
