"""The one place where a transaction begins and commits."""

import logging
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import TypeVar

from requal.contract.errors import Unavailable
from requal.services.runtime.batching import Batcher
from requal.services.runtime.keyring import Keyring
from requal.services.runtime.presence import Presence
from requal.services.runtime.signals import Signals
from requal.services.runtime.work import Tracer, Work
from requal.store.database import transactions
from requal.store.database.pool import COLLISIONS, Connection, Contention, Database, Duplicate
from requal.store.database.session import Session
from requal.store.database.transactions import BEGIN_BEAT, BEGIN_READ, BEGIN_WRITE
from requal.store.queries import beats

T = TypeVar("T")
# Does what follows from a change, before its commit.
Follow = Callable[[Work], Awaitable[None]]

log = logging.getLogger(__name__)

BEAT_SECONDS = 0.5
# With no beat from any replica for this long, no worker could have renewed its lease either.
OUTAGE = timedelta(seconds=3 * BEAT_SECONDS)
_TRIES = 5
# No lock guards a task's id or its continuity key: the index decides, and the loser then finds it taken.
# Every other unique index stands behind a lock, so to violate it is a bug.
_RACED_FOR = {"tasks_pkey", "one_holder_per_key"}


class AlreadyAnswered(Exception):
    """Another request with the same Idempotency-Key committed first."""


class Transactions:
    def __init__(self, database: Database, follow: Follow, keyring: Keyring) -> None:
        self.database = database
        self._follow = follow
        self.keyring = keyring
        self.tracer: Tracer | None = None
        self.signals = Signals()
        self.presence = Presence(database)
        self._beats: Batcher[None, bool, None] = Batcher(self._beat, max_weight=10_000)

    async def run(
        self,
        workspace: str,
        act: Callable[[Work], Awaitable[T]],
        begin: str = BEGIN_WRITE,
        *,
        hands_over: bool = False,
    ) -> T:
        """Commit all that `act` does, or none of it. After a collision it is called again, afresh."""
        lost_races: list[str] = []
        for _ in range(_TRIES):
            work = None
            try:
                async with self.database.connection() as connection:
                    if work := await self.begin(connection, workspace, begin):
                        work.parked = self.signals.waiters if hands_over else None
                        answer = await act(work)
                        if begin is not BEGIN_READ:
                            await self._follow(work)
                        await connection.execute("COMMIT")
                        self._announce(work)
                        return answer
            except Unavailable as error:
                _release(work, error)  # it may have committed, and they must not take more
                raise
            except Duplicate as duplicate:
                if duplicate.constraint_name == "answers_pkey":
                    raise AlreadyAnswered from None
                lost_races.append(str(duplicate))
                # To lose the very same key at every try is no race either.
                if duplicate.constraint_name not in _RACED_FOR or lost_races.count(lost_races[0]) == _TRIES:
                    raise
            except COLLISIONS as collision:
                log.debug("Running a transaction again after %s", type(collision).__name__)
            else:
                await self.beat()
            finally:
                _release(work, None)
        raise Contention

    def _announce(self, work: Work) -> None:
        while work.answers:
            waiter, answer = work.answers.popitem()
            waiter.settle(answer)
        self.signals.fire(work.topics)
        self.signals.wake_later(work.later)
        self.presence.note(work)
        if self.tracer:
            self.tracer.observe(work)

    async def begin(self, connection: Connection, workspace: str, begin: str) -> Work | None:
        """None if the service has been out: no lease may be judged until a beat has made up for that."""
        await connection.execute(begin)
        moment = await transactions.moment(connection, workspace)
        if moment.now - moment.beat_at <= OUTAGE:
            return Work(Session(connection, workspace), moment, self.keyring, self.tracer)
        await connection.execute("ROLLBACK")
        return None

    async def beat(self, *, watchdog_is_well: bool = False) -> None:
        await self._beats.submit(None, watchdog_is_well)

    async def close(self) -> None:
        await self._beats.close()

    async def _beat(self, _: None, watchdog_reports: list[bool]) -> list[None]:
        try:
            renewed = await self._record_beat(any(watchdog_reports), skip_locked=False)
        except (Contention, *COLLISIONS):
            # An attempt that stays locked loses its grace, rather than keep the whole service out.
            renewed = await self._record_beat(any(watchdog_reports), skip_locked=True)
        if renewed:
            log.warning("The service was out, so %d live leases got one more lease length", renewed)
        return [None] * len(watchdog_reports)

    async def _record_beat(self, watchdog_is_well: bool, *, skip_locked: bool) -> int:
        async with self.database.connection() as connection:
            await connection.execute(BEGIN_WRITE if skip_locked else BEGIN_BEAT)
            renewed = await beats.beat(connection, OUTAGE, watchdog_is_well, skip_locked=skip_locked)
            await connection.execute("COMMIT")
        return renewed


def _release(work: Work | None, error: Unavailable | None) -> None:
    """Let go of the waiters that a failed transaction had reserved."""
    while work and work.answers:
        waiter, answer = work.answers.popitem()
        waiter.settle(error if answer else None)
