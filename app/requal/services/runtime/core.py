"""Runs use cases for callers: one at a time, or the calls of many gathered into one transaction."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, Concatenate, ParamSpec, TypeVar

from pydantic import BaseModel

from requal.contract import limits
from requal.contract.errors import Refused, Unavailable, refusal
from requal.contract.problems import BatchAnswer, ItemAnswer
from requal.services.runtime import idempotency
from requal.services.runtime.batching import Batcher
from requal.services.runtime.callers import Caller
from requal.services.runtime.keyring import Keyring
from requal.services.runtime.quotas import Quotas
from requal.services.runtime.transactions import AlreadyAnswered, Follow, Transactions
from requal.services.runtime.work import Item, SetUseCase, Work
from requal.store.database.pool import Contention, Database, overloaded
from requal.store.database.transactions import BEGIN_READ, BEGIN_SHARED_WRITE, BEGIN_WRITE

P = ParamSpec("P")
B = TypeVar("B")
T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)
Answered = TypeVar("Answered", bound=BaseModel | None)

UseCase = Callable[Concatenate[Work, Caller, P], Awaitable[T]]
_BatchKey = tuple[str, SetUseCase[Any, Any]]

log = logging.getLogger(__name__)


class Deferred(Unavailable):
    """A use case's answer to a request for which this shared transaction had no room. It joins the next."""

    def __init__(self) -> None:
        super().__init__(overloaded().problem)


@dataclass(frozen=True, slots=True)
class _Request:
    caller: Caller
    items: Sequence[Item[Any]]
    shape: Callable[[list[Any]], BaseModel | None]
    """Makes the request's answer out of its items' answers."""


class Core:
    def __init__(self, database: Database, quotas: Quotas, follow: Follow, keyring: Keyring) -> None:
        self.database = database
        self.quotas = quotas
        self.transactions = Transactions(database, follow, keyring)
        self.signals = self.transactions.signals
        self._batcher = Batcher(self._serve_together, limits.BATCH_ITEMS)

    async def close(self) -> None:
        await self._batcher.close()
        await self.transactions.close()

    async def read(self, caller: Caller, use_case: UseCase[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """From one snapshot."""
        run = self._alone(caller, lambda work: use_case(work, caller, *args, **kwargs), BEGIN_READ)
        return await self._guard(caller, run)

    async def write(
        self, caller: Caller, use_case: UseCase[P, M | Refused], *args: P.args, **kwargs: P.kwargs
    ) -> M:
        """A refusal that is returned, rather than raised, is raised after the commit."""

        async def act(work: Work) -> M | Refused:
            answer = await use_case(work, caller, *args, **kwargs)
            if not isinstance(answer, Refused):
                idempotency.remember(work, caller, answer)
            return answer

        answer = await self._guard(caller, self._alone(caller, act, BEGIN_WRITE))
        if isinstance(answer, Refused):
            raise answer
        return answer

    async def step(self, caller: Caller, use_case: UseCase[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """One write of a request that takes several, and so not yet an answer to remember."""
        run = self._alone(caller, lambda work: use_case(work, caller, *args, **kwargs), BEGIN_WRITE)
        return await self._guard(caller, run)

    async def one(self, use_case: SetUseCase[B, M], item: Item[B]) -> M:
        return await self.shaped(use_case, item, lambda answer: answer)

    async def shaped(
        self, use_case: SetUseCase[B, T], item: Item[B], shape: Callable[[T], Answered], weight: int = 1
    ) -> Answered:
        """A batch of one. A shape of None says that nothing was done, and is not remembered."""

        def shape_only(answers: list[T | Refused]) -> Answered:
            if isinstance(answers[0], Refused):
                raise answers[0]
            return shape(answers[0])

        request = _Request(item.caller, [item], shape_only)
        answer: Answered = await self._guard(item.caller, self._gather(use_case, request, weight))
        return answer

    async def each(
        self, use_case: SetUseCase[B, M], items: Sequence[Item[B]], *, retry_whole: bool = False
    ) -> BatchAnswer[M]:
        """One caller's batch, with an answer for each item.

        With `retry_whole`, for items that are harmless to repeat, one that must be retried fails the request.
        """
        request = _Request(items[0].caller, items, _final_answers if retry_whole else _batch_answer)
        answer: BatchAnswer[M] = await self._guard(
            request.caller, self._gather(use_case, request, len(items))
        )
        return answer

    async def remember(self, caller: Caller, answer: M) -> M:
        """For the few requests that take more than one transaction."""

        async def nothing_more(work: Work, caller: Caller) -> M:
            return answer

        return await self.write(caller, nothing_more) if caller.request_key else answer

    async def _alone(self, caller: Caller, act: Callable[[Work], Awaitable[T]], begin: str) -> T:
        async with self.quotas.turn(caller.credential):
            return await self.transactions.run(caller.workspace, act, begin)

    async def _guard(self, caller: Caller, run: Awaitable[T]) -> T:
        try:
            return await run
        except Contention:
            raise overloaded() from None
        except Unavailable:
            raise
        except (Refused, AlreadyAnswered):
            # A twin with the same key may have got there first, and be the very reason for the refusal.
            await idempotency.replay_if_answered(self.database, caller)
            raise

    async def _gather(self, use_case: SetUseCase[Any, Any], request: _Request, weight: int) -> Any:
        workspace = request.caller.workspace
        try:
            answer = await self._batcher.submit((workspace, use_case), request, weight)
            while isinstance(answer, Deferred):
                answer = await self._batcher.submit((workspace, use_case), request, weight)
        except Unavailable:
            raise  # it may have committed, so it must not be run again
        except Exception as error:
            # The batch was rolled back, perhaps for another request's sake, so this one now goes alone.
            if isinstance(error, Contention) and len(request.items) > 1:
                shaped = request.shape(await self._around_contention(use_case, request.items))
                return shaped and await self.remember(request.caller, shaped)
            (answer,) = await self._alone(request.caller, partial(_serve, use_case, [request]), BEGIN_WRITE)
        if isinstance(answer, Refused):
            raise answer
        return answer

    async def _serve_together(self, key: _BatchKey, requests: list[_Request]) -> list[Any]:
        workspace, use_case = key
        serve = partial(_serve, use_case, requests)
        try:
            # Should a hand-over fail, each request runs again alone, and then with none.
            return await self.transactions.run(workspace, serve, BEGIN_SHARED_WRITE, hands_over=True)
        except (Refused, Contention, AlreadyAnswered):
            raise
        except Exception:
            log.exception("A shared transaction failed")  # or a success of each request alone would hide it
            raise

    async def _around_contention(
        self, use_case: SetUseCase[B, T], items: Sequence[Item[B]]
    ) -> list[T | Refused]:
        """Halve the batch until only the items that wait for a lock are left out."""
        try:
            workspace = items[0].caller.workspace
            return list(
                await self.transactions.run(workspace, lambda w: use_case(w, items), BEGIN_SHARED_WRITE)
            )
        except Contention:
            if len(items) == 1:
                return [overloaded()]
        except Unavailable as unavailable:
            return [unavailable] * len(items)
        middle = len(items) // 2
        first, second = await asyncio.gather(
            self._around_contention(use_case, items[:middle]),
            self._around_contention(use_case, items[middle:]),
        )
        return first + second


async def _serve(use_case: SetUseCase[Any, Any], requests: list[_Request], work: Work) -> list[Any]:
    answers = iter(await use_case(work, [item for request in requests for item in request.items]))
    return [_answer(work, request, list(islice(answers, len(request.items)))) for request in requests]


def _answer(work: Work, request: _Request, answers: list[Any]) -> BaseModel | Refused | None:
    try:
        answer = request.shape(answers)
    except Refused as refused:
        return refused
    idempotency.remember(work, request.caller, answer)
    return answer


def _final_answers(answers: list[Any]) -> BatchAnswer[Any]:
    if busy := next((answer for answer in answers if isinstance(answer, Unavailable)), None):
        raise refusal(busy.code, "Not every item could be stored yet. Send the whole batch again.")
    return _batch_answer(answers)


def _batch_answer(answers: list[Any]) -> BatchAnswer[Any]:
    return BatchAnswer(
        items=[
            ItemAnswer(status="refused", problem=answer.problem)
            if isinstance(answer, Refused)
            else ItemAnswer(status="ok", answer=answer)
            for answer in answers
        ]
    )
