"""Wakes requests that are waiting. A signal is only a hint: every waiter also looks again at each poll."""

import asyncio
import contextlib
import logging
import math
import secrets
import time
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar, cast

from requal.services.runtime.waiters import Waiter, Waiters
from requal.store.database import notifications

T = TypeVar("T")

log = logging.getLogger(__name__)

_EVERYTHING = "*"
# A replica that is alone spares itself all but its pings. So a newcomer greets, and the others answer.
_GREETING = "?"
# A NOTIFY in every transaction would serialise all commits, so they are sent afterwards, and together.
_NOTIFY_GAP_SECONDS = 0.01
_PING_SECONDS = 5
_RECONNECT_SECONDS = 1


class Topics:
    """What can be waited for."""

    # For the background, which serves all workspaces.
    OUTBOX = "outbox"
    PUSH = "push"

    @staticmethod
    def queue(workspace: str, queue: str) -> str:
        return f"{workspace}/queue/{queue}"

    @staticmethod
    def room(workspace: str) -> str:
        return f"{workspace}/room"

    @staticmethod
    def events(workspace: str) -> str:
        return f"{workspace}/events"

    @staticmethod
    def logs(workspace: str) -> str:
        return f"{workspace}/logs"

    @staticmethod
    def decisions(workspace: str) -> str:
        return f"{workspace}/decisions"

    @staticmethod
    def operation(operation_id: str) -> str:
        return f"operation/{operation_id}"

    @staticmethod
    def deliveries(workspace: str) -> str:
        return f"{workspace}/deliveries"


class Signals:
    def __init__(self) -> None:
        self.listening = False
        self.draining = False
        self.waiters = Waiters()
        self._name = secrets.token_hex(4)
        self._unsent: set[str] = set()
        self._has_unsent = asyncio.Event()
        self._peer_heard_at = -math.inf
        self._timers: dict[str, asyncio.TimerHandle] = {}

    @property
    def sleeping(self) -> int:
        return sum(waiter.is_asleep and not waiter.woken.is_set() for waiter in self.waiters.all)

    def fire(self, topics: set[str]) -> None:
        self.waiters.wake(topics)
        if topics and self.listening:
            self._unsent |= topics
            if self._has_peer():  # else they go with the next ping
                self._has_unsent.set()

    def wake_later(self, seconds_by_topic: dict[str, float]) -> None:
        """Only this replica's waiters. Each topic keeps its earliest timer."""
        loop = asyncio.get_running_loop()
        for topic, seconds in seconds_by_topic.items():
            timer = self._timers.get(topic)
            if timer is None or loop.time() + seconds < timer.when():
                if timer:
                    timer.cancel()
                self._timers[topic] = loop.call_later(seconds, self._wake_on_time, topic)

    def drain(self) -> None:
        """Send every waiter home with what it has."""
        self.draining = True
        self.waiters.wake_all()

    async def wait_for(
        self,
        topics: Iterable[str],
        seconds: float,
        look: Callable[[], Awaitable[T]],
        found: Callable[[T], bool],
        waiter: Waiter | None = None,
    ) -> T:
        """Look until it is found or the time is up, holding no connection in between."""
        if seconds <= 0:
            return await look()
        waiter, topics = waiter or Waiter(), set(topics)
        deadline = asyncio.get_running_loop().time() + seconds
        looks = not (self.listening and self.waiters.would_find_nothing(waiter, topics))
        with self.waiters.waiting(waiter, topics):
            while not (looks and found(answer := await look())):
                look_again = await self._sleep(waiter, deadline)
                if waiter.reservation and (given := await waiter.reservation) is not None:
                    if isinstance(given, Exception):
                        raise given
                    return cast(T, given)
                if looks and not look_again:
                    break
                looks = True
                waiter.start_look()
            return answer

    async def poll(self, seconds: float) -> None:
        """Wake all waiters at once, so that their looks share one transaction."""
        while True:
            await asyncio.sleep(seconds)
            self.waiters.wake_all()

    async def relay(self, dsn: str) -> None:
        """Exchange signals with the other replicas, reconnecting for as long as it takes."""
        while True:
            try:
                await self._relay_until_broken(dsn)
            except notifications.ERRORS as error:
                if self.listening:
                    log.warning(
                        "Lost the LISTEN connection (%s); polling until it is back", type(error).__name__
                    )
            finally:
                self.listening = False
            await asyncio.sleep(_RECONNECT_SECONDS)

    async def _relay_until_broken(self, dsn: str) -> None:
        async with notifications.listening(dsn, self._hear) as notify:
            self.listening = True
            await notify(f"{self._name} {_GREETING}")
            while True:
                # With nothing to say it still speaks, since only a reply shows that the connection lives.
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._has_unsent.wait(), _PING_SECONDS)
                self._has_unsent.clear()
                topics, self._unsent = " ".join(self._unsent), set()
                await notify(
                    f"{self._name} {topics if len(topics) < notifications.PAYLOAD_BYTES else _EVERYTHING}"
                )
                await asyncio.sleep(_NOTIFY_GAP_SECONDS)

    async def _sleep(self, waiter: Waiter, deadline: float) -> bool:
        """Whether to look again."""
        waiter.looks_for_group = False
        if self.draining or asyncio.get_running_loop().time() >= deadline:
            return False
        waiter.is_asleep = waiter.has_slept = True
        try:
            async with asyncio.timeout_at(deadline):
                await waiter.woken.wait()
        except TimeoutError:
            return False
        finally:
            waiter.is_asleep = False
        return not self.draining

    def _hear(self, payload: str) -> None:
        sender, _, topics = payload.partition(" ")
        if sender == self._name:
            return
        if _GREETING in topics or not self._has_peer():
            self._has_unsent.set()
        self._peer_heard_at = time.monotonic()
        if topics == _EVERYTHING:
            self.waiters.wake_all()
        else:
            self.waiters.wake(topics.split())

    def _has_peer(self) -> bool:
        return time.monotonic() - self._peer_heard_at < 3 * _PING_SECONDS

    def _wake_on_time(self, topic: str) -> None:
        del self._timers[topic]
        self.waiters.wake([topic])
