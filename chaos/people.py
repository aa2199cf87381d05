"""A coordinator, a reviewer and approvers, who race each other and the workers through the real client."""

import asyncio
import random
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from chaos.allowances import Allowances
from chaos.board import Board, OperationCard, TaskCard
from chaos.checker.evidence import Json
from chaos.target import Target
from chaos.workloads import WORKLOADS, graph
from requal import AsyncClient
from requal.client.errors import Unreachable
from requal.contract.errors import Conflict, Forbidden, Refused, Unavailable
from requal.contract.states import RecoveryAction

_ROUND_SECONDS = 0.2
_MOST_ATTEMPTS = 12
_FORCE_AFTER_SECONDS = 5
_JUDGE_SECONDS = 6
_BUDGET_SECONDS = 1.5
# Requal leaves an unknown send to a person only after a minute, if its target may yet settle it.
_SLOW_TO_ESCALATE, _UNKNOWN_SECONDS = ("gateway-evidence", "gateway-replay"), 5
# How often, for each dispatch, the coordinator meddles with work that is going well.
_MEDDLING = {"stop": 0.02, "stop_tree": 0.01, "preempt": 0.04, "reopen": 0.04}
_REJECTED, _REVOKED = 0.15, 0.1


class Clients(NamedTuple):
    coordinator: AsyncClient
    reviewer: AsyncClient
    approver: AsyncClient
    finance: Sequence[AsyncClient]


class Brief(NamedTuple):
    seed: int
    workloads: Sequence[str]
    emphasis: Mapping[str, float]
    lease_seconds: Callable[[], int]


class People:
    """In the calm they start and repair nothing more, so that what is stuck has to show as an incident."""

    def __init__(self, brief: Brief, clients: Clients, target: Target, mishaps: list[str]) -> None:
        self.is_calm = False
        self._mishaps = mishaps
        self._brief, self._rng = brief, random.Random(f"{brief.seed} people")
        self._coordinator, self._reviewer, self._approver, self._finance = clients
        self._allowances = Allowances(self._coordinator, self._approver, self._rng)
        self._target = target
        self._board = Board()
        self._graphs = dict.fromkeys(brief.workloads, 0)
        """By workload, how many there have been."""
        self._odds = {whim: odds * brief.emphasis.get(whim, 1) for whim, odds in _MEDDLING.items()}
        self._whims: set[str] = set()
        self._errands = asyncio.TaskGroup()
        self._busy_with: set[str] = set()

    async def work(self) -> None:
        async with self._errands:
            self._errands.create_task(self._follow_feed())
            while True:
                self._attend()
                if not self.is_calm:
                    self._repair()
                    self._allow()
                    self._meddle()
                await asyncio.sleep(_ROUND_SECONDS)

    async def _follow_feed(self) -> None:
        async for event in self._reviewer.events.follow(cursor=None):
            self._board.note(event)
            if event.kind == "task.released":
                self._whims.update(whim for whim, odds in self._odds.items() if self._rng.random() < odds)

    def _attend(self) -> None:
        judged = {task.judges for task in self._board.in_state("inbox", "active")}
        for task in self._board.in_state("review"):
            is_left_to_its_judge = task.id in judged and task.seconds < _JUDGE_SECONDS
            if task.is_stale or not (task.waives_review or is_left_to_its_judge):
                self._start(self._review, task)
        for task in self._board.in_state("stopping"):
            if task.seconds > _FORCE_AFTER_SECONDS:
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
            elif operation.target in _SLOW_TO_ESCALATE and operation.unknown_seconds > _UNKNOWN_SECONDS:
                self._start(self._resolve, operation)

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

    def _allow(self) -> None:
        if "automatic" in self._graphs:
            self._spawn(["standing grant"], self._allowances.tend_grant, _BUDGET_SECONDS)
        for task in self._board.in_state("inbox"):
            if task.workload == "budgets" and task.seconds > _BUDGET_SECONDS:
                raising = partial(self._allowances.raise_budgets, task.id)
                self._spawn([f"budget of {task.id}"], raising, _BUDGET_SECONDS)

    def _meddle(self) -> None:
        board = self._board
        open_tasks = Counter(t.workload for t in board.tasks.values() if t.state not in ("done", "stopped"))
        if short := [name for name in self._graphs if open_tasks[name] < WORKLOADS[name].open_tasks]:
            self._spawn(["graphs"], partial(self._submit, short))
        planners = [task for task in board.in_state("inbox", "active") if task.has_children]
        for task in self._on_a_whim("stop_tree", planners, 1):
            self._start(self._stop, task)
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

    def _spawn(
        self, subjects: list[str], errand: Callable[[], Awaitable[object]], rest_seconds: float = 0.5
    ) -> None:
        async def run() -> None:
            try:
                await _unless_refused(errand())
            except (Unreachable, Unavailable):
                pass  # for longer than a client tries; should it last, the tasks do not converge
            except Refused as refused:
                self._mishaps.append(f"a call about {subjects[0]} was refused with {refused.code}")
            await asyncio.sleep(rest_seconds)  # for the feed to show what came of it
            self._busy_with.difference_update(subjects)

        if self._busy_with.isdisjoint(subjects):
            self._busy_with.update(subjects)
            self._errands.create_task(run())

    async def _submit(self, names: list[str]) -> None:
        tasks = []
        for name in names:
            self._graphs[name] += 1
            tasks += graph(name, self._brief.seed, self._graphs[name], self._brief.lease_seconds())
        await self._coordinator.tasks.create_many(tasks)

    async def _review(self, task: TaskCard) -> None:
        rejects = task.is_stale or (not self.is_calm and self._rng.random() < _REJECTED)
        await self._reviewer.tasks.review(task.id, task.report_id, "reject" if rejects else "accept")

    async def _stop(self, task: TaskCard) -> None:
        await self._coordinator.tasks.stop(task.id)

    async def _force_stop(self, task: TaskCard) -> None:
        await self._approver.tasks.stop(task.id, reason="Its worker does not answer.", force=True)

    async def _approve(self, operation: OperationCard) -> None:
        """One at a time, so that an operation which needs two waits a while with one."""
        approver = self._rng.choice([self._approver, *self._finance, *self._finance])
        await approver.operations.approve(operation.id, operation.digest)

    async def _resolve(self, card: OperationCard) -> None:
        """A careful approver: what the target has not applied, they first make sure that it never will."""
        operation = await self._approver.operations.get(card.id)
        if operation.state == "unknown" and operation.idempotency_key:
            receipt = self._target.close_key(operation.idempotency_key)
            await self._finance[0].operations.resolve(
                card.id,
                "succeeded" if receipt else "not_applied",
                reason="Asked the target.",
                result=receipt,
                send=operation.send,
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
