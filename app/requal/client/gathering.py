"""Calls of one kind that are made at the same moment share a request. Each caller gets its own answer."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import sniffio

from requal.client.api import Api
from requal.client.bodies import batches
from requal.contract.base import Answer, Request
from requal.contract.errors import Refused

R = TypeVar("R", bound=Request)
A = TypeVar("A", bound=Answer)

# With these nothing was done. Any one of the calls may be the cause, or the server may lack the route.
_OF_ONE_CALL = frozenset({403, 404, 409, 413, 422})


@dataclass(frozen=True, slots=True)
class _Waiting(Generic[R, A]):
    item: R
    answered: asyncio.Future[A | None]


class Gathering(Generic[R, A]):
    def __init__(self, api: Api, send: Callable[[list[R]], Awaitable[Sequence[A | Exception]]]) -> None:
        self._api = api
        self._send_together = send
        self._waiting: list[_Waiting[R, A]] = []
        self._sending: set[asyncio.Task[None]] = set()

    @property
    def is_possible(self) -> bool:
        return not self._api.transport.blocking and sniffio.current_async_library() == "asyncio"

    async def with_others(self, item: R) -> A | None:
        """None if it must go alone. It waits for one turn of the loop, never for a timer or a request."""
        if not self.is_possible:
            return None
        answered: asyncio.Future[A | None] = asyncio.get_running_loop().create_future()
        group = self._waiting
        group.append(_Waiting(item, answered))
        try:
            await asyncio.sleep(0)
            if len(group) == 1:
                self._waiting = []
                return None
            if group is self._waiting:
                self._waiting = []
                self._start_sending([one for one in group if not one.answered.done()])
            return await answered
        finally:
            answered.cancel()

    def _start_sending(self, group: list[_Waiting[R, A]]) -> None:
        sized = ((one, len(one.item.model_dump_json(exclude_unset=True).encode())) for one in group)
        for batch in batches(sized):
            sending = asyncio.create_task(self._send(batch))
            self._sending.add(sending)
            sending.add_done_callback(self._sending.discard)
            # Once no caller waits for it, it must not go on trying.
            answered = asyncio.gather(*(one.answered for one in batch), return_exceptions=True)
            answered.add_done_callback(lambda _, sending=sending: sending.cancel())  # type: ignore[misc]

    async def _send(self, batch: list[_Waiting[R, A]]) -> None:
        outcomes: Sequence[A | Exception | None]
        try:
            outcomes = await self._send_together([one.item for one in batch])
        except Exception as error:
            one_by_one = isinstance(error, Refused) and error.problem.status in _OF_ONE_CALL
            outcomes = [None if one_by_one else error] * len(batch)
        for one, outcome in zip(batch, outcomes, strict=True):
            if one.answered.done():
                continue
            if isinstance(outcome, Exception):
                one.answered.set_exception(outcome)
            else:
                one.answered.set_result(outcome)
