"""A coordinator, a reviewer and an approver, who race each other and the workers through the real client."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import NamedTuple

from chaos import graphs
from chaos.board import Board, OperationCard, TaskCard
from chaos.checker.evidence import Json
from chaos.target import Target
from requal import AsyncClient
from requal.contract.errors import Conflict, Forbidden, Refused
from requal.contract.states import RecoveryAction

_ROUND_SECONDS = 0.1
_OPEN_TASKS = 50
_MOST_ATTEMPTS = 12
_FORCE_AFTER_SECONDS = 5
# How often, for each dispatch, the coordinator meddles with work that is going well.
_MEDDLING = {"stop": 0.03, "preempt": 0.04, "reopen": 0.04}
_REJECTED, _REVOKED = 0.15, 0.1


class Clients(NamedTuple):
    coordinator: AsyncClient
    reviewer: AsyncClient
    approver: AsyncClient


class People:
    """In the calm they start and repair nothing more, so that what is stuck has to show as an incident."""

    def __init__(
        self, seed: int, clients: Clients, target: Target, emphasis: Mapping[str, float], mishaps: list[str]
    ) -> None:
        self.is_calm = False
        self._mishaps = mishaps
        self._seed, self._rng = seed, random.Random(f"{seed} people")
        self._coordinator, self._reviewer, self._approver = clients
        self._target = target
        self._board = Board()
        self._graphs = 0
        self._odds = {whim: odds * emphasis.get(whim, 1) for whim, odds in _MEDDLING.items()}
        self._whims: set[str] = set()
        self._errands = asyncio.TaskGroup()
        self._busy_with: set[str] = set()

    @property
    def is_idle(self) -> bool:
        return not self._busy_with

    async def work(self) -> None:
        async with self._errands:
            self._errands.create_task(self._follow_feed())
            while True:
                self._attend()
                if not self.is_calm:
                    self._repair()
                    self._meddle()
                await asyncio.sleep(_ROUND_SECONDS)

    async def _follow_feed(self) -> None:
        async for event in self._reviewer.events.follow(cursor=None):
            self._board.note(event)
            if event.kind == "task.released":
                self._whims.update(whim for whim, odds in self._odds.items() if self._rng.random() < odds)

    def _attend(self) -> None:
        for task in self._board.in_state("review"):
            if task.is_stale or not task.waives_review:
                self._start(self._review, task)
        for task in self._board.in_state("stopping"):
            if time.monotonic() > task.since + _FORCE_AFTER_SECONDS:
                self._start(self._force_stop, task)
        stopped = {task.id for task in self._board.in_state("stopped")}
        for task in self._board.in_state("inbox"):
            if stopped.intersection(task.upstreams):
                self._start(self._stop, task)
        for task in self._board.in_state("interrupted"):
            if task.is_withdrawn:  # by their own revocation, which opens no incident
                self._start(self._stop, task)
        for operation in self._board.operations.values():
            if operation.state == "awaiting_approval":
                self._start(self._approve, operation)

    def _repair(self) -> None:
        broken = [task for task in self._board.in_state("failed", "interrupted") if not task.is_withdrawn]
        for task in broken:
            if task.attempt >= _MOST_ATTEMPTS:
                self._start(self._stop, task)
        self._recover("redispatch", [task for task in broken if task.attempt < _MOST_ATTEMPTS])
        self._recover("reopen", [task for task in self._board.in_state("done") if task.is_stale])
        for operation in self._board.operations.values():
            if operation.is_escalated:
                self._start(self._resolve, operation)

    def _meddle(self) -> None:
        board = self._board
        if len(board.tasks) - len(board.in_state("done", "stopped")) < _OPEN_TASKS:
            self._spawn(["graphs"], self._submit)
        for task in self._on_a_whim("stop", board.in_state("active", "review"), 1):
            self._start(self._stop, task)
        self._recover("redispatch", self._on_a_whim("preempt", board.in_state("active"), 2))
        needed = {id_ for task in board.in_state("inbox", "active") for id_ in task.upstreams}
        built_on = [task for task in board.in_state("done") if task.id in needed]
        self._recover("reopen", self._on_a_whim("reopen", built_on, 2))

    def _on_a_whim(self, whim: str, tasks: list[TaskCard], most: int) -> list[TaskCard]:
        if whim not in self._whims or not tasks:
            return []
        self._whims.remove(whim)
        return self._rng.sample(tasks, min(len(tasks), most))

    def _recover(self, action: RecoveryAction, tasks: list[TaskCard]) -> None:
        if attempts := {task.id: task.attempt for task in tasks if task.id not in self._busy_with}:
            self._spawn(list(attempts), lambda: self._spend_a_grant(action, attempts))

    def _start(self, errand: Callable[..., Awaitable[object]], card: TaskCard | OperationCard) -> None:
        self._spawn([card.id], lambda: errand(card))

    def _spawn(self, subjects: list[str], errand: Callable[[], Awaitable[object]]) -> None:
        async def run() -> None:
            try:
                await _unless_refused(errand())
            except Refused as refused:
                self._mishaps.append(f"a call about {subjects[0]} was refused with {refused.code}")
            await asyncio.sleep(3 * _ROUND_SECONDS)  # for the feed to show what came of it
            self._busy_with.difference_update(subjects)

        if self._busy_with.isdisjoint(subjects):
            self._busy_with.update(subjects)
            self._errands.create_task(run())

    async def _submit(self) -> None:
        first, self._graphs = self._graphs, self._graphs + 3
        await self._coordinator.tasks.create_many(
            [task for number in range(first, self._graphs) for task in graphs.graph(self._seed, number)]
        )

    async def _review(self, task: TaskCard) -> None:
        rejects = task.is_stale or (not self.is_calm and self._rng.random() < _REJECTED)
        await self._reviewer.tasks.review(task.id, task.report_id, "reject" if rejects else "accept")

    async def _stop(self, task: TaskCard) -> None:
        await self._coordinator.tasks.stop(task.id)

    async def _force_stop(self, task: TaskCard) -> None:
        await self._approver.tasks.stop(task.id, reason="Its worker does not answer.", force=True)

    async def _approve(self, operation: OperationCard) -> None:
        await self._approver.operations.approve(operation.id, operation.digest)

    async def _resolve(self, card: OperationCard) -> None:
        """A careful approver: what the target has not applied, they first make sure that it never will."""
        operation = await self._approver.operations.get(card.id)
        if operation.state == "unknown" and operation.idempotency_key:
            receipt = self._target.close_key(operation.idempotency_key)
            await self._approver.operations.resolve(
                card.id, "succeeded" if receipt else "not_applied", reason="Asked the target.", result=receipt
            )

    async def _spend_a_grant(self, action: RecoveryAction, attempts: dict[str, int]) -> None:
        """All its tasks at once, across the replicas, and with one use too few if there are several."""
        grants, uses = self._coordinator.grants, max(1, len(attempts) - 1)
        holds = self._holds_until(next(iter(attempts)))
        grant = await grants.request(
            list(attempts), reason="Run again.", actions=action, max_uses=uses, holds=holds
        )
        await self._approver.grants.approve(grant.id)
        recover = self._coordinator.recoveries.recover
        racing: list[Awaitable[object]] = [
            recover(id_, grant_id=grant.id, expected_attempt=attempt, action=action)
            for id_, attempt in attempts.items()
        ]
        if self._rng.random() < _REVOKED:
            racing.append(grants.revoke(grant.id))
        recovered, *_ = await asyncio.gather(*map(_unless_refused, racing))
        if holds and not recovered:  # they wait for an attempt that this grant will not bring about
            await self._approver.grants.lift(grant.id)

    def _holds_until(self, upstream_id: str) -> list[Json]:
        """Now and then, on a task that waits for a broken one anyway, so that the hold makes no cycle."""
        if self._board.tasks[upstream_id].state not in ("failed", "interrupted") or self._rng.random() < 0.5:
            return []
        waiting = [task.id for task in self._board.in_state("inbox") if upstream_id in task.upstreams]
        return [
            {"task": id_, "until": [{"task": upstream_id, "condition": "reported"}]} for id_ in waiting[:1]
        ]


async def _unless_refused(call: Awaitable[object]) -> object:
    """The board may be behind, or somebody else may come first."""
    with suppress(Conflict, Forbidden):
        return await call
    return None
